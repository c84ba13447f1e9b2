"""A Predictor inside the JSON report of `fit`, and back. Loading runs no code: the file holds numbers and formulas."""

import json
import math
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from regdiag.design.design import Design
from regdiag.design.effects import EffectLevels
from regdiag.errors import UserError
from regdiag.estimation.basis import Basis
from regdiag.estimation.covariance import Covariance
from regdiag.estimation.estimated_effects import EstimatedEffects
from regdiag.estimation.forecaster import Forecaster
from regdiag.estimation.result import column_weights, forecaster_of
from regdiag.estimation.solution import LinearPredictor
from regdiag.estimators import named
from regdiag.formatting import count
from regdiag.mentions import CommandCall, mention
from regdiag.prediction.history import LastValues
from regdiag.prediction.predictor import Predictor
from regdiag.prediction.saved_format import (
    SAVED_VERSION,
    Line,
    SavedCovariance,
    SavedEstimator,
    SavedFit,
    SavedReading,
    as_json,
    checksum,
    from_json,
)
from regdiag.records import replace
from regdiag.report import SCHEMA_VERSION
from regdiag.sources.frame import Field, Role
from regdiag.sources.options import ReadOptions

WITHHELD = "withheld"
"""The key under which a fit that is still in memory hands over what `with_predictor` kept out of its JSON."""


def with_predictor(
    document: dict[str, Any], predictor: Predictor, reading: ReadOptions, *, keep_history: bool
) -> tuple[dict[str, Any], Sequence[LastValues] | None]:
    """The document, and the last values of a panel's units if they are left out of it."""
    mean, covariance, history, withheld = predictor.forecaster.mean, predictor.covariance, predictor.history, None
    if history and history.tail and predictor.design.spec.unit and not keep_history:
        history, withheld = history.with_tail(None), history.tail
    line = Line(mean.level, mean.slopes) if isinstance(mean, LinearPredictor) else None
    saved = SavedFit(
        SAVED_VERSION,
        predictor.design.to_json(),
        line,
        predictor.basis.to_json(),
        _saved_covariance(covariance),
        SavedEstimator(predictor.estimator, dict(predictor.state)),
        predictor.fitted_rows,
        SavedReading(reading.na, reading.case, reading.dates),
        predictor.effects.to_json() if predictor.effects else None,
        [term.labels for term in predictor.design.effects],
        history,
        [field.name for field in predictor.clusters],
    )
    return sealed({**document, "predictor": as_json(saved)}), withheld


def sealed(document: dict[str, Any]) -> dict[str, Any]:
    """With the checksum of its present contents."""
    return {**document, "checksum": checksum(document)}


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
        isinstance(report, dict) and isinstance(report.get("name"), str) for report in reports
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
    if version != SCHEMA_VERSION or not (
        document.get("command") == "fit" or {"search", "predictor"} <= document.keys()
    ):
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
        if document["checksum"] == checksum(document):
            return _predictor(from_json(document), document.get(WITHHELD))
    except (msgspec.ValidationError, LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError):
        pass
    raise UserError(f"{name} is damaged, or has been edited. {remedy}")


def _read_if_json(path: Path) -> bytes:
    """Looks at the start first, so that a large data file given by mistake is refused at once."""
    with path.open("rb") as file:
        start = file.read(64)
        return start + file.read() if b"{" in start else b""


def _predictor(saved: SavedFit, withheld: Any) -> Predictor:
    estimator, state = named(saved.estimator.names), saved.estimator.state
    design = Design.from_json(saved.design, estimator.traits)
    levels = zip(design.spec.absorbed, saved.effect_levels, design.spec.absorbed_slopes, strict=True)
    design = replace(design, effects=[EffectLevels(*term) for term in levels])
    effects = EstimatedEffects.from_json(saved.effects, design.effects) if saved.effects else None
    basis = Basis.from_json(saved.basis, design.model.layout.matrix, effects.of_regressors if effects else None)
    line = saved.line or Line(0.0, np.zeros(len(basis.kept)))  # which the estimator's state replaces
    slopes, on_target = line.slopes.reshape(len(basis.kept)), effects.of_target if effects else None
    mean = LinearPredictor(basis.columns, line.level, slopes, target_effects=on_target)
    is_in_memory = isinstance(withheld, list) and withheld and isinstance(withheld[0], LastValues)
    return Predictor(
        design,
        saved.estimator.names,
        state,
        forecaster_of(estimator, Forecaster(mean, basis, column_weights(design)), state, design),
        _covariance(saved.covariance, basis.rank),
        saved.fitted_rows,
        effects,
        saved.history.with_tail(withheld) if saved.history and is_in_memory else saved.history,
        tuple(Field(name, Role.GROUP) for name in saved.cluster_columns),
        ReadOptions(**msgspec.structs.asdict(saved.reading)),
    )


def _saved_covariance(covariance: Covariance) -> SavedCovariance:
    fields = {name: getattr(covariance, name, None) for name in SavedCovariance.__struct_fields__}
    is_scalar = np.array_equal(covariance.matrix, np.eye(len(covariance.matrix)) * covariance.variance)
    fields |= {"matrix": None if is_scalar else covariance.matrix, "blind": covariance.unit_leverage}
    return SavedCovariance(**fields)  # type: ignore[arg-type]


def _covariance(saved: SavedCovariance, rank: int) -> Covariance:
    fields, variance = msgspec.structs.asdict(saved), np.nan if saved.variance is None else saved.variance
    blind = fields.pop("blind")
    fields |= {
        "matrix": np.eye(rank) * variance if saved.matrix is None else saved.matrix.reshape(rank, rank),
        "df": math.inf if saved.df is None else saved.df,
        "variance": variance,
    }
    return Covariance(**fields, unit_leverage=None if blind is None else blind.reshape(rank, rank))
