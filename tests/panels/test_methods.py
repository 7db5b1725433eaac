import warnings

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist
from sklearn.linear_model import ElasticNet
from sklearn.svm import SVC

import peers
from hail_strat.methods.axes import principal_axes
from hail_strat.methods.genome import GenomeMap
from hail_strat.methods.noise import most_axes
from hail_strat.methods.panels import auto, evaluation, lasso, slap
from hail_strat.methods.panels.accuracy import halves, held_out_accuracy, svm_predictions
from hail_strat.methods.panels.informativeness import informativeness
from hail_strat.methods.panels.lasso import elastic_net
from hail_strat.methods.panels.pool import Pool
from hail_strat.methods.panels.selection import PanelSelector, SelectorSettings
from panels.panel_helpers import (
    ENGINE,
    common,
    genotypes_of,
    matrix_of,
    naive_laplacian,
    naive_x,
    populations,
    read_dosages,
)

METHODS = ["auto", "slap", "lap", "pca", "random", "in", "delta", "fst"]


def selector_of(dosages, groups=None, *, fitted=None, included=(), free=True, **settings):
    x, included = matrix_of(dosages, fitted), np.array(included, int)
    free = x.used & free & ~np.isin(np.arange(len(dosages)), included)
    axes = principal_axes(x, most_axes(x.n_samples), solver="iterative")
    genome = GenomeMap(np.ones(len(dosages), int), 1 + np.arange(len(dosages)))
    return PanelSelector(
        x, axes, genome, Pool(x, free, included), groups, SelectorSettings(**settings), ENGINE
    )


def dense_coefficients(fit, n_variants):
    b = np.zeros(n_variants)
    b[fit.variants] = fit.coefficients
    return b


def assert_optimal(g, target, b, lambda1, lambda2):
    gradient = (2 * g @ (target - b @ g) - 2 * lambda2 * b) / lambda1
    assert np.abs(gradient).max() <= 1 + 3e-4
    assert_allclose(gradient[b != 0], np.sign(b[b != 0]), atol=3e-4)


@pytest.fixture(scope="module")
def hgdp(public):
    return common(read_dosages(public("hgdp934")))


def test_elastic_net_is_optimal_and_no_worse_than_scikit_learn(hgdp):
    g, targets = naive_x(hgdp) / 2**0.5, naive_laplacian(hgdp, 1.1)[1][:, :2]
    peer = ElasticNet((0.5 + 1e-6) / 934, l1_ratio=0.5 / (0.5 + 1e-6), fit_intercept=False)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Objective did not converge")
        peer.fit(g.T, targets)
    for fit, target, theirs in zip(
        elastic_net(matrix_of(hgdp), targets, 1, 1e-6), targets.T, peer.coef_, strict=True
    ):
        ours = dense_coefficients(fit, len(g))
        assert fit.converged
        assert_optimal(g, target, ours, 1, 1e-6)
        objectives = [((target - b @ g) ** 2).sum() + np.abs(b).sum() + 1e-6 * b @ b for b in (ours, theirs)]
        assert objectives[0] <= objectives[1] * (1 + 1e-8)
        assert objectives[0] == pytest.approx(objectives[1], rel=1e-2)


@pytest.mark.parametrize("seed", range(20))
def test_elastic_net_is_optimal_for_any_shape_with_copies_and_missing_calls(seed):
    random = np.random.default_rng(seed)
    dosages, _ = populations(random.integers(3, 60, 3), random.integers(5, 400), 0.1, seed, missing=0.05)
    dosages = np.vstack([dosages, 2 - dosages[::3], dosages[::4], np.zeros_like(dosages[:1])])
    targets = np.linalg.qr(random.standard_normal((dosages.shape[1], 2)))[0]
    lambda1, lambda2 = random.choice([0.2, 1, 3, 100]), random.choice([0, 1e-6, 5])
    for fit, target in zip(
        elastic_net(matrix_of(dosages), targets, lambda1, lambda2), targets.T, strict=True
    ):
        assert fit.converged
        assert_optimal(
            naive_x(dosages) / 2**0.5, target, dense_coefficients(fit, len(dosages)), lambda1, lambda2
        )


def test_a_large_cohort_stops_on_the_penalty_path(hgdp, monkeypatch):
    target = naive_laplacian(hgdp, 1.1)[1][:, :1]
    (fit,) = elastic_net(matrix_of(hgdp), target, 1, 1e-6, enough=20)
    assert 20 <= len(fit.variants) < 80 and fit.penalty > 1
    assert_optimal(
        naive_x(hgdp) / 2**0.5, target[:, 0], dense_coefficients(fit, len(hgdp)), fit.penalty, 1e-6
    )
    monkeypatch.setattr(slap, "MAX_SAMPLES_AT_FIXED_PENALTY", 900)
    panel = selector_of(hgdp, k=2, epsilon=1.1).panel("slap", 30)
    assert (panel.scores > 0).all() and "lowered only until each axis had 30" in panel.notes[0]


