"""The verdicts on a backtest: on its forecasts, and on its population."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from regdiag.errors import Undefined
from regdiag.formatting import count, listing, number, p_clause, percent, size_change
from regdiag.numerics.distributions import two_sided_t_p
from regdiag.prediction.backtest.drift import Drift, LevelShift, SlopeShift, SpreadShift, measure_drift
from regdiag.prediction.backtest.excess import Excess, excess, red_zone
from regdiag.prediction.backtest.statistics import christoffersen, kupiec
from regdiag.prediction.backtest.totals import Backtest
from regdiag.prediction.population import Shift
from regdiag.report import Status
from regdiag.traits import Trait
from regdiag.verdicts.verdict import Verdict

# Shares of alpha. Some is left over, as the p-values are approximate.
_MEANS_SHARE = 0.3  # for the level, and again for the slopes
_SPREADS_SHARE = 0.1  # a rough spell is easily taken for a change
_UNSCORED_SHARE = 0.1

# Enough rows show changes that matter to nobody.
_LEAST_SHIFT = 0.1  # of the errors' standard deviation
_LEAST_RATIO = 1.15
_LEAST_EVENTS = 0.25
_LEAST_UNSCORED = 0.05
_LEAST_PSI = 0.25


class _Sign(NamedTuple):
    """Of trouble."""

    text: str
    is_grave: bool


def forecast_verdict(
    backtest: Backtest,
    path: Backtest | None,
    estimates: Mapping[str, float | None],
    fitted_rows: int,
    alpha: float,
) -> tuple[Verdict, str | None]:
    """With the term whose slope has moved. `path` is the dynamic backtest of the same rows, if there is one."""
    if not backtest.n:
        return Verdict("forecasts", "not_checked", "The new rows have no outcomes yet."), None
    terms = list(estimates)[: backtest.sample.regressors.shape[1]]
    drift, breaches = measure_drift(backtest, terms, _MEANS_SHARE * alpha), red_zone(backtest)
    tally = backtest.tally
    unscored = _unscored(backtest, tally.unscored, backtest.n + tally.unscored.total(), fitted_rows, alpha)
    signs = [*unscored, *_drift(backtest, drift, estimates, alpha), *_breaches(breaches, alpha)]
    signs = signs or [*_intervals(backtest, alpha), *(_strays(path, alpha) if path else ())]
    sentences = [sign.text for sign in signs]
    status: Status = "violated" if any(sign.is_grave for sign in signs) else "caution" if signs else "ok"
    on_rows = count(backtest.n, "new row")
    if not (sentences or drift.level or drift.spread):
        return Verdict("forecasts", "not_checked", f"{on_rows} cannot show whether this model holds."), None
    parts = "the level, a slope or the spread" if drift.spread else "the level or a slope"
    text = " ".join(sentences) or f"On {on_rows}, nothing shows that {parts} has moved."
    moved = drift.slope.term if sentences and drift.slope and drift.slope.p_value < _MEANS_SHARE * alpha else None
    return Verdict("forecasts", status, text), moved


def population_verdict(backtest: Backtest, shifts: Sequence[Shift], fitted_rows: int, alpha: float) -> Verdict:
    """It is never violated, since a model may hold on a population that has changed."""
    tally, shifts = backtest.tally, sorted((shift for shift in shifts if shift.psi >= 0), key=lambda shift: -shift.psi)
    if backtest.predictor.fitted_rows.population is None:
        return Verdict("population", "not_checked", "This older saved fit does not hold its population. Fit it again.")
    sentences = [sign.text for sign in _unscored(backtest, tally.awaited, tally.without_outcome, fitted_rows, alpha)]
    if moved := [shift for shift in shifts if shift.psi > _LEAST_PSI and shift.p_value * len(shifts) < alpha / 2]:
        indexes = listing([f"{number(shift.psi)} for {shift.term}" for shift in moved])
        sentences.append(f"The new rows differ from the fitted ones: the stability index is {indexes}.")
    if sentences:
        return Verdict("population", "caution", " ".join(sentences))
    if not shifts:
        return Verdict(
            "population", "not_checked", "There are no regressors to compare, apart from any of the calendar."
        )
    chance = ", which these rows could give by chance" if shifts[0].psi > _LEAST_PSI else ""
    return Verdict(
        "population", "ok", f"The largest stability index is {number(shifts[0].psi)}, for {shifts[0].term}{chance}."
    )


def conclusion(backtest: Backtest, forecasts: Verdict, population: Verdict) -> str:
    if not backtest.n:
        return "Check the forecasts when the outcomes are in."
    if forecasts.status == "ok" and population.status == "caution":
        return "The model holds on the new rows, though they are not like those that it was fitted on."
    return {
        "violated": "The model no longer holds on the new rows. Refit it with them, or find what changed.",
        "caution": "The model largely holds on the new rows.",
        "ok": "The model holds on the new rows, as far as they can show.",
        "not_checked": "The new rows are too few to judge the model.",
    }[forecasts.status]


def _unscored(backtest: Backtest, causes: Counter[str], rows: int, fitted_rows: int, alpha: float) -> Iterator[_Sign]:
    dropped = backtest.predictor.fitted_rows.unscored
    found = excess(causes.total(), rows, dropped, fitted_rows + dropped)
    if found.rate >= found.expected_rate + _LEAST_UNSCORED and found.p_value < _UNSCORED_SHARE * alpha:
        (reason, most), before = causes.most_common(1)[0], percent(found.expected_rate) if dropped else "none"
        yield _Sign(
            f"{found.failures:,} of {count(found.rows, 'new row')} ({percent(found.rate)}) cannot be scored, against "
            f"{before} in the fit: in {'all' if most == found.failures else f'{most:,}'} of them, {reason}.",
            True,
        )


def _drift(backtest: Backtest, drift: Drift, estimates: Mapping[str, float | None], alpha: float) -> Iterator[_Sign]:
    """Only evidence that holds under heavy tails is grave."""
    level = drift.level if drift.level and drift.level.p_value < _MEANS_SHARE * alpha else None
    slope = drift.slope if drift.slope and drift.slope.p_value < _MEANS_SHARE * alpha else None
    has_family = not backtest.predictor.has_added_errors
    signs = [_slope(slope, None if has_family else estimates[slope.term])] if slope else []
    if level:
        has_events = backtest.probabilities or backtest.predictor.has(Trait.COUNTS)
        signs.append(_events(backtest, level) if has_events else _level(level, after_slope=bool(slope)))
    spread, bar = drift.spread_left if signs else drift.spread, _SPREADS_SHARE * alpha
    if spread and spread.p_wider < bar and spread.ratio > _LEAST_RATIO:
        signs.append(_spread(spread))
    elif spread and not signs and spread.p_narrower < bar and spread.ratio < 1 / _LEAST_RATIO:
        yield _spread(spread)
    yield from signs
    if signs and not any(sign.is_grave for sign in signs):
        yield _Sign("That is small beside the errors.", False)


def _slope(slope: SlopeShift, old: float | None) -> _Sign:
    """`old` is the estimate, where a change in the errors' slope is a change in it."""
    change = "up" if slope.change > 0 else "down"
    if old is not None and old == old:
        change = f"from {number(old)} to about {number(old + slope.change)}"
    return _Sign(
        f"The slope of {slope.term} has moved {change} ({p_clause(slope.p_value)}).", slope.size > _LEAST_SHIFT
    )


