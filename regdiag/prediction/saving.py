"""A Predictor inside the JSON report of `fit`, and back. Loading runs no code: the file holds numbers and formulas."""

import hashlib
import json
import math
import struct
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pyarrow as pa

from regdiag.design.design import Design
from regdiag.design.effects import EffectLevels
from regdiag.errors import UserError
from regdiag.estimation.absorb.estimated import EstimatedEffects
from regdiag.estimation.basis import Basis
from regdiag.estimation.covariance import Covariance
from regdiag.estimation.regression import Mean
from regdiag.estimation.result import column_weights
from regdiag.estimation.solution import LinearPredictor
from regdiag.estimators.fgls.variance import VarianceModel
from regdiag.mentions import CommandCall, mention
from regdiag.numerics.arrow import texts
from regdiag.numerics.quadrature import GaussRule
from regdiag.phrasing import count
from regdiag.prediction.history import History
from regdiag.prediction.predictor import ErrorMemory, Predictor
from regdiag.prediction.residuals import ResidualSummary, Tails
from regdiag.report import SCHEMA_VERSION
from regdiag.sources.frame import Field, Role

if TYPE_CHECKING:
    from regdiag.estimators.nonlinear.curves import Curve

SAVED_VERSION = 2
"""Of the `predictor` field, which has no `version` in the first."""

_SEALED = ("data", "model", "coefficients", "vcov", "predictor")
_LABELS_AT_ONCE = 65_536


def with_predictor(document: dict[str, Any], predictor: Predictor) -> dict[str, Any]:
    mean, covariance, residuals = predictor.mean, predictor.covariance, predictor.residuals
    saved = {
        "version": SAVED_VERSION,
        "design": predictor.design.to_json(),
        "line": {"level": mean.level, "slopes": mean.slopes} if isinstance(mean, LinearPredictor) else None,
        "curve": None if isinstance(mean, LinearPredictor) else cast("Curve", mean).to_json(),
        "basis": predictor.basis.to_json(),
        "covariance": _covariance_to_json(covariance),
        "variance_model": predictor.weighting.to_json() if isinstance(predictor.weighting, VarianceModel) else None,
        "reach": residuals.reach,
        "tails": {key: getattr(residuals.tails, key) for key in ("n", "ranks", "lower", "upper")},
        "smearing": residuals.smearing and {"nodes": residuals.smearing.nodes, "weights": residuals.smearing.weights},
        "effects": predictor.effects and predictor.effects.to_json(),
        "effect_levels": [each.labels for each in predictor.design.effects],
        "history": predictor.history and predictor.history.to_json(),
        "ar1": predictor.ar1 and predictor.ar1._asdict(),
        "cluster_columns": [field.name for field in predictor.clusters],
    }
    model_text = predictor.design.spec.model_text
    if predictor.ar1 or model_text.absorb or model_text.family or model_text.unit:
        # A release that knows only version 1 would predict wrongly from these. Without this key it refuses them.
        saved["model_design"] = saved.pop("design")
    return sealed({**document, "predictor": saved})


def sealed(document: dict[str, Any]) -> dict[str, Any]:
    """With the checksum of its present contents."""
    return {**document, "checksum": _checksum(document)}


def read_saved(location: str) -> tuple[Any, str]:
    """The JSON in a file or on standard input, unchecked, and the name by which to speak of it."""
    name = "standard input" if location == "-" else location
    try:
        return json.loads(sys.stdin.buffer.read() if location == "-" else _read_if_json(Path(location))), name
    except OSError as error:
        raise UserError(f"Cannot read {name}: {error.strerror}.") from None
    except (ValueError, RecursionError):
        raise UserError(
            f"{name} is not a saved fit, or is cut short. If it holds data, give a FORMULA after it."
        ) from None


def models_in(document: Any) -> list[dict[str, Any]]:
    """The reports in the JSON of a set of fits. Any other document has none."""
    reports = document.get("reports") if isinstance(document, dict) and document.get("command") == "fit" else None
    if isinstance(reports, list) and all(
        isinstance(each, dict) and isinstance(each.get("name"), str) for each in reports
    ):
        return reports
    return []


