"""Stopping on request. The stack unwinds, which removes temporary files."""

import signal
import sys

_received: list[int] = []


def stop_on_signals() -> None:
    """Those that the caller has turned off, as nohup does, stay off."""
    for number in signal.Signals:
        if number.name in ("SIGINT", "SIGTERM", "SIGHUP") and signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, _stop)


def stopped_status() -> int | None:
    """The exit status if a signal has come. A library that is loading may pass it on as an ImportError."""
    return 128 + _received[0] if _received else None


def _stop(number: int, _frame: object) -> None:
    # A closing terminal sends SIGHUP twice, and the second must not cut the cleaning short.
    if number not in _received or number == signal.SIGINT:
        _received.append(number)
        sys.exit(128 + number)
