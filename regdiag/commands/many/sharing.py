"""One read of the data, which every model of a run shares."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from regdiag.engine.forks import leave_to_the_parent
from regdiag.engine.runner import Runner
from regdiag.records import replace
from regdiag.sources.frame import Field, Frame, Loaded
from regdiag.sources.source import Source


class SharedColumns:
    """The columns of all the models. The file is read again only if a cure needs yet another."""

    def __init__(self, source: Source, fields: Sequence[Field], runner: Runner) -> None:
        self._source, self._runner = source, runner
        self._baselines: Mapping[str, Any] = {}
        self.loaded = source.load(list(dict.fromkeys(fields)), runner)

    def put_first(self, baselines: Mapping[str, Any]) -> None:
        """Make each of these levels the first of its column."""
        self._baselines = baselines
        types = {
            field: replace(held, order=(baselines[field.name], *held.order)) if field.name in baselines else held
            for field, held in self.loaded.types.items()
        }
        self.loaded = replace(self.loaded, types=types)

    def having(self, fields: Sequence[Field]) -> Loaded:
        """All the columns, which include these."""
        if not self.loaded.types.keys() >= set(fields):
            leave_to_the_parent()
            self.loaded = self._source.load(list(dict.fromkeys([*self.loaded.types, *fields])), self._runner)
            self.put_first(self._baselines)
        return self.loaded

    def only(self, fields: Sequence[Field]) -> Loaded:
        return narrowed(self.having(fields), {field: field for field in fields})


def narrowed(loaded: Loaded, sources: Mapping[Field, Field]) -> Loaded:
    """Only these fields, each with the column of the one that it maps to."""
    types = {field: loaded.types[source] for field, source in sources.items()}
    return replace(loaded, frames=loaded.frames.map(partial(with_columns, sources)), types=types)


def with_columns(sources: Mapping[Field, Field], frame: Frame) -> Frame:
    """`narrowed`, for one frame."""
    return Frame({field: frame.columns[source] for field, source in sources.items()}, frame.rows)
