"""Do some further columns belong in the model? One test serves every cure of the mean.

Each textbook form has a weakness that the others lack: the F test trusts the errors to be alike and light-tailed, and
HC3 trusts a few rows to show their own variance. So columns must pass both. In a series both are taken after the
autocorrelation that remains with the columns in the model, since a missing trend or shift looks like autocorrelation.
And errors with a longer memory look like a shift or a missing lag, so the columns must also beat those.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from regdiag.numerics.ar1_likelihood import quasi_difference, whitened
from regdiag.numerics.arrays import Floats, lengths, ratio, side_by_side
from regdiag.numerics.autoregression import Autoregression
from regdiag.numerics.distributions import chi_squared_p
from regdiag.numerics.ols import Ols, is_whole, orthonormal
from regdiag.verdicts.assessment import SLIGHT_SHARE
from regdiag.verdicts.subsample import Subsample

_MOST_TESTED_FULLY = 8
_SHORT_OF_A_CYCLE = 2  # lags; three can make a quarterly one
_LARGE_MOVE = 0.1
_STATIONARY_LR = 14.0  # a likelihood ratio against a unit root that the best of many breaks seldom gives a random walk


@dataclass(frozen=True, eq=False)
class Addition:
    columns: Floats
    """Already weighted and within the effects."""
    corrected: Callable[[float], float]
    """Turns its p into one that allows for all the others that were tried."""
    redefines: Sequence[str] = ()
    is_season: bool = False


@dataclass(frozen=True)
class Improvement:
    p_value: float
    """Corrected."""
    gain: float
    """The fall in BIC."""
    share: float
    """Of the residual sum of squares."""
    matters: bool


def bonferroni(count: float) -> Callable[[float], float]:
    """Bonferroni's correction."""
    return lambda p: min(1.0, p * count)


def screen(
    rows: Subsample, additions: Sequence[Addition], alpha: float, *, has_unit_root: bool
) -> dict[int, Improvement]:
    """Those that belong, by their place. Beside residuals that wander, only one that calms them can be believed."""
    if not additions:
        return {}
    stacked = side_by_side(*(each.columns for each in additions))
    edges = np.cumsum([0, *(each.columns.shape[1] for each in additions)])
    rough = _classical_p_values(rows.ols, stacked, edges)
    if rows.is_series:
        filtered = quasi_difference(stacked, rows.ar1.rho, rows.starts)
        rough = np.minimum(rough, _classical_p_values(rows.whitened, filtered, edges))
    hopeful = [int(j) for j in np.argsort(rough, kind="stable") if rough[j] < alpha]
    hopeful = [j for j in hopeful if additions[j].corrected(float(rough[j])) < alpha][:_MOST_TESTED_FULLY]
    tested = {j: improvement(rows, additions[j], has_unit_root=has_unit_root) for j in hopeful}
    return {j: found for j, found in tested.items() if found.p_value < alpha}


def improvement(rows: Subsample, addition: Addition, *, has_unit_root: bool = False) -> Improvement:
    plain = rows.ols
    directions = plain.new_directions(addition.columns)
    count, share = directions.shape[1], plain.share(directions)
    p_value, gain = plain.classical_p(share, count), -rows.n * np.log(max(1 - share, 1e-300))
    if rows.is_series and p_value < 1 and not is_whole(share):
        # Errors that repeat themselves a cycle later are a season too, and no rival to one.
        most, positions = _SHORT_OF_A_CYCLE if addition.is_season else None, rows.block.positions
        before = Autoregression.of(plain, positions, most) if most else rows.autoregression
        after = Autoregression.of(plain.plus(directions), positions, most)
        gain, calm = before.deviance - after.deviance, whitened(plain, after.ar1.rho, rows.starts)
        filtered = calm.new_directions(quasi_difference(directions, after.ar1.rho, rows.starts))
        small_sample = (plain.df - count / 2 - 1) / rows.n  # Bartlett's factor
        p_value = max(chi_squared_p(gain * small_sample, count), calm.jackknife_p(filtered, rows.clusters))
        p_value = 1.0 if has_unit_root and after.long_run.likelihood_ratio(1) < _STATIONARY_LR else p_value
    else:
        p_value = max(p_value, plain.jackknife_p(directions, rows.clusters))
    matters = share >= SLIGHT_SHARE or _moves_a_slope(rows, addition)
    return Improvement(addition.corrected(p_value), float(gain - count * np.log(rows.n)), share, matters)


def slope_moves(rows: Subsample, columns: Floats) -> Floats:
    """How far each of the model's slopes moves when the columns are added."""
    added = columns @ np.linalg.lstsq(rows.ols.partial_out(columns), rows.ols.residuals)[0]
    return np.abs(added @ rows.loadings)


def _classical_p_values(fit: Ols, stacked: Floats, edges: Floats) -> Floats:
    sizes, freed = lengths(stacked), fit.partial_out(stacked)
    left = lengths(freed)
    singly = np.where(left > 1e-6 * sizes, ratio(fit.residuals @ freed, left) ** 2 / fit.rss, 0)
    p_values = []
    for first, last in zip(edges[:-1].tolist(), edges[1:].tolist(), strict=True):
        if last - first == 1:
            p_values.append(fit.classical_p(float(singly[first]), 1))
        else:
            directions = orthonormal(freed[:, first:last], sizes[first:last])
            p_values.append(fit.classical_p(fit.share(directions), directions.shape[1]))
    return np.array(p_values)


def _moves_a_slope(rows: Subsample, addition: Addition) -> bool:
    """By a tenth of its size, and by more than its error in these rows."""
    plain, fit = rows.ols, rows.fit
    moves, errors = slope_moves(rows, addition.columns), lengths(rows.loadings) * np.sqrt(plain.rss / plain.df)
    is_same = np.array([fit.names[j] not in addition.redefines for j in rows.slopes], dtype=bool)
    return bool((is_same & (moves > np.maximum(errors, _LARGE_MOVE * np.abs(fit.coefficients[rows.slopes])))).any())
