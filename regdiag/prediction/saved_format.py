"""The `predictor` field of a saved fit: its types, its earlier versions and its checksum."""

import hashlib
import math
import struct
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
from msgspec import Struct

from regdiag.numerics.arrays import Floats, Ints
from regdiag.numerics.arrow import blank_out, bytes_of, texts
from regdiag.prediction.fitted_rows import FittedRows
from regdiag.prediction.history import History

SAVED_VERSION = 3

_SEALED = ("data", "model", "coefficients", "vcov", "predictor")
_LABELS_AT_ONCE = 65_536


class Line(Struct):
    level: float
    slopes: Floats


class SavedCovariance(Struct):
    """JSON has null for NaN and infinity."""

    kind: str
    matrix: Floats | None
    """None if it is `variance` times the identity."""
    df: float | None
    variance: float | None
    undefined: str
    blind: Floats | None
    clusters: tuple[int, ...]
    lags: int | None
    was_repaired: bool
    periods: int | None = None


class SavedEstimator(Struct):
    names: Sequence[str]
    """From the outermost, where one estimator wraps another."""
    state: dict[str, Any]
    """The estimators' own, so a new one needs no new version."""


class SavedReading(Struct):
    """The options that say what values mean. Those that say how one file is written do not carry over."""

    na: tuple[str, ...] | None = None
    case: str | None = None
    dates: str | None = None


class SavedFit(Struct):
    """Each of the dicts belongs to the class of its name."""

    version: int
    design: dict[str, Any]
    line: Line | None
    basis: dict[str, Any]
    covariance: SavedCovariance
    estimator: SavedEstimator
    fitted_rows: FittedRows
    reading: SavedReading
    effects: dict[str, Any] | None = None
    effect_levels: Sequence[pa.Array] = ()
    history: History | None = None
    cluster_columns: Sequence[str] = ()


def as_json(value: Any) -> Any:
    """Dicts in place of the types. Arrays stay, as they are hashed and written far faster than lists."""
    if isinstance(value, Struct):
        value = msgspec.structs.asdict(value)
    if isinstance(value, Mapping):
        return {key: as_json(item) for key, item in value.items()}
    if isinstance(value, pa.Array) and value.null_count:
        return value.to_pylist()
    return [as_json(item) for item in value] if isinstance(value, list) else value


def from_json(document: Mapping[str, Any]) -> SavedFit:
    """From the report of `fit`, of any version."""
    saved = document["predictor"]
    return msgspec.convert(saved if saved.get("version", 1) > 2 else _migrated(document), SavedFit, dec_hook=_array)


def _array(kind: Any, values: Any) -> Any:
    if kind is pa.Array:
        return blank_out(texts(label or "" for label in values), np.array([label is None for label in values], bool))
    return np.array(values, dtype=np.int64 if kind == Ints else float)


def _migrated(document: Mapping[str, Any]) -> dict[str, Any]:
    """From version 2, or from version 1, which only lacks some of its fields."""
    old = document["predictor"]
    design = old.get("design") or old["model_design"]
    state = {key: old[key] for key in ("curve", "variance_model", "ar1") if old.get(key)}
    wrappers = [name for key, name in {"variance_model": "fgls", "ar1": "ar1"}.items() if key in state]
    method = document["model"]["method"]
    innermost = "nlls" if "curve" in state else "ols" if method in ("wls", *wrappers) else method
    dropped, response = document["data"]["dropped"], design["formula"].partition("~")[0]
    without_outcome = [rows for name, rows in document["data"]["missing_by_column"].items() if name in response]
    unscored = sum(dropped.values()) - dropped["filtered"] - max(without_outcome, default=0)
    return {
        **old,
        "version": SAVED_VERSION,
        "design": design,
        "estimator": {"names": [*wrappers, innermost], "state": state},
        "fitted_rows": {key: old[key] for key in ("reach", "tails", "smearing")} | {"unscored": unscored},
        "reading": {"case": "fold" if design["folds_case"] else None, "dates": design["day_order"]},
    }


def checksum(document: dict[str, Any]) -> str:
    """Of the values and not the text, so that reformatting a file with a tool such as jq does no harm."""
    digest = hashlib.sha256()

    def feed(value: Any) -> None:
        if isinstance(value, str):
            digest.update(value.encode(errors="replace") + b"\0")
        elif isinstance(value, dict):
            digest.update(b"[")  # as a list of pairs
            for key in sorted(value):
                digest.update(f"[{key}\0".encode(errors="replace"))
                feed(value[key])
                digest.update(b"]")
            digest.update(b"]")
        elif value is None or isinstance(value, int | float):
            digest.update(struct.pack("<d", value + 0.0 if value is not None and math.isfinite(value) else math.inf))
        elif isinstance(value, pa.Array):
            digest.update(b"[")
            for start in range(0, len(value), _LABELS_AT_ONCE):
                data, edges = bytes_of(value[start : start + _LABELS_AT_ONCE])
                digest.update(np.insert(data, edges[1:], 0).data)
            digest.update(b"]")
        elif isinstance(value, list | tuple) or np.ndim(value):
            digest.update(b"[")
            if isinstance(value, list) and value and all(type(item) is str for item in value):
                digest.update("\0".join(value).encode(errors="replace") + b"\0")
            elif getattr(value, "ndim", 0) == 1 or all(type(item) in (float, int) for item in value):
                feed_numbers(value)
            else:
                for item in value:
                    feed(item)
            digest.update(b"]")
        else:
            feed_numbers(value)

    def feed_numbers(value: Any) -> None:
        numbers = np.asarray(value, dtype="<f8").ravel() + 0.0
        numbers[~np.isfinite(numbers)] = np.inf
        digest.update(numbers.data)

    feed([document[key] for key in _SEALED])
    return digest.hexdigest()[:16]
