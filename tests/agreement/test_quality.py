"""The quality filters keep what plink2's keep, and the counts in P.assoc are plink2's."""

import numpy as np
import pgenlib
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hail_strat
import peers
from cohorts import read_table, write_fileset
from plink_adapter.errors import InputError

N, M = 400, 1500
PLAIN = {"k": 0, "mixed": False, "kinship": False, "min_call_rate": 0.0}
CHROMOSOMES = np.repeat(["1", "2", "X", "Y", "XY", "MT"], [500, 300, 400, 100, 100, 100])
FILTERS = [
    {"maf": 0.05},
    {"mac": 21},
    {"geno": 0.05},
    {"mind": 0.06},
    {"hwe": 0.01},
    {"hwe": 1e-6, "keep_females": True},
    {"maf": 0.1, "geno": 0.04, "keep_males": True},
    {"mind": 0.07, "geno": 0.045, "hwe": 1e-3, "maf": 0.02, "mac": 20},
]


def plink2(out, *arguments):
    peers.run("plink2", *arguments, "--out", out, "--threads", 1, "--memory", 2000)


def raw_calls(random, sex):
    """Rare alleles, inbred variants, uneven missing calls, and haploid males."""
    frequency, inbreeding = random.beta(0.5, 1, (M, 1)), random.beta(0.3, 3, (M, 1))
    first, second = random.random((2, M, N)) < frequency
    is_haploid = np.isin(CHROMOSOMES, ["X", "Y"])[:, None] & (sex == 1) | (CHROMOSOMES == "MT")[:, None]
    dosages = first + np.where(is_haploid | (random.random((M, N)) < inbreeding), first, second) * 1.0
    dosages[random.random((M, N)) < random.exponential(0.02, (M, 1)) + random.exponential(0.02, N)] = np.nan
    dosages[np.ix_(CHROMOSOMES == "Y", sex != 1)] = np.nan
    return dosages


@pytest.fixture(scope="module")
def raw(tmp_path_factory):
    random = np.random.default_rng(0)
    sex = random.choice([0, 1, 2], N, p=[0.04, 0.48, 0.48])
    properties = {"chromosome": CHROMOSOMES, "bp_position": 1 + np.arange(M) * 9973, "sex": sex}
    prefix = tmp_path_factory.mktemp("raw") / "raw"
    return write_fileset(prefix, raw_calls(random, sex), pheno=random.choice(["1", "2"], N), **properties)


