"""The folds of cross-validation. A row's fold depends on its position or its label, and so not on blocks or threads."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate

import numpy as np

from regdiag.design.blocks import Block
from regdiag.design.statement import Statement
from regdiag.engine.groups import group_sums
from regdiag.engine.plans import Plan, scan
from regdiag.errors import LimitError, UserError
from regdiag.mentions import option
from regdiag.numerics.arrays import Floats, Ints
from regdiag.numerics.arrow import to_ints
from regdiag.numerics.hashing import uniform_at
from regdiag.numerics.triangles import merge_triangles, triangle
from regdiag.phrasing import count
from regdiag.selection.problem import Factored, ReducedProblem
from regdiag.selection.settings import DEFAULT_FOLDS
from regdiag.sources.frame import Field

_MOST_FOLDS = 10_000
_MOST_CELLS = 1 << 24
_SHUFFLE_ROUNDS = 6


@dataclass(frozen=True)
class FoldAssignment:
    count: int
    kind: str
    """random, time, cluster or column."""
    fold_of: Callable[[Block], Ints]


@dataclass(frozen=True)
class Fold:
    training: Factored
    held_out: Floats
    """The triangle of the fold's own rows."""

    def squared_errors(self, slopes: Floats) -> Floats:
        """Their sum over the held-out rows, for each column of `slopes`."""
        errors = self.held_out[:, -1:] - self.held_out[:, :-1] @ slopes
        return np.asarray(np.einsum("ij,ij->j", errors, errors))


def split_rows(statement: Statement, n: int, wanted: int | None, seed: int) -> Plan[FoldAssignment]:
    field = statement.folds or next(iter(statement.clusters), None)
    if field is None:
        m = _fold_count(wanted, n, "row")
        if statement.time:
            return FoldAssignment(m, "time", lambda block: block.positions * m // n)
        return FoldAssignment(m, "random", lambda block: shuffled(block.positions, n, seed) % m)
    found, _ = yield from group_sums(lambda block: block.frame.columns[field], lambda block: np.ones(len(block)))
    labels = sorted(found.to_pylist())
    m = _fold_count(len(labels) if statement.folds else wanted, len(labels), f"{field.name} value")
    places = np.arange(len(labels))
    folds = places if statement.folds else shuffled(places, len(labels), seed) % m
    by_label = dict(zip(labels, folds.tolist(), strict=True))
    return FoldAssignment(m, "column" if statement.folds else "cluster", partial(_look_up, field, by_label))


def shuffled(positions: Ints, n: int, seed: int) -> Ints:
    """Where a random permutation of 0 … n − 1 sends these positions, found without building it.

    A Feistel network permutes a square range; a value that lands beyond n goes through again.
    """
    side = int(np.sqrt(n)) + 1
    places = positions.astype(np.int64)
    pending = np.arange(len(places))
    while len(pending):
        left, right = np.divmod(places[pending], side)
        for turn in range(_SHUFFLE_ROUNDS):
            left, right = right, (left + (uniform_at(right + turn * side, seed) * side).astype(np.int64)) % side
        places[pending] = left * side + right
        pending = pending[places[pending] >= n]
    return places


def reduce_folds(problem: ReducedProblem, split: FoldAssignment) -> Plan[Sequence[Fold]]:
    rows, fold_of, size = problem.rows, split.fold_of, len(problem.whole.triangle)
    most = max(2, min(_MOST_FOLDS, _MOST_CELLS // size**2))
    if split.count > most:
        raise LimitError(
            f"{split.count:,} folds are too many: with {count(size - 1, 'column')} the limit is {most:,}. "
            f"Use fewer folds, or {option('criterion', 'loo')}."
        )

    def summarise(block: Block) -> dict[int, Floats]:
        folds = fold_of(block)
        return {int(fold): triangle(rows(block)[folds == fold]) for fold in np.unique(folds)}

    by_fold = yield from scan(summarise, _merge_by_fold)
    held_out = [by_fold[fold] for fold in range(split.count)]
    nothing: Floats = np.zeros((size, size))
    before = accumulate(held_out[:-1], merge_triangles, initial=nothing)
    after = reversed(list(accumulate(held_out[:0:-1], merge_triangles, initial=nothing)))
    return [
        Fold(Factored(merge_triangles(earlier, later), problem.whole.noise), own)
        for earlier, own, later in zip(before, held_out, after, strict=True)
    ]


def _fold_count(wanted: int | None, units: int, noun: str) -> int:
    if units < 2:
        raise UserError(f"Cross-validation needs two folds or more, and the rows used have only {count(units, noun)}.")
    if wanted and wanted > units:
        raise UserError(f"{option('folds', wanted)} is more than the {count(units, noun)} used.")
    return wanted or min(DEFAULT_FOLDS, units)


def _look_up(field: Field, by_label: Mapping[str, int], block: Block) -> Ints:
    encoded = block.frame.columns[field].dictionary_encode()
    return np.array([by_label[label] for label in encoded.dictionary.to_pylist()])[to_ints(encoded.indices)]


def _merge_by_fold(earlier: dict[int, Floats], later: dict[int, Floats]) -> dict[int, Floats]:
    for fold, factored in later.items():
        earlier[fold] = merge_triangles(earlier[fold], factored) if fold in earlier else factored
    return earlier
