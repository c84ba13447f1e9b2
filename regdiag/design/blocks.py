"""A run of rows that passed the mask. Every scan of a model works on these."""

from collections.abc import Callable, Hashable, Iterator
from typing import Any, TypeAlias, TypeVar

import numpy as np

from regdiag.language.evaluate import Scope, evaluate
from regdiag.language.syntax import ColumnRef, Node
from regdiag.language.transforms import Learnt
from regdiag.numerics.arrays import Floats, Ints
from regdiag.sources.frame import Frame

T = TypeVar("T")

Lasting: TypeAlias = dict[Hashable, Floats]
KeptCodes: TypeAlias = dict[Hashable, Ints]

BLOCK_CELLS = 1 << 20
KEPT_CELLS = 1 << 15


class Block:
    """It lives for one pass, and the scans of that pass share what it remembers. They must not change that."""

    def __init__(
        self,
        frame: Frame,
        positions: Ints,
        learnt: Learnt,
        lasting: Lasting | None = None,
        codes: KeptCodes | None = None,
    ) -> None:
        self.frame = frame
        self.positions = positions
        """Each row's place among the rows used, from 0, in time order if there is one."""
        self.learnt = learnt
        self._memory: dict[Hashable, Any] = {}
        self._lasting, self._codes = lasting, codes

    def __len__(self) -> int:
        return len(self.positions)

    def remember(self, key: Hashable, compute: Callable[[], T]) -> T:
        if key not in self._memory:
            self._memory[key] = compute()
        return self._memory[key]  # type: ignore[no-any-return]

    def keep(self, key: Hashable, compute: Callable[[], Floats]) -> Floats:
        """As `remember`, but a small sample's only block still has it in later passes."""
        if self._lasting is None:
            return self.remember(key, compute)
        if key not in self._lasting:
            self._lasting[key] = compute()
            self._lasting[key].flags.writeable = False
        return self._lasting[key]

    def keep_codes(self, key: Hashable, compute: Callable[[], Ints]) -> Ints:
        """A category's codes are small and slow to find, so even a large sample may keep them between passes."""
        if self._codes is None:
            return compute()
        if (key := (int(self.positions[0]), key)) not in self._codes:
            self._codes[key] = compute().astype(np.int16)
        return self._codes[key].astype(np.intp)

    def at(self, rows: Ints) -> "Block":
        """Some of the rows, for this pass."""
        return Block(self.frame.lazily(rows), self.positions[rows], self.learnt)

    def values(self, expression: Node) -> Any:
        if isinstance(expression, ColumnRef):
            return self.frame.columns[expression.field]
        return self.remember(expression, lambda: evaluate(expression, Scope(self.frame, self.learnt)))

    def ends(self, expression: Node) -> tuple[float, float]:
        """The least and the greatest of its numbers. Both are NaN if any is."""
        key = expression.field if isinstance(expression, ColumnRef) else expression  # which is quicker to hash
        if (ends := self._memory.get((key, "ends"))) is None:
            values = self.values(expression)
            ends = self._memory[key, "ends"] = float(values.min()), float(values.max())
        return ends


def cut_into_blocks(
    start: int, size: int, learnt: Learnt, frame: Frame, lasting: Lasting | None = None, codes: KeptCodes | None = None
) -> Iterator[Block]:
    """Blocks of equal length, at most `size`, so that no short one is left over."""
    count = -(-len(frame) // size)
    for index in range(count):
        first, last = index * len(frame) // count, (index + 1) * len(frame) // count
        rows = frame if count == 1 else frame[first:last]
        yield Block(rows, np.arange(start + first, start + last), learnt, lasting if count == 1 else None, codes)


def rows_per_block(columns: int) -> int:
    """Narrow blocks are long, to spread the cost of each call. Wide ones need more rows than columns for QR to pay."""
    rows = BLOCK_CELLS // max(1, columns)
    return max(2_048, min(16_384, rows), min(49_152, rows // 2))


def rows_to_check(columns: int) -> int:
    """Checks take one column at a time, so longer blocks spare them calls and still fit the cache."""
    return max(4_096, min(65_536, BLOCK_CELLS // max(1, columns)))
