"""The runner that works on a dask.distributed cluster.

Values stay on the workers, and only summaries come back. Each kept value remembers the job that made it, so the
scheduler can make it again if its worker dies.
"""

import os
import pickle
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby, islice
from typing import Any, NamedTuple, TypeVar, cast

from msgspec import Struct

from regdiag.engine.limits import working_limits
from regdiag.engine.runner import Held, Job, Progress
from regdiag.errors import UserError

R = TypeVar("R")
N = TypeVar("N")

PATIENCE_SECONDS = 5
_REPLACEMENT_SECONDS = 60
_TASKS_AHEAD_PER_THREAD = 2
_MOST_JOBS_IN_A_TASK = 16


class _Failure(Struct, frozen=True):
    """An error as a result, so that workers do not log users' slips as crashes."""

    error: UserError


class _Place(NamedTuple):
    """Where a value lies among those that one task made."""

    future: Any
    job: int
    place: int


class Cluster:
    def __init__(self, client: Any, memory: int, progress: Progress, *, is_local: bool = False) -> None:
        self._run = _guarded if is_local else _within_limits  # this process has set its own
        self.memory = memory
        self.threads = 0
        self.progress = progress
        self._client = client
        self._wait_for_a_worker(
            PATIENCE_SECONDS, "The Dask scheduler has no workers. Start some with: dask worker ADDRESS"
        )
        self._ahead = _TASKS_AHEAD_PER_THREAD * sum(client.nthreads().values())

    def results(self, jobs: Sequence[Job[R]], label: str) -> Iterator[R]:
        calls = map(self._as_one_call, self._runs(jobs))
        tasks = (self._submit(partial(_pickled, call), inputs) for call, inputs in calls)
        return self._in_order(tasks, len(jobs), label)

    def keep(self, jobs: Sequence[Job[Iterable[tuple[Any, N]]]], label: str) -> Iterator[list[tuple[Held, N]]]:
        made: deque[tuple[Any, int]] = deque()

        def notes_of(run: Sequence[Job[Any]]) -> Any:
            future = self._submit(*self._as_one_call([Job(partial(_listed, job.call), job.inputs) for job in run]))
            made.extend((future, job) for job in range(len(run)))
            return self._submit(partial(_pickled, _notes), [future])

        for notes in self._in_order(map(notes_of, self._runs(jobs)), len(jobs), label):
            future, job = made.popleft()
            yield [(Held(_Place(future, job, place)), note) for place, note in enumerate(notes)]

    def map_here(self, work: Callable[[N], R], items: Sequence[N]) -> Iterator[R]:
        return map(work, items)

    def import_meanwhile(self, module: str) -> None:
        """Imports are a small part of a job that needs a cluster."""

    def reserve(self, size: int) -> None:
        """The kept values are on the workers."""

    def require_visible(self, paths: Sequence[str]) -> None:
        sizes = _sizes(paths)
        for worker, seen in self._client.run(_sizes, paths).items():
            if differing := [path for path, size, other in zip(paths, sizes, seen, strict=True) if size != other]:
                raise UserError(
                    f"The Dask worker at {worker} cannot see {differing[0]}. Put the data, and TMPDIR if they are "
                    "compressed or piped, on storage that has the same path on every worker."
                )

    def _runs(self, jobs: Sequence[Job[R]]) -> Iterator[Sequence[Job[R]]]:
        """Neighbouring jobs share a task, since the scheduler spends milliseconds on each. Their data lie together."""

        def home(job: Job[R]) -> Any:
            return id(job) if len(job.inputs) > 1 else [cast(_Place, held).future.key for held in job.inputs]

        size = min(_MOST_JOBS_IN_A_TASK, -(-len(jobs) // self._ahead)) or 1
        for _, together in groupby(jobs, home):
            while run := list(islice(together, size)):
                yield run

    def _as_one_call(self, run: Sequence[Job[R]]) -> tuple[Callable[..., list[R]], list[Any]]:
        """What gives the list of the jobs' results, and the futures that it takes."""
        places = [cast(Sequence[_Place], job.inputs) for job in run]
        if len(places[0]) > 1:  # each value is taken out where it lies, so that only it travels
            values = [self._submit(partial(_value, stored.job, stored.place), [stored.future]) for stored in places[0]]
            return partial(_alone, run[0].call), values
        calls = [(job.call, [entry[1:] for entry in own]) for job, own in zip(run, places, strict=True)]
        return partial(_one_by_one, calls), [stored.future for stored in places[0]]

    def _submit(self, call: Callable[..., Any], inputs: Sequence[Any]) -> Any:
        import cloudpickle

        # As bytes, which the scheduler passes on. It would unpickle a function, and pickle it again.
        return self._client.submit(self._run, cloudpickle.dumps(call), *inputs, pure=False)

    def _in_order(self, futures: Iterator[Any], count: int, label: str) -> Iterator[Any]:
        """Only a few tasks run ahead, so that results which wait to be merged take bounded memory."""
        ahead, done = deque(islice(futures, self._ahead)), 0
        while ahead:
            self.progress(label, done, count)
            outcome = self._result(ahead.popleft())
            ahead.extend(islice(futures, 1))
            if isinstance(outcome, _Failure):
                raise outcome.error
            results = pickle.loads(outcome)
            done += len(results)
            yield from results

    def _result(self, future: Any) -> Any:
        from distributed import KilledWorker
        from distributed.client import FutureCancelledError

        while True:
            try:
                return future.result(timeout=PATIENCE_SECONDS)
            except TimeoutError:
                self._wait_for_a_worker(_REPLACEMENT_SECONDS, "All the Dask workers have gone, and none has come back.")
            except KilledWorker:
                raise UserError("Dask workers keep dying on this job. Give them more memory.") from None
            except (FutureCancelledError, ConnectionError):
                raise UserError("The connection to the Dask scheduler was lost.") from None

    def _wait_for_a_worker(self, seconds: int, complaint: str) -> None:
        try:
            self._client.wait_for_workers(1, timeout=seconds)
        except TimeoutError:
            raise UserError(complaint) from None


def _guarded(call: bytes, *values: Any) -> Any:
    if failures := [value for value in values if isinstance(value, _Failure)]:
        return failures[0]
    try:
        return pickle.loads(call)(*values)
    except UserError as error:
        return _Failure(error)


def _within_limits(call: bytes, *values: Any) -> Any:
    with working_limits():
        return _guarded(call, *values)


def _pickled(call: Callable[..., Any], *values: Any) -> bytes:
    """Dask would send each of a summary's many small arrays by itself."""
    import cloudpickle

    return bytes(cloudpickle.dumps(call(*values)))


def _listed(call: Callable[..., Iterable[Any]], *values: Any) -> list[Any]:
    return list(call(*values))


def _alone(call: Callable[..., R], *values: Any) -> list[R]:
    return [call(*values)]


def _one_by_one(calls: Sequence[tuple[Callable[..., R], Sequence[tuple[int, int]]]], kept: Any = None) -> list[R]:
    return [call(*(_value(job, place, kept) for job, place in places)) for call, places in calls]


def _notes(kept: list[list[tuple[Any, N]]]) -> list[list[N]]:
    return [[note for _, note in pairs] for pairs in kept]


def _value(job: int, place: int, kept: list[list[tuple[Any, Any]]]) -> Any:
    return kept[job][place][0]


def _sizes(paths: Sequence[str]) -> list[int | None]:
    return [os.path.getsize(path) if os.access(path, os.R_OK) else None for path in paths]
