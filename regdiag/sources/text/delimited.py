"""CSV and its relatives."""

import os
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice, pairwise, takewhile
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from msgspec import Struct

from regdiag.errors import UserError
from regdiag.formatting import count, quoted
from regdiag.numerics.arrow import matches, texts, to_bools, to_ints
from regdiag.records import replace
from regdiag.report import Notice
from regdiag.sources.files import not_utf8
from regdiag.sources.names import Names
from regdiag.sources.options import USUAL_GAPS, ReadOptions
from regdiag.sources.table import SAMPLE_ROWS, Batch, Body, CutInCell, Partitioning, RawTable
from regdiag.sources.text.header import Header, find_header, is_utf8
from regdiag.sources.text.records import LONGEST_LINE, Record, TextFile, cuts, filled_end, guessed_cuts, whole_records
from regdiag.sources.text.sections import is_mostly_filled, next_table, rows_before_notes
from regdiag.sources.text.subheader import without_subheader, yfinance_header

PIECE_BYTES = 4 << 20
_PIECE_BYTES_PER_COLUMN = 36 << 10
_BLOCK_BYTES = 2 << 20
_EDGE_BYTES = 32 << 10
_FIRST_ROWS = 100


class _TextPiece(Struct, frozen=True):
    file: TextFile
    header: Header
    columns: tuple[int, ...]
    start: int
    end: int
    floats: frozenset[int]
    """The columns to try as numbers, which is a tenth quicker than converting their text."""
    end_is_guessed: bool

    def __hash__(self) -> int:
        return hash((self.file, self.start, self.end))

    def batches(self) -> Iterator[Batch]:
        data = self.file.read(self.start, self.end)
        if self.end_is_guessed and whole_records(data, self.header.dialect, is_last=True)[0] < len(data):
            raise CutInCell
        quick = self._read_regular(data, self.floats) if self.floats else None
        yield quick or self._read_regular(data, frozenset()) or self._read_carefully(data)

    def place(self, row: int) -> str:
        records = self._records(self.file.read(self.start, self.end))
        return self.file.place(next(islice(records, row, None)).start)

    def _records(self, data: bytes) -> Iterator[Record]:
        return self.header.dialect.records(data.splitlines(keepends=True), self.start)

    def _read_regular(self, data: bytes, floats: frozenset[int]) -> Batch | None:
        """pyarrow's reading, unless the piece has rows that are ragged or blank, or bytes that are not UTF-8."""
        dialect = self.header.dialect
        if dialect.padded:
            return None
        wanted = [str(column) for column in self.columns or [0]]
        names = [str(column) for column in range(len(self.header.names))]
        has_quotes = b'"' in data
        # Arrow converts column by column, so a wide file's long piece is read in parts that stay in the cache.
        block_size = _BLOCK_BYTES if len(data) > 2 * _BLOCK_BYTES and not has_quotes else len(data) + 1
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(data),
                pyarrow.csv.ReadOptions(use_threads=False, block_size=block_size, column_names=names),
                pyarrow.csv.ParseOptions(
                    delimiter=dialect.separator, quote_char=has_quotes and '"', newlines_in_values=has_quotes
                ),
                pyarrow.csv.ConvertOptions(
                    include_columns=wanted,
                    column_types={name: pa.float64() if int(name) in floats else pa.string() for name in wanted},
                    null_values=USUAL_GAPS,
                    check_utf8=not data.isascii(),  # cell by cell, the check takes a third of the time
                ),
            ).combine_chunks()
        except pa.ArrowInvalid:
            return None
        columns = [column.chunk(0) if column.num_chunks else column.combine_chunks() for column in table.columns]
        if _has_empty_row(columns) and _may_have_blank_line(data, dialect.separator):
            return None
        return Batch(table.num_rows, columns[: len(self.columns)])

    def _read_carefully(self, data: bytes) -> Batch:
        width, rows = len(self.header.names), []
        for cells, start, _ in self._records(data):
            if len(cells) != width:
                advice = "Is a separator inside a value left unquoted?" if len(cells) > width else "Is it cut short?"
                place = self.file.place(start)
                raise UserError(f"{place} has {count(len(cells), 'cell')} where the header has {width}. {advice}")
            rows.append(row := [cells[column] for column in self.columns])
            if not (joined := "".join(row)).isascii() and not is_utf8(joined):
                raise not_utf8(self.file.place(start))
        return Batch(len(rows), [texts(row[index] for row in rows) for index in range(len(self.columns))])


def _has_empty_row(columns: Sequence[pa.Array]) -> bool:
    if any(not pa.types.is_string(column.type) and not column.null_count for column in columns):
        return False
    empty = np.ones(len(columns[0]), bool)
    for column in sorted(columns, key=lambda column: pa.types.is_string(column.type)):
        if pa.types.is_string(column.type):
            empty &= (to_ints(pc.binary_length(column)) == 0) | to_bools(pc.utf8_is_space(column))
        else:
            empty &= to_bools(column.is_null())
        if not empty.any():
            return False
    return True


def _may_have_blank_line(data: bytes, separator: str) -> bool:
    offsets = pa.py_buffer(np.array([0, len(data)], np.int32))
    whole = pa.Array.from_buffers(pa.binary(), 1, [None, offsets, pa.py_buffer(data)])
    return bool(matches(whole, rf'(?:^|[\r\n])[ \t"\xc2\xa0\x{ord(separator):02x}]+(?:[\r\n]|$)')[0])


