"""A Report as one JSON object, at full precision.

Arrays and rows are spelt by Arrow or orjson, which find a float's shortest exact form several times as fast as Python.
"""

import json
import math
from collections.abc import Iterator, Mapping
from typing import Any, BinaryIO

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from regdiag import __version__
from regdiag.mentions import has_mentions
from regdiag.numerics import arrow
from regdiag.render.text import INVISIBLE, printable_json
from regdiag.report import SCHEMA_VERSION, LazyTable, Report, spelt

_INDENT = "  "
_ROWS_AT_ONCE = 16_384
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
    if isinstance(value, LazyTable):
        yield from _rows(value, newline)
    elif isinstance(value, Report):
        yield from _members(value, newline)
    elif isinstance(value, Mapping) and value:
        for position, (key, item) in enumerate(value.items()):
            yield f"{',' if position else '{'}{inner}{on_one_line(str(key))}: "
            yield from _pieces(item, inner)
        yield newline + "}"
    elif _holds_containers(value):
        for position, item in enumerate(value):
            yield ("," if position else "[") + inner
            yield from _pieces(item, inner) if len(value) <= _MOST_INDENTED else [_quickly(item)]
        yield newline + "]"
    elif (isinstance(value, pa.Array) or getattr(value, "ndim", 0) > 0) and len(value) > _ROWS_AT_ONCE:
        for start in range(0, len(value), _ROWS_AT_ONCE):
            part = value[start : start + _ROWS_AT_ONCE]
            is_double = isinstance(part, np.ndarray) and part.dtype == np.float64
            line = _quickly(np.ascontiguousarray(part)) if is_double else on_one_line(part)
            yield (", " if start else "[") + line[1:-1]
        yield "]"
    else:
        yield on_one_line(value)


def member_fields(name: str, report: Report) -> dict[str, Any]:
    """The object of one model in a set."""
    return {"name": name, **(report.document if "error" in report.document else json_fields(report))}


def _members(report: Report, newline: str) -> Iterator[str]:
    """One a line."""
    assert report.members
    for position, (name, member) in enumerate(zip(report.members.names, report.members.reports, strict=True)):
        fields = member_fields(name, member())
        line = _quickly(fields)
        if has_mentions(line):
            line = on_one_line(spelt(fields, report.spelling))
        yield ("," if position else "[") + newline + _INDENT + line
    yield newline + "]"


def _quickly(value: Any) -> str:
    try:
        return printable_json(orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY).decode())
    except TypeError:  # it holds an Arrow array, or an argument that is not UTF-8
        return on_one_line(value)


def _holds_containers(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim > 1 and len(value) > 0
    kinds = set(map(type, value)) if isinstance(value, list | tuple) else ()
    return any(issubclass(kind, Mapping | list | tuple | np.ndarray | pa.Array) for kind in kinds)


def on_one_line(value: Any) -> str:
    if isinstance(value, list) and set(map(type, value)) == {float}:
        value = np.array(value)
    if isinstance(value, np.ndarray) and value.ndim == 1 and value.dtype in (np.float64, np.int32):
        value = arrow.from_numpy(value)
    if isinstance(value, pa.Array):
        return f"[{_joined(_column(value), ', ')}]"
    return printable_json(json.dumps(plain(value), ensure_ascii=False, allow_nan=False))


def plain(value: Any) -> Any:
    """`value` in Python's own types, with None for what is not finite."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, pa.Array):
        return value.to_pylist()
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _rows(rows: LazyTable, newline: str) -> Iterator[str]:
    inner = newline + _INDENT
    started = False
    for batch in rows.batches():
        for start in range(0, batch.num_rows, _ROWS_AT_ONCE):
            yield ("," if started else "[") + inner
            yield _joined(_objects(batch.slice(start, _ROWS_AT_ONCE)), "," + inner)
            started = True
    yield newline + "]" if started else "[]"


def _objects(batch: pa.RecordBatch) -> arrow.Texts:
    parts = []
    for position, (name, column) in enumerate(zip(batch.schema.names, batch.columns, strict=True)):
        parts += [arrow.text(f"{', ' if position else '{'}{on_one_line(name)}: "), _column(column)]
    return pc.binary_join_element_wise(*parts, arrow.text("}"), arrow.text(""))


def _column(column: pa.Array) -> arrow.Texts:
    """The JSON of each value."""
    if pa.types.is_floating(column.type):
        written = arrow.blank_out(column, ~np.isfinite(arrow.to_floats(column))).cast(pa.string())
    elif pa.types.is_integer(column.type) or pa.types.is_boolean(column.type):
        written = column.cast(pa.string())
    elif pa.types.is_string(column.type) and not arrow.matches(column, f'["\\\\\t\n\r{INVISIBLE}]').any():
        quote = arrow.text('"')
        written = pc.binary_join_element_wise(quote, column, quote, arrow.text(""))
    else:
        values = column if pa.types.is_nested(column.type) else column.cast(pa.string())
        written = arrow.texts(map(on_one_line, values.to_pylist()))
    return pc.coalesce(written, arrow.text("null"))


def _joined(values: arrow.Texts, separator: str) -> str:
    whole = pa.ListArray.from_arrays(arrow.from_numpy(np.array([0, len(values)], np.int32)), values)
    return str(pc.binary_join(whole, arrow.text(separator))[0].as_py())
