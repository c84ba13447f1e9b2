"""LASSO (Tibshirani 1996), SCAD (Fan and Li 2001) and MCP (Zhang 2010) along a path of λ."""

from collections.abc import Iterator
from typing import Self

import numpy as np
from msgspec import Struct

from regdiag.numerics.arrays import Floats, Ints, lengths
from regdiag.records import replace
from regdiag.report import Notice
from regdiag.selection.penalties import PenalisedSquares, Penalty
from regdiag.selection.problem import Factored
from regdiag.selection.ranking import leaders, ranked
from regdiag.selection.results import PathPoint, PenaltyPath, ScoredModel, SearchResult
from regdiag.selection.scoring import Scorer
from regdiag.selection.space import ModelSpace, Subset

_PATH_LENGTH = 100
_PATH_RANGE = 1e-4


class _Standardised(Struct, frozen=True):
    """A R factor's columns with weighted mean 0 and mean square 1. Without an intercept they are not centred."""

    squares: PenalisedSquares
    columns: Ints
    scales: Floats
    means: Floats
    """Of all the R factor's columns and its target; empty without an intercept."""
    width: int
    start: Floats
    """The fit of the unpenalised columns alone."""

    @classmethod
    def of(cls, factored: Factored, space: ModelSpace, kept: Subset, weight_sum: float) -> Self:
        matrix, constant = factored.r_factor, int(space.layout.intercept)
        centred, means = matrix[constant:], matrix[0] / matrix[0, 0] if constant else np.zeros(0)
        sizes = lengths(centred[:, :-1])
        unpenalised = factored.fit(space.columns(kept))
        is_usable = sizes > factored.noise
        is_usable[unpenalised.columns[~unpenalised.span.kept]] = False
        columns = np.flatnonzero(is_usable)
        unit, root = centred[:, columns] / sizes[columns], np.sqrt(weight_sum)
        squares = PenalisedSquares(unit.T @ unit, centred[:, -1] @ unit / root, ~np.isin(columns, unpenalised.columns))
        scales = sizes[columns] / root
        return cls(squares, columns, scales, means, len(sizes), unpenalised.slopes[columns] * scales)

    @property
    def lambda_max(self) -> float:
        """The least λ that keeps every penalised coefficient at zero."""
        pulls = self.squares.moments - self.squares.gram @ self.start
        return float(np.abs(pulls[self.squares.is_penalised]).max(initial=0))

    def path(self, name: str, lambdas: Floats) -> Iterator[Floats]:
        """Slopes on the R factor's columns at each λ, each found from the one before."""
        beta = self.start
        for lambda_ in lambdas:
            beta = self.squares.minimise(Penalty.named(name, lambda_), beta)
            slopes = np.zeros(self.width)
            slopes[self.columns] = beta / self.scales
            if len(self.means):
                slopes[0] = self.means[-1] - self.means[:-1] @ slopes
            yield slopes


def shrink(scorer: Scorer, name: str, kept: Subset, lambda_: float | None, top: int) -> SearchResult:
    """The scorer's space codes the terms as the full model does. The terms of `kept` are not penalised."""
    problem, space = scorer.problem, scorer.space
    weight_sum = problem.solution.weight_sum
    whole = _Standardised.of(problem.whole, space, kept, weight_sum)
    is_settled = problem.fit(kept).rss <= problem.floor or not whole.lambda_max
    lambdas = np.zeros(1) if is_settled else whole.lambda_max * np.geomspace(1, _PATH_RANGE, _PATH_LENGTH)
    if lambda_ is not None:
        lambdas = np.append(lambdas[lambdas > lambda_], lambda_)
    fits = len(lambdas) * (1 + len(scorer.folds))

    def follow(standardised: _Standardised, turn: int) -> Floats:
        slopes = []
        for on_path in standardised.path(name, lambdas):
            slopes.append(on_path)
            scorer.progress("Following the path", turn * len(lambdas) + len(slopes), fits)
        return np.transpose(slopes)

    slopes = follow(whole, 0)
    squares = lengths(problem.whole.r_factor[:, -1:] - problem.whole.r_factor[:, :-1] @ slopes) ** 2
    if scorer.folds:
        squares = np.zeros(len(lambdas))
    for turn, fold in enumerate(scorer.folds, 1):
        # Without an intercept no R factor holds the sum of a fold's weights, so the folds count as equal.
        share = 1 - 1 / len(scorer.folds)
        own_sum = fold.training.r_factor[0, 0] ** 2 if space.layout.intercept else share * weight_sum
        squares += fold.squared_errors(follow(_Standardised.of(fold.training, space, kept, own_sum), turn))
    scales = np.zeros(space.layout.width)
    scales[whole.columns] = whole.scales
    points = [
        PathPoint(
            float(penalty), _score(scorer, kept, own, float(own_squares)), problem.coefficients(own), own * scales
        )
        for penalty, own, own_squares in zip(lambdas, slopes.T, squares, strict=True)
    ]
    candidates = points if lambda_ is None else points[-1:]
    by_terms: dict[Subset, ScoredModel] = {}
    for model in ranked((point.model for point in candidates), scorer.criterion):
        by_terms.setdefault(model.terms, model)
    models = leaders(by_terms.values(), scorer.criterion, top) if lambda_ is None else [points[-1].model]
    path = PenaltyPath(points, next(point for point in points if point.model is models[0]))
    result = SearchResult(models, len(points), is_exact=False, path=path)
    if lambda_ is None and len(points) > 1 and path.chosen is points[-1]:
        message = "The best λ is the smallest on the path, so these data call for little or no shrinkage."
        return replace(result, warnings=[Notice("path-end", message)])
    return result


def _score(scorer: Scorer, kept: Subset, slopes: Floats, squares: float) -> ScoredModel:
    """The degrees of freedom are the rank of the columns in use (Tibshirani and Taylor 2012)."""
    space, whole = scorer.space, scorer.problem.whole
    terms = kept.union(i for i, columns in enumerate(space.term_columns) if slopes[columns].any())
    used = np.union1d(np.flatnonzero(slopes), space.columns(kept))
    k = len(used) if whole.is_independent else whole.fit(used).k
    return scorer.from_squares(terms, k + scorer.problem.absorbed_rank, squares)
