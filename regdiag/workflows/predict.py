"""`regdiag predict`."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from regdiag.design.blocks import Block
from regdiag.design.sample import Sample, prepare
from regdiag.design.statement import Draft
from regdiag.engine.plans import scan, together, total
from regdiag.estimation.estimator import estimate
from regdiag.estimation.fit import Fit
from regdiag.estimation.nonlinear.choice import KINDS_ON_A_COLUMN
from regdiag.language.kinds import unwrapped
from regdiag.language.syntax import Node
from regdiag.numerics.arrow import from_numpy, texts
from regdiag.phrasing import agree, count, listing
from regdiag.prediction.new_rows import NewRows, load_new_rows, parse_at
from regdiag.prediction.predictor import Predictions, Predictor
from regdiag.prediction.residuals import summarise_residuals
from regdiag.prediction.saving import load_saved_fit
from regdiag.report import Column, Figure, Notice, Report, Rows, Section, Table
from regdiag.sources.frame import Field
from regdiag.sources.opening import typed_source
from regdiag.sources.options import ReadOptions
from regdiag.workflows.describing import errors_name, model_warnings, opening_fields
from regdiag.workflows.request import Request, Workspace

_MOST_ROWS_SHOWN = 1_000
_LONGEST_AT_SHOWN = 20


@dataclass(frozen=True)
class Wishes:
    new: str | None
    at: Sequence[str]
    interval: str
    id: str | None
    on: str | None
    chunk_rows: int | None
    seed: int
    level: float
    reading: ReadOptions
    wants_figures: bool
    wants_table: bool


def predict_from_data(request: Request, workspace: Workspace, wishes: Wishes) -> Report:
    sample = _load(request, workspace)
    estimation = estimate(sample, request.estimator)
    summary = summarise_residuals(estimation.fit, wishes.level if wishes.interval == "empirical" else None)
    estimates, residuals = sample.run(together(estimation.estimates(), summary), "Estimating errors")
    opening = opening_fields(sample, estimation.method, estimates)
    report = _predict(
        Predictor.of(sample.design, estimates, residuals), opening, workspace, wishes, (sample, estimation.fit)
    )
    return replace(report, warnings=list(dict.fromkeys([*model_warnings(sample, estimates), *report.warnings])))


def predict_from_saved(location: str, workspace: Workspace, wishes: Wishes) -> Report:
    workspace.protect([location])
    saved, predictor = load_saved_fit(location)
    return _predict(predictor, {key: saved[key] for key in ("data", "model")}, workspace, wishes, None)


def _load(request: Request, workspace: Workspace) -> Sample:
    """--on may only choose the plot's axis, and --id may be a column of the new rows alone."""
    spec, nonlinear = request.spec, request.estimator.nonlinear
    if not (nonlinear and nonlinear.kind in KINDS_ON_A_COLUMN):
        spec = replace(spec, on=None)
    draft = Draft(replace(spec, id=None))
    source = workspace.open(request.data, draft.header_names, request.reading)
    if spec.id and source.resolve(spec.id) is not None:
        draft = Draft(spec)
    return prepare(draft, source, workspace.runner, request.chunk_rows)


def _predict(
    predictor: Predictor,
    opening: dict[str, Any],
    workspace: Workspace,
    wishes: Wishes,
    fitted: tuple[Sample, Fit] | None,
) -> Report:
    multipliers = predictor.multipliers(wishes.level, empirical=wishes.interval == "empirical")
    new = _new_rows(predictor, workspace, wishes, insists_on_id=not (fitted and fitted[0].design.statement.spec.id))
    predict = partial(predictor.predict, level=wishes.level, multipliers=multipliers)
    label, shown = new.label, _MOST_ROWS_SHOWN if wishes.wants_table or wishes.wants_figures else 0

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
    if wishes.at and max(map(len, wishes.at)) <= _LONGEST_AT_SHOWN:
        records = [{**record, "id": record.get("id") or wishes.at[record["row"] - 1]} for record in records]
    figures: Sequence[Figure] = ()
    figures_note = ""
    if wishes.wants_figures:
        from regdiag.workflows.figures.predict import predict_figures

        figures, figures_note = predict_figures(predictor, predict, new, records, fitted, wishes.on, wishes.seed)
    facts = [f"fitted on {count(opening['model']['n'], 'row')}", errors_name(predictor.covariance)]
    return Report(
        "predict",
        opening["model"]["formula"],
        facts,
        {**opening, "level": wishes.level, "interval": wishes.interval},
        _tables(records, new.count, wishes, predictor.design.statement.equation.response) if records else [],
        Rows("predictions", lambda: new.blocks.stream(batch, "Writing predictions")),
        [*new.warnings, *_comma_warnings(wishes), *_warnings(troubles)],
        figures,
        figures_note,
    )


def _new_rows(predictor: Predictor, workspace: Workspace, wishes: Wishes, *, insists_on_id: bool) -> NewRows:
    spec = predictor.design.statement.spec
    labels = [name for name in (wishes.id, spec.id, spec.time) if name]
    if wishes.new is None:
        source = typed_source("--at", [parse_at(text, predictor, labels) for text in wishes.at], wishes.reading)
    else:
        names = [field.name for field in predictor.mean_fields if not field.lag]
        names += [wishes.id] if wishes.id and insists_on_id else []
        source = workspace.open(wishes.new, list(dict.fromkeys(names)), wishes.reading)
    fold_case = wishes.reading.case == "fold" or (spec.folds_case and wishes.reading.case is None)
    return load_new_rows(predictor, source, workspace.runner, labels, fold_case=fold_case, chunk_rows=wishes.chunk_rows)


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


def _comma_warnings(wishes: Wishes) -> list[Notice]:
    found = (re.search(r"=\s*(-?\d+,\d+)\s*(,|$)", text) for text in wishes.at if not wishes.reading.decimal)
    message = "--at reads '{}' as one value. For several rows, repeat --at."
    return [Notice("comma-in-value", message.format(match[1])) for match in found if match][:1]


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


def _tables(records: Sequence[dict[str, Any]], total_rows: int, wishes: Wishes, response: Node) -> list[Section]:
    def table(title: str, headings: dict[str, str], notes: Sequence[str]) -> Table:
        rows = [
            [_name(record) + " !" * bool(record["extrapolation"]), *(record[key] for key in headings)]
            for record in records
        ]
        return Table(title, [Column("row", "text"), *map(Column, headings.values())], rows, notes)

    level = f"{100 * wishes.level:g}%"
    notes = [f"The first {level} limits are for the mean, and the second for a single outcome."]
    notes += ["Forecast limits come from the studentized residuals' quantiles."] * (wishes.interval == "empirical")
    notes += ["! Extrapolation: farther out than any fitted row."] * any(record["extrapolation"] for record in records)
    for reason in dict.fromkeys(record["reason"] for record in records if record["reason"]):
        names = [_name(record) for record in records if record["reason"] == reason]
        notes.append(f"In {agree(len(names), 'row', 'rows')} {listing(names, limit=8)}, {reason}.")
    if total_rows > len(records):
        notes.append(
            f"These are the first {len(records):,} of {total_rows:,} rows. For all, add -o FILE.csv or .parquet."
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
