"""A response whose regressors multiply it."""

from collections.abc import Iterator, Sequence

import numpy as np
from msgspec import Struct

from regdiag.formatting import listing
from regdiag.language.syntax import bare_text
from regdiag.mentions import option
from regdiag.numerics.arrays import Floats
from regdiag.numerics.ols import Ols
from regdiag.records import replace
from regdiag.traits import Trait
from regdiag.verdicts.additions import Addition, bonferroni, improvement
from regdiag.verdicts.case import Case
from regdiag.verdicts.change import Change
from regdiag.verdicts.check import SPOILS, Check, Finding, Stage
from regdiag.verdicts.own_curves import FIVEFOLD
from regdiag.verdicts.variables import Variable, can_take_log, columns_in, is_amount


class _InLogs(Struct, frozen=True, eq=False):
    logged: Sequence[Variable]
    gain: float
    """The fall in BIC, with the Jacobian. A tie goes to the model with fewer logs."""
    fitted: Floats
    """In levels."""
    fit: Ols


class Scale(Check):
    """Logs. The model in logs must fit far better, and its fitted values must improve the straight mean more surely
    than the reverse (MacKinnon, White and Davidson 1983). Where zeros rule out a log, the rival is Poisson's mean, or a
    logit for a 0/1 response. An effect in focus is at fault only if its slope changes fivefold."""

    assumption, stage, share_of_alpha = "form", Stage.MEAN, 0.1
    needs = frozenset({Trait.MEAN, Trait.FREE_VARIANCE})

    def find(self, case: Case, alpha: float) -> Finding | None:
        rows, equation = case.rows, case.spec.equation
        is_rescaled = any(change.response for change in case.changes)
        if any(map(case.has, (Trait.LINK, Trait.NONLINEAR, Trait.INSTRUMENTS, Trait.RESTRICTED))) or is_rescaled:
            return None
        responses = {name for name, _ in columns_in(equation.response)}
        if not rows.fit.is_centred or equation.terms.offsets or not is_amount(equation.response, rows.response):
            return None
        if any(name in responses for variable in case.variables for name, _ in columns_in(variable.node)):
            return None
        return _logs(case, alpha) if rows.response.min() > 0 else _other_family(case, alpha)


def _logs(case: Case, alpha: float) -> Finding | None:
    rows, rival = case.rows, max(_models_in_logs(case), key=lambda rival: rival.gain)
    # Kass and Raftery's "very strong", and more than mere skew of the errors would gain.
    if rival.gain < 10 + rows.n / 10:
        return None
    column = rows.weighted_within(rival.fitted / rival.fitted.max())
    if rows.is_series and rows.ar1.likelihood_ratio(0) > 10:
        p_value = improvement(case, Addition("", Change(""), column, bonferroni(1))).p_value
    else:
        weights = rival.fitted.min() / rival.fitted
        weighted, column = rows.reweighted_ols(weights), rows.reweighted(column, weights)
        p_value = weighted.jackknife_p(weighted.new_directions(column), rows.clusters)
        p_value = p_value / 2 if float(weighted.residuals @ column[:, 0]) > 0 else 1.0
        if p_value > _p_against_logs(case, rival):
            return None
    response = case.spec.equation.response
    if p_value >= alpha:
        doubt = f"The errors are far more even with {response.text} in logs, and the relation may be straighter."
        return Finding(doubt, "caution") if p_value < case.residuals.alpha and not case.question.has_focus else None
    logs = {variable.text: [f"log({bare_text(variable.node)})"] for variable in rival.logged}
    label = listing([f"log({bare_text(response)})", *(log for (log,) in logs.values())])
    text = f"The relation is straighter with {listing([response.text, *logs])} in logs."
    overturns = np.array([_changes_fivefold(case, rival, name) for name in case.question.names])
    if case.question.has_focus and not overturns.any():
        return Finding(f"{text} An average effect does not need that.", "caution")
    if case.question.has_focus:
        text = f"{text} The slope of {case.question.names[overturns.argmax()]} changes over fivefold along it."
    change = Change(label, replaced=logs, response="log")
    return Finding(text, changes=[change], gain=np.inf, spoils=True, overturns=overturns)


