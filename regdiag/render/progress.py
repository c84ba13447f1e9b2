"""A progress bar for work that turns out to be long."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from regdiag.engine.runner import Progress, no_progress
from regdiag.render.text import printable

DELAY_SECONDS = 1.0
_FRAME_SECONDS = 0.1


class _Bar:
    """Drawn by a thread of its own, so that it appears and moves even during one slow step."""

    def __init__(self) -> None:
        self._state = ("Working", 0, 1)
        self._stopping = threading.Event()
        self._thread: threading.Thread | None = None

    def update(self, label: str, done: int, steps: int) -> None:
        self._state = (label, done, steps)

    def start(self) -> None:
        self._stopping.clear()
        self._thread = threading.Thread(target=self._draw, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        if self._thread:
            self._thread.join()

    def _draw(self) -> None:
        if self._stopping.wait(DELAY_SECONDS):
            return
        from rich import progress
        from rich.console import Console

        console = Console(stderr=True)
        if not console.is_interactive:
            return
        display = progress.Progress(
            progress.SpinnerColumn(),
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            console=console,
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        with display:
            console.show_cursor()  # or a killed run would leave the shell without one
            while not self._stopping.is_set():
                label, done, steps = self._state
                # A task cannot go back to having no total, so each frame gets a new one.
                task = display.add_task(printable(label), completed=done, total=steps if steps > 1 else None)
                self._stopping.wait(_FRAME_SECONDS)
                display.remove_task(task)


_open_bar: ContextVar[_Bar | None] = ContextVar("open_bar", default=None)


@contextmanager
def terminal_progress(quiet: bool) -> Iterator[Progress]:
    """Show progress on standard error if that is a terminal, after about a second, and leave no trace.

    Whatever prints while this is open does so within `progress_hidden`, as `deliver` does.
    """
    if quiet or not sys.stderr.isatty():
        yield no_progress
        return
    bar = _Bar()
    token = _open_bar.set(bar)
    try:
        bar.start()
        yield bar.update
    finally:
        bar.stop()
        _open_bar.reset(token)


@contextmanager
def progress_hidden() -> Iterator[None]:
    """Clear the bar, if there is one. It comes back if the work goes on for another second afterwards."""
    bar = _open_bar.get()
    if bar:
        bar.stop()
    yield
    if bar:
        bar.start()
