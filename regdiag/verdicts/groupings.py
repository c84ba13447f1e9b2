"""The unused columns that may put the rows in groups."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from regdiag.numerics.arrays import Floats, Ints
from regdiag.numerics.distributions import normal_p
from regdiag.numerics.ols import ranks
from regdiag.verdicts.assessment import Remedy, with_covariance
from regdiag.verdicts.subsample import Subsample
from regdiag.verdicts.unused import UnusedColumns

_LEAST_GROUPS = 10  # a column with fewer is a predictor that was left out, unless it is the unit of a panel
_LEAST_UNITS = 3
_NEARLY_ALL = 0.8


@dataclass(frozen=True, eq=False)
class Grouping:
    name: str
    codes: Ints
    numbers: Floats | None
    """Where its labels are numbers, whose smooth effect merely predicts the response."""
    time: str | None
    """The column that makes a panel with it."""
    is_absorbed: bool
    is_period: bool
    """As the year of repeated cross-sections is. Its trend is no mere predictor if a regressor shares it."""

    @property
    def come_in_turn(self) -> bool:
        """Whether each group is nearly always followed by the same one, as months and hours are."""
        changes = np.column_stack([self.codes[:-1], self.codes[1:]])[np.diff(self.codes) != 0]
        return len(np.unique(changes, axis=0)) <= 2 * (int(self.codes.max()) + 1)

    def remedies(self, *, has_time: bool) -> list[Remedy]:
        """The ways to declare it, best first."""
        as_panel = [with_covariance(None, unit=self.name, time=self.time)] if self.time and not has_time else []
        return [*as_panel, with_covariance(None, cluster=(self.name,))]


def find_groupings(unused: UnusedColumns) -> Iterator[Grouping]:
    rows = unused.subsample
    response = rows.fit.model.response(rows.block)
    for column in unused.labels:
        _, first, codes = np.unique(column.codes, return_index=True, return_inverse=True)
        time, is_absorbed = unused.panel_time(column), column.name in unused.is_absorbed
        if not (_LEAST_UNITS if time else _LEAST_GROUPS) <= len(first) <= 0.8 * rows.n:
            continue
        if (response == response[first][codes]).all() and not _repeats_rows(rows, first, codes):
            continue  # it only restates the response
        numbers = None if time or is_absorbed else column.numbers
        is_in_runs = np.count_nonzero(np.diff(codes)) < 2 * len(first)
        if numbers is None or is_in_runs or column.is_period or not _is_a_measure(numbers[first], response, codes):
            yield Grouping(column.name, codes, numbers, time.name if time else None, is_absorbed, column.is_period)


def _repeats_rows(rows: Subsample, first: Ints, codes: Ints) -> bool:
    """Whether each row has the regressors of its group's first, as after a merge that matched too many.

    Some column must have nearly a value for each group, or the groups may be just the cells of a cross table.
    """
    matrix, response = rows.fit.model.layout.matrix(rows.block), rows.fit.model.response(rows.block)
    if not (np.ptp(matrix, axis=0).any() and (matrix == matrix[first][codes]).all()):
        return False
    return any(len(np.unique(column[first])) > _NEARLY_ALL * len(first) for column in (response, *matrix.T))


def _is_a_measure(numbers: Floats, response: Floats, codes: Ints) -> bool:
    """Whether the groups' mean response moves with their number, as it would not with a mere label."""
    means = np.bincount(codes, response) / np.bincount(codes)
    correlation = np.corrcoef(ranks(numbers), ranks(means))[0, 1]
    return normal_p(abs(correlation) * np.sqrt(len(means) - 1)) < 0.005
