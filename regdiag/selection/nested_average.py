"""Averages the ordered models with Mallows' weights (Hansen 2007) or the jackknife's (Hansen and Racine 2012)."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.optimize import isotonic_regression, nnls

from regdiag.engine.columns import factor
from regdiag.mentions import option
from regdiag.numerics.arrays import Floats, lengths
from regdiag.selection.leave_one_out import LeaveOneOut
from regdiag.selection.problem import Subfit
from regdiag.selection.ranking import leaders
from regdiag.selection.results import Average, SearchResult
from regdiag.selection.scoring import Scorer


def nested_average(scorer: Scorer, top: int) -> SearchResult:
    problem, space = scorer.problem, scorer.space
    variance = problem.full_variance(option("method", "average"))
    trail = scorer.each(space.nested_subsets())
    models = leaders(trail, scorer.criterion, top)
    # A model that only adds an aliased term repeats the one before it.
    distinct = list({model.k: model for model in reversed(trail) if math.isfinite(model.loss)}.values())[::-1]
    fits = [problem.fit(model.terms) for model in distinct]
    weights = _mallows_weights(fits, variance) if scorer.criterion.name == "cp" else _jackknife_weights(scorer, fits)
    by_terms = {model.terms: float(weight) for model, weight in zip(distinct, weights, strict=True)}
    has_term = np.array([[term in model.terms for term in sorted(space.full)] for model in distinct])
    average = Average(
        [by_terms.get(model.terms, 0.0) for model in models],
        problem.coefficients(weights @ np.array([fit.slopes for fit in fits])),
        np.full(space.layout.width, np.nan),
        np.where(has_term.all(axis=0), 1, weights @ has_term),
    )
    return SearchResult(models, len(trail), is_exact=True, trail=trail, average=average)


def _mallows_weights(fits: Sequence[Subfit], variance: float) -> Floats:
    """Nested models add orthogonal pieces. The share of each piece that the average takes must fall along the order,
    and Mallows' criterion is a weighted sum of squares in those shares, so they are an isotonic regression."""
    if len(fits) == 1:
        return np.ones(1)
    gains = np.maximum(-np.diff([fit.rss for fit in fits]) / variance, 1e-30)
    unconstrained = 1 - np.diff([fit.k for fit in fits]) / gains
    shares = np.clip(isotonic_regression(unconstrained, weights=gains, increasing=False).x, 0, 1)
    return np.asarray(np.abs(np.diff(shares, prepend=1, append=0)))


def _jackknife_weights(scorer: Scorer, fits: Sequence[Subfit]) -> Floats:
    """The shortest mix of the models' errors. Pulling the weights' sum towards 1 by least squares, in place of fixing
    it, changes only their scale."""
    errors = scorer.sample.run(factor(LeaveOneOut.of(scorer.problem, fits).errors), "Leaving each row out")
    stacked = np.vstack([errors / lengths(errors).min(), np.ones(len(fits))])
    weights = nnls(stacked, np.append(np.zeros(len(errors)), 1), maxiter=100 * len(fits))[0]
    return np.asarray(weights / weights.sum())
