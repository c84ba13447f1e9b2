"""Scores the models one term away from the current one, by updating its fit where that is as good as a refit."""

from collections.abc import Sequence

import numpy as np

from regdiag.numerics.arrays import Bools, Floats, Ints
from regdiag.selection.results import ScoredModel
from regdiag.selection.scoring import ModelScorer, Scorer
from regdiag.selection.space import Subset
from regdiag.selection.updating import UpdatedFit

_SHORTLIST = 10
_ACCURACY = 1e-12  # of a sum of squares; well inside a tie


class Neighbours:
    """Follows a search that adds or drops one term at a time. This one refits every model."""

    def __init__(self, scorer: ModelScorer, subset: Subset) -> None:
        self._scorer, self._subset = scorer, subset

    def move(self, term: int) -> None:
        """Add the term, or drop it if the model has it."""
        self._subset ^= {term}

    def best(self, terms: Sequence[int]) -> list[ScoredModel]:
        """Of the moves of these terms, at least the best few."""
        return self._scorer.each(self._subset ^ {term} for term in terms)


def neighbours_of(scorer: ModelScorer, subset: Subset, wanted: int = 1) -> Neighbours:
    """`wanted` is how many of the best moves the caller may need."""
    space, wanted = scorer.space, max(wanted, _SHORTLIST)
    can_update = space.is_additive and scorer.criterion.name not in ("loo", "fic")
    if isinstance(scorer, Scorer) and can_update and len(space.free) > wanted:
        return _UpdatedNeighbours(scorer, subset, wanted)
    return Neighbours(scorer, subset)


class _UpdatedNeighbours(Neighbours):
    _scorer: Scorer

    def __init__(self, scorer: Scorer, subset: Subset, wanted: int) -> None:
        super().__init__(scorer, subset)
        space, fitted = scorer.space, [fold.training for fold in scorer.folds] or [scorer.problem.whole]
        self._wanted = wanted
        self._fits = [UpdatedFit(problem, space.columns(subset)) for problem in fitted]
        collinear = np.any([updated.collinear for updated in fitted], axis=0)
        self._collinear = {term for term in space.free if collinear[space.term_columns[term]].any()}

    def move(self, term: int) -> None:
        space, is_updatable = self._scorer.space, self._is_updatable(term)
        super().move(term)
        for fit in self._fits:
            if not is_updatable:
                fit.refit(space.columns(self._subset))
            elif term in self._subset:
                fit.add(space.term_columns[term])
            else:
                fit.drop(space.term_columns[term])

    def best(self, terms: Sequence[int]) -> list[ScoredModel]:
        """Of the moves of these terms: the best few, and all those that an update cannot judge."""
        scorer, subset = self._scorer, self._subset
        if len(terms) <= self._wanted:
            return super().best(terms)
        to_refit = {term for term in self._collinear.intersection(terms) if not self._is_updatable(term)}
        dropped = [term for term in terms if term in subset and term not in to_refit]
        added = [term for term in terms if term not in subset and term not in to_refit]
        moves = dropped + added
        squares, ranks, is_accurate = self._after(dropped, added)
        models = {}
        for i in np.argsort(scorer.criterion.loss(squares, ranks), kind="stable")[: self._wanted]:
            if is_accurate[i] and ranks[i]:
                models[moves[i]] = scorer.from_squares(subset ^ {moves[i]}, int(ranks[i]), float(squares[i]))
            else:
                to_refit.add(moves[i])
        models.update(zip(to_refit, scorer.each(subset ^ {term} for term in to_refit), strict=True))
        return [models[term] for term in sorted(models)]

    def _is_updatable(self, term: int) -> bool:
        """Whether the move changes the rank by the term's width."""
        return term not in self._collinear or (term in self._subset and all(fit.has_full_rank for fit in self._fits))

    def _after(self, dropped: list[int], added: list[int]) -> tuple[Floats, Ints, Bools]:
        """For each move: the squares that the criterion goes by, the rank, and whether a refit would agree."""
        scorer, fits = self._scorer, self._fits
        columns = scorer.space.term_columns
        drops, adds = ([columns[term] for term in terms] for terms in (dropped, added))
        rank = scorer.problem.absorbed_rank + max(fit.k for fit in fits)
        ranks = rank + np.array([*(-len(drop) for drop in drops), *map(len, adds)], dtype=int)
        error = max(fit.error for fit in fits)
        if scorer.folds:
            by_fold = zip(scorer.folds, fits, strict=True)
            squares = np.sum([fold.squared_errors(fit.slopes_after(drops, adds)) for fold, fit in by_fold], axis=0)
            # A fold whose training rows lack a coefficient leaves the score undefined, which only a refit finds.
            is_accurate = (error <= _ACCURACY * np.sqrt(squares)) & all(fit.has_full_rank for fit in fits)
            return squares, ranks, is_accurate
        changes = fits[0].rss_changes(drops, adds)
        squares = fits[0].rss + changes
        return squares, ranks, error * (2 * np.sqrt(np.abs(changes)) + error) <= _ACCURACY * squares
