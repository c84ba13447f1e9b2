"""`regdiag test`."""

from collections.abc import Sequence
from typing import Any

from regdiag.diagnostics.battery import Battery, TestOutcome, choose_tests
from regdiag.diagnostics.catalogue import Diagnostic
from regdiag.diagnostics.collinearity import Collinearity, has_f_without_t
from regdiag.errors import UserError
from regdiag.estimation.estimator import estimate
from regdiag.mentions import option
from regdiag.options import TestOptions, comma_list
from regdiag.phrasing import agree, listing, number, p_clause, percent
from regdiag.report import (
    Cell,
    Column,
    Figure,
    Finding,
    Findings,
    Notice,
    Paragraph,
    Report,
    Section,
    Snippet,
    Table,
    Verdict,
)
from regdiag.workflows.describing import coefficient_records, heading_facts, model_warnings, opening_fields
from regdiag.workflows.examining import Examination, examine
from regdiag.workflows.request import Request
from regdiag.workflows.workspace import Data, Workspace

_STATUS_ORDER = ("violated", "caution", "ok", "not_checked")
_SHOWING_ORDER = ("influence", "form", "stability", "independence", "variance", "collinearity", "normality")
_CURING_ORDER = ("form", "stability", "independence", "variance", "influence", "collinearity", "normality")
_MOST_VIFS_SHOWN = 10


def run(data: Data, options: TestOptions, workspace: Workspace) -> Report:
    request = Request(data, options)
    battery = Battery(
        comma_list(options.test),
        comma_list(options.fail_on),
        options.hypothesis,
        options.power,
        options.lags,
        options.break_after,
    )
    diagnostics = _diagnostics(options, battery)
    sample = workspace.load(data, request.spec(added=options.add), request.reading, options.chunk_rows)
    estimation = sample.run(estimate(sample, request.estimator), "Fitting")
    found = examine(sample, estimation, request, diagnostics, battery)
    estimates, collinear, influence = found.estimates, found.collinearity, found.influence
    document = {
        **opening_fields(sample, estimation.method, estimates),
        "coefficients": coefficient_records(estimates, request.level),
        "tests": [_test_record(outcome, request.alpha) for outcome in found.outcomes],
        "collinearity": {
            "terms": [{"term": each.term, "vif": each.vif, "df": each.df} for each in collinear.terms],
            "condition_number": collinear.condition_number,
            "dependencies": [
                {"condition_index": each.condition_index, "proportions": each.proportions}
                for each in collinear.dependencies
            ],
            "f_without_t": has_f_without_t(estimates, request.alpha),
        },
        "influence": {"max_cooks_distance": influence.max_cooks_distance, "row": influence.row, "id": influence.label},
        "assumptions": [vars(verdict) for verdict in found.verdicts],
        "conclusion": found.conclusion,
    }
    gate = _gate(found, battery, request.alpha)
    figures: Sequence[Figure] = ()
    figures_note = ""
    if workspace.wants_figures:
        from regdiag.workflows.figures.test import test_figures

        figures, figures_note = test_figures(sample, found, request.seed)
    facts, warnings = heading_facts(sample, estimation.method, estimates), model_warnings(sample, estimates)
    warnings += _gate_warnings(found, battery)
    sections = _sections(found, request.alpha, bool(request.options.time))
    return Report(
        "test", request.options.formula, facts, document, sections, "tests", warnings, figures, figures_note, gate=gate
    )


def _diagnostics(options: TestOptions, battery: Battery) -> list[Diagnostic]:
    given = [
        name for name in ("hypothesis", "power", "lags", "break_after", "add", "on", "skedastic") if options.has(name)
    ]
    return choose_tests(battery, given, options.shared, bool(options.time))


def _test_record(outcome: TestOutcome, alpha: float) -> dict[str, Any]:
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
        "reject": result and outcome.rejects(alpha),
        "details": result.details if result else {},
        "skipped": outcome.skipped,
    }


def _gate(found: Examination, battery: Battery, alpha: float) -> str:
    named = [outcome for outcome in found.outcomes if outcome.diagnostic.name in battery.gate_tests]
    for outcome in named:
        if outcome.skipped:
            raise UserError(
                f"{option('fail_on')} names {outcome.diagnostic.name}, which could not be run: {outcome.skipped}."
            )
    words = [word.lower() for word in battery.fail_on]
    statuses = ["violated", "caution"] if "caution" in words else ["violated"] * ("violated" in words)
    reasons = [f"{verdict.name}: {verdict.status}" for verdict in found.verdicts if verdict.status in statuses]
    return "; ".join(reasons + [f"{outcome.diagnostic.name} rejects" for outcome in named if outcome.rejects(alpha)])


