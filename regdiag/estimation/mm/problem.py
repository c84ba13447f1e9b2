"""A linear model in the form that the MM-estimate works on, and the estimate itself."""

from typing import Self

import numpy as np
from msgspec import Struct

from regdiag.design.blocks import Block
from regdiag.design.design import Model
from regdiag.estimation.basis import Weighting, weighted
from regdiag.estimation.levels import Levels, Mapped, Split
from regdiag.estimation.mm.bisquare import EFFICIENCY, root_weights
from regdiag.estimation.regression import RegressionFit
from regdiag.numerics.arrays import EPSILON, Floats, Ints
from regdiag.records import replace


class ResistantProblem(Struct, frozen=True, eq=False):
    """The weighted columns that are not aliased, and the target. They are taken about their medians, since a wild
    value would drag a mean so far that the other rows lost their digits."""

    model: Model
    weighting: Weighting
    kept: Ints
    shift: Floats
    level: float
    n: int
    zero: float
    """A residual no larger than this is rounding noise."""
    levels: Levels | None = None
    """For the short cut of a factor with many levels."""

    def columns(self, block: Block) -> Floats:
        def compute() -> Floats:
            matrix = self.model.layout.matrix(block)
            kept = matrix if len(self.kept) == matrix.shape[1] else matrix[:, self.kept]
            return weighted(kept - self.shift, self.weighting, block)

        return block.remember(self, compute)

    def target(self, block: Block) -> Floats:
        return weighted(self.model.target(block) - self.level, self.weighting, block)

    def residuals(self, slopes: Floats, block: Block) -> Floats:
        if not self.levels:
            return self.target(block) - self.columns(block) @ slopes
        return self.target(block) - weighted(self.by_level(slopes).rows(block), self.weighting, block)

    def by_level(self, matrix: Floats) -> Mapped:
        """The columns times `matrix`, unweighted."""
        assert self.levels
        whole = np.zeros((self.model.layout.width, *matrix.shape[1:]))
        whole[self.kept] = matrix
        return self.levels.mapped(whole)

    def coefficients(self, slopes: Floats) -> Floats:
        """On the model's own columns; NaN where aliased."""
        coefficients = np.full(self.model.layout.width, np.nan)
        coefficients[self.kept] = slopes
        coefficients[0] += self.level - self.shift @ slopes
        return coefficients

    def on(self, rows: Block) -> Self:
        """The same, for these rows alone."""
        return self if len(rows) == self.n else replace(self, n=len(rows))


class MMEstimate(Struct, frozen=True, eq=False):
    """Its coefficients are on the problem's columns."""

    problem: ResistantProblem
    s_coefficients: Floats
    scale: float
    """Zero if over half of the rows lie exactly on the fit."""
    coefficients: Floats

    def residuals(self, block: Block) -> Floats:
        return block.remember((self, "residuals"), lambda: self.problem.residuals(self.coefficients, block))

    def root_weights(self, block: Block) -> Floats:
        """The square root of each row's weight."""
        if not self.scale:
            return np.where(np.abs(self.residuals(block)) <= self.problem.zero, 1.0, 0.0)
        return block.remember(
            (self, "root_weights"), lambda: root_weights(self.residuals(block) / (EFFICIENCY * self.scale))
        )

    def weights(self, block: Block) -> Floats:
        """The bisquare's, times the user's."""
        weights, prior = self.root_weights(block) ** 2, self.problem.weighting
        return weights * prior(block) if prior else weights


def centred_problem(plain: RegressionFit, pilot: Block) -> ResistantProblem:
    """The problem that `plain` solves by least squares."""
    model, kept = plain.model, np.flatnonzero(plain.basis.kept)
    targets, shift, level = model.target(pilot), np.zeros(len(kept)), 0.0
    if model.layout.intercept:
        shift[1:], level = middle(model.layout.matrix(pilot)[:, kept[1:]]), float(middle(targets))
    raw, centred = (_usual_size(plain.weighted(values, pilot)) for values in (targets, targets - level))
    zero = EPSILON * (64 * raw + 4096 * centred) or 1e-150
    levels = plain.basis.columns.levels
    if levels:
        whole_shift = np.zeros(model.layout.width)
        whole_shift[kept] = shift
        levels = _about_medians(levels.split, whole_shift, pilot)
    return ResistantProblem(model, plain.weighting, kept, shift, level, plain.n, zero, levels)


def _about_medians(split: Split, shift: Floats, pilot: Block) -> Levels:
    """The short cut needs only some centre for each level, and a wild value would drag a mean."""
    codes, size = split.factor.codes(pilot), len(split.factor.levels)
    counts = np.bincount(codes, minlength=size)
    middles = np.minimum(np.cumsum(counts) - (counts + 1) // 2, len(codes) - 1)
    rest = split.rest.matrix(pilot) - shift[split.others]
    medians = np.column_stack([column[np.lexsort((column, codes))[middles]] for column in rest.T])
    return Levels(split, shift, split.whole(medians, np.eye(size)[:, 1:] - shift[split.indicators]))


def middle(values: Floats) -> Floats:
    """The upper median of each column, which is quicker to find than the median."""
    return np.asarray(np.partition(values, len(values) // 2, axis=0)[len(values) // 2])


def _usual_size(values: Floats) -> float:
    return float(middle(np.abs(values[values != 0]))) if values.any() else 0.0
