"""Many null models under one scan, and the random effect that a mixed model adds to them."""

import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import naive
import scans
from cohorts import as_genotypes, random_dosages
from hail_strat.genotypes import source
from hail_strat.genotypes.blocks import BlockRecipe
from hail_strat.methods.association import scan
from hail_strat.methods.association.design import Design
from hail_strat.methods.association.statistics import Field
from scans import each_kind, null_model, scanned

ESTIMATES = [Field.BETA, Field.STANDARD_ERROR, Field.CHI_SQUARE]


def varied_study(n_variants):
    """Dosages from two arrays, and a null model of every kind."""
    random, n = np.random.default_rng(0), 500
    dosages, predictors = random_dosages(random, n_variants, n, 0.02, (0.02, 0.5)), random.normal(size=(n, 3))
    is_case, normal = (
        random.random(n) < special.expit(2 * np.nan_to_num(dosages[1]) - 2),
        random.normal(size=n),
    )
    dosages[::3, ~is_case & (random.random(n) < 0.7)] = np.nan
    linear = normal, normal * np.exp(predictors[:, 0]), np.exp(normal), np.r_[np.full(9, np.nan), normal[9:]]
    models = [null_model(y, predictors) for y in linear]
    return dosages, [*models, null_model(is_case, predictors, logistic=True)]


def sibships(random, n_variants, n_families, frequency):
    """Dosages of four siblings a family, and their kinship."""
    shape = n_variants, n_families
    parents = random.random((2, 2, *shape)) < random.uniform(*frequency, (n_variants, 1))
    children = [sum(np.where(random.random(shape) < 0.5, *parent) for parent in parents) for _ in range(4)]
    return np.hstack(children).astype(float), np.kron((1 + np.eye(4)) / 2, np.eye(n_families))


def liability(random, n_families):
    """With a heritability of a half."""
    return np.tile(random.normal(0, 0.5, n_families), 4) + random.normal(0, 0.75**0.5, 4 * n_families)


class DenseForms:
    is_uniform = False

    def __init__(self, precision):
        self.precision = precision

    def forms(self, rows, shared=None):
        return (rows @ self.precision * rows).sum(axis=-1)

    approximate_forms = forms


def with_covariance(model, covariance, dosages=None):
    """With the exact ratio, or with the typical one of these complete ``dosages``."""
    included = model.included
    basis = (model.basis_rows() * model.root_weights[:, None])[included]
    inverse = np.linalg.inv(covariance[np.ix_(included, included)])
    precision = inverse - inverse @ basis @ np.linalg.solve(basis.T @ inverse @ basis, basis.T @ inverse)
    residuals = np.zeros(len(included))
    residuals[included] = precision @ model.residuals[included]
    if dosages is None:
        return model.with_random_effect(residuals, 1.0, DenseForms(precision))
    x = (dosages * model.root_weights)[:, included]
    x -= x @ basis @ basis.T
    return model.with_random_effect(residuals, (x @ precision * x).sum() / (x * x).sum())


@each_kind
def test_one_pass_gives_the_same_results_whether_or_not_the_designs_fit_in_memory(kind, monkeypatch):
    dosages, models = varied_study(1500)
    for name in ("MAX_BLOCK_BYTES", "DOSAGE_BLOCK_BYTES"):
        monkeypatch.setattr(source, name, 256 * 125 if "MAX" in name else 100 * 2000)
    reads, reader = [], "read" if kind == "calls" else "read_dosages"
    read = getattr(BlockRecipe, reader)
    monkeypatch.setattr(BlockRecipe, reader, lambda recipe: reads.append(len(recipe.rows)) or read(recipe))
    held, n_short = scanned(dosages, models, kind), len(reads)
    monkeypatch.setattr(scan, "DESIGN_BYTES", 0)
    assert_array_equal(scanned(dosages, models, kind), held)
    assert sum(reads[:n_short]) == sum(reads[n_short:]) == 1500
    assert len(reads[n_short:]) < n_short / 2


def test_a_phenotype_does_not_depend_on_its_company_and_plain_ones_share_a_design(monkeypatch):
    dosages, models = varied_study(200)
    alone = np.hstack([scanned(dosages, [model]) for model in models])
    sizes, prepare = [], Design.of
    monkeypatch.setattr(
        Design, "of", lambda group, **kind: sizes.append(len(group)) or prepare(group, **kind)
    )
    assert_allclose(scanned(dosages, pickle.loads(pickle.dumps(models))), alone, rtol=1e-6)
    assert sizes[:4] == [2, 1, 1, 1]


