"""What the columns that a model does not use say about its rows: their time order, or their groups. Each is a guess."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np
import pyarrow as pa
from msgspec import Struct, field

from regdiag.design.blocks import Block
from regdiag.design.sample import Sample, rows_at
from regdiag.design.spec import ModelSpec
from regdiag.engine.gather import top
from regdiag.errors import UserError
from regdiag.numerics.arrays import Floats, Ints
from regdiag.numerics.arrow import to_ints
from regdiag.numerics.distributions import normal_p
from regdiag.numerics.hashing import uniform_at
from regdiag.numerics.labels import keys_of
from regdiag.numerics.ols import cells_of, ranks
from regdiag.sources.cells.times import parse_time
from regdiag.sources.frame import PERIOD, Field, Role, is_missing
from regdiag.sources.source import Source
from regdiag.verdicts.subsample import MOST_ROWS, Subsample, declared_groups

_NAMED_AS_TIME = re.compile(r"(?i)^(t|yr|qtr)$|(^|[_. ])(time|date|year|quarter|month|week|day|period|wave)s?$")
_GROUPS = "cluster|group|unit|subject|person|firm|school|class|village|state|county"
# These also end the names of measures, such as days_in_hospital.
_PLACES = "patient|student|teacher|household|company|store|hospital|site|station|commune|community|town|city|district"
_NAMED_AS_A_LABEL = re.compile(
    r"[a-z]I[Dd]$|(?i:(^|[_. ])(id|nr|no|key|fips?|psu|zip)$|code$|^id[_. ]|^[a-z]{1,3}id$"
    rf"|(^|[_. ])(?<![_. ]per.)({_GROUPS})$|^({_GROUPS}|{_PLACES}|region|country)(id|nr|no|num)?$)"
)
_FRACTION = re.compile(r"[-+$€£]?\d*[.,]\d*[1-9]\d*(e[-+]?\d+)?%?")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_MOST_COLUMNS = 100
_LEAST_GROUPS = 10  # a column with fewer is a predictor that was left out, unless it is the unit of a panel
_MANY_GROUPS = 30
_NEARLY_ALL = 0.9


class _Cells(Struct, frozen=True, eq=False, dict=True):
    """One column in some rows."""

    name: str
    cells: pa.Array | Floats

    @classmethod
    def of(cls, name: str, block: Block) -> "_Cells":
        columns = block.frame.columns
        field = next(field for field in columns if field.name == name and not field.lag)
        return block.remember(("cells", name), lambda: cls(name, columns[field]))

    @cached_property
    def codes(self) -> Ints:
        """From 0. Each blank cell is a group of its own."""
        cells, is_blank = self.cells, is_missing(self.cells)
        if not (isinstance(cells, np.ndarray) or is_blank.any()):
            return to_ints(cells.dictionary_encode().indices)
        places = cells if isinstance(cells, np.ndarray) else to_ints(cells.dictionary_encode().indices)
        codes = np.unique(np.where(is_blank, places[~is_blank].min(initial=0), places), return_inverse=True)[1]
        codes[is_blank] = codes.max() + 1 + np.arange(is_blank.sum())
        return np.unique(codes, return_inverse=True)[1] if is_blank.any() else codes

    @cached_property
    def groups(self) -> int:
        return int(self.codes.max() + 1 - is_missing(self.cells).sum())

    @cached_property
    def numbers(self) -> Floats | None:
        """If most kinds of cell are numbers. A measure often has a word or two, such as 'none'."""
        if isinstance(self.cells, np.ndarray):
            return self.cells
        encoded = self.cells.dictionary_encode()
        values = np.array(
            [float(cell) if _NUMBER.fullmatch(cell) else np.nan for cell in encoded.dictionary.to_pylist()]
        )
        if np.isnan(values).sum() * 4 >= len(values):
            return None
        return np.asarray(np.where(is_missing(self.cells), np.nan, values[np.maximum(to_ints(encoded.indices), 0)]))

    @cached_property
    def is_time(self) -> bool:
        """A row number is not one, since the file's order is no fault."""
        if _NAMED_AS_TIME.search(self.name):
            return True
        if self.numbers is None:
            assert not isinstance(self.cells, np.ndarray)
            with suppress(UserError):
                return all(
                    any(map(str.isdigit, cell)) and (parse_time(cell, "dmy") or parse_time(cell, "mdy"))
                    for cell in self.cells.drop_null()[:5].to_pylist()
                )
            return False
        years = np.unique(self.numbers[~np.isnan(self.numbers)])
        is_years = len(years) > 2 and years[0] > 1500 and years[-1] < 2200 and np.ptp(np.diff(years)) == 0
        return bool(is_years) and not _NAMED_AS_A_LABEL.search(self.name)


