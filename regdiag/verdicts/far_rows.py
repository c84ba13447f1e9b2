"""Rows that lie together far out in one regressor, and off the line of the others.

If they are many, or only a few residuals' spreads off it, they draw even a resistant fit to themselves. Powers of the
regressor would bend the line to reach them, and spoil it where the other rows are.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from regdiag.numerics.arrays import Bools, Floats, side_by_side
from regdiag.verdicts.assessment import Evidence
from regdiag.verdicts.form import check_form
from regdiag.verdicts.model import ModelUnderTest
from regdiag.verdicts.regressors import MainEffect
from regdiag.verdicts.rewriting import uses
from regdiag.verdicts.screening import Addition, bonferroni, improvement
from regdiag.verdicts.subsample import Subsample

_LEAST_ROWS, _MOST_SHARE = 4, 0.25
_LEAST_TAIL = 0.03  # of the rows, beyond 1.5 interquartile ranges from the median, where a normal column has 0.022
_LEAST_VALUES = 15  # a regressor with fewer is a scale, whose last step is no cluster
_FAR = 3.0  # standard deviations of the other rows, to the cluster's middle
_DIP = 0.7  # the density at the cut, as a share of that in the cluster
_CUTS_TRIED = 5  # in effect, for Bonferroni's correction
_TIE = 2.0  # in BIC


@dataclass(frozen=True)
class FarRows(Evidence):
    conditions: Sequence[str]
    """One, or one for each end: 'x > 3.6'."""
    share: float
    """Of the rows."""
    p_value: float


class FarCluster(NamedTuple):
    evidence: FarRows
    is_member: Bools
    """For each row of the subsample."""
    terms: Sequence[str]
    """Which give it a level of its own, and perhaps a slope."""


def find_far_cluster(model: ModelUnderTest) -> FarCluster | None:
    """One for which a line of its own does at least as well as any curve, log or interaction."""
    rows = model.subsample
    if not model.is_least_squares or model.spec.equation.mean:
        return None
    effects = [each for each in model.regressors if each.is_continuous and not uses(each.variable, "I")]
    candidates = [each for effect in effects for each in _candidates(rows, effect)]
    best, best_gain = None, 0.0
    for ends, columns in candidates:
        added = rows.weighted_within(side_by_side(*columns.values()))
        found = improvement(rows, Addition(added, bonferroni(_CUTS_TRIED * len(candidates))))
        if found.p_value < model.alpha_per_check and found.matters and found.gain > best_gain:
            is_member = np.logical_or.reduce(list(ends.values()))
            evidence = FarRows(list(ends), float(is_member.mean()), found.p_value)
            best, best_gain = FarCluster(evidence, is_member, list(columns)), found.gain
    if best is None:
        return None
    rivals = [*(cure.gain for cure in check_form(model).cures), *(each.gain for each in model.in_logs)]
    return best if best_gain + _TIE > max(rivals, default=0) else None


def _candidates(rows: Subsample, effect: MainEffect) -> Iterator[tuple[dict[str, Bools], dict[str, Floats]]]:
    """The rows by their conditions, and the columns to add by their terms."""
    found = dict(_far_ends(rows, effect.text, effect.values[:, 0]))
    for ends in [*({condition: members} for condition, members in found.items()), *([found] if len(found) > 1 else [])]:
        levels = {f"I({condition})": 1.0 * members for condition, members in ends.items()}
        slopes = {f"{effect.text}:{term}": dummy * effect.scaled[:, 0] for term, dummy in levels.items()}
        yield ends, levels
        if all(np.ptp(effect.values[members]) > 0 for members in ends.values()):
            yield ends, levels | slopes


def _far_ends(rows: Subsample, name: str, values: Floats) -> Iterator[tuple[str, Bools]]:
    low, middle, high = np.quantile(values, [0.25, 0.5, 0.75])
    for sign, comparison in ((1, ">"), (-1, "<")):
        outwards = sign * values
        tail = np.flatnonzero(outwards > sign * middle + 1.5 * (high - low))
        if len(tail) < max(_LEAST_ROWS, _LEAST_TAIL * rows.n):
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
    return bool(is_dip and middle - others.mean() > _FAR * others.std() and len(np.unique(others)) >= _LEAST_VALUES)


def _is_a_spell(rows: Subsample, is_member: Bools) -> bool:
    """Of a series, which the check of stability describes better."""
    return rows.is_series and int(np.diff(is_member).sum()) <= 2
