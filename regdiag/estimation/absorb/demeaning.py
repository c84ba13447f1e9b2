"""Taking the effects out of columns, with a bound on the error that this leaves in them."""

import numpy as np

from regdiag.design.blocks import Block
from regdiag.engine.columns import Extent, extent, gram
from regdiag.engine.plans import Plan, together, total
from regdiag.estimation.absorb.absorption import Absorption
from regdiag.estimation.absorb.effects import Effects, Explained, Within
from regdiag.estimation.basis import Values, Weighting, require_moderate, weighted
from regdiag.numerics.arrays import Floats, as_matrix, lengths
from regdiag.numerics.rank import column_noise

_TOLERANCE, _REFINED_TOLERANCE = 1e-11, 1e-13
_JOINT_NOISE = 1e-9
"""Several terms' equations can be ill-conditioned, so less than this share of a column's spread counts as nothing."""
_LEAST_SHARE = 1e-6


class Demeaned(Within, frozen=True, eq=False):
    spread: Extent
    """Of the columns as they were."""
    raw_lengths: Floats
    centred_lengths: Floats
    """Theirs too, weighted, about zero and about their means."""
    gram: Floats
    """Of the weighted columns as they are now."""
    noise: Floats
    """How far off each column may be, as a length. One that is no longer than this is explained by the effects."""


def demean(within: Absorption, columns: Values) -> Plan[Demeaned]:
    """The residuals of each column's weighted regression on the dummies. Neither they nor `columns` are weighted."""
    weighting, weight_sum = within.weighting, within.weight_sum
    spread, shift = yield from _spread_and_means(columns, weighting, weight_sum)
    require_moderate(spread)
    within.require_memory(len(spread.sums))

    def shifted(block: Block) -> Floats:
        return block.remember(shifted, lambda: as_matrix(columns(block)) - shift)

    def squares_of(block: Block) -> Floats:
        return lengths(weighted(shifted(block), weighting, block)) ** 2

    def without(tables: list[Floats]) -> Plan[tuple[Within, Floats]]:
        left = Within(columns, Explained(Effects(within.needed_terms, shift, tables), slice(None)))
        return left, (yield from gram(lambda block: weighted(left(block), weighting, block)))

    sums, squares = yield from together(within.sums(shifted), total(squares_of))
    sizes = np.sqrt(squares)
    tables = yield from within.solve(sums, _TOLERANCE * sizes)
    del sums
    left, products = yield from without(tables)
    if _is_nearly_explained(products, sizes):
        # Long sums drift and iterations stop early, and what they leave must not pass for variation.
        steps = yield from within.solve((yield from within.sums(left)), _REFINED_TOLERANCE * np.sqrt(np.diag(products)))
        left, products = yield from without([np.add(*pair, out=pair[0]) for pair in zip(steps, tables, strict=True)])
    raw_lengths = np.hypot(sizes, shift * np.sqrt(weight_sum))
    noise = column_noise(raw_lengths, sizes)
    if within.joint:
        noise += _JOINT_NOISE * sizes
    return Demeaned(columns, left.explained, spread, raw_lengths, sizes, products, noise)


def _spread_and_means(columns: Values, weighting: Weighting, weight_sum: float) -> Plan[tuple[Extent, Floats]]:
    def shared(block: Block) -> Floats:
        return block.remember(shared, lambda: as_matrix(columns(block)))

    if weighting is None:
        spread = yield from extent(columns)
        return spread, spread.mean

    def sums(block: Block) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):  # such sizes are refused
            return np.asarray(weighting(block) @ shared(block))

    spread, totals = yield from together(extent(shared), total(sums))
    return spread, np.clip(totals / weight_sum, spread.low, spread.high)


def _is_nearly_explained(products: Floats, sizes: Floats) -> bool:
    """Whether the effects leave very little of some combination of the columns."""
    varies = sizes > 0
    scaled = products[np.ix_(varies, varies)] / sizes[varies] / sizes[varies, None]
    return bool(varies.any() and np.linalg.eigvalsh(scaled)[0] < _LEAST_SHARE)
