"""The cores and memory that this process may use."""

import math
import os
from pathlib import Path

from hail_strat.support import cgroups

ROOT = Path("/")


def n_cores() -> int:
    """The cores that this process may run on, or the lower quota of a container or batch job, rounded up."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, math.ceil(min([allowed, *cgroups.cpu_quotas(ROOT)])))


def memory_bytes() -> int:
    """The machine's memory, or the lower limit of a container or batch job."""
    return min([_installed_bytes(), *cgroups.memory_limits(ROOT)])


def _installed_bytes() -> int:
    try:
        # Linux's own table spares a small run the import of psutil.
        return 1024 * int((ROOT / "proc/meminfo").read_bytes().partition(b"MemTotal:")[2].split()[0])
    except OSError:
        import psutil

        return int(psutil.virtual_memory().total)
