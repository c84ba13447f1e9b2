"""Data in ordered parts, which plans are run over."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, Generic, TypeAlias, TypeVar

from msgspec import Struct

from regdiag.engine.idle_threads import lending
from regdiag.engine.plans import BUDGET, Plan, Scan
from regdiag.engine.runner import Held, Job, Runner

B = TypeVar("B")
C = TypeVar("C")
R = TypeVar("R")

Step: TypeAlias = Callable[[B], Iterable[C]]


class Part(Struct, frozen=True):
    """A kept value, and the steps that turn it into blocks. They are taken afresh on each pass."""

    held: Held
    steps: tuple[Step[Any, Any], ...] = ()


class Dataset(Struct, Generic[B], frozen=True):
    runner: Runner
    parts: Sequence[Part]

    def expand_each(self, steps: Iterable[Step[B, C]]) -> "Dataset[C]":
        """Give each part its own step, which turns one block into any number."""
        parts = [Part(part.held, (*part.steps, step)) for part, step in zip(self.parts, steps, strict=True)]
        return Dataset(self.runner, parts)

    def expand(self, step: Step[B, C]) -> "Dataset[C]":
        return self.expand_each(step for _ in self.parts)

    def map(self, change: Callable[[B], C]) -> "Dataset[C]":
        return self.expand(lambda block: (change(block),))

    def by_part(self, work: Callable[[Iterator[B]], R], label: str) -> Iterator[R]:
        return self.runner.results(self._jobs(work), label)

    def stream(self, work: Callable[[B], R], label: str) -> Iterator[R]:
        """One result for each block, in order, without ever holding them all."""
        for results in self.by_part(lambda blocks: [work(block) for block in blocks], label):
            yield from results

    def run(self, plan: Plan[R], label: str = "Computing") -> R:
        """Make as many passes as the plan asks for. Summaries merge in row order, whatever the threads do."""
        summaries: Any = None
        while True:
            try:
                with lending(self.runner.map_here):
                    scans = plan.send(summaries)
            except StopIteration as finished:
                return finished.value  # type: ignore[no-any-return]
            wanted = [scan for scan in scans if scan is not BUDGET]
            found = iter((_merged(wanted, self.by_part(partial(_summarise, wanted), label)) or ()) if wanted else ())
            summaries = [self.runner.memory if scan is BUDGET else next(found, None) for scan in scans]

    def regroup(
        self, split: Callable[[B], Iterable[tuple[C, int]]], join: Callable[..., B], label: str
    ) -> "Dataset[B]":
        """Cut every block into numbered pieces, and join the pieces of each number into one new part."""
        jobs = [Job[Any](lambda *pieces: [(join(*pieces), None)], pieces) for pieces in self._scatter(split, label)]
        return Dataset(self.runner, [Part(held) for ((held, _),) in self.runner.keep(jobs, label)])

    def by_number(
        self, split: Callable[[B], Iterable[tuple[C, int]]], work: Callable[..., R], label: str
    ) -> Iterator[R]:
        """As `regroup`, for one result from the pieces of each number. It spares a copy of the data."""
        return self.runner.results([Job(work, pieces) for pieces in self._scatter(split, label)], label)

    def _scatter(self, split: Callable[[B], Iterable[tuple[C, int]]], label: str) -> list[list[Held]]:
        groups: dict[int, list[Held]] = {}
        for pieces in self.runner.keep(self._jobs(partial(_each, split)), label):
            for held, group in pieces:
                groups.setdefault(group, []).append(held)
        return [groups[group] for group in sorted(groups)]

    def _jobs(self, work: Callable[[Iterator[B]], R]) -> list[Job[R]]:
        return [Job(partial(_work_on, work, part.steps), [part.held]) for part in self.parts]


def _each(step: Step[B, C], blocks: Iterable[B]) -> Iterator[C]:
    for block in blocks:
        yield from step(block)


def _work_on(work: Callable[[Iterator[Any]], R], steps: Sequence[Step[Any, Any]], value: Any) -> R:
    blocks = iter([value])
    for step in steps:
        blocks = _each(step, blocks)
    return work(blocks)


def _summarise(scans: list[Scan[Any]], blocks: Iterator[Any]) -> list[Any] | None:
    return _merged(scans, ([scan.summarise(block) for scan in scans] for block in blocks))


def _merged(scans: list[Scan[Any]], in_order: Iterable[list[Any] | None]) -> list[Any] | None:
    """None stands for a stretch without rows."""
    merged = None
    for later in in_order:
        if merged is None:
            merged = later
        elif later is not None:
            merged = [scan.merge(*pair) for scan, *pair in zip(scans, merged, later, strict=True)]
    return merged
