"""Chow's statistic and its robust form at many break points at once, from running sums."""

from dataclasses import dataclass

import numpy as np

from regdiag.design.blocks import Block
from regdiag.diagnostics.fitted_model import FittedModel, unit_residuals
from regdiag.engine.plans import Plan, scan
from regdiag.errors import Undefined
from regdiag.estimation.regression import RegressionFit
from regdiag.numerics.arrays import Floats, Ints, side_by_side

TRIM = 0.15

_MOST_CANDIDATES = 5_000
_MOST_CELLS = 1_000_000

_Segments = list[tuple[int, Floats]]


@dataclass(frozen=True)
class Breaks:
    """For each candidate, in coordinates in which the rows before it have a diagonal Gram product."""

    rows_before: Ints
    rotations: Floats
    shares: Floats
    """That diagonal. A direction whose share is 0 or 1 exists on one side only, and cannot change."""
    sums: Floats
    """Of q·e before the break."""
    robust_covariances: Floats
    """Of those sums."""
    fit: RegressionFit

    @property
    def can_change(self) -> Floats:
        tolerance = max(1e-11, 1e3 * self.fit.basis.noise)
        return ((self.shares > tolerance) & (self.shares < 1 - tolerance)).astype(float)

    @property
    def ranks(self) -> Ints:
        return np.asarray(self.can_change.sum(axis=1), dtype=int)

    @property
    def wald(self) -> Floats:
        """Chow's F times its numerator's degrees of freedom; infinite where the two sides fit exactly."""
        variances = np.where(self.can_change, self.shares * (1 - self.shares), np.inf)
        gains = (self.sums**2 / variances).sum(axis=1)
        left = self.fit.n - gains
        return np.where(
            left > 1e-11 * self.fit.n, gains * (self.fit.df_residual - self.ranks) / np.maximum(left, 1e-99), np.inf
        )

    @property
    def robust_lm(self) -> Floats:
        live = self.can_change
        covariances = self.robust_covariances * live[:, None] * live[:, :, None] + 1e-14 * np.eye(live.shape[1])
        sums = self.sums * live
        return np.asarray((sums * np.linalg.solve(covariances, sums[..., None])[..., 0]).sum(axis=1))

    def robust_lm_along(self, direction: Floats) -> Floats:
        rotated = direction @ self.rotations
        variances = np.einsum("ci,cij,cj->c", rotated, self.robust_covariances, rotated)
        return np.asarray((rotated * self.sums).sum(axis=1) ** 2 / (variances + 1e-14 * direction @ direction))


def trimmed_breaks(model: FittedModel) -> Plan[Breaks]:
    """Over the middle 70% of the rows."""
    fit = model.fit
    margin = 15 * fit.n // 100
    if margin < max(1, fit.basis.rank) or not fit.basis.rank:
        raise Undefined(f"15% of the rows are too few to estimate {fit.basis.rank} coefficients")
    return (yield from model.shared("breaks", lambda: breaks_between(fit, margin, fit.n - margin)))


def breaks_between(fit: RegressionFit, first: int, last: int) -> Plan[Breaks]:
    """After every row from `first` to `last`, or after evenly spaced ones if those are too many."""
    k, residuals = fit.basis.rank, unit_residuals(fit)
    most = int(np.clip(_MOST_CELLS // k**2, 10, _MOST_CANDIDATES))
    candidates = np.unique(np.linspace(first, last, min(most, last - first + 1)).round().astype(np.int64))

    def segments(block: Block) -> _Segments:
        plain = side_by_side(fit.q(block), residuals(block))
        both = np.stack([plain, plain * plain[:, -1:]])
        places = np.searchsorted(candidates, block.positions, "right")
        starts = np.flatnonzero(np.diff(places, prepend=-1))
        pieces = np.split(both, starts[1:], axis=1)
        return [(int(place), piece.mT @ piece) for place, piece in zip(places[starts], pieces, strict=True)]

    running = np.cumsum([grams for _, grams in (yield from scan(segments, _joined))], axis=0)
    shares, rotations = np.linalg.eigh(running[:-1, 0, :k, :k])
    sums = np.einsum("ci,cij->cj", running[:-1, 0, :k, k], rotations)
    meats = running[:, 1, :k, :k]
    before, after = (rotations.mT @ meat @ rotations for meat in (meats[:-1], meats[-1] - meats[:-1]))
    covariances = (
        before * (1 - shares[:, None]) * (1 - shares[:, :, None]) + after * shares[:, None] * shares[:, :, None]
    )
    return Breaks(candidates, rotations, shares, sums, covariances, fit)


def _joined(earlier: _Segments, later: _Segments) -> _Segments:
    if earlier[-1][0] == later[0][0]:
        later = [(later[0][0], earlier.pop()[1] + later[0][1]), *later[1:]]
    earlier += later
    return earlier
