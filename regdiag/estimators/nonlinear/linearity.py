"""Hansen's (1996) test of a linear model against a threshold.

The threshold is not identified when the model is linear, so the largest score statistic has no standard distribution.
Flipping the residuals' signs at random simulates it, whatever their variances.
"""

import numpy as np
from msgspec import Struct

from regdiag.engine.plans import Plan
from regdiag.errors import Undefined
from regdiag.estimation.regression import RegressionFit
from regdiag.estimators.nonlinear.curves import on_values
from regdiag.estimators.nonlinear.cuts import admissible_ranks
from regdiag.estimators.nonlinear.problem import NonlinearProblem, draw_rows, partial_out
from regdiag.numerics.arrays import Floats

_DRAWS = 999
_MOST_ROWS = 5_000
_MOST_CUTS = 100
_CELLS_TO_SPEND = 3_000_000
_NEGLIGIBLE = 1e-10


class Linearity(Struct, frozen=True):
    statistic: float
    p_value: float
    draws: int
    rows: int
    cuts: int

    def to_json(self) -> dict[str, float]:
        return {
            "statistic": self.statistic,
            "p_value": self.p_value,
            "draws": self.draws,
            "rows": self.rows,
            "cuts": self.cuts,
        }


def bootstrap_linearity(problem: NonlinearProblem, linear: RegressionFit) -> Plan[Linearity]:
    """The largest robust score statistic over the cuts, and its bootstrap p."""
    block = yield from draw_rows(problem.n, _MOST_ROWS, problem.seed)
    n, q, x = len(block), on_values(problem.design, block), linear.q(block)
    basis, residuals = partial_out(x, linear.residuals(block))
    residuals /= np.sqrt(np.mean(residuals**2))
    cuts = _cuts(q, int(np.clip(_CELLS_TO_SPEND // x.size, 10, _MOST_CUTS)))
    if not (len(cuts) and np.isfinite(residuals).all()):
        raise Undefined(f"a sample of {n:,} rows has too little variation")
    signs = np.random.default_rng(problem.seed).integers(0, 2, (_DRAWS + 1, n), dtype=np.int8).astype(np.float32)
    signs -= 0.5
    signs *= 2
    signs[0] = 1  # the data as they are
    largest, statistic = np.zeros(_DRAWS + 1), 0.0
    for cut in cuts:
        changes = basis * (q > cut)[:, None]
        scores = (changes - basis @ (basis.T @ changes)) * residuals[:, None]
        variances, directions = np.linalg.eigh(scores.T @ scores)
        standardised = scores @ (directions[:, variances > _NEGLIGIBLE] / np.sqrt(variances[variances > _NEGLIGIBLE]))
        largest = np.maximum(largest, ((signs @ standardised.astype(np.float32)) ** 2).sum(axis=1))
        statistic = max(statistic, float((standardised.sum(axis=0) ** 2).sum()))
    return Linearity(statistic, float(np.mean(largest >= largest[0] * (1 - 1e-5))), _DRAWS, n, len(cuts))


def _cuts(q: Floats, most: int) -> Floats:
    first, last = admissible_ranks(len(q))
    ordered = np.sort(q)
    values = np.unique(ordered[first:last][ordered[first:last] < ordered[last]])
    return values if len(values) <= most else values[np.arange(most) * (len(values) - 1) // (most - 1)]
