"""Deals rows into folds. A row's fold depends on its position or its label, and so not on blocks or threads."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
from msgspec import Struct

from regdiag.design.blocks import Block
from regdiag.design.spec import ModelSpec
from regdiag.engine.groups import code_maxima, group_sums
from regdiag.engine.plans import Plan, all_of
from regdiag.errors import UserError
from regdiag.estimation.absorb.absorption import Absorption
from regdiag.formatting import count
from regdiag.mentions import option
from regdiag.numerics.arrays import Floats, Ints, side_by_side
from regdiag.numerics.arrow import to_ints
from regdiag.numerics.hashing import uniform_at
from regdiag.selection.problem import ReducedProblem
from regdiag.selection.settings import DEFAULT_FOLDS
from regdiag.sources.frame import Field

_SHUFFLE_ROUNDS = 6
_LEAST_ROWS_PER_SHARED_EFFECT = 10


class FoldAssignment(Struct, frozen=True):
    count: int
    kind: str
    """random, time, cluster, level (of an absorbed term) or column."""
    fold_of: Callable[[Block], Ints]


def assign_folds(spec: ModelSpec, problem: ReducedProblem, wanted: int | None, seed: int) -> Plan[FoldAssignment]:
    """Groups whose rows depend on one another stay whole: clusters, units, or the levels of an absorbed term."""
    n, within = problem.n, problem.solution.within
    if field := spec.folds or next(iter(spec.clusters), spec.unit):
        folds = yield from _by_label(field, spec.folds is not None, wanted, seed)
    elif within and within.levels[within.needed[0]] >= (wanted or DEFAULT_FOLDS):
        folds = _by_level(within, wanted or DEFAULT_FOLDS, seed)
    elif spec.time:
        m = _fold_count(wanted, n, "row")
        folds = FoldAssignment(m, "time", lambda block: block.positions * m // n)
    else:
        m = _fold_count(wanted, n, "row")
        folds = FoldAssignment(m, "random", lambda block: shuffled(block.positions, n, seed) % m)
    if within:
        yield from _refuse_leaks(within, folds, n)
    return folds


def _by_label(field: Field, names_folds: bool, wanted: int | None, seed: int) -> Plan[FoldAssignment]:
    found, _ = yield from group_sums(lambda block: block.frame.columns[field], lambda block: np.ones(len(block)))
    labels = sorted(found.to_pylist())
    m = _fold_count(len(labels) if names_folds else wanted, len(labels), f"{field.name} value")
    places = np.arange(len(labels))
    folds = places if names_folds else shuffled(places, len(labels), seed) % m
    by_label = dict(zip(labels, folds.tolist(), strict=True))
    return FoldAssignment(m, "column" if names_folds else "cluster", partial(_look_up, field, by_label))


def _by_level(within: Absorption, m: int, seed: int) -> FoldAssignment:
    """Of the term that has the most."""
    term, is_used = within.terms[within.needed[0]], within.weights[within.needed[0]] > 0
    folds = np.zeros(term.count, dtype=np.int64)
    folds[is_used] = shuffled(np.arange(is_used.sum()), int(is_used.sum()), seed) % m
    return FoldAssignment(m, "level", lambda block: folds[term.codes(block)])


def _refuse_leaks(within: Absorption, folds: FoldAssignment, n: int) -> Plan[None]:
    """Effects come from all the rows, so one that spans folds tells the training rows about those held out."""

    def extremes(block: Block) -> Floats:
        own = folds.fold_of(block).astype(float)
        return side_by_side(own, -own)

    terms = within.needed_terms
    highs = yield from all_of([code_maxima(term.codes, extremes, term.count) for term in terms])
    shared = [int((high.sum(axis=1) > 0).sum()) for high in highs]
    if sum(shared) * _LEAST_ROWS_PER_SHARED_EFFECT > n:
        label = terms[int(np.argmax(shared))].label
        raise UserError(
            f"The folds cut through {count(max(shared), 'level')} of {label}, whose effects would give away the "
            f"held-out rows. Use {option('criterion', 'aic')}, or folds that keep each level whole."
        )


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


def _fold_count(wanted: int | None, units: int, noun: str) -> int:
    if units < 2:
        raise UserError(f"Cross-validation needs two folds or more, and the rows used have only {count(units, noun)}.")
    if wanted and wanted > units:
        raise UserError(f"{option('folds', wanted)} is more than the {count(units, noun)} used.")
    return wanted or min(DEFAULT_FOLDS, units)


def _look_up(field: Field, by_label: Mapping[str, int], block: Block) -> Ints:
    encoded = block.frame.columns[field].dictionary_encode()
    return np.array([by_label[label] for label in encoded.dictionary.to_pylist()])[to_ints(encoded.indices)]
