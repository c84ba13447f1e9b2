"""Finding the header of delimited text, which also settles the separator."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, islice, pairwise

from regdiag.errors import UserError
from regdiag.sources.files import not_utf8
from regdiag.sources.names import loosely
from regdiag.sources.records import LONGEST_LINE, Dialect, Record, TextFile, cuts

_HEAD_BYTES = 1 << 18
_TITLE_LINES = 1000
_HEADER_LINES = 50
_ROWS_COMPARED = 20
_BOM = b"\xef\xbb\xbf"
_SEP_LINE = re.compile(rb'"?sep=([\t -!#-~])"?[,;\t]*\s*', re.IGNORECASE)
_NUMBER = re.compile(r"\s*[-+]?[\d.,]*\d\s*")


@dataclass(frozen=True)
class Header:
    dialect: Dialect
    names: list[str]
    """One for each cell of a data row."""
    end: int


@dataclass(frozen=True)
class _Candidate:
    dialect: Dialect
    record: Record
    below: list[list[str]]

    @property
    def named(self) -> int:
        return _filled(self.record)

    @property
    def names(self) -> list[str]:
        names = self.record.cells
        widths = [len(row) for row in self.below]
        width = max(widths, key=widths.count, default=len(names))
        rows = [row for row in self.below if len(row) == width]
        if width < len(names) and not "".join(names[width:]).strip():
            return names[:width]
        if width > len(names) and not any("".join(row[len(names) :]).strip() for row in rows):
            return names + [""] * (width - len(names))
        if width == len(names) + 1 == widths[0] and _are_row_names([row[0] for row in rows]) and len(names) > 1:
            return ["", *names]
        return names

    @property
    def fits(self) -> bool:
        return not self.below or len(self.below[0]) == len(self.names)

    @property
    def fitting_rows(self) -> int:
        return [len(row) for row in self.below].count(len(self.names))


def _filled(record: Record) -> int:
    return sum(bool(cell.strip()) for cell in record.cells)


def _is_header(record: Record, keys: set[str], above: Record | None) -> bool:
    cells = set(map(loosely, record.cells))
    if not keys <= cells:
        return False
    # A name can also be a value. Numbers, under a row that is just as full, are data.
    return not (above and _filled(above) >= _filled(record) and any(map(_NUMBER.fullmatch, cells - keys)))


def _are_row_names(cells: list[str]) -> bool:
    """R leaves its row names out of the header. A number split at its decimal comma must not pass for one."""
    if all(re.fullmatch(r"[0-9]{1,18}", cell) for cell in cells):
        return all(int(earlier) < int(later) for earlier, later in pairwise(cells))
    return len(set(cells)) == len(cells) and not any(map(_NUMBER.fullmatch, cells))


def find_header(file: TextFile, wanted: Sequence[str], separator: str | None) -> Header:
    """The first row that holds the wanted names, or else the row that was most likely meant to."""
    head = _Head(file)
    if (declared := _SEP_LINE.fullmatch(head.lines[0])) and len(head.lines) > 1:
        separator = separator or declared[1].decode()
        head.skip_line()
    keys = {loosely(name) for name in wanted}
    best = head.search(keys, separator)
    names = best.names
    if not keys <= set(map(loosely, names)) and not is_utf8("".join(names)):
        raise not_utf8(file.name)
    cuts(file, best.dialect, best.record.start, best.record.end, LONGEST_LINE)  # refuses an unclosed quote
    return Header(best.dialect, names, best.record.end)


def is_utf8(text: str) -> bool:
    return not re.search("[\udc80-\udcff]", text)


class _Head:
    """The first lines of a file."""

    def __init__(self, file: TextFile) -> None:
        self._file = file
        data = file.read(0, size := _HEAD_BYTES)
        while len(data) == size <= LONGEST_LINE and len(data.splitlines()) <= _ROWS_COMPARED:
            data = file.read(0, size := min(8 * size, LONGEST_LINE + 8))
        if b"\0" in data[:200]:
            raise not_utf8(file.name)
        self.lines = data.removeprefix(_BOM).splitlines(keepends=True)
        self._starts = list(accumulate(map(len, self.lines), initial=len(_BOM) if data.startswith(_BOM) else 0))
        if len(data) == size:
            self.lines.pop()
            if not self.lines:
                raise file.too_long(0)
        if not any(map(bytes.strip, self.lines)):
            raise UserError(f"{file.name} is empty.")

    def skip_line(self) -> None:
        del self.lines[0], self._starts[0]

    def search(self, keys: set[str], separator: str | None) -> _Candidate:
        separators = separator or ",;\t|"
        # Any title splits at its spaces, and any line is a header of one column, so those two come last.
        attempts = [(separators, 2), (separator or " ", 2), (separators, 1)]
        for tried, least_cells in attempts:
            best = None
            above: dict[str, Record] = {}
            for line, rows in self._rows(tried):
                holders = [
                    self._candidate(line, dialect, record)
                    for dialect, record in rows
                    if len(record.cells) >= least_cells and _is_header(record, keys, above.get(dialect.separator))
                ]
                above = {dialect.separator: record for dialect, record in rows}
                if best and any(any(map(_NUMBER.fullmatch, record.cells)) for _, record in rows):
                    break
                for holder in sorted(holders, key=lambda each: (-each.fitting_rows, -each.named))[:1]:
                    # A title can hold the names too, but then a fuller header follows before any data.
                    if not best or (holder.named > best.named and holder.fits):
                        best = holder
            if best and (tried != " " or separator or best.fits):
                return best
        return self._likeliest(keys, separator or separators + " ")

    def _likeliest(self, keys: set[str], separators: str) -> _Candidate:
        def merit(candidate: _Candidate) -> tuple[bool, int, bool, bool]:
            cells = candidate.record.cells
            is_table = candidate.fits and candidate.named > 1
            is_wordy = candidate.dialect.separator == " "
            held = len(keys & set(map(loosely, cells)))
            return held > 0 and (is_table or not is_wordy), held * is_table, is_table and not is_wordy, is_table

        first_rows = islice(self._rows(separators), _ROWS_COMPARED)
        candidates = [self._candidate(line, *row) for line, rows in first_rows for row in rows]
        if not candidates:
            raise UserError(f"{self._file.name} is empty.")
        return max(candidates, key=merit)

    def _rows(self, separators: str) -> Iterator[tuple[int, list[tuple[Dialect, Record]]]]:
        """Each line, with the record that starts there under each separator."""
        for line in range(min(len(self.lines), _TITLE_LINES)):
            rows = []
            lines = self.lines[line : line + _HEADER_LINES]
            for separator in separators if lines[0].strip() else "":
                padding = re.escape(separator.encode()) + rb' +"[^"\r\n%b]' % re.escape(separator.encode())
                is_padded = separator == " " or any(b'"' in text and re.search(padding, text) for text in lines)
                dialect = Dialect(separator, is_padded)
                record = next(dialect.records(lines, self._starts[line]), None)
                if record and record.start == self._starts[line]:
                    rows.append((dialect, record))
            if rows:
                yield line, rows

    def _candidate(self, line: int, dialect: Dialect, record: Record) -> _Candidate:
        below = islice(dialect.records(islice(self.lines, line, None)), 1, 1 + _ROWS_COMPARED)
        return _Candidate(dialect, record, [row.cells for row in below])
