"""The rows that stand out from a fit, gathered from all the data."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from regdiag.design.lookup import labels_of, names_of
from regdiag.design.sample import rows_at
from regdiag.design.spec import ModelSpec
from regdiag.engine.plans import Plan, all_of, known, together
from regdiag.estimation.regression import RegressionFit
from regdiag.influence.masking import Masking, find_masking
from regdiag.influence.measures import Limits, cooks_distances, shifts_without
from regdiag.influence.pivotal import alone_in_category
from regdiag.influence.ranking import extremes
from regdiag.numerics.arrays import Floats

_MOST_NAMED = 20
_MOST_ROWS_IN_DOUBT = 60  # with more, a disagreement that chance can explain is no ground for caution


@dataclass(frozen=True)
class WorstRow:
    number: int
    label: str | None
    name: str
    cooks_distance: float
    studentized: float
    shifts: Floats
    """Of the coefficients, without it."""


@dataclass(frozen=True)
class InfluentialRows:
    worst: WorstRow | None = None
    influential: int = 0
    unit_leverage: Sequence[str] = ()
    """The rows of leverage 1, but for those that are merely alone in their category."""
    singletons: Sequence[str] = ()
    masking: Masking | None = None
    masked: list[str] = field(default_factory=list)
    limit: float = 1.0
    """Of Cook's distance."""


def find_influential_rows(
    spec: ModelSpec, fit: RegressionFit, seed: int, alpha: float, limit: float
) -> Plan[InfluentialRows]:
    """`alpha` is the chance of finding masked rows where there are none. At zero, none are sought."""
    if fit.is_exact:
        return InfluentialRows()
    found, masking = yield from together(
        extremes(fit, Limits(limit)), find_masking(fit, seed, alpha) if alpha else known(None)
    )
    if masking and not masking.is_beyond_chance and fit.n > _MOST_ROWS_IN_DOUBT:
        masking = None
    if found.worst is None:
        return InfluentialRows()
    hidden = masking.positions[:_MOST_NAMED] if masking else found.pivotal[:0]
    row, pivotal, masked = yield from all_of(
        [rows_at(each) for each in (np.array([found.worst]), found.pivotal, hidden)]
    )
    worst = WorstRow(
        int(row.frame.rows[0]),
        labels_of(spec, row.frame)[0],
        names_of(spec, row.frame)[0],
        float(cooks_distances(fit, row)[0]),
        float(fit.studentized(row)[0]),
        shifts_without(fit, row)[0],
    )
    is_alone = (yield from alone_in_category(fit, pivotal)) if len(pivotal) else np.zeros(0, dtype=bool)
    unexplained, alone = (names_of(spec, pivotal.frame[np.flatnonzero(each)]) for each in (~is_alone, is_alone))
    return InfluentialRows(
        worst, len(found.influential), unexplained, alone, masking, names_of(spec, masked.frame), limit
    )
