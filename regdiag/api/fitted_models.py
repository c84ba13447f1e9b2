"""A fitted model in place of data and a formula: regdiag's own, or another library's."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from regdiag.api.fit_results import FitResults
from regdiag.api.foreign import Restated, from_sklearn, from_statsmodels, library_of
from regdiag.api.running import Analysis
from regdiag.declaring.values import KeywordError
from regdiag.errors import UserError
from regdiag.selection.settings import PENALTIES

# In standard errors. scikit-learn's search stops early, and it keeps 32-bit data as they are.
_MOST_DISTANCE = {"statsmodels": 0.01, "sklearn": 0.1}


def analysis_of(
    command: str, data: Any, formula: Any, y: Any, keywords: Mapping[str, Any], new: Any = None
) -> Analysis:
    """`data` may be a model, whose options stand unless the keywords change them."""
    library = library_of(data)
    if y is not None and library != "sklearn":
        raise KeywordError("Only a scikit-learn model is followed by X and y. Give options as keywords.")
    if not (library or isinstance(data, FitResults)):
        if formula is None:
            raise KeywordError("Give a formula with the data, or a fit in their place.")
        return Analysis.of(command, data, formula, keywords, new)
    if formula is not None and library != "sklearn":
        raise KeywordError("A fit has its formula already. Give options, and any new rows, as keywords.")
    own, chooses_errors = dict(keywords), bool(keywords.get("cov") or keywords.get("cluster"))
    if library is None:
        data, formula, inherited = _own(data)
    elif library == "sklearn":
        data, formula, inherited, _ = _matching(library, from_sklearn(data, formula, y, own.pop("weights", None)))
    else:
        data, formula, inherited, _ = _matching(library, *from_statsmodels(data, keeps_covariance=not chooses_errors))
    idle = ["cov", "hac_lags"] if chooses_errors else []
    if not str(own.get("cov") or "cr").lower().startswith("cr"):
        idle.append("cluster")
    if command == "select":
        gives_no_errors = str(own.get("method")).lower() in (*PENALTIES, "average")
        idle += ["alpha", *(["cov", "hac_lags", "level"] if gives_no_errors else [])]
    return Analysis.of(command, data, formula, {key: inherited[key] for key in inherited if key not in idle} | own, new)


def _own(fit: FitResults) -> tuple[Any, list[str], dict[str, Any]]:
    analysis, options = fit._analysis, fit._analysis.options
    if fit._why_no_rows or options.has_windows:
        raise UserError(
            "This fit does not hold its rows, as it is saved, penalised, a window or one of many. "
            "Give the data and a formula, or check it on other rows with new=."
        )
    if isinstance(analysis.data, str):
        with analysis.running(figures=False) as again:
            fit._require_unchanged(again)
    by = {"by": options.by} if options.by else {}
    return analysis.data, [options.formula, *options.other_formulas], analysis.model_keywords | by


def _matching(library: str, *candidates: Restated) -> Restated:
    """The first whose refit gives the model's estimates."""
    reason = ""
    for candidate in candidates:
        try:
            distance = _distance(candidate)
        except UserError as error:
            reason = error.message
            continue
        if distance <= _MOST_DISTANCE[library]:
            return candidate
        reason = "Its estimates differ. It may be penalised or constrained, not have converged, or have had other data"
        reason += " or weights. Give any sample_weight as weights=." if library == "sklearn" else "."
    raise UserError(f"regdiag cannot refit this model, and so cannot judge it. {reason}")


def _distance(model: Restated) -> float:
    """Mahalanobis's, between the two sets of estimates. Fitted values give it however the terms are named and coded."""
    analysis = Analysis.of("fit", model.data, model.formula, model.keywords | {"quiet": True})
    refit, family, column = (
        FitResults(analysis, analysis.perform()),
        model.keywords["family"],
        model.keywords.get("weights"),
    )
    weights = model.data[column].to_numpy(float) if column else np.ones(len(model.data))
    ours, theirs, weights = (values[weights > 0] for values in (refit.fitted.to_numpy(), model.fitted, weights))
    if family is None:
        rounding = 1e-7 * np.abs(ours).max() * np.sqrt(weights.sum())  # all that an exact fit leaves
        variance = (refit.summary["sigma"] or 0) ** 2 + rounding**2
    else:
        variance = np.maximum(ours if family == "poisson" else ours * (1 - ours), 1e-9) * weights.mean()
    return float(np.sqrt(np.sum(weights * (ours - theirs) ** 2 / np.maximum(variance, np.finfo(float).tiny))))
