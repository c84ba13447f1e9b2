"""How much of this machine, or of this container, a run takes by default."""

import math
import os
from functools import cache
from pathlib import Path

_ASSUMED_MEMORY = 4 << 30


@cache
def default_memory(root: Path = Path("/")) -> int:
    """Half of the physical memory or of the container's limit, whichever is less."""
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if hasattr(os, "sysconf") else _ASSUMED_MEMORY
    limits = [_read(group / "memory.max") for group in _control_groups(root, "")]
    limits += [_read(group / "memory.limit_in_bytes") for group in _control_groups(root, "memory")]
    return min([physical, *(int(limit) for limit in limits if limit.isdigit())]) // 2


@cache
def default_threads(root: Path = Path("/")) -> int:
    """The cores that this process may use, or the container's share of them if that is less."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quotas = [_read(group / "cpu.max").partition(" ")[::2] for group in _control_groups(root, "")]
    quotas += [
        (_read(group / "cpu.cfs_quota_us"), _read(group / "cpu.cfs_period_us"))
        for group in _control_groups(root, "cpu")
    ]
    return min([cores, *(math.ceil(int(time) / int(period)) for time, period in quotas if time.isdigit())])


def _control_groups(root: Path, controller: str) -> list[Path]:
    """The folders of this process's group and of those above it. Only version 1 groups name a controller."""
    entries = [line.split(":", 2) for line in _read(root / "proc/self/cgroup").splitlines()]
    return [
        root / "sys/fs/cgroup" / mount / group
        for _, controllers, path in entries
        if controller in controllers.split(",")
        for mount in {controller, controllers}  # 'cpu' is usually a link to 'cpu,cpuacct'
        for group in (Path(path.lstrip("/")), *Path(path.lstrip("/")).parents)
    ]


def _read(file: Path) -> str:
    return file.read_text().strip() if os.access(file, os.R_OK) else ""
