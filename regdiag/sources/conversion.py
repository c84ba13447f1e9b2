"""From raw cells to typed columns, noting on the way whatever would call for another reading."""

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
from regdiag.sources.survey import FEW, MOST_LEVELS, Cells, Clue, Spot, Survey, Variety
from regdiag.sources.table import Batch, Piece
from regdiag.sources.times import iso_days, typed_days, written_days

Columns = dict[Field, Floats | Texts]


@dataclass(frozen=True)
class Use:
    """One column, and the fields that want it."""

    name: str
    fields: tuple[Field, ...]
    is_judged: bool
    """False where the cells are text whatever they hold."""
    may_be_dates: bool
    dates_were_typed: bool

    @property
    def date_clue(self) -> Clue:
        return Clue.TYPED_DATE if self.dates_were_typed else Clue.WRITTEN_DATE


@dataclass(frozen=True)
class Reading:
    """The choices that hold for a whole source."""

    kinds: Mapping[Field, Kind]
    mark: str = "."
    day_orders: Sequence[str] = ()
    """One for each column."""


@dataclass(frozen=True)
class Converter:
    uses: Sequence[Use]
    reading: Reading
    options: ReadOptions

    def read(self, piece: Piece) -> Iterator[tuple[tuple[Columns, int], tuple[int, list[Survey]]]]:
        for batch in piece.batches():
            columns, surveys = self.convert(batch)
            yield (columns, batch.rows), (batch.rows, surveys)

    def convert(self, batch: Batch) -> tuple[Columns, list[Survey]]:
        columns: Columns = {}
        surveys = [Survey(batch.rows) for _ in self.uses]
        raw = batch.columns if batch.rows else [texts([])] * len(self.uses)
        for use, cells, order, survey in zip(self.uses, raw, self.reading.day_orders, surveys, strict=True):
            is_text = {field: self.reading.kinds[field] is Kind.TEXT for field in use.fields}
            roles = {field.role for field in use.fields}
            cells = _simplified(cells, bool(roles & {Role.VALUE, Role.CATEGORY}), survey)
            values = self._values(cells, use, order, survey) if use.is_judged else None
            labels = None
            if any(is_text.values()) or Role.CATEGORY in roles:
                distinct = Cells.distinct(cells)
                each = labels_of(distinct, self.options.missing_labels, survey)
                labels = distinct.by_row(each)
                if Role.CATEGORY in roles and values is not None:
                    _note_spellings(distinct, each, values, survey)
            columns.update({field: labels if is_text[field] else values for field in use.fields})
        return columns, surveys

    @cached_property
    def _missing_codes(self) -> list[float]:
        codes = numbers_in(texts(self.options.na), self.reading.mark) if self.options.na else np.empty(0)
        return list(codes[~np.isnan(codes)])

    def _values(self, cells: pa.Array, use: Use, order: str, survey: Survey) -> Floats:
        if pa.types.is_string(cells.type):
            return self._written_values(cells, use, order, survey)
        if pa.types.is_boolean(cells.type):
            values, clues = to_floats(cells), [Clue.BOOLEAN]
        elif pa.types.is_temporal(cells.type):
            values, clues = typed_days(cells), [Clue.TYPED_DATE]
        else:
            values, clues = without_codes(to_floats(cells), self._missing_codes), [Clue.NUMBER, Clue.TYPED_NUMBER]
        is_known = ~np.isnan(values)
        for clue in clues:
            survey.note(clue, Cells(cells), is_known)
        return values

    def _written_values(self, cells: Texts, use: Use, order: str, survey: Survey) -> Floats:
        mark = self.reading.mark
        values = None if self.options.na else plain_numbers(cells, mark, survey)
        if values is None:
            cells = pc.utf8_trim_whitespace(cells)
            cells = blank_out(cells, is_among(cells, self.options.missing_numbers))
            values = plain_numbers(cells, mark, survey)
        if values is not None:
            return self._counted(Cells(cells), values, survey)
        if use.may_be_dates and (days := iso_days(cells)) is not None:
            survey.note(use.date_clue, Cells(cells), ~np.isnan(days))
            return days
        return self._mixed_values(Cells.distinct(cells), use, order, survey)

    def _counted(self, cells: Cells, numbers: Floats, survey: Survey) -> Floats:
        numbers = without_codes(numbers, self._missing_codes)
        is_number = ~np.isnan(numbers)
        survey.note(Clue.NUMBER, cells, is_number)
        known = numbers if is_number.all() else numbers[is_number]
        survey.keep(Variety.NUMBERS, known[: 10 * FEW].tolist())
        with np.errstate(all="ignore"):
            survey.total = float(known.sum() if cells.codes is None else (known * cells.counts[is_number]).sum())
        return numbers

    def _mixed_values(self, cells: Cells, use: Use, order: str, survey: Survey) -> Floats:
        numbers = written_numbers(cells, self.reading.mark, survey)
        is_word = np.isnan(numbers) & to_bools(cells.values.is_valid())
        values = self._counted(cells, numbers, survey)
        if is_word.any():
            is_word &= ~matches(cells.values, r"(?i)^[-+]?nan$")
            is_boolean = matches(cells.values, "(?i)^(true|false)$")
            survey.note(Clue.BOOLEAN, cells, is_boolean)
            values[is_boolean] = matches(cells.values, "^[tT]")[is_boolean]
            is_word &= ~is_boolean
        if use.may_be_dates and is_word.any():
            days = written_days(cells, order, survey)
            is_date = is_word & ~np.isnan(days)
            survey.note(use.date_clue, cells, is_date)
            values[is_date] = days[is_date]
            is_word &= ~is_date
        if is_word.any():
            survey.note(Clue.WORD, cells, is_word)
            survey.keep(Variety.WORDS, cells.values.filter(from_numpy(is_word))[: FEW + 1].to_pylist())
            note_measurements(cells, is_word, survey)
        return np.asarray(cells.by_row(values))


def _simplified(cells: pa.Array, may_be_categories: bool, survey: Survey) -> pa.Array:
    """The cells as strings, integers, floats, booleans, dates or timestamps."""
    kind, types = cells.type, pa.types
    if types.is_dictionary(kind):
        levels = _simplified(cells.dictionary, False, survey)
        if may_be_categories:
            survey.counts[Clue.CATEGORY] = len(cells)
            survey.order = dict.fromkeys(as_text(levels[:MOST_LEVELS]).drop_null().to_pylist())
        return levels.take(cells.indices)
    if isinstance(kind, pa.BaseExtensionType):
        return _simplified(cells.storage, may_be_categories, survey)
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
        survey.first[Clue.UNREADABLE_TYPE] = Spot(0, str(kind))
        return pa.nulls(len(cells), pa.string())


def _note_spellings(cells: Cells, labels: Texts, values: Floats, survey: Survey) -> None:
    numbers = np.empty(len(labels))
    numbers[cells.codes] = values
    pairs = zip(labels[:MOST_LEVELS].to_pylist(), numbers[:MOST_LEVELS].tolist(), strict=True)
    survey.spellings = {label: number for label, number in pairs if label is not None}
