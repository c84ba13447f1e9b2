"""The one row mask: the filter, then missing values, then zero weights."""

import copy
from collections import Counter
from collections.abc import Callable, Container, Iterable, Sequence
from typing import Self, TypeAlias

import numpy as np
from msgspec import Struct, field
from msgspec.structs import asdict

from regdiag.design.lags import AGE
from regdiag.design.spec import ModelSpec
from regdiag.design.trials import are_empty
from regdiag.formatting import count, listing
from regdiag.language.evaluate import Scope, evaluate
from regdiag.language.missing import Gaps, gaps, missing_rows
from regdiag.language.syntax import ColumnRef, Cut, Node, Operation, Text, equality_tests, fields_in, walk
from regdiag.mentions import option
from regdiag.numerics.arrays import Bools, Floats
from regdiag.records import replace
from regdiag.report import Notice
from regdiag.sources.frame import Field, Frame

RowChoice: TypeAlias = Callable[[Frame], Bools]
"""Marks some of a frame's rows."""


class RowCounts(Struct, frozen=True):
    """What became of the rows."""

    used: int = 0
    filtered: int = 0
    missing: int = 0
    zero_weight: int = 0
    singleton: int = 0
    """Alone in a level of an absorbed effect."""
    all_zero: int = 0
    """In a level of an absorbed effect whose counts are all zero."""
    separated: int = 0
    """Counts of zero that two absorbed terms together predict perfectly."""
    always_treated: int = 0
    """In a unit, or another level of an absorbed effect, in which a policy leaves no row untreated."""
    held_out: int = 0
    """Kept back for a backtest."""
    before_lags: int = 0
    """Those of the rows with a missing value that lack only lags, at the start of their series."""
    undecided: int = 0
    """Those of the filtered rows for which the condition was missing."""
    missing_by_column: Counter[str] = field(default_factory=Counter)
    label_matches: Counter[str] = field(default_factory=Counter)
    """How many rows hold each label that the condition quotes."""

    def __add__(self, later: Self) -> Self:
        both = type(self)(*(mine + getattr(later, name) for name, mine in asdict(self).items()))
        both.label_matches.update(dict.fromkeys([*self.label_matches, *later.label_matches], 0))  # + drops zeros
        return both

    @property
    def dropped(self) -> int:
        for_effects = self.singleton + self.all_zero + self.separated + self.always_treated
        return self.filtered + self.missing + self.zero_weight + for_effects + self.held_out

    def causes(self) -> list[str]:
        columns = [f"{rows:,} in {name}" for name, rows in self.missing_by_column.most_common() if rows]
        absent = [name for name, rows in self.label_matches.items() if not rows]
        filtered = f"left out by {option('where')}"
        if absent:
            filtered += f" (no row has {listing(absent)})"
        causes = {
            filtered: self.filtered,
            f"with a missing value ({listing(columns, limit=6)})": self.missing,
            "with a weight of zero": self.zero_weight,
            "alone in a level of an absorbed effect": self.singleton,
            "in a level whose counts are all zero": self.all_zero,
            "with a count of zero that the absorbed effects predict perfectly": self.separated,
            "in a unit or period that has no untreated row to impute from": self.always_treated,
            "held out": self.held_out,
        }
        return [f"{count(rows, 'row')} {cause}" for cause, rows in causes.items() if rows]


