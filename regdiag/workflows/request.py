"""What a command is asked, and where it does its work."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from regdiag.commands import CommandLine
from regdiag.design.sample import Sample, prepare
from regdiag.design.statement import Draft, Specification
from regdiag.engine.runner import Runner
from regdiag.estimation.estimator import Estimator
from regdiag.sources.opening import open_source
from regdiag.sources.options import ReadOptions
from regdiag.sources.source import Source


@dataclass(frozen=True)
class Request:
    data: str
    spec: Specification
    estimator: Estimator
    reading: ReadOptions
    command_line: CommandLine
    level: float
    alpha: float
    seed: int
    chunk_rows: int | None
    wants_figures: bool


@dataclass(frozen=True)
class Workspace:
    runner: Runner
    cleanup: ExitStack
    protect: Callable[[Sequence[str]], None]
    """Raises UserError if an output would overwrite one of these inputs."""

    def open(self, location: str, names: Sequence[str], reading: ReadOptions) -> Source:
        source = open_source(location, names, reading, self.cleanup)
        self.protect(source.paths)
        return source

    def load(self, request: Request) -> Sample:
        draft = Draft(request.spec)
        source = self.open(request.data, draft.header_names, request.reading)
        return prepare(draft, source, self.runner, request.chunk_rows)
