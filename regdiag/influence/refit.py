"""The same model on the same weights, without some rows."""

from typing import Self

from msgspec import Struct

from regdiag.design.sample import Sample
from regdiag.errors import UserError
from regdiag.estimation.estimates import Estimates
from regdiag.estimation.result import Estimation
from regdiag.formatting import count
from regdiag.influence.measures import denoised
from regdiag.numerics.arrays import Bools, Floats, Ints, ratio


class Changes(Struct, frozen=True, eq=False):
    """What a refit does to each coefficient."""

    before: Floats
    after: Floats
    shifts: Floats
    """In standard errors of the whole fit."""
    flips_sign: Bools
    flips_significance: Bools

    @classmethod
    def between(cls, whole: Estimates, fewer: Estimates, alpha: float) -> Self:
        before, after = (denoised(estimates.fit.coefficients, estimates.fit) for estimates in (whole, fewer))
        old, new = whole.p_values, fewer.p_values
        flips = ((old < alpha) & (new >= alpha)) | ((new < alpha) & (old >= alpha))
        return cls(before, after, ratio(after - before, whole.std_errors), before * after < 0, flips)


class Refit(Struct, frozen=True):
    sample: Sample
    estimation: Estimation
    estimates: Estimates


def refit(sample: Sample, estimation: Estimation, without: Ints) -> Refit:
    """`without` are positions."""
    fewer, fit = sample.without(without), estimation.fit
    if fewer.n < max(1, fit.k):
        raise UserError(f"Without {count(len(without), 'row')}, too few are left for {count(fit.k, 'coefficient')}.")
    again = fewer.run(estimation.refit(fewer), "Refitting")
    return Refit(fewer, again, fewer.run(again.estimates(), "Refitting"))
