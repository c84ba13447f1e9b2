"""Rows that lie together far out in one regressor, and off the line of the others."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from regdiag.formatting import listing, p_clause, percent
from regdiag.numerics.arrays import Bools, Floats, side_by_side
from regdiag.records import replace
from regdiag.traits import Trait
from regdiag.verdicts.additions import Addition, Improvement, bonferroni, finding_of, proven
from regdiag.verdicts.case import Case
from regdiag.verdicts.change import Change
from regdiag.verdicts.check import SPOILS, Check, Finding, Stage
from regdiag.verdicts.subsample import Subsample
from regdiag.verdicts.variables import Variable

_LEAST_ROWS, _MOST_SHARE = 4, 0.25
_FAR = 3.0  # standard deviations of the other rows, to the cluster's middle
_DIP = 0.7  # the density at the cut, as a share of that in the cluster


class FarCluster(NamedTuple):
    conditions: Sequence[str]
    """One, or one for each end: 'x > 3.6'."""
    share: float
    """Of the rows."""
    addition: Addition
    found: Improvement

    @property
    def text(self) -> str:
        return f"{self.addition.text} ({p_clause(self.found.p_value)})."


class FarRows(Check):
    """A far cluster. From four rows to a quarter of them lie three standard deviations beyond the others in one
    regressor, with few rows between. So many can draw even a resistant fit to themselves, and a curve would bend the
    line to reach them. They get a level of their own, and perhaps a slope, if that fits as well as any curve."""

    assumption, stage, share_of_alpha = "influence", Stage.MEAN, 0.1

    def find(self, case: Case, alpha: float) -> Finding | None:
        far = find_far_cluster(case, alpha)
        return far and replace(finding_of(case, far.addition, far.found), gain=far.found.gain + 2)  # it wins a tie


def find_far_cluster(case: Case, alpha: float) -> FarCluster | None:
    rows = case.rows
    if case.has(Trait.LINK) or case.has(Trait.NONLINEAR) or case.has(Trait.INSTRUMENTS):
        return None
    straight = [variable for variable in case.variables[:40] if variable.is_continuous and _has_one_slope(variable)]
    candidates = [candidate for variable in straight for candidate in _candidates(rows, variable)]
    additions, shares = [], []
    for ends, columns in candidates:
        shares.append(float(np.logical_or.reduce(list(ends.values())).mean()))
        conditions = listing(list(ends), conjunction="or")
        text = f"The {percent(shares[-1])} of rows with {conditions} lie apart, and off the others' line"
        added = rows.weighted_within(side_by_side(*columns.values()))
        # The cut was chosen too, in effect among five.
        additions.append(
            Addition(text, Change(" + ".join(columns), list(columns)), added, bonferroni(5 * len(candidates)))
        )
    found = {j: found for j, found in proven(case, additions, alpha).items() if found.share >= SPOILS / 5}
    best = max(found, key=lambda j: found[j].gain, default=None)
    return None if best is None else FarCluster(list(candidates[best][0]), shares[best], additions[best], found[best])


def _has_one_slope(variable: Variable) -> bool:
    """A product with another regressor may be only a way to reach the far rows."""
    return [term.label for term in variable.own_terms] == [variable.text]


def _candidates(rows: Subsample, variable: Variable) -> Iterator[tuple[dict[str, Bools], dict[str, Floats]]]:
    """The rows by their conditions, and the columns to add by their terms."""
    found = dict(_far_ends(rows, variable.text, variable.values))
    for ends in [*({condition: members} for condition, members in found.items()), *([found] if len(found) > 1 else [])]:
        levels = {f"I({condition})": 1.0 * members for condition, members in ends.items()}
        slopes = {f"{variable.text}:{term}": dummy * variable.scaled[:, 0] for term, dummy in levels.items()}
        yield ends, levels
        if all(np.ptp(variable.values[members]) > 0 for members in ends.values()):
            yield ends, levels | slopes


def _far_ends(rows: Subsample, name: str, values: Floats) -> Iterator[tuple[str, Bools]]:
    low, middle, high = np.quantile(values, [0.25, 0.5, 0.75])
    for sign, comparison in ((1, ">"), (-1, "<")):
        outwards = sign * values
        tail = np.flatnonzero(outwards > sign * middle + 1.5 * (high - low))
        if len(tail) < max(_LEAST_ROWS, 0.03 * rows.n):  # a normal column has 0.022 of its rows there
            continue
        cut = _best_cut(rows, outwards, min(len(tail), int(_MOST_SHARE * rows.n)))
        if cut is not None and _lie_apart(outwards, cut) and not _is_a_spell(rows, outwards > cut):
            yield f"{name} {comparison} {sign * cut:z.15g}", outwards > cut


def _best_cut(rows: Subsample, values: Floats, most: int) -> float | None:
    """The round number above which a level of their own would help the rows most."""
    order = np.argsort(-values, kind="stable")[: most + 1]
    falling, roots = values[order], rows.sqrt_weights[order]
    sizes = np.cumsum(roots**2)
    free = sizes - (np.cumsum(rows.ols.q[order] * roots[:, None], axis=0) ** 2).sum(axis=1)
    explained = np.cumsum(rows.ols.residuals[order] * roots) ** 2 / np.where(free > 1e-6 * sizes, free, np.inf)
    explained = np.where(falling[:-1] > falling[1:], explained[:-1], 0)
    explained[: _LEAST_ROWS - 1] = 0
    if not explained.any():
        return None
    inside, outside = falling[(last := explained.argmax()) : last + 2].tolist()
    roundings = (float(f"{(inside + outside) / 2:.{digits}g}") for digits in range(1, 16))
    return next((cut for cut in roundings if outside < cut < inside), None)


def _lie_apart(values: Floats, cut: float) -> bool:
    """Whether the values above the cut are a second mode, as those of a long tail are not."""
    cluster, others = values[values > cut], values[values <= cut]
    low, middle, high = np.quantile(cluster, [0.25, 0.5, 0.75])
    near_the_cut = np.count_nonzero(np.abs(values - cut) < max(high - low, middle - cut) / 2)
    is_dip = near_the_cut <= _DIP * len(cluster) / 2
    is_a_scale = len(np.unique(others)) < 15  # whose last step is no cluster
    return bool(is_dip and middle - others.mean() > _FAR * others.std() and not is_a_scale)


def _is_a_spell(rows: Subsample, is_member: Bools) -> bool:
    """Of a series, which the check of stability describes better."""
    return rows.is_series and int(np.diff(is_member).sum()) <= 2