def _p_against_logs(case: Case, rival: _InLogs) -> float:
    """The converse: whether the straight mean's fitted values improve the model in logs."""
    rows = case.rows
    straight = rows.linear_predictor - rows.linear_predictor.mean() + rows.response.mean()
    column = rows.weighted_within(np.log(np.maximum(straight, rows.response.min())))
    is_better = float(rival.fit.residuals @ column[:, 0]) > 0
    return rival.fit.jackknife_p(rival.fit.new_directions(column), rows.clusters) / 2 if is_better else 1.0


def _models_in_logs(case: Case) -> Iterator[_InLogs]:
    """With the response alone, and with the regressors that are amounts."""
    rows, layout = case.rows, case.rows.fit.model.layout
    amounts = [variable for variable in case.variables if variable.is_straight and can_take_log(variable)]
    target = rows.weighted_within(logs := np.log(rows.response) - np.log(rows.response).mean())[:, 0]
    scale = np.exp(np.log(rows.response).mean())
    singly = [[amount] for amount in amounts[: case.terms_to_spare]] if amounts[1:] else []
    for logged in [[], *singly, *([amounts] if 0 < len(amounts) <= case.terms_to_spare else [])]:
        columns = layout.matrix(rows.block).copy()
        for variable in logged:
            columns[:, layout.names.index(variable.text)] = np.log(variable.values)
        columns[:, layout.intercept :] -= columns[:, layout.intercept :].mean(axis=0)
        rival = Ols.of(rows.weighted_within(columns), target)
        gain = rows.n * np.log(rows.ols.rss / max(rival.rss * scale**2, 1e-300)) - 2 * len(logged)
        # Without any absorbed effects, which each row's own error is part of.
        fitted = (target - rival.residuals) / rows.sqrt_weights
        yield _InLogs(logged, float(gain), np.exp(np.clip(fitted, logs.min() - 5, logs.max() + 5)), rival)


def _changes_fivefold(case: Case, rival: _InLogs, name: str) -> bool:
    """From the lowest fifth of the regressor to the highest, as the model in logs has its slope."""
    variable = next((variable for variable in case.variables if variable.text == name), None)
    if variable is None or not (variable.is_continuous and variable.is_straight):
        return False
    x = variable.values
    slopes, (low, high) = rival.fitted / (x if variable in rival.logged else 1), np.quantile(x, [0.2, 0.8])
    return bool(abs(np.log(np.median(slopes[x >= high]) / np.median(slopes[x <= low]))) > np.log(FIVEFOLD))


def _other_family(case: Case, alpha: float) -> Finding | None:
    rows = case.rows
    if case.question.has_focus or np.ptp(rows.linear_predictor) <= 0 or not case.has(Trait.ORDINARY):
        return None
    is_binary = bool(np.isin(rows.response, (0, 1)).all())
    index = rows.linear_predictor - rows.linear_predictor.mean()
    powers = np.vander(index / np.abs(index).max(), 3 + is_binary, increasing=True)[:, 2:]
    square = Addition("", Change(""), rows.weighted_within(powers), bonferroni(1))
    found = improvement(case, square)
    if found.p_value >= alpha or found.share < SPOILS / 2 or not (is_binary or rows.ols.residuals @ square.columns > 0):
        return None
    family = "logit" if is_binary else "poisson"
    text = "A straight line misses the curve of a probability" if is_binary else "The regressors multiply the mean"
    errors = {"cov": None} if case.options.cov == "classical" else {}
    change = Change(option("family", family), options={"family": family, **errors})
    finding = Finding(f"{text} ({found.figures}).", changes=[change], gain=found.gain, spoils=True)
    return replace(finding, gain=np.inf) if is_binary else finding
