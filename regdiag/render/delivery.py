"""Sending a Report to standard output and to files.

Each renderer is imported where it is used, because its libraries would be most of a small job's time.
"""

import sys
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from functools import partial
from itertools import chain
from typing import Any, BinaryIO

from regdiag.engine.resources import default_threads
from regdiag.mentions import Spelling
from regdiag.records import replace
from regdiag.render.destination import STANDARD_OUTPUT, Destination, extension
from regdiag.render.files import Writer, blaming, files_written, is_regular_file, is_stream
from regdiag.render.progress import progress_hidden
from regdiag.render.text import printable
from regdiag.report import LazyTable, Notice, Records, Report, spelt

DATA_FORMATS = ("json", "csv", "parquet")


def deliver(report: Report, destination: Destination, as_data: Report | None = None) -> None:
    """Draft the files, write the warnings and whatever goes to streams, and only then put the files in place.

    `as_data` stands in for the report in the formats that programs read.

    It may be called within `terminal_progress`: the bar stays while files are written, and is cleared for the rest.
    """
    writers = {path: _rows_writer(rows, extension(path), destination) for path, rows in report.attachments.items()}
    writers |= {path: _sheet_writer(report, extension(path)) for path in destination.plot_paths}
    for path, format in destination.reports.items():
        on_terminal = path == STANDARD_OUTPUT and sys.stdout.isatty()
        shown = as_data if as_data and format in DATA_FORMATS else report
        writers[path] = report_writer(shown, format, destination, on_terminal=on_terminal)
    write_standard_output = writers.pop(STANDARD_OUTPUT, None)
    streams = {path: writers.pop(path) for path in list(writers) if is_stream(path)}

    with files_written(writers):
        if report.warnings and not destination.quiet:
            _warn(report.warnings)
        for path, write in streams.items():
            with blaming(path), open(path, "ab") as sink:
                _stream(write, sink)
        if write_standard_output:
            with blaming("to standard output"):
                _stream(write_standard_output, sys.stdout.buffer)


def _warn(warnings: Sequence[Notice]) -> None:
    with progress_hidden(), suppress(OSError):  # the report is wanted even if standard error is closed or full
        sys.stderr.flush()
        sys.stderr.buffer.write("".join(f"Warning: {printable(notice.message)}\n" for notice in warnings).encode())
        sys.stderr.buffer.flush()


def _stream(write: Writer, sink: BinaryIO) -> None:
    # What goes into a pipe may well come out on the terminal.
    with nullcontext() if is_regular_file(sink) else progress_hidden():
        write(sink)
        sink.flush()


def report_writer(report: Report, format: str, destination: Destination, *, on_terminal: bool = False) -> Writer:
    """What writes the report in one format."""
    export = report.export
    if format == "json":
        from regdiag.render.json_output import write_json

        if isinstance(export, LazyTable) and export.key:
            report = replace(report, export=_started(export))
        return partial(write_json, report)
    if format in ("csv", "parquet"):
        if isinstance(export, LazyTable):
            return _rows_writer(_started(with_errors_spelt(export, report.spelling)), format, destination)
        from regdiag.render.csv_output import write_records

        records = (
            spelt(list(export.records()), report.spelling) if isinstance(export, Records) else report.document[export]
        )
        return partial(write_records, records)
    content = _as_text(report, format, destination, on_terminal).encode()
    return lambda sink: sink.write(content)


def _as_text(report: Report, format: str, destination: Destination, on_terminal: bool) -> str:
    if format == "markdown":
        from regdiag.render.markdown import markdown

        return markdown(report, destination.digits)
    if format == "latex":
        from regdiag.render.latex import latex

        return latex(report, destination.digits)
    if format == "html":
        from regdiag.render.page import page

        return page(report, destination.digits)
    from regdiag.render.terminal.screen import screen

    return screen(report, destination.digits, on_terminal=on_terminal, plot=destination.plot)


def _rows_writer(rows: LazyTable, format: str, destination: Destination) -> Writer:
    if format == "parquet":
        from regdiag.render.parquet_output import write_parquet

        return partial(write_parquet, rows)
    from regdiag.render.csv_output import write_rows

    return partial(write_rows, rows, threads=destination.threads or default_threads())


def _sheet_writer(report: Report, format: str) -> Writer:
    from regdiag.render.pictures.sheet import write_sheet

    return partial(write_sheet, report, format)


def with_errors_spelt(rows: LazyTable, spelling: Spelling) -> LazyTable:
    """With the mentions in any column `error` written out."""
    from regdiag.numerics.arrow import texts

    def respelt(batch: Any) -> Any:
        if (place := batch.schema.get_field_index("error")) < 0:
            return batch
        return batch.set_column(place, "error", texts(spelt(batch.column(place).to_pylist(), spelling)))

    return replace(rows, batches=lambda: map(respelt, rows.batches()))


def _started(rows: LazyTable) -> LazyTable:
    """The same rows with their first batch in hand, so that its errors come before any output."""
    batches = rows.batches()
    first = next(batches)
    return replace(rows, batches=lambda: chain([first], batches))
