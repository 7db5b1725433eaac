"""The engine of a cluster: one Spark job a pass, in as many tasks as its data fills."""

import contextlib
import hashlib
import pickle
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from hail_strat.genotypes import spark_tasks as tasks
from hail_strat.genotypes.spark_context import open_context
from plink_adapter.errors import InputError, TransientError
from plink_adapter.frozen import frozen

#: Bounds the work that is lost with a worker.
MAX_ITEMS_PER_TASK = 64
#: A task reads about this much at most, so a cluster that grows on demand sees how much there is to do.
TASK_BYTES = 128 << 20
#: The most partial sums that the driver, or a task, adds. A power of two.
FAN_IN = 8
#: An array of this size is broadcast by itself, once for all the tasks and consecutive passes that use it.
BROADCAST_BYTES = 1 << 20
#: The results of one job of a stream.
STREAMED_BYTES = 64 << 20
#: How Spark says that it cannot run Python on a worker.
_NO_PYTHON = ("Cannot run program", "PYTHON_VERSION_MISMATCH")


@contextlib.contextmanager
def spark_engine(master: str | None, shared_folder: str | None = None) -> Iterator["SparkEngine"]:
    """An engine on the running SparkContext, or on a new one at ``master`` that is stopped on leaving."""
    with open_context(master) as context, contextlib.closing(SparkEngine(context, shared_folder)) as engine:
        yield engine


class SparkEngine:
    name = "spark"
    shares_memory = False

    def __init__(self, context: Any, shared_folder: str | None = None) -> None:
        self._context, self.shared_folder = context, shared_folder
        #: The large arrays of the last pass's function, and those of all items, which Spark may load again.
        self._of_function: tasks.Broadcasts = {}
        self._of_items: tasks.Broadcasts = {}

    def scatter(self, items: Sequence[Any], load: Callable[[Any], Any] | None = None) -> "SparkDataset":
        shares = split_in_halves(list(items), self._context.defaultParallelism)
        parcels = [self._parcel((load, share), self._of_items) for share in shares]
        loader = partial(tasks.load_items, dict(self._of_items))
        loaded = self._context.parallelize(parcels, len(shares)).mapPartitions(loader)
        return SparkDataset(self, loaded, [len(share) for share in shares])

    def stream(
        self, function: Callable[[Any], Any], items: Sequence[Any], result_bytes: int
    ) -> Iterator[Any]:
        """One job for as many items as the driver can take the results of, and at least one a core."""
        step = max(self._context.defaultParallelism, STREAMED_BYTES // max(result_bytes, 1))
        for start in range(0, len(items), step):
            yield from self.scatter(items[start : start + step]).map(function)

    def opener(self, function: Callable[[Any], Any]) -> tasks.Opener:
        """``function`` ready to send. Broadcasts that it does not share with the last one are released."""
        parcel = self._parcel(function, self._of_function)
        for digest in self._of_function.keys() - set(parcel.digests):
            self._of_function.pop(digest).destroy()
        return partial(parcel.open, dict(self._of_function))

    def close(self) -> None:
        self.shared_folder = None
        for broadcast in (*self._of_function.values(), *self._of_items.values()):
            broadcast.destroy()

    def _parcel(self, content: Any, broadcasts: tasks.Broadcasts) -> tasks.Parcel:
        """Adds to ``broadcasts`` the large arrays that are not among them yet."""
        from pyspark import cloudpickle

        digests: list[bytes] = []

        def is_small(buffer: pickle.PickleBuffer) -> bool:
            if (array := buffer.raw()).nbytes < BROADCAST_BYTES:
                return True
            digests.append(digest := hashlib.sha256(array).digest())
            if digest not in broadcasts:
                broadcasts[digest] = self._context.broadcast(array.tobytes())
            return False

        return tasks.Parcel(cloudpickle.dumps(content, protocol=5, buffer_callback=is_small), digests)


@frozen
class SparkDataset:
    engine: SparkEngine
    rdd: Any
    #: The number of items in each partition.
    counts: list[int]

    def map(self, function: Callable[[Any], Any]) -> list[Any]:
        results = self.rdd.mapPartitions(partial(tasks.map_items, self.engine.opener(function)))
        return [tasks.accepted(result) for result in _collect(results)]

    def sum_and_list(self, function: Callable[[Any], tuple[np.ndarray, Any]]) -> tuple[np.ndarray, list[Any]]:
        partials = self.rdd.mapPartitionsWithIndex(
            partial(tasks.sum_items, self.engine.opener(function), self.counts)
        )
        while (count := partials.getNumPartitions()) > FAN_IN:
            groups = partials.keyBy(lambda pair: pair[0] // FAN_IN).partitionBy(count // FAN_IN, int).values()
            partials = groups.mapPartitionsWithIndex(
                lambda index, pairs: [(index, tasks.sum_partials(pairs))]
            )
        total, listed = tasks.accepted(tasks.sum_partials(_collect(partials)))
        return total, listed

    @contextlib.contextmanager
    def cached(self) -> Iterator["SparkDataset"]:
        from pyspark import StorageLevel

        held = self.rdd.mapPartitions(iter).persist(StorageLevel.MEMORY_AND_DISK)
        try:
            yield replace(self, rdd=held)
        finally:
            held.unpersist()


def split_in_halves(items: list[Any], n_cores: int) -> list[list[Any]]:
    """A power of two of shares, cut where `tree_sum` cuts, so that a sum is the same on any cluster."""
    # On other numbers of cores, two or more waves of tasks leave fewer of them idle.
    wanted = max(n_cores if n_cores.bit_count() == 1 else 2 * n_cores, len(items) / MAX_ITEMS_PER_TASK)
    wanted = max(wanted, sum(getattr(item, "n_bytes", 0) for item in items) / TASK_BYTES)
    shares = [items]
    while len(shares) < wanted and 2 * len(shares) <= len(items):
        shares = [half for share in shares for half in (share[: len(share) // 2], share[len(share) // 2 :])]
    return shares


def _collect(rdd: Any) -> list[Any]:
    try:
        results: list[Any] = rdd.collect()
    # Py4J's error, or Hail's where Hail is running.
    except Exception as error:
        if any(sign in str(error) for sign in _NO_PYTHON):
            raise InputError(
                f"Spark's workers cannot run {rdd.context.pythonExec} as Python {rdd.context.pythonVer}, the "
                "driver's version. Set PYSPARK_PYTHON to such a Python, with numpy and numba."
            ) from None
        if "spark.driver.maxResultSize" in str(error):
            raise InputError(
                "The results of one pass exceed spark.driver.maxResultSize. Raise it, with "
                "spark.driver.memory, or test fewer phenotypes at a time."
            ) from None
        if failure := re.search(rf"\b{TransientError.__name__}: (.*)", str(error)):
            raise TransientError(f"A task failed as often as Spark tries one. {failure[1]}") from None
        raise
    return results
