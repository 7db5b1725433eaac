"""Who is called a relative or a duplicate, and who is not."""

import itertools
import math

import numpy as np
import pgenlib
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hail_strat
import naive
from cohorts import as_genotypes, populations, random_dosages, sample_table, write_fileset
from hail_strat.kernels.calls import Counts
from hail_strat.methods import kinship
from hail_strat.methods.kinship import ancestry, chance, copies, groups, screen


def gametes(random, dosages):
    return (random.random(dosages.shape) < dosages / 2).astype(float)


def strangers(random, n_variants, n_samples):
    return random_dosages(random, n_variants, n_samples, 0, (0.1, 0.9))


def children(random, fathers, mothers):
    return gametes(random, fathers) + gametes(random, mothers)


def mosaics(random, n_variants, n_samples, n_segments, n_founders):
    """Haplotypes, each a mosaic of a few founders'."""
    founders = random.random((n_variants, n_founders)) < random.uniform(0.1, 0.9, (n_variants, 1))
    copied = random.integers(0, n_founders, (n_segments, n_samples)).repeat(n_variants // n_segments, 0)
    return np.take_along_axis(founders, copied, 1).astype(float)


def write_genome(prefix, dosages, n_chromosomes=20):
    places = np.arange(len(dosages))
    names = [f"c{number}" for number in places * n_chromosomes // len(dosages)]
    return write_fileset(prefix, dosages, chromosome=names, bp_position=1 + places * 9973)


def write_imputed(folder, dosages):
    n_variants, n_samples = dosages.shape
    with pgenlib.PgenWriter(bytes(folder / "d.pgen"), n_samples, n_variants, dosage_present=True) as pgen:
        pgen.append_dosages_batch(np.ascontiguousarray(dosages, np.float32))
    (folder / "d.psam").write_text("#IID\n" + "".join(f"s{i}\n" for i in range(n_samples)))
    rows = [f"{1 + j * 22 // n_variants}\t{1 + j * 9973}\tv{j}\tG\tA\n" for j in range(n_variants)]
    (folder / "d.pvar").write_text("#CHROM\tPOS\tID\tREF\tALT\n" + "".join(rows))
    return str(folder / "d.pgen")


def pairs_of(result):
    return set(map(tuple, result.fit.relatives.pairs.tolist()))


def test_the_screen_finds_every_pair_that_measuring_all_would(monkeypatch):
    monkeypatch.setattr(screen, "TILE_SAMPLES", 100)
    monkeypatch.setattr(screen, "STRIP_SAMPLES", 40)
    random = np.random.default_rng(2)
    dosages = strangers(random, 12_000, 250)
    # Pairs on both sides of the threshold, and a batch that lacks a third of the variants.
    for first in range(170, 250, 2):
        shared = random.random(12_000) < random.uniform(0.12, 0.24)
        dosages[shared, first] = dosages[shared, first + 1]
    dosages[::3, 100:210] = np.nan
    genotypes, samples = as_genotypes(dosages), np.arange(250)
    everyone = kinship.measure_kinship(genotypes, np.transpose(np.triu_indices(250, 1)))
    assert (np.abs(everyone.kinship - 0.0884) < 0.01).sum() >= 3
    sketch = genotypes.select(variants=random.permutation(12_000)[:8192])
    found, _ = kinship.RelativeSearch(genotypes, kinship.Extent.WHOLE, sketch, samples, 0.0884).among(samples)
    assert_array_equal(found.pairs, everyone.pairs[everyone.kinship > 0.0884])


def test_of_two_duplicates_the_phenotyped_one_stays_and_then_the_case(tmp_path):
    dosages = strangers(np.random.default_rng(3), 6000, 100)
    dosages[:, [1, 3]] = dosages[:, [0, 2]]
    prefix = write_fileset(tmp_path / "d", dosages)
    phenotype = sample_table(prefix, y=[np.nan, 1, 1, 2, *[1, 2] * 48])
    for options in ({}, {"related_pairs": [("s0", "s1"), ("s2", "s3")], "kinship": False}):
        result = hail_strat.eigenstrat(prefix, phenotype, k=2, **options)
        assert result.samples["REASON"][:5].tolist() == ["duplicate_of=s1", ".", "duplicate_of=s3", ".", "."]
        assert result.samples["STATUS"][0] == "related"
        assert result.assoc["NMISS"].max() == 98
        assert "98 fitted, 2 duplicates" in repr(result)
    assert hail_strat.eigenstrat(prefix, phenotype, k=2, keep_related=True).assoc["NMISS"].max() == 99


def test_a_trio_loses_its_child_alone():
    assert list(kinship.choose_relatives_to_drop(np.array([[0, 1], [0, 2]]), np.zeros(3))) == [0]


def naive_choice(pairs, priority):
    relatives = {sample: set() for sample in range(len(priority))}
    for first, second in pairs[pairs[:, 0] != pairs[:, 1]].tolist():
        relatives[first].add(second)
        relatives[second].add(first)
    undecided, dropped = set(relatives), {}
    while undecided:
        keeper = min(undecided, key=lambda each: (-priority[each], len(relatives[each] & undecided), each))
        dropped |= dict.fromkeys(relatives[keeper] & undecided, keeper)
        undecided -= {keeper, *dropped}
    return dropped


@pytest.mark.parametrize(("n_samples", "n_pairs"), [(1, 1), (2, 3), (37, 300), (256, 400), (301, 200)])
def test_the_choice_is_by_priority_and_then_by_fewest_relatives_left(n_samples, n_pairs):
    random = np.random.default_rng(n_samples)
    pairs, priority = random.integers(0, n_samples, (n_pairs, 2)), random.integers(0, 3, n_samples) / 2
    assert kinship.choose_relatives_to_drop(pairs, priority) == naive_choice(pairs, priority)


@pytest.mark.parametrize(("frequency", "missing"), [((0.45, 0.5), 0), ((0.02, 0.5), 0.1)])
def test_the_screen_passes_pairs_at_the_threshold_and_hardly_any_strangers(frequency, missing):
    random, n_pairs, threshold = np.random.default_rng(12), 400, 0.0884
    frequencies = random.uniform(*frequency, (8192, 1)).astype(np.float32)
    haplotypes = random.random((4, 8192, n_pairs), np.float32) < frequencies
    haplotypes[2] = np.where(random.random((8192, n_pairs)) < 4 * threshold, haplotypes[0], haplotypes[2])
    dosages = np.hstack([haplotypes[:2].sum(axis=0), haplotypes[2:].sum(axis=0)]).astype(float)
    dosages[random.random(dosages.shape) < missing] = np.nan
    sketch = as_genotypes(dosages)
    found = screen.screen_pairs(sketch, np.arange(2 * n_pairs), 10**6, threshold, sketch.engine).pairs
    assert np.count_nonzero(found[:, 1] - found[:, 0] == n_pairs) >= n_pairs - 1
    assert len(found) < n_pairs + 30


def test_those_who_stay_are_unrelated_and_each_one_dropped_names_one_of_them():
    random = np.random.default_rng(4)
    pairs = random.integers(0, 300, (600, 2))
    dropped = kinship.choose_relatives_to_drop(pairs, random.integers(0, 3, 300).astype(float))
    related = {frozenset(pair) for pair in pairs.tolist() if pair[0] != pair[1]}
    assert all(pair & dropped.keys() for pair in related)
    assert all(frozenset(pair) in related and pair[1] not in dropped for pair in dropped.items())


@pytest.mark.parametrize(("fst", "missing_rate"), [(0.22, 0.0), (0.4, 0.03)])
def test_children_of_two_populations_are_related_only_to_their_sibs(tmp_path, fst, missing_rate):
    random = np.random.default_rng(5)
    dosages, labels = populations(random, 8000, [160, 160], fst)
    first, second = dosages[:, labels == 0], dosages[:, labels == 1]
    # Five pairs of sibs, five of half-sibs and 50 only children.
    fathers, mothers = np.r_[:60, :10], np.r_[:60, :5, 60:65]
    mixed = children(random, first[:, fathers], second[:, mothers])
    dosages = np.hstack([mixed, first[:, 65:], second[:, 65:]])
    dosages[random.random(dosages.shape) < missing_rate] = np.nan
    assert naive.kinship(dosages[:, 20], dosages[:, 21]) > 0.1
    result = hail_strat.pca(write_genome(tmp_path / "d", dosages), k=2)
    assert pairs_of(result) == {(child, 60 + child) for child in range(10)}
    assert_allclose(result.fit.relatives.kinship[0], naive.kinship(dosages[:, 0], dosages[:, 60]))


def test_the_variance_about_own_frequencies_equals_its_definition():
    random = np.random.default_rng(6)
    dosages = populations(random, 3000, [50, 51], 0.2)[0].astype(float)
    centered = dosages - dosages[:, ::2].mean(axis=1, keepdims=True)
    loading = np.linalg.svd(centered[:, ::2], full_matrices=False)[0][:, :1]
    residuals = centered - loading @ (loading.T @ centered)
    fitted = ancestry.Ancestry.of(as_genotypes(dosages), np.arange(0, 101, 2))
    assert_allclose(fitted.variance, (residuals**2).mean(axis=0), rtol=1e-3)
    first, second = residuals[:, 1], residuals[:, 99]
    expected = first @ second / (first @ first + second @ second)
    assert_allclose(fitted.kinship(np.array([[1, 99]])).kinship, expected, atol=1e-3)


def test_half_sib_families_are_not_taken_for_populations(tmp_path):
    random = np.random.default_rng(7)
    parents = strangers(random, 6000, 325)
    dosages = children(random, parents[:, 300:].repeat(12, axis=1), parents[:, :300])
    dosages[:, 299] = dosages[:, 298]
    result = hail_strat.pca(write_genome(tmp_path / "d", dosages), k=2)
    assert result.fit.is_family_cohort
    assert len(pairs_of(result)) > 0.8 * 25 * math.comb(12, 2)
    assert result.samples["REASON"][result.samples["STATUS"] == "related"].tolist() == ["duplicate_of=s298"]


def test_a_cohort_typed_three_times_is_no_family(tmp_path):
    dosages = np.tile(strangers(np.random.default_rng(8), 4000, 40), 3)
    fit = hail_strat.pca(write_genome(tmp_path / "d", dosages), k=2).fit
    assert (fit.is_family_cohort, fit.roles.n_duplicates) == (False, 80)


@pytest.mark.parametrize(
    ("n_chromosomes", "n_segments", "n_founders"), [(1, 4, 150), (1, 2, 60), (3, 6, 150)]
)
def test_strangers_who_share_haplotypes_on_a_short_genome_are_not_related(
    tmp_path, n_chromosomes, n_segments, n_founders
):
    haplotypes = mosaics(np.random.default_rng(9), 3000, 600, n_segments, n_founders)
    dosages = haplotypes[:, :300] + haplotypes[:, 300:]
    dosages[:, 1] = dosages[:, 0]
    everyone = kinship.measure_kinship(as_genotypes(dosages), np.transpose(np.triu_indices(300, 1)))
    assert (everyone.kinship > 0.0884).sum() > 20
    result = hail_strat.pca(write_genome(tmp_path / "d", dosages, n_chromosomes), k=2)
    assert pairs_of(result) == {(0, 1)}
    assert "short a genome" in result.summary["fit"]["skipped"]["distant_relatives"]


@pytest.mark.parametrize("n_chromosomes", [1, 3, 2000])
def test_relatives_are_found_on_few_chromosomes_or_many_scaffolds(tmp_path, n_chromosomes):
    random = np.random.default_rng(10)
    parents = strangers(random, 8000, 120)
    dosages = np.hstack([parents, children(random, parents[:, :5], parents[:, 5:10])])
    result = hail_strat.pca(write_genome(tmp_path / "d", dosages, n_chromosomes), k=2)
    assert pairs_of(result) == {(parent, 120 + parent % 5) for parent in range(10)}


@pytest.mark.parametrize("mean", [0.2, 3.0, 500.0])
def test_the_skewed_limit_has_the_deviance_of_the_normal_one(mean):
    count = mean + math.sqrt(mean) * chance._poisson_limit(5.0, 1 / mean)
    assert count > mean
    assert_allclose(2 * (count * math.log(count / mean) - count + mean), 25)


def test_a_family_too_large_to_list_is_projected_and_tested(tmp_path, monkeypatch):
    monkeypatch.setattr(screen, "MAX_PAIRS", 5000)
    monkeypatch.setattr(screen, "TILE_SAMPLES", 300)
    random = np.random.default_rng(11)
    founders = strangers(random, 8000, 701)
    dosages = np.hstack([children(random, founders[:, [700] * 300], founders[:, :300]), founders[:, 300:700]])
    dosages[:, 299] = dosages[:, 0]
    prefix = write_genome(tmp_path / "d", dosages)
    result = hail_strat.eigenstrat(prefix, sample_table(prefix, y=random.normal(size=700)), k=3)
    fitted = result.fit.roles.fitted
    assert not result.fit.is_family_cohort
    assert fitted[300:].all()
    assert 1 <= fitted[:300].sum() <= 5
    assert len(pairs_of(result)) < 6000
    assert "all_related_pairs" in result.summary["fit"]["skipped"]
    assert (result.fit.roles.n_duplicates, result.assoc["NMISS"].max()) == (1, 699)


@pytest.mark.parametrize(
    ("name", "options", "n_related", "n_duplicates"),
    [
        ("hapmap2_trios", {}, 72, 10),
        ("hapmap3_957", {}, 70, 0),
        ("hapmap3_asw_mxl_related", {}, 65, 0),
        ("mouse_hs1940", {}, 9, 9),
        ("kg_eur_bolt", {"chr": "22"}, 0, 0),
        ("kg_eur_chr2", {}, 0, 0),
    ],
)
def test_relatives_in_public_cohorts(public, name, options, n_related, n_duplicates):
    fit = hail_strat.pca(public(name), k=2, **options).fit
    assert (fit.roles.counts()["related"], fit.roles.n_duplicates) == (n_related, n_duplicates)
    assert fit.is_family_cohort == (name == "mouse_hs1940")


def test_mixed_parentage_is_seen_through_without_one_of_the_parents_populations(tmp_path):
    random = np.random.default_rng(12)
    dosages, labels = populations(random, 8000, [80, 180, 100], [0.25, 0.25, 0.05])
    absent, present, other = (dosages[:, labels == label] for label in range(3))
    mixed = children(random, absent[:, np.r_[:80, 0]], present[:, np.r_[:80, 0]])
    assert naive.kinship(mixed[:, 1], mixed[:, 2]) > 0.0884
    result = hail_strat.pca(write_genome(tmp_path / "d", np.hstack([mixed, present[:, 80:], other])), k=2)
    assert pairs_of(result) == {(0, 80)}


@pytest.mark.parametrize(("n_children", "others"), [(50, 1), (10, 1), (30, 2), (40, None)])
def test_children_who_all_look_related_are_related_only_to_their_sibs(tmp_path, n_children, others):
    random = np.random.default_rng(13)
    dosages, labels = populations(random, 8000, [50, 200, 150], [0.3, 0.3, 0.3])
    # The last two are a sib of the first and a half-sib of the second.
    fathers, mothers = np.r_[:n_children, 0, 1], np.r_[:n_children, 0, 199]
    mixed = children(random, dosages[:, labels == 0][:, fathers], dosages[:, labels == 1][:, mothers])
    assert naive.kinship(mixed[:, 2], mixed[:, 3]) > 0.1
    cohort = np.hstack([mixed, dosages[:, labels == others][:, 50:150]])
    result = hail_strat.pca(write_genome(tmp_path / "d", cohort), k=2)
    assert pairs_of(result) == {(0, n_children), (1, n_children + 1)}


@pytest.mark.parametrize(("n_children", "error_rate"), [(8, 0.0), (40, 0.01)])
def test_half_sibs_of_a_more_heterozygous_population_stay_related(tmp_path, n_children, error_rate):
    random = np.random.default_rng(14)
    dosages, labels = populations(random, 8000, [41, 100], [0.02, 0.3])
    parents = dosages[:, labels == 0]
    family = children(random, parents[:, [40] * n_children], parents[:, :n_children])
    family = np.where(random.random(family.shape) < error_rate, np.abs(family - 1), family)
    result = hail_strat.pca(write_genome(tmp_path / "d", np.hstack([family, dosages[:, labels == 1]])), k=2)
    assert len(pairs_of(result)) == math.comb(n_children, 2)


def test_the_departure_from_one_parent_equals_its_definition():
    calls = np.random.default_rng(15).integers(-1, 3, (60, 7))
    products = [
        (1 if row[third] == 1 else -1) * (1 if row[fourth] == 1 else -1)
        for row in calls
        for first, second, third, fourth in itertools.permutations(np.flatnonzero(row >= 0), 4)
        if (row[first], row[second]) == (0, 2)
    ]
    counts = Counts(np.column_stack([(calls == call).sum(axis=1) for call in (-1, 1, 2)]), 7)
    assert_allclose(groups.departure_from_one_parent(counts, 1)[0], np.mean(products))


def test_poor_imputation_neither_makes_relatives_nor_hides_copies(tmp_path, monkeypatch):
    monkeypatch.setattr(copies, "PAIRS_AT_ONCE", 2)
    random = np.random.default_rng(16)
    truth = strangers(random, 8000, 160)
    truth[:, 159] = children(random, truth[:, 157], truth[:, 158])
    # Posterior means, from a signal that is weak in the first 60 samples.
    p, noise = truth.mean(axis=1, keepdims=True) / 2, np.where(np.arange(160) < 60, 0.9, 0.15)
    seen = truth + noise * random.normal(size=truth.shape)
    priors = (1 - p) ** 2, 2 * p * (1 - p), p**2
    weights = [prior * np.exp(-((seen - call) ** 2) / (2 * noise**2)) for call, prior in enumerate(priors)]
    dosages = (weights[1] + 2 * weights[2]) / sum(weights)
    dosages[:, 1] = dosages[:, 0]
    result = hail_strat.pca(write_imputed(tmp_path, dosages), k=2)
    assert pairs_of(result) == {(0, 1), (157, 159), (158, 159)}
    assert result.samples["REASON"][1] == "duplicate_of=s0"
