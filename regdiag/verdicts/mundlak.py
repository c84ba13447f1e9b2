"""What the groups' means of the regressors would do to a fit (Mundlak 1978)."""

from typing import Self

import numpy as np
from msgspec import Struct

from regdiag.numerics.arrays import Floats, ratio, side_by_side
from regdiag.numerics.ols import Ols, group_totals
from regdiag.records import replace
from regdiag.traits import Trait
from regdiag.verdicts.case import Case
from regdiag.verdicts.feedback import p_of_sum
from regdiag.verdicts.subsample import Subsample
from regdiag.verdicts.unused import Label, units_and_periods

MOST_MEANS = 100
_CANCELLING = 0.2  # its part of the chance of a false alarm


class Mundlak(Struct, frozen=True, eq=False):
    label: Label
    fit: Ols
    """Beside a lag of the response, its residuals are less what the means would explain by chance."""
    means: Floats
    inverse: Floats
    """The transposed pseudo-inverse of what the means add to the fit."""
    of_lags: Floats | None = None
    """The loadings of the summed coefficients of the response's lags."""

    @classmethod
    def of(cls, case: Case, label: Label) -> Self | None:
        """None if the means add nothing, or cannot be judged."""
        rows, fit = label.rows, label.rows.ols
        columns = fit.q if fit.q.shape[1] <= MOST_MEANS else case.residuals.loadings_in(rows)
        means = rows.weighted_within(group_means(rows, label, columns) / rows.sqrt_weights[:, None])
        if not (freed := fit.partial_out(means)).any():
            return None
        inverse = np.linalg.pinv(freed, rcond=1e-6).T
        if not (label.is_unit and not case.spec.random and (feedback := case.residuals.feedback(label))):
            return cls(label, fit, means, inverse)
        if not case.has(Trait.ORDINARY):
            return None
        # The mean of an earlier response holds the unit's own errors, whether or not it has a level.
        of_lags = fit.q @ rows.gradients(rows.fit.bread[list(feedback.columns)].T)
        by_chance = of_lags @ (fit.rss * feedback.covariances(rows.fit.mean.coefficients))
        fit = replace(fit, residuals=fit.residuals - inverse @ (columns.T @ by_chance))
        return cls(label, fit, means, inverse, of_lags.sum(axis=1))

    def directions(self, loadings: Floats) -> Floats:
        """The means would take the residuals' sums along these off the estimates."""
        return np.asarray(self.inverse @ (self.means.T @ loadings))

    def p_value(self, direction: Floats) -> float:
        return self.fit.jackknife_p(self.fit.new_directions(direction), self.label.codes)

    def p_if_errors_cancel(self, alpha: float) -> float | None:
        """Levels make the response seem more persistent than it is, or else show in the units' sums of residuals.

        Errors that take back part of the one before do the opposite of both. `alpha` is that of all the checks.
        """
        if self.of_lags is None or self.fit.residuals @ (direction := self.directions(self.of_lags)) >= 0:
            return None
        p_value = max(self.p_value(direction) / 2, _p_of_small_sums(self.label))
        return p_value if p_value < _CANCELLING * alpha else None


def group_means(rows: Subsample, label: Label, columns: Floats) -> Floats:
    """Of weighted columns, and weighted again."""
    roots = rows.sqrt_weights[:, None]
    return np.asarray(
        (group_totals(columns * roots, label.codes) / group_totals(roots**2, label.codes))[label.codes] * roots
    )


def _p_of_small_sums(unit: Label) -> float:
    """Each unit counts alike, whatever the size of its errors. What all share in a period is only one series."""
    residuals = unit.rows.ols.residuals
    if np.linalg.norm(group_means(unit.rows, unit, residuals[:, None])) <= 1e-6 * np.linalg.norm(residuals):
        return 1.0  # the units have effects
    periods = np.unique(units_and_periods(unit, unit.rows)[1], return_inverse=True)[1]
    residuals = residuals - (np.bincount(periods, residuals) / np.bincount(periods))[periods]
    sums, squares = group_totals(side_by_side(residuals, residuals**2), unit.codes).T
    return p_of_sum(np.nan_to_num(1 - ratio(sums**2, squares)))
