"""A few weighted points that stand in for many."""

from typing import Self

import numpy as np
from msgspec import Struct

from regdiag.numerics.arrays import Floats

_NODES = 20


class GaussRule(Struct, frozen=True):
    """It has the first 39 moments of the values behind it, and so their mean of any smooth function."""

    nodes: Floats
    weights: Floats

    @classmethod
    def of(cls, values: Floats, weights: Floats) -> Self:
        """Golub and Welsch's construction, with Lanczos' recurrence."""
        if len(values) <= _NODES:
            return cls(values.copy(), weights)
        vectors = np.zeros((_NODES, len(values)))
        vector, size = np.sqrt(weights / weights.sum()), 0
        while size < _NODES:
            vectors[size], size = vector, size + 1
            vector = values * vector
            for _ in range(2):  # once leaves rounding errors that grow
                vector -= (vectors[:size] @ vector) @ vectors[:size]
            length = np.linalg.norm(vector)
            if length <= 1e-12 * np.abs(values).max():
                break
            vector /= length
        nodes, rotations = np.linalg.eigh((vectors[:size] * values) @ vectors[:size].T)
        return cls(nodes, rotations[0] ** 2 * weights.sum())

    def merge(self, later: Self) -> Self:
        return self.of(np.append(self.nodes, later.nodes), np.append(self.weights, later.weights))
