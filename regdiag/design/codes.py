"""Labels as integer codes, in order of first appearance."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from regdiag.numerics.arrow import Texts, to_bools
from regdiag.numerics.labels import LabelIndex, joined
from regdiag.sources.frame import Field, Frame

Codes: TypeAlias = NDArray[np.int32]
"""-1 stands for a missing label."""


def labels_in(columns: Sequence[Field], frame: Frame) -> Texts:
    """One label for each row, which joins those of the columns."""
    return joined([frame.columns[column] for column in columns])


def coded(index: LabelIndex, labels: Texts) -> Codes:
    """The codes of the labels, of which the index gains those that are new."""
    if not labels.null_count:
        return index.add(labels).astype(np.int32)
    codes = np.full(len(labels), -1, np.int32)
    codes[to_bools(labels.is_valid())] = index.add(labels.drop_null())
    return codes
