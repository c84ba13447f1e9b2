"""The parts of a report as pandas objects."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from regdiag.commands.shared.workspace import Data, InMemory
from regdiag.mentions import Spelling
from regdiag.render.json_output import member_fields, plain
from regdiag.report import LazyTable, Report, spelt

# An empty list does not show that it is one of records.
_FIELDS_IF_EMPTY = {
    "warnings": ["code", "message"],
    "dependencies": ["condition_index", "proportions"],
    "verdicts_changed": ["name", "status", "status_without"],
}
_INNER = {"tests": "test", "assumptions": "assumption"}  # whose own first field is also `name`


def with_frames(name: str, value: Any, *, is_nested: bool = False) -> Any:
    """A field of the JSON, with each list of records in it as a DataFrame that is indexed by the first field."""
    if isinstance(value, dict):
        return {key: with_frames(key, item, is_nested=True) for key, item in value.items()}
    if value == [] and (name in _FIELDS_IF_EMPTY or not is_nested):
        return from_records([], _FIELDS_IF_EMPTY.get(name, [name]))
    if value and isinstance(value, list) and isinstance(value[0], dict):
        value = list(map(_with_figures_as_columns, value)) if name == "effects" and "given" in value[0] else value
        return from_records(value, list({key: None for record in value for key in record}))
    return value


def _with_figures_as_columns(effect: Mapping[str, Any]) -> dict[str, Any]:
    """`given` and `checked` are the estimates, beside such columns as `checked_conf_low`."""
    figures = {
        side if figure == "estimate" else f"{side}_{figure}": (effect[side] or {}).get(figure)
        for side in ("given", "checked")
        for figure in effect["given"]
    }
    others = {key: value for key, value in effect.items() if key not in figures}
    return {"term": effect["term"], "status": effect["status"], **figures, **others}


def from_records(records: Sequence[Mapping[str, Any]], names: Sequence[str]) -> pd.DataFrame:
    """Indexed by the first name. A column that is undefined throughout holds NaN."""
    first, *others = names
    columns = {place: _array([record.get(name) for record in records]) for place, name in enumerate(others)}
    frame = pd.DataFrame(columns, index=pd.Index([record[first] for record in records], name=first), copy=False)
    frame.columns = _labels(tuple(others)).copy()
    return frame


@lru_cache(32)
def _labels(names: tuple[str, ...]) -> pd.Index:
    """An index of text takes pandas as long as the rest of a small frame."""
    return pd.Index(names)


def _array(values: list[Any]) -> Any:
    """pandas is slow to find out that a list holds numbers."""
    kinds = set(map(type, values))
    if kinds in ({int}, {bool}):
        return np.array(values)
    return np.array(values, dtype=float) if kinds <= {float, int, type(None)} else values


def by_row_number(rows: LazyTable) -> pd.DataFrame:
    """Indexed by `row`, which counts from 1. A struct becomes columns such as 'dfbetas.age'."""
    return pa.Table.from_batches(rows.batches()).flatten().to_pandas().set_index("row")


def on_index_of(data: Data | None, length: int, frame: pd.DataFrame) -> pd.DataFrame:
    """From `by_row_number` to the data's own index, or else to 0, 1, …, with NaN for the rows that were dropped."""
    has_index = isinstance(data, InMemory) and isinstance(data.value, pd.DataFrame)
    index = data.value.index if isinstance(data, InMemory) and has_index else pd.RangeIndex(length)
    return frame.reindex(np.arange(1, length + 1)).set_axis(index)


def fields_of_models(report: Report) -> list[str]:
    """Those of the first model of a set that could be fitted."""
    assert report.members
    documents = (member().document for member in report.members.reports)
    return list(next(document for document in documents if "error" not in document))


def across_models(report: Report, field: str, spelling: Spelling) -> pd.DataFrame | pd.Series:
    """One field of every model of a set, indexed first by the model's name."""
    assert report.members
    if field == "coefficients" and isinstance(report.export, LazyTable):
        frame = pa.Table.from_batches(report.export.batches()).to_pandas()
        if "error" in frame:
            frame = frame[frame.pop("error") == ""]
        return frame.set_index(["name", "term"])
    values = {}
    for name, member in zip(report.members.names, report.members.reports, strict=True):
        fields = member_fields(name, member())
        values[name] = plain(spelt(fields if field == "reports" else fields.get(field), spelling))
    example = next(filter(None, values.values()), None)
    if isinstance(example, dict):
        return with_frames(field, [{"name": name, **(value or {})} for name, value in values.items()])
    if isinstance(example, list) and isinstance(example[0], dict):
        frames = {name: with_frames(field, value) for name, value in values.items() if value}
        return pd.concat(frames).rename_axis(["name", _INNER.get(field, next(iter(example[0])))])
    return pd.Series(values, name=field).rename_axis("name")
