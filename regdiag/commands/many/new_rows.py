"""The new rows on which a set of models is backtested."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import pyarrow.compute as pc

from regdiag.commands.shared.workspace import Data, Opened, SourceView, Workspace
from regdiag.engine.plans import total
from regdiag.engine.runner import Runner
from regdiag.errors import UserError
from regdiag.numerics.arrow import positions, texts
from regdiag.records import replace
from regdiag.sources.frame import Field, Frame, Kind, Loaded
from regdiag.sources.options import ReadOptions
from regdiag.sources.source import Source

_TRUTHS = {"FALSE": 0.0, "TRUE": 1.0}


def opened_once(new: Data, reading: ReadOptions, workspace: Workspace) -> Data:
    """Standard input can be read only once. A file is left for each model to open, by its own columns."""
    return Opened("standard input", workspace.open(new, [], reading)) if new == "-" else new


class NewRowsByGroup:
    """Groups that need the same columns share one read of them."""

    def __init__(self, source: Source, column: Field, kind: Kind, runner: Runner) -> None:
        self._source, self._column, self._kind, self._runner = source, column, kind, runner
        self._read: dict[object, Loaded] = {}

    def of(self, name: str) -> Opened:
        """The rows of the group that has this name."""
        return Opened(self._source.name, SourceView(self._source, partial(self._loaded, name)))

    def _loaded(self, name: str, fields: Sequence[Field], expected: Mapping[Field, Kind] | None) -> Loaded:
        wanted, kinds = tuple(dict.fromkeys([*fields, self._column])), {**(expected or {}), self._column: self._kind}
        if (key := (wanted, tuple(kinds.items()))) not in self._read:
            self._read[key] = self._source.load(wanted, self._runner, expected=kinds)
        whole = self._read[key]
        frames = whole.frames.map(partial(_rows_of, self._column, name, self._source.options.case == "fold"))
        if not (rows := frames.run(total(len), "Grouping")):
            raise UserError(f"{self._source.name} has no rows of this group.")
        return replace(whole, frames=frames, rows=rows)


def _rows_of(column: Field, name: str, folds_case: bool, frame: Frame) -> Frame:
    cells = frame.columns[column]
    if isinstance(cells, np.ndarray):
        return frame[np.flatnonzero(cells == float(_TRUTHS.get(name, name)))]
    label = texts([name])
    if folds_case:
        cells, label = pc.utf8_lower(cells), pc.utf8_lower(label)
    return frame[np.flatnonzero(positions(cells, label) == 0)]
