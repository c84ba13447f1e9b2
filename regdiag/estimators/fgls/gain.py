"""What the weights gain: the errors without them and with them."""

import math

import numpy as np
from msgspec import Struct

from regdiag.engine.plans import Plan, known, together
from regdiag.estimation.covariance import CovarianceChoice
from regdiag.estimation.estimates import Estimates, infer
from regdiag.estimation.regression import RegressionFit
from regdiag.formatting import listing, size_change
from regdiag.numerics.arrays import Floats, ratio
from regdiag.report import Column, Table

_UNCHANGED = 0.005
_GREW = 1.05


class Gain(Struct, frozen=True):
    """The fits without and with the weights, under one covariance."""

    unweighted: Estimates
    weighted: Estimates

    @property
    def ratios(self) -> Floats:
        """Of each standard error with the weights to that without."""
        return ratio(self.weighted.std_errors, self.unweighted.std_errors)

    @property
    def median_ratio(self) -> float:
        return np.nan if np.isnan(self.ratios).all() else float(np.nanmedian(self.ratios))


def gain_from_weights(unweighted: RegressionFit, weighted: Estimates, choice: CovarianceChoice) -> Plan[Gain]:
    """Classical errors of the unweighted fit are invalid in the very case that FGLS is for, so hc1 stands in."""
    robust = choice if choice.is_robust else CovarianceChoice("hc1")
    again = known(weighted) if choice.is_robust else infer(weighted.fit, robust)
    return Gain(*(yield from together(infer(unweighted, robust), again)))


def gain_table(gain: Gain) -> Table:
    plain, weighted = gain.unweighted, gain.weighted
    error = f"{plain.covariance.kind} error"
    headings = ["unweighted", error, "FGLS", error, "error ratio"]
    columns = plain.fit.coefficients, plain.std_errors, weighted.fit.coefficients, weighted.std_errors, gain.ratios
    rows = [[name, *map(float, values)] for name, *values in zip(weighted.fit.names, *columns, strict=True)]
    return Table("What the weights gain", [Column("term", "text"), *map(Column, headings)], rows, _reading(gain))


def _reading(gain: Gain) -> list[str]:
    if math.isnan(typical := gain.median_ratio):
        return []
    if abs(typical - 1) < _UNCHANGED:
        note = "The weights leave the median standard error as it was."
    else:
        note = f"The weights make the median standard error {size_change(typical)}."
    if worse := [name for name, growth in zip(gain.weighted.fit.names, gain.ratios, strict=True) if growth > _GREW]:
        note += f" It grew for {listing(worse)}: the variance model may be poor."
    return [note]
