"""What the engine asks of the threads or the cluster that do its work."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Generic, NewType, Protocol, TypeAlias, TypeVar

from msgspec import Struct

R = TypeVar("R")
N = TypeVar("N")

Held = NewType("Held", object)
"""A runner's handle on a value that it keeps. The value is let go with the last handle."""

Progress: TypeAlias = Callable[[str, int, int], None]
"""Told what is being done, how many steps of it are finished, and how many there are."""


def no_progress(_label: str, _done: int, _steps: int) -> None:
    """The Progress of work that nobody watches."""


class Job(Struct, Generic[R], frozen=True):
    call: Callable[..., R]
    """Called with the values behind `inputs`. It must pickle, and so must what it returns or raises."""
    inputs: Sequence[Held] = ()


class Runner(Protocol):
    memory: int
    threads: int
    """Those that work on blocks in this process, and so within `memory`."""
    progress: Progress

    def results(self, jobs: Sequence[Job[R]], label: str) -> Iterator[R]:
        """Run the jobs, and give their results, or their first error, in the jobs' order."""

    def keep(self, jobs: Sequence[Job[Iterable[tuple[Any, N]]]], label: str) -> Iterator[list[tuple[Held, N]]]:
        """Run jobs that yield pairs of a large value and a small note. The values stay with the runner."""

    def map_here(self, work: Callable[[N], R], items: Sequence[N]) -> Iterator[R]:
        """As `map`, on this process's threads. Nothing is pickled."""

    def import_meanwhile(self, module: str) -> None:
        """Spend the next wait for jobs on loading a module that will be needed."""

    def reserve(self, size: int) -> None:
        """Leave this many bytes of `memory` free of kept values."""

    def require_visible(self, paths: Sequence[str]) -> None:
        """Raise UserError unless jobs can open these files."""
