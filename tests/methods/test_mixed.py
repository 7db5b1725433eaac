"""The mixed model against its dense twin."""

from dataclasses import replace

import numpy as np
import pytest
from numba import cloudpickle
from numpy.testing import assert_allclose, assert_array_equal

import families
from cohorts import ENGINE, as_genotypes
from hail_strat.genotypes.threads import ThreadEngine
from hail_strat.methods.association import mixed
from hail_strat.methods.association.mixed import conjugate_gradients, exact, inversion, reml
from hail_strat.methods.association.mixed.families import MAX_FAMILY_SIZE, Families
from hail_strat.methods.association.statistics import Field
from hail_strat.support import progress
from mixed_models import NaiveModel, chromosome_groups, kinship_of, naive_kinship, null_models, statistics_of
from plink_adapter.errors import InputError

N_SAMPLES = 403


@pytest.fixture(params=[True, False], ids=["exact", "iterative"])
def is_exact(request, monkeypatch):
    if not request.param:
        monkeypatch.setattr(mixed.kinship, "MAX_EXACT_SAMPLES", 0)
    return request.param


@pytest.fixture(scope="module")
def complete():
    """Chromosomes are interleaved."""
    cohort = families.sibships(np.random.default_rng(1), 1200, 90, 4, 43)
    return replace(cohort, chromosome=1 + np.arange(1200) % 4)


@pytest.fixture(scope="module")
def cohort(complete):
    dosages = np.where(
        np.random.default_rng(2).random(complete.dosages.shape) < 0.01, np.nan, complete.dosages
    )
    dosages[::100] = 2
    return replace(complete, dosages=dosages)


@pytest.fixture(scope="module")
def models(complete):
    """Linear in tiny units, logistic, and with a family environment. None has the first three samples."""
    random = np.random.default_rng(13)
    predictors = random.normal(size=(N_SAMPLES, 2))[:, [0, 1, 1]]
    y = np.array(
        [families.quantitative(random, complete, *shares) for shares in [(0.5,), (0.8,), (0.3, 0.5)]]
    )
    y[0], y[1] = y[0] * 1e-25, families.cases(y[1] + predictors[:, 0] / 2, 0.4)
    y[random.random(y.shape) < 0.1] = y[:, :3] = predictors[:3] = np.nan
    return [null_models([y[i]], predictors, is_logistic=i == 1)[0] for i in range(3)]


@pytest.fixture
def kinship(cohort):
    return kinship_of(cohort, cohort.sib_pairs(), np.arange(N_SAMPLES) >= 3)


def twin(cohort, model, left_out=None, *, with_family=True):
    gram = np.pad(naive_kinship(cohort.dosages[cohort.chromosome != left_out, 3:]), (3, 0))
    return NaiveModel(model, [gram, cohort.family[:, None] == cohort.family][: 1 + with_family])


def test_each_row_leaves_out_its_own_chromosome(cohort, kinship):
    rows = np.random.default_rng(4).normal(size=(19, N_SAMPLES - 3))
    left_out = [None, 0, 3, 1, 9] * 4
    for row, product, segment in zip(rows, kinship.times(rows, left_out[:19]), left_out, strict=False):
        expected = naive_kinship(cohort.dosages[cohort.chromosome - 1 != segment, 3:]) @ row
        assert_allclose(product, expected, atol=1e-3)


def test_variances_maximize_the_restricted_likelihood(cohort, kinship, models, is_exact):
    fits = mixed.fit_variances(kinship, models, seed=0)
    assert [fit.family_share > 0 for fit in fits] == [False, False, True]
    for model, fit in zip(models, fits, strict=True):
        best = twin(cohort, model, with_family=fit.family_share > 0).reml()
        assert fit.is_exact == is_exact
        assert fit.components[0] == pytest.approx(
            best[0], abs=(0.05 if is_exact else 0.7) * fit.standard_error
        )
        assert fit.components[2] == pytest.approx(best[-1], abs=0.006 if is_exact else 0.07)


