"""The way in for both clients: a command's name, data and options to its report."""

import re
from importlib import import_module

from regdiag.commands.shared.workspace import Data, Workspace, name_of
from regdiag.errors import UserError
from regdiag.estimators import choose
from regdiag.language.bars import without_random_terms
from regdiag.mentions import CommandCall, Setting, mention, option
from regdiag.options import ManyOptions, ModelOptions, TestOptions
from regdiag.records import replace
from regdiag.report import Report
from regdiag.sources.opening import is_database
from regdiag.traits import Trait

_AS_IN_GLM = re.compile(r"\s*cbind\s*\(\s*([\w.]+)\s*,\s*([\w.]*[^\W\d][\w.]*)\s*-\s*\1\s*\)\s*(~.*)", re.DOTALL)


def run(command: str, data: Data, options: ModelOptions, workspace: Workspace, new: Data | None = None) -> Report:
    """`new` are the rows to predict, or to check the forecasts on."""
    if options.query is not None:
        databases = [table for table in (data, new) if isinstance(table, str) and is_database(table)]
        workspace = replace(workspace, databases=databases)
    if new == data == "-":
        raise UserError(f"Standard input can feed only one of DATA and {option('new')}.")
    if isinstance(options, TestOptions) and not options.formula and new is not None:
        return _test_saved(data, options, workspace, new)
    _refuse_random_terms(command, data, options)
    _refuse_successes_and_failures(command, data, options)
    if isinstance(options, ManyOptions) and options.names_many:
        from regdiag.commands.many.run import run_many

        return run_many(data, options, workspace, new)
    if options.has_cbind:
        raise UserError(f"cbind() makes several models, which only fit and test take. Give {command} one response.")
    module = import_module(f"regdiag.commands.{command}.run")  # only this one, for a quick start
    if command == "fit":
        report, rows = module.run_with_residuals(data, options, workspace)
        return replace(report, by_row=rows)  # type: ignore[no-any-return]
    return module.run(data, options, workspace, *([] if new is None else [new]))  # type: ignore[no-any-return]


def _test_saved(data: Data, options: TestOptions, workspace: Workspace, new: Data) -> Report:
    """Only the file tells whether it holds one fit or a set."""
    from regdiag.commands.backtest import run as backtest
    from regdiag.commands.predict.model import saved_fit
    from regdiag.commands.shared.request import Request
    from regdiag.prediction.saving import models_in

    saved = saved_fit(data, workspace)
    if models := models_in(saved.value):
        from regdiag.commands.many.saved import backtest_saved_set

        return backtest_saved_set(Request(data, options), models, workspace, new)
    return backtest.run(saved, options, workspace, new)


def _refuse_random_terms(command: str, data: Data, options: ModelOptions) -> None:
    """lme4's (1|g), with the commands that were probably meant."""
    formulas = [options.formula, *(options.other_formulas if isinstance(options, ManyOptions) else ())]
    for formula, terms in map(without_random_terms, formulas):
        if not terms:
            continue
        (varying, group), (outer, *inner) = terms[0], (part.strip() for part in terms[0][1].split("/"))

        def call(formula: str = formula, **changes: Setting) -> str:
            return mention(CommandCall(command, name_of(data), formula, options.shared | changes))

        lines = [f"A formula has no ({varying}|{group})."]
        if varying != "1" or inner or terms[1:]:
            lines[0] += f" {option('random')} fits intercepts alone, for one column."
        try:
            choose({**options.shared, "random": outer}).require_command(command)
            lines += [f"For a random intercept for each {outer}:", f"  {call(random=outer)}"]
        except UserError as refusal:
            lines[0] += f" {refusal.message}"
        lines += [f"For errors that allow for any dependence within each {outer}:", f"  {call(cluster=[outer])}"]
        raise UserError("\n".join(lines))


def _refuse_successes_and_failures(command: str, data: Data, options: ModelOptions) -> None:
    """R's cbind(s, n - s), which here would be two models."""
    if options.estimator.has(Trait.BINARY) and (found := _AS_IN_GLM.fullmatch(options.formula)):
        successes, trials, right_side = found.groups()
        meant = CommandCall(command, name_of(data), f"{successes} {right_side}", options.shared | {"trials": trials})
        raise UserError(f"cbind() makes several models. For successes out of trials:\n  {mention(meant)}")
