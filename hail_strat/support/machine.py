"""The cores and memory that this process may use."""

import contextlib
import os
from pathlib import Path


def n_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def memory_bytes() -> int:
    """The machine's memory, or the lower limit of a container or batch job."""
    sizes = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    with contextlib.suppress(OSError):
        group = Path(Path("/proc/self/cgroup").read_text().rpartition("0::/")[2].strip())
        files = [Path("/sys/fs/cgroup", level, "memory.max") for level in (group, *group.parents)]
        sizes += [
            int(text) for file in files if file.exists() and (text := file.read_text().strip()).isdigit()
        ]
    return min(sizes)
