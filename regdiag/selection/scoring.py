"""Scores models one by one. This is the definition; faster searches only find which models to bring here."""

import math
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct

from regdiag.design.sample import Sample
from regdiag.engine.runner import Progress
from regdiag.selection.criteria import Criterion
from regdiag.selection.focus import Focus
from regdiag.selection.folds import Fold
from regdiag.selection.leave_one_out import LeaveOneOut
from regdiag.selection.problem import ReducedProblem, Subfit
from regdiag.selection.results import ScoredModel
from regdiag.selection.space import ModelSpace, Subset

_CELLS_AT_ONCE = 1 << 21
_MODELS_AT_ONCE = 2_048

NO_COEFFICIENT = "it has no coefficient to estimate"
_UNPREDICTABLE = {
    "cv": "one fold holds all the rows that some coefficient rests on",
    "loo": "a row has leverage 1, so the other rows cannot predict it",
}


class ModelScorer(Struct, frozen=True):
    """All that a search needs if it fits each model that it looks at."""

    sample: Sample
    criterion: Criterion

    @property
    @abstractmethod
    def space(self) -> ModelSpace: ...

    @abstractmethod
    def each(self, subsets: Iterable[Subset]) -> list[ScoredModel]: ...

    @abstractmethod
    def misfit(self, subset: Subset) -> float:
        """The residual sum of squares or the deviance, which can rank models that have no score."""

    @property
    def progress(self) -> Progress:
        return self.sample.blocks.runner.progress

    def one(self, subset: Subset) -> ScoredModel:
        return self.each([subset])[0]


class Scorer(ModelScorer, frozen=True):
    """For least squares."""

    problem: ReducedProblem
    folds: Sequence[Fold] = ()
    focus: Focus | None = None

    @property
    def space(self) -> ModelSpace:
        return self.problem.space

    def misfit(self, subset: Subset) -> float:
        return self.problem.fit(subset).rss

    def each(self, subsets: Iterable[Subset]) -> list[ScoredModel]:
        listed = list(subsets)
        size = max(1, min(_MODELS_AT_ONCE, _CELLS_AT_ONCE // self.problem.whole.r_factor.size))
        return [model for first in range(0, len(listed), size) for model in self._batch(listed[first : first + size])]

    def from_squares(self, subset: Subset, k: int, squares: float) -> ScoredModel:
        """From the sum of squared errors that the criterion goes by."""
        if math.isnan(squares):
            return ScoredModel(self.space, subset, k, math.inf, math.nan, _UNPREDICTABLE[self.criterion.name])
        loss = float(self.criterion.loss(squares, k))
        return ScoredModel(self.space, subset, k, loss, *self.criterion.score(loss, squares))

    def _batch(self, subsets: Sequence[Subset]) -> Iterator[ScoredModel]:
        fits = [self.problem.fit(subset) for subset in subsets]
        squares = iter(self._squares([fit for fit in fits if self.problem.rank_of(fit)]))
        for subset, fit in zip(subsets, fits, strict=True):
            if not (k := self.problem.rank_of(fit)):
                yield ScoredModel(self.space, subset, 0, math.inf, math.nan, NO_COEFFICIENT)
            elif self.focus:
                risk = self.focus.risk_of(fit)
                yield ScoredModel(self.space, subset, k, risk, risk)
            else:
                yield self.from_squares(subset, k, float(next(squares)))

    def _squares(self, fits: Sequence[Subfit]) -> Iterable[float]:
        if self.criterion.name == "loo" and fits:
            return self.sample.run(LeaveOneOut.of(self.problem, fits).sums_of_squares(), "Leaving each row out")
        return [self._held_out_squares(fit) if self.folds else fit.rss for fit in fits]

    def _held_out_squares(self, fit: Subfit) -> float:
        squares = 0.0
        for fold in self.folds:
            trained = fold.training.fit(fit.columns[fit.span.kept])
            if trained.k < fit.k:
                return math.nan
            squares += fold.squared_errors(trained.slopes[:, None])[0]
        return squares
