"""The process: what must be settled before numpy loads, and a quick exit."""

import gc
import importlib.util
import os
import signal
import sys
from typing import NoReturn

_ONE_THREAD = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


def main() -> NoReturn:
    # The engine's threads work on separate blocks. More threads inside BLAS would make sums depend on the machine.
    os.environ.update(dict.fromkeys(_ONE_THREAD, "1"))
    # Imports make many objects and no garbage.
    gc.set_threshold(200_000)
    # A request to stop unwinds the stack as Ctrl-C does, which removes temporary files.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    _defer_unused_parts_of_numpy()

    from regdiag.cli.main import run

    status = run(sys.argv[1:])
    # Everything is flushed and closed by now, and tearing down the libraries would take a tenth of a small job.
    os._exit(status)


def _defer_unused_parts_of_numpy() -> None:
    """scipy touches every name in numpy, which loads these and takes a tenth of a small job."""
    import numpy

    for name in ("f2py", "testing"):
        spec = importlib.util.find_spec(f"numpy.{name}")
        if spec and spec.loader and spec.name not in sys.modules:
            spec.loader = importlib.util.LazyLoader(spec.loader)
            sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)
            setattr(numpy, name, module)


if __name__ == "__main__":
    main()
