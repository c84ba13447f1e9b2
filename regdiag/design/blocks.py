"""A run of rows that passed the mask. Every scan of a model works on these."""

from collections.abc import Callable, Hashable, Iterator
from typing import Any, TypeVar

import numpy as np

from regdiag.language.evaluate import Scope, evaluate
from regdiag.language.syntax import ColumnRef, Node
from regdiag.language.transforms import Learnt
from regdiag.numerics.arrays import Ints
from regdiag.sources.frame import Frame

T = TypeVar("T")

BLOCK_CELLS = 1 << 20


class Block:
    """It lives for one pass, and the scans of that pass share what it remembers. They must not change that."""

    def __init__(self, frame: Frame, positions: Ints, learnt: Learnt) -> None:
        self.frame = frame
        self.positions = positions
        """Each row's place among the rows used, from 0, in time order if there is one."""
        self.learnt = learnt
        self._memory: dict[Hashable, Any] = {}

    def __len__(self) -> int:
        return len(self.positions)

    def remember(self, key: Hashable, compute: Callable[[], T]) -> T:
        if key not in self._memory:
            self._memory[key] = compute()
        return self._memory[key]  # type: ignore[no-any-return]

    def forget(self) -> None:
        self._memory.clear()

    def values(self, expression: Node) -> Any:
        if isinstance(expression, ColumnRef):
            return self.frame.columns[expression.field]
        return self.remember(expression, lambda: evaluate(expression, Scope(self.frame, self.learnt)))


def cut_into_blocks(start: int, size: int, learnt: Learnt, frame: Frame) -> Iterator[Block]:
    """Blocks of equal length, at most `size`, so that no short one is left over."""
    count = -(-len(frame) // size)
    for index in range(count):
        first, last = index * len(frame) // count, (index + 1) * len(frame) // count
        yield Block(frame[first:last], np.arange(start + first, start + last), learnt)


def rows_per_block(columns: int) -> int:
    """Narrow blocks are long, to spread the cost of each call. Wide ones need more rows than columns for QR to pay."""
    rows = BLOCK_CELLS // max(1, columns)
    return max(2_048, min(16_384, rows), min(49_152, rows // 2))


def rows_to_check(columns: int) -> int:
    """Checks take one column at a time, so longer blocks spare them calls and still fit the cache."""
    return max(2_048, min(65_536, BLOCK_CELLS // max(1, columns)))
