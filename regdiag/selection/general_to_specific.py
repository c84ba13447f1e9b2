"""General to specific: drop the least significant term, refit, and stop when all that are left are significant."""

import math
from collections.abc import Sequence

import numpy as np

from regdiag.design.blocks import Block
from regdiag.engine.plans import Plan, known
from regdiag.errors import Undefined, UserError
from regdiag.estimation.absorb.absorption import Absorption
from regdiag.estimation.absorb.nesting import crossing_columns, df_beside_clusters
from regdiag.estimation.auxiliary import AuxiliaryFit
from regdiag.estimation.basis import Values
from regdiag.estimation.covariance import CovarianceChoice, estimate_covariance, without_negative_variances
from regdiag.estimation.regression import leverages_of
from regdiag.mentions import option
from regdiag.numerics.arrays import Floats, ratio, times
from regdiag.numerics.distributions import two_sided_t_p
from regdiag.report import Notice
from regdiag.selection.problem import ReducedProblem, Subfit, WeightedRows
from regdiag.selection.ranking import ranked
from regdiag.selection.results import SearchResult, SelectionStep
from regdiag.selection.scoring import Scorer
from regdiag.selection.space import Subset
from regdiag.sources.frame import Field


class _Regression(AuxiliaryFit, frozen=True, eq=False):
    """A fit from the R factor, as covariances want it. Only a robust one reads the rows."""

    rows: WeightedRows
    fit: Subfit
    noise: float
    n: int
    df_residual: int
    variance: float
    within: Absorption | None

    @property
    def coefficients(self) -> Floats:
        return self.fit.slopes

    @property
    def bread(self) -> Floats:
        return self.fit.whitener

    def q(self, block: Block) -> Floats:
        return block.remember((self, "q"), lambda: times(self.rows(block)[:, :-1], self.fit.whitener))

    def residuals(self, block: Block) -> Floats:
        return np.asarray(self.rows(block) @ np.append(-self.fit.slopes, 1))

    def leverages(self, block: Block) -> Floats:
        def compute() -> Floats:
            if self.within is None:
                return leverages_of(self.q(block), self.noise)
            listed = np.einsum("ij,ij->i", self.q(block), self.q(block))
            return leverages_of(self.q(block), self.noise, self.within.leverages(block, listed) - listed)

        return block.remember((self, "leverages"), compute)

    def df_clustered(self, clusters: Sequence[Field]) -> Plan[int]:
        return df_beside_clusters(self.df_residual, self.within, clusters)

    def partialled(self, cluster: Field) -> Plan[Values | None]:
        return crossing_columns(self.within, cluster) if self.within else known(None)


def general_to_specific(scorer: Scorer, choice: CovarianceChoice, alpha: float, top: int) -> SearchResult:
    space = scorer.space
    scorer.problem.full_variance(option("method", "gts"))
    trail = [scorer.one(space.full)]
    steps: list[SelectionStep] = []
    while True:
        subset = trail[-1].terms
        p_values, untestable = _test_terms(scorer, subset, choice)
        term = max(
            p_values, key=lambda term: (math.inf if math.isnan(p_values[term]) else p_values[term], term), default=0
        )
        if not p_values or p_values[term] < alpha:
            break
        trail.append(scorer.one(subset - {term}))
        steps.append(SelectionStep("drop", space.labels[term], trail[-1], p_values[term]))
        scorer.progress("Testing terms", len(steps), len(space.free) + 1)
    scorer.progress("Testing terms", 1, 1)
    warnings = [
        Notice("term-untestable", f"{space.labels[term]} stays without a test: {reason}.")
        for term, reason in untestable.items()
    ]
    models = [trail[-1], *ranked(trail[:-1], scorer.criterion)][:top]
    return SearchResult(models, len(trail), is_exact=False, steps=steps, trail=trail, warnings=warnings)


def _test_terms(scorer: Scorer, subset: Subset, choice: CovarianceChoice) -> tuple[dict[int, float], dict[int, str]]:
    """The p of each term that may be the weakest, NaN if the others explain it; and why some terms have none."""
    problem = scorer.problem
    fit = problem.fit(subset)
    within, rank = problem.solution.within, problem.rank_of(fit)
    if within and not fit.k:
        return dict.fromkeys(scorer.space.droppable(subset), math.nan), {}
    if not fit.k:
        raise UserError("Every regressor is zero in all the rows used, so there is nothing to estimate.")
    noise = max(problem.coordinate_noise(fit), problem.solution.basis.noise if within else 0)
    regression = _Regression(
        problem.rows, fit, noise, problem.n, problem.n - rank, fit.rss / (problem.n - rank), within
    )
    covariance = scorer.sample.run(estimate_covariance(choice, regression), "Estimating errors")
    covariance = without_negative_variances(covariance, problem.rows.line.columns.unshifted(fit.whitener))
    # Most terms are one column, and their tests come all at once.
    sizes = np.abs(ratio(fit.slopes, np.sqrt(covariance.variances(fit.whitener))))
    dfs = covariance.dfs(fit.whitener)
    has_t_tests = fit.k == len(fit.columns) and rank > 1
    p_values, untestable, weakest = {}, {}, dict[float, tuple[float, int]]()
    for term in scorer.space.droppable(subset):
        own = scorer.space.term_columns[term]
        if has_t_tests and len(own) == 1 and (size := sizes[own[0]]) >= 0 and (df := dfs[own[0]]) > 0:
            weakest[df] = max(weakest.get(df, (-math.inf, -1)), (-size, term))
            continue
        contrasts = _own_directions(problem, fit, term)
        if len(contrasts) == rank:
            continue
        try:
            values = contrasts @ fit.span.effects[:, 0]
            p_values[term] = covariance.wald(contrasts, values).p_value if len(contrasts) else math.nan
        except Undefined as reason:
            untestable[term] = str(reason)
    return p_values | {term: float(two_sided_t_p(t, df)) for df, (t, term) in weakest.items()}, untestable


def _own_directions(problem: ReducedProblem, fit: Subfit, term: int) -> Floats:
    """Rows that span, in the fit's basis, what the model loses with the term."""
    is_own = np.isin(fit.columns, problem.space.term_columns[term])
    if fit.span.kept.all():
        return fit.span.whitener[is_own]
    rest = problem.whole.fit(fit.columns[~is_own])
    others = fit.span.coordinates[:, :-1][:, ~is_own] @ rest.span.whitener
    return np.linalg.qr(others, mode="complete")[0][:, rest.k :].T
