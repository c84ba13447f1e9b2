"""The keywords of each function, which are its command's options. None leaves one out.

A number or a choice has its line in `allowed.py`. Any other keyword has one of the types of `values.py`.
"""

import inspect
from collections.abc import Callable, Mapping
from functools import cache
from typing import Annotated, Any, TypedDict, TypeVar, get_args, get_origin, get_type_hints

from regdiag.allowed import allowed
from regdiag.api.values import (
    Assignments,
    File,
    Files,
    KeywordError,
    Label,
    Labels,
    RowsOfAssignments,
    Switch,
    Text,
    Texts,
    within,
)
from regdiag.errors import did_you_mean
from regdiag.options import WHICH_ROBUST

F = TypeVar("F", bound=Callable[..., Any])


class SharedKeywords(TypedDict, total=False):
    # Rows
    where: Text
    time: Text
    id: Text
    unit: Text
    # Estimator
    absorb: Text
    instrument: Text
    family: str | None
    ar1: Switch
    resistant: Switch
    weights: Text
    fgls: str | None
    skedastic: Text
    floor: float | None
    iterate: Switch
    restrict: Text
    restrict_method: str | None
    model: str | None
    on: Text
    start: Assignments
    # Inference
    cov: str | None
    hac_lags: int | None
    cluster: Texts
    level: float | None
    alpha: float | None
    # Reading
    sep: Text
    decimal: str | None
    na: Labels
    encoding: Text
    sheet: Label
    case: str | None
    dates: str | None
    # Running
    memory: str | int | None
    threads: int | None
    chunk_rows: int | None
    scheduler: Text
    seed: int | None
    quiet: Switch
    # Output
    format: str | None
    json: Switch
    output: Files
    digits: int | None
    plot: Switch
    save_plot: Files


class FitKeywords(SharedKeywords, total=False):
    by: Text
    window: int | None
    step: int | None
    omit: Text
    estimate: Texts
    keep_history: Switch


class TestKeywords(SharedKeywords, total=False):
    by: Text
    test: Texts
    focus: Texts
    hypothesis: Text
    add: Text
    power: int | None
    lags: int | None
    break_after: Label
    fail_on: Texts
    cure: Switch
    holdout: float | None
    interval: str | None


class SelectKeywords(SharedKeywords, total=False):
    method: str | None
    criterion: str | None
    keep: Text
    folds: int | None
    fold_column: Text
    focus: Text
    candidate: Texts
    lambda_: float | None
    top: int | None


class OutliersKeywords(SharedKeywords, total=False):
    top: int | None
    cook: float | None
    rank_by: str | None
    without: Labels
    sensitivity: Text
    rows: File
    fail_on: str | None


class PredictKeywords(SharedKeywords, total=False):
    at: RowsOfAssignments
    ahead: int | None
    interval: str | None


_KEYWORDS = {
    "fit": FitKeywords,
    "test": TestKeywords,
    "select": SelectKeywords,
    "outliers": OutliersKeywords,
    "predict": PredictKeywords,
}


def read_keywords(command: str, keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Those that are given, checked, and in the form that the command line gives them."""
    types = _types(command)
    given = {}
    for name, value in keywords.items():
        if name == "robust":
            raise KeywordError(WHICH_ROBUST)
        if name not in types:
            raise KeywordError(f"regdiag.{command}() has no keyword {name!r}.{did_you_mean(name, types)}")
        if value is not None:
            limits = allowed(command, name)
            given[name] = within(limits, name, value) if limits else get_args(types[name])[1](name, value)
    return given


def listing_keywords(function: F) -> F:
    """Put the keywords in the signature one by one, where help() and a notebook's completion look for them."""
    signature = inspect.signature(function)
    keywords = []
    for name, hint in _types(function.__name__).items():
        plain = get_args(hint)[0] if get_origin(hint) is Annotated else hint
        default = False if plain is bool else None
        keywords.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=plain))
    named = [each for each in signature.parameters.values() if each.kind is not each.VAR_KEYWORD]
    function.__signature__ = signature.replace(parameters=named + keywords)  # type: ignore[attr-defined]
    return function


@cache
def _types(command: str) -> dict[str, Any]:
    return get_type_hints(_KEYWORDS[command], include_extras=True)
