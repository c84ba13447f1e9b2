"""The tree of all subsets, in which each level decides one term: a quick look, a forecast of the work, and the walk."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

import numpy as np

from regdiag.engine.runner import Progress
from regdiag.numerics.arrays import Bools, Floats
from regdiag.numerics.hashing import uniform_at
from regdiag.selection.branches import Branches
from regdiag.selection.criteria import Criterion
from regdiag.selection.folds import Fold
from regdiag.selection.problem import ReducedProblem

MOST_FREE_TERMS = 100
MOST_WORK = 1e10
"""Work is counted in numbers updated, so that what is within reach does not depend on the machine."""

_BRANCH_WORK = 12
_BATCH_CELLS = 1 << 18
_SAMPLE_CELLS = 1 << 19
_SAMPLE_SIZE = 256
_FORECAST_ERROR = 3
_SHORT_WALK = 1e7

Filter: TypeAlias = Callable[[Branches], Bools]
"""Which branches may still lead to a model that matters."""


class OutOfReach(Exception):
    """The search would take too long."""


class Tree:
    def __init__(
        self,
        problem: ReducedProblem,
        order: Sequence[int],
        contrasts: Floats,
        folds: Sequence[Fold] = (),
        leaf_work: float = 0,
    ) -> None:
        """`order` has each term after those that it needs. `leaf_work` is what the caller spends on a whole model."""
        self._space = space = problem.space
        self._order = order
        self._leaf_work = leaf_work
        constant = int(space.layout.intercept)
        columns = np.concatenate([np.arange(constant), *(space.term_columns[term] for term in order)])
        self._root = Branches.root(len(order), columns, problem, folds, contrasts).taking([], constant)
        self.visited = 0
        """The distinct models that the walk has bounded or scored."""

    def promising_leaves(self, guide: Criterion, beam: int) -> Branches:
        """By a beam search, which values a branch by its best model that takes only the next few columns."""
        branches = self._root
        for level in range(len(self._order)):
            branches = self._children(level, branches)
            rss = branches.rss_by_further_columns
            promise = guide.loss(rss, branches.rank + np.arange(len(rss))[:, None]).min(axis=0)
            branches = branches[np.argsort(promise, kind="stable")[: _sample_size(branches, beam)]]
        return branches

    def leaves(
        self, matters: Filter, most_work: float, progress: Progress, tighten: Callable[[], None] = lambda: None
    ) -> Iterator[Branches]:
        """Every whole model that matters. The deepest full batch goes first, which bounds the memory.

        A short walk costs less than its forecast, so that waits until the walk proves long. `tighten` is called
        just before, to make `matters` as strict as it can be.
        """
        expected, done = None, 0.0
        depth = len(self._order)
        waiting: list[list[Branches]] = [[self._root], *([] for _ in range(depth))]
        self.visited = 1
        while levels := [level for level, batches in enumerate(waiting) if batches]:
            full = [level for level in levels if sum(map(len, waiting[level])) >= _batch_size(waiting[level][0])]
            level = full[-1] if full else levels[0]
            branches = Branches.joined(waiting[level])
            size = 2 * _batch_size(branches)
            branches, waiting[level] = branches[:size], [branches[size:]] if len(branches) > size else []
            done += len(branches) * self._work(level, branches)
            if expected is None and done > min(_SHORT_WALK, most_work):
                tighten()
                expected = self._forecast(matters, most_work)
            if done > _FORECAST_ERROR * most_work:
                raise OutOfReach
            progress("Searching subsets", min(99, int(100 * done / (expected or most_work))), 100)
            if level == depth:
                yield branches
                continue
            children = self._children(level, branches)
            self.visited += max(0, len(children) - len(branches))
            if children := children.where(matters(children)):
                waiting[level + 1].append(children)
        progress("Searching subsets", 100, 100)

    def _forecast(self, matters: Filter, most_work: float) -> float:
        """Follow a random sample of each level's branches, each of which stands for many (Knuth 1975)."""
        branches, represents, work = self._root, 1.0, 0.0
        for level in range(len(self._order) + 1):
            work += represents * len(branches) * self._work(level, branches)
            if work > most_work:
                raise OutOfReach
            if level < len(self._order):
                children = self._children(level, branches)
                alive = np.flatnonzero(matters(children))
                drawn = np.argsort(uniform_at(alive, level))[: _sample_size(children, _SAMPLE_SIZE)]
                branches, represents = children[alive[drawn]], represents * len(alive) / max(1, len(drawn))
        return work

    def _children(self, level: int, branches: Branches) -> Branches:
        term = self._order[level]
        width = len(self._space.term_columns[term])
        is_allowed = np.asarray(branches.chosen[list(self._space.needs[term])].all(axis=0))
        taken = branches.where(is_allowed).taking([term], width)
        return taken if term in self._space.kept else Branches.joined([branches.skipping(width), taken])

    def _work(self, level: int, branches: Branches) -> float:
        if level == len(self._order):
            return _BRANCH_WORK + branches.cells + self._leaf_work
        return _BRANCH_WORK + branches.cells * float(np.sqrt(len(self._space.term_columns[self._order[level]])))


def _batch_size(branches: Branches) -> int:
    return max(1, _BATCH_CELLS // (branches.cells + _BRANCH_WORK))


def _sample_size(branches: Branches, wanted: int) -> int:
    return max(2, min(wanted, _SAMPLE_CELLS // branches.cells))
