"""`regdiag predict`."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from regdiag.design.blocks import Block
from regdiag.design.sample import Sample, prepare
from regdiag.design.statement import Draft
from regdiag.engine.plans import scan, together, total
from regdiag.errors import UserError
from regdiag.estimation.estimator import estimate
from regdiag.estimation.regression import RegressionFit
from regdiag.language.kinds import unwrapped
from regdiag.language.syntax import Node
from regdiag.mentions import option
from regdiag.numerics.arrow import from_numpy, texts
from regdiag.options import PredictOptions
from regdiag.phrasing import agree, count, listing
from regdiag.prediction.new_rows import NewRows, load_new_rows, parse_at
from regdiag.prediction.predictor import Predictions, Predictor
from regdiag.prediction.residuals import summarise_residuals
from regdiag.prediction.saving import load_saved_fit, restore
from regdiag.report import Column, Figure, Notice, Report, Rows, Section, Table
from regdiag.sources.frame import Field
from regdiag.sources.opening import typed_source
from regdiag.workflows.describing import errors_name, model_warnings, opening_fields
from regdiag.workflows.request import Request
from regdiag.workflows.workspace import Data, Workspace

_MODEL = option("model")
_MOST_ROWS_SHOWN = 1_000
_LONGEST_AT_SHOWN = 20


def run(data: Data, options: PredictOptions, workspace: Workspace, new: Data | None = None) -> Report:
    """Without a formula, `data` is a saved fit."""
    request = Request(data, options)
    if (new is None) == (not options.at):
        as_file, as_values = option("new", placeholder="FILE"), option("at", "x=1,g=a")
        raise UserError(f"Give the new rows either as {as_file} or as {as_values}.")
    if new == data == "-":
        raise UserError(f"Standard input can feed only one of DATA and {option('new')}.")
    if not (workspace.wants_figures or options.bends):
        options.refuse(["on"], f"would do nothing without a plot{f' or {_MODEL}' if options.formula else ''}")
    return (_from_data if options.formula else _from_saved)(request, new, workspace)


def _from_data(request: Request[PredictOptions], new: Data | None, workspace: Workspace) -> Report:
    sample = _load(request, workspace)
    estimation = sample.run(estimate(sample, request.estimator), "Fitting")
    summary = summarise_residuals(estimation.fit, request.level if request.options.interval == "empirical" else None)
    estimates, residuals = sample.run(together(estimation.estimates(), summary), "Estimating errors")
    opening = opening_fields(sample, estimation.method, estimates)
    report = _predict(
        Predictor.of(sample.design, estimates, residuals), opening, request, new, workspace, (sample, estimation.fit)
    )
    return replace(report, warnings=list(dict.fromkeys([*model_warnings(sample, estimates), *report.warnings])))


def _from_saved(request: Request[PredictOptions], new: Data | None, workspace: Workspace) -> Report:
    if isinstance(request.data, str):
        workspace.protect([request.data])
        saved, predictor = load_saved_fit(request.data)
    else:
        saved, predictor = request.data.value, restore(request.data.value, request.data.name)
    return _predict(predictor, {key: saved[key] for key in ("data", "model")}, request, new, workspace, None)


def _load(request: Request[PredictOptions], workspace: Workspace) -> Sample:
    """`on` may only choose the plot's axis, and `id` may be a column of the new rows alone."""
    spec = request.spec() if request.options.bends else request.spec(on=None)
    draft = Draft(replace(spec, id=None))
    source = workspace.open(request.data, draft.header_names, request.reading)
    if spec.id and source.resolve(spec.id) is not None:
        draft = Draft(spec)
    return prepare(draft, source, workspace.runner, request.options.chunk_rows)


