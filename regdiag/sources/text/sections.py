"""What follows a table in its file: notes, or more tables, each after a blank line and with a header of its own."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from itertools import islice, pairwise

import numpy as np

from regdiag.errors import UserError
from regdiag.numerics.arrow import matches, texts
from regdiag.sources.cells.numbers import numbers_in
from regdiag.sources.names import loosely
from regdiag.sources.options import ReadOptions
from regdiag.sources.table import Row
from regdiag.sources.text.header import Header
from regdiag.sources.text.records import TextFile, cuts
from regdiag.sources.text.subheader import are_values

_WINDOW = 1 << 20
_OVERLAP = 1 << 16
_UNTITLED_BYTES = 8 << 20
_MOST_GAPS = 200
_TITLE_ROWS = 20


def next_table(file: TextFile, header: Header, missing: Collection[str]) -> int | None:
    """Where the blank line is that ends this header's table, if another table follows."""
    for gap in islice(_gaps(file, header), _MOST_GAPS):
        rows = [record.cells for record in file.first_records(header.dialect, gap, _OVERLAP, _TITLE_ROWS)]
        if _starts_table(rows, header.names, missing) and _is_outside_quotes(file, header, gap):
            return gap
    return None


def _gaps(file: TextFile, header: Header) -> Iterator[int]:
    """The blank lines after which the data do not just go on."""
    separator = re.escape(header.dialect.separator.encode())
    blank = rb"[ \t\r%b]*+\n" % separator
    number = rb'[ "]*+[-+]?[\d.,]*\d[ "]*'
    data = rb"%b%b|[^\n]*?%b%b[%b\r\n]" % (number, separator, separator, number, separator)
    same_header = re.escape(file.read(header.start, min(header.end, header.start + 200)).splitlines()[0])
    gap = re.compile(rb"\n(?:%b)++(?:(?=%b)|(?!%b))" % (blank, same_header, data))
    size = os.path.getsize(file.path)
    # Such files have titles. A large plain table is spared the search, and a second header in it is a bad row.
    end = size if header.start > len("\ufeff".encode()) else min(size, _UNTITLED_BYTES)
    for start in range(header.end, end, _WINDOW):
        window = file.read(start, start + _WINDOW + _OVERLAP)
        if _may_have_gap(window, header.dialect.separator):
            yield from (start + match.start() + 1 for match in gap.finditer(window) if match.start() < _WINDOW)


def _may_have_gap(window: bytes, separator: str) -> bool:
    """Whether a line starts as a blank one would. This takes a quarter of the pattern's time."""
    codes = np.frombuffer(window, np.uint8)
    firsts = codes[np.flatnonzero(codes[:-1] == ord("\n")) + 1].tobytes()
    return any(byte in firsts for byte in b" \t\r\n" + separator.encode())


def _starts_table(rows: Sequence[Sequence[str]], names: Sequence[str], missing: Collection[str]) -> bool:
    """Whether the rows begin with a header, after any titles."""
    known = {loosely(name) for name in names if name.strip()}
    for titles, (row, below) in enumerate(pairwise(rows)):
        filled = [cell.strip() for cell in row if cell.strip()]
        if list(map(loosely, filled)) == [loosely(name) for name in names if name.strip()]:
            return True
        if are_values(row).any() and len(filled) > 1:
            return False
        # Without a title, a row of words as wide as the data may be a row of bad values.
        is_set_apart = titles or len(row) != len(names) or not row[0].strip() or known & set(map(loosely, filled))
        are_names = len(set(filled)) == len(filled) and not any(cell in missing for cell in filled)
        if is_set_apart and are_names and len(row) == len(below):
            is_value = are_values(below)
            named = sum(bool(cell.strip()) for cell, value in zip(row, is_value, strict=True) if value)
            if named > 1 or (named == 1 and not row[0].strip() and is_value[0]):
                return True
    return False


def _is_outside_quotes(file: TextFile, header: Header, offset: int) -> bool:
    try:
        cuts(file, header.dialect, header.end, offset, _WINDOW)
    except UserError:
        return False
    return True


def rows_before_notes(rows: Sequence[Row], width: int, number_columns: Sequence[int], options: ReadOptions) -> int:
    """How many of a table's last rows remain once its trailing notes are gone."""
    for columns in (number_columns, ()):  # where that would leave nothing, the numbers are just missing
        end = len(rows)
        while end and not _is_data(rows, end - 1, width, columns, options):
            end -= 1
        if end:
            return end
    return len(rows)


def _is_data(rows: Sequence[Row], index: int, width: int, number_columns: Sequence[int], options: ReadOptions) -> bool:
    row = rows[index]
    cells = [row[column].strip() for column in number_columns if column < len(row)]
    filled = [cell for cell in cells if cell not in options.missing_numbers]
    is_number = matches(texts(filled), "(?i)^(true|false)$") | ~np.isnan(numbers_in(texts(filled), "."))
    if len(row) != width:
        starts_alike = index > 0 and len(rows[index - 1]) == width and _starts_like(row, rows[:index])
        return starts_alike or bool(is_number.any() and (is_number.all() or len(row) > width))
    return bool(is_number.any()) or not cells or (is_mostly_filled(row) and not filled)


def is_mostly_filled(row: Row) -> bool:
    return 2 * sum(bool(cell.strip()) for cell in row) > len(row)


def _starts_like(row: Row, above: Sequence[Row]) -> bool:
    """Whether a ragged row begins as the data do."""

    def shape(cell: str) -> str:
        return re.sub(r"\d+", "9", cell.strip())

    start = shape(row[0])
    return bool(start) and any(shape(other[0]).startswith(start) for other in above if len(other) != len(row))
