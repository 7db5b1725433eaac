"""Refuses to run in a forked process in which Polars would hang.

Polars starts its threads on first use, by us or by the user's own code. A process that is forked after
that inherits Polars' record of those threads but not the threads, and waits for them for ever.
"""

import contextlib
import functools
import os
import re
import sys
import threading
from pathlib import Path

from plink_adapter.errors import InputError

#: Where its threads exist and are idle, Polars answers within a millisecond.
ANSWER_SECONDS = 0.5
THREAD_LIST = Path("/proc/self/task")

_IMPORTING_PROCESS = os.getpid()


def check_not_forked() -> None:
    """Raise `InputError` if this process was forked after its parent had used Polars."""
    if "polars" in sys.modules and _polars_hangs(os.getpid()):
        raise InputError(
            "This process was forked after its parent had used Polars, directly or through hail_strat, and "
            "Polars would hang here. Start the workers afresh, with "
            'multiprocessing.get_context("spawn").Pool() or get_context("forkserver").Pool(), or create the '
            "pool before the first use of Polars."
        )


@functools.cache
def _polars_hangs(process_id: int) -> bool:
    """Tried once in each process, because the fork may have come before this module was imported."""
    import polars as pl

    # This starts Polars' threads unless it believes that they exist.
    pl.thread_pool_size()
    # Lazy, since a pool of one thread is spared small eager work.
    trial = threading.Thread(target=pl.LazyFrame({"a": [2, 1]}).sort("a").collect, daemon=True)
    trial.start()
    trial.join(ANSWER_SECONDS)
    # No answer may also mean that the threads are busy.
    return trial.is_alive() and _may_lack_polars_threads(process_id)


def _may_lack_polars_threads(process_id: int) -> bool:
    if not THREAD_LIST.is_dir():
        return process_id != _IMPORTING_PROCESS
    worker_name = re.compile(rb"(polars|rayon)-\d+\n")
    for thread in THREAD_LIST.iterdir():
        # A thread may end while the list is read.
        with contextlib.suppress(OSError):
            if worker_name.fullmatch((thread / "comm").read_bytes()):
                return False
    return True
