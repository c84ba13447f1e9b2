"""Two linear regimes that meet at an unknown value of q, and Hansen's (2000) interval for that value."""

from functools import partial

import numpy as np
from msgspec import Struct

from regdiag.design.blocks import Block
from regdiag.engine.plans import Plan, total
from regdiag.errors import UserError
from regdiag.estimation.least_squares import solve
from regdiag.estimation.regression import RegressionFit
from regdiag.estimators.nonlinear.convergence import Optimum
from regdiag.estimators.nonlinear.curves import Threshold, on_values
from regdiag.estimators.nonlinear.cuts import CutObjective, admissible_range, search_cuts
from regdiag.estimators.nonlinear.describing import search_remarks
from regdiag.estimators.nonlinear.problem import NonlinearProblem
from regdiag.numerics.arrays import Floats, side_by_side

# A regime's Gram matrix has eigenvalues from 0 to 1. This gives no weight to a direction that the regime lacks.
_RIDGE = 1e-12
_TIE = 1e-11
_BANDWIDTH = 2.345 / 2.073  # Silverman's factor for Epanechnikov's kernel, over the normal's 15% to 85% range


class ThresholdSearch(Struct, frozen=True):
    optimum: Optimum
    curve: Threshold
    cuts: Floats
    excess: Floats
    """Of the residual sum of squares at each cut over the least."""
    admissible_width: float


def search_threshold(problem: NonlinearProblem, linear: RegressionFit) -> Plan[ThresholdSearch]:
    """The global minimum over the admissible range, with what every other cut would lose."""
    design, layout = problem.design, problem.design.model.layout
    low, high = yield from admissible_range(problem)

    def columns(block: Block) -> Floats:
        return side_by_side(linear.residuals(block), linear.q(block))

    whole = yield from total(lambda block: linear.q(block).T @ columns(block))
    profile = yield from search_cuts(
        problem, CutObjective(columns, linear.k + 1, linear.k, partial(_gains, whole, high))
    )
    cuts, gains = profile.cuts[profile.cuts < high], profile.gains[profile.cuts < high]
    best = int(np.argmax(gains >= gains.max() - _TIE * linear.rss))
    curve = Threshold(design, problem.kind, np.append(np.zeros(2 * layout.width), cuts[best]))
    given_cut = yield from solve(curve.columns, design.model.target, problem.weighting, intercept=layout.intercept)
    if given_cut.basis.rank == linear.k:
        raise UserError(f"The other terms already allow any threshold in {problem.on}. Drop those built on it.")
    curve = curve.at(np.append(given_cut.line.coefficients, cuts[best]))
    remarks = search_remarks(profile.thinning, cuts[0] < cuts[-1] and cuts[best] in (low, cuts[-1]))
    optimum = Optimum(curve, np.append(given_cut.basis.kept, False), 1, remarks)
    return ThresholdSearch(optimum, curve, cuts, gains[best] - gains, high - low)


def threshold_interval(
    search: ThresholdSearch, fit: RegressionFit, level: float, *, robust: bool
) -> Plan[tuple[float, float]]:
    """From the least to the greatest cut that the likelihood ratio does not reject."""
    if fit.is_exact:
        return np.nan, np.nan
    variance = (yield from _variance_at_threshold(search, fit)) if robust else fit.rss / fit.n
    accepted = search.cuts[search.excess <= -2 * np.log1p(-np.sqrt(level)) * variance]
    return float(accepted[0]), float(accepted[-1])


def _variance_at_threshold(search: ThresholdSearch, fit: RegressionFit) -> Plan[float]:
    """Hansen's η²σ²: the mean of (x'δ)²e² over that of (x'δ)², both by kernel regression on q."""
    curve, bandwidth = search.curve, _BANDWIDTH * search.admissible_width * fit.n**-0.2

    def sums(block: Block) -> Floats:
        kernel = np.maximum(1 - ((on_values(curve.design, block) - curve.parameters[-1]) / bandwidth) ** 2, 0)
        jumps = kernel * fit.weighted(curve.change(block), block) ** 2 / fit.rss
        return np.array([jumps @ fit.residuals(block) ** 2, jumps.sum()])

    with_errors, alone = yield from total(sums)
    return float(with_errors / alone) if alone > 0 else fit.rss / fit.n


def _gains(whole: Floats, end: float, values: Floats, _: Floats, above: Floats) -> tuple[Floats, Floats]:
    """What each regime's own regression explains of the linear model's residuals."""

    def explained(sums: Floats) -> Floats:
        scores, gram = sums[:, :, :1], sums[:, :, 1:]
        return np.asarray((scores * np.linalg.solve(gram + _RIDGE * np.eye(len(whole)), scores)).sum(axis=(1, 2)))

    return values, np.where(values < end, explained(above) + explained(whole - above), 0)
