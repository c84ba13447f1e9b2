"""The levels of absorbed effects: their codes, and the rows that tell nothing once the effects are fitted."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from regdiag.design.codes import coded, labels_in
from regdiag.design.keeping import held, kept
from regdiag.design.singletons import LevelTotals
from regdiag.engine.dataset import Dataset, Part
from regdiag.numerics.arrays import Bools, Ints
from regdiag.numerics.arrow import Texts, from_numpy
from regdiag.numerics.labels import LabelIndex
from regdiag.sources.frame import Field, Frame, Role

_LABEL = "Coding the effects"


@dataclass(frozen=True)
class EffectLevels:
    """One absorbed term."""

    columns: tuple[Field, ...]
    labels: Texts
    """By code, as `labels_in` writes them."""

    @property
    def count(self) -> int:
        return len(self.labels)

    @property
    def field(self) -> Field:
        """The column of each row's code, from 0."""
        return code_field(self.columns)


def code_field(columns: Sequence[Field]) -> Field:
    """Names in a header are trimmed, so this one is never among them."""
    return Field(f" codes of {[column.name for column in columns]}", Role.NUMBER)


class CodedFrames(NamedTuple):
    frames: Dataset[Frame]
    effects: list[EffectLevels]
    sizes: list[int]
    """The rows left in each frame."""
    singletons: int
    all_zero: int


def with_effect_codes(
    frames: Dataset[Frame], terms: Sequence[tuple[Field, ...]], is_positive: Callable[[Frame], Bools] | None = None
) -> CodedFrames:
    """Drop the rows that are alone in a level, repeatedly, and give the rest their codes.

    With `is_positive`, levels in which it holds for no row go too.
    """

    def labels_of(frame: Frame) -> tuple[list[Texts], list[Bools]]:
        return [labels_in(term, frame) for term in terms], [is_positive(frame)] if is_positive else []

    runner, indexes, totals = frames.runner, [LabelIndex() for _ in terms], LevelTotals(len(terms))
    tables, waiting = [], []
    for part, (each_term, flags) in enumerate(frames.stream(labels_of, _LABEL), 1):
        waiting.append(np.stack([*map(coded, indexes, each_term), *flags], dtype=np.int32))
        # Adding to the totals takes time in proportion to the levels, so wait for as many rows.
        if part == len(frames.parts) or sum(table.shape[1] for table in waiting) >= max(map(len, indexes)):
            totals.add(np.concatenate(waiting, axis=1), list(map(len, indexes)))
            tables += held(runner, waiting, _LABEL)
            waiting = []
    singletons = all_zero = 0
    while True:
        singletons += totals.drop_singletons()
        if not (is_positive and any(zero.any() for zero in totals.all_zero())):
            break
        alive = [(rows > 0) & ~zero for rows, zero in zip(totals.rows, totals.all_zero(), strict=True)]
        all_zero += int(totals.rows[0].sum())
        totals, sizes = LevelTotals(len(terms)), list(map(len, alive))
        stored: Dataset[Any] = Dataset(runner, [Part(table) for table in tables])
        for table in stored.stream(partial(_rows_alive, alive), _LABEL):
            totals.add(table, sizes)
        all_zero -= int(totals.rows[0].sum())
    alive = [rows > 0 for rows in totals.rows]
    new_codes = [np.where(each, np.cumsum(each) - 1, -1).astype(np.int32) for each in alive]
    left, sizes = kept(frames, tables, partial(_with_codes, list(map(code_field, terms)), new_codes), _LABEL)
    labels = [index.labels.filter(from_numpy(each)) for index, each in zip(indexes, alive, strict=True)]
    return CodedFrames(left, list(map(EffectLevels, terms, labels)), sizes, singletons, all_zero)


def _rows_alive(alive: Sequence[Bools], table: Ints) -> Ints:
    return np.asarray(table[:, np.logical_and.reduce([each[row] for each, row in zip(alive, table, strict=False)])])


def _with_codes(fields: Sequence[Field], new_codes: Sequence[Any], frame: Frame, table: Ints) -> tuple[Frame, int]:
    codes = {field: new[old] for field, new, old in zip(fields, new_codes, table, strict=False)}
    frame = Frame(frame.columns | codes, frame.rows)
    stays = np.logical_and.reduce([each >= 0 for each in codes.values()])
    frame = frame if stays.all() else frame[np.flatnonzero(stays)]
    return frame, len(frame)
