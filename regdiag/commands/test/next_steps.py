"""The options of `test` that a next step repeats: those that its tests still use."""

from collections.abc import Sequence
from dataclasses import fields

import numpy as np

from regdiag.commands.shared.request import Request
from regdiag.commands.shared.workspace import Data, name_of
from regdiag.design.layout import INTERCEPT
from regdiag.diagnostics.battery import TestSettings, idle_options
from regdiag.estimation.restrictions import read_restrictions
from regdiag.mentions import CommandCall, mention, option
from regdiag.options import ModelOptions, TestOptions, comma_list
from regdiag.records import replace
from regdiag.verdicts.case import Case

_TESTS_OWN_OPTIONS = ("hypothesis", "power", "lags", "break_after", "add", "on", "skedastic")
_NOT_REPEATED = ("formula", "fail_on", "cure", "chunk_rows")


def settings_of(options: TestOptions, gated: Sequence[str] = ()) -> TestSettings:
    tests = comma_list(options.test)
    return TestSettings(tests, gated, options.hypothesis, options.power, options.lags, options.break_after)


def own_options(options: TestOptions) -> list[str]:
    return [name for name in _TESTS_OWN_OPTIONS if options.has(name)]


def next_options(given: Case, cured: Case) -> TestOptions:
    """With the focus under its new names, and without a hypothesis on coefficients that mean something else now."""
    options = cured.options
    assert isinstance(options, TestOptions)
    rescales = [change for change in cured.changes if change.response]
    if options.focus and rescales:
        names = given.question.names
        for change in rescales:
            names = [change.renames.get(name) or change.replaced.get(name, [name])[0] for name in names]
        options = replace(options, focus=tuple(names))
    if options.hypothesis and not _keeps_hypothesis(options.hypothesis, given, cured):
        return replace(options, hypothesis=None)
    return options


def _keeps_hypothesis(hypothesis: str, given: Case, cured: Case) -> bool:
    fit = given.estimates.fit
    equations = read_restrictions(hypothesis, fit, option("hypothesis"), whole_terms=True)
    names = {fit.names[j] for j in np.flatnonzero(equations.multipliers.any(axis=0)).tolist()}
    if any(change.response or "family" in change.options for change in cured.changes):
        return False
    if INTERCEPT in names and any(change.changes_formula or "absorb" in change.options for change in cured.changes):
        return False

    def terms_beside(case: Case) -> set[str]:
        """All that the coefficients' variables enter."""
        involved = [v for v in case.variables if any(names.intersection(term.names) for term in v.terms)]
        return {term.label for variable in involved for term in variable.terms}

    return terms_beside(given) == terms_beside(cured)


def command_for(data: Data, options: ModelOptions) -> str:
    """Without the gate, and so without the options that only its tests use."""
    assert isinstance(options, TestOptions)
    model_text = Request(data, options).model_text()
    left_out = [*_NOT_REPEATED, *idle_options(settings_of(options), own_options(options), options.shared, model_text)]
    repeated = {field.name: getattr(options, field.name) for field in fields(options) if field.name not in left_out}
    return mention(CommandCall("test", name_of(data), options.formula, repeated))
