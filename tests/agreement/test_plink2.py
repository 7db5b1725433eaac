"""Against plink2's regression, kinship and pruning."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import hail_strat
import peers
from cohorts import read_table, sample_table, write_table


def plink2(prefix, out, *arguments):
    peers.run("plink2", "--bfile", prefix, "--out", out, "--threads", 1, "--memory", 2000, *arguments)


def glm(prefix, folder, suffix, *arguments):
    """plink2's fit on our covariates, counting the allele that we count."""
    files = "--pheno", folder / "y.tsv", "--covar", folder / "ours.covar", "--remove", folder / "ours.remove"
    plink2(
        prefix, folder / "theirs", *files, *arguments, "--pheno-name", "y", "--glm", "hide-covar", "omit-ref"
    )
    return read_table(folder / f"theirs.y.glm.{suffix}", low_memory=False)


def test_beta_and_se_match_linear_glm_with_missing_calls_covariates_and_x(public, tmp_path):
    prefix, random = public("hapmap3_957"), np.random.default_rng(0)
    y, age = random.normal(size=957) + np.linspace(0, 2, 957), random.normal(50, 10, 957)
    y[:20] = age[40:45] = np.nan
    pheno = write_table(tmp_path / "y.tsv", sample_table(prefix, y=y))
    covariates = sample_table(prefix, age=age, site=random.choice(["north", "south", "east"], 957))
    plain = {"mixed": False, "calibrate": False}
    ours = hail_strat.eigenstrat(
        prefix, pheno, covariates, out=tmp_path / "ours", no_report=True, **plain
    ).assoc
    both = ours.merge(glm(prefix, tmp_path, "linear"), left_on="SNP", right_on="ID", suffixes=("", "_theirs"))
    # plink2 counts mitochondrial calls from 0 to 1.
    both = both[both["CHR"] != "26"].dropna(subset="BETA_theirs")
    assert len(both) > 14_300
    assert (both["CHR"] == "23").any()
    assert both["NMISS"].nunique() > 5
    assert (both["NMISS"] == both["OBS_CT"]).all()
    assert_allclose(both["SE"], both["SE_theirs"], rtol=2e-5)
    assert_allclose(both["BETA"] / both["SE"], both["BETA_theirs"] / both["SE"], atol=5e-5)


def test_log_odds_match_logistic_glm_for_common_variants(public, tmp_path):
    prefix, random = public("kg2504"), np.random.default_rng(1)
    regions = read_table(Path(prefix).with_name("labels.tsv"))["region"]
    cases = 1 + (random.random(2504) < np.where(regions == "EUR", 0.5, 0.3))
    pheno = write_table(tmp_path / "y.tsv", sample_table(prefix, y=cases))
    ours = hail_strat.eigenstrat(prefix, pheno, out=tmp_path / "ours", no_report=True).assoc
    both = ours.merge(glm(prefix, tmp_path, "logistic.hybrid", "--chr", "1-2"), left_on="SNP", right_on="ID")
    both = both[both["A1_FREQ"].between(0.1, 0.9)]
    assert (both["CHISQ"] > 4).sum() > 30
    assert_allclose(both["BETA"], np.log(both["OR"]), rtol=0.03, atol=1e-4)
    assert_allclose(both["SE"], both["LOG(OR)_SE"], rtol=0.03)


@pytest.mark.parametrize("name", ["hapmap2_trios", "hapmap3_asw_mxl_related", "kg2504"])
def test_kinship_equals_make_king_table(public, tmp_path, name):
    hail_strat.pca(public(name), min_call_rate=0, solver="iterative", out=tmp_path / "ours", no_report=True)
    plink2(
        public(name), tmp_path / "theirs", "--autosome", "--make-king-table", "--king-table-filter", 0.0884
    )
    tables = [read_table(tmp_path / f"{side}.kin0") for side in ("ours", "theirs")]
    ours, theirs = (
        {frozenset((r.IID1, r.IID2)): (r.KINSHIP, r.IBS0, r.NSNP) for r in t.itertuples()} for t in tables
    )
    assert len(theirs) > 5
    assert ours.keys() == theirs.keys()
    assert_allclose([ours[pair] for pair in theirs], list(theirs.values()), atol=1e-5)


@pytest.mark.parametrize("name", ["kg_eur_bolt", "kg_eur_chr2"])
def test_plink2_finds_nothing_to_prune_after_us_and_keeps_about_as_many(public, tmp_path, name):
    prefix, pruning = public(name), ("--indep-pairwise", "500kb", 1, 0.2)
    result = hail_strat.pca(prefix, long_range_ld=False)
    kept = result.cohort.variants.take(result.fit.variants)["SNP"]
    (tmp_path / "kept").write_text("\n".join(kept))
    plink2(prefix, tmp_path / "after", "--extract", tmp_path / "kept", *pruning)
    assert (tmp_path / "after.prune.out").read_text() == ""
    plink2(prefix, tmp_path / "theirs", "--maf", 0.01, "--geno", 0.1, *pruning)
    assert len(kept) == pytest.approx(len((tmp_path / "theirs.prune.in").read_text().split()), rel=0.05)