class Mask:
    def __init__(self, spec: ModelSpec, held_out: RowChoice | None = None, without_gaps: Container[Field] = ()) -> None:
        self._held_out = held_out
        self._where = spec.where
        in_terms = set(fields_in(*spec.expressions)) - {spec.time}
        needed = [*spec.expressions, *(ColumnRef("", field) for field in spec.used_fields if field not in in_terms)]
        self._needed = [node for node in needed if not (isinstance(node, ColumnRef) and node.field in without_gaps)]
        self._depth = max((field.lag for field in spec.used_fields), default=0)
        self._weights, self._share = spec.weights, spec.equation.response if spec.trials else None
        self._label_tests = _label_tests([*filter(None, [spec.where]), *spec.expressions])

    def apply(self, frame: Frame) -> Frame:
        return frame.where(self.keeps(frame))

    def keeps(self, frame: Frame) -> Bools:
        return self._sift(frame)[0]

    def for_gaps_seen(self, counted: Iterable[RowCounts]) -> Self:
        """The same mask for the rows that these counts cover, which looks for gaps only where they found some.

        Each part's own counts name every cause, even with no row to its name. Their sum drops those.
        """
        narrow, causes = copy.copy(self), {name for counts in counted for name in counts.missing_by_column}
        narrow._needed = [node for node in self._needed if not causes.isdisjoint(_possible_causes(node))]
        return narrow

    def row_counts(self, frame: Frame) -> RowCounts:
        row_counts = self._sift(frame)[1]
        if row_counts.missing and self._depth:
            early = frame[np.flatnonzero(frame.columns[AGE] < self._depth)]
            found = gaps(self._needed, early)
            others = {cause: rows for cause, rows in found.items() if not (isinstance(cause, Field) and cause.lag)}
            lack_only_lags = missing_rows(found, early) & ~missing_rows(others, early) & (self._condition(early) == 1)
            row_counts = replace(row_counts, before_lags=int(lack_only_lags.sum()))
        for name, test in self._label_tests.items():
            row_counts.label_matches[name] = int((evaluate(test, Scope(frame)) == 1).sum())
        return row_counts

    def lacking(self, frame: Frame) -> tuple[Bools, Bools]:
        """The rows that the model would have if no cell were blank, and those of them that it loses to a blank."""
        found = gaps(self._needed, frame)
        is_lost = missing_rows(_blanks(found), frame)
        is_wanted = (self._condition(frame) == 1) & (is_lost | ~missing_rows(found, frame))
        return is_wanted, is_wanted & is_lost

    def columns_lacking(self, frame: Frame) -> list[str]:
        """Those with the most blanks first."""
        found = _blanks(gaps(self._needed, frame))
        return list(dict.fromkeys(map(field_name, sorted(found, key=lambda cause: -found[cause].sum()))))

    def notices(self, row_counts: RowCounts) -> list[Notice]:
        notices = [
            Notice("label-not-found", f"A quoted label never occurs: no row has {name}.")
            for name in self._label_tests
            if not row_counts.label_matches[name]
        ]
        if row_counts.undecided:
            rows = count(row_counts.undecided, "row")
            message = f"{option('where')} left out {rows} for which the condition is missing."
            notices.append(Notice("where-missing", message))
        if row_counts.dropped > row_counts.filtered + row_counts.before_lags + row_counts.held_out:
            notices.append(
                Notice("rows-dropped", f"Dropped {'; '.join(replace(row_counts, filtered=0, held_out=0).causes())}.")
            )
        return notices

    def _condition(self, frame: Frame) -> Floats:
        return np.asarray(evaluate(self._where, Scope(frame))) if self._where else np.ones(len(frame))

    def _sift(self, frame: Frame) -> tuple[Bools, RowCounts]:
        condition = self._condition(frame)
        wanted = condition == 1
        found = gaps(self._needed, frame)
        complete = wanted & ~missing_rows(found, frame) if found else wanted
        by_column = Counter({field_name(cause): int((rows & wanted).sum()) for cause, rows in found.items()})
        kept = complete & (frame.columns[self._weights.field] != 0) if self._weights else complete
        kept = kept & ~are_empty(self._share, frame) if self._share else kept
        n_wanted, n_complete, n_kept = (np.count_nonzero(rows) for rows in (wanted, complete, kept))
        counts = n_kept, len(frame) - n_wanted, n_wanted - n_complete, n_complete - n_kept, np.isnan(condition).sum()
        used, filtered, missing, zero_weight, undecided = map(int, counts)
        row_counts = RowCounts(used, filtered, missing, zero_weight, undecided=undecided, missing_by_column=by_column)
        if self._held_out:
            kept = kept & ~self._held_out(frame)
            row_counts = replace(row_counts, used=int(kept.sum()), held_out=used - int(kept.sum()))
        return kept, row_counts


def _blanks(found: Gaps) -> Gaps:
    """Without the rows that lags or bins lose."""
    return {cause: rows for cause, rows in found.items() if isinstance(cause, Field) and not cause.lag}


def _possible_causes(node: Node) -> list[str]:
    return [*map(field_name, fields_in(node)), *(field_name(inner) for inner in walk(node) if isinstance(inner, Cut))]


def field_name(field: Field | Cut) -> str:
    if isinstance(field, Cut):
        return field.text
    return f"lag({field.name}, {field.lag})" if field.lag else field.name


def _label_tests(expressions: Sequence[Node]) -> dict[str, Node]:
    """Each comparison of a column with quoted text, as a test of equality."""
    return {
        " == ".join(side.text for side in node.operands): Operation("", ("==",), node.operands)
        for node in equality_tests(*expressions)
        if {type(side) for side in node.operands} == {ColumnRef, Text}
    }
