import numpy as np
import pandas as pd
import polars as pl
import pytest

import peers
from plink_adapter.errors import InputError
from plink_adapter.labels import read_labels
from plink_adapter.lists import (
    read_sample_list,
    read_sample_pairs,
)
from plink_adapter.plink_filesets import open_filesets
from plink_adapter.regions import in_regions, read_regions
from plink_adapter.variant_lists import read_variant_list
from variant_tables import table_of

VARIANTS = table_of(pl.DataFrame({"SNP": ["rs1", "rs2;rs3", ".", "rs1", "rs4", "1"]}))


@pytest.mark.parametrize(
    "text",
    [
        "F1 007\nF2 NA\n",
        "#FID\tIID\tWHY\nF1\t007\tlow call rate\nF2\tNA\toutlier\nF9\tzed\tx\n",
        "007\nNA\n007\n",
        "sample\r\n007\r\nNA",
        "F1 007 ann dee 1 2\nF2 NA 0 0 1 2\n",
        "007 withdrew\nNA withdrew\n",
        "007, NA, zed\n",
        "007 NA\n",
    ],
)
def test_sample_lists(write, samples, text):
    assert read_sample_list(write(text), samples).tolist() == [False, True, True, False]


def test_sample_lists_from_python(samples):
    pairs = [("F1", "007"), ("F2", "NA")]
    sources = (
        ["007", "NA"],
        pairs,
        np.array(pairs),
        ["F1 007", "F2 NA"],
        pd.Series(["NA", "007"]),
        samples[1:3],
    )
    for source in sources:
        assert read_sample_list(source, samples).tolist() == [False, True, True, False]
    assert not read_sample_list([], samples, must_match=False).any()


@pytest.mark.parametrize("text", ["", "FID\tIID\n", "F9 zed\n", "zed\nyan\n"])
def test_a_list_may_remove_nobody_but_not_keep_nobody(write, samples, text):
    assert not read_sample_list(write(text), samples, must_match=False).any()
    with pytest.raises(InputError, match=r"is empty|shares no sample ID"):
        read_sample_list(write(text), samples)


@pytest.mark.parametrize("text", ["F1-ann\nF3-dee\n", "F1\nF3\n", "7\n", "x y ann\nx z dee\n", "F2:ann\n"])
def test_a_list_that_is_not_understood_never_removes_nobody(write, samples, text):
    with pytest.raises(InputError, match="genotypes"):
        read_sample_list(write(text), samples, must_match=False)


@pytest.mark.parametrize(
    "text",
    [
        "rs1\nrs2;rs3\n.\nrs9\n",
        '"rs1" "rs2;rs3"\r\n',
        "# not rs4\nSNP\nrs9,rs1\nrs2;rs3",
        pytest.param("rs1 rs2;rs3" + " rs9" * 150_000, id="one long line"),
        "CHR SNP NEAR\n1 rs1 rs4\n1 rs2;rs3 rs4\n",
        '"CHR","ID"\n1,"rs1"\n1,"rs2;rs3"\n',
    ],
)
def test_variant_lists(write, text):
    assert np.flatnonzero(read_variant_list(write(text), VARIANTS)).tolist() == [0, 1, 3]


def test_variant_lists_from_python_and_without_a_match(write):
    for source in (["rs4"], pl.DataFrame({"CHR": [1], "SNP": ["rs4"]}), pd.DataFrame({"x": ["rs4"]})):
        assert np.flatnonzero(read_variant_list(source, VARIANTS)).tolist() == [4]
    for text in ("", "rs77\n"):
        assert not read_variant_list(write(text), VARIANTS, must_match=False).any()
    with pytest.raises(InputError, match=r"shares no variant ID.*'2:5:A:C'.*'rs1'"):
        read_variant_list(write("2:5:A:C\n"), VARIANTS, must_match=False)


@pytest.mark.parametrize(
    "text",
    [
        "dee ann\nann dee\nzed ann\n",
        "F3 dee F1 ann\n",
        "FID\tID1\tID2\tKinship\n0\tann\tdee\t0.25\n0\tann\tNA\t0.01\n",
        " FID1 IID1 FID2 IID2 PI_HAT\n F1 ann F3 dee 0.5\n F1 ann F1 007 0.1\n",
    ],
)
def test_pairs(write, samples, text):
    assert read_sample_pairs(write(text), samples).tolist() == [[0, 3]]


