"""The report of a backtest."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from regdiag.commands.backtest.checking import Checked
from regdiag.commands.backtest.screen import backtest_sections
from regdiag.commands.backtest.verdict import conclusion, forecast_verdict, population_verdict
from regdiag.commands.shared.describing import test_fields
from regdiag.commands.shared.gate import Gate
from regdiag.commands.shared.request import Request
from regdiag.commands.shared.workspace import Workspace
from regdiag.diagnostics.result import TestResult
from regdiag.errors import Undefined, UserError
from regdiag.formatting import count, sentence
from regdiag.mentions import option
from regdiag.numerics.distributions import holm
from regdiag.options import TestOptions
from regdiag.prediction.backtest.statistics import FORECAST_TESTS
from regdiag.prediction.backtest.totals import Backtest
from regdiag.records import replace
from regdiag.report import Notice, Report
from regdiag.traits import Trait
from regdiag.verdicts.verdict import Verdict

_BOUNDED = ("mean_error", "rmse", "mae", "r_squared", "coverage", "unscored")


def backtest_report(checked: Checked, request: Request[TestOptions], gate: Gate, workspace: Workspace) -> Report:
    model, new, one_step, dynamic = checked.model, checked.rows, checked.one_step, checked.dynamic
    predictor, alpha, is_dynamic = model.predictor, request.alpha, request.options.dynamic
    backtest, grades, summary = checked.backtest, checked.grades, checked.summary
    warnings = [*model.warnings, *new.warnings, *_row_warnings(one_step, new.name)]
    tests = _tests(backtest, model.opening["model"], alpha, is_dynamic=is_dynamic)
    estimates = {record["term"]: record["estimate"] for record in model.report["coefficients"]}
    fitted_rows, shifts = model.opening["model"]["n"], one_step.population()
    corrected = workspace.for_each_model(alpha)
    forecasts, moved = forecast_verdict(one_step, dynamic, estimates, fitted_rows, corrected)
    population = population_verdict(one_step, shifts, fitted_rows, corrected)
    measures = {name: summary.get(name) for name in _BOUNDED} | (grades.measures if grades else {})
    measures["psi"] = max((shift.psi for shift in shifts if shift.psi >= 0), default=None)
    failures = _failures(gate, [forecasts, population], tests, measures, corrected)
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
        try:
            if is_dynamic or not backtest.n:
                raise Undefined("the errors of a path are not independent" if backtest.n else "there are no outcomes")
            outcome: TestResult | Undefined = TestResult(*test.run(backtest, about))
        except Undefined as reason:
            outcome = reason
        records.append(test_fields(name, test.title, "forecasts", test.null, outcome, alpha))
    run = [record for record in records if not record["skipped"]]
    for record, adjusted in zip(run, holm(np.array([record["p_value"] for record in run], dtype=float)), strict=True):
        record["p_adjusted"] = float(adjusted)
    return records
