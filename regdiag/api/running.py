"""What every function does round its command: read the keywords, run, write the files asked for, and warn."""

import inspect
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol, Self, TypeAlias

import numpy as np
import pandas as pd

from regdiag.commands import dispatch as commands
from regdiag.commands.shared.record import for_the_record
from regdiag.commands.shared.workspace import Data, InMemory, Workspace, name_of
from regdiag.declaring.fields import RUNNING, declarations
from regdiag.declaring.values import File, KeywordError, Text
from regdiag.engine.limits import working_limits
from regdiag.engine.starting import start_runner
from regdiag.errors import Undefined, UserError, did_you_mean
from regdiag.formatting import sentence
from regdiag.mentions import CommandCall, Keywords, mention, spell
from regdiag.options import FitOptions
from regdiag.options.commands import COMMANDS, options_of, refuse_if_known, run_options_of, taken_by
from regdiag.records import replace
from regdiag.render.command_lines import Flags
from regdiag.render.delivery import deliver
from regdiag.render.destination import STANDARD_OUTPUT, Destination, destination_of
from regdiag.render.files import refuse_overwriting
from regdiag.render.text import printable
from regdiag.report import LazyTable, Notice, Report
from regdiag.sources.arrow.in_memory import snapshot
from regdiag.traits import Trait

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


class LazyFrame(Protocol):
    def collect(self) -> Any: ...


AnyPath: TypeAlias = str | os.PathLike[str]
AnyData: TypeAlias = AnyPath | pd.DataFrame | Mapping[str, Any] | ArrowStream | LazyFrame


class RegdiagWarning(UserWarning):
    """Something about the data or the model that its user should know. `code` stays the same between releases."""

    def __init__(self, message: str, code: str = "") -> None:
        super().__init__(message)
        self.code = code


@dataclass(frozen=True, eq=False)
class Analysis:
    """One call. Its results keep it, and run it again for what is seldom wanted, such as the plots."""

    command: str
    data: Data
    options: Any
    keywords: Mapping[str, Any]
    destination: Destination
    new: Data | None = None
    inputs: set[str] = field(default_factory=set)
    """The files that it has read."""
    is_loaded: bool = False
    """It stands for the call that made a saved fit, whose options are unknown."""
    defers_saving: bool = False
    """A small fit is made again when what `predict` needs is wanted, as that would be a third of every call."""

    @classmethod
    def of(cls, command: str, data: Any, formula: Any, keywords: Mapping[str, Any], new: Any = None) -> Self:
        """Raise UserError for whatever the command would refuse before it reads the data."""
        given = _read_keywords(command, keywords)
        formulas = [
            Text().read("formula", text) for text in (formula if isinstance(formula, list | tuple) else [formula])
        ]
        options = options_of(command, formulas, given, has_new=new is not None)
        destination = destination_of(command, given)
        held, later = _held(data, "data"), None if new is None else _held(new, "new")
        is_quick = isinstance(options, FitOptions) and not options.names_many and options.estimator.has(Trait.ORDINARY)
        defers = is_quick and _is_small(data) and "json" not in destination.formats
        return cls(command, held, options, given, destination, later, defers_saving=defers)

    @property
    def spelling(self) -> Keywords:
        return Keywords([table.name for table in (self.data, self.new) if isinstance(table, InMemory)])

    @property
    def run_keywords(self) -> dict[str, Any]:
        """Those that say how to run."""
        declared = taken_by(self.command)
        return {name: value for name, value in self.keywords.items() if declared[name].group == RUNNING}

    @property
    def model_keywords(self) -> dict[str, Any]:
        """What another function must repeat to mean the same rows, model and inference, and to run as this did."""
        return {**self.run_keywords, **self.options.shared}

    @property
    def draws(self) -> bool:
        """Whether the first run makes the plots."""
        return self.destination.wants_figures or (self.command == "predict" and self.options.has("on"))

    def perform(self) -> Report:
        """Run, write the files that the keywords name, and give the warnings."""
        with self.running(figures=self.draws) as report:
            if not report.members:
                report = replace(report, export=in_memory(report.export), by_row=in_memory(report.by_row))
            if self.destination.paths:
                self.write(report, self.destination)
        notices = [] if self.destination.quiet else list(report.warnings)
        if report.gate:
            notices.append(Notice("failed", f"Failed: {report.gate}"))
        for notice in notices:
            message = printable(spell(notice.message, self.spelling))
            warnings.warn(RegdiagWarning(message, notice.code), stacklevel=_callers_level())
        return replace(report, attachments={})

    @contextmanager
    def running(self, *, figures: bool) -> Iterator[Report]:
        """The report's rows can be read only while this is open."""
        run = run_options_of(self.keywords)
        with as_the_command(), ExitStack() as spools, start_runner(run.threads, run.memory, run.scheduler) as runner:
            workspace = Workspace(
                runner, spools, self._protect, wants_figures=figures, wants_saved_fit=not self.defers_saving
            )
            yield commands.run(self.command, self.data, self.options, workspace, self.new)

    def write(self, report: Report, destination: Destination) -> None:
        """Write the destination's files, and print nothing."""
        refuse_overwriting(destination.paths, sorted(self.inputs))
        files = {path: format for path, format in destination.reports.items() if path != STANDARD_OUTPUT}
        settings = {**self.keywords, "new": self.new and name_of(self.new)}
        call = CommandCall(
            self.command,
            name_of(self.data),
            self.options.formula or None,
            settings,
            getattr(self.options, "other_formulas", ()),
        )
        if "html" in destination.formats:
            report = for_the_record(report, self.options, sorted(self.inputs))
        report = replace(report, invocation="" if self.is_loaded else mention(call))
        deliver(report.spelt(self.spelling), replace(destination, reports=files, quiet=True), report.spelt(Flags()))

    def _protect(self, paths: Sequence[str]) -> None:
        self.inputs.update(map(os.path.abspath, paths))
        refuse_overwriting(self.destination.paths, paths)


