"""Telling data from the totals and means that people write around them."""

import math
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from regdiag.numerics.arrays import Floats
from regdiag.numerics.arrow import texts
from regdiag.sources.cells.numbers import numbers_in
from regdiag.sources.table import Row

_TOTAL_WORD = r"(?i)\W*(?:grand |overall |column )?(?:total[se]?|totaal|sum|summe|suma|somme|gesamt|insgesamt)\b"
_TOTAL = _TOTAL_WORD + ".*"
_BARE_TOTAL = _TOTAL_WORD + r"\W*"
_SUBTOTAL = r"(?i).*\b(?:sub)?total\W*"
_TOTAL_STEMS = ("tota", "sum", "somme", "gesamt")
_MEAN = r"(?i)\W*(?:grand |overall |column )?(?:means?|averages?|avg|mittelwert|moyenne)\W*"
_OTHER_STATISTIC = (
    r"(?i)\W*(?:n|count|median|min(?:imum)?|max(?:imum)?|range|var(?:iance)?|cv|s\.?[de]|sem"
    r"|(?:std?|standard)(?:\W*(?:dev(?:iation)?|err(?:or)?))?)\W*"
)
_LEAST_ROWS_TOTALLED = 4
_MOST_NOTES = 3
_LEAST_UNLABELLED = 100  # in its last place; smaller counts can add up by chance


class Sum(NamedTuple):
    total: float
    cells: int


def labelled_summaries(rows: Sequence[Row]) -> int:
    """How many of the last rows are labelled as statistics, under labels that the rows above do not use.

    A total or mean must be among them, since Max is also a name and SD a state.
    """
    for column in range(len(rows[-1]) if rows else 0):
        words = [row[column] for row in rows]
        count = 0
        while count < len(words) - 1 and _label([word := words[-count - 1]], _TOTAL, _MEAN, _OTHER_STATISTIC):
            if word in words[: -count - 1]:
                break
            count += 1
        if count and _label(words[-count:], _TOTAL, _MEAN):
            return count
    return 0


def _label(row: Row, *patterns: str) -> str | None:
    return next((cell for pattern in patterns for cell in row if re.fullmatch(pattern, cell)), None)


def summary_rows(rows: Sequence[Row], sums: Mapping[int, Sum], mark: str) -> int:
    """How many of the last rows sum up the others. `sums` covers the whole table, those rows included."""
    if labelled := labelled_summaries(rows):
        matches = {count: _matches(rows[-count:], rows[:-count], sums, mark) for count in range(1, labelled + 1)}
        best = max(matches, key=matches.__getitem__)  # the fewest on a tie, as the first may be data after all
        return best if matches[best] else 0
    last, above = rows[-1:], rows[:-1]
    matched = _plain_totals(_values(last[0], last, sums, mark), above, mark)
    # One column of small counts can match by chance, so a row with a single match must also look unlike the rest.
    if matched > 1 or (matched == 1 and _has_new_label(last[0], above)):
        return 1
    return int(_lacks_label(last[0], above) and _are_means(list(_values(last[0], last, sums, mark)), above, mark))


def _matches(last: Sequence[Row], above: Sequence[Row], sums: Mapping[int, Sum], mark: str) -> int:
    """How many numbers of the labelled rows are sums or means of the rows above."""
    found = 0
    for row in last:
        values = list(_values(row, last, sums, mark))
        if _fits_label(row, values, above, mark):
            found += sum(_is_sum(value) or _is_mean(value) for value in values)
    return found


def starts_with_label(rows: Sequence[Row]) -> bool:
    """Whether the first row alone is called a total or mean. Where the label recurs, it is a category."""
    word = _label(rows[0], _BARE_TOTAL, _MEAN) if rows else None
    return word is not None and not any(word in row for row in rows[1:])


def starts_with_summary(rows: Sequence[Row], sums: Mapping[int, Sum], mark: str) -> bool:
    """Whether the first row sums up the others, as in a census table, where it may be called United States."""
    first, below = rows[0], rows[1:]
    values = list(_values(first, [first], sums, mark))
    if (word := _label(first, _TOTAL, _MEAN)) and not any(word in row for row in below):
        # Total is also a firm and Average a rating, and here their place says nothing.
        return any(map(_totals_many, values)) or _are_means(values, below, mark)
    is_large = any(abs(value.number) >= _LEAST_UNLABELLED * value.last_place for value in values)
    return is_large and _plain_totals(values, below, mark) > 1


