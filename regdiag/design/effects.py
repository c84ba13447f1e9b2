"""The levels of absorbed effects: their codes, and the rows that tell nothing once the effects are fitted."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from itertools import combinations
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from msgspec import Struct

from regdiag.design.codes import labels_in
from regdiag.design.keeping import held, kept
from regdiag.design.singletons import LevelTotals
from regdiag.engine.dataset import Dataset, Part
from regdiag.engine.plans import all_of
from regdiag.language.syntax import Node
from regdiag.numerics.arrays import Bools, Ints
from regdiag.numerics.arrow import Texts, from_numpy
from regdiag.numerics.labels import LabelIndex, keys_of
from regdiag.sources.frame import Field, Frame, Role

if TYPE_CHECKING:
    from regdiag.design.separated_rows import TiedLevels

_LABEL = "Coding the effects"


class EffectLevels(Struct, frozen=True):
    """One absorbed term."""

    columns: tuple[Field, ...]
    labels: Texts
    """By code, as `labels_in` writes them."""
    slopes: tuple[Node, ...] = ()
    """What each level has a slope on, beside its intercept."""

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
    dropped: Counter[str]
    """By the fields of RowCounts."""


def with_effect_codes(
    frames: Dataset[Frame], terms: Sequence[tuple[Field, ...]], is_positive: Callable[[Frame], Bools] | None = None
) -> CodedFrames:
    """Drop the rows that are alone in a level, repeatedly, and give the rest their codes.

    With `is_positive`, levels in which it holds for no row go too, and so do the rows that two terms separate.
    """

    def labels_of(frame: Frame) -> tuple[list[Texts], list[Any], list[Bools]]:
        """With their hashes, since only one thread can number them."""
        each_term = [labels_in(term, frame) for term in terms]
        return each_term, list(map(keys_of, each_term)), [is_positive(frame)] if is_positive else []

    runner, indexes, totals = frames.runner, [LabelIndex() for _ in terms], LevelTotals(len(terms))
    tables, waiting = [], []
    for part, (each_term, keys, flags) in enumerate(frames.stream(labels_of, _LABEL), 1):
        codes = runner.map_here(lambda own: LabelIndex.add(*own), list(zip(indexes, each_term, keys, strict=True)))
        waiting.append(np.stack([*codes, *flags], dtype=np.int32))
        # Adding to the totals takes time in proportion to the levels, so wait for more rows than those.
        if part == len(frames.parts) or sum(table.shape[1] for table in waiting) >= 2 * max(map(len, indexes)):
            totals.add(np.concatenate(waiting, axis=1), list(map(len, indexes)))
            tables += held(runner, waiting, _LABEL)
            waiting = []
    stored: Dataset[Any] = Dataset(runner, [Part(table) for table in tables])
    dropped, sizes = Counter[str](), list(map(len, indexes))
    ties: list[TiedLevels] = []
    while True:
        dropped["singleton"] += totals.drop_singletons()
        alive = [rows > 0 for rows in totals.rows]
        if not is_positive:
            break
        if any(zero.any() for zero in totals.all_zero()):
            cause, alive = (
                "all_zero",
                [has_rows & ~zero for has_rows, zero in zip(alive, totals.all_zero(), strict=True)],
            )
        elif separating := _separating_pairs(stored.map(partial(_rows_left, alive, ties)), sizes):
            cause, ties = "separated", [*ties, *separating]
        else:
            break
        before, totals = int(totals.rows[0].sum()), LevelTotals(len(terms))
        for table in stored.stream(partial(_rows_left, alive, ties), _LABEL):
            totals.add(table, sizes)
        dropped[cause] += before - int(totals.rows[0].sum())
    new_codes = [np.where(has_rows, np.cumsum(has_rows) - 1, -1).astype(np.int32) for has_rows in alive]
    left, sizes = kept(frames, tables, partial(_with_codes, list(map(code_field, terms)), new_codes, ties), _LABEL)
    left = left.map(partial(_with_a_level, code_field(terms[0]))) if dropped.total() else left
    labels = [index.labels.filter(from_numpy(has_rows)) for index, has_rows in zip(indexes, alive, strict=True)]
    return CodedFrames(left, list(map(EffectLevels, terms, labels)), sizes, dropped)


def _separating_pairs(tables: Dataset[Any], sizes: list[int]) -> "list[TiedLevels]":
    if len(sizes) < 2:
        return []
    from regdiag.design.separated_rows import tied_levels  # scipy.sparse is slow to load

    plans = [tied_levels(first, second, sizes) for first, second in combinations(range(len(sizes)), 2)]
    return list(filter(None, tables.run(all_of(plans), _LABEL)))


def _rows_left(alive: Sequence[Bools], ties: "Sequence[TiedLevels]", table: Ints) -> Ints:
    stays = [has_rows[codes] for has_rows, codes in zip(alive, table, strict=False)]
    return np.asarray(table[:, np.logical_and.reduce([*stays, *(tie.holds(table) for tie in ties)])])


def _with_codes(
    fields: Sequence[Field], new_codes: Sequence[Any], ties: "Sequence[TiedLevels]", frame: Frame, table: Ints
) -> tuple[Frame, int]:
    """A row that goes has the code -1 in the first term. A copy without a few rows would double the memory."""
    codes = {field: new.take(old) for field, new, old in zip(fields, new_codes, table, strict=False)}
    stays = np.logical_and.reduce([*(column >= 0 for column in codes.values()), *(tie.holds(table) for tie in ties)])
    codes[fields[0]][~stays] = -1
    return frame.with_columns(codes), int(np.count_nonzero(stays))


def _with_a_level(field: Field, frame: Frame) -> Frame:
    return frame.where(frame.columns[field] >= 0)
