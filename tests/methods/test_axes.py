"""Both solvers against a float64 eigendecomposition, and the Tracy-Widom test."""

import functools
import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, special

import hail_strat
import naive
from cohorts import as_genotypes, populations, random_dosages, write_fileset
from hail_strat.genotypes.threads import ThreadEngine
from hail_strat.methods import eigen
from hail_strat.methods.axes import NOISE_TOLERANCE, _is_accurate, principal_axes
from hail_strat.methods.standardized import Standardized
from hail_strat.methods.tracy_widom import CRITICAL, HIGHEST, Spectrum, log_tail

DESIGNS = {
    "ten real axes": (6000, [75] * 12, 0.02),
    "two real axes": (9000, [300] * 3, 0.01),
    "weak, distinct axes": (9000, [300, 250, 200, 150], [0.001, 0.002, 0.003, 0.005]),
    "more samples than variants": (300, [500, 400], 0.1),
    "a rank under the block width": (12, [300, 300], 0.1),
}


@functools.cache
def cohort(design):
    random = np.random.default_rng(len(design))
    dosages = populations(random, *DESIGNS[design])[0].astype(float)
    dosages[random.random(dosages.shape) < 0.02] = np.nan
    return Standardized.of(as_genotypes(dosages)), *naive.eigenpairs(dosages)


def exact_spectrum(matrix, values, k):
    return Spectrum(
        values[:k], min(matrix.n_samples - 1, matrix.n_used), values.sum(), (values[k:] ** 2).sum()
    )


def assert_accurate(axes, matrix, values, vectors, k=10):
    """The stated accuracy. Runs of eigenvalues within 5% of each other are compared as subspaces."""
    assert axes.converged
    n_significant = exact_spectrum(matrix, values, k).n_significant()
    assert n_significant > 0
    is_distinct = values[:n_significant] > 1.12 * values[min(15, len(values) - 1)]
    assert is_distinct.any()
    assert_allclose(
        axes.spectrum.values[:n_significant][is_distinct], values[:n_significant][is_distinct], rtol=1e-4
    )
    assert_allclose(axes.spectrum.values[:k], values[:k], rtol=1e-2)
    breaks = [0, *(np.flatnonzero(values[1:] < values[:-1] / 1.05) + 1), len(values)]
    for start, stop in itertools.pairwise(breaks):
        if start < k:
            # A run may go on past the k-th axis. Our axes must still lie within it.
            angles = linalg.subspace_angles(axes.vectors[:, start : min(stop, k)], vectors[:, start:stop])
            assert np.cos(angles).min() >= 0.99999
    leading = axes.vectors[:, :k]
    assert_allclose(leading.T @ leading, np.eye(k), atol=1e-5)
    assert_allclose(leading.sum(axis=0), 0, atol=1e-9)
    assert (leading.max(axis=0) >= -leading.min(axis=0)).all()


@pytest.mark.parametrize("solver", ["exact", "iterative"])
@pytest.mark.parametrize("design", DESIGNS)
def test_solvers_meet_the_stated_accuracy(design, solver):
    matrix, values, vectors = cohort(design)
    assert_accurate(principal_axes(matrix, 10, solver=solver), matrix, values, vectors)


@pytest.mark.parametrize("name", ["kg2504", "hgdp942_ho", "kg_eur_chr2"])
def test_the_iterative_solver_on_real_spectra(public, name):
    dosages = naive.read_dosages(public(name))[:12000, :1200]
    matrix = Standardized.of(as_genotypes(dosages))
    assert_accurate(principal_axes(matrix, 10, solver="iterative"), matrix, *naive.eigenpairs(dosages))


