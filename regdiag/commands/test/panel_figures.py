"""The plots of `test` for a panel."""

import numpy as np
from numpy.typing import NDArray

from regdiag.design.lags import KEY
from regdiag.design.sample import Sample, rows_at
from regdiag.estimation.plots import Shown
from regdiag.estimation.regression import RegressionFit
from regdiag.figures import DotChart, Figure, Layer, Plot, Rule
from regdiag.numerics.arrays import Floats
from regdiag.sources.frame import Field

_MOST_ROWS = 4_500
_MOST_UNITS = 20


def panel_figures(sample: Sample, fit: RegressionFit, unit: Field) -> list[Figure]:
    """From the first units, since a random sample of rows would break the units up."""
    rows = sample.run(rows_at(np.arange(min(sample.n, _MOST_ROWS))), "Plotting")
    shown = Shown(sample.design, rows, np.ones(len(rows), dtype=bool), "")
    residuals, part = fit.standardized(rows), "" if len(rows) == sample.n else f" (first {len(rows):,} rows)"
    figures: list[Figure] = []
    if sample.design.spec.time:
        follows = np.append(False, np.diff(rows.frame.columns[KEY]) == 1)
        earlier, later = np.where(follows, np.roll(residuals, 1), np.nan), np.where(follows, residuals, np.nan)
        if np.isfinite(earlier + later).any():
            layers: list[Layer] = [Rule("y", 0), *shown.scatter(earlier, later), shown.trend(earlier, later)]
            title = f"Residuals against their lag{part}"
            figures.append(
                Plot(title, "the unit's previous residual", "standardised residual", layers, topic="independence")
            )
    is_known = ~np.isnan(residuals)
    if is_known.any():
        labels = np.array(rows.frame.columns[unit].to_pylist(), dtype=object)
        figures.append(_by_unit(labels[is_known], residuals[is_known], f"Residuals by {unit.name}{part}"))
    return figures


def _by_unit(labels: NDArray[np.object_], residuals: Floats, title: str) -> DotChart:
    """Units from the highest median to the lowest, evenly spaced in rank."""
    starts = np.flatnonzero(np.append(True, labels[1:] != labels[:-1]))
    groups = np.split(residuals, starts[1:])
    order = np.argsort([-np.median(group) for group in groups], kind="stable")
    chosen = order[np.linspace(0, len(order) - 1, min(len(order), _MOST_UNITS)).round().astype(int)]
    quantiles = [np.quantile(groups[unit], [0.5, 0.1, 0.9]) for unit in chosen]
    some = "" if len(chosen) == len(order) else f", for {len(chosen)} of {len(order):,} units"
    return DotChart(
        title,
        f"median and middle 80%{some}",
        labels[starts[chosen]].tolist(),
        [median for median, _, _ in quantiles],
        [(low, high) for _, low, high in quantiles],
        "independence",
    )
