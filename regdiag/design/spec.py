"""A model's specification: as it is typed, and once it is tied to the columns of one table."""

from functools import cached_property
from typing import NamedTuple

from msgspec import Struct

from regdiag.design.instruments import Instruments
from regdiag.language.syntax import (
    ColumnRef,
    Node,
    fields_in,
    tie_breakers,
)
from regdiag.language.terms import Term, Terms
from regdiag.sources.frame import PERIOD, Field, Role
from regdiag.traits import LEAST_SQUARES_TRAITS, Trait


class PanelNames(NamedTuple):
    """The columns that say whose row it is, and of when."""

    unit: str | None = None
    time: str | None = None
    clusters: tuple[str, ...] = ()


class ModelText(Struct, frozen=True):
    """Everything typed that names a column."""

    formula: str
    parameters: tuple[str, ...] = ()
    """If there are any, the formula's right side is an expression in them."""
    where: str | None = None
    time: str | None = None
    id: str | None = None
    weights: str | None = None
    clusters: tuple[str, ...] = ()
    folds: str | None = None
    on: str | None = None
    skedastic: str | None = None
    added: str | None = None
    candidates: tuple[str, ...] = ()
    day_order: str | None = None
    folds_case: bool = False
    unit: str | None = None
    absorb: str | None = None
    policy: str | None = None
    """The term whose treated rows are imputed from the others."""
    instrument: str | None = None
    strata: str | None = None
    random: str | None = None
    event: str | None = None
    trials: str | None = None
    traits: frozenset[Trait] = LEAST_SQUARES_TRAITS
    """Of the estimator."""

    def has(self, trait: Trait) -> bool:
        return trait in self.traits

    @property
    def is_binary(self) -> bool:
        """Whether each row's response may be a yes or a no, and so a label."""
        return self.has(Trait.BINARY) and self.trials is None


class Equation(Struct, frozen=True):
    text: str
    response: Node
    terms: Terms
    mean: Node | None = None
    """The right side of a free-form nonlinear model, which has no terms."""

    @property
    def predictors(self) -> list[Node]:
        return [*self.terms.variables, *self.terms.offsets, *filter(None, [self.mean])]

    @property
    def has_lagged_response(self) -> bool:
        responses = {field.name for field in fields_in(self.response)}
        return any(field.lag and field.name in responses for field in fields_in(*self.predictors))


class ModelSpec(Struct, frozen=True, dict=True):
    """The parsed model, with each name bound to a column."""

    model_text: ModelText
    dot: tuple[str, ...]
    equation: Equation
    candidates: tuple[Equation, ...]
    skedastic: Terms | None
    enlarged: Terms | None
    """The formula's terms together with the added ones."""
    where: Node | None
    weights: ColumnRef | None
    on: Node | None
    instruments: Instruments | None = None
    absorbed_terms: tuple[Term, ...] = ()
    absorbed_slopes: tuple[tuple[Node, ...], ...] = ()
    """For each absorbed term, what its levels have slopes on."""

    @property
    def time(self) -> Field | None:
        return None if self.model_text.time is None else Field(self.model_text.time, Role.TIME)

    @property
    def dates(self) -> Field | None:
        """The times on their own calendar and clock, to compare with a date that the user types."""
        return None if self.model_text.time is None else Field(self.model_text.time, Role.DATE)

    @property
    def period(self) -> Field | None:
        """The column behind trend(), which the design counts. It is among `all_fields` only if trend() is used."""
        return None if self.model_text.time is None else PERIOD

    @property
    def unit(self) -> Field | None:
        return None if self.model_text.unit is None else Field(self.model_text.unit, Role.GROUP)

    @property
    def absorbed(self) -> list[tuple[Field, ...]]:
        """The columns of each term of fixed effects."""
        return [tuple(fields_in(*term)) for term in self.absorbed_terms]

    @property
    def slope_variables(self) -> list[Node]:
        return [variable for slopes in self.absorbed_slopes for variable in slopes]

    @property
    def endogenous(self) -> tuple[Term, ...]:
        return self.instruments.endogenous if self.instruments else ()

    @property
    def responses(self) -> list[Node]:
        return [equation.response for equation in (self.equation, *self.candidates)]

    @property
    def clusters(self) -> list[Field]:
        return [Field(name, Role.GROUP) for name in self.model_text.clusters]

    @property
    def strata(self) -> Field | None:
        return None if self.model_text.strata is None else Field(self.model_text.strata, Role.GROUP)

    @property
    def random(self) -> Field | None:
        """The column whose levels have random intercepts."""
        return None if self.model_text.random is None else Field(self.model_text.random, Role.GROUP)

    @property
    def trials(self) -> Node | None:
        """If there are any, the response is the share of them that succeed."""
        return None if self.model_text.trials is None else self.equation.response.children[1]

    @property
    def folds(self) -> Field | None:
        return None if self.model_text.folds is None else Field(self.model_text.folds, Role.GROUP)

    @property
    def labels(self) -> list[Field]:
        """The first one names the rows."""
        return [
            Field(name, Role.LABEL)
            for name in dict.fromkeys([self.model_text.id, self.model_text.time])
            if name is not None
        ]

    @cached_property
    def term_lists(self) -> list[Terms]:
        equations = (self.equation, *self.candidates)
        others = [self.skedastic, self.enlarged, self.instruments.terms if self.instruments else None]
        return [*(equation.terms for equation in equations), *filter(None, others)]

    @cached_property
    def variables(self) -> list[Node]:
        """What may have levels: the parts of terms, and a yes-or-no response. Each spelling of one is listed."""
        found = [variable for terms in self.term_lists for variable in terms.variables]
        return list(
            {node.text: node for node in (found + self.responses if self.model_text.is_binary else found)}.values()
        )

    @cached_property
    def numbers(self) -> list[Node]:
        """The other expressions, each of which is one column of numbers."""
        responses = [] if self.model_text.is_binary else self.responses
        offsets = [offset for terms in self.term_lists for offset in terms.offsets]
        return [*responses, *offsets, *self.slope_variables, *filter(None, [self.on, self.weights])]

    @cached_property
    def expressions(self) -> list[Node]:
        return [*self.numbers, *self.variables, *filter(None, [self.equation.mean])]

    @cached_property
    def used_fields(self) -> list[Field]:
        """A row that lacks any of these is dropped."""
        effects = [field for term in self.absorbed for field in term]
        roles = [*self.clusters, *effects, *filter(None, [self.time, self.folds, self.unit, self.strata, self.random])]
        return list(dict.fromkeys([*fields_in(*self.expressions), *roles]))

    @cached_property
    def all_fields(self) -> list[Field]:
        where = [*filter(None, [self.where])]
        filtering = [*fields_in(*where), *tie_breakers(*where, *self.expressions)]
        return list(dict.fromkeys([*self.used_fields, *filtering, *self.labels, *filter(None, [self.dates])]))
