"""Linear least squares. One pass finds the columns' means and a second their Gram product.

Only where that is not well conditioned do two more follow: Householder's QR, and one refinement from the residuals.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from regdiag.design.blocks import Block
from regdiag.design.layout import Layout
from regdiag.design.precision import InputRounding, input_roundings
from regdiag.engine.columns import Extent, extent, factor, gram
from regdiag.engine.plans import Plan, all_of, known, together, total
from regdiag.errors import Undefined
from regdiag.estimation.basis import ALIAS_TOLERANCE, Basis, Centred, Values, Weighting, weighted
from regdiag.estimation.levels import Levels, Mapped, Split, factor_by_level
from regdiag.numerics.arrays import Floats, Ints, lengths, side_by_side
from regdiag.numerics.rank import FACTORING_NOISE, INPUT_NOISE, Span, column_noise, coordinate_noise, span_of
from regdiag.numerics.triangles import triangle, triangle_from_gram

_SMALLEST, _LARGEST = 1e-140, 1e140  # squares must neither underflow nor overflow
_WELL_CONDITIONED = 1e3  # the Gram product's, target included; it then loses at most three digits


@dataclass(frozen=True, eq=False)
class Line:
    """A linear function, kept in centred form so that a large offset costs its residuals no digits."""

    columns: Centred
    level: float
    slopes: Floats

    @property
    def coefficients(self) -> Floats:
        raw = self.columns.unshifted(self.slopes)
        raw[:1] += self.level
        return raw

    def values(self, block: Block) -> Floats:
        return self.level + self._centred_values(block)

    def residuals(self, target: Floats, block: Block) -> Floats:
        return (target - self.level) - self._centred_values(block)

    @cached_property
    def _by_level(self) -> Mapped | None:
        return self.columns.levels.mapped(self.slopes) if self.columns.levels else None

    def _centred_values(self, block: Block) -> Floats:
        return self._by_level.rows(block) if self._by_level else self.columns(block) @ self.slopes


@dataclass(frozen=True, eq=False)
class Solution:
    line: Line
    basis: Basis
    spread: Extent
    """Of the raw columns."""
    triangle: Floats
    """Of the weighted, centred columns, aliased ones too, and last the target."""
    ones: Floats
    """The weighted constant in the triangle's coordinates, and one more for what lies outside its span."""
    column_noise: Floats
    """How far off each column may be, as a length."""
    effects: Floats
    """The coordinates of the centred target."""
    constant: Floats | None
    """The coordinates of the constant, if the columns span it."""
    rss: float
    centred_tss: float
    raw_tss: float
    rounding: float
    """Residuals no longer than this are rounding noise."""
    weight_sum: float
    log_weight_sum: float

    @property
    def n(self) -> int:
        return self.spread.n

    @property
    def span_noise(self) -> float:
        """How far, for its length, a column in the span may seem to lie outside it."""
        return float(np.clip((self.column_noise @ np.abs(self.basis.whitener)).max(initial=0), FACTORING_NOISE, 1e-4))

    def span_beside_constant(self, columns: Ints) -> Span:
        """Of the constant and then these columns."""
        matrix = side_by_side(self.ones, np.pad(self.triangle[:, columns], [(0, 1), (0, 0)]))
        return span_of(matrix, np.append(0, self.column_noise[columns]))


