"""Where a report goes and in what format, settled before any work is done."""

from collections.abc import Collection, Mapping, Sequence
from itertools import combinations
from pathlib import PurePath
from typing import Any

from msgspec import Struct

from regdiag.errors import UserError
from regdiag.formatting import listing
from regdiag.mentions import option
from regdiag.render.cells import DEFAULT_DIGITS
from regdiag.render.files import is_stream, require_writable, same_file

_FORMAT_BY_EXTENSION = {
    "txt": "table",
    "json": "json",
    "csv": "csv",
    "md": "markdown",
    "tex": "latex",
    "html": "html",
    "parquet": "parquet",
}


PICTURE_FORMATS = ("png", "svg", "pdf")
STANDARD_OUTPUT = "-"


class Destination(Struct, frozen=True):
    reports: Mapping[str, str]
    """The format for each path."""
    digits: int = DEFAULT_DIGITS
    """Significant digits in tables. JSON and CSV keep full precision."""
    plot: bool = False
    plot_paths: Sequence[str] = ()
    quiet: bool = False
    attachments: Sequence[str] = ()
    """The paths of further tables."""
    threads: int | None = None

    @property
    def formats(self) -> set[str]:
        return set(self.reports.values())

    @property
    def paths(self) -> list[str]:
        return [path for path in (*self.reports, *self.plot_paths, *self.attachments) if path != STANDARD_OUTPUT]

    @property
    def wants_figures(self) -> bool:
        return self.plot or bool(self.plot_paths) or "html" in self.formats


def destination_of(command: str, options: Mapping[str, Any]) -> Destination:
    """Where these options send the command's report. Raise UserError for any output that could not be delivered."""
    format, plot = options.get("format"), bool(options.get("plot"))
    if options.get("json"):
        if format not in (None, "json"):
            raise UserError(f"{option('json', True)} and {option('format', format)} cannot go together.")
        format = "json"
    paths, plot_paths = options.get("output", ()), options.get("save_plot", ())
    attachments = [] if options.get("rows") is None else [options["rows"]]
    parquet_allowed = command == "predict"
    reports = {path: _choose_format(format, path, parquet_allowed) for path in paths or [STANDARD_OUTPUT]}
    first_path, first_format = next(iter(reports.items()))
    if format and format not in reports.values():
        raise UserError(
            f"The format {format} contradicts the name {first_path}, which means {first_format}. Change one of them."
        )
    if plot and "table" not in reports.values():
        raise UserError(
            f"{option('plot', True)} draws in the terminal and cannot go with {first_format} output. "
            f"Try {option('save_plot', 'plots.png')}."
        )
    for path in plot_paths:
        _require_extension(path, PICTURE_FORMATS)
    for path in attachments:
        _require_extension(path, ("csv", "parquet"))

    outputs = [*paths, *plot_paths, *attachments]
    for output in outputs:
        if output != STANDARD_OUTPUT:
            require_writable(output)
    for first, second in combinations(outputs, 2):
        if same_file(first, second):
            raise UserError(f"Two outputs would be written to {second}. Give each its own file.")
    return Destination(
        reports,
        options.get("digits") or DEFAULT_DIGITS,
        plot,
        plot_paths,
        bool(options.get("quiet")),
        attachments,
        options.get("threads"),
    )


def extension(path: str) -> str:
    return PurePath(path).suffix.lower().removeprefix(".")


def _choose_format(asked: str | None, path: str, parquet_allowed: bool) -> str:
    implied = _FORMAT_BY_EXTENSION.get(extension(path))
    if implied is None:
        if asked or path == STANDARD_OUTPUT or is_stream(path):
            return asked or "table"
        known = [name for name in _FORMAT_BY_EXTENSION if parquet_allowed or name != "parquet"]
        raise UserError(
            f"Cannot tell a format from the name {path!r}. End it in {_any_of(known)}, or add {option('format')}."
        )
    if implied == "parquet" and not parquet_allowed:
        raise UserError(f"This report cannot be written as Parquet ({path}). Try .csv or .json.")
    return implied


def _require_extension(path: str, allowed: Collection[str]) -> None:
    if extension(path) not in allowed:
        raise UserError(f"Cannot tell a format from the name {path!r}. End it in {_any_of(allowed)}.")


def _any_of(extensions: Collection[str]) -> str:
    return listing([f".{name}" for name in extensions], limit=len(extensions), conjunction="or")
