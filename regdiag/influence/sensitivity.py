"""How few rows overturn an estimate's sign or significance? After Broderick, Giordano and Meager (2020).

Rows are ranked by first-order influence, but only an exact refit decides whether a set of them does it.
"""

import math
from collections.abc import Callable
from dataclasses import astuple, dataclass
from functools import cache
from typing import Any, TypeAlias

import numpy as np
from msgspec import Struct

from regdiag.design.blocks import Block
from regdiag.design.sample import Sample, rows_at
from regdiag.engine.gather import top
from regdiag.engine.plans import Plan, all_of, total
from regdiag.errors import Undefined, UserError
from regdiag.estimation.estimates import Estimates
from regdiag.estimation.regression import RegressionFit
from regdiag.estimation.result import Estimation
from regdiag.influence.measures import denoised
from regdiag.influence.refit import refit
from regdiag.numerics.arrays import Floats, Ints
from regdiag.numerics.distributions import t_critical

_EVERY_PREFIX_UP_TO = 100
_SURPRISE = 3  # how many times their predicted progress a few more rows may make


@dataclass(frozen=True)
class Reading:
    """What one fit says of the quantity. It is NaN where the fit has lost it."""

    estimate: float = math.nan
    p_value: float = math.nan
    margin: float = math.nan
    """The estimate's critical value times its standard error."""


Reader: TypeAlias = Callable[[Sample, Estimates], Reading]


class Removal(Struct, frozen=True):
    positions: Ints
    estimate: float
    p_value: float
    margin: float

    def record(self, sample: Sample) -> dict[str, Any]:
        rows = sample.run(rows_at(self.positions), "Finding rows").frame.rows
        return {"rows_removed": len(rows), "rows": np.sort(rows), "estimate": self.estimate, "p_value": self.p_value}


class _Goal(Struct, frozen=True):
    """To take `direction` · estimate + `errors` · margin from positive to negative."""

    direction: float
    errors: float
    is_met: Callable[[Removal], bool]

    def distance(self, removal: Removal) -> float:
        return self.direction * removal.estimate + (self.errors * removal.margin if self.errors else 0)


def most_removed(n: int) -> int:
    """The largest set that is tried."""
    return n // 10


def coefficient_reader(whole: RegressionFit, column: int, alpha: float) -> Reader:
    def read(_: Sample, fitted: Estimates) -> Reading:
        if changes_meaning(whole, fitted.fit, column):
            return Reading()
        margin = t_critical(1 - alpha, fitted.covariance.df) * fitted.std_errors[column]
        estimate = denoised(fitted.fit.coefficients, fitted.fit)[column]
        return Reading(float(estimate), fitted.p_value(column), float(margin))

    return read


def overturn(
    sample: Sample, estimation: Estimation, estimates: Estimates, contrast: Floats, read: Reader, alpha: float
) -> tuple[Removal | None, Removal | None]:
    """The smallest sets found that flip the sign, and the significance. `contrast` is the quantity's gradient."""

    @cache
    def reading(positions: frozenset[int]) -> Reading:
        try:
            again = refit(sample, estimation, np.fromiter(positions, np.int64))
            return read(again.sample, again.estimates)
        except (UserError, Undefined):  # a nonlinear fit may fail without them
            return Reading()

    def without(positions: Ints) -> Removal:
        return Removal(positions, *astuple(reading(frozenset(positions.tolist()))))

    whole = Removal(np.zeros(0, dtype=np.int64), *astuple(read(sample, estimates)))
    sign = math.copysign(1, whole.estimate)
    flips = [_Goal(sign, 0, lambda removal: removal.estimate * whole.estimate < 0)]
    if whole.p_value < alpha:
        changes = [_Goal(sign, -1, lambda removal: removal.p_value >= alpha)]
    else:
        changes = [_Goal(direction, 1, lambda removal: removal.p_value < alpha) for direction in (-sign, sign)]
    is_small = most_removed(sample.n) <= _EVERY_PREFIX_UP_TO and estimates.fit.is_linear

    def smallest(goals: list[_Goal]) -> Removal | None:
        # Rank by the effect on the estimate's distance from its limit, on the estimate alone, and on t.
        weights = (whole.margin, 0, abs(whole.estimate)) if goals[0].errors else (0,)
        tried = [(goal, weight * goal.errors) for goal in goals for weight in weights]
        rankings = sample.run(
            all_of([_rank(estimates, contrast, goal.direction, w) for goal, w in tried]), "Ranking rows"
        )
        best = None
        for (goal, _), ranking in zip(tried, rankings, strict=True):
            prefix = ranking[: len(best.positions) - 1] if best else ranking
            best = _shortest_prefix(goal, prefix, whole, without, is_small) or best
        return best

    return smallest(flips), None if math.isnan(whole.p_value) else smallest(changes)


