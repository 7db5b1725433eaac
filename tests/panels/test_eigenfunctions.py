from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from hail_strat.methods import laplacian
from hail_strat.methods.axes import principal_axes
from hail_strat.methods.laplacian.extension import similarities
from panels.panel_helpers import (
    ENGINE,
    common,
    explained,
    matrix_of,
    naive_laplacian,
    naive_x,
    populations,
    read_dosages,
)
from plink_adapter.errors import InputError

eigenfunctions = partial(laplacian.eigenfunctions, threads=ENGINE)


@pytest.fixture(scope="module")
def hgdp(public):
    return common(read_dosages(public("hgdp934")))


@pytest.mark.parametrize(("epsilon", "t"), [(1.1, 1.0), (0.96, 0.5), (0.92, 1.0), (1.3, 1.0)])
def test_matches_a_dense_solution(hgdp, epsilon, t):
    result = eigenfunctions(matrix_of(hgdp), k=10, epsilon=epsilon, t=t)
    values, vectors, n_components = naive_laplacian(hgdp, epsilon, t)
    assert result.converged
    assert result.components.max() + 1 == n_components
    assert_allclose(result.eigenvalues, values[:10], atol=1e-5)
    assert np.abs((result.vectors * vectors[:, :10]).sum(axis=0)).min() > 0.99999


@pytest.mark.parametrize("seed", range(12))
def test_matches_a_dense_solution_on_any_small_graph(seed):
    random = np.random.default_rng(seed)
    sizes = random.integers(1, 25, random.integers(2, 5)) + np.array(1)
    dosages, _ = populations(sizes, 300, 0.2, seed, missing=0.03)
    epsilon = random.uniform(0.9, 1.4)
    values, vectors, n_components = naive_laplacian(dosages, epsilon)
    result = eigenfunctions(matrix_of(dosages), k=20, epsilon=epsilon)
    assert result.components.max() + 1 == n_components
    assert_allclose(result.eigenvalues, values[:20], atol=1e-5)
    # Each axis lies among the twin's axes of its own eigenvalue.
    assert_allclose(values @ (vectors.T @ result.vectors) ** 2, values[:20], atol=1e-5)


def test_components_are_reported_and_are_not_axes():
    dosages, groups = populations([60, 40, 20], 2000, 0.2, seed=1)
    result = eigenfunctions(matrix_of(dosages), k=4, epsilon=0.97)
    assert_array_equal(result.components, groups)
    assert explained(np.eye(3)[groups], result.vectors) < 0.01


def test_a_graph_with_no_edge_names_the_closest_pair():
    with pytest.raises(InputError, match=r"--epsilon 0\.1 .* closest are at a distance of 0\.\d+"):
        eigenfunctions(matrix_of(populations([20, 20], 500, 0.05, seed=1)[0]), epsilon=0.1)


@pytest.mark.parametrize("n_populations", [1, 2, 3, 6])
def test_k_is_the_number_of_real_axes(n_populations):
    dosages, groups = populations([300 // n_populations] * n_populations, 5000, 0.03, seed=2)
    result = eigenfunctions(matrix_of(dosages))
    assert result.vectors.shape[1] == max(1, n_populations - 1)
    if n_populations > 1:
        assert explained(np.eye(n_populations)[groups], result.vectors) > 0.95


def test_the_reported_epsilon_repeats_the_run():
    x = matrix_of(populations([100, 100, 100], 3000, 0.03, seed=3)[0])
    chosen = eigenfunctions(x)
    assert_array_equal(eigenfunctions(x, k=2, epsilon=chosen.epsilon).vectors, chosen.vectors)


@pytest.mark.parametrize("n_rows", [3, 290, 597])
def test_similarities_match_float64(n_rows):
    dosages, _ = populations([300, 300], 5000, 0.05, seed=5, missing=0.02)
    order, x = np.random.default_rng(0).permutation(600), naive_x(dosages)
    rows, columns = order[:n_rows], order[n_rows:]
    assert_allclose(
        similarities(matrix_of(dosages), rows, columns), x[:, rows].T @ x[:, columns] / 10_000, atol=2e-5
    )


def test_landmarks_give_the_axes_of_the_whole_graph(hgdp):
    x = matrix_of(hgdp)
    whole = eigenfunctions(x, k=4, epsilon=1.3)
    part = eigenfunctions(x, k=4, epsilon=1.3, n_landmarks=300)
    assert part.n_landmarks == 300
    assert_allclose(np.linalg.norm(part.vectors, axis=0), 1)
    assert explained(whole.vectors, part.vectors) > 0.97


# A cut through the noise blurs a sparse sample's edges, which no scaling undoes.
@pytest.mark.parametrize(("epsilon", "slack"), [(1.0, 0.3), (1.3, 0.12)])
def test_samples_outside_the_fit_land_on_their_population(epsilon, slack):
    dosages, groups = populations([150, 150], 8000, 0.01, seed=4)
    outside = np.arange(300) % 5 == 0
    sparse = np.arange(300) % 10 == 0
    dosages[np.ix_(np.arange(8000) % 2 == 0, sparse)] = np.nan
    x = matrix_of(dosages, ~outside)
    scores = eigenfunctions(x, k=1, epsilon=epsilon, call_rates=np.where(sparse, 0.5, 1)).vectors[:, 0]

    def gap(among):
        return scores[among & (groups == 0)].mean() - scores[among & (groups == 1)].mean()

    assert gap(outside & ~sparse) / gap(~outside) == pytest.approx(1, abs=0.12)
    assert gap(sparse) / gap(~outside) == pytest.approx(1, abs=slack)


def test_outliers_move_the_eigenfunctions_less_than_the_principal_axes(public):
    dosages = common(read_dosages(public("hgdp942_ho")))
    human = np.isin(*(np.loadtxt(public(name) + ".fam", str)[:, 1] for name in ("hgdp942_ho", "hgdp934")))
    assert (~human).sum() == 8
    with_them, without = matrix_of(dosages), matrix_of(dosages[:, human])
    graph = [eigenfunctions(x, k=4).vectors for x in (without, with_them)]
    principal = [principal_axes(x, 4, solver="exact").vectors[:, :4] for x in (without, with_them)]
    assert explained(graph[0], graph[1][human]) > 0.98
    assert explained(principal[0], principal[1][human]) < 0.85
