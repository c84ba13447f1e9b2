"""Averages all subsets with weights ∝ exp(−score/2) (Buckland, Burnham and Augustin 1997)."""

import math

import numpy as np

from regdiag.mentions import option
from regdiag.numerics.arrays import Bools
from regdiag.selection.branches import Branches
from regdiag.selection.results import Average, SearchResult
from regdiag.selection.scoring import Scorer
from regdiag.selection.subsets import best_subsets
from regdiag.selection.tree import MOST_WORK, Tree

_NEGLECTED_WEIGHT = 1e-16


def smoothed_average(scorer: Scorer, top: int) -> SearchResult:
    problem, space, criterion = scorer.problem, scorer.space, scorer.criterion
    problem.full_variance(option("method", "average"))
    models = best_subsets(scorer, top, MOST_WORK / 30).models
    best, width = models[0], space.layout.width
    # Even if every subset were this far behind, together they would weigh nothing.
    horizon = best.loss + 2 * (len(space.free) * math.log(2) - math.log(_NEGLECTED_WEIGHT))

    def matters(branches: Branches) -> Bools:
        return criterion.loss(branches.least_rss, branches.rank) <= horizon

    # Which aliased column is left out, and so what is averaged, depends on the order.
    order = problem.strongest_first if problem.whole.is_independent else sorted(space.full)
    contrasts = problem.rows.line.columns.unshifted(np.eye(width))
    tree = Tree(problem, order, contrasts, leaf_work=width)
    # Moments about the best model's coefficients do not cancel.
    anchor = contrasts @ problem.fit(best.terms).slopes
    total, first, second, inclusion = 0.0, np.zeros(width), np.zeros(width), np.zeros(len(space.full))
    for leaves in tree.leaves(matters, MOST_WORK, scorer.progress):
        weights = np.exp((best.loss - criterion.loss(leaves.least_rss, leaves.rank)) / 2) * (leaves.rank > 0)
        gaps = leaves.estimates - anchor[:, None]
        total += weights.sum()
        first += gaps @ weights
        second += (gaps**2 + leaves.spreads * (leaves.least_rss / (problem.n - leaves.rank))) @ weights
        inclusion += leaves.chosen @ weights
    coefficients = anchor + first / total
    coefficients[0] += problem.rows.line.level
    inclusion[list(space.kept)] = total
    average = Average(
        [math.exp((best.loss - model.loss) / 2) / total for model in models],
        coefficients,
        np.sqrt(np.maximum(second / total - (first / total) ** 2, 0)),
        np.minimum(inclusion / total, 1),
    )
    return SearchResult(models, tree.visited, is_exact=True, average=average)
