"""The process: what must be settled before numpy loads, and a quick exit."""

import gc
import os
import sys
from typing import NoReturn

from regdiag.cli.signals import stop_on_signals, stopped_status
from regdiag.engine.forks import allow_forks

_ONE_THREAD = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


def main() -> NoReturn:
    """Run the command line as a process of its own."""
    stop_on_signals()
    # The engine's threads work on separate blocks. More threads inside BLAS would make sums depend on the machine.
    os.environ.update(dict.fromkeys(_ONE_THREAD, "1"))
    # Arrow's own allocator is no quicker, and holds on to about 100 MB that it has freed.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # Pictures go only to files, and matplotlib will not load if this names a backend that is not installed here.
    os.environ.pop("MPLBACKEND", None)
    # Imports make many objects and no garbage.
    gc.set_threshold(200_000)
    # The threads that read need the interpreter only for moments, and would wait 5 ms each time for an import to yield.
    sys.setswitchinterval(0.0005)
    if sys.platform == "linux":  # the libraries of macOS do not survive a fork
        allow_forks()
    _settle_streams()
    try:
        import logging

        # What libraries log, such as matplotlib on its font cache, would pass for regdiag's warnings.
        logging.disable()
        _hide_unused_parts_of_numpy()
        from regdiag.cli.main import run

        status = run(sys.argv[1:])
    except BaseException:
        if (stopped := stopped_status()) is None:
            raise
        status = stopped
    # Everything is flushed and closed by now, and tearing down the libraries would take a tenth of a small job.
    os._exit(status)


def _hide_unused_parts_of_numpy() -> None:
    """scipy loads every part that numpy lists, and these would take a tenth of a small job. They still load by name."""
    import numpy

    unused = {"f2py", "testing", "polynomial", "ma"}
    listed = [name for name in dir(numpy) if name not in unused]
    vars(numpy).update(__all__=[name for name in numpy.__all__ if name not in unused], __dir__=lambda: listed)


def _settle_streams() -> None:
    """Python has None for a closed stream. Here writing to it fails, as writing to a full disk does."""
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name) or os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")
        stream.reconfigure(errors="backslashreplace")
        setattr(sys, name, stream)


if __name__ == "__main__":
    main()
