"""Is the errors' variance constant? The residuals' sizes enter by rank, so heavy tails and skew raise no alarm."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from scipy import special

from regdiag.mentions import option
from regdiag.numerics.arrays import Bools, Floats, lengths, ratio
from regdiag.numerics.distributions import two_sided_t_p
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
from regdiag.verdicts.form import bends_the_mean, decisive_logs, log_cure
from regdiag.verdicts.model import CheckedModel

Shape: TypeAlias = Literal["monotone", "ends", "levels", "drift", "bursts"]

_MEMORY = 0.8  # of past residuals' sizes, from one period to the next
_LARGE_SHARE = 0.04  # at which the spread about doubles, and forecast intervals go wrong
_UNDERSTATED, _OVERSTATED = 1.15, 0.7  # robust errors over classical ones: 95% intervals cover 91%, or over 99%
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


def check_variance(model: CheckedModel) -> Assessment:
    if model.options.family in ("logit", "probit"):
        return not_checked("variance", "a binary response has the variance that its mean gives it")
    found = _overdispersion(model) if model.options.family else _unequal_variance(model)
    if isinstance(found, Assessment):
        return found
    evidence, matters = found
    if model.estimates.covariance.kind != "classical" and not (matters and _needs_leverage_correction(model)):
        return Assessment("variance", "caution", evidence, is_allowed_for=True)
    if not matters:
        return Assessment("variance", "caution", evidence)
    cure = Cure("variance", evidence, with_covariance("hc3"), Stage.VARIANCE, option("cov", "hc3"))
    logs = [
        log_cure(model, each, Stage.MEAN, "variance") for each in decisive_logs(model) if bends_the_mean(model, each)
    ]
    return Assessment("variance", "violated", evidence, [*logs, cure])


def _needs_leverage_correction(model: CheckedModel) -> bool:
    """Whether hc0 or hc1 falls well short of hc3, as they do beside rows of high leverage."""
    if model.estimates.covariance.kind not in ("hc0", "hc1") or model.options.resistant:
        return False
    fit = model.rows.ols
    scores = model.rows.loadings * fit.residuals[:, None]
    corrected = lengths(scores / np.maximum(1 - fit.leverages, 0.01)[:, None])
    return bool((corrected > _LEVERAGED * lengths(scores)).any())


def _overdispersion(model: CheckedModel) -> tuple[Overdispersion, bool] | Assessment:
    fit = model.rows.ols
    squares = fit.residuals**2 * fit.n / fit.df
    t = (np.log(squares.mean()) * squares.mean() / squares.std()) * np.sqrt(fit.n)
    evidence = Overdispersion(float(squares.mean()), float(two_sided_t_p(t, fit.df)))
    if evidence.p_value >= model.alpha:
        return nothing_found("variance")
    return evidence, abs(np.log(evidence.factor)) > np.log(_OVERDISPERSED)


def _unequal_variance(model: CheckedModel) -> tuple[UnequalVariance, bool] | Assessment:
    rows = model.rows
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
        if p_value < model.alpha and rows.clusters is not None:
            p_value = max(p_value, plain.jackknife_p(plain.new_directions(values), rows.clusters) * whole / prior)
        tested.append((p_value, -share, shape, along, values))
    p_value, share, shape, along, values = min(tested, key=lambda each: each[:2])
    if p_value >= model.alpha:
        return nothing_found("variance")
    low, high = np.quantile(values, [0.25, 0.75] if shape != "levels" else [0, 1])
    evidence = UnequalVariance(
        shape, along, float(ratio(sizes[values >= high].mean(), sizes[values <= low].mean())), p_value
    )
    change = lengths(rows.loadings * residuals[:, None]) / lengths(rows.loadings) / np.sqrt(np.mean(residuals**2))
    is_large = -share >= (SLIGHT_SHARE if shape in ("drift", "bursts") else _LARGE_SHARE)
    return evidence, is_large or bool(change.max() > _UNDERSTATED or change.min() < _OVERSTATED)


def _scores(residuals: Floats, is_free: Bools) -> list[Floats]:
    """Half-normal and normal scores of the sizes, about zero.

    Under skew, an error in the fitted line changes the sizes. Taking out that much of the residual undoes it (Im 2000).
    """
    centred = residuals - np.median(residuals)
    sizes, step = np.abs(centred), 0.2 * np.median(np.abs(centred))
    shares, order, scores = ranks(sizes), np.argsort(sizes), []
    for score in (special.ndtri((1 + shares) / 2), special.ndtri(shares)):
        above, below = (np.interp(np.abs(centred + move), sizes[order], score[order]).mean() for move in (step, -step))
        score = (
            score - (above - below) / (2 * step) * np.clip(centred, *np.quantile(centred, [0.01, 0.99]))
            if step
            else score
        )
        scores.append(np.where(is_free, score - score[is_free].mean(), 0))
    return scores


def _named_by_the_user(model: CheckedModel) -> Iterator[tuple[str, Floats]]:
    block, layout, on = model.rows.block, model.design.skedastic, model.spec.on
    if layout:
        yield from list(zip(layout.names, layout.matrix(block).T, strict=True))[layout.intercept :]
    if on:
        yield on.text, block.values(on)


def _candidates(model: CheckedModel, score: Floats) -> Iterator[tuple[Shape, str, Floats, float]]:
    """What the variance may move with, each with its part of the chance of a false alarm."""
    rows, effects = model.rows, model.effects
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
    if len(rows.fit.names) > 2 and np.ptp(rows.index) > 1e-9 * np.abs(rows.index).max():
        yield "monotone", "the fitted values", ranks(rows.index), 0.5
    if rows.is_series:
        yield "drift", "", np.linspace(0, 1, rows.n), 2
        recent = np.convolve(score, _MEMORY ** np.arange(20))[: rows.n]
        yield "bursts", "", ranks(rows.lagged(recent)), 1
