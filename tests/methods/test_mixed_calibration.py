"""Chromosomes without an effect under the mixed model, and the choice to use it."""

import numpy as np
import pytest

import families
from cohorts import as_genotypes, populations
from hail_strat.methods.association import mixed
from hail_strat.methods.association.statistics import Field
from mixed_models import chromosome_groups, kinship_of, null_models, statistics_of
from scans import scan

#: P = 1e-3 and 1e-4.
ONE_IN_1000, ONE_IN_10000 = 10.828, 15.137


def axes_of(kinship, k):
    return np.linalg.eigh(kinship.gram)[1][:, ::-1][:, :k].astype(float)


def sibs(random, _):
    cohort = families.sibships(random, 8000, 150, 4, 200, n_chromosomes=8)
    return cohort, cohort.sib_pairs(), (0.5, 0)


def sibs_with_a_shared_environment(random, _):
    # So few variants that strangers say as much about the heritability as sibs do, as in a large cohort.
    cohort = families.sibships(random, 2000, 100, 8, n_chromosomes=8)
    return cohort, cohort.sib_pairs(), (0.2, 0.4)


def inbred_lines(random, _):
    return families.inbred_crosses(random, 8000, 50, 16, n_chromosomes=8), None, (0.6, 0)


def mice(_, request):
    cohort = families.read_cohort(request.getfixturevalue("public")("mouse_hs1940"))
    return cohort.of_samples(np.arange(0, 1940, 3)), None, (0.5, 0)


@pytest.mark.parametrize("max_exact_samples", [3000, 0], ids=["exact", "iterative"])
@pytest.mark.parametrize("design", [sibs, sibs_with_a_shared_environment, inbred_lines, mice])
def test_null_chromosomes_are_calibrated(design, max_exact_samples, monkeypatch, request):
    monkeypatch.setattr(mixed.kinship, "MAX_EXACT_SAMPLES", max_exact_samples)
    random = np.random.default_rng(1)
    cohort, relatives, shares = design(random, request)
    y = np.array([families.quantitative(random, cohort, *shares) for _ in range(24)])
    y[random.random(y.shape) < 0.1] = np.nan
    kinship = kinship_of(cohort, relatives)
    models = null_models(y, axes_of(kinship, 10))
    groups = chromosome_groups(kinship, np.unique(cohort.chromosome[cohort.is_null]))
    chi_square = statistics_of(kinship, groups, models, mixed.fit_variances(kinship, models, 0))[
        ..., Field.CHI_SQUARE
    ]
    plain = np.concatenate(scan(groups[0].genotypes, models))[..., Field.CHI_SQUARE]
    assert plain.mean() > 1.15
    assert 0.95 < chi_square.mean() < 1.05
    assert np.mean(chi_square > ONE_IN_1000) < 2e-3
    assert sum(mixed.is_inflated_by_structure(kinship, models)) >= 20


@pytest.mark.parametrize("max_exact_samples", [3000, 0], ids=["exact", "iterative"])
@pytest.mark.parametrize("is_logistic", [True, False], ids=["few cases", "log-normal"])
def test_rare_alleles_that_sibs_share(is_logistic, max_exact_samples, monkeypatch):
    monkeypatch.setattr(mixed.kinship, "MAX_EXACT_SAMPLES", max_exact_samples)
    random = np.random.default_rng(4)
    cohort = families.sibships(random, 4000, 250, 4)
    rare = families.sibships(random, 16_000, 250, 4, frequency=(0.002, 0.02))
    traits = [families.quantitative(random, cohort, 0.5, 0.3) for _ in range(10)]
    traits = [families.cases(y, 0.03) if is_logistic else np.exp(y) for y in traits]
    models = null_models(traits, np.empty((1000, 0)), is_logistic=is_logistic, calibrate=True)
    kinship = kinship_of(cohort, cohort.sib_pairs())
    group = mixed.VariantGroup(as_genotypes(rare.dosages), None)
    statistics = statistics_of(kinship, [group], models, mixed.fit_variances(kinship, models, 0))
    chi_square = statistics[..., Field.CHI_SQUARE]
    assert np.mean(chi_square > ONE_IN_10000) < 1.5e-4
    # With few carriers and few cases the test is conservative, but only so far.
    assert np.mean(chi_square > ONE_IN_1000) > 1e-4


def test_only_traits_that_follow_structure_are_called_inflated():
    """On one chromosome, with two populations."""
    random = np.random.default_rng(2)
    dosages, population = populations(random, 3000, [750, 750], 0.01)
    cohort = families.Cohort(dosages, np.ones(3000, int), np.arange(1500))
    polygenic = [families.quantitative(random, cohort, 0.8) for _ in range(9)]
    stratified = random.normal(size=1500) + 0.5 * population
    kinship = kinship_of(cohort)
    corrected = null_models([*polygenic, stratified], population[:, None].astype(float))
    assert not any(mixed.is_inflated_by_structure(kinship, corrected))
    assert mixed.is_inflated_by_structure(kinship, null_models([stratified], np.empty((1500, 0)))) == [True]


def test_real_populations_with_ten_axes_are_not_called_inflated(public):
    random, cohort = np.random.default_rng(3), families.read_cohort(public("kg2504"))
    kinship, noise = kinship_of(cohort), random.normal(size=(8, 2504))
    axes = axes_of(kinship, 10)
    polygenic = [families.quantitative(random, cohort, 0.5) for _ in range(8)]
    models = null_models([*noise, *np.exp(noise), *polygenic], axes)
    models += null_models([families.cases(y, 0.01) for y in noise], axes, is_logistic=True)
    assert not any(mixed.is_inflated_by_structure(kinship, models))
    assert all(mixed.is_inflated_by_structure(kinship, null_models(polygenic[:4], axes[:, :0])))
