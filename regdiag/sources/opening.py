"""From what the user typed to a Source."""

import os
import re
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING

from msgspec import Struct

from regdiag.errors import UserError
from regdiag.formatting import quoted
from regdiag.numerics.arrow import texts
from regdiag.records import replace
from regdiag.sources.archives import COMPRESSED_SUFFIX, decompressed, is_archive, table_in_zip, unpacking
from regdiag.sources.arrow.columnar import open_arrow, open_arrow_stream, open_parquet
from regdiag.sources.arrow.memory import table_of_columns
from regdiag.sources.files import reading, recoded, spooled
from regdiag.sources.folders import files_at, passed_over, with_folder_columns
from regdiag.sources.names import Names, loosely
from regdiag.sources.options import ReadOptions
from regdiag.sources.source import Source
from regdiag.sources.table import RawTable
from regdiag.sources.text.delimited import open_text
from regdiag.sources.text.records import TextFile

if TYPE_CHECKING:
    from regdiag.sources.packages.statistical import Package

_ZIP = (b"PK\x03\x04", b"PK\x05\x06")
_PACKAGES: "dict[Package, tuple[bytes, ...]]" = {
    "dta": (b"<stata_dta>",),
    "sav": (b"$FL2", b"$FL3"),
    "xpt": (b"HEADER RECORD***",),
    "sas7bdat": (bytes(12) + b"\xc2\xea\x81\x60",),
}
_OLD_WORKBOOK = b"\xd0\xcf\x11\xe0"
_DATABASE = re.compile(rb"(?s)SQLite format 3\0|.{8}DUCK..\0\0")
_JSON_OBJECT = re.compile(rb'(\xef\xbb\xbf)?\s*\{\s*["}]')
_NOT_READ = {
    rb'(\xef\xbb\xbf)?\s*\[\s*\{\s*"': "a JSON array. Save it as JSON Lines, with one object on each line.",
    rb"(?s).{257}ustar[\0 ]": "a tar archive. Unpack it, and name the table or the folder.",
    rb"(RDX[23]\n)?X\n\0\0\0": "an R data file. Save the table with write.csv or arrow::write_parquet.",
}


def open_source(
    location: str, names: Sequence[str], options: ReadOptions, cleanup: ExitStack, memory: int = 1 << 30
) -> Source:
    """`names` are the columns that must exist. Temporary files last until `cleanup` closes."""
    opener = _Opener(names, options, cleanup, memory)
    paths: dict[str, dict[str, str]]
    if location == "-":
        location, paths = "standard input", {}
        if sys.stdin is None:
            raise UserError("Standard input is closed. Pipe the data in, or name a file.")
        with reading(location):
            tables = [opener.table(spooled(sys.stdin.buffer, location, cleanup), location)]
    else:
        paths = files_at(location)
        tables = [opener.file(path, values) for path, values in paths.items()]
        first = next(iter(paths))
        for path in passed_over(location, paths):
            if opener.has_columns_of(tables[0], path, paths[first]):
                raise UserError(
                    f"{path} has the same columns as {first}, but is another kind of file. Choose with a quoted "
                    f"pattern, such as {os.path.join(location, '*' + os.path.splitext(first)[1])!r} "
                    f"or {os.path.join(location, '*')!r}."
                )
    for table in tables:
        _require_same_columns(tables[0].names, table.names)
        for name in names:
            table.names.position(name)
    return Source(location, [path for path in paths if os.path.isfile(path)], tables, options)


def typed_source(name: str, rows: Sequence[dict[str, str]], options: ReadOptions) -> Source:
    """Rows that the user typed. A key that a row lacks is missing there."""
    keys = list(dict.fromkeys(key for row in rows for key in row))
    table = table_of_columns(Names(name, keys), len(rows), lambda at: texts(row.get(keys[at], "") for row in rows))
    return Source(name, [], [replace(table, numbered=False)], options)