def changes_meaning(before: RegressionFit, after: RegressionFit, column: int) -> bool:
    """Whether the coefficient now stands for something else, as when its baseline category has gone."""
    basis = after.basis
    fresh = before.basis.kept[~basis.kept]
    if not fresh.any():
        return False
    relations = basis.columns.unshifted(basis.aliases[:, fresh])
    size = np.linalg.norm(before.solution.r_factor[:, column])
    return bool((np.abs(relations[column]) * size > 1e-7 * basis.alias_lengths[fresh]).any())


def _rank(estimates: Estimates, contrast: Floats, direction: float, error_weight: float) -> Plan[Floats]:
    """Rows of (predicted progress, position), best first. `error_weight` counts a relative change of the error."""
    fit, is_classical = estimates.fit, estimates.covariance.kind == "classical"
    variance = float(estimates.covariance.variances(contrast[None])[0])
    pull, spread = np.zeros(fit.basis.rank), estimates.covariance.matrix @ contrast
    if error_weight and not is_classical:
        pull = yield from total(lambda block: ((fit.q(block) @ contrast) ** 2 * fit.residuals(block)) @ fit.q(block))

    def progress(block: Block) -> Floats:
        q, residuals = fit.q(block), fit.residuals(block)
        along = q @ contrast
        gains = direction * along * residuals
        if error_weight and not math.isnan(error_weight):
            if is_classical:
                growth = along**2 / (contrast @ contrast) - (residuals**2 / fit.variance - 1) / fit.df_residual
            else:
                growth = (2 * along * (q @ spread) + 2 * residuals * (q @ pull) - (along * residuals) ** 2) / variance
            gains = gains - error_weight * growth / 2
        return np.column_stack([gains, block.positions])

    return (yield from top(progress, most_removed(fit.n)))


def _shortest_prefix(
    goal: _Goal, ranking: Floats, whole: Removal, without: Callable[[Ints], Removal], is_small: bool
) -> Removal | None:
    """Where the prefixes are many, the distance is taken to fall steadily along them, and its zero is bracketed."""
    positions = ranking[:, 1].astype(np.int64)
    removing = cache(lambda count: without(positions[:count]) if count else whole)
    predicted = np.append(0, np.cumsum(np.maximum(ranking[:, 0], 0)))
    if is_small:
        return _first_met(goal, predicted, removing)
    low, high = 0, len(positions)
    if not high or goal.distance(removing(high)) > 0:
        return None
    steps = 0
    while high - low > 1:
        above, below = goal.distance(removing(low)), goal.distance(removing(high))
        steps += 1
        middle = (low + high) // 2
        if steps % 4 and above > below:  # every fourth step halves, in case the prediction is poor
            zero = predicted[low] + (predicted[high] - predicted[low]) * above / (above - below)
            middle = int(np.clip(np.searchsorted(predicted, zero), low + 1, high - 1))
        low, high = (middle, high) if goal.distance(removing(middle)) > 0 else (low, middle)
    return removing(high) if goal.is_met(removing(high)) else None


def _first_met(goal: _Goal, predicted: Floats, removing: Callable[[int], Removal]) -> Removal | None:
    """Goes along the prefixes, in strides while the goal is far off. A stride that meets it is retraced."""
    count, last = 0, len(predicted) - 1
    while count < last:
        reach = predicted[count] + np.nan_to_num(goal.distance(removing(count))) / _SURPRISE
        end = int(np.clip(np.searchsorted(predicted, reach), count + 1, min(last, 2 * count + 1)))
        if goal.is_met(removing(end)):
            return next(filter(goal.is_met, map(removing, range(count + 1, end + 1))))
        count = end
    return None