def test_pairs_from_an_unfiltered_king_table(public, tmp_path):
    prefix = public("hapmap3_asw_mxl_related")
    peers.run("plink2", "--bfile", prefix, "--make-king-table", "--threads", 1, "--out", tmp_path / "k")
    table = pd.read_csv(tmp_path / "k.kin0", sep="\t", dtype=str)
    close = table[table["KINSHIP"].astype(float) > 0.0884].filter(regex="^I?ID[12]")
    cohort = open_filesets([prefix]).samples
    found = cohort["IID"].to_numpy()[read_sample_pairs(tmp_path / "k.kin0", cohort)]
    assert 0 < len(found) < len(table) and set(map(frozenset, found)) == set(map(frozenset, close.to_numpy()))


def test_labels(write, samples):
    path = write("IID,pop,batch\nann,Han Chinese,01\n007,NA,2\nNA,han chinese,2\n")
    labels = read_labels(path, samples)
    assert labels.name == "pop" and labels.to_list() == ["Han Chinese", None, "Han Chinese", None]
    assert read_labels(path, samples, name="batch").to_list() == ["01", "2", "2", None]
    assert read_labels(write("zed IND\nann IND\ndee S\n"), samples).to_list() == ["IND", None, None, "S"]


@pytest.mark.parametrize(
    "text",
    [
        "6 25500000 33500000 MHC\n",
        "# regions\n6\t2.55e+07\t33500000\r\n",
        "6:25,500,000-33,500,000\n",
        "6:25.5-33.5Mb\n",
        "name,end,Chr,start\nMHC,33500000,6,25500000\n",
        "6;25500000;33500000\n",
    ],
)
def test_regions(write, text):
    assert read_regions(write(text)).rows() == [("6", 25_500_000, 33_500_000)]


def test_regions_as_strings_and_ucsc_bed(write):
    assert read_regions("chr2:10-20").rows() == read_regions(["chr2 10 20"]).rows() == [("chr2", 10, 20)]
    assert read_regions(write("track name=x\nchr2\t9\t20\n", "r.bed")).rows() == [("chr2", 10, 20)]


@pytest.mark.parametrize("text", ["6 25.5 33.5", "6 30 20", "6:25", "MHC"])
def test_bad_regions_are_named(write, text):
    with pytest.raises(InputError, match="line 2"):
        read_regions(write("1 1 2\n" + text))


@pytest.mark.parametrize("end", ["90.000", "2 000 000", "90\u00a0000"])
def test_the_first_digits_of_a_position_do_not_pass_for_it(write, end):
    with pytest.raises(InputError, match=r"line 1: .* is not a region"):
        read_regions(write(f"1\t1\t{end}\n2\t1\t{end}\n"))


def test_in_regions_matches_a_plain_loop():
    rng = np.random.default_rng(0)
    variants = pl.DataFrame({"CHR": rng.choice(["1", "2", "23"], 500), "BP": rng.integers(0, 100, 500)})
    starts, names = rng.integers(0, 90, 12), rng.choice(["chr1", "X", "9"], 12)
    regions = pl.DataFrame({"CHR": names, "START": starts, "END": starts + rng.integers(0, 25, 12)})
    same = {"chr1": "1", "X": "23", "9": "9"}
    expected = [
        any(same[name] == chromosome and start <= position <= end for name, start, end in regions.rows())
        for chromosome, position in variants.rows()
    ]
    table = table_of(variants)
    assert in_regions(table, regions, 22).tolist() == expected and 0 < sum(expected) < 500
    assert not in_regions(table, read_regions([]), 22).any()
    assert not in_regions(table, read_regions(["Y:1-99", "9:1-99"]), 22).any()
    assert not in_regions(table_of(variants.filter(CHR="1")), read_regions(["X:1-99"]), 22).any()
    with pytest.raises(InputError, match="Use the same names"):
        in_regions(table, read_regions(["NC_000001.11:1-50"]), 22)
