"""The area under the ROC curve: the chance that an event outranks a non-event, with ties counting half."""

import numpy as np

from regdiag.design.blocks import Block
from regdiag.engine.gather import gather
from regdiag.engine.groups import code_sums, sums_by_code
from regdiag.engine.plans import Plan
from regdiag.estimation.glm.likelihood import WorkingRegression
from regdiag.numerics.arrays import Floats, Ints, side_by_side

_MOST_SORTED = 500_000
_BINS = 1 << 18
_TIED = 1e-12  # equal rows can differ in the last digit of η


def area_under_curve(working: WorkingRegression, n: int, spread: float) -> Plan[float]:
    """Under the prior weights. Of very many rows, those in one narrow bin are tied. `spread` is η's usual size."""
    likelihood = working.likelihood
    centre = likelihood.family.link(np.array(likelihood.mean_response))

    def outcomes(block: Block) -> Floats:
        y = likelihood.model.response(block)
        return side_by_side(likelihood.weighted(1 - y, block), likelihood.weighted(y, block))

    def bins(block: Block) -> Ints:
        return ((np.arctan((working.eta(block) - centre) / spread) / np.pi + 0.5) * (_BINS - 1)).astype(np.int64)

    if n > _MOST_SORTED:
        sums = yield from code_sums(bins, outcomes, _BINS)
    else:
        rows = yield from gather(lambda block: side_by_side(working.eta(block), outcomes(block)))
        rows = rows[np.argsort(rows[:, 0])]
        ranks = np.append(0, np.cumsum(np.diff(rows[:, 0]) > _TIED * (1 + np.abs(rows[1:, 0]))))
        sums = sums_by_code(ranks, rows[:, 1:], int(ranks[-1]) + 1)
    others, events = sums.T
    return float(events @ (np.cumsum(others) - others / 2) / (events.sum() * others.sum()))
