"""A model with its absorbed effects written out as dummies, for the methods that need every coefficient."""

import numpy as np

from regdiag.design.blocks import Block
from regdiag.design.design import Model
from regdiag.design.layout import CodedTerm, Layout
from regdiag.errors import Undefined
from regdiag.estimation.absorb.absorption import Absorption
from regdiag.estimation.absorb.effects import Dummies
from regdiag.numerics.arrays import Floats, Ints
from regdiag.records import replace

MOST_LEVELS = 200


class _DummiesTerm(CodedTerm, frozen=True, eq=False):
    dummies: Dummies
    codes: Ints
    """Of the levels that have rows, but for the first of the intercepts."""

    @property
    def width(self) -> int:
        return len(self.codes)

    @property
    def is_categorical(self) -> bool:
        return False

    @property
    def names(self) -> list[str]:
        return [f"the effect of {self.dummies.label} {code}" for code in self.codes]

    def fill(self, columns: Floats, block: Block) -> None:
        columns[:] = self.dummies.times(1.0 * (self.dummies.codes(block)[:, None] == self.codes), block)


def with_dummies(model: Model, within: Absorption) -> Model:
    """The dummies come first, so that the same regressors are aliased as before."""
    if (levels := sum(within.levels[term] for term in within.needed)) > MOST_LEVELS:
        raise Undefined(f"the absorbed effects have {levels:,} levels, and at most {MOST_LEVELS} can become dummies")
    codes = {at: np.flatnonzero(within.weights[at])[at not in within.structure.slopes :] for at in within.needed}
    terms = [_DummiesTerm((), (), within.terms[at], levels) for at, levels in codes.items()]
    return replace(model, layout=replace(model.layout, intercept=True, terms=[*terms, *model.layout.terms]), effects=())


def first_listed(layout: Layout) -> int:
    """The first column that the user's own formula has."""
    widths = [term.width for term in layout.terms if isinstance(term, _DummiesTerm)]
    return 1 + sum(widths) if widths else 0
