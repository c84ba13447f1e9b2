"""The records of delimited text: where they end, and what their cells are."""

import importlib.util
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

from regdiag.errors import LimitError, UserError
from regdiag.sources.files import reading

LONGEST_LINE = 16 << 20
_CHUNK = 1 << 20
_LAST_BYTES = 1 << 14


def _private_csv() -> Any:
    """The csv module's parser, loaded anew. Each instance has its own field limit, so the host's stays as it is."""
    spec: Any = importlib.util.find_spec("_csv")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(2 * LONGEST_LINE)
    return module


_CSV = _private_csv()


class Record(NamedTuple):
    cells: list[str]
    start: int
    end: int


class Dialect(Struct, frozen=True):
    separator: str
    padded: bool = False
    """Whether spaces may stand before a cell's opening quote. Spaces as separators always may."""

    def records(self, lines: Iterable[bytes], offset: int = 0) -> Iterator[Record]:
        """The records that are not blank. Bytes that are not UTF-8 become lone surrogates."""
        start = end = offset

        def decoded() -> Iterator[str]:
            nonlocal end
            for line in lines:
                end += len(line)
                text = line.decode(errors="surrogateescape")
                yield text.replace("\t", " ").strip() + "\n" if self.separator == " " else text

        for cells in _CSV.reader(decoded(), delimiter=self.separator, skipinitialspace=self.padded):
            if any(map(str.strip, cells)):
                yield Record(cells, start, end)
            start = end

    def quoted_text(self) -> bytes:
        """A pattern for a quote inside a cell, which is an ordinary character, or else for a whole quoted stretch.

        A stretch of several lines must end its cell. Otherwise its closing quote is most likely another cell's
        opening one, and the rows between them would be lost.
        """
        ends = re.escape(self.separator.encode()) + (rb" \t" if self.padded else b"") + rb"\r\n"
        return rb'(?:(?<=[^%b])"|"[^"]*+(?:""[^"]*+)*+"(?![^%b])|"[^"\r\n]*+(?:""[^"\r\n]*+)*+")' % (ends, ends)


class TextFile(Struct, frozen=True):
    path: str
    name: str
    unit: str = "line"

    def read(self, start: int, end: int) -> bytes:
        with reading(self.name), open(self.path, "rb") as file:
            file.seek(start)
            return file.read(end - start)

    def first_records(self, dialect: Dialect, start: int, size: int, most: int) -> list[Record]:
        """Up to `most` records from the whole lines among `size` bytes."""
        data = self.read(start, start + size)
        lines = data.splitlines(keepends=True)
        return list(islice(dialect.records(lines[:-1] if len(data) == size else lines, start), most))

    def place(self, offset: int) -> str:
        line, previous = 1, b""
        for start in range(0, offset, _CHUNK):
            chunk = self.read(start, min(offset, start + _CHUNK))
            line += chunk.count(b"\n") + chunk.count(b"\r") - (previous + chunk).count(b"\r\n")
            previous = chunk[-1:]
        return f"{self.name}, {self.unit} {line}"

    def too_long(self, offset: int) -> LimitError:
        return LimitError(f"{self.place(offset)} is longer than the limit of 16 MB. Is this a table of text?")


def filled_end(file: TextFile, dialect: Dialect, start: int, end: int) -> int:
    """The end of the last line that is not blank. Spreadsheets can leave a million blank ones after it."""
    blank = b" \t\r\n" + dialect.separator.encode()
    filled = end
    while filled > start:
        chunk = file.read(max(start, filled - _CHUNK), filled)
        filled -= len(chunk) - len(kept := chunk.rstrip(blank))
        if kept:
            rest = file.read(filled, min(end, filled + _CHUNK))
            return filled + len(rest.splitlines()[0]) if rest else filled
    return start


def cuts(file: TextFile, dialect: Dialect, start: int, end: int, size: int) -> list[int]:
    """Offsets from `start` to `end`, about `size` apart, that lie between records."""
    found = [start]
    while found[-1] < end:
        found.append(_next_cut(file, dialect, found[-1], end, size))
    return found


def guessed_cuts(file: TextFile, dialect: Dialect, start: int, end: int, size: int) -> list[int]:
    """As `cuts` without reading the file, so one may lie in a cell of several lines. The last two pieces are read,
    since a quote that is left open there could pass for a note."""
    found = [start]
    while (stop := found[-1] + size) + 2 * size < end:
        last = max(found[-1], stop - _LAST_BYTES)
        if not (whole := _whole_lines(file.read(last, stop))):
            break
        found.append(last + whole)
    try:
        return found[:-1] + cuts(file, dialect, found[-1], end, size)
    except UserError:
        return cuts(file, dialect, start, end, size)


def _next_cut(file: TextFile, dialect: Dialect, start: int, end: int, size: int) -> int:
    while True:
        window = file.read(start, min(end, start + size))
        is_last = start + size >= end
        whole, open_quote = whole_records(window, dialect, is_last)
        if whole:
            return start + whole
        if is_last or size > LONGEST_LINE:
            if open_quote is None:
                raise file.too_long(start)
            raise UserError(f"{file.place(start + open_quote)}: a quote opens and is never closed. Close or remove it.")
        size = min(4 * size, LONGEST_LINE + 2)


def whole_records(window: bytes, dialect: Dialect, is_last: bool = False) -> tuple[int, int | None]:
    """How many bytes of the window are whole records, and where a quote is left open after them."""
    limit = len(window) if is_last else _whole_lines(window)
    if window.find(b'"', 0, limit) < 0 or _quotes_pair_up(window, limit, dialect):
        return limit, None
    stretch = dialect.quoted_text()
    open_quote = window.find(b'"', _match_end(rb'(?:[^"]*+%b)*+' % stretch, window, limit), limit)
    if open_quote < 0:
        return limit, None
    return _match_end(rb'(?:(?:[^"\r\n]*+%b)*+[^"\r\n]*+[\r\n])*+' % stretch, window, open_quote), open_quote


def _whole_lines(window: bytes) -> int:
    after_newline = window.rfind(b"\n") + 1
    # A carriage return at the very end may be the first half of a line ending.
    return max(after_newline, window.rfind(b"\r", after_newline, -1) + 1)


def _quotes_pair_up(window: bytes, limit: int, dialect: Dialect) -> bool:
    """Whether every quote opens a cell, closes one or is doubled. This is several times quicker than the pattern."""
    data = np.frombuffer(window, np.uint8, limit)
    quotes = np.flatnonzero(data == ord('"'))
    neighbours = np.zeros(256, bool)
    neighbours[list(b'"\r\n' + dialect.separator.encode())] = True
    before, after = data.take(quotes[::2] - 1, mode="clip"), data.take(quotes[1::2] + 1, mode="clip")
    return len(quotes) % 2 == 0 and bool(neighbours[before].all() and neighbours[after].all())


def _match_end(pattern: bytes, window: bytes, limit: int) -> int:
    match = re.compile(pattern).match(window, 0, limit)
    return match.end() if match else 0
