"""Cores and memory under made-up trees of control groups, and the command without POSIX's own functions."""

import os
import signal
import subprocess
import sys

import psutil
import pytest

import hail_strat
from hail_strat.support import machine

GB = 1 << 30
UNLIMITED_V1 = 9223372036854771712
V2 = "30 25 0:26 {top} /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate"
V1 = """\
31 25 0:27 {top} /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory
32 25 0:28 {top} /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct
33 25 0:29 {top} /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset
34 25 0:30 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw"""
IN_V1 = "5:memory:{0}\n4:cpu,cpuacct:{0}\n3:cpuset:/other\n1:name=systemd:/\n0::/"


def v1_limits(group, memory, quota):
    return {
        f"memory/{group}/memory.limit_in_bytes": memory,
        f"cpu,cpuacct/{group}/cpu.cfs_quota_us": quota,
        f"cpu,cpuacct/{group}/cpu.cfs_period_us": 100_000,
    }


def v2_limits(group, memory, quota):
    return {f"{group}/memory.max": memory, f"{group}/cpu.max": f"{quota} 100000"}


#: /proc/self/cgroup, the mounts, the files under /sys/fs/cgroup, and the expected gigabytes and cores.
TREES = {
    "no groups": ("", "", {}, 64, 16),
    "v2 without limits": ("0::/a", V2.format(top="/"), v2_limits("a", "max", "max"), 64, 16),
    "v2 above the machine": ("0::/a", V2.format(top="/"), v2_limits("a", 99 * GB, 9_900_000), 64, 16),
    "v2 in an ancestor": (
        "0::/job:1/step",
        V2.format(top="/"),
        v2_limits("job:1", 4 * GB, 250_000) | v2_limits("job:1/step", 8 * GB, "max") | v2_limits("b", GB, 1),
        4,
        3,
    ),
    "v2 container": ("0::/", V2.format(top="/"), v2_limits(".", 2 * GB, 10_000), 2, 1),
    "v2 outside its namespace": (
        "0::/../a",
        V2.format(top="/"),
        v2_limits(".", 2 * GB, 200_000) | v2_limits("../a", GB, 1),
        2,
        2,
    ),
    "v1 without limits": (IN_V1.format("/a"), V1.format(top="/"), v1_limits("a", UNLIMITED_V1, -1), 64, 16),
    "v1 batch job": (
        IN_V1.format("/slurm/job/step"),
        V1.format(top="/"),
        v1_limits("slurm/job", 3 * GB, 400_000) | v1_limits("slurm/job/step", UNLIMITED_V1, -1),
        3,
        4,
    ),
    "v1 container, in a group below its mount": (
        IN_V1.format("/docker/a b/inner"),
        V1.format(top=r"/docker/a\040b"),
        v1_limits(".", 8 * GB, 800_000) | v1_limits("inner", 2 * GB, 200_000),
        2,
        2,
    ),
    "v1 container whose path is not under its mount": (
        IN_V1.format("/docker/a"),
        V1.format(top="/kubepods/b"),
        v1_limits(".", 2 * GB, 150_000),
        2,
        2,
    ),
    "v1 container whose path is the host's": (
        IN_V1.format("/docker/a"),
        V1.format(top="/"),
        v1_limits(".", 2 * GB, 150_000),
        2,
        2,
    ),
    "v1 limit above the mount": (
        IN_V1.format("/pod/a"),
        V1.format(top="/pod/a"),
        v1_limits(".", UNLIMITED_V1, -1) | {"memory/memory.stat": f"rss 9\nhierarchical_memory_limit {GB}"},
        1,
        16,
    ),
}


@pytest.mark.parametrize("tree", TREES)
def test_the_lowest_limit_holds(tmp_path, monkeypatch, tree):
    groups, mounts, limits, gigabytes, n_cores = TREES[tree]
    files = {f"sys/fs/cgroup/{name}": value for name, value in limits.items()}
    files |= {"proc/self/cgroup": groups, "proc/self/mountinfo": mounts}
    files["proc/meminfo"] = f"MemTotal:  {64 << 20} kB\nMemFree:  1 kB"
    for name, value in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{value}\n")
    monkeypatch.setattr(machine, "ROOT", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    assert (machine.memory_bytes(), machine.n_cores()) == (gigabytes * GB, n_cores)


def test_a_system_without_proc(tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "ROOT", tmp_path)
    monkeypatch.delattr(os, "sched_getaffinity", raising=False)
    assert (machine.memory_bytes(), machine.n_cores()) == (psutil.virtual_memory().total, os.cpu_count())


#: Takes away what Windows lacks. Other packages see Linux, and so may still call CDLL(None).
LIKE_WINDOWS = """
import ctypes, os, signal, stat, sys
del os.sysconf, os.set_blocking, os.sched_getaffinity, os.fork, signal.pthread_kill
set_wakeup_fd, open_library = signal.set_wakeup_fd, ctypes.CDLL.__init__

def only_sockets(descriptor):
    assert stat.S_ISSOCK(os.fstat(descriptor).st_mode)
    return set_wakeup_fd(descriptor)

def only_named(self, name, *rest, **keywords):
    assert name or not sys._getframe(1).f_globals["__name__"].startswith("hail_strat")
    open_library(self, name, *rest, **keywords)

signal.set_wakeup_fd, ctypes.CDLL.__init__ = only_sockets, only_named
"""


def like_windows(code, *arguments, **variables):
    return subprocess.run(
        [sys.executable, "-W", "error::RuntimeWarning", "-c", LIKE_WINDOWS + code, *map(str, arguments)],
        env=os.environ | variables,
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )


def test_the_command_runs_without_posix_functions(tmp_path):
    hail_strat.simulate(out=tmp_path / "data", samples=60, variants=500)
    line = "pca", "--bfile", tmp_path / "data", "--out", tmp_path / "out", "--no-report"
    done = like_windows("from hail_strat.cli import run; run()", *line)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "out.eigenvec").exists()


def test_a_loop_compiles_without_posix_functions(tmp_path):
    code = "from hail_strat.kernels.tails import log_p_of; log_p_of([1.0])"
    done = like_windows(code, HAIL_STRAT_CACHE=str(tmp_path))
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("out", [None, "memory://bucket/out"], ids=["ended", "woken to unwind"])
def test_the_watchdog_acts_without_posix_functions(out):
    # A handler that does nothing stands for an interrupt that a compiler's callback has swallowed.
    code = f"""
import time
from hail_strat.cli.interrupts import Watchdog
watchdog = Watchdog()
watchdog.out = {out!r}
signal.signal(signal.SIGINT, lambda *_: None)
signal.raise_signal(signal.SIGINT)
try:
    for _ in range(3000):
        time.sleep(0.01)
except KeyboardInterrupt:
    sys.exit(7)
"""
    assert like_windows(code).returncode == (7 if out else 128 + signal.SIGINT)
