"""Numbering text labels, however many there are.

Arrow builds its hash table anew for each call, which a million levels cannot afford for each block. This one lasts.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from regdiag.numerics.arrays import Ints, long_runs
from regdiag.numerics.arrow import Texts, bytes_of, from_numpy, text, texts, to_bools, to_ints
from regdiag.numerics.hashing import mixed

SEPARATOR = "\0"

_Keys = NDArray[np.uint64]
_LOW_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], dtype=np.uint64)


def joined(columns: Sequence[Texts]) -> Texts:
    """One label for each combination, and null where any part is."""
    return columns[0] if len(columns) == 1 else pc.binary_join_element_wise(*columns, text(SEPARATOR))


def sorted_places(labels: Texts) -> Ints:
    """As `np.argsort`."""
    return to_ints(pc.sort_indices(labels))


def keys_of(labels: Texts) -> _Keys:
    """A 64-bit hash. Labels of up to eight bytes never share one; of a million longer ones, two do once in 4e7."""
    if not len(labels):
        return np.empty(0, np.uint64)
    data, edges = bytes_of(labels)
    words: _Keys = np.ndarray(len(data) + 1, "<u8", np.append(data, np.zeros(8, np.uint8)), strides=(1,))
    starts, sizes = edges[:-1], np.diff(edges)
    keys = mixed(words[starts] & _LOW_BYTES.take(sizes, mode="clip"))
    longer, done = np.flatnonzero(sizes > 8), 8
    while len(longer):
        word = words[starts[longer] + done] & _LOW_BYTES.take(sizes[longer] - done, mode="clip")
        keys[longer] = mixed(keys[longer] + word)
        done += 8
        longer = longer[sizes[longer] > done]
    return keys


class LabelIndex:
    """Numbers labels from 0, in the order in which they are added. It is a hash table with linear probing."""

    def __init__(self, labels: Texts | None = None) -> None:
        self._pieces = [texts([])]
        self._size = 0
        self._keys = np.zeros(4, np.uint64)
        self._slots = np.full(16, -1, np.int32)
        if labels is not None:
            self.add(labels)

    def __len__(self) -> int:
        return self._size

    @property
    def labels(self) -> Texts:
        """In the order of their codes."""
        if len(self._pieces) > 1:
            self._pieces = [pa.concat_arrays(self._pieces)]
        return self._pieces[0]

    def codes(self, labels: Texts) -> Ints:
        """Each label's number, or -1 for one that is null or was never added."""
        codes = self._find(keys_of(labels))
        return np.where(to_bools(labels.is_valid()), codes, -1) if labels.null_count else codes

    def add(self, labels: Texts, keys: _Keys | None = None) -> Ints:
        """Number the labels that are new, and give the codes of all. None may be null. `keys` are their `keys_of`."""
        keys = keys_of(labels) if keys is None else keys
        if (starts := long_runs(keys)) is not None:
            heads = self.add(labels.take(from_numpy(starts)), keys[starts])
            return np.repeat(heads, np.diff(starts, append=len(keys)))
        codes = self._find(keys)
        if len(new := np.flatnonzero(codes < 0)):
            encoded = from_numpy(keys[new]).dictionary_encode()
            among_new = np.frombuffer(encoded.indices.buffers()[1], np.int32, len(new))
            first = new[np.diff(np.maximum.accumulate(among_new), prepend=-1) > 0]
            codes[new] = among_new + self._size
            self._pieces.append(labels.take(from_numpy(first)))
            self._append(keys[first])
        return codes

    def _find(self, keys: _Keys) -> Ints:
        mask = len(self._slots) - 1
        slots = keys.view(np.int64) & mask
        codes = self._slots.take(slots).astype(np.intp)
        astray = np.flatnonzero((self._keys.take(codes) != keys) & (codes >= 0))
        slots = slots[astray]
        while len(astray):
            slots = (slots + 1) & mask
            codes[astray] = found = self._slots.take(slots)
            is_astray = (self._keys.take(found) != keys[astray]) & (found >= 0)
            astray, slots = astray[is_astray], slots[is_astray]
        return codes

    def _append(self, keys: _Keys) -> None:
        first, self._size = self._size, self._size + len(keys)
        if self._size > len(self._keys):
            capacity = 1 << (self._size - 1).bit_length()
            self._keys = np.pad(self._keys, (0, capacity - len(self._keys)))
            self._slots = np.full(4 * capacity, -1, np.int32)
            self._keys[first : self._size], first = keys, 0
        else:
            self._keys[first : self._size] = keys
        codes = np.arange(first, self._size, dtype=np.int32)
        slots = self._keys[first : self._size].view(np.int64) & (len(self._slots) - 1)
        while len(codes):
            is_free = self._slots[slots] < 0
            self._slots[slots[is_free]] = codes[is_free]
            has_lost = self._slots[slots] != codes
            codes, slots = codes[has_lost], (slots[has_lost] + 1) & (len(self._slots) - 1)
