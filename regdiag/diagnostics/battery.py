"""Which tests run, and their results with Holm's correction."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from regdiag.diagnostics.added_columns import FitsExactly
from regdiag.diagnostics.catalogue import ALIASES, CATALOGUE, Diagnostic
from regdiag.diagnostics.fitted_model import FittedModel
from regdiag.diagnostics.result import TestResult
from regdiag.engine.plans import Plan, all_of
from regdiag.errors import Undefined, UserError, did_you_mean
from regdiag.mentions import option
from regdiag.numerics.distributions import holm
from regdiag.phrasing import listing

GATES = ("violated", "caution")
_HOLM_FAMILY = ("form", "variance", "independence", "stability")


@dataclass(frozen=True)
class Battery:
    tests: Sequence[str] = ()
    fail_on: Sequence[str] = ()
    hypothesis: str | None = None
    power: int | None = None
    lags: int | None = None
    break_after: str | None = None

    @property
    def named(self) -> list[str]:
        return [
            _standard(name, option("test"), ["all"]) for name in self.tests if name.lower() != "all"
        ] + self.gate_tests

    @property
    def gate_tests(self) -> list[str]:
        return [_standard(name, option("fail_on"), GATES) for name in self.fail_on if name.lower() not in GATES]


@dataclass(frozen=True)
class TestOutcome:
    __test__ = False  # not one for pytest to collect

    diagnostic: Diagnostic
    result: TestResult | None
    skipped: str | None = None
    p_adjusted: float = np.nan
    is_decisive: bool = False
    """Skipped only because the alternative fits exactly."""

    def rejects(self, alpha: float) -> bool:
        """By the plain p."""
        return self.result is not None and self.result.p_value < alpha


def choose_tests(
    battery: Battery, given: Collection[str], spoken_for: Collection[str], has_time: bool
) -> list[Diagnostic]:
    """`given` are the tests' options that were typed, of which the estimator already uses those `spoken_for`."""
    diagnostics = CATALOGUE.values()
    names = set(battery.named)
    stated = {diagnostic.name for diagnostic in diagnostics if not diagnostic.assumption and diagnostic.needs in given}
    if "all" in map(str.lower, battery.tests):
        names |= {
            diagnostic.name
            for diagnostic in diagnostics
            if diagnostic.needs in ("", *given) and (has_time or not diagnostic.serial)
        }
    elif not battery.tests and not stated:
        names |= {
            diagnostic.name for diagnostic in diagnostics if diagnostic.default and (has_time or not diagnostic.serial)
        }
    names |= stated - ({"added"} if "conditional-moment" in battery.named else set())
    chosen = [diagnostic for diagnostic in diagnostics if diagnostic.name in names]
    for diagnostic in chosen:
        if diagnostic.needs and diagnostic.needs not in given:
            raise UserError(f"The test {diagnostic.name} needs {option(diagnostic.needs)}.")
    for name in given:
        users = [diagnostic.name for diagnostic in diagnostics if name in (diagnostic.takes, diagnostic.needs)]
        if name not in spoken_for and not names.intersection(users):
            raise UserError(
                f"{option(name)} would do nothing without {option('test')} {listing(users, conjunction='or')}."
            )
    return chosen


def run_tests(model: FittedModel, diagnostics: Sequence[Diagnostic]) -> Plan[list[TestOutcome]]:
    outcomes = yield from all_of([_run(model, diagnostic) for diagnostic in diagnostics])
    plain = {each.diagnostic: each.result.p_value for each in outcomes if each.result}
    family = [diagnostic for diagnostic in plain if diagnostic.assumption in _HOLM_FAMILY]
    adjusted = plain | dict(
        zip(family, map(float, holm(np.array([plain[diagnostic] for diagnostic in family]))), strict=True)
    )
    return [replace(each, p_adjusted=adjusted.get(each.diagnostic, np.nan)) for each in outcomes]


def _run(model: FittedModel, diagnostic: Diagnostic) -> Plan[TestOutcome]:
    try:
        if diagnostic.name != "hypothesis":  # whose slips of typing must be reported whatever the fit
            model.fit.require_residuals()
        if diagnostic.assumption and model.fit.df_residual < 2:
            raise Undefined("with one degree of freedom the residuals' pattern is fixed by the regressors")
        return TestOutcome(diagnostic, (yield from diagnostic.run(model)))
    except Undefined as reason:
        return TestOutcome(diagnostic, None, str(reason), is_decisive=isinstance(reason, FitsExactly))


def _standard(typed: str, source: str, words: Sequence[str]) -> str:
    name = ALIASES.get(typed.lower(), typed.lower())
    if name not in CATALOGUE:
        raise UserError(f"{source}: there is no test '{typed}'.{did_you_mean(typed, [*words, *CATALOGUE, *ALIASES])}")
    return name
