"""Finding the header of delimited text, which also settles the separator."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate, islice, pairwise

from msgspec import Struct

from regdiag.errors import UserError
from regdiag.sources.files import not_utf8
from regdiag.sources.names import loosely
from regdiag.sources.text.records import LONGEST_LINE, Dialect, Record, TextFile, cuts

_HEAD_BYTES = 1 << 18
_TITLE_LINES = 1000
_LINES_PARSED = 100
_ROWS_COMPARED = 20
_BOM = b"\xef\xbb\xbf"
_SEP_LINE = re.compile(rb'"?sep=([\t -!#-~])"?[,;\t]*\s*', re.IGNORECASE)
_NUMBER = re.compile(r"\s*[-+]?[\d.,]*\d\s*")
_STARTS_AS_NUMBER = re.compile(r"\s*[-+]?\.?\d")


class Header(Struct, frozen=True):
    dialect: Dialect
    names: list[str]
    """One for each cell of a data row."""
    start: int
    end: int
    """Where the data begin."""


class _Candidate:
    """A record that may be the header."""

    def __init__(
        self, dialect: Dialect, record: Record, following: Iterator[Record], keys: set[str], filled_above: int
    ) -> None:
        self.dialect = dialect
        self.record = record
        self._following = following
        if record.cells[0].startswith("#"):
            self.record = record = record._replace(cells=self._uncommented(keys))
        cells = set(map(loosely, record.cells))
        if "index" in keys - cells and cells & keys and self.names[0].strip() in ("", "Unnamed: 0"):
            cells.add("index")
        self.held = len(keys & cells)
        self.filled = sum(bool(cell.strip()) for cell in record.cells)
        self.has_number = any(map(_NUMBER.fullmatch, cells - keys))
        # A name can also be a value. Numbers, under a row that is just as full, are data.
        self.is_data = self.has_number and filled_above >= self.filled

    def _uncommented(self, keys: set[str]) -> list[str]:
        """numpy.savetxt writes its header as a comment, right above the data. But '# of rooms' is a name."""
        first, *rest = cells = self.record.cells
        name = first[1:].strip()
        bare = rest if self.dialect.separator == " " and not name else [name, *rest]
        if loosely(first) in keys or keys.isdisjoint(map(loosely, [name] if name else bare)) or not self.below:
            return cells
        row = self.below[0]
        is_data = len(row) == len(bare) and not row[0].startswith("#") and any(map(_STARTS_AS_NUMBER.match, row))
        return bare if is_data and (name or bare is rest) else cells

    @cached_property
    def below(self) -> list[list[str]]:
        records = list(islice(self._following, _ROWS_COMPARED))
        # What follows a blank line may be another table.
        gaps = (row for row in range(2, len(records)) if records[row].start > records[row - 1].end)
        return [record.cells for record in records[: next(gaps, None)]]

    @cached_property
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


def _are_row_names(cells: list[str]) -> bool:
    """R leaves its row names out of the header. A number split at its decimal comma must not pass for one."""
    if all(re.fullmatch(r"[0-9]{1,18}", cell) for cell in cells):
        return all(int(earlier) < int(later) for earlier, later in pairwise(cells))
    return len(set(cells)) == len(cells) and not any(map(_NUMBER.fullmatch, cells))


def find_header(file: TextFile, wanted: Sequence[str], separator: str | None, start: int = 0) -> Header:
    """The first row from `start` on that holds the wanted names, or else the row that was most likely meant to."""
    keys = {loosely(name) for name in wanted}
    head = _Head(file, keys, start)
    if (declared := _SEP_LINE.fullmatch(head.lines[0])) and len(head.lines) > 1:
        separator = separator or declared[1].decode()
        head.skip_line()
    best = head.search(separator)
    names = best.names
    if best.held < len(keys) and not is_utf8("".join(names)):
        raise not_utf8(file.name)
    cuts(file, best.dialect, best.record.start, best.record.end, LONGEST_LINE)  # refuses an unclosed quote
    return Header(best.dialect, names, best.record.start, best.record.end)


def is_utf8(text: str) -> bool:
    return not re.search("[\udc80-\udcff]", text)


class _Head:
    """The first lines of a file."""

    def __init__(self, file: TextFile, keys: set[str], start: int) -> None:
        self._file = file
        self._keys = keys
        data = file.read(start, start + (size := _HEAD_BYTES))
        while len(data) == size <= LONGEST_LINE and len(data.splitlines()) <= _ROWS_COMPARED:
            data = file.read(start, start + (size := min(8 * size, LONGEST_LINE + 8)))
        if b"\0" in data[:200].partition(b"\n")[0]:
            raise not_utf8(file.name)
        self.lines = data.removeprefix(_BOM).splitlines(keepends=True)
        first = start + len(_BOM) if data.startswith(_BOM) else start
        self._starts = list(accumulate(map(len, self.lines), initial=first))
        if len(data) == size:
            self.lines.pop()
            if not self.lines:
                raise file.too_long(start)
        if not any(map(bytes.strip, self.lines)):
            raise UserError(f"{file.name} is empty.")

    def skip_line(self) -> None:
        del self.lines[0], self._starts[0]

    def search(self, separator: str | None) -> _Candidate:
        separators = separator or ",;\t|"
        # Any title splits at its spaces, and any line is a header of one column, so those two come last.
        if found := self._first_holder(separators, least_cells=2):
            return found
        if not separator and (found := self._first_holder(" ", least_cells=2)) and found.fitting_rows:
            return found
        return self._first_holder(separators, least_cells=1) or self._likeliest(separator or separators + " ")

    def _first_holder(self, separators: str, least_cells: int) -> _Candidate | None:
        best = None
        for rows in self._rows(separators):
            if best and any(row.has_number for row in rows):
                break
            holders = [row for row in rows if len(row.record.cells) >= least_cells and row.held == len(self._keys)]
            holder = max(holders, key=lambda row: (row.fitting_rows, row.filled), default=None)
            # A title can hold the names too, but then a fuller header follows before any data.
            if holder and not holder.is_data and (not best or (holder.filled > best.filled and holder.fits)):
                best = holder
        return best

    def _likeliest(self, separators: str) -> _Candidate:
        def merit(row: _Candidate) -> tuple[bool, int, bool, bool]:
            is_table, is_prose = row.fits and row.filled > 1, row.dialect.separator == " "
            return row.held > 0 and (is_table or not is_prose), row.held * is_table, is_table and not is_prose, is_table

        first_rows = islice(self._rows(separators), _ROWS_COMPARED)
        if not (candidates := [row for rows in first_rows for row in rows if not row.is_data]):
            raise UserError(f"{self._file.name} is empty.")
        return max(candidates, key=merit)

    def _rows(self, separators: str) -> Iterator[list[_Candidate]]:
        """For each line, the record that starts there under each separator."""
        filled_above: dict[str, int] = {}
        for line, start in enumerate(self._starts[: min(len(self.lines), _TITLE_LINES)]):
            rows, lines = [], self.lines[line : line + _LINES_PARSED]
            for separator in separators if lines[0].strip() else "":
                dialect = Dialect(separator, _is_padded(lines, separator))
                records = dialect.records(lines, start)
                if (record := next(records, None)) and record.start == start:
                    rows.append(row := _Candidate(dialect, record, records, self._keys, filled_above.get(separator, 0)))
                    filled_above[separator] = row.filled
            if rows:
                yield rows


def _is_padded(lines: Sequence[bytes], separator: str) -> bool:
    escaped = re.escape(separator.encode())
    space_then_quote = re.compile(rb'%b +"[^"\r\n%b]' % (escaped, escaped))
    return separator == " " or any(b' "' in line and space_then_quote.search(line) for line in lines)
