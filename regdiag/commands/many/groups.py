"""The groups that a column makes, and each one's rows. A group is what a filter on that column would keep."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
import pyarrow as pa

from regdiag.commands.many.formulas import refuse_too_many
from regdiag.commands.many.sharing import SharedColumns, narrowed
from regdiag.design.codebook import Level, level_name
from regdiag.design.lags import belongs, series_picked_by
from regdiag.design.row_index import counts_periods, distinct_times
from regdiag.design.spec import ModelSpec
from regdiag.engine.dataset import Dataset
from regdiag.engine.plans import scan, total
from regdiag.errors import UserError
from regdiag.formatting import count
from regdiag.language.parser import spell_name
from regdiag.mentions import option
from regdiag.numerics.arrays import Bools, Ints
from regdiag.numerics.arrow import from_numpy, number_positions, positions, texts
from regdiag.records import replace
from regdiag.report import Notice
from regdiag.sources.frame import Field, Frame, Kind, Loaded, Role

R = TypeVar("R")
GroupWork: TypeAlias = Callable[[Frame, dict[int, slice]], list[R]]
"""It is given rows in order of group, and where each group's lie."""

_CODE = Field("\0group", Role.LABEL)
_CELLS_IN_A_PART = 1 << 20


def group_field(column: str) -> Field:
    """How the column of groups is read."""
    return Field(column, Role.CATEGORY)