class Label(Struct, frozen=True, eq=False):
    """A column that may put the rows in groups."""

    name: str
    rows: Subsample
    """Whole groups, where a sample of the rows would have too few in each."""
    codes: Ints
    is_unit: bool
    """Of a true panel: with a time, it names each row."""
    is_time: bool
    is_named: bool
    """By the model's options, or as an id or a place usually is."""
    period: "Label | None" = None
    """With which a unit names each row."""


class Unused(Struct, frozen=True, eq=False):
    names: Sequence[str] = ()
    """The columns that are loaded beside the model's own."""
    _dismissed: set[str] = field(default_factory=set)

    @classmethod
    def of(cls, source: Source, spec: ModelSpec) -> "Unused":
        """Those whose first cells could be labels or times. One that cannot be read is passed over."""
        used, names = {source.resolve(field.name) for field in spec.all_fields}, []
        for name in dict.fromkeys([*source.row_labels, *source.columns]):
            with suppress(UserError):
                if source.resolve(name) in used:
                    continue
                cells = source.first_cells([name])[name]
                if _NAMED_AS_TIME.search(name) or not any(map(_FRACTION.fullmatch, cells)):
                    names.append(name)
        names.sort(key=lambda name: not (_NAMED_AS_TIME.search(name) or _NAMED_AS_A_LABEL.search(name)))
        return cls(names[:_MOST_COLUMNS])

    @property
    def fields(self) -> list[Field]:
        return [Field(name, Role.LABEL) for name in self.names]

    def series_times(self, rows: Subsample) -> list[str]:
        """The columns that look like a time, and give nearly every row one of its own."""
        columns = (_Cells.of(name, rows.block) for name in self._at_hand(rows.spec))
        return [column.name for column in columns if column.groups > _NEARLY_ALL * rows.n and column.is_time]

    def labels(self, sample: Sample, rows: Subsample) -> list[Label]:
        spec, names = rows.spec, self._at_hand(rows.spec)
        declared = {field.name for field in (*declared_groups(spec), *(term[0] for term in spec.absorbed))}
        declared |= {spec.random.name} if spec.random else set()
        labels = []
        for name in (name for name in names if name not in self._dismissed):
            own = rows
            if rows.is_sampled and 3 * _Cells.of(name, rows.block).groups > rows.n and name in (*self.names, *declared):
                own = whole_groups(sample, rows, name)
            column = _Cells.of(name, own.block)
            is_unit = spec.unit is not None and spec.unit.name == name and spec.time is not None
            is_unit = is_unit or (spec.random is not None and spec.random.name == name and column.groups > 2)
            period = _period_of(column, own.block, names, rows.fit.n if own is rows else own.n)
            is_unit = is_unit or period is not None
            is_free = name in declared or name in self.names or (spec.time is not None and spec.time.name == name)
            if is_unit or (is_free and _is_label(column, own, declared)):
                is_named = name in declared or bool(_NAMED_AS_A_LABEL.search(name))
                time = Label(period.name, own, period.codes, False, is_time=True, is_named=False) if period else None
                labels.append(Label(name, own, column.codes, is_unit, column.is_time, is_named, time))
            else:
                self._dismissed.add(name)
        return labels

    def _at_hand(self, spec: ModelSpec) -> list[str]:
        """With those of the model's own that may be a time, or its units."""
        kinds = (Role.GROUP, Role.CATEGORY, Role.TIME)
        own = [field.name for field in spec.all_fields if field.role in kinds or _NAMED_AS_TIME.search(field.name)]
        return list(dict.fromkeys([*self.names, *own]))


def whole_groups(sample: Sample, rows: Subsample, name: str) -> Subsample:
    """They are drawn by their labels, and so do not depend on the order of the rows."""

    def in_turn(block: Block) -> Floats:
        cells = _Cells.of(name, block).cells
        keys = cells.view(np.uint64) if isinstance(cells, np.ndarray) else keys_of(cells)
        return np.column_stack([uniform_at(keys, 0), block.positions])[~is_missing(cells)]

    chosen = sample.run(top(in_turn, MOST_ROWS), "Drawing groups")[:, 1]
    return Subsample(rows.spec, rows.fit, sample.run(rows_at(np.sort(chosen).astype(np.int64)), "Drawing groups"))


