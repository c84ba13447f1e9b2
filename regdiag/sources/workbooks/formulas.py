"""Formulas whose result an .xlsx file does not hold. calamine reads those as empty cells, or as zeros."""

import posixpath
import re
import zipfile
from xml.etree import ElementTree

_FORMULA = re.compile(rb"<(?:\w+:)?c( [^<>]*[^/<>])>\s*<(?:\w+:)?f[ />](.*?)</(?:\w+:)?c>", re.DOTALL)
_RESULT = re.compile(rb"<(?:\w+:)?(?:v|t)(?: [^<>]*[^/<>])?>([^<]*)")
_ADDRESS = re.compile(rb"""\br=["']([A-Z]+)(\d+)""")
_IS_TEXT = re.compile(rb"""\bt=["'](?:str|inlineStr)""")


def unsaved_formulas(path: str, sheet: str) -> list[tuple[int, int]]:
    """The row and column of each, from 0. The other formats of workbooks always hold results."""
    if not zipfile.is_zipfile(path):
        return []
    with zipfile.ZipFile(path) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            return []
        workbook = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        cells = archive.read(_part_of(sheet, workbook, archive))
    formulas = [(attributes, _RESULT.search(body)) for attributes, body in _FORMULA.findall(cells)]
    # XlsxWriter stores 0 for every formula, and asks the spreadsheet program to calculate on opening.
    is_pending = any(each.get("fullCalcOnLoad") in ("1", "true") for each in workbook.iterfind("{*}calcPr"))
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
    entry = {each.get("name"): each for each in workbook.iterfind("{*}sheets/{*}sheet")}[sheet]
    link = next(value for key, value in entry.items() if key.endswith("}id"))
    part = posixpath.normpath(posixpath.join("/xl", targets[link])).lstrip("/")
    return {name.lower(): name for name in archive.namelist()}[part.lower()]


def _column(letters: bytes) -> int:
    number = 0
    for letter in letters:
        number = 26 * number + letter - ord("A") + 1
    return number - 1
