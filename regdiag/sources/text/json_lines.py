"""JSON Lines: an object on each line. A key that is null or absent is missing."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice, pairwise
from typing import Any

import pyarrow as pa
import pyarrow.json
from msgspec import Struct

from regdiag.errors import UserError
from regdiag.sources.files import not_utf8, reading
from regdiag.sources.names import Names
from regdiag.sources.table import SAMPLE_ROWS, Batch, Body, Partitioning, RawTable, from_values
from regdiag.sources.text.records import LONGEST_LINE, TextFile

PIECE_BYTES = 4 << 20
_ROWS_FOR_KEYS = 1_000
_BOM = b"\xef\xbb\xbf"


class _Piece(Struct, frozen=True):
    file: TextFile
    start: int
    end: int
    keys: tuple[str, ...] = ()
    types: tuple[pa.DataType, ...] = ()
    """Those of the file's first rows."""

    def batches(self) -> Iterator[Batch]:
        data = self.file.read(self.start, self.end)
        # Arrow reads the piece if it keeps those types. Python copes with any, and names the line that is at fault.
        with suppress(pa.ArrowException):
            table = pyarrow.json.read_json(
                pa.BufferReader(data),
                pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1),
                pyarrow.json.ParseOptions(pa.schema(zip(self.keys, self.types, strict=True)), False, "ignore"),
            )
            table.validate(full=True)
            yield Batch(table.num_rows, [table.column(key).combine_chunks() for key in self.keys])
            return
        yield self.batch_of(list(self.objects()))

    def place(self, row: int) -> str:
        return self.file.place(next(islice(self._lines(), row, None), (self.start,))[0])

    def objects(self) -> Iterator[dict[str, Any]]:
        for start, line in self._lines():
            try:
                row = json.loads(line.decode(errors="surrogateescape"))
            except (ValueError, RecursionError) as error:
                row = error
            if not isinstance(row, dict):
                if b"\0" in line:
                    raise not_utf8(self.file.name)
                reason = f" ({row.msg})" if isinstance(row, json.JSONDecodeError) else ""
                raise UserError(f"{self.file.place(start)} is not a whole JSON object{reason}. Write one on each line.")
            yield row

    def batch_of(self, rows: Sequence[dict[str, Any]]) -> Batch:
        try:
            return Batch(len(rows), [from_values([row.get(key) for row in rows]) for key in self.keys])
        except UnicodeError:
            raise not_utf8(self.file.name) from None

    def _lines(self) -> Iterator[tuple[int, bytes]]:
        start = self.start
        for line in self.file.read(self.start, self.end).splitlines(keepends=True):
            if line.strip():
                yield start, line
            start += len(line)


class _JsonTable(RawTable, eq=False, kw_only=True):
    file: TextFile
    keys: list[str]
    spans: list[tuple[int, int]]
    first_rows: list[dict[str, Any]]

    def sample(self, columns: Sequence[int]) -> Batch:
        keys = tuple(self.keys[column] for column in columns)
        return _Piece(self.file, 0, 0, keys).batch_of(self.first_rows[:SAMPLE_ROWS])

    def layout(self, columns: Sequence[int], body: Body) -> Partitioning:
        keys = tuple(self.keys[column] for column in columns)
        types = tuple(cells.type for cells in self.sample(columns).columns)
        return Partitioning([_Piece(self.file, *span, keys, types) for span in self.spans])


def open_json_lines(file: TextFile, wanted: Sequence[str]) -> RawTable:
    """The columns are the keys of the first rows, and any wanted key that occurs later."""
    spans = list(pairwise(_cuts(file)))
    first_rows = list(islice((row for span in spans for row in _Piece(file, *span).objects()), _ROWS_FOR_KEYS))
    if not first_rows:
        raise UserError(f"{file.name} is empty.")
    keys = list(dict.fromkeys(key for row in first_rows for key in row))
    known = Names(file.name, keys)
    for name in dict.fromkeys(name for name in wanted if known.find(name) is None):
        spellings = [json.dumps(name, ensure_ascii=escapes).encode(errors="replace") for escapes in (True, False)]
        likely = (span for span in spans if any(map(file.read(*span).__contains__, spellings)))
        if any(name in row for span in likely for row in _Piece(file, *span).objects()):
            keys.append(name)
    names = Names(file.name, [key.encode(errors="replace").decode() for key in keys])
    return _JsonTable(names=names, path=file.path, file=file, keys=keys, spans=spans, first_rows=first_rows)


def _cuts(file: TextFile) -> list[int]:
    """JSON escapes a line break inside text, so any line's end lies between two rows."""
    found, size = [len(_BOM) if file.read(0, 3) == _BOM else 0], os.path.getsize(file.path)
    with reading(file.name), open(file.path, "rb") as stream:
        while found[-1] < size:
            start = stream.seek(min(size, found[-1] + PIECE_BYTES))
            if len(stream.readline(LONGEST_LINE)) == LONGEST_LINE:
                raise file.too_long(start)
            found.append(stream.tell())
    return found
