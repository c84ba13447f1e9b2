"""The runner that works on this machine."""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from importlib import import_module
from typing import Any, Self, TypeVar, cast

from regdiag.engine.cache import BlockCache
from regdiag.engine.runner import Held, Job, Progress, no_progress

R = TypeVar("R")
N = TypeVar("N")

_WORKING_BYTES_PER_THREAD = 64 << 20
_KEPT_AHEAD = 16  # jobs a thread; only their small notes wait, and the threads stay busy through an import


class Threads:
    def __init__(self, threads: int, memory: int, progress: Progress = no_progress) -> None:
        self.memory = memory
        self.progress = progress
        self.threads = max(1, min(threads, max(2, memory // _WORKING_BYTES_PER_THREAD)))
        self._pool = ThreadPoolExecutor(self.threads)
        self._cache = BlockCache(memory // 2)  # the other half is for blocks in flight and for summaries
        self._to_import: set[str] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(cancel_futures=True)
        self._cache.close()

    def results(self, jobs: Sequence[Job[R]], label: str) -> Iterator[R]:
        # Only a few jobs run ahead, so that results which wait to be merged take bounded memory.
        return self._in_order(_run, jobs, label, 2 * self.threads)

    def keep(self, jobs: Sequence[Job[Iterable[tuple[Any, N]]]], label: str) -> Iterator[list[tuple[Held, N]]]:
        def store(job: Job[Iterable[tuple[Any, N]]]) -> list[tuple[Held, N]]:
            return [(Held(self._cache.put(value)), note) for value, note in _run(job)]

        return self._in_order(store, jobs, label, _KEPT_AHEAD * self.threads)

    def map_here(self, work: Callable[[N], R], items: Sequence[N]) -> Iterator[R]:
        return self._pool.map(work, items) if len(items) > 1 else map(work, items)

    def import_meanwhile(self, module: str) -> None:
        if module not in sys.modules:
            self._to_import.add(module)

    def reserve(self, size: int) -> None:
        self._cache.shrink(self.memory - size)

    def require_visible(self, paths: Sequence[str]) -> None:
        """Threads see every file that this process does."""

    def rest(self) -> None:
        """End the threads, which a fork would lack. New ones start when there is work."""
        self._pool.shutdown()
        self._pool = ThreadPoolExecutor(self.threads)

    def _in_order(self, work: Callable[[Job[Any]], R], jobs: Sequence[Job[Any]], label: str, lead: int) -> Iterator[R]:
        if len(jobs) == 1 and not self._to_import:
            self.progress(label, 0, 1)
            yield work(jobs[0])
            return
        ahead: deque[Future[R]] = deque(self._pool.submit(work, job) for job in jobs[:lead])
        try:
            for module in sorted(self._to_import):
                import_module(module)
            self._to_import.clear()
            for done in range(len(jobs)):
                self.progress(label, done, len(jobs))
                result = ahead.popleft().result()
                if (following := done + lead) < len(jobs):
                    ahead.append(self._pool.submit(work, jobs[following]))
                yield result
        finally:
            for future in ahead:
                future.cancel()


def _run(job: Job[R]) -> R:
    return job.call(*(cast(Any, held).load() for held in job.inputs))
