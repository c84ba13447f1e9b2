"""The augmented Dickey-Fuller regression, of a series' change on its last level and its earlier changes."""

import math
from dataclasses import dataclass

import numpy as np

from regdiag.design.blocks import Block
from regdiag.engine.columns import extent
from regdiag.engine.gather import gather
from regdiag.engine.plans import Plan, together
from regdiag.engine.windows import factor_windows, lagged
from regdiag.errors import Undefined
from regdiag.estimation.basis import Values
from regdiag.numerics.arrays import Floats, side_by_side
from regdiag.numerics.r_factors import r_factor, r_factor_from_gram
from regdiag.numerics.rank import FACTORING_NOISE, INPUT_NOISE

MOST_SEARCHED_ROWS = 10_000

_FEWEST_DF = 8  # with fewer, BIC takes every lag that it is offered


@dataclass(frozen=True)
class UnitRoot:
    """A test whose null is that the series wanders, so a small p says that it does not."""

    name: str
    statistic: float
    p_value: float
    lags: int


def most_lags(n: int, deterministic: int) -> int:
    """Schwert's rule, or as many as a short series can bear."""
    bearable = (n - 2 - deterministic - _FEWEST_DF) // 2
    if bearable < 0:
        raise Undefined(f"it needs at least {2 + deterministic + _FEWEST_DF} rows")
    return min(math.ceil(12 * (n / 100) ** 0.25), bearable)


def thinning(n: int) -> dict[str, str]:
    """For a result's details."""
    return {"thinned": f"the first {MOST_SEARCHED_ROWS:,} rows to choose its lags"} if n > MOST_SEARCHED_ROWS else {}


def dickey_fuller(series: Values, n: int, deterministic: int, name: str) -> Plan[tuple[float, int]]:
    """The t of the last level, and the lags that BIC chose. `deterministic` counts the constant and the trend."""
    most = most_lags(min(n, MOST_SEARCHED_ROWS), deterministic)
    head, spread = yield from together(
        gather(lambda block: series(block)[: max(0, MOST_SEARCHED_ROWS - block.positions[0])].copy()), extent(series)
    )
    low, high = spread.low[0], spread.high[0]
    if low == high:
        raise Undefined(f"{name} does not vary")
    centre, scale = spread.mean[0] if deterministic else 0.0, high - low
    noise = FACTORING_NOISE + 4 * INPUT_NOISE * max(-low, high) / scale

    def with_times(values: Floats, positions: Floats) -> Floats:
        return side_by_side((values - centre) / scale, positions / n - 0.5)

    def rows(block: Block) -> Floats:
        return with_times(series(block), block.positions.astype(float))

    first = with_times(head, np.arange(len(head), dtype=float))
    searched = _factored(_columns(first, most, deterministic))
    lags = _lags_by_bic(searched, len(head) - 1 - most, deterministic, noise)
    if len(head) == n:
        factored = _factored(_columns(first, lags, deterministic))
    else:
        factored = yield from factor_windows(rows, lags + 1, lambda window: _columns(window, lags, deterministic))
    if np.abs(np.diag(factored)).min() <= noise * math.sqrt(n):
        raise Undefined(f"{name} follows an exact pattern")
    inverse = np.linalg.inv(factored[:-1, :-1])[deterministic]
    sigma = abs(factored[-1, -1]) / math.sqrt(n - 1 - lags - len(inverse))
    return float(inverse @ factored[:-1, -1] / (sigma * np.linalg.norm(inverse))), lags


def _columns(rows: Floats, lags: int, deterministic: int) -> Floats:
    """The constant and trend, the last level, the earlier changes, and last the change."""
    levels, times = rows.T
    changes = np.diff(levels)
    fixed = [np.ones(len(changes) - lags), times[lags + 1 :]][:deterministic]
    earlier = [lagged(changes, lags)] if lags else []
    return side_by_side(*fixed, levels[lags:-1], *earlier, changes[lags:])


def _factored(columns: Floats) -> Floats:
    quick = r_factor_from_gram(columns.T @ columns)
    return r_factor(columns) if quick is None else quick


def _lags_by_bic(factored: Floats, n: int, deterministic: int, noise: float) -> int:
    """One factor holds the RSS of every number of lags. Those from the first redundant one on are not tried."""
    floor = noise * math.sqrt(n)
    is_independent = np.logical_and.accumulate(np.abs(np.diag(factored))[:-1] > floor)[deterministic:]
    rss = np.cumsum(factored[::-1, -1] ** 2)[::-1][deterministic + 1 :]
    bic = n * np.log(np.maximum(rss, floor**2)) + np.arange(len(rss)) * math.log(n)
    return int(np.where(is_independent, bic, np.inf).argmin())
