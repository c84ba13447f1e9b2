"""Opening a workbook, and choosing its sheet."""

import zipfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack

from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    MergedCellsNotSupported,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from regdiag.errors import UserError, did_you_mean
from regdiag.formatting import quoted
from regdiag.mentions import option
from regdiag.report import Notice
from regdiag.sources.files import reading
from regdiag.sources.options import ReadOptions
from regdiag.sources.table import Batch, Body, Partitioning, RawTable
from regdiag.sources.text.delimited import TextTable
from regdiag.sources.workbooks.excel import restore_times, sheet_xml, unsaved_formulas
from regdiag.sources.workbooks.opendocument import complete_sheet
from regdiag.sources.workbooks.sheet import CellRange, Rows, as_table, fill_merged

_FAULTS = (CalamineError, zipfile.BadZipFile, KeyError, SyntaxError)


class _Sheet(RawTable, eq=False, kw_only=True):
    text: TextTable
    unsaved: Mapping[int, int]
    """For each column that has a formula without a result, the row of the first."""

    def sample(self, columns: Sequence[int]) -> Batch:
        return self.text.sample(columns)

    def layout(self, columns: Sequence[int], body: Body) -> Partitioning:
        if (column := next(filter(self.unsaved.__contains__, columns), None)) is not None:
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
            rows, merged, formulas = _cells(book, path, title)
            header = fill_merged(rows, merged, wanted)
            try:
                table = as_table(rows, f"{name}, sheet {quoted(title)}", wanted, options, cleanup)
            except UserError as refusal:
                refusals.append((not rows, refusal))
                continue
            if len(sheets) > 1:
                chosen = f"{name} has {len(sheets)} sheets, and {quoted(title)} was read."
                table.warnings = [
                    *table.warnings,
                    Notice("sheet-chosen", f"{chosen} Choose another with {option('sheet')}."),
                ]
            unsaved = {column: row for row, column in reversed(formulas) if row > header}
            return _Sheet(
                names=table.names, path=table.path, date_columns=table.date_columns, text=table, unsaved=unsaved
            )
    if not refusals:
        raise UserError(f"{name} has no visible sheet. Name one with {option('sheet')}.")
    raise min(refusals, key=lambda refusal: refusal[0])[1]


def _open(path: str, name: str) -> CalamineWorkbook:
    try:
        with open(path, "rb") as file:
            return CalamineWorkbook.from_filelike(file)
    except CalamineError:
        try:  # calamine names the cause only where an extension tells it the format
            return CalamineWorkbook.from_path(path)
        except PasswordError:
            raise UserError(f"{name} is protected by a password. Open it, and save a copy without one.") from None


def _cells(book: CalamineWorkbook, path: str, title: str) -> tuple[Rows, list[CellRange], list[tuple[int, int]]]:
    """A sheet's rows, its merged ranges, and the places of its formulas that have no result."""
    xml = sheet_xml(path, title)
    may_merge = xml is None or b"mergeCell" in xml[1]  # calamine's own search takes half as long as reading the sheet
    unsaved = unsaved_formulas(*xml) if xml else []
    del xml
    try:
        sheet = book.get_sheet_by_name(title, load_merged_cells=may_merge)
    except MergedCellsNotSupported:
        sheet = book.get_sheet_by_name(title, load_merged_cells=False)
        rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
        return rows, complete_sheet(path, title, rows), []
    rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    restore_times(path, title, rows)
    return rows, sheet.merged_cell_ranges if may_merge else [], unsaved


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
