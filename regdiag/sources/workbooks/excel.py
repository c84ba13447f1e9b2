"""Workbooks. A sheet is written out as CSV, so that its titles, notes and totals meet the same rules."""

import csv
import datetime
import io
import re
import zipfile
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    CellError,
    MergedCellsNotSupported,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from regdiag.errors import UserError, did_you_mean
from regdiag.mentions import option
from regdiag.phrasing import quoted
from regdiag.report import Notice
from regdiag.sources.files import Spool, reading
from regdiag.sources.options import CELL_ERROR, ReadOptions
from regdiag.sources.table import Batch, Body, Partitioning, RawTable
from regdiag.sources.text.delimited import TextTable, open_text
from regdiag.sources.text.records import TextFile
from regdiag.sources.workbooks.formulas import unsaved_formulas
from regdiag.sources.workbooks.merged_cells import CellRange, fill_merged
from regdiag.sources.workbooks.opendocument import complete_sheet
from regdiag.sources.workbooks.times import restore_times

_FAULTS = (CalamineError, zipfile.BadZipFile, KeyError, SyntaxError)


@dataclass(eq=False, kw_only=True)
class _Sheet(RawTable):
    text: TextTable
    unsaved: Mapping[int, int]
    """For each column that has a formula without a result, the row of the first."""

    def sample(self, columns: Sequence[int]) -> Batch:
        return self.text.sample(columns)

    def layout(self, columns: Sequence[int], body: Body) -> Partitioning:
        if (column := next((each for each in columns if each in self.unsaved), None)) is not None:
            raise UserError(
                f"{self.names.owner}, row {self.unsaved[column] + 1}: {quoted(self.names.header[column])} holds a "
                "formula with no saved result. Open the file in a spreadsheet program, and save it."
            )
        return self.text.layout(columns, body)


def open_workbook(path: str, name: str, wanted: Sequence[str], options: ReadOptions, cleanup: ExitStack) -> RawTable:
    """The sheet that the options name, or else the first that has the wanted columns."""
    with reading(name, "a workbook", *_FAULTS):
        book = _open(path, name)
        sheets, refusals = _sheets(book, name, options.sheet), []
        for title in sheets:
            rows, merged = _cells(book, path, title)
            header = fill_merged(rows, merged, wanted)
            try:
                table = _as_text(rows, f"{name}, sheet {quoted(title)}", wanted, options, cleanup)
            except UserError as refusal:
                refusals.append((not rows, refusal))
                continue
            if len(sheets) > 1:
                chosen = f"{name} has {len(sheets)} sheets, and {quoted(title)} was read."
                table.warnings = [
                    *table.warnings,
                    Notice("sheet-chosen", f"{chosen} Choose another with {option('sheet')}."),
                ]
            unsaved = {column: row for row, column in reversed(unsaved_formulas(path, title)) if row > header}
            return _Sheet(
                names=table.names, path=table.path, date_columns=table.date_columns, text=table, unsaved=unsaved
            )
    if not refusals:
        raise UserError(f"{name} has no visible sheet. Name one with {option('sheet')}.")
    raise min(refusals, key=lambda each: each[0])[1]


def _open(path: str, name: str) -> CalamineWorkbook:
    try:
        with open(path, "rb") as file:
            return CalamineWorkbook.from_filelike(file)
    except CalamineError:
        try:  # calamine names the cause only where an extension tells it the format
            return CalamineWorkbook.from_path(path)
        except PasswordError:
            raise UserError(f"{name} is protected by a password. Open it, and save a copy without one.") from None


def _cells(book: CalamineWorkbook, path: str, title: str) -> tuple[list[list[Any]], list[CellRange]]:
    """A sheet's rows, and its merged ranges."""
    try:
        sheet, is_opendocument = book.get_sheet_by_name(title, load_merged_cells=True), False
    except MergedCellsNotSupported:
        sheet, is_opendocument = book.get_sheet_by_name(title, load_merged_cells=False), True
    rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    if is_opendocument:
        return rows, complete_sheet(path, title, rows)
    restore_times(path, title, rows)
    return rows, sheet.merged_cell_ranges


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
    csv.writer(written).writerows([_text(cell, options.decimal) for cell in row] for row in rows)
    spool = Spool(name, cleanup)
    spool.write(written.getvalue().encode())
    table = open_text(TextFile(spool.path, name, "row"), wanted, replace(options, sep=","))
    dates = Counter(column for row in rows for column, cell in enumerate(row) if isinstance(cell, datetime.date))
    # A single date may be part of a title.
    table.date_columns = {column for column, cells in dates.items() if cells > 1}
    for column in wanted:
        table.names.position(column)
    return table


def _text(cell: Any, mark: str | None) -> str:
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, datetime.time):
        cell = datetime.datetime.combine(datetime.date.min, cell) - datetime.datetime.min
    if isinstance(cell, datetime.timedelta):
        cell /= datetime.timedelta(days=1)
    if isinstance(cell, float):
        digits = repr(cell).removesuffix(".0")
        if mark:
            return digits.replace(".", mark)
        # Without a fourth decimal, a text cell such as 0,5 would turn 1.234 into a thousand.
        return digits + "0" if re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", digits) else digits
    if isinstance(cell, CellError):
        return CELL_ERROR
    # One line for each row keeps the row numbers of the sheet.
    return re.sub(r"[\r\n]+", " ", str(cell).removesuffix(" 00:00:00"))
