"""Many small jobs on all the cores. Such jobs are mostly Python, which threads cannot share, so the process is forked.

A fork does only what leaves no mark. A job that reads data, needs much memory or fails is done again by the parent,
so results and errors are those of one process.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")

_LEAST_JOBS_FOR_A_FORK = 4

_is_allowed = False
_siblings = 0
"""In a fork, how many there are."""


class _ForTheParent(Exception):
    pass


def allow_forks() -> None:
    """Only for a process that is regdiag's own. In another, a thread may hold a lock that a fork would wait for."""
    global _is_allowed
    _is_allowed = True


def leave_to_the_parent(share_of_memory: float = 1.0) -> None:
    """In a fork, give up the job: always, or if the forks cannot all have this share of the budget at once."""
    if _siblings and _siblings * share_of_memory > 0.5:
        raise _ForTheParent


def each_in_forks(
    work: Callable[[T], R], jobs: Sequence[T], most: int, at_rest: Callable[[], AbstractContextManager[object]]
) -> Iterator[R]:
    """The results in order. They must pickle. `at_rest` stops the process's other threads while it is open."""
    done, alone = 0, 1
    while done < len(jobs):
        # The first job imports and reads what the others need, and the forks inherit that.
        yield from map(work, jobs[done : done + alone])
        done = start = done + alone
        forks = min(most, (len(jobs) - done) // _LEAST_JOBS_FOR_A_FORK)
        if _is_allowed and forks > 1:
            for result in _until_one_gives_up(work, jobs[done:], forks, at_rest):
                done += 1
                yield result
        alone = 1 if done > start else 2 * alone


def _until_one_gives_up(
    work: Callable[[T], R], jobs: Sequence[T], forks: int, at_rest: Callable[[], AbstractContextManager[object]]
) -> Iterator[R]:
    from multiprocessing import get_context

    context, readers = get_context("fork"), []
    with suppress(EOFError, OSError), ExitStack() as ending:
        with at_rest():
            for first in range(forks):
                reader, writer = context.Pipe(duplex=False)
                readers.append(ending.enter_context(reader))
                with writer:
                    fork = context.Process(target=_serve, args=(work, jobs[first::forks], forks, readers, writer))
                    fork.start()
                ending.callback(fork.join)
                ending.callback(fork.kill)
        for place in range(len(jobs)):
            yield readers[place % forks].recv()


def _serve(work: Callable[[T], R], jobs: Sequence[T], forks: int, readers: Sequence[Any], writer: Any) -> None:
    global _siblings
    _siblings = forks
    try:
        for reader in readers:  # so that sending fails once the parent has gone
            reader.close()
        for job in jobs:
            writer.send(work(job))
    finally:
        os._exit(0)  # in silence, since the parent reports any error