@pytest.mark.parametrize("n_samples", [800, 2400, 40_000])
def test_private_variants_leave_the_axes_their_accuracy(n_samples):
    random = np.random.default_rng(0)
    private = np.zeros((120, n_samples))
    for sample, rows in enumerate(np.split(private, [50, 80, 100, 113])):
        rows[:, 100 * sample] = 1
    dosages = np.vstack(
        [populations(random, 200, [5 * n_samples // 8, 3 * n_samples // 8], 0.05)[0], private]
    )
    x = naive.standardize(dosages)
    values, loadings = (part[..., :-7:-1] for part in np.linalg.eigh(x @ x.T))
    axes = principal_axes(Standardized.of(as_genotypes(dosages)), 6, solver="iterative")
    assert_allclose(axes.spectrum.values[:6], values / (2 * len(x)), rtol=3e-5)
    assert_allclose(np.abs((axes.vectors[:, :6] * (x.T @ loadings)).sum(axis=0)), values**0.5, rtol=1e-6)


@pytest.mark.parametrize("solver", ["exact", "iterative"])
@pytest.mark.parametrize("n_lines", range(3, 9))
def test_rounding_error_makes_no_axis(n_lines, solver):
    lines = populations(np.random.default_rng(0), 1500, [n_lines], 0.01)[0]
    matrix = Standardized.of(as_genotypes(np.repeat(lines, 900 // n_lines, axis=1)))
    assert principal_axes(matrix, 10, solver=solver).n_spanned == n_lines - 1


def test_a_warm_start_saves_passes():
    matrix, values, vectors = cohort("ten real axes")
    cold = principal_axes(matrix, 10, solver="iterative")
    warm = principal_axes(matrix, 10, solver="iterative", start=cold.sketch)
    assert warm.n_passes < cold.n_passes
    assert_accurate(warm, matrix, values, vectors)


def test_axes_past_the_block_replace_those_that_go_with_their_outliers():
    random = np.random.default_rng(0)
    dosages = populations(random, 6000, [800] + [1] * 30, [0.01, *np.linspace(0.5, 0.9, 30)])[0]
    genotypes, stays = as_genotypes(dosages), np.arange(830) < 820
    first, matrix = (
        principal_axes(Standardized.of(genotypes), 10, solver="iterative"),
        Standardized.of(genotypes, stays),
    )
    warm = principal_axes(matrix, 10, solver="iterative", start=first.sketch[:, stays]).with_norm(matrix, 0)
    assert warm.n_passes < principal_axes(matrix, 10, solver="iterative").n_passes
    assert_accurate(warm, matrix, *naive.eigenpairs(dosages[:, stays].astype(float)))


def solve_diagonal(values, start, **options):
    """The spectrum is all that the solver can see of a matrix."""
    is_accurate = functools.partial(_is_accurate, 10, NOISE_TOLERANCE, values.mean())
    return eigen.leading_eigenpairs(lambda v: values[:, None] * v, start, is_accurate, **options)


@pytest.mark.parametrize("earlier_passes", [1, 3, 5])
@pytest.mark.parametrize("variants_per_sample", [100, 500, 3000])
def test_narrow_noise_is_accurate_from_any_start(variants_per_sample, earlier_passes):
    random = np.random.default_rng(0)
    values = np.sort(1 + (4 * random.beta(1.5, 1.5, 3000) - 2) / variants_per_sample**0.5)[::-1]
    start = random.standard_normal((len(values), 16), np.float32)
    pairs = solve_diagonal(values, solve_diagonal(values, start, max_passes=earlier_passes).vectors)
    assert_allclose(pairs.values[:10], values[:10], rtol=1e-2)


def test_a_good_start_in_broad_noise_takes_one_pass():
    random = np.random.default_rng(0)
    values = 4 * random.beta(0.5, 1.5, 20_000)
    cold = solve_diagonal(values, random.standard_normal((len(values), 16), np.float32))
    assert solve_diagonal(values, cold.vectors).n_passes == 1


@pytest.mark.parametrize("excess", [0.02, 0.05, 0.2])
def test_a_weak_axis_is_found_above_a_large_cohorts_noise(excess):
    """On a diagonal matrix with the spectrum of 20,000 samples, which is all that the solver can see."""
    random = np.random.default_rng(0)
    values = np.sort(4 * random.beta(0.5, 1.5, 20_000))[::-1]
    values[0] *= 1 + excess
    pairs = solve_diagonal(values, random.standard_normal((len(values), 16), np.float32))
    assert abs(pairs.vectors[0, 0]) > (0.95 if excess < 0.03 else 0.9999)
    assert_allclose(pairs.values[:10], values[:10], rtol=1e-2)


def test_restarts_converge_and_running_out_of_passes_is_reported(monkeypatch):
    monkeypatch.setattr(eigen, "MAX_BLOCKS", 6)
    values, start = np.linspace(1, 2, 500), np.random.default_rng(0).normal(size=(500, 8))
    arguments = lambda v: values[:, None] * v, start, lambda pairs: (pairs.residuals[:3] < 1e-7).all()
    pairs = eigen.leading_eigenpairs(*arguments)
    assert pairs.converged
    assert pairs.n_passes > 6
    assert_allclose(pairs.values[:3], values[::-1][:3], rtol=1e-10)
    assert not eigen.leading_eigenpairs(*arguments, max_passes=3).converged


def test_the_estimated_norm_is_within_its_stated_error():
    matrix, values, _ = cohort("two real axes")
    errors = []
    for seed in range(8):
        spectrum = principal_axes(matrix, 10, solver="iterative", seed=seed).spectrum
        exact = (values**2).sum() - (spectrum.values**2).sum()
        errors.append((spectrum.rest_squares - exact) / spectrum.rest_squares_error)
    assert 0.3 < np.sqrt(np.mean(np.square(errors))) < 2


def test_noise_keeps_its_statistic_where_samples_far_outnumber_variants():
    dosages = populations(np.random.default_rng(0), 400, [3000, 3000], 0.02)[0].astype(float)
    matrix = Standardized.of(as_genotypes(dosages))
    x = matrix.dense(np.arange(400)).astype(float)
    exact = exact_spectrum(matrix, np.linalg.eigvalsh(x @ x.T / 800)[::-1], 10).statistics()[1]
    spectra = [principal_axes(matrix, 10, solver="iterative", seed=seed).spectrum for seed in range(40)]
    errors = np.array([spectrum.statistics()[1] - exact for spectrum in spectra])
    stated = np.mean([spectrum.statistic_errors()[1] for spectrum in spectra])
    assert stated < 4
    assert errors.std() == pytest.approx(stated, rel=0.3)
    assert abs(errors.mean()) < 0.45 * stated


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("rank", [3, 7, 15, 17, 30])
def test_the_solver_stays_right_once_the_operator_has_no_more_directions(rank, dtype):
    random = np.random.default_rng(rank)
    copies = np.tile(random.normal(size=(rank, rank)), (600 // rank, 1))
    matrix = (copies @ copies.T).astype(np.float32).astype(dtype)
    start = random.normal(size=(len(matrix), 16)).astype(dtype)
    pairs = eigen.leading_eigenpairs(lambda v: matrix @ v, start, lambda found: found.n_passes == 14)
    exact = np.linalg.eigvalsh(matrix.astype(float))[::-1]
    assert_allclose(pairs.values, exact[:16], atol=1e-5 * exact[0])
    assert_allclose(pairs.vectors.T @ pairs.vectors, np.eye(16), atol=1e-4)


def test_further_probes_join_the_earlier_ones():
    matrix, values, _ = cohort("two real axes")
    axes = principal_axes(matrix, 10, solver="iterative")
    pooled = axes.with_norm(matrix, 0, 64).with_norm(matrix, 0, 64).spectrum
    assert len(set(pooled.probed_squares)) == 144
    assert pooled.rest_squares_error == pytest.approx(axes.spectrum.rest_squares_error / 3, rel=0.5)
    exact = (values**2).sum() - (pooled.values**2).sum()
    assert abs(pooled.rest_squares - exact) < 3 * pooled.rest_squares_error


def test_threads_share_the_solvers_long_vectors_and_change_no_digit():
    values = np.concatenate([[9, 7, 5], np.linspace(1, 0, 20_001)]).astype(np.float32)
    start = np.random.default_rng(0).standard_normal((len(values), 4), np.float32)
    arguments = lambda v: values[:, None] * v, start, lambda found: found.residuals[:3].max() < 1e-4
    with ThreadEngine(3) as threads:
        alone, shared = (eigen.leading_eigenpairs(*arguments, threads=each) for each in (None, threads))
    np.testing.assert_array_equal(shared.vectors, alone.vectors)
    assert_allclose(shared.values[:3], [9, 7, 5], rtol=1e-5)
    assert_allclose(abs(shared.vectors[:, :3]), np.eye(len(values), 3), atol=1e-4)


@pytest.mark.parametrize("statistic", [-7.9, -6, -4, -2, 0, 0.3, 1, 3, 6, 9.9, 10.1, 20, 40])
def test_the_tail_matches_a_finer_determinant_of_scipys_airy(statistic):
    nodes, weights = special.roots_legendre(120)
    nodes, roots = 10 * (nodes + 1), np.sqrt(10 * weights)
    kernel = np.outer(roots, roots) * special.airy(statistic + np.add.outer(nodes, nodes))[0]
    expected = np.log(-np.expm1(np.log1p(-linalg.eigvalsh(kernel)).sum()))
    assert log_tail(statistic) == pytest.approx(expected, abs=1e-6 if statistic < HIGHEST else 1e-3)


def test_the_tracy_widom_tail():
    assert_allclose(np.exp([log_tail(s) for s in (CRITICAL, 2.0234, 8)]), [0.05, 0.01, 8.045e-9], rtol=1e-3)
    assert_allclose(log_tail(HIGHEST - 1e-9), log_tail(HIGHEST + 1e-9), atol=1e-3)
    assert log_tail(-7.9) == pytest.approx(0, abs=1e-6)
    assert np.isnan(log_tail(np.nan))


@pytest.mark.parametrize("solver", ["exact", "iterative"])
def test_k_auto_keeps_the_real_axes(tmp_path, solver):
    random = np.random.default_rng(5)
    four, many = populations(random, 5000, [150] * 4, 0.02)[0], populations(random, 3000, [20] * 30, 0.2)[0]
    for dosages, k, is_capped in (
        (four, 3, False),
        (many, 20, True),
        (random_dosages(random, 3000, 500, 0, (0.2, 0.8)), 1, False),
    ):
        fit = hail_strat.pca(
            write_fileset(tmp_path / "d", dosages), k="auto", solver=solver, preset="paper"
        ).summary["fit"]
        assert (fit["k"], fit["k_capped"]) == (k, is_capped)
