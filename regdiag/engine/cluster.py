"""The runner that works on a dask.distributed cluster.

Values stay on the workers, and only summaries come back. Each kept value remembers the job that made it, so the
scheduler can make it again if its worker dies.
"""

import logging
import os
import pickle
import tempfile
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, TypeVar

from regdiag.engine.limits import working_limits
from regdiag.engine.runner import Held, Job, Progress
from regdiag.engine.versions import require_same_code
from regdiag.errors import UserError
from regdiag.mentions import option

R = TypeVar("R")
N = TypeVar("N")

_PATIENCE_SECONDS = 5
_REPLACEMENT_SECONDS = 60
_JOBS_AHEAD_PER_THREAD = 4
_LOCAL_CONFIG = {
    # With this set, glibc gives each block's arrays back to the system, and faults them in again for the next block.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
    # These feed a dashboard that nobody sees.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.admin.tick.interval": "1s",
}


@contextmanager
def connect(address: str, threads: int, memory: int, progress: Progress) -> Iterator["Cluster"]:
    """`address` is a scheduler's, or 'local' for worker processes on this machine."""
    try:
        import dask.config
        from distributed import Client, LocalCluster
        from distributed.versions import VersionMismatchWarning
    except ImportError:
        raise UserError(
            f"{option('scheduler')} needs the cluster extra. In regdiag's folder, run: pip install '.[cluster]'"
        ) from None
    with ExitStack() as cleanup:
        log = logging.getLogger("distributed")
        cleanup.callback(log.setLevel, log.level)
        log.setLevel(logging.CRITICAL)
        cleanup.enter_context(dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}))
        target = address
        if address == "local":
            cleanup.enter_context(_environment_restored())
            folder = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="regdiag-"))
            cleanup.enter_context(dask.config.set({"temporary-directory": folder, **_LOCAL_CONFIG}))
            target = cleanup.enter_context(LocalCluster(**_local_settings(threads, memory)))
        try:
            with warnings.catch_warnings(action="ignore", category=VersionMismatchWarning):  # Cluster checks
                client = cleanup.enter_context(Client(target, timeout=_PATIENCE_SECONDS, set_as_default=False))
        except (OSError, ValueError):
            raise UserError(f"No Dask scheduler answers at '{address}'. Start one with: dask scheduler") from None
        yield Cluster(client, memory, progress)


@contextmanager
def _environment_restored() -> Iterator[None]:
    """Dask hands settings to new workers through this process's environment, and leaves them there."""
    before = dict(os.environ)
    try:
        yield
    finally:
        for name in os.environ.keys() - before:
            del os.environ[name]
        os.environ.update(before)


def _local_settings(threads: int, memory: int) -> dict[str, Any]:
    """Any program that can reach a Dask port can run code through it, so every port is on loopback."""
    return {
        "n_workers": threads,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        # A worker's limit covers its libraries too, and it starts to spill at 60% of it.
        "memory_limit": memory // threads + (512 << 20),
        "silence_logs": logging.CRITICAL,
    }


@dataclass(frozen=True)
class _Failure:
    """An error as a result, so that workers do not log users' slips as crashes."""

    error: UserError


class Cluster:
    def __init__(self, client: Any, memory: int, progress: Progress) -> None:
        self.memory = memory
        self.progress = progress
        self._client = client
        self._wait_for_a_worker(
            _PATIENCE_SECONDS, "The Dask scheduler has no workers. Start some with: dask worker ADDRESS"
        )
        self._ahead = _JOBS_AHEAD_PER_THREAD * sum(client.nthreads().values())
        require_same_code(client)

    def results(self, jobs: Sequence[Job[R]], label: str) -> Iterator[R]:
        return self._in_order((self._submit(job.call, job.inputs) for job in jobs), len(jobs), label)

    def keep(self, jobs: Sequence[Job[Iterable[tuple[Any, N]]]], label: str) -> Iterator[list[tuple[Held, N]]]:
        made: deque[Any] = deque()

        def notes_of(job: Job[Iterable[tuple[Any, N]]]) -> Any:
            made.append(self._submit(partial(_listed, job.call), job.inputs))
            return self._submit(_notes, [made[-1]])

        for notes in self._in_order(map(notes_of, jobs), len(jobs), label):
            pairs = made.popleft()
            yield [(Held(self._submit(partial(_value, place), [pairs])), note) for place, note in enumerate(notes)]

    def require_visible(self, paths: Sequence[str]) -> None:
        sizes = _sizes(paths)
        for worker, seen in self._client.run(_sizes, paths).items():
            if differing := [path for path, size, other in zip(paths, sizes, seen, strict=True) if size != other]:
                raise UserError(
                    f"The Dask worker at {worker} cannot see {differing[0]}. Put the data, and TMPDIR if they are "
                    "compressed or piped, on storage that has the same path on every worker."
                )

    def _submit(self, call: Callable[..., Any], inputs: Sequence[Any]) -> Any:
        import cloudpickle

        # As bytes, which the scheduler passes on. It would unpickle a function, and pickle it again.
        return self._client.submit(_guarded, cloudpickle.dumps(call), *inputs, pure=False)

    def _in_order(self, futures: Iterator[Any], count: int, label: str) -> Iterator[Any]:
        """Only a few jobs run ahead, so that results which wait to be merged take bounded memory."""
        ahead = deque(islice(futures, self._ahead))
        for done in range(count):
            self.progress(label, done, count)
            result = self._result(ahead.popleft())
            ahead.extend(islice(futures, 1))
            if isinstance(result, _Failure):
                raise result.error
            yield result

    def _result(self, future: Any) -> Any:
        from distributed import KilledWorker
        from distributed.client import FutureCancelledError

        while True:
            try:
                return future.result(timeout=_PATIENCE_SECONDS)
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
        with working_limits():
            return pickle.loads(call)(*values)
    except UserError as error:
        return _Failure(error)


def _listed(call: Callable[..., Iterable[Any]], *values: Any) -> list[Any]:
    return list(call(*values))


def _notes(pairs: list[tuple[Any, N]]) -> list[N]:
    return [note for _, note in pairs]


def _value(place: int, pairs: list[tuple[Any, Any]]) -> Any:
    return pairs[place][0]


def _sizes(paths: Sequence[str]) -> list[int | None]:
    return [os.path.getsize(path) if os.access(path, os.R_OK) else None for path in paths]
