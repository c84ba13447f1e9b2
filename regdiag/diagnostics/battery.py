"""Which tests run, and their results with Holm's correction."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from regdiag.diagnostics.added_columns import FitsExactly
from regdiag.diagnostics.catalogue import ALIASES, CATALOGUE, Entry
from regdiag.diagnostics.result import Result
from regdiag.diagnostics.subject import Subject
from regdiag.engine.plans import Plan, all_of
from regdiag.errors import Undefined, UserError, did_you_mean
from regdiag.numerics.distributions import holm
from regdiag.phrasing import listing

GATES = ("violated", "caution")
_HOLM_FAMILY = ("form", "variance", "independence", "stability")


@dataclass(frozen=True)
class Wishes:
    tests: Sequence[str] = ()
    fail_on: Sequence[str] = ()
    hypothesis: str | None = None
    power: int | None = None
    lags: int | None = None
    break_after: str | None = None

    @property
    def named(self) -> list[str]:
        return [_standard(name, "--test", ["all"]) for name in self.tests if name.lower() != "all"] + self.gate_tests

    @property
    def gate_tests(self) -> list[str]:
        return [_standard(name, "--fail-on", GATES) for name in self.fail_on if name.lower() not in GATES]


@dataclass(frozen=True)
class Outcome:
    entry: Entry
    result: Result | None
    skipped: str | None = None
    p_adjusted: float = np.nan
    is_decisive: bool = False
    """Skipped only because the alternative fits exactly."""

    def rejects(self, alpha: float) -> bool:
        """By the plain p."""
        return self.result is not None and self.result.p_value < alpha


def choose_tests(wishes: Wishes, given: Collection[str], spoken_for: Collection[str], has_time: bool) -> list[Entry]:
    """`given` are the tests' options that were typed, of which the estimator already uses those `spoken_for`."""
    entries = CATALOGUE.values()
    names = set(wishes.named)
    stated = {entry.name for entry in entries if not entry.assumption and entry.needs in given}
    if "all" in map(str.lower, wishes.tests):
        names |= {entry.name for entry in entries if entry.needs in ("", *given) and (has_time or not entry.serial)}
    elif not wishes.tests and not stated:
        names |= {entry.name for entry in entries if entry.default and (has_time or not entry.serial)}
    names |= stated - ({"added"} if "conditional-moment" in wishes.named else set())
    chosen = [entry for entry in entries if entry.name in names]
    for entry in chosen:
        if entry.needs and entry.needs not in given:
            raise UserError(f"The test {entry.name} needs --{entry.needs}.")
    for option in given:
        users = [entry.name for entry in entries if option in (entry.takes, entry.needs)]
        if option not in spoken_for and not names.intersection(users):
            raise UserError(f"--{option} would do nothing without --test {listing(users, conjunction='or')}.")
    return chosen


def run_tests(subject: Subject, entries: Sequence[Entry]) -> Plan[list[Outcome]]:
    outcomes = yield from all_of([_run(subject, entry) for entry in entries])
    plain = {each.entry: each.result.p_value for each in outcomes if each.result}
    family = [entry for entry in plain if entry.assumption in _HOLM_FAMILY]
    adjusted = plain | dict(zip(family, map(float, holm(np.array([plain[entry] for entry in family]))), strict=True))
    return [replace(each, p_adjusted=adjusted.get(each.entry, np.nan)) for each in outcomes]


def _run(subject: Subject, entry: Entry) -> Plan[Outcome]:
    try:
        if entry.name != "hypothesis":  # whose slips of typing must be reported whatever the fit
            subject.fit.require_residuals()
        if entry.assumption and subject.fit.df < 2:
            raise Undefined("with one degree of freedom the residuals' pattern is fixed by the regressors")
        return Outcome(entry, (yield from entry.run(subject)))
    except Undefined as reason:
        return Outcome(entry, None, str(reason), is_decisive=isinstance(reason, FitsExactly))


def _standard(typed: str, option: str, words: Sequence[str]) -> str:
    name = ALIASES.get(typed.lower(), typed.lower())
    if name not in CATALOGUE:
        raise UserError(f"{option}: there is no test '{typed}'.{did_you_mean(typed, [*words, *CATALOGUE, *ALIASES])}")
    return name
