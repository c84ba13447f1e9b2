"""How the rounding of 32-bit inputs moves a model's columns."""

import numpy as np

from regdiag.design.blocks import Block
from regdiag.design.layout import Layout
from regdiag.language.syntax import fields_in
from regdiag.numerics.arrays import Floats, Ints
from regdiag.numerics.rank import SINGLE_NOISE, is_rounded
from regdiag.sources.frame import Field, Frame

_STEP = 2.0**-30


class InputRounding:
    """The columns that one rounded input enters, and how far its rounding may have moved them."""

    def __init__(self, layout: Layout, name: str, lag: int) -> None:
        self._fields = [field for field in layout.single_precision if (field.name, field.lag) == (name, lag)]
        enters = [not set(self._fields).isdisjoint(fields_in(*term.variables)) for term in layout.terms]
        self._terms = Layout(False, [term for term, entered in zip(layout.terms, enters, strict=True) if entered])
        widths = [term.width for term in layout.terms]
        self.columns: Ints = int(layout.intercept) + np.flatnonzero(np.repeat(enters, widths))

    def changes(self, block: Block) -> Floats:
        """A column for each of `columns`."""
        # Both points lie to one side of the value, so that a step there, as in x > 0.1, does not pass for a slope.
        with np.errstate(all="ignore"):
            change = self._moved(block, 2 * _STEP) - self._moved(block, _STEP)
        return np.nan_to_num(change, posinf=0, neginf=0) * (SINGLE_NOISE / _STEP)

    def _moved(self, block: Block, step: float) -> Floats:
        columns: dict[Field, Floats] = dict(block.frame.columns)
        for field in self._fields:
            columns[field] = columns[field] * (1 + step * is_rounded(columns[field]))
        return self._terms.matrix(Block(Frame(columns, block.frame.rows), block.positions, block.learnt))


def input_roundings(layout: Layout) -> list[InputRounding]:
    """One for each 32-bit column, and for each of its lags."""
    inputs = dict.fromkeys((field.name, field.lag) for field in layout.single_precision)
    return [InputRounding(layout, name, lag) for name, lag in inputs]