def restore(document: Any, name: str) -> Predictor:
    remedy = f"Save one with: {mention(CommandCall('fit', 'DATA', 'FORMULA', {'output': 'model.json'}))}"
    version = document.get("schema_version") if isinstance(document, dict) else None
    if isinstance(version, int | float) and version > SCHEMA_VERSION:
        raise UserError(
            f"{name} has schema version {version}, from a later regdiag; this one reads {SCHEMA_VERSION}. Upgrade."
        )
    if version != SCHEMA_VERSION or document.get("command") != "fit":
        raise UserError(f"{name} is not a saved fit. {remedy}")
    if models := models_in(document):
        raise UserError(
            f"{name} holds {count(len(models), 'model')}, and only a backtest takes them all. "
            "Fit one alone, or save one entry of its 'reports' as a file."
        )
    saved = document.get("predictor")
    if saved is None and "checksum" not in document and "coefficients" in document:
        raise UserError(f"{name} is the report of a group or a window, and not a saved fit. {remedy}")
    if isinstance(saved, dict) and isinstance(saved.get("version"), int) and saved["version"] > SAVED_VERSION:
        raise UserError(f"{name} was saved by a later regdiag, in version {saved['version']} of the format. Upgrade.")
    try:
        if document["checksum"] == _checksum(document):
            return _from_json(document["predictor"])
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError):
        pass
    raise UserError(f"{name} is damaged, or has been edited. {remedy}")


def _read_if_json(path: Path) -> bytes:
    """Looks at the start first, so that a large data file given by mistake is refused at once."""
    with path.open("rb") as file:
        start = file.read(64)
        return start + file.read() if b"{" in start else b""


def _from_json(saved: dict[str, Any]) -> Predictor:
    design = Design.from_json(saved.get("design") or saved["model_design"])
    levels = zip(design.spec.absorbed, saved.get("effect_levels", ()), strict=True)
    design = replace(design, effects=[EffectLevels(columns, texts(labels)) for columns, labels in levels])
    effects = EstimatedEffects.from_json(saved["effects"], design.effects) if design.effects else None
    mean: Mean
    if saved["curve"]:
        from regdiag.estimators.nonlinear.curves import curve_from_json  # slow to load

        mean = curve = curve_from_json(saved["curve"], design)
        basis = Basis.from_json(saved["basis"], curve.jacobian)
    else:
        basis = Basis.from_json(saved["basis"], design.model.layout.matrix, effects.of_regressors if effects else None)
        slopes = np.array(saved["line"]["slopes"], dtype=float).reshape(design.model.layout.width)
        mean = LinearPredictor(
            basis.columns, saved["line"]["level"], slopes, target_effects=effects.of_target if effects else None
        )
    variance_model = saved["variance_model"]
    weighting = VarianceModel.from_json(variance_model, design) if variance_model else column_weights(design)
    tails = Tails(saved["tails"]["n"], *(np.array(saved["tails"][key]) for key in ("ranks", "lower", "upper")))
    smearing = saved["smearing"] and GaussRule(*(np.array(saved["smearing"][key]) for key in ("nodes", "weights")))
    covariance = _covariance_from_json(saved["covariance"], basis.rank)
    residuals = ResidualSummary(saved["reach"], tails, smearing)
    history = History.from_json(saved["history"]) if saved.get("history") else None
    ar1 = None
    if memory := saved.get("ar1"):
        last_residual = np.nan if memory["last_residual"] is None else memory["last_residual"]
        ar1 = ErrorMemory(memory["rho"], last_residual, np.array(memory["last_coordinates"]))
    clusters = tuple(Field(name, Role.GROUP) for name in saved.get("cluster_columns", ()))
    return Predictor(design, mean, basis, covariance, weighting, residuals, effects, history, ar1, clusters)


def _covariance_to_json(covariance: Covariance) -> dict[str, Any]:
    is_scalar = np.array_equal(covariance.matrix, np.eye(len(covariance.matrix)) * covariance.variance)
    return {
        "kind": covariance.kind,
        "matrix": None if is_scalar else covariance.matrix,
        "df": covariance.df,
        "variance": covariance.variance,
        "undefined": covariance.undefined,
        "blind": covariance.unit_leverage,
        "clusters": covariance.clusters,
        "lags": covariance.lags,
        "was_repaired": covariance.was_repaired,
        "periods": covariance.periods,
    }


def _covariance_from_json(saved: dict[str, Any], rank: int) -> Covariance:
    def square(rows: Any) -> Any:
        return None if rows is None else np.array(rows, dtype=float).reshape(rank, rank)

    variance = np.nan if saved["variance"] is None else saved["variance"]
    matrix = np.eye(rank) * variance if saved["matrix"] is None else square(saved["matrix"])
    return Covariance(
        saved["kind"],
        matrix,
        math.inf if saved["df"] is None else saved["df"],
        variance,
        saved["undefined"],
        square(saved["blind"]),
        tuple(saved["clusters"]),
        saved["lags"],
        saved["was_repaired"],
        saved.get("periods"),
    )


def _checksum(document: dict[str, Any]) -> str:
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
                feed("\0".join(value[start : start + _LABELS_AT_ONCE].to_pylist()))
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
        numbers = np.array(value, dtype="<f8")
        digest.update(np.where(np.isfinite(numbers), numbers + 0.0, np.inf).tobytes())

    feed([document[key] for key in _SEALED])
    return digest.hexdigest()[:16]