def is_database(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    with unpacking(path, path) as stream:
        return _DATABASE.match(stream.read(32) if stream else TextFile(path, path).read(0, 32)) is not None


class _Opener(Struct, frozen=True):
    wanted: Sequence[str]
    options: ReadOptions
    cleanup: ExitStack
    memory: int

    def file(self, path: str, folder_values: Mapping[str, str]) -> RawTable:
        inside = [name for name in self.wanted if loosely(name) not in map(loosely, folder_values)]
        if not os.path.isfile(real := os.path.realpath(path)):  # such as a pipe, which cannot be read twice
            with reading(path), open(path, "rb") as stream:
                real = spooled(stream, path, self.cleanup)
        return with_folder_columns(replace(self, wanted=inside).table(real, path), folder_values)

    def has_columns_of(self, table: RawTable, path: str, folder_values: Mapping[str, str]) -> bool:
        """Such a file may be more rows or a copy of the same ones, whereas a README or a codebook is neither."""
        with ExitStack() as cleanup, suppress(UserError):
            _require_same_columns(table.names, replace(self, cleanup=cleanup).file(path, folder_values).names)
            return True
        return False

    def table(self, path: str, name: str) -> RawTable:
        path = decompressed(path, name, self.cleanup)
        if TextFile(path, name).read(0, 4) in _ZIP and is_archive(path, name):
            return table_in_zip(path, name, self._member, self.cleanup)
        return self._plain(path, name)

    def _member(self, path: str, name: str, cleanup: ExitStack) -> RawTable:
        table = replace(self, cleanup=cleanup)._plain(decompressed(path, name, cleanup), name)
        for column in self.wanted:
            table.names.position(column)
        return table

    def _plain(self, path: str, name: str) -> RawTable:
        # A pipe has no extension, so a format is known by its signature where it has one.
        start, options = TextFile(path, name).read(0, 512), self.options
        extension = os.path.splitext(re.sub(COMPRESSED_SUFFIX, "", name.lower()))[1]
        if _DATABASE.match(start):
            from regdiag.sources.databases import open_database

            return open_database(path, name, options.query, self.memory, self.cleanup)
        options.refuse_query(name)
        if start.startswith(b"PAR1\x15") or extension == ".parquet":
            return open_parquet(path, name)
        if start.startswith(b"ARROW1\0") or extension == ".feather":
            return open_arrow(path, name)
        if start.startswith(b"\xff\xff\xff\xff"):
            return open_arrow_stream(path, name)
        for package, signatures in _PACKAGES.items():
            if start.startswith(signatures) or extension == f".{package}":
                from regdiag.sources.packages.statistical import open_statistical

                return open_statistical(path, name, package, options)
        if start.startswith(_ZIP) and is_archive(path, name):
            raise UserError(f"{name} is a zip file inside another. Unpack the outer one.")
        if start.startswith((*_ZIP, _OLD_WORKBOOK)):
            from regdiag.sources.workbooks.opening import open_workbook

            return open_workbook(path, name, self.wanted, options, self.cleanup)
        for signature, refusal in _NOT_READ.items():
            if re.match(signature, start):
                raise UserError(f"{name} is {refusal}")
        file = TextFile(recoded(path, options.encoding, name, self.cleanup) if options.encoding else path, name)
        if _JSON_OBJECT.match(file.read(0, 512)) or extension in (".jsonl", ".ndjson"):
            from regdiag.sources.text.json_lines import open_json_lines

            return open_json_lines(file, self.wanted)
        return open_text(file, self.wanted, options)


def _require_same_columns(first: Names, other: Names) -> None:
    for has, lacks in ((first, other), (other, first)):
        known = set(map(loosely, lacks.columns))
        if extra := [column for column in has.columns if loosely(column) not in known]:
            raise UserError(
                f"{lacks.owner} has no column {quoted(extra[0])}, which {has.owner} has. "
                "Files that are read together need the same columns; choose them with a quoted pattern."
            )
