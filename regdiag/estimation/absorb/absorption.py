"""The dummies of the absorbed terms under one weighting: their rank, their leverages, and regressions on them."""

from collections.abc import Sequence
from functools import cached_property, partial, reduce
from typing import TYPE_CHECKING

import numpy as np
from msgspec import Struct

from regdiag.design.blocks import Block
from regdiag.design.effects import EffectLevels
from regdiag.engine.budget import memory_budget, require_memory
from regdiag.engine.plans import Plan, all_of, known
from regdiag.estimation.absorb.effects import Dummies, Slopes, centred_slopes, level_sums, reciprocal
from regdiag.estimation.absorb.structure import Structure
from regdiag.estimation.basis import Values, Weighting
from regdiag.formatting import count, listing
from regdiag.numerics.arrays import Floats

if TYPE_CHECKING:
    from regdiag.estimation.absorb.joint import Joint

APPROXIMATE_LEVERAGES = "With so many levels in several terms, leverages and what rests on them are approximate."

_BYTES_PER_LEVEL = 64
_BYTES_PER_EFFECT = 24  # the sums, the effects, and one copy


class Absorption(Struct, frozen=True, eq=False, dict=True):
    terms: Sequence[Dummies]
    weighting: Weighting
    weights: Sequence[Floats]
    """For each term, the weight of each level: the weighted sum of the squares of its column."""
    structure: Structure
    needed: Sequence[int]
    """The terms that add something to the others, the largest first."""
    joint: "Joint | None"
    """Their equations, if they are several."""
    budget: int

    @property
    def levels(self) -> list[int]:
        return self.structure.levels

    @property
    def rank(self) -> int:
        return self.structure.rank(self.needed) - self.structure.repeated_slopes

    @property
    def weight_sum(self) -> float:
        return float(self.weights[0].sum())

    @property
    def needed_terms(self) -> list[Dummies]:
        return [self.terms[term] for term in self.needed]

    @property
    def has_exact_leverages(self) -> bool:
        return self.joint is None or self.joint.is_invertible

    @cached_property
    def _reciprocals(self) -> list[Floats]:
        return list(map(reciprocal, self.weights))

    def remarks(self) -> list[str]:
        """For the screen."""
        terms = [
            f"{term.label} ({count(levels, 'level')})" for term, levels in zip(self.terms, self.levels, strict=True)
        ]
        sentences = [f"Absorbed: {listing(terms)}."]
        if not self.has_exact_leverages:
            sentences.append(APPROXIMATE_LEVERAGES)
        return [" ".join(sentences)]

    def require_memory(self, columns: int) -> None:
        levels = sum(term.count for term in self.needed_terms)
        what = f"The effects of {count(levels, 'level')} on {count(columns, 'column')}"
        require_memory(levels * (_BYTES_PER_LEVEL + _BYTES_PER_EFFECT * columns), self.budget, what)

    def sums(self, columns: Values) -> Plan[list[Floats]]:
        """The columns' weighted sums in each level of each needed term."""
        return level_sums(self.needed_terms, columns, self.weighting)

    def solve(self, sums: Sequence[Floats], tolerances: Floats) -> Plan[list[Floats]]:
        """The effects that have these sums, which are used up. Iterations stop within `tolerances`, as lengths."""
        if self.joint:
            return self.joint.solve(sums, tolerances)
        return known([np.multiply(sums[0], reciprocal(self.weights[self.needed[0]])[:, None], out=sums[0])])

    def leverages(self, block: Block, listed: Floats) -> Floats:
        """Of the whole model, given those of its demeaned regressors.

        Where they cannot be exact, the dummies' part is 1 - Π(1 - w/W), as it is in a balanced table of two terms.
        It is held down so that the approximation alone never makes a leverage of 1.
        """
        weights = self.weighting(block) if self.weighting else 1.0
        shares = []
        for place, term in zip(self.needed, self.needed_terms, strict=True):
            share = weights * self._reciprocals[place].take(term.codes(block))
            if not isinstance(term, Slopes):
                shares.append(share)
            elif not self.has_exact_leverages:
                listed = np.minimum(listed + share * term.entries(block) ** 2, 1 - shares[0])
        if self.joint is None:
            return listed + shares[0]
        if self.joint.inverse is None:
            least, unexplained = (
                listed + reduce(np.maximum, shares),
                reduce(np.multiply, (1 - share for share in shares)),
            )
            return np.asarray(np.minimum(listed + 1 - unexplained, (1 + least) / 2))
        entries = [term.entries(block) for term in self.joint.terms[1:]]
        rest = self.joint.inverse.squared_lengths(
            self.joint.terms[0].codes(block), self.joint.rest_codes(block), entries
        )
        return np.asarray(listed + shares[0] + weights * rest)


def absorption(
    effects: Sequence[EffectLevels], weighting: Weighting, like: Absorption | None = None
) -> Plan[Absorption | None]:
    """None without effects. `like` has the same terms and rows under other weights, and lends its ranks."""
    if not effects:
        return None
    slopes = yield from all_of([centred_slopes(term, slope, weighting) for term in effects for slope in term.slopes])
    return (yield from absorption_of([*map(Dummies.of, effects), *slopes], weighting, like))


def absorption_of(terms: Sequence[Dummies], weighting: Weighting, like: Absorption | None = None) -> Plan[Absorption]:
    """Of at least one term."""
    budget = yield from memory_budget()
    squares = yield from all_of([level_sums([term], partial(_entries, term), weighting) for term in terms])
    weights = [sums[:, 0] for (sums,) in squares]
    if len(terms) == 1:
        return Absorption(terms, weighting, weights, Structure([weights[0] > 0], {}), [0], None, budget)
    from regdiag.estimation.absorb.joint import relate  # scipy.sparse is slow to load

    related = yield from relate(terms, weights, weighting, budget, like.structure if like else None)
    return Absorption(terms, weighting, weights, *related, budget)


def _entries(term: Dummies, block: Block) -> Floats:
    return np.full(len(block), term.entries(block))
