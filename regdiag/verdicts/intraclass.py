"""How far residuals move together in groups of rows, and what that does to the slopes' variances."""

from dataclasses import dataclass

import numpy as np

from regdiag.numerics.arrays import Floats, Ints, ratio
from regdiag.numerics.distributions import f_p, normal_p
from regdiag.numerics.ols import Ols, cells_of, group_totals, is_whole, ranks
from regdiag.verdicts.assessment import Evidence
from regdiag.verdicts.groupings import Grouping
from regdiag.verdicts.subsample import Subsample


@dataclass(frozen=True)
class Grouped(Evidence):
    column: str
    groups: int
    correlation: float
    """Of two residuals in the same group."""
    inflation: float
    """Of the variance of the slope that suffers most."""
    p_value: float


def by_levels(
    rows: Subsample, codes: Ints, name: str, numbers: Floats | None = None, *, allows_runs: bool = False
) -> Grouped:
    """By analysis of variance and Moulton's (1986) factor. `allows_runs` says that autocorrelation is allowed for."""
    fit, groups = _beside_smooth_effect(rows, numbers), int(codes.max()) + 1
    correlation, p_value = intraclass(fit, codes)
    if p_value < 0.05:  # which one wild row in a small group can bring about, but not in ranks
        ranked = Ols(fit.q, fit.partial_out(ranks(fit.residuals) - 0.5), fit.absorbed)
        p_value = max(p_value, intraclass(ranked, codes)[1])
        p_value = max(p_value, _across_cells(fit, _runs(codes), codes)[1]) if allows_runs else p_value
    return Grouped(name, groups, correlation, float(1 + correlation * (_shared(rows, codes).max() - 1)), p_value)


def beyond_clusters(rows: Subsample, clusters: Ints, grouping: Grouping) -> Grouped:
    """What rows share in a group though they lie in different clusters, and its cost beside clustered errors."""
    fit, codes = _beside_smooth_effect(rows, grouping.numbers), grouping.codes
    correlation, p_value = _across_cells(fit, cells := cells_of(clusters, codes), codes)
    allowed = 1 + intraclass(fit, clusters)[0] * (_shared(rows, clusters) - 1)
    inflation = 1 + correlation * ((_shared(rows, codes) - _shared(rows, cells)) / allowed).max()
    return Grouped(grouping.name, int(codes.max()) + 1, correlation, float(inflation), p_value)


def _beside_smooth_effect(rows: Subsample, numbers: Floats | None) -> Ols:
    """A smooth effect of a number merely predicts the response."""
    if numbers is None:
        return rows.ols
    shapes = np.column_stack([ranks(numbers) - 0.5, (numbers - numbers.mean()) / numbers.std()])
    return rows.ols.plus(rows.ols.new_directions(rows.weighted_within(np.hstack([shapes, shapes**2, shapes**3]))))


def _shared(rows: Subsample, codes: Ints) -> Floats:
    """For each slope, how many times its variance would grow if each group had one error."""
    return np.asarray((group_totals(rows.loadings, codes) ** 2).sum(axis=0) / (rows.loadings**2).sum(axis=0))


def _runs(codes: Ints) -> Ints:
    """What a run of a series shares, such as a year, is autocorrelation, which has a check of its own."""
    return np.cumsum(np.diff(codes, prepend=codes[0]) != 0)


def _across_cells(fit: Ols, cells: Ints, codes: Ints) -> tuple[float, float]:
    """The correlation of two residuals in different cells of one group, and its p. Each cell counts once."""
    sizes, groups = np.bincount(cells), codes[np.unique(cells, return_index=True)[1]]
    means, within = np.bincount(cells, fit.residuals) / sizes, intraclass(fit, cells)[0]
    alike, ones = means / np.sqrt(within + (1 - within) / sizes), np.ones((len(sizes), 1))
    correlation, p_value = intraclass(Ols.of(ones, alike), groups)
    p_value = max(p_value, intraclass(Ols.of(ones, ranks(alike)), groups)[1])
    return correlation * float(sizes @ means**2) / fit.rss, p_value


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


def by_scores(rows: Subsample, codes: Ints, name: str) -> Grouped:
    """Dependence other than a shared level, which is all that absorbed effects leave, shows in the scores' products."""
    scores, sizes = rows.loadings * rows.ols.residuals[:, None], np.bincount(codes)[:, None]
    own = group_totals(scores**2, codes)
    expected = own * sizes / np.maximum(sizes - 1, 1)
    clustered = (group_totals(scores, codes) ** 2).sum(axis=0)
    crossed = np.maximum(1 - ratio(group_totals(scores**4, codes), own**2), 0)
    spread = np.sqrt(2 * (expected**2 * crossed).sum(axis=0, where=own > 0))
    inflation = np.nan_to_num(ratio(clustered, expected.sum(axis=0)))
    worst = int(inflation.argmax())
    # A sum of squares is skewed, and its cube root is not (Wilson and Hilferty 1931).
    z = np.nan_to_num(ratio(3 * (np.cbrt(inflation) - 1) * expected.sum(axis=0), spread))[worst]
    return Grouped(name, len(sizes), np.nan, float(inflation[worst]), min(1.0, len(inflation) * normal_p(float(z))))
