"""`regdiag test`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from regdiag.commands.shared.describing import heading_facts, model_warnings, opening_fields
from regdiag.commands.shared.gate import Gate
from regdiag.commands.shared.request import Request
from regdiag.commands.shared.workspace import Data, Workspace
from regdiag.commands.test.examining import Examination, Examiner
from regdiag.commands.test.next_steps import command_for, own_options, settings_of, still_valid
from regdiag.commands.test.screen import cure_sections, describe_step, test_sections
from regdiag.design.parsed_formula import ParsedFormula
from regdiag.design.sample import Sample, prepare
from regdiag.diagnostics.battery import TestOutcome, TestSettings, choose_tests
from regdiag.diagnostics.collinearity import has_f_without_t
from regdiag.diagnostics.diagnostic import Diagnostic
from regdiag.errors import UserError
from regdiag.estimation.tables import coefficient_records
from regdiag.figures import Figure
from regdiag.mentions import option
from regdiag.options import ModelOptions, TestOptions, comma_list
from regdiag.phrasing import listing
from regdiag.report import Notice, Report
from regdiag.verdicts.search import Step
from regdiag.verdicts.verdict import Verdict

_MOST_ROUNDS = 4


@dataclass(frozen=True)
class _Tested:
    request: Request[TestOptions]
    sample: Sample
    found: Examination


def run(data: Data, options: TestOptions, workspace: Workspace, new: Data | None = None) -> Report:
    options.check_new_rows(has_new=new is not None)
    if new is not None or options.holdout is not None:
        from regdiag.commands.backtest import run as backtest

        return backtest.run(data, options, workspace, new)
    gate = Gate([word.lower() for word in comma_list(options.fail_on)])
    request = Request(data, options)
    _choose(request, gate)  # so that a slip of typing is reported before the data are read
    source = workspace.open(data, ParsedFormula(request.model_text(added=options.add)).header_names, request.reading)

    def load(changed: ModelOptions) -> tuple[Request[Any], Sample]:
        request = Request(data, changed)
        parsed = ParsedFormula(request.model_text(added=options.add))
        return request, prepare(parsed, source, workspace.runner, options.chunk_rows, examines_rows=True)

    examiner = Examiner(load, source, workspace.models)

    def tested(options: TestOptions) -> _Tested:
        request, sample = load(options)
        return _Tested(request, sample, examiner.examine(request, sample, *_choose(request, gate)))

    last, steps = tested(options), list[Step]()
    for _ in range(_MOST_ROUNDS if options.cure else 0):
        if cured := last.found.judgement.cured:
            steps += last.found.judgement.steps
            cured = still_valid(cured, last.found)
            if options.hypothesis and not cured.hypothesis:
                cures = listing([step.cure.label for step in last.found.judgement.steps])
                raise UserError(
                    f"With {cures}, the coefficients in {option('hypothesis')} change their names or meanings. Run "
                    f"{option('cure', True)} without it, and then state it for the cured model."
                )
            last = tested(cured)
    report = _report(last, gate, workspace)
    if not options.cure:
        return report
    path = [(step, command_for(data, step.after.model.options)) for step in steps]
    records = [
        {
            "step": place,
            "assumption": step.cure.assumption,
            "command": command,
            "finding": describe_step(step, request.alpha),
        }
        for place, (step, command) in enumerate(path, 1)
    ]
    sections = [*cure_sections(options.formula, steps, path[-1][1] if path else "", request.alpha), *report.sections]
    return replace(report, document={**report.document, "cure": records}, sections=sections)


def _choose(request: Request[TestOptions], gate: Gate) -> tuple[list[Diagnostic], TestSettings, Sequence[str] | None]:
    """The tests, their settings, and the assumptions to judge: None for all."""
    options = request.options
    settings = settings_of(options, gate.tests)
    diagnostics = choose_tests(settings, own_options(options), options.shared, request.model_text())
    is_battery = "all" in map(str.lower, settings.tests) or not (settings.tests or options.hypothesis or options.add)
    asked = [*(each.assumption for each in diagnostics), *gate.assumptions, "influence", "collinearity"]
    return diagnostics, settings, None if is_battery or options.cure else asked


def _report(tested: _Tested, gate: Gate, workspace: Workspace) -> Report:
    request, sample, found = tested.request, tested.sample, tested.found
    estimates, collinear, worst = found.estimates, found.collinearity, found.influence.worst
    reasons = gate.reasons(found.judgement.verdicts, found.outcomes, request.alpha / workspace.models)
    next_steps = _next_steps(tested)
    document = {
        **opening_fields(sample, found.estimation, estimates),
        "coefficients": coefficient_records(estimates, request.level),
        "tests": [test_record(outcome, request.alpha) for outcome in found.outcomes],
        "collinearity": {
            "terms": [{"term": each.term, "vif": each.vif, "df": each.df} for each in collinear.terms],
            "condition_number": collinear.condition_number,
            "dependencies": [
                {"condition_index": each.condition_index, "proportions": each.proportions}
                for each in collinear.dependencies
            ],
            "f_without_t": has_f_without_t(estimates, request.alpha),
        },
        "influence": {
            "max_cooks_distance": worst and worst.cooks_distance,
            "row": worst and worst.number,
            "id": worst and worst.label,
        },
        "assumptions": [_verdict_record(verdict, tested) for verdict in found.judgement.verdicts],
        "conclusion": found.judgement.conclusion,
        "next_steps": next_steps,
        "gate": gate.fields(reasons),
    }
    figures: Sequence[Figure] = ()
    figures_note = ""
    if workspace.wants_figures:
        from regdiag.commands.test.figures import test_figures

        figures, figures_note = test_figures(found.sample, found, request.seed)
    facts = heading_facts(sample, found.estimation, estimates)
    warnings = [*model_warnings(sample, estimates), *gate.warnings(found.judgement.verdicts, found.outcomes)]
    if (cured := found.judgement.cured) and request.options.hypothesis and not still_valid(cured, found).hypothesis:
        message = (
            f"The next step leaves out {option('hypothesis')}, since its cure renames or redefines its coefficients."
        )
        warnings.append(Notice("hypothesis-left-out", message))
    sections = test_sections(found, next_steps, request.alpha)
    return Report(
        "test",
        request.options.formula,
        facts,
        document,
        sections,
        "tests",
        warnings,
        figures,
        figures_note,
        gate=reasons,
    )


def _next_steps(tested: _Tested) -> list[str]:
    """Where something is violated and no cure is known, there is none."""
    found = tested.found.judgement
    if found.cured:
        return [command_for(tested.request.data, still_valid(found.cured, tested.found))]
    return [] if any(each.status == "violated" for each in found.verdicts) else [tested.request.suggest("fit")]


def _verdict_record(verdict: Verdict, tested: _Tested) -> dict[str, Any]:
    return {
        "name": verdict.name,
        "status": verdict.status,
        "finding": verdict.finding,
        "explained_by": verdict.explained_by,
        "next_step": verdict.cured and command_for(tested.request.data, still_valid(verdict.cured, tested.found)),
    }


def test_record(outcome: TestOutcome, alpha: float) -> dict[str, Any]:
    diagnostic, result = outcome.diagnostic, outcome.result
    return {
        "name": diagnostic.name,
        "title": diagnostic.title,
        "assumption": diagnostic.assumption or None,
        "null": diagnostic.null,
        "statistic": result and result.statistic,
        "distribution": result and result.distribution,
        "df": list(result.df) if result else [],
        "p_value": result and result.p_value,
        "p_adjusted": outcome.p_adjusted,
        "reject": outcome.rejects(alpha) if result and result.p_value >= 0 else None,
        "details": result.details if result else {},
        "skipped": outcome.skipped,
    }