def _level(level: LevelShift, *, after_slope: bool) -> _Sign:
    side = f"{number(abs(level.mean_error))} {'above' if level.mean_error > 0 else 'below'} their forecasts"
    lead = "Outcomes lie" if after_slope else "The level has moved: outcomes lie"
    return _Sign(f"{lead} {side} on average ({p_clause(level.p_value)}).", level.size > _LEAST_SHIFT)


def _events(backtest: Backtest, level: LevelShift) -> _Sign:
    """Of yes and no, the rarer counts, whichever is called the event."""
    if tau := backtest.predictor.forecaster.quantile:
        seen = f"{backtest.below:,} of {count(backtest.n, 'outcome')} fell below the forecast"
        text = f"The level has moved: {seen}, against {tau * backtest.n:,.1f} expected ({p_clause(level.p_value)})."
        return _Sign(text, abs(level.mean_error) >= _LEAST_EVENTS * min(tau, 1 - tau) or level.size > _LEAST_SHIFT)
    observed, expected = backtest.events
    base = min(expected, backtest.ranking.weights.sum() - expected) if backtest.probabilities else expected
    seen = count(int(observed), "event") if observed.is_integer() else f"{number(observed)} events"
    text = f"The level has moved: {seen} against {expected:,.1f} expected ({p_clause(level.p_value)})."
    return _Sign(text, abs(observed - expected) >= _LEAST_EVENTS * base or level.size > _LEAST_SHIFT)


def _spread(spread: SpreadShift) -> _Sign:
    is_wider = spread.ratio > 1
    size = f"{size_change(spread.ratio)} {'as' if spread.ratio >= 2 else 'than'} the fit expects"
    p = p_clause(spread.p_wider if is_wider else spread.p_narrower)
    return _Sign(f"The spread has {'grown' if is_wider else 'shrunk'}: errors are {size} ({p}).", is_wider)


def _breaches(breaches: Mapping[str, Excess], alpha: float) -> Iterator[_Sign]:
    """A short fit places its limits loosely, so the new rows must also differ from the fitted ones."""
    for side, found in breaches.items():
        text = f"{found.failures:,} of {count(found.rows, 'outcome')} breach the {side} limit"
        yield _Sign(f"{text}, against {found.expected_rate * found.rows:,.1f} expected.", found.p_value < alpha)


def _intervals(backtest: Backtest, alpha: float) -> Iterator[_Sign]:
    level, inside = backtest.predictor.level, 1 - (backtest.below + backtest.above) / backtest.n
    with suppress(Undefined):
        if kupiec(backtest).p_value < alpha / 2 and inside < level and not backtest.hits:
            yield _Sign(f"The {100 * level:g}% intervals hold only {percent(inside)} of the outcomes.", False)
        if christoffersen(backtest).p_value < alpha / 2:
            why = "the forecasts lag behind" if backtest.hits else "the intervals are too narrow in"
            yield _Sign(f"Misses come in runs, so {why} rough spells.", False)


def _strays(path: Backtest, alpha: float) -> Iterator[_Sign]:
    """A single series' largest error, with Bonferroni's correction, which holds however the errors depend."""
    predictor = path.predictor
    if path.misses and predictor.has_added_errors and not predictor.design.spec.unit:
        largest = float(np.abs(path.sample.errors / path.sample.std_errors).max())
        if path.n * two_sided_t_p(largest, predictor.covariance.df) < alpha:
            missed = f"{path.misses:,} of {count(path.n, 'period')}"
            yield _Sign(f"The path misses in {missed}, and is off by up to {largest:.1f} standard errors.", False)
