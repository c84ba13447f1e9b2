"""A spec with its codebook: all that it takes to turn rows into numbers, now or from a saved fit."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
from msgspec import Struct

from regdiag.design.blocks import Block
from regdiag.design.codebook import Codebook
from regdiag.design.effects import EffectLevels
from regdiag.design.layout import CodedTerm, Factor, Layout, lay_out
from regdiag.design.parsed_formula import ParsedFormula
from regdiag.design.spec import Equation, ModelSpec, ModelText
from regdiag.language.missing import columns_of_mean
from regdiag.language.terms import Term, Terms
from regdiag.numerics.arrays import Floats
from regdiag.records import replace
from regdiag.sources.frame import TIME_ROLES, ColumnType, Field, Kind, Role
from regdiag.traits import LEAST_SQUARES_TRAITS, Trait


class Model(Struct, frozen=True, eq=False):
    """One formula's numbers."""

    equation: Equation
    layout: Layout
    outcomes: Factor | None = None
    """Of a yes-or-no response that is not given as numbers. The second level is the event."""
    endogenous: Sequence[Term] = ()
    outside: Layout | None = None
    """The instruments that are not regressors."""
    effects: Sequence[EffectLevels] = ()

    def response(self, block: Block) -> Floats:
        if self.outcomes:
            codes = self.outcomes.codes(block)
            return np.where(codes < 0, np.nan, codes)
        return np.asarray(block.values(self.equation.response))

    def offset(self, block: Block) -> Floats | float:
        return sum((block.values(offset) for offset in self.equation.terms.offsets), 0.0)

    def target(self, block: Block) -> Floats:
        """What the regressors are to explain: the response less any offset."""
        return self.response(block) - self.offset(block) if self.equation.terms.offsets else self.response(block)


class Design(Struct, frozen=True, eq=False, dict=True):
    spec: ModelSpec
    codebook: Codebook
    effects: Sequence[EffectLevels] = ()

    @cached_property
    def model(self) -> Model:
        return self.model_of(self.spec.equation)

    @cached_property
    def regressors(self) -> Layout:
        """The model's columns; for a free-form mean, which has no terms, the numeric columns that it reads."""
        mean = self.spec.equation.mean
        if mean is None:
            return self.model.layout
        numeric = [
            node for column, node in columns_of_mean(mean).items() if column.field.role in (Role.NUMBER, *TIME_ROLES)
        ]
        return Layout(True, [CodedTerm((node,), [Factor(node, (), [""])]) for node in numeric])

    @cached_property
    def skedastic(self) -> Layout | None:
        return lay_out(self.spec.skedastic, self.codebook) if self.spec.skedastic else None

    @cached_property
    def enlarged(self) -> Layout | None:
        return self._beside_effects(self.spec.enlarged) if self.spec.enlarged else None

    def model_of(self, equation: Equation) -> Model:
        levels = self.codebook.levels.get(equation.response.text) if self.spec.model_text.is_binary else None
        outcomes = Factor(equation.response, levels, [""]) if levels else None
        outside = None
        if instruments := self.spec.instruments:
            every = lay_out(instruments.terms, self.codebook)
            outside = replace(every, intercept=False, terms=every.terms[-len(instruments.outside) :])
        layout = self._beside_effects(equation.terms)
        return Model(equation, layout, outcomes, self.spec.endogenous, outside, self.effects)

    @property
    def variance_layout(self) -> Layout:
        """A constant, and the terms on which the variance may depend."""
        return Layout(True, (self.skedastic or self.regressors).terms)

    def _beside_effects(self, terms: Terms) -> Layout:
        """Absorbed effects span the constant, so terms are coded as beside an intercept, but without its column."""
        layout = lay_out(terms, self.codebook)
        return replace(layout, intercept=False) if self.spec.absorbed else layout

    def to_json(self) -> dict[str, Any]:
        """What prediction needs, and so not the filter, clusters or candidates."""
        model_text = self.spec.model_text
        groups = {self.spec.unit, self.spec.random, *(field for term in self.spec.absorbed for field in term)}
        kept = (field for field in self.spec.used_fields if field.role is not Role.GROUP or field in groups)
        columns = dict.fromkeys(field._replace(lag=0) for field in kept)
        used = {field.name for field in columns}
        return {
            **{option: getattr(model_text, option) for option in _SAVED_OPTIONS},
            **{option: getattr(model_text, option) for option in _SAVED_IF_SET if getattr(model_text, option)},
            "parameters": list(model_text.parameters),
            "dot": [name for name in self.spec.dot if name in used],
            "columns": [
                {"name": field.name, "role": field.role.value, "kind": self.codebook.types[field].kind.value}
                for field in columns
            ],
            "levels": {text: list(levels) for text, levels in self.codebook.levels.items()},
            "constants": {text: list(constants) for text, constants in self.codebook.learnt.items()},
        }

    @classmethod
    def from_json(cls, saved: dict[str, Any], traits: frozenset[Trait] = LEAST_SQUARES_TRAITS) -> Self:
        options = {option: saved[option] for option in _SAVED_OPTIONS}
        options |= {option: saved[option] for option in _SAVED_IF_SET if option in saved}
        types = {
            Field(column["name"], Role(column["role"])): ColumnType(Kind(column["kind"])) for column in saved["columns"]
        }
        # Earlier releases gave a column that is compared with a date the role of a time.
        types = {Field(field.name, Role.DATE): types[field] for field in types if field.role is Role.TIME} | types
        parsed = ParsedFormula(ModelText(parameters=tuple(saved["parameters"]), traits=traits, **options))
        spec = parsed.bind(tuple(saved["dot"]), {field.name for field in types}.__contains__)
        return cls(spec, Codebook(types, saved["constants"], saved["levels"]))


_SAVED_OPTIONS = ("formula", "time", "id", "weights", "on", "skedastic", "day_order", "folds_case")
_SAVED_IF_SET = ("unit", "absorb", "instrument", "random", "trials")
