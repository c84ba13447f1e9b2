"""`regdiag test` on rows that the fit has not seen."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from regdiag.design.blocks import Block
from regdiag.design.sample import Sample
from regdiag.engine.dataset import Dataset
from regdiag.engine.plans import together
from regdiag.errors import Undefined, UserError, did_you_mean
from regdiag.estimation.estimator import estimate
from regdiag.figures import Figure
from regdiag.language.syntax import fields_in
from regdiag.mentions import option
from regdiag.numerics.distributions import holm
from regdiag.options import TestOptions, comma_list
from regdiag.phrasing import count, sentence
from regdiag.prediction.backtest import Backtest, run_backtest
from regdiag.prediction.backtest_statistics import Statistic, bias, chow_forecast, christoffersen, kupiec
from regdiag.prediction.drift import measure_drift
from regdiag.prediction.holdout import hold_out
from regdiag.prediction.predictor import Predictor
from regdiag.prediction.residuals import summarise_residuals
from regdiag.report import Notice, Report
from regdiag.workflows.backtest_screen import backtest_sections
from regdiag.workflows.backtest_verdict import SHARE_OF_ALPHA, Coverage, decide, finding
from regdiag.workflows.describing import coefficient_records, errors_name, model_warnings, opening_fields
from regdiag.workflows.predict import header_names, new_rows_reader, saved_fit
from regdiag.workflows.request import Request
from regdiag.workflows.workspace import Data, Workspace, name_of

_TESTS = {
    "bias": ("Forecast bias", "the forecast errors have a mean of zero"),
    "chow-forecast": ("Chow's forecast test", "the new rows follow the fitted model"),
    "kupiec": ("Kupiec", "the intervals miss as often as they should"),
    "christoffersen": ("Christoffersen", "a miss is no likelier after a miss"),
}
_GATE_WORDS = ("violated", "caution", "forecasts", *_TESTS)
_FOR_FITTED_ROWS = ("test", "hypothesis", "add", "power", "lags", "break_after", "cure")


class _Model(NamedTuple):
    predictor: Predictor
    opening: dict[str, Any]
    """The report's `data`, `model` and `coefficients`."""
    warnings: Sequence[Notice] = ()


def run(data: Data, options: TestOptions, workspace: Workspace, new: Data | None = None) -> Report:
    """On `new`, or else on the rows that the options hold out. Without a formula, `data` is a saved fit."""
    request, fail_on = Request(data, options), [word.lower() for word in comma_list(options.fail_on)]
    options.refuse(_FOR_FITTED_ROWS, "is for the fitted rows, and a backtest checks only forecasts")
    for name, is_used in {"on": options.is_curve_in_a_column, "skedastic": options.fgls}.items():
        if not is_used:
            options.refuse([name], "would do nothing in this backtest")
    if unknown := [word for word in fail_on if word not in _GATE_WORDS]:
        raise UserError(
            f"{option('fail_on')}: a backtest has no '{unknown[0]}'.{did_you_mean(unknown[0], _GATE_WORDS)}"
        )
    if new == data == "-":
        raise UserError(f"Standard input can feed only one of DATA and {option('new')}.")
    sample = (
        workspace.load(data, request.model_text(), request.reading, options.chunk_rows) if options.formula else None
    )
    if new is None:
        assert sample, "the options see to it"
        sample, blocks = hold_out(sample, options.holdout or 0, request.seed)
        return _report(
            _fitted(sample, request),
            blocks,
            sample.row_counts.held_out,
            "the rows held out",
            request,
            fail_on,
            workspace,
        )
    if sample:
        model = _fitted(sample, request)
    else:
        saved, predictor = saved_fit(data, workspace)
        model = _Model(predictor, {key: saved[key] for key in ("data", "model", "coefficients")})
    response = [field.name for field in fields_in(model.predictor.design.spec.equation.response) if not field.lag]
    source = workspace.open(new, list(dict.fromkeys([*response, *header_names(model.predictor)])), request.reading)
    rows = replace(new_rows_reader(model.predictor, request, workspace), observed=True).read(source, [])
    model = model._replace(warnings=[*model.warnings, *rows.warnings])
    return _report(model, rows.blocks, rows.count, name_of(new), request, fail_on, workspace)


