"""Typed columns: what a source gives to the layers above."""

from collections.abc import Iterator, Mapping, Sequence
from enum import Enum, StrEnum
from itertools import pairwise
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
import pyarrow as pa
from msgspec import Struct

from regdiag.engine.dataset import Dataset
from regdiag.numerics.arrays import Bools, Ints
from regdiag.numerics.arrow import from_numpy, to_bools
from regdiag.report import Notice


class Role(StrEnum):
    """How a column is used, which decides how its cells are read."""

    VALUE = "value"
    """Numbers, booleans or categories, whichever the whole column holds."""
    NUMBER = "number"
    """Numbers or booleans, and anything else is an error."""
    CATEGORY = "category"
    """Like VALUE, but a mix of numbers and words is text, and so are dates and codes that differ only as text."""
    LABEL = "label"
    """Text that only names a row."""
    GROUP = "group"
    """Text that puts rows together, so that labels which differ only in case need settling."""
    TIME = "time"
    """Numbers or dates. A period counts in its own unit, and a time with a zone in UTC."""
    DATE = "date"
    """Like TIME, but as the column's own calendar and clock show it: a period's first day, a zone's local time."""
    PERIOD = "period"
    """The number of the row's time, from 1. No source has it: the design counts it."""
    LAST_DIGITS = "last digits"
    """Of whole numbers too long for a float, and NaN for the rest. They go with another role, to break its ties."""


LONG_WHOLE = 2.0**53
"""From here on, a float no longer tells whole numbers apart."""
LAST_DIGITS = 15

NUMBER_ROLES = (Role.VALUE, Role.NUMBER)
TIME_ROLES = (Role.TIME, Role.DATE)


class Kind(Enum):
    NUMBER = "number"
    BOOLEAN = "boolean"
    DATE = "date"
    TEXT = "text"


class Field(NamedTuple):
    name: str
    """As the user typed it."""
    role: Role
    lag: int = 0
    """Sources know nothing of lags. The design adds the lagged columns."""


PERIOD = Field("trend()", Role.PERIOD)


class ColumnType(Struct, frozen=True):
    kind: Kind
    order: tuple[str, ...] = ()
    """The order of the levels, where the file declares one."""
    single_precision: bool = False
    """Whether the numbers were rounded to 32 bits."""
    has_infinity: bool = False
    """Noted only of times."""
    zone: str | None = None
    """Of typed times."""


_Rows: TypeAlias = slice | Ints | list[slice]

_LONG_STRETCH = 1_000  # rows


def _part(column: Any, rows: _Rows) -> Any:
    if isinstance(rows, slice):
        return column[rows]
    if isinstance(rows, list):
        return _joined([column[stretch] for stretch in rows])
    return column.take(rows, axis=0) if isinstance(column, np.ndarray) else column.take(from_numpy(rows))


def _permuted(column: Any, order: Ints) -> Any:
    """Wrapping spares numpy's check of each place."""
    return column.take(order, axis=0, mode="wrap") if isinstance(column, np.ndarray) else column.take(from_numpy(order))


def _joined(pieces: list[Any]) -> Any:
    return np.concatenate(pieces) if isinstance(pieces[0], np.ndarray) else pa.concat_arrays(pieces)


class _Taken(Mapping[Field, Any]):
    """Some rows of the columns, each taken when it is first read."""

    def __init__(self, columns: Mapping[Field, Any], rows: _Rows) -> None:
        self._columns, self._rows = columns, rows
        self._taken: dict[Field, Any] = {}

    def __getitem__(self, field: Field) -> Any:
        if field not in self._taken:
            self._taken[field] = _part(self._columns[field], self._rows)
        return self._taken[field]

    def __contains__(self, field: object) -> bool:
        return field in self._columns

    def __iter__(self) -> Iterator[Field]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


class Frame(Struct, frozen=True):
    columns: Mapping[Field, Any]
    """Text is an Arrow string array. The rest is float64 with NaN for missing: booleans as 0 and 1, and dates as days
    since 1970-01-01."""
    rows: Ints
    """Each row's number among the data rows of the source, from 1."""

    def __len__(self) -> int:
        return len(self.rows)

    def __sizeof__(self) -> int:
        """Dask goes by this when it places and spills values."""
        return int(self.rows.nbytes + sum(column.nbytes for column in self.columns.values()))

    def __getitem__(self, rows: slice | Ints) -> Self:
        assert isinstance(rows, slice) or rows.dtype != np.bool_, "take would read a mask as places"
        if isinstance(rows, slice) and isinstance(self.columns, _Taken):
            return self.lazily(rows)
        columns = {field: _part(column, rows) for field, column in self.columns.items()}
        return type(self)(columns, _part(self.rows, rows))

    def lazily(self, rows: _Rows) -> Self:
        """As `self[rows]`, for one pass, which may read few of the columns."""
        return type(self)(_Taken(self.columns, rows), _part(self.rows, rows))

    def where(self, is_kept: Bools) -> Self:
        """Lazily. Between a few gaps whole stretches are copied, in a third of the time that picking rows takes."""
        if (lost := len(self) - np.count_nonzero(is_kept)) == 0:
            return self
        if lost * _LONG_STRETCH > len(self):
            return self.lazily(np.flatnonzero(is_kept))
        gaps = [-1, *np.flatnonzero(~is_kept).tolist(), len(self)]
        return self.lazily([slice(before + 1, after) for before, after in pairwise(gaps)])

    def with_columns(self, columns: Mapping[Field, Any]) -> Self:
        return type(self)({**self.columns, **columns}, self.rows)

    def reordered(self, order: Ints) -> Self:
        """By a permutation, in a third of the time of `self[order]`."""

        def moved(column: Any) -> Any:
            # Copying reads the column into the cache in order.
            return _permuted(column.copy() if isinstance(column, np.ndarray) else column, order)

        return type(self)({field: moved(column) for field, column in self.columns.items()}, moved(self.rows))

    @classmethod
    def joined(cls, frames: Sequence[Self], order: Ints | None = None) -> Self:
        """With `order`, each column is reordered while it is still in the cache."""

        def join(pieces: list[Any]) -> Any:
            return _joined(pieces) if order is None else _permuted(_joined(pieces), order)

        columns = {field: join([frame.columns[field] for frame in frames]) for field in frames[0].columns}
        return cls(columns, join([frame.rows for frame in frames]))


def is_missing(column: Any) -> Bools:
    return np.isnan(column) if isinstance(column, np.ndarray) else to_bools(column.is_null())


class Loaded(Struct, frozen=True):
    """The wanted columns of a whole source."""

    frames: Dataset[Frame]
    """One frame for each part, in file order. A frame may be empty."""
    types: dict[Field, ColumnType]
    rows: int
    warnings: Sequence[Notice] = ()
    without_gaps: frozenset[Field] = frozenset()
    """The number columns in which the reader saw no missing value. Any other field may or may not have one."""
