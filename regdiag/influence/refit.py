"""The same model on the same weights, without some rows."""

from dataclasses import dataclass

from regdiag.design.sample import Sample
from regdiag.errors import UserError
from regdiag.estimation.estimates import Estimates
from regdiag.estimation.estimator import Estimation, estimate_with
from regdiag.numerics.arrays import Ints
from regdiag.phrasing import count


@dataclass(frozen=True)
class Refit:
    sample: Sample
    estimation: Estimation
    estimates: Estimates


def refit(sample: Sample, estimation: Estimation, without: Ints) -> Refit:
    fewer, fit = sample.without(without), estimation.fit
    if fewer.n < max(1, fit.k):
        raise UserError(f"Without {count(len(without), 'row')}, too few are left for {count(fit.k, 'coefficient')}.")
    again = fewer.run(estimate_with(fewer, estimation.estimator, fit.weighting, near=fit), "Refitting")
    return Refit(fewer, again, fewer.run(again.estimates(), "Refitting"))
