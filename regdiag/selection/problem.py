"""The rows reduced to one R factor, from which any model of the space can be fitted."""

from functools import cached_property

import numpy as np
from msgspec import Struct

from regdiag.design.blocks import Block
from regdiag.engine.plans import Plan
from regdiag.errors import UserError
from regdiag.estimation.basis import Values, Weighting, weighted
from regdiag.estimation.linear import solve_linear
from regdiag.estimation.solution import LinearPredictor, Solution
from regdiag.mentions import option
from regdiag.numerics.arrays import Bools, Floats, Ints, lengths, side_by_side
from regdiag.numerics.r_factors import r_factor
from regdiag.numerics.rank import Span, coordinate_noise, span_of
from regdiag.records import replace
from regdiag.selection.space import ModelSpace, Subset

_TINY = 1e-300


class WeightedRows(Struct, frozen=True, eq=False):
    """The rows behind the R factor: the centred columns and last the centred target, all times √w.

    Under absorbed effects, they are demeaned within those.
    """

    line: LinearPredictor
    """The full model's, for its centring."""
    target: Values
    weighting: Weighting

    def __call__(self, block: Block) -> Floats:
        return block.remember(self, lambda: self._build(block))

    def _build(self, block: Block) -> Floats:
        line, target = self.line, self.target(block)
        centred = line.target_effects.taken_from(target, block) if line.target_effects else target - line.level
        return weighted(side_by_side(line.columns(block), centred), self.weighting, block)


class Subfit(Struct, frozen=True, eq=False, dict=True):
    """Least squares on some of a R factor's columns."""

    columns: Ints
    span: Span
    width: int
    """Of the whole layout."""

    @property
    def k(self) -> int:
        return self.span.rank

    @property
    def rss(self) -> float:
        return float(self.span.residual_lengths[0] ** 2)

    @cached_property
    def whitener(self) -> Floats:
        """With a row for every column of the layout."""
        whitener = np.zeros((self.width, self.k))
        whitener[self.columns] = self.span.whitener
        return whitener

    @property
    def slopes(self) -> Floats:
        """On the centred columns; zero for those absent or aliased."""
        return self.whitener @ self.span.effects[:, 0]


class Factored(Struct, frozen=True, eq=False, dict=True):
    """A R factor of the layout's columns and the target."""

    r_factor: Floats
    noise: Floats

    @cached_property
    def _span(self) -> Span:
        return span_of(self.r_factor, self.noise)

    @property
    def is_independent(self) -> bool:
        """Then no subset of the columns has an aliased one either."""
        return bool(self._span.kept.all())

    @cached_property
    def collinear(self) -> Bools:
        """The aliased columns, and those that explain them."""
        span, sizes = self._span, lengths(self.r_factor[:, :-1])
        aliased = np.flatnonzero(~span.kept)
        shares = np.abs(span.whitener @ span.coordinates[:, aliased]) * sizes[:, None]
        return np.asarray(~span.kept | (shares > self.noise[aliased]).any(axis=1))

    def fit(self, columns: Ints) -> Subfit:
        chosen, k = self.r_factor[:, np.append(columns, -1)], len(columns)
        if not (k and self._span.kept[columns].all()):
            return Subfit(columns, span_of(chosen, self.noise[columns]), len(self.noise))
        factored = r_factor(chosen)
        span = Span(np.ones(k, dtype=bool), np.linalg.inv(factored[:k, :k]), factored[:k], factored[k:, k:])
        return Subfit(columns, span, len(self.noise))


class ReducedProblem(Struct, frozen=True, eq=False, dict=True):
    space: ModelSpace
    rows: WeightedRows
    whole: Factored
    solution: Solution

    @property
    def n(self) -> int:
        return self.solution.n

    @property
    def floor(self) -> float:
        """A sum of squares no larger than this is rounding noise."""
        return max(self.solution.rounding**2, _TINY)

    @property
    def absorbed_rank(self) -> int:
        """Of the effects that every model has."""
        return self.solution.within.rank if self.solution.within else 0

    def rank_of(self, fit: Subfit) -> int:
        """With the absorbed effects."""
        return fit.k + self.absorbed_rank

    @property
    def fits_exactly(self) -> bool:
        """Whether the full model leaves nothing to estimate the error variance from."""
        return self.rank_of(self.full) >= self.n or self.full.rss <= self.floor

    def fit(self, subset: Subset) -> Subfit:
        return self.whole.fit(self.space.columns(subset))

    @cached_property
    def full(self) -> Subfit:
        return self.fit(self.space.full)

    @cached_property
    def strongest_first(self) -> list[int]:
        """The terms by a rough forward selection. To skip a strong term ends a branch, and the sooner the better."""
        space, noise = self.space, self.whole.noise
        order = sorted(space.kept)
        residuals, newest = self.whole.r_factor.copy(), space.columns(space.kept)
        while candidates := space.addable(frozenset(order)):
            for column in newest:
                if (size := np.linalg.norm(residuals[:, column])) > noise[column]:
                    direction = residuals[:, column] / size
                    residuals -= np.outer(direction, direction @ residuals)
            sizes = lengths(residuals[:, :-1])
            gains = (residuals[:, -1] @ residuals[:, :-1] / np.where(sizes > noise, sizes, np.inf)) ** 2
            order.append(candidates[int(np.argmax(space.sums_by_term(gains)[candidates]))])
            newest = space.term_columns[order[-1]]
        return order

    def full_variance(self, purpose: str) -> float:
        if self.fits_exactly:
            raise UserError(
                f"{purpose} needs the full model's error variance, but that model fits exactly. "
                f"Use fewer terms, or {option('method', 'subsets')} with {option('criterion', 'bic')}."
            )
        return self.full.rss / (self.n - self.rank_of(self.full))

    def coefficients(self, slopes: Floats) -> Floats:
        """In the user's units, from those on the centred columns."""
        return replace(self.solution.line, slopes=slopes).coefficients

    def coordinate_noise(self, fit: Subfit) -> float:
        """About how far rounding may have moved a row's coordinates in the fit's basis."""
        return coordinate_noise(self.column_lengths, fit.whitener)

    @cached_property
    def column_lengths(self) -> Floats:
        return lengths(self.whole.r_factor[:, :-1])


def reduce_rows(space: ModelSpace, weighting: Weighting) -> Plan[ReducedProblem]:
    """Fit the widest model."""
    return problem_of(space, weighting, (yield from solve_linear(space.model, weighting)))


def problem_of(space: ModelSpace, weighting: Weighting, solution: Solution) -> ReducedProblem:
    """From the widest model's solution."""
    rows = WeightedRows(solution.line, space.model.target, weighting)
    return ReducedProblem(space, rows, Factored(solution.r_factor, solution.column_noise), solution)
