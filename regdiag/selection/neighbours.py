"""Screens the models one term away from a given one, with one factorisation for them all."""

from collections.abc import Sequence

import numpy as np

from regdiag.numerics.arrays import Floats, Ints, lengths
from regdiag.selection.problem import Factored
from regdiag.selection.scoring import Scorer
from regdiag.selection.space import Subset

_SHORTLIST = 10


def shortlist(scorer: Scorer, subset: Subset, terms: Sequence[int]) -> Sequence[int]:
    """Those of `terms` that are most worth adding or dropping, and all those for which the shortcut does not hold."""
    problem, space = scorer.problem, scorer.space
    fitted = [fold.training for fold in scorer.folds] or [problem.whole]
    if len(terms) <= _SHORTLIST or scorer.criterion.name in ("loo", "fic") or not space.is_additive:
        return terms
    collinear = np.any([each.collinear for each in fitted], axis=0)
    unscreened = {term for term in terms if collinear[space.term_columns[term]].any()}
    columns = space.columns(subset)
    dropped = [term for term in terms if term in subset and term not in unscreened]
    added = [term for term in terms if term not in subset and term not in unscreened]
    drops, adds = ([space.term_columns[term] for term in each] for each in (dropped, added))
    slopes = (_slopes_after(each, columns, drops, adds) for each in fitted)
    if scorer.folds:
        squares = sum(fold.squared_errors(each) for fold, each in zip(scorer.folds, slopes, strict=True))
    else:
        squares = lengths(problem.whole.triangle[:, -1:] - problem.whole.triangle[:, :-1] @ next(slopes)) ** 2
    ranks = problem.whole.fit(columns).k + np.array([*(-len(each) for each in drops), *map(len, adds)])
    best = np.argsort(scorer.criterion.loss(squares, ranks), kind="stable")[:_SHORTLIST]
    return sorted(unscreened.union((dropped + added)[i] for i in best))


def _slopes_after(factored: Factored, columns: Ints, drops: Sequence[Ints], adds: Sequence[Ints]) -> Floats:
    """A column for each move."""
    fit = factored.fit(columns)
    effects, matrix = fit.span.effects[:, 0], factored.triangle
    lost = np.zeros((fit.k, len(drops)))
    for column, own in zip(lost.T, drops, strict=True):
        directions = fit.whitener[own].T
        column[:] = directions @ _regress(effects, directions)
    after_drops = fit.whitener @ (effects[:, None] - lost)
    if not adds:
        return after_drops
    on_present = fit.whitener @ ((matrix[:, :-1] @ fit.whitener).T @ matrix)
    residuals = matrix - matrix[:, :-1] @ on_present
    gained = np.zeros((fit.width, len(adds)))
    for column, own in zip(gained.T, adds, strict=True):
        column[own] = _regress(residuals[:, -1], residuals[:, own])
    return np.hstack([after_drops, on_present[:, -1:] + gained - on_present[:, :-1] @ gained])


def _regress(target: Floats, columns: Floats) -> Floats:
    if columns.shape[1] == 1:
        return np.asarray(target @ columns / (columns[:, 0] @ columns[:, 0]))
    q, r = np.linalg.qr(columns)
    return np.linalg.solve(r, target @ q)
