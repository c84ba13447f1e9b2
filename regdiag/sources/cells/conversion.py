"""From raw cells to typed columns, noting on the way whatever would call for other settings."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct

from regdiag.numerics.arrays import Floats
from regdiag.numerics.arrow import Texts, blank_out, bytes_of, from_numpy, matches, texts, to_bools, to_floats
from regdiag.sources.cells.labels import is_among, labels_of
from regdiag.sources.cells.numbers import (
    last_digits,
    may_match,
    note_measurements,
    note_round_thousands,
    numbered_groups,
    numbers_in,
    plain_numbers,
    without_codes,
    written_numbers,
)
from regdiag.sources.cells.profile import FEW, MOST_LEVELS, Cells, ColumnProfile, ExampleKind, Occurrence, Trait
from regdiag.sources.cells.times import iso_days, typed_days, written_days
from regdiag.sources.cells.typed_cells import TypedCells, note_ranks, typed_cells
from regdiag.sources.cells.typed_times import coded_days, on_own_clock
from regdiag.sources.frame import Field, Kind, Role
from regdiag.sources.options import ReadOptions
from regdiag.sources.table import Batch, Piece

Columns = dict[Field, Floats | Texts]


class ColumnRequest(Struct, frozen=True):
    """One column, and the fields that want it."""

    name: str
    fields: tuple[Field, ...]
    is_parsed: bool
    """False where the cells are text whatever they hold."""
    may_be_dates: bool
    dates_were_typed: bool
    last_digits: Field | None = None
    """It is not among `fields`, as it has no say in how the column is read."""

    @property
    def date_trait(self) -> Trait:
        return Trait.TYPED_DATE if self.dates_were_typed else Trait.WRITTEN_DATE


class ParseSettings(Struct, frozen=True):
    """The choices that hold for a whole source."""

    kinds: Mapping[Field, Kind]
    mark: str = "."
    day_orders: Sequence[str] = ()
    """One for each column."""
    numbered: Collection[Field] = ()
    """The groups whose labels are all numbers."""


class Converter(Struct, frozen=True, dict=True):
    requests: Sequence[ColumnRequest]
    settings: ParseSettings
    options: ReadOptions
    decimals: Collection[str] = ()
    """The columns of text that may come already parsed."""

    def read(self, piece: Piece) -> Iterator[tuple[tuple[Columns, int], tuple[int, list[ColumnProfile]]]]:
        """Each batch's columns, with its rows and the profiles of the whole piece, which all its batches share."""
        whole: list[ColumnProfile] = []
        for batch in piece.batches():
            columns, profiles = self.convert(batch)
            if whole:
                for profile, later in zip(whole, profiles, strict=True):
                    profile.extend(later)
            else:
                whole = profiles
            yield (columns, batch.rows), (batch.rows, whole)

    @np.errstate(over="ignore", invalid="ignore")  # in the totals
    def convert(self, batch: Batch) -> tuple[Columns, list[ColumnProfile]]:
        columns: Columns = {}
        profiles = [ColumnProfile(batch.rows) for _ in self.requests]
        raw = batch.columns if batch.rows else [texts([])] * len(self.requests)
        for request, cells, order, profile in zip(self.requests, raw, self.settings.day_orders, profiles, strict=True):
            if request.name in self.decimals and pa.types.is_float64(cells.type):
                columns |= dict.fromkeys(request.fields, self._decimals(cells, profile))
            else:
                columns |= self._fields(request, cells, order, profile)
        return columns, profiles

    def _decimals(self, cells: pa.Array, profile: ColumnProfile) -> Floats:
        """The first piece has given the examples, which in a wide file would take longer than the rest."""
        numbers = to_floats(cells)
        if math.isnan(total := np.add.reduce(numbers)):
            return self._counted(Cells(cells), numbers, profile)
        profile.counts[Trait.NUMBER], profile.total = len(numbers), float(total)
        profile.first[Trait.NUMBER] = Occurrence(0, str(numbers[0]))
        return numbers

    def _fields(self, request: ColumnRequest, raw: pa.Array, order: str, profile: ColumnProfile) -> Columns:
        kinds, roles = self.settings.kinds, {field.role for field in request.fields}
        cells = typed_cells(raw, bool(roles & {Role.VALUE, Role.CATEGORY}), profile)
        if self.options.missing_tokens:
            cells = cells.without(self._missing_codes, self.options.missing_tokens)
        worded = [field for field in request.fields if kinds[field] is Kind.TEXT]
        is_plain = cells.labels is None and not self.options.missing_tokens and Role.CATEGORY not in roles
        are_ids = is_plain and {field.role for field in worded} == {Role.GROUP} and _are_ids(cells.values)
        distinct = values = None
        if (worded or Role.CATEGORY in roles) and not are_ids:
            distinct = Cells(cells.values if cells.labels is None else cells.labels).distinct()
        if request.is_parsed and distinct and cells.labels is None and pa.types.is_string(cells.values.type):
            values = self._written_values(distinct, request, order, profile)
        elif request.is_parsed:
            values = self._values(cells.values, request, order, profile)
        columns: Columns = dict.fromkeys(request.fields, values)
        if are_ids:
            columns |= dict.fromkeys(worded, cells.values.cast(pa.string()))
            profile.counts[Trait.WHOLE_GROUP] = min(1, len(raw))
        elif distinct:
            labels = labels_of(distinct, self.options.missing_labels, profile)
            if cells.ranks is not None and roles & {Role.VALUE, Role.CATEGORY}:
                note_ranks(distinct, labels, cells.ranks, profile)
            if Role.CATEGORY in roles and values is not None:
                _note_spellings(distinct, labels, values, profile)
                if not np.isnan(last_digits(cells.values, values, self.settings.mark)).all():
                    profile.counts[Trait.BETTER_AS_LABEL] = len(raw)
            for field in worded:
                named = self._groups(field, distinct, labels, profile) if field.role is Role.GROUP else labels
                columns[field] = distinct.by_row(named)
        if Role.TIME in roles and values is not None and np.isinf(values).any():
            profile.counts[Trait.INFINITE_TIME] = 1
        if request.last_digits:
            numbers = np.zeros(len(raw)) if values is None else values
            columns[request.last_digits] = last_digits(cells.values, numbers, self.settings.mark)
        for field in request.fields:
            if field.role is Role.DATE and values is not None:
                columns[field] = (
                    self._dates(cells, values, request, order, profile) if kinds[field] is Kind.DATE else values
                )
                if Trait.NUMBER in profile.counts and cells.starts is None:
                    _note_date_codes(cells.values, values, profile)
        return columns

    def _dates(
        self, cells: TypedCells, values: Floats, request: ColumnRequest, order: str, profile: ColumnProfile
    ) -> Floats:
        """Days on the column's own calendar and clock."""
        local = on_own_clock(cells.values) if cells.starts is None else cells.starts
        if local is not None:
            return self._values(local, request, order, ColumnProfile())
        return coded_days(values) if Trait.NUMBER in profile.counts else values

    def _groups(self, field: Field, cells: Cells, labels: Texts, profile: ColumnProfile) -> Texts:
        """Among numbered groups 3.0 is 3, though 03 is not."""
        is_gap = numbered_groups(cells, labels, self.options.missing_numbers, profile)
        if field not in self.settings.numbered:
            return labels
        labels, mark = blank_out(labels, is_gap), self.settings.mark
        if self._missing_codes:
            labels = blank_out(labels, np.isin(numbers_in(labels, mark), self._missing_codes))
        note_round_thousands(cells, labels, profile)
        return pc.replace_substring_regex(labels, rf"(\d)[{mark}]0*$", r"\1")

    @cached_property
    def _missing_codes(self) -> list[float]:
        tokens = self.options.missing_tokens
        codes = numbers_in(texts(tokens), self.settings.mark) if tokens else np.empty(0)
        return list(codes[~np.isnan(codes)])

    def _values(self, cells: pa.Array, request: ColumnRequest, order: str, profile: ColumnProfile) -> Floats:
        if pa.types.is_string(cells.type):
            return self._written_values(Cells(cells), request, order, profile)
        if pa.types.is_boolean(cells.type):
            values, traits = to_floats(cells), [Trait.BOOLEAN]
        elif pa.types.is_temporal(cells.type):
            values, traits = typed_days(cells), [Trait.TYPED_DATE]
        else:
            values, traits = to_floats(cells), [Trait.NUMBER, Trait.TYPED_NUMBER]
        is_known = ~np.isnan(values)
        for trait in traits:
            profile.note(trait, Cells(cells), is_known)
        return values

    def _written_values(self, cells: Cells, request: ColumnRequest, order: str, profile: ColumnProfile) -> Floats:
        mark = self.settings.mark
        values = None if self.options.missing_tokens else plain_numbers(cells, mark, profile)
        is_distinct = cells.codes is not None
        if values is None:
            trimmed = pc.utf8_trim_whitespace(cells.values)
            tidied = blank_out(trimmed, is_among(trimmed, self.options.missing_numbers))
            is_distinct = is_distinct and tidied.equals(cells.values)
            cells = Cells(tidied, cells.codes)
            values = plain_numbers(cells, mark, profile)
        if values is not None:
            return np.asarray(cells.by_row(self._counted(cells, values, profile)))
        if request.may_be_dates and (days := iso_days(cells.values)) is not None:
            profile.note(request.date_trait, cells, ~np.isnan(days))
            return np.asarray(cells.by_row(days))
        return self._mixed_values(cells if is_distinct else cells.distinct(), request, order, profile)

    def _counted(self, cells: Cells, numbers: Floats, profile: ColumnProfile) -> Floats:
        known = numbers = without_codes(numbers, self._missing_codes)
        if cells.codes is None and len(numbers) and not math.isnan(total := np.add.reduce(numbers)):
            profile.note_all(Trait.NUMBER, cells)
        else:
            profile.note(Trait.NUMBER, cells, is_number := ~np.isnan(numbers))
            known = numbers[is_number]
            total = known.sum() if cells.codes is None else (known * cells.counts[is_number]).sum()
        profile.keep(ExampleKind.NUMBERS, known[: 10 * FEW].tolist())
        profile.total = float(total)
        return numbers

    def _mixed_values(self, cells: Cells, request: ColumnRequest, order: str, profile: ColumnProfile) -> Floats:
        numbers = written_numbers(cells, self.settings.mark, profile)
        is_word = np.isnan(numbers) & to_bools(cells.values.is_valid())
        values = self._counted(cells, numbers, profile)
        if is_word.any() and may_match(cells.values, rb"(?i)nan|true|false"):
            is_word &= ~matches(cells.values, r"(?i)^[-+]?nan$")
            is_boolean = matches(cells.values, "(?i)^(true|false)$")
            profile.note(Trait.BOOLEAN, cells, is_boolean)
            values[is_boolean] = matches(cells.values, "^[tT]")[is_boolean]
            is_word &= ~is_boolean
        if request.may_be_dates and is_word.any():
            days = written_days(cells, order, profile)
            is_date = is_word & ~np.isnan(days)
            profile.note(request.date_trait, cells, is_date)
            values[is_date] = days[is_date]
            is_word &= ~is_date
        if is_word.any():
            profile.note(Trait.WORD, cells, is_word)
            profile.keep(ExampleKind.WORDS, cells.values.filter(from_numpy(is_word))[: FEW + 1].to_pylist())
            note_measurements(cells, is_word, profile)
        return np.asarray(cells.by_row(values))


def _are_ids(cells: pa.Array) -> bool:
    """Whether they are all plain whole numbers, which need none of the tidying that takes most of a label's time."""
    if not pa.types.is_string(cells.type):
        return bool(pa.types.is_integer(cells.type))
    if cells.null_count or not len(cells):
        return not cells.null_count
    data, edges = bytes_of(cells)
    return bool((edges[1:] > edges[:-1]).all() and ord("0") <= data.min() <= data.max() <= ord("9"))


def _note_spellings(cells: Cells, labels: Texts, values: Floats, profile: ColumnProfile) -> None:
    numbers = np.empty(len(labels))
    numbers[cells.codes] = values
    pairs = zip(labels[:MOST_LEVELS].to_pylist(), numbers[:MOST_LEVELS].tolist(), strict=True)
    profile.spellings = {label: number for label, number in pairs if label is not None}


def _note_date_codes(cells: pa.Array, numbers: Floats, profile: ColumnProfile) -> None:
    for part in (numbers[:64], numbers):  # most columns give themselves away in their first rows
        profile.note(Trait.NOT_A_DATE_CODE, Cells(cells), np.isnan(coded_days(part)) & ~np.isnan(part))
        if Trait.NOT_A_DATE_CODE in profile.first:
            return
