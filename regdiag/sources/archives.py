"""Compressed files and zip archives. Their contents go to a temporary file, never to a path that they name."""

import gzip
import lzma
import mmap
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import PurePosixPath
from typing import Any

import pyarrow as pa

from regdiag.errors import UserError
from regdiag.formatting import listing, quoted
from regdiag.sources.files import reading, spooled
from regdiag.sources.table import RawTable

_PADDED_XZ = re.compile(rb"YZ(?:\0{4})+\xfd7zXZ\0")
COMPRESSED_SUFFIX = r"(?:\.(?:gz|bz2|xz|zst))?$"
"""The end of a file's name, whether or not it is compressed."""


@contextmanager
def _open_xz(path: str) -> Iterator[lzma.LZMAFile]:
    """Python's reader takes padding between two streams for the end of the file, and drops the rest unseen."""
    with open(path, "rb") as file, lzma.LZMAFile(file, format=lzma.FORMAT_XZ) as stream:
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            if _PADDED_XZ.search(data):
                raise EOFError("it has padding between its parts; unpack it with xz first")
        yield stream


_CODECS: dict[str, tuple[bytes, Callable[[str], Any]]] = {
    "gzip": (rb"\x1f\x8b", gzip.open),  # unlike Arrow's reader, it allows zeros after the end
    "bz2": (rb"BZh[1-9]", partial(pa.input_stream, compression="bz2")),
    "xz": (rb"\xfd7zXZ\x00", _open_xz),
    "zstd": (rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18", partial(pa.input_stream, compression="zstd")),
}
_FAULTS = (EOFError, zlib.error, lzma.LZMAError)
_ZIP_FAULTS = (*_FAULTS, zipfile.BadZipFile, NotImplementedError, ValueError)
_WORKBOOK_PARTS = {"[Content_Types].xml", "xl/workbook.xml", "META-INF/manifest.xml"}
TABLE_FILE = re.compile(
    r"(?i)\.(csv|tsv|tab|txt|dat|jsonl|ndjson|parquet|pq|feather|arrow|xls[xmb]?|ods|dta|z?sav|xpt|sas7bdat)"
    + COMPRESSED_SUFFIX
)


def decompressed(path: str, name: str, cleanup: ExitStack) -> str:
    """The path of the plain contents, which is `path` itself unless the file is compressed."""
    with unpacking(path, name) as stream:
        return spooled(stream, name, cleanup) if stream else path


@contextmanager
def unpacking(path: str, name: str) -> Iterator[Any]:
    """A stream of the plain contents, or None unless the file is compressed."""
    with reading(name), open(path, "rb") as file:
        start = file.read(8)
    for codec, (signature, open_stream) in _CODECS.items():
        if re.match(signature, start):
            with reading(name, codec, *_FAULTS), open_stream(path) as stream:
                yield stream
            return
    yield None


def is_archive(path: str, name: str) -> bool:
    """Whether a zip file is other than a workbook, which is a zip file too."""
    is_named_zip = name.lower().endswith(".zip")
    with reading(name, "a zip file" if is_named_zip else "a workbook", *_ZIP_FAULTS), zipfile.ZipFile(path) as archive:
        return _WORKBOOK_PARTS.isdisjoint(archive.namelist())


def table_in_zip(
    path: str, name: str, open_table: Callable[[str, str, ExitStack], RawTable], cleanup: ExitStack
) -> RawTable:
    """The one member that `open_table` accepts, given its path and name."""
    tables: dict[zipfile.ZipInfo, RawTable] = {}
    refusals = []
    with reading(name, "a zip file", *_ZIP_FAULTS):
        archive = zipfile.ZipFile(path)
    with archive:
        for member in _candidates(archive):
            if member.flag_bits & 1:
                raise UserError(f"{name} is protected by a password. Unpack it, and name the table inside.")
            with ExitStack() as copies:
                with reading(name, "a zip file", *_ZIP_FAULTS), archive.open(member) as stream:
                    copy = spooled(stream, name, copies)
                try:
                    tables[member] = open_table(copy, f"{name}/{member.filename}", copies)
                except UserError as refusal:
                    refusals.append(refusal)
                else:
                    cleanup.push(copies.pop_all())
    if len(tables) > 1:
        members = listing([quoted(member.filename, 200) for member in tables], limit=12)
        raise UserError(f"{name} holds several tables with these columns: {members}. Unpack it, and name one.")
    if tables:
        return next(iter(tables.values()))
    if len(refusals) > 1:
        reasons = " ".join(refusal.message for refusal in refusals[:3])
        raise UserError(f"None of the {len(refusals):,} files in {name} can be used. {reasons}")
    raise refusals[0] if refusals else UserError(f"{name} holds no table, such as a CSV, Excel or Stata file.")


def _candidates(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    """The members that may be tables, the largest first. A Mac adds a hidden twin of each."""
    files = [
        member
        for member in sorted(archive.infolist(), key=lambda member: -member.file_size)
        if not member.filename.endswith("/") and not PurePosixPath(member.filename).name.startswith(".")
    ]
    return files if len(files) == 1 else [member for member in files if TABLE_FILE.search(member.filename)]
