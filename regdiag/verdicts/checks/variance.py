"""Errors whose spread is not the same in every row."""

from collections.abc import Iterator
from typing import Literal, TypeAlias

import numpy as np

from regdiag.design.codebook import level_name
from regdiag.estimation.result import Estimation
from regdiag.formatting import number, p_clause
from regdiag.mentions import option
from regdiag.numerics.arrays import Bools, Floats, ratio
from regdiag.numerics.distributions import normal_quantiles, two_sided_t_p
from regdiag.numerics.ols import Ols, ranks
from regdiag.traits import Trait
from regdiag.verdicts.answers import WIDER
from regdiag.verdicts.case import Case
from regdiag.verdicts.change import Change, with_covariance
from regdiag.verdicts.check import SPOILS, Check, Finding, Stage, does_not_arise, in_doubt, not_checked

_Pattern: TypeAlias = Literal["monotone", "ends", "levels", "drift", "arch"]

_FEW_VALUES = 20  # whose quantiles are steps
_MEMORY = 0.8  # of past residuals' sizes, from one period to the next


class Variance(Check):
    """The residuals' sizes enter by rank, so that heavy tails and skew raise no alarm. They are set against each
    regressor, the fitted values, `--skedastic` terms, time and recent sizes. For counts it is Pearson's dispersion.
    The checked errors are the jackknife's whatever is found."""

    assumption, stage, share_of_alpha = "variance", Stage.ERRORS, 0.3

    def find(self, case: Case, alpha: float) -> Finding | None:
        if case.has(Trait.CENSORED):
            return None
        if case.has(Trait.QUANTILE):
            return does_not_arise("a quantile's errors allow for any spread")
        if not case.has(Trait.FREE_VARIANCE):
            return does_not_arise("a binary response has the variance that its mean gives it")
        counts = case.has(Trait.COUNTS) or case.spec.trials
        found = _overdispersion(case, alpha) if counts else _unequal_variance(case, alpha)
        jackknife = jackknife_for(case.estimates.covariance.kind, case.estimation)
        if isinstance(found, Finding):
            return found
        if found is None:
            # So many rows leave no room for chance in the gap between the two kinds of error.
            return in_doubt("The spread may be uneven where it counts most.", jackknife, lambda before, after: True)
        text, spoils = found
        aside = _model_of_the_spread(case) if spoils else ""
        if jackknife is None:
            errors = "Placebos assume otherwise" if case.options.cov == "placebo" else "The errors allow for it"
            return Finding(f"{text} {errors}.", "caution", aside=aside)
        spoils = spoils and case.estimates.covariance.kind == "classical"
        if spoils and not (case.question.has_focus or case.has(Trait.LINK)):
            aside = f"Forecasts need {option('interval', 'adaptive')}. {aside}".strip()
        return Finding(text, changes=[jackknife], spoils=spoils, aside=aside)


def _model_of_the_spread(case: Case) -> str:
    if case.spec.absorbed:
        return ""
    if case.has(Trait.COUNTS) and not case.has(Trait.DISTRIBUTION):
        is_wider = case.rows.ols.rss > case.rows.ols.df and not (case.rows.response % 1).any()
        return f"For forecast limits, use {option('family', 'negbin')}." if is_wider else ""
    is_plain = case.has(Trait.ORDINARY) and not case.rows.is_series and len(np.unique(case.rows.response)) > _FEW_VALUES
    return f"{option('quantile', '0.1,0.9')} shows how each tail moves." if is_plain else ""


def jackknife_for(kind: str, estimation: Estimation) -> Change | None:
    """In place of this kind of covariance. Beside many dummies or effects hc3 is too wide, and hc2 is not."""
    if kind not in ("classical", "hc0", "hc1") or not all(map(estimation.has, (Trait.LEVERAGES, Trait.FREE_VARIANCE))):
        return None
    return with_covariance("hc2" if estimation.fit.k > max(10, estimation.fit.n / 10) else "hc3")


def _overdispersion(case: Case, alpha: float) -> tuple[str, bool] | None:
    fit = case.rows.ols
    squares = fit.residuals**2 * fit.n / fit.df
    factor = float(squares.mean())
    p_value = float(two_sided_t_p(np.log(factor) * factor / squares.std() * np.sqrt(fit.n), fit.df))
    text = f"The counts have {number(factor, 2)} times the variance that the family gives them ({p_clause(p_value)})."
    return (text, abs(np.log(factor)) > 2 * np.log(WIDER)) if p_value < alpha else None


