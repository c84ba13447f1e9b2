"""Do the rows that a resistant fit rejects form a group of their own, or are they only the tail of the errors?

Heavy tails, skew and unequal variance also give a resistant fit rows to reject, and on many rows they make it differ
from least squares by many standard errors. But they leave no gap: their residuals thin out steadily. Each function here
gives the natural log of about the chance that such errors would make one kind of group. Residuals are in scales.
"""

import math

import numpy as np

from regdiag.estimation.mm.bisquare import EFFICIENCY
from regdiag.numerics.arrays import Floats

_CLEARLY = 3.5  # standard errors
_TAIL = 2.0  # where the tail begins
_STRAGGLERS = np.array([0, 1, 3, 7, 15])[:, None]  # how many rows may lie in a gap
_NARROWEST_GAP = 2.0
_MOST_NEIGHBOURHOODS = 20
_LOPSIDED = 0.6  # the chance that a skewed error falls on a given side of the resistant fit


def log_chance(residuals: Floats, pulls: Floats, distance: float) -> float:
    """Of the most striking group. `pulls` are the fitted values of least squares less the resistant ones, centred.

    `distance` is how many robust standard errors part the two fits' slopes. If few, the pulls count for less.
    """
    order = np.argsort(-pulls, kind="stable")
    by_pull = min(_far_cluster(residuals[order]), _far_cluster(-residuals[order[::-1]]), _run(residuals, pulls))
    return min(_beyond_a_gap(residuals), by_pull * min(1, distance / _CLEARLY))


def _beyond_a_gap(residuals: Floats) -> float:
    """The largest residuals are mostly of one sign, and a gap parts them from the others.

    It must be too wide for a tail as heavy as Cauchy's, and also for the power law that the group itself suggests. By
    Rényi's representation of order statistics, each of these chances has a beta distribution.
    """
    ordered = residuals[np.argsort(-np.abs(residuals), kind="stable")]
    sizes = np.maximum(np.abs(ordered), _TAIL)
    counts = np.arange(2, np.count_nonzero(sizes > EFFICIENCY) + 1)
    counts = counts[np.abs(np.cumsum(np.sign(ordered))[counts - 1]) >= 0.6 * counts]
    last, following = counts - 1, np.minimum(counts + _STRAGGLERS, len(sizes) - 1)
    which, group = np.nonzero(sizes[last] > _NARROWEST_GAP * sizes[following])
    last, following = last[group], following[which, group]
    spacings = np.append(0, np.cumsum(np.arange(1, len(sizes)) * np.log(sizes[:-1] / sizes[1:])))
    from scipy import special  # slow to load

    cauchy = special.betainc(last + 1, following - last, sizes[following] / sizes[last])
    own_law = special.betainc(last, following - last, spacings[last] / spacings[following])
    return _log(np.min(np.maximum(cauchy, own_law) * 3 * (1 + which) ** 2, initial=1))


def _far_cluster(residuals: Floats) -> float:
    """The rows come in the order of their pull. The first few have about the same large residual, unlike the next.

    Errors whose density falls away from the fit, whatever their variance there, would spread over the space between.
    """
    is_rejected, counts = residuals > EFFICIENCY, np.arange(1, len(residuals) + 1)
    sizes = counts[is_rejected & (np.cumsum(is_rejected) >= 0.6 * counts) & (counts > 1)]
    least = 0.0
    from scipy import special  # slow to load

    for size in sizes[:: -1 - len(sizes) // _MOST_NEIGHBOURHOODS]:
        group = np.sort(residuals[:size])[: size - size // 10]
        below = np.flatnonzero(group[:-1] > EFFICIENCY)
        if len(below):
            chances = special.betainc(len(group) - below - 1, below + 1, 1 - group[below] / group[-1]) * (1 + below)
            tightness = _log(chances.min())
            contrast = size * _log(_usual_reach(residuals, size) / group[below[chances.argmin()]])
            # A variance that grows fast makes a contrast too, so that counts only as far as the rows are tight.
            least = min(least, tightness + max(contrast, 1.5 * tightness))
    return least


def _run(residuals: Floats, pulls: Floats) -> float:
    """Wherever the two fits differ most, the rows are rejected and side with least squares, as a wrong x makes them."""
    sided = (residuals * np.sign(pulls))[np.argsort(-np.abs(pulls), kind="stable")]
    size = int(np.argmin(sided > EFFICIENCY))
    if not size:
        return 0.0
    group, tosses = sided[:size], size * math.log(_LOPSIDED)
    # A drop to the next rows counts only as far as it exceeds the group's own spread.
    contrast = size * _log(_usual_reach(sided, size) / group.min() * group.mean() / group.min())
    return tosses + max(contrast, 2.5 * tosses)


def _usual_reach(residuals: Floats, size: int) -> float:
    """How large the residuals get among the rows that follow the first `size`, but for a few stragglers."""
    following = np.sort(np.abs(residuals[size : size + max(2 * size, 6)]))
    return max(_TAIL, float(following[-1 - size // 4])) if len(following) > size // 4 else math.inf


def _log(chance: float) -> float:
    """Kept between the smallest float and certainty."""
    return math.log(min(1.0, max(chance, 1e-300)))
