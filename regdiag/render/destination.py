"""Where a report goes and in what format, settled before any work is done."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from pathlib import PurePath

from regdiag.errors import UserError
from regdiag.phrasing import listing
from regdiag.render.cells import DEFAULT_DIGITS
from regdiag.render.files import is_stream, require_writable, same_file

FORMATS = ("table", "json", "csv", "markdown", "latex", "html")

_FORMAT_BY_EXTENSION = {
    "txt": "table",
    "json": "json",
    "csv": "csv",
    "md": "markdown",
    "tex": "latex",
    "html": "html",
    "parquet": "parquet",
}


@dataclass(frozen=True)
class Destination:
    format: str
    """One of FORMATS, or 'parquet'."""
    path: str | None
    """None is standard output."""
    digits: int
    """Significant digits in tables. JSON and CSV keep full precision."""
    plot: bool
    plot_path: str | None
    quiet: bool

    @property
    def wants_figures(self) -> bool:
        return self.plot or self.plot_path is not None or self.format == "html"


def choose_destination(
    *,
    format: str | None,
    path: str | None,
    digits: int | None,
    plot: bool,
    plot_path: str | None,
    quiet: bool,
    parquet_allowed: bool,
    attachments: Sequence[str] = (),
) -> Destination:
    """Raise UserError for any output that could not be delivered."""
    path = None if path == "-" else path
    chosen = _choose_format(format, path, parquet_allowed)
    if plot and chosen != "table":
        raise UserError(f"--plot draws in the terminal and cannot go with {chosen} output. Try --save-plot plots.png.")
    if plot_path is not None:
        _require_extension(plot_path, ("png", "svg", "pdf"))
    for attachment in attachments:
        _require_extension(attachment, ("csv", "parquet"))

    outputs = [output for output in (path, plot_path, *attachments) if output is not None]
    for output in outputs:
        require_writable(output)
    for first, second in combinations(outputs, 2):
        if same_file(first, second):
            raise UserError(f"Two outputs would be written to {second}. Give each its own file.")
    return Destination(chosen, path, DEFAULT_DIGITS if digits is None else digits, plot, plot_path, quiet)


def refuse_overwriting(outputs: Sequence[str], inputs: Sequence[str]) -> None:
    for output, source in product(outputs, inputs):
        if "-" not in (output, source) and os.path.isfile(source) and same_file(output, source):
            raise UserError(f"Writing to {output} would overwrite the input {source}. Choose another name.")


def extension(path: str) -> str:
    return PurePath(path).suffix.lower().removeprefix(".")


def _choose_format(asked: str | None, path: str | None, parquet_allowed: bool) -> str:
    implied = _FORMAT_BY_EXTENSION.get(extension(path or ""))
    if implied is None:
        if asked or path is None or is_stream(path):
            return asked or "table"
        known = [name for name in _FORMAT_BY_EXTENSION if parquet_allowed or name != "parquet"]
        raise UserError(f"Cannot tell a format from the name {path!r}. End it in {_any_of(known)}, or add --format.")
    if implied == "parquet" and not parquet_allowed:
        raise UserError(f"This report cannot be written as Parquet ({path}). Try .csv or .json.")
    if asked not in (None, implied):
        raise UserError(f"The format {asked} contradicts the name {path}, which means {implied}. Change one of them.")
    return implied


def _require_extension(path: str, allowed: Collection[str]) -> None:
    if extension(path) not in allowed:
        raise UserError(f"Cannot tell a format from the name {path!r}. End it in {_any_of(allowed)}.")


def _any_of(extensions: Collection[str]) -> str:
    return listing([f".{name}" for name in extensions], limit=len(extensions), conjunction="or")
