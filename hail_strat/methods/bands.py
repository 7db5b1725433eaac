"""Work on a dense matrix of samples, a band of rows to a thread."""

from collections.abc import Callable

import numpy as np

from hail_strat.genotypes.engine import Engine

#: A band stays in the cache from one step to the next. Its size is fixed, so the threads change no digit.
BAND_ENTRIES = 1 << 18


def map_bands(
    threads: Engine, task: Callable[[slice], tuple[np.ndarray, ...]], n_rows: int, row_length: int
) -> list[np.ndarray]:
    """Each array that ``task`` gives for a band's rows, joined. ``threads`` must be this machine's."""
    step = max(1, BAND_ENTRIES // row_length)
    bands = [slice(start, start + step) for start in range(0, max(n_rows, 1), step)]
    return [np.concatenate(parts) for parts in zip(*threads.scatter(bands).map(task), strict=True)]


def times(threads: Engine, matrix: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """In wider bands, since each entry is read once."""
    n_rows, n_columns = matrix.shape
    return map_bands(threads, lambda rows: (matrix[rows] @ vectors,), n_rows, -(-n_columns // 4))[0]
