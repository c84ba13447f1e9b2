"""The memory that a design's width calls for, beside its rows. The counts of copies are from measured peaks."""

from regdiag.design.blocks import BLOCK_CELLS, rows_per_block
from regdiag.design.layout import Layout
from regdiag.engine.budget import require_memory
from regdiag.engine.runner import Runner
from regdiag.phrasing import count

_SQUARE_MATRICES = 14
_COPIES_OF_A_BLOCK = 5
_EXAMINED_ROWS, _COPIES_OF_THOSE = 10_000, 7


def require_room(layout: Layout, n: int, runner: Runner, *, examines_rows: bool) -> None:
    """Refuse a model that is too wide. `test` and `outliers` examine thousands of rows in full."""
    by_level = max((term.width for term in layout.terms if term.is_categorical and len(term.factors) == 1), default=0)
    dense = layout.width - (by_level if layout.intercept and not examines_rows else 0)
    # The runner has set room aside for each thread's block, but only at the usual size.
    in_flight = max(0, dense * min(n, runner.threads * rows_per_block(layout.width)) - runner.threads * BLOCK_CELLS)
    examined = dense * min(n, _EXAMINED_ROWS) if examines_rows else 0
    cells = _SQUARE_MATRICES * layout.width**2 + _COPIES_OF_A_BLOCK * in_flight + _COPIES_OF_THOSE * examined
    require_memory(8 * cells, runner.memory, f"The model's {count(layout.width, 'design column')}")
