"""Newton's step from bare sums, in the basis of an earlier regression: one pass, where a regression takes several."""

import numpy as np

from regdiag.design.blocks import Block
from regdiag.engine.plans import Plan, together, total
from regdiag.estimation.basis import Basis, Values
from regdiag.estimation.solution import LinearPredictor
from regdiag.numerics.arrays import Floats, cross
from regdiag.records import replace


def weighted_products(basis: Basis, weights: Values, others: Values) -> Plan[tuple[Floats, Floats]]:
    """X'WX and X'Z, where X is the regressors in the basis, and Z the other columns."""
    if basis.by_level:
        return (yield from together(basis.gram(weights), basis.products(others)))
    width = len(basis.kept)

    def sums(block: Block) -> Floats:
        columns = basis.columns(block)
        return np.column_stack([cross(columns * weights(block)[:, None], columns), cross(columns, others(block))])

    found = basis.whitener.T @ (yield from total(sums))
    return found[:, :width] @ basis.whitener, found[:, width:]


def moved(line: LinearPredictor, basis: Basis, step: Floats) -> LinearPredictor:
    return replace(line, slopes=line.slopes + basis.whitener @ step)
