"""Where to start an S-estimate: Salibian-Barrera and Yohai's (2006) search, on rows that are in memory.

Candidates are the rows of a matrix, so that each step serves them all at once.
"""

from collections.abc import Callable
from typing import Self

import numpy as np
from msgspec import Struct

from regdiag.estimation.mm.bisquare import BREAKDOWN, root_weights, scales
from regdiag.numerics.arrays import Bools, Floats

_CELLS_AT_ONCE = 1 << 19
_MOST_TRIMMED = 12
_MOST_WORK = 2e9  # candidates x rows x columns². With many columns hardly any random subset is free of bad rows


class Effort(Struct, frozen=True):
    subsets: int
    """How many candidates come from random sets of k rows."""
    rows: int
    """On how many rows they are compared."""
    finalists: int
    steps: int
    """How many times the finalists are reweighted, on all the rows."""


THOROUGH = Effort(subsets=500, rows=1_000, finalists=10, steps=20)
QUICK = Effort(subsets=24, rows=200, finalists=3, steps=3)


class Searched(Struct, frozen=True, eq=False):
    x: Floats
    y: Floats
    grams: Callable[[Floats], Floats] | None = None
    """A quicker way to the Gram product under each row of a matrix of weights."""

    def where(self, chosen: Bools) -> Self:
        def grams(weights: Floats) -> Floats:
            assert self.grams
            padded = np.zeros((len(weights), len(chosen)))
            padded[:, chosen] = weights
            return self.grams(padded)

        return type(self)(self.x[chosen], self.y[chosen], grams if self.grams else None)

    def steps(self, residuals: Floats, weights: Floats) -> Floats:
        """Of weighted least squares. The slight ridge leaves alone a direction in which no row has weight."""
        x = self.x
        grams = self.grams(weights) if self.grams else (x.T * weights[:, None, :]) @ x
        grams += np.eye(x.shape[1]) * (1e-12 * np.trace(grams, axis1=1, axis2=2)[:, None, None] + 1e-300)
        return np.asarray(np.linalg.solve(grams, ((weights * residuals) @ x)[:, :, None])[:, :, 0])


def search(rows: Searched, least: float, effort: Effort, seed: int) -> tuple[Floats, float]:
    """The coefficients with the smallest scale found, and that scale, which is at least `least`."""
    x, few = rows.x, rows
    (n, k), random = x.shape, np.random.default_rng(seed)
    if n > (size := max(effort.rows, 8 * k)):
        # A rare category has long rows, and must not be missed.
        lengths = np.einsum("ij,ij->i", x, x)
        chances = np.maximum(size / n, 4 * lengths / max(lengths.mean() * n / k, np.median(lengths) * n / k))
        few = rows.where(random.random(n) < chances)
    subsets = min(effort.subsets, int(_MOST_WORK * effort.subsets / THOROUGH.subsets / (len(few.y) * k * k)))
    at_once = max(1, _CELLS_AT_ONCE // (len(few.y) + k * k))
    starts = [_least_absolute(few, least), _without_extremes(few)]
    starts += [_exact_fits(few.x, few.y, min(at_once, subsets - i), random) for i in range(0, subsets, at_once)]
    candidates, sizes = _reweighted(few, np.concatenate(starts), least, steps=1)
    finalists = candidates[np.argsort(_rounded(sizes), kind="stable")[: effort.finalists]]
    candidates, sizes = _reweighted(rows, finalists, least, effort.steps)
    best = np.argmin(_rounded(sizes))
    return candidates[best], float(sizes[best])


def _rounded(sizes: Floats) -> Floats:
    """Either row of a category of two gives the same scale, and rounding errors must not choose between them."""
    return np.asarray(np.round(np.log(sizes / sizes.min()), 7))


def _exact_fits(x: Floats, y: Floats, count: int, random: "np.random.Generator") -> Floats:
    """Planes through k random rows each. Only a row that adds to the rank is drawn (Koller and Stahel, 2017)."""
    n, k = x.shape
    priorities, lengths = 1 + random.random((count, n)), np.sqrt(np.einsum("ij,ij->i", x, x))
    free = np.tile(np.linalg.qr(random.normal(size=(k, k)))[0], (count, 1, 1))
    planes = np.zeros((count, k))
    for _ in range(k):
        direction, free = free[:, 0], free[:, 1:]
        direction = direction / np.sqrt(np.einsum("ij,ij->i", direction, direction))[:, None]
        adds = np.abs(direction @ x.T) > 1e-7 * lengths
        drawn = (priorities * adds).argmax(axis=1)
        rows = x[drawn]
        direction /= np.where(adds.any(axis=1), np.einsum("ij,ij->i", rows, direction), np.inf)[:, None]
        planes += direction * (y[drawn] - np.einsum("ij,ij->i", rows, planes))[:, None]
        free = free - (free @ rows[:, :, None]) * direction[:, None, :]
    return planes


def _least_absolute(rows: Searched, least: float) -> Floats:
    """Two rough median regressions, one of which discounts far rows. Bad responses move neither, whatever k is."""
    x, y = rows.x, rows.y
    lengths = np.einsum("ij,ij->i", x, x)
    usual = max(np.median(lengths), 1e-3 * lengths.mean())
    priors = np.array([np.ones(len(y)), (usual / np.maximum(lengths, usual)) ** 2])
    planes = np.zeros((2, x.shape[1]))
    for _ in range(6):
        residuals = y - planes @ x.T
        sizes = np.abs(residuals)
        floor = np.maximum(np.partition(sizes, len(y) // 2, axis=1)[:, [len(y) // 2]] / 2, least)
        planes = planes + rows.steps(residuals, priors * floor / np.maximum(sizes, floor))
    return planes


def _without_extremes(rows: Searched) -> Floats:
    """For each of the columns with the longest tails, least squares on its central rows, which lack a far cluster."""
    x, y = rows.x, rows.y
    middle, last = len(y) // 2, 2 * len(y) // 3
    distances = np.abs(x - np.partition(x, middle, axis=0)[middle]).T
    limits = np.partition(distances, last, axis=1)[:, [last]]
    chosen = np.argsort(limits[:, 0] / (1e-9 + np.sqrt((distances**2).mean(axis=1))), kind="stable")[:_MOST_TRIMMED]
    return rows.steps(y, np.where(distances[chosen] <= limits[chosen] + 1e-9, 1.0, 1e-4))


def _reweighted(rows: Searched, planes: Floats, least: float, steps: int) -> tuple[Floats, Floats]:
    """Each step of reweighted least squares lowers a candidate's scale."""
    x, y, k, results = rows.x, rows.y, rows.x.shape[1], []
    cells = len(y) + k * k // 2 if rows.grams else x.size
    for some in np.array_split(planes, min(len(planes), 1 + len(planes) * cells // _CELLS_AT_ONCE)):
        residuals = y - some @ x.T
        sizes = scales(residuals, k, least, steps=1)
        for _ in range(steps):
            some = some + rows.steps(residuals, root_weights(residuals / (BREAKDOWN * sizes[:, None])) ** 2)
            residuals = y - some @ x.T
            sizes = scales(residuals, k, least, steps=1, start=sizes)
        results.append((some, scales(residuals, k, least, steps=2, start=sizes)))
    return np.concatenate([some for some, _ in results]), np.concatenate([sizes for _, sizes in results])
