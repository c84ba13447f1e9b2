"""The fitted function along one column, with the others held at one row's values."""

from collections.abc import Collection

import numpy as np

from regdiag.design.blocks import Block
from regdiag.design.design import Design
from regdiag.errors import UserError, did_you_mean
from regdiag.language.syntax import ColumnRef, Node, walk
from regdiag.mentions import option
from regdiag.numerics.arrays import Floats
from regdiag.sources.frame import Field, Frame, Role

_POINTS = 300


def numeric_columns(design: Design, inputs: list[Node]) -> dict[str, ColumnRef]:
    """Those that vary smoothly, and so are neither categories nor lags."""
    categorical = {node for variable in inputs if variable.text in design.codebook.levels for node in walk(variable)}
    columns = [
        node
        for variable in inputs
        for node in walk(variable)
        if isinstance(node, ColumnRef) and node not in categorical
    ]
    return {node.field.name: node for node in columns if not node.field.lag and node.field.role is not Role.CATEGORY}


def column_named(name: str, columns: dict[str, ColumnRef]) -> ColumnRef:
    column = columns.get(name) or {key.casefold(): column for key, column in columns.items()}.get(name.casefold())
    if column is None:
        raise UserError(
            f"{option('on')} {name} is not a numeric regressor, so there is no curve along it."
            f"{did_you_mean(name, columns)}"
        )
    return column


def slice_through(
    rows: Block, place: int, column: ColumnRef, values: Floats, without: Collection[Field] = ()
) -> tuple[Floats, Block]:
    """A grid over the range of `values`, and copies of one row in which the column runs along it."""
    grid = np.linspace(np.nanmin(values), np.nanmax(values), _POINTS)
    copies = rows.frame[np.full(_POINTS, place)]
    columns = {
        field: grid if (field.name, field.lag) == (column.field.name, 0) and isinstance(cells, np.ndarray) else cells
        for field, cells in copies.columns.items()
        if field not in without
    }
    return grid, Block(Frame(columns, copies.rows), np.arange(_POINTS), rows.learnt)
