"""Fits to runs of consecutive rows, from running cross-products."""

from collections.abc import Callable

import numpy as np
from msgspec import Struct

from regdiag.design.blocks import Block
from regdiag.design.lookup import labels_of
from regdiag.design.sample import rows_at
from regdiag.design.spec import ModelSpec
from regdiag.diagnostics.fitted_model import unit_residuals
from regdiag.engine.plans import Plan, scan
from regdiag.errors import Undefined
from regdiag.estimation.regression import RegressionFit
from regdiag.numerics.arrays import Floats, Ints, lengths, side_by_side

TRIM = 0.15

_Sums = list[tuple[int, Floats]]
"""For runs of segments: the first one's number, and a Gram product for each."""


class BreakDate(Struct, frozen=True):
    """The last row before a break."""

    rows_before: int
    row: int
    label: str | None
    time: str | None

    @property
    def name(self) -> str:
        return self.time or self.label or f"row {self.row}"


def break_dates(spec: ModelSpec, rows_before: Ints) -> Plan[list[BreakDate]]:
    """The rows' numbers, labels and times."""
    frame = (yield from rows_at(rows_before - 1)).frame
    times = frame.columns[spec.labels[-1]].to_pylist() if spec.time else [None] * len(frame)
    return list(map(BreakDate, rows_before.tolist(), frame.rows.tolist(), labels_of(spec, frame), times))


def shortest_segment(fit: RegressionFit) -> int:
    """15% of the rows."""
    rows = 15 * fit.n // 100
    if rows < max(1, fit.basis.rank) or not fit.basis.rank:
        raise Undefined(f"15% of the rows are too few to estimate {fit.basis.rank} coefficients")
    return rows


def is_at_edge(fit: RegressionFit, rows_before: int) -> bool:
    """Whether a break lies within 1% of the rows of either end of the search."""
    return min(rows_before, fit.n - rows_before) <= shortest_segment(fit) + fit.n // 100


def negligible_share(fit: RegressionFit) -> float:
    """A direction with less of its sum of squares in a segment is absent from it."""
    return max(1e-11, 1e3 * fit.basis.noise)


def with_residuals(fit: RegressionFit) -> Callable[[Block], Floats]:
    """The orthonormal columns, and last the residuals with a mean square of 1."""
    residuals = unit_residuals(fit)
    return lambda block: block.remember((fit, "with residuals"), lambda: side_by_side(fit.q(block), residuals(block)))


def running_grams(columns: Callable[[Block], Floats], cuts: Ints) -> Plan[Floats]:
    """The Gram product of the rows before each of the rising cuts, and last that of all the rows."""

    def grams(block: Block) -> _Sums:
        matrix = columns(block)
        first, last = np.searchsorted(cuts, block.positions[[0, -1]], "right")
        starts = np.append(0, cuts[first:last] - block.positions[0])
        if len(matrix) * matrix.shape[1] ** 2 < 1_000 * len(starts):  # a call for each segment would cost more
            return [(first, np.add.reduceat(matrix[:, :, None] * matrix[:, None, :], starts))]
        return [(first, np.array([piece.T @ piece for piece in np.split(matrix, starts[1:])]))]

    return np.cumsum(np.concatenate([piece for _, piece in (yield from scan(grams, _joined))]), axis=0)


def sums_before(before: Floats, whole: Floats) -> Floats:
    """Of qe before a cut, from Gram products of `with_residuals`. Any part of e that q explains is left out."""
    return np.asarray(before[..., -1, :-1] - before[..., :-1, :-1] @ whole[-1, :-1])


def segment_estimates(fit: RegressionFit, gram: Floats, contrasts: Floats, overall: Floats) -> Floats:
    """Combinations of the coefficients of a fit to one segment, from its Gram product of `with_residuals`.

    `contrasts` are in the basis, and `overall` are their values on all the rows. NaN where the segment is silent.
    """
    shares, directions = np.linalg.eigh(gram[:-1, :-1])
    is_present = shares > negligible_share(fit)
    step = directions[:, is_present] @ (gram[-1, :-1] @ directions[:, is_present] / shares[is_present])
    is_silent = lengths((contrasts @ directions[:, ~is_present]).T) > 1e-6 * lengths(contrasts.T)
    return np.where(is_silent, np.nan, overall + contrasts @ step * np.sqrt(fit.rss / fit.n))


def _joined(earlier: _Sums, later: _Sums) -> _Sums:
    (first, grams), (next_first, next_grams) = earlier[-1], later[0]
    if first + len(grams) > next_first:
        grams[-1] += next_grams[0]
        later = [(next_first + 1, next_grams[1:]), *later[1:]] if len(next_grams) > 1 else later[1:]
    earlier += later
    return earlier
