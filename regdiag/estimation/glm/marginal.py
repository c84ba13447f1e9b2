"""Average marginal effects on the response's scale. Matches Stata's margins, dydx(*), with the rows held fixed."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from regdiag.design.blocks import Block
from regdiag.design.codebook import level_name
from regdiag.design.counterfactual import (
    DataColumn,
    column_name,
    column_of,
    source_of,
    uses,
    with_column,
    with_variable,
)
from regdiag.design.layout import CodedTerm, Factor, Layout
from regdiag.design.slopes import slope_of, term_slopes
from regdiag.engine.plans import Plan, total
from regdiag.estimation.basis import Values
from regdiag.estimation.glm.fitting import GlmFit
from regdiag.language.syntax import ColumnRef, Node, fields_in
from regdiag.numerics.arrays import Floats, Ints, side_by_side
from regdiag.sources.frame import Field

MOST_LEVELS = 50

_Change: TypeAlias = Callable[[Block], Block]
_Sums: TypeAlias = Callable[[Block], Floats]
"""Weighted sums over a block: a row for each effect, with its value and then its gradient in the centred slopes."""


class _Effect(NamedTuple):
    sums: _Sums
    relative: Values
    """Under a log link: each row's effects as shares of its mean."""


@dataclass(frozen=True)
class MarginalEffects:
    names: Sequence[str]
    values: Floats
    """NaN where an aliased column leaves one open."""
    contrasts: Floats
    """Their gradients in the fit's basis."""
    left_out: Sequence[str]
    """Categories with too many levels to list."""
    relative: Values | None = None
    """Under absorbed effects: each row's part in each, as a share of its mean."""


def marginal_effects(fit: GlmFit) -> Plan[MarginalEffects]:
    """Derivatives for a number, and changes from the baseline for a category or a 0/1 column."""
    layout = fit.model.layout
    factors = list({each.variable.text: each for term in layout.terms for each in term.factors}.values())
    sources = {column: each for each in factors if each.levels and (column := source_of(each.variable))}
    numbers = fields_in(*(each.variable for each in factors if not each.levels))
    others = yield from total(partial(_count_others, numbers))
    is_binary = {column_of(field) for field, count in zip(numbers, others, strict=True) if count == 0}
    is_number = {column_of(field) for field, count in zip(numbers, others, strict=True) if count > 0}
    effects: dict[Any, tuple[list[str], _Effect]] = {}
    left_out = []
    for factor in factors:
        if factor.levels and len(factor.levels) > MOST_LEVELS:
            left_out.append(factor.variable.text)
        elif factor.levels:
            effects.setdefault(source_of(factor.variable) or factor.variable, _of_category(fit, factor))
        else:
            for column in map(column_of, fields_in(factor.variable)):
                if column in is_binary and column not in sources:
                    changes = [partial(with_column, column, level) for level in (0.0, 1.0)]
                    effects.setdefault(column, ([column_name(column)], _changes(fit, uses(column), changes)))
                elif column in is_number and column not in sources:
                    effects.setdefault(column, ([column_name(column)], _derivative(fit, column)))
    names = [name for effect in effects.values() for name in effect[0]]
    parts = [effect[1] for effect in effects.values()]
    if not parts:
        return MarginalEffects([], np.empty(0), np.empty((0, fit.basis.rank)), left_out)
    sums = yield from total(lambda block: np.vstack([each.sums(block) for each in parts]))
    means = sums / fit.likelihood.weight_sum
    # A column that enters only through steps has no derivative to report.
    moves = np.count_nonzero(means[:, 1:], axis=1) > 0
    values, gradients, aliases = means[moves, 0], means[moves, 1:], fit.basis.aliases
    is_open = np.count_nonzero(np.abs(gradients @ aliases) > 1e-7 * _reach(fit, gradients), axis=1) > 0
    contrasts = np.where(is_open[:, None], np.nan, gradients @ fit.basis.whitener)
    kept = [name for name, is_kept in zip(names, moves, strict=True) if is_kept]

    def relative(block: Block) -> Floats:
        return side_by_side(*(each.relative(block) for each in parts))[:, moves]

    return MarginalEffects(
        kept, np.where(is_open, np.nan, values), contrasts, left_out, relative if fit.within else None
    )


def _reach(fit: GlmFit, gradients: Floats) -> Floats:
    """How large each gradient's product with each alias would be if nothing cancelled."""
    usual = np.outer(np.linalg.norm(gradients @ fit.basis.whitener, axis=1), fit.basis.alias_lengths)
    return np.asarray(np.abs(gradients) @ np.abs(fit.basis.aliases) + usual)


