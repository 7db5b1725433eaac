"""The engine of one machine: threads over kernels that release the GIL."""

import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from hail_strat.support import blas, progress
from plink_adapter.frozen import frozen
from plink_adapter.pools import in_order


class ThreadEngine:
    """Within ``with``, BLAS is kept to one thread; on leaving, the engine's own threads end."""

    name = "threads"
    shares_memory = True
    shared_folder: str | None = None

    def __init__(self, n_threads: int) -> None:
        self.n_threads = n_threads
        self._pool = ThreadPoolExecutor(n_threads, thread_name_prefix="hail-strat")
        self._blas_limit = contextlib.ExitStack()

    def __enter__(self) -> "ThreadEngine":
        self._blas_limit.enter_context(blas.one_thread())
        # Once glibc has freed so large a block, it reuses smaller ones rather than fetch new pages for each.
        np.empty(16 << 20, np.uint8)
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        with self._blas_limit:
            # Ctrl-C does not wait for the tasks that have started.
            self._pool.shutdown(wait=not isinstance(error, KeyboardInterrupt), cancel_futures=True)

    def scatter(self, items: Sequence[Any], load: Callable[[Any], Any] | None = None) -> "ThreadDataset":
        return ThreadDataset(self, items, load)

    def stream(
        self, function: Callable[[Any], Any], items: Sequence[Any], result_bytes: int = 0
    ) -> Iterator[Any]:
        """Results in order. Few tasks are queued at a time, which bounds their memory."""

        def task(item: Any) -> Any:
            blas.limit_in_worker()
            return function(item)

        blas.limit_loaded()
        results = in_order(task, items, self._pool, self.n_threads + 1)
        with contextlib.closing(results), progress.bar(len(items)) as count_one:
            for result in results:
                yield result
                count_one()

    def map(self, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        """The threads take the items themselves, so that they never wait for this one to hand them out."""
        blas.limit_loaded()
        with progress.bar(len(items)) as count_one:
            work = _SharedWork(function, items, count_one)
            try:
                for thread in [self._pool.submit(work.run) for _ in range(min(self.n_threads, len(items)))]:
                    thread.result()
            finally:
                work.is_over = True
        if work.errors:
            raise work.errors[min(work.errors)]
        return work.results


class _SharedWork:
    """Items are taken in order, so the first that fails is the same with any number of threads."""

    def __init__(
        self, function: Callable[[Any], Any], items: Sequence[Any], count_one: Callable[[], object]
    ) -> None:
        self._function, self._count_one = function, count_one
        self._left, self._lock = enumerate(items), threading.Lock()
        self.results: list[Any] = [None] * len(items)
        self.errors: dict[int, BaseException] = {}
        self.is_over = False

    def run(self) -> None:
        blas.limit_in_worker()
        while (taken := self._take()) is not None:
            index, item = taken
            try:
                self.results[index] = self._function(item)
            except BaseException as error:
                self.errors[index], self.is_over = error, True
            with self._lock:
                self._count_one()

    def _take(self) -> tuple[int, Any] | None:
        with self._lock:
            return None if self.is_over else next(self._left, None)


@frozen
class ThreadDataset:
    engine: ThreadEngine
    items: Sequence[Any]
    load: Callable[[Any], Any] | None

    def map(self, function: Callable[[Any], Any]) -> list[Any]:
        return self.engine.map(lambda item: function(self._loaded(item)), self.items)

    def sum_and_list(self, function: Callable[[Any], tuple[np.ndarray, Any]]) -> tuple[np.ndarray, list[Any]]:
        halves = _SumOfHalves(len(self.items))

        def task(index: int) -> Any:
            array, other = function(self._loaded(self.items[index]))
            halves.add(index, array)
            return other

        listed = self.engine.map(task, range(len(self.items)))
        return halves.total, listed

    def cached(self) -> contextlib.AbstractContextManager["ThreadDataset"]:
        # A cohort is mapped, or copied into memory as a whole when there is room.
        return contextlib.nullcontext(self)

    def _loaded(self, item: Any) -> Any:
        return item if self.load is None else self.load(item)


class _SumOfHalves:
    """Adds ``count`` arrays that come in any order. Whichever thread completes two halves adds them."""

    total: np.ndarray

    def __init__(self, count: int) -> None:
        self._count, self._lock = count, threading.Lock()
        #: The half that came first, by the range of which it is a half.
        self._waiting: dict[range, np.ndarray] = {}

    def add(self, index: int, array: np.ndarray) -> None:
        for whole in reversed(list(self._ranges_around(index))):
            with self._lock:
                if (other := self._waiting.pop(whole, None)) is None:
                    self._waiting[whole] = array
                    return
            array += other
        self.total = array

    def _ranges_around(self, index: int) -> Iterator[range]:
        whole = range(self._count)
        while len(whole) > 1:
            yield whole
            first, second = whole[: len(whole) // 2], whole[len(whole) // 2 :]
            whole = first if index in first else second
