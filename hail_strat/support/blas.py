"""Keeps BLAS to one thread while any run is under way: its idle threads spin, and would slow ours.

Most builds of BLAS have one limit for the process, which is put back when the last run ends. Others (MKL,
and OpenBLAS on OpenMP) have one for each thread, which is put back when that thread's run ends.
"""

import contextlib
import functools
import sys
import threading
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from threadpoolctl import LibController, ThreadpoolController

_lock = threading.Lock()
#: How many runs each thread has under way.
_runs: Counter[threading.Thread] = Counter()
#: The libraries that were limited and their earlier limits, by thread; under None, those of the process.
_earlier: dict[threading.Thread | None, list[tuple[LibController, int]]] = {}
_libraries: list[LibController] = []


@contextlib.contextmanager
def one_thread() -> Iterator[None]:
    """Several threads may be within this at once, and may leave it in any order."""
    thread = threading.current_thread()
    with _lock:
        _runs[thread] += 1
    try:
        limit_loaded()
        yield
    finally:
        with _lock:
            _runs[thread] -= 1
            if _runs[thread] == 0:
                del _runs[thread]
                _restore(thread)
            if not _runs:
                _restore(None)
                _earlier.clear()


def limit_loaded() -> None:
    """Extend the limit to libraries that were loaded since the run began, such as SciPy's own BLAS.

    ``ThreadEngine`` does so before each pass. Call it after an import whose library is used before the next
    pass. Outside a run it does nothing.
    """
    with _lock:
        if _runs:
            _libraries[:] = _find_libraries(len(sys.modules))
            _limit()


def limit_in_worker() -> None:
    """Apply the limit in the calling thread too, for good: a worker ends with its run."""
    with _lock:
        if _runs:
            _limit()


@functools.lru_cache(maxsize=1)
def _find_libraries(n_modules: int) -> list[LibController]:
    """The search takes milliseconds, so it is repeated only after an import, which changes ``n_modules``."""
    libraries: list[LibController] = ThreadpoolController().select(user_api="blas").lib_controllers
    return libraries


def _limit() -> None:
    for library in _libraries:
        if (n_threads := library.num_threads or 1) > 1:
            _set_limit(library, 1)
            owner = None if _limit_in_new_thread(library) == 1 else threading.current_thread()
            _earlier.setdefault(owner, []).append((library, n_threads))


def _restore(owner: threading.Thread | None) -> None:
    for library, n_threads in reversed(_earlier.pop(owner, [])):
        _set_limit(library, n_threads)


def _limit_in_new_thread(library: LibController) -> int:
    with ThreadPoolExecutor(1) as other:
        return other.submit(lambda: library.num_threads).result()


def _set_limit(library: LibController, n_threads: int) -> None:
    library.set_num_threads(n_threads)
    # Recent threadpoolctl ignores all threads but the one that set OpenBLAS's limit, until that one lets go.
    if hasattr(library, "clear_controlling_thread"):
        library.clear_controlling_thread()
