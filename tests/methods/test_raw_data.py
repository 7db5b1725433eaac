"""The default fit on the hazards of raw data."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import hail_strat
import naive
from cohorts import as_genotypes, populations, random_dosages, read_table, sample_table, write_fileset
from hail_strat.methods import pruning


def explained(scores, groups):
    """Per axis, the share of its variance that lies between the groups."""
    return 1 - (scores - scores.groupby(np.asarray(groups)).transform("mean")).var() / scores.var()


def labels_of(prefix):
    return read_table(Path(prefix).with_name("labels.tsv"))


def test_axes_follow_ancestry_despite_an_inversion_dense_ld_and_families(tmp_path):
    hazards = {"ld_block": 10, "inversion": 600, "families": 8, "family_size": 25, "missing_rate": 0.005}
    study = hail_strat.simulate(
        "populations", out=tmp_path / "d", samples=1200, variants=60_000, fst=0.004, **hazards
    )
    truth, options = read_table(study.truth), {"pheno": study.pheno, "pheno_name": "HEIGHT"}
    default, paper = (
        hail_strat.eigenstrat(study, preset=preset, **options) for preset in ("default", "paper")
    )

    scores = default.samples.filter(like="PC")
    assert (explained(scores, truth["POPULATION"])[:2] > 0.85).all()
    assert (explained(scores, truth["INVERSION"]) < 0.05).all()
    # A sixth of the samples are in families, and rightly lie near their kin on any axis.
    assert (explained(scores, truth["FAMILY"].fillna("none"))[2:] < 0.35).all()
    assert 0.97 < default.summary["lambda_adjusted"] < 1.03
    (region,) = default.summary["fit"]["long_range_ld_regions"]
    inside = default.assoc[read_table(study.variants)["KIND"] == "inversion"]
    assert region["chromosome"] == "2"
    assert inside["BP"].between(region["start"], region["end"]).mean() > 0.9
    assert f"2:{region['start']}-{region['end']}" in repr(default)
    assert set(truth["ROLE"][default.samples["STATUS"] == "related"]) <= {"parent", "child"}

    scores = paper.samples.filter(like="PC")
    assert explained(scores, truth["INVERSION"]).max() > 0.8
    assert (explained(scores, truth["FAMILY"].fillna("none")) > 0.5).sum() >= 3


def test_pruning_leaves_no_correlated_pair_across_block_seams():
    random = np.random.default_rng(1)
    dosages = np.repeat(random_dosages(random, 40, 120, 0.05, (0.1, 0.9)), 20, axis=0)
    dosages = np.where(random.random(dosages.shape) < 0.3, random_dosages(random, 800, 120), dosages)[
        random.permutation(800)
    ]
    genotypes, position = as_genotypes(dosages), np.arange(800) * 1000
    assert len(genotypes.spans) > 1
    kept = np.flatnonzero(
        pruning.prune(
            genotypes, np.ones(120, bool), position, random.random(800), max_r2=0.2, window_bp=60_000
        )
    )
    assert 40 < len(kept) < 700
    assert (
        max(
            naive.r_squared(dosages[a], dosages[b]) for a in kept for b in kept[(kept > a) & (kept <= a + 60)]
        )
        <= 0.2
    )


def test_small_populations_stay_and_lone_outliers_go(public, tmp_path):
    prefix = public("hgdp934")
    is_small = labels_of(prefix)["population"].str.contains("Mbuti|San$|Ju_hoan|Papuan")
    assert is_small.sum() > 25
    assert not (hail_strat.pca(prefix).samples["STATUS"][is_small] == "outlier").any()
    assert (hail_strat.pca(prefix, preset="paper").samples["STATUS"][is_small] == "outlier").sum() > 10

    dosages, labels = populations(
        np.random.default_rng(4), 8000, [250, 250, 6, 1, 1], [0.01, 0.01, 0.2, 0.5, 0.5]
    )
    status = hail_strat.pca(write_fileset(tmp_path / "d", dosages)).samples["STATUS"]
    assert_array_equal(status == "outlier", labels >= 3)


def test_primates_and_archaic_genomes_are_outliers_among_humans(public):
    humans, samples = sample_table(public("hgdp934"))["IID"], hail_strat.pca(public("hgdp942_ho")).samples
    strangers = samples[~samples["IID"].isin(humans)]
    assert (strangers["STATUS"] != "fitted").sum() >= 7


def test_a_family_cohort_is_fitted_whole_but_for_its_duplicates(public):
    prefix = public("mouse_hs1940")
    result = hail_strat.eigenstrat(prefix, Path(prefix).with_name("pheno.tsv"))
    assert result.summary["samples"]["related"] == result.fit.roles.n_duplicates == 9
    assert result.summary["samples"]["fitted"] > 1850
    assert "mixed, since most samples have close relatives" in repr(result)


@pytest.mark.parametrize(("calls", "missing_rate"), [("inbred", 0.01), ("pseudo-haploid", 0.6)])
def test_calls_without_heterozygotes_skip_kinship(tmp_path, calls, missing_rate):
    study = hail_strat.simulate(
        "populations",
        out=tmp_path / "d",
        samples=300,
        variants=10_000,
        fst=0.05,
        calls=calls,
        missing_rate=missing_rate,
    )
    result = hail_strat.pca(study)
    assert "inbred" in result.summary["fit"]["skipped"]["kinship"]
    assert result.summary["samples"]["fitted"] >= 295
    assert result.summary["fit"]["variants_fitted"] > 9000
    assert (explained(result.samples[["PC1", "PC2"]], read_table(study.truth)["POPULATION"]) > 0.9).all()


@pytest.mark.parametrize(
    ("name", "least_explained"),
    [
        *(
            (name, 0.9)
            for name in ("kg2504", "hgdp934", "hgdp942_ho", "hapmap3_957", "hapmap2_trios", "kg1092_overlap")
        ),
        *(
            (name, 0.5)
            for name in ("hgdp319_westeurasia", "anolis_rad", "kg2504_aims_kidd", "kg2504_aims_seldin")
        ),
        *(
            (name, None)
            for name in ("mallard", "kg_eur_bolt", "kg_eur_chr2", "kg_eur_lct", "hapmap3_asw_mxl_related")
        ),
    ],
)
def test_no_public_cohort_is_mostly_thrown_away(public, name, least_explained):
    result = hail_strat.pca(public(name))
    assert result.summary["samples"]["fitted"] > 0.55 * result.cohort.n_samples
    if least_explained:
        assert (
            explained(result.samples[["PC1"]], labels_of(public(name))["population"]).item() > least_explained
        )


def test_fit_filters_restrict_the_fit_but_not_the_test(tmp_path):
    dosages = populations(np.random.default_rng(6), 3000, [60, 60], 0.05)[0].astype(float)
    prefix = write_fileset(tmp_path / "d", dosages)
    lists = {"fit_variants": [f"v{j}" for j in range(2000)], "fit_exclude_regions": ["c0:1-300000000"]}
    result = hail_strat.eigenstrat(prefix, sample_table(prefix, y=np.arange(120.0)), preset="paper", **lists)
    np.testing.assert_allclose(result.eigenvalues, naive.eigenpairs(dosages[500:2000])[0][:10], rtol=1e-5)
    assert len(result.assoc.dropna()) > 2990