def test_residuals_and_variances_of_scores(cohort, complete, kinship, models, is_exact, monkeypatch):
    monkeypatch.setattr(exact, "MATERIAL_STEP", np.inf)
    fits = mixed.fit_variances(kinship, models, seed=0)
    pieces = list(mixed.with_random_effects(kinship, chromosome_groups(kinship, [1, 2]), models, fits, 0))
    solved = {(n, p): model for n, own in pieces for p, model in own.items()}
    assert sorted(solved) == [(group, phenotype) for group in range(2) for phenotype in range(3)]
    for phenotype, fit in enumerate(fits):
        model = solved[1, phenotype]
        naive, effect = twin(cohort, model, left_out=2), model.random_effect
        precision = naive.precision(fit.components)
        expected = precision @ naive.z
        assert_allclose(effect.residuals[model.included], expected, atol=5e-3 * expected.std())
        assert not effect.residuals[~model.included].any()
        assert np.median(np.abs(effect.diagonal[model.included] / precision.diagonal() - 1)) < 0.08
        if is_exact:
            x = complete.dosages[complete.chromosome == 2][:, model.included] * naive.root
            x = (x @ naive.contrasts @ naive.contrasts.T).astype(np.float32)
            assert_allclose(effect.precision.forms(x), (x @ precision * x).sum(axis=-1), rtol=3e-4)
            assert_allclose(
                effect.precision.approximate_forms(x, {}), (x @ precision * x).sum(axis=-1), rtol=0.015
            )
        else:
            ratio = naive.variance_ratio(fit.components, complete.dosages[cohort.chromosome == 2])
            assert effect.variance_ratio == pytest.approx(ratio, rel=0.04)


def test_a_group_with_its_own_samples_and_inheritance(cohort, kinship, models, is_exact):
    """As on Y: half the samples, and whole families alike."""
    random = np.random.default_rng(5)
    y = np.where(models[2].included & (cohort.family % 2 == 0), models[2].phenotype, np.nan)
    (model,) = null_models([y], models[2].predictors)
    dosages = 2.0 * random.binomial(1, 0.3, (300, N_SAMPLES))[:, cohort.family]
    fits = mixed.fit_variances(kinship, models[1:], seed=0)
    group = mixed.VariantGroup(as_genotypes(dosages), None)
    naive = twin(cohort, model)
    precision, x = naive.precision(fits[1].components), dosages[:, model.included]
    scale = naive.z @ precision @ naive.z / naive.contrasts.shape[1]
    expected = (x @ precision @ naive.z) ** 2 / (x @ precision * x).sum(axis=-1) / scale
    chi_square = statistics_of(kinship, [group], [model], fits[1:])[:, 0, Field.CHI_SQUARE]
    assert chi_square.mean() == pytest.approx(expected.mean(), rel=3e-3 if is_exact else 0.1)


def test_a_chromosome_with_most_of_the_heritability_gets_its_own_variances(complete):
    cohort = replace(complete, chromosome=np.where(np.arange(1200) < 200, 1, 2))
    y = families.quantitative(np.random.default_rng(6), cohort, 0.7)
    kinship, models = kinship_of(cohort), null_models([y], np.empty((N_SAMPLES, 0)))
    fits = mixed.fit_variances(kinship, models, seed=0)
    (piece,) = mixed.with_random_effects(kinship, chromosome_groups(kinship, [1]), models, fits, 0)
    naive = NaiveModel(models[0], [naive_kinship(cohort.dosages[200:])])
    refitted, whole = naive.precision(naive.reml()), naive.precision(fits[0].components[[0, 2]])
    precision = naive.precision(piece.models[0].random_effect.precision.components[[0, 2]])
    assert np.linalg.norm(precision - refitted) < np.linalg.norm(precision - whole) / 2


def test_the_only_chromosome_is_not_left_out(cohort, models, is_exact):
    kinship = kinship_of(replace(cohort, chromosome=np.ones(1200, int)))
    fits = mixed.fit_variances(kinship, models[:1], seed=0)
    (group,) = chromosome_groups(kinship, [1])
    whole = statistics_of(kinship, [group._replace(left_out=None)], models[:1], fits)
    assert_array_equal(statistics_of(kinship, [group], models[:1], fits), whole)


def test_a_phenotype_without_heritability_keeps_its_plain_model(cohort, kinship, is_exact):
    y = np.random.default_rng(7).normal(size=N_SAMPLES)
    y -= (np.bincount(cohort.family, y) / np.bincount(cohort.family))[cohort.family] / 8
    y[:3] = np.nan
    models = null_models([y], np.empty((N_SAMPLES, 0)))
    fits = mixed.fit_variances(kinship, models, seed=0)
    (piece,) = mixed.with_random_effects(kinship, chromosome_groups(kinship, [1]), models, fits, 0)
    assert fits[0].heritability == 0 and piece.models[0] is models[0]


def test_nothing_left_to_fit(cohort, kinship, models, is_exact):
    """Too few samples, a constant phenotype, and a group whose only variant is a predictor."""
    y, dosage = np.where(models[2].included, models[2].phenotype, np.nan), np.nan_to_num(cohort.dosages[1:2])
    phenotypes = [np.where(np.cumsum(models[2].included) <= 2, y, np.nan), y * 0, y]
    few, constant, conditioned = null_models(phenotypes, dosage.T)
    fits = mixed.fit_variances(kinship, [few, constant, conditioned], seed=0)
    assert [fit.has_random_effect for fit in fits] == [False, False, True]
    group = mixed.VariantGroup(as_genotypes(dosage), None)
    with progress.journal() as journal:
        pieces = mixed.with_random_effects(kinship, [group], [few, conditioned], fits[::2], seed=0)
        found = {p: model for _, own in pieces for p, model in own.items()}
    assert found[0] is few and not journal.warnings
    assert 0 < found[1].random_effect.variance_ratio < np.inf


