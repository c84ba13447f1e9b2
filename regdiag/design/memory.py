"""The memory that a design's width calls for, beside its rows. The counts of copies are from measured peaks."""

import math
from collections.abc import Mapping

from regdiag.design.blocks import BLOCK_CELLS, rows_per_block
from regdiag.design.layout import Layout, require_width
from regdiag.design.spec import ModelSpec
from regdiag.engine.budget import fits, require_memory
from regdiag.engine.runner import Runner
from regdiag.formatting import count
from regdiag.language.kinds import unwrapped
from regdiag.language.syntax import Node
from regdiag.language.terms import Terms, label
from regdiag.language.transforms import asked_width, is_transform
from regdiag.sources.source import Source

_AMPLE = 2 << 30
_ROWS_WORTH_A_CALL = 8_192
_SQUARE_MATRICES = 14
_COPIES_OF_A_BLOCK = 5
_EXAMINED_ROWS, _COPIES_OF_THOSE = 10_000, 7


def block_rows(layout: Layout, memory: int) -> int:
    """Blocks can be twice as long beside a large category, whose indicators most passes never write out, and where
    hundreds of columns would leave each call too few rows. That is not counted below, so it takes ample memory."""
    usual = rows_per_block(layout.width)
    if memory < _AMPLE:
        return usual
    doubled = min(_ROWS_WORTH_A_CALL, 2 * BLOCK_CELLS // max(1, layout.width))
    return max(doubled, rows_per_block(layout.width - _indicators(layout) // 2))


def has_room_for_codes(count: int, memory: int) -> bool:
    """At two bytes each, in a small share of the memory, since each model that `test` tries has its own."""
    return 2 * count <= memory // 128


def _indicators(layout: Layout) -> int:
    """Of the category that may be fitted by level."""
    widths = (term.width for term in layout.terms if term.is_categorical and len(term.factors) == 1)
    return max(widths, default=0) if layout.intercept else 0


def require_memory_for(layout: Layout, n: int, runner: Runner, *, examines_rows: bool) -> None:
    """Refuse a model that is too wide. `test` and `outliers` examine thousands of rows in full."""
    dense = layout.width - (0 if examines_rows else _indicators(layout))
    needed = _bytes(layout.width, dense, n, runner.threads, examines_rows)
    require_memory(needed, runner.memory, f"The model's {count(layout.width, 'design column')}")


def reserve_memory(
    spec: ModelSpec, source: Source, runner: Runner, levels_seen: Mapping[Node, int], *, examines_rows: bool
) -> None:
    """Before the rows are read: refuse a model that is sure to be too wide, and keep the rows out of its memory."""
    for terms in spec.term_lists:
        require_width(_least_widths(terms, levels_seen), terms.intercept)
    terms = spec.equation.terms
    width, without_levels = (terms.intercept + sum(_least_widths(terms, seen).values()) for seen in (levels_seen, {}))
    dense, n = width if examines_rows else without_levels, max(_EXAMINED_ROWS, runner.threads * rows_per_block(width))
    needed = _bytes(width, dense, n, runner.threads, examines_rows)
    if not fits(needed, runner.memory):
        least = _bytes(width, dense, 0 if spec.where else source.count_rows(n), runner.threads, examines_rows)
        require_memory(least, runner.memory, f"The model's {count(width, 'design column')}")
    runner.reserve(2 * needed if examines_rows else needed)  # a cure, or a refit, is held beside the model


def _least_widths(terms: Terms, levels_seen: Mapping[Node, int]) -> dict[str, int]:
    def least_width(variable: Node) -> int:
        inner = unwrapped(variable)
        return asked_width(inner) if is_transform(inner) else max(1, levels_seen.get(variable, 0) - 1)

    return {label(term): math.prod(map(least_width, term)) for term in terms.terms}


def _bytes(width: int, dense: int, n: int, threads: int, examines_rows: bool) -> int:
    # The runner has set room aside for each thread's block, but only at the usual size.
    in_flight = max(0, dense * min(n, threads * rows_per_block(width)) - threads * BLOCK_CELLS)
    examined = dense * min(n, _EXAMINED_ROWS) if examines_rows else 0
    return 8 * (_SQUARE_MATRICES * width**2 + _COPIES_OF_A_BLOCK * in_flight + _COPIES_OF_THOSE * examined)
