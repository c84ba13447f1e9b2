"""Excel's times of day. calamine wraps a negative one round the clock, and takes 24:00 and later for a date."""

import datetime
import io
import zipfile
from itertools import chain
from typing import Any

from python_calamine import CalamineWorkbook

_DAY_ZERO = {1900: datetime.datetime(1899, 12, 31), 1904: datetime.datetime(1904, 1, 1)}


def restore_times(path: str, title: str, rows: list[list[Any]]) -> None:
    """In each column that has a time of day, put the number of days that its cells store."""
    if datetime.time not in set(map(type, chain.from_iterable(rows))):
        return
    columns = [at for at, cells in enumerate(zip(*rows, strict=True)) if datetime.time in set(map(type, cells))]
    for row, stored in zip(rows, _unformatted(path, title) if zipfile.is_zipfile(path) else rows, strict=True):
        for column in columns:
            if isinstance(cell := row[column], datetime.time):
                row[column] = stored[column]
            elif isinstance(cell, datetime.date) and cell.year in _DAY_ZERO:
                row[column] = datetime.datetime.fromisoformat(cell.isoformat()) - _DAY_ZERO[cell.year]


def _unformatted(path: str, title: str) -> list[list[Any]]:
    """Only its style makes a number a time, so a copy without styles gives the numbers."""
    with zipfile.ZipFile(path) as book, zipfile.ZipFile(copy := io.BytesIO(), "w") as bare:
        for part in book.namelist():
            if not part.lower().startswith("xl/styles."):
                bare.writestr(part, book.read(part))
    copy.seek(0)
    sheet = CalamineWorkbook.from_filelike(copy).get_sheet_by_name(title, load_merged_cells=False)
    return sheet.to_python(skip_empty_area=False)
