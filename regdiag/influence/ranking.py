"""The rows that stand out, found in one pass."""

from collections import Counter

import numpy as np
from msgspec import Struct

from regdiag.design.blocks import Block
from regdiag.engine.gather import gather, top
from regdiag.engine.plans import Plan, together, total
from regdiag.estimation.regression import RegressionFit
from regdiag.influence.measures import Limits, RowFlags, cooks_distances, is_influential
from regdiag.numerics.arrays import Bools, Floats, Ints

MOST_FLAGGED_LISTED = 1_000


class Extremes(Struct, frozen=True):
    """By position."""

    worst: int | None
    """The row with the largest Cook's distance, if any row has one."""
    influential: Ints
    pivotal: Ints
    """The rows of leverage 1."""


def extremes(fit: RegressionFit, limits: Limits) -> Plan[Extremes]:
    """The rows that decide a verdict."""

    def distances(block: Block) -> Floats:
        values = np.nan_to_num(cooks_distances(fit, block), nan=-1)
        return np.array([[values.max(), block.positions[values.argmax()]]])

    ((largest, worst),), influential, pivotal = yield from together(
        top(distances, 1),
        gather(lambda block: block.positions[is_influential(fit, block, limits)]),
        gather(lambda block: block.positions[fit.leverages(block) == 1]),
    )
    return Extremes(int(worst) if largest >= 0 else None, influential, pivotal)


def listed_rows(flags: RowFlags, count: int, rank_by: str) -> Plan[tuple[Ints, Counter[str]]]:
    """The positions of the first `count` rows and of the flagged ones, and how many rows have each flag, or "any".

    `rank_by` is cook, residual or leverage.
    """
    fit = flags.fit

    def keyed(block: Block) -> Floats:
        return block.remember((fit, "keyed"), lambda: np.column_stack([_keys(fit, block, rank_by), block.positions]))

    def marks(block: Block) -> dict[str, Bools]:
        def compute() -> dict[str, Bools]:
            by_flag = flags(block)
            return by_flag | {"any": np.logical_or.reduce(list(by_flag.values()))}

        return block.remember(flags, compute)

    first, flagged, counts = yield from together(
        top(keyed, count),
        top(lambda block: keyed(block)[marks(block)["any"]], MOST_FLAGGED_LISTED),
        total(lambda block: Counter({name: int(marked.sum()) for name, marked in marks(block).items()})),
    )
    rows = np.unique(np.concatenate([first, flagged]) * [-1, 1], axis=0)
    return rows[:, 1].astype(np.int64), counts


def _keys(fit: RegressionFit, block: Block, rank_by: str) -> Floats:
    """In an exact fit there are no distances or residuals, and leverage decides."""
    leverages = fit.leverages(block)
    if rank_by == "leverage" or fit.is_exact:
        return leverages
    if rank_by == "residual":
        return np.nan_to_num(np.abs(fit.studentized(block)), nan=-1)
    return np.where(leverages == 1, np.finfo(float).max, np.nan_to_num(cooks_distances(fit, block), nan=0))
