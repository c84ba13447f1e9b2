"""The folds of cross-validation, each reduced to the R factor of its own rows and that of the others."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np
from msgspec import Struct

from regdiag.design.blocks import Block
from regdiag.engine.plans import Plan, scan
from regdiag.errors import LimitError
from regdiag.formatting import count
from regdiag.mentions import option
from regdiag.numerics.arrays import Floats
from regdiag.numerics.r_factors import merge_r_factors, r_factor
from regdiag.selection.assignment import FoldAssignment
from regdiag.selection.problem import Factored, ReducedProblem

_MOST_FOLDS = 10_000
_MOST_CELLS = 1 << 24


class Fold(Struct, frozen=True):
    training: Factored
    held_out: Floats
    """The R factor of the fold's own rows."""

    def squared_errors(self, slopes: Floats) -> Floats:
        """Their sum over the held-out rows, for each column of `slopes`."""
        errors = self.held_out[:, -1:] - self.held_out[:, :-1] @ slopes
        return np.asarray(np.einsum("ij,ij->j", errors, errors))


def reduce_folds(problem: ReducedProblem, split: FoldAssignment) -> Plan[Sequence[Fold]]:
    rows, fold_of, size = problem.rows, split.fold_of, len(problem.whole.r_factor)
    most = max(2, min(_MOST_FOLDS, _MOST_CELLS // size**2))
    if split.count > most:
        raise LimitError(
            f"{split.count:,} folds are too many: with {count(size - 1, 'column')} the limit is {most:,}. "
            f"Use fewer folds, or {option('criterion', 'loo')}."
        )

    def summarise(block: Block) -> dict[int, Floats]:
        folds = fold_of(block)
        return {int(fold): r_factor(rows(block)[folds == fold]) for fold in np.unique(folds)}

    by_fold = yield from scan(summarise, _merge_by_fold)
    held_out = [by_fold[fold] for fold in range(split.count)]
    nothing: Floats = np.zeros((size, size))
    before = accumulate(held_out[:-1], merge_r_factors, initial=nothing)
    after = reversed(list(accumulate(held_out[:0:-1], merge_r_factors, initial=nothing)))
    return [
        Fold(Factored(merge_r_factors(earlier, later), problem.whole.noise), own)
        for earlier, own, later in zip(before, held_out, after, strict=True)
    ]


def _merge_by_fold(earlier: dict[int, Floats], later: dict[int, Floats]) -> dict[int, Floats]:
    for fold, factored in later.items():
        earlier[fold] = merge_r_factors(earlier[fold], factored) if fold in earlier else factored
    return earlier
