"""Each tested assumption in words: what was found, how large it is, and what it does to the conclusions."""

from collections.abc import Mapping

import numpy as np

from regdiag.diagnostics.battery import TestOutcome
from regdiag.diagnostics.fitted_model import FittedModel
from regdiag.diagnostics.rulings import Ruling
from regdiag.engine.plans import Plan
from regdiag.estimation.covariance import CovarianceChoice
from regdiag.estimation.estimates import Estimates, infer
from regdiag.mentions import option
from regdiag.numerics.arrays import ratio
from regdiag.phrasing import agree, listing, p_clause, p_value, percent, sentence, size_change
from regdiag.report import Verdict

_NO_EVIDENCE = {
    "form": "No evidence of curvature",
    "variance": "No evidence of unequal variance",
    "independence": "No evidence of autocorrelation",
    "stability": "No evidence of a break",
    "normality": "No evidence against normal errors",
}
_FEW_DF = 30
_NEAR_UNIT_ROOT = 0.9


def finding(assumption: str, rulings: Mapping[str, Ruling], model: FittedModel, alpha: float) -> Plan[str]:
    ruling = rulings[assumption]
    witness = ruling.witness
    if witness is None:
        needs_time = assumption in ("independence", "stability") and not model.design.statement.time
        return (
            f"Needs rows in time order: add {option('time', placeholder='COLUMN')}."
            if needs_time
            else "No test of it was run."
        )
    if witness.result is None:
        return (
            f"{witness.diagnostic.title}: {witness.skipped}." if witness.is_decisive else sentence(str(witness.skipped))
        )
    result, details = witness.result, witness.result.details
    if ruling.status == "ok":
        opening = "Weak evidence only" if witness.rejects(alpha) else _NO_EVIDENCE[assumption]
        return f"{opening}: {_unconvincing(witness, alpha)}."
    if assumption == "normality":
        return _shape(details["skewness"], details["kurtosis"], model.fit.df_residual)
    evidence = f"{witness.diagnostic.title} {result.equation}, {p_clause(result.p_value)}."
    if ruling.excuse == "unequal variance":
        return f"{evidence} Unequal variance alone can cause that. {_second_opinion(ruling, alpha)}"
    if assumption == "form":
        suspects = ["a false restriction"] * bool(model.estimation.unrestricted)
        suspects += ["the missing intercept"] * (not model.fit.is_centred)
        other_cause = f" The cause may also be {' or '.join(suspects)}." if suspects else ""
        return f"{evidence} {_curvature(witness)}{other_cause}"
    if assumption == "stability":
        doubt = " Autocorrelation alone can look like a break." * _may_be_autocorrelation(rulings)
        return f"{evidence} {_break(details)}{doubt}"
    if assumption == "independence":
        evidence += f" Neighbouring residuals have correlation {details['autocorrelation']:.2f}."
        if model.has_lagged_response:
            return f"{evidence} With the response's own lag as a regressor, that biases the estimates."
        if _may_be_spurious(ruling):
            return f"{evidence} So near 1, mere trends can make a fit. Try diff() on both sides."
    if ruling.excuse:
        return f"{evidence} The {_errors(model)} allow for it, though the estimates are not efficient."
    remedy = CovarianceChoice("hc3" if assumption == "variance" else "hac")
    usual, robust = (yield from model.estimates()), (yield from infer(model.fit, remedy))
    return f"{evidence} {_effect_on_errors(usual, robust, alpha)}"


def _unconvincing(outcome: TestOutcome, alpha: float) -> str:
    assert outcome.result
    corrected = f", or {p_value(outcome.p_adjusted)} allowing for the number of tests" * outcome.rejects(alpha)
    return f"{outcome.diagnostic.title.replace('Robust', 'robust')} {p_clause(outcome.result.p_value)}{corrected}"


def _second_opinion(ruling: Ruling, alpha: float) -> str:
    assert ruling.witness
    assert ruling.witness.result
    details = ruling.witness.result.details
    if "lambda" in details:
        return _curvature(ruling.witness)
    if ruling.robust_form:
        return f"It is not confirmed: {_unconvincing(ruling.robust_form, alpha)}."
    if (robust_p := details.get("robust_p_value")) is not None:
        return f"It is not confirmed: the robust form has {p_clause(robust_p)}."
    return "No robust test confirms it."


def _may_be_autocorrelation(rulings: Mapping[str, Ruling]) -> bool:
    return rulings["independence"].fails and rulings["stability"].fails


def _may_be_spurious(independence: Ruling) -> bool:
    result = independence.witness.result if independence.witness else None
    return independence.fails and result is not None and result.details["autocorrelation"] > _NEAR_UNIT_ROOT


def _errors(model: FittedModel) -> str:
    return f"{'clustered' if model.covariance.clusters else model.covariance.kind} errors"


