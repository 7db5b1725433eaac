"""The real plink2, PLINK 1.9 and BOLT-LMM take our files as they are, and our commands as printed."""

import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hail_strat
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

N = 200
AGE = 20 + np.arange(N) * 7 % 53


def run_next(printed):
    chains = [line.removeprefix("Next") for line in printed.splitlines() if line.startswith("Next")]
    commands = [command for chain in chains for command in chain.split(" && ")]
    assert commands
    return "".join(peers.run(*shlex.split(command)) for command in commands)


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
    printed = run("eigenstrat --bfile data --pheno clinic.csv --covar covariates --k 3 --out out --no-report")
    assert list(statuses()[10:12]) == ["related", "low_call_rate"]
    return printed


def test_the_printed_plink2_command_repeats_our_tests(untidy):
    run_next(untidy)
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
    peers.run("plink2", "--adjust-file", "out.assoc", "test=ADD")
    assert (len(adjusted := read("plink2.adjusted")), adjusted["ID"][0]) == (99, "v50")
    peers.run("plink1.9", "--meta-analysis", "out.assoc", "out.assoc", "+", "qt")
    assert_allclose(read("plink.meta")["BETA"], ours["BETA"].dropna(), atol=1e-4)


@pytest.mark.parametrize(
    ("chromosomes", "flags"),
    [
        (["Sca100", "Z"], ""),
        (["1", "2"] * 5, ""),
        (["1", "34"], ""),
        (["1", "24"], "--chr-set 24"),
        (["1", "X"], "--covar sex"),
    ],
)
def test_the_printed_command_has_the_flags_that_the_genome_needs(run, chromosomes, flags):
    dosages, sex = draw(N, 100), 1 + np.arange(N) // 2 % 2
    if "X" in chromosomes:
        dosages[50:, sex == 1] = 2 * (dosages[50:, sex == 1] > 1)
    write_fileset(
        "data",
        dosages,
        chromosomes=np.repeat(chromosomes, 100 // len(chromosomes)),
        sex=sex,
        phenotype=heights(N),
    )
    write_columns("sex", SEX=np.array(["male", "female"])[sex - 1])
    run_next(run(f"eigenstrat --bfile data --k 2 --out out --no-report {flags}"))
    assert_same_tests(read("out.plink2.PHENO1.glm.linear"))


def test_a_cohort_in_several_filesets_gets_a_command_for_each(run):
    dosages, counts = draw(N, 100), np.arange(N) % 3
    write_fileset("one", dosages[:50])
    write_fileset("two", dosages[50:], chromosomes="2", first_variant=50)
    write_columns("traits", PC1=counts, B=heights(N), C=heights(N, 5), D=heights(N, 6))
    Path("some").write_text("\n".join(sample_ids(150)))
    run_next(run("eigenstrat --bfile one two --keep some --pheno traits --1 --k 2 --out out --no-report"))
    for ours, theirs in (("PC1", "PC1_2"), ("D", "D")):
        parts = [read(f"out.plink2.{number}.{theirs}.glm.linear") for number in (1, 2)]
        assert_same_tests(pd.concat(parts), f"out.{ours}.assoc")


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
    run_next(run("eigenstrat --pfile plink2 --pheno height --k 2 --out out"))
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


@pytest.mark.parametrize("is_sorted", [True, False])
def test_the_plain_test_of_a_family_cohort_is_sent_to_a_mixed_model_that_runs(run, is_sorted):
    hail_strat.simulate("populations", out="data", samples=300, variants=3000, families=30)
    if not is_sorted:
        Path("data.bim").write_text("".join(Path("data.bim").read_text().splitlines(True)[::-1]))
    write_columns("age", [f"sample{number + 1}" for number in range(300)], AGE=np.arange(300) % 50)
    flags = "--pheno data.pheno --pheno-name HEIGHT --covar age --k 2 --no-mixed --no-report"
    printed = run(f"eigenstrat --bfile data {flags} --out out")
    assert printed.startswith("Warning: Most samples have close relatives")
    assert "Nused = 300" in run_next(printed)
    both = read("out.bolt").merge(read("out.assoc"), on="SNP")
    assert np.corrcoef(both["BETA_x"], both["BETA_y"])[0, 1] > 0.8
