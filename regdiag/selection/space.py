"""The models that a formula's terms can make, and the columns of each."""

from collections.abc import Iterable, Iterator
from typing import TypeAlias

import numpy as np

from regdiag.design.design import Design
from regdiag.design.layout import CodedTerm, lay_out
from regdiag.design.spec import Equation
from regdiag.errors import UserError
from regdiag.language.parser import parse_formula
from regdiag.language.syntax import Dot, walk
from regdiag.language.terms import Terms, label
from regdiag.mentions import option
from regdiag.numerics.arrays import Bools, Floats, Ints
from regdiag.records import replace

Subset: TypeAlias = frozenset[int]
"""Terms, by their places in R's order."""


class ModelSpace:
    """R codes a categorical variable with or without its baseline according to the other terms present. `layout` has
    each term at its widest, so that every model's columns are among its own."""

    def __init__(self, equation: Equation, design: Design, keep: Iterable[int] = ()) -> None:
        self.equation = equation
        self._codebook, model = design.codebook, design.model_of(equation)
        self.labels = [label(term) for term in equation.terms.terms]
        variables = [frozenset(term) for term in equation.terms.terms]
        self.full: Subset = frozenset(range(len(variables)))
        self.needs = [
            frozenset(j for j in range(i) if variables[j] < term) if len(term) > 1 else frozenset()
            for i, term in enumerate(variables)
        ]
        """The lower-order terms without which each term may not enter."""
        self._interactions = frozenset(i for i, needed in enumerate(self.needs) if needed)
        self.kept: Subset = frozenset(j for i in keep for j in (i, *self.needs[i]))
        self.free = sorted(self.full - self.kept)
        in_full = model.layout.terms
        widest = [
            self._coding(i, self.kept, equation.terms.intercept)
            if any(factor.levels for factor in coded.factors) and self.free
            else coded
            for i, coded in enumerate(in_full)
        ]
        self.layout = replace(model.layout, terms=widest)
        self.model = replace(model, layout=self.layout)
        self.recoded = [i for i, coded in enumerate(in_full) if coded.width != widest[i].width]
        self.is_additive = all(self._coding(i, frozenset(), True).width == in_full[i].width for i in self.recoded)
        """Whether the widest codings of a model's terms span just what R's coding of that model spans."""
        self.term_columns = [np.arange(place.start, place.stop) for place in self.layout.slices]
        self._owners = np.repeat(np.arange(len(widest)), [term.width for term in widest])

    def columns(self, subset: Subset) -> Ints:
        """Places in `layout`, rising."""
        intercept = self.layout.intercept
        present = np.zeros(len(self.full), dtype=bool)
        present[list(subset)] = True
        wanted = np.concatenate([np.ones(int(intercept), dtype=bool), present[self._owners]])
        if not self.is_additive:
            for i, coded in zip(sorted(subset), lay_out(self._terms(subset), self._codebook).terms, strict=True):
                wanted[self.term_columns[i]] = np.isin(self.layout.terms[i].names, coded.names)
        return np.flatnonzero(wanted)

    def has_columns(self, chosen: Bools) -> Bools:
        """Model × column, from term × model. It is for an additive space."""
        return np.pad(chosen[self._owners].T, [(0, 0), (int(self.layout.intercept), 0)], constant_values=True)

    def sums_by_term(self, values: Floats) -> Floats:
        """Of one value for each column."""
        return np.asarray(np.bincount(self._owners, values[int(self.layout.intercept) :], len(self.full)), dtype=float)

    def addable(self, subset: Subset) -> list[int]:
        return [i for i in self.free if i not in subset and self.needs[i] <= subset]

    def droppable(self, subset: Subset) -> list[int]:
        return sorted(subset - self.kept.union(*(self.needs[i] for i in self._interactions & subset)))

    def all_subsets(self) -> list[Subset]:
        subsets = [self.kept]
        for i in self.free:
            subsets += [subset | {i} for subset in subsets if self.needs[i] <= subset]
        return subsets

    def nested_subsets(self) -> Iterator[Subset]:
        """The first j terms as typed, or in R's order where that would put an interaction before its parts."""
        place = {term: i for i, term in enumerate(self.equation.terms.terms)}
        typed = [place[term] for term in self.equation.terms.as_typed if place[term] not in self.kept]
        is_sound = all(self.needs[i].isdisjoint(typed[j:]) for j, i in enumerate(typed) if self.needs[i])
        order = typed if is_sound else self.free
        return (self.kept.union(order[:j]) for j in range(len(order) + 1))

    def formula(self, subset: Subset) -> str:
        """A formula that is not open to choice stays as typed, unless it has a '.', whose meaning rests on options."""
        terms, typed = self.equation.terms, self.equation.text
        if subset == self.kept == self.full and not any(
            isinstance(node, Dot) for node in walk(parse_formula(typed)[1])
        ):
            return typed
        parts = [*(self.labels[i] for i in sorted(subset)), *(offset.text for offset in terms.offsets)]
        right_side = " + ".join(parts) + ("" if terms.intercept else " - 1") if parts else str(int(terms.intercept))
        return f"{self.equation.response.text} ~ {right_side}"

    def equation_of(self, subset: Subset) -> Equation:
        return Equation(self.formula(subset), self.equation.response, self._terms(subset))

    def require_fixed_coding(self, purpose: str) -> None:
        if self.recoded:
            cure = "Add its lower-order terms" if self.equation.terms.intercept else "Keep the intercept"
            raise UserError(
                f"{purpose} needs coefficients that mean the same in every model, but the coding of "
                f"{self.labels[self.recoded[0]]} depends on the other terms. {cure}, or "
                f"{option('keep')} the terms before it."
            )

    def _terms(self, subset: Subset) -> Terms:
        chosen = tuple(self.equation.terms.terms[i] for i in sorted(subset))
        return replace(self.equation.terms, terms=chosen, as_typed=chosen)

    def _coding(self, term: int, beside: Subset, intercept: bool) -> CodedTerm:
        earlier = frozenset(i for i in beside if i < term)
        terms = replace(self._terms(earlier | self.needs[term] | {term}), intercept=intercept)
        return lay_out(terms, self._codebook).terms[-1]
