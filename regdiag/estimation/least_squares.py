"""Linear least squares. One pass finds the columns' means and a second their Gram product.

Only where that is not well conditioned do two more follow: Householder's QR, and one refinement from the residuals.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from regdiag.design.blocks import Block
from regdiag.design.layout import Layout
from regdiag.design.precision import InputRounding, input_roundings
from regdiag.engine.columns import Extent, extent, factor, gram
from regdiag.engine.plans import Plan, all_of, known, together, total
from regdiag.estimation.absorb.absorption import Absorption
from regdiag.estimation.absorb.demeaning import Demeaned, demean
from regdiag.estimation.absorb.effects import Explained
from regdiag.estimation.basis import Centred, Values, Weighting, require_moderate, weighted
from regdiag.estimation.levels import Levels, Split, factor_by_level
from regdiag.estimation.solution import Solution, solution_from_r_factor
from regdiag.numerics.arrays import Floats, side_by_side
from regdiag.numerics.r_factors import r_factor_from_gram
from regdiag.numerics.rank import INPUT_NOISE, coordinate_noise
from regdiag.records import replace

_JOINT_NOISE = 1e-12  # in the leverages of several absorbed terms
_WELL_CONDITIONED = 1e3  # the Gram product's, target included; it then loses at most three digits


def solve(
    columns: Values | Layout,
    target: Values,
    weighting: Weighting,
    *,
    intercept: bool,
    split: Split | None = None,
    within: Absorption | None = None,
) -> Plan[Solution]:
    """`intercept` says that the first column is the constant. Later columns that earlier ones explain are aliased.

    Given a layout, that is judged at the precision of its inputs. The rows must have no level that `split` lacks.
    `within` has absorbed effects under the same weighting. They take the place of the intercept.
    """
    roundings = input_roundings(columns) if isinstance(columns, Layout) else []
    values = columns.matrix if isinstance(columns, Layout) else columns
    if within:
        return (yield from _solve_within(within, values, target, roundings))
    (spread, target_spread), log_weight_sum, weighted_sums = yield from together(
        together(split.extent() if split else extent(values), extent(target)),
        _log_weight_sum(weighting),
        _weighted_sums(split.rest.matrix if split else values, target, weighting if intercept else None),
    )
    require_moderate(spread)
    require_moderate(target_spread)
    width, means = len(spread.sums), np.append(spread.mean, target_spread.mean)
    if weighted_sums is not None and weighted_sums[0] > 0:
        # A wild value in a row of little weight would drag a plain mean so far that the others lost their digits.
        places = np.append(split.others if split else np.arange(width), width)
        low, high = np.append(spread.low, target_spread.low), np.append(spread.high, target_spread.high)
        means[places] = np.clip(weighted_sums / weighted_sums[0], low[places], high[places])
    shift = np.append(0, means[1:width]) if intercept else np.zeros(width)
    level = float(means[width]) if intercept else 0.0

    def stacked(block: Block) -> Floats:
        matrix = np.empty((len(block), width + 1 + (not intercept)), order="F")
        np.subtract(values(block), shift, out=matrix[:, :width])
        matrix[:, width] = target(block) - level
        matrix[:, width + 1 :] = 1
        return weighted(matrix, weighting, block)

    def solution(factored: Floats, levels: Levels | None = None) -> Plan[Solution]:
        solved = partial(
            solution_from_r_factor, factored, Centred(values, shift, levels), level, spread, intercept, log_weight_sum
        )
        return _at_input_precision(solved, roundings, weighting)

    if split:
        factored, levels = yield from factor_by_level(split, shift, lambda block: target(block) - level, weighting)
        return (yield from solution(factored, levels))
    if (quick := r_factor_from_gram((yield from gram(stacked)), _WELL_CONDITIONED)) is not None:
        return (yield from solution(quick))
    rough = yield from solution((yield from factor(stacked)))
    return (yield from _refined(rough, target, weighting))


def _solve_within(
    within: Absorption, columns: Values, target: Values, roundings: Sequence[InputRounding]
) -> Plan[Solution]:
    """By Frisch, Waugh and Lovell: regress the demeaned target on the demeaned columns."""
    weighting = within.weighting

    def both(block: Block) -> Floats:
        return side_by_side(columns(block), target(block))

    demeaned, log_weight_sum = yield from together(demean(within, both), _log_weight_sum(weighting))
    factored = quick = r_factor_from_gram(demeaned.gram, _WELL_CONDITIONED)
    if factored is None:
        factored = yield from factor(lambda block: weighted(demeaned(block), weighting, block).copy(order="F"))
    solved = partial(_within_from_r_factor, within, demeaned, columns, factored, log_weight_sum)
    solution = yield from _at_input_precision(solved, roundings, weighting)
    return solution if quick is not None else (yield from _refined(solution, target, weighting))


def _within_from_r_factor(
    within: Absorption,
    demeaned: Demeaned,
    columns: Values,
    factored: Floats,
    log_weight_sum: float,
    least_noise: Floats | float,
) -> Solution:
    effects, both, width = demeaned.explained.effects, demeaned.spread, len(factored) - 1
    with_constant = np.pad(factored, (0, 1))
    with_constant[-1, -1] = root = np.sqrt(within.weight_sum)
    centred = Centred(columns, np.zeros(width), explained=Explained(effects, slice(width)))
    spread = Extent(both.n, both.sums[:-1], both.low[:-1], both.high[:-1])
    noise = np.maximum(least_noise, demeaned.noise[:-1])
    found = solution_from_r_factor(
        with_constant, centred, 0.0, spread, False, log_weight_sum, noise, demeaned.noise[-1]
    )
    moved = max(coordinate_noise(demeaned.centred_lengths[:-1], found.basis.whitener), found.basis.noise)
    return replace(
        found,
        line=replace(found.line, target_effects=Explained(effects, width)),
        basis=replace(found.basis, noise=max(moved, _JOINT_NOISE) if within.joint else moved, least_length=1 / root),
        constant=None,
        centred_tss=float(demeaned.centred_lengths[-1] ** 2),
        within=within,
    )


def _at_input_precision(
    solved: Callable[[Floats | float], Solution], roundings: Sequence[InputRounding], weighting: Weighting
) -> Plan[Solution]:
    """Alias each column that differs from the earlier ones by no more than rounding the inputs may have moved them.

    Powers of one input move together, so they stay distinct. `solved` takes the least noise of each column.
    """
    solution = solved(0.0)
    if not roundings or (solution.column_noise @ np.abs(solution.basis.whitener)).max(initial=0) < 1e3 * INPUT_NOISE:
        return solution

    def products(rounding: InputRounding) -> Plan[Floats]:
        return gram(lambda block: weighted(rounding.changes(block), weighting, block))

    grams = yield from all_of([products(rounding) for rounding in roundings])
    least_noise = np.zeros(len(solution.column_noise))
    while True:
        whitener, moved = solution.basis.whitener, np.zeros(solution.basis.rank)
        for rounding, product in zip(roundings, grams, strict=True):
            rows = whitener[rounding.columns]
            moved += np.abs((rows * (product @ rows)).sum(axis=0))
        if not (moved >= 1).any():
            return solution
        first = int(np.argmax(moved >= 1))
        column = np.flatnonzero(solution.basis.kept)[first]
        least_noise[column] = 2 * np.sqrt(moved[first]) / abs(whitener[column, first])
        solution = solved(least_noise)


def _log_weight_sum(weighting: Weighting) -> Plan[float]:
    if weighting is None:
        return known(0.0)
    return total(lambda block: float(np.log(weighting(block)[weighting(block) > 0]).sum()))


def _weighted_sums(columns: Values, target: Values, weighting: Weighting) -> Plan[Floats | None]:
    if weighting is None:
        return None

    def sums(block: Block) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):  # the extents refuse such sizes
            return np.append(weighting(block) @ columns(block), weighting(block) @ target(block))

    return (yield from total(sums))


def _refined(rough: Solution, target: Values, weighting: Weighting) -> Plan[Solution]:
    line, whitener = rough.line, rough.basis.whitener

    def gradient(block: Block) -> Floats:
        residuals = line.residuals(target(block), block)
        return (residuals if weighting is None else residuals * weighting(block)) @ line.columns(block)

    step = whitener @ ((yield from total(gradient)) @ whitener)
    return replace(rough, line=replace(line, slopes=line.slopes + step))
