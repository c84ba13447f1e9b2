"""What `test` shows: the answer; the verdicts, worst first; the textbook tests; and the next command."""

from collections.abc import Sequence

from regdiag.commands.test.examining import Examination
from regdiag.commands.test.robustness_lines import robustness_sections
from regdiag.diagnostics.battery import TestOutcome
from regdiag.diagnostics.collinearity import Collinearity
from regdiag.formatting import agree, count, listing, number, p_clause, percent
from regdiag.options import TestOptions
from regdiag.records import replace
from regdiag.report import Cell, Column, Finding, Findings, Paragraph, Section, Snippet, Table
from regdiag.robustness.parts import Robustness
from regdiag.verdicts.judging import describe, is_less_sure
from regdiag.verdicts.verdict import WORST_FIRST, EffectVerdict, Verdict

_LAST = ("independence", "variance", "collinearity", "normality")
"""Faults of the estimates come before these."""
_MOST_VIFS_SHOWN = 10
_ANSWERS = {"holds": "holds", "moves": "does not hold", "unknown": "is in doubt"}


def test_sections(
    found: Examination, options: TestOptions, robustness: Sequence[Robustness], next_steps: Sequence[str], alpha: float
) -> list[Section]:
    judgement, has_focus = found.judgement, bool(options.focus)
    sections: list[Section] = [
        _stated(outcome, alpha) for outcome in found.outcomes if not outcome.diagnostic.assumption
    ]
    if found.judges_all:
        sections += _effect_tables(judgement.effects, options.confidence_level, has_focus=has_focus)
    tested = {outcome.diagnostic.assumption for outcome in found.outcomes}
    shown = [
        v for v in judgement.verdicts if found.judges_all or v.name in tested or v.status in ("violated", "caution")
    ]
    if has_focus and not options.test:  # no effect needs normal errors
        shown = [_briefly(verdict) for verdict in shown if verdict.name != "normality"]
    if findings := _findings(shown):
        sections.append(Findings(findings))
    if found.judges_all and not has_focus:
        sections.append(Paragraph(judgement.conclusion))
    sections += robustness_sections(robustness, found.case.sample.n, alpha)
    if options.test or not has_focus:
        table = tests_table(found.outcomes)
        sections.append(replace(table, notes=[*table.notes, *_disagreements(found, alpha)]))
    results = (outcome.result for outcome in found.outcomes if outcome.diagnostic.name in found.model.named)
    sections += [result.table for result in results if result and result.table]
    return sections + [Snippet("Next", command) for command in next_steps]


def _briefly(verdict: Verdict) -> Verdict:
    return replace(verdict, finding=f"A symptom of {verdict.explained_by}.") if verdict.explained_by else verdict


def _effect_tables(effects: Sequence[EffectVerdict], level: float, *, has_focus: bool) -> list[Table]:
    limits = [Column(f"{100 * level:g}% low"), Column("high")]

    def figures(record: dict[str, float] | None) -> list[Cell]:
        return [record[key] if record else None for key in ("estimate", "conf_low", "conf_high")]

    if has_focus and len(effects) == 1:
        (effect,) = effects
        heading = Column(f"{effect.term} {_ANSWERS[effect.status]}{', less surely' * is_less_sure(effect)}.", "text")
        rows = [["as given", *figures(effect.given)], ["checked", *figures(effect.checked)]]
        return [Table("", [heading, Column("estimate"), *limits], rows)]
    rows = [[effect.term, effect.status, effect.given["estimate"], *figures(effect.checked)] for effect in effects]
    columns = [Column("effect", "text"), Column("status", "text"), Column("as given"), Column("checked"), *limits]
    return [Table("", columns, rows)] if rows else []


def cure_sections(found: Examination, command: str) -> list[Section]:
    """The path from the user's model, to stand before the report of the cured one."""
    steps, options = found.judgement.steps, found.case.options
    if not steps:
        return [Paragraph("No cure was applied: the report is of the model as it was given.")]
    return [
        Paragraph(f"This model is {count(len(steps), 'cure')} away from {options.formula}:"),
        *_effect_tables(found.judgement.effects, options.confidence_level, has_focus=found.case.question.has_focus),
        Findings([Finding("violated", step.check.assumption, describe(step)) for step in steps], are_cured=True),
        Snippet("Cured", command),
        Paragraph(
            "A model chosen by looking at the data needs new data to confirm it. What follows is its own report."
        ),
    ]


