"""The rows that a search works on: all of small data, and a seeded sample of large data."""

import operator

import numpy as np

from regdiag.design.blocks import Block
from regdiag.engine.plans import Plan, scan
from regdiag.estimation.regression import RegressionFit
from regdiag.numerics.arrays import Floats
from regdiag.numerics.hashing import uniform_at
from regdiag.numerics.r_factors import r_factor
from regdiag.sources.frame import Frame

PILOT_ROWS = 4_000
_ROWS_FOR_A_COLUMN = 12


def pilot_rows(fit: RegressionFit, seed: int) -> Plan[Block]:
    """Random rows, and more of high leverage, so that every rare category and far cluster has about a dozen."""
    n, size = fit.n, max(PILOT_ROWS, _ROWS_FOR_A_COLUMN * fit.basis.rank)
    drawn = np.sort(np.random.default_rng(seed).choice(n, size, replace=False, shuffle=False)) if n > size else None

    def pick(block: Block) -> list[Block]:
        if drawn is None:
            return [Block(block.frame, block.positions, block.learnt)]
        first, last = np.searchsorted(drawn, [block.positions[0], block.positions[-1] + 1])
        lengths = fit.basis.squared_lengths(block)
        leverages = lengths * fit.weighting(block) if fit.weighting else lengths
        places = drawn[first:last] - block.positions[0]
        if len(far := np.flatnonzero(leverages > size / n / _ROWS_FOR_A_COLUMN)):
            far = far[uniform_at(block.positions[far], seed) < _ROWS_FOR_A_COLUMN * leverages[far]]
            places = np.union1d(places, far)
        return [Block(block.frame[places], block.positions[places], block.learnt)]

    pieces: list[Block] = yield from scan(pick, operator.iadd)
    if len(pieces) == 1:
        return pieces[0]
    frame = Frame.joined([piece.frame for piece in pieces])
    return Block(frame, np.concatenate([piece.positions for piece in pieces]), pieces[0].learnt)


def conditioner(x: Floats) -> Floats:
    """A matrix that makes the columns of `x` about orthonormal over the ordinary rows, however far the others lie."""
    # Each column's usual size goes first, so that neither the rows' lengths nor the rank depend on its units.
    sizes = np.array([np.median(np.abs(column[column != 0])) if column.any() else 1.0 for column in x.T])
    x, whitener = x / sizes, np.diag(1 / sizes)
    for _ in range(2):
        lengths = np.sqrt(np.einsum("ij,ij->i", x, x))
        usual = 3 * float(np.median(lengths[lengths > 0]))
        factor = r_factor(x * (usual / np.maximum(lengths, usual))[:, None])
        diagonal = np.abs(np.diag(factor))
        np.fill_diagonal(factor, np.where(diagonal > 1e-14 * diagonal.max(), np.diag(factor), diagonal.max()))
        inverse = np.linalg.inv(factor)
        x, whitener = x @ inverse, whitener @ inverse
    return whitener
