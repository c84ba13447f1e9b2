"""Average marginal effects on the response's scale. Matches Stata's margins, dydx(*), with the rows held fixed."""

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np
from msgspec import Struct

from regdiag.design.blocks import Block
from regdiag.design.codebook import level_name
from regdiag.design.counterfactual import (
    DataColumn,
    Setting,
    UnderSettings,
    column_name,
    column_of,
    source_of,
    uses,
    with_column,
    with_variable,
)
from regdiag.design.layout import Factor, Layout
from regdiag.design.slopes import slope_of, term_slopes
from regdiag.engine.plans import Plan, together, total
from regdiag.estimation.basis import Values, Weighting, row_weights
from regdiag.estimation.regression import RegressionFit
from regdiag.language.syntax import ColumnRef, Node, fields_in
from regdiag.numerics.arrays import Floats, Ints, side_by_side
from regdiag.records import replace
from regdiag.sources.frame import Field

MOST_LEVELS = 50


class Scale(Protocol):
    """The response's mean as a function of the linear predictor, and its first two derivatives."""

    def mean(self, eta: Floats) -> Floats: ...

    def slope(self, eta: Floats) -> Floats: ...

    def curvature(self, eta: Floats) -> Floats: ...


class Margin(NamedTuple):
    """The effects of one column: one for a number, and one for each level of a category but the first."""

    sums: Callable[[Block], Floats]
    """Weighted sums over a block: a row for each effect, with its value and then its gradient in the centred slopes."""
    relative: Values = lambda block: np.empty((len(block), 0))
    """Under a log link: each row's effects as shares of its mean."""


class MarginalEffects(Struct, frozen=True):
    names: Sequence[str]
    values: Floats
    """NaN where an aliased column leaves one open."""
    contrasts: Floats
    """Their gradients in the fit's basis."""
    weight_sum: float = 0.0
    left_out: Sequence[str] = ()
    """Categories with too many levels to list."""
    relative: Values | None = None
    """Under absorbed effects and a link: each row's part in each, as a share of its mean."""
    under: Callable[[Scale], Plan["MarginalEffects"]] | None = None
    """The same effects under another link."""


