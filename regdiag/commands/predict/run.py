"""`regdiag predict`."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from regdiag.commands.predict.screen import prediction_tables
from regdiag.commands.shared.describing import errors_name, model_warnings, opening_fields
from regdiag.commands.shared.request import Request
from regdiag.commands.shared.workspace import Data, Workspace
from regdiag.design.blocks import Block
from regdiag.design.parsed_formula import ParsedFormula
from regdiag.design.sample import Sample, prepare
from regdiag.engine.plans import scan, together, total
from regdiag.errors import UserError
from regdiag.estimation.regression import RegressionFit
from regdiag.estimation.result import estimate
from regdiag.figures import Figure
from regdiag.mentions import option
from regdiag.numerics.arrow import from_numpy, texts
from regdiag.options import PredictOptions
from regdiag.phrasing import agree, count
from regdiag.prediction.new_rows import NewRows, NewRowsReader
from regdiag.prediction.predictor import Predictions, Predictor
from regdiag.prediction.residuals import summarise_residuals
from regdiag.prediction.saving import read_saved, restore
from regdiag.prediction.typed_rows import parse_at
from regdiag.report import LazyTable, Notice, Report
from regdiag.sources.frame import Field, Role
from regdiag.sources.opening import typed_source

_MODEL = option("model")
_MOST_ROWS_SHOWN = 1_000
_LONGEST_AT_SHOWN = 20


def run(data: Data, options: PredictOptions, workspace: Workspace, new: Data | None = None) -> Report:
    """Without a formula, `data` is a saved fit."""
    request = Request(data, options)
    if sum([new is not None, bool(options.at), bool(options.ahead)]) != 1:
        as_file, as_values = option("new", placeholder="FILE"), option("at", "x=1,g=a")
        raise UserError(
            f"Give new rows in one way: as {as_file}, as {as_values} or as {option('ahead', placeholder='PERIODS')}."
        )
    if new == data == "-":
        raise UserError(f"Standard input can feed only one of DATA and {option('new')}.")
    if not (workspace.wants_figures or options.estimator.reads("on")):
        options.refuse(["on"], f"would do nothing without a plot{f' or {_MODEL}' if options.formula else ''}")
    return (_from_data if options.formula else _from_saved)(request, new, workspace)


def _from_data(request: Request[PredictOptions], new: Data | None, workspace: Workspace) -> Report:
    sample = _load(request, workspace)
    estimation = sample.run(estimate(sample, request.estimator), "Fitting")
    summary = summarise_residuals(estimation.fit, request.level if request.options.interval == "empirical" else None)
    estimates, residuals = sample.run(together(estimation.estimates(), summary), "Estimating errors")
    opening = opening_fields(sample, estimation, estimates)
    predictor = Predictor.of(sample, estimation, estimates, residuals)
    report = _predict(predictor, opening, request, new, workspace, (sample, estimation.fit))
    return replace(report, warnings=list(dict.fromkeys([*model_warnings(sample, estimates), *report.warnings])))


def _from_saved(request: Request[PredictOptions], new: Data | None, workspace: Workspace) -> Report:
    saved, name = saved_document(request.data, workspace)
    predictor = restore(saved, name)
    return _predict(predictor, {key: saved[key] for key in ("data", "model")}, request, new, workspace, None)


def saved_document(data: Data, workspace: Workspace) -> tuple[Any, str]:
    """The JSON of a fit, from a file or from memory, and its name."""
    if not isinstance(data, str):
        return data.value, data.name
    workspace.protect([data])
    return read_saved(data)


def _load(request: Request[PredictOptions], workspace: Workspace) -> Sample:
    """`on` may only choose the plot's axis, and `id` may be a column of the new rows alone."""
    model_text = request.model_text() if request.options.estimator.reads("on") else request.model_text(on=None)
    parsed = ParsedFormula(replace(model_text, id=None))
    source = workspace.open(request.data, parsed.header_names, request.reading)
    if model_text.id and source.resolve(model_text.id) is not None:
        parsed = ParsedFormula(model_text)
    return prepare(parsed, source, workspace.runner, request.options.chunk_rows)


