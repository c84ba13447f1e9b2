"""The verdicts on a set of models, worst model first."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from regdiag.commands.many.members import Member
from regdiag.diagnostics.catalogue import ALIASES
from regdiag.formatting import agree, count, distribution_symbol, listing, number, p_clause
from regdiag.options import TestOptions, comma_list
from regdiag.render.cells import STATUS_WORDS
from regdiag.report import Column, Finding, Findings, Paragraph, Records, Section, Snippet, Table

_MOST_ROWS = 1_000
_MOST_FINDINGS = 5
_MOST_CURES = 20
_WIDTH = 80
_TITLE = "Verdicts by model"
_SHORT = {"independence": "indep.", "stationarity": "station.", "collinearity": "collin.", "instruments": "instr."}
_WORDS: dict[str, str] = {**STATUS_WORDS, "not_checked": "–"}  # type: ignore[dict-item]


def grid_sections(members: Sequence[Member], options: TestOptions, tests: Sequence[Mapping[str, Any]]) -> list[Section]:
    """The grid, the worst findings, and the next step for the worst model. `tests` are those of the whole set."""
    ordered = sorted(
        members, key=lambda member: (not member.error, -_times(member, "violated"), -_times(member, "caution"))
    )
    violating = [member for member in ordered if _times(member, "violated")]
    findings = [
        Finding("not_checked", member.name, member.error) for member in ordered[:_MOST_FINDINGS] if member.error
    ]
    for member in violating[:_MOST_FINDINGS]:
        for verdict in member.report().document["assumptions"]:
            if verdict["status"] == "violated":
                findings.append(Finding("violated", member.name, f"{verdict['name'].title()}: {verdict['finding']}"))
    fitted = sum(not member.error for member in members)
    outcome = (
        f"{len(violating) or 'None'} of {count(fitted, 'model')} {agree(len(violating) or 1, 'violates', 'violate')}"
    )
    is_backtest = any("forecasts" in member.statuses for member in members)
    sections: list[Section] = [
        *(_cures(members) if options.cure else ()),
        _backtests(ordered) if is_backtest else _grid(ordered),
    ]
    sections += _asked_for(members, options)
    sections += map(_joint_test, tests)
    if findings:
        sections.append(Findings(findings[:_MOST_FINDINGS]))
    sections.append(Paragraph(f"{outcome} an assumption. Verdicts allow for the number of models."))
    return [
        *sections,
        *(
            Snippet(f"Next, for {'more on' if is_backtest else 'the cure of'} {member.name}", member.check)
            for member in violating[:1]
            if member.check
        ),
    ]


def _asked_for(members: Sequence[Member], options: TestOptions) -> list[Table]:
    """Each model's result of the hypothesis, the added terms and the tests that were named."""
    names = {ALIASES.get(name, name) for name in map(str.lower, comma_list(options.test))}
    if not (names or options.hypothesis or options.add):
        return []
    records = [
        (member.name, record)
        for member in members[:_MOST_ROWS]
        for record in member.report().document.get("tests", ())
        if names & {"all", record["name"]} or record["name"] in ("hypothesis", "added")
    ]
    rows = [[name, record["name"], record["statistic"], record["p_value"]] for name, record in records[:_MOST_ROWS]]
    notes = [f"The hypothesis is {options.hypothesis}."] if options.hypothesis else []
    notes += dict.fromkeys(
        f"{record['name']} was skipped: {record['skipped']}." for _, record in records if record["skipped"]
    )
    notes.append("These p-values make no allowance for the number of models.")
    if max(len(records), len(members)) > _MOST_ROWS:
        notes.append(f"These are the first {len(rows):,} rows. CSV and JSON have them all.")
    columns = [Column("model", "text"), Column("test", "text"), Column("statistic", "statistic"), Column("p", "p")]
    return [Table("Tests by model", columns, rows, notes)] if rows else []


def _joint_test(test: Mapping[str, Any]) -> Paragraph:
    statistic = f"{distribution_symbol(test['distribution'], test['df'])} = {number(test['statistic'])}"
    return Paragraph(
        f"{test['title']} {'rejects' if test['reject'] else 'does not reject'} that {test['null']}: {statistic}, "
        f"{p_clause(test['p_value'])}, on {count(test['details']['n'], 'row')}. Whichever standard errors are chosen, "
        "it takes the errors to be normal, of constant variance and independent from row to row."
    )


