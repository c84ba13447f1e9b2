"""Labels as integer codes, in order of first appearance."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from regdiag.numerics.arrow import Texts, text, texts, to_ints
from regdiag.sources.frame import Field, Frame

Codes: TypeAlias = NDArray[np.int32]
"""-1 stands for a missing label."""

LABEL_SEPARATOR = "\x1f"
_LEAST_BATCH = 2_000_000


def labels_in(columns: Sequence[Field], frame: Frame) -> Texts:
    """One label for each row, which joins those of the columns."""
    parts = [frame.columns[column] for column in columns]
    return parts[0] if len(parts) == 1 else pc.binary_join_element_wise(*parts, text(LABEL_SEPARATOR))


class LocalCodes(NamedTuple):
    """Codes that hold for one frame."""

    labels: Texts
    codes: Codes


def local_codes(columns: Sequence[Field], frame: Frame) -> LocalCodes:
    """Hashing the labels is most of the work, and this part of it runs in parallel."""
    encoded = labels_in(columns, frame).dictionary_encode()
    return LocalCodes(encoded.dictionary, to_ints(encoded.indices).astype(np.int32))


class Coder:
    """Turns the frames' own codes into codes that hold for all of them."""

    def __init__(self) -> None:
        self.labels = texts([])

    def shared(self, frames: Sequence[LocalCodes]) -> list[Codes]:
        encoded = pa.concat_arrays([self.labels, *(frame.labels for frame in frames)]).dictionary_encode()
        codes = to_ints(encoded.indices[len(self.labels) :]).astype(np.int32)
        self.labels = encoded.dictionary
        own = np.split(codes, np.cumsum([len(frame.labels) for frame in frames])[:-1])
        return [np.append(each, np.int32(-1))[frame.codes] for each, frame in zip(own, frames, strict=True)]


def in_batches(frames: Iterable[list[LocalCodes]], coders: Sequence[Coder]) -> Iterator[list[list[Codes]]]:
    """For each of a run of frames, the shared codes under each coder.

    The known labels are hashed anew for each run, so a run has at least as many rows as there are labels.
    """

    def shared(batch: list[list[LocalCodes]]) -> list[list[Codes]]:
        by_coder = [coder.shared([frame[index] for frame in batch]) for index, coder in enumerate(coders)]
        return [list(codes) for codes in zip(*by_coder, strict=True)]

    batch, rows = [], 0
    for frame in frames:
        batch.append(frame)
        rows += len(frame[0].codes)
        if rows >= max(_LEAST_BATCH, *(len(coder.labels) for coder in coders)):
            yield shared(batch)
            batch, rows = [], 0
    if batch:
        yield shared(batch)