def conclusion(rulings: Mapping[str, Ruling], influence: Verdict, model: FittedModel) -> str:
    """What the estimator is, as far as the tests can tell."""
    method = model.estimation.method
    name = {"nlls": "nonlinear least squares", "emd": "minimum distance"}.get(method, method.upper())
    is_exact_theory = method in ("ols", "wls", "rls") and not model.estimation.fgls and not model.has_lagged_response
    unbiased = "unbiased" if is_exact_theory else "consistent"
    failed = [assumption for assumption, ruling in rulings.items() if ruling.fails]
    if _may_be_spurious(rulings["independence"]):
        return "The residuals wander like a random walk, so the relation may be spurious and the tests mean little."
    if "independence" in failed and model.has_lagged_response:
        return f"The errors are correlated with the lagged response, so {name} is biased. More lags may repair that."
    if "form" in failed:
        return f"The formula misses a pattern in the data, so {name} is biased. Robust errors do not repair that."
    if "stability" in failed:
        opening = "If the break is real," if _may_be_autocorrelation(rulings) else "With a break in the data,"
        return f"{opening} {name} describes neither period. Robust errors do not repair that."
    if unchecked := [each for each in ("form", "variance") if rulings[each].status == "not_checked"]:
        return (
            f"With {listing(unchecked)} not checked, these tests cannot say whether {name} is {unbiased} and efficient."
        )
    if wrong := [each for each in ("variance", "independence") if each in failed]:
        are_valid = all(rulings[each].excuse for each in wrong)
        errors = f"its {_errors(model)} are {'valid' if are_valid else 'wrong'}"
        what = f"{unbiased} but not {'BLUE' if is_exact_theory else 'efficient'}, and {errors}"
    elif not is_exact_theory or model.covariance.clusters:  # errors that move together in a cluster rule out BLUE
        what = f"{unbiased}, and its errors are valid in large samples"
    elif rulings["normality"].status == "ok":
        what = "best unbiased: no unbiased estimator is more precise"
    else:
        what = "BLUE: the most precise of the linear unbiased estimators"
    caveats = {
        "That takes the rows to be independent.": rulings["independence"].status == "not_checked"
        and model.covariance.kind not in ("hac", "cluster"),
        "That takes the restrictions to be true.": model.estimation.unrestricted is not None,
        "The estimates do lean on single rows.": influence.status == "violated",
        "With so few rows, though, the tests miss most faults.": model.fit.df_residual < _FEW_DF,
        "No test here can detect an omitted cause or reverse causation.": True,
    }
    return " ".join([f"On this evidence {name} is {what}.", *(text for text, applies in caveats.items() if applies)])


def _shape(skewness: float, kurtosis: float, df: int) -> str:
    traits = [f"skewness {skewness:.2f}"] * (abs(skewness) >= 0.5) + [f"kurtosis {kurtosis:.1f}"] * (
        abs(kurtosis - 3) >= 0.5
    )
    if not traits:
        return (
            f"Slightly non-normal: skewness {skewness:.2f}, kurtosis {kurtosis:.2f}. It matters only far in the tails."
        )
    rough = ", and with so few rows p-values are rough" if df < _FEW_DF else ""
    return f"{sentence(', '.join(traits))} Estimates stand; forecast intervals do not{rough}."


def _curvature(witness: TestOutcome) -> str:
    assert witness.result
    details = witness.result.details
    if "lambda" in details:
        log = "the log would do" if details["log_would_do"] else "the log itself is rejected"
        return f"The response fits best to the power {details['lambda']:.2f}; {log}."
    if "explained" not in details:
        return "The model misses a curve or an interaction, so its slopes are biased."
    share = details["explained"]
    effect = "so the bias is likely to be slight" if share < 0.01 else "so the slopes are biased"
    return f"Curvature explains {percent(share)} of the residual variance, {effect}."


def _break(details: Mapping[str, float | str]) -> str:
    label = details.get("break_label") or f"row {details.get('break_after')}"
    when = f" after {label}" if "break_after" in details else ""
    size = (
        f", which explains {percent(float(details['explained']))} of the residual variance"
        if "explained" in details
        else ""
    )
    return f"The coefficients change{when}{size}. One fit blends the periods."


def _effect_on_errors(usual: Estimates, robust: Estimates, alpha: float) -> str:
    names, kind = usual.fit.names, "robust" if robust.covariance.kind == "hc3" else "HAC"
    lost = np.flatnonzero((usual.p_values < alpha) & (robust.p_values >= alpha))
    gained = np.flatnonzero((usual.p_values >= alpha) & (robust.p_values < alpha))
    changes = []
    for columns, (one, many) in ((lost, ("is no longer", "are no longer")), (gained, ("becomes", "become"))):
        if len(columns):
            j = int(columns[0])
            figures = (
                f" (p {p_value(robust.p_values[j])}, was {p_value(usual.p_values[j])})" if len(columns) == 1 else ""
            )
            changes.append(
                f"{listing([names[j] for j in columns.tolist()])} {agree(len(columns), one, many)} significant{figures}"
            )
    if changes:
        return f"With {kind} errors {' and '.join(changes)}."
    ratios = ratio(robust.std_errors, usual.std_errors)
    if not (ratios > 0).any():
        return "The standard errors are unreliable."
    sizes = np.abs(np.log(np.where(ratios > 0, ratios, np.nan)))
    skip = int(usual.fit.model.layout.intercept and np.isfinite(sizes[1:]).any())  # slopes matter more
    j = skip + int(np.nanargmax(sizes[skip:]))
    though = f", though the error of {names[j]} is {size_change(ratios[j])}" * bool(sizes[j] > 0.01)
    return f"With {kind} errors no conclusion changes{though}."
