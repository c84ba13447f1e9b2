"""A model of the errors' size, by which adaptive intervals are scaled."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Self

import numpy as np
from msgspec import Struct

from regdiag.numerics.arrays import Floats
from regdiag.prediction.population import FORECAST, Bins
from regdiag.prediction.tails import Tails

_GROUPS = (2, 3, 5, 10)
_LEAST_ROWS_A_GROUP = 20
_LEAST_ROWS_A_FIFTH = 40
_MOST_REGRESSORS = 3
_PRIOR_ROWS = 10  # draw a rare level's spread towards that of the rest


class SpreadCurve(Struct, frozen=True):
    """Straight between the means of groups of rows."""

    term: str
    knots: Floats
    sizes: Floats

    def at(self, values: Floats) -> Floats:
        """Beyond the last knots it goes straight on, though never below half its last size."""
        found = np.interp(values, self.knots, self.sizes)
        for end, inner, is_beyond in ((0, 1, values < self.knots[0]), (-1, -2, values > self.knots[-1])):
            slope = (self.sizes[end] - self.sizes[inner]) / (self.knots[end] - self.knots[inner])
            onward = self.sizes[end] + slope * (values[is_beyond] - self.knots[end])
            found[is_beyond] = np.maximum(onward, self.sizes[end] / 2)
        return np.asarray(found)


class Fifth(Struct, frozen=True):
    """The rows whose forecasts are at least `start`, and below the next fifth's."""

    start: float
    tails: Tails


class Spread(Struct, frozen=True):
    """The product of a curve in the forecast and curves in the regressors that add to it."""

    scale: float
    curves: Sequence[SpreadCurve]
    tails: Tails
    """Of the residuals over their spread."""
    fifths: Sequence[Fifth] = ()
    """The errors' shape may change with the forecast too, as it does where outcomes stop at zero."""

    @classmethod
    def of(cls, residuals: Floats, values: Mapping[str, Floats], bins: Mapping[str, Bins], also_at: float) -> Self:
        """The forecast's curve is chosen by AIC, and the others by a stricter BIC that counts the candidates."""
        n, spreads, curves = len(residuals), np.ones(len(residuals)), list[SpreadCurve]()
        if n < 2 * _LEAST_ROWS_A_GROUP or not residuals.any():
            return cls(1.0, [], Tails.on_a_grid(residuals, also_at))
        sizes = np.abs(residuals)
        sizes = np.minimum(sizes, np.sort(sizes[sizes > 0])[-1 - np.count_nonzero(sizes) // 100])
        candidates = {term: _Groups(term, values[term], bins[term]) for term in bins}
        strict = math.log(n) + 2 * math.log(len(bins))
        for step in range(1 + _MOST_REGRESSORS):
            terms, penalty = (list(candidates), strict) if step else ([FORECAST], 2.0)
            left = sizes / spreads
            left /= left.mean()
            variance = float(left.var())
            gains = [found for term in terms for found in candidates[term].curves(left, variance, penalty)]
            gain, curve = max(gains, key=lambda found: found[0], default=(0.0, None))
            if curve and gain > 0:
                curves.append(curve)
                spreads *= curve.at(values[curve.term])
                del candidates[curve.term]
            elif step:
                break
        scale = math.sqrt(np.mean((residuals / spreads) ** 2) / np.mean(residuals**2))
        scaled = residuals / (scale * spreads)
        return cls(scale, curves, Tails.on_a_grid(scaled, also_at), _fifths(scaled, values[FORECAST], also_at))

    def at(self, values: Mapping[str, Floats]) -> Floats:
        """Each row's error beside what the fit takes it to be."""
        spreads = np.full(len(values[FORECAST]), self.scale)
        for curve in self.curves:
            spreads *= curve.at(values[curve.term])
        return spreads

    def multipliers(self, forecasts: Floats, level: float) -> Floats:
        """A row for each limit. A fifth has its own where its fitted rows breach the common one beyond chance."""
        common, tail = np.array(self.tails.at(level)), (1 - level) / 2
        limits = [common]
        for fifth in self.fifths:
            expected = tail * fifth.tails.n
            is_breached = np.array(fifth.tails.beyond(*common)) > expected + 2 * math.sqrt(expected)
            limits.append(np.where(is_breached, fifth.tails.nearest(level), common))
        places = np.searchsorted([fifth.start for fifth in self.fifths], forecasts, side="right")
        return np.asarray(np.array(limits)[np.maximum(places, bool(self.fifths))].T)


def _fifths(residuals: Floats, forecasts: Floats, also_at: float) -> list[Fifth]:
    """Tied forecasts stay together."""
    if len(forecasts) < 5 * _LEAST_ROWS_A_FIFTH:
        return []
    starts = np.unique(np.quantile(forecasts, np.arange(5) / 5, method="lower"))
    places = np.searchsorted(starts, forecasts, side="right") - 1
    return [Fifth(start, Tails.on_a_grid(residuals[places == j], also_at)) for j, start in enumerate(starts.tolist())]


class _Groups:
    """The rows by the bins of one variable, and the ways to join the bins."""

    def __init__(self, term: str, values: Floats, bins: Bins) -> None:
        codes, n = bins.codes(values), len(values)
        self._term, self._codes = term, codes.astype(np.int16)  # a wide model holds hundreds of these
        rows, sums = np.bincount(codes), np.bincount(codes, values)
        middles = (np.cumsum(rows) - rows / 2) / n
        joinings = [(count * middles).astype(int) for count in _GROUPS if count * _LEAST_ROWS_A_GROUP <= n]
        self._prior = _PRIOR_ROWS if bins.edges is None else 1
        self._joinings = []
        for groups in [np.arange(len(rows))] if bins.edges is None else joinings:
            joined = np.bincount(groups, rows)
            if len(filled := np.flatnonzero(joined)) > 1:
                knots = np.bincount(groups, sums)[filled] / joined[filled]
                self._joinings.append((groups, filled, joined[filled], knots))

    def curves(self, sizes: Floats, variance: float, penalty: float) -> Iterator[tuple[float, SpreadCurve]]:
        """One for each joining, with what it gains. The sizes have a mean of 1, and this variance."""
        by_bin = np.bincount(self._codes, sizes)
        for groups, filled, rows, knots in self._joinings if variance > 0 else ():
            means = (np.bincount(groups, by_bin)[filled] + self._prior) / (rows + self._prior)
            gain = rows @ (means - 1) ** 2 / variance - penalty * (len(rows) - 1)
            yield float(gain), SpreadCurve(self._term, knots, means)
