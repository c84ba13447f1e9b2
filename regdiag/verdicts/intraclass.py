"""How far values move together in groups of rows."""

import numpy as np

from regdiag.numerics.arrays import Floats, Ints, ratio
from regdiag.numerics.distributions import f_p
from regdiag.numerics.ols import Ols, group_totals, is_whole, ranks


def intraclass(fit: Ols, codes: Ints) -> tuple[float, float]:
    """The correlation within groups, and the p of its F test."""
    sizes = np.bincount(codes)
    between_df = len(sizes) - float((group_totals(fit.q, codes) ** 2 / sizes[:, None]).sum())
    within_df, between = fit.df - between_df, float((np.bincount(codes, fit.residuals) ** 2 / sizes).sum())
    if len(sizes) < 2 or min(between_df, within_df) < 0.5 or not fit.rss:
        return 0.0, 1.0
    if is_whole(between / fit.rss):
        return 1.0, 0.0
    f = between / between_df / ((fit.rss - between) / within_df)
    size = (fit.n - sizes @ sizes / fit.n) / (len(sizes) - 1)
    return max(0.0, (f - 1) / (f - 1 + size)), f_p(f, between_df, within_df)


def correlation_in(fit: Ols, codes: Ints, cells: Ints | None = None) -> tuple[float, float]:
    """Of two residuals in one group, and its p. With `cells`, of two in different ones, and each cell counts once."""
    scale = 1.0
    if cells is not None:
        sizes, codes = np.bincount(cells), codes[np.unique(cells, return_index=True)[1]]
        means, within = np.bincount(cells, fit.residuals) / sizes, intraclass(fit, cells)[0]
        scale, fit = float(sizes @ means**2) / fit.rss, about_the_mean(means / np.sqrt(within + (1 - within) / sizes))
    correlation, p_value = intraclass(fit, codes)
    if p_value < 0.05:  # which one wild row in a small group can bring about, but not in ranks
        ranked = Ols(fit.q, fit.partial_out(ranks(fit.residuals) - 0.5), fit.absorbed)
        p_value = max(p_value, intraclass(ranked, codes)[1])
    return correlation * scale, p_value


def about_the_mean(values: Floats) -> Ols:
    return Ols(np.full((len(values), 1), len(values) ** -0.5), values - values.mean())


def moulton(loadings: Floats, codes: Ints) -> Floats:
    """For each effect, how many times its variance would grow if each group had one error (Moulton 1986)."""
    return np.nan_to_num(ratio((group_totals(loadings, codes) ** 2).sum(axis=0), (loadings**2).sum(axis=0)), nan=1)
