"""How well forecast probabilities rank events, and how near they come to the events' rates."""

import math
from typing import NamedTuple, Self

import numpy as np
import scipy  # its parts load when they are first used
from msgspec import Struct

from regdiag.errors import Undefined
from regdiag.numerics.arrays import EPSILON, Floats, ratio
from regdiag.numerics.distributions import t_critical

_MOST_SORTED = 500_000
_BINS = 1 << 16
_MIDDLE_LOGIT = 6  # half of the bins lie within it, and the others widen towards 0 and 1
_TIED = 1e-12  # equal rows can differ in the last digits of their forecasts
_GROUPS = 10
_MOST_STEPS = 50


class ForecastTally(Struct):
    """Gathers rows for a `Ranking`. Of very many, it keeps only the sums in narrow bins."""

    pieces: list[Floats]
    """The lines of each are the rows, their weights, the events, and the weighted probabilities."""
    is_binned: bool

    @classmethod
    def of(cls, probabilities: Floats, outcomes: Floats, weights: Floats | None, all_rows: int) -> Self:
        ones = np.ones(len(outcomes))
        weights = ones if weights is None else weights
        lines = [ones, weights, weights * outcomes, weights * probabilities]
        if all_rows <= _MOST_SORTED:
            return cls([np.stack(lines)], False)
        logits = _logit(probabilities)
        bins = ((1 + logits / (_MIDDLE_LOGIT + np.abs(logits))) * (_BINS / 2)).astype(np.int64)
        return cls([np.stack([np.bincount(bins, line, _BINS) for line in lines])], True)

    def merge(self, later: Self) -> Self:
        self.pieces = [self.pieces[0] + later.pieces[0]] if self.is_binned else self.pieces + later.pieces
        return self

    def ranking(self) -> "Ranking":
        lines = np.hstack(self.pieces)
        order = np.argsort(ratio(lines[3], lines[1]))  # which puts those without weight last
        lines = lines.take(order[: np.count_nonzero(lines[1])], axis=1)
        probabilities = lines[3] / lines[1]
        starts = np.flatnonzero(np.diff(probabilities, prepend=-1) > _TIED * probabilities)
        has_ties = len(starts) < len(probabilities)
        rows, weights, events, expected = np.add.reduceat(lines, starts, axis=1) if has_ties else lines
        return Ranking(expected / weights, rows, weights, events)


class Discrimination(NamedTuple):
    """NaN where the outcomes are all alike."""

    auc: float
    auc_low: float
    auc_high: float
    gini: float
    ks: float
    brier: float


class Groups(NamedTuple):
    rows: Floats
    weights: Floats
    expected: Floats
    observed: Floats

    @property
    def p_values(self) -> Floats:
        """Twice the smaller binomial tail."""
        n, k, rate = self.weights, self.observed, np.clip(self.expected / self.weights, 0, 1)
        at_least = np.where(k > 0, scipy.special.betainc(k, n - k + 1, rate), 1)
        at_most = np.where(k < n, scipy.special.betainc(n - k, k + 1, 1 - rate), 1)
        return np.asarray(np.minimum(1, 2 * np.minimum(at_least, at_most)))