def _fitted(sample: Sample, request: Request[TestOptions]) -> _Model:
    estimation = sample.run(estimate(sample, request.estimator), "Fitting")
    summary = summarise_residuals(estimation.fit, also_at=request.level)
    estimates, residuals = sample.run(together(estimation.estimates(), summary), "Estimating errors")
    opening = opening_fields(sample, estimation.method, estimates)
    predictor = Predictor.of(sample.design, estimates, residuals).continuing(sample, estimation)
    coefficients = coefficient_records(estimates, request.level)
    return _Model(predictor, opening | {"coefficients": coefficients}, model_warnings(sample, estimates))


def _report(
    model: _Model,
    blocks: Dataset[Block],
    rows: int,
    name: str,
    request: Request[TestOptions],
    fail_on: Sequence[str],
    workspace: Workspace,
) -> Report:
    predictor, about, level, alpha = model.predictor, model.opening["model"], request.level, request.alpha
    backtest = run_backtest(predictor, blocks, rows, level, empirical=request.options.interval == "empirical")
    left_out = [f"in {count(rows, 'row')}, {reason}" for reason, rows in backtest.left_out.items() if rows]
    if not backtest.n:
        raise UserError(f"No row of {name} can be checked: {'; '.join(left_out)}.")
    tests, summary = _tests(backtest, about, level, alpha), backtest.summary()
    p_values = {test["name"]: math.nan if test["skipped"] else test["p_value"] for test in tests}
    inside = summary.get("coverage")
    coverage = None if inside is None else Coverage(level, inside, p_values["kupiec"], p_values["christoffersen"])
    estimates = {each["term"]: each["estimate"] for each in model.opening["coefficients"]}
    terms = list(estimates)[: backtest.sample.regressors.shape[1]]
    verdict = decide(measure_drift(predictor, backtest.sample, terms, SHARE_OF_ALPHA * alpha), coverage, alpha)
    slopes = {term: value for term, value in estimates.items() if backtest.has_intervals and value == value}
    text = finding(verdict, backtest.n, coverage, slopes)
    gate = _gate(fail_on, verdict.status, tests)
    document = {
        **model.opening,
        "level": level,
        "interval": request.options.interval or "normal",
        "backtest": summary,
        "tests": tests,
        "assumptions": [
            {"name": "forecasts", "status": verdict.status, "finding": text, "explained_by": None, "next_step": None}
        ],
        "conclusion": _CONCLUSIONS[verdict.status],
        "next_steps": [],
        "gate": {"fail_on": list(fail_on), "tripped": bool(gate)},
    }
    warnings = list(model.warnings)
    if left_out:
        warnings.append(Notice("rows-dropped", sentence(f"the backtest left out rows: {'; '.join(left_out)}")))
    figures: Sequence[Figure] = ()
    if workspace.wants_figures:
        from regdiag.workflows.figures.backtest import backtest_figures

        figures = backtest_figures(backtest, verdict.slope and terms.index(verdict.slope.term), terms)
    facts = [f"fitted on {count(about['n'], 'row')}", f"checked on {backtest.n:,}", errors_name(predictor.covariance)]
    sections = backtest_sections(document)
    return Report(
        "test", about["formula"], facts, document, sections, "tests", list(dict.fromkeys(warnings)), figures, gate=gate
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
    for (name, (title, null)), procedure in zip(_TESTS.items(), procedures, strict=True):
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


def _gate(fail_on: Sequence[str], status: str, tests: Sequence[Mapping[str, Any]]) -> str:
    """Why it trips, or nothing. A gate that could not trip is an error."""
    named = [test for test in tests if test["name"] in fail_on]
    for test in named:
        if test["skipped"]:
            raise UserError(f"{option('fail_on')} names {test['name']}, which could not be run: {test['skipped']}.")
    is_gated = any(word not in _TESTS for word in fail_on)
    if is_gated and status == "not_checked":
        raise UserError(f"{option('fail_on')} cannot trip, as the new rows are too few to judge the model.")
    trips = is_gated and (status == "violated" or status == "caution" in fail_on)
    reasons = [f"forecasts: {status}"] if trips else []
    return "; ".join(reasons + [f"{test['name']} rejects" for test in named if test["reject"]])
