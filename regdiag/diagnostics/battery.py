"""Which tests run, and their results with Holm's correction."""

from collections.abc import Collection, Sequence

import numpy as np
from msgspec import Struct

from regdiag.design.spec import ModelText
from regdiag.diagnostics.catalogue import ALIASES, CATALOGUE
from regdiag.diagnostics.diagnostic import Diagnostic
from regdiag.diagnostics.fitted_model import FittedModel
from regdiag.diagnostics.result import Inapplicable, TestResult
from regdiag.engine.plans import Plan, all_of
from regdiag.errors import Undefined, UserError, did_you_mean
from regdiag.formatting import listing
from regdiag.mentions import option
from regdiag.numerics.distributions import holm
from regdiag.records import replace

_HOLM_FAMILY = ("form", "variance", "independence", "stability")


class TestSettings(Struct, frozen=True):
    __test__ = False  # not one for pytest to collect

    tests: Sequence[str] = ()
    gated: Sequence[str] = ()
    """Tests that the gate needs, by their standard names."""
    hypothesis: str | None = None
    power: int | None = None
    lags: int | None = None
    break_after: str | None = None

    @property
    def named(self) -> list[str]:
        return [*(_standard(name) for name in self.tests if name.lower() != "all"), *self.gated]


class TestOutcome(Struct, frozen=True):
    __test__ = False  # not one for pytest to collect

    diagnostic: Diagnostic
    result: TestResult | None
    skipped: str | None = None
    p_adjusted: float = np.nan

    def rejects(self, alpha: float) -> bool:
        """By the plain p."""
        return self.result is not None and self.result.p_value < alpha

    @property
    def notes(self) -> list[str]:
        """Sentences to show under the table of tests."""
        if self.result is None:
            return []
        notes = [self.diagnostic.note, self.result.note]
        if "thinned" in self.result.details:
            notes.append(f"{self.diagnostic.name} used {self.result.details['thinned']}.")
        return [note for note in notes if note]


def choose_tests(
    settings: TestSettings, given: Collection[str], used_by_estimator: Collection[str], model_text: ModelText
) -> list[Diagnostic]:
    """The tests that are named, or else the default ones for this kind of model.

    `given` are the tests' options that were typed, of which the estimator already uses those `used_by_estimator`.
    """
    chosen = _chosen(settings, given, model_text)
    for diagnostic in chosen:
        if diagnostic.required_option and diagnostic.required_option not in given:
            raise UserError(f"The test {diagnostic.name} needs {option(diagnostic.required_option)}.")
    for name in idle_options(settings, given, used_by_estimator, model_text) if given else ():
        raise UserError(_unused(name, model_text))
    return chosen


def idle_options(
    settings: TestSettings, given: Collection[str], used_by_estimator: Collection[str], model_text: ModelText
) -> list[str]:
    """Those of `given` that nothing would use."""
    chosen = _chosen(settings, given, model_text)
    used = {*used_by_estimator, *(name for test in chosen for name in (test.optional_option, test.required_option))}
    return [name for name in given if name not in used]


def _chosen(settings: TestSettings, given: Collection[str], model_text: ModelText) -> list[Diagnostic]:
    diagnostics = CATALOGUE.values()
    suitable = [test for test in diagnostics if test.suits(model_text) and test.required_option in ("", *given)]
    stated = {test.name for test in suitable if not test.assumption}
    names = set(settings.named)
    if "all" in map(str.lower, settings.tests):
        names |= {test.name for test in suitable}
    elif not settings.tests and not stated:
        names |= {test.name for test in suitable if test.default}
    if "conditional-moment" in settings.named:
        stated.discard("added")  # the added terms are that test's moments
    return [test for test in diagnostics if test.name in names | stated]


def run_tests(model: FittedModel, diagnostics: Sequence[Diagnostic]) -> Plan[list[TestOutcome]]:
    """One outcome for each test that applies or was named, in order. The tests share their passes."""
    outcomes = list(filter(None, (yield from all_of([_run(model, diagnostic) for diagnostic in diagnostics]))))
    plain = {outcome.diagnostic: outcome.result.p_value for outcome in outcomes if outcome.result}
    family = {test: p for test, p in plain.items() if test.assumption in _HOLM_FAMILY and not np.isnan(p)}
    adjusted = plain | dict(zip(family, holm(np.array(list(family.values()))).tolist(), strict=True))
    return [replace(outcome, p_adjusted=adjusted.get(outcome.diagnostic, np.nan)) for outcome in outcomes]


def _run(model: FittedModel, diagnostic: Diagnostic) -> Plan[TestOutcome | None]:
    model_text = model.design.spec.model_text
    if need := diagnostic.unmet_need(model_text):
        return TestOutcome(diagnostic, None, need.refusal + _instead(diagnostic, model_text))
    run = diagnostic.run
    if variant := diagnostic.variant(model_text):
        run, diagnostic = variant.run, replace(diagnostic, title=variant.title)
    try:
        if diagnostic.name != "hypothesis":  # whose slips of typing must be reported whatever the fit
            model.fit.require_residuals()
        if diagnostic.assumption and model.fit.df_residual < 2:
            raise Undefined("with one degree of freedom the residuals' pattern is fixed by the regressors")
        if diagnostic.needs_dummies:
            model = yield from model.with_dummies()
        return TestOutcome(diagnostic, (yield from run(model)))
    except Undefined as reason:
        is_idle = isinstance(reason, Inapplicable) and diagnostic.name not in model.named
        return None if is_idle else TestOutcome(diagnostic, None, str(reason))


def _instead(refused: Diagnostic, model_text: ModelText) -> str:
    """A clause that names the default tests of the same assumption that do suit the model."""
    names = [
        test.name
        for test in CATALOGUE.values()
        if test.assumption == refused.assumption and test.default and test.suits(model_text)
    ]
    return f"; here {refused.assumption} is tested by {listing(names)}" if names else ""


def _unused(name: str, model_text: ModelText) -> str:
    users = [test for test in CATALOGUE.values() if name in (test.optional_option, test.required_option)]
    if names := [test.name for test in users if not test.unmet_need(model_text)]:
        return f"{option(name)} would do nothing without {option('test')} {listing(names, conjunction='or')}."
    return f"{option(name)} would do nothing: {listing([test.name for test in users])} cannot test this kind of model."


def _standard(typed: str) -> str:
    name = ALIASES.get(typed.lower(), typed.lower())
    if name not in CATALOGUE:
        raise UserError(
            f"{option('test')}: there is no test '{typed}'.{did_you_mean(typed, ['all', *CATALOGUE, *ALIASES])}"
        )
    return name
