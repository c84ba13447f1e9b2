"""Connecting to a Dask scheduler, or starting one within this process."""

import logging
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from regdiag.engine.cluster import PATIENCE_SECONDS, Cluster
from regdiag.engine.runner import Progress
from regdiag.engine.versions import require_same_code
from regdiag.errors import UserError
from regdiag.mentions import option

_LOCAL_CONFIG = {
    # These go by the size of the whole process, which may be a notebook's. Kept values still spill by their own size.
    "distributed.worker.memory.spill": False,
    "distributed.worker.memory.pause": False,
    # These feed a dashboard that nobody sees.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.admin.tick.interval": "1s",
}


@contextmanager
def connect(address: str, threads: int, memory: int, progress: Progress) -> Iterator[Cluster]:
    """`address` is a scheduler's, or 'local' for a scheduler and a worker within this process."""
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
        target, is_local = address, address == "local"
        if is_local:
            folder = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="regdiag-"))
            cleanup.enter_context(dask.config.set({"temporary-directory": folder, **_LOCAL_CONFIG}))
            target = cleanup.enter_context(LocalCluster(**_local_settings(threads, memory)))
        try:
            with warnings.catch_warnings(action="ignore", category=VersionMismatchWarning):  # Cluster checks
                client = cleanup.enter_context(
                    Client(target, timeout=PATIENCE_SECONDS, set_as_default=False, direct_to_workers=is_local)
                )
        except (OSError, ValueError):
            raise UserError(f"No Dask scheduler answers at '{address}'. Start one with: dask scheduler") from None
        cluster = Cluster(client, memory, progress, is_local=is_local)
        if not is_local:
            require_same_code(client)
        yield cluster


def _local_settings(threads: int, memory: int) -> dict[str, Any]:
    """Any program that can reach a Dask port can run code through it, so every port is on loopback."""
    return {
        "n_workers": 1,
        "threads_per_worker": threads,
        "processes": False,  # each would spend seconds on loading the libraries again
        "protocol": "tcp",
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        "memory_limit": memory,  # it starts to spill at 60% of this
        "silence_logs": logging.CRITICAL,
    }