@pytest.fixture(scope="module")
def imputed(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("imputed") / "imputed"
    plink2(prefix, "--dummy", N, 600, 0.02, "dosage-freq=0.1", "--seed", 1, "--make-pgen")
    return str(prefix)


def assert_keeps_as_plink2(flag, prefix, out, filters, *theirs, **ours):
    for name, value in filters.items():
        theirs += ("--" + name.replace("_", "-"), *([] if value is True else [value]))
    plink2(out, flag, prefix, *theirs, "--write-snplist", "--write-samples")
    result = hail_strat.eigenstrat(prefix, **filters, **ours, **PLAIN)
    assert result.assoc["SNP"].tolist() == out.with_suffix(".snplist").read_text().split()
    assert result.samples["IID"].tolist() == read_table(out.with_suffix(".id")).iloc[:, -1].tolist()
    removed = result.summary["samples"]["removed"] | result.summary["variants"]["removed"]
    assert set(removed) == {"--" + name.replace("_", "-") for name in filters}


@pytest.mark.parametrize("filters", FILTERS, ids=str)
def test_filters_of_hard_calls(raw, tmp_path, filters):
    assert_keeps_as_plink2("--bfile", raw, tmp_path / "theirs", filters)


@pytest.mark.parametrize(
    "filters", [{"maf": 0.3}, {"mac": 200}, {"mind": 0.1, "geno": 0.1, "hwe": 0.2}], ids=str
)
def test_filters_of_dosages(imputed, tmp_path, filters):
    assert_keeps_as_plink2("--pfile", imputed, tmp_path / "theirs", filters)


@pytest.mark.parametrize("nonfounders", [False, True])
def test_alleles_are_counted_in_founders(tmp_path, nonfounders):
    random = np.random.default_rng(1)
    sex, father = random.choice([1, 2], N), np.where(np.arange(N) < 250, "0", "absent")
    properties = {"chromosome": CHROMOSOMES, "bp_position": 1 + np.arange(M), "sex": sex, "father": father}
    prefix = write_fileset(tmp_path / "g", raw_calls(random, sex), pheno=random.normal(size=N), **properties)
    filters = {"geno": 0.05, "hwe": 0.01, "maf": 0.02, "mac": 15}
    flags = ["--nonfounders"] * nonfounders
    assert_keeps_as_plink2("--bfile", prefix, tmp_path / "theirs", filters, *flags, nonfounders=nonfounders)


def test_a_dosage_is_a_call_up_to_the_same_step_as_in_plink2(tmp_path):
    dosages = np.repeat(np.float32([[1638], [1639], [0]]) / 16384, 20, axis=1)
    dosages[:, 10:] = np.arange(10) % 3
    prefix = write_fileset(tmp_path / "g", dosages.round(), chromosome=["1"] * 3, pheno=np.arange(20) / 7)
    with pgenlib.PgenWriter(f"{prefix}.pgen".encode(), 20, 3, False, dosage_present=True) as out:
        out.append_dosages_batch(dosages)
    plink2(tmp_path / "p", "--bpfile", prefix, "--hard-call-threshold", 0.1, "--make-pgen")
    assert_keeps_as_plink2("--pfile", str(tmp_path / "p"), tmp_path / "theirs", {"geno": 0.1})


def test_without_a_stated_r2_it_is_machs(imputed, tmp_path):
    plink2(tmp_path / "all", "--pfile", imputed, "--freq", "cols=+machr2")
    r2 = read_table(tmp_path / "all.afreq")["MACH_R2"].to_numpy()
    assert_allclose(hail_strat.eigenstrat(imputed, **PLAIN).assoc["INFO"], r2, rtol=1e-4)
    kept = hail_strat.eigenstrat(imputed, min_info=0.97, **PLAIN).assoc
    assert 0 < len(kept) < len(r2)
    assert_allclose(kept["INFO"], r2[r2 >= 0.97], rtol=1e-4)


def test_counts_in_the_results(raw, tmp_path):
    ours = hail_strat.eigenstrat(raw, **PLAIN).assoc
    plink2(tmp_path / "all", "--bfile", raw, "--freq", "counts")
    counts = read_table(tmp_path / "all.acount")
    assert_array_equal(ours["MAC"], np.minimum(counts["ALT_CTS"], counts["OBS_CT"] - counts["ALT_CTS"]))
    for column, code in (("N_CASES", 2), ("N_CONTROLS", 1)):
        plink2(tmp_path / column, "--bfile", raw, "--keep-if", "PHENO1", "==", code, "--missing")
        calls = read_table(tmp_path / f"{column}.vmiss")
        assert_array_equal(ours[column], calls["OBS_CT"] - calls["MISSING_CT"])
    assert list(ours)[16:] == ["NOTE", "MAC", "N_CASES", "N_CONTROLS"]
    quantitative = hail_strat.eigenstrat(raw, np.random.default_rng(0).normal(size=N), **PLAIN).assoc
    assert list(quantitative)[16:] == ["NOTE", "MAC"]


@pytest.mark.parametrize(
    ("filters", "cause"),
    [
        ({"min_info": 0.8}, "neither dosages nor an imputation r2"),
        ({"mac": 10**6}, "1,500 for --mac"),
        ({"mind": 0.0}, "400 for --mind"),
        ({"keep_males": True, "keep_females": True}, "leave nobody"),
    ],
)
def test_filters_that_cannot_be_met_say_why(raw, filters, cause):
    with pytest.raises(InputError, match=cause):
        hail_strat.pca(raw, **filters)
