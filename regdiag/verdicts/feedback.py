"""Regressors that are a panel's own earlier responses, and so follow its earlier errors (Nickell 1981)."""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np
from msgspec import Struct

from regdiag.design.sample import Sample
from regdiag.numerics.arrays import Floats, Ints
from regdiag.numerics.distributions import normal_p
from regdiag.verdicts.subsample import Subsample
from regdiag.verdicts.unused import Label, units_and_periods, whole_groups

LEVEL = 0
"""In place of a lag: the earlier level, where the response is its change."""

AUTOCORRELATION_ALPHA = 0.01

_MOST_LAGS = 4
_LEAST_PAIRS = 20
_NEARLY_ALL = 0.8
_LONGEST = 200  # periods, beyond which an error has no more to add


class Panel(Struct, frozen=True, eq=False):
    """Where each of some rows lies. A key is the unit's number, and then the period."""

    rows: Subsample
    units: Ints
    keys: Ints
    order: Ints
    longest: int
    """Of the lags that matter."""

    @classmethod
    def of(cls, rows: Subsample, unit: Label) -> Self:
        units, periods = units_and_periods(unit, rows)
        keys = units * (periods.max() + 1 + _LONGEST) + periods
        return cls(rows, units, keys, np.argsort(keys), min(_LONGEST, int(np.ptp(periods))))

    def earlier(self, lag: int) -> Ints:
        """The place of each row's own unit so many periods before, or -1."""
        places = self.order[np.searchsorted(self.keys, self.keys - lag, sorter=self.order)]
        return np.where(self.keys[places] == self.keys - lag, places, -1)

    def p_of_second_order(self, values: Floats) -> float:
        """That they are uncorrelated two periods apart."""
        twice = self.earlier(2)
        sums = np.bincount(self.units, np.where(twice >= 0, values * values[twice], 0))
        return min(1.0, 2 * p_of_sum(sums * np.sign(sums.sum())))


class Feedback(Struct, frozen=True, eq=False, dict=True):
    columns: Sequence[int]
    """Among the fit's coefficients."""
    lags: Sequence[int]
    panel: Panel

    @property
    def periods(self) -> float:
        """Of the average unit."""
        return float(len(self.panel.units) / len(np.unique(self.panel.units)))

    def covariances(self, coefficients: Floats) -> Floats:
        """Between a row's error and each column's mean in its unit, averaged over the rows, for errors of size 1."""
        periods, slopes = len(self._shares), coefficients[list(self.columns)]
        # What one error does to the response and to these columns, so many periods later.
        response, columns = np.ones(periods), np.zeros((periods, len(self.lags)))
        for later in range(1, periods):
            columns[later] = [
                response[:later].sum() if lag == LEVEL else response[later - lag] * (lag <= later) for lag in self.lags
            ]
            response[later] = columns[later] @ slopes
        return np.asarray(self._shares @ columns)

    def p_of_autocorrelation(self, change: Floats) -> float:
        """Arellano and Bond's (1991) test of the second order, with this change to the coefficients."""
        rows, once = self.panel.rows, self.panel.earlier(1)
        errors = rows.fit.raw_residuals(rows.block) - rows.fit.basis.columns(rows.block) @ change
        return self.panel.p_of_second_order(np.where(once >= 0, errors - errors[once], 0))

    @cached_property
    def _shares(self) -> Floats:
        """The part of a unit's mean that comes so many periods after one of its errors, for the average error."""
        panel, weights = self.panel, self.panel.rows.sqrt_weights**2
        parts = weights / np.bincount(panel.units, weights)[panel.units]
        # Weights need not be precisions, so under them each error has its own size.
        sizes = panel.rows.fit.residuals(panel.rows.block) ** 2 if np.ptp(weights) else np.ones(len(weights))
        shares = [0.0]
        for lag in range(1, panel.longest + 1):
            earlier = panel.earlier(lag)
            shares.append(float(parts[earlier >= 0] @ sizes[earlier[earlier >= 0]] / sizes.sum()))
        return np.array(shares)


def p_of_sum(by_unit: Floats) -> float:
    """That independent values of mean zero sum to so much."""
    return normal_p(by_unit.sum() / np.linalg.norm(by_unit)) if by_unit.any() else 1.0


def find_feedback(sample: Sample, unit: Label) -> Feedback | None:
    """By the values, so that a lag which was made beforehand counts too."""
    rows = unit.rows
    if rows.is_sampled and _may_have_lag(rows):
        rows = whole_groups(sample, rows, unit.name)
    panel, y, matrix = Panel.of(rows, unit), rows.response, rows.fit.model.layout.matrix(rows.block)
    found: dict[int, int] = {}
    for lag in range(1, _MOST_LAGS + 1):
        earlier = panel.earlier(lag)
        # Where the response stays as it was, any column that resembles it would pass for its lag.
        later = np.flatnonzero((earlier >= 0) & (y != y[earlier]))
        if len(later := later[:: 1 + len(later) // (10 * _LEAST_PAIRS)]) >= _LEAST_PAIRS:
            before = earlier[later]
            found = dict.fromkeys(_equal_to(y[before], matrix[later]), lag) | found
            if lag == 1:
                found = dict.fromkeys(_equal_to(y[before], matrix[later] - matrix[before]), LEVEL) | found
    columns = [column for column in sorted(found) if rows.fit.basis.kept[column]]
    return Feedback(columns, [found[column] for column in columns], panel) if columns else None


def _equal_to(values: Floats, columns: Floats) -> list[int]:
    """To the digits that a file usually keeps."""
    is_equal = np.abs(columns - values[:, None]) <= 1e-3 * values.std()
    return list(np.flatnonzero((is_equal.mean(axis=0) > _NEARLY_ALL) & (values.std() > 0)).tolist())


def _may_have_lag(rows: Subsample) -> bool:
    """Whether it is worth a pass to draw whole units: some column is spread as the response is."""
    y, columns = rows.response, rows.fit.model.layout.matrix(rows.block)
    quantiles = np.quantile(np.column_stack([y, columns])[::10], [0.1, 0.5, 0.9], axis=0)
    is_alike = (np.abs(quantiles[:, 1:] - quantiles[:, :1]) < y.std() / 4).all(axis=0)
    return rows.spec.equation.has_lagged_response or bool(is_alike.any())