def _of_category(fit: GlmFit, factor: Factor) -> tuple[list[str], _Effect]:
    variable, column = factor.variable, source_of(factor.variable)
    names = [f"{variable.text}[{level_name(level)}]" for level in factor.levels[1:]]
    if column:
        return names, _changes(fit, uses(column), [partial(with_column, column, each) for each in factor.levels])
    return names, _changes(
        fit, partial(operator.eq, variable), [partial(with_variable, variable, each) for each in factor.levels]
    )


def _changes(fit: GlmFit, is_involved: Callable[[Node], object], changes: Sequence[_Change]) -> _Effect:
    """From the first setting to each of the others."""
    part, places = _terms_with(fit, is_involved)
    family, slopes = fit.likelihood.family, fit.solution.line.slopes[places]
    variables = [variable for term in part.terms for variable in term.variables]
    is_same_in_all_rows = len(set(variables)) == 1 and len(fields_in(*variables)) == 1

    def sums(block: Block) -> Floats:
        centred, actual = fit.basis.columns(block), part.matrix(block)
        rest = fit.linear_predictor(block) - actual @ slopes
        rows = Block(block.frame[:1], block.positions[:1], block.learnt) if is_same_in_all_rows else block
        found = np.empty((len(changes), 1 + centred.shape[1]))
        for row, change in zip(found, changes, strict=True):
            columns = part.matrix(change(rows))
            eta = rest + columns @ slopes
            pulls = fit.likelihood.weighted(family.slope(eta), block)
            row[0], row[1:] = fit.likelihood.weighted(family.mean(eta), block).sum(), pulls @ centred
            row[1 + places] += (pulls.sum() * columns[0] if len(columns) == 1 else pulls @ columns) - pulls @ actual
        return np.asarray(found[1:] - found[0])

    def relative(block: Block) -> Floats:
        actual = part.matrix(block) @ slopes
        ratios = np.exp(np.column_stack([part.matrix(change(block)) @ slopes - actual for change in changes]))
        return np.asarray(ratios[:, 1:] - ratios[:, :1])

    return _Effect(sums, relative)


def _derivative(fit: GlmFit, column: DataColumn) -> _Effect:
    part, places = _terms_with(fit, uses(column))
    likelihood, slopes = fit.likelihood, fit.solution.line.slopes[places]
    offsets = list(filter(uses(column), fit.model.equation.terms.offsets))

    def moves(field: Field) -> bool:
        return column_of(field) == column

    def mean_derivatives(block: Block) -> tuple[Floats, ...]:
        eta, family = fit.linear_predictor(block), likelihood.family
        return tuple(likelihood.weighted(each(eta), block) for each in (family.slope, family.curvature))

    def for_unit_slope(block: Block) -> tuple[float, Floats]:
        first, second = mean_derivatives(block)
        return first.sum(), second @ fit.basis.columns(block)

    def plain_sums(block: Block) -> Floats:
        """Where the column is a term by itself and in no other, all such columns share the work."""
        first, second = block.remember((fit, "unit slope"), partial(for_unit_slope, block))
        found = np.append(first, second) * slopes[0]
        found[1 + places] += first
        return np.asarray(found[None])

    def derivatives(block: Block) -> tuple[Floats, Floats]:
        """Of the columns, and of the linear predictor."""
        with np.errstate(all="ignore"):  # a root has no slope at zero, and then the effect is undefined
            columns = side_by_side(*(term_slopes(term, moves, block) for term in part.terms))
            return columns, np.dot(columns, slopes) + sum(slope_of(offset, moves, block) for offset in offsets)

    def sums(block: Block) -> Floats:
        first, second = block.remember((fit, "derivatives"), partial(mean_derivatives, block))
        columns, along = derivatives(block)
        with np.errstate(all="ignore"):
            gradient = (second * along) @ fit.basis.columns(block)
            gradient[places] += first @ columns
            return np.append(first @ along, gradient)[None]

    variables = [variable for term in part.terms for variable in term.variables]
    is_plain = len(variables) == 1 and isinstance(variables[0], ColumnRef) and not offsets
    return _Effect(plain_sums if is_plain else sums, lambda block: derivatives(block)[1])


def _terms_with(fit: GlmFit, is_involved: Callable[[Node], object]) -> tuple[Layout, Ints]:
    """Those terms, and where their columns stand in the model."""
    layout = fit.model.layout
    chosen: list[tuple[CodedTerm, slice]] = [
        (term, at)
        for term, at in zip(layout.terms, layout.slices, strict=True)
        if any(is_involved(variable) for variable in term.variables)
    ]
    places = np.concatenate([np.arange(at.start, at.stop) for _, at in chosen])
    return replace(layout, intercept=False, terms=[term for term, _ in chosen]), places


def _count_others(fields: Sequence[Field], block: Block) -> Floats:
    """Of each column, the values other than 0 and 1. It is NaN for text."""
    columns = (block.frame.columns[field] for field in fields)
    return np.array([np.count_nonzero((x != 0) & (x != 1)) if isinstance(x, np.ndarray) else np.nan for x in columns])
