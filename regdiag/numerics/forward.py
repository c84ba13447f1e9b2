"""Forward selection among groups of columns, from their cross-products."""

from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np
from msgspec import Struct

from regdiag.numerics.arrays import Floats, Ints, lengths, side_by_side
from regdiag.numerics.ols import Ols
from regdiag.records import replace

_NEGLIGIBLE = 1e-9  # of a column's squared length


class Gram(Struct, frozen=True, eq=False):
    """Of candidate columns of length 1 and a target, all less what a model explains of them."""

    matrix: Floats
    products: Floats
    """With the target."""
    rss: float
    fit: Ols
    groups: Sequence[Ints]
    columns: Floats
    """As they are, of length 1."""
    explained: Floats
    """Their coordinates in the model."""

    @classmethod
    def of(cls, fit: Ols, groups: Sequence[Floats]) -> Self:
        columns = side_by_side(*groups)
        columns /= np.where((sizes := lengths(columns)) > 0, sizes, 1)
        explained, edges = fit.q.T @ columns, np.cumsum([group.shape[1] for group in groups])
        places = np.split(np.arange(edges[-1]), edges[:-1])
        matrix = columns.T @ columns - explained.T @ explained
        return cls(matrix, fit.residuals @ columns, fit.rss, fit, places, columns, explained)

    def explaining(self, target: Floats, freed: Floats) -> Self:
        """For a target in the model's span, once the orthonormal directions `freed`, which hold it, are left out."""
        along = freed.T @ self.explained
        return replace(
            self, matrix=self.matrix + along.T @ along, products=target @ self.explained, rss=float(target @ target)
        )

    def shares(self) -> tuple[Floats, Ints]:
        """Of the target that each group explains, and how many directions it adds."""
        shares, ranks = np.zeros(len(self.groups)), np.zeros(len(self.groups), dtype=np.int64)
        sizes = np.array(list(map(len, self.groups)))
        for size in np.unique(sizes):
            places = np.array([group for group in self.groups if len(group) == size])
            values, vectors = np.linalg.eigh(self.matrix[places[:, :, None], places[:, None, :]])
            squares = np.einsum("gi,gij->gj", self.products[places], vectors) ** 2
            shares[sizes == size] = (squares / np.where(values > _NEGLIGIBLE, values, np.inf)).sum(axis=1) / self.rss
            ranks[sizes == size] = (values > _NEGLIGIBLE).sum(axis=1)
        return np.minimum(shares, 1), ranks

    def p_values(self) -> Floats:
        """Of each group's F test. Those that are plainly large are given as 1."""
        pairs = zip(*(part.tolist() for part in self.shares()), strict=True)
        return np.array(
            [self.fit.classical_p(share, rank) if share * self.fit.n > rank else 1 for share, rank in pairs]
        )

    def select(self, rivals: Sequence[object], allowed: Iterable[int], most: int) -> list[int]:
        """Groups in the order in which they lower BIC most. Of those that have the same `rivals`, one is taken."""
        gram, chosen, n = self, list[int](), self.fit.n
        is_open, df = np.isin(np.arange(len(rivals)), list(allowed)), self.fit.df
        while len(chosen) < most and gram.rss > _NEGLIGIBLE * self.rss:
            shares, ranks = gram.shares()
            gains = -n * np.log(np.maximum(1 - shares, 1e-300)) - ranks * np.log(n)
            gains[~is_open | (df - ranks < self.fit.df / 2)] = 0
            if gains[best := int(gains.argmax())] <= 0:
                break
            chosen.append(best)
            is_open &= [rival != rivals[best] for rival in rivals]
            gram, df = gram._beside(self.groups[best]), df - ranks[best]
        return chosen

    def coefficients(self, chosen: Sequence[int]) -> Floats:
        """Of all the columns, when these groups are fitted together."""
        found = np.zeros(len(self.products))
        if chosen:
            places = np.concatenate([self.groups[j] for j in chosen])
            found[places] = self._inverse(places) @ self.products[places]
        return found

    def _beside(self, places: Ints) -> Self:
        slopes = self.matrix[:, places] @ self._inverse(places)
        explained = self.products[places] @ self._inverse(places) @ self.products[places]
        matrix, products = self.matrix - slopes @ self.matrix[places], self.products - slopes @ self.products[places]
        return replace(self, matrix=matrix, products=products, rss=self.rss - float(explained))

    def _inverse(self, places: Ints) -> Floats:
        values, vectors = np.linalg.eigh(self.matrix[np.ix_(places, places)])
        return np.asarray(vectors / np.where(values > _NEGLIGIBLE, values, np.inf) @ vectors.T)
