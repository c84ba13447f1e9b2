"""Is the errors' variance constant? The residuals' sizes enter by rank, so heavy tails and skew raise no alarm."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from regdiag.estimation.estimates import Estimates
from regdiag.mentions import option
from regdiag.numerics.arrays import Bools, Floats, lengths, ratio
from regdiag.numerics.distributions import normal_quantiles, two_sided_t_p
from regdiag.numerics.ols import Ols, ranks
from regdiag.verdicts.assessment import (
    SLIGHT_SHARE,
    Assessment,
    Cure,
    Evidence,
    Stage,
    not_checked,
    nothing_found,
    with_covariance,
)
from regdiag.verdicts.form import log_cure
from regdiag.verdicts.log_tests import bends_the_mean, decisive_logs
from regdiag.verdicts.model import ModelUnderTest

Shape: TypeAlias = Literal["monotone", "ends", "levels", "drift", "arch"]

_MEMORY = 0.8  # of past residuals' sizes, from one period to the next
_LARGE_SHARE = 0.04  # at which the spread about doubles, and forecast intervals go wrong
_UNDERSTATED, _OVERSTATED = 1.15, 0.7  # robust errors over classical ones: 95% intervals cover 91%, or over 99%
_BEYOND_CHANCE = 3.0  # standard errors
_LEVERAGED = 1.3
_OVERDISPERSED = 1.2


@dataclass(frozen=True)
class UnequalVariance(Evidence):
    shape: Shape
    along: str
    ratio: float
    """Of the residuals' mean size in the top and the bottom quarter along it."""
    p_value: float


@dataclass(frozen=True)
class Overdispersion(Evidence):
    factor: float
    p_value: float


def check_variance(model: ModelUnderTest) -> Assessment:
    if model.spec.model_text.is_binary:
        return not_checked("variance", "a binary response has the variance that its mean gives it")
    found = _overdispersion(model) if model.options.family else _unequal_variance(model)
    if isinstance(found, Assessment):
        return found
    evidence, matters = found
    if model.estimates.covariance.kind != "classical" and not (matters and _needs_leverage_correction(model)):
        return Assessment("variance", "caution", evidence, is_allowed_for=True)
    if not matters:
        return Assessment("variance", "caution", evidence)
    logs = [
        log_cure(model, each, Stage.MEAN, "variance") for each in decisive_logs(model) if bends_the_mean(model, each)
    ]
    return Assessment("variance", "violated", evidence, [*logs, _robust_errors(evidence)])


def on_all_rows(assessment: Assessment, model: ModelUnderTest, with_hc3: Callable[[], Estimates]) -> Assessment:
    """A sample can miss the few rows whose variance decides a slope's error, so a slight fault is measured in full."""
    rows, is_classical = model.subsample, model.estimates.covariance.kind == "classical"
    if assessment.status != "caution" or not is_classical or rows.n == rows.fit.n:
        return assessment
    if not _is_misstated(np.nan_to_num(ratio(with_hc3().std_errors, model.estimates.std_errors), nan=1)[rows.slopes]):
        return assessment
    return Assessment("variance", "violated", assessment.evidence, [_robust_errors(assessment.evidence)])


def _robust_errors(evidence: Evidence) -> Cure:
    return Cure("variance", evidence, with_covariance("hc3"), Stage.VARIANCE, option("cov", "hc3"))


def _is_misstated(robust_over_classical: Floats) -> bool:
    return bool(robust_over_classical.max() > _UNDERSTATED or robust_over_classical.min() < _OVERSTATED)


def _needs_leverage_correction(model: ModelUnderTest) -> bool:
    """Whether hc0 or hc1 falls well short of hc3, as they do beside rows of high leverage."""
    if model.estimates.covariance.kind not in ("hc0", "hc1") or model.options.has("resistant"):
        return False
    fit = model.subsample.ols
    scores = model.subsample.loadings * fit.residuals[:, None]
    corrected = lengths(scores / np.maximum(1 - fit.leverages, 0.01)[:, None])
    return bool((corrected > _LEVERAGED * lengths(scores)).any())


def _overdispersion(model: ModelUnderTest) -> tuple[Overdispersion, bool] | Assessment:
    fit = model.subsample.ols
    squares = fit.residuals**2 * fit.n / fit.df
    t = (np.log(squares.mean()) * squares.mean() / squares.std()) * np.sqrt(fit.n)
    evidence = Overdispersion(float(squares.mean()), float(two_sided_t_p(t, fit.df)))
    if evidence.p_value >= model.alpha_per_check:
        return nothing_found("variance")
    return evidence, abs(np.log(evidence.factor)) > np.log(_OVERDISPERSED)


