"""Between passes the runner's threads have nothing to do, and a plan may borrow them for work on its tables."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeAlias, TypeVar

T = TypeVar("T")
R = TypeVar("R")

Map: TypeAlias = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]

_map: ContextVar[Map] = ContextVar("map", default=map)


def on_idle_threads(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """The results in order. Cut the items without regard to the threads, so that no sum depends on those."""
    return list(_map.get()(work, items))


@contextmanager
def lending(threads: Map) -> Iterator[None]:
    """To this thread alone, so that no worker waits for another."""
    token = _map.set(threads)
    try:
        yield
    finally:
        _map.reset(token)
