"""The degrees of freedom of cr2: Satterthwaite's for one contrast, and Pustejovsky and Tipton's (2018) for several."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from msgspec import Struct

from regdiag.numerics.arrays import Floats, Ints
from regdiag.records import replace

_CELLS_AT_ONCE = 1 << 21


class ClusterShares(Struct, frozen=True, eq=False):
    """Each cluster's share of the information, as orthogonal rows whose squared lengths are its leverages."""

    rows: Floats
    """Cluster by cluster, in orthonormal coordinates of the whole model."""
    inflation: Floats
    """1/√(1 − leverage) for each row."""
    sizes: Ints
    """The rows of each cluster."""
    to_span: Floats
    """Takes a contrast to the coordinates of `rows`."""
    pooled: Floats
    """The Gram product of the clusters that there was no room for. They are the lightest, and count as equal."""
    pooled_count: int = 0

    @classmethod
    def of(cls, spectra: Sequence[tuple[Floats, Floats]], rank: int) -> Self:
        """From stacks of clusters' rows, each with their inflation, which is zero for a row of leverage 1."""
        width = spectra[0][0].shape[2]
        inflation = np.concatenate([factors.ravel() for _, factors in spectra])
        rows = np.concatenate([stack.reshape(-1, width) for stack, _ in spectra])
        rows[inflation == 0] = 0
        sizes = np.concatenate([np.full(len(stack), stack.shape[1]) for stack, _ in spectra])
        return cls(rows, inflation, sizes, np.eye(rank, width), np.zeros((width, width)))

    def joined(self, later: Self) -> Self:
        """With further clusters, none of which is pooled yet."""
        return replace(
            self,
            rows=np.concatenate([self.rows, later.rows]),
            inflation=np.concatenate([self.inflation, later.inflation]),
            sizes=np.concatenate([self.sizes, later.sizes]),
        )

    def within(self, cells: int) -> Self:
        """With the lightest clusters pooled, if there are more than `cells` numbers to hold."""
        if self.rows.size <= cells:
            return self
        order = np.argsort(-self._by_cluster(np.einsum("ij,ij->i", self.rows, self.rows)), kind="stable")
        is_kept = np.zeros(len(order), dtype=bool)
        is_kept[order] = np.cumsum(self.sizes[order]) * self.rows.shape[1] <= cells
        kept = np.repeat(is_kept, self.sizes)
        light = self.rows[~kept]
        return replace(
            self,
            rows=self.rows[kept],
            inflation=self.inflation[kept],
            sizes=self.sizes[is_kept],
            pooled=self.pooled + light.T @ light,
            pooled_count=self.pooled_count + int((~is_kept).sum()),
        )

    def df(self, contrasts: Floats) -> float:
        """Of the Wishart distribution whose mean and total variance are those of the contrasts' cr2 covariance.

        Matches the HTZ test of clubSandwich::Wald_test in R, and for one contrast its coef_test.
        """
        directions = np.linalg.qr((contrasts @ self.to_span).T)[0]
        count = directions.shape[1]
        along = self.rows @ directions
        # Residuals tie the clusters together, each pair by the inner products of these.
        ties = np.stack(
            [self._by_cluster(self.rows * (self.inflation * column)[:, None]) for column in along.T], axis=2
        )
        own = np.stack([self._by_cluster(along * column[:, None]) for column in along.T], axis=2)
        variance = _variance(own) + _variance_of_pairs(ties) - _variance(ties.mT @ ties)
        if self.pooled_count:
            variance += _variance((directions.T @ self.pooled @ directions)[None]) / self.pooled_count
        return float(count * (count + 1) / variance)

    def dfs(self, contrasts: Floats) -> Floats:
        """`df` of each row on its own, many at once."""
        directions = contrasts @ self.to_span
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        width, variances = self.rows.shape[1], []
        batches = 1 + len(directions) * max(len(self.rows), len(self.sizes) * width) // _CELLS_AT_ONCE
        # Neighbouring clusters of one size are one stack.
        firsts = np.flatnonzero(np.diff(self.sizes, prepend=0))
        cuts = (np.cumsum(self.sizes) - self.sizes)[firsts[1:]]
        for some in np.array_split(directions, min(batches, len(directions))):
            along = self.rows @ some.T
            runs = zip(
                np.split(self.rows, cuts),
                np.split(along * self.inflation[:, None], cuts),
                self.sizes[firsts],
                strict=True,
            )
            stacks = [left.reshape(-1, size, len(some)).mT @ rows.reshape(-1, size, width) for rows, left, size in runs]
            ties = np.ascontiguousarray(np.concatenate(stacks).transpose(1, 0, 2))
            pairs = ties @ ties.mT if ties.shape[1] < width else ties.mT @ ties
            own = (self._by_cluster(along**2) ** 2).sum(axis=0) - ((ties**2).sum(axis=2) ** 2).sum(axis=1)
            pooled = np.einsum("ij,ij->i", some @ self.pooled, some) ** 2 / max(1, self.pooled_count)
            variances.append(own + (pairs**2).sum(axis=(1, 2)) + pooled)
        return np.asarray(1 / np.concatenate(variances))

    def _by_cluster(self, values: Floats) -> Floats:
        return np.add.reduceat(values, np.cumsum(self.sizes) - self.sizes)


def _variance(blocks: Floats) -> float:
    """Σ tr(P²) + tr(P)² over a stack of square matrices."""
    return float(np.einsum("gst,gts->", blocks, blocks) + (np.einsum("gss->g", blocks) ** 2).sum())


def _variance_of_pairs(ties: Floats) -> float:
    """The same over U_g'U_h for every pair of clusters. It loops over the shorter side."""
    groups, width, count = ties.shape
    if groups < width:
        return sum(_variance(tie.T @ ties) for tie in ties)
    flat, variance = ties.reshape(groups, -1), 0.0
    for column in range(count):
        products = (ties[:, :, column].T @ flat).reshape(width, width, count)
        variance += float((products * (products + products.transpose(1, 0, 2))).sum())
    return variance