def _unequal_variance(model: ModelUnderTest) -> tuple[UnequalVariance, bool] | Assessment:
    rows = model.subsample
    fit = rows.whitened
    is_free = fit.leverages < 1 - 1e-6
    residuals = np.where(is_free, fit.residuals / np.sqrt(np.where(is_free, 1 - fit.leverages, 1)), 0)
    sizes = np.abs(residuals - np.median(residuals))
    if np.ptp(sizes) <= 1e-9 * np.abs(residuals).max():
        return not_checked("variance", "all the residuals have the same size")
    half_normal, normal = _scores(residuals, is_free)
    candidates = list(_candidates(model, half_normal))
    if not candidates:
        return not_checked("variance", "there is no regressor or time for it to depend on")
    whole, tested = sum(prior for *_, prior in candidates), []
    for shape, along, values, prior in candidates:
        score, centred = normal if shape == "levels" else half_normal, values - values.mean()
        share = float(np.nan_to_num(ratio((score @ centred) ** 2, (score @ score) * (centred @ centred))))
        plain = Ols(np.full((rows.n, 1), rows.n**-0.5), score)
        p_value = plain.classical_p(share, 1) * whole / prior
        if p_value < model.alpha_per_check and rows.clusters is not None:
            p_value = max(p_value, plain.jackknife_p(plain.new_directions(values), rows.clusters) * whole / prior)
        tested.append((p_value, -share, shape, along, values))
    p_value, share, shape, along, values = min(tested, key=lambda each: each[:2])
    if p_value >= model.alpha_per_check:
        return nothing_found("variance")
    low, high = np.quantile(values, [0.25, 0.75] if shape != "levels" else [0, 1])
    evidence = UnequalVariance(
        shape, along, float(ratio(sizes[values >= high].mean(), sizes[values <= low].mean())), p_value
    )
    is_large = -share >= (SLIGHT_SHARE if shape in ("drift", "arch") else _LARGE_SHARE)
    return evidence, is_large or _is_misstated(_effect_on_errors(rows.loadings, residuals, values))


def _effect_on_errors(loadings: Floats, residuals: Floats, along: Floats) -> Floats:
    """Each slope's robust error over its classical one. That is noisy, so unless it differs from 1 beyond chance, each
    squared residual is replaced by the mean of those that are like it in the pattern that was found."""
    weights, squares = loadings**2 / lengths(loadings) ** 2, residuals**2 / np.mean(residuals**2)
    tenths = np.unique((10 * ranks(along)).astype(np.int64), return_inverse=True)[1]
    smooth = (np.bincount(tenths, squares) / np.bincount(tenths))[tenths]
    raw, noise = squares @ weights, lengths(weights - 1 / len(squares)) * squares.std()
    return np.asarray(np.sqrt(np.where(np.abs(raw - 1) > _BEYOND_CHANCE * noise, raw, smooth @ weights)))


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


def _named_by_the_user(model: ModelUnderTest) -> Iterator[tuple[str, Floats]]:
    block, layout, on = model.subsample.block, model.design.skedastic, model.spec.on
    if layout:
        yield from list(zip(layout.names, layout.matrix(block).T, strict=True))[layout.intercept :]
    if on:
        yield on.text, block.values(on)


def _candidates(model: ModelUnderTest, score: Floats) -> Iterator[tuple[Shape, str, Floats, float]]:
    """What the variance may move with, each with its part of the chance of a false alarm."""
    rows, effects = model.subsample, model.regressors
    series = {each.text: each.values[:, 0] for each in effects if each.is_continuous}
    part = 1 / max(1, len(effects))
    for name, values in _named_by_the_user(model):
        yield "monotone" if len(np.unique(values)) > 2 else "levels", name, ranks(values), part
    for name, values in series.items():
        order = ranks(values)
        yield "monotone", name, order, part
        yield "ends", name, (order - 0.5) ** 2, part / 2
    for each in effects:
        for name, values in zip(each.names, each.values.T, strict=True) if not each.is_continuous else ():
            yield "levels", name, 1.0 * (values == values.max()), part / len(each.names)
    if len(rows.fit.names) > 2 and np.ptp(rows.linear_predictor) > 1e-9 * np.abs(rows.linear_predictor).max():
        yield "monotone", "the fitted values", ranks(rows.linear_predictor), 0.5
    if rows.is_series:
        yield "drift", "", np.linspace(0, 1, rows.n), 2
        recent = np.convolve(score, _MEMORY ** np.arange(20))[: rows.n]
        yield "arch", "", ranks(rows.lagged(recent)), 1
