"""Quantitative phenotypes that are skewed, have unequal variances, or hold a wild value."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import naive
from cohorts import populations, random_dosages
from hail_strat.methods.association.departures import kurtosis_deviate, skewness_deviate
from hail_strat.methods.association.statistics import Field
from scans import each_kind, inflation, null_model, scanned, statistics_of

N = 1500
IS_MINORITY, IS_MALE = np.arange(N) < 400, np.arange(N) % 2
PREDICTORS = np.column_stack([IS_MINORITY, IS_MALE, np.random.default_rng(0).normal(size=(N, 2))])
ESTIMATES = [Field.BETA, Field.STANDARD_ERROR, Field.CHI_SQUARE]
PHENOTYPES = {
    "log-normal": lambda random: random.lognormal(size=N),
    "one height in mm": lambda random: random.normal(170, 8, N) * np.where(random.permutation(N), 1, 10),
    "variance by population": lambda random: random.normal(size=N) * np.where(IS_MINORITY, 10**0.5, 1),
    "skewed, variance by sex": lambda random: random.lognormal(size=N) * (1 + IS_MALE),
    "zero-inflated": lambda random: random.lognormal(size=N) * (random.random(N) < 0.1 + 0.4 * IS_MINORITY),
    "count": lambda random: random.poisson(0.2 + 2 * IS_MINORITY),
    "zero in one sex": lambda random: random.lognormal(size=N) * IS_MALE,
}


@pytest.fixture(scope="module")
def genome():
    """6,000 common variants, then 6,000 rare ones of which half are private to the minority."""
    random = np.random.default_rng(1)
    rare = random_dosages(random, 6000, N, 0, (0.001, 0.01))
    rare[::2, ~IS_MINORITY] = 0
    return np.vstack([populations(random, 6000, [400, N - 400], 0.1)[0], rare])


@pytest.mark.parametrize("name", PHENOTYPES)
def test_p_values_are_calibrated_in_the_tail_and_the_middle(genome, name):
    random = np.random.default_rng(2)
    phenotypes = [PHENOTYPES[name](random) for _ in range(12)]
    models = [null_model(y, PREDICTORS, calibrate=flag) for flag in (True, False) for y in phenotypes]
    calibrated, plain = np.hsplit(scanned(genome, models)[..., Field.CHI_SQUARE], 2)
    assert np.mean(plain > stats.chi2.isf(1e-4, 1)) > 3e-4
    assert np.mean(calibrated > stats.chi2.isf(1e-4, 1)) < 2e-4
    assert 0.5e-3 < np.mean(calibrated > stats.chi2.isf(1e-3, 1)) < 1.4e-3
    assert np.nanmax(calibrated) < stats.chi2.isf(5e-8, 1)
    assert_allclose([inflation(column[:6000]) for column in calibrated.T], 1, atol=0.13)


@pytest.mark.parametrize("name", PHENOTYPES)
def test_a_real_effect_is_found_in_the_units_of_the_phenotype(genome, name):
    y = PHENOTYPES[name](np.random.default_rng(3))
    effect = 0.4 * y[y < 1000].std()
    beta, error, chi_square = statistics_of(genome[:1], [y + effect * genome[0]], PREDICTORS)[0, 0, ESTIMATES]
    assert chi_square > stats.chi2.isf(5e-8, 1)
    assert abs(beta - effect) < 3 * error


@each_kind
def test_the_empirical_tail_matches_its_twin(kind):
    random = np.random.default_rng(4)
    dosages = np.vstack([random_dosages(random, 100, 200, 0, span) for span in [(0.01, 0.03), (0.1, 0.9)]])
    y, predictors = random.lognormal(size=200) + 2 * dosages[150], random.normal(size=(200, 2))
    plain, out = (
        statistics_of(dosages, [y], predictors, kind, calibrate=flag)[:, 0] for flag in (False, True)
    )
    is_extreme = plain[:, Field.CHI_SQUARE] > 4
    expected = [naive.empirical_p(g, y, predictors) for g in dosages[is_extreme]]
    assert len(expected) > 5
    beta, error, chi_square = out[is_extreme][:, ESTIMATES].T
    assert_allclose(stats.chi2.logsf(chi_square, 1), np.log(expected), rtol=2e-3)
    assert_allclose((beta / error) ** 2, chi_square, rtol=1e-5)
    assert_array_equal(out[:, Field.BETA], plain[:, Field.BETA])
    assert_array_equal(out[~is_extreme], plain[~is_extreme])


@each_kind
def test_unequal_variances_give_weighted_least_squares(kind):
    random = np.random.default_rng(5)
    dosages, y = random_dosages(random, 4, N, 0.3, (0.1, 0.9)), PHENOTYPES["variance by population"](random)
    model = null_model(y, PREDICTORS)
    variances = model.root_weights**-2
    assert model.has_unequal_variances and not model.has_empirical_tail
    assert variances[IS_MINORITY].mean() / variances[~IS_MINORITY].mean() == pytest.approx(10, rel=0.2)
    for g, out in zip(dosages, scanned(dosages, [model], kind)[:, 0], strict=True):
        rows = ~np.isnan(g)
        expected = naive.generalized_test(g[rows], y[rows], PREDICTORS[rows], np.diag(variances[rows]))
        assert_allclose(out[ESTIMATES], expected, rtol=1e-5)
        assert out[Field.RAW_CHI_SQUARE] == pytest.approx(naive.linear_test(g, y, PREDICTORS)[-1], rel=1e-5)


@pytest.mark.parametrize("n_samples", [25, 400])
def test_false_alarms_are_rare(n_samples):
    random, predictors = np.random.default_rng(6), PREDICTORS[:n_samples, 2:]
    normal = [null_model(y, predictors) for y in random.normal(size=(1000, n_samples))]
    skewed = [null_model(y, predictors) for y in random.lognormal(size=(500, n_samples))]
    assert sum(model.is_weighted or model.has_empirical_tail for model in normal) <= 6
    assert sum(model.has_unequal_variances for model in skewed) <= 4
    assert np.mean([len(model.wild_samples) > 0 for model in skewed]) < 0.04


@pytest.mark.parametrize("n_samples", [20, 5000])
def test_the_tests_of_shape_are_those_of_scipy(n_samples):
    values = np.random.default_rng(7).gamma(5, size=n_samples)
    assert skewness_deviate(stats.skew(values), n_samples) == pytest.approx(stats.skewtest(values)[0])
    kurtosis = stats.kurtosis(values, fisher=False)
    assert kurtosis_deviate(kurtosis, n_samples) == pytest.approx(stats.kurtosistest(values)[0])


@pytest.mark.parametrize("errors", [[1700], [1.7], [-999] * 8, [1e9, 1700]], ids=str)
def test_wild_values_are_named_and_count_as_next_to_missing(genome, errors):
    y, wild = np.random.default_rng(8).normal(170, 8, N), 10 + np.arange(len(errors))
    y[:5] = y[wild] = np.nan
    without = null_model(y, PREDICTORS)
    y[wild] = errors
    model = null_model(y, PREDICTORS)
    assert model.wild_samples.tolist() == wild.tolist()
    assert not (model.has_unequal_variances or model.has_empirical_tail)
    beta, error = scanned(genome[:200], [model, without])[..., ESTIMATES[:2]].T
    assert np.abs((beta[0] - beta[1]) / error[1]).max() < 0.2


def test_a_rare_allele_that_causes_the_wild_values_is_found():
    dosage = (np.arange(N) < 6).astype(float)
    y = np.random.default_rng(9).normal(size=N) + 40 * dosage
    beta, _, chi_square = statistics_of(dosage[None], [y], PREDICTORS)[0, 0, ESTIMATES]
    assert beta == pytest.approx(40, rel=0.05)
    assert chi_square > stats.chi2.isf(5e-8, 1)


def test_the_few_events_of_a_rare_count_are_not_wild():
    model = null_model(np.arange(N) % 300 == 0, PREDICTORS)
    assert model.has_empirical_tail and not len(model.wild_samples)