def units_and_periods(unit: Label, rows: Subsample) -> tuple[Ints, Ints]:
    """Both from 0. Without a time, each unit's rows are taken to follow one another in the file's order."""
    units = _Cells.of(unit.name, rows.block).codes
    if rows.spec.time and (times := rows.block.frame.columns.get(PERIOD)) is not None:
        return units, (times - times.min()).astype(np.int64)
    if unit.period and (times := _Cells.of(unit.period.name, rows.block).numbers) is not None:
        return units, np.unique(times, return_inverse=True)[1]
    order = np.argsort(units, kind="stable")
    return units, (np.arange(rows.n) - np.searchsorted(units[order], units[order]))[np.argsort(order)]


def _period_of(unit: _Cells, block: Block, names: Collection[str], rows: int) -> _Cells | None:
    """The time that names each row with it, in a table that its groups' `rows` make at least a quarter full."""
    if not 2 < unit.groups <= len(block) / 1.5 or unit.is_time:
        return None
    others = (_Cells.of(name, block) for name in names if name != unit.name)
    times = (other for other in others if other.groups > 1 and rows > unit.groups * other.groups / 4 and other.is_time)
    return next((time for time in times if cells_of(unit.codes, time.codes).max() == len(block) - 1), None)


def _is_label(column: _Cells, rows: Subsample, declared: Collection[str]) -> bool:
    """A count, an amount or a rate is none, and nor is a band of the response."""
    if not _LEAST_GROUPS <= column.groups <= _NEARLY_ALL * rows.n:
        return False
    if column.name in declared or _NAMED_AS_A_LABEL.search(column.name):
        return True
    codes, sizes = column.codes, np.bincount(column.codes)
    regressors = rows.fit.q(rows.block)[:, :_MOST_COLUMNS] / rows.sqrt_weights[:, None]

    def means(values: Floats) -> Floats:
        return np.asarray(np.bincount(codes, values) / sizes)

    def is_explained(values: Floats, share: float) -> bool:
        return bool(np.mean((values - means(values)[codes]) ** 2) <= (1 - share) * values.var() + 1e-20)

    # Copies of a row share their regressors too, as after a merge that matched too many.
    if is_explained(ranks(rows.response), _NEARLY_ALL):
        # But the cells of a table of the response by the regressors far outnumber the values of any of them.
        distinct = max(len(np.unique(x.round(9))) for x in (ranks(rows.response), *regressors.T))
        if 2 * distinct < column.groups or not all(is_explained(x, 1 - 1e-9) for x in regressors.T):
            return False
        if is_explained(rows.response, 1 - 1e-9):
            return True
    # The waves of a survey are of much the same size, as years of birth or of building are not.
    if column.numbers is None or (column.is_time and sizes.max() <= 2 * sizes.min()):
        return True
    numbers = means(column.numbers)
    is_known = ~np.isnan(numbers)
    if (numbers[is_known] % 1).any():
        return False
    # A label's number means nothing. Along a measure, the sizes of the groups or the model's columns rise or fall.
    order = np.argsort(numbers[is_known])
    sizes_in_order, steps = ranks(1.0 * sizes[is_known][order]), np.arange(len(order))
    trends = [_correlation_p(steps, ranks(means(x)[is_known][order])) for x in (rows.response, *regressors.T)]
    # In many rows and groups a measure shows plainly, and an id should not pass for one by chance.
    alpha = np.clip(10 / rows.n, 0.001, 0.05) if column.groups >= _MANY_GROUPS else 0.05
    is_smooth = _correlation_p(sizes_in_order[1:], sizes_in_order[:-1]) < alpha
    return not (is_smooth or min(trends) < alpha / len(trends) or sizes.max() > rows.n / 3)


def _correlation_p(first: Floats | Ints, second: Floats) -> float:
    varies = np.ptp(first) > 0 and np.ptp(second) > 0
    return normal_p(abs(np.corrcoef(first, second)[0, 1]) * np.sqrt(len(first) - 1)) if varies else 1.0