def _predict(
    predictor: Predictor,
    opening: dict[str, Any],
    request: Request[PredictOptions],
    data: Data | None,
    workspace: Workspace,
    fitted: tuple[Sample, RegressionFit] | None,
) -> Report:
    multipliers = predictor.multipliers(request.level, empirical=request.options.interval == "empirical")
    new = _new_rows(
        predictor, request, data, workspace, insists_on_id=not (fitted and fitted[0].design.statement.spec.id)
    )
    predict = partial(predictor.predict, level=request.level, multipliers=multipliers)
    label, shown = new.label, _MOST_ROWS_SHOWN if workspace.wants_sections or workspace.wants_figures else 0

    def predictions(block: Block) -> Predictions:
        return block.remember("predictions", lambda: predict(block))

    def batch(block: Block) -> pa.RecordBatch:
        return _batch(block, predictions(block), label)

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
        from regdiag.workflows.figures.predict import predict_figures

        figures, figures_note = predict_figures(
            predictor, predict, new, records, fitted, request.options.on, request.seed
        )
    facts = [f"fitted on {count(opening['model']['n'], 'row')}", errors_name(predictor.covariance)]
    return Report(
        "predict",
        opening["model"]["formula"],
        facts,
        {**opening, "level": request.level, "interval": request.options.interval or "normal"},
        _tables(records, new.count, request, predictor.design.statement.equation.response) if records else [],
        Rows("predictions", lambda: new.blocks.stream(batch, "Writing predictions")),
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
    spec = predictor.design.statement.spec
    labels = [name for name in (request.options.id, spec.id, spec.time) if name]
    if new is None:
        source = typed_source(
            option("at"), [parse_at(text, predictor, labels) for text in request.options.at], request.reading
        )
    else:
        names = [field.name for field in predictor.mean_fields if not field.lag]
        names += [request.options.id] if request.options.id and insists_on_id else []
        source = workspace.open(new, list(dict.fromkeys(names)), request.reading)
    fold_case = request.reading.case == "fold" or (spec.folds_case and request.reading.case is None)
    return load_new_rows(
        predictor, source, workspace.runner, labels, fold_case=fold_case, chunk_rows=request.options.chunk_rows
    )


def _batch(block: Block, predictions: Predictions, label: Field | None) -> pa.RecordBatch:
    reasons = predictions.reasons
    columns = {
        "row": from_numpy(block.frame.rows),
        **({"id": block.frame.columns[label]} if label else {}),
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


def _tables(
    records: Sequence[dict[str, Any]], total_rows: int, request: Request[PredictOptions], response: Node
) -> list[Section]:
    def table(title: str, headings: dict[str, str], notes: Sequence[str]) -> Table:
        rows = [
            [_name(record) + " !" * bool(record["extrapolation"]), *(record[key] for key in headings)]
            for record in records
        ]
        return Table(title, [Column("row", "text"), *map(Column, headings.values())], rows, notes)

    level = f"{100 * request.level:g}%"
    notes = [f"The first {level} limits are for the mean, and the second for a single outcome."]
    notes += ["Forecast limits come from the studentized residuals' quantiles."] * (
        request.options.interval == "empirical"
    )
    notes += ["! Extrapolation: farther out than any fitted row."] * any(record["extrapolation"] for record in records)
    for reason in dict.fromkeys(record["reason"] for record in records if record["reason"]):
        names = [_name(record) for record in records if record["reason"] == reason]
        notes.append(f"In {agree(len(names), 'row', 'rows')} {listing(names, limit=8)}, {reason}.")
    if total_rows > len(records):
        notes.append(
            f"These are the first {len(records):,} of {total_rows:,} rows. For all, write them as CSV or Parquet."
        )
    headings = {"prediction": "prediction", "std_error": "error", "conf_low": "mean low", "conf_high": "high"}
    tables: list[Section] = [
        table("Predictions", {**headings, "forecast_low": "forecast low", "forecast_high": "high"}, notes)
    ]
    if "original_mean" in records[0]:
        logged = unwrapped(response).children[0].text
        headings = {
            "original_median": "median",
            "original_mean": "mean",
            "original_low": "forecast low",
            "original_high": "high",
        }
        tables.append(table(f"With the log undone: {logged}", headings, ["The mean uses Duan's smearing factor."]))
    return tables


def _name(record: dict[str, Any]) -> str:
    return str(record.get("id") or record["row"])
