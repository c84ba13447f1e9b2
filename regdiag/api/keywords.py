"""Each function's keywords, for editors and type checkers. `python -m docs.generated` writes this file."""

import datetime
import os
from collections.abc import Iterable, Mapping
from typing import TypedDict

# ruff: noqa: E501
# fmt: off


class SharedKeywords(TypedDict, total=False):
    where: str | None
    time: str | None
    id: str | None
    unit: str | None
    cov: str | None
    hac_lags: int | None
    cluster: str | Iterable[str] | None
    strata: str | None
    level: float | None
    absorb: str | None
    family: str | None
    event: str | float | datetime.date | None
    trials: str | None
    lower: float | None
    upper: float | None
    weights: str | None
    format: str | None
    json: bool
    output: str | os.PathLike[str] | Iterable[str | os.PathLike[str]] | None
    digits: int | None
    plot: bool
    save_plot: str | os.PathLike[str] | Iterable[str | os.PathLike[str]] | None
    sep: str | None
    decimal: str | None
    na: str | float | datetime.date | Iterable[str | float | datetime.date] | None
    encoding: str | None
    sheet: str | float | datetime.date | None
    query: str | None
    case: str | None
    dates: str | None
    seed: int | None
    chunk_rows: int | None
    memory: str | int | None
    threads: int | None
    scheduler: str | None
    quiet: bool


class FitKeywords(SharedKeywords, total=False):
    omit: str | None
    estimate: str | Iterable[str] | None
    anova: bool
    keep_history: bool
    alpha: float | None
    ar1: bool
    resistant: bool
    quantile: float | str | Iterable[float] | None
    random: str | None
    instrument: str | None
    did: str | None
    fgls: str | None
    floor: float | None
    iterate: bool
    restrict: str | None
    restrict_method: str | None
    skedastic: str | None
    stars: bool
    by: str | None
    window: int | None
    step: int | None
    expanding: bool
    model: str | None
    start: str | Mapping[str, str | float | datetime.date | None] | None
    on: str | None


class TestKeywords(SharedKeywords, total=False):
    test: str | Iterable[str] | None
    focus: str | Iterable[str] | None
    hypothesis: str | None
    add: str | None
    power: int | None
    lags: int | None
    break_after: str | float | datetime.date | None
    fail_on: str | Iterable[str] | None
    cure: bool
    alpha: float | None
    ar1: bool
    resistant: bool
    quantile: float | str | Iterable[float] | None
    random: str | None
    instrument: str | None
    did: str | None
    fgls: str | None
    floor: float | None
    iterate: bool
    restrict: str | None
    restrict_method: str | None
    skedastic: str | None
    by: str | None
    interval: str | None
    holdout: float | None
    dynamic: bool
    model: str | None
    start: str | Mapping[str, str | float | datetime.date | None] | None
    on: str | None


class SelectKeywords(SharedKeywords, total=False):
    alpha: float | None
    method: str | None
    criterion: str | None
    keep: str | None
    folds: int | None
    fold_column: str | None
    focus: str | None
    candidate: str | Iterable[str] | None
    lambda_: float | None
    top: int | None


class OutliersKeywords(SharedKeywords, total=False):
    top: int | None
    rank_by: str | None
    cook: float | None
    without: str | float | datetime.date | Iterable[str | float | datetime.date] | None
    sensitivity: str | None
    rows: str | os.PathLike[str] | None
    fail_on: str | None
    alpha: float | None
    ar1: bool
    resistant: bool
    quantile: float | str | Iterable[float] | None
    random: str | None
    instrument: str | None
    fgls: str | None
    floor: float | None
    iterate: bool
    restrict: str | None
    restrict_method: str | None
    skedastic: str | None
    model: str | None
    start: str | Mapping[str, str | float | datetime.date | None] | None
    on: str | None


class PredictKeywords(SharedKeywords, total=False):
    interval: str | None
    at: str | Mapping[str, str | float | datetime.date | None] | Iterable[str | Mapping[str, str | float | datetime.date | None]] | None
    ahead: int | None
    by: str | None
    ar1: bool
    resistant: bool
    quantile: float | str | Iterable[float] | None
    random: str | None
    instrument: str | None
    did: str | None
    fgls: str | None
    floor: float | None
    iterate: bool
    restrict: str | None
    restrict_method: str | None
    skedastic: str | None
    model: str | None
    start: str | Mapping[str, str | float | datetime.date | None] | None
    on: str | None
