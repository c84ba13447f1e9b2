"""The plots of a quantile, where those of least squares would show only the scores."""

import math

import numpy as np

from regdiag.design.blocks import Block
from regdiag.design.sample import Sample
from regdiag.engine.gather import quantiles
from regdiag.engine.groups import code_sums
from regdiag.estimation.plots import Shown, line_through_origin
from regdiag.estimators.quantile.fit import QuantileFit
from regdiag.figures import Band, Figure, Layer, Plot, Points, Rule
from regdiag.numerics.arrays import Floats, side_by_side

_MOST_BINS = 30


def partial_residuals(shown: Shown, fit: QuantileFit, column: int) -> Plot:
    """The quantile's share of the rows lies below the line, all along it."""
    rows, name, slope = shown.rows, fit.names[column], fit.coefficients[column]
    x, residuals = fit.model.layout.matrix(rows)[:, column], fit.raw_residuals(rows)
    layers: list[Layer] = [
        *shown.scatter(x, slope * x + residuals, notable=np.abs(residuals)),
        line_through_origin(x, slope),
    ]
    return Plot(f"Partial residuals: {name}", name, f"{fit.model.equation.response.text} less the other terms", layers)


def share_figures(sample: Sample, fit: QuantileFit) -> list[Figure]:
    """Of all the rows, in bins of the fitted values. A right model leaves about one bin in twenty outside the band."""
    tau = fit.tau
    count = min(_MOST_BINS, max(2, math.isqrt(int(fit.n * min(tau, 1 - tau)))))
    edges = sample.run(quantiles(fit.fitted, np.arange(1, count) / count, fit.n), "Plotting")

    def columns(block: Block) -> Floats:
        return side_by_side(np.ones(len(block)), fit.fitted(block), tau - fit.signs(block))

    sums = sample.run(code_sums(lambda block: np.searchsorted(edges, fit.fitted(block)), columns, count), "Plotting")
    rows, fitted, below = sums[sums[:, 0] > 0].T
    margins = 2 * np.sqrt(tau * (1 - tau) / rows)
    layers: list[Layer] = [
        Band(fitted / rows, np.maximum(tau - margins, 0), np.minimum(tau + margins, 1), "±2 standard errors"),
        Rule("y", tau),
        Points(fitted / rows, below / rows),
    ]
    return [Plot("Rows below the fit", "fitted quantile", "share below", layers, topic="form")]
