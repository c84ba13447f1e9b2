"""The rows that plots show: all of a small sample, and of a large one a seeded part with the extreme rows."""

import numpy as np

from regdiag.design.sample import Sample, rows_at
from regdiag.engine.gather import top
from regdiag.engine.plans import Plan, all_of
from regdiag.estimation.basis import Values
from regdiag.estimation.plots import Shown
from regdiag.estimation.regression import RegressionFit
from regdiag.influence.measures import cooks_distances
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