def solve(
    columns: Values | Layout, target: Values, weighting: Weighting, *, intercept: bool, split: Split | None = None
) -> Plan[Solution]:
    """`intercept` says that the first column is the constant. Later columns that earlier ones explain are aliased.

    Given a layout, that is judged at the precision of its inputs. The rows must have no level that `split` lacks.
    """
    roundings = input_roundings(columns) if isinstance(columns, Layout) else []
    values = columns.matrix if isinstance(columns, Layout) else columns
    (spread, target_spread, log_weight_sum) = yield from together(
        split.extent() if split else extent(values), extent(target), _log_weight_sum(weighting)
    )
    for each in (spread, target_spread):
        sizes = np.maximum(-each.low, each.high)
        if not (((sizes >= _SMALLEST) | (sizes == 0)) & (sizes <= _LARGEST)).all():
            raise Undefined(f"a column's size is outside {_SMALLEST:g} to {_LARGEST:g}; rescale it")
    width = len(spread.sums)
    shift = np.append(0, spread.mean[1:]) if intercept else np.zeros(width)
    level = float(target_spread.mean[0]) if intercept else 0.0

    def stacked(block: Block) -> Floats:
        matrix = np.empty((len(block), width + 1 + (not intercept)), order="F")
        np.subtract(values(block), shift, out=matrix[:, :width])
        matrix[:, width] = target(block) - level
        matrix[:, width + 1 :] = 1
        return weighted(matrix, weighting, block)

    def solution(factored: Floats, levels: Levels | None = None) -> Plan[Solution]:
        solved = partial(
            _from_triangle, factored, Centred(values, shift, levels), level, spread, intercept, log_weight_sum
        )
        return _at_input_precision(solved, roundings, weighting)

    if split:
        factored, levels = yield from factor_by_level(split, shift, lambda block: target(block) - level, weighting)
        return (yield from solution(factored, levels))
    if (quick := triangle_from_gram((yield from gram(stacked)), _WELL_CONDITIONED)) is not None:
        return (yield from solution(quick))
    rough = yield from solution((yield from factor(stacked)))
    return (yield from _refined(rough, target, weighting))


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


def _refined(rough: Solution, target: Values, weighting: Weighting) -> Plan[Solution]:
    line, whitener = rough.line, rough.basis.whitener

    def gradient(block: Block) -> Floats:
        residuals = line.residuals(target(block), block)
        return (residuals if weighting is None else residuals * weighting(block)) @ line.columns(block)

    step = whitener @ ((yield from total(gradient)) @ whitener)
    return replace(rough, line=replace(line, slopes=line.slopes + step))


def _from_triangle(
    factored: Floats,
    centred: Centred,
    level: float,
    spread: Extent,
    intercept: bool,
    log_weight_sum: float,
    least_noise: Floats | float,
) -> Solution:
    width = len(centred.shift)
    ones = factored[:, 0 if intercept else -1]
    sizes = lengths(factored)
    raw_sizes = lengths(factored + np.outer(ones, np.append(centred.shift, [level] if intercept else [level, 0])))
    noise = column_noise(raw_sizes, sizes)
    noise[:width] = np.maximum(noise[:width], least_noise)
    alias_lengths = np.maximum(sizes[:width], 4 * least_noise / ALIAS_TOLERANCE)
    span = span_of(factored, noise[:width])
    roundings = noise[width:] + noise[:width] @ np.abs(span.coefficients)
    constant: Floats | None
    if intercept:
        constant = span.coordinates[:, 0]
    else:
        constant = span.effects[:, 1] if span.residual_lengths[1] <= roundings[1] else None
    aliased = np.flatnonzero(~span.kept)
    aliases = -span.whitener @ span.coordinates[:, aliased]
    aliases[aliased, np.arange(len(aliased))] = 1
    return Solution(
        Line(centred, level, span.coefficients[:, 0]),
        Basis(
            centred,
            span.whitener,
            span.kept,
            aliases,
            alias_lengths[aliased],
            coordinate_noise(sizes[:width], span.whitener),
        ),
        spread,
        factored[: width + 1, : width + 1],
        np.pad(ones, (0, width + 2 - len(ones))),
        noise[:width],
        span.effects[:, 0],
        constant,
        rss=float(span.residual_lengths[0] ** 2),
        centred_tss=float(triangle(side_by_side(ones, factored[:, width]))[1, 1] ** 2),
        raw_tss=float(raw_sizes[width] ** 2),
        rounding=float(roundings[0]),
        weight_sum=float(ones @ ones),
        log_weight_sum=log_weight_sum,
    )
