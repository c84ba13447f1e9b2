"""The exact best subsets, by branch and bound (Furnival and Wilson 1974; Gatu and Kontoghiorghes 2006).

No model of a branch has a smaller RSS than the one that takes every undecided term, or a smaller rank than the one
that takes none. Held-out errors sum to at least the RSS, so the same bound serves cross-validation;
leave-one-out has a closer one.
"""

import numpy as np

from regdiag.numerics.arrays import Bools, Floats
from regdiag.selection.branches import Branches
from regdiag.selection.criteria import Criterion
from regdiag.selection.leave_one_out import LeaveOneOut, PressBound, press_bound
from regdiag.selection.ranking import best_first, leaders
from regdiag.selection.results import SearchResult
from regdiag.selection.scoring import Scorer
from regdiag.selection.space import Subset
from regdiag.selection.tree import MOST_WORK, OutOfReach, Tree

_NARROW_BEAM, _WIDE_BEAM = 8, 256
_LOO_CELLS = 1 << 21
_SINGLE_FIT_WORK = 20_000
_MOST_TERMS_ONE_BY_ONE = 16
_LOO_ALLOWANCE = 4  # keeps twenty terms on a few thousand rows within reach, even if none can be ruled out


class BestModels:
    def __init__(self, criterion: Criterion, terms: int, top: int) -> None:
        self._criterion = criterion
        self._top = top
        self._chosen: Bools = np.zeros((terms, 0), dtype=bool)
        self.losses: Floats = np.zeros(0)

    @property
    def subsets(self) -> list[Subset]:
        return _subsets_of(self._chosen)

    def admits(self, losses: Floats) -> Bools:
        if len(self.losses) < self._top:
            return np.isfinite(losses)
        return np.asarray(losses <= self.losses[-1] + self._criterion.tie(self.losses[-1]))

    def enter(self, chosen: Bools, losses: Floats) -> None:
        admitted = self.admits(losses)
        if not admitted.any():
            return
        chosen = np.concatenate([self._chosen, chosen[:, admitted]], axis=1)
        losses = np.concatenate([self.losses, losses[admitted]])
        distinct = np.unique(np.packbits(chosen, axis=0), axis=1, return_index=True)[1] if len(chosen) else [0]
        best = np.take(distinct, best_first(losses[distinct], chosen[:, distinct], self._criterion)[: self._top])
        self._chosen, self.losses = chosen[:, best], losses[best]


def best_subsets(scorer: Scorer, top: int, most_work: float = MOST_WORK) -> SearchResult:
    """The best `top` models. Raises OutOfReach if that would take more than about `most_work`."""
    problem, space, criterion = scorer.problem, scorer.space, scorer.criterion
    if not space.is_additive:
        return _one_by_one(scorer, top, most_work)
    # The focus coefficient depends on which aliased column is left out, and so on the order.
    order = sorted(space.full) if scorer.focus and not problem.whole.is_independent else problem.strongest_first
    contrasts = scorer.focus.contrast[None] if scorer.focus else np.zeros((0, space.layout.width))
    press, leaf_work = None, 0.0
    if criterion.name == "loo":
        press = scorer.sample.run(press_bound(problem), "Leaving each row out")
        contrasts, leaf_work = press.contrasts, _single_fit_work(scorer) / _LOO_ALLOWANCE
    tree = Tree(problem, order, contrasts, scorer.folds, leaf_work)
    best = BestModels(criterion, len(space.full), top)
    guide = criterion if criterion.rests_on_rss else Criterion.of("aic", problem)

    def matters(branches: Branches) -> Bools:
        return best.admits(_least_losses(scorer, press, branches))

    def look_ahead(beam: int) -> None:
        promising = tree.promising_leaves(guide, max(beam, 2 * top))
        if press:
            promising = promising[: 2 * top]  # each one reads the rows, and a refusal must not wait for that
        best.enter(promising.chosen, _losses(scorer, promising))

    look_ahead(_NARROW_BEAM)
    for leaves in tree.leaves(matters, most_work, scorer.progress, lambda: look_ahead(_WIDE_BEAM)):
        contenders = leaves.where(matters(leaves))
        best.enter(contenders.chosen, _losses(scorer, contenders))
    return SearchResult(leaders(scorer.each(best.subsets or [space.kept]), criterion, top), tree.visited, is_exact=True)


def _least_losses(scorer: Scorer, press: PressBound | None, branches: Branches) -> Floats:
    criterion, rank = scorer.criterion, branches.rank
    if scorer.focus:
        return np.asarray(scorer.focus.full_variance * branches.spreads[0])
    if press:
        return criterion.loss(press.least_squares(branches.least_rss, branches.spreads), rank)
    if scorer.folds:
        return criterion.loss(branches.least_rss, rank)
    # A model takes no further column that is not aliased, or else at least one.
    return np.minimum(criterion.loss(branches.rss, rank), criterion.loss(branches.least_rss, rank + 1))


def _losses(scorer: Scorer, leaves: Branches) -> Floats:
    if scorer.criterion.name == "loo":
        return _leave_one_out_losses(scorer, leaves)
    if scorer.focus:
        return scorer.focus.risk(leaves.estimates[0], leaves.spreads[0])
    squares = leaves.held_out_squares if scorer.folds else leaves.least_rss
    return np.where(leaves.rank > 0, scorer.criterion.loss(squares, leaves.rank), np.inf)


def _leave_one_out_losses(scorer: Scorer, leaves: Branches) -> Floats:
    problem = scorer.problem
    if not (len(leaves) and (leaves.rank > problem.absorbed_rank).all() and problem.whole.is_independent):
        return np.array([model.loss for model in scorer.each(_subsets_of(leaves.chosen))])
    has_column = scorer.space.has_columns(leaves.chosen)
    batches = np.array_split(has_column, min(len(leaves), 1 + len(leaves) * problem.whole.r_factor.size // _LOO_CELLS))
    plans = (LeaveOneOut.of_independent(problem, batch).sums_of_squares() for batch in batches)
    squares = np.concatenate([scorer.sample.run(plan, "Leaving each row out") for plan in plans])
    return np.where(np.isnan(squares), np.inf, scorer.criterion.loss(squares, leaves.rank))


def _one_by_one(scorer: Scorer, top: int, most_work: float) -> SearchResult:
    """For terms whose span depends on the others present, which the tree cannot follow."""
    free = len(scorer.space.free)
    if free > _MOST_TERMS_ONE_BY_ONE or _single_fit_work(scorer) * 2**free > most_work:
        raise OutOfReach
    subsets = scorer.space.all_subsets()
    return SearchResult(leaders(scorer.each(subsets), scorer.criterion, top), len(subsets), is_exact=True)


def _single_fit_work(scorer: Scorer) -> float:
    problem, width = scorer.problem, scorer.space.layout.width
    fit = _SINGLE_FIT_WORK * (1 if problem.whole.is_independent else 3) + width**3 / 20
    rows = problem.n * width * (0.25 + width / 200) if scorer.criterion.name == "loo" else 0
    return fit * (1 + len(scorer.folds)) + rows


def _subsets_of(chosen: Bools) -> list[Subset]:
    return [frozenset(np.flatnonzero(column).tolist()) for column in chosen.T]
