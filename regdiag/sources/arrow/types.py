"""What the Arrow types and notes of pandas, Spark and databases mean, and Arrow forms for what it has no type for."""

import json
import re
import uuid
import warnings
from collections.abc import Collection
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct

from regdiag.errors import UserError
from regdiag.numerics.arrow import blank_out, from_numpy, texts, to_bools, to_ints
from regdiag.sources.cells.labels import as_text
from regdiag.sources.cells.typed_times import SPAN
from regdiag.sources.names import Names

CODE, RANK, LABEL, COUNT, START = (f"regdiag.{part}" for part in ("code", "rank", "label", "count", "start"))

_FORMER_FREQUENCIES = {"A": "Y", "H": "h", "T": "min", "S": "s", "L": "ms", "U": "us", "N": "ns"}


def labelled(codes: pa.Array, labels: pa.Array) -> pa.Array:
    """Categories in the order of their codes, which serve where a number is needed."""
    return pa.StructArray.from_arrays([codes, labels], [CODE, LABEL])


def periods(counts: pa.Array, starts: pa.Array, labels: pa.Array) -> pa.Array:
    """Times that count in a unit of their own, each with its first moment and its name."""
    return pa.StructArray.from_arrays([counts, starts, labels], [COUNT, START, LABEL])


def interpreted(cells: pa.Array, field: pa.Field | None = None) -> pa.Array:
    """The cells without extension types. One that is not registered is named only in the field's metadata."""
    metadata = (field.metadata if field else None) or {}
    name, details = metadata.get(b"ARROW:extension:name", b"").decode(), metadata.get(b"ARROW:extension:metadata")
    if pa.types.is_dictionary(cells.type):
        levels = interpreted(cells.dictionary, field)
        if pa.types.is_string_view(levels.type):
            levels = levels.cast(pa.string())
        if any(key.startswith(b"_PL_CATEGORICAL") for key in metadata):
            # polars sorts these by their text, whatever order they are stored in.
            unranked = [pa.nulls(len(cells), pa.int8()), levels.take(cells.indices)]
            return pa.StructArray.from_arrays(unranked, [RANK, LABEL])
        if pa.types.is_struct(levels.type) and levels.type.get_field_index(LABEL) >= 0:
            ranked = [from_numpy(np.arange(len(levels))), levels.field(LABEL)]
            return pa.StructArray.from_arrays(ranked, [RANK, LABEL]).take(cells.indices)
        return pa.DictionaryArray.from_arrays(cells.indices, levels)
    if isinstance(cells.type, pa.BaseExtensionType):
        name = cells.type.extension_name
        details = cells.type.__arrow_ext_serialize__() if name.startswith("pandas.") else None
        cells = cells.storage
    if name == "pandas.period":
        return _pandas_periods(cells, json.loads(details or "{}")["freq"])
    if name == "pandas.interval":
        return _intervals(cells, json.loads(details or "{}")["closed"])
    if cells.type == pa.binary(16):
        written = texts(str(uuid.UUID(bytes=cell)) if cell else "" for cell in cells.to_pylist())
        return blank_out(written, to_bools(cells.is_null()))
    return cells


def as_category(cells: pa.Array) -> pa.Array:
    """Parquet stores a pandas category as a dictionary only if its levels are text."""
    is_ordered = pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type) or pa.types.is_temporal(cells.type)
    return pa.StructArray.from_arrays([cells], [CODE]) if is_ordered else cells


def parquet_intervals(cells: pa.Array) -> pa.Array:
    """Arrow gives Parquet's INTERVAL as its 12 bytes: months, days and milliseconds."""
    stored = np.frombuffer(cells.buffers()[1], "<u4", 3 * len(cells), 12 * cells.offset).reshape(-1, 3)
    spans = np.empty(len(cells), SPAN)
    spans["months"], spans["days"], spans["nanoseconds"] = stored[:, 0], stored[:, 1], stored[:, 2] * np.int64(10**6)
    intervals = pa.Array.from_buffers(pa.month_day_nano_interval(), len(cells), [None, pa.py_buffer(spans.tobytes())])
    return blank_out(intervals, to_bools(cells.is_null()))