@pytest.mark.parametrize("by_variance", [False, True])
@pytest.mark.parametrize(("method", "n_variants"), [("slap", 600), ("lap", 600), ("lap", 60)])
def test_scores_are_the_papers(method, n_variants, by_variance):
    dosages, _ = populations([70, 40, 20], n_variants, 0.1, seed=1, missing=0.02)
    g, axes = naive_x(dosages) / 2**0.5, naive_laplacian(dosages, 1.5)[1][:, :2]
    if method == "lap":
        b = np.linalg.lstsq(g.T, axes, rcond=1e-9)[0]
    else:
        peer = ElasticNet((0.5 + 1e-6) / 130, l1_ratio=0.5 / (0.5 + 1e-6), fit_intercept=False, tol=1e-10)
        b = peer.set_params(max_iter=100_000).fit(g.T, axes).coef_.T
    rho = ((g @ axes) ** 2).sum(axis=0) if by_variance else np.ones(2)
    scores = (b / np.linalg.norm(b, axis=0)) ** 2 @ rho / rho.sum()
    panel = selector_of(dosages, k=2, epsilon=1.5, weigh_by_variance=by_variance).panel(method, 15)
    assert_array_equal(panel.variants, np.argsort(-scores)[:15])
    assert_allclose(panel.scores, scores[panel.variants], rtol=5e-3)


@pytest.mark.parametrize("method", ["slap", "lap"])
def test_axes_in_batches_give_the_same_scores(method, monkeypatch):
    selector = selector_of(populations([30] * 6, 600, 0.1, seed=1)[0], k=5)
    at_once = selector.panel(method, 20)
    for module in (lasso, slap):
        monkeypatch.setattr(module, "AXES_PER_PASS", 2)
    assert_allclose(selector.panel(method, 20).scores, at_once.scores, rtol=1e-3)


def test_slap_fills_a_panel_that_is_larger_than_its_solution():
    panel = selector_of(populations([15, 15], 500, 0.1, seed=1)[0]).panel("slap", 100)
    assert len(set(panel.variants)) == 100
    assert panel.notes[0].startswith(f"{(panel.scores == 0).sum()} variants of the panel have no weight")


