"""A regression on the same columns as an earlier one, in one pass: their centring and extent are known already."""

import numpy as np

from regdiag.design.blocks import Block
from regdiag.engine.columns import gram
from regdiag.engine.plans import Plan, total
from regdiag.estimation.basis import Values
from regdiag.estimation.levels import Levels
from regdiag.estimation.solution import Solution, solution_from_r_factor
from regdiag.numerics.arrays import Floats, cross, ratio, side_by_side
from regdiag.numerics.r_factors import r_factor, r_factor_from_gram
from regdiag.records import replace

_WELL_CONDITIONED = 1e3  # as in a first regression


def reweighted(earlier: Solution, target: Values, weights: Values) -> Plan[Solution | None]:
    """The columns must begin with the constant. None if one is aliased, or the Gram product would lose digits."""
    columns, level = earlier.basis.columns, earlier.line.level

    def weighted_rows(block: Block) -> Floats:
        rows = side_by_side(earlier.basis.columns(block), target(block) - level)
        rows *= np.sqrt(weights(block))[:, None]
        return rows

    if not earlier.basis.kept.all():
        return None
    if columns.levels:
        factored, levels = yield from _by_level(columns.levels, lambda block: target(block) - level, weights)
        columns = replace(columns, levels=levels)
    else:
        factored = r_factor_from_gram((yield from gram(weighted_rows)), _WELL_CONDITIONED)
    if factored is None:
        return None
    return solution_from_r_factor(factored, columns, level, earlier.spread, True, np.nan, 0.0)


def _by_level(levels: Levels, target: Values, weights: Values) -> Plan[tuple[Floats | None, Levels]]:
    """The R factor, and the levels with their means under the new weights."""
    split = levels.split

    def sums(block: Block) -> Floats:
        rows = side_by_side(levels.deviations(block), target(block))
        rows[:, 0] = 1  # the constant has no deviation, so its place can count the weights
        scaled = rows * weights(block)[:, None]
        return np.vstack([split.sums(block, scaled), cross(rows, scaled)])

    by_level, products = np.split((yield from total(sums)), [len(levels.means)])
    moves, places = np.nan_to_num(ratio(by_level, by_level[:, :1])), np.append(split.others, len(levels.shift))[1:]
    inside = (products - moves.T @ by_level)[1:, 1:]
    is_accurate = (np.diag(inside) * _WELL_CONDITIONED > np.diag(products)[1:]).all()
    if not is_accurate or (root := r_factor_from_gram(inside, _WELL_CONDITIONED)) is None:
        return None, levels
    means, within = np.pad(levels.means, [(0, 0), (0, 1)]), np.zeros((len(root), len(levels.shift) + 1))
    means[:, places] += moves[:, 1:]
    within[:, places] = root
    return r_factor(np.vstack([means * np.sqrt(by_level[:, :1]), within])), replace(levels, means=means[:, :-1])
