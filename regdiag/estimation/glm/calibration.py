"""Observed against expected responses, in bins of the fitted values."""

import math

import numpy as np
from msgspec import Struct

from regdiag.design.blocks import Block
from regdiag.design.sample import Sample
from regdiag.engine.gather import quantiles
from regdiag.engine.groups import code_sums
from regdiag.engine.plans import Plan, together
from regdiag.estimation.glm.fitting import GlmFit
from regdiag.figures import Band, Figure, Layer, Line, Plot, Points, Rule
from regdiag.numerics.arrays import Floats, side_by_side

_MOST_BINS = 50
_CALIBRATION_BINS = 10


class Bins(Struct, frozen=True):
    """Weighted means of each bin, from the lowest fitted values to the highest."""

    expected: Floats
    observed: Floats
    std_errors: Floats
    """Of the observed mean, if the model is right. For counts they allow for Pearson's dispersion."""


def binned(fit: GlmFit, count: int) -> Plan[Bins]:
    """At most `count` bins of about equally many rows. Equal fitted values stay together."""
    edges = yield from quantiles(fit.linear_predictor, np.arange(1, count) / count, fit.n)
    edges = edges + 1e-9 * (1 + np.abs(edges))
    likelihood = fit.likelihood

    def columns(block: Block) -> Floats:
        variances = likelihood.family.variance(fit.linear_predictor(block))
        values = np.ones(len(block)), fit.fitted(block), likelihood.response(block), variances
        return side_by_side(*(likelihood.weighted(column, block) for column in values))

    sums = yield from code_sums(lambda block: np.searchsorted(edges, fit.linear_predictor(block)), columns, count)
    weights, expected, observed, variances = sums[sums[:, 0] > 0].T
    dispersion = 1.0 if likelihood.family.is_binary or not fit.df_residual else fit.dispersion
    return Bins(expected / weights, observed / weights, np.sqrt(dispersion * variances) / weights)


def family_figures(sample: Sample, fit: GlmFit) -> list[Figure]:
    """Of all the rows. A right model leaves about one bin in twenty outside the band."""
    count = min(_MOST_BINS, max(2, math.isqrt(fit.n)))
    fine, coarse = sample.run(together(binned(fit, count), binned(fit, min(count, _CALIBRATION_BINS))), "Plotting")
    family = fit.likelihood.family
    fitted = f"fitted {family.mean_name}"
    residuals: list[Layer] = [
        Band(fine.expected, -2 * fine.std_errors, 2 * fine.std_errors),
        Rule("y", 0),
        Points(fine.expected, fine.observed - fine.expected),
    ]
    ends, margins = np.array([coarse.expected[0], coarse.expected[-1]]), 2 * coarse.std_errors
    low, high = np.clip([coarse.expected - margins, coarse.expected + margins], *family.bounds)
    calibration: list[Layer] = [
        Band(coarse.expected, low, high, "±2 standard errors"),
        Line(ends, ends, guide=True),
        Points(coarse.expected, coarse.observed),
    ]
    observed = "observed mean" if family.mean_name == "mean" else "observed share"
    return [
        Plot("Binned residuals", fitted, "mean residual, with ±2 standard errors", residuals, topic="form"),
        Plot("Calibration", fitted, observed, calibration, topic="form"),
    ]
