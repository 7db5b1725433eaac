"""The linear and the logistic test against one plain fit per variant."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import hail_strat
import naive
from cohorts import populations, random_dosages, sample_table, write_fileset
from hail_strat.methods.association.statistics import Field, Note
from scans import each_kind, statistics_of

LINEAR_FIELDS = [Field.N, Field.BETA, Field.STANDARD_ERROR, Field.CHI_SQUARE, Field.RAW_CHI_SQUARE]


@pytest.mark.parametrize(("n_predictors", "missing"), [(1, 0.0), (10, 0.05), (23, 0.6)])
@each_kind
def test_linear_test_matches_one_fit_per_variant(kind, n_predictors, missing):
    random = np.random.default_rng(n_predictors)
    dosages, predictors = (
        random_dosages(random, 60, 403, missing, (0.05, 0.95)),
        random.normal(size=(403, n_predictors)),
    )
    phenotypes = 1000 + predictors[:, 0] + random.normal(size=(11, 403))
    phenotypes[[1, 4], :50] = phenotypes[2, 90:95] = np.nan
    expected = [[naive.linear_test(g, y, predictors) for y in phenotypes] for g in dosages]
    assert_allclose(
        statistics_of(dosages, phenotypes, predictors, kind)[..., LINEAR_FIELDS],
        expected,
        rtol=1e-5,
        atol=1e-7,
    )


@each_kind
def test_a_covariate_that_is_constant_among_the_called_costs_no_degree_of_freedom(kind):
    random = np.random.default_rng(0)
    dosages, batch, y = (
        random_dosages(random, 5, 100, 0, (0.3, 0.7)),
        np.arange(100) < 40,
        random.normal(size=100),
    )
    dosages[:, batch] = np.nan
    predictors = np.column_stack([batch, random.normal(size=100)])
    expected = [naive.linear_test(g, y, predictors) for g in dosages]
    assert_allclose(statistics_of(dosages, [y], predictors, kind)[:, 0, LINEAR_FIELDS], expected, rtol=1e-5)


@each_kind
def test_untestable_variants_get_their_reason(kind):
    y, covariate = np.r_[np.ones(10), np.arange(10.0)], np.tile([0.0, 1, 2, 1], 5)
    varied = np.tile([0.0, 2, 1, 1, 0], 4)
    cases = {
        Note.NO_CALLS: np.full(20, np.nan),
        Note.CONSTANT_GENOTYPE: np.ones(20),
        Note.TOO_FEW_SAMPLES: np.where(np.arange(20) >= 17, varied, np.nan),
        Note.CONSTANT_PHENOTYPE: np.where(np.arange(20) < 10, varied, np.nan),
        Note.GENOTYPE_EXPLAINED_BY_COVARIATES: covariate,
        Note.NONE: varied,
    }
    out = statistics_of(np.array(list(cases.values())), [y], covariate[:, None], kind)[:, 0]
    assert out[:, Field.NOTE].tolist() == list(cases)
    assert np.isnan(out[:, Field.CHI_SQUARE]).tolist() == [note != Note.NONE for note in cases]


@pytest.mark.parametrize(
    ("intercept", "frequency"), [(0, (0.05, 0.95)), (-4, (0.002, 0.02)), (-3, (0.1, 0.9))]
)
@each_kind
def test_score_test_and_saddlepoint_match_their_twin(kind, intercept, frequency):
    random = np.random.default_rng(7)
    dosages, predictors = random_dosages(random, 400, 2001, 0.02, frequency), random.normal(size=(2001, 4))
    log_odds = intercept + 0.7 * predictors[:, 0] + 1.5 * np.nan_to_num(dosages[0] - np.nanmean(dosages[0]))
    y = (random.random(2001) < 1 / (1 + np.exp(-log_odds))).astype(float)
    mu, out = (
        naive.null_probabilities(y, predictors),
        statistics_of(dosages, [y], predictors, kind, logistic=True, calibrate=False)[:, 0],
    )
    beta, p = np.transpose([naive.score_test(g, y, predictors, mu) for g in dosages])
    assert (p < 0.04).sum() > 5
    assert_allclose(stats.chi2.logsf(out[:, Field.CHI_SQUARE], 1), np.log(p), rtol=1e-3, atol=1e-4)
    assert_allclose(out[:, Field.BETA], beta, rtol=2e-3, atol=1e-4)
    assert_allclose(
        (out[:, Field.BETA] / out[:, Field.STANDARD_ERROR]) ** 2, out[:, Field.CHI_SQUARE], rtol=1e-5
    )


@each_kind
def test_a_population_of_cases_alone_carries_no_weight(kind):
    random = np.random.default_rng(8)
    dosages, labels = populations(random, 300, [500, 200], 0.1)
    y = np.where(labels == 1, 1.0, random.random(700) < 0.3)
    both = statistics_of(dosages, [y], labels[:, None].astype(float), kind, logistic=True)[:, 0]
    mixed_only = statistics_of(dosages[:, :500], [y[:500]], np.empty((500, 0)), kind, logistic=True)[:, 0]
    assert_allclose(both[:, Field.CHI_SQUARE], mixed_only[:, Field.CHI_SQUARE], rtol=1e-3, atol=1e-4)


def test_rare_variants_are_calibrated_with_one_case_to_fifty_controls():
    random = np.random.default_rng(9)
    y = (np.arange(3060) < 60).astype(float)
    dosages = np.zeros((20_000, 3060), np.float32)
    rows = np.repeat(np.arange(20_000), random.binomial(2 * 3060, random.uniform(0.001, 0.01, 20_000)))
    np.add.at(dosages, (rows, random.integers(0, 3060, len(rows))), 1)
    phenotypes = [random.permutation(y) for _ in range(15)]
    out = statistics_of(np.minimum(dosages, 2), phenotypes, random.normal(size=(3060, 3)), logistic=True)
    p_values = stats.chi2.sf(out[..., [Field.CHI_SQUARE, Field.RAW_CHI_SQUARE]].reshape(-1, 2), 1)
    adjusted, armitage = np.mean(p_values < 1e-4, axis=0)
    assert adjusted <= 2e-4
    assert armitage > 2e-3


def test_unequal_prevalence_between_continents_is_calibrated(public):
    prefix, random = public("kg2504"), np.random.default_rng(10)
    regions = np.loadtxt(prefix.removesuffix("kg2504") + "labels.tsv", str, skiprows=1, usecols=3)
    cases = {f"y{i}": 1 + (random.random(2504) < np.where(regions == "AFR", 0.3, 0.05)) for i in range(15)}
    assoc = hail_strat.eigenstrat(prefix, sample_table(prefix, **cases)).assoc.dropna()
    assert (assoc["P"] < 1e-4).mean() <= 2e-4
    assert (assoc["P_RAW"] < 1e-4).mean() > 0.1


def test_genomic_control_and_residuals_agree_with_the_statistics(tmp_path):
    random = np.random.default_rng(11)
    dosages, labels = populations(random, 3000, [100, 100], 0.05)
    dosages[random.random(dosages.shape) < 0.03] = np.nan
    prefix, y = write_fileset(tmp_path / "d", dosages), labels + random.normal(size=200)
    y[:5] = np.nan
    result = hail_strat.eigenstrat(prefix, sample_table(prefix, y=y), k=3)
    assoc, inflation = result.assoc, result.summary["lambda_raw"]
    is_common = (2 * assoc["NMISS"] * (0.5 - (assoc["A1_FREQ"] - 0.5).abs())).round() >= 20
    assert 0 < (~is_common).sum() < 300
    assert inflation == pytest.approx(assoc["CHISQ_RAW"][is_common].median() / stats.chi2.median(1), rel=1e-6)
    assert inflation > 2
    assert_allclose(assoc["P_RAW_GC"], stats.chi2.sf(assoc["CHISQ_RAW"] / inflation, 1), rtol=1e-6)
    assert_allclose(
        assoc["P_GC"], stats.chi2.sf(assoc["CHISQ"] / max(1, result.summary["lambda_adjusted"]), 1), rtol=1e-6
    )
    (block,) = result.residualize()
    assert (np.isnan(block.genotypes) == np.isnan(dosages + y)).all()
    slopes = np.nansum(block.genotypes * block.phenotype, axis=1) / np.nansum(block.genotypes**2, axis=1)
    assert_allclose(slopes, assoc["BETA"], rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize(("n_samples", "n_cases"), [(15, 7), (40, 20), (200, 10)])
def test_a_small_case_control_study_is_tested_without_inflation(tmp_path, n_samples, n_cases):
    random, inflations = np.random.default_rng(12), []
    for _ in range(3):
        prefix = write_fileset(tmp_path / "d", random_dosages(random, 3000, n_samples, 0.01, (0.1, 0.9)))
        inflations.append(
            hail_strat.eigenstrat(prefix, np.arange(n_samples) < n_cases).summary["lambda_adjusted"]
        )
    assert 0.85 < np.mean(inflations) < 1.2
