"""The engine of one machine: threads over kernels that release the GIL."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np

from hail_strat.genotypes.engine import sum_in_order
from hail_strat.support import blas, progress
from plink_adapter.pools import in_order


class ThreadEngine:
    """Within ``with``, BLAS is kept to one thread; on leaving, the engine's own threads end."""

    name = "threads"
    shared_folder: str | None = None

    def __init__(self, n_threads: int) -> None:
        self.n_threads = n_threads
        self._pool = ThreadPoolExecutor(n_threads, thread_name_prefix="hail-strat")
        self._blas_limit = contextlib.ExitStack()

    def __enter__(self) -> "ThreadEngine":
        self._blas_limit.enter_context(blas.one_thread())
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
        """Results in order. Few tasks are queued at a time, which bounds memory and the wait at Ctrl-C."""

        def task(item: Any) -> Any:
            blas.limit_in_worker()
            return function(item)

        blas.limit_loaded()
        yield from in_order(task, progress.track(items, len(items)), self._pool, self.n_threads + 1)


@dataclass(frozen=True)
class ThreadDataset:
    engine: ThreadEngine
    items: Sequence[Any]
    load: Callable[[Any], Any] | None

    def map(self, function: Callable[[Any], Any]) -> list[Any]:
        return list(self._results(function))

    def sum(self, function: Callable[[Any], np.ndarray]) -> np.ndarray:
        return sum_in_order(self._results(function))

    def sum_and_list(self, function: Callable[[Any], tuple[np.ndarray, Any]]) -> tuple[np.ndarray, list[Any]]:
        listed = []

        def arrays() -> Iterator[np.ndarray]:
            for array, other in self._results(function):
                listed.append(other)
                yield array

        return sum_in_order(arrays()), listed

    def cached(self) -> contextlib.AbstractContextManager["ThreadDataset"]:
        # A cohort is mapped, or copied into memory as a whole when there is room.
        return contextlib.nullcontext(self)

    def _results(self, function: Callable[[Any], Any]) -> Iterator[Any]:
        load = self.load
        return self.engine.stream(function if load is None else lambda item: function(load(item)), self.items)