def _pandas_periods(ordinals: pa.Array, frequency: str) -> pa.Array:
    import pandas as pd

    frequency = re.sub(r"^(\d*)([AHTSLUN])\b", lambda found: found[1] + _FORMER_FREQUENCIES[found[2]], frequency)
    missing = to_bools(ordinals.is_null())
    distinct, places = np.unique(np.where(missing, 0, to_ints(ordinals)), return_inverse=True)
    with warnings.catch_warnings(action="ignore"):  # business days are deprecated
        index: Any = pd.PeriodIndex.from_ordinals(distinct, freq=frequency)
        starts = from_numpy(index.asfreq("us", "start").asi8).cast(pa.timestamp("us"))
        labels = texts(index.astype(str))
    rows = from_numpy(places, missing)
    return periods(ordinals, starts.take(rows), labels.take(rows))


def _intervals(cells: pa.Array, closed: str) -> pa.Array:
    left, right = cells.flatten()
    opening, comma, closing, nothing = texts(
        ["[" if closed in ("left", "both") else "(", ", ", "]" if closed in ("right", "both") else ")", ""]
    )
    labels = pc.binary_join_element_wise(opening, as_text(left), comma, as_text(right), closing, nothing)
    return pa.StructArray.from_arrays(
        [left.cast(pa.int64()) if pa.types.is_temporal(left.type) else left, labels], [RANK, LABEL]
    )


class StoredColumn(Struct, frozen=True):
    """A column of the file, by its position."""

    position: int
    name: str
    is_category: bool
    is_interval: bool

    def read(self, cells: pa.Array, field: pa.Field) -> pa.Array:
        """The cells as they are meant."""
        cells = parquet_intervals(cells) if self.is_interval else interpreted(cells, field)
        return as_category(cells) if self.is_category else cells


class RangeIndex(Struct, frozen=True):
    """An evenly spaced index, of which pandas stores only the ends."""

    start: int
    step: int

    def cells(self, first_row: int, rows: int) -> pa.Array:
        """Its values in a run of rows."""
        return from_numpy(self.start + self.step * np.arange(first_row, first_row + rows))


SchemaColumn = StoredColumn | RangeIndex


class _NotedColumn(msgspec.Struct):
    pandas_type: str | None = None
    field_name: str | None = None


class _NotedRange(msgspec.Struct):
    name: Any
    start: int
    stop: int
    step: int


class _Notes(msgspec.Struct):
    columns: list[_NotedColumn] = []
    index_columns: list[str | _NotedRange] = []


def columns_of(
    schema: pa.Schema, owner: str, rows: int, intervals: Collection[str] = ()
) -> tuple[Names, list[SchemaColumn]]:
    """The names and columns of a table that has this many rows. `intervals` names those of Parquet's type INTERVAL."""
    try:
        notes = msgspec.json.decode((schema.metadata or {}).get(b"pandas", b"{}"), type=_Notes)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise UserError(
            f"In {owner}, pandas' note of the index and the categories is damaged ({error}). Write the table again."
        ) from None
    categories = {column.field_name for column in notes.columns if column.pandas_type == "categorical"}
    header = list(schema.names)
    columns: list[SchemaColumn] = [
        StoredColumn(at, name, name in categories, name in intervals) for at, name in enumerate(header)
    ]
    index = [position for position, name in enumerate(header) if name in notes.index_columns]
    for ends in (level for level in notes.index_columns if isinstance(level, _NotedRange) and level.step):
        name = "__index_level_0__" if ends.name is None else str(ends.name)
        # The note outlives filters, and then no longer describes the rows.
        if name not in header and -((ends.start - ends.stop) // ends.step) == rows:
            index.append(len(header))
            header.append(name)
            columns.append(RangeIndex(ends.start, ends.step))
    return Names(owner, header, index), columns
