"""`regdiag test`."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import asdict

from regdiag.commands.shared.describing import heading_facts, model_warnings, opening_fields, test_fields
from regdiag.commands.shared.gate import Gate
from regdiag.commands.shared.grading import grade_fitted_rows
from regdiag.commands.shared.request import Request
from regdiag.commands.shared.workspace import Data, Workspace
from regdiag.commands.test.examining import Examination, examine
from regdiag.commands.test.next_steps import command_for, next_options, own_options, settings_of
from regdiag.commands.test.screen import collinearity_tables, cure_sections, test_sections
from regdiag.design.lookup import labels_of
from regdiag.design.parsed_formula import ParsedFormula
from regdiag.diagnostics.battery import TestOutcome, TestSettings, choose_tests
from regdiag.diagnostics.collinearity import has_f_without_t
from regdiag.diagnostics.diagnostic import Diagnostic
from regdiag.errors import Undefined, UserError
from regdiag.estimation.tables import coefficient_records
from regdiag.figures import Figure
from regdiag.formatting import listing
from regdiag.influence.measures import cooks_distances
from regdiag.mentions import option
from regdiag.options import TestOptions, comma_list
from regdiag.records import replace
from regdiag.report import Notice, Report
from regdiag.robustness.parts import Robustness, robustness_of
from regdiag.verdicts.case import Case
from regdiag.verdicts.judging import describe
from regdiag.verdicts.verdict import Verdict


def run(data: Data, options: TestOptions, workspace: Workspace, new: Data | None = None) -> Report:
    options.check_new_rows(has_new=new is not None)
    if new is not None or options.holdout is not None:
        from regdiag.commands.backtest import run as backtest

        return backtest.run(data, options, workspace, new)
    gate = Gate([word.lower() for word in comma_list(options.fail_on)])
    request = Request(data, options)
    _choose(request, gate)  # so that a slip of typing is reported before the data are read
    source = workspace.open(data, ParsedFormula(request.model_text(added=options.add)).header_names, request.reading)

    def examined(options: TestOptions) -> Examination:
        alpha = workspace.for_each_model(request.alpha)
        return examine(source, workspace.runner, options, alpha, *_choose(Request(data, options), gate))

    found = examined(options)
    if not options.cure:
        return _report(request, found, gate, workspace)
    first, cured = found, options
    if first.judgement.cured:
        cured = next_options(first.case, first.judgement.cured)
        if options.hypothesis and not cured.hypothesis:
            cures = listing([step.change.label for step in first.judgement.steps])
            raise UserError(
                f"With {cures}, the coefficients in {option('hypothesis')} change their names or meanings. Run "
                f"{option('cure', True)} without it, and then state it for the cured model."
            )
        found = examined(cured)
    report = _report(Request(data, cured), found, gate, workspace)
    records = [
        {
            "step": place,
            "assumption": step.check.assumption,
            "command": command_for(data, next_options(first.case, step.after)),
            "finding": describe(step),
        }
        for place, step in enumerate(first.judgement.steps, 1)
    ]
    document = {**report.document, "cure": records, "cured_effects": _effect_records(first)}
    return replace(
        report, document=document, sections=[*cure_sections(first, command_for(data, cured)), *report.sections]
    )


def _choose(request: Request[TestOptions], gate: Gate) -> tuple[list[Diagnostic], TestSettings, Sequence[str] | None]:
    """The tests, their settings, and the assumptions to judge: None for all."""
    options = request.options
    settings = settings_of(options, gate.tests)
    diagnostics = choose_tests(settings, own_options(options), options.shared, request.model_text())
    is_battery = "all" in map(str.lower, settings.tests) or not (settings.tests or options.hypothesis or options.add)
    asked = [*(test.assumption for test in diagnostics), *gate.assumptions, "influence", "collinearity"]
    return diagnostics, settings, None if is_battery or options.cure or options.focus else asked


def _report(request: Request[TestOptions], found: Examination, gate: Gate, workspace: Workspace) -> Report:
    case, judgement = found.case, found.judgement
    sample, estimates, collinear = case.sample, case.estimates, case.residuals.collinearity
    grades = grade_fitted_rows(sample, found.model)
    alpha = workspace.for_each_model(request.alpha)
    reasons = gate.reasons(judgement.verdicts, found.outcomes, alpha, grades.measures if grades else None)
    cured = judgement.cured and next_options(case, judgement.cured)
    is_sound = not any(verdict.status == "violated" for verdict in judgement.verdicts)
    next_steps = (
        [command_for(request.data, cured)] if cured else [request.suggest("fit", **judgement.safer_errors)] * is_sound
    )
    robustness = robustness_of(case, request.alpha, request.seed, workspace.models)
    document = {
        **opening_fields(sample, case.estimation, estimates),
        "effects": _effect_records(found, robustness),
        "coefficients": coefficient_records(estimates, request.level),
        "tests": [test_record(outcome, request.alpha) for outcome in found.outcomes],
        "collinearity": {
            "terms": [{"term": term.term, "vif": term.vif, "df": term.df} for term in collinear.terms],
            "condition_number": collinear.condition_number,
            "dependencies": [
                {"condition_index": near.condition_index, "proportions": near.proportions}
                for near in collinear.dependencies
            ],
            "f_without_t": has_f_without_t(estimates, request.alpha),
        },
        "influence": _worst_row(case),
        "assumptions": [_verdict_record(verdict, request.data, case) for verdict in judgement.verdicts],
        "conclusion": judgement.conclusion,
        "next_steps": next_steps,
        "gate": gate.fields(reasons),
    }
    figures: Sequence[Figure] = ()
    figures_note = ""
    if workspace.wants_figures:
        from regdiag.commands.test.effect_figures import effect_figures
        from regdiag.commands.test.figures import test_figures

        figures, figures_note = test_figures(case.residuals.sample, found, request.seed)
        figures = [*effect_figures(case, judgement.effects, robustness), *figures] if robustness else figures
    facts = heading_facts(sample, case.estimation, estimates)
    warnings = [*model_warnings(sample, estimates), *gate.warnings(judgement.verdicts, found.outcomes)]
    if cured and request.options.hypothesis and not cured.hypothesis:
        message = (
            f"The next step leaves out {option('hypothesis')}, since its cure renames or redefines its coefficients."
        )
        warnings.append(Notice("hypothesis-left-out", message))
    sections = test_sections(found, request.options, robustness, next_steps, request.alpha)
    report = Report(
        "test", request.options.formula, facts, document, sections, "tests", warnings, figures, figures_note
    )
    report = replace(report, gate=reasons, appendix=collinearity_tables(collinear, judgement.verdicts))
    if not grades:
        return report
    graded = grades.added_to(report, wants_figures=workspace.wants_figures)
    is_about_an_effect = request.options.focus and not request.options.test
    return replace(graded, sections=sections) if is_about_an_effect else graded


def _effect_records(found: Examination, robustness: Sequence[Robustness] = ()) -> list[dict[str, Any]]:
    further = {parts.term: {"robustness": parts.record(found.case)} for parts in robustness}
    return [asdict(effect) | further.get(effect.term, {}) for effect in found.judgement.effects]


def _worst_row(case: Case) -> dict[str, Any]:
    if not (worst := case.residuals.outlying.worst):
        return dict.fromkeys(("max_cooks_distance", "row", "id"))
    distance = float(cooks_distances(case.residuals.estimation.fit, worst)[0])
    return {"max_cooks_distance": distance, "row": int(worst.frame.rows[0]), "id": labels_of(case.spec, worst.frame)[0]}


def _verdict_record(verdict: Verdict, data: Data, given: Case) -> dict[str, Any]:
    return {
        "name": verdict.name,
        "status": verdict.status,
        "finding": verdict.finding,
        "explained_by": verdict.explained_by,
        "next_step": verdict.cured and command_for(data, next_options(given, verdict.cured)),
    }


def test_record(outcome: TestOutcome, alpha: float) -> dict[str, Any]:
    diagnostic, result = outcome.diagnostic, outcome.result
    named = diagnostic.name, diagnostic.title, diagnostic.assumption or None, diagnostic.null
    return test_fields(*named, result or Undefined(outcome.skipped or ""), alpha) | {
        "p_adjusted": outcome.p_adjusted,
        "reject": outcome.rejects(alpha) if result and result.p_value >= 0 else None,
    }
