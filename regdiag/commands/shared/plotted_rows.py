"""The rows that plots show: all of a small sample, and of a large one a seeded part with the extreme rows."""

import numpy as np

from regdiag.design.sample import Sample, rows_at
from regdiag.engine.gather import top
from regdiag.engine.plans import Plan, all_of
from regdiag.estimation.basis import Values
from regdiag.estimation.plots import Shown
from regdiag.estimation.regression import RegressionFit
from regdiag.figures import Layer, Line, Plot, Rule
from regdiag.influence.measures import Limits, cooks_distances
from regdiag.language.kinds import unwrapped
from regdiag.language.syntax import Node
from regdiag.language.transforms import is_transform
from regdiag.numerics.arrays import Floats

EXTREME_ROWS = 100

_RANDOM_ROWS = 4_000


def shown_rows(sample: Sample, fit: RegressionFit, seed: int) -> Shown:
    if sample.n <= _RANDOM_ROWS + 5 * EXTREME_ROWS:
        return Shown(sample.design, sample.run(rows_at(np.arange(sample.n))), np.ones(sample.n, dtype=bool), "")

    def largest(key: Values) -> Plan[Floats]:
        return top(lambda block: np.column_stack([np.nan_to_num(key(block)), block.positions]), EXTREME_ROWS)

    keys: list[Values] = [fit.studentized, lambda block: -fit.studentized(block), fit.leverages]
    tops = sample.run(all_of([*map(largest, keys), largest(lambda block: cooks_distances(fit, block))]), "Plotting")
    random = np.random.default_rng(seed).choice(sample.n, _RANDOM_ROWS, replace=False, shuffle=False)
    positions = np.union1d(random, np.concatenate(tops)[:, 1].astype(np.int64))
    note = (
        f"The plots show a seeded sample of {_RANDOM_ROWS:,} of the {sample.n:,} rows, and always those with the most "
        "extreme residuals, leverages and Cook's distances."
    )
    return Shown(sample.design, sample.run(rows_at(positions), "Plotting"), np.isin(positions, random), note)


def plotted_value(variable: Node) -> Node:
    """x for poly(x, 2) or a spline of x."""
    inner = unwrapped(variable)
    return inner.arguments[0] if is_transform(inner) else variable


def leverage_plot(shown: Shown, fit: RegressionFit, limits: Limits) -> Plot:
    """With contours of Cook's distance."""
    leverages, distances = fit.leverages(shown.rows), cooks_distances(fit, shown.rows)
    grid = np.linspace(0, min(1, 1.2 * leverages.max(where=leverages < 1, initial=1e-9)), 200)[1:]
    contours = []
    for level in _contour_levels(limits.cook, float(np.nanmax(distances, initial=0))):
        height = np.sqrt(level * fit.k * (1 - grid) / grid)
        contours += [Line(grid, height, f"Cook {level:.3g}", guide=True), Line(grid, -height, guide=True)]
    points = shown.scatter(leverages, fit.standardized(shown.rows), notable=distances)
    layers: list[Layer] = [Rule("y", 0), *contours, *points]
    return Plot("Residuals against leverage", "leverage", "standardised residual", layers, topic="influence")


def _contour_levels(limit: float, largest: float) -> list[float]:
    """The limit, and a round level just below the worst row, which is sure to be in view."""
    return sorted({limit, min(limit / 2, float(f"{0.7 * largest:.1g}")) or limit})
