"""Chow's statistic and its robust form at many break points at once, from running sums."""

from functools import cached_property

import numpy as np
from msgspec import Struct

from regdiag.diagnostics.fitted_model import FittedModel
from regdiag.diagnostics.stability.segments import (
    negligible_share,
    running_grams,
    shortest_segment,
    sums_before,
    with_residuals,
)
from regdiag.engine.plans import Plan, together
from regdiag.estimation.regression import RegressionFit
from regdiag.numerics.arrays import Floats, Ints
from regdiag.numerics.elimination import inverse_forms

_MOST_CANDIDATES = 5_000
_MOST_CELLS = 1_000_000


class Breaks(Struct, frozen=True, dict=True):
    """With G and s the sums of qq' and qe before a candidate, a break there takes s'(G − G²)⁻¹s from the RSS."""

    fit: RegressionFit
    rows_before: Ints
    grams: Floats
    """Of q and e before each candidate, and last of all the rows."""
    meats: Floats
    """The same of the scores."""

    @property
    def ranks(self) -> Ints:
        """A direction that exists on one side only cannot change."""
        return self._gains_and_ranks[1]

    @cached_property
    def wald(self) -> Floats:
        """Chow's F times its numerator's degrees of freedom; infinite where the two sides fit exactly."""
        gains, ranks = self._gains_and_ranks
        left = self.fit.n - (self.grams[-1, -1, :-1] ** 2).sum() - gains
        return np.where(
            left > 1e-11 * self.fit.n, gains * (self.fit.df_residual - ranks) / np.maximum(left, 1e-99), np.inf
        )

    @property
    def robust_lm(self) -> Floats:
        """The form that holds under unequal variance."""
        return inverse_forms(self._robust_covariances, self._sums, negligible_share(self.fit))[0]

    def robust_lm_along(self, direction: Floats) -> Floats:
        variances = self._robust_covariances @ direction @ direction
        return np.asarray((self._sums @ direction) ** 2 / (variances + 1e-14 * direction @ direction))

    @cached_property
    def _sums(self) -> Floats:
        return sums_before(self.grams[:-1], self.grams[-1])

    @cached_property
    def _shares(self) -> tuple[Floats, Floats]:
        before = np.ascontiguousarray(self.grams[:-1, :-1, :-1])
        return before, self.grams[-1, :-1, :-1] - before

    @cached_property
    def _gains_and_ranks(self) -> tuple[Floats, Ints]:
        before, after = self._shares
        return inverse_forms(before @ after, self._sums, negligible_share(self.fit))

    @cached_property
    def _robust_covariances(self) -> Floats:
        before, after = self._shares
        return np.asarray(after @ self.meats[:-1] @ after + before @ (self.meats[-1] - self.meats[:-1]) @ before)


def trimmed_breaks(model: FittedModel) -> Plan[Breaks]:
    """Over the middle 70% of the rows."""
    fit = model.fit
    margin = shortest_segment(fit)
    return (yield from model.shared("breaks", lambda: breaks_between(fit, margin, fit.n - margin)))


def breaks_between(fit: RegressionFit, first: int, last: int) -> Plan[Breaks]:
    """After every row from `first` to `last`, or after evenly spaced ones if those are too many."""
    most = int(np.clip(_MOST_CELLS // fit.basis.rank**2, 10, _MOST_CANDIDATES))
    cuts = np.unique(np.linspace(first, last, min(most, last - first + 1)).round().astype(np.int64))
    columns = with_residuals(fit)
    grams, meats = yield from together(
        running_grams(columns, cuts), running_grams(lambda block: columns(block)[:, :-1] * columns(block)[:, -1:], cuts)
    )
    return Breaks(fit, cuts, grams, meats)
