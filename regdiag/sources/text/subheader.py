"""Rows of units, tickers or descriptions between a header and its data."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from regdiag.formatting import agree, count, quoted
from regdiag.numerics.arrays import Bools
from regdiag.numerics.arrow import matches, texts
from regdiag.records import replace
from regdiag.report import Notice
from regdiag.sources.cells.numbers import numbers_in
from regdiag.sources.names import loosely
from regdiag.sources.text.header import Header
from regdiag.sources.text.records import Dialect, Record, TextFile

_MOST_ROWS = 3
_ROWS_COMPARED = 50
_BYTES_COMPARED = 1 << 18
_DATE_OR_CLOCK = r"(?i)^(\d{1,4}[-/.:]\d\d?|\d{4}[- ]?[QM]\d|\d\d?[- ][a-z]{3}[- ]\d\d)"
_EUROSTAT_DIMENSION = re.compile(r"TIME|.* \((Labels|Codes)\)")
_YFINANCE_TIMES = ("Date", "Datetime")


def are_values(cells: Sequence[str]) -> Bools:
    """Which cells are numbers or dates."""
    written = texts(cell.strip().encode(errors="replace").decode() for cell in cells)
    return ~np.isnan(numbers_in(written, ".")) | matches(written, _DATE_OR_CLOCK)


def yfinance_header(file: TextFile, separator: str | None) -> tuple[Header, list[Notice]] | None:
    """yfinance names a column by a field and a ticker, in either order, and its dates in a third row."""
    for dialect in map(Dialect, separator or ",;\t"):
        records = file.first_records(dialect, 0, _BYTES_COMPARED, 3)
        rows = [[cell.strip("\ufeff ") for cell in record.cells] for record in records]
        if len(rows) < 3 or not len(rows[0]) == len(rows[1]) == len(rows[2]) > 1:
            continue
        fields, tickers, third = rows
        if tickers[0] == "Price" or "Close" in tickers:
            fields, tickers = tickers, fields
        names_dates = third[0] in _YFINANCE_TIMES and not any(third[1:]) and all(fields[1:] + tickers[1:])
        # Once the index is reset, the dates are a column that has only one of the two names.
        pairs = list(zip(fields, tickers, strict=True))
        has_dates = any({*pair} == {time, ""} for pair in pairs[:2] for time in _YFINANCE_TIMES)
        has_dates = has_dates and all(map(all, pairs[2:])) and not are_values(fields + tickers).any()
        if pairs[0] != ("Price", "Ticker") and not ("Close" in fields and (names_dates or has_dates)):
            continue
        is_several = len(set(fields) - {""}) < sum(map(bool, fields))
        names = ["_".join(filter(None, pair)) if is_several else pair[0] or pair[1] for pair in pairs]
        if names_dates or pairs[0] == ("Price", "Ticker"):
            names[0] = third[0] if names_dates else ""
        skipped = records[1 : 3 if names_dates else 2]
        return Header(dialect, names, 0, skipped[-1].end), [_notice(file, dialect, skipped)]
    return None


def without_subheader(
    file: TextFile, header: Header, wanted: Sequence[str], missing: Collection[str]
) -> tuple[Header, list[Notice]]:
    """The header, reaching down over the rows that describe its columns."""
    records = file.first_records(header.dialect, header.end, _BYTES_COMPARED, _ROWS_COMPARED)
    rows = [[cell.strip() for cell in record.cells] for record in records]
    width, wordy = len(header.names), 0
    while wordy < min(_MOST_ROWS, len(rows)) and len(rows[wordy]) == width and not _holds_values(rows[wordy]):
        wordy += 1
    data = [row for row in rows[wordy:] if len(row) == width]
    skipped = 0
    while skipped < wordy and _describes(rows[skipped], data, missing):
        skipped += 1
    if not skipped:
        return header, []
    names, (corner, *rest) = header.names, rows[skipped - 1]
    # Eurostat's header begins with what the columns are, and the next row with what the rows are.
    if not any(rest) and loosely(corner) in set(map(loosely, wanted)) - set(map(loosely, names)):
        names = [corner, *names[1:]]
    return replace(header, names=names, end=records[skipped - 1].end), [
        _notice(file, header.dialect, records[:skipped])
    ]


def _holds_values(row: Sequence[str]) -> bool:
    return bool(are_values(row).any()) and not _numbers_the_columns(row)


def _numbers_the_columns(row: Sequence[str]) -> bool:
    """Statistical yearbooks write (1), (2), (3) under the names, which an accountant would read as negative."""
    filled = [cell for cell in row if cell]
    return len(filled) > 1 and filled == [f"({number})" for number in range(1, len(filled) + 1)]


def _describes(row: Sequence[str], data: Sequence[Sequence[str]], missing: Collection[str]) -> bool:
    """Whether a row of words is about the columns. One word among other cells is just a bad value."""
    if _numbers_the_columns(row) or (_EUROSTAT_DIMENSION.fullmatch(row[0]) and len(row) > 1 and not any(row[1:])):
        return True
    words = [(column, cell) for column, cell in enumerate(row) if cell not in missing]
    above_values = 0
    for column, word in words:
        below = [other[column] for other in data if other[column] not in missing]
        if word in below:
            return False
        values = int(are_values(below).sum()) if below else 0
        above_values += values > 1 and 2 * values > len(below)
    return above_values > 1 or above_values == sum(cell not in ("", "-") for cell in row) == 1 < len(row)


def _notice(file: TextFile, dialect: Dialect, skipped: Sequence[Record]) -> Notice:
    words = quoted(dialect.separator.join(skipped[0].cells))
    rows = f"{count(len(skipped), 'row')} under the header {agree(len(skipped), 'was', 'were')}"
    return Notice("subheader-skipped", f"{file.place(skipped[0].start)}: {rows} skipped as units or labels: {words}.")
