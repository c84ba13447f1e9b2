"""A trend, a season or a lag that a series' formula lacks."""

from collections.abc import Iterator, Sequence
from itertools import count, islice

import numpy as np

from regdiag.language.calendar import calendar_part
from regdiag.language.parser import spell_name
from regdiag.language.syntax import Node
from regdiag.numerics.arrays import Floats, ratio, side_by_side
from regdiag.sources.frame import Kind
from regdiag.traits import Trait
from regdiag.verdicts.additions import Addition, bonferroni, strongest
from regdiag.verdicts.case import Case
from regdiag.verdicts.change import Change, lacking
from regdiag.verdicts.check import Check, Finding, Stage, in_doubt
from regdiag.verdicts.subsample import Subsample
from regdiag.verdicts.variables import is_call
from regdiag.verdicts.wandering import is_calendar

_Missing = tuple[str, Sequence[str], Floats]
"""What it would mean, the terms, and their columns."""


class Dynamics(Check):
    """Trends, seasons and lags. In a series: a line or a parabola in time, a season from the hour up, and one or two
    lags. Each must beat the autoregressive errors that suit the model best, since errors with a long memory look like
    any of them."""

    assumption, stage, share_of_alpha = "form", Stage.MEAN, 0.25

    def find(self, case: Case, alpha: float) -> Finding | None:
        rows, wandering = case.rows, case.residuals.wandering
        if not rows.is_series:
            return None
        # A lag would calm any wandering series.
        lags = [] if case.has(Trait.LINK) or (wandering and wandering.is_spurious) else list(missing_lags(case))
        additions = [
            Addition(
                text,
                Change(" + ".join(terms), terms),
                rows.weighted_within(columns),
                bonferroni(part * len(kind)),
                most_lags=most,
            )
            for kind, part, most in (
                (list(_trends(rows)), 2, None),
                (list(missing_seasons(case)), 4, 2),
                (lags, 4, None),
            )
            for text, terms, columns in kind
            if rows.ols.df > side_by_side(columns).shape[1] + 1
        ]
        return strongest(case, additions, alpha) or _trend_in_doubt(case, additions)


def _trend_in_doubt(case: Case, additions: Sequence[Addition]) -> Finding | None:
    """A short, autocorrelated series cannot prove a trend, and yet a focus that is mostly one would stand in for it."""
    trend = next((addition for addition in additions if addition.change.added == ["trend()"]), None)
    if not (trend and case.question.has_focus):
        return None
    line = trend.columns[:, 0] - trend.columns.mean()
    shares = ratio((line @ case.loadings) ** 2, (line @ line) * (case.loadings**2).sum(axis=0))
    text = "The focus is mostly a trend, which the response may share for other reasons."
    return in_doubt(text, trend.change) if (shares > 0.5).any() else None


def _trends(rows: Subsample) -> Iterator[_Missing]:
    """Once the line is in the model, its square is a curve like any other."""
    time = rows.trend
    if rows.ols.new_directions(rows.weighted_within(time)).size:
        yield "The residuals have a trend", ["trend()"], time
        yield "The residuals have a curved trend", ["trend()", "I(trend()^2)"], side_by_side(time, time**2)


def missing_seasons(case: Case) -> Iterator[_Missing]:
    """Those that the times go through at least twice."""
    rows, time = case.rows, case.spec.time
    assert time
    if case.residuals.sample.design.codebook.types[time].kind is not Kind.DATE:
        times = rows.block.frame.columns[time]
        periods = np.round((times - times[0]) / np.median(np.diff(times)))
        for length in (4, 5, 7, 12):  # a number may count quarters, days or months
            if rows.n >= 3 * length and (terms := lacking(case.spec.equation, [f"season({length})"])):
                dummies = 1.0 * (periods[:, None] % length == np.arange(1, length))
                yield f"The residuals repeat every {length} periods", terms, dummies
        return
    step, span = np.median(np.diff(rows.local_times)), np.ptp(np.floor(rows.local_times))
    is_seen = {
        "hour": step < 0.6 and span > 2,
        "weekday": step < 4 and span > 14,
        "month": step < 40 and span > 690,
        "quarter": 40 <= step < 200 and span > 630,
    }
    for part in filter(is_seen.get, is_seen):
        if (levels := np.unique(codes := calendar_part(part, rows.local_times))).size > 1:
            dummies = 1.0 * (codes[:, None] == levels[1:])
            yield f"The residuals follow the {part}", [f"{part}({spell_name(time.name)})"], dummies


def missing_lags(case: Case) -> Iterator[_Missing]:
    """The next one or two of each regressor, and the next of the response."""
    rows, response = case.rows, case.spec.equation.response
    series = [(v.node, v.values, most) for v in case.variables[:20] if not v.levels for most in (1, 2)]
    for node, values, most in [*series, (response, rows.response, 1)]:
        if not (is_call(node, "lag") or is_calendar(node, case.spec)):
            wanted, centred = dict(islice(_lacking_lags(case, node), most)), values - values.mean()
            # The first rows have no past, and the next row stands in for it without bringing their own error.
            earlier = [
                rows.lagged(centred, lag) + np.roll(centred, -1) * (rows.lagged(np.ones(rows.n), lag) == 0)
                for lag in wanted
            ]
            yield f"Earlier values of {node.text} matter too", list(wanted.values()), side_by_side(*earlier)


def next_lag(case: Case, node: Node) -> str:
    return next(_lacking_lags(case, node))[1]


def _lacking_lags(case: Case, node: Node) -> Iterator[tuple[int, str]]:
    for lag in count(1):
        spellings = [*[f"lag({node.text})"] * (lag == 1), f"lag({node.text}, {lag})"]
        if lacking(case.spec.equation, spellings) == spellings:
            yield lag, spellings[0]
