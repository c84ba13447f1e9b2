"""What calamine misses in an OpenDocument sheet: merged cells, errors that are stored as 0, and long durations."""

import datetime
import io
import re
import zipfile
from collections.abc import Iterator
from itertools import product
from typing import Any
from xml.etree.ElementTree import Element, iterparse

from regdiag.sources.options import CELL_ERROR
from regdiag.sources.workbooks.sheet import CellRange

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
_ERROR = re.compile(r"#[A-Z/0]+[!?]?|Err:\d+")
_DURATION = re.compile(r"(-?)PT(\d+)H(\d+)M(\d+(?:\.\d+)?)S")
_WORTH_PARSING = re.compile(rb"""rows-spanned=(?!["']1["'])|time-value=|>#[A-Z]|>Err:""")


def complete_sheet(path: str, title: str, rows: list[list[Any]]) -> list[CellRange]:
    """Put the errors and durations into calamine's rows, and return the first column of each merged range."""
    with zipfile.ZipFile(path) as archive:
        content = archive.read("content.xml")
    bottoms: dict[tuple[int, int], int] = {}
    latest: dict[int, tuple[int, int]] = {}
    for down, across, cell in _cells(content, title) if _WORTH_PARSING.search(content) else ():
        # pandas writes spans that are too long, so the next visible value in the column ends one.
        if cell.tag == f"{_TABLE}table-cell" and cell.findtext("{*}p"):
            for first in (latest.pop(column) for column in across if column in latest):
                bottoms[first] = min(bottoms[first], down.start - 1)
        if (height := _count(cell, "rows-spanned")) > 1:
            latest[across.start] = first = down.start, across.start
            bottoms[first] = down.start + height - 1
        if (value := _missed_value(cell)) is not None:
            for row, column in product(down, across):
                if row < len(rows) and column < len(rows[row]):
                    rows[row][column] = value
    return [((top, left), (bottom, left)) for (top, left), bottom in bottoms.items()]


def _cells(content: bytes, title: str) -> Iterator[tuple[range, range, Element]]:
    """Each with the rows and columns that it stands for, since a run of equal ones is stored once."""
    sheet, top = None, 0
    for event, element in iterparse(io.BytesIO(content), ("start", "end")):
        if event == "start" and element.tag == f"{_TABLE}table":
            sheet = element.get(f"{_TABLE}name")
        elif event == "end" and element.tag == f"{_TABLE}table-row":
            if sheet == title:
                down, left = range(top, top := top + _count(element, "rows-repeated")), 0
                for cell in element:
                    yield down, range(left, left := left + _count(cell, "columns-repeated")), cell
            element.clear()


def _count(element: Element, what: str) -> int:
    return int(element.get(f"{_TABLE}number-{what}", 1))


def _missed_value(cell: Element) -> str | datetime.timedelta | None:
    if duration := _DURATION.fullmatch(cell.get(f"{_OFFICE}time-value", "")):
        hours, minutes, seconds = map(float, duration.groups()[1:])
        length = datetime.timedelta(hours=hours, minutes=minutes, seconds=seconds)
        return -length if duration[1] else length
    is_error = cell.get(f"{_TABLE}formula") and _ERROR.fullmatch(cell.findtext("{*}p", ""))
    return CELL_ERROR if is_error else None