class RemoteEngine(ThreadEngine):
    """Sends a copy of each task, as Spark does. An engine cannot be pickled."""

    def stream(self, function, items, result_bytes=0):
        return super().stream(*cloudpickle.loads(cloudpickle.dumps((function, items))))


def test_results_depend_on_neither_the_engine_nor_the_other_phenotypes(
    kinship, models, is_exact, monkeypatch
):
    def run(kinship, models):
        fits = mixed.fit_variances(kinship, models, seed=0)
        return statistics_of(kinship, chromosome_groups(kinship, [2, 3]), models, fits)

    together = run(kinship, models)
    genotypes = replace(kinship.matrix.genotypes, engine=RemoteEngine(1))
    remote = replace(kinship, matrix=replace(kinship.matrix, genotypes=genotypes))
    assert_array_equal(run(remote, models), together)
    assert_allclose(run(kinship, models[2:]), together[:, 2:], rtol=1e-3, atol=1e-4)
    monkeypatch.setattr(exact, "TASK_BYTES", 1)
    monkeypatch.setattr(conjugate_gradients, "ENTRIES_PER_PASS", 1)
    assert_allclose(run(kinship, models), together, rtol=1e-3, atol=1e-4)


def test_a_chromosome_alone_gets_the_same_digits(kinship, models, is_exact):
    fits, groups = mixed.fit_variances(kinship, models, seed=0), chromosome_groups(kinship, [1, 2, 3])
    alone = [statistics_of(kinship, [group], models, fits) for group in groups]
    assert_array_equal(np.concatenate(alone), statistics_of(kinship, groups, models, fits))


def test_a_solver_that_is_cut_short_says_so(kinship, models, monkeypatch):
    monkeypatch.setattr(mixed.kinship, "MAX_EXACT_SAMPLES", 0)
    monkeypatch.setattr(conjugate_gradients, "MAX_ITERATIONS", 2)
    with progress.journal() as journal:
        mixed.fit_variances(kinship, models[:1], seed=0)
    assert "had not converged" in journal.warnings[0]


def test_families_are_a_covariance_and_leave_out_large_pedigrees():
    chain = 7 + np.column_stack([np.arange(MAX_FAMILY_SIZE), 1 + np.arange(MAX_FAMILY_SIZE)])
    # Twins, a trio, half sibs, and a pedigree that is one too large.
    pairs = np.vstack([[[0, 6], [1, 3], [3, 5], [2, 4]], chain])
    found = Families.of(pairs, np.r_[0.5, 0.25, 0.25, 0.125, np.full(len(chain), 0.25)], 110)
    dense = found.times(np.eye(110, dtype=np.float32))
    assert_allclose(dense[[0, 2, 2], [6, 4, 3]], [1.5, 0.5, 0], atol=1e-6)
    assert_array_equal(dense[7:], np.eye(110)[7:])
    assert dense[1, 3] > 0.5 and np.linalg.eigvalsh(dense)[0] > -1e-6
    some = np.array([0, 2, 3, 4, 5, 9])
    rows, columns, values = found.entries(some)
    listed = np.eye(len(some))
    listed[rows, columns] += values
    assert_allclose(listed, dense[np.ix_(some, some)], atol=1e-6)


@pytest.mark.parametrize("size", [1, 65, 193, 801])
def test_the_inverse_needs_only_the_lower_triangle(size):
    x = np.random.default_rng(9).normal(size=(size, 100))
    matrix = x @ x.T / 100 + np.eye(size) / 50
    inverse = np.tril(matrix).astype(np.float32)
    inversion.invert(inverse)
    assert_allclose(inverse, np.linalg.inv(matrix), atol=5e-3)


def test_a_step_that_only_rescales_the_variances_ends_the_search():
    information = np.array([[4000.0, 0, 1000], [0, 1500, 1400], [1000, 1400, 1500]])
    start = reml.Variances(np.array([0.6, 0, 0.4]), 0.6, 0.03, 0, True, information)
    for direction, is_done in ((start.components, True), (np.array([0.6, 0, -0.4]), False)):
        search = reml.RemlSearch(0.02, start)
        search.advance(reml.Moments(information @ direction / 100, information))
        assert search.is_done == is_done


def test_no_variant_varies():
    with pytest.raises(InputError, match="--no-mixed"):
        mixed.Kinship.of(as_genotypes(np.zeros((5, 20))), np.zeros(5, int), np.ones(20, bool), None, ENGINE)