def _predict(
    predictor: Predictor,
    opening: dict[str, Any],
    request: Request[PredictOptions],
    data: Data | None,
    workspace: Workspace,
    fitted: tuple[Sample, RegressionFit] | None,
) -> Report:
    is_empirical = request.options.interval == "empirical"
    multipliers = predictor.multipliers(request.level, empirical=is_empirical)
    new = _new_rows(
        predictor, request, data, workspace, insists_on_id=not (fitted and fitted[0].design.spec.model_text.id)
    )
    predict = partial(predictor.predict, level=request.level, multipliers=multipliers)
    names, shown = new.names, _MOST_ROWS_SHOWN if workspace.wants_sections or workspace.wants_figures else 0

    def predictions(block: Block) -> Predictions:
        return block.remember("predictions", lambda: predict(block))

    def batch(block: Block) -> pa.RecordBatch:
        return _batch(block, predictions(block), names)

    def first_records(block: Block) -> list[dict[str, Any]]:
        room = shown - int(block.positions[0])
        return list(batch(block).slice(0, room).to_pylist()) if room > 0 else []

    troubles, records = new.blocks.run(
        together(total(lambda block: _troubles(predictions(block))), scan(first_records, list.__add__)), "Predicting"
    )
    if request.options.at and max(map(len, request.options.at)) <= _LONGEST_AT_SHOWN:
        records = [{**record, "id": record.get("id") or request.options.at[record["row"] - 1]} for record in records]
    figures: Sequence[Figure] = ()
    figures_note = ""
    if workspace.wants_figures:
        from regdiag.commands.predict.figures import predict_figures

        figures, figures_note = predict_figures(
            predictor, predict, new, records, fitted, request.options.on, request.seed
        )
    facts = [f"fitted on {count(opening['model']['n'], 'row')}", errors_name(predictor.covariance)]
    return Report(
        "predict",
        opening["model"]["formula"],
        facts,
        {**opening, "level": request.level, "interval": request.options.interval or "normal"},
        prediction_tables(records, new.count, predictor, request.level, empirical=is_empirical) if records else [],
        LazyTable("predictions", lambda: new.blocks.stream(batch, "Writing predictions")),
        [*new.warnings, *_comma_warnings(request), *_warnings(troubles)],
        figures,
        figures_note,
    )


def _new_rows(
    predictor: Predictor,
    request: Request[PredictOptions],
    new: Data | None,
    workspace: Workspace,
    *,
    insists_on_id: bool,
) -> NewRows:
    model_text = predictor.design.spec.model_text
    labels = [name for name in (request.options.id, model_text.id, model_text.time) if name]
    reader = new_rows_reader(predictor, request, workspace)
    if request.options.ahead:
        return reader.ahead(request.options.ahead)
    if new is None:
        rows = [parse_at(text, predictor, [*labels, *filter(None, [model_text.unit])]) for text in request.options.at]
        return reader.read(typed_source(option("at"), rows, request.reading), labels)
    names = [*header_names(predictor), *filter(None, [request.options.id if insists_on_id else None])]
    return reader.read(workspace.open(new, list(dict.fromkeys(names)), request.reading), labels)


def new_rows_reader(predictor: Predictor, request: Request[Any], workspace: Workspace) -> NewRowsReader:
    """Labels are folded if the request says so, or else if they were for the fit."""
    case = request.reading.case
    fold_case = case == "fold" or (predictor.design.spec.model_text.folds_case and case is None)
    return NewRowsReader(predictor, workspace.runner, request.options.chunk_rows, fold_case)


def header_names(predictor: Predictor) -> list[str]:
    """The columns that a file of new rows cannot do without."""
    fields = [*predictor.mean_fields, *predictor.effect_fields]
    return [field.name for field in fields if not field.lag and field.role is not Role.PERIOD]


def _batch(block: Block, predictions: Predictions, names: Mapping[str, Field]) -> pa.RecordBatch:
    reasons = predictions.reasons
    columns = {
        "row": from_numpy(block.frame.rows),
        **{key: block.frame.columns[field] for key, field in names.items()},
        **{name: from_numpy(values, ~np.isfinite(values)) for name, values in predictions.numbers.items()},
        "extrapolation": from_numpy(predictions.extrapolation, np.isnan(predictions.numbers["prediction"])),
        "reason": texts(reasons.texts).take(from_numpy(reasons.codes, reasons.codes < 0)),
    }
    return pa.RecordBatch.from_arrays(list(columns.values()), names=list(columns))


def _troubles(predictions: Predictions) -> Counter[str]:
    """Rows by reason; under the empty one, those that are extrapolated."""
    reasons = predictions.reasons
    far = predictions.extrapolation & ~np.isnan(predictions.numbers["prediction"])
    return Counter(
        {"": int(far.sum()), **{text: int((reasons.codes == code).sum()) for code, text in enumerate(reasons.texts)}}
    )


def _comma_warnings(request: Request[PredictOptions]) -> list[Notice]:
    found = (re.search(r"=\s*(-?\d+,\d+)\s*(,|$)", text) for text in request.options.at if not request.reading.decimal)
    at = option("at")
    return [
        Notice("comma-in-value", f"{at} reads '{match[1]}' as one value. For several rows, repeat {at}.")
        for match in found
        if match
    ][:1]


def _warnings(troubles: Counter[str]) -> list[Notice]:
    warnings = [
        Notice("prediction-undefined", f"In {count(rows, 'new row')}, {reason}.")
        for reason, rows in troubles.items()
        if reason and rows
    ]
    if far := troubles[""]:
        message = f"{count(far, 'new row')} {agree(far, 'lies', 'lie')} farther out than any fitted row."
        warnings.append(Notice("extrapolation", message))
    return warnings
