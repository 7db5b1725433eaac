"""What an engine must do. ``threads`` and ``spark`` implement it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

import numpy as np


class Dataset(Protocol):
    """Items spread over an engine's workers. Functions and items must be picklable with cloudpickle."""

    def map(self, function: Callable[[Any], Any]) -> list[Any]:
        """The result for each item, in order."""

    def sum_and_list(self, function: Callable[[Any], tuple[np.ndarray, Any]]) -> tuple[np.ndarray, list[Any]]:
        """In one pass, the sum of the first of each pair of results, and the `map` of the second.

        The sum is that of the first half plus that of the second, so engines agree to the last digit. It has
        the arrays' type, and may overwrite them.
        """

    def cached(self) -> AbstractContextManager["Dataset"]:
        """The same items, kept by the workers for many passes."""


class Engine(Protocol):
    #: For the summary.
    name: str
    #: Whether a task can write to the caller's arrays.
    shares_memory: bool
    #: Where the workers can leave what outlasts the run. None where there is no need, and after the run.
    shared_folder: str | None

    def scatter(self, items: Sequence[Any], load: Callable[[Any], Any] | None = None) -> Dataset:
        """A dataset of ``load(item)``, which runs on the workers, or of the items themselves.

        Items that have ``n_bytes``, the size of what they read, are shared out among tasks by that.
        """

    def stream(
        self, function: Callable[[Any], Any], items: Sequence[Any], result_bytes: int
    ) -> Iterator[Any]:
        """The result for each item, in order, without holding them all. Each takes up to ``result_bytes``."""
