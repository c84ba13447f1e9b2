"""Cells of any Arrow type, reduced to the few types that conversion knows."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regdiag.numerics.arrow import Texts, blank_out, from_numpy, to_floats
from regdiag.numerics.rank import is_rounded
from regdiag.sources.arrow.types import CODE, COUNT, LABEL, RANK, START
from regdiag.sources.cells.labels import as_text, is_among
from regdiag.sources.cells.profile import MOST_LEVELS, Cells, ColumnProfile, Occurrence, Trait
from regdiag.sources.cells.times import typed_days
from regdiag.sources.cells.typed_times import duration_days, zone_of

_KEPT = (pa.types.is_string, pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean, pa.types.is_date)


class TypedCells(NamedTuple):
    values: pa.Array
    """Strings, integers, doubles, booleans, dates or timestamps."""
    labels: Texts | None = None
    """What the values are called, where the file says."""
    starts: pa.Array | None = None
    """When each period begins."""
    ranks: pa.Array | None = None
    """Numbers that put the labels in order."""

    def without(self, codes: Sequence[float], tokens: Sequence[str]) -> "TypedCells":
        """With nulls where a number is among the codes, or its label among the tokens."""
        missing = np.zeros(len(self.values), bool)
        if codes and (pa.types.is_integer(self.values.type) or pa.types.is_floating(self.values.type)):
            missing |= np.isin(to_floats(self.values), codes)
        elif codes and pa.types.is_temporal(self.values.type):
            missing |= np.isinf(days := typed_days(self.values)) & np.isin(days, codes)
        if tokens and self.labels is not None:
            missing |= is_among(as_text(self.labels), tokens)
        values, labels, starts, ranks = (None if part is None else blank_out(part, missing) for part in self)
        return TypedCells(values, labels, starts, ranks)


def typed_cells(cells: pa.Array, may_be_categories: bool, profile: ColumnProfile) -> TypedCells:
    """Notes in the profile what the type tells: that these are categories or periods, and the order of their levels."""
    if pa.types.is_float64(cells.type):  # most columns of a wide table
        return TypedCells(cells)
    parts = {}
    if pa.types.is_struct(cells.type):
        parts = {field.name: part for field, part in zip(cells.type, cells.flatten(), strict=True)}
    if COUNT in parts:
        profile.counts[Trait.PERIOD] = len(cells)
        return TypedCells(parts[COUNT], parts[LABEL], parts[START], parts[COUNT])
    if RANK in parts:
        profile.counts[Trait.CATEGORY] = len(cells)
        return TypedCells(parts[LABEL], parts[LABEL], ranks=parts[RANK])
    if CODE in parts:
        profile.counts[Trait.CATEGORY] = len(cells)
        codes = _simplified(parts[CODE], False, profile)
        ranks = from_numpy(typed_days(codes)) if pa.types.is_temporal(codes.type) else codes
        return TypedCells(codes, parts.get(LABEL, _clock_labels(parts[CODE])), ranks=ranks)
    if zone := getattr(cells.type, "tz", None):
        profile.first[Trait.ZONE] = Occurrence(0, zone)
    if pa.types.is_time(cells.type):
        profile.counts[Trait.BETTER_AS_LABEL] = len(cells)
    return TypedCells(_simplified(cells, may_be_categories, profile), _clock_labels(cells))


def _clock_labels(cells: pa.Array) -> Texts | None:
    """A time of day counts in days, but is called 08:30:00."""
    return pc.replace_substring_regex(cells.cast(pa.string()), r"\.0+$", "") if pa.types.is_time(cells.type) else None


def note_ranks(cells: Cells, labels: Texts, ranks: pa.Array, profile: ColumnProfile) -> None:
    """A label that several codes share stands where the lowest does. One with no rank is left to be sorted."""
    lowest = np.full(len(labels), np.inf)
    np.fmin.at(lowest, cells.by_row(np.arange(len(labels))), to_floats(ranks))
    ranked = zip(labels[:MOST_LEVELS].to_pylist(), lowest.tolist(), strict=False)
    profile.rank_levels((label, rank) for label, rank in ranked if rank < np.inf)


def _simplified(cells: pa.Array, may_be_categories: bool, profile: ColumnProfile) -> pa.Array:
    kind, types = cells.type, pa.types
    if types.is_dictionary(kind):
        levels = _simplified(cells.dictionary, False, profile)
        profile.counts[Trait.CATEGORY] = len(cells)
        if may_be_categories:
            profile.rank_levels((level, 0.0) for level in as_text(levels[:MOST_LEVELS]).to_pylist())
        return levels.take(cells.indices)
    if types.is_decimal(kind):
        # Arrow's direct cast is not correctly rounded. Databases export long ids as decimals, so those stay text.
        return cells.cast(pa.string()) if kind.scale == 0 else cells.cast(pa.string()).cast(pa.float64())
    if types.is_float16(kind):
        # Arrow prints these as if they had 32 bits.
        halves, places = np.unique(to_floats(cells).astype(np.float16), return_inverse=True)
        cells = from_numpy(halves.astype(str).astype(np.float32)[places], np.isnan(halves)[places])
    if types.is_float32(cells.type):
        return _as_printed(cells, profile)
    if (days := duration_days(cells)) is not None:
        return from_numpy(days, np.isnan(days))
    if any(is_kind(kind) for is_kind in _KEPT) or (types.is_timestamp(kind) and (not kind.tz or zone_of(cells))):
        return cells
    if not types.is_timestamp(kind):
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            return cells.cast(pa.string())
    profile.first[Trait.UNREADABLE_TYPE] = Occurrence(0, str(kind))
    return pa.nulls(len(cells), pa.string())


def _as_printed(cells: pa.Array, profile: ColumnProfile) -> pa.Array:
    """Doubles with the shortest digits that give these 32-bit floats, so that a stored 0.1 equals a typed one."""
    if not is_rounded(to_floats(cells)).any():
        return cells.cast(pa.float64())
    profile.counts[Trait.SINGLE_PRECISION] = len(cells)
    return cells.cast(pa.string()).cast(pa.float64())
