"""Starting the runner that a user asks for."""

from contextlib import AbstractContextManager

from regdiag.engine.resources import default_memory, default_threads
from regdiag.engine.runner import Progress, Runner, no_progress


def start_runner(
    threads: int | None, memory: int | None, scheduler: str | None, progress: Progress = no_progress
) -> AbstractContextManager[Runner]:
    """Threads, unless a Dask scheduler is named. What is None takes its default."""
    threads, memory = threads or default_threads(), memory or default_memory()
    if scheduler is not None:
        from regdiag.engine.connecting import connect

        return connect(scheduler, threads, memory, progress)
    from regdiag.engine.threads import Threads

    return Threads(threads, memory, progress)
