"""What calamine misses in an Excel sheet: formulas with no saved result, and times outside 0:00 to 23:59."""

import datetime
import io
import posixpath
import re
import zipfile
from itertools import chain
from typing import Any
from xml.etree import ElementTree

from python_calamine import CalamineWorkbook

_FORMULA = re.compile(rb"<(?:\w+:)?c( [^<>]*[^/<>])>\s*<(?:\w+:)?f[ />](.*?)</(?:\w+:)?c>", re.DOTALL)
_RESULT = re.compile(rb"<(?:\w+:)?(?:v|t)(?: [^<>]*[^/<>])?>([^<]*)")
_ADDRESS = re.compile(rb"""\br=["']([A-Z]+)(\d+)""")
_IS_TEXT = re.compile(rb"""\bt=["'](?:str|inlineStr)""")
_DAY_ZERO = {1900: datetime.datetime(1899, 12, 31), 1904: datetime.datetime(1904, 1, 1)}


def sheet_xml(path: str, title: str) -> tuple[ElementTree.Element, bytes] | None:
    """The workbook's part and the sheet's, of an .xlsx file."""
    if not zipfile.is_zipfile(path):
        return None
    with zipfile.ZipFile(path) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            return None
        workbook = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        return workbook, archive.read(_part_of(title, workbook, archive))


def unsaved_formulas(workbook: ElementTree.Element, cells: bytes) -> list[tuple[int, int]]:
    """The row and column of each, from 0. calamine reads them as empty cells, or as zeros."""
    if b"f>" not in cells:
        return []
    formulas = [(attributes, _RESULT.search(body)) for attributes, body in _FORMULA.findall(cells)]
    # XlsxWriter stores 0 for every formula, and asks the spreadsheet program to calculate on opening.
    is_pending = any(setting.get("fullCalcOnLoad") in ("1", "true") for setting in workbook.iterfind("{*}calcPr"))
    all_zero = is_pending and all(result and result[1] == b"0" for _, result in formulas)
    unsaved = [
        _ADDRESS.search(attributes)
        for attributes, result in formulas
        if all_zero or not ((result and result[1]) or _IS_TEXT.search(attributes))
    ]
    return [(int(address[2]) - 1, _column(address[1])) for address in unsaved if address]


def _part_of(sheet: str, workbook: ElementTree.Element, archive: zipfile.ZipFile) -> str:
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.attrib["Id"]: link.attrib["Target"] for link in links}
    entry = {entry.get("name"): entry for entry in workbook.iterfind("{*}sheets/{*}sheet")}[sheet]
    link = next(value for key, value in entry.items() if key.endswith("}id"))
    part = posixpath.normpath(posixpath.join("/xl", targets[link])).lstrip("/")
    return {name.lower(): name for name in archive.namelist()}[part.lower()]


def _column(letters: bytes) -> int:
    number = 0
    for letter in letters:
        number = 26 * number + letter - ord("A") + 1
    return number - 1


def restore_times(path: str, title: str, rows: list[list[Any]]) -> None:
    """calamine wraps a negative time round the clock, and takes 24:00 and later for a date."""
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