def _cures(members: Sequence[Member]) -> list[Section]:
    last = {member.name: steps[-1]["command"] for member in members if (steps := member.report().document.get("cure"))}
    if not last:
        return [Paragraph("No model was changed by a cure.")]
    rest = f" These are the first {_MOST_CURES}, and JSON has them all." if len(last) > _MOST_CURES else ""
    return [
        Paragraph(f"Cures changed {len(last):,} of {count(len(members), 'model')} before these verdicts.{rest}"),
        *(Snippet(f"{name} became", command) for name, command in list(last.items())[:_MOST_CURES]),
    ]


def _grid(members: Sequence[Member]) -> Table:
    found: dict[str, set[str]] = {}
    for member in members:
        for name, status in member.statuses.items():
            found.setdefault(name, set()).add(status)
    names = [name for name, statuses in found.items() if statuses != {"not_checked"}]
    notes = []

    def is_wide(headings: Sequence[str]) -> bool:
        widths = [
            max(len(heading), 8 if "violated" in found[name] else 7)
            for name, heading in zip(names, headings, strict=True)
        ]
        return min(16, max(len(member.name) for member in members)) + sum(widths) + 2 * len(widths) > _WIDTH

    if is_wide(names) and (sound := [name for name in names if found[name] == {"ok"}]) and sound != names:
        names = [name for name in names if name not in sound]
        notes.append(f"Every model is ok on {listing(sound, limit=len(sound))}.")
    headings = [_SHORT.get(name, name) for name in names] if is_wide(names) else names
    rows = [
        [member.name, *(_WORDS[member.statuses.get(name, "not_checked")] for name in names)]
        for member in members[:_MOST_ROWS]
    ]
    return Table(_TITLE, [Column(heading, "text") for heading in ("model", *headings)], rows, [*notes, *_cut(members)])


def _backtests(members: Sequence[Member]) -> Table:
    """Two verdicts leave space for the forecasts' figures."""
    summaries = [member.report().document.get("backtest", {}) for member in members[:_MOST_ROWS]]
    headings = {"mean_error": "mean error", "rmse": "RMSE", "r_squared": "R²", "auc": "AUC", "coverage": "coverage"}
    shown = [key for key in headings if any(summary.get(key) is not None for summary in summaries)]
    has_shifted = any(member.statuses.get("population") == "caution" for member in members)
    verdicts = ["forecasts", "population"] if has_shifted else ["forecasts"]
    rows = [
        [
            member.name,
            *(_WORDS[member.statuses.get(name, "not_checked")] for name in verdicts),
            *map(summary.get, ["n", *shown]),
        ]
        for member, summary in zip(members, summaries, strict=False)
    ]
    columns = [*(Column(name, "text") for name in ("model", *verdicts)), Column("new rows", "integer")]
    return Table(_TITLE, [*columns, *(Column(headings[key]) for key in shown)], rows, _cut(members))


def _cut(members: Sequence[Member]) -> list[str]:
    note = f"These are the worst {_MOST_ROWS:,} of {len(members):,} models. JSON has them all."
    return [note] if len(members) > _MOST_ROWS else []


def _times(member: Member, status: str) -> int:
    return list(member.statuses.values()).count(status)


def test_records(members: Sequence[Member], tests: Sequence[Mapping[str, Any]]) -> Records:
    """One for each model and test, whose own name is in `test`. The whole set's come last, with no name."""
    return Records(partial(_test_records, members, tests))


def _test_records(members: Sequence[Member], tests: Sequence[Mapping[str, Any]]) -> Iterator[dict[str, Any]]:
    for member in members:
        if member.error:
            yield {"name": member.name, "test": None, "error": member.error}
        for record in member.report().document.get("tests", ()):
            yield {"name": None, "test": record["name"], **record} | {"name": member.name}
    yield from ({"name": None, "test": record["name"], **record} | {"name": None} for record in tests)
