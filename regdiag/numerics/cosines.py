"""The first terms of a long series' cosine transform, from one reading and in little memory."""

from itertools import pairwise
from typing import Self

import numpy as np

from regdiag.numerics.arrays import Floats

_TERMS = 20  # (π/2)^20 / 20! is 3e-15


class CosineSums:
    """Σₜ xₜ cos(πj(t − ½)/n) for j = 1 … `count`, over the rows from `start` (counted from 0) of `n`.

    The series is cut into `count` bins. Within one, no cosine turns by more than π/2 from the centre, so a short Taylor
    series gives it to the last digit, and the rows' moments about the centre are all that need be kept.
    """

    def __init__(self, rows: Floats, start: int, n: int, count: int) -> None:
        self._count = count
        bins, remainders = np.divmod((2 * np.arange(start, start + len(rows)) + 1) * count, 2 * n)
        offsets, powers = remainders / n - 1, np.ones((_TERMS, len(rows)))
        for degree in range(1, _TERMS):
            np.multiply(powers[degree - 1], offsets, out=powers[degree])
        edges = [0, *(np.flatnonzero(np.diff(bins)) + 1), len(rows)]
        self._first, self._last = int(bins[0]), int(bins[-1])
        self._moments = [powers[:, a:b] @ rows[a:b] for a, b in pairwise(edges)]

    def merge(self, later: Self) -> Self:
        if later._first == self._last:
            self._moments[-1] = self._moments[-1] + later._moments[0]
            self._moments += later._moments[1:]
        else:
            self._moments += later._moments
        self._last = later._last
        return self

    def finish(self) -> Floats:
        """A row for each j."""
        count = self._count
        angles = np.pi * np.arange(1, count + 1)[:, None] / (2 * count)
        factors, sums = np.exp(-1j * angles), np.zeros((count, self._moments[0].shape[1]))
        for degree in range(_TERMS):
            moments = np.array([moment[degree] for moment in self._moments])
            sums += (factors * np.fft.rfft(moments, 2 * count, axis=0)[1:]).real
            factors = factors * (-1j * angles) / (degree + 1)
        return sums
