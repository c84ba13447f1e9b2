"""Keeping frames as they stand, so that later passes do not repeat the steps that made them."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

from regdiag.engine.dataset import Dataset, Part, Step
from regdiag.engine.runner import Held, Job, Runner
from regdiag.sources.frame import Frame

N = TypeVar("N")


def held(runner: Runner, values: Sequence[Any], label: str) -> list[Held]:
    """Hand values over to the runner, which holds them within its memory budget."""
    jobs = [Job[Any](partial(_alone, value)) for value in values]
    return [handle for ((handle, _),) in runner.keep(jobs, label)]


def kept(
    frames: Dataset[Frame], extras: Sequence[Held], change: Callable[[Frame, Any], tuple[Frame, N]], label: str
) -> tuple[Dataset[Frame], list[N]]:
    """Each part's one frame, changed with the help of a value of its own, and a note on each."""
    pairs = zip(frames.parts, extras, strict=True)
    jobs = [Job[Any](partial(_changed, part.steps, change), [part.held, extra]) for part, extra in pairs]
    results = [result for (result,) in frames.runner.keep(jobs, label)]
    return Dataset(frames.runner, [Part(handle) for handle, _ in results]), [note for _, note in results]


def _alone(value: Any) -> Iterator[tuple[Any, None]]:
    yield value, None


def _changed(
    steps: Sequence[Step[Any, Any]], change: Callable[[Frame, Any], tuple[Frame, N]], value: Any, extra: Any
) -> Iterator[tuple[Frame, N]]:
    for step in steps:
        (value,) = step(value)
    yield change(value, extra)
