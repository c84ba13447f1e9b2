"""Codes such as -99 and 999, which many publishers write for a missing value."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Self

import numpy as np
from msgspec import Struct

from regdiag.design.blocks import Block
from regdiag.design.spec import ModelSpec
from regdiag.engine.plans import Plan, scan
from regdiag.errors import UserError
from regdiag.formatting import count, listing, quoted
from regdiag.language.syntax import ColumnRef, Node, Operation
from regdiag.mentions import option
from regdiag.numerics.arrays import Floats, Ints
from regdiag.sources.frame import NUMBER_ROLES, ColumnType, Field, Kind

# 0.99 and 9.99 are prices far more often than codes.
_NINES = re.compile(r"-?99+(\.9+)?|-9\.9+")
_ENDS_LIKE_A_PRICE = re.compile(r"\d*(99|\.99)")


class _Extremes(Struct, frozen=True):
    """The values made of nines at either end of a column, and the range of the rest."""

    nines: Mapping[float, int]
    low: float
    high: float

    @classmethod
    def of(cls, values: Floats) -> Self:
        nines = Counter[float]()
        while len(values):
            low, high = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
            if math.isnan(low):
                break
            code = next(filter(_is_nines, (low, high)), None)
            if code is None:
                return cls(nines, low, high)
            is_code = values == code
            nines[code], values = int(is_code.sum()), values[~is_code]
        return cls(nines, math.inf, -math.inf)

    @classmethod
    def in_block(cls, column: ColumnRef, block: Block) -> Self:
        """The check of values has found the ends of most columns already."""
        if column.field not in block.frame.columns:
            return cls.of(np.empty(0))
        low, high = block.ends(column)
        is_plain = low <= high and not (_is_nines(low) or _is_nines(high))
        return cls({}, low, high) if is_plain else cls.of(block.values(column))

    def merge(self, later: Self) -> Self:
        nines = Counter(self.nines) + Counter(later.nines) if later.nines else self.nines
        return type(self)(nines, min(self.low, later.low), max(self.high, later.high))

    def codes(self) -> list[float]:
        """Those that lie far outside the other values. One that does not is a value too, and widens their range."""
        low, high, codes = self.low, self.high, sorted(self.nines)
        if low > high or not codes:
            return []
        if all(_ENDS_LIKE_A_PRICE.fullmatch(_written(end)) for end in (low, high)):
            codes = [code for code in codes if code < 0]
        while near := [code for code in codes if not _is_far(code, low, high)]:
            low, high = min(low, *near), max(high, *near)
            codes = [code for code in codes if code not in near]
        return codes


def fields_to_check(spec: ModelSpec, types: Mapping[Field, ColumnType]) -> list[Field]:
    """The number columns whose size matters to the model."""
    nodes = [*spec.expressions, *filter(None, [spec.where])]
    return [
        field
        for field in dict.fromkeys(field for node in nodes for field in _quantities(node))
        if field.role in NUMBER_ROLES and types[field._replace(lag=0)].kind is Kind.NUMBER
    ]


def holding_missing_codes(values: Floats, starts: Ints) -> list[int]:
    """Which of the groups that begin at `starts` would `refuse_missing_codes` refuse for this column."""
    lows, highs = np.fmin.reduceat(values, starts).tolist(), np.fmax.reduceat(values, starts).tolist()
    edges = [*starts, len(values)]
    return [
        group
        for group, ends in enumerate(zip(lows, highs, strict=True))
        if any(map(_is_nines, ends)) and _Extremes.of(values[edges[group] : edges[group + 1]]).codes()
    ]


def refuse_missing_codes(spec: ModelSpec, types: Mapping[Field, ColumnType], source: str) -> Plan[None]:
    """Refuse a number column in which such codes stand apart from all the other values of the rows used."""
    fields = fields_to_check(spec, types)

    columns = [ColumnRef(field.name, field) for field in fields]

    def summarise(block: Block) -> list[_Extremes]:
        return [_Extremes.in_block(column, block) for column in columns]

    found = yield from scan(summarise, lambda earlier, later: list(map(_Extremes.merge, earlier, later)))
    for field, extremes in zip(fields, found, strict=True):
        if codes := extremes.codes():
            held = listing([f"{_written(code)} in {count(extremes.nines[code], 'row')}" for code in codes])
            raise UserError(
                f"{source}: {quoted(field.name)} holds {held}, far from its other values. "
                f"If that stands for missing, add {option('na', [_written(code) for code in codes])}. "
                f"If it is real, add {option('na', '')}."
            )


def _quantities(node: Node) -> Iterator[Field]:
    """The columns whose size matters, as it does not in a test such as x == 99."""
    if isinstance(node, ColumnRef):
        yield node.field
    elif not (isinstance(node, Operation) and node.operators[0] in ("==", "!=")):
        for child in node.children:
            yield from _quantities(child)


def _is_far(code: float, low: float, high: float) -> bool:
    gap = max(low - code, code - high)
    # A narrow range alone does not make 999 a code among prices of 949 and 959, nor a single other value.
    return gap > 2 * (high - low or abs(low)) and gap > abs(code) / 5


def _is_nines(value: float) -> bool:
    may_be = 9.8 < abs(value) < 1e16 and not str(int(abs(value))).strip("9")  # in a tenth of the pattern's time
    return may_be and _NINES.fullmatch(_written(value)) is not None


def _written(value: float) -> str:
    """As the file shows it, also if that holds 32-bit floats."""
    is_single = abs(value) < 2**24 and float(np.float32(value)) == value
    return (str(np.float32(value)) if is_single and not value.is_integer() else repr(value)).removesuffix(".0")
