"""Regressors that are a panel's own earlier responses, and so follow its earlier errors (Nickell 1981)."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from regdiag.design.sample import Sample
from regdiag.numerics.arrays import Floats
from regdiag.verdicts.subsample import Subsample
from regdiag.verdicts.unused import Label, in_sequence, whole_groups

LEVEL = 0
"""In place of a lag: the earlier level, where the response is its change."""

_MOST_LAGS = 4
_LEAST_PAIRS = 20
_NEARLY_ALL = 0.8  # a gap in a unit's periods spoils a pair
_LONGEST = 500  # periods, beyond which an error has no more to add


class Feedback(Struct, frozen=True, eq=False):
    columns: Sequence[int]
    """Among the fit's coefficients."""
    lags: Sequence[int]
    lengths: Floats
    """The share of the rows that lie in units of each length, from 1."""

    def covariances(self, coefficients: Floats) -> Floats:
        """Between a row's error and each column's mean in its unit, averaged over the rows, for errors of size 1."""
        periods, slopes = len(self.lengths), coefficients[list(self.columns)]
        # What one error does to the response and to these columns, so many periods later.
        response, columns = np.ones(periods), np.zeros((periods, len(self.lags)))
        for later in range(1, periods):
            columns[later] = [
                response[:later].sum() if lag == LEVEL else response[later - lag] * (lag <= later) for lag in self.lags
            ]
            response[later] = columns[later] @ slopes
        sums = np.cumsum(np.cumsum(columns, axis=0), axis=0)
        return np.asarray((self.lengths / np.arange(1, periods + 1) ** 2) @ sums)


def find_feedback(sample: Sample, unit: Label) -> Feedback | None:
    """By the values, so that a lag which was made beforehand counts too."""
    found = _feedback_in(unit.rows, unit)
    if found is None and unit.rows.is_sampled and _may_have_lag(unit.rows):
        return _feedback_in(whole_groups(sample, unit.rows, unit.name), unit)
    return found


def _feedback_in(rows: Subsample, unit: Label) -> Feedback | None:
    order, units = in_sequence(unit, rows)
    y, matrix = rows.response[order], rows.fit.model.layout.matrix(rows.block)
    found: dict[int, int] = {}
    for lag in range(1, _MOST_LAGS + 1):
        # Where the response stays as it was, any column that resembles it would pass for its lag.
        later = lag + np.flatnonzero((units[lag:] == units[:-lag]) & (y[lag:] != y[:-lag]))
        later = later[:: 1 + len(later) // (10 * _LEAST_PAIRS)]
        if len(later) >= _LEAST_PAIRS:
            values, earlier = matrix[order[later]], y[later - lag]
            found = dict.fromkeys(_equal_to(earlier, values), lag) | found
            if lag == 1:
                found = dict.fromkeys(_equal_to(earlier, values - matrix[order[later - 1]]), LEVEL) | found
    columns = [column for column in sorted(found) if rows.fit.basis.kept[column]]
    if not columns:
        return None
    sizes = np.bincount(units)[units]
    return Feedback(columns, [found[column] for column in columns], np.bincount(sizes)[1 : _LONGEST + 1] / len(sizes))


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
