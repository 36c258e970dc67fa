"""The number of CPUs that this process may use."""

import math
import os
from functools import cache
from pathlib import Path, PurePosixPath


@cache
def get_cpu_count(root: Path = Path("/")) -> int:
    """Returns the smallest of the CPU affinity and every cgroup quota, rounded up.

    `os.process_cpu_count` ignores quotas, so in a container it counts the node's cores.

    Args:
        root: The directory that holds `proc` and `sys`.
    """
    quotas = [_read_quota(directory) for directory in _list_cgroup_directories(root)]
    return min([os.process_cpu_count() or 1, *(math.ceil(quota) for quota in quotas if quota)])


def _list_cgroup_directories(root: Path) -> list[Path]:
    """Lists the process's CPU cgroups and their ancestors, for cgroup versions 1 and 2."""
    membership_file = root / "proc/self/cgroup"
    if not membership_file.exists():
        return []
    directories = []
    for line in membership_file.read_text().splitlines():
        _, controllers, name = line.split(":", 2)
        if not controllers or "cpu" in controllers.split(","):
            mount_point = root / "sys/fs/cgroup" / ("cpu" if controllers else "")
            group = PurePosixPath(name.lstrip("/"))
            directories += [mount_point / ancestor for ancestor in (group, *group.parents)]
    return directories


def _read_quota(directory: Path) -> float | None:
    """Returns a cgroup's quota in CPUs, or None if it has none."""
    paths = [directory / name for name in ("cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    match [
        field for path in paths if os.access(path, os.R_OK) for field in path.read_text().split()
    ]:
        case [quota_us, period_us] if quota_us.isdecimal():  # "max" and "-1" mean unlimited
            return int(quota_us) / int(period_us)
    return None
