"""Where a command does its work, and what its client will do with the report."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from typing import Any, TypeAlias

from msgspec import Struct

from regdiag.design.parsed_formula import ParsedFormula
from regdiag.design.sample import Sample, prepare
from regdiag.design.spec import ModelText
from regdiag.engine.runner import Runner
from regdiag.records import replace
from regdiag.sources.frame import Field, Frame, Kind, Loaded
from regdiag.sources.opening import open_source
from regdiag.sources.options import ReadOptions
from regdiag.sources.source import Source


class InMemory(Struct, frozen=True, eq=False):
    """A DataFrame or an Arrow table; for `predict`, also the document of a saved fit."""

    value: Any
    name: str = "data"


class Opened(Struct, frozen=True, eq=False):
    """One model's share of the data that a set of models has read: its columns, or for `fit` its very rows."""

    name: str
    value: Source | Sample


class SourceView(Source):
    """The same columns as a source, with their rows from `loading`, which takes the fields and their expected kinds."""

    def __init__(
        self, source: Source, loading: Callable[[Sequence[Field], Mapping[Field, Kind] | None], Loaded]
    ) -> None:
        vars(self).update(vars(source))
        self._loading = loading

    def load(
        self,
        fields: Sequence[Field],
        runner: Runner,
        *,
        expected: Mapping[Field, Kind] | None = None,
        preview: Callable[[Frame], None] | None = None,
    ) -> Loaded:
        return self._loading(fields, expected)


Data: TypeAlias = str | InMemory | Opened
"""A string is a path, a pattern or '-'."""


def name_of(data: Data) -> str:
    return data if isinstance(data, str) else data.name


class Workspace(Struct, frozen=True):
    runner: Runner
    cleanup: ExitStack
    protect: Callable[[Sequence[str]], None]
    """Raises UserError if an output would overwrite one of these inputs."""
    wants_figures: bool = False
    wants_sections: bool = True
    """False where only JSON, CSV or Parquet is written."""
    wants_saved_fit: bool = False
    """That `fit` add to its document what `predict` needs."""
    models: int = 1
    """How many models this run judges, so that each verdict can allow for the others."""
    databases: Sequence[Data] = ()
    """Where only one of the data and the new rows is a database, the query is for that one."""

    def for_each_model(self, alpha: float) -> float:
        """Bonferroni's correction, at which every verdict and gate is judged."""
        return alpha / self.models

    def open(self, data: Data, names: Sequence[str], reading: ReadOptions) -> Source:
        if isinstance(data, Opened):
            assert isinstance(data.value, Source)
            return data.value
        names = [name for name in names if ":" not in name] or names  # which may be no column, but combine two
        if self.databases and data not in self.databases:
            reading = replace(reading, query=None)
        if isinstance(data, InMemory):
            from regdiag.sources.arrow.in_memory import memory_source

            return memory_source(data.value, data.name, names, reading)
        source = open_source(data, names, reading, self.cleanup, self.runner.memory)
        self.protect(source.paths)
        return source

    def load(
        self,
        data: Data,
        model_text: ModelText,
        reading: ReadOptions,
        chunk_rows: int | None,
        *,
        examines_rows: bool = False,
    ) -> Sample:
        if isinstance(data, Opened) and isinstance(data.value, Sample):
            return data.value
        parsed = ParsedFormula(model_text)
        source = self.open(data, parsed.header_names, reading)
        return prepare(parsed, source, self.runner, chunk_rows, examines_rows=examines_rows)
