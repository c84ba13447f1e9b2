"""Cross-validation within the fitted rows, which splits them as `--holdout` splits the data."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from regdiag.commands.backtest.checking import Checked
from regdiag.commands.shared.request import Request
from regdiag.design.parsed_formula import ParsedFormula
from regdiag.design.sample import Sample, bound, fields_to_load, sample_of
from regdiag.engine.gather import order_statistics
from regdiag.numerics.arrays import Bools, Floats, Ints
from regdiag.numerics.closed_forms import check_loss
from regdiag.options import TestOptions
from regdiag.prediction.backtest.holdout import holdout_keys, split
from regdiag.records import replace
from regdiag.sources.frame import Field, Frame, Loaded
from regdiag.sources.source import Source

FOLDS = 5
MOST_ROWS = 10_000


class Fold(NamedTuple):
    """The keys of the rows that are forecast."""

    start: float
    stop: float


class Losses(NamedTuple):
    rows: Ints
    values: Floats


class Folds:
    """Random fifths of the rows. With a time, fifths of the later half, each forecast from the rows before it.

    Of many rows, only a draw or the latest are kept. No held-out row is among them.
    """

    def __init__(self, request: Request[TestOptions], source: Source, fitted: Sample) -> None:
        self._request, self._source, self._runner = request, source, fitted.blocks.runner
        self._is_timed = bool(time := fitted.design.spec.time)
        self._keys = keys = partial(holdout_keys, time, request.seed)
        self._loaded: dict[frozenset[Field], Loaded] = {}
        size = min(fitted.n, MOST_ROWS)
        first = (fitted.n - size) * self._is_timed
        ranks = np.linspace(first + size // 2 * self._is_timed, first + size - 1, FOLDS + 1).astype(int).tolist()
        finding = order_statistics(lambda block: keys(block.frame), [first, *ranks], fitted.n)
        least, *edges, last = fitted.run(finding, "Making folds").tolist()
        edges.append(np.nextafter(last, np.inf))
        self._span = Fold(least if first else -np.inf, edges[-1])
        self.folds: Sequence[Fold] = [Fold(*ends) for ends in pairwise(edges) if ends[0] < ends[1]]

    def sample(self, options: TestOptions, fold: Fold | None = None) -> Sample:
        """The rows that a model is fitted to, when this fold is forecast."""
        spec = bound(ParsedFormula(options.model_text()), self._source)
        left_out = fold and partial(_within, self._keys, fold._replace(stop=np.inf) if self._is_timed else fold)
        loaded = self._rows(fields_to_load(spec))
        return sample_of(spec, loaded, self._source.name, refuses_codes=False, held_out=left_out)

    def losses(self, options: TestOptions, fold: Fold) -> Losses:
        """Squared errors, or a quantile's check loss, for the rows that the model can score."""
        held = split(self.sample(options, fold), partial(_within, self._keys, fold))
        checked = Checked.on_holdout(held, replace(self._request, options=replace(options, interval=None)))
        if not checked.backtest.n:
            return Losses(np.empty(0, np.int64), np.empty(0))
        rows, tau = checked.backtest.sample, checked.model.predictor.forecaster.quantile
        return Losses(rows.rows, check_loss(rows.errors, tau) if tau else rows.errors**2)

    def _rows(self, fields: Sequence[Field]) -> Loaded:
        if (key := frozenset(fields)) not in self._loaded:
            whole, is_kept = self._source.load(fields, self._runner), partial(_within, self._keys, self._span)
            frames = whole.frames.regroup(
                lambda frame: [(frame[np.flatnonzero(is_kept(frame))], 0)],
                lambda *pieces: Frame.joined(pieces),
                "Making folds",
            )
            self._loaded[key] = replace(whole, frames=frames)
        return self._loaded[key]


def _within(keys: "partial[Floats]", fold: Fold, frame: Frame) -> Bools:
    found = keys(frame)
    return np.asarray((found >= fold.start) & (found < fold.stop))
