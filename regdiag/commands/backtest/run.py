"""`regdiag test` on rows that the fit has not seen."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from regdiag.commands.backtest.screen import backtest_sections
from regdiag.commands.backtest.series import own_series
from regdiag.commands.backtest.verdict import SHARE_OF_ALPHA, Coverage, decide_among, finding
from regdiag.commands.predict.run import header_names, new_rows_reader, saved_document
from regdiag.commands.shared.describing import errors_name, model_warnings, opening_fields
from regdiag.commands.shared.gate import Gate
from regdiag.commands.shared.request import Request
from regdiag.commands.shared.workspace import Data, Workspace, name_of
from regdiag.design.blocks import Block
from regdiag.design.missing_codes import refuse_missing_codes
from regdiag.design.sample import Sample
from regdiag.engine.dataset import Dataset
from regdiag.engine.plans import together
from regdiag.errors import Undefined, UserError
from regdiag.estimation.result import estimate
from regdiag.estimation.tables import coefficient_records
from regdiag.figures import Figure
from regdiag.language.syntax import fields_in
from regdiag.mentions import option
from regdiag.numerics.distributions import holm
from regdiag.options import TestOptions, comma_list
from regdiag.phrasing import count, quoted, sentence
from regdiag.prediction.backtest import Backtest, rows_before_and_after, run_backtest
from regdiag.prediction.backtest_statistics import Statistic, bias, chow_forecast, christoffersen, kupiec
from regdiag.prediction.drift import measure_drift
from regdiag.prediction.holdout import hold_out
from regdiag.prediction.predictor import Predictor
from regdiag.prediction.residuals import summarise_residuals
from regdiag.prediction.saving import models_in, restore
from regdiag.report import Notice, Report
from regdiag.sources.frame import Field, Role
from regdiag.verdicts.verdict import Verdict

FORECAST_TESTS = {
    "bias": ("Forecast bias", "the forecast errors have a mean of zero"),
    "chow-forecast": ("Chow's forecast test", "the new rows follow the fitted model"),
    "kupiec": ("Kupiec", "the intervals miss as often as they should"),
    "christoffersen": ("Christoffersen", "a miss is no likelier after a miss"),
}
_FOR_FITTED_ROWS = ("test", "hypothesis", "add", "power", "lags", "break_after", "cure")


class _Model(NamedTuple):
    predictor: Predictor
    opening: dict[str, Any]
    """The report's `data`, `model` and `coefficients`."""
    warnings: Sequence[Notice] = ()


class _NewRows(NamedTuple):
    name: str
    blocks: Dataset[Block]
    size: int
    only_later: bool = False
    """Whether those within the fitted period are left out."""
    warnings: Sequence[Notice] = ()


def run(data: Data, options: TestOptions, workspace: Workspace, new: Data | None = None) -> Report:
    """On `new`, or else on the rows that the options hold out. Without a formula, `data` is a saved fit."""
    request = Request(data, options)
    options.refuse(_FOR_FITTED_ROWS, "is for the fitted rows, and a backtest checks only forecasts")
    uses = {
        "on": options.estimator.reads("on"),
        "skedastic": options.estimator.reads("skedastic"),
        "id": options.formula,
        "seed": options.formula,
    }
    for name, is_used in uses.items():
        if not is_used:
            options.refuse([name], "would do nothing in this backtest")
    gate = Gate([word.lower() for word in comma_list(options.fail_on)], ("forecasts", *FORECAST_TESTS))
    if new == data == "-":
        raise UserError(f"Standard input can feed only one of DATA and {option('new')}.")
    if not options.formula:
        assert new is not None, "the options see to it"
        saved, name = saved_document(data, workspace)
        if models := models_in(saved):
            from regdiag.commands.many.saved import backtest_saved_set

            return backtest_saved_set(request, models, workspace, new)
        model = _restored(saved, name, options.cluster)
    else:
        sample = workspace.load(data, request.model_text(), request.reading, options.chunk_rows)
        if new is None:
            sample, blocks = hold_out(sample, options.holdout or 0, request.seed)
            held = _NewRows("the rows held out", blocks, sample.row_counts.held_out)
            return _report(_fitted(sample, request), held, request, gate, workspace)
        model = _fitted(sample, request)
    return _report(model, _new_rows(model, new, request, workspace), request, gate, workspace)


