"""Keeping some of a sample's rows back from its fit."""

from functools import partial
from typing import NamedTuple

import numpy as np

from regdiag.design.blocks import Block, cut_into_blocks, rows_per_block
from regdiag.design.lags import with_periods
from regdiag.design.mask import Mask
from regdiag.design.sample import Sample
from regdiag.engine.dataset import Dataset
from regdiag.engine.gather import order_statistics
from regdiag.errors import UserError
from regdiag.mentions import option
from regdiag.numerics.arrays import Bools, Floats
from regdiag.numerics.hashing import uniform_at
from regdiag.phrasing import count
from regdiag.prediction.new_rows import with_effect_codes
from regdiag.sources.frame import Field, Frame


class Holdout(NamedTuple):
    fitted: Sample
    """Its levels and constants are learnt without the rows held out."""
    blocks: Dataset[Block]


def hold_out(sample: Sample, size: float, seed: int) -> Holdout:
    """`size` is a count, or below 1 a share. With a time the last rows are held out, in whole periods."""
    spec, n = sample.design.spec, sample.n
    rows = round(size * n) if size < 1 else int(size)
    if not 0 < rows < n:
        typed = option("holdout", size if size < 1 else rows)
        raise UserError(f"{typed} would hold out {rows:,} of the {count(n, 'row')} used. Both parts need rows.")
    keys = partial(_keys, spec.time, seed)
    (first,) = sample.run(order_statistics(lambda block: keys(block.frame), [n - rows], n), "Holding rows out")

    def is_held(frame: Frame) -> Bools:
        return np.asarray(keys(frame) >= first)

    fitted, mask = sample.with_spec(spec, is_held), Mask(spec)
    history = sample.history
    if spec.model_text.ar1 and spec.time and not spec.unit:
        history = with_periods(history, spec.time)
    frames = history.map(lambda frame: mask.apply(frame[np.flatnonzero(is_held(frame))]))
    design = fitted.design
    length = sample.chunk_rows or rows_per_block(design.model.layout.width)
    blocks = with_effect_codes(frames, design).expand(partial(cut_into_blocks, 0, length, design.codebook.learnt))
    return Holdout(fitted, blocks)


def _keys(time: Field | None, seed: int, frame: Frame) -> Floats:
    return np.asarray(frame.columns[time]) if time else uniform_at(frame.rows, seed)
