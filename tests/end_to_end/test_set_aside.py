"""Nobody is set aside for their imputation or their array, and whoever is set aside is accounted for."""

from pathlib import Path

import numpy as np
import pgenlib
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import hypergeom, ttest_ind

import hail_strat
from cohorts import as_calls
from end_to_end.studies import draw, sample_ids, write_columns, write_fileset
from hail_strat.kernels.dosages import fill_missing
from hail_strat.methods.reference_calls import lack_reference_calls
from hail_strat.pipeline import missing_calls
from hail_strat.pipeline.losses import log_hypergeometric_tail
from plink_adapter.errors import InputError
from plink_adapter.packing import MISSING


def pca(dosages, name="data", **options):
    write_fileset(name, dosages, chromosomes=1 + np.arange(len(dosages)) * 22 // len(dosages))
    return hail_strat.pca(name, **options)


def project(dosages, model):
    write_fileset("new", dosages, chromosomes=1 + np.arange(len(dosages)) * 22 // len(dosages))
    return hail_strat.project("new", model=model)


def statuses(result):
    return result.samples["STATUS"].to_numpy()


def most_r2(result, flags):
    return max(np.corrcoef(axis, flags)[0, 1] ** 2 for axis in result.fit.scores.T)


def follows_populations(result):
    first = result.fit.scores[:, 0]
    return abs(np.corrcoef(first, np.arange(len(first)) % 2)[0, 1])


def thinned(dosages, call_rate, seed=5):
    return np.where(np.random.default_rng(seed).random(dosages.shape) < call_rate, dosages, np.nan)


def pseudo_haploid(dosages):
    return 2.0 * (np.random.default_rng(6).random(dosages.shape) < dosages / 2)


def imputed(truth, noise):
    """Posterior means from a reading of each genotype, with each sample's ``noise``."""
    random, p = np.random.default_rng(3), truth.mean(axis=1, keepdims=True) / 2
    sd = random.uniform(0.1, 0.25, p.shape) * noise
    seen, priors = truth + sd * random.normal(size=truth.shape), [(1 - p) ** 2, 2 * p * (1 - p), p**2]
    weights = [prior * np.exp(-(((seen - count) / sd) ** 2) / 2) for count, prior in enumerate(priors)]
    return (weights[1] + 2 * weights[2]) / sum(weights)


def write_pgen(prefix, dosages):
    """pgenlib leaves the hard call missing where the dosage is over 0.1 from it."""
    n_variants, n_samples = dosages.shape
    with pgenlib.PgenWriter(
        f"{prefix}.pgen".encode(), n_samples, n_variants, False, dosage_present=True
    ) as out:
        out.append_dosages_batch(np.ascontiguousarray(np.nan_to_num(dosages, nan=-9), np.float32))
    Path(f"{prefix}.psam").write_text("\n".join(["#IID", *sample_ids(n_samples), ""]))
    rows = [f"{1 + n * 22 // n_variants} {1 + 50_000 * n} v{n} G A" for n in range(n_variants)]
    Path(f"{prefix}.pvar").write_text("\n".join(["#CHROM POS ID REF ALT", *rows, ""]).replace(" ", "\t"))


def test_a_drawn_call_is_beside_its_dosage_with_that_mean_in_any_block():
    dosages = np.repeat(np.float32([0, 0.15, 0.5, 1, 1.3, 2, 2.005, np.nan, -9])[:, None], 20_001, axis=1)
    counts = np.full(dosages.shape, MISSING, np.uint8)
    counts[:, 0] = 1
    alone = counts[4:5].copy()
    fill_missing(counts, dosages)
    fill_missing(alone, dosages[4:5])
    assert (counts[:, 0] == 1).all() and (counts[7:, 1:] == MISSING).all()
    assert np.abs(counts[:7, 1:] - dosages[:7, 1:]).max() < 1
    assert_allclose(counts[:7, 1:].mean(axis=1), dosages[:7, 1], atol=0.01)
    assert_array_equal(alone[0], counts[4])


@pytest.mark.parametrize("noise", [1.6, 2.8])
@pytest.mark.parametrize("is_an_ancestry", [True, False])
def test_a_poorly_imputed_minority_stays_and_lands_where_its_dosages_do(noise, is_an_ancestry):
    numbers = np.r_[0:400:2, 1:120:2]
    truth = draw(400, 8000)[:, numbers]
    is_poor = numbers % 2 == 1 if is_an_ancestry else numbers % 10 < 2
    dosages = imputed(truth, np.where(is_poor, noise, 1))
    write_pgen("imputed", dosages)
    result = hail_strat.pca("imputed")
    assert (statuses(result) == "fitted").all()
    assert result.fit.call_rate.min() == 1

    mean = dosages.mean(axis=1, keepdims=True)
    x = (dosages - mean) / np.sqrt(mean * (2 - mean) + 1e-9)
    ideal, ours = np.linalg.eigh(x.T @ x)[1][:, -1], result.fit.scores[:, 0]
    assert abs((ours * np.sign(ours @ ideal) - ideal)[is_poor].mean()) < 0.02 * ideal.std()
    if not is_an_ancestry:
        assert most_r2(result, is_poor) < 0.03
    assert hail_strat.project("imputed", model=result).fit.call_rate.min() == 1


def test_a_missing_dosage_is_still_a_missing_call():
    dosages = imputed(draw(61, 2000), 1.6)
    dosages[:, 7] = thinned(dosages[:, 7], 0.5)
    write_pgen("imputed", dosages)
    assert_array_equal(np.flatnonzero(statuses(hail_strat.pca("imputed")) != "fitted"), [7])


#: The samples of each smaller array, and the share of the variants that it lacks.
ARRAYS = {
    "a fifth": [(slice(80), 0.15)],
    "few samples": [(slice(12), 0.2)],
    "half and half": [(slice(200), 0.6)],
    "the majority": [(slice(370), 0.7)],
    "three": [(slice(80), 0.25), (slice(80, 180), 0.15)],
    "no complete one": [(slice(200), 0.35), (slice(200, 400), 0.35)],
}


@pytest.mark.parametrize("arrays", ARRAYS.values(), ids=ARRAYS)
def test_samples_on_smaller_arrays_stay_and_poor_dna_goes(arrays):
    random, dosages, poor = np.random.default_rng(4), draw(400, 6000, missing=0.01), [3, 150, 398, 399]
    is_shared = np.ones(6000, bool)
    for samples, share in arrays:
        is_lacking = random.random(6000) < share
        dosages[is_lacking, samples], is_shared = np.nan, is_shared & ~is_lacking
    dosages[:, poor] = thinned(dosages[:, poor], 0.75)
    result = pca(dosages)
    assert_array_equal(np.flatnonzero(statuses(result) != "fitted"), poor)
    assert is_shared[result.fit.variants].all()
    assert len(result.fit.variants) > 0.95 * is_shared.sum()
    is_on_first = np.isin(np.arange(400), np.arange(400)[arrays[0][0]])
    assert most_r2(result, is_on_first) < 0.04


@pytest.mark.parametrize(("n_arrays", "size", "share"), [(1, 6, 0.87), (5, 8, 0.45), (1, 60, 0.6)])
def test_arrays_that_would_cost_the_fit_too_much_are_projected_and_tested(n_arrays, size, share):
    random, dosages, n_small = np.random.default_rng(4), draw(400, 6000, missing=0.01), n_arrays * size
    for start in range(0, n_small, size):
        dosages[random.random(6000) < share, start : start + size] = np.nan
    dosages[:, 3] = thinned(dosages[:, 3], 0.75)
    write_fileset("data", dosages, phenotype=np.where(np.arange(400) < 60, 2, 1))
    result = hail_strat.eigenstrat("data")
    assert_array_equal(np.flatnonzero(statuses(result) == "low_call_rate"), [3])
    assert (result.samples["REASON"] == "on_a_smaller_array").sum() == n_small - 1
    assert result.associations.phenotypes[0].n_cases == 59
    assert len(result.fit.variants) > 5800
    assert follows_populations(result) > 0.99
    # Scores from fewer variants spread more widely, but not to one side.
    scores = result.fit.scores
    assert ttest_ind(scores[:n_small], scores[n_small:], equal_var=False).pvalue.min() > 0.002


def test_an_ancestry_that_is_only_on_a_smaller_array_gets_its_axis():
    dosages = draw(400, 6000)[:, np.r_[1:80:2, 0:400:2]]
    dosages[np.arange(6000) % 4 > 0, :40] = np.nan
    result = pca(dosages)
    assert (statuses(result) == "fitted").all()
    assert most_r2(result, np.arange(240) < 40) > 0.95


def test_cases_on_a_smaller_array_are_all_tested():
    dosages = draw(300, 3000)
    dosages[::6, :55] = np.nan
    write_fileset("data", dosages, phenotype=np.where(np.arange(300) < 60, 2, 1))
    result = hail_strat.eigenstrat("data")
    assert result.associations.phenotypes[0].n_cases == 60
    assert result.assoc["NMISS"].max() == 300


def test_projected_samples_on_a_smaller_array_cost_the_fit_nothing():
    dosages = draw(200, 3000)
    dosages[::2, 180:] = np.nan
    result = pca(dosages, fit_samples=sample_ids(100))
    assert (statuses(result)[100:] == "projected").all()
    assert len(result.fit.variants) > 2900


def test_an_array_that_shares_next_to_nothing_does_not_empty_the_fit():
    dosages = draw(200, 4000)
    dosages[60:, :10] = np.nan
    result = pca(dosages)
    assert_array_equal(np.flatnonzero(statuses(result) == "low_call_rate"), range(10))
    assert len(result.fit.variants) > 3900


def test_clean_data_is_not_read_again(monkeypatch):
    monkeypatch.delattr(missing_calls, "sketch_calls")
    assert (statuses(pca(draw(100, 2000, missing=0.02))) == "fitted").all()


def without_reference_calls(dosages):
    return np.where(dosages == 0, np.nan, dosages)


@pytest.mark.parametrize("command", ["pca", "eigenstrat", "laplacian", "aims --size 10"])
@pytest.mark.parametrize(
    ("spoil", "cause"),
    [(without_reference_calls, "no homozygous reference"), (lambda g: thinned(g, 0.005), "nearly empty")],
)
def test_every_command_names_the_cause_of_unusable_calls(refused, command, spoil, cause):
    write_fileset("data", spoil(draw(100, 4000)), phenotype=[1, 1, 2, 2] * 25)
    assert cause in refused(f"{command} --bfile data --out out", late=True)


def test_absent_reference_calls_are_seen_whichever_allele_is_first():
    dosages = without_reference_calls(draw(40, 3000))
    dosages = np.where(np.nanmean(dosages, axis=1, keepdims=True) > 1, 2 - dosages, dosages)
    with pytest.raises(InputError, match="40 of 40 samples have no homozygous reference"):
        pca(dosages)


def test_a_minority_without_reference_calls_is_set_aside_for_that():
    dosages = draw(100, 3000)
    dosages[:, :40] = without_reference_calls(dosages[:, :40])
    write_columns("sites.tsv", SITE=["north"] * 40 + ["south"] * 60)
    result = pca(dosages, labels="sites.tsv")
    assert result.samples["REASON"].tolist() == ["no_reference_calls"] * 40 + ["."] * 60
    assert "40 of 100 samples have no homozygous reference" in repr(result)
    assert "40 went for lack of homozygous reference" in repr(result)
    assert "--min-call-rate" not in repr(result)


def with_few_reference_calls(dosages):
    return np.where(dosages == 0, thinned(dosages, 0.03), dosages)


def merged_in_pairs(dosages):
    is_listed = np.repeat(dosages[:, ::2] + dosages[:, 1::2] > 0, 2, axis=1)
    return np.where(is_listed, dosages, np.nan)


@pytest.mark.parametrize("spoil", [with_few_reference_calls, merged_in_pairs])
def test_reference_calls_need_not_be_wholly_absent(spoil):
    random = np.random.default_rng(10)
    dosages = random.binomial(2, random.beta(0.6, 1.5, (3000, 1)), (3000, 150)).astype(float)
    with pytest.raises(InputError, match="150 of 150 samples have no homozygous reference"):
        pca(spoil(dosages))
    dosages[:, :30] = spoil(dosages[:, :30])
    assert pca(dosages).samples["REASON"].tolist() == ["no_reference_calls"] * 30 + ["."] * 120


def test_poorly_called_hybrids_are_not_taken_to_lack_reference_calls():
    dosages = draw(200, 3000, fst=0.6)
    gametes = np.random.default_rng(11).random((3000, 60)) < dosages[:, :60] / 2
    hybrids = thinned(1.0 * gametes[:, ::2] + gametes[:, 1::2], 0.6)
    assert "no_reference_calls" not in pca(np.hstack([hybrids, dosages[:, 60:]])).samples["REASON"].tolist()


@pytest.mark.parametrize(("n_samples", "rate"), [(200, 0.005), (100, 0.015), (6, 0.3), (20, 0.1)])
def test_sparse_diploid_calls_are_not_taken_for_absent_reference_calls(n_samples, rate):
    random = np.random.default_rng(41)
    dosages = random.binomial(2, random.uniform(0.1, 0.9, (6000, 1)), (6000, n_samples)).astype(float)
    dosages[random.random(dosages.shape) > rate] = np.nan
    assert not lack_reference_calls(as_calls(dosages), np.ones(n_samples, bool)).any()


def test_project_gives_no_scores_to_a_minority_without_reference_calls():
    dosages = draw(200, 3000)
    dosages[:, 180:] = without_reference_calls(dosages[:, 180:])
    samples = project(dosages[:, 100:], pca(dosages[:, :100], k=2)).samples
    assert samples["REASON"].tolist() == ["placed_on_model"] * 80 + ["no_reference_calls"] * 20
    assert samples["PC1"].isna().tolist() == [False] * 80 + [True] * 20


def test_project_refuses_unusable_calls_and_places_ancient_dna():
    dosages = draw(300, 6000, fst=0.2)
    model, new = pca(dosages[:, :200], k=2), dosages[:, 200:]
    for n_samples in (1, 3, 100):
        with pytest.raises(InputError, match="no homozygous reference"):
            project(without_reference_calls(new[:, :n_samples]), model)
        assert (statuses(project(new[:, :n_samples], model)) == "projected").all()
    with pytest.raises(InputError, match="nearly empty"):
        project(thinned(new, 0.005), model)
    for call_rate, least in ((0.01, 0.7), (0.05, 0.9)):
        assert follows_populations(project(thinned(pseudo_haploid(new), call_rate), model)) > least
    new[:, :8] = without_reference_calls(new[:, :8])
    assert project(new, model).summary["warnings"][0].startswith("8 of 100 samples have no homozygous")


def test_sparse_ancient_dna_is_fitted_on_all_its_variants():
    random = np.random.default_rng(7)
    # Some probes capture better than others, in every sample.
    call_rates = random.uniform(0.2, 0.5, 200) * 2 * random.beta(2, 2, (6000, 1))
    result = pca(thinned(pseudo_haploid(draw(200, 6000)), call_rates))
    assert (statuses(result) == "fitted").sum() > 190
    assert "not being on every array" not in result.fit.fitted_variants.removed
    assert follows_populations(result) > 0.9


@pytest.mark.parametrize("kind", ["rare", "common", "inbred", "backcross"])
def test_unusual_frequencies_are_not_taken_for_absent_calls(kind):
    random, shape = np.random.default_rng(8), (3000, 100)
    dosages = {
        "rare": random.binomial(2, 0.02, shape),
        "common": random.binomial(2, 0.95, shape),
        "inbred": 2 * random.binomial(1, 0.3, shape),
        "backcross": 1 + random.binomial(1, 0.5, shape),
    }[kind]
    assert "low_call_rate" not in statuses(pca(thinned(dosages, 0.7), kinship=False))


def losses(result):
    return [warning for warning in result.summary["warnings"] if "not a random part" in warning]


def with_poor_dna(samples, n_samples=300):
    dosages = draw(n_samples, 2000)
    dosages[:, samples] = thinned(dosages[:, samples], 0.6)
    return dosages


def test_the_summary_leads_with_a_lost_ancestry_label_or_cases():
    dosages = with_poor_dna(slice(0, 60, 2))
    first = repr(pca(dosages)).splitlines()[0]
    assert "30 of the 150 samples of the ancestry at the" in first and "end of PC1" in first
    assert "30 went for a low call rate, and --min-call-rate 0 keeps them" in first
    assert "low_call_rate" not in statuses(pca(dosages, min_call_rate=0))

    write_columns("sites.tsv", SITE=["north"] * 60 + ["south"] * 240)
    first = repr(pca(dosages, labels="sites.tsv")).splitlines()[0]
    assert "30 of the 60 samples labelled north went, against 0 of the 240 others" in first

    write_fileset("data", with_poor_dna(slice(30)), phenotype=[2] * 50 + [1] * 250)
    assert "30 of the 50 cases of" in repr(hail_strat.eigenstrat("data")).splitlines()[0]


def test_the_summary_leads_with_an_ancestry_that_is_lost_whole_between_the_others():
    dosages = draw(360, 3000)
    halves = [
        np.random.default_rng(side).random((3000, 30)) < dosages[:, 300 + side :: 2] / 2 for side in (0, 1)
    ]
    admixed = thinned(np.sum(halves, axis=0), 0.6)
    first = repr(pca(np.hstack([dosages[:, :300], admixed]))).splitlines()[0]
    assert "30 of the 30 samples in one cluster of ancestry went, against 0 of the 300" in first


def test_samples_that_a_reused_fit_never_saw_are_not_losses():
    dosages = draw(200, 3000)
    pca(dosages[:, :170], out="fit")
    write_fileset(
        "all", dosages, chromosomes=1 + np.arange(3000) * 22 // 3000, phenotype=[1] * 160 + [2] * 40
    )
    result = hail_strat.eigenstrat("all", eigenvec="fit.eigenvec")
    assert (result.samples["REASON"] == "not_in_the_fit").sum() == 30
    assert not losses(result)


def test_relatives_that_the_mixed_model_tests_are_not_lost():
    dosages, random = draw(200, 6000), np.random.default_rng(9)
    dosages[:, :30] = np.where(random.random((6000, 30)) < 0.5, dosages[:, 30:60], dosages[:, :30])
    write_fileset("data", dosages, phenotype=random.normal(size=200).round(3))
    write_columns("sites.tsv", SITE=["north"] * 60 + ["south"] * 140)
    assert "30 went as relatives" in losses(hail_strat.eigenstrat("data", labels="sites.tsv", mixed=False))[0]
    assert not losses(hail_strat.eigenstrat("data", labels="sites.tsv"))


@pytest.mark.parametrize("n_lost", [2, 6, 20, 60])
def test_random_losses_are_not_remarked_on(n_lost):
    random = np.random.default_rng(n_lost)
    write_columns("sites.tsv", SITE=[f"site{number}" for number in random.integers(0, 12, 300)])
    for _ in range(4):
        result = pca(with_poor_dna(random.choice(300, n_lost, replace=False)), labels="sites.tsv")
        assert (statuses(result) == "low_call_rate").sum() == n_lost
        assert not losses(result)


def test_a_handful_of_outliers_is_not_remarked_on():
    dosages = draw(300, 4000, fst=0.02)
    for sample in range(5):
        dosages[:, sample] = draw(1, 4000, seed=10 + sample, fst=0.5)[:, 0]
    result = pca(dosages)
    assert (statuses(result) == "outlier").sum() == 5
    assert not losses(result)


@pytest.mark.parametrize("table", [(3, 3, 3, 100), (40, 70, 140, 957), (5, 9, 8, 12)])
def test_fishers_tail_matches_scipy(table):
    n_both, n_drawn, n_marked, n = table
    assert log_hypergeometric_tail(*table) == pytest.approx(hypergeom.logsf(n_both - 1, n, n_marked, n_drawn))
