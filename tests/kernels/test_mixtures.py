"""Least squares on the simplex, against SciPy's non-negative least squares."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import nnls

from hail_strat.kernels.mixtures import nearest_mixtures


def naive_mixture(corners, point, ridge):
    """The sum is held at 1 by a heavy row."""
    n, heavy = len(corners), 1e6
    matrix = np.vstack([np.full(n, heavy), corners.T, ridge**0.5 * np.eye(n)])
    return nnls(matrix, np.r_[heavy, point, np.zeros(n)], maxiter=100 * n)[0]


@pytest.mark.parametrize(("n_corners", "k"), [(1, 3), (2, 1), (4, 10), (26, 10), (26, 2), (70, 20)])
def test_weights_match_one_fit_per_point(n_corners, k):
    random = np.random.default_rng(n_corners + k)
    corners = random.normal(size=(n_corners, k)) * np.geomspace(30, 1, k)
    inside = random.dirichlet(np.full(n_corners, 0.2), 40) @ corners
    points = np.vstack([corners, inside, inside + random.normal(size=inside.shape), 5 * inside])
    weights = nearest_mixtures(corners, points, 0.01)
    assert_allclose(weights, [naive_mixture(corners, point, 0.01) for point in points], atol=1e-4)
    assert_allclose(weights.sum(axis=1), 1, atol=1e-6)
    assert (weights >= 0).all()


def test_corners_that_coincide_share_their_weight():
    weights = nearest_mixtures(np.array([[0.0], [0.0], [100.0]]), np.array([[20.0]]), 0.01)
    assert_allclose(weights, [[0.4, 0.4, 0.2]], atol=1e-4)
