"""How much of this machine, or of this container, a run takes by default."""

import math
import os
from pathlib import Path

_ASSUMED_MEMORY = 4 << 30


def default_memory(root: Path = Path("/")) -> int:
    """Half of the physical memory or of the container's limit, whichever is less."""
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if hasattr(os, "sysconf") else _ASSUMED_MEMORY
    limits = _settings(root, "memory.max") + _settings(root, "memory.limit_in_bytes", controller="memory")
    return min([physical, *(int(limit) for limit in limits if limit.isdigit())]) // 2


def default_threads(root: Path = Path("/")) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quotas = [setting.split() for setting in _settings(root, "cpu.max")]
    return min([cores, *(math.ceil(int(time) / int(period)) for time, period in quotas if time.isdigit())])


def _settings(root: Path, name: str, controller: str = "") -> list[str]:
    """The setting in this process's control group and in those above it. Version 1 groups name a controller."""
    membership = root / "proc/self/cgroup"
    if not membership.exists():
        return []
    entries = [line.split(":", 2) for line in membership.read_text().splitlines()]
    groups = [Path(path.lstrip("/")) for _, controllers, path in entries if controller in controllers.split(",")]
    files = [root / "sys/fs/cgroup" / controller / up / name for group in groups for up in (group, *group.parents)]
    return [file.read_text().strip() for file in files if os.access(file, os.R_OK)]
