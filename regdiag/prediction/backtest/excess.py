"""Rows that go wrong more often than the fitted ones did: by having no forecast, or by breaching a limit."""

import math
from typing import NamedTuple

import numpy as np
import scipy  # its parts load when they are first used

from regdiag.prediction.backtest.drift import dependence, persistence
from regdiag.prediction.backtest.totals import Backtest

_RED_ZONE = 0.0003  # Basel's begins at 10 breaches of a 1% limit in 250 days


class Excess(NamedTuple):
    failures: int
    rows: int
    expected_rate: float
    p_value: float
    """That the rate is no higher than among the fitted rows."""

    @property
    def rate(self) -> float:
        return self.failures / self.rows


def excess(count: float, rows: float, fitted_count: int, fitted_rows: int) -> Excess:
    """By Fisher's exact test."""
    count, rows = round(count), max(1, round(rows))
    both = count + fitted_count
    counts = np.arange(count, min(rows, both) + 1)
    ways = _log_choose(rows, counts) + _log_choose(fitted_rows, both - counts) - _log_choose(rows + fitted_rows, both)
    return Excess(count, rows, fitted_count / max(1, fitted_rows), min(1.0, float(np.exp(ways).sum())))


def red_zone(backtest: Backtest) -> dict[str, Excess]:
    """The limits, 'lower' or 'upper', that are breached at least twice as often as expected, beyond Basel's doubt.

    Rows that share a shock, as those of one period do in a panel, count as fewer. So do those of one rough spell,
    when they are compared with the fitted rows.
    """
    predictor, rows, found = backtest.predictor, backtest.sample, {}
    if not predictor.has_forecast_intervals:
        return {}
    low, high = rows.margins
    breaches, fitted_breaches = (rows.errors < low, rows.errors > high), predictor.tails.beyond(*predictor.multipliers)
    sides = zip(("lower", "upper"), (backtest.below, backtest.above), fitted_breaches, breaches, strict=True)
    sizes = np.abs(rows.errors / rows.std_errors)
    for side, count, fitted, are_beyond in sides:
        rate = max((1 - predictor.level) / 2, fitted / max(1, predictor.tails.n))
        if count and count >= 2 * rate * backtest.n * (1 - 1e-9):
            inflation = dependence(rows, are_beyond.astype(float), in_time=False)[0]
            k, n = count / inflation, backtest.n / inflation
            if scipy.special.betainc(k, n - k + 1, rate) < _RED_ZONE:
                spells = max(1, dependence(rows, 1.0 * are_beyond)[0] / inflation, persistence(rows, sizes))
                compared = excess(k / spells, n / spells, round(fitted / spells), round(predictor.tails.n / spells))
                found[side] = Excess(count, backtest.n, rate, compared.p_value)
    return found


def _log_choose(n: int, k: np.ndarray | int) -> np.ndarray:
    return np.asarray(math.lgamma(n + 1) - scipy.special.gammaln(k + 1) - scipy.special.gammaln(n - k + 1))
