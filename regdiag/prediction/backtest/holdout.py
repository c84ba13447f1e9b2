"""Keeping some of a sample's rows back from its fit."""

from functools import partial
from typing import NamedTuple

import numpy as np

from regdiag.design.blocks import Block, cut_into_blocks, rows_per_block
from regdiag.design.lags import with_periods
from regdiag.design.mask import Mask, RowChoice
from regdiag.design.sample import Sample
from regdiag.engine.dataset import Dataset
from regdiag.engine.gather import order_statistics
from regdiag.errors import UserError
from regdiag.formatting import count
from regdiag.mentions import option
from regdiag.numerics.arrays import Bools, Floats
from regdiag.numerics.hashing import uniform_at
from regdiag.prediction.new_rows import with_effect_codes
from regdiag.prediction.predictor import Predictor
from regdiag.prediction.recursion import without_later_responses
from regdiag.sources.frame import Field, Frame, Role
from regdiag.traits import Trait

_IS_USED = Field(" is used", Role.NUMBER)


class Holdout(NamedTuple):
    fitted: Sample
    """Its levels and constants are learnt without the rows held out."""
    frames: Dataset[Frame]
    """The later rows, before the mask."""

    def blocks(self, dynamic: Predictor | None = None) -> Dataset[Block]:
        design, frames, mask = self.fitted.design, self.frames, Mask(self.fitted.design.spec)
        if dynamic:
            frames = frames.map(partial(_marked, mask))
            frames = without_later_responses(with_effect_codes(frames, design), dynamic)
            frames = frames.map(lambda frame: frame[np.flatnonzero(frame.columns[_IS_USED])])
        else:
            frames = with_effect_codes(frames.map(mask.apply), design)
        length = self.fitted.chunk_rows or rows_per_block(design.model.layout.width)
        return frames.expand(partial(cut_into_blocks, 0, length, design.codebook.learnt))


def hold_out(sample: Sample, size: float, seed: int) -> Holdout:
    """`size` is a count, or below 1 a share. With a time the last rows are held out, in whole periods."""
    spec, n = sample.design.spec, sample.n
    rows = round(size * n) if size < 1 else int(size)
    if not 0 < rows < n:
        typed = option("holdout", size if size < 1 else rows)
        raise UserError(f"{typed} would hold out {rows:,} of the {count(n, 'row')} used. Both parts need rows.")
    keys = partial(holdout_keys, spec.time, seed)
    (first,) = sample.run(order_statistics(lambda block: keys(block.frame), [n - rows], n), "Holding rows out")

    def is_held(frame: Frame) -> Bools:
        return np.asarray(keys(frame) >= first)

    return split(sample.with_spec(spec, is_held), is_held)


def split(fitted: Sample, is_held: RowChoice) -> Holdout:
    """`fitted` already lacks the rows that are held."""
    spec, history = fitted.design.spec, fitted.history
    if spec.model_text.has(Trait.MODELS_AUTOCORRELATION) and spec.time and not spec.unit:
        history = with_periods(history, spec.time)
    return Holdout(fitted, history.map(lambda frame: frame[np.flatnonzero(is_held(frame))]))


def _marked(mask: Mask, frame: Frame) -> Frame:
    return frame.with_columns({_IS_USED: np.isin(frame.rows, mask.apply(frame).rows).astype(float)})


def holdout_keys(time: Field | None, seed: int, frame: Frame) -> Floats:
    """The rows with the largest are held out."""
    return np.asarray(frame.columns[time]) if time else uniform_at(frame.rows, seed)
