"""Each cluster's scores and rows, without making the indicators of a factor that has many levels.

In a cell of one cluster and one level the indicators are constant. So the cells' means, and the few directions in
which the other columns vary about them, have the same Gram product as the rows.
"""

import numpy as np

from regdiag.design.blocks import Block
from regdiag.engine.group_factors import MOST_CELLS, Taker
from regdiag.engine.groups import code_products, code_sums, label_index
from regdiag.engine.plans import Plan, together
from regdiag.estimation.regression import RegressionFit
from regdiag.numerics.arrays import Floats, Ints, side_by_side, times
from regdiag.numerics.arrow import from_numpy
from regdiag.sources.frame import Field

_NEGLIGIBLE = 1e-14  # as a leverage


def factors_by_level(fit: RegressionFit, cluster: Field, take: Taker) -> Plan[bool]:
    """What `group_factors` gives of q and the residuals. False without such a factor, or with too many cells."""
    if not (mapped := fit.basis.by_level):
        return False
    index = yield from label_index(lambda block: block.frame.columns[cluster])
    levels, (directions, root) = mapped.levels, np.linalg.qr(mapped.within.T)
    clusters, size, width = len(index), len(mapped.between), len(root)
    if clusters * (size + width) * (width + 2) > MOST_CELLS:
        return False

    def codes(block: Block) -> Ints:
        return block.remember(index, lambda: index.codes(block.frame.columns[cluster]))

    def cells(block: Block) -> Ints:
        return codes(block) * size + levels.split.factor.codes(block)

    def roots(block: Block) -> Floats:
        return fit.weighted(np.ones((len(block), 1)), block)

    def columns(block: Block) -> Floats:
        return side_by_side(fit.weighted(times(levels.deviations(block), root.T), block), fit.residuals(block))

    sums = yield from code_sums(
        cells, lambda block: side_by_side(roots(block), columns(block)) * roots(block), clusters * size
    )
    means = sums[:, 1:] / np.where(sums[:, :1] > 0, sums[:, :1], np.inf)
    grams = yield from code_products(
        codes, lambda block: columns(block) - roots(block) * means[cells(block)], clusters, width + 1
    )
    values, vectors = np.linalg.eigh(grams[:, :-1, :-1])
    lengths = np.sqrt(np.where(values > _NEGLIGIBLE, values, 0))[:, :, None]
    residuals = vectors.mT @ grams[:, :-1, -1:] / np.where(lengths > 0, lengths, np.inf)
    inside = np.concatenate([lengths * vectors.mT, residuals], axis=2)
    weights, means = sums[:, 0].reshape(clusters, size), means.reshape(clusters, size, -1)
    counts, rank = np.count_nonzero(weights, axis=1), len(directions)
    for alike in _batches(counts, MOST_CELLS // (rank * (size + width))):
        own, level = (places.reshape(len(alike), -1) for places in np.nonzero(weights[alike]))
        scales = np.sqrt(weights[alike[own], level])[:, :, None]
        narrow = np.concatenate([scales * means[alike[own], level], inside[alike]], axis=1)
        q = narrow[:, :, :-1] @ directions.T
        q[:, : level.shape[1]] += scales * mapped.between[level]
        take(index.labels.take(from_numpy(alike)), [np.concatenate([q, narrow[:, :, -1:]], axis=2)])
    return True


def scores_by_level(fit: RegressionFit, cluster: Field) -> Plan[Floats | None]:
    """The scores summed by cluster. None without such a factor, or with too many cells."""
    if not (mapped := fit.basis.by_level):
        return None
    index = yield from label_index(lambda block: block.frame.columns[cluster])
    levels, clusters, size = mapped.levels, len(index), len(mapped.between)
    if clusters * size > MOST_CELLS:
        return None

    def codes(block: Block) -> Ints:
        return block.remember(index, lambda: index.codes(block.frame.columns[cluster]))

    def residuals(block: Block) -> Floats:
        return fit.weighted(fit.residuals(block), block)[:, None]

    by_cell, inside = yield from together(
        code_sums(lambda block: codes(block) * size + levels.split.factor.codes(block), residuals, clusters * size),
        code_sums(codes, lambda block: levels.deviations(block) * residuals(block), clusters),
    )
    return np.asarray(by_cell.reshape(clusters, size) @ mapped.between + inside @ mapped.within)


def _batches(counts: Ints, most: int) -> list[Ints]:
    """Of the clusters that have equally many cells."""
    runs = [np.flatnonzero(counts == count) for count in np.unique(counts)]
    return [batch for run in runs for batch in np.array_split(run, -(-len(run) // max(1, most)))]