def _unequal_variance(case: Case, alpha: float) -> tuple[str, bool] | Finding | None:
    """What was seen, and whether it spoils the intervals of predictions."""
    rows = case.rows
    fit = rows.whitened
    is_free = fit.leverages < 1 - 1e-6
    residuals = np.where(is_free, fit.residuals / np.sqrt(np.where(is_free, 1 - fit.leverages, 1)), 0)
    sizes = np.abs(residuals - np.median(residuals))
    if np.ptp(sizes) <= 1e-9 * np.abs(residuals).max():
        return not_checked("all the residuals have the same size")
    half_normal, normal = _scores(residuals, is_free)
    if not (candidates := list(_candidates(case, half_normal))):
        return not_checked("there is no regressor or time for it to depend on")
    whole, tested = sum(prior for *_, prior in candidates), []
    for pattern, along, values, prior in candidates:
        score, centred = normal if pattern == "levels" else half_normal, values - values.mean()
        share = float(np.nan_to_num(ratio((score @ centred) ** 2, (score @ score) * (centred @ centred))))
        plain = Ols(np.full((rows.n, 1), rows.n**-0.5), score)
        p_value = plain.classical_p(share, 1) * whole / prior
        if p_value < alpha and rows.clusters is not None:
            p_value = max(p_value, plain.jackknife_p(plain.new_directions(values), rows.clusters) * whole / prior)
        tested.append((p_value, -share, pattern, along, values))
    p_value, share, pattern, along, values = min(tested, key=lambda test: test[:2])
    if p_value >= alpha:
        return None
    low, high = np.quantile(values, [0.25, 0.75] if pattern != "levels" else [0, 1])
    factor = float(ratio(sizes[values >= high].mean(), sizes[values <= low].mean()))
    # Past sizes are a noisy guide to the next, so a small share of the scores stands for a large change.
    return _describe(pattern, along, factor, p_value), -share >= SPOILS / (5 if pattern in ("drift", "arch") else 1.25)


def _describe(pattern: _Pattern, along: str, factor: float, p_value: float) -> str:
    """`factor` is the ratio of the residuals' mean size in the top and the bottom quarter."""
    is_larger = not factor < 1
    what = {
        "monotone": f"{'grows' if is_larger else 'shrinks'} with {along}",
        "ends": f"is {'largest' if is_larger else 'smallest'} at the extremes of {along}",
        "levels": f"is {'larger' if is_larger else 'smaller'} for {along}",
        "drift": f"{'grows' if is_larger else 'shrinks'} over time",
        "arch": "comes in bursts",
    }[pattern]
    size = f"{number(max(factor, 1 / factor), 2)} times, " if 0 < factor < np.inf else ""
    return f"The spread {what} ({size}{p_clause(p_value)})."


def _scores(residuals: Floats, is_free: Bools) -> list[Floats]:
    """Half-normal and normal scores of the sizes, about zero.

    Under skew, an error in the fitted line changes the sizes. Taking out that much of the residual undoes it (Im 2000).
    """
    centred = residuals - np.median(residuals)
    sizes, step = np.abs(centred), 0.2 * np.median(np.abs(centred))
    shares, order, scores = ranks(sizes), np.argsort(sizes), []
    for score in (normal_quantiles((1 + shares) / 2), normal_quantiles(shares)):
        above, below = (np.interp(np.abs(centred + move), sizes[order], score[order]).mean() for move in (step, -step))
        score = (
            score - (above - below) / (2 * step) * np.clip(centred, *np.quantile(centred, [0.01, 0.99]))
            if step
            else score
        )
        scores.append(np.where(is_free, score - score[is_free].mean(), 0))
    return scores


def _candidates(case: Case, score: Floats) -> Iterator[tuple[_Pattern, str, Floats, float]]:
    """What the variance may move with, each with its part of the chance of a false alarm."""
    rows, design = case.rows, case.residuals.sample.design
    variables = [variable for variable in case.exogenous[:40] if len(variable.levels) < 14]
    part = 1 / max(1, len(variables))
    named = [(case.spec.on.text, rows.block.values(case.spec.on))] if case.spec.on else []
    if layout := design.skedastic:
        named += list(zip(layout.names, layout.matrix(rows.block).T, strict=True))[layout.intercept :]
    for name, values in named:
        yield "monotone" if len(np.unique(values)) > 2 else "levels", name, ranks(values), part
    for variable in variables:
        if variable.is_continuous:
            yield "monotone", variable.text, (order := ranks(variable.values)), part
            yield "ends", variable.text, (order - 0.5) ** 2, part / 2
        elif not variable.levels:
            yield "levels", variable.text, 1.0 * (variable.values == variable.values.max()), part
        for level, dummy in zip(variable.levels[1:], variable.scaled.T, strict=False):
            if 0 < dummy.sum() < rows.n:
                yield "levels", f"{variable.text}[{level_name(level)}]", dummy, part / (len(variable.levels) - 1)
    if case.question.has_focus:  # the rows that weigh most in an effect decide whether its classical error is right
        for name, loading in zip(case.question.names, case.loadings.T, strict=True):
            if len(np.unique(weights := ranks(np.abs(loading).round(12)))) > 2:
                yield "ends", f"{name}, given the controls", weights**4, 1 / len(case.question.names)
    if len(rows.fit.names) > 2 and np.ptp(rows.linear_predictor) > 1e-9 * np.abs(rows.linear_predictor).max():
        yield "monotone", "the fitted values", ranks(rows.linear_predictor), 0.5
    if rows.is_series:
        yield "drift", "", np.linspace(0, 1, rows.n), 2
        recent = np.convolve(score, _MEMORY ** np.arange(20))[: rows.n]
        yield "arch", "", ranks(rows.lagged(recent)), 1
