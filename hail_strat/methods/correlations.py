"""How much of one column's variance another explains."""

import numpy as np


def squared_correlations(values: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Of ``values``, which must vary, with each column; 0 for one that does not."""
    # NumPy sums along rows several times as fast as down a few columns.
    values, rows = (values - values.mean()) / np.ptp(values), np.array(columns.T, float, order="C")
    rows -= rows.mean(axis=1, keepdims=True)
    squares = np.maximum(np.einsum("ij,ij->i", rows, rows), 1e-300)
    shares: np.ndarray = (rows @ values) ** 2 / (values @ values * squares)
    return shares