class Margins(Struct, frozen=True, eq=False):
    """Averages over the rows of what a fit says that a change of one column does."""

    fit: RegressionFit
    layout: Layout
    """The fit's own, or the same columns spelt in other variables."""
    weighting: Weighting
    link: Scale | None = None
    index: Values | None = None
    """What the link takes, if not the linear predictor: the logged response, to carry a model in logs back."""

    def contrasts(self, is_involved: Callable[[Node], object], settings: Sequence[Setting]) -> Margin:
        """From the first setting to each of the others."""
        part, places = self._terms_with(is_involved)
        slopes = self.fit.mean.coefficients[places]
        under_settings = UnderSettings(part, is_involved, settings)

        def straight_sums(block: Block) -> Floats:
            weights, found = self._weights(block), np.zeros((len(settings), 1 + self.layout.width))
            found[:, 1 + places] = [np.dot(weights, free) @ mapping for free, mapping in under_settings(block)]
            found = found[1:] - found[0]
            found[:, 0] = found[:, 1 + places] @ slopes
            return np.asarray(found)

        def sums(block: Block) -> Floats:
            assert self.link
            actual, weights = part.matrix(block), self._weights(block)
            rest = self._eta(block) - actual @ slopes
            found, pulls = np.zeros((len(settings), 1 + self.layout.width)), np.empty((len(settings), len(block)))
            for row, pull, (free, mapping) in zip(found, pulls, under_settings(block), strict=True):
                eta = rest + np.dot(free, mapping @ slopes)
                np.multiply(weights, self.link.slope(eta), out=pull)
                row[0], row[1 + places] = np.dot(weights, self.link.mean(eta)), np.dot(pull, free) @ mapping
            found[:, 1:] += self._through_the_index(pulls, block)
            found[:, 1 + places] -= np.dot(pulls, actual)
            return np.asarray(found[1:] - found[0])

        def relative(block: Block) -> Floats:
            actual = part.matrix(block) @ slopes
            changes = [np.dot(free, mapping @ slopes) - actual for free, mapping in under_settings(block)]
            ratios = np.exp(np.column_stack(changes))
            return np.asarray(ratios[:, 1:] - ratios[:, :1])

        return Margin(sums if self.link else straight_sums, relative)

    def slope(self, column: DataColumn, is_involved: Callable[[Node], object] | None = None) -> Margin:
        """Through all the terms that use the column, unless some are chosen."""
        part, places = self._terms_with(is_involved or uses(column))
        slopes = self.fit.mean.coefficients[places]
        offsets = list(filter(uses(column), self.fit.model.equation.terms.offsets))

        def moves(field: Field) -> bool:
            return column_of(field) == column

        def link_derivatives(block: Block) -> tuple[Floats, Floats]:
            weights = self._weights(block)
            if not self.link:
                return weights, weights * 0
            return weights * self.link.slope(self._eta(block)), weights * self.link.curvature(self._eta(block))

        def for_unit_slope(block: Block) -> tuple[float, Floats]:
            first, second = link_derivatives(block)
            return first.sum(), self._through_the_index(second, block)

        def plain_sums(block: Block) -> Floats:
            """Where the column is a term by itself and in no other, all such columns share the work."""
            first, second = block.remember((self, "unit slope"), partial(for_unit_slope, block))
            found = np.append(first, second) * slopes[0]
            found[1 + places] += first
            return np.asarray(found[None])

        def derivatives(block: Block) -> tuple[Floats, Floats]:
            """Of the columns, and of the linear predictor."""
            with np.errstate(all="ignore"):  # a root has no slope at zero, and then the effect is undefined
                columns = side_by_side(*(term_slopes(term, moves, block) for term in part.terms))
                return columns, np.dot(columns, slopes) + sum(slope_of(offset, moves, block) for offset in offsets)

        def sums(block: Block) -> Floats:
            first, second = block.remember((self, "derivatives"), partial(link_derivatives, block))
            columns, along = derivatives(block)
            with np.errstate(all="ignore"):
                gradient = self._through_the_index(second * along, block)
                gradient[places] += first @ columns
                return np.append(first @ along, gradient)[None]

        variables = [variable for term in part.terms for variable in term.variables]
        is_plain = len(variables) == 1 and isinstance(variables[0], ColumnRef) and not offsets
        return Margin(plain_sums if is_plain else sums, lambda block: derivatives(block)[1])

    def of_every_column(self, further: Sequence[Factor] = ()) -> Plan[MarginalEffects]:
        """Derivatives for a number, and changes from the baseline for a category or a 0/1 column."""
        in_terms = {factor.variable.text: factor for term in self.layout.terms for factor in term.factors}
        factors = [*in_terms.values(), *further]
        sources = {column for factor in factors if factor.levels and (column := source_of(factor.variable))}
        numbers = fields_in(*(factor.variable for factor in factors if not factor.levels))
        wide = _beyond_zero_and_one(self.fit) if self.fit.link else set()
        unsure = [field for field in numbers if field not in wide]
        others = (yield from total(partial(_count_others, unsure))) if unsure else ()
        counts = dict.fromkeys(numbers, 1.0) | dict(zip(unsure, others, strict=True))
        is_binary = {column_of(field) for field, count in counts.items() if count == 0} - sources
        is_number = {column_of(field) for field, count in counts.items() if count > 0} - sources

        found: dict[Any, tuple[list[str], Margin]] = {}
        left_out = []
        for factor in factors:
            if len(factor.levels) > MOST_LEVELS:
                left_out.append(factor.variable.text)
            elif factor.levels:
                found.setdefault(source_of(factor.variable) or factor.variable, _of_category(self, factor))
            else:
                for column in map(column_of, fields_in(factor.variable)):
                    if column in is_binary:
                        settings = [partial(with_column, column, level) for level in (0.0, 1.0)]
                        found.setdefault(column, ([column_name(column)], self.contrasts(uses(column), settings)))
                    elif column in is_number:
                        found.setdefault(column, ([column_name(column)], self.slope(column)))
        names = [name for names, _ in found.values() for name in names]
        effects = yield from self.averages(names, [margin for _, margin in found.values()])
        return replace(effects, left_out=left_out)

    def averages(self, names: Sequence[str], margins: Sequence[Margin]) -> Plan[MarginalEffects]:
        """`names` has one for each effect."""
        basis = self.fit.basis
        if not margins:
            return MarginalEffects([], np.empty(0), np.empty((0, basis.rank)))
        sums, weight = yield from together(
            total(lambda block: np.vstack([margin.sums(block) for margin in margins])),
            total(lambda block: self._weights(block).sum()),
        )
        sums = np.where(np.isfinite(sums), sums, np.nan)  # a root has no slope at zero
        values, gradients = sums[:, 0] / weight, sums[:, 1:] / weight
        # How large each gradient's product with each alias would be if nothing cancelled.
        reach = np.abs(gradients) @ np.abs(basis.aliases)
        reach += np.outer(np.linalg.norm(gradients @ basis.whitener, axis=1), basis.alias_lengths)
        is_open = np.count_nonzero(np.abs(gradients @ basis.aliases) > 1e-7 * reach, axis=1) > 0
        # A column that enters only through steps has no derivative to report.
        moves = np.count_nonzero(gradients, axis=1) > 0

        def relative(block: Block) -> Floats:
            return side_by_side(*(margin.relative(block) for margin in margins))[:, moves]

        return MarginalEffects(
            [name for name, is_kept in zip(names, moves, strict=True) if is_kept],
            np.where(is_open, np.nan, values)[moves],
            np.where(is_open[:, None], np.nan, gradients @ basis.whitener)[moves],
            float(weight),
            relative=relative if self.fit.within and self.link and not self.index else None,
        )

    def _weights(self, block: Block) -> Floats:
        return row_weights(self.weighting, block)

    def _eta(self, block: Block) -> Floats:
        return (self.index or self.fit.linear_predictor)(block)

    def _through_the_index(self, pulls: Floats, block: Block) -> Floats:
        """The part of a gradient that comes from each row's place on the link, which every coefficient moves."""
        if self.link and not self.index:
            return self.fit.basis.columns.summed(pulls, block)
        return np.zeros(self.layout.width)

    def _terms_with(self, is_involved: Callable[[Node], object]) -> tuple[Layout, Ints]:
        """Those terms, and where their columns stand in the model."""
        layout = self.layout
        chosen = [j for j, term in enumerate(layout.terms) if any(map(is_involved, term.variables))]
        places = np.concatenate([np.arange(layout.width)[layout.slices[j]] for j in chosen])
        return replace(layout, intercept=False, terms=[layout.terms[j] for j in chosen]), places


