"""How the forecasts and regressors were distributed in the fitted rows, and how far new rows have moved from that."""

import math
from typing import NamedTuple, Self

import numpy as np
from msgspec import Struct

from regdiag.design.blocks import Block
from regdiag.design.design import Design
from regdiag.design.layout import Factor
from regdiag.language.kinds import unwrapped
from regdiag.language.syntax import fields_in
from regdiag.numerics.arrays import Floats, Ints
from regdiag.numerics.distributions import chi_squared_p
from regdiag.sources.frame import TIME_ROLES, Role, is_missing

FORECAST = ""
"""Its name among the regressors, which none of them can have."""

_BINS = 10
_LEAST_ROWS_A_BIN = 5
_TIED = 1e-11  # of the range; equal rows can differ in the last digits of their forecasts


class Regressor(NamedTuple):
    """One variable of the formula, whatever terms and columns it makes."""

    factor: Factor
    is_calendar: bool
    """A trend, a season or a date, whose later values are bound to differ."""

    def values(self, block: Block) -> Floats:
        """A level is its code, or -1 if no fitted row has it. A spline or polynomial is its argument."""
        factor = self.factor
        if factor.levels:
            return np.where(is_missing(block.values(factor.variable)), np.nan, factor.codes(block))
        is_basis = factor.suffixes != [""]
        return np.asarray(block.values(unwrapped(factor.variable).children[0] if is_basis else factor.variable))


def regressors_of(design: Design) -> dict[str, Regressor]:
    """By their text in the formula."""

    def is_calendar(factor: Factor) -> bool:
        fields = fields_in(factor.variable)
        return any(field.role in (Role.PERIOD, *TIME_ROLES) or field.name == time for field in fields)

    time = design.spec.model_text.time
    factors = [factor for term in design.regressors.terms for factor in term.factors]
    return {factor.variable.text: Regressor(factor, is_calendar(factor)) for factor in factors}


class Shift(NamedTuple):
    term: str
    psi: float
    """The population stability index."""
    p_value: float


class Bins(Struct, frozen=True):
    """The tenths of a number, or the levels of a category."""

    edges: Floats | None
    """None for levels. Each lies between two fitted values, and so is no row's own."""
    counts: Ints
    persistence: float = 0.0
    """In a single series, the correlation of a row's bin with that of the row before."""

    @classmethod
    def of(cls, values: Floats, levels: int, *, is_series: bool) -> Self:
        if levels:
            edges, counts = None, np.bincount(_codes(None, values), minlength=levels)
        else:
            edges = _edges(ordered := np.sort(values))
            counts = np.diff([0, *np.searchsorted(ordered, edges, "right"), len(ordered)])
        return cls(edges, counts, _persistence(_codes(edges, values)) if is_series else 0.0)

    def codes(self, values: Floats) -> Ints:
        return _codes(self.edges, values)

    def count(self, values: Floats) -> Ints:
        """The rows in each bin, and last those of a level that no fitted row has."""
        size = len(self.counts) + 1
        return np.bincount(self.codes(values[~np.isnan(values)]) % size, minlength=size)

    def shift(self, term: str, counts: Ints) -> Shift:
        """The p-value is that of the G test, with Williams' correction, that both samples have one distribution."""
        table = np.stack([np.append(self.counts, 0), counts]).astype(float)
        table = table[:, table.any(axis=0)]
        sizes, totals = table.sum(axis=1, keepdims=True), table.sum(axis=0)
        if not sizes.all():
            return Shift(term, math.nan, math.nan)
        old, new = np.maximum(table, 0.5) / sizes
        psi, df, n = float((new - old) @ np.log(new / old)), len(totals) - 1, totals.sum()
        if not df:
            return Shift(term, psi, 1.0)
        g = 2 * (table * np.log(np.maximum(table, 1) * n / (sizes * totals))).sum()
        williams = 1 + ((n / sizes).sum() - 1) * ((n / totals).sum() - 1) / (6 * n * df)
        inflation = (1 + self.persistence) / (1 - self.persistence)
        return Shift(term, psi, chi_squared_p(g / williams / inflation, df))


def _codes(edges: Floats | None, values: Floats) -> Ints:
    """For so few edges, comparing with each is several times as fast as `searchsorted`."""
    if edges is None:
        return values.astype(np.int64)
    return np.asarray(len(edges) - (values <= edges[:, None]).sum(axis=0, dtype=np.int16), np.int64)


def _persistence(codes: Ints) -> float:
    centred = codes - codes.mean()
    return max(0.0, float(centred[1:] @ centred[:-1] / (centred @ centred))) if centred.any() else 0.0


def _edges(ordered: Floats) -> Floats:
    """Equal values stay together. Each edge has no more digits than it takes to part its neighbours."""
    n, bins = len(ordered), max(1, min(_BINS, len(ordered) // _LEAST_ROWS_A_BIN))
    ends = ordered[(n - 1) * np.arange(1, bins) // bins] + _TIED * (ordered[-1] - ordered[0])
    above = np.unique(np.searchsorted(ordered, ends, "right"))
    pairs = ((float(ordered[place - 1]), float(ordered[place])) for place in above[above < n])
    return np.array([round((low + high) / 2, -math.floor(math.log10((high - low) / 2))) for low, high in pairs])
