"""A quantile's solution as a Fit: its linearisation, with the density of Powell's (1991) kernel."""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import asdict

from regdiag.design.blocks import Block
from regdiag.engine.columns import gram, moments
from regdiag.engine.gather import quantiles
from regdiag.engine.plans import Plan, together, total
from regdiag.estimation.basis import Values, Weighting
from regdiag.estimation.linear import beside_constant
from regdiag.estimation.regression import RegressionFit
from regdiag.estimation.solution import LinearPredictor
from regdiag.estimators.quantile.programme import NOISE
from regdiag.estimators.quantile.reduction import Rows
from regdiag.numerics.arrays import Floats, cross, lengths
from regdiag.numerics.closed_forms import check_loss
from regdiag.records import replace

_NORMAL = NormalDist()
_NORMAL_IQR = 1.34


class Signs(Struct, frozen=True, eq=False):
    """Each row's score: τ above the fit and τ − 1 below it. The rows on it take up the balance, as their duals do."""

    rows: Rows
    tau: float
    optimum: Floats
    balance: Floats

    def residuals(self, block: Block) -> Floats:
        """Exactly zero on the fit."""

        def compute() -> Floats:
            residuals = self.rows.residuals(self.optimum, block)
            return np.where(self.rows.sides(residuals, self.optimum, block) == 0, 0.0, residuals)

        return block.remember((self.rows, self.optimum.tobytes()), compute)

    def __call__(self, block: Block) -> Floats:
        residuals = self.residuals(block)
        scores, is_on = self.tau - (residuals < 0), residuals == 0
        scores[is_on] = self.rows.basis.coordinates(block)[is_on] @ self.balance
        return np.asarray(scores)


class Spread(NamedTuple):
    """Of the weighted residuals."""

    median: float
    scale: float
    """Their standard deviation if they are normal, from the quartiles."""


class QuantileFit(RegressionFit, frozen=True, eq=False, kw_only=True):
    """The estimates' error is about `bread` times the sum of `q` times `residuals`, as in least squares.

    Here the residuals are the scores over the density. So `basis`, which gives the bread and serves for new rows, also
    undoes the ways in which the density differs from row to row, and is not the orthonormal one.
    """

    scaled: RegressionFit
    """Least squares under the squared weights, which has the orthonormal columns."""
    signs: Signs
    sparsity: float
    """One over the errors' average density at the quantile. Zero if it cannot be estimated."""
    residual_spread: Spread
    objective: float
    tied: int
    """The rows that lie on the fit."""
    null_objective: float = math.nan

    @property
    def tau(self) -> float:
        return self.signs.tau

    @property
    def is_exact(self) -> bool:
        return not self.sparsity or self.df_residual <= 0

    @property
    def variance(self) -> float:
        return self.tau * (1 - self.tau) * self.sparsity**2

    @property
    def prior_weighting(self) -> Weighting:
        return self.signs.rows.weighting

    def summary(self, of_least_squares: dict[str, float]) -> dict[str, float]:
        """The pseudo-R² is Koenker and Machado's (1999)."""
        explained = 1 - self.objective / self.null_objective if self.null_objective > 0 else math.nan
        return {key: of_least_squares[key] for key in ("f_statistic", "f_p_value")} | {"pseudo_r_squared": explained}

    def raw_residuals(self, block: Block) -> Floats:
        return self.signs.residuals(block)

    def residuals(self, block: Block) -> Floats:
        return block.remember((self, "residuals"), lambda: self.sparsity * self.signs(block))

    def q(self, block: Block) -> Floats:
        return self.scaled.q(block)

    def leverages(self, block: Block) -> Floats:
        return self.scaled.leverages(block)

    def variances_without(self, block: Block) -> Floats:
        return np.full(len(block), self.variance or np.nan)

    def standardized(self, block: Block) -> Floats:
        """By the residuals' own median and quartiles, since the scores say nothing of how far off a row lies."""
        median, scale = self.residual_spread
        return (self.weighted(self.raw_residuals(block), block) - median) / (scale or np.nan)

    def studentized(self, block: Block) -> Floats:
        return self.standardized(block)