class TextTable(RawTable, eq=False, kw_only=True, dict=True):
    file: TextFile
    header: Header
    options: ReadOptions
    end: int
    """Where the file ends, or the next table in it begins."""
    skipped: Sequence[Notice] = ()
    """What was left out around the table."""
    warnings: Sequence[Notice] = ()
    guesses_cuts: bool = False

    def with_guessed_cuts(self) -> Self:
        if self.end <= 3 * PIECE_BYTES or any("\n" in cell for record in self._head for cell in record.cells):
            return self
        return replace(self, guesses_cuts=True)

    def sample(self, columns: Sequence[int]) -> Batch:
        width, start = len(self.header.names), self.header.end
        end = min(self.end, start + max(_EDGE_BYTES, 256 * width))
        lines = self.file.read(start, end).splitlines(keepends=True)
        records = islice(self.header.dialect.records(lines[:-1] or lines), SAMPLE_ROWS)
        rows = [record.cells for record in records if len(record.cells) == width]
        return Batch(len(rows), [texts(row[column] for row in rows) for column in columns])

    def layout(self, columns: Sequence[int], body: Body) -> Partitioning:
        if not all(is_utf8(self.header.names[column]) for column in columns):
            raise not_utf8(self.file.name)
        width, tail = len(self.header.names), self._tail
        rows = rows_before_notes([record.cells for record in tail], width, body.number_columns, self.options)
        warnings = [*self.warnings, *self.skipped]
        for note in tail[rows:]:
            if len(note.cells) == width and is_mostly_filled(note.cells):
                place, words = self.file.place(note.start), quoted(self.separator.join(note.cells))
                warnings.append(Notice("note-skipped", f"{place} was skipped as a note, having no number: {words}."))
        rows -= body.summary_rows
        end = tail[rows].start if rows < len(tail) else self._cuts[-1]
        start = self._head[0].end if body.starts_with_summary else self._cuts[0]
        edges = [start, *(cut for cut in self._cuts if start < cut < end), end] if start < end else []
        # The first piece stays text, to show how its numbers are written.
        pieces = [
            _TextPiece(
                self.file,
                self.header,
                tuple(columns),
                *span,
                body.decimal_columns if at else frozenset(),
                self.guesses_cuts and span[1] < end,
            )
            for at, span in enumerate(pairwise(edges))
        ]
        first, last = ([record.cells for record in edge if start <= record.start < end] for edge in (self._head, tail))
        return Partitioning(pieces, last, warnings, first)

    @cached_property
    def _head(self) -> list[Record]:
        """The first records, of which the very first may be a total."""
        size = max(_EDGE_BYTES, 64 * len(self.header.names))
        records = self.file.first_records(self.header.dialect, self.header.end, size, _FIRST_ROWS)
        # The last may be cut off inside a quote.
        return list(takewhile(lambda record: len(record.cells) == len(self.header.names), records))

    @cached_property
    def _cuts(self) -> list[int]:
        dialect, start = self.header.dialect, self.header.end
        end = filled_end(self.file, dialect, start, self.end)
        scale = max(1, len(self.header.names) * _PIECE_BYTES_PER_COLUMN // (4 << 20))
        find = guessed_cuts if self.guesses_cuts else cuts
        return find(self.file, dialect, start, end, min(scale * PIECE_BYTES, LONGEST_LINE))

    @cached_property
    def _tail(self) -> list[Record]:
        """The last records, among which notes and totals are looked for."""
        end = self._cuts[-1]
        latest = max(self._cuts[0], end - max(_EDGE_BYTES, 64 * len(self.header.names)))
        start = max(cut for cut in self._cuts if cut <= latest)
        start += whole_records(self.file.read(start, latest), self.header.dialect)[0]
        return list(self.header.dialect.records(self.file.read(start, end).splitlines(keepends=True), start))


def open_text(file: TextFile, wanted: Sequence[str], options: ReadOptions) -> TextTable:
    """The first table in the file that has the wanted columns, or else the likeliest one."""
    first = table = _table_from(0, file, wanted, options)
    size = os.path.getsize(file.path)
    while not all(table.names.find(name) is not None for name in wanted):
        if table.end == size:
            return first
        table = _table_from(table.end, file, wanted, options)
    return table


def _table_from(start: int, file: TextFile, wanted: Sequence[str], options: ReadOptions) -> TextTable:
    missing = options.missing_numbers
    found = None if start else yfinance_header(file, options.separator)
    header, skipped = found or without_subheader(
        file, find_header(file, wanted, options.separator, start), wanted, missing
    )
    if end := next_table(file, header, missing):
        last_line = file.place(filled_end(file, header.dialect, header.end, end))
        message = f"The table that was read ends at {last_line}. The tables below it were skipped."
        skipped.append(Notice("tables-skipped", message))
    names = Names(file.name, [name.encode(errors="surrogateescape").decode(errors="replace") for name in header.names])
    return TextTable(
        names=names,
        path=file.path,
        separator=header.dialect.separator,
        file=file,
        header=header,
        options=options,
        end=end or os.path.getsize(file.path),
        skipped=skipped,
    )
