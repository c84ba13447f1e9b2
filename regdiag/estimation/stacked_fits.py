"""Thousands of small least-squares fits at once, from their R factors.

A model that is not plainly well posed is marked, and left to the ordinary estimator.
"""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from regdiag.estimation.covariance import CovarianceChoice
from regdiag.estimation.stacked import ResidualChecks, RunFactors
from regdiag.numerics.arrays import Bools, Floats, Ints
from regdiag.numerics.closed_forms import least_squares_summary
from regdiag.numerics.distributions import f_p_values, t_critical, two_sided_t_p

_LEAST_NEW_SHARE = 1e-5  # of a column's spread, that the earlier columns must leave unexplained
_LEAST_EIGENVALUE = 1e-8


class StackedFits(Struct, frozen=True):
    n: Ints
    coefficients: Floats
    errors: Floats
    cautious_errors: Floats
    """hc3 beside classical errors, and cr3 beside cr1. NaN where the rows were not looked at."""
    clusters: Ints
    """Zero without any."""
    rss: Floats
    tss: Floats
    f: Floats
    log_weight_sum: Floats
    is_sound: Bools
    checks: ResidualChecks
    is_binary: Bools

    @property
    def df(self) -> Ints:
        """Of t and F."""
        return np.where(self.clusters > 0, self.clusters - 1, self.n - self.coefficients.shape[1])

    def inference(self, level: float, alpha: float) -> dict[str, Floats]:
        """What a report says of each coefficient."""
        errors, df = self.errors, self.df
        dfs, places = np.unique(df, return_inverse=True)

        def critical(level: float) -> Floats:
            return np.array([t_critical(level, degrees) for degrees in dfs.tolist()])[places, None]

        p = two_sided_t_p(self.coefficients / errors, df[:, None].astype(float))
        margins, robust_t = critical(level) * errors, np.abs(self.coefficients / self.cautious_errors)
        return {
            "estimate": self.coefficients,
            "std_error": errors,
            "statistic": self.coefficients / errors,
            "p_value": p,
            "conf_low": self.coefficients - margins,
            "conf_high": self.coefficients + margins,
            "robust_std_error": self.cautious_errors,
            "significance_depends": ((p < alpha) != (robust_t > critical(1 - alpha))) & ~np.isnan(robust_t),
        }

    def summary(self) -> dict[str, Floats]:
        n, k = self.n, self.coefficients.shape[1]
        overall = self.f, f_p_values(self.f, k - 1, self.df.astype(float))
        return least_squares_summary(
            self.rss, self.rss / self.tss, overall, n, k, n - k, self.log_weight_sum, centred=True
        )


@np.errstate(all="ignore")
def solve_stack(factored: Sequence[RunFactors], choice: CovarianceChoice, precision: float) -> StackedFits:
    """`precision` is the relative rounding of the data."""
    joined = map(np.concatenate, zip(*factored, strict=True))
    n, origin, r, meats, clusters, has_meat, log_weight_sum, checks, is_binary = joined
    robust, cautious = meats[:, 0], meats[:, -1]
    k = r.shape[1] - 1
    pivots, spreads = np.abs(np.einsum("mjj->mj", r)), np.linalg.norm(r[:, 1:], axis=1)
    sizes = spreads + np.abs(r[:, 0] + r[:, 0, :1] * origin)
    noise = np.maximum(_LEAST_NEW_SHARE * (spreads + np.abs(r[:, 0])), 1e3 * precision * sizes)
    is_sound = (pivots > noise).all(axis=1)
    r[~is_sound] = np.eye(k + 1)
    projection, rss = r[:, :k, k], r[:, k, k] ** 2
    bread = np.linalg.inv(r[:, :k, :k])
    bread[:, 0] -= (origin[:, None, 1:k] @ bread[:, 1:])[:, 0]
    coefficients = np.einsum("mij,mj->mi", bread, projection)
    coefficients[:, 0] += origin[:, k]

    variance = (rss / (n - k))[:, None, None]
    relative = np.where(np.isfinite(robust / variance).all(axis=(1, 2), keepdims=True), robust / variance, 0)
    is_sound &= ~has_meat | (np.linalg.eigvalsh(relative)[:, 0] > _LEAST_EIGENVALUE)
    meat = np.where(is_sound[:, None, None], robust if choice.is_robust else np.eye(k) * variance, np.eye(k))
    slopes = projection[:, 1:]
    f = (slopes * np.linalg.solve(meat[:, 1:, 1:], slopes[:, :, None])[:, :, 0]).sum(axis=1) / (k - 1)
    variances = np.einsum("mij,mij->mi", bread @ meat, bread)
    is_sound &= (np.isfinite(variances) & (variances > 0)).all(axis=1)
    return StackedFits(
        n,
        coefficients,
        np.sqrt(variances),
        np.sqrt(np.einsum("mij,mij->mi", bread @ cautious, bread)),
        clusters,
        rss,
        spreads[:, k] ** 2,
        f,
        log_weight_sum,
        is_sound,
        ResidualChecks(*checks.T),
        is_binary,
    )