def linearised(scaled: RegressionFit, rows: Rows, tau: float, optimum: Floats) -> Plan[QuantileFit]:
    """Matches summary.rq(se = "ker") in R's quantreg."""
    signs = Signs(rows, tau, optimum, np.zeros(len(optimum)))

    def residuals(block: Block) -> Floats:
        return block.remember((signs, "weighted"), lambda: signs.residuals(block) * rows.weights(block))

    def on_the_fit(block: Block) -> Floats:
        is_on = residuals(block) == 0
        return np.asarray(rows.basis.coordinates(block)[is_on] * np.sqrt(rows.weights(block)[is_on])[:, None])

    def sums(block: Block) -> Floats:
        counts = [check_loss(residuals(block), tau).sum(), np.count_nonzero(residuals(block) == 0)]
        return np.append(counts, (rows.weights(block) * signs(block)) @ rows.basis.coordinates(block))

    (low, median, high), found, (totals, ties) = yield from together(
        quantiles(residuals, np.array([0.25, 0.5, 0.75]), rows.n),
        moments(lambda block: residuals(block) / math.sqrt(scaled.rss or 1)),
        together(total(sums), gram(on_the_fit)),
    )
    objective, tied = totals[:2]
    balanced = replace(signs, balance=-np.linalg.lstsq(ties, totals[2:])[0])
    spread = Spread(float(median), float(high - low) / _NORMAL_IQR)
    width = _bandwidth(tau, rows.n) * min(spread.scale, math.sqrt(found.squares * scaled.rss / max(1, rows.n - 1)))
    (sparsity, unevenness), squares = yield from together(
        _density(scaled.q, residuals, width, scaled.basis.rank), gram(balanced)
    )
    basis = replace(
        scaled.basis,
        columns=replace(scaled.basis.columns, levels=None),
        whitener=scaled.basis.whitener @ np.linalg.inv(unevenness),
    )
    slopes = rows.basis.whitener @ optimum
    slopes[np.abs(slopes) < NOISE * np.linalg.norm(optimum) * lengths(rows.basis.whitener.T)] = 0
    line = LinearPredictor(rows.basis.columns, rows.level, slopes)
    factor = scaled.solution.r_factor[:, :-1]
    coordinates = unevenness @ ((factor @ slopes) @ (factor @ scaled.basis.whitener))
    constant = None if scaled.solution.constant is None else unevenness @ scaled.solution.constant
    overall, rss = beside_constant(coordinates, constant), float(squares * sparsity**2)
    return QuantileFit(
        **asdict(replace(scaled, mean=line, basis=basis, rss=rss, rounding=0.0, overall_contrasts=overall)),
        scaled=scaled,
        signs=balanced,
        sparsity=sparsity,
        residual_spread=spread,
        objective=float(objective),
        tied=int(tied),
    )


def _bandwidth(tau: float, n: int) -> float:
    """Hall and Sheather's (1988), for errors of standard deviation 1."""
    z = _NORMAL.inv_cdf(tau)
    share = (_NORMAL.inv_cdf(0.975) ** 2 * 1.5 * _NORMAL.pdf(z) ** 2 / (2 * z**2 + 1) / n) ** (1 / 3)
    while not 0 < tau - share < tau + share < 1:
        share /= 2
    return _NORMAL.inv_cdf(tau + share) - _NORMAL.inv_cdf(tau - share)


def _density(q: Values, residuals: Values, width: float, rank: int) -> Plan[tuple[float, Floats]]:
    """The sparsity, and the Gram product of q under each row's density times that."""
    if not width > 0:
        return 0.0, np.eye(rank)

    def products(block: Block) -> Floats:
        distances = np.minimum(np.abs(residuals(block)), 30 * width) / width
        rooted = q(block) * np.exp(-(distances**2) / 4)[:, None]
        return cross(rooted, rooted)

    hessian = (yield from total(products)) / (width * math.sqrt(2 * math.pi))
    sparsity = rank / float(np.trace(hessian))
    return sparsity, hessian * sparsity
