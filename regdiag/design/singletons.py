"""Dropping rows that are alone in a level, and those that this leaves alone, without going back to the rows.

Each level keeps the sum of its rows' codes in every term. Once it has one row left, those sums are that row.
They may wrap round on the way, which does no harm.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from regdiag.numerics.arrays import Bools, Ints


class LevelTotals:
    """A table of rows has one line of codes for each term, and may have a last line of ones and zeros."""

    def __init__(self, terms: int) -> None:
        self.rows: list[Ints] = [np.zeros(0, np.int64)] * terms
        """For each term, how many rows each level has."""
        self._sums: list[Any] = [None] * terms

    def add(self, table: Any, levels: Sequence[int]) -> None:
        """Count more rows. `levels` says how many each term has by now."""
        for term, size in enumerate(levels):
            codes, before = table[term].astype(np.intp), len(self.rows[term])
            rows, sums = np.bincount(codes, minlength=size), np.zeros((len(table), size), np.int32)
            if before:
                rows[:before] += self.rows[term]
                sums[:, :before] = self._sums[term]
            for line in range(len(table)):
                if line != term:
                    np.add.at(sums[line], codes, table[line])
            self.rows[term], self._sums[term] = rows, sums

    def drop_singletons(self) -> int:
        """How many rows go."""
        suspects, dropped = [np.flatnonzero(rows == 1) for rows in self.rows], 0
        while any(map(len, suspects)):
            for term, rows in enumerate(self.rows):
                alone = np.unique(suspects[term][rows[suspects[term]] == 1])
                suspects[term], table = alone[:0], self._sums[term][:, alone]
                table[term], rows[alone] = alone, 0
                dropped += len(alone)
                for other in range(len(self.rows)):
                    if other != term:
                        np.subtract.at(self.rows[other], table[other], 1)
                        np.subtract.at(self._sums[other].T, table[other], table.T)
                        suspects[other] = np.concatenate([suspects[other], table[other]])
        return dropped

    def all_zero(self) -> list[Bools]:
        """For each term, the levels that have rows, but only zeros in the last line."""
        return [(rows > 0) & (sums[-1] == 0) for rows, sums in zip(self.rows, self._sums, strict=True)]
