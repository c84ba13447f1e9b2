"""The verdict on a backtest: first the decision, then its sentences."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from regdiag.phrasing import count, number, p_clause, percent, size_change
from regdiag.prediction.drift import Drift, LevelShift, SlopeShift, SpreadShift
from regdiag.report import Status

SHARE_OF_ALPHA = 0.3
"""For the level, and again for the slopes. Some is left over, as the p-values are approximate."""
_SPREADS_SHARE = 0.1  # a rough spell is easily taken for a change

_LEAST_SHIFT = 0.1  # of the errors' standard deviation; enough rows show changes that matter to nobody
_LEAST_RATIO = 1.15


@dataclass(frozen=True)
class Coverage:
    """What the intervals' own tests found."""

    level: float
    share_inside: float
    p_rate: float
    p_clustered: float


@dataclass(frozen=True)
class ForecastVerdict:
    status: Status
    level: LevelShift | None = None
    slope: SlopeShift | None = None
    spread: SpreadShift | None = None
    misses_too_often: bool = False
    misses_cluster: bool = False
    may_be_chance: bool = False
    """It would be a violation if this model were checked alone."""


def decide_among(models: int, drift: Drift, coverage: Coverage | None, alpha: float) -> ForecastVerdict:
    """A violation that does not survive Bonferroni's correction across the models is a caution."""
    alone, corrected = decide(drift, coverage, alpha), decide(drift, coverage, alpha / models)
    if alone.status != "violated":
        return corrected if corrected.status != "violated" else alone
    return alone if corrected.status == "violated" else replace(alone, status="caution", may_be_chance=True)


def decide(drift: Drift, coverage: Coverage | None, alpha: float) -> ForecastVerdict:
    """Only evidence that holds under heavy tails can make a violation."""
    if not (drift.level or drift.spread):
        return ForecastVerdict("not_checked")
    bar = SHARE_OF_ALPHA * alpha
    level = drift.level if drift.level and drift.level.p_value < bar else None
    slope = drift.slope if drift.slope and drift.slope.p_value < bar else None
    spread = drift.spread_left if level or slope else drift.spread
    wider = spread if spread and spread.p_wider < _SPREADS_SHARE * alpha and spread.ratio > _LEAST_RATIO else None
    if wider or any(shift and shift.size > _LEAST_SHIFT for shift in (level, slope)):
        return ForecastVerdict("violated", level, slope, wider)
    if level or slope:
        return ForecastVerdict("caution", level, slope)
    narrower = (
        spread if spread and spread.p_narrower < _SPREADS_SHARE * alpha and spread.ratio < 1 / _LEAST_RATIO else None
    )
    too_often = bool(coverage and coverage.share_inside < coverage.level and coverage.p_rate < alpha / 2)
    cluster = bool(coverage and coverage.p_clustered < alpha / 2)
    return ForecastVerdict(
        "caution" if narrower or too_often or cluster else "ok", None, None, narrower, too_often, cluster
    )


def finding(verdict: ForecastVerdict, rows: int, coverage: Coverage | None, slopes: Mapping[str, float]) -> str:
    """`slopes` are the estimates by term, where a change in the errors' slope is a change in them."""
    on_rows = count(rows, "new row")
    if verdict.status == "not_checked":
        return f"{on_rows} cannot show whether this model holds."
    if verdict.status == "ok":
        return f"On {on_rows}, nothing shows that the level, a slope or the spread has moved."
    sentences = []
    if slope := verdict.slope:
        old = slopes.get(slope.term)
        change = (
            f"from {number(old)} to about {number(old + slope.change)}"
            if old is not None
            else "up"
            if slope.change > 0
            else "down"
        )
        sentences.append(f"The slope of {slope.term} has moved {change} ({p_clause(slope.p_value)}).")
    if level := verdict.level:
        side = f"{number(abs(level.mean_error))} {'above' if level.mean_error > 0 else 'below'} their forecasts"
        lead = "Outcomes lie" if slope else "The level has moved: outcomes lie"
        sentences.append(f"{lead} {side} on average ({p_clause(level.p_value)}).")
    is_large = verdict.status == "violated" or verdict.may_be_chance
    if not is_large and (verdict.level or verdict.slope):
        sentences.append("That is small beside the errors.")
    if spread := verdict.spread:
        is_wider = spread.ratio > 1
        size = f"{size_change(spread.ratio)} {'as' if spread.ratio >= 2 else 'than'} the fit expects"
        p = p_clause(spread.p_wider if is_wider else spread.p_narrower)
        sentences.append(f"The spread has {'grown' if is_wider else 'shrunk'}: errors are {size} ({p}).")
    if coverage and verdict.misses_too_often:
        sentences.append(
            f"The {100 * coverage.level:g}% intervals hold only {percent(coverage.share_inside)} of the outcomes."
        )
    if verdict.misses_cluster:
        sentences.append("Misses come in runs, so the intervals are too narrow in rough spells.")
    if verdict.may_be_chance:
        sentences.append("Among so many models, that could be chance.")
    return " ".join(sentences)
