"""How many clusters a survey drew in each stratum. They are counted before any row is left out."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from regdiag.design.codes import coded, labels_in
from regdiag.engine.dataset import Dataset
from regdiag.numerics.arrays import Floats
from regdiag.numerics.arrow import Texts
from regdiag.numerics.labels import LabelIndex
from regdiag.sources.frame import Field, Frame, Role, is_missing

STRATUM_SIZE = Field(" stratum size", Role.NUMBER)  # names in a header are trimmed, so it is never among them


def with_stratum_sizes(frames: Dataset[Frame], strata: Field, clusters: Sequence[Field]) -> Dataset[Frame]:
    """Without clusters each row is one."""

    def drawn(frame: Frame) -> tuple[Texts, Texts | None]:
        lacks = np.logical_or.reduce([is_missing(frame.columns[field]) for field in (strata, *clusters)])
        frame = frame[np.flatnonzero(~lacks)] if lacks.any() else frame
        return frame.columns[strata], labels_in([strata, *clusters], frame) if clusters else None

    index, seen, sizes = LabelIndex(), LabelIndex(), np.zeros(0)
    for labels, cluster_labels in frames.stream(drawn, "Counting clusters"):
        codes, known = coded(index, labels), len(seen)
        if cluster_labels is not None:
            cluster_codes, firsts = np.unique(coded(seen, cluster_labels), return_index=True)
            codes = codes[firsts[cluster_codes >= known]]
        sizes = np.pad(sizes, (0, len(index) - len(sizes))) + np.bincount(codes, minlength=len(index))
    return frames.map(partial(_with_sizes, strata, index, np.append(sizes, np.nan)))


def _with_sizes(strata: Field, index: LabelIndex, sizes: Floats, frame: Frame) -> Frame:
    return frame.with_columns({STRATUM_SIZE: sizes[index.codes(frame.columns[strata])]})
