"""The effects of two or more terms, which must be found together."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import accumulate, combinations
from typing import Any

import numpy as np
from msgspec import Struct
from scipy import sparse

from regdiag.design.blocks import Block
from regdiag.engine.pairs import connected_sets, cross_sums, sets_in
from regdiag.engine.plans import Plan, all_of, known
from regdiag.errors import UserError
from regdiag.estimation.absorb.effects import Dummies, Slopes, level_sums, reciprocal, sum_over_terms
from regdiag.estimation.absorb.equations import Inverse, LevelCells, conjugate_gradients, inverse_of
from regdiag.estimation.absorb.structure import Structure
from regdiag.estimation.basis import Weighting
from regdiag.numerics.arrays import Floats, Ints
from regdiag.records import replace

_BYTES_PER_CELL = 64  # a cell takes 12, but the table is copied as it grows, and half of the budget is the data's
_CELLS_AT_ONCE = 1 << 20
_FEW_CELLS = 1 << 18
_QUICK_TO_INVERT = 500  # levels
_STEPS_TRIED = 100  # before that, well-connected levels settle


class Passes(Struct, frozen=True, eq=False):
    """What `Cells` does, where its table is too large to hold. Each product takes a pass over the rows."""

    terms: Sequence[Dummies]
    weights: Sequence[Floats]
    weighting: Weighting

    def cross_times(self, columns: Floats) -> Plan[Floats]:
        (sums,) = yield from level_sums(self.terms[:1], self._rest(columns), self.weighting)
        return sums

    def transposed_times(self, columns: Floats) -> Plan[Floats]:
        rows = partial(sum_over_terms, self.terms[:1], [columns])
        return np.vstack((yield from level_sums(self.terms[1:], rows, self.weighting)))

    def reduced_times(self, columns: Floats) -> Plan[Floats]:
        means = np.multiply((yield from self.cross_times(columns)), -reciprocal(self.weights[0])[:, None], order="C")
        rows = partial(sum_over_terms, self.terms, [means, *_by_term(columns, self.terms[1:])])
        return np.vstack((yield from level_sums(self.terms[1:], rows, self.weighting)))

    def reduced_diagonal(self) -> Floats:
        return np.concatenate(self.weights[1:])

    def _rest(self, columns: Floats) -> Callable[[Block], Floats]:
        return partial(sum_over_terms, self.terms[1:], _by_term(columns, self.terms[1:]))


@dataclass(frozen=True, eq=False)
class Joint:
    terms: Sequence[Dummies]
    """The largest first."""
    reciprocals: Floats
    """Of the weights of its levels."""
    products: LevelCells | Passes
    diagonal: Floats
    is_invertible: bool

    @cached_property
    def inverse(self) -> Inverse | None:
        """A large one is made only for leverages, which most refits and steps of an iteration do without."""
        return inverse_of(self.products) if self.is_invertible and isinstance(self.products, LevelCells) else None

    def __getstate__(self) -> dict[str, Any]:
        """Or every task on a cluster would invert it again."""
        return {**vars(self), "inverse": self.inverse}

    def solve(self, sums: Sequence[Floats], tolerances: Floats) -> Plan[list[Floats]]:
        """Each term's effects, from its levels' sums. Those of the first term are overwritten."""
        means, rest = sums[0], np.vstack(sums[1:])
        means *= self.reciprocals[:, None]
        # Passes serve all the columns at once. In memory, a few at a time keep the copies small.
        step = max(1, _CELLS_AT_ONCE // len(means)) if isinstance(self.products, LevelCells) else len(tolerances)
        for start in range(0, len(tolerances), step):
            some = slice(start, start + step)
            reduced = rest[:, some] - (yield from self.products.transposed_times(means[:, some]))
            rest[:, some] = yield from self._solve_reduced(reduced, tolerances[some])
            means[:, some] -= (yield from self.products.cross_times(rest[:, some])) * self.reciprocals[:, None]
        return [means, *_by_term(rest, self.terms[1:])]

    def _solve_reduced(self, sums: Floats, tolerances: Floats) -> Plan[Floats]:
        iterating = partial(conjugate_gradients, self.products.reduced_times, sums, self.diagonal, tolerances)
        if not self.is_invertible:
            return (yield from iterating())
        if len(sums) > _QUICK_TO_INVERT:
            with suppress(UserError):
                return (yield from iterating(_STEPS_TRIED))
        assert self.inverse
        return np.asarray(self.inverse.matrix @ sums)

    def rest_codes(self, block: Block) -> list[Ints]:
        """Each row's places among the levels of all the terms but the first."""
        starts = accumulate((term.count for term in self.terms[1:-1]), initial=0)
        return [term.codes(block) + start for term, start in zip(self.terms[1:], starts, strict=True)]


