"""Reading all the pieces of a source until one reading fits them all."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from msgspec import Struct

from regdiag.engine.dataset import Dataset, Part
from regdiag.engine.runner import Held, Job, Runner
from regdiag.errors import UserError
from regdiag.mentions import option
from regdiag.report import Notice
from regdiag.sources.cells.conversion import ColumnRequest, Columns, Converter, ParseSettings
from regdiag.sources.cells.numbers import are_plain, starts_with_word
from regdiag.sources.cells.profile import ColumnProfile, Trait
from regdiag.sources.cells.type_inference import TypeInference
from regdiag.sources.frame import NUMBER_ROLES, Field, Frame, Kind, Role
from regdiag.sources.options import ReadOptions
from regdiag.sources.table import Body, Partitioning, Piece, RawTable
from regdiag.sources.text.totals import (
    Sum,
    inner_total,
    labelled_summaries,
    only_notes_follow,
    starts_with_label,
    starts_with_summary,
    summary_rows,
)

_MOST_ATTEMPTS = 10


class _Kept(NamedTuple):
    held: Held
    rows: int
    profiles: list[ColumnProfile]


class _File(Struct):
    table: RawTable
    columns: list[int]
    layout: Partitioning
    summary_rows: int = 0
    starts_with_summary: bool = False


class Loading:
    """Settings are guessed from a sample. Pieces are read again only if the whole source shows them to be wrong."""

    def __init__(
        self,
        tables: Sequence[RawTable],
        requests: Sequence[ColumnRequest],
        options: ReadOptions,
        expected: Mapping[Field, Kind] | None,
    ) -> None:
        self._requests = requests
        self._options = options
        self._expected = expected
        self._files = [
            _File(table, [table.names.position(request.name) for request in requests], Partitioning([]))
            for table in tables
        ]
        self._decimals: list[int] = []
        """The requests whose columns began with plain decimals, and are wanted only as numbers."""
        self._kept: dict[Piece, list[_Kept]] = {}

    def run(self, runner: Runner, preview: Callable[[Frame], None] | None) -> TypeInference:
        settings = self._guess()
        for attempt in range(_MOST_ATTEMPTS):
            # Kinds decide which last rows are notes, and notes can change kinds. If that never settles, they are data.
            self._lay_out(settings, with_notes=attempt < _MOST_ATTEMPTS // 2)
            if preview and not attempt:
                self._preview(settings, preview)
            profiles = self._profiles(self._read(settings, runner))
            inference = self._inference(profiles)
            if inference.settings != settings:
                settings, self._decimals = inference.settings, []
                self._kept.clear()
            elif not self._drop_summaries(settings, profiles):
                return inference
        owner = self._files[0].table.names.owner
        raise UserError(f"No one way of reading fits all of {owner}. Try {option('decimal')}.")

    def frames(self, runner: Runner) -> tuple[Dataset[Frame], int]:
        kept = [batch for piece in self._pieces() for batch in self._kept[piece]]
        *before, rows = np.cumsum([0, *(batch.rows for batch in kept)]).tolist()
        unnumbered: Dataset[tuple[Columns, int]] = Dataset(runner, [Part(batch.held) for batch in kept])
        return unnumbered.expand_each(partial(_numbered, start) for start in before), rows

    def place(self, row: int, pieces: Sequence[Piece] = ()) -> str:
        for piece in pieces or self._pieces():
            if row < (rows := self._rows([piece])):
                return piece.place(row)
            row -= rows
        return self._files[0].table.names.owner

    def warnings(self) -> Iterator[Notice]:
        for file in self._files:
            yield from file.layout.warnings
            if file.summary_rows or file.starts_with_summary:
                last = "last row" if file.summary_rows == 1 else f"last {file.summary_rows} rows"
                rows = " and the ".join(["first row"] * file.starts_with_summary + [last] * bool(file.summary_rows))
                message = f"Skipped the {rows} of {file.table.names.owner}: a total or mean of the others, not data."
                yield Notice("totals-row", message)
            elif self._expected is None:
                yield from self._totals_kept(file.layout)

    def _totals_kept(self, layout: Partitioning) -> Iterator[Notice]:
        rows = [0] if starts_with_label(layout.first_rows) else []
        if labelled_summaries(layout.last_rows):
            rows.append(self._rows(layout.pieces) - 1)
        for row in rows:
            place = self.place(row, layout.pieces)
            message = f"{place} is labelled like a total but does not match the other rows, so it is read as data."
            yield Notice("totals-row-kept", message)

    def _guess(self) -> ParseSettings:
        first = self._files[0]
        sample = first.table.sample(first.columns)
        if sample.rows and first.table.is_quick_to_read(first.columns):  # so that a wrong guess costs little
            return self._inference(list(map(_at_a_glance, sample.columns))).settings
        default = self._inference([ColumnProfile() for _ in self._requests]).settings
        _, profiles = Converter(self._requests, default, self._options).convert(sample)
        settings = self._inference(profiles).settings
        is_large = len(first.table.layout(first.columns, Body()).pieces) > 1
        if is_large and sample.rows and settings.mark == "." and not self._options.missing_tokens:
            pointed = [
                index
                for index in self._having(settings, Kind.NUMBER)
                if all(field.role in NUMBER_ROLES for field in self._requests[index].fields)
                and not self._requests[index].last_digits
                and pa.types.is_string(sample.columns[index].type)
                and Trait.DECIMAL_POINT in profiles[index].first
            ]
            if pointed:
                self._decimals = list(compress(pointed, are_plain([sample.columns[index] for index in pointed])))
        return settings

    def _preview(self, settings: ParseSettings, preview: Callable[[Frame], None]) -> None:
        pieces = self._pieces()
        has_levels = any(
            field.role is Role.CATEGORY or (field.role is Role.VALUE and kind is Kind.TEXT)
            for field, kind in settings.kinds.items()
        )
        if len(pieces) > 1 and has_levels and (batch := next(pieces[0].batches(), None)):
            columns, _ = Converter(self._requests, settings, self._options).convert(batch)
            preview(*_numbered(0, (columns, batch.rows)))

    def _lay_out(self, settings: ParseSettings, with_notes: bool) -> None:
        numeric = self._having(settings, Kind.NUMBER, Kind.BOOLEAN) if with_notes and self._expected is None else []
        for file in self._files:
            numbers, decimals = ([file.columns[index] for index in indices] for indices in (numeric, self._decimals))
            body = Body(numbers, file.summary_rows, file.starts_with_summary, frozenset(decimals))
            file.layout = file.table.layout(file.columns, body)

    def _read(self, settings: ParseSettings, runner: Runner) -> Iterator[Piece]:
        """Each piece once it is kept, so that its profiles are joined while the rest are read."""
        unread = [piece for piece in dict.fromkeys(self._pieces()) if piece not in self._kept]
        decimals = {self._requests[index].name for index in self._decimals}
        converter = Converter(self._requests, settings, self._options, decimals)
        runner.import_meanwhile("scipy.special")  # every command needs its distributions
        runner.import_meanwhile("numpy.ma")  # and np.unique loads this
        jobs = [Job[Any](partial(converter.read, piece)) for piece in unread]
        results = runner.keep(jobs, "Reading") if jobs else iter(())
        for piece in self._pieces():
            if piece not in self._kept:
                self._kept[piece] = [_Kept(held, *note) for held, note in next(results)]
            yield piece

    def _drop_summaries(self, settings: ParseSettings, of_all_files: list[ColumnProfile]) -> bool:
        found = False
        for file in self._files if self._expected is None else ():
            if file.layout.last_rows and not file.starts_with_summary:
                profiles = of_all_files if len(self._files) == 1 else self._profiles(file.layout.pieces)
                sums = {
                    file.columns[index]: Sum(profiles[index].total, profiles[index].counts[Trait.NUMBER])
                    for index in self._having(settings, Kind.NUMBER)
                    if file.columns[index] not in file.table.folder_columns
                }
                if not file.summary_rows and (last := self._last_summaries(file.layout, sums, settings.mark)):
                    file.summary_rows, found = last, True
                elif file.layout.first_rows and starts_with_summary(file.layout.first_rows, sums, settings.mark):
                    file.starts_with_summary = found = True
        return found

    def _last_summaries(self, layout: Partitioning, sums: Mapping[int, Sum], mark: str) -> int:
        rows = layout.last_rows
        if (found := summary_rows(rows, sums, mark)) or (at := inner_total(rows, sums, mark)) is None:
            return found
        if only_notes_follow(rows, at, sums.keys(), mark):
            return len(rows) - at
        place = self.place(self._rows(layout.pieces) - len(rows) + at, layout.pieces)
        raise UserError(
            f"{place} is a total of the rows above it, but more rows follow. Delete the totals and any notes."
        )

    def _having(self, settings: ParseSettings, *kinds: Kind) -> list[int]:
        return [
            index
            for index, request in enumerate(self._requests)
            if any(settings.kinds[f] in kinds for f in request.fields)
        ]

    def _pieces(self) -> list[Piece]:
        return [piece for file in self._files for piece in file.layout.pieces]

    def _rows(self, pieces: Sequence[Piece]) -> int:
        return sum(batch.rows for piece in pieces for batch in self._kept[piece])

    def _profiles(self, pieces: Iterable[Piece]) -> list[ColumnProfile]:
        profiles = [ColumnProfile() for _ in self._requests]
        for piece in pieces:
            for batch in self._kept[piece][-1:]:
                for profile, later in zip(profiles, batch.profiles, strict=True):
                    profile.extend(later)
        return profiles

    def _inference(self, profiles: list[ColumnProfile]) -> TypeInference:
        return TypeInference(
            self._requests, profiles, self._options, self._expected or {}, self._files[0].table.separator
        )


def _at_a_glance(cells: pa.Array) -> ColumnProfile:
    """Words, if the first cell is one. An empty profile stands for numbers."""
    is_text = pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type)
    is_worded = pa.types.is_dictionary(cells.type) or (is_text and starts_with_word(cells))
    return ColumnProfile(counts=Counter([Trait.WORD] if is_worded else []))


def _numbered(before: int, converted: tuple[Columns, int]) -> tuple[Frame]:
    columns, rows = converted
    return (Frame(dict(columns), np.arange(before + 1, before + rows + 1)),)
