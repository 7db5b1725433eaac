"""BGEN, EIGENSOFT and arrays give the results of the same data in PLINK's files."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hail_strat
import peers
from cohorts import populations, read_table, write_fileset
from plink_adapter.errors import InputError

N_SAMPLES, N_VARIANTS = 150, 900
OPTIONS = "--k 2 --no-report"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """The prefix, the dosages and the case/control phenotype."""
    random = np.random.default_rng(5)
    dosages, groups = populations(random, N_VARIANTS, [80, 70], 0.1)
    dosages[random.random(dosages.shape) < 0.02] = np.nan
    status = 1 + (random.random(N_SAMPLES) < 0.3 + 0.3 * groups)
    prefix = write_fileset(
        tmp_path_factory.mktemp("formats") / "study",
        dosages,
        chromosome=1 + np.arange(N_VARIANTS) // 300,
        bp_position=1 + np.arange(N_VARIANTS) % 300 * 600_000,
        pheno=status,
    )
    return prefix, dosages, status


def plink2(line):
    peers.run("plink2", *line.split())


def assert_same_results(first, second):
    assert Path(f"{first}.assoc").read_text() == Path(f"{second}.assoc").read_text()
    ours, theirs = (read_table(f"{each}.eigenvec").filter(like="PC") for each in (first, second))
    assert_array_equal(ours, theirs)


def test_bgen_by_chromosome(study, run):
    for n in (1, 2, 3):
        peers.run("plink2", "--bfile", study[0], "--chr", n, "--export", "bgen-1.3", "--out", f"chr{n}")
    run(f"eigenstrat --bfile {study[0]} {OPTIONS} --out bed")
    run(f"eigenstrat --bgen chr1.bgen chr2.bgen chr3.bgen {OPTIONS} --out bgen")
    assert_same_results("bed", "bgen")


def test_imputed_bgen(run):
    plink2("--dummy 120 600 0.02 acgt dosage-freq=0.4 --seed 1 --out d")
    plink2("--pfile d --export bgen-1.2 bits=8 ref-first --out x")
    Path("x.sample").rename("named.sample")
    plink2("--bgen x.bgen ref-first --sample named.sample --make-pgen --out p")
    run(f"eigenstrat --pfile p {OPTIONS} --out pgen")
    run(f"eigenstrat --bgen x.bgen --sample named.sample --ref-first {OPTIONS} --out bgen")
    assert_same_results("pgen", "bgen")


def test_eigensoft(study, run):
    names = {"genotype": ("bed", "geno"), "snp": ("bim", "snp"), "indiv": ("fam", "ind")}
    lines = [f"{key}name: {study[0]}.{old}\n{key}outname: e.{new}\n" for key, (old, new) in names.items()]
    Path("par").write_text("".join(lines) + "outputformat: PACKEDANCESTRYMAP\nfamilynames: NO\n")
    peers.run("convertf", "-p", "par")
    run(f"eigenstrat --bfile {study[0]} {OPTIONS} --out bed")
    run(f"eigenstrat --efile e {OPTIONS} --out geno")
    assert_same_results("bed", "geno")
    Path("e.ind").write_text("".join(f"s{i} U {'North' if i < 80 else 'South'}\n" for i in range(N_SAMPLES)))
    assert hail_strat.pca("e.geno", k=2).fst is not None


@pytest.mark.parametrize("kind", ["float", "int", "masked", "mapped"])
def test_arrays(study, kind):
    _, dosages, status = study
    unmapped = write_fileset("u", dosages, chromosome=["0"] * N_VARIANTS, bp_position=[0] * N_VARIANTS)
    whole = np.nan_to_num(dosages.T, nan=-1).astype(np.int8)
    np.save("calls.npy", whole)
    array = {
        "float": dosages.T.astype(float),
        "int": whole,
        "masked": np.ma.masked_equal(whole.view(np.uint8), 255),
        "mapped": np.load("calls.npy", mmap_mode="r"),
    }[kind]
    before, age = array.copy(), np.arange(N_SAMPLES) % 17.0
    ours, theirs = (hail_strat.eigenstrat(data, status, age, k=2) for data in (array, unmapped))
    assert_array_equal(ours.assoc["BETA"], theirs.assoc["BETA"])
    assert_array_equal(array, before)
    assert_array_equal(hail_strat.gram(array), hail_strat.gram(unmapped))


def test_an_array_is_projected_only_with_the_fitted_columns(study):
    array = study[1].T
    fitted = hail_strat.pca(array[::2], k=1)
    first_axis = hail_strat.project(array[1::2], fitted).samples["PC1"].to_numpy()
    assert len({*np.sign(first_axis[:40])}) == len({*np.sign(first_axis[40:])}) == 1
    with pytest.raises(InputError, match="model"):
        hail_strat.project(array[1::2, 1:], fitted)


def test_fractions_in_an_array_are_tested_as_they_are(study):
    random = np.random.default_rng(1)
    array = (np.nan_to_num(study[1].T, nan=1) + random.normal(0, 0.2, (N_SAMPLES, N_VARIANTS))).clip(0, 2)
    height = random.normal(size=N_SAMPLES)
    result = hail_strat.eigenstrat(array, height, k=0, mixed=False, out="r")
    slopes = [np.polyfit(column, height, 1)[0] for column in array.T]
    assert_allclose(result.assoc["BETA"], slopes, atol=1e-4)


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.array([[0, 1, 2], [1, 0, 9]]), r"holds 9 at \[1, 2\]"),
        (np.array([[0, -1.0], [1, 0]]), r"holds -1.0 at \[0, 1\]"),
        (np.array([[0, np.inf], [1, 0]]), "holds inf"),
        (np.zeros((4, 5, 2)), "a row for each sample"),
        (np.zeros((4, 0)), "a row for each sample"),
        (np.array([["0", "1"]]), "Give numbers"),
    ],
)
def test_arrays_that_are_refused(array, message):
    with pytest.raises(InputError, match=message):
        hail_strat.pca(array)