@pytest.mark.parametrize("budget", [1 << 30, 16 << 20])
@pytest.mark.parametrize("logistic", [False, True])
def test_the_memory_estimate_covers_the_peak(monkeypatch, logistic, budget):
    random, n = np.random.default_rng(1), 20_000
    genotypes, predictors = as_genotypes(random_dosages(random, 20, n, 0)), random.normal(size=(n, 10))
    phenotypes = random.random((12, n)).round() if logistic else random.normal(size=(12, n))
    monkeypatch.setattr(scan, "DESIGN_BYTES", budget)
    scans.scan(genotypes, [null_model(phenotypes[0], predictors, logistic=logistic)])
    tracemalloc.start()
    scans.scan(genotypes, [null_model(y, predictors, logistic=logistic) for y in phenotypes])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    n_logistic = 12 if logistic else 0
    assert (
        peak < scan.scan_bytes(n, 10, n_linear=12 - n_logistic, n_logistic=n_logistic, n_threads=2) < 5 * peak
    )


@each_kind
def test_with_its_precision_the_mixed_test_is_generalized_least_squares(kind):
    random = np.random.default_rng(2)
    dosages, kinship = sibships(random, 40, 50, (0.1, 0.5))
    predictors, phenotypes = random.normal(size=(200, 2)), np.array([liability(random, 50) for _ in range(2)])
    phenotypes[:, :7] = predictors[0] = np.nan
    covariances = [h * kinship + (1 - h) * np.eye(200) for h in (0.3, 0.8)]
    pairs = list(zip(phenotypes, covariances, strict=True))
    out = scanned(dosages, [with_covariance(null_model(y, predictors), v) for y, v in pairs], kind)
    expected = [
        [naive.generalized_test(g[7:], y[7:], predictors[7:], v[7:, 7:]) for y, v in pairs] for g in dosages
    ]
    assert_allclose(out[..., ESTIMATES], expected, rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize("exact", [False, True])
def test_without_relatives_the_mixed_test_is_the_plain_one(exact):
    dosages, models = varied_study(300)
    typical = None if exact else np.nan_to_num(dosages[:5])
    # The covariance is known only up to a factor.
    mixed = [with_covariance(model, 3 * np.eye(500), typical) for model in models]
    assert_allclose(scanned(dosages, mixed), scanned(dosages, models), rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("missing", [(0, 0), (0.6, 0.6), (0, 0.8), (0.8, 0)], ids=str)
def test_sibships_are_calibrated_whoever_lacks_a_call(missing):
    random = np.random.default_rng(3)
    complete, kinship = sibships(random, 1500, 200, (0.1, 0.5))
    means = []
    for _ in range(4):
        is_case, dosages = liability(random, 200) > 0.5, complete.copy()
        dosages[:, random.random(800) < np.where(is_case, *missing)] = np.nan
        plain = null_model(is_case, np.empty((800, 0)), logistic=True)
        mixed = with_covariance(plain, 0.3 * kinship + 0.7 * np.eye(800), complete[:50])
        means.append(scanned(dosages, [plain, mixed])[..., Field.CHI_SQUARE].mean(axis=0))
    plain_mean, mixed_mean = np.mean(means, axis=0)
    assert mixed_mean == pytest.approx(1, abs=0.06)
    assert plain_mean > mixed_mean + 0.02


@pytest.mark.parametrize("logistic", [False, True])
def test_a_singleton_is_never_a_hit_under_the_mixed_model(logistic):
    random = np.random.default_rng(4)
    common, kinship = sibships(random, 50, 200, (0.1, 0.5))
    y = liability(random, 200) > 2 if logistic else np.exp(liability(random, 200))
    model = null_model(y, np.empty((800, 0)), logistic=logistic)
    out = scanned(np.eye(800), [with_covariance(model, (kinship + np.eye(800)) / 2, common)])
    assert 1e-5 < stats.chi2.sf(out[..., Field.CHI_SQUARE].max(), 1) < 0.05


def test_a_mixed_hit_is_fitted_with_the_likelihood_tilted_to_its_score():
    random = np.random.default_rng(5)
    dosages, kinship = sibships(random, 50, 200, (0.2, 0.3))
    y, none = (liability(random, 200) + dosages[0] > 2).astype(float), np.empty((800, 0))
    plain = null_model(y, none, logistic=True)
    mixed = with_covariance(plain, (kinship + np.eye(800)) / 2, dosages)
    effect, g = mixed.random_effect, dosages[0] - dosages[0].mean()
    score = plain.spread * (g * plain.root_weights) @ effect.residuals / effect.variance_ratio
    beta, error = naive.logistic_fit(g, y, none, tilt=score - g @ y)
    dispersion = plain.residuals @ effect.residuals / (plain.residuals @ plain.residuals)
    expected = beta, error * np.sqrt(dispersion / effect.variance_ratio)
    assert_allclose(scanned(dosages[:1], [mixed])[0, 0, ESTIMATES[:2]], expected, rtol=1e-3)
