"""What a prediction needs of the absorbed effects. It round-trips through JSON."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np
from msgspec import Struct

from regdiag.design.blocks import Block
from regdiag.design.effects import EffectLevels
from regdiag.estimation.absorb.effects import Dummies, Effects, Explained, Slopes, reciprocal
from regdiag.estimation.solution import Solution
from regdiag.numerics.arrays import Bools, Floats, Ints

_MOST_CELLS = 250_000


class EstimatedEffects(Struct, frozen=True, eq=False):
    terms: Sequence[Dummies]
    weights: Sequence[Floats]
    """For each term, the weight of each level."""
    sets: Mapping[tuple[int, int], tuple[Ints, Ints]]
    """For each pair of terms that has several connected sets, the set of each level of the first and the second."""
    needed: Sequence[int]
    effects: Effects
    """Of the needed terms, on each regressor and last on the target."""
    shares: Floats | None
    """How the weight of each level of the largest term is shared among the others' levels, if those are few."""
    inverse: Floats | None
    """With `shares`, the inverse of the others' normal equations."""

    @classmethod
    def of(cls, solution: Solution) -> Self | None:
        """None for a fit without absorbed effects."""
        within, explained = solution.within, solution.line.target_effects
        if within is None or explained is None:
            return None
        structure, shares, inverse = within.structure, None, None
        sets = {pair: sets for pair, sets in structure.sets.items() if structure.set_counts[frozenset(pair)] > 1}
        if within.joint and (exact := within.joint.inverse):
            levels, rest = exact.cross.shape
            if (levels + rest) * rest <= _MOST_CELLS:
                shares, inverse = exact.cross.toarray() * within.joint.reciprocals[:, None], exact.matrix
        return cls(within.terms, within.weights, sets, within.needed, explained.effects, shares, inverse)

    @property
    def of_regressors(self) -> Explained:
        return Explained(self.effects, slice(len(self.effects.shift) - 1))

    @property
    def of_target(self) -> Explained:
        return Explained(self.effects, len(self.effects.shift) - 1)

    def gaps(self, block: Block) -> Iterator[tuple[Bools, str]]:
        """The rows whose effects have no estimate, with each reason."""
        codes = [term.codes(block) for term in self.terms]
        for term, own, weights in zip(self.terms, codes, self.weights, strict=True):
            if isinstance(term, Slopes):
                is_flat = (own >= 0) & (weights[own] == 0) & (np.abs(term.entries(block)) > 0)
                yield is_flat, f"{term.label} has a level whose fitted rows give it no slope"
            else:
                yield (own < 0) | (weights[own] == 0), f"{term.label} has a level that no fitted row has"
        for (s, t), (first, second) in self.sets.items():
            names = f"{self.terms[min(s, t)].label} and this {self.terms[max(s, t)].label}"
            yield first[codes[s]] != second[codes[t]], f"no chain of fitted rows connects this {names}"

    def squared_lengths(self, block: Block) -> Floats:
        """d'(D'WD)⁻d: the variance of a row's summed effects over σ², apart from what the slopes add.

        Without `shares`, several terms are taken as independent, and it is the sum of their levels' 1/weight.
        """
        codes = [self.terms[term].codes(block) for term in self.needed]
        own = [
            reciprocal(self.weights[term][levels]) * self.terms[term].entries(block) ** 2
            for term, levels in zip(self.needed, codes, strict=True)
        ]
        if self.shares is None or self.inverse is None:
            return np.asarray(np.sum(own, axis=0))
        gaps, start = -self.shares[codes[0]], 0
        for term, levels in zip(self.needed[1:], codes[1:], strict=True):
            gaps[np.arange(len(block)), start + levels] += self.terms[term].entries(block)
            start += self.terms[term].count
        return np.asarray(own[0] + np.einsum("ij,ij->i", gaps @ self.inverse, gaps))

    def to_json(self) -> dict[str, Any]:
        """Levels go by their codes, and terms by their places."""
        centres = [term.centres for term in self.terms if isinstance(term, Slopes)]
        return {
            "weights": list(self.weights),
            "sets": [{"terms": list(pair), "sets": list(sets)} for pair, sets in self.sets.items()],
            "needed": list(self.needed),
            "shift": self.effects.shift,
            "tables": [table.T for table in self.effects.tables],
            "shares": self.shares,
            "inverse": self.inverse,
            **({"centres": centres} if centres else {}),
        }

    @classmethod
    def from_json(cls, saved: dict[str, Any], levels: Sequence[EffectLevels]) -> Self:
        """Raises ValueError, KeyError, IndexError or TypeError if it is damaged."""

        def array(values: Any, *shape: int, kind: type = float) -> Any:
            return np.array(values, dtype=kind).reshape(shape)

        terms, needed = [Dummies.of(term) for term in levels], [int(term) for term in saved["needed"]]
        slopes = [(term, variable) for term in levels for variable in term.slopes]
        for (term, variable), centres in zip(slopes, saved.get("centres", ()), strict=True):
            terms.append(Slopes(term.field, term.count, term.columns, variable, array(centres, term.count)))
        weights = [array(values, term.count) for term, values in zip(terms, saved["weights"], strict=True)]
        sets = {}
        for pair in saved["sets"]:
            (s, t), (first, second) = pair["terms"], pair["sets"]
            sets[s, t] = array(first, terms[s].count, kind=int), array(second, terms[t].count, kind=int)
        kept, shift = [terms[term] for term in needed], array(saved["shift"], -1)
        tables = [
            array(table, len(shift), term.count).T.copy() for term, table in zip(kept, saved["tables"], strict=True)
        ]
        largest, rest = kept[0].count, sum(term.count for term in kept[1:])
        shares = inverse = None
        if saved["shares"] is not None:
            shares, inverse = array(saved["shares"], largest, rest), array(saved["inverse"], rest, rest)
        return cls(terms, weights, sets, needed, Effects(kept, shift, tables), shares, inverse)
