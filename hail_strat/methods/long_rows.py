"""Products of a few long vectors, one a row, which threads share in strips of samples."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hail_strat.genotypes.engine import Engine
from plink_adapter.frozen import frozen

#: Strips depend on the length alone, so that threads change no digit.
MAX_STRIP = 8192


@frozen
class LongRows:
    """``threads`` must share our memory. Without them, the strips take turns."""

    threads: Engine | None = None

    def overlaps(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """``left @ right.T``, as float64."""
        parts = self._map(lambda strip: left[:, strip] @ right[:, strip].T, left.shape[1])
        return np.asarray(np.sum(parts, axis=0, dtype=np.float64))

    def exact_squares(self, rows: np.ndarray) -> np.ndarray:
        """``rows @ rows.T`` in float64 throughout, for rows that may be nearly dependent."""

        def square(strip: slice) -> np.ndarray:
            exact = rows[:, strip].astype(np.float64)
            return exact @ exact.T

        return np.asarray(np.sum(self._map(square, rows.shape[1]), axis=0))

    def mix(self, weights: np.ndarray, rows: np.ndarray, start: np.ndarray | None = None) -> np.ndarray:
        """``weights @ rows``, added to any ``start``, in the type of ``rows``."""
        weights, mixed = weights.astype(rows.dtype), np.empty((len(weights), rows.shape[1]), rows.dtype)

        def fill(strip: slice) -> None:
            np.matmul(weights, rows[:, strip], out=mixed[:, strip])
            if start is not None:
                mixed[:, strip] += start[:, strip]

        self._map(fill, rows.shape[1])
        return mixed

    def _map(self, function: Callable[[slice], Any], length: int) -> list[Any]:
        n_strips = -(-length // MAX_STRIP)
        strips = [slice(length * i // n_strips, length * (i + 1) // n_strips) for i in range(n_strips)]
        if self.threads is None or n_strips == 1:
            return list(map(function, strips))
        return self.threads.scatter(strips).map(function)
