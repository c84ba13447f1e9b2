"""From what the user typed to a Source."""

import os
import sys
from collections.abc import Sequence
from contextlib import ExitStack

import pyarrow as pa

from regdiag.errors import UserError
from regdiag.numerics.arrow import texts
from regdiag.phrasing import quoted
from regdiag.sources.columnar import open_arrow, open_arrow_stream, open_parquet
from regdiag.sources.delimited import open_text
from regdiag.sources.files import decompressed, files_at, reading, recoded, spooled
from regdiag.sources.memory import MemoryTable
from regdiag.sources.names import Names, loosely
from regdiag.sources.options import ReadOptions
from regdiag.sources.records import TextFile
from regdiag.sources.source import Source
from regdiag.sources.table import Table

_CODECS = {b"\x1f\x8b": "gzip", b"BZh": "bz2", b"\x28\xb5\x2f\xfd": "zstd"}
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def open_source(location: str, names: Sequence[str], options: ReadOptions, cleanup: ExitStack) -> Source:
    """`names` are the columns that must exist. Temporary files last until `cleanup` closes."""
    if location == "-":
        location, paths = "standard input", []
        if sys.stdin is None:
            raise UserError("Standard input is closed. Pipe the data in, or name a file.")
        with reading(location):
            tables = [_open_table(spooled(sys.stdin.buffer, location, cleanup), location, names, options, cleanup)]
    else:
        paths = files_at(location)
        tables = [_open_table(_rereadable(path, cleanup), path, names, options, cleanup) for path in paths]
    for table in tables:
        _require_same_columns(tables[0].names, table.names)
        for name in names:
            table.names.position(name)
    return Source(location, [path for path in paths if os.path.isfile(path)], tables, options)


def typed_source(name: str, rows: Sequence[dict[str, str]], options: ReadOptions) -> Source:
    """Rows given on the command line. A key that a row lacks is missing there."""
    keys = list(dict.fromkeys(key for row in rows for key in row))

    def select(columns: tuple[int, ...]) -> pa.Table:
        cells = [texts(row.get(keys[column], "") for row in rows) for column in columns]
        # The extra column carries the number of rows when no column is wanted.
        table = pa.Table.from_arrays([*cells, pa.nulls(len(rows))], names=[*map(str, columns), ""])
        return table.select(range(len(columns)))

    return Source(name, [], [MemoryTable(names=Names(name, keys), select=select, numbered=False)], options)


def _rereadable(path: str, cleanup: ExitStack) -> str:
    if os.path.isfile(real := os.path.realpath(path)):
        return real
    with reading(path), open(path, "rb") as stream:
        return spooled(stream, path, cleanup)


def _open_table(path: str, name: str, wanted: Sequence[str], options: ReadOptions, cleanup: ExitStack) -> Table:
    # A pipe has no extension, so a format is known by its signature.
    start = TextFile(path, name).read(0, 16)
    if codec := next((codec for signature, codec in _CODECS.items() if start.startswith(signature)), None):
        path = decompressed(path, codec, name, cleanup)
        start = TextFile(path, name).read(0, 16)
    if start.startswith(b"PAR1\x15") or name.lower().endswith(".parquet"):
        return open_parquet(path, name)
    if start.startswith(b"ARROW1\0") or name.lower().endswith(".feather"):
        return open_arrow(path, name)
    if start.startswith(b"\xff\xff\xff\xff"):
        return open_arrow_stream(path, name)
    if start.startswith(b"<stata_dta>") or name.lower().endswith(".dta"):
        from regdiag.sources.stata import open_stata

        return open_stata(path, name)
    if start.startswith(_WORKBOOKS):
        from regdiag.sources.excel import open_workbook

        return open_workbook(path, name, wanted, options, cleanup)
    if options.encoding:
        path = recoded(path, options.encoding, name, cleanup)
    return open_text(TextFile(path, name), wanted, options)


def _require_same_columns(first: Names, other: Names) -> None:
    for has, lacks in ((first, other), (other, first)):
        known = set(map(loosely, lacks.columns))
        if extra := [column for column in has.columns if loosely(column) not in known]:
            raise UserError(
                f"{lacks.owner} has no column {quoted(extra[0])}, which {has.owner} has. "
                "Files that are read together need the same columns; choose them with a quoted pattern."
            )
