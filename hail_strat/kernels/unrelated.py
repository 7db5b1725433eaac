"""The greedy choice of samples of whom no two are related."""

import numpy as np

from hail_strat.kernels.native import Kernel

_choose = Kernel(
    "unrelated.choose",
    starts="int64[:]",
    relatives="int64[:]",
    keys="int64[:]",
    tree="int64[:]",
    keepers="int64[:]",
)


def relatives_of_each(pairs: np.ndarray, n_samples: int) -> tuple[np.ndarray, np.ndarray]:
    """``starts`` and ``relatives``: sample s is paired with ``relatives[starts[s] : starts[s + 1]]``."""
    first, second = pairs.T.astype(np.int64)
    links = np.sort(np.concatenate([first << 32 | second, second << 32 | first])[np.tile(first != second, 2)])
    links = links[np.diff(links, prepend=-1) > 0]
    return np.searchsorted(links, np.arange(n_samples + 1) << 32), links & 0xFFFFFFFF


def keepers_of(pairs: np.ndarray, rank: np.ndarray) -> np.ndarray:
    """For each sample, the relative for whose sake it goes, or -1 if it stays.

    Samples are kept by lowest ``rank``, then by fewest undecided relatives, then in order.
    """
    n_samples = len(rank)
    starts, relatives = relatives_of_each(pairs, n_samples)
    n_relatives = np.diff(starts)
    keys = (rank * (n_relatives.max() + 1) + n_relatives) * n_samples + np.arange(n_samples)
    keepers = np.full(n_samples, -1)
    _choose(starts, relatives, keys, np.empty(2 * n_samples, np.int64), keepers)
    return keepers
