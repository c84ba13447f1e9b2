"""What the cells of a column show about how it should be read."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from enum import IntEnum, auto
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
from msgspec import Struct, field

from regdiag.numerics.arrays import Bools, Ints
from regdiag.numerics.arrow import from_numpy, to_ints

FEW = 20
"""Examples are kept only until it is clear that there are more than a few."""

MOST_LEVELS = 10_000


class Trait(IntEnum):
    # Every cell that is not missing is one of these five.
    NUMBER = auto()
    BOOLEAN = auto()
    TYPED_DATE = auto()
    WRITTEN_DATE = auto()
    WORD = auto()

    TYPED_NUMBER = auto()
    CATEGORY = auto()
    PERIOD = auto()
    INFINITE_TIME = auto()
    BETTER_AS_LABEL = auto()
    NOT_A_DATE_CODE = auto()
    SINGLE_PRECISION = auto()
    WORD_AMONG_GROUPS = auto()
    WHOLE_GROUP = auto()
    GROUP_OR_THOUSAND = auto()
    MEASUREMENT = auto()
    PERCENT = auto()
    DECIMAL_POINT = auto()
    DECIMAL_COMMA = auto()
    POINT_OR_THOUSAND = auto()
    COMMA_OR_THOUSAND = auto()
    SMALL_INTEGER = auto()
    DAY_FIRST = auto()
    MONTH_FIRST = auto()
    DAY_OR_MONTH = auto()
    SHORT_YEAR = auto()
    YEAR_OF_EITHER_CENTURY = auto()
    NOT_LOWER_CASE = auto()
    NOT_UPPER_CASE = auto()
    NOT_TITLE_CASE = auto()
    NO_BREAK_SPACE = auto()
    UNREADABLE_TYPE = auto()
    ZONE = auto()


class ExampleKind(IntEnum):
    NUMBERS = auto()
    WORDS = auto()
    UNITS = auto()
    CURRENCIES = auto()


class Occurrence(NamedTuple):
    row: int
    text: str


class ColumnProfile(Struct):
    rows: int = 0
    counts: Counter[Trait] = field(default_factory=Counter)
    first: dict[Trait, Occurrence] = field(default_factory=dict)
    examples: dict[ExampleKind, set[Any]] = field(default_factory=lambda: defaultdict(set))
    missing_labels: Counter[str] = field(default_factory=Counter)
    spellings: dict[str, float] = field(default_factory=dict)
    """The number that each code stands for."""
    ranks: dict[str, float] = field(default_factory=dict)
    """The levels that the file declares. Those of equal rank keep the order in which they came."""
    total: float = 0.0

    def note(self, trait: Trait, cells: "Cells", marked: Bools) -> None:
        if marked.any():
            self.counts[trait] += int(np.count_nonzero(marked) if cells.codes is None else cells.counts[marked].sum())
            self.first.setdefault(trait, cells.occurrence(int(marked.argmax())))

    def note_all(self, trait: Trait, cells: "Cells") -> None:
        """Of cells that each stand for one row."""
        self.counts[trait] += len(cells.values)
        self.first.setdefault(trait, cells.occurrence(0))

    def keep(self, sort: ExampleKind, examples: Iterable[Any]) -> None:
        kept = self.examples[sort]
        for example in examples:
            if len(kept) > FEW:
                break
            kept.add(example)

    def rank_levels(self, ranks: Iterable[tuple[str | None, float]]) -> None:
        for level, rank in ranks if len(self.ranks) < MOST_LEVELS else ():
            if level is not None:
                self.ranks[level] = min(rank, self.ranks.get(level, rank))

    def extend(self, later: Self) -> None:
        """A wide file has tens of thousands of these to join, most of whose parts are empty."""
        for trait, count in later.counts.items():
            self.counts[trait] += count
        for label, count in later.missing_labels.items():
            self.missing_labels[label] += count
        for trait, cell in later.first.items():
            if trait not in self.first:
                self.first[trait] = Occurrence(self.rows + cell.row, cell.text)
        for sort, examples in later.examples.items():
            if examples:
                self.keep(sort, examples)
        if len(self.spellings) < MOST_LEVELS:
            self.spellings.update(later.spellings)
        if later.ranks:
            self.rank_levels(later.ranks.items())
        self.total += later.total
        self.rows += later.rows


class Cells:
    """The cells of a column, or just its distinct ones in order of appearance, with a code for each row."""

    def __init__(self, values: pa.Array, codes: Ints | None = None) -> None:
        self.values = values
        self.codes = codes

    @cached_property
    def counts(self) -> Ints:
        """The rows that each value stands for."""
        size = len(self.values)
        return np.ones(size, int) if self.codes is None else np.bincount(self.codes, minlength=size)

    def distinct(self) -> Self:
        encoded = self.values.dictionary_encode(null_encoding="encode")
        return type(self)(encoded.dictionary, self.by_row(to_ints(encoded.indices)))

    def occurrence(self, index: int) -> Occurrence:
        """The first row with this value."""
        return Occurrence(index if self.codes is None else int((self.codes == index).argmax()), self.text(index))

    def text(self, index: int) -> str:
        is_temporal = pa.types.is_temporal(self.values.type)  # as_py would load pandas for those
        cell = self.values[index : index + 1].cast(pa.string())[0] if is_temporal else self.values[index]
        return str(cell.as_py()).strip()[:200]

    def by_row(self, known: Any) -> Any:
        """Something known of each of these values, for each row."""
        if self.codes is None:
            return known
        return known[self.codes] if isinstance(known, np.ndarray) else known.take(from_numpy(self.codes))
