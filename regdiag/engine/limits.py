"""Settings of the whole process that the work needs, held only while some call is at work."""

import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

RECURSION_LIMIT = 10_000
"""Each of a formula's 100 levels of nesting takes several calls."""

_lock = threading.Lock()
_restore = ExitStack()
_calls = 0


@contextmanager
def working_limits() -> Iterator[None]:
    """One BLAS thread, so that sums do not depend on the machine, and room to recurse.

    Calls may overlap in several threads: the first makes the settings, and the last puts the old ones back.
    """
    global _calls
    with _lock:
        if not _calls:
            _restore.enter_context(_blas().limit(limits=1))
            _restore.callback(sys.setrecursionlimit, sys.getrecursionlimit())
            sys.setrecursionlimit(max(sys.getrecursionlimit(), RECURSION_LIMIT))
        _calls += 1
    try:
        yield
    finally:
        with _lock:
            _calls -= 1
            if not _calls:
                _restore.close()


@cache
def _blas() -> Any:
    """Finding the libraries takes milliseconds, and limiting them microseconds."""
    import scipy.linalg  # noqa: F401  (it has a BLAS of its own, which must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