@contextmanager
def as_the_command() -> Iterator[None]:
    """With the settings of the command's own process, whatever the host's are, and with its two kinds of refusal."""
    try:
        with working_limits(), np.errstate(all="warn", under="ignore"):
            yield
    except Undefined as reason:
        raise UserError(sentence(str(reason))) from None


def in_memory(rows: Any) -> Any:
    """Rows that outlast their run. Anything else is left as it is."""
    return replace(rows, batches=partial(iter, list(rows.batches()))) if isinstance(rows, LazyTable) else rows


def _read_keywords(command: str, keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Those that are given, checked, and in the form that the command line gives them."""
    taken = taken_by(command)
    for name, value in keywords.items():
        is_left_out = name in declarations(COMMANDS[command]) and (value is None or value is False)
        if name not in taken and not is_left_out:
            refuse_if_known(command, name)
            raise KeywordError(f"regdiag.{command}() has no keyword {name!r}.{did_you_mean(name, taken)}")
    return {
        name: taken[name].read(name, value) for name, value in keywords.items() if name in taken and value is not None
    }


def _is_small(data: Any) -> bool:
    """Enough to copy, so that not even an array under it can change it."""
    return isinstance(data, pd.DataFrame) and data.size <= 100_000


def _held(data: Any, name: str) -> Data:
    """In a form that can be read again, whatever the caller then does to the original."""
    if isinstance(data, str | os.PathLike):
        return File().read(name, data)
    if isinstance(data, InMemory):
        return data
    if _is_small(data):
        return InMemory(data.copy(), name)
    is_saved_fit = isinstance(data, Mapping) and "regdiag_version" in data
    return InMemory(data if is_saved_fit else snapshot(data, name), name)


def _callers_level() -> int:
    level, frame = 0, inspect.currentframe()
    while frame and frame.f_code.co_filename.startswith(_PACKAGE):
        level, frame = level + 1, frame.f_back
    return level
