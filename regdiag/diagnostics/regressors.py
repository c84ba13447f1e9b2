"""The regressors, their squares and their cross-products, as well-conditioned columns for auxiliary regressions."""

import math
import operator
from functools import cached_property

import numpy as np
from msgspec import Struct

from regdiag.design.blocks import Block
from regdiag.design.layout import Layout
from regdiag.diagnostics.fitted_model import FittedModel, unit_residuals
from regdiag.engine.plans import Plan, scan
from regdiag.estimation.least_squares import solve
from regdiag.estimation.levels import Split
from regdiag.estimation.linear import before_demeaning
from regdiag.estimation.solution import Solution
from regdiag.numerics.arrays import Bools, Floats, Ints, side_by_side, times


class Regressors(Struct, frozen=True, eq=False, dict=True):
    """The columns that vary, unweighted and without aliased ones. Those with two values become 0 and 1. The rest are
    whitened, which changes neither their span with the constant nor that of their products."""

    solution: Solution
    dense: Ints
    binary: Ints
    exclusive: Ints
    """For each binary column, a number that it shares with those that are never 1 in the same row."""

    @property
    def noise(self) -> float:
        return 4 * self.solution.span_noise

    @cached_property
    def whitener(self) -> Floats:
        """Its first row is for the constant."""
        return self.solution.span_beside_constant(self.dense).whitener[:, 1:] * math.sqrt(self.solution.weight_sum)

    @cached_property
    def partners(self) -> list[slice | Ints]:
        """For each linear column, the earlier ones whose product with it is not known to be zero or a repeat."""
        dense = self.whitener.shape[1]
        others = [np.flatnonzero(self.exclusive[:j] != group) for j, group in enumerate(self.exclusive)]
        return [
            *(slice(j + 1) for j in range(dense)),
            *(np.append(np.arange(dense), dense + places) for places in others),
        ]

    @cached_property
    def uncentred_columns(self) -> Ints:
        """The columns that correspond to the linear ones."""
        return np.append(self.dense[self.solution.span_beside_constant(self.dense).kept[1:]], self.binary)

    @property
    def product_count(self) -> int:
        return sum(partner.stop if isinstance(partner, slice) else len(partner) for partner in self.partners)

    def linear(self, block: Block) -> Floats:
        def build() -> Floats:
            columns = self.solution.basis.columns
            is_run = len(self.dense) and self.dense[-1] - self.dense[0] < len(self.dense)  # a slice needs no copy
            dense = columns(block)[:, slice(self.dense[0], self.dense[-1] + 1) if is_run else self.dense]
            whitened = times(dense, self.whitener[1:])
            whitened += self.whitener[0]
            ones = columns.raw(block)[:, self.binary] == self.solution.spread.high[self.binary]
            return side_by_side(whitened, ones) if len(self.binary) else whitened

        return block.remember(self, build)

    def scaled(self, block: Block, columns: Ints, *, centred: bool) -> Floats:
        """Each column on its own, at a size of about 1."""
        spread = self.solution.spread
        centre = spread.mean[columns] if centred else 0.0
        size = np.maximum(spread.high[columns] - centre, centre - spread.low[columns])
        return np.asarray((self.solution.basis.columns.raw(block)[:, columns] - centre) / size)

    def fill_products(self, products: Floats, linear: Floats) -> Floats:
        filled = 0
        for j, partners in enumerate(self.partners):
            factors = linear[:, partners]
            np.multiply(factors, linear[:, j : j + 1], out=products[:, filled : filled + factors.shape[1]])
            filled += factors.shape[1]
        return products


def regressors(model: FittedModel) -> Plan[Regressors]:
    fit = model.fit
    layout = fit.model.layout if fit.is_linear else None

    def listed() -> Plan[Regressors]:
        return (yield from _classify((yield from before_demeaning(fit)), layout))

    return model.shared("regressors", listed)


def skedastic_regressors(model: FittedModel) -> Plan[Regressors]:
    """z: the skedastic terms where they are given, and else the regressors."""

    def from_terms() -> Plan[Regressors]:
        layout = model.design.variance_layout
        solution = yield from solve(layout, unit_residuals(model.fit), None, intercept=True, split=Split.of(layout))
        return (yield from _classify(solution, layout))

    return model.shared("skedastic", from_terms) if model.design.skedastic else regressors(model)


def _classify(solution: Solution, layout: Layout | None) -> Plan[Regressors]:
    spread, raw = solution.spread, solution.basis.columns.raw
    varies = solution.basis.kept & (spread.low < spread.high)
    groups, levels = np.arange(len(varies)), solution.basis.columns.levels
    is_indicator = np.zeros(len(varies), dtype=bool)
    for term, columns in zip(layout.terms, layout.slices, strict=True) if layout else ():
        if term.is_categorical:
            groups[columns], is_indicator[columns] = columns.start, True

    is_doubtful = varies & ~is_indicator & ~_lies_inside_its_range(solution)

    def has_two_values(block: Block) -> Bools:
        """Most columns give themselves away in their first rows."""
        matrix, answer = levels.split.rest.matrix(block) if levels else raw(block), is_doubtful.copy()
        for rows in (matrix[:8], matrix):
            open_columns = np.flatnonzero(answer)
            values = rows[:, np.searchsorted(levels.split.others, open_columns) if levels else open_columns]
            answer[open_columns] = ((values == spread.low[open_columns]) | (values == spread.high[open_columns])).all(0)
        return answer

    is_binary = is_indicator | (yield from scan(has_two_values, operator.and_)) if is_doubtful.any() else is_indicator
    binary = np.flatnonzero(varies & is_binary)
    return Regressors(solution, np.flatnonzero(varies & ~is_binary), binary, groups[binary])


def _lies_inside_its_range(solution: Solution) -> Bools:
    """Σw(x − low)(high − x) is zero for a column with two values, and the R factor gives it without a pass."""
    spread, shift = solution.spread, solution.basis.columns.shift
    columns = np.pad(solution.r_factor[:, :-1], [(0, 1), (0, 0)])
    above, below = (
        columns - np.outer(solution.ones, spread.low - shift),
        np.outer(solution.ones, spread.high - shift) - columns,
    )
    ranges = (spread.high - spread.low) * math.sqrt(solution.weight_sum)
    return np.asarray((above * below).sum(axis=0) > ranges * (1e-9 * ranges + 16 * solution.column_noise))
