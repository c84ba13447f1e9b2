"""Observed against expected responses, in bins of the fitted values."""

from dataclasses import dataclass

import numpy as np

from regdiag.design.blocks import Block
from regdiag.engine.gather import quantiles
from regdiag.engine.groups import code_sums
from regdiag.engine.plans import Plan
from regdiag.estimation.glm.fitting import GlmFit
from regdiag.numerics.arrays import Floats, side_by_side


@dataclass(frozen=True)
class Bins:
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
        values = np.ones(len(block)), fit.fitted(block), fit.model.response(block), variances
        return side_by_side(*(likelihood.weighted(each, block) for each in values))

    sums = yield from code_sums(lambda block: np.searchsorted(edges, fit.linear_predictor(block)), columns, count)
    weights, expected, observed, variances = sums[sums[:, 0] > 0].T
    dispersion = 1.0 if likelihood.family.is_binary or not fit.df_residual else fit.dispersion
    return Bins(expected / weights, observed / weights, np.sqrt(dispersion * variances) / weights)
