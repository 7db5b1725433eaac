"""What runs on Spark's workers. It imports the standard library alone, so that it can say what they lack."""

import importlib.util
import pickle
import sys
import zipimport
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from plink_adapter.errors import InputError, TransientError

NEEDED = ("numpy", "numba", "llvmlite")
#: By the digest of their content.
Broadcasts = dict[bytes, Any]
#: Unpickles a task's function, which may need what the worker lacks.
Opener = Callable[[], Callable[[Any], Any]]
#: An array to add up, and a list to join.
Summed = tuple[Any, list[Any]]


@dataclass(frozen=True)
class Refusal:
    """An `InputError` as a value. If it were raised, Spark would retry the task and log its stack."""

    message: str


@dataclass(frozen=True)
class Parcel:
    """A pickled object without its large arrays, which are broadcast under these ``digests``."""

    pickled: bytes
    digests: list[bytes]

    def open(self, broadcasts: Broadcasts) -> Any:
        return pickle.loads(self.pickled, buffers=[broadcasts[digest].value for digest in self.digests])


def tree_sum(results: Iterator[Summed], count: int) -> Summed:
    """The sum of the next ``count`` results: that of the first half plus that of the second."""
    if count == 1:
        return next(results)
    (first, listed), (second, more) = tree_sum(results, count // 2), tree_sum(results, count - count // 2)
    return first + second, listed + more


def load_items(broadcasts: Broadcasts, shares: Iterable[Parcel]) -> Iterator[Any]:
    """The items of a partition. Its one element holds a loader with that partition's items."""

    def items() -> Iterator[Any]:
        if absent := [name for name in NEEDED if importlib.util.find_spec(name) is None]:
            raise ImportError(f"it has no {', '.join(absent)}")
        for share in shares:
            load, listed = share.open(broadcasts)
            yield from listed if load is None else map(load, listed)

    return _guarded(items)


def map_items(opener: Opener, items: Iterable[Any]) -> Iterator[Any]:
    return _guarded(lambda: _results(opener, items))


def sum_items(opener: Opener, counts: list[int], index: int, items: Iterable[Any]) -> Iterator[Any]:
    """The partition's index, with the `Summed` of its items."""

    def total() -> Iterator[Any]:
        results = _results(opener, items)
        yield tree_sum(((array, [other]) for array, other in results), counts[index])
        # Spark reuses a Python worker only if it has read its input to the end.
        yield from results

    return ((index, outcome) for outcome in _guarded(total))


def sum_partials(partials: Iterable[tuple[int, Any]]) -> Any:
    """The sum of numbered partial sums, whatever order they arrived in; or a `Refusal` among them."""
    ordered = [partial for _, partial in sorted(partials, key=lambda pair: pair[0])]
    refusals = [partial for partial in ordered if isinstance(partial, Refusal)]
    return refusals[0] if refusals else tree_sum(iter(ordered), len(ordered))


def accepted(outcome: Any) -> Any:
    if isinstance(outcome, Refusal):
        raise InputError(outcome.message)
    return outcome


def _results(opener: Opener, items: Iterable[Any]) -> Iterator[Any]:
    function = None
    for item in map(accepted, items):
        function = function or opener()
        yield function(item)


def _guarded(work: Callable[[], Iterator[Any]]) -> Iterator[Any]:
    try:
        yield from work()
    except TransientError:
        # Spark tries a task again only if it raises.
        raise
    except InputError as error:
        yield Refusal(str(error))
    except ImportError as error:
        yield Refusal(
            f"The Python of Spark's workers, {sys.executable}, cannot run this job: {error}. Install "
            "numpy and numba there, or set PYSPARK_PYTHON to a Python that has them."
        )
    finally:
        _forget_zip_importers()


def _forget_zip_importers() -> None:
    """Spark has each of them read its archive again before every task, which is most of a short pass.

    Python makes them anew when an import needs them.
    """
    for path, finder in list(sys.path_importer_cache.items()):
        if isinstance(finder, zipimport.zipimporter):
            del sys.path_importer_cache[path]