def _restored(saved: Any, name: str, clusters: Sequence[str]) -> _Model:
    """`clusters`, if there are any, replace those that the fit was saved with."""
    predictor = restore(saved, name)
    if clusters:
        predictor = replace(predictor, clusters=tuple(Field(each, Role.GROUP) for each in clusters))
    return _Model(predictor, {key: saved[key] for key in ("data", "model", "coefficients")})


def _new_rows(model: _Model, new: Data, request: Request[TestOptions], workspace: Workspace) -> _NewRows:
    predictor, design, warnings = model.predictor, model.predictor.design, []
    response = [field.name for field in fields_in(design.spec.equation.response) if not field.lag]
    typed = () if request.options.formula else request.options.cluster
    source = workspace.open(new, list(dict.fromkeys([*response, *header_names(predictor), *typed])), request.reading)
    source = own_series(source, design.spec, model.opening["data"].get("where"), workspace.runner)
    for field in predictor.clusters:
        if source.resolve(field.name) is None:
            lacks = f"{source.name} has no column {quoted(field.name)}"
            if typed:
                raise UserError(f"{lacks}.")
            warnings.append(Notice("cluster-missing", f"{lacks}, so the verdict does not allow for its clusters."))
    rows = replace(new_rows_reader(predictor, request, workspace), observed=True).read(source, [])
    if not request.reading.keeps_lookalikes:
        rows.blocks.run(refuse_missing_codes(design.spec, design.codebook.types, source.name), "Checking values")
    before, after = rows_before_and_after(predictor, rows.blocks)
    if before and predictor.history:
        end = f"{predictor.history.last_label}, where the fitted rows end"
        message = (
            f"{source.name} has {count(before, 'row')} up to {end}. Only the later ones are checked."
            if after
            else f"{source.name} has no row after {end}. If these are the rows fitted, the backtest shows nothing."
        )
        warnings.append(Notice("fitted-period", message))
    only_later = bool(before and after)
    checked = rows.count - before if only_later else rows.count
    return _NewRows(name_of(new), rows.blocks, checked, only_later, [*rows.warnings, *warnings])


def _fitted(sample: Sample, request: Request[TestOptions]) -> _Model:
    estimation = sample.run(estimate(sample, request.estimator), "Fitting")
    summary = summarise_residuals(estimation.fit, also_at=request.level)
    estimates, residuals = sample.run(together(estimation.estimates(), summary), "Estimating errors")
    opening = opening_fields(sample, estimation, estimates)
    predictor = Predictor.of(sample, estimation, estimates, residuals)
    coefficients = coefficient_records(estimates, request.level)
    return _Model(predictor, opening | {"coefficients": coefficients}, model_warnings(sample, estimates))


