"""Bai and Perron's (2003) least-squares dates for several breaks in all the coefficients."""

import numpy as np
from msgspec import Struct

from regdiag.diagnostics.fitted_model import FittedModel
from regdiag.diagnostics.result import TestResult
from regdiag.diagnostics.stability.break_changes import LEVEL, reported_combinations
from regdiag.diagnostics.stability.segments import (
    BreakDate,
    break_dates,
    negligible_share,
    running_grams,
    segment_estimates,
    shortest_segment,
    with_residuals,
)
from regdiag.engine.plans import Plan, known, together
from regdiag.errors import Undefined
from regdiag.estimation.regression import RegressionFit
from regdiag.numerics.arrays import Floats, Ints
from regdiag.numerics.elimination import inverse_forms
from regdiag.report import Column, Table

_MOST_CUTS = 2_000
_MOST_WORK = 2e9  # the cuts squared, times the coefficients cubed


class _Partition(Struct, frozen=True):
    rows_before: Ints
    rss: float


def bai_perron(model: FittedModel) -> Plan[TestResult]:
    """The statistic is the number of breaks that BIC chooses. Matches strucchange::breakpoints in R."""
    fit = model.fit
    n, k, shortest = fit.n, fit.basis.rank, shortest_segment(fit)
    if shortest <= k:
        raise Undefined(f"segments of 15% of the rows would be fitted exactly by {k} coefficients")
    most = int(np.clip(np.sqrt(_MOST_WORK / k**3), 20, _MOST_CUTS))
    partitions = yield from _search(fit, shortest, most)
    bic = [n * np.log(partition.rss / n) + (k + 1) * len(partition.rows_before) * np.log(n) for partition in partitions]
    cuts = partitions[int(np.argmin(bic))].rows_before
    ends, grams = yield from together(
        break_dates(model.design.spec, cuts) if len(cuts) else known([]), running_grams(with_residuals(fit), cuts)
    )
    names, contrasts, overall = reported_combinations(fit)
    estimates = np.array(
        [segment_estimates(fit, gram, contrasts, overall) for gram in np.diff(grams, axis=0, prepend=0)]
    )
    sizes, terms = np.diff([0, *cuts, n]).tolist(), [name for name in names if name != LEVEL]
    details: dict[str, object] = {
        "breaks": [end.row for end in ends],
        "break_times": [end.time for end in ends],
        "segments": [
            {"n": size, "coefficients": dict(zip(terms, estimate.tolist(), strict=False))}
            for size, estimate in zip(sizes, estimates, strict=True)
        ],
    }
    if n - 2 * shortest >= most:
        details["thinned"] = f"at most {most:,} evenly spaced breaks, then every row near the best ones"
    table = _table(ends, names, estimates, sizes)
    return TestResult(len(ends), "breaks", (), np.nan, details, table=table)


def _search(fit: RegressionFit, shortest: int, most: int) -> Plan[list[_Partition]]:
    """The best partition for each number of breaks. Too many rows are searched on a grid, and then ever more finely."""
    first, last = shortest, fit.n - shortest
    step = (last - first) // most + 1
    cuts = np.union1d(np.arange(first, last, step), [last])
    reach = max(4, most // 50)
    while True:
        partitions = _best_partitions(fit, cuts, (yield from running_grams(with_residuals(fit), cuts)), shortest)
        if step == 1:
            return partitions
        step = -(-step // reach)
        found = np.concatenate([partition.rows_before for partition in partitions])
        cuts = np.unique(np.clip(found[:, None] + step * np.arange(-reach, reach + 1), first, last))


def _best_partitions(fit: RegressionFit, cuts: Ints, grams: Floats, shortest: int) -> list[_Partition]:
    """Dynamic programming: the best way to reach a cut in m + 1 segments extends a best way in m."""
    ends, floor = np.append(cuts, fit.n), negligible_share(fit)

    def rss(segments: Floats) -> Floats:
        return segments[:, -1, -1] - inverse_forms(segments[:, :-1, :-1], segments[:, -1, :-1], floor)[0]

    most_breaks = -(-fit.n // shortest) - 2
    least = np.full((most_breaks + 1, len(ends)), np.inf)
    previous = np.zeros(least.shape, dtype=int)
    least[0] = rss(grams)
    for start, reachable in enumerate(np.searchsorted(ends, cuts + shortest)):
        totals = least[:-1, start, None] + rss(grams[reachable:] - grams[start])
        is_better = totals < least[1:, reachable:]
        least[1:, reachable:][is_better], previous[1:, reachable:][is_better] = totals[is_better], start
    partitions = []
    for breaks in np.flatnonzero(np.isfinite(least[:, -1])):
        places = [len(cuts)]
        for remaining in range(breaks, 0, -1):
            places.append(previous[remaining, places[-1]])
        # Among partitions that fit exactly, rounding error must not decide.
        partitions.append(_Partition(cuts[places[:0:-1]], max(least[breaks, -1], 1e-11 * fit.n)))
    return partitions


def _table(ends: list[BreakDate], names: list[str], estimates: Floats, sizes: list[int]) -> Table:
    headings = [*(f"to {end.name}" for end in ends), f"after {ends[-1].name}"] if ends else ["all rows"]
    rows = [[name, *by_segment] for name, by_segment in zip(names, estimates.T.tolist(), strict=True)]
    note = f"Rows in each: {', '.join(f'{size:,}' for size in sizes)}." if ends else "BIC prefers no break."
    return Table("Coefficients by segment", [Column("term", "text"), *map(Column, headings)], rows, [note])