def inner_total(rows: Sequence[Row], sums: Mapping[int, Sum], mark: str) -> int | None:
    """Which of the last rows is labelled as a total and sums all the rows above it, though others follow."""
    written = "".join(map("".join, rows)).lower()
    if not any(stem in written for stem in _TOTAL_STEMS):  # far quicker than the patterns
        return None
    labels = [(at, word) for at, row in enumerate(rows[:-1]) if (word := _label(row, _TOTAL, _SUBTOTAL))]
    for at, word in labels[:1] + labels[1:][-1:]:
        if sum(word in row for row in rows) == 1 or re.fullmatch(r"(?i)\W*subtotal\W*", word):
            fits = [_totals_many(value) for value in _values(rows[at], rows[at:], sums, mark)]
            if any(fits) if re.fullmatch(_BARE_TOTAL, word) else 2 * sum(fits) > len(fits):
                return at
    return None


def only_notes_follow(rows: Sequence[Row], at: int, columns: Collection[int], mark: str) -> bool:
    """Whether the rows below this one are few, and each lacks a number in one of these columns."""
    below = rows[at + 1 :]
    is_complete = np.isfinite([_numbers(below, column, mark) for column in columns]).all(axis=0)
    return len(below) <= _MOST_NOTES and not is_complete.any()


class _Value(NamedTuple):
    """A number that may sum up the rest of its column."""

    column: int
    number: float
    last_place: float
    others: Sum


def _values(row: Row, left_out: Sequence[Row], sums: Mapping[int, Sum], mark: str) -> Iterator[_Value]:
    """The numbers of a row, which is one of those left out of the sums."""
    by_column = numbers_in(texts(own[column] for column in sums for own in left_out), mark).reshape(-1, len(left_out))
    for (column, (total, cells)), numbers in zip(sums.items(), by_column, strict=True):
        if math.isfinite(value := float(numbers[left_out.index(row)])):
            known = numbers[np.isfinite(numbers)].tolist()
            decimals = re.search(re.escape(mark) + r"(\d+)", row[column])
            last_place = 10.0 ** -((len(decimals[1]) if decimals else 0) + 2 * ("%" in row[column]))
            yield _Value(column, value, last_place, Sum(total - sum(known), cells - len(known)))


def _numbers(rows: Sequence[Row], column: int, mark: str) -> Floats:
    return numbers_in(texts(row[column] for row in rows), mark)


def _has_new_label(last: Row, above: Sequence[Row]) -> bool:
    words = [(column, cell) for column, cell in enumerate(last) if not any(map(str.isdigit, cell))]
    return any(all(row[column] != cell for row in above) for column, cell in words)


def _lacks_label(last: Row, above: Sequence[Row]) -> bool:
    """Whether it is blank where every other row begins with something."""
    return not last[0].strip() and all(row[0].strip() for row in above)


def _fits_label(row: Row, values: Sequence[_Value], others: Sequence[Row], mark: str) -> bool:
    if _label(row, _BARE_TOTAL, _MEAN):
        return any(_is_sum(value) or _is_mean(value) for value in values)
    # Total Recall is a film, so a longer label needs a match that chance would not give.
    return bool(_label(row, _TOTAL)) and (any(map(_is_clear_sum, values)) or _are_means(values, others, mark))


def _is_sum(value: _Value) -> bool:
    """A spreadsheet adds up its exact values and then rounds each cell for show."""
    total, cells = value.others
    return cells > 1 and math.isclose(value.number, total, abs_tol=value.last_place * math.sqrt(cells))


def _is_clear_sum(value: _Value) -> bool:
    """Rounding alone would let any cell of a sparse column of 0 and 1 pass for its sum."""
    is_large = abs(value.number) > 2 * value.last_place
    return is_large and _is_sum(value) and math.isclose(value.number, value.others.total, rel_tol=0.1)


def _totals_many(value: _Value) -> bool:
    return value.others.cells >= _LEAST_ROWS_TOTALLED and _is_clear_sum(value)


def _is_mean(value: _Value) -> bool:
    total, cells = value.others
    return cells > 1 and math.isclose(value.number, total / cells, abs_tol=value.last_place)


def _are_means(values: Sequence[_Value], others: Sequence[Row], mark: str) -> bool:
    """Whether all are means, and two of them to a hundredth of their column's range."""
    if not all(_is_mean(value) and value.others.cells >= _LEAST_ROWS_TOTALLED for value in values):
        return False
    sharp = 0
    for value in values:
        numbers = _numbers(others, value.column, mark)
        known = numbers[np.isfinite(numbers)].tolist()
        sharp += bool(known) and value.number not in known and max(known) - min(known) >= 100 * value.last_place
    return sharp > 1


def _plain_totals(values: Iterable[_Value], others: Sequence[Row], mark: str) -> int:
    """How many values there are if each is the exact sum of its column, and otherwise 0."""
    matched = 0
    for column, value, _, (total, cells) in values:
        if cells < _LEAST_ROWS_TOTALLED or value == 0 or not math.isclose(value, total, rel_tol=1e-6):
            return 0
        # Among zeros, a repeat of the one other value is no total.
        if np.count_nonzero(np.nan_to_num(_numbers(others, column, mark))) < 2:
            return 0
        matched += 1
    return matched
