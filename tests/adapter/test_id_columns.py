"""The cohort's IDs decide which columns are IDs, and two readings that disagree are refused."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from phenotype_tables import read_phenotypes
from plink_adapter.covariates import read_covariates
from plink_adapter.errors import InputError
from plink_adapter.labels import read_labels
from plink_adapter.lists import read_sample_list, read_sample_pairs
from plink_adapter.variant_lists import read_variant_list
from variant_tables import table_of

N = 60
ORDER = np.random.default_rng(0).permutation(N)
HEIGHTS = 150.5 + np.arange(N)
NUMBERS, NAMES = [str(n + 1) for n in range(N)], [f"s{n}" for n in range(N)]
NUMBERED, NAMED = (pl.DataFrame({"FID": ids, "IID": ids}) for ids in (NUMBERS, NAMES))
FAMILIES = pl.DataFrame({"FID": [f"F{n // 3}" for n in range(N)], "IID": NAMES})
VARIANTS = table_of(pl.DataFrame({"SNP": ["v1", "v2", "rs3", "7"]}))


def table(header, form, cohort, order=ORDER):
    """Shuffled rows, in which ``row`` counts from 1 and ``other`` is another sample's IID."""
    ids = cohort["IID"].to_list()
    rows = (
        form.format(row=row, fid=cohort["FID"][n], id=ids[n], other=ids[n - 1], y=HEIGHTS[n], age=20 + n % 25)
        for row, n in enumerate(order.tolist(), 1)
    )
    return "\n".join([header, *rows])


@pytest.mark.parametrize("cohort", [NUMBERED, NAMED, FAMILIES], ids=["numbers", "names", "families"])
@pytest.mark.parametrize(
    ("header", "form"),
    [
        ("ID_1 ID_2 missing height\n0 0 0 P", "{fid} {id} 0 {y}"),
        ("ID height\n0 P", "{id} {y}"),
        ("age,height,Animal", "{age},{y},{id}"),
        ("Animal,age,height", "{id},{age},{y}"),
        (",Animal,height", "{row},{id},{y}"),
        ('"Animal" "height"', '"{row}" "{id}" {y}'),
        ("ID,IID,height", "{row},{id},{y}"),
        ("IID,twin,height", "{id},{other},{y}"),
        ("Animal,father,height", "{id},{other},{y}"),
        ("site,Clan,Animal,height", "x,{fid},{id},{y}"),
        ("", '"{row}" {fid} {id} {y}'),
    ],
)
def test_the_ids_are_found(write, cohort, header, form):
    path = write(table(header, form, cohort))
    (phenotype,) = read_phenotypes(path, cohort, names=["height"] if header else None)
    assert_array_equal(phenotype.values, HEIGHTS)


@pytest.mark.parametrize(("header", "form"), [("FID,y", "{id},{y}"), ("ID,Animal,y", "{row},{id},{y}")])
def test_a_title_does_not_outweigh_the_ids(write, header, form):
    assert_array_equal(read_phenotypes(write(table(header, form, NAMED)), NAMED)[0].values, HEIGHTS)


@pytest.mark.parametrize(
    ("header", "form", "cohort", "columns"),
    [
        ("ID,Animal,height", "{row},{id},{y}", NUMBERED, "'ID' and 'Animal'"),
        ("No,height,age,Tag", "{row},{y},{age},{id}", NUMBERED, "'No' and 'Tag'"),
        ("", "{row} {id} {y}", NUMBERED, "1 and 2"),
        ("sample,relabelled,height", "{id},{other},{y}", NAMED, "'sample' and 'relabelled'"),
    ],
)
def test_two_readings_are_both_named(write, header, form, cohort, columns):
    path = write(table(header, form, cohort))
    for source in [path, pd.read_csv(path)] if header else [path]:
        with pytest.raises(InputError, match=f"two ways: the columns {columns} .* Title the right one IID"):
            read_phenotypes(source, cohort)


def test_row_numbers_do_not_win_by_naming_more_samples(write):
    with pytest.raises(InputError, match="'ID' and 'Animal'"):
        read_phenotypes(
            write(table("ID,Animal,y", "{row},{id},{y}", NUMBERED, ORDER[ORDER > 19])), NUMBERED[:30]
        )


def test_one_oxford_sample_gives_phenotypes_and_covariates(write):
    source = write(table("ID_1 ID_2 missing age height\n0 0 0 C P", "{fid} {id} 0 {age} {y}", NAMED))
    assert [each.name for each in read_phenotypes(source, NAMED)] == ["height"]
    assert [each.name for each in read_phenotypes(source, NAMED, names=["age"])] == ["age"]
    assert read_covariates(source, NAMED).names == ["age"]