def is_straight(layout: Layout) -> bool:
    """Whether no column enters through a curve of several columns, an interaction, or more than one term."""
    columns = [column_of(field) for term in layout.terms for field in fields_in(*term.variables)]
    is_lone = all(len(term.factors) == 1 and (term.is_categorical or term.width == 1) for term in layout.terms)
    return is_lone and len(set(columns)) == len(columns)


def marginal_effects(fit: RegressionFit, weighting: Weighting, link: Scale | None = None) -> Plan[MarginalEffects]:
    """Of every column of a model that is linear, or linear inside a link."""
    margins = Margins(fit, fit.model.layout, weighting, link or fit.link)
    return replace((yield from margins.of_every_column()), under=partial(marginal_effects, fit, weighting))


def _of_category(margins: Margins, factor: Factor) -> tuple[list[str], Margin]:
    variable, column = factor.variable, source_of(factor.variable)
    names = [f"{variable.text}[{level_name(level)}]" for level in factor.levels[1:]]
    if column:
        return names, margins.contrasts(uses(column), [partial(with_column, column, level) for level in factor.levels])
    settings = [partial(with_variable, variable, level) for level in factor.levels]
    return names, margins.contrasts(partial(operator.eq, variable), settings)


def _beyond_zero_and_one(fit: RegressionFit) -> set[Field]:
    """The columns whose range shows that they are not 0/1, in a fit that has the extent of its plain regressors."""
    layout, spread = fit.model.layout, fit.spread
    return {
        variable.field
        for term, place in zip(layout.terms, layout.slices, strict=True)
        if len(term.variables) == 1 and isinstance(variable := term.variables[0], ColumnRef)
        if spread.low[place.start] < 0 or spread.high[place.start] > 1
    }


def _count_others(fields: Sequence[Field], block: Block) -> Floats:
    """Of each column, the values other than 0 and 1. It is NaN for text."""
    columns = (block.frame.columns[field] for field in fields)
    return np.array([np.count_nonzero((x != 0) & (x != 1)) if isinstance(x, np.ndarray) else np.nan for x in columns])
