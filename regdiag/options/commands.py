"""Which options each command takes, and the way from what a client was given to them."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from regdiag.declaring.fields import GROUPS, Declaration, declarations
from regdiag.declaring.values import KeywordError
from regdiag.errors import UserError
from regdiag.formatting import listing
from regdiag.mentions import option
from regdiag.options.fit import FitOptions
from regdiag.options.model import ModelOptions
from regdiag.options.outliers import OutliersOptions
from regdiag.options.predict import PredictOptions
from regdiag.options.select import SelectOptions
from regdiag.options.shared import ManyOptions, RunOptions
from regdiag.options.test import TestOptions

COMMANDS: dict[str, type[ModelOptions]] = {
    "fit": FitOptions,
    "test": TestOptions,
    "select": SelectOptions,
    "outliers": OutliersOptions,
    "predict": PredictOptions,
}

_WHICH_ROBUST = (
    f"'Robust' means two things. For errors that allow unequal variance, use {option('cov', 'hc3')}. "
    f"For a fit that bad rows cannot move, use {option('resistant', True)}."
)


@cache
def taken_by(command: str) -> dict[str, Declaration]:
    """By keyword, and group by group."""
    kind = COMMANDS[command]
    taken = {"new": kind.NEW_ROWS} if kind.NEW_ROWS else {}
    taken |= {name: declared for name, declared in declarations(kind).items() if not kind.why_refused(name)}
    taken |= declarations(RunOptions)
    return dict(sorted(taken.items(), key=lambda item: GROUPS.index(item[1].group)))


def refuse_if_known(command: str, name: str) -> None:
    """Say why the command does not take this option, unless it is no option at all."""
    if name == "robust":
        raise KeywordError(_WHICH_ROBUST)
    if name in declarations(COMMANDS[command]):
        raise KeywordError(f"{option(name)} {COMMANDS[command].why_refused(name)}.")
    if owners := [other for other in COMMANDS if name in taken_by(other)]:
        raise KeywordError(f"{option(name)} is an option of {listing(owners)}, not of {command}.")


def options_of(command: str, formulas: Sequence[str], given: Mapping[str, Any], *, has_new: bool) -> ModelOptions:
    """From all that a client has read, which includes how to run and where to write."""
    kind = COMMANDS[command]
    first, *others = formulas or [""]
    settings = {name: value for name, value in given.items() if name in declarations(kind)}
    if others:
        if not issubclass(kind, ManyOptions):
            raise UserError("Only fit and test take several formulas. Give one.")
        settings["other_formulas"] = tuple(others)
    options = kind(formula=first, **settings)
    if isinstance(options, TestOptions):
        options.check_new_rows(has_new=has_new)
    return options


def run_options_of(given: Mapping[str, Any]) -> RunOptions:
    return RunOptions(**{name: value for name, value in given.items() if name in declarations(RunOptions)})
