"""Saved models, and the samples that are placed on them."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import hail_strat
import naive
from cohorts import as_genotypes, populations, random_dosages, read_table, sample_table, write_fileset
from hail_strat.methods.alleles import match_variants
from hail_strat.methods.projection import least_squares_scores


@pytest.mark.parametrize(("k", "missing"), [(1, 0.0), (10, 0.02), (20, 0.8)])
def test_least_squares_matches_one_fit_per_sample(k, missing):
    random = np.random.default_rng(k)
    dosages, (mean, scale) = random_dosages(random, 2500, 37, missing), random.uniform(0.5, 1.5, (2, 2500))
    loadings = random.normal(size=(2500, k)) * np.geomspace(1, 100, k)
    scores, n_called, imputed = least_squares_scores(as_genotypes(dosages), mean, scale, loadings)
    x = np.nan_to_num((dosages - mean[:, None]) * scale[:, None])
    assert_allclose(imputed, x.T @ loadings / (loadings**2).sum(axis=0), atol=1e-3)
    expected = naive.least_squares_scores(dosages, mean, scale, loadings)
    assert_allclose(scores / expected.std(axis=0), expected / expected.std(axis=0), atol=2e-3)
    assert n_called.tolist() == (~np.isnan(dosages)).sum(axis=0).tolist()


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    """A model of 300 samples by 30,000 variants at FST 0.005, and 1,200 samples held out."""
    folder = tmp_path_factory.mktemp("wide")
    dosages, labels = populations(np.random.default_rng(0), 30_000, [500] * 3, 0.005)
    held_out = np.arange(1500) % 5 > 0
    prefix = write_fileset(folder / "reference", dosages[:, ::5])
    groups = sample_table(prefix, group=[f"pop{label}" for label in labels[::5]])
    reference = hail_strat.pca(prefix, labels=groups, out=folder / "reference", no_report=True)
    return reference, str(folder / "reference.model"), dosages[:, held_out], labels[held_out]


def centroid_errors(reference, placed, labels):
    fitted = reference.samples[["PC1", "PC2"]].groupby(labels[::4]).mean()
    held_out = placed.samples[["PC1", "PC2"]].groupby(labels).mean()
    return np.linalg.norm(held_out - fitted, axis=1) / np.linalg.norm(fitted, axis=1)


@pytest.mark.parametrize("change", ["none", "swapped", "flipped", "sparse"])
def test_held_out_samples_land_on_their_population(wide, tmp_path, change):
    reference, model, dosages, labels = wide
    random, dosages, alleles = np.random.default_rng(1), dosages.copy(), np.tile(["A", "G"], (30_000, 1))
    half = random.random(30_000) < 0.5
    if change in ("swapped", "flipped"):
        dosages[half], alleles[half] = 2 - dosages[half], ["G", "A"] if change == "swapped" else ["C", "T"]
    if change == "sparse":
        dosages[random.random(dosages.shape) < 0.8] = np.nan
    prefix = write_fileset(tmp_path / "new", dosages, allele_1=alleles[:, 0], allele_2=alleles[:, 1])
    placed = hail_strat.project(prefix, model)
    assert centroid_errors(reference, placed, labels).max() < 0.05
    assert (placed.samples["GROUP"] == [f"pop{label}" for label in labels]).mean() > 0.97
    assert (
        centroid_errors(reference, hail_strat.project(prefix, model, shrinkage=False), labels) > 0.3
    ).all()


def test_one_sample_lands_where_it_does_among_many(wide, tmp_path):
    _, model, dosages, _ = wide
    alone, among = (
        hail_strat.project(write_fileset(tmp_path / f"d{n}", dosages[:, :n]), model) for n in (1, 20)
    )
    assert_allclose(alone.fit.scores[0], among.fit.scores[0], atol=1e-6)


def test_the_fitted_cohort_is_not_corrected_for_a_shrinkage_it_does_not_have(wide):
    reference, model, _, _ = wide
    again = hail_strat.project(model.removesuffix(".model"), model)
    assert_allclose(again.fit.scores, reference.fit.scores, atol=1e-4)


def test_fit_samples_places_the_others_as_project_would(wide, tmp_path):
    reference, model, dosages, _ = wide
    both = write_fileset(
        tmp_path / "both", np.hstack([naive.read_dosages(model.removesuffix(".model")), dosages[:, :30]])
    )
    result = hail_strat.pca(both, fit_samples=[f"s{i}" for i in range(300)])
    assert result.samples["STATUS"].tolist() == ["fitted"] * 300 + ["projected"] * 30
    placed = hail_strat.project(write_fileset(tmp_path / "new", dosages[:, :30]), reference)
    assert_allclose(result.fit.scores[300:], placed.fit.scores, atol=1e-4)


def test_too_little_overlap_is_refused_with_the_counts(wide, tmp_path):
    _, model, dosages, _ = wide
    with pytest.raises(
        hail_strat.InputError, match=r"Only 500 of the 30,000 variants .* 29,500 are not found"
    ):
        hail_strat.project(write_fileset(tmp_path / "few", dosages[:500]), model, out=tmp_path / "out")
    assert not list(tmp_path.glob("*out*"))


def test_a_model_holds_no_sample_id(wide):
    with np.load(wide[1], allow_pickle=False) as archive:
        assert not any(300 in archive[name].shape for name in archive)
        assert not any(
            b"s29" in archive[name].tobytes() for name in archive if archive[name].dtype == np.uint8
        )


def test_matching_by_position_then_id_with_swaps_flips_and_doubt():
    def table(*rows):
        return pl.DataFrame(
            [row.split() for row in rows], ["CHR", "SNP", "BP", "A1", "A2"], orient="row"
        ).cast({"BP": int})

    model = table(
        "1 a 10 A G",
        "1 b 20 A C",
        "1 c 30 A T",
        "1 d 40 C T",
        "1 e 50 G A",
        "1 f 60 A G",
        "1 g 70 A AT",
        "1 h 80 A G",
    )
    same_strand = [
        "1 x 10 A C",
        "1 y 10 g a",
        "2 b 99 A C",
        "1 c 30 T A",
        "1 d 40 0 T",
        "1 f 60 A C",
        "1 g 70 AT A",
    ]
    matches = match_variants(model, table(*same_strand), trust_positions=True)
    found = list(zip(matches.in_model, matches.in_cohort, matches.is_swapped, strict=True))
    assert found == [(0, 1, True), (1, 2, False), (2, 3, True), (3, 4, False), (6, 6, True)]
    assert [matches.counts[key] for key in ("by_id", "other_alleles", "not_found")] == [1, 1, 2]

    identical, reordered = (
        match_variants(model, other, trust_positions=True) for other in (model, model.reverse())
    )
    assert identical.counts == reordered.counts
    assert identical.in_cohort.tolist() == identical.in_model.tolist() == list(range(8))

    matches = match_variants(model, table(*same_strand, "1 e 50 T C"), trust_positions=True)
    assert matches.in_model.tolist() == [0, 1, 3, 6, 4]
    assert matches.is_swapped[-1]
    assert [matches.counts[key] for key in ("strand_flips", "dropped_strand_in_doubt")] == [1, 1]


def test_hapmap_lands_on_the_right_populations_of_1000_genomes(public):
    reference, new = public("kg1092_overlap"), public("hapmap3_overlap")
    labels = read_table(Path(reference).with_name("labels.tsv"))
    placed = hail_strat.project(
        new, hail_strat.pca(reference, labels=labels, label_name="population")
    ).samples
    truth = read_table(Path(new).with_name("labels.tsv"))["population"]
    allowed = {
        "YRI": ["YRI"],
        "LWK": ["LWK"],
        "JPT": ["JPT"],
        "CHB": ["CHB", "CHS"],
        "TSI": ["TSI", "IBS"],
        "CEU": ["CEU", "GBR"],
    }
    for population, groups in allowed.items():
        assert placed["GROUP"][truth == population].isin(groups).mean() > 0.8, population


def test_a_continent_that_the_reference_lacks_gets_no_group(public):
    prefix = public("kg2504")
    labels = read_table(Path(prefix).with_name("labels.tsv"))
    known = labels["region"].isin(["AFR", "EUR", "EAS"]) & (np.arange(2504) % 2 == 0)
    groups = hail_strat.pca(
        prefix, labels=labels, label_name="region", fit_samples=labels[known][["FID", "IID"]]
    ).samples["GROUP"]
    assert (groups[labels["region"] == "SAS"] == "none").mean() > 0.9
    held_out = labels["region"].isin(["AFR", "EUR", "EAS"]) & ~known
    assert (groups[held_out] == labels["region"][held_out]).mean() > 0.97


def test_eigenstrat_reuses_a_model_or_an_eigenvec(tmp_path):
    study = hail_strat.simulate("populations", out=tmp_path / "d", samples=300, variants=8000, fst=0.03)
    first = hail_strat.eigenstrat(study, out=tmp_path / "first", no_report=True)
    for name in ("model", "eigenvec"):
        again = hail_strat.eigenstrat(study, **{name: tmp_path / f"first.{name}"})
        assert_allclose(again.assoc["CHISQ"], first.assoc["CHISQ"], atol=5e-3)


def test_a_duplicate_lands_on_its_twin_and_a_child_between_its_parents(wide, tmp_path):
    dosages, random = naive.read_dosages(wide[1].removesuffix(".model")), np.random.default_rng(2)
    child = random.binomial(1, dosages[:, [1, 299]] / 2).sum(axis=1)
    fit = hail_strat.pca(write_fileset(tmp_path / "d", np.column_stack([dosages, dosages[:, 0], child]))).fit
    assert fit.roles.fitted.sum() == 300
    assert_allclose(fit.scores[300], fit.scores[0], atol=1e-4)
    assert_allclose(fit.scores[301], fit.scores[[1, 299]].mean(axis=0), atol=0.02)
