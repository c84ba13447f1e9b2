"""What `test` shows: the verdicts, worst first; what they come to; the textbook tests; and the next command."""

from collections.abc import Sequence
from dataclasses import replace

from regdiag.commands.test.examining import Examination
from regdiag.diagnostics.battery import TestOutcome
from regdiag.diagnostics.collinearity import Collinearity
from regdiag.phrasing import agree, count, listing, number, p_clause, percent
from regdiag.report import Cell, Column, Finding, Findings, Paragraph, Section, Snippet, Table
from regdiag.verdicts.impact import describe_impact
from regdiag.verdicts.search import Step, step_of
from regdiag.verdicts.sentences import describe
from regdiag.verdicts.verdict import Verdict

_STATUS_ORDER = ("violated", "caution", "ok")
_SHOWING_ORDER = (
    *("forecasts", "instruments", "stationarity", "form", "stability", "influence", "independence", "variance"),
    *("collinearity", "normality"),
)
_MOST_VIFS_SHOWN = 10


def test_sections(found: Examination, next_steps: Sequence[str], alpha: float) -> list[Section]:
    stated = [each for each in found.outcomes if not each.diagnostic.assumption]
    sections: list[Section] = [_stated(each, alpha) for each in stated]
    tested = {each.diagnostic.assumption for each in found.outcomes}
    shown = [
        each
        for each in found.judgement.verdicts
        if found.judges_all or each.name in tested or each.status in ("violated", "caution")
    ]
    if checked := [each for each in shown if each.status != "not_checked"]:
        sections.append(Findings(_findings(checked)))
    if unchecked := [each for each in shown if each.status == "not_checked"]:
        sections.append(_not_checked(unchecked))
    if found.judges_all:
        sections.append(Paragraph(found.judgement.conclusion))
    table = tests_table(found.outcomes)
    sections.append(replace(table, notes=[*table.notes, *_disagreement(found, alpha)]))
    named = found.model.named
    sections += [
        each.result.table
        for each in found.outcomes
        if each.result and each.result.table and each.diagnostic.name in named
    ]
    if any(each.name == "collinearity" and each.status == "caution" for each in shown):
        sections.append(_collinearity_table(found.collinearity))
    return sections + [Snippet("Next", command) for command in next_steps]


def cure_sections(formula: str, steps: Sequence[Step], command: str, alpha: float) -> list[Section]:
    """The path from the user's formula, to stand before the report of the last model."""
    if not steps:
        return [Paragraph("No cure was applied: the report is of the model as it was given.")]
    findings = [
        Finding("caution" if step.cure.is_precaution else "violated", step.cure.assumption, describe_step(step, alpha))
        for step in steps
    ]
    return [
        Paragraph(f"This model is {count(len(steps), 'cure')} away from {formula}:"),
        Findings(findings, are_cured=True),
        _before_and_after(steps),
        Snippet("Cured", command),
        Paragraph("A model chosen by looking at the data needs new data to confirm it. The verdicts are its own."),
    ]


def _before_and_after(steps: Sequence[Step]) -> Table:
    given, last = steps[0].before.model.estimates.fit, steps[-1].after.model
    earlier = dict(zip(given.names, given.coefficients.tolist(), strict=True))
    for step in steps:
        earlier = {new: earlier[old] for old, new in step.kept.items() if old in earlier}
    fit, errors, (low, high) = last.estimates.fit, last.estimates.std_errors, last.estimates.intervals(last.level)
    rows: list[list[Cell]] = [
        [fit.names[j], earlier.get(fit.names[j]), fit.coefficients[j], errors[j], low[j], high[j]]
        for j in last.subsample.slopes.tolist()
    ]
    columns = map(Column, ("as given", "cured", "std error", f"{100 * last.level:g}% low", "high"))
    notes = ["A dash marks a term that is new, or has a new meaning."] if any(row[1] is None for row in rows) else []
    return Table("", [Column("term", "text"), *columns], rows, notes)


def describe_step(step: Step, alpha: float) -> str:
    impact = describe_impact(step_of(step.cure, step.before, step.after), alpha, step.before.model.estimates)
    return f"{describe(step.cure.evidence)} {impact}"


def _findings(verdicts: Sequence[Verdict]) -> list[Finding]:
    """Those that have nothing to tell share the last line."""
    ordered = sorted(verdicts, key=lambda each: (_STATUS_ORDER.index(each.status), _SHOWING_ORDER.index(each.name)))
    plain = [each.name for each in ordered if each.status == "ok" and not each.is_notable]
    shared = plain if len(plain) > 1 else []
    findings = [Finding(each.status, each.name, each.finding) for each in ordered if each.name not in shared]
    return [*findings, Finding("ok", "", f"{', '.join(shared)}: no fault found.")] if shared else findings


def _not_checked(verdicts: Sequence[Verdict]) -> Paragraph:
    by_reason: dict[str, list[str]] = {}
    for each in verdicts:
        by_reason.setdefault(each.finding[:1].lower() + each.finding[1:], []).append(each.name)
    return Paragraph(
        " ".join(
            f"{listing(names).capitalize()} {agree(len(names), 'was', 'were')} not checked: {reason}"
            for reason, names in by_reason.items()
        )
    )


def _disagreement(found: Examination, alpha: float) -> list[str]:
    tested = {each.diagnostic.assumption for each in found.outcomes if each.result}
    missed = tested - {each.diagnostic.assumption for each in found.outcomes if each.p_adjusted < alpha}
    names = [each.name for each in found.judgement.verdicts if each.status == "violated" and each.name in missed]
    names = [
        name for name in names if name not in ("stationarity", "instruments")
    ]  # whose tests reject when all is well
    return [f"These tests miss the fault of {listing(names)}, which a sharper check found."] if names else []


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


def tests_table(outcomes: Sequence[TestOutcome]) -> Table:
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
    notes = [f"{listing(names)} {agree(len(names), 'was', 'were')} skipped: {why}." for why, names in skipped.items()]
    notes += [note for each in outcomes for note in each.notes]
    columns = [Column("test", "text"), Column("distribution", "text"), Column("statistic")]
    return Table("Tests", [*columns, Column("p", "p"), Column("Holm p", "p")], rows, notes)


def _collinearity_table(found: Collinearity) -> Table:
    worst = sorted((each for each in found.terms if each.df), key=lambda each: -each.per_column)[:_MOST_VIFS_SHOWN]
    notes = [f"Condition number {number(found.condition_number)}."] + [
        f"Nearly dependent: {listing(list(each.proportions), limit=8)} (index {number(each.condition_index)})."
        for each in found.dependencies[:5]
    ]
    columns = [Column("term", "text"), Column("VIF"), Column("columns", "integer")]
    return Table("Variance inflation", columns, [[each.term, each.vif, each.df] for each in worst], notes)