def test_groups_of_the_scan_part_neighbours():
    groups = slap.scattered_groups(np.arange(1003), 100, np.random.default_rng(0))
    assert_array_equal(np.sort(np.concatenate(groups)), np.arange(1003))
    assert all(len(group) <= 100 and (np.diff(group // 11) == 1).all() for group in groups)


def test_the_scan_of_groups_comes_close_to_the_exact_panel(hgdp):
    exact, scanned = (
        selector_of(hgdp, k=2, epsilon=1.1, group_size=n).panel("slap", 100) for n in (None, 1000)
    )
    assert not np.array_equal(exact.variants, scanned.variants)
    assert np.isin(exact.variants[:20], scanned.variants).mean() >= 0.9


def test_pca_ranks_by_loadings_and_drops_copies():
    dosages, _ = populations([50, 40, 30], 400, 0.1, seed=2)
    dosages = np.vstack([dosages, dosages])
    loadings = np.linalg.svd(dosages - dosages.mean(axis=1, keepdims=True), full_matrices=False)[0][:, :2]
    panel = selector_of(dosages, k=2).panel("pca", 30)
    assert_allclose(panel.scores, (loadings**2).sum(axis=1)[panel.variants], rtol=1e-3)
    assert len(set(panel.variants % 400)) == 30


def test_informativeness_by_hand():
    nan = np.nan
    dosages = np.array([[2, 2, 0, 0, 1], [1, 1, 1, 1, 2], [2, 1, nan, 0, 0], [2, 0, nan, nan, 1.0]])
    result = informativeness(genotypes_of(dosages), np.array([0, 0, 1, 1, -1]))
    third = -0.375 * np.log(0.375) - 0.625 * np.log(0.625) + (0.75 * np.log(0.75) + 0.25 * np.log(0.25)) / 2
    assert_allclose(result[:, :2], [[np.log(2), 1], [0, 0], [third, 0.75], [nan, nan]], atol=1e-12)


def test_fst_matches_plink(public, data_dir, tmp_path):
    labels = pl.read_csv(data_dir / "hapmap3_overlap" / "labels.tsv", separator="\t", infer_schema=False)
    labels.select("FID", "IID", "region").write_csv(tmp_path / "within", separator="\t", include_header=False)
    prefix = public("hapmap3_overlap")
    peers.run(
        "plink1.9",
        "--bfile",
        prefix,
        "--fst",
        "--nonfounders",
        "--within",
        tmp_path / "within",
        "--out",
        tmp_path / "p",
    )
    theirs = pl.read_csv(tmp_path / "p.fst", separator="\t")["FST"].to_numpy()
    groups = np.unique(labels["region"].to_numpy(), return_inverse=True)[1]
    assert_allclose(informativeness(genotypes_of(read_dosages(prefix)), groups)[:, 2], theirs, atol=1e-6)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("size", [2, 12, 152])
def test_every_method_keeps_to_the_candidates_and_the_included(method, size):
    dosages, groups = populations([40, 30, 20], 300, 0.1, seed=3, missing=0.02)
    dosages[7] = 0
    selector = selector_of(dosages, groups, included=[7, 5], free=np.arange(300) % 2 == 0)
    panel = selector.panel(method, size)
    assert list(panel.variants[:2]) == [7, 5]
    assert len(set(panel.variants)) == len(panel.scores) == size
    assert (panel.variants[2:] % 2 == 0).all()
    assert_array_equal(selector.panel(method, size).variants, panel.variants)


@pytest.mark.parametrize("method", ["auto", "slap", "lap", "pca"])
def test_a_copy_of_an_included_variant_is_not_chosen(method):
    dosages, _ = populations([60, 60], 300, 0.1, seed=4)
    best = selector_of(dosages).panel(method, 10).variants[0]
    panel = selector_of(np.vstack([dosages, dosages[best]]), included=[300]).panel(method, 10)
    assert best not in panel.variants


def test_auto_takes_one_variant_from_a_block_in_ld(monkeypatch):
    monkeypatch.setattr(auto, "SHORTLIST", 256)
    dosages, _ = populations([80, 80, 80], 400, 0.1, seed=5)
    dosages = np.repeat(dosages, 10, axis=0)
    random = np.random.default_rng(0)
    dosages = np.where(random.random(dosages.shape) < 0.03, random.integers(0, 3, dosages.shape), dosages)
    assert len(set(selector_of(dosages).panel("auto", 30).variants // 10)) == 30


def test_auto_scores_are_shares_of_the_loss():
    scores = selector_of(populations([80, 80, 80], 2000, 0.1, seed=5)[0]).panel("auto", 40).scores
    assert (np.diff(scores) <= 1e-9).all() and scores[-1] > 0 and 0.9 < scores.sum() <= 1


def test_auto_serves_a_small_population_and_two_close_ones():
    dosages, groups = populations([400, 200, 200, 24], 4000, [0.2, 0.02, 0.02, 0.2], seed=6)
    result = held_out_accuracy(
        lambda held_out: selector_of(dosages, groups, fitted=~held_out),
        groups,
        ["auto", "in", "random"],
        [30],
        n_splits=3,
        seed=0,
    )
    ours, labelled, at_random = result.error[:, 0]
    assert ours.max() < 0.2
    assert ours.mean() < labelled.mean() < at_random.mean()


@pytest.mark.parametrize("n_variants", [1, 5, 200])
def test_predictions_are_those_of_the_default_svm(n_variants):
    dosages, groups = populations([250, 200, 150], n_variants, 0.03, seed=8)
    known, new = dosages.T[::2], dosages.T[1::2]
    assert_array_equal(svm_predictions(known, groups[::2], new), SVC().fit(known, groups[::2]).predict(new))


def test_held_out_accuracy_is_chance_when_the_labels_mean_nothing():
    dosages, _ = populations([200], 5000, 0.01, seed=7)
    groups = np.arange(200) % 2
    leaky = selector_of(dosages, groups)

    def accuracy(train):
        return held_out_accuracy(train, groups, ["in"], [50], n_splits=4, seed=0).accuracy.mean()

    assert accuracy(lambda held_out: selector_of(dosages, groups, fitted=~held_out)) < 0.6
    # A panel that has seen the test half would be caught.
    assert accuracy(lambda held_out: leaky) > 0.75


def test_halves_split_every_group():
    groups = np.repeat([0, -1, 1, 2], [101, 5, 1, 10])
    trained, tested = halves(groups, np.random.default_rng(0))
    assert not np.intersect1d(trained, tested).size
    assert list(np.bincount(groups[trained])) == [51, 1, 5] and list(np.bincount(groups[tested])) == [
        50,
        0,
        5,
    ]
    assert set(groups[trained[:3]]) == {0, 1, 2}


def test_mantel_test():
    random = np.random.default_rng(0)
    first, noise = random.standard_normal((2, 60, 3))
    r, p = evaluation.mantel_test(first, first + noise, random)
    assert r == pytest.approx(np.corrcoef(pdist(first), pdist(first + noise))[0, 1], abs=1e-5)
    assert p == 0.001
    assert evaluation.mantel_test(first, noise, random)[1] > 0.05


def test_r2_histogram(public):
    dosages = common(read_dosages(public("kg_eur_lct")))
    dosages = np.vstack([dosages, dosages[:100]])
    r2 = np.corrcoef(naive_x(dosages))[np.triu_indices(len(dosages), 1)] ** 2
    counts = evaluation.r2_histogram(selector_of(dosages).pool, np.arange(len(dosages)))
    assert counts.sum() == len(r2)
    assert_allclose(counts, np.histogram(r2, 10, (0, 1))[0], atol=2)
