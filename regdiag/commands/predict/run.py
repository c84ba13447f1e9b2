"""`regdiag predict`."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from regdiag.commands.predict.model import Model, reading_after
from regdiag.commands.predict.screen import prediction_tables
from regdiag.commands.shared.request import Request
from regdiag.commands.shared.workspace import Data, Workspace
from regdiag.design.blocks import Block
from regdiag.design.parsed_formula import ParsedFormula
from regdiag.design.sample import Sample, prepare
from regdiag.engine.plans import scan, together, total
from regdiag.errors import UserError
from regdiag.figures import Figure
from regdiag.formatting import agree, count
from regdiag.mentions import option
from regdiag.numerics.arrow import from_numpy, texts
from regdiag.options import PredictOptions
from regdiag.prediction.new_rows import NewRows
from regdiag.prediction.predictor import Predictions
from regdiag.prediction.typed_rows import parse_at
from regdiag.records import replace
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
    if not (workspace.wants_figures or options.estimator.reads("on")):
        options.refuse(["on"], f"would do nothing without a plot{f' or {_MODEL}' if options.formula else ''}")
    if options.formula:
        model = Model.of(_load(request, workspace), request, exact_tails=options.interval == "empirical")
    else:
        model = Model.restored(request, workspace)
    return _report(model, _new_rows(model, request, new, workspace), request, workspace)


def _load(request: Request[PredictOptions], workspace: Workspace) -> Sample:
    """`on` may only choose the plot's axis, and `id` may be a column of the new rows alone."""
    model_text = request.model_text() if request.options.estimator.reads("on") else request.model_text(on=None)
    parsed = ParsedFormula(replace(model_text, id=None))
    source = workspace.open(request.data, parsed.header_names, request.reading)
    if model_text.id and source.resolve(model_text.id) is not None:
        parsed = ParsedFormula(model_text)
    return prepare(parsed, source, workspace.runner, request.options.chunk_rows)


def _report(model: Model, new: NewRows, request: Request[PredictOptions], workspace: Workspace) -> Report:
    predictor = model.predictor
    names, shown = new.names, _MOST_ROWS_SHOWN if workspace.wants_sections or workspace.wants_figures else 0

    def predictions(block: Block) -> Predictions:
        return block.remember("predictions", lambda: predictor.predict(block))

    def batch(block: Block) -> pa.RecordBatch:
        return _batch(block, predictions(block), names)

    def first_records(block: Block) -> list[dict[str, Any]]:
        wanted = shown - int(block.positions[0])
        return list(batch(block).slice(0, wanted).to_pylist()) if wanted > 0 else []

    troubles, records = new.blocks.run(
        together(total(lambda block: _troubles(predictions(block))), scan(first_records, list.__add__)), "Predicting"
    )
    if request.options.at and max(map(len, request.options.at)) <= _LONGEST_AT_SHOWN:
        records = [{**record, "id": record.get("id") or request.options.at[record["row"] - 1]} for record in records]
    figures: Sequence[Figure] = ()
    figures_note = ""
    if workspace.wants_figures:
        from regdiag.commands.predict.figures import predict_figures

        figures, figures_note = predict_figures(predictor, new, records, model.fitted, request.options.on, request.seed)
    return Report(
        "predict",
        model.opening["model"]["formula"],
        model.facts(),
        {**model.opening, "level": request.level, "interval": predictor.interval},
        prediction_tables(records, new.count, predictor) if records else [],
        LazyTable("predictions", lambda: new.blocks.stream(batch, "Writing predictions")),
        list(dict.fromkeys([*model.warnings, *new.warnings, *_comma_warnings(request), *_warnings(troubles)])),
        figures,
        figures_note,
    )


def _new_rows(model: Model, request: Request[PredictOptions], new: Data | None, workspace: Workspace) -> NewRows:
    options, model_text = request.options, model.predictor.design.spec.model_text
    labels = [name for name in (options.id, model_text.id, model_text.time) if name]
    reader, reading = model.reader(request, workspace), reading_after(model.predictor.reading, request.reading)
    if options.ahead:
        return reader.ahead(options.ahead, options.id)
    if options.by:
        reader = replace(reader, group=Field(options.by, Role.GROUP))
    if new is None:
        names = [*labels, *filter(None, [model_text.unit, options.by])]
        rows = [parse_at(text, model.predictor, names) for text in options.at]
        return reader.read(typed_source(option("at"), rows, reading), labels)
    names_fitted_rows = model.fitted and model_text.id
    names = [*model.header_names, *filter(None, [None if names_fitted_rows else options.id, options.by])]
    return reader.read(workspace.open(new, list(dict.fromkeys(names)), reading), labels)


def _batch(block: Block, predictions: Predictions, names: Mapping[str, Field]) -> pa.RecordBatch:
    gaps = predictions.gaps
    columns = {
        "row": from_numpy(block.frame.rows),
        **{key: block.frame.columns[field] for key, field in names.items()},
        **{name: from_numpy(values, ~np.isfinite(values)) for name, values in predictions.numbers.items()},
        **({} if predictions.is_new_level is None else {"new_level": from_numpy(predictions.is_new_level)}),
        "extrapolation": from_numpy(predictions.extrapolation, np.isnan(predictions.numbers["prediction"])),
        "reason": texts(gaps.reasons).take(from_numpy(gaps.codes, gaps.codes < 0)),
    }
    return pa.RecordBatch.from_arrays(list(columns.values()), names=list(columns))


def _troubles(predictions: Predictions) -> Counter[str]:
    """Rows by reason; under the empty one, those that are extrapolated."""
    far = predictions.extrapolation & ~np.isnan(predictions.numbers["prediction"])
    return Counter({"": int(far.sum())}) + predictions.gaps.counts()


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