def _gate_warnings(found: Examination, battery: Battery) -> list[Notice]:
    """What a gate on the verdicts lets through unseen."""
    if len(battery.gate_tests) == len(battery.fail_on):
        return []
    tried = {outcome.diagnostic.assumption for outcome in found.outcomes}
    unchecked = [each.name for each in found.verdicts if each.name in tried and each.status == "not_checked"]
    stated = [each.diagnostic.name for each in found.outcomes if not each.diagnostic.assumption]
    messages = [f"{option('fail_on')} cannot trip on {listing(unchecked)}, which could not be checked."] * bool(
        unchecked
    )
    messages += [
        f"No verdict rests on the {name} test. To fail on it, add {option('fail_on')} {name}."
        for name in stated
        if name not in battery.gate_tests
    ]
    return [Notice("gate-incomplete", message) for message in messages]


def _sections(found: Examination, alpha: float, has_time: bool) -> list[Section]:
    tested = {outcome.diagnostic.assumption for outcome in found.outcomes}
    is_battery = {"form", "variance"} <= tested
    unremarkable = ("not_checked",) if is_battery else ("not_checked", "ok")
    shown = [each for each in found.verdicts if each.name in tested or each.status not in unremarkable]
    shown.sort(key=lambda each: (_STATUS_ORDER.index(each.status), _SHOWING_ORDER.index(each.name)))
    sections: list[Section] = [
        _stated(outcome, alpha) for outcome in found.outcomes if not outcome.diagnostic.assumption
    ]
    if shown:
        sections.append(Findings([Finding(each.status, each.name, each.finding) for each in shown]))
    untested = [name for name in ("independence", "stability") if is_battery and name not in tested]
    unordered = [f"To check {listing(untested)}, add {option('time', placeholder='COLUMN')}."] * bool(
        untested and not has_time
    )
    sections.append(_tests_table(found.outcomes, unordered))
    if any(each.name == "collinearity" and each.status == "caution" for each in shown):
        sections.append(_collinearity_table(found.collinearity))
    if is_battery:
        sections.append(Paragraph(found.conclusion))
    return sections + _next_steps(shown)


def _stated(outcome: TestOutcome, alpha: float) -> Paragraph:
    result = outcome.result
    if result is None:
        return Paragraph(f"{outcome.diagnostic.title} cannot be computed: {outcome.skipped}.")
    evidence = f"{result.equation}, {p_clause(result.p_value)}"
    if "hypothesis" in result.details:
        verdict = "reject" if outcome.rejects(alpha) else "do not reject"
        return Paragraph(
            f"The data {verdict} {result.details['hypothesis']} at the {100 * alpha:g}% level: {evidence}."
        )
    verdict = "improves" if outcome.rejects(alpha) else "does not significantly improve"
    share = percent(result.details["explained"])
    return Paragraph(
        f"Adding {result.details['terms']} {verdict} the fit: {evidence}. It explains {share} of what is left."
    )


def _tests_table(outcomes: Sequence[TestOutcome], notes: Sequence[str]) -> Table:
    rows: list[list[Cell]] = [
        [each.diagnostic.name, each.result.symbol, each.result.statistic, each.result.p_value, each.p_adjusted]
        if each.result
        else [each.diagnostic.name, "skipped", None, None, None]
        for each in outcomes
    ]
    skipped: dict[str, list[str]] = {}
    for each in outcomes:
        if each.skipped:
            skipped.setdefault(each.skipped, []).append(each.diagnostic.name)
    reasons = [f"{listing(names)} {agree(len(names), 'was', 'were')} skipped: {why}." for why, names in skipped.items()]
    thinned = [
        f"{each.diagnostic.name} used {each.result.details['thinned']}."
        for each in outcomes
        if each.result and "thinned" in each.result.details
    ]
    columns = [
        Column("test", "text"),
        Column("law", "text"),
        Column("statistic"),
        Column("p", "p"),
        Column("Holm p", "p"),
    ]
    return Table("Tests", columns, rows, [*reasons, *thinned, *notes])


def _collinearity_table(found: Collinearity) -> Table:
    worst = sorted((each for each in found.terms if each.df), key=lambda each: -each.per_column)[:_MOST_VIFS_SHOWN]
    notes = [f"Condition number {number(found.condition_number)}."] + [
        f"Nearly dependent: {listing(list(each.proportions), limit=8)} (index {number(each.condition_index)})."
        for each in found.dependencies[:5]
    ]
    columns = [Column("term", "text"), Column("VIF"), Column("columns", "integer")]
    return Table("Variance inflation", columns, [[each.term, each.vif, each.df] for each in worst], notes)


def _next_steps(verdicts: Sequence[Verdict]) -> list[Section]:
    """A cure for each violation, the most basic first; failing that, one for a caution."""
    ordered = sorted(verdicts, key=lambda each: _CURING_ORDER.index(each.name))
    cures = [each.next_step for each in ordered if each.status == "violated" and each.next_step]
    cures = list(dict.fromkeys(cures)) or [each.next_step for each in ordered if each.next_step][:1]
    return [Snippet("Also" if place else "Next", command) for place, command in enumerate(cures[:3])]
