"""The rows that stand out, found in one pass."""

from dataclasses import dataclass

import numpy as np

from regdiag.design.blocks import Block
from regdiag.engine.gather import gather, top
from regdiag.engine.plans import Plan, together, total
from regdiag.estimation.regression import RegressionFit
from regdiag.influence.measures import Limits, cooks_distances, flags, is_influential
from regdiag.numerics.arrays import Bools, Floats, Ints

MOST_FLAGGED_LISTED = 1_000


@dataclass(frozen=True)
class Extremes:
    """By position."""

    worst: int | None
    """The row with the largest Cook's distance, if any row has one."""
    influential: Ints
    pivotal: Ints
    """The rows of leverage 1."""


def extremes(fit: RegressionFit, limits: Limits) -> Plan[Extremes]:
    def distances(block: Block) -> Floats:
        values = np.nan_to_num(cooks_distances(fit, block), nan=-1)
        return np.array([[values.max(), block.positions[values.argmax()]]])

    ((largest, worst),), influential, pivotal = yield from together(
        top(distances, 1),
        gather(lambda block: block.positions[is_influential(fit, block, limits)]),
        gather(lambda block: block.positions[fit.leverages(block) == 1]),
    )
    return Extremes(int(worst) if largest >= 0 else None, influential, pivotal)


def listed_rows(fit: RegressionFit, limits: Limits, count: int) -> Plan[tuple[Ints, int]]:
    """The positions of the first `count` rows by Cook's distance and of the flagged ones, and how many are flagged."""

    def keyed(block: Block) -> Floats:
        """Leverage 1 comes first. In an exact fit there are no distances, and leverage decides."""
        leverages = fit.leverages(block)
        keys = np.where(leverages == 1, np.inf, leverages if fit.is_exact else cooks_distances(fit, block))
        return block.remember((fit, "keyed"), lambda: np.column_stack([np.nan_to_num(keys, nan=0), block.positions]))

    def is_flagged(block: Block) -> Bools:
        return block.remember((fit, limits), lambda: np.asarray(sum(flags(fit, block, limits).values()), dtype=bool))

    first, flagged, flagged_count = yield from together(
        top(keyed, count),
        top(lambda block: keyed(block)[is_flagged(block)], MOST_FLAGGED_LISTED),
        total(lambda block: int(is_flagged(block).sum())),
    )
    rows = np.unique(np.concatenate([first, flagged]) * [-1, 1], axis=0)
    return rows[:, 1].astype(np.int64), flagged_count