def test_an_oxford_sample_has_types(write):
    path = write(table("ID_1 ID_2 missing centre height\n0 0 0 D C", "{id} {id} 0 {age} {y}", NAMED))
    assert read_covariates(path, NAMED).names == [*(f"centre_{age}" for age in range(21, 45)), "height"]


@pytest.mark.parametrize("cohort", [NUMBERED, NAMED, FAMILIES], ids=["numbers", "names", "families"])
@pytest.mark.parametrize(
    ("header", "form"),
    [
        ('"x"', '"{row}" "{id}"'),
        ('"V1" "V2"', '"{row}" "{fid}" "{id}"'),
        ('"","x"', '"{row}","{id}"'),
        (",0", "{row},{id}"),
    ],
)
def test_lists_with_row_names(write, cohort, header, form):
    listed = read_sample_list(write(table(header, form, cohort, ORDER[:9])), cohort)
    assert set(np.flatnonzero(listed)) == set(ORDER[:9])


def test_pairs_with_row_names(write):
    assert read_sample_pairs(write('"V1" "V2"\n"1" "s4" "s2"\n"2" "s1" "s3"\n'), NAMED).tolist() == [
        [1, 3],
        [2, 4],
    ]


def with_one_name(cohort, joiner="_"):
    return cohort.select(FID=pl.lit("0"), IID=pl.col("FID") + joiner + pl.col("IID"))


@pytest.mark.parametrize("joiner", "_:")
@pytest.mark.parametrize("cohort", [NUMBERED, NAMED, FAMILIES], ids=["numbers", "names", "families"])
@pytest.mark.parametrize("header", ["FID IID y", ""])
def test_joined_ids_match_on_either_side(write, cohort, joiner, header):
    joined = with_one_name(cohort, joiner)
    for in_file, in_genotypes in ((cohort, joined), (joined, cohort)):
        source = write(table(header, "{fid} {id} {y}", in_file))
        assert_array_equal(read_phenotypes(source, in_genotypes)[0].values, HEIGHTS)
        source = write(table("", "{fid} {id}", in_file, ORDER[:3]))
        assert_array_equal(np.flatnonzero(read_sample_list(source, in_genotypes)), np.sort(ORDER[:3]))


def test_an_iid_alone_matches_joined_ids_only_without_families(write):
    source = write(table("IID y", "{id} {y}", NAMED))
    for cohort in (NAMED, NAMED.with_columns(FID=pl.lit("0"))):
        assert_array_equal(read_phenotypes(source, with_one_name(cohort))[0].values, HEIGHTS)
    for cohort in (FAMILIES, pl.concat([NAMED[:50], FAMILIES[50:]])):
        with pytest.raises(InputError, match="FID and IID joined"):
            read_phenotypes(source, with_one_name(cohort))


def test_joined_ids_that_lost_their_zeros_are_refused(write):
    padded = NUMBERED.select(pl.all().str.zfill(2))
    with pytest.raises(InputError, match="format their column as text"):
        read_phenotypes(write(table("FID IID y", "{fid} {id} {y}", NUMBERED)), with_one_name(padded))


def test_a_few_fids_may_differ(write):
    text = table("FID IID y", "{fid} {id} {y}", FAMILIES)
    assert_array_equal(read_phenotypes(write(text.replace("F1 s4", "X s4")), FAMILIES)[0].values, HEIGHTS)
    with pytest.raises(InputError, match="has the FID 'X"):
        read_phenotypes(write(text.replace("\nF", "\nX")), FAMILIES)


@pytest.mark.parametrize(
    ("header", "form"),
    [("", "  {id} F   pop{age}"), ("FID IID dad mom sex pheno population", "{fid} {id} 0 0 1 0 pop{age}")],
)
def test_labels_follow_the_sex(write, header, form):
    labels = read_labels(write(table(header, form, FAMILIES)), FAMILIES)
    assert labels.to_list() == [f"pop{20 + n % 25}" for n in range(N)]


@pytest.mark.parametrize(
    "text",
    [
        "ID rsid P\nv1 rs1 7\nv2 rs2 7\n. rs3 7\n",
        "Name,rsid,POS\nv1,rs1,7\nv2,rs2,7\nrs3,rs9,7\n",
        '"CHR" "SNP"\n"1" 7 "v1"\n"2" 7 "v2"\n"3" 7 "rs3"\n',
    ],
)
def test_variants_are_named_by_the_column_that_the_cohort_knows(write, text):
    assert read_variant_list(write(text), VARIANTS).tolist() == [True, True, True, False]


def test_two_columns_of_variants_must_agree(write):
    with pytest.raises(InputError, match=r"'ID' and 'rsid' .* 'v2' and 'rs3'"):
        read_variant_list(write("ID rsid\nv1 v1\nv2 rs3\n"), VARIANTS)
