"""A fit of statsmodels or scikit-learn, restated as data, a formula and keywords. Neither library is imported."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from regdiag.declaring.values import KeywordError
from regdiag.errors import UserError
from regdiag.language.parser import spell_name
from regdiag.numerics.arrays import Floats

_FAMILIES = {
    "OLS": None,
    "WLS": None,
    "Logit": "logit",
    "Probit": "probit",
    "Poisson": "poisson",
    "GLM Gaussian identity": None,
    "GLM Binomial logit": "logit",
    "GLM Binomial probit": "probit",
    "GLM Poisson log": "poisson",
    "LinearRegression": None,
    "LogisticRegression": "logit",
}
_INSTEAD = "Give the data and a formula instead."


class Restated(NamedTuple):
    data: pd.DataFrame
    formula: str
    keywords: dict[str, Any]
    fitted: Floats
    """The other library's, which a refit must match."""


def library_of(model: Any) -> str | None:
    library = type(model).__module__.partition(".")[0]
    return library if library in ("statsmodels", "sklearn") else None


def from_statsmodels(results: Any, *, keeps_covariance: bool) -> Iterator[Restated]:
    """First as its formula, which shows the categories and transforms, and then as its columns."""
    if not hasattr(results, "params") or getattr(getattr(results, "model", None), "exog", None) is None:
        raise KeywordError(f"Give the results of the model's fit(), with their data still in them. {_INSTEAD}")
    model = results.model
    kind = type(model).__name__
    if kind == "GLM":
        kind = f"GLM {type(model.family).__name__} {type(model.family.link).__name__.lower()}"
    family = _family_of(kind)
    if any(np.any(getattr(model, name, 1) != 1) for name in ("freq_weights", "n_trials")):
        raise UserError(f"Each row of this model stands for several, by freq_weights or trials. {_INSTEAD}")
    keywords, groups = _covariance(results, family) if keeps_covariance else ({}, [])
    weights = model.weights if kind == "WLS" else getattr(model, "var_weights", 1)
    offset = sum(part for name in ("offset", "exposure") if (part := getattr(model, name, None)) is not None)
    fitted = np.asarray(model.predict(np.asarray(results.params)), float)

    def restated(data: pd.DataFrame, formula: str) -> Restated:
        more: dict[str, Any] = {"family": family}
        if np.any(weights != 1):
            more["weights"] = _column(data, "weights", weights)
        if groups:
            more["cluster"] = [_column(data, "cluster", labels) for labels in groups]
        if np.any(offset):
            formula += f" + offset({spell_name(_column(data, 'offset', offset))})"
        return Restated(data, formula, keywords | more, fitted)

    frame, labels = getattr(model.data, "frame", None), model.data.row_labels
    if isinstance(getattr(model, "formula", None), str) and isinstance(frame, pd.DataFrame) and frame.index.is_unique:
        formula = re.sub(r"""\bQ\((["'])(.*?)\1\)""", lambda found: spell_name(found[2]), model.formula)
        yield restated(frame.loc[labels].copy(), re.sub(r"(?<![\w.])(?:np|numpy)\.(?=\w+\()", "", formula))
    is_constant = (model.exog == 1).all(axis=0)
    names = [name for name, left_out in zip(model.exog_names, is_constant, strict=True) if not left_out]
    columns = np.column_stack([model.endog, model.exog[:, ~is_constant]])
    yield restated(*_as_table(columns, [model.endog_names, *names], labels, intercept=is_constant.any()))


def from_sklearn(model: Any, x: Any, y: Any, weights: Any) -> Restated:
    """`weights` are those that it was given as sample_weight, which it does not keep."""
    family = _family_of(type(model).__name__)
    if x is None or y is None or isinstance(x, str):
        raise KeywordError("A scikit-learn model does not keep its data. Give them after it, as in test(model, X, y).")
    if not hasattr(model, "coef_"):
        raise UserError("The model is not fitted. Call its fit(X, y) first.")
    if np.size(model.coef_) != model.n_features_in_:
        raise UserError(f"The model has several responses, or more than two classes. {_INSTEAD}")
    if family and getattr(model, "penalty", "l2") is not None and np.isfinite(model.C):
        raise UserError("LogisticRegression is penalised by default, which biases it. Fit it with C=np.inf.")
    try:
        fitted = model.predict_proba(x)[:, 1] if family else np.ravel(model.predict(x))
        response = np.ravel(y) == model.classes_[1] if family else np.ravel(y)
        columns = np.column_stack([response, x.toarray() if hasattr(x, "toarray") else x]).astype(float)
        weights = None if weights is None else np.broadcast_to(np.asarray(weights, float), len(columns))
    except (TypeError, ValueError) as error:
        raise UserError(f"X, y or weights is not what the model was fitted on: {error}") from None
    names = [getattr(y, "name", None) or "y", *getattr(x, "columns", (f"x{j}" for j in range(model.n_features_in_)))]
    index = x.index if isinstance(x, pd.DataFrame) else None
    data, formula = _as_table(columns, names, index, intercept=model.fit_intercept)
    keywords = {"family": family, "weights": None if weights is None else _column(data, "weights", weights)}
    return Restated(data, formula, keywords, fitted)


def _family_of(kind: str) -> str | None:
    if kind not in _FAMILIES:
        raise UserError(f"regdiag cannot take a {kind} model. It takes {', '.join(_FAMILIES)}.")
    return _FAMILIES[kind]


def _covariance(results: Any, family: str | None) -> tuple[dict[str, Any], list[Any]]:
    """The keywords, and the labels of each way of clustering."""
    kind, settings = getattr(results, "cov_type", "nonrobust").lower(), getattr(results, "cov_kwds", {})
    if kind == "nonrobust" and not (family and results.scale != 1):
        return {"cov": "classical"} if family else {}, []
    if kind in ("hc0", "hc1", "hc2", "hc3"):
        is_least_squares = type(results.model).__name__ in ("OLS", "WLS")
        return {"cov": kind if is_least_squares else "hc0"}, []  # which the others compute, whichever is named
    if kind == "hac" and getattr(settings.get("weights_func"), "__name__", "") == "weights_bartlett":
        return {"cov": "hac", "hac_lags": settings["maxlags"]}, []
    if kind == "cluster":
        groups = np.asarray(settings["groups"])
        return {}, list(groups.reshape(len(groups), -1).T)
    named = "with an estimated scale" if kind == "nonrobust" else repr(kind)
    raise UserError(f"regdiag has no covariance like this model's, {named}. Choose one with cov= or cluster=.")


def _as_table(columns: Floats, names: Sequence[Any], index: Any, *, intercept: bool) -> tuple[pd.DataFrame, str]:
    """The data and their formula. The response is the first column."""
    unique: list[str] = []
    for name in names:
        unique.append(_fresh(f"x{name}" if isinstance(name, int) else str(name), unique))
    response, *regressors = map(spell_name, unique)
    terms = [*([] if intercept else ["0"]), *regressors] or ["1"]
    return pd.DataFrame(columns, index, unique), f"{response} ~ {' + '.join(terms)}"


def _column(data: pd.DataFrame, name: str, values: Any) -> str:
    """The name of the column that holds these values, which is added if there is none."""
    values = np.broadcast_to(values, len(data))
    for known, column in data.items():
        if isinstance(known, str) and np.array_equal(column, values):
            return known
    data[name := _fresh(name, list(data.columns))] = values
    return name


def _fresh(name: str, taken: Sequence[str]) -> str:
    return _fresh(name + "_", taken) if name in taken else name
