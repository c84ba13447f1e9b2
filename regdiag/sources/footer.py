"""Telling data from the notes and totals that people write below them."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from regdiag.numerics.arrow import matches, texts
from regdiag.sources.numbers import numbers_in
from regdiag.sources.options import ReadOptions

Row = Sequence[str]

_TOTAL = r"(?i)\W*(?:grand |overall |column )?(?:total[se]?|totaal|sum|summe|suma|somme|gesamt|insgesamt)\b.*"
_MEAN = r"(?i)\W*(?:grand |overall |column )?(?:means?|averages?|avg|mittelwert|moyenne|median)\W*"
_OTHER_STATISTIC = (
    r"(?i)\W*(?:n|count|min(?:imum)?|max(?:imum)?|range|var(?:iance)?|cv|s\.?[de]|sem"
    r"|(?:std?|standard)(?:\W*(?:dev(?:iation)?|err(?:or)?))?)\W*"
)
_LEAST_ROWS_TOTALLED = 4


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


class Sum(NamedTuple):
    total: float
    cells: int


def labelled_summaries(rows: Sequence[Row]) -> int:
    """How many of the last rows are labelled as statistics, under labels that the rows above do not use.

    A total or mean must be among them, since Max is also a name and SD a state.
    """
    last: list[Row] = []
    for row in reversed(rows[1:]):
        word = _label(row, _TOTAL, _MEAN, _OTHER_STATISTIC)
        if word is None or any(word in other for other in rows[: -len(last) - 1]):
            break
        last.append(row)
    return len(last) if any(_label(row, _TOTAL, _MEAN) for row in last) else 0


def _label(row: Row, *patterns: str) -> str | None:
    return next((cell for pattern in patterns for cell in row if re.fullmatch(pattern, cell)), None)


def summary_rows(rows: Sequence[Row], sums: Mapping[int, Sum], mark: str) -> int:
    """How many of the last rows sum up the others. `sums` covers the whole table, those rows included."""
    if labelled := labelled_summaries(rows):
        for count in range(labelled, 0, -1):  # the first of them may be data after all
            values = _last_values(rows[-count:], sums, mark)
            if any(_is_sum_or_mean(last, mark) and _label(last.row, _TOTAL, _MEAN) for last in values):
                return count
        return 0
    matched = 0
    for last in _last_values(rows[-1:], sums, mark):
        if not _is_plain_total(last, rows[:-1], mark):
            return 0
        matched += 1
    # One column of small counts can match by chance, so a row with a single match must also look unlike the rest.
    return int(matched > 1 or (matched == 1 and _has_new_label(rows[-1], rows[:-1])))


class _LastValue(NamedTuple):
    """A number in a last row, and the rest of its column."""

    row: Row
    column: int
    value: float
    others: Sum


def _last_values(last: Sequence[Row], sums: Mapping[int, Sum], mark: str) -> Iterator[_LastValue]:
    for column, (total, cells) in sums.items():
        values = numbers_in(texts(row[column] for row in last), mark).tolist()
        found = [(row, value) for row, value in zip(last, values, strict=True) if math.isfinite(value)]
        others = Sum(total - sum(value for _, value in found), cells - len(found))
        yield from (_LastValue(row, column, value, others) for row, value in found)


def _has_new_label(last: Row, above: Sequence[Row]) -> bool:
    words = [(column, cell) for column, cell in enumerate(last) if not any(map(str.isdigit, cell))]
    return any(all(row[column] != cell for row in above) for column, cell in words)


def _is_sum_or_mean(last: _LastValue, mark: str) -> bool:
    """A spreadsheet adds up its exact values and then rounds each cell for show."""
    total, cells = last.others
    written = last.row[last.column]
    decimals = re.search(re.escape(mark) + r"(\d+)", written)
    last_place = 10.0 ** -((len(decimals[1]) if decimals else 0) + 2 * ("%" in written))
    return cells > 1 and (
        math.isclose(last.value, total, abs_tol=last_place * math.sqrt(cells))
        or math.isclose(last.value, total / cells, abs_tol=last_place)
    )


def _is_plain_total(last: _LastValue, above: Sequence[Row], mark: str) -> bool:
    total, cells = last.others
    if cells < _LEAST_ROWS_TOTALLED or last.value == 0 or not math.isclose(last.value, total, rel_tol=1e-6):
        return False
    # Among zeros, a repeat of the one other value is no total.
    return bool(np.count_nonzero(np.nan_to_num(numbers_in(texts(row[last.column] for row in above), mark))) > 1)
