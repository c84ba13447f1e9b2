"""A Report as one JSON object, at full precision."""

import json
import math
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, BinaryIO

import msgspec
import numpy as np
import pyarrow as pa

from regdiag import __version__
from regdiag.mentions import has_mentions
from regdiag.numerics.arrow import to_floats
from regdiag.render.text import printable_json
from regdiag.report import SCHEMA_VERSION, LazyTable, Report, spelt

_INDENT = "  "
_ROWS_AT_ONCE, _VALUES_IN_CACHE = 16_384, 2_048
_MOST_INDENTED = 1_000  # a longer list has one item a line


def json_fields(report: Report) -> dict[str, Any]:
    """The report's object, still with its numpy values and Rows."""
    document: dict[str, Any] = {
        "schema_version": SCHEMA_VERSION,
        "regdiag_version": __version__,
        "command": report.command,
    }
    document |= report.document
    if report.members:
        document["reports"] = report
    if isinstance(report.export, LazyTable) and report.export.key:
        document[report.export.key] = report.export
    document["warnings"] = [{"code": notice.code, "message": notice.message} for notice in report.warnings]
    return document


def write_json(report: Report, sink: BinaryIO) -> None:
    for piece in _pieces(json_fields(report), "\n"):
        sink.write(piece.encode())
    sink.write(b"\n")


def _pieces(value: Any, newline: str) -> Iterator[str]:
    """`newline` carries the indentation of the line on which `value` starts."""
    inner = newline + _INDENT
    if isinstance(value, LazyTable | Report):
        opening = "["
        for lines in _rows(value) if isinstance(value, LazyTable) else _members(value):
            yield opening + inner + lines.replace("\n", "," + inner)
            opening = ","
        yield "[]" if opening == "[" else newline + "]"
    elif isinstance(value, Mapping) and value:
        for position, (key, item) in enumerate(value.items()):
            yield f"{',' if position else '{'}{inner}{on_one_line(str(key))}: "
            yield from _pieces(item, inner)
        yield newline + "}"
    elif _holds_containers(value):
        for position, item in enumerate(value):
            yield ("," if position else "[") + inner
            yield from _pieces(item, inner) if len(value) <= _MOST_INDENTED else [_compact(item)]
        yield newline + "]"
    elif (isinstance(value, pa.Array) or getattr(value, "ndim", 0) > 0) and len(value) > _ROWS_AT_ONCE:
        for start in range(0, len(value), _VALUES_IN_CACHE):
            yield ("," if start else "[") + _compact(value[start : start + _VALUES_IN_CACHE])[1:-1]
        yield "]"
    else:
        yield on_one_line(value)


def member_fields(name: str, report: Report) -> dict[str, Any]:
    """The object of one model in a set."""
    return {"name": name, **(report.document if "error" in report.document else json_fields(report))}


def _members(report: Report) -> Iterator[str]:
    assert report.members
    for name, member in zip(report.members.names, report.members.reports, strict=True):
        fields = member_fields(name, member())
        line = _compact(fields)
        yield _compact(spelt(fields, report.spelling)) if has_mentions(line) else line


def _rows(rows: LazyTable) -> Iterator[str]:
    """Many lines at a time."""
    for batch in rows.batches():
        keys = {f"column{place}": name for place, name in enumerate(batch.schema.names)}
        row = msgspec.defstruct("Row", list(keys), rename=keys, gc=False)  # several times as quick as a dict
        for start in range(0, batch.num_rows, _ROWS_AT_ONCE):
            columns = map(_native, batch.slice(start, _ROWS_AT_ONCE).columns)
            yield printable_json(_ENCODER.encode_lines(map(row, *columns)).decode()[:-1])


def _holds_containers(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim > 1 and len(value) > 0
    kinds = set(map(type, value)) if isinstance(value, list | tuple) else ()
    return any(issubclass(kind, Mapping | list | tuple | np.ndarray | pa.Array) for kind in kinds)


def on_one_line(value: Any, *, spaced: bool = True) -> str:
    try:
        line = _ENCODER.encode(value)
        return printable_json((msgspec.json.format(line, indent=0) if spaced else line).decode())
    except UnicodeEncodeError:  # it holds an argument that is not UTF-8, such as a file's name
        return printable_json(json.dumps(plain(value), ensure_ascii=False))


_compact = partial(on_one_line, spaced=False)


def _native(value: Any) -> Any:
    """Of what msgspec does not know: the values of numpy and Arrow."""
    if isinstance(value, pa.Array):
        return to_floats(value).tolist() if value.type == pa.float64() else value.to_pylist()
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else float(value)


_ENCODER = msgspec.json.Encoder(enc_hook=_native)


def plain(value: Any) -> Any:
    """`value` in Python's own types, with None for what is not finite."""
    if isinstance(value, np.ndarray | np.generic | pa.Array):
        value = _native(value)
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
