"""Case/control where the plain score test is wrong: merged arrays, large effects and separation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import naive
import peers
from cohorts import random_dosages, read_table, sample_table, write_fileset, write_table
from hail_strat.methods.association import tiles
from hail_strat.methods.association.logistic import separating_predictor
from hail_strat.methods.association.statistics import Field
from scans import each_kind, inflation, statistics_of

ESTIMATE = [Field.BETA, Field.STANDARD_ERROR]
#: Frequency and log odds ratio. With the last two, every carrier is a case, or a control.
EFFECTS = [(0.3, np.log(5)), (0.05, -2.5), (0.01, 2.0), (0.002, 12.0), (0.1, -12.0)]


def logistic(dosages, y, predictors, kind="calls", **options):
    return statistics_of(dosages, [y], predictors, kind, logistic=True, **options)[:, 0]


@pytest.fixture
def refits(monkeypatch):
    """Gains an entry for each refit of the null model."""
    seen, refitted = [], tiles.refitted
    monkeypatch.setattr(tiles, "refitted", lambda *given: seen.append(given) or refitted(*given))
    return seen


def study_with_effect(random, frequency, effect, n_samples=2000):
    dosage, predictors = random.binomial(2, frequency, n_samples) * 1.0, random.normal(size=(n_samples, 2))
    y = random.random(n_samples) < special.expit(0.5 * predictors[:, 0] + effect * dosage - 2)
    dosage[random.random(n_samples) < 0.03] = np.nan
    return dosage, y.astype(float), predictors


@each_kind
def test_a_variant_of_one_array_is_tested_as_if_the_others_were_not_there(kind):
    random = np.random.default_rng(0)
    dosages, predictors = random_dosages(random, 90, 1200, 0, (0.05, 0.5)), random.normal(size=(1200, 3))
    y, site = (np.arange(1200) < 150).astype(float), random.random(1200)
    dosages[0::3, (y == 0) & (site < 0.9)] = dosages[1::3, (y == 1) & (site < 0.7)] = np.nan
    expected = []
    for dosage in dosages:
        design = y[~np.isnan(dosage)], predictors[~np.isnan(dosage)]
        expected.append(
            naive.score_test(dosage[~np.isnan(dosage)], *design, naive.null_probabilities(*design))[1]
        )
    chi_square = logistic(dosages, y, predictors, kind)[:, Field.CHI_SQUARE]
    assert_allclose(stats.chi2.sf(chi_square, 1), expected, rtol=1e-3)


def test_an_array_with_further_missing_calls_is_calibrated_by_a_few_refits(refits):
    random = np.random.default_rng(1)
    dosages, predictors = random_dosages(random, 2000, 2000, 0.02, (0.1, 0.5)), random.normal(size=(2000, 3))
    y = np.arange(2000) < 100
    dosages[:, ~y & (random.random(2000) < 0.9)] = np.nan
    assert inflation(logistic(dosages, y, predictors, calibrate=False)[:, Field.CHI_SQUARE]) > 4
    assert inflation(logistic(dosages, y, predictors)[:, Field.CHI_SQUARE]) == pytest.approx(1, abs=0.12)
    assert len(refits) < 10


def test_missingness_that_shifts_two_sites_in_opposite_ways_is_refitted():
    random = np.random.default_rng(2)
    dosages, site = random_dosages(random, 20, 2000, 0, (0.2, 0.5)), np.arange(2000)[:, None] % 2.0
    y = np.arange(2000) < 1000
    is_called = (y == site[:, 0]) | (random.random(2000) < 0.1)
    dosages[:, ~is_called] = np.nan
    expected = logistic(dosages[:, is_called], y[is_called], site[is_called])
    assert_allclose(logistic(dosages, y, site), expected, rtol=1e-5)


@pytest.mark.parametrize("n_cases", [30, 700])
def test_randomly_missing_calls_leave_the_plain_results(refits, n_cases):
    random = np.random.default_rng(3)
    dosages, predictors = random_dosages(random, 3000, 1500, 0.05, (0.1, 0.5)), random.normal(size=(1500, 5))
    y = np.arange(1500) < n_cases
    plain, calibrated = (logistic(dosages, y, predictors, calibrate=flag) for flag in (False, True))
    is_same = plain[:, Field.CHI_SQUARE] == calibrated[:, Field.CHI_SQUARE]
    assert (~is_same).sum() <= len(refits) < 12
    is_same &= plain[:, Field.CHI_SQUARE] < 10.8
    assert_array_equal(plain[is_same], calibrated[is_same])


@each_kind
@pytest.mark.parametrize(("frequency", "effect"), EFFECTS)
def test_a_hit_gets_the_full_fit_and_keeps_its_p(kind, frequency, effect):
    dosage, y, predictors = study_with_effect(np.random.default_rng(4), frequency, effect)
    (plain,), (out,) = (logistic(dosage[None], y, predictors, kind, calibrate=flag) for flag in (False, True))
    assert_allclose(
        out[ESTIMATE], naive.logistic_fit(dosage, y, predictors, firth=abs(effect) > 10), rtol=1e-3
    )
    assert out[Field.CHI_SQUARE] == plain[Field.CHI_SQUARE]


@pytest.mark.parametrize(("frequency", "effect"), EFFECTS)
def test_a_hit_has_the_estimate_of_plink2(tmp_path, frequency, effect):
    dosage, y, predictors = study_with_effect(np.random.default_rng(4), frequency, effect)
    prefix = write_fileset(tmp_path / "d", dosage[None], chromosome=["1"])
    write_table(tmp_path / "t", sample_table(prefix, y=y + 1, a=predictors[:, 0], b=predictors[:, 1]))
    line = (
        "--bfile d --pheno t --pheno-name y --covar t --covar-name a b --glm hide-covar omit-ref cols=+beta"
    )
    peers.run("plink2", *line.split(), cwd=tmp_path)
    theirs = read_table(tmp_path / "plink2.y.glm.logistic.hybrid").iloc[0]
    assert (theirs["FIRTH?"] == "Y") == (abs(effect) > 10)
    assert_allclose(logistic(dosage[None], y, predictors)[0, ESTIMATE], [theirs.BETA, theirs.SE], rtol=1e-3)


@pytest.mark.parametrize(("frequency", "effect"), [(0.3, np.log(5)), (0.005, 4.0)])
def test_intervals_cover_a_large_effect(frequency, effect):
    random, covered = np.random.default_rng(5), []
    for _ in range(200):
        dosage, y, predictors = study_with_effect(random, frequency, effect)
        beta, error = logistic(dosage[None], y, predictors)[0, ESTIMATE]
        covered.append(abs(beta - effect) < 1.96 * error)
    assert 0.91 < np.mean(covered) < 0.99


@pytest.mark.parametrize("effect", [1.5, 12.0])
def test_a_site_of_cases_alone_and_a_site_without_calls_leave_a_hit_its_estimate(effect):
    dosage, y, predictors = study_with_effect(np.random.default_rng(6), 0.05, effect)
    sites = np.arange(2000)[:, None] // 100 == [0, 1]
    y[:100], dosage[100:200] = 1, np.nan
    expected = naive.logistic_fit(dosage[200:], y[200:], predictors[200:], firth=effect > 10)
    assert_allclose(
        logistic(dosage[None], y, np.hstack([predictors, sites]))[0, ESTIMATE], expected, rtol=0.01
    )


def test_the_predictor_that_separates_cases_from_controls_is_named():
    random, y = np.random.default_rng(7), np.arange(600) % 2.0
    others = random.normal(size=(600, 3)) * [1e-6, 1, 1e6] + y[:, None] * [1e-6, 1, 0]
    dose, cases_only = 5 * y + random.random(600), y * (np.arange(600) < 400)
    assert separating_predictor(y, np.insert(others, 2, dose, axis=1)) == 2
    assert separating_predictor(np.r_[1, np.nan, y[2:]], np.column_stack([-dose, others])) == 0
    assert separating_predictor(y, np.column_stack([others, cases_only])) is None
    assert separating_predictor(y, np.empty((600, 0))) is None
