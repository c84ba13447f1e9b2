"""One or more tables with the same columns, read as one."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import TypeVar

import pyarrow as pa
from msgspec import Struct

from regdiag.engine.runner import Runner
from regdiag.errors import UserError
from regdiag.formatting import quoted
from regdiag.mentions import option
from regdiag.records import replace
from regdiag.report import Notice
from regdiag.sources.arrow.memory import table_of_columns
from regdiag.sources.cells.casing import settle_case
from regdiag.sources.cells.conversion import ColumnRequest
from regdiag.sources.cells.labels import CASE_STYLES, as_text
from regdiag.sources.cells.profile import FEW, ColumnProfile, Trait
from regdiag.sources.cells.type_checks import check_types, type_warnings
from regdiag.sources.cells.type_inference import TypeInference, kind_in_role
from regdiag.sources.cells.typed_cells import typed_cells
from regdiag.sources.combinations import Combinations, parts_of
from regdiag.sources.frame import NUMBER_ROLES, TIME_ROLES, ColumnType, Field, Frame, Kind, Loaded, Role
from regdiag.sources.loading import Loading
from regdiag.sources.names import Names
from regdiag.sources.options import ReadOptions
from regdiag.sources.table import Batch, Body, CutInCell, RawTable

R = TypeVar("R")

_NEVER_LABELS = (Role.NUMBER, *TIME_ROLES)


class _Remembered(Struct, frozen=True):
    loaded: Loaded
    serving: Mapping[Field, Field]
    """The loaded field that holds each one that could be asked for."""

    def part(self, fields: Sequence[Field]) -> Loaded:
        held = {field: self.serving[field] for field in fields}
        types = {field: self.loaded.types[same] for field, same in held.items()}
        return replace(self.loaded, frames=self.loaded.frames.map(partial(_renamed, held)), types=types)


def _renamed(held: Mapping[Field, Field], frame: Frame) -> Frame:
    return Frame({field: frame.columns[same] for field, same in held.items()}, frame.rows)


def _first_batches(tables: Sequence[RawTable], names: Sequence[str], rows: int) -> Iterator[Batch]:
    for table in tables:
        for piece in table.layout([table.names.position(name) for name in names], Body()).pieces:
            for batch in piece.batches():
                if batch.rows:
                    yield Batch(min(rows, batch.rows), [column[:rows] for column in batch.columns])
                if (rows := rows - batch.rows) <= 0:
                    return


class Source:
    def __init__(self, name: str, paths: list[str], tables: Sequence[RawTable], options: ReadOptions) -> None:
        self.name = name
        self.paths = paths
        self.columns = tables[0].names.columns
        self.row_labels = tables[0].names.row_labels
        self._names = tables[0].names
        self._tables = tables
        self.options = options
        self._last: _Remembered | None = None
        # Each model of a set asks for these.
        self._heads: dict[tuple[int, tuple[str, ...]], Source] = {}
        self._first_cells: dict[str, list[str]] = {}

    def resolve(self, name: str) -> str | None:
        """The column that a typed name means."""
        position = self._names.find(name)
        if position is None and self._combines(name) and all(map(self.resolve, parts_of(name))):
            return name
        return None if position is None else self._names.header[position]

    def load(
        self,
        fields: Sequence[Field],
        runner: Runner,
        *,
        expected: Mapping[Field, Kind] | None = None,
        preview: Callable[[Frame], None] | None = None,
    ) -> Loaded:
        """Read the fields.

        `expected` fixes their kinds, for new rows to predict. `preview` sees the first rows of a large source that has
        categories before the rest is read. Fields that the last call loaded are not read again.
        """
        if combined := [field for field in fields if field.role not in _NEVER_LABELS and self._combines(field.name)]:
            made = Combinations.of(combined)
            seen = preview and (lambda first: preview(made.in_frame(first)))
            return made.added_to(self.load(made.to_load(fields), runner, expected=expected, preview=seen))
        last = self._last if expected is None else None
        if last and last.loaded.frames.runner is runner and last.serving.keys() >= set(fields):
            return last.part(fields)
        self._last = None
        requests = self._requests(fields, expected or {})
        runner.require_visible([table.path for table in self._tables if table.path])

        def read(tables: Sequence[RawTable]) -> tuple[Loading, TypeInference]:
            loading = Loading(tables, requests, self.options, expected)
            return loading, loading.run(runner, preview)

        loading, inference = self._on_guessed_cuts(read)
        frames, rows = loading.frames(runner)
        if not rows:
            raise UserError(f"{'The query of ' if self.options.query else ''}{self.name} has no data rows.")
        check_types(inference, loading.place)
        types = {field: ColumnType(Kind.NUMBER) for field in fields if field.role is Role.LAST_DIGITS}
        serving: dict[Field, Field] = {}
        without_gaps: set[Field] = set()
        settles_case = expected is None and self.options.case != "keep"
        for request, profile in zip(requests, inference.profiles, strict=True):
            may_mix = profile.counts.keys() >= CASE_STYLES.keys() or Trait.NO_BREAK_SPACE in profile.first
            is_single = Trait.SINGLE_PRECISION in profile.counts
            for field in request.fields:
                kind, order = inference.kinds[field], sorted(profile.ranks, key=profile.ranks.__getitem__)
                if profile.counts[Trait.BETTER_AS_LABEL] and not order and Trait.WORD not in profile.first:
                    order = sorted(sorted(profile.spellings), key=profile.spellings.__getitem__)
                if kind is Kind.TEXT and field.role is not Role.LABEL and settles_case and may_mix:
                    frames, respelt = settle_case(frames, field, self.name, fold=self.options.case == "fold")
                    order = [level for level in order if level not in respelt]
                types[field] = ColumnType(
                    kind,
                    tuple(order) if kind is Kind.TEXT else (),
                    is_single and kind is Kind.NUMBER,
                    Trait.INFINITE_TIME in profile.counts,
                    profile.first[Trait.ZONE].text if Trait.ZONE in profile.first else None,
                )
                if field.role not in NUMBER_ROLES:
                    continue
                if {kind_in_role(role, profile) for role in NUMBER_ROLES} == {Kind.NUMBER}:
                    serving |= {field._replace(role=role): field for role in NUMBER_ROLES}
                if kind is Kind.NUMBER and profile.counts[Trait.NUMBER] == rows:
                    without_gaps.add(field)
        loaded = Loaded(frames, types, rows, [*loading.warnings(), *type_warnings(inference)], frozenset(without_gaps))
        if expected is None and (weight := self._unused_weight(fields)):
            loaded = replace(loaded, warnings=[*loaded.warnings, weight])
        if expected is None:
            self._last = _Remembered(loaded, serving | {field: field for field in types})
        return loaded

    def head(self, names: Sequence[str], rows: int) -> "Source":
        """These columns of the first rows, in memory."""
        if (key := (rows, tuple(names))) not in self._heads:
            self._heads.clear()
            self._heads[key] = self._head(names, rows)
        return self._heads[key]

    def count_rows(self, most: int) -> int:
        """Up to `most`, without reading the rest."""
        return sum(batch.rows for batch in self._first_batches([], most))

    def first_cells(self, names: Sequence[str]) -> dict[str, list[str]]:
        """A few of each column, as text, without those that are missing."""
        first, missing = self._tables[0], self.options.missing_numbers
        if unread := [name for name in names if name not in self._first_cells]:
            sample = first.sample([first.names.position(name) for name in unread])
            for name, raw in zip(unread, sample.columns if sample.rows else [pa.nulls(0)] * len(unread), strict=True):
                cells = typed_cells(raw[:FEW], False, ColumnProfile())
                written = as_text(cells.values if cells.labels is None else cells.labels).drop_null().to_pylist()
                self._first_cells[name] = [cell for cell in written if cell not in missing]
        return {name: self._first_cells[name] for name in names}

    def _combines(self, name: str) -> bool:
        return len(parts_of(name)) > 1 and self._names.find(name) is None

    def _head(self, names: Sequence[str], rows: int) -> "Source":
        header = Names(self.name, [self._names.header[self._names.position(name)] for name in names])
        first = self._tables[0]
        dates = [at for at, name in enumerate(names) if self._has_date_cells(name)]
        tables = [
            replace(
                table_of_columns(header, batch.rows, batch.columns.__getitem__),
                separator=first.separator,
                date_columns=dates,
            )
            for batch in self._first_batches(names, rows) or [Batch(0, [pa.nulls(0)] * len(names))]
        ]
        return Source(self.name, [], tables, self.options)

    def _first_batches(self, names: Sequence[str], rows: int) -> list[Batch]:
        return self._on_guessed_cuts(lambda tables: list(_first_batches(tables, names, rows)))

    def _on_guessed_cuts(self, read: Callable[[Sequence[RawTable]], R]) -> R:
        """Read again on sure cuts if a guess proves wrong. To find those, one thread must look through the file."""
        try:
            return read([table.with_guessed_cuts() for table in self._tables])
        except CutInCell:
            return read(self._tables)

    def _unused_weight(self, fields: Sequence[Field]) -> Notice | None:
        weight = self._tables[0].declared_weight
        if weight is None or any(field.role is Role.NUMBER and self.resolve(field.name) == weight for field in fields):
            return None
        message = f"{self.name} declares {quoted(weight)} as its weight, which is not applied. "
        return Notice("weight-declared", f"{message}To use it, add {option('weights', weight)}.")

    def _has_date_cells(self, name: str) -> bool:
        return any(table.date_columns and table.names.position(name) in table.date_columns for table in self._tables)

    def _requests(self, fields: Sequence[Field], expected: Mapping[Field, Kind]) -> list[ColumnRequest]:
        wanting: dict[int, list[Field]] = {}
        for field in dict.fromkeys(fields):
            wanting.setdefault(self._names.position(field.name), []).append(field)
        requests = []
        for position, group in wanting.items():
            name = self._names.header[position]
            if other := next((field.name for field in group if field.name != group[0].name), None):
                raise UserError(
                    f"{quoted(group[0].name)} and {quoted(other)} both mean the column {quoted(name)} of {self.name}. "
                    "Spell it one way."
                )
            digits = next((field for field in group if field.role is Role.LAST_DIGITS), None)
            group = [field for field in group if field != digits]
            is_text = [field.role in (Role.LABEL, Role.GROUP) or expected.get(field) is Kind.TEXT for field in group]
            has_date_cells = self._has_date_cells(name)
            is_time = any(field.role in TIME_ROLES or expected.get(field) is Kind.DATE for field in group)
            requests.append(
                ColumnRequest(name, tuple(group), not all(is_text), is_time or has_date_cells, has_date_cells, digits)
            )
        return requests
