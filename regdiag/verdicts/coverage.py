"""How often intervals would hold the truth under a covariance, given how strongly the errors depend on one another.

Each estimated variance is taken to be a multiple of a χ² variable (Satterthwaite 1946).
"""

import numpy as np

from regdiag.estimation.covariance import Covariance
from regdiag.numerics.arrays import Floats, Ints, ratio
from regdiag.numerics.closed_forms import cosine_count
from regdiag.numerics.distributions import t_critical, two_sided_t_p
from regdiag.numerics.ols import group_totals
from regdiag.verdicts.case import Case
from regdiag.verdicts.subsample import Subsample, declared_groups

_FARTHEST = 60  # lags


def serial_coverage(case: Case, rho: float, covariance: Covariance | None = None) -> Floats:
    """Of each effect under AR(1) errors. By default the covariance is ewc."""
    rows, loadings, n = case.rows, case.loadings, case.rows.fit.n
    own = np.nan_to_num(ratio(np.einsum("ij,ij->j", loadings[1:], loadings[:-1]), (loadings**2).sum(axis=0)))
    persistence = np.clip(rho * own, 0, 0.999)
    inflation = _inflation(persistence)
    if covariance and not allows_autocorrelation(rows, covariance):
        return _coverage(1 / inflation, rows.fit.df_residual, case.level, rows.fit.df_residual)
    if covariance is None or covariance.kind == "ewc":
        df = nominal_df = max(1.0, cosine_count(n))
        reach = np.pi * df / n * np.sqrt(persistence + 1e-12) / (1 - persistence)
        captured = np.arctan(reach) / reach
    else:
        steps = np.arange(1, (_FARTHEST if covariance.clusters else covariance.lags or 0) + 1)
        kernel = _share_in_one_cluster(rows, steps) if covariance.clusters else 1 - steps / (len(steps) + 1)
        df, nominal_df = covariance.df if covariance.clusters else 1.5 * n / (len(steps) + 1), covariance.df
        captured = (1 + 2 * (persistence[:, None] ** steps) @ kernel) / inflation
    # Residuals have lost the part of the errors that moves with the regressors, which is their most persistent part.
    slopes = max(1, rows.fit.basis.rank - 1)
    lost = _inflation(max(rho, 0)) * np.minimum(_inflation(own), n / df) / inflation + slopes * inflation
    return _coverage(captured * np.maximum(1 - lost / n, 0.1), df, case.level, nominal_df)


def allows_autocorrelation(rows: Subsample, covariance: Covariance) -> bool:
    """Clusters do so only if they are runs of rows, or the units of a panel."""
    if covariance.undefined:
        return False
    if covariance.clusters and not rows.spec.unit:
        return bool(_share_in_one_cluster(rows, np.array([1]))[0] > 0.5)
    return covariance.allows_dependence and covariance.lags != 0


def _share_in_one_cluster(rows: Subsample, lags: Ints) -> Floats:
    """Of the pairs of rows that are so far apart."""
    codes = np.column_stack([rows.codes(field) for field in declared_groups(rows.spec)])
    return np.array([(codes[lag:] == codes[:-lag]).any(axis=1).mean() if lag < rows.n else 0.0 for lag in lags])


def cluster_coverage(case: Case, codes: Ints, correlation: float) -> Floats:
    """Of each effect under cr1, where errors in a cluster have this correlation (Imbens and Kolesár 2016)."""
    q, groups, df = case.rows.ols.q, int(codes.max()) + 1, case.estimates.covariance.df
    q_sums, coverages = group_totals(q, codes), np.full(case.loadings.shape[1], case.level)
    for place, loading in enumerate(case.loadings.T):
        explained, sums = group_totals(q * loading[:, None], codes), np.bincount(codes, loading)
        within = np.diag(np.bincount(codes, loading**2)) - explained @ explained.T
        between = np.diag(sums) - q_sums @ explained.T
        form = (1 - correlation) * within + correlation * between.T @ between
        truth = (1 - correlation) * loading @ loading + correlation * sums @ sums
        if np.trace(form) > 1e-9 * truth:
            captured = groups / (groups - 1) * np.trace(form) / truth
            coverages[place] = _coverage(captured, np.trace(form) ** 2 / (form**2).sum(), case.level, df)
    return coverages


def _inflation(rho: Floats | float) -> Floats:
    """Of the variance of a mean, by AR(1) dependence."""
    return np.asarray((1 + np.minimum(rho, 0.999)) / (1 - np.minimum(rho, 0.999)))


def _coverage(captured: Floats | float, df: float, level: float, nominal_df: float) -> Floats:
    return 1 - two_sided_t_p(t_critical(level, nominal_df) * np.sqrt(captured), df)
