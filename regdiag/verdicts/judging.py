"""From the search to the verdicts, and to their words. Consequences decide each one."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from msgspec import Struct

from regdiag.formatting import agree, listing, number, size_change
from regdiag.mentions import option
from regdiag.numerics.arrays import ratio
from regdiag.records import replace
from regdiag.traits import Trait
from regdiag.verdicts.answers import WIDER, Answers
from regdiag.verdicts.case import Case
from regdiag.verdicts.check import Check, Finding, Stage
from regdiag.verdicts.search import Search, Step
from regdiag.verdicts.verdict import ALWAYS_LISTED, ASSUMPTIONS, WORST_FIRST, EffectVerdict, Verdict

_FEW_DF = 30


class Judgement(Struct, frozen=True):
    verdicts: Sequence[Verdict]
    effects: Sequence[EffectVerdict]
    conclusion: str
    steps: Sequence[Step]
    """Those of the cure, each from the model with the ones before it."""
    cured: Case | None
    """The model to try next, if something is violated and there is one."""
    safer_errors: Mapping[str, Any]
    """The options that give the checked intervals, where a doubt alone widens them."""


def judge(search: Search) -> Judgement:
    steps = list(_cure_alone(search))
    effects, open_faults = _effects(search)
    by_check = [(check, _verdict(search, check, steps, open_faults)) for check in search.checks]
    verdicts = [
        _in_full(_worst(name, own, search), search)
        for name in ASSUMPTIONS
        if (own := [verdict for check, verdict in by_check if verdict and check.assumption == name])
        or name in ALWAYS_LISTED
    ]
    cured = search.cured() if steps else None
    return Judgement(verdicts, effects, _conclusion(search, verdicts, effects), steps, cured, _safer_errors(search))


def _safer_errors(search: Search) -> dict[str, Any]:
    for check in search.checks:
        finding = search.finding(check, search.mended)
        if finding and finding.precaution and finding.precaution.changes_errors_only and _doubt(search, check):
            return dict(finding.precaution.options)
    return {}


def _cure_alone(search: Search) -> Iterator[Step]:
    before = search.given
    for count, step in enumerate(search.needed, 1):
        after = search.cured() if count == len(search.needed) else search.cured(search.needed[:count])
        yield replace(step, before=before, after=after)
        before = after


def _effects(search: Search) -> tuple[list[EffectVerdict], dict[Check, str]]:
    """With the words for each fault that fails the model and has no cure."""
    given, cured, reference = search.given.answers, search.cured().answers, search.reference().answers
    moves = search.overturned()
    if search.needed:
        moves |= given.move_to(cured)
        moves |= given.move_to(search.mended.answers) if not moves.any() else False
        checked = cured.where(np.isfinite(cured.margins) | ~np.isfinite(given.margins), given.centred_on(cured.values))
        # A guess at the groups may widen an error, and never shrink it.
        checked = checked.allowing_for(given).where(np.isclose(cured.values, given.values, atol=0), checked)
    else:
        checked = given.centred_on(
            np.where(given.shift_to(reference) | np.isnan(reference.values), given.values, reference.values)
        )
    checked = checked.allowing_for(reference)
    reasons: list[str | None] = [None] * len(moves)
    open_faults = {}
    for check, finding in search.unresolved():
        affected = search.given.every_effect if finding.overturns is None else finding.overturns
        words = "No cure that was tried removes it." if finding.changes else finding.no_cure
        if found := search.instead(finding):
            instead, proviso = found
            affected = affected & checked.move_to(instead) if finding.overturns is None else affected
            words = _moved(search.given, checked, instead, proviso) if finding.overturns is None else ""
            if finding.is_unknown and np.isfinite(value := instead.values[affected.argmax()]):
                words = f"{proviso}, {search.given.question.names[affected.argmax()]} is {number(value)}."
            checked = instead.where(affected, checked.allowing_for(instead) if finding.overturns is None else checked)
            moves |= affected
        elif finding.overturns is None and not finding.changes:
            affected = ~search.given.every_effect
        elif finding.overturns is None and finding.suspects is not None:
            affected = finding.suspects
        elif finding.overturns is not None and not finding.is_unknown:
            checked = checked.centred_on(np.where(affected, np.nan, checked.values))
        if finding.is_unknown or not found:
            reasons = [
                finding.text if is_affected else reason for is_affected, reason in zip(affected, reasons, strict=True)
            ]
        if affected.any() or search.fails(finding):
            open_faults[check] = f"{finding.text} {words}".strip()
    return [_effect(search.given, j, checked, bool(moves[j]), reason) for j, reason in enumerate(reasons)], open_faults


def _effect(given: Case, place: int, checked: Answers, moves: bool, reason: str | None) -> EffectVerdict:
    name, record = given.question.names[place], given.answers.record(place)
    if np.isnan(checked.values[place]):
        return EffectVerdict(name, record, None, "unknown", reason or "The cured model has no such effect.")
    if np.isnan(checked.margins[place]) and not reason:
        reason = f"It has no error: {given.estimates.covariance.undefined or 'nothing in the data shows it'}."
    return EffectVerdict(
        name, record, checked.record(place), "unknown" if reason else "moves" if moves else "holds", reason
    )


def _verdict(search: Search, check: Check, steps: Sequence[Step], open_faults: dict[Check, str]) -> Verdict | None:
    verdict = _by_consequence(search, check, steps, open_faults)
    if verdict and verdict.status in ("violated", "caution") and not search.given.question.has_focus:
        first = None if verdict.explained_by else search.finding(check, search.start)
        verdict = replace(verdict, finding=f"{verdict.finding} {first.aside if first else ''}".strip())
    if verdict is None or verdict.status == "violated" or not (doubt := _doubt(search, check)):
        return verdict
    found = verdict.finding if verdict.status == "caution" else ""
    return replace(verdict, status="caution", finding=f"{found} {doubt}".strip(), is_notable=True)


def _by_consequence(
    search: Search, check: Check, steps: Sequence[Step], open_faults: dict[Check, str]
) -> Verdict | None:
    name = check.assumption
    if own := [step for step in steps if step.check is check]:
        also = f" It also takes {listing([step.change.label for step in own[1:]])}." if own[1:] else ""
        return Verdict(name, "violated", f"{describe(replace(own[0], after=own[-1].after))}{also}", own[-1].after)
    if check in open_faults:
        return Verdict(name, "violated", open_faults[check])
    relaxed = [step for step in search.path if step.check is check]
    if harmless := [step for step in relaxed if step not in search.symptoms]:
        return Verdict(name, "caution", describe(harmless[0]))
    # The tests of the mean rest on the errors that allow for groups.
    grouped = [step.after for step in search.path[:1] if step.check.stage == Stage.GROUPS < check.stage == Stage.MEAN]
    first = relaxed[0].finding if relaxed else search.finding(check, grouped[0] if grouped else search.start)
    if first is None:
        return None
    if first.status in ("fault", "caution") and (cause := _cause(search, check, first, steps)):
        text = f"{first.text} That goes with the cure of {cause}."
        return Verdict(name, "caution", text, explained_by=cause if cause != name else None, is_notable=cause != name)
    if first.status == "fault":
        return Verdict(
            name, "caution", f"{first.text} The checked figures allow for it." if first.changes else first.text
        )
    if first.status == "ok" and first.precaution:
        return Verdict(name, "ok", "No fault found.", is_notable=False)
    is_notable = bool(first.text) and first.is_notable
    return Verdict(name, first.status, first.text or "No fault found.", is_notable=is_notable)


def _doubt(search: Search, check: Check) -> str:
    """What a precaution does to a checked interval, where a reader would wonder why it is so wide."""
    finding, before = search.finding(check, search.mended), search.mended.answers
    if not (finding and (after := search.guarded(finding))):
        return ""
    widened = before.allowing_for(after.answers)
    if not before.move_to(widened).any():
        return ""
    assert finding.precaution
    how = f" with {finding.precaution.label}" if len(finding.precaution.new_terms) <= 2 else ""
    doubt = f"{finding.text} " if finding.status == "ok" else ""
    return _moved(search.given, before, widened, f"{doubt}Allowing for that{how}")


def _cause(search: Search, check: Check, first: Finding, steps: Sequence[Step]) -> str | None:
    """The assumption whose cure also removes this finding, which is then a symptom."""
    for step in steps:
        if not step.change.changes_errors_only:
            later = search.finding(check, step.after)
            if later is None or later.status not in ("fault", "caution"):
                return step.check.assumption
            if search.fails(first) and later.status == "fault" and not (search.fails(later) or later.changes):
                return step.check.assumption
    return None


def _worst(name: str, verdicts: Sequence[Verdict], search: Search) -> Verdict:
    """Of the checks of one assumption."""
    if not verdicts:
        why = "A panel is not a single series."
        if not search.start.spec.unit:
            why = (
                search.unusable_time
                or f"No time order is known; if there is one, add {option('time', placeholder='COLUMN')}."
            )
        return Verdict(name, "not_checked", why, is_notable=bool(search.unusable_time))
    ordered = sorted(verdicts, key=lambda verdict: (WORST_FIRST.index(verdict.status), not verdict.is_notable))
    violated = [verdict for verdict in ordered if verdict.status == "violated"]
    if not violated[1:]:
        return ordered[0]
    violated.sort(key=lambda verdict: len(verdict.cured.changes) if verdict.cured else np.inf)
    cured = [verdict.cured for verdict in violated if verdict.cured]
    return Verdict(name, "violated", " ".join(verdict.finding for verdict in violated), cured[-1] if cured else None)


def _in_full(verdict: Verdict, search: Search) -> Verdict:
    findings = (search.finding(check, search.start) for check in search.checks if check.assumption == verdict.name)
    untold = [found.text for found in findings if found and found.is_always_told and found.text not in verdict.finding]
    return replace(verdict, finding=" ".join([verdict.finding, *untold]))


def describe(step: Step) -> str:
    """The fault, and what its change did."""
    before, after = step.before.answers, step.after.answers
    has_nothing_to_compare = not np.isfinite(after.margins - before.margins).any() and step.change.changes_errors_only
    if step.change.response == "log" or has_nothing_to_compare or not np.isfinite(after.values - before.values).any():
        return f"{step.finding.text} The cure is {step.change.label}."
    return f"{step.finding.text} {_moved(step.before, before, after, f'With {step.change.label}')}"


def _moved(case: Case, before: Answers, after: Answers, opening: str) -> str:
    """Of the effect that moves most, or else of the interval that changes most."""
    names = case.question.names
    shifts = np.nan_to_num(ratio(np.abs(after.values - before.values), before.tolerances))
    widths = np.nan_to_num(ratio(after.margins, before.margins), nan=1)
    if shifts.max() > 1 or (shifts.max() > 1e-6 and not before.move_to(after).any()):
        j = int(shifts.argmax())
        was, now = number(before.values[j]), number(after.values[j])
        return f"{opening}, {names[j]} {f'stays at {was}' if was == now else f'moves from {was} to {now}'}."
    j = int(widths.argmax() if widths.max() > 1.05 else widths.argmin())
    if abs(widths[j] - 1) < 0.02:
        return f"{opening}, the intervals hardly change."
    change = size_change(widths[j]).replace("larger", "wider").replace("smaller", "narrower").replace("large", "wide")
    loses_its_sign = before.low[j] * before.high[j] > 0 > after.low[j] * after.high[j]
    return f"{opening}, the interval of {names[j]} is {change}{', and takes in zero' * bool(loses_its_sign)}."


def is_less_sure(effect: EffectVerdict) -> bool:
    """Whether it holds, and yet a doubt widens its interval by enough to matter."""
    given, checked = (
        record["conf_high"] - record["conf_low"] for record in (effect.given, effect.checked or effect.given)
    )
    return effect.status == "holds" and checked > WIDER * given


def _conclusion(search: Search, verdicts: Sequence[Verdict], effects: Sequence[EffectVerdict]) -> str:
    """It is drawn from the verdicts alone, so that it cannot contradict them."""
    given, violated = search.given, listing([verdict.name for verdict in verdicts if verdict.status == "violated"])
    time = search.start.options.time
    parts = [f"The rows were judged in the order of {time}."] if time != given.options.time else []
    moved, unknown = ([effect.term for effect in effects if effect.status == status] for status in ("moves", "unknown"))
    if moved:
        parts.append(
            f"{listing(moved)} {agree(len(moved), 'does', 'do')} not hold: see {violated}. Report the checked figures."
        )
    if unknown:
        parts.append(
            f"Nothing sure can be said of {listing(unknown)}{f': see {violated}' if violated and not moved else ''}."
        )
    if not (moved or unknown):
        subject = f"{effects[0].term} holds" if len(effects) == 1 else "Every effect holds"
        if unsure := [effect.term for effect in effects if is_less_sure(effect)]:
            subject += f" ({listing(unsure) + ' ' if effects[1:] else ''}less surely)"
        parts.append(
            f"{subject}, but predictions or their intervals do not: see {violated}." if violated else f"{subject}."
        )
    if given.rows.fit.df_residual < _FEW_DF:
        parts.append("With so few rows, most faults would go unseen.")
    if given.has(Trait.INSTRUMENTS):
        return " ".join([*parts, "No check can show that every instrument is unrelated to the error."])
    return " ".join([*parts, "No check can detect an omitted cause or reverse causation."])
