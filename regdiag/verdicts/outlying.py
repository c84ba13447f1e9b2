"""The rows that stand out from a fit, gathered from all the data."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from regdiag.design.blocks import Block
from regdiag.design.sample import rows_at
from regdiag.engine.gather import top
from regdiag.engine.plans import Plan, all_of, known, together
from regdiag.estimation.result import Estimation
from regdiag.influence.masking import Masking, find_masking
from regdiag.influence.measures import Limits
from regdiag.influence.pivotal import alone_in_category
from regdiag.influence.ranking import extremes
from regdiag.numerics.arrays import Bools, Floats
from regdiag.traits import Trait

_TAIL = 200  # rows


class Outlying(Struct, frozen=True):
    worst: Block | None = None
    """The row with the largest Cook's distance."""
    influential: int = 0
    """How many have one above the limit."""
    tail: Block | None = None
    """The rows with the largest standardised residuals, the largest first."""
    pivotal: Block | None = None
    """The rows of leverage 1."""
    is_alone: Bools | Sequence[bool] = ()
    """For each of those, whether it is merely alone in its category."""
    masking: Masking | None = None


def find_outlying(estimation: Estimation, alpha: float) -> Plan[Outlying]:
    """`alpha` is the chance of a false alarm that all the checks share."""
    fit = estimation.fit
    if fit.is_exact:
        return Outlying()

    def sizes(block: Block) -> Floats:
        standardised = np.abs(fit.residuals(block)) / np.sqrt(np.maximum(1 - fit.leverages(block), 1e-12))
        return np.column_stack([np.where(fit.leverages(block) < 1, standardised, 0), block.positions])

    found, largest, masking = yield from together(
        extremes(fit, Limits()),
        top(sizes, min(_TAIL, fit.n)),
        known(None) if estimation.has(Trait.REJECTS_ROWS) else find_masking(fit, 0, alpha / 5),
    )
    if found.worst is None:
        return Outlying()
    wanted = np.array([found.worst]), largest[:, 1].astype(np.int64), found.pivotal
    worst, tail, pivotal = yield from all_of(list(map(rows_at, wanted)))
    is_alone = (yield from alone_in_category(fit, pivotal)) if len(pivotal) else ()
    return Outlying(worst, len(found.influential), tail, pivotal, is_alone, masking)