def _findings(verdicts: Sequence[Verdict]) -> list[Finding]:
    """Those that are sound share a line, as do those that were not checked for one reason."""
    ordered = sorted(
        verdicts, key=lambda v: (WORST_FIRST.index(v.status), _LAST.index(v.name) if v.name in _LAST else -1)
    )
    findings = [Finding(v.status, v.name, v.finding) for v in ordered if v.is_notable and v.status != "not_checked"]
    findings += [Finding(v.status, v.name, v.finding) for v in ordered if v.status == "caution" and not v.is_notable]
    if plain := [verdict.name for verdict in ordered if verdict.status == "ok" and not verdict.is_notable]:
        findings.append(
            Finding("ok", "", ", ".join(plain)) if plain[1:] else Finding("ok", plain[0], "No fault found.")
        )
    unchecked: dict[str, list[str]] = {}
    for verdict in ordered:
        if verdict.status == "not_checked" and verdict.is_notable:
            unchecked.setdefault(verdict.finding, []).append(verdict.name)
    return findings + [
        Finding("not_checked", names[0], why)
        if len(names) == 1
        else Finding("not_checked", "", f"{', '.join(names)}. {why}")
        for why, names in unchecked.items()
    ]


def _disagreements(found: Examination, alpha: float) -> list[str]:
    """The tests of stationarity and of instruments reject when all is well."""
    tested = {outcome.diagnostic.assumption for outcome in found.outcomes if outcome.result} - {
        "stationarity",
        "instruments",
    }
    rejected = {outcome.diagnostic.assumption for outcome in found.outcomes if outcome.p_adjusted < alpha}
    missed = [v.name for v in found.judgement.verdicts if v.status == "violated" and v.name in tested - rejected]
    fooled = [v.name for v in found.judgement.verdicts if v.status == "ok" and v.name in tested & rejected]
    notes = [f"These tests miss the fault of {listing(missed)}, which a sharper check found."] if missed else []
    return notes + [
        f"Heavy tails and other faults can set off the tests of {listing(fooled)}; the checks found nothing."
    ] * bool(fooled)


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
        [
            outcome.diagnostic.name,
            outcome.result.symbol,
            outcome.result.statistic,
            outcome.result.p_value,
            outcome.p_adjusted,
        ]
        if outcome.result
        else [outcome.diagnostic.name, "skipped", None, None, None]
        for outcome in outcomes
    ]
    skipped: dict[str, list[str]] = {}
    for outcome in outcomes:
        if outcome.skipped:
            skipped.setdefault(outcome.skipped, []).append(outcome.diagnostic.name)
    notes = [f"{listing(names)} {agree(len(names), 'was', 'were')} skipped: {why}." for why, names in skipped.items()]
    notes += [note for outcome in outcomes for note in outcome.notes]
    columns = [Column("test", "text"), Column("distribution", "text"), Column("statistic")]
    return Table("Tests", [*columns, Column("p", "p"), Column("Holm p", "p")], rows, notes)


def collinearity_tables(found: Collinearity, verdicts: Sequence[Verdict]) -> list[Table]:
    if not any(verdict.name == "collinearity" and verdict.status == "caution" for verdict in verdicts):
        return []
    worst = sorted((term for term in found.terms if term.df), key=lambda term: -term.per_column)[:_MOST_VIFS_SHOWN]
    notes = [f"Condition number {number(found.condition_number)}."] + [
        f"Nearly dependent: {listing(list(near.proportions), limit=8)} (index {number(near.condition_index)})."
        for near in found.dependencies[:5]
    ]
    columns = [Column("term", "text"), Column("VIF"), Column("columns", "integer")]
    return [Table("Variance inflation", columns, [[term.term, term.vif, term.df] for term in worst], notes)]
