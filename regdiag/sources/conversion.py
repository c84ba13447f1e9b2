"""From raw cells to typed columns, noting on the way whatever would call for another settings."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regdiag.numerics.arrays import Floats
from regdiag.numerics.arrow import Texts, blank_out, from_numpy, matches, texts, to_bools, to_floats
from regdiag.sources.frame import Field, Kind, Role
from regdiag.sources.labels import as_text, is_among, labels_of
from regdiag.sources.numbers import note_measurements, numbers_in, plain_numbers, without_codes, written_numbers
from regdiag.sources.options import ReadOptions
from regdiag.sources.profile import FEW, MOST_LEVELS, Cells, ColumnProfile, ExampleKind, Occurrence, Trait
from regdiag.sources.table import Batch, Piece
from regdiag.sources.times import iso_days, typed_days, written_days

Columns = dict[Field, Floats | Texts]


@dataclass(frozen=True)
class ColumnRequest:
    """One column, and the fields that want it."""

    name: str
    fields: tuple[Field, ...]
    is_judged: bool
    """False where the cells are text whatever they hold."""
    may_be_dates: bool
    dates_were_typed: bool

    @property
    def date_trait(self) -> Trait:
        return Trait.TYPED_DATE if self.dates_were_typed else Trait.WRITTEN_DATE


@dataclass(frozen=True)
class ParseSettings:
    """The choices that hold for a whole source."""

    kinds: Mapping[Field, Kind]
    mark: str = "."
    day_orders: Sequence[str] = ()
    """One for each column."""


@dataclass(frozen=True)
class Converter:
    requests: Sequence[ColumnRequest]
    settings: ParseSettings
    options: ReadOptions

    def read(self, piece: Piece) -> Iterator[tuple[tuple[Columns, int], tuple[int, list[ColumnProfile]]]]:
        for batch in piece.batches():
            columns, profiles = self.convert(batch)
            yield (columns, batch.rows), (batch.rows, profiles)

    def convert(self, batch: Batch) -> tuple[Columns, list[ColumnProfile]]:
        columns: Columns = {}
        profiles = [ColumnProfile(batch.rows) for _ in self.requests]
        raw = batch.columns if batch.rows else [texts([])] * len(self.requests)
        for request, cells, order, profile in zip(self.requests, raw, self.settings.day_orders, profiles, strict=True):
            is_text = {field: self.settings.kinds[field] is Kind.TEXT for field in request.fields}
            roles = {field.role for field in request.fields}
            cells = _simplified(cells, bool(roles & {Role.VALUE, Role.CATEGORY}), profile)
            values = self._values(cells, request, order, profile) if request.is_judged else None
            labels = None
            if any(is_text.values()) or Role.CATEGORY in roles:
                distinct = Cells.distinct(cells)
                each = labels_of(distinct, self.options.missing_labels, profile)
                labels = distinct.by_row(each)
                if Role.CATEGORY in roles and values is not None:
                    _note_spellings(distinct, each, values, profile)
            columns.update({field: labels if is_text[field] else values for field in request.fields})
        return columns, profiles

    @cached_property
    def _missing_codes(self) -> list[float]:
        codes = numbers_in(texts(self.options.na), self.settings.mark) if self.options.na else np.empty(0)
        return list(codes[~np.isnan(codes)])

    def _values(self, cells: pa.Array, request: ColumnRequest, order: str, profile: ColumnProfile) -> Floats:
        if pa.types.is_string(cells.type):
            return self._written_values(cells, request, order, profile)
        if pa.types.is_boolean(cells.type):
            values, traits = to_floats(cells), [Trait.BOOLEAN]
        elif pa.types.is_temporal(cells.type):
            values, traits = typed_days(cells), [Trait.TYPED_DATE]
        else:
            values, traits = without_codes(to_floats(cells), self._missing_codes), [Trait.NUMBER, Trait.TYPED_NUMBER]
        is_known = ~np.isnan(values)
        for trait in traits:
            profile.note(trait, Cells(cells), is_known)
        return values

    def _written_values(self, cells: Texts, request: ColumnRequest, order: str, profile: ColumnProfile) -> Floats:
        mark = self.settings.mark
        values = None if self.options.na else plain_numbers(cells, mark, profile)
        if values is None:
            cells = pc.utf8_trim_whitespace(cells)
            cells = blank_out(cells, is_among(cells, self.options.missing_numbers))
            values = plain_numbers(cells, mark, profile)
        if values is not None:
            return self._counted(Cells(cells), values, profile)
        if request.may_be_dates and (days := iso_days(cells)) is not None:
            profile.note(request.date_trait, Cells(cells), ~np.isnan(days))
            return days
        return self._mixed_values(Cells.distinct(cells), request, order, profile)

    def _counted(self, cells: Cells, numbers: Floats, profile: ColumnProfile) -> Floats:
        numbers = without_codes(numbers, self._missing_codes)
        is_number = ~np.isnan(numbers)
        profile.note(Trait.NUMBER, cells, is_number)
        known = numbers if is_number.all() else numbers[is_number]
        profile.keep(ExampleKind.NUMBERS, known[: 10 * FEW].tolist())
        with np.errstate(all="ignore"):
            profile.total = float(known.sum() if cells.codes is None else (known * cells.counts[is_number]).sum())
        return numbers

    def _mixed_values(self, cells: Cells, request: ColumnRequest, order: str, profile: ColumnProfile) -> Floats:
        numbers = written_numbers(cells, self.settings.mark, profile)
        is_word = np.isnan(numbers) & to_bools(cells.values.is_valid())
        values = self._counted(cells, numbers, profile)
        if is_word.any():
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


def _simplified(cells: pa.Array, may_be_categories: bool, profile: ColumnProfile) -> pa.Array:
    """The cells as strings, integers, floats, booleans, dates or timestamps."""
    kind, types = cells.type, pa.types
    if types.is_dictionary(kind):
        levels = _simplified(cells.dictionary, False, profile)
        if may_be_categories:
            profile.counts[Trait.CATEGORY] = len(cells)
            profile.order = dict.fromkeys(as_text(levels[:MOST_LEVELS]).drop_null().to_pylist())
        return levels.take(cells.indices)
    if isinstance(kind, pa.BaseExtensionType):
        return _simplified(cells.storage, may_be_categories, profile)
    if types.is_decimal(kind):
        # Arrow's direct cast is not correctly rounded. Databases export long ids as decimals, so those stay text.
        return cells.cast(pa.string()) if kind.scale == 0 else cells.cast(pa.string()).cast(pa.float64())
    if types.is_float16(kind):
        return cells.cast(pa.float32())
    kept = (types.is_string, types.is_floating, types.is_integer, types.is_boolean, types.is_date, types.is_timestamp)
    if any(is_kind(kind) for is_kind in kept):
        return cells
    try:
        return cells.cast(pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        profile.first[Trait.UNREADABLE_TYPE] = Occurrence(0, str(kind))
        return pa.nulls(len(cells), pa.string())


def _note_spellings(cells: Cells, labels: Texts, values: Floats, profile: ColumnProfile) -> None:
    numbers = np.empty(len(labels))
    numbers[cells.codes] = values
    pairs = zip(labels[:MOST_LEVELS].to_pylist(), numbers[:MOST_LEVELS].tolist(), strict=True)
    profile.spellings = {label: number for label, number in pairs if label is not None}
