"""The effects that the user will report."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Self

import numpy as np
from msgspec import Struct

from regdiag.design.blocks import Block
from regdiag.design.codebook import Level, level_name
from regdiag.design.counterfactual import DataColumn, column_of
from regdiag.design.layout import Layout
from regdiag.errors import UserError
from regdiag.estimation.aliasing import undetermined, undetermined_sentence
from regdiag.estimation.marginal import MOST_LEVELS
from regdiag.estimation.regression import RegressionFit
from regdiag.formatting import listing, quoted
from regdiag.language.syntax import ColumnRef, Node, walk
from regdiag.mentions import option
from regdiag.numerics.arrays import Bools
from regdiag.records import replace
from regdiag.verdicts.variables import Key, Variable, columns_in, find_derived, variables_of


class Effect(Struct, frozen=True):
    name: str
    variable: Node | None = None
    """Whose average slope or contrast it is. Otherwise it is the coefficient of this name."""
    levels: tuple[Level, Level] | None = None
    """Of a contrast: from the first to the second."""
    columns: frozenset[DataColumn] = frozenset()
    """A term that is built on one of these describes the effect, and cannot confound it."""
    at: tuple[Node, float] | None = None
    """A discontinuity's running variable and cut. Both groups are seen only there, so the contrast is taken there."""


class Question(Struct, frozen=True):
    effects: Sequence[Effect]
    has_focus: bool
    """Otherwise every regressor is in focus, and predictions matter too."""
    derived: Mapping[Key, Node]
    """The columns that are functions of others."""

    @property
    def names(self) -> list[str]:
        return [effect.name for effect in self.effects]

    def involving(self, columns: frozenset[DataColumn]) -> Bools:
        return np.array([bool(effect.columns & columns) for effect in self.effects], dtype=bool)

    def put_to(self, layout: Layout) -> Self:
        """For a changed model, in which a derived column stands alone if its parts are gone."""
        kept = set(map(column_of, layout.fields))
        return replace(self, derived={key: node for key, node in self.derived.items() if columns_in(node) <= kept})

    def is_about(self, variable: Node) -> bool:
        return bool(self.involving(columns_in(variable)).any())

    def is_control(self, variable: Node) -> bool:
        return self.has_focus and not self.is_about(variable)


def question_of(fit: RegressionFit, block: Block, focus: Sequence[str]) -> Question:
    """`block` has some of the fit's rows."""
    layout = fit.model.layout
    if not fit.is_linear and not set(fit.names) <= set(layout.names):
        derived, variables = {}, []
    else:
        derived = find_derived(layout, block)
        variables = variables_of(layout, block, derived)
    if focus:
        effects = [effect for typed in focus for effect in _named(typed, fit, variables)]
        if aliased := [effect.name for effect in effects if effect.name in fit.aliased]:
            raise UserError(f"{option('focus')} names {aliased[0]}, which the other terms explain exactly.")
        names = [effect.name for effect in effects]
        if lost := {name: other for name, other in undetermined(fit).items() if name in names}:
            raise UserError(f"{undetermined_sentence(lost)} Only a model without one of the two can estimate it.")
    else:
        few = [variable for variable in variables if len(variable.levels) <= MOST_LEVELS]
        effects = [effect for variable in few for effect in _estimable_effects(variable, fit, variables)]
        unknown = {*fit.aliased, *fit.fixed, *undetermined(fit)}
        estimated = [effect for effect in effects if effect.name not in unknown]
        effects = estimated or [Effect(name) for name in fit.names[:MOST_LEVELS] if name not in fit.aliased]
    effects = [_at_any_cut(effect, variables, fit) for effect in effects]
    return Question(list({effect.name: effect for effect in effects}.values()), bool(focus), derived)


def _at_any_cut(effect: Effect, variables: Sequence[Variable], fit: RegressionFit) -> Effect:
    """For two groups that another regressor decides, if they have their own slopes on it, or it is their sign."""
    own = next((variable for variable in variables if variable.node is effect.variable), None)
    if not (own and own.distinct == 2 and (effect.levels or np.ptp(own.values) == 1)):
        return effect
    low, high = float(own.values.min()), float(own.values.max())
    for running in variables:
        cut = running.cut_between(own.values == high)
        has_own_slopes = not set(map(id, own.terms)).isdisjoint(map(id, running.terms))
        if cut is not None and (has_own_slopes or (cut == 0 and not fit.link)):
            return replace(effect, levels=effect.levels or (low, high), at=(running.node, cut))
    return effect


def _estimable_effects(variable: Variable, fit: RegressionFit, variables: Sequence[Variable]) -> Iterable[Effect]:
    """Where absorbed effects hold a variable's own term, as with treated:after, only its products can be reported."""
    if fit.model.effects and {name for term in variable.own_terms for name in term.names} <= set(fit.aliased):
        return [_coefficient(name, variables) for term in variable.terms for name in term.names]
    return _effects_of(variable)


def _coefficient(name: str, variables: Sequence[Variable]) -> Effect:
    """A column that is the product of two others is built on all three."""
    nodes = [node for v in variables for term in v.terms if name in term.names for node in (v.node, *term.variables)]
    return Effect(name, columns=frozenset().union(*map(columns_in, nodes)))


def _effects_of(variable: Variable) -> Iterator[Effect]:
    node, columns = variable.node, columns_in(variable.node)
    for level in variable.levels[1:]:
        yield Effect(f"{node.text}[{level_name(level)}]", node, (variable.levels[0], level), columns)
    if not variable.levels:
        is_indicator = variable.distinct == 2 and np.isin(variable.values, (0, 1)).all()
        yield Effect(node.text, node, (0.0, 1.0) if is_indicator else None, columns)


def _named(typed: str, fit: RegressionFit, variables: Sequence[Variable]) -> list[Effect]:
    """A variable comes before a coefficient of the same name, which beside its square is only the slope at zero."""

    def is_meant(name: str) -> bool:
        return sorted("".join(name.split()).replace("`", "").split(":")) == wanted

    wanted = sorted("".join(typed.split()).replace("`", "").split(":"))
    for variable in variables:
        effects = list(_effects_of(variable))
        is_its_curve = len(variable.own_terms) == 1 and is_meant(variable.own_terms[0].label)
        if chosen := [effect for effect in effects if is_meant(variable.text) or is_its_curve or is_meant(effect.name)]:
            return chosen
    terms = fit.model.layout.terms if variables else []
    names = [name for term in terms if is_meant(term.label) for name in term.names] or list(filter(is_meant, fit.names))
    if names:
        return [_coefficient(name, variables) for name in names]
    for variable in variables:  # a column that enters through a function, such as its log
        columns = [node for node in walk(variable.node) if isinstance(node, ColumnRef) and is_meant(node.text)]
        if columns and len(columns_in(variable.node)) == 1:
            return (
                list(_effects_of(variable))
                if variable.levels
                else [Effect(columns[0].text, columns[0], None, columns_in(columns[0]))]
            )
    known = listing([term.label for term in terms] or fit.names, limit=30)
    raise UserError(f"{option('focus')}: the model has no term {quoted(typed)}. It has {known}.")
