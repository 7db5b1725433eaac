"""Least squares with weights that are not negative and sum to 1, for many points at once."""

import numpy as np

from hail_strat.kernels.native import Kernel

_nearest = Kernel(
    "mixtures.nearest",
    corners="float64[:, :]",
    points="float64[:, :]",
    ridge="float64",
    offsets="float64[:, :]",
    root="float64[:, :]",
    vectors="float64[:, :]",
    active="int64[:]",
    out="float32[:, :]",
)


def nearest_mixtures(corners: np.ndarray, points: np.ndarray, ridge: float) -> np.ndarray:
    """For each point the weights q that minimise ``|q @ corners - point|^2 + ridge |q|^2``.

    ``corners`` is (n_corners, k) and ``points`` (n_points, k); the result is float32 (n_points, n_corners).
    A positive ``ridge`` makes it unique, however many the corners are.
    """
    n, k = corners.shape
    corners, points = (np.ascontiguousarray(each, np.float64) for each in (corners, points))
    scratch = np.empty_like(corners), np.empty((n, n)), np.empty((3, max(n, k))), np.empty(n, np.int64)
    out = np.zeros((len(points), n), np.float32)
    _nearest(corners, points, ridge, *scratch, out)
    return out
