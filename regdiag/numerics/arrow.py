"""Moving between numpy and Arrow.

pyarrow's own `to_numpy`, `array` and `scalar` import pandas, which would add half to the time of a small job.
"""

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from regdiag.numerics.arrays import Bools, Floats, Ints

Texts: TypeAlias = pa.StringArray

_LARGEST_IN_A_TABLE = 1 << 16


def _values(array: pa.Array, dtype: type) -> NDArray[Any]:
    if not len(array):
        return np.empty(0, dtype)
    return np.frombuffer(array.buffers()[1], dtype, count=array.offset + len(array))[array.offset :]


def to_bools(array: pa.Array) -> Bools:
    """Null counts as false."""
    return _bits(array, 1) & _bits(array, 0) if array.null_count else _bits(array, 1)


def _bits(array: pa.Array, buffer: int) -> Bools:
    """Buffer 0 says which cells are not null, and buffer 1 holds a boolean array's values."""
    if not len(array) or (packed := array.buffers()[buffer]) is None:
        return np.zeros(len(array), np.bool_)
    first, skipped = divmod(array.offset, 8)
    bits = np.unpackbits(np.frombuffer(packed, np.uint8)[first:], count=skipped + len(array), bitorder="little")
    return bits[skipped:].view(np.bool_)


def to_floats(array: pa.Array) -> Floats:
    """Null becomes NaN."""
    values = _values(array if array.type == pa.float64() else array.cast(pa.float64(), safe=False), np.float64)
    return np.where(_bits(array, 0), values, np.nan) if array.null_count else values


def to_ints(array: pa.Array) -> Ints:
    """Null becomes -1."""
    is_short = array.type == pa.int32()  # as codes are; numpy widens them several times as fast
    values = _values(array, np.int32).astype(np.int64) if is_short else _values(array.cast(pa.int64()), np.int64)
    return np.where(_bits(array, 0), values, -1) if array.null_count else values


def from_numpy(values: NDArray[Any], missing: Bools | None = None) -> pa.Array:
    validity = None if missing is None else pa.py_buffer(np.packbits(~missing, bitorder="little"))
    data = np.packbits(values, bitorder="little") if values.dtype == np.bool_ else np.ascontiguousarray(values)
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [validity, pa.py_buffer(data)])


def texts(strings: Iterable[str]) -> Texts:
    encoded = [string.encode(errors="replace") for string in strings]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    return pa.StringArray.from_buffers(len(encoded), pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded)))


def bytes_of(strings: Texts) -> tuple[NDArray[np.uint8], Ints]:
    """Of at least one string: their bytes end to end, and the edges between them from 0."""
    offsets = np.frombuffer(strings.buffers()[1], np.int32, len(strings) + 1, 4 * strings.offset)
    data = np.frombuffer(strings.buffers()[2] or b"", np.uint8)[offsets[0] : offsets[-1]]
    return data, np.subtract(offsets, offsets[0], dtype=np.intp)


def text(string: str) -> pa.Scalar:
    return texts([string])[0]


def blank_out(array: pa.Array, where: Bools) -> pa.Array:
    """`array` with nulls at the marked places."""
    return array.take(from_numpy(np.arange(len(array)), where)) if where.any() else array


def positions(values: Texts, among: Iterable[str] | Texts) -> Ints:
    """Where each value stands in `among`, or -1."""
    return to_ints(pc.index_in(values, value_set=among if isinstance(among, pa.Array) else texts(among)))


def number_positions(values: Floats, among: Floats) -> Ints:
    """The same for numbers. Labels are mostly small whole ones, which a table finds several times as fast as a hash."""
    if among.min() >= 0 and among.max() < _LARGEST_IN_A_TABLE and (among == np.floor(among)).all():
        table = np.full(int(among.max()) + 2, -1)
        table[among.astype(np.int64)] = np.arange(len(among))
        with np.errstate(invalid="ignore"):
            whole = values.astype(np.int64)
        if (whole == values).all() and whole.min(initial=0) >= 0:
            return table.take(whole, mode="clip")
    return positions(from_numpy(values + 0.0), from_numpy(among + 0.0))  # so that -0 is 0


def matches(values: Texts, pattern: str) -> Bools:
    return to_bools(pc.match_substring_regex(values, pattern))
