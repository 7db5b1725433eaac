"""The mixed model where a variant's samples or predictors are not those of the autosomes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import families
import hail_strat
from cohorts import random_dosages, sample_table, write_fileset
from hail_strat.data.statistics import Statistics
from hail_strat.methods.association import mixed
from hail_strat.methods.association.called_relatives import missing_call_factors
from hail_strat.methods.association.design import Design
from hail_strat.methods.association.mixed import kinship
from hail_strat.methods.association.null_fit import fit_null_model
from hail_strat.methods.association.random_effect import Relatives
from hail_strat.methods.association.variants import centered


def written(dosages, chromosome, **properties):
    position = 1 + np.arange(len(dosages)) * 99_000
    return write_fileset(
        "data", dosages, chromosome=chromosome.astype(str), bp_position=position, **properties
    )


@pytest.fixture(params=["exact", "iterative"])
def _either_solver(request, monkeypatch):
    if request.param == "iterative":
        monkeypatch.setattr(kinship, "MAX_EXACT_SAMPLES", 0)


@pytest.mark.usefixtures("_either_solver")
def test_x_does_not_depend_on_a_difference_between_the_sexes():
    random = np.random.default_rng(0)
    cohort, sex = families.sibships(random, 6000, 120, 4), random.integers(1, 3, 480)
    y, is_x = families.quantitative(random, cohort, 0.8), cohort.is_null & (cohort.chromosome > 10)
    order = np.argsort(is_x, kind="stable")
    data = written(cohort.dosages[order], np.where(is_x, 23, cohort.chromosome)[order], sex=sex)
    alike, apart = (
        hail_strat.eigenstrat(data, y + shift * (sex == 1), k=0).assoc["CHISQ"].to_numpy()[is_x[order]]
        for shift in (0, 4)
    )
    assert apart.mean() == pytest.approx(1, abs=0.1)
    assert_allclose(apart, alike, rtol=0.01, atol=0.01)


def two_arrays(cohort, has_call):
    """The fileset in which half of the null variants are typed in the flagged samples alone, and those."""
    is_partial = cohort.is_null & (np.arange(len(cohort.dosages)) % 2 == 0)
    dosages = np.where(is_partial[:, None] & ~has_call, np.float32("nan"), cohort.dosages)
    return written(dosages, cohort.chromosome), is_partial


@pytest.mark.usefixtures("_either_solver")
@pytest.mark.parametrize("typed", ["families", "unrelated", "a half with its own mean"])
def test_variants_of_one_array_are_calibrated(typed):
    random = np.random.default_rng(1)
    cohort = families.sibships(random, 16_000, 50, 8, 200)
    y, is_sib = families.quantitative(random, cohort, 0.6, shared=0.3), cohort.family < 50
    has_call = {"families": is_sib, "unrelated": ~is_sib}.get(typed)
    if has_call is None:
        has_call = random.random(600) < 0.5
        y += 3 * has_call
    data, is_partial = two_arrays(cohort, has_call)
    # The mean of 4,000 has a standard error of 0.022, and P's diagonal is known to about 5%.
    mean = hail_strat.eigenstrat(data, y, k=2).assoc["CHISQ"][is_partial].mean()
    assert mean == pytest.approx(1, abs=0.1)


def test_a_partly_typed_variant_has_the_variance_of_its_score_given_the_residuals():
    random = np.random.default_rng(2)
    n, pairs, correlation = 200, np.arange(120).reshape(60, 2), random.uniform(0.2, 0.5, 60)
    predictors, y = random.normal(size=(n, 2)), random.normal(size=n)
    model = fit_null_model(y, predictors, is_logistic=False, calibrate=False)
    dosages = random_dosages(random, 20, n, missing=0.3, frequency=(0.2, 0.5))
    relatives = Relatives(pairs, correlation)
    design = Design.of(
        [model.with_random_effect(model.residuals, 1).with_relatives(relatives)], for_dosages=True
    )
    between = np.zeros((n, n))
    between[pairs[:, 0], pairs[:, 1]] = between[pairs[:, 1], pairs[:, 0]] = correlation

    def excess_and_shrinkage(called):
        rows, related = np.column_stack([np.ones(n), predictors])[called], between[called][:, called]
        projection = np.eye(len(rows)) - rows @ np.linalg.pinv(rows)
        residuals = projection @ y[called]
        shrinkage = 1 + np.trace(projection @ related) / np.trace(projection)
        return residuals @ related @ residuals / (residuals @ residuals), shrinkage

    is_called = ~np.isnan(dosages)
    excess, shrinkage = np.transpose([excess_and_shrinkage(c) for c in [np.ones(n, bool), *is_called]])
    expected = (1 + excess[1:]) / (1 + is_called.mean(axis=1) * excess[0]) * shrinkage[0] / shrinkage[1:]
    assert_allclose(missing_call_factors(centered(dosages, design), design)[0][:, 0], expected, rtol=1e-4)


@pytest.mark.parametrize("max_exact_samples", [3000, 0], ids=["exact", "iterative"])
def test_chromosomes_that_share_a_pass_get_the_same_digits(tmp_path, monkeypatch, max_exact_samples):
    monkeypatch.setattr(mixed.kinship, "MAX_EXACT_SAMPLES", max_exact_samples)
    random = np.random.default_rng(6)
    cohort = families.sibships(random, 3000, 40, 4, 60)
    # Not in the order of their names, and two of them interleaved.
    chromosome = np.r_[np.repeat([10, 2, 1], 600), [3, 4] * 300, [5] * 600]
    prefix = write_fileset(
        tmp_path / "g", cohort.dosages, chromosome=chromosome, bp_position=1 + np.arange(3000) * 10_000
    )
    y = families.quantitative(random, cohort, 0.7)
    traits = sample_table(prefix, y=y, ill=families.cases(y, 0.4))
    passes, write = [], Statistics.write_blocks
    monkeypatch.setattr(
        Statistics, "write_blocks", lambda *given: passes.append(len(given[2])) or write(*given)
    )
    alone, together = (hail_strat.eigenstrat(prefix, traits, k=2, threads=count) for count in (1, 8))
    assert max(passes) == 2100 and alone.assoc["CHISQ"].notna().all()
    assert alone.assoc.equals(together.assoc)
