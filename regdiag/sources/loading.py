"""Reading all the pieces of a source until one reading fits them all."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from regdiag.engine.dataset import Dataset, Part
from regdiag.engine.runner import Held, Job, Runner
from regdiag.errors import UserError
from regdiag.report import Notice
from regdiag.sources.conversion import Columns, Converter, Reading, Use
from regdiag.sources.footer import Sum, labelled_summaries, summary_rows
from regdiag.sources.frame import Field, Frame, Kind, Role
from regdiag.sources.options import ReadOptions
from regdiag.sources.survey import Clue, Survey
from regdiag.sources.table import Body, Layout, Piece, Table
from regdiag.sources.verdict import Verdict

_MOST_ATTEMPTS = 10


class _Kept(NamedTuple):
    held: Held
    rows: int
    surveys: list[Survey]


@dataclass
class _File:
    table: Table
    columns: list[int]
    layout: Layout
    summary_rows: int = 0


class Loading:
    """The reading is guessed from a sample. Pieces are read again only if the whole source shows it to be wrong."""

    def __init__(
        self, tables: Sequence[Table], uses: Sequence[Use], options: ReadOptions, expected: Mapping[Field, Kind] | None
    ) -> None:
        self._uses = uses
        self._options = options
        self._expected = expected
        self._files = [_File(table, [table.names.position(use.name) for use in uses], Layout([])) for table in tables]
        self._kept: dict[Piece, list[_Kept]] = {}

    def run(self, runner: Runner, preview: Callable[[Frame], None] | None) -> Verdict:
        reading = self._guess()
        for attempt in range(_MOST_ATTEMPTS):
            # Kinds decide which last rows are notes, and notes can change kinds. If that never settles, they are data.
            self._lay_out(reading, with_notes=attempt < _MOST_ATTEMPTS // 2)
            if preview and not attempt:
                self._preview(reading, preview)
            self._read(reading, runner)
            verdict = self._verdict(self._surveys(self._pieces()))
            if verdict.reading != reading:
                reading = verdict.reading
                self._kept.clear()
            elif not self._drop_summaries(reading):
                return verdict
        raise UserError(f"No one way of reading fits all of {self._files[0].table.names.owner}. Try --decimal.")

    def frames(self, runner: Runner) -> tuple[Dataset[Frame], int]:
        kept = [each for piece in self._pieces() for each in self._kept[piece]]
        *before, rows = np.cumsum([0, *(each.rows for each in kept)]).tolist()
        unnumbered: Dataset[tuple[Columns, int]] = Dataset(runner, [Part(each.held) for each in kept])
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
            pieces = file.layout.pieces
            if file.summary_rows:
                last = "last row" if file.summary_rows == 1 else f"last {file.summary_rows} rows"
                message = f"Skipped the {last} of {file.table.names.owner}: a total or mean of the others, not data."
                yield Notice("totals-row", message)
            elif self._expected is None and labelled_summaries(file.layout.last_rows):
                place = self.place(self._rows(pieces) - 1, pieces)
                message = f"{place} is labelled like a total but does not match the other rows, so it is read as data."
                yield Notice("totals-row-kept", message)

    def _guess(self) -> Reading:
        first = self._files[0]
        blind = self._verdict([Survey() for _ in self._uses]).reading
        _, surveys = Converter(self._uses, blind, self._options).convert(first.table.sample(first.columns))
        return self._verdict(surveys).reading

    def _preview(self, reading: Reading, preview: Callable[[Frame], None]) -> None:
        pieces = self._pieces()
        has_levels = any(kind is Kind.TEXT or field.role is Role.CATEGORY for field, kind in reading.kinds.items())
        if len(pieces) > 1 and has_levels and (batch := next(pieces[0].batches(), None)):
            columns, _ = Converter(self._uses, reading, self._options).convert(batch)
            preview(*_numbered(0, (columns, batch.rows)))

    def _lay_out(self, reading: Reading, with_notes: bool) -> None:
        numeric = self._having(reading, Kind.NUMBER, Kind.BOOLEAN) if with_notes and self._expected is None else []
        for file in self._files:
            body = Body([file.columns[index] for index in numeric], file.summary_rows)
            file.layout = file.table.layout(file.columns, body)

    def _read(self, reading: Reading, runner: Runner) -> None:
        unread = [piece for piece in self._pieces() if piece not in self._kept]
        converter = Converter(self._uses, reading, self._options)
        results = runner.keep([Job(partial(converter.read, piece)) for piece in unread], "Reading") if unread else ()
        for piece, kept in zip(unread, results, strict=True):
            self._kept[piece] = [_Kept(held, *note) for held, note in kept]

    def _drop_summaries(self, reading: Reading) -> bool:
        found = False
        for file in self._files if self._expected is None else ():
            if file.layout.last_rows and not file.summary_rows:
                surveys = self._surveys(file.layout.pieces)
                sums = {
                    file.columns[index]: Sum(surveys[index].total, surveys[index].counts[Clue.NUMBER])
                    for index in self._having(reading, Kind.NUMBER)
                }
                file.summary_rows = summary_rows(file.layout.last_rows, sums, reading.mark)
                found |= file.summary_rows > 0
        return found

    def _having(self, reading: Reading, *kinds: Kind) -> list[int]:
        return [index for index, use in enumerate(self._uses) if any(reading.kinds[f] in kinds for f in use.fields)]

    def _pieces(self) -> list[Piece]:
        return [piece for file in self._files for piece in file.layout.pieces]

    def _rows(self, pieces: Sequence[Piece]) -> int:
        return sum(each.rows for piece in pieces for each in self._kept[piece])

    def _surveys(self, pieces: Sequence[Piece]) -> list[Survey]:
        surveys = [Survey() for _ in self._uses]
        for piece in pieces:
            for each in self._kept[piece]:
                for survey, later in zip(surveys, each.surveys, strict=True):
                    survey.extend(later)
        return surveys

    def _verdict(self, surveys: list[Survey]) -> Verdict:
        return Verdict(self._uses, surveys, self._options, self._expected or {}, self._files[0].table.separator)


def _numbered(before: int, converted: tuple[Columns, int]) -> tuple[Frame]:
    columns, rows = converted
    return (Frame(dict(columns), np.arange(before + 1, before + rows + 1)),)
