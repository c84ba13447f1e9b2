"""Cells as text."""

import unicodedata
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regdiag.numerics.arrays import Bools
from regdiag.numerics.arrow import Texts, blank_out, bytes_of, from_numpy, texts, to_bools, to_floats
from regdiag.sources.cells.numbers import may_match
from regdiag.sources.cells.profile import Cells, ColumnProfile, Trait
from regdiag.sources.cells.typed_times import time_labels

CASE_STYLES = {
    Trait.NOT_LOWER_CASE: "utf8_lower",
    Trait.NOT_UPPER_CASE: "utf8_upper",
    Trait.NOT_TITLE_CASE: "utf8_title",
}
"""Labels that all keep to one style cannot differ only in case."""


def as_text(cells: pa.Array) -> Texts:
    """Any column as trimmed, NFC-normalised text."""
    if pa.types.is_boolean(cells.type):
        return pc.ascii_upper(cells.cast(pa.string()))
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        return time_labels(cells)
    if pa.types.is_floating(cells.type):
        values = to_floats(cells)
        is_whole = (np.abs(values) < 2.0**63) & (values == np.floor(values))
        whole = from_numpy(np.where(is_whole, values, 0).astype(np.int64), ~is_whole)
        return pc.coalesce(whole.cast(pa.string()), blank_out(cells, np.isnan(values)).cast(pa.string()))
    return _normalised(pc.utf8_trim_whitespace(cells.cast(pa.string())))


def _normalised(cells: Texts) -> Texts:
    if not len(cells) or bytes_of(cells)[0].max(initial=0) < 0x80:
        return cells
    mask = from_numpy(to_bools(pc.invert(pc.string_is_ascii(cells))))
    written = cells.filter(mask).to_pylist()
    tidied = (unicodedata.normalize("NFC", cell.strip("\u200b\ufeff").strip()) for cell in written)
    return pc.replace_with_mask(cells, mask, texts(tidied))


def is_among(cells: Texts, tokens: Sequence[str]) -> Bools:
    return to_bools(pc.is_in(cells, value_set=_token_set(tuple(tokens))))


_token_set = lru_cache(16)(texts)


def labels_of(cells: Cells, missing: Sequence[str], profile: ColumnProfile) -> Texts:
    """A label for each of the distinct cells, and null for those that are missing."""
    labels = as_text(cells.values)
    is_missing = is_among(labels, missing)
    for index in np.flatnonzero(is_missing):
        profile.missing_labels[labels[index].as_py()] += int(cells.counts[index])
    labels = blank_out(labels, is_missing)
    for trait, style in CASE_STYLES.items():
        if not labels.equals(pc.call_function(style, [labels])):
            profile.counts[trait] = 1
    if may_match(labels, "\xa0".encode()):
        profile.note(Trait.NO_BREAK_SPACE, cells, to_bools(pc.match_substring(labels, "\xa0")))
    return labels
