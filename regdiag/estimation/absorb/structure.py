"""How the levels of several terms hang together, which decides the rank of their dummies."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import combinations

import numpy as np
from msgspec import Struct

from regdiag.numerics.arrays import Bools, Ints


class Structure(Struct, frozen=True, eq=False, dict=True):
    """Terms go by their place in the list of effects."""

    is_used: Sequence[Bools]
    """For each term, the levels that have rows."""
    sets: Mapping[tuple[int, int], tuple[Ints, Ints]]
    """For each pair of terms, the connected set of each level of the first and of the second."""
    slopes: frozenset[int] = frozenset()
    """The terms that are slopes. They are in no pair."""
    repeated_slopes: int = 0
    """How many combinations of the slopes the other terms span, as year effects do a common trend."""

    @cached_property
    def levels(self) -> list[int]:
        return [int(used.sum()) for used in self.is_used]

    @cached_property
    def set_counts(self) -> dict[frozenset[int], int]:
        return {
            frozenset(pair): int(np.count_nonzero(np.bincount(sets[self.is_used[pair[0]]])))
            for pair, (sets, _) in self.sets.items()
        }

    def is_spanned(self, term: int, by: int) -> bool:
        """Whether each level of `by` lies within one level of `term`, as each town does in one county."""
        if self.slopes & {term, by}:
            return term == by
        return term == by or self.set_counts[frozenset((term, by))] == self.levels[term]

    def needed(self, terms: Sequence[int]) -> list[int]:
        """Without those that add nothing to another."""
        kept: list[int] = []
        for term in sorted(terms, key=lambda term: -self.levels[term]):
            if not any(self.is_spanned(term, by) for by in kept):
                kept.append(term)
        return kept

    def rank(self, terms: Sequence[int]) -> int:
        """Exact for the two terms that have the most connected sets, and levels - 1 for each further one."""
        kept = self.needed(terms)
        levels = sum(self.levels[term] for term in kept)
        kept = [term for term in kept if term not in self.slopes]
        if len(kept) < 2:
            return levels
        return levels - max(self.set_counts[frozenset(pair)] for pair in combinations(kept, 2)) - (len(kept) - 2)
