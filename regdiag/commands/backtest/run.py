"""`regdiag test` on rows that the fit has not seen."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from regdiag.commands.backtest.new_rows import CheckedRows, rows_to_check
from regdiag.commands.backtest.screen import backtest_sections
from regdiag.commands.backtest.verdict import conclusion, forecast_verdict, population_verdict
from regdiag.commands.predict.model import Model
from regdiag.commands.shared.gate import Gate
from regdiag.commands.shared.grading import Grades
from regdiag.commands.shared.request import Request
from regdiag.commands.shared.workspace import Data, Workspace
from regdiag.errors import Undefined, UserError
from regdiag.language.syntax import fields_in
from regdiag.mentions import option
from regdiag.numerics.distributions import holm
from regdiag.options import TestOptions, comma_list
from regdiag.phrasing import count, sentence
from regdiag.prediction.backtest.holdout import hold_out
from regdiag.prediction.backtest.statistics import FORECAST_TESTS
from regdiag.prediction.backtest.totals import Backtest, run_backtest
from regdiag.report import Notice, Report
from regdiag.sources.frame import Field, Role
from regdiag.traits import Trait
from regdiag.verdicts.verdict import Verdict

_FOR_FITTED_ROWS = ("test", "focus", "hypothesis", "add", "power", "lags", "break_after", "cure")
_BOUNDED = ("mean_error", "rmse", "mae", "r_squared", "coverage", "unscored")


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
    options.refuse([name for name in uses if not uses[name]], "would do nothing in this backtest")
    gate = Gate([word.lower() for word in comma_list(options.fail_on)], ("forecasts", "population"), FORECAST_TESTS)
    if not options.formula:
        model = Model.restored(request, workspace)
        if clusters := tuple(Field(name, Role.GROUP) for name in options.cluster):
            model = model._replace(predictor=replace(model.predictor, clusters=clusters))
    else:
        sample = workspace.load(data, request.model_text(), request.reading, options.chunk_rows)
        if new is None:
            held = hold_out(sample, options.holdout or 0, request.seed)
            model, size = Model.of(held.fitted, request), held.fitted.row_counts.held_out
            rows = CheckedRows("the rows held out", held.blocks(), size, lambda: held.blocks(model.predictor))
            return _report(model, rows, request, gate, workspace)
        model = Model.of(sample, request)
    assert new is not None, "the options see to it"
    return _report(model, rows_to_check(model, new, request, workspace), request, gate, workspace)


def _report(model: Model, new: CheckedRows, request: Request[TestOptions], gate: Gate, workspace: Workspace) -> Report:
    predictor, alpha, is_dynamic = model.predictor, request.alpha, request.options.dynamic
    dynamic = _dynamic_backtest(model, new) if is_dynamic else None
    one_step = run_backtest(predictor, new.blocks, new.size, only_later=new.only_later)
    backtest, warnings = dynamic or one_step, [*model.warnings, *new.warnings, *_row_warnings(one_step, new.name)]
    grades = None
    if backtest.probabilities:
        grades = Grades(backtest.ranking, request.level, model.report["summary"].get("auc"))
    tests = _tests(backtest, model.opening["model"], alpha, is_dynamic=is_dynamic)
    estimates = {record["term"]: record["estimate"] for record in model.report["coefficients"]}
    fitted_rows, shifts = model.opening["model"]["n"], one_step.population()
    forecasts, moved = forecast_verdict(one_step, dynamic, estimates, fitted_rows, alpha, workspace.models)
    population = population_verdict(one_step, shifts, fitted_rows, alpha / workspace.models)
    summary = backtest.summary() | ({key: grades.measures[key] for key in ("auc", "brier")} if grades else {})
    measures = {name: summary.get(name) for name in _BOUNDED} | (grades.measures if grades else {})
    measures["psi"] = max((shift.psi for shift in shifts if shift.psi >= 0), default=None)
    failures = _failures(gate, [forecasts, population], tests, measures, alpha / workspace.models)
    first_time, last_time = [label for _, label in backtest.tally.ends] or (None, None)
    document = {
        **model.opening,
        "coefficients": model.report["coefficients"],
        "level": request.level,
        "interval": predictor.interval,
        "dynamic": is_dynamic,
        "new_data": {"source": new.name, "rows_used": backtest.n, "first_time": first_time, "last_time": last_time},
        "backtest": summary,
        **(grades.fields if grades else {}),
        "population": [shift._asdict() for shift in shifts],
        "tests": tests,
        "assumptions": [
            {
                "name": found.name,
                "status": found.status,
                "finding": found.finding,
                "explained_by": None,
                "next_step": None,
            }
            for found in (forecasts, population)
        ],
        "conclusion": conclusion(one_step, forecasts, population),
        "next_steps": [],
        "gate": gate.fields(failures),
    }
    period = f", {' to '.join(dict.fromkeys([first_time, last_time]))}" if first_time and last_time else ""
    facts = model.facts(f"checked on {backtest.n or backtest.tally.rows:,}{period}")
    sections, appendix = backtest_sections(document, grades)
    report = Report("test", model.opening["model"]["formula"], facts, document, sections, "tests", gate=failures)
    if workspace.wants_figures:
        from regdiag.commands.backtest.figures import backtest_figures

        report = replace(report, figures=backtest_figures(backtest, grades, shifts, list(estimates), moved))
    return replace(report, warnings=list(dict.fromkeys(warnings)), appendix=appendix)


def _dynamic_backtest(model: Model, new: CheckedRows) -> Backtest:
    predictor, dynamic = model.predictor, option("dynamic", True)
    equation = predictor.design.spec.equation
    if not (predictor.history and new.from_the_end):
        raise UserError(f"{dynamic} needs new rows whose times follow those of a fit with {option('time')}.")
    responses = {field.name for field in fields_in(equation.response)}
    lagged = {field.name for field in fields_in(equation.response, *equation.predictors) if field.lag} & responses
    if lagged and not predictor.response_column:
        raise UserError(f"{dynamic} cannot turn this model's forecasts of {equation.response.text} into its own lags.")
    return run_backtest(predictor, new.from_the_end(), new.size, only_later=new.only_later, one_step=False)


def _row_warnings(backtest: Backtest, source: str) -> list[Notice]:
    """An error if there are outcomes, and none can be checked."""
    tally, response = backtest.tally, backtest.predictor.design.spec.equation.response.text
    causes = [f"in {count(rows, 'row')}, {reason}" for reason, rows in (tally.unscored + tally.early).items()]
    if not backtest.n and causes:
        raise UserError(f"No row of {source} can be checked: {'; '.join(causes)}.")
    if not backtest.n:
        return [Notice("no-outcomes", f"No row of {source} has {response}, so only the population is checked.")]
    if tally.without_outcome:
        causes.append(f"in {count(tally.without_outcome, 'row')}, {response} is missing")
    return [Notice("rows-dropped", sentence(f"the backtest left out rows: {'; '.join(causes)}"))] if causes else []


def _failures(
    gate: Gate,
    verdicts: Sequence[Verdict],
    tests: Sequence[Mapping[str, Any]],
    measures: Mapping[str, float | None],
    alpha: float,
) -> str:
    """Why the gate trips. One that could not is an error."""
    forecasts, population = verdicts
    is_blind = "violated" in gate.fail_on or ("caution" in gate.fail_on and population.status == "not_checked")
    if forecasts.status == "not_checked" and is_blind:
        raise UserError(f"{option('fail_on')} cannot trip, as the forecasts could not be checked. {forecasts.finding}")
    p_values = dict.fromkeys(FORECAST_TESTS, "it is for a yes-or-no model")
    p_values |= {test["name"]: test["skipped"] or test["p_value"] for test in tests}
    return gate.reasons_given(verdicts, p_values, alpha, measures)


def _tests(backtest: Backtest, about: Mapping[str, Any], alpha: float, *, is_dynamic: bool) -> list[dict[str, Any]]:
    records: list[dict[str, Any]] = []
    is_binary = backtest.predictor.has(Trait.BINARY) and not backtest.predictor.has(Trait.SHARES)
    for name, test in FORECAST_TESTS.items():
        if test.is_for_probabilities and not is_binary:
            continue
        result, skipped = None, None
        try:
            if is_dynamic or not backtest.n:
                raise Undefined("the errors of a path are not independent" if backtest.n else "there are no outcomes")
            result = test.run(backtest, about)
        except Undefined as reason:
            skipped = str(reason)
        records.append(
            {
                "name": name,
                "title": test.title,
                "assumption": "forecasts",
                "null": test.null,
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
