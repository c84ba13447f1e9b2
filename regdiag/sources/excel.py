"""Workbooks. A sheet is written out as CSV, so that its titles, notes and totals meet the same rules."""

import csv
import datetime
import io
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from regdiag.errors import UserError, did_you_mean
from regdiag.phrasing import quoted
from regdiag.report import Notice
from regdiag.sources.delimited import TextTable, open_text
from regdiag.sources.files import Spool, reading
from regdiag.sources.options import ReadOptions
from regdiag.sources.records import TextFile
from regdiag.sources.table import RawTable


def open_workbook(path: str, name: str, wanted: Sequence[str], options: ReadOptions, cleanup: ExitStack) -> RawTable:
    """The sheet that --sheet names, or else the first that has the wanted columns."""
    with reading(name, "a workbook", CalamineError), open(path, "rb") as file:
        book = CalamineWorkbook.from_filelike(file)
        sheets, refusals = _sheets(book, name, options.sheet), []
        for sheet in sheets:
            rows = book.get_sheet_by_name(sheet, load_merged_cells=False).to_python(
                skip_empty_area=False, preserve_errors=True
            )
            try:
                table = _as_text(rows, f"{name}, sheet {quoted(sheet)}", wanted, options, cleanup)
            except UserError as refusal:
                refusals.append((not rows, refusal))
                continue
            if len(sheets) > 1:
                message = f"{name} has {len(sheets)} sheets, and {quoted(sheet)} was read. Choose another with --sheet."
                table.warnings = [Notice("sheet-chosen", message)]
            return table
    if not refusals:
        raise UserError(f"{name} has no visible sheet. Name one with --sheet.")
    raise min(refusals, key=lambda each: each[0])[1]


def _sheets(book: CalamineWorkbook, name: str, chosen: str | None) -> list[str]:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if chosen is None:
        return [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    titles = [sheet.name for sheet in sheets]
    by_number = {str(number): title for number, title in enumerate(titles, 1)}
    by_title = {title.strip().casefold(): title for title in titles}
    if title := (by_number | by_title).get(chosen.strip().casefold()):
        return [title]
    raise UserError(f"{name} has no sheet {quoted(chosen)}.{did_you_mean(chosen, titles)}")


def _as_text(
    rows: Sequence[Sequence[Any]], name: str, wanted: Sequence[str], options: ReadOptions, cleanup: ExitStack
) -> TextTable:
    written = io.StringIO()
    csv.writer(written).writerows([_text(cell, options.decimal or ".") for cell in row] for row in rows)
    spool = Spool(name, cleanup)
    spool.write(written.getvalue().encode())
    table = open_text(TextFile(spool.path, name, "row"), wanted, replace(options, sep=","))
    dates = Counter(column for row in rows for column, cell in enumerate(row) if isinstance(cell, datetime.date))
    # A single date may be part of a title.
    table.date_columns = {column for column, cells in dates.items() if cells > 1}
    for column in wanted:
        table.names.position(column)
    return table


def _text(cell: Any, mark: str) -> str:
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, float):
        digits = repr(cell).removesuffix(".0")
        # A fourth decimal keeps 1.234 from being taken for a thousand.
        return (digits + "0" if re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", digits) else digits).replace(".", mark)
    if isinstance(cell, CellError):
        return cell.value
    # One line for each row keeps the row numbers of the sheet.
    return re.sub(r"[\r\n]+", " ", str(cell).removesuffix(" 00:00:00"))
