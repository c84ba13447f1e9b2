"""The report on a set of models: its heading, warnings and gate."""

from collections.abc import Iterator, Sequence
from typing import Any

from regdiag.commands.many.comparison import coefficient_rows, comparison_sections
from regdiag.commands.many.figures import estimate_figures, path_figures, verdict_figures
from regdiag.commands.many.members import Member
from regdiag.commands.shared.describing import event_facts
from regdiag.commands.shared.request import Request
from regdiag.commands.shared.workspace import Workspace, name_of
from regdiag.errors import UserError
from regdiag.estimators import title_of
from regdiag.figures import Scale
from regdiag.formatting import count, listing, p_clause
from regdiag.mentions import option
from regdiag.options import TestOptions, comma_list
from regdiag.records import replace
from regdiag.report import Members, Notice, Report


def set_report(
    request: Request[Any],
    members: Sequence[Member],
    warnings: Sequence[Notice],
    workspace: Workspace,
    tests: Sequence[dict[str, Any]] = (),
    *,
    has_dates: bool = False,
) -> Report:
    """Raise the first model's error if none could be fitted. `tests` are those of the whole set."""
    options = request.options
    fitted, unfitted = (
        [member for member in members if not member.error],
        [member for member in members if member.error],
    )
    done = "checked" if isinstance(options, TestOptions) else "fitted"
    if not fitted:
        first = unfitted[0]
        is_common = not options.by and all(member.error == first.error for member in unfitted)
        raise UserError(first.error if is_common else f"No model could be {done}. For {first.name}: {first.error}")
    notices = [*warnings, *_shared_warnings(fitted), *_row_warnings(fitted, request)]
    if unfitted:
        names, first = listing([member.name for member in unfitted]), unfitted[0]
        reason = first.error if len(unfitted) == 1 else f"For {first.name}: {first.error}"
        notices.append(Notice("not-fitted", f"{names} could not be {done}. {reason}"))

    example = fitted[0].report()
    report = Report(
        example.command,
        "Several formulas" if options.other_formulas else options.formula or name_of(request.data),
        _facts(options, members, example),
        {},
        [],
        "",
        list(dict.fromkeys(notices)),
        members=Members([member.name for member in members], [member.report for member in members]),
    )
    if isinstance(options, TestOptions):
        from regdiag.commands.many.grid import grid_sections, test_records  # which loads every test

        fail_on = [name.lower() for name in comma_list(options.fail_on)]
        reasons = [
            f"{test['name']}: {p_clause(test['p_value'])}"
            for test in tests
            if test["reject"] and test["name"] in fail_on
        ]
        gate = "; ".join(filter(None, [*reasons, _gate(members)])) if fail_on else ""
        return replace(
            report,
            document={"gate": {"fail_on": fail_on, "tripped": bool(gate)}, **({"tests": tests} if tests else {})},
            sections=grid_sections(members, options, tests) if workspace.wants_sections else [],
            export=test_records(members, tests),
            figures=verdict_figures(members) if workspace.wants_figures else (),
            gate=gate,
        )
    report = replace(report, export=coefficient_rows(members, options))
    if workspace.wants_sections:
        report = replace(report, sections=comparison_sections(members, request, example))
    if workspace.wants_figures:
        scale: Scale = "days" if has_dates else "linear"
        figures, note = (
            path_figures(fitted, request, scale) if options.has_windows else estimate_figures(fitted, request)
        )
        report = replace(report, figures=figures, figures_note=note)
    return report


def _facts(options: Any, members: Sequence[Member], example: Report) -> list[str]:
    facts = [count(len(members), "model")]
    if options.by:
        facts.append(f"by {options.by}")
    if options.has_windows:
        facts.append(
            f"{'expanding windows from' if options.expanding else 'windows of'} {count(options.window, 'row')}"
        )
    model = example.document["model"]
    if "event" in model:
        events = dict.fromkeys(member.report().document["model"]["event"] for member in members if not member.error)
        facts += event_facts(listing(list(events), conjunction="or"))
    if model["method"] != "ols":
        facts.append(title_of(model["method"]))
    return [*facts, "clustered errors" if model["covariance"] == "cluster" else f"{model['covariance']} errors"]


def _shared_warnings(members: Sequence[Member]) -> Iterator[Notice]:
    """One for each code, in the words of the first model that has it."""
    by_code: dict[str, list[tuple[str, str]]] = {}
    for member in members:
        for notice in member.warnings:
            by_code.setdefault(notice.code, []).append((member.name, notice.message))
    for code, found in by_code.items():
        names, messages = list(dict.fromkeys(name for name, _ in found)), list(dict.fromkeys(text for _, text in found))
        if len(found) == len(members) * len(messages):
            yield from (Notice(code, message) for message in messages)
        else:
            others = f" Likewise for {listing(names[1:], limit=3)}." if names[1:] else ""
            yield Notice(code, f"For {names[0]}: {messages[0]}{others}")


def _row_warnings(members: Sequence[Member], request: Request[Any]) -> Iterator[Notice]:
    """Where rival formulas for the same response and group lose different rows."""
    options = request.options
    formulas = {options.formula, *options.other_formulas}
    if len(formulas) == 1 or options.has_windows:
        return
    rivals: dict[tuple[str, ...], dict[Any, int]] = {}
    for member in members:
        gaps = frozenset(member.report().document["data"]["missing_by_column"].items())
        rivals.setdefault(tuple(part for part in member.parts if part not in formulas), {})[member.n, gaps] = (
            member.n or 0
        )
    if differing := [set(sizes.values()) for sizes in rivals.values() if len(sizes) > 1]:
        sizes = sorted(set.union(*differing))
        how = f"use different rows, from {sizes[0]:,} to {sizes[-1]:,}" if sizes[1:] else "may use different rows"
        yield Notice(
            "rows-differ",
            f"The formulas {how}, so their estimates and R² do not compare. "
            f"To give them the same rows, leave the others out with {option('where')}.",
        )


def _gate(members: Sequence[Member]) -> str:
    """A model that could not be fitted trips it too."""
    reasons = [f"{member.name} ({member.gate or 'not checked'})" for member in members if member.gate or member.error]
    return f"{len(reasons):,} of {count(len(members), 'model')}: {listing(reasons)}" if reasons else ""
