import io
import sys
import threading

import pytest

from regdiag.engine.runner import no_progress
from regdiag.render import progress
from regdiag.render.delivery import deliver
from regdiag.render.destination import Destination

ERASE_LINE = "\x1b[2K"
SHOW_CURSOR = "\x1b[?25h"


class Terminal(io.TextIOWrapper):
    def __init__(self):
        super().__init__(io.BytesIO(), encoding="utf-8", write_through=True)
        self.bar_drawn = threading.Event()

    def isatty(self):
        return True

    def write(self, text):
        written = super().write(text)
        if "Reading [red]" in text:
            self.bar_drawn.set()
        return written

    def shown(self):
        return self.buffer.getvalue().decode()


@pytest.fixture
def open_terminal(monkeypatch):
    """pytest replaces standard error after fixtures are set up, so each test attaches the terminal itself."""
    monkeypatch.setenv("TERM", "xterm")
    for override in ("TTY_COMPATIBLE", "TTY_INTERACTIVE", "FORCE_COLOR"):
        monkeypatch.delenv(override, raising=False)

    def attach(delay):
        monkeypatch.setattr(progress, "DELAY_SECONDS", delay)
        monkeypatch.setattr(sys, "stderr", Terminal())
        return sys.stderr

    return attach


def test_there_is_no_progress_off_a_terminal_or_when_quiet(open_terminal):
    with progress.terminal_progress(quiet=False) as report_progress:
        assert report_progress is no_progress
    open_terminal(delay=0)
    with progress.terminal_progress(quiet=True) as report_progress:
        assert report_progress is no_progress


def test_short_work_shows_nothing(open_terminal):
    terminal = open_terminal(delay=3600)
    with progress.terminal_progress(quiet=False) as report_progress:
        report_progress("Reading", 1, 2)
    assert terminal.shown() == ""


def test_the_bar_shows_during_one_slow_step_and_is_erased_before_a_warning(open_terminal, make_report, monkeypatch):
    terminal = open_terminal(delay=0)
    with progress.terminal_progress(quiet=False) as report_progress:
        report_progress("Reading [red]", 0, 1)
        assert terminal.bar_drawn.wait(timeout=30)
        monkeypatch.setattr(progress, "DELAY_SECONDS", 3600)
        deliver(make_report(), Destination({"-": "json"}))
    after_the_bar = terminal.shown().rpartition(ERASE_LINE)[2]
    assert after_the_bar.replace(SHOW_CURSOR, "").strip() == "Warning: 4 rows have missing values."
