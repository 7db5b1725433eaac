"""The real plink2, PLINK 1.9 and BOLT-LMM take our files as they are, by the recipes in the docs."""

import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import naive
import peers
from end_to_end.studies import (
    diseases,
    draw,
    heights,
    read,
    sample_ids,
    statuses,
    summary,
    write_columns,
    write_fileset,
)
from snippets import ROOT, blocks

N = 200
AGE = 20 + np.arange(N) * 7 % 53
PLINK2 = "--pheno out.covar.merged --covar out.covar --covar-variance-standardize --remove out.remove"


def run_plink2(flags):
    peers.run("plink2", *f"{PLINK2} {flags} --glm hide-covar --out out.plink2".split())


def run_recipe(start, page="docs/handoff.md"):
    """Run the code block that has a line with this start."""
    (code,) = (code for _, code in blocks(ROOT / page) if f"\n{start}" in f"\n{code}")
    peers.require(start.split()[0])
    done = subprocess.run(["bash", "-euc", code], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def assert_same_tests(theirs, ours="out.assoc"):
    """plink2 may count the other allele."""
    both = read(ours).merge(theirs, left_on="SNP", right_on="ID", suffixes=("", "_plink"), validate="1:1")
    assert len(both) == len(read(ours))
    assert_array_equal(both["NMISS"], both["OBS_CT"])
    sign = np.where(both["A1"] == both["A1_plink"], 1, -1)
    assert_allclose(both["BETA"], sign * both["BETA_plink"], rtol=1e-3, atol=1e-4)
    assert_allclose(both["SE"], both["SE_plink"], rtol=1e-3)


@pytest.fixture
def untidy(run):
    """A study with a duplicate, a sample with few calls, and tables that PLINK itself cannot read."""
    dosages = draw(N, 2500, missing=0.01)
    dosages[:, 10], dosages[:2000, 11] = dosages[:, 0], np.nan
    write_fileset("data", dosages, sex=1, phenotype=1)
    columns = {"Height (cm)": heights(N), "ill": np.array(["no", "yes"])[diseases(N)]}
    pd.DataFrame({"Sample": sample_ids(N), **columns}).to_csv("clinic.csv", sep=";", decimal=",", index=False)
    write_columns("covariates", age=AGE, site=np.array(["New York", "Oslo", "Rome"])[np.arange(N) % 3])
    run("eigenstrat --bfile data --pheno clinic.csv --covar covariates --k 3 --out out --no-report")
    assert list(statuses()[10:12]) == ["related", "low_call_rate"]


def test_plink2_repeats_our_tests(untidy):
    run_plink2("--bfile data --pheno-name Height_cm ill --1")
    assert_same_tests(read("out.plink2.Height_cm.glm.linear"), "out.Height__cm_.assoc")
    theirs, ours = read("out.plink2.ill.glm.logistic.hybrid"), read("out.ill.assoc")
    assert_array_equal(theirs["OBS_CT"], ours["NMISS"])
    assert np.corrcoef(theirs["Z_STAT"] ** 2, ours["CHISQ"])[0, 1] > 0.99
    assert "hail-strat" in Path("out.log").read_text()


def test_plink_19_takes_the_covariates_phenotypes_and_removals(untidy):
    common = "--bfile data --keep-allele-order --covar out.covar --remove out.remove --pheno out.covar.merged"
    peers.run("plink1.9", *f"{common} --pheno-name Height_cm --linear hide-covar".split())
    theirs, ours = read("plink.assoc.linear"), read("out.Height__cm_.assoc")
    assert_array_equal(theirs["NMISS"], ours["NMISS"])
    assert_allclose(theirs["BETA"], ours["BETA"], rtol=2e-3, atol=1e-4)
    peers.run("plink1.9", *f"{common} --pheno-name ill --1 --logistic hide-covar".split())
    theirs, ours = read("plink.assoc.logistic"), read("out.ill.assoc")
    assert_array_equal(theirs["NMISS"], ours["NMISS"])
    assert np.corrcoef(np.log(theirs["OR"]), ours["BETA"])[0, 1] > 0.999


def test_plink_clumps_adjusts_and_meta_analyses_our_tests(run):
    dosages = draw(2500, 100)
    dosages[3], dosages[51] = 0, np.where(np.arange(2500) % 10, dosages[50], 0)
    write_fileset("data", dosages)
    write_columns("height", HEIGHT=heights(2500) + 60 * dosages[50])
    run("eigenstrat --bfile data --pheno height --k 1 --out out --no-report")
    ours = read("out.assoc", converters={"P": str})
    assert float(ours["P"][50]) == 0 and "e-" in ours["P"][50] and ours["NOTE"][3] != "."

    peers.run("plink1.9", "--bfile", "data", "--clump", "out.assoc")
    assert read("plink.clumped")[["SNP", "SP2"]].to_numpy().tolist() == [["v50", "v51(1)"]]
    peers.run("plink2", "--adjust-file", "out.assoc", "test=ADD", "cols=chrom,a1,unadj,gc,bonf,fdrbh")
    assert (len(adjusted := read("plink2.adjusted")), adjusted["ID"][0]) == (99, "v50")
    peers.run("plink1.9", "--meta-analysis", "out.assoc", "out.assoc", "+", "qt")
    assert_allclose(read("plink.meta")["BETA"], ours["BETA"].dropna(), atol=1e-4)


def test_dosages_are_tested_as_plink2_tests_them(run):
    random = np.random.default_rng(0)
    calls = draw(N, 300, missing=0.02)
    dosages = np.abs(calls - random.choice([0, 0.05, 0.3], calls.shape, p=[0.6, 0.35, 0.05]))
    write_fileset("calls", calls)
    table = pd.DataFrame(dosages, [f"v{number}" for number in range(300)])
    table.insert(0, "A2", "G")
    table.insert(0, "A1", "A")
    table.to_csv("dosages", sep="\t", header=False, na_rep="NA")
    peers.run(
        "plink2",
        *["--import-dosage", "dosages", "noheader", "format=1", "--fam", "calls.fam", "--make-pgen", "vzs"],
    )
    write_columns("height", HEIGHT=heights(N))
    run("eigenstrat --pfile plink2 --pheno height --k 2 --out out")
    run_plink2("--pfile plink2 vzs --pheno-name HEIGHT")
    assert_same_tests(read("out.plink2.HEIGHT.glm.linear"))
    assert_array_equal(read("out.assoc")["NMISS"], (~np.isnan(dosages)).sum(axis=1))


def test_the_other_forms_of_the_covariates_hold_the_same(untidy):
    header, *rows = Path("out.covar").read_text().splitlines()
    assert header.split() == ["FID", "IID", "PC1", "PC2", "PC3", "age", "site_Oslo", "site_Rome"]
    assert Path("out.covar.noheader").read_text().splitlines() == rows
    merged = read("out.covar.merged", converters={"ill": str})
    assert list(merged.columns[:4]) == ["FID", "IID", "Height_cm", "ill"]
    assert list(merged["ill"]) == list(map(str, diseases(N)))
    assert_array_equal(merged["Height_cm"], heights(N))
    assert merged.drop(columns=["Height_cm", "ill"]).equals(read("out.covar"))


def test_bolt_takes_our_files_on_its_own_example(run, public):
    data = public("kg_eur_bolt")
    table = Path(data).with_name("EUR_subset.pheno.covars")
    peers.run("plink2", "--bfile", data, "--thin-count", 4000, "--seed", 1, "--make-bed", "--out", "thinned")
    Path("table").write_text(table.read_text())
    columns = "--pheno table --pheno-name PHENO --covar table --covar-name QCOV2 CAT_COV"
    run(f"eigenstrat --bfile thinned {columns} --k 3 --keep-related --no-calibrate --out out --no-report")
    printed = peers.run(
        "bolt",
        *["--bfile=thinned", "--phenoFile=out.covar.merged", "--phenoCol=PHENO", "--covarFile=out.covar"],
        *["--qCovarCol=PC{1:3}", "--qCovarCol=QCOV2", "--qCovarCol=CAT_COV_B", "--statsFile=out.bolt"],
        "--verboseStats",
    )
    assert (
        f"Number of individuals used in analysis: Nused = {summary()['phenotypes']['PHENO']['n_samples']}"
        in printed
    )
    assert_allclose(read("out.bolt")["CHISQ_LINREG"], read("out.assoc")["CHISQ"], rtol=0.02, atol=0.01)


def test_the_recipes_run_on_an_awkward_cohort(run):
    """Age, its square and sex as covariates; odd chromosomes, out of order; and constant variants."""
    n, random = 400, np.random.default_rng(0)
    dosages, sex, age = draw(n, 1200, missing=0.01), 1 + np.arange(n) // 2 % 2, 50 + np.arange(n) * 7 % 11
    names = np.repeat(["2", "1", "0", "X", "Y", "MT", "Un_1", "1"], [500, 500, 20, 40, 20, 10, 10, 100])
    for haploid in (np.ix_(np.isin(names, ["X", "Y"]), sex == 1), names == "MT"):
        dosages[haploid] = 2 * (dosages[haploid] > 1)
    dosages[np.ix_(names == "Y", sex == 2)] = np.nan
    ill = np.where(np.arange(n) < 30, np.nan, diseases(n))
    dosages[3], dosages[4], dosages[5] = 0, 1, np.isnan(ill)
    write_fileset("cohort", dosages, chromosomes=names, sex=sex)
    height = random.normal(size=1000) @ np.nan_to_num(dosages[:1000]) + 15 * random.normal(size=n)
    write_columns("pheno.tsv", HEIGHT=height, DISEASE=ill)
    write_columns("covar.tsv", AGE=age, AGE2=age**2, SEX=sex)
    run("eigenstrat --bfile cohort --pheno pheno.tsv --covar covar.tsv --no-mixed --no-calibrate --out study")

    run_recipe("plink2 --bfile cohort --allow-extra-chr")
    run_recipe("plink2 --bfile sorted --pheno study.covar.merged --pheno-name HEIGHT")
    ours = read("study.HEIGHT.assoc").query("CHR in ['1', '2', 'X']")
    ours.to_csv("ours", sep="\t", index=False, na_rep="NA")
    assert_same_tests(read("study.plink2.HEIGHT.glm.linear"), "ours")
    assert read("study.plink2.DISEASE.glm.logistic.hybrid")["P"].notna().mean() > 0.95
    run_recipe("plink1.9 --bfile sorted")
    assert read("plink.assoc.logistic")["P"].notna().mean() > 0.95
    assert "Nused = 400" in run_recipe("bolt ")

    # REGENIE's first step stops at a variant that is constant among the samples that it uses.
    run_recipe("plink2 --bfile sorted --pheno study.covar.merged --pheno-name DISEASE")
    common = naive.read_dosages("common")
    assert common.shape[1] == n - 30 and len(common) > 1000 and np.nanstd(common, axis=1).min() > 0.1