def relate(
    terms: Sequence[Dummies], weights: Sequence[Floats], weighting: Weighting, budget: int, structure: Structure | None
) -> Plan[tuple[Structure, list[int], Joint | None]]:
    """How the terms hang together, unless that is known; those that add something; and their equations, if several."""
    slopes = frozenset(place for place, term in enumerate(terms) if isinstance(term, Slopes))
    is_new = structure is None
    by_size = sorted(range(len(terms)), key=lambda term: (-terms[term].count, term in slopes))
    pairs = list(combinations(by_size, 2))
    most_cells = max(_FEW_CELLS, budget // _BYTES_PER_CELL // len(pairs))
    rows = {
        (s, t): (partial(_cells, terms[s], terms[t], weighting), (terms[s].count, terms[t].count)) for s, t in pairs
    }
    found = yield from all_of([cross_sums(*rows[pair], most_cells) for pair in pairs])
    tables = {pair: table for pair, table in zip(pairs, found, strict=True) if table is not None}
    tables |= {pair: table.real for pair, table in tables.items() if slopes.intersection(pair)}
    if structure is None:
        pairs = [pair for pair in pairs if slopes.isdisjoint(pair)]
        sets = yield from all_of(
            [known(sets_in(tables[pair])) if pair in tables else connected_sets(*rows[pair]) for pair in pairs]
        )
        halves = {
            (s, t): (connected[: terms[s].count], connected[terms[s].count :])
            for (s, t), connected in zip(pairs, sets, strict=True)
        }
        structure = Structure([level_weights > 0 for level_weights in weights], halves, slopes)
    needed = [term for term in by_size if term in structure.needed(by_size)]
    if len(needed) < 2:
        return structure, needed, None
    kept = [terms[term] for term in needed]
    products: LevelCells | Passes = Passes(kept, [weights[term] for term in needed], weighting)
    if all(pair in tables for pair in combinations(needed, 2)):
        products = _in_blocks(needed, weights, tables)
    is_invertible = isinstance(products, LevelCells) and products.can_invert(budget)
    joint = Joint(kept, reciprocal(weights[needed[0]]), products, products.reduced_diagonal(), is_invertible)
    if slopes and is_new:
        structure = replace(structure, repeated_slopes=_repeated_slopes(terms, structure, needed, joint.inverse))
    return structure, needed, joint


def _repeated_slopes(terms: Sequence[Dummies], structure: Structure, needed: list[int], inverse: Inverse | None) -> int:
    """Among too many levels to tell, one for each number that is itself absorbed as a label."""
    if inverse:
        return structure.rank(needed) - structure.levels[needed[0]] - inverse.rank
    labels = {column.name for term in terms for column in term.columns}
    return sum(isinstance(term, Slopes) and term.variable.text in labels for term in terms)


def _cells(first: Dummies, second: Dummies, weighting: Weighting, block: Block) -> tuple[Ints, Ints, Any]:
    has_slopes = isinstance(first, Slopes) or isinstance(second, Slopes)
    if not (weighting or has_slopes):
        return first.codes(block), second.codes(block), None
    values: Any = weighting(block) if weighting else np.ones(len(block))
    counts = values > 0 if weighting else slice(None)
    if has_slopes:
        # A sparse table drops a cell that sums to zero, and leverages need all with rows. Its imaginary part stays.
        values = values * (first.entries(block) * second.entries(block) + 1j)
    return first.codes(block)[counts], second.codes(block)[counts], values[counts]


def _in_blocks(
    needed: Sequence[int], weights: Sequence[Floats], tables: dict[tuple[int, int], sparse.csr_array]
) -> LevelCells:
    def table(s: int, t: int) -> sparse.sparray:
        return sparse.diags_array(weights[s]) if s == t else tables[s, t] if (s, t) in tables else tables[t, s].T

    largest, *rest = needed
    cross = table(largest, rest[0]) if len(rest) == 1 else sparse.hstack([table(largest, t) for t in rest], "csr")
    return LevelCells(
        weights[largest], cross, sparse.block_array([[table(s, t) for t in rest] for s in rest], format="csr")
    )


def _by_term(rows: Floats, terms: Sequence[Dummies]) -> list[Floats]:
    return np.split(np.ascontiguousarray(rows), np.cumsum([term.count for term in terms[:-1]], dtype=int))
