"""Rows of leverage 1, each of which fixes a coefficient alone."""

import numpy as np

from regdiag.design.blocks import Block
from regdiag.design.layout import CodedTerm
from regdiag.design.sample import rows_at
from regdiag.engine.plans import Plan, all_of, total
from regdiag.estimation.regression import RegressionFit
from regdiag.numerics.arrays import Bools, Ints


def unexplained(fit: RegressionFit, pivotal: Ints) -> Plan[Ints]:
    """Those of these positions whose rows are not merely alone in a category."""
    if fit.is_exact or not len(pivotal):
        return pivotal[:0]
    return pivotal[~(yield from alone_in_category(fit, (yield from rows_at(pivotal))))]


def alone_in_category(fit: RegressionFit, rows: Block) -> Plan[Bools]:
    """Whether each row is the only one in a cell of a categorical term, or the only 1 or 0 of an indicator."""
    spread, columns = fit.spread, fit.basis.columns.raw(rows)
    raised = spread.sums - fit.n * spread.low
    odd_value = np.select([raised == 1, raised == fit.n - 1], [spread.high, spread.low], np.nan)
    is_alone = ((columns == odd_value) & (spread.high - spread.low == 1)).any(axis=1)
    terms = [term for term in fit.model.layout.terms if term.is_categorical]
    sizes = yield from all_of([_cell_sizes(term, _cells(term, rows)) for term in terms])
    return np.asarray(np.logical_or.reduce([is_alone, *(size == 1 for size in sizes)]))


def _cells(term: CodedTerm, block: Block) -> Ints:
    shape = [len(factor.levels) for factor in term.factors]
    return np.asarray(np.ravel_multi_index([factor.codes(block) for factor in term.factors], shape))


def _cell_sizes(term: CodedTerm, cells: Ints) -> Plan[Ints]:
    def sizes(block: Block) -> Ints:
        ordered = np.sort(_cells(term, block))
        return np.searchsorted(ordered, cells, "right") - np.searchsorted(ordered, cells, "left")

    return total(sizes)
