"""The runner that works on this machine."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Self, TypeVar, cast

import pyarrow as pa

from regdiag.engine.runner import Held, Job, Progress, no_progress
from regdiag.engine.shelf import Shelf

R = TypeVar("R")
N = TypeVar("N")

_WORKING_BYTES_PER_THREAD = 64 << 20
_TIGHT_MEMORY = 1 << 30


class Threads:
    def __init__(self, threads: int, memory: int, progress: Progress = no_progress) -> None:
        self.memory = memory
        self.progress = progress
        self._threads = max(1, min(threads, max(2, memory // _WORKING_BYTES_PER_THREAD)))
        if memory <= _TIGHT_MEMORY:
            # Arrow's own allocator is a little quicker, but holds on to about 100 MB that it has freed.
            pa.set_memory_pool(pa.system_memory_pool())
        self._pool = ThreadPoolExecutor(self._threads)
        self._shelf = Shelf(memory // 2)  # the other half is for blocks in flight and for summaries

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(cancel_futures=True)
        self._shelf.close()

    def results(self, jobs: Sequence[Job[R]], label: str) -> Iterator[R]:
        return self._in_order(_run, jobs, label)

    def keep(self, jobs: Sequence[Job[Iterable[tuple[Any, N]]]], label: str) -> Iterator[list[tuple[Held, N]]]:
        def shelve(job: Job[Iterable[tuple[Any, N]]]) -> list[tuple[Held, N]]:
            return [(Held(self._shelf.put(value)), note) for value, note in _run(job)]

        return self._in_order(shelve, jobs, label)

    def require_visible(self, paths: Sequence[str]) -> None:
        """Threads see every file that this process does."""

    def _in_order(self, work: Callable[[Job[Any]], R], jobs: Sequence[Job[Any]], label: str) -> Iterator[R]:
        if len(jobs) == 1:
            self.progress(label, 0, 1)
            yield work(jobs[0])
            return
        # Only a few jobs run ahead, so that results which wait to be merged take bounded memory.
        ahead: deque[Future[R]] = deque(self._pool.submit(work, job) for job in jobs[: 2 * self._threads])
        try:
            for done in range(len(jobs)):
                self.progress(label, done, len(jobs))
                result = ahead.popleft().result()
                if (following := done + 2 * self._threads) < len(jobs):
                    ahead.append(self._pool.submit(work, jobs[following]))
                yield result
        finally:
            for future in ahead:
                future.cancel()


def _run(job: Job[R]) -> R:
    return job.call(*(cast(Any, held).load() for held in job.inputs))
