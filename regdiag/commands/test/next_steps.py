"""The options of `test` that a next step repeats: those that its tests still use."""

from collections.abc import Sequence
from dataclasses import fields, replace

import numpy as np

from regdiag.commands.shared.request import Request
from regdiag.commands.shared.workspace import Data, name_of
from regdiag.commands.test.examining import Examination
from regdiag.diagnostics.battery import TestSettings, idle_options
from regdiag.estimation.restrictions import read_restrictions
from regdiag.mentions import CommandCall, mention, option
from regdiag.options import ModelOptions, TestOptions, comma_list

_TESTS_OWN_OPTIONS = ("hypothesis", "power", "lags", "break_after", "add", "on", "skedastic")
_NOT_REPEATED = ("formula", "fail_on", "cure", "chunk_rows")


def settings_of(options: TestOptions, gated: Sequence[str] = ()) -> TestSettings:
    tests = comma_list(options.test)
    return TestSettings(tests, gated, options.hypothesis, options.power, options.lags, options.break_after)


def own_options(options: TestOptions) -> list[str]:
    return [name for name in _TESTS_OWN_OPTIONS if options.has(name)]


def still_valid(cured: ModelOptions, found: Examination) -> TestOptions:
    """Without a hypothesis on coefficients that the cures have renamed, or given another meaning."""
    assert isinstance(cured, TestOptions)
    steps = found.judgement.steps
    if not (cured.hypothesis and steps):
        return cured
    kept = set.intersection(*({old for old, new in step.kept.items() if old == new} for step in steps))
    fit = found.estimates.fit
    equations = read_restrictions(cured.hypothesis, fit, option("hypothesis"), whole_terms=True)
    names = [fit.names[j] for j in np.flatnonzero(equations.multipliers.any(axis=0)).tolist()]
    return cured if kept.issuperset(names) else replace(cured, hypothesis=None)


def command_for(data: Data, options: ModelOptions) -> str:
    """Without the gate, and so without the options that only its tests use."""
    assert isinstance(options, TestOptions)
    model_text = Request(data, options).model_text()
    left_out = [*_NOT_REPEATED, *idle_options(settings_of(options), own_options(options), options.shared, model_text)]
    repeated = {each.name: getattr(options, each.name) for each in fields(options) if each.name not in left_out}
    return mention(CommandCall("test", name_of(data), options.formula, repeated))
