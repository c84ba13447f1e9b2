"""The five commands as functions, and `load`."""

import inspect
import os
from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeAlias, TypeVar, Unpack

import numpy.typing as npt
import pandas as pd

from regdiag.api.command_results import OutliersResults, SelectResults, TestResults
from regdiag.api.fit_results import FitResults, as_saved, loaded_fit
from regdiag.api.fitted_models import analysis_of
from regdiag.api.keywords import FitKeywords, OutliersKeywords, PredictKeywords, SelectKeywords, TestKeywords
from regdiag.api.results import PredictResults
from regdiag.api.running import Analysis, AnyData, AnyPath, as_the_command
from regdiag.declaring.values import File, KeywordError
from regdiag.options.commands import taken_by
from regdiag.prediction.saving import read_saved, restore

F = TypeVar("F", bound=Callable[..., Any])
Matrix: TypeAlias = pd.DataFrame | pd.Series | npt.ArrayLike


class ForeignModel(Protocol):
    """The results of statsmodels, or a model of scikit-learn."""

    def predict(self, *arguments: Any, **keywords: Any) -> Any: ...


def _listing_keywords(function: F) -> F:
    """Put the keywords in the signature one by one, where help() and a notebook's completion look for them."""
    signature = inspect.signature(function)
    named = {name: part for name, part in signature.parameters.items() if part.kind is not part.VAR_KEYWORD}
    keywords = [
        inspect.Parameter(
            name, inspect.Parameter.KEYWORD_ONLY, default=False if hint == "bool" else None, annotation=hint
        )
        for name, declared in taken_by(function.__name__).items()
        if name not in named and (hint := declared.hint)
    ]
    function.__signature__ = signature.replace(parameters=[*named.values(), *keywords])  # type: ignore[attr-defined]
    return function


@_listing_keywords
def fit(data: AnyData, formula: str | Sequence[str], **keywords: Unpack[FitKeywords]) -> FitResults:
    """Estimate a model: coefficients, standard errors, intervals and measures of fit.

    `data` is a path, a pandas DataFrame, or a table from polars, pyarrow or DuckDB. The keywords are the command's
    options, with a list where one repeats. Bad data, models and keywords raise `regdiag.Error`.
    A list of formulas, `cbind`, `by` or `window` makes many models, and then the tables are indexed by model too.

    >>> fit = regdiag.fit("wages.csv", "log(wage) ~ education + age", cov="hc3")
    >>> print(fit.coefficients.loc["education", "estimate"].round(3))
    0.085
    >>> round(fit.summary["r_squared"], 2)
    0.21
    """
    analysis = Analysis.of("fit", data, formula, keywords)
    return FitResults(analysis, analysis.perform())


@_listing_keywords
def test(
    data: AnyData | FitResults | ForeignModel,
    formula: str | Sequence[str] | Matrix | None = None,
    y: Matrix | None = None,
    *,
    new: AnyData | None = None,
    **keywords: Unpack[TestKeywords],
) -> TestResults:
    """Check a model's assumptions, and say what follows for its conclusions and what to run next.

    It takes data and keywords as `fit` does. `time` turns on the time-series checks, and `test` names tests to run.
    A fit of regdiag or statsmodels may stand for the data and formula, and a scikit-learn model is followed by X and y.
    With `new`, it checks the forecasts of those rows, and `data` may also be the path of a saved fit.

    >>> checked = regdiag.test("wages.csv", "wage ~ education + age", test=["white", "reset"])
    >>> sorted(checked.tests.index)
    ['reset', 'white']
    """
    is_saved = isinstance(data, FitResults) and new is not None
    if y is None and (is_saved or isinstance(data, str | os.PathLike)):
        analysis = Analysis.of("test", *_model(data, formula, may_be_many=True), keywords, new)
    else:
        analysis = analysis_of("test", data, formula, y, keywords, new)
    return TestResults(analysis, analysis.perform())


test.__test__ = False  # type: ignore[attr-defined]  # or pytest would collect it wherever it is imported


@_listing_keywords
def select(
    data: AnyData | FitResults | ForeignModel,
    formula: str | Matrix | None = None,
    y: Matrix | None = None,
    **keywords: Unpack[SelectKeywords],
) -> SelectResults:
    """Choose among a model's terms: by default the best of all subsets by BIC.

    It takes data and a formula, or a fitted model, as `test` does. `method` and `criterion` choose the search.

    >>> chosen = regdiag.select("wages.csv", "log(wage) ~ education + age + gender", criterion="aic")
    >>> chosen.selected["formula"]
    'log(wage) ~ education + age + gender'
    """
    analysis = analysis_of("select", data, formula, y, keywords)
    return SelectResults(analysis, analysis.perform())


@_listing_keywords
def outliers(
    data: AnyData | FitResults | ForeignModel,
    formula: str | Matrix | None = None,
    y: Matrix | None = None,
    **keywords: Unpack[OutliersKeywords],
) -> OutliersResults:
    """Find the rows that move a model, and show what changes without them.

    It takes data and a formula, or a fitted model, as `test` does. Row numbers count from 1, as in the command.

    >>> found = regdiag.outliers("state-crime.csv", "murder ~ poverty + single", id="state")
    >>> found.rows["id"].iloc[0]
    'District of Columbia'
    """
    analysis = analysis_of("outliers", data, formula, y, keywords)
    return OutliersResults(analysis, analysis.perform())


@_listing_keywords
def predict(
    data: AnyData | FitResults,
    formula: str | None = None,
    *,
    new: AnyData | None = None,
    **keywords: Unpack[PredictKeywords],
) -> PredictResults:
    """Predict new rows, with an interval for the mean and a forecast interval for a single outcome.

    Give data and a formula, or only a fit or the path of a saved one. The new rows are the table `new`, or `at`.

    >>> predicted = regdiag.predict("wages.csv", "wage ~ education", at=[{"education": 12}, {"education": 16}])
    >>> predicted.predictions["prediction"].round(2).tolist()
    [8.26, 11.26]
    """
    analysis = Analysis.of("predict", *_model(data, formula), keywords, new)
    return PredictResults(analysis, analysis.perform())


def load(path: AnyPath) -> FitResults:
    """Open a fit that `save`, or the command, wrote as JSON. It runs no code, and refuses a file that was edited.

    >>> regdiag.fit("wages.csv", "wage ~ education").save("model.json")
    >>> regdiag.load("model.json").predict(at={"education": 12})["prediction"].round(2).tolist()
    [8.26]
    """
    with as_the_command():
        document, name = read_saved(File().read("path", path))
        restore(document, name)  # which refuses what is damaged
        return loaded_fit(document)


def _model(data: Any, formula: Any, *, may_be_many: bool = False) -> tuple[Any, str | Sequence[str]]:
    """Data and a formula, or a saved fit and none."""
    if isinstance(data, FitResults):
        if formula is not None:
            raise KeywordError("A fit has its formula already. Give the new rows as new=.")
        return as_saved(data, may_be_many=may_be_many), ""
    if not formula and not isinstance(data, str | os.PathLike):
        raise KeywordError("Give a formula with the data, or a fit in their place.")
    return data, "" if formula is None else formula
