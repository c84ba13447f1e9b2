"""What the panel tests share: the units, numbered."""

from regdiag.design.blocks import Block
from regdiag.diagnostics.fitted_model import FittedModel
from regdiag.engine.groups import label_index
from regdiag.engine.plans import Plan
from regdiag.errors import Undefined
from regdiag.estimation.absorb.effects import Dummies
from regdiag.numerics.arrays import Ints
from regdiag.numerics.labels import LabelIndex
from regdiag.sources.frame import Field


class Units(Dummies, frozen=True):
    """Those that have rows, numbered in the rows' order."""

    index: LabelIndex

    def codes(self, block: Block) -> Ints:
        return block.remember(self.index, lambda: self.index.codes(block.frame.columns[self.field]))


def units_of(model: FittedModel, unit: Field | None = None) -> Plan[Units]:
    """The panel's, or the levels of another column. There are at least two, or the test is undefined."""
    unit = unit or model.design.spec.unit
    assert unit is not None

    def number() -> Plan[Units]:
        index = yield from label_index(lambda block: block.frame.columns[unit])
        if len(index) < 2:
            raise Undefined("all the rows belong to one unit")
        return Units(unit, len(index), (unit,), index)

    return model.shared(("units", unit), number)
