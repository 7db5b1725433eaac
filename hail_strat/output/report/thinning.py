"""Chooses the points to draw, in linear time."""

import numpy as np


def largest(values: np.ndarray, n: int) -> np.ndarray:
    """Indices of the ``n`` largest values, largest first. There must be no NaN."""
    chosen = np.argpartition(values, -n)[-n:] if len(values) > n else np.arange(len(values))
    return chosen[np.argsort(-values[chosen], kind="stable")]


def evenly_spaced(items: np.ndarray, n: int) -> np.ndarray:
    """Up to ``n`` of them, with the first and the last."""
    return np.asarray(items[np.linspace(0, len(items) - 1, min(len(items), n)).astype(int)])


def _bins(values: np.ndarray, n_bins: int) -> np.ndarray:
    """Which of ``n_bins`` equal parts of their range the values lie in."""
    least = values.min()
    scale = (n_bins - 0.001) / (float(values.max() - least) or 1.0)
    return ((values - least) * scale).astype(np.intp)


def one_per_cell(x: np.ndarray, y: np.ndarray, n_columns: int, n_rows: int) -> np.ndarray:
    """With cells no larger than a marker, these points cover what all would: a lone point always stays."""
    owners = np.full(n_columns * n_rows, -1)
    owners[_bins(x, n_columns) * n_rows + _bins(y, n_rows)] = np.arange(len(x))
    return owners[owners >= 0]


def ranks_to_draw(n: int, n_leading: int, n_others: int) -> np.ndarray:
    """From 1: all the leading ranks, then ranks that are evenly spaced on a log scale."""
    leading = np.arange(1, min(n, n_leading) + 1)
    if n <= n_leading:
        return leading
    others = np.rint(np.geomspace(n_leading + 1, n, n_others)).astype(np.intp)
    return np.concatenate([leading, others[np.diff(others, prepend=0) > 0]])