def _report(model: _Model, new: _NewRows, request: Request[TestOptions], gate: Gate, workspace: Workspace) -> Report:
    predictor, about, level, alpha = model.predictor, model.opening["model"], request.level, request.alpha
    is_empirical = request.options.interval == "empirical"
    backtest = run_backtest(predictor, new.blocks, new.size, level, empirical=is_empirical, only_later=new.only_later)
    left_out = [f"in {count(rows, 'row')}, {reason}" for reason, rows in backtest.left_out.items() if rows]
    if not backtest.n:
        raise UserError(f"No row of {new.name} can be checked: {'; '.join(left_out)}.")
    tests, summary = _tests(backtest, about, level, alpha), backtest.summary()
    p_values = {test["name"]: math.nan if test["skipped"] else test["p_value"] for test in tests}
    inside = summary.get("coverage")
    coverage = None if inside is None else Coverage(level, inside, p_values["kupiec"], p_values["christoffersen"])
    estimates = {each["term"]: each["estimate"] for each in model.opening["coefficients"]}
    terms = list(estimates)[: backtest.sample.regressors.shape[1]]
    drift = measure_drift(predictor, backtest.sample, terms, SHARE_OF_ALPHA * alpha)
    verdict = decide_among(workspace.models, drift, coverage, alpha)
    slopes = {term: value for term, value in estimates.items() if backtest.has_intervals and value == value}
    text = finding(verdict, backtest.n, coverage, slopes)
    if gate.goes_by_verdicts and verdict.status == "not_checked":
        raise UserError(f"{option('fail_on')} cannot trip, as the new rows are too few to judge the model.")
    outcomes = {test["name"]: test["skipped"] or test["p_value"] for test in tests}
    reasons = gate.reasons_given([Verdict("forecasts", verdict.status, text)], outcomes, alpha / workspace.models)
    first_time, last_time = [label for _, label in backtest.ends] or (None, None)
    document = {
        **model.opening,
        "level": level,
        "interval": request.options.interval or "normal",
        "new_data": {"source": new.name, "rows_used": backtest.n, "first_time": first_time, "last_time": last_time},
        "backtest": summary,
        "tests": tests,
        "assumptions": [
            {"name": "forecasts", "status": verdict.status, "finding": text, "explained_by": None, "next_step": None}
        ],
        "conclusion": _CONCLUSIONS[verdict.status],
        "next_steps": [],
        "gate": gate.fields(reasons),
    }
    warnings = [*model.warnings, *new.warnings]
    if left_out:
        warnings.append(Notice("rows-dropped", sentence(f"the backtest left out rows: {'; '.join(left_out)}")))
    figures: Sequence[Figure] = ()
    if workspace.wants_figures:
        from regdiag.commands.backtest.figures import backtest_figures

        figures = backtest_figures(backtest, verdict.slope and terms.index(verdict.slope.term), terms)
    period = f", {' to '.join(dict.fromkeys([first_time, last_time]))}" if first_time and last_time else ""
    facts = [
        f"fitted on {count(about['n'], 'row')}",
        f"checked on {backtest.n:,}{period}",
        errors_name(predictor.covariance),
    ]
    sections = backtest_sections(document)
    return Report(
        "test",
        about["formula"],
        facts,
        document,
        sections,
        "tests",
        list(dict.fromkeys(warnings)),
        figures,
        gate=reasons,
    )


_CONCLUSIONS = {
    "violated": "The model no longer holds on the new rows. Refit it with them, or find what changed.",
    "caution": "The model largely holds on the new rows.",
    "ok": "The model holds on the new rows, as far as they can show.",
    "not_checked": "The new rows are too few to judge the model.",
}


def _tests(backtest: Backtest, about: Mapping[str, Any], level: float, alpha: float) -> list[dict[str, Any]]:
    procedures: list[Callable[[], Statistic]] = [
        lambda: bias(backtest),
        lambda: chow_forecast(backtest, about["method"], about["df_resid"]),
        lambda: kupiec(backtest, level),
        lambda: christoffersen(backtest),
    ]
    records: list[dict[str, Any]] = []
    for (name, (title, null)), procedure in zip(FORECAST_TESTS.items(), procedures, strict=True):
        result, skipped = None, None
        try:
            result = procedure()
        except Undefined as reason:
            skipped = str(reason)
        records.append(
            {
                "name": name,
                "title": title,
                "assumption": "forecasts",
                "null": null,
                "statistic": result and result.value,
                "distribution": result and result.distribution,
                "df": list(result.df) if result else [],
                "p_value": result and result.p_value,
                "p_adjusted": None,
                "reject": result and result.p_value < alpha,
                "details": {},
                "skipped": skipped,
            }
        )
    run = [record for record in records if not record["skipped"]]
    for record, adjusted in zip(run, holm(np.array([record["p_value"] for record in run], dtype=float)), strict=True):
        record["p_adjusted"] = float(adjusted)
    return records