class Groups:
    """Those that have a row which passes the filter, in the order of a category's levels."""

    def __init__(self, column: str, shared: SharedColumns, specs: Sequence[ModelSpec]) -> None:
        self._field, self._shared = group_field(column), shared
        loaded = shared.loaded
        self._kind = loaded.types[self._field].kind
        found, rows, unlabelled = loaded.frames.run(scan(partial(_levels, self._field, specs[0]), _merge), "Grouping")
        if not found:
            raise UserError(f"{option('by', column)} makes no groups: no row that is kept has a value there.")
        declared = [level for level in dict.fromkeys(loaded.types[self._field].order) if level in found]
        self._levels: list[Any] = [*declared, *sorted(found - set(declared), key=_by_parts if ":" in column else None)]
        self._sizes = np.array([rows[level] for level in self._levels])
        self.names = [level_name(bool(level) if self._kind is Kind.BOOLEAN else level) for level in self._levels]
        self.warnings = []
        if unlabelled:
            self.warnings.append(
                Notice("group-missing", f"{column} is missing in {count(unlabelled, 'row')}, left out.")
            )
        self.stand_alone = _stand_alone(specs, loaded)
        """Whether a group's model needs no row outside the group."""
        self._gathered: tuple[Loaded, Dataset[Frame], list[list[tuple[int, slice]]]] | None = None

    def condition(self, group: int, where: str | None) -> str | None:
        """The filter that picks the group. It is only `where` for a label that no quotes can hold."""
        name = self.names[group]
        if self._kind is Kind.TEXT:
            if '"' in name and "'" in name and self.stand_alone:
                return where
            name = f"'{name}'" if '"' in name else f'"{name}"'
        test = f"{spell_name(self._field.name)} == {name}"
        return test if where is None else f"({where}) & {test}"

    def loaded(self, group: int, fields: Sequence[Field]) -> Loaded:
        """The group's rows, or all of them if its lags and periods reach outside it."""
        sources = {field: self._field if self._is_same_column(field) else field for field in fields}
        whole = self._shared.having(list(sources.values()))
        if self.stand_alone:
            frames, places = self._gather()
            own = Dataset[Frame](frames.runner, [frames.parts[part] for part, _ in places[group]])
            own = own.expand_each(partial(_rows_in, rows) for _, rows in places[group])
            whole = replace(whole, frames=own, rows=self.size(group))
        return narrowed(whole, sources)

    def size(self, group: int) -> int:
        """The rows that `loaded` gives."""
        if not self.stand_alone:
            return self._shared.loaded.rows
        return sum(rows.stop - rows.start for _, rows in self._gather()[1][group])

    def each_small(self, work: GroupWork[R], fields: Sequence[Field], label: str) -> list[R]:
        """The work on these columns of each group that is not large, many at once. It must pickle, like a scan."""
        coded, parts, is_large = self._in_parts(fields)
        small = coded.map(partial(_without, is_large)) if is_large.any() else coded
        results = small.by_number(partial(_split, parts, is_large), partial(_on_each, work), label)
        return [result for part in results for result in part]

    def _is_same_column(self, field: Field) -> bool:
        """A filter reads numbers in another role, to the same values."""
        is_numbers = self._kind is not Kind.TEXT and field.role in (Role.NUMBER, Role.VALUE)
        return is_numbers and field.name == self._field.name and field not in self._shared.loaded.types

    def _gather(self) -> tuple[Dataset[Frame], list[list[tuple[int, slice]]]]:
        """The rows by group, in the file's order within each, and where each group's lie."""
        loaded = self._shared.loaded
        if self._gathered is None or self._gathered[0] is not loaded:
            coded, parts, is_large = self._in_parts(list(loaded.types))
            frames = coded.regroup(partial(_split, parts, is_large), _joined_by_group, "Grouping")
            places: list[list[tuple[int, slice]]] = [[] for _ in self._levels]
            for part, runs in enumerate(frames.stream(_runs, "Grouping")):
                for group, rows in runs:
                    places[group].append((part, rows))
            self._gathered = loaded, frames, places
        return self._gathered[1:]

    def _in_parts(self, fields: Sequence[Field]) -> tuple[Dataset[Frame], Ints, Bools]:
        """These columns with each row's group; the part of each group; and whether it is too large to share one."""
        most = max(1, _CELLS_IN_A_PART // (len(fields) + 2))
        is_large = self._sizes > most
        is_first = (np.diff(np.cumsum(self._sizes) // most, prepend=0) > 0) | is_large | np.roll(is_large, 1)
        return self._coded(fields), np.cumsum(is_first.astype(np.int64)), is_large

    def _coded(self, fields: Sequence[Field]) -> Dataset[Frame]:
        levels = texts(self._levels) if self._kind is Kind.TEXT else np.array(self._levels)
        return self._shared.loaded.frames.map(partial(_with_codes, self._field, levels, fields))


def _by_parts(level: Any) -> list[tuple[float, str]]:
    """The order of combinations, in which 'a:9' comes before 'a:10'."""
    parts = str(level).split(":")
    return [(float(part), "") if re.fullmatch(r"-?\d+\.?\d*", part) else (math.inf, part) for part in parts]


def _stand_alone(specs: Sequence[ModelSpec], loaded: Loaded) -> bool:
    """A panel's periods are the whole file's, and so are a series', unless the file is a long one of many series."""
    if specs[0].strata:  # a survey's clusters count even where the group has no rows
        return False
    if (time := specs[0].time) is None:
        return True
    if specs[0].unit or not any(map(counts_periods, specs)):
        return not specs[0].unit
    timed = loaded.frames.run(total(lambda frame: int((~np.isnan(frame.columns[time])).sum())))
    return len(distinct_times(loaded.frames, time)) < timed


class _Levels(NamedTuple):
    found: set[Level]
    """In the rows that pass the filter."""
    rows: Counter[Level]
    """Of each, whether they pass or not."""
    unlabelled: int


def _levels(field: Field, spec: ModelSpec, frame: Frame) -> _Levels:
    column = frame.columns[field]
    rows = passing = _counted(column)
    if spec.where and (conditions := series_picked_by(spec.where)):
        passing = _counted(column := frame.where(belongs(conditions, frame)).columns[field])
    return _Levels(set(passing), rows, len(column) - passing.total())


def _counted(column: Any) -> Counter[Level]:
    if isinstance(column, np.ndarray):
        column = from_numpy(column + 0.0, np.isnan(column))  # so that -0 is 0
    counts = column.value_counts()
    pairs = zip(counts.field("values").to_pylist(), counts.field("counts").to_pylist(), strict=True)
    return Counter({level: rows for level, rows in pairs if level is not None})


def _merge(earlier: _Levels, later: _Levels) -> _Levels:
    earlier.found.update(later.found)
    earlier.rows.update(later.rows)
    refuse_too_many(len(earlier.found))
    return earlier._replace(unlabelled=earlier.unlabelled + later.unlabelled)


def _with_codes(field: Field, levels: Any, kept: Sequence[Field], frame: Frame) -> Frame:
    column = frame.columns[field]
    codes = number_positions(column, levels) if isinstance(column, np.ndarray) else positions(column, levels)
    # Fresh memory is most of what a copy costs, so the numbers are held in as few bytes as they need.
    codes, rows = codes.astype(np.min_scalar_type(-len(levels) - 1)), frame.rows
    rows = rows.astype(np.int32) if rows.max(initial=0) < 1 << 31 else rows
    return Frame({own: frame.columns[own] for own in kept} | {_CODE: codes}, rows)


def _without(is_large: Bools, frame: Frame) -> Frame:
    return frame[np.flatnonzero(~is_large[_codes(frame)])]


def _codes(frame: Frame) -> Ints:
    return np.asarray(frame.columns[_CODE])


def _split(parts: Ints, is_large: Bools, frame: Frame) -> Iterator[tuple[Frame, int]]:
    """Small groups go together into numbered parts. A large one keeps a part for each that it had."""
    ordered = frame.reordered(_by_group(_codes(frame)))[np.count_nonzero(_codes(frame) < 0) :]
    codes = _codes(ordered)
    firsts = np.flatnonzero(np.diff(parts, prepend=-1))
    for first, last in pairwise(sorted({*np.searchsorted(codes, firsts.astype(codes.dtype)).tolist(), len(codes)})):
        within = int(frame.rows[0]) if is_large[codes[first]] else 0
        piece = ordered[first:last]
        # A slice of text would be counted, and spilled, with all the text that it was cut from.
        own = {field: pa.concat_arrays([text]) for field, text in piece.columns.items() if isinstance(text, pa.Array)}
        yield piece.with_columns(own), (int(parts[codes[first]]) << 48) + within


def _joined_by_group(*pieces: Frame) -> Frame:
    frame = Frame.joined(pieces, _by_group(np.concatenate(list(map(_codes, pieces)))))
    return Frame(frame.columns, frame.rows.astype(np.int64))


def _by_group(codes: Ints) -> Ints:
    """The order. numpy sorts short integers by radix, with a pass for each byte."""
    codes = codes - codes.min(initial=np.iinfo(codes.dtype).max)
    return np.argsort(codes.astype(np.min_scalar_type(codes.max(initial=0))), kind="stable")


def _runs(frame: Frame) -> list[tuple[int, slice]]:
    codes = _codes(frame)
    cuts = [0, *(np.flatnonzero(codes[1:] != codes[:-1]) + 1).tolist(), len(codes)]
    return [(int(codes[first]), slice(first, last)) for first, last in pairwise(cuts)]


def _on_each(work: GroupWork[R], *pieces: Frame) -> list[R]:
    frame = _joined_by_group(*pieces)
    return work(frame, dict(_runs(frame)))


def _rows_in(rows: slice, frame: Frame) -> list[Frame]:
    return [frame[rows]]