class Ranking(NamedTuple):
    """One entry for each distinct forecast, in rising order. A weight counts as so many rows."""

    probabilities: Floats
    rows: Floats
    weights: Floats
    events: Floats

    @property
    def roc(self) -> tuple[Floats, Floats]:
        """The shares of the non-events and of the events that are above each cut, from the highest down."""
        others, events = (np.append(0, np.cumsum(line[::-1])) for line in (self.weights - self.events, self.events))
        with np.errstate(invalid="ignore"):
            return others / others[-1], events / events[-1]

    @property
    def auc(self) -> float:
        """The chance that an event outranks a non-event, with ties counting half."""
        false, true = self.roc
        return float(np.trapezoid(true, false))

    def discrimination(self, level: float) -> Discrimination:
        """The interval is that of DeLong, DeLong and Clarke-Pearson (1988)."""
        p, events, others = self.probabilities, self.events, self.weights - self.events
        brier = float((events @ (1 - p) ** 2 + others @ p**2) / self.weights.sum())
        if not (events.any() and others.any()):
            return Discrimination(math.nan, math.nan, math.nan, math.nan, math.nan, brier)
        false, true = self.roc
        beaten, beating = 1 - (false[1:] + false[:-1])[::-1] / 2, (true[1:] + true[:-1])[::-1] / 2
        auc, variance = self.auc, 0.0
        for counts, shares in ((events, beaten), (others, beating)):
            n = counts.sum()
            variance += counts @ (shares - auc) ** 2 / (n * (n - 1)) if n > 1 else math.nan
        low, high = np.clip(auc + np.array([-1, 1]) * t_critical(level, math.inf) * math.sqrt(variance), 0, 1).tolist()
        return Discrimination(auc, low, high, 2 * auc - 1, float(np.abs(true - false).max()), brier)

    def calibration_line(self) -> tuple[float, float]:
        """Cox's: the intercept with the forecast's logit as an offset, and the slope on that logit."""
        logits, ones = _logit(self.probabilities), np.ones((len(self.rows), 1))
        events, others = logits[self.events > 0], logits[self.events < self.weights]
        if not (len(events) and len(others)):
            return math.nan, math.nan
        (intercept,) = logistic(ones, self.events, self.weights, logits)
        if not (events[0] < others[-1] and others[0] < events[-1]):  # the forecasts are all alike, or separate
            return intercept, math.nan
        line = np.column_stack([ones, logits - logits.mean()])
        return intercept, 1 + logistic(line, self.events, self.weights, logits + intercept)[1]

    def groups(self) -> Groups:
        """By tenths of the rows, as R's cut() makes them at quantile(). Equal forecasts stay together."""
        before = np.cumsum(self.rows) - self.rows
        tenths = np.maximum(1, np.ceil(_GROUPS * before / max(1, self.rows.sum() - 1)))
        lines = [self.rows, self.weights, self.weights * self.probabilities, self.events]
        return Groups(*np.add.reduceat(lines, np.flatnonzero(np.diff(tenths, prepend=0)), axis=1))

    def hosmer_lemeshow(self, *, were_fitted: bool) -> tuple[float, int]:
        """The χ² and its degrees of freedom, of which fitting uses two."""
        _, weights, expected, observed = self.groups()
        if (df := len(weights) - 2 * were_fitted) < 1:
            raise Undefined("it needs at least three distinct forecasts")
        variances = np.maximum(expected * (1 - expected / weights), EPSILON)
        return float(((observed - expected) ** 2 / variances).sum()), df

    def spiegelhalter(self) -> float:
        """The z of the Brier score against what it would be if the probabilities were right."""
        p = self.probabilities
        if not (variance := self.weights @ ((1 - 2 * p) ** 2 * p * (1 - p))) > EPSILON:
            raise Undefined("the forecasts leave the Brier score no room to vary")
        return float((self.events - self.weights * p) @ (1 - 2 * p) / math.sqrt(variance))


def logistic(columns: Floats, events: Floats, weights: Floats, offset: Floats) -> list[float]:
    """A logit's coefficients, by Newton's method with halved steps. NaN if that does not settle."""

    def log_likelihood(linear: Floats) -> float:
        return float(events @ linear - weights @ np.logaddexp(0, linear))

    coefficients, linear, best = np.zeros(columns.shape[1]), offset, log_likelihood(offset)
    for _ in range(_MOST_STEPS):
        p = scipy.special.expit(linear)
        information = columns.T @ (columns * (weights * p * (1 - p))[:, None])
        step = np.linalg.lstsq(information, columns.T @ (events - weights * p))[0]
        if np.abs(step).max() < 1e-7 * (1 + np.abs(coefficients).max()):
            return list((coefficients + step).tolist())
        while (found := log_likelihood(linear + columns @ step)) < best - 1e-10 * abs(best):
            step /= 2
        coefficients, linear, best = coefficients + step, linear + columns @ step, found
    return [math.nan] * len(coefficients)


def _logit(probabilities: Floats) -> Floats:
    inside = np.clip(probabilities, 1e-300, 1 - EPSILON)
    return np.asarray(np.log(inside / (1 - inside)))  # three times as quick as scipy's
