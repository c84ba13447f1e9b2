"""What the columns that a model does not use say about its rows: their time order, or their groups."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from regdiag.numerics.arrays import Floats, Ints
from regdiag.verdicts.subsample import Subsample

NAMED_AS_TIME = re.compile(r"(?i)^(t|yr|qtr)$|(^|[_. ])(time|date|year|quarter|month|week|day|period|wave)$")
_NAMED_AS_PERIOD = re.compile(r"(?i)(survey[_. ]?)?(year|yr|quarter|qtr|month|period|wave)")
_YEARS = (1500, 2200)


@dataclass(frozen=True)
class UnusedColumn:
    """A column in the first rows of the data."""

    name: str
    codes: Ints
    """Equal for equal cells, and -1 where a cell is missing."""
    numbers: Floats | None
    """Its numbers or dates, if it holds them."""
    is_date: bool = False

    @property
    def may_be_time(self) -> bool:
        """A row number is not one, since the file's order is no fault."""
        if self.numbers is None or self.is_date:
            return self.is_date
        if not self.is_whole:
            return bool(NAMED_AS_TIME.search(self.name))
        values = np.unique(self.numbers[self.codes >= 0])
        is_years = len(values) > 2 and _YEARS[0] < values[0] and values[-1] < _YEARS[1] and np.ptp(np.diff(values)) == 0
        return bool(NAMED_AS_TIME.search(self.name)) or (is_years and not re.search(r"(?i)id$|^id|^n[or]$", self.name))

    @property
    def is_period(self) -> bool:
        """Stricter than `may_be_time`, which a commute_time or a year of birth would pass."""
        return bool(_NAMED_AS_PERIOD.fullmatch(self.name))

    @property
    def is_whole(self) -> bool:
        return self.numbers is not None and bool((self.numbers[self.codes >= 0] % 1 == 0).all())

    @property
    def has_even_steps(self) -> bool:
        """But for months' lengths, weekends and some gaps."""
        assert self.numbers is not None
        shorter, longer = np.quantile(np.diff(np.sort(self.numbers)), [0.1, 0.6])
        return bool(longer <= 1.2 * shorter)

    def at(self, places: Ints) -> "UnusedColumn":
        numbers = None if self.numbers is None else self.numbers[places]
        return UnusedColumn(self.name, self.codes[places], numbers, self.is_date)


@dataclass(frozen=True, eq=False)
class UnusedColumns:
    subsample: Subsample
    """The rows used, among the first rows of the data."""
    columns: Sequence[UnusedColumn]
    """Complete in those rows."""
    is_absorbed: Mapping[str, bool]
    """For each column that the model does use. Such a one may still be its time, or if absorbed its clusters."""

    @property
    def times(self) -> list[UnusedColumn]:
        """Dates first."""
        return sorted((each for each in self.columns if each.may_be_time), key=lambda each: not each.is_date)

    @property
    def labels(self) -> list[UnusedColumn]:
        labels = [each for each in self.columns if each.numbers is None or each.is_whole]
        return [each for each in labels if self.is_absorbed.get(each.name, True)]

    def series_time(self) -> UnusedColumn | None:
        """A column that gives each row a time of its own, at even steps, as dates of birth do not."""
        return next((each for each in self.times if _is_unique(each.codes) and each.has_even_steps), None)

    def panel_time(self, unit: UnusedColumn) -> UnusedColumn | None:
        """A column that, with this one, names each row."""
        periods = [each for each in self.times if each is not unit and not _is_unique(each.codes)]
        fitting = (each for each in periods if _is_unique(unit.codes * (each.codes.max() + 1) + each.codes))
        return None if unit.may_be_time else next(fitting, None)


def _is_unique(codes: Ints) -> bool:
    return len(np.unique(codes)) == len(codes)
