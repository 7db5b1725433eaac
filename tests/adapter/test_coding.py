"""What values mean as phenotypes, covariates and axes."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal

import peers
from hail_strat.pipeline.columns import usable_phenotypes
from phenotype_tables import read_phenotypes
from plink_adapter.columns import read_columns
from plink_adapter.covariates import as_covariates, read_covariates
from plink_adapter.eigenvectors import read_eigenvec
from plink_adapter.errors import InputError
from plink_adapter.phenotypes import as_phenotype, fam_phenotype, table_phenotype
from plink_adapter.plink_filesets import open_filesets


@pytest.mark.parametrize(
    ("text", "zero_one", "is_binary", "expected"),
    [
        ("1 2 NA", False, True, [0, 1, nan]),
        ("1 2 0 -9", False, True, [0, 1, nan, nan]),
        ("1 2 1 2 0", False, True, [0, 1, 0, 1, nan]),
        ("0 1 -9", False, True, [0, 1, nan]),
        ("0.0 1.0 -9.0", True, True, [0, 1, nan]),
        ("1 2", True, True, [0, 1]),
        ("0 1 2", True, False, [0, 1, 2]),
        ("0 1 2 3 -9", False, False, [0, 1, 2, 3, nan]),
        ("Case CONTROL Ignore -9", False, True, [1, 0, nan, nan]),
        ("TRUE FALSE NA", False, True, [1, 0, nan]),
        ("1.5 . N/A nan #N/A None null -", False, False, [1.5] + [nan] * 7),
        ("170 165 -999", False, False, [170, 165, nan]),
        ("-999 -800 5", False, False, [-999, -800, 5]),
        ("-8.73 -9 -10.21", False, False, [-8.73, nan, -10.21]),
        ("-8,5 -9,0 -10,5", False, False, [-8.5, -9, -10.5]),
        ("-8.5 -9 -8 -10.5", False, False, [-8.5, -9, -8, -10.5]),
        ("\u22128.5 \u22129 10.5", False, False, [-8.5, nan, 10.5]),
        ("1,5 -9 2,5", False, False, [1.5, nan, 2.5]),
        ("1,5 1,234 1.234,5", False, False, [1.5, 1.234, 1234.5]),
        ("1,234 0.5 1,000,000", False, False, [1234, 0.5, 1e6]),
        ("170 165.125 180.5", False, False, [170, 165.125, 180.5]),
    ],
)
def test_phenotype_coding(text, zero_one, is_binary, expected):
    phenotype = as_phenotype("y", pl.Series(text.split()), zero_one=zero_one)
    assert phenotype.is_binary == is_binary
    assert_array_equal(phenotype.values, expected)


def test_typed_phenotypes():
    assert_array_equal(as_phenotype("y", pl.Series([True, None, False])).values, [1, nan, 0])
    assert_array_equal(as_phenotype("y", pl.Series([2, None, 1, -9])).values, [1, nan, 0, nan])
    assert_array_equal(as_phenotype("y", pl.Series([2.5, nan, -9])).values, [2.5, nan, nan])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0 0 1 2", "If these are counts, pass --1"),
        ("-10 -9 -8 3", "'-9' is ambiguous"),
        ("1,234 950", "comma may mark decimals or thousands"),
        ("1.234 950", "point may mark decimals or thousands"),
        ("1.234 1,5", "ambiguous among decimal commas"),
        ("case control maybe", "'maybe' is not a phenotype"),
        ("M F", "'M' is not a phenotype"),
    ],
)
def test_ambiguous_phenotypes_are_refused(text, message):
    with pytest.raises(InputError, match=message):
        as_phenotype("y", pl.Series(text.split()))


def repeated(counts):
    return np.repeat(list(counts), list(counts.values()))


@pytest.mark.parametrize(
    "counts",
    [
        {0: 60, 1: 59, 2: 1},
        {0: 10, 1: 109, 2: 1},
        {-9: 5, 0: 500, 1: 497, 2: 3},
        {1: 60, 2: 59, 9: 1},
        {0: 9, 1: 60, 2: 50, 9: 1},
        {0: 900, 1: 95, 0.5: 5},
    ],
    ids=str,
)
def test_a_stray_cell_of_a_binary_phenotype_is_named(write, counts):
    values = repeated(counts)
    first = len(values) - list(counts.values())[-1]
    cohort = pl.DataFrame({"FID": "0", "IID": [f"s{row}" for row in range(len(values))], "PHENOTYPE": values})
    table = cohort.select("IID", "PHENOTYPE")
    for place, read in (
        (f"line {first + 2}", lambda **flags: read_phenotypes(write(table.write_csv()), cohort, **flags)[0]),
        (f"sample 's{first}'", lambda **flags: read_phenotypes(table, cohort, **flags)[0]),
        (f"sample 's{first}'", lambda **flags: fam_phenotype(cohort.cast(pl.String), **flags)),
        (
            f"sample 's{first}'",
            lambda **flags: as_phenotype("y", pl.Series(values), ids=cohort["IID"], **flags),
        ),
    ):
        with pytest.raises(InputError, match=f"{place}: '{values[first]}' does not fit.*--1"):
            read()
        assert not read(zero_one=True).is_binary


@pytest.mark.parametrize(
    ("counts", "n_cases"),
    [
        ({0: 50, 1: 947, 2: 3}, 3),
        ({-9: 1, 0: 3000, 1: 6990, 2: 10}, 10),
        ({0: 1, 1: 60, 2: 59}, 59),
        ({1: 119, 2: 1}, 1),
        ({0: 2, 1: 9, 2: 1}, 1),
        ({1: 5, 2: 5, 3: 1}, None),
        ({0: 740, 1: 220, 2: 36, 3: 4}, None),
        ({1: 500, 2: 450, 3: 50}, None),
    ],
    ids=str,
)
def test_rare_cases_small_studies_and_counts_have_no_strays(counts, n_cases):
    phenotype = as_phenotype("y", pl.Series(repeated(counts)))
    assert (np.nansum(phenotype.values) if phenotype.is_binary else None) == n_cases


def test_unusable_phenotypes_among_others_are_skipped(write, samples):
    text = "IID empty y town\nann NA 1.5 Oslo\n007 -9 2.5 Bern\n"

    def usable(content, names=None):
        columns = read_columns(write(content), samples, names=names, default_name="PHENO")
        return usable_phenotypes(columns, lambda column: table_phenotype(column, False))

    (kept,), skipped = usable(text)
    assert kept.name == "y" and list(skipped) == ["empty", "town"] and "'Oslo'" in skipped["town"]
    with pytest.raises(InputError, match="'Oslo' is not a phenotype"):
        usable(text, ["town", "empty"])
    with pytest.raises(InputError, match="duplicate sample"):
        usable(text + "ann NA 1.5 Rome\n")


def test_the_fam_column():
    def read(*values):
        return fam_phenotype(pl.DataFrame({"PHENOTYPE": values}, schema={"PHENOTYPE": pl.String}))

    assert read("-9", "0", "NA") is None and read(None, None) is None and read("0.0", "nan") is None
    assert_array_equal(read("0", "0", "1", "2").values, [nan, nan, 0, 1])
    assert_array_equal(read("0", "1").values, [0, 1])
    for values in (("-9", "Yoruba", "-9"), ("1", "2", "Yoruba")):
        with pytest.raises(InputError, match=r"'Yoruba'.*population names.*--pheno"):
            read(*values)


def test_categories_become_indicators(write, samples):
    text = "IID,age (y),site\nann,40,Oslo\n007,-9,New York\nNA,0,Bern\ndee,55,NA\n"
    covariates = read_covariates(write(text), samples)
    assert covariates.names == ["age_y", "site_New_York", "site_Oslo"]
    assert_array_equal(covariates.values, [[40, 0, 1], [nan, 1, 0], [0, 0, 0], [55, nan, nan]])


def test_declared_categories_may_be_numbers(samples):
    frame = pd.DataFrame({"IID": ["ann", "007", "NA"], "batch": pd.Categorical([3, 1, 2])})
    covariates = read_covariates(frame, samples)
    assert covariates.names == ["batch_2", "batch_3"]
    assert_array_equal(covariates.values, [[0, 1], [0, 0], [1, 0], [nan, nan]])


def test_named_categories_may_be_numbers(write, samples):
    path = write("IID age bmi Batch chip\nann 40 21 10 1\n007 41 22 2.0 1b\nNA 42 23 2 1\ndee 43 24 -9 NA\n")
    covariates = read_covariates(path, samples, names=["age"], categorical=["batch", "chip"])
    assert covariates.names == ["age", "Batch_10", "chip_1b"]
    assert_array_equal(covariates.values, [[40, 1, 0], [41, 0, 1], [42, 0, 0], [43, nan, nan]])
    frame = pl.DataFrame(
        {"age": [40, 41, 42, 43], "Batch": [10.0, 2.0, 2.0, -9.0], "chip": ["1", "1b", "1", None]}
    )
    aligned = as_covariates(frame, categorical=["batch", "chip"])
    assert aligned.names == covariates.names
    assert_array_equal(aligned.values, covariates.values)
    with pytest.raises(InputError, match="Did you mean 'Batch'"):
        read_covariates(path, samples, categorical=["bacth"])
    with pytest.raises(InputError, match="Did you mean 'Batch'"):
        as_covariates(frame, categorical=["bacth"])
    with pytest.raises(InputError, match=r"30 different values.*--cat-covar"):
        as_covariates(pl.DataFrame({"age": range(30)}), categorical=["age"])


def test_aligned_covariates():
    frame = pl.DataFrame(
        {"a b": [True, False, None], "a-b": ["Male", "male", "female"], "2": ["None", "NA", "x"]}
    )
    covariates = as_covariates(frame)
    assert covariates.names == ["a_b", "a_b_female", "X2_x"]
    assert_array_equal(covariates.values, [[1, 0, 0], [0, 0, nan], [nan, 1, 1]])


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["40", "41", "forty"], "sample 3: 'forty' is not a number"),
        ([f"{age} y" for age in range(8)] * 5, "'0 y' is a number with a unit"),
        ([f"id{number}" for number in range(30)], "30 different values"),
        (["<0.1"] * 30 + [f"{level}.5" for level in range(12)], "'<0.1' is not a number"),
        (["m", "M", "f"], "'M' differs from 'm' in case alone"),
        (["None", "light", "heavy"], "may be a category or a missing value"),
        (["NA", "."], "missing for every sample"),
    ],
)
def test_doubtful_covariates_are_refused(values, message):
    with pytest.raises(InputError, match=message):
        as_covariates(pl.DataFrame({"x": values}))


@pytest.mark.parametrize("peer", ["plink1.9", "plink2"])
def test_eigenvec_of_plink(peer, public, tmp_path):
    prefix = public("kg_eur_lct")
    peers.run(peer, "--bfile", prefix, "--pca", 3, "--threads", 1, "--out", tmp_path / "p")
    expected = np.loadtxt(tmp_path / "p.eigenvec", usecols=(2, 3, 4))
    assert_array_equal(read_eigenvec(tmp_path / "p.eigenvec", open_filesets([prefix]).samples), expected)


@pytest.mark.parametrize("family_names", ["YES", "NO"])
def test_eigenvec_of_smartpca(family_names, public, tmp_path):
    prefix = tmp_path / "d"
    peers.run("plink1.9", "--bfile", public("kg_eur_bolt"), "--thin-count", 300, "--thin-indiv-count", 50,
              "--seed", 1, "--memory", 500, "--make-bed", "--out", prefix)  # fmt: skip
    (tmp_path / "par").write_text(
        "genotypename: d.bed\nsnpname: d.bim\nindivname: d.fam\nevecoutname: d.evec\nevaloutname: d.eval\n"
        f"numoutevec: 2\nnumoutlieriter: 0\nfamilynames: {family_names}\n"
    )
    peers.run("smartpca", "-p", "par", cwd=tmp_path)
    expected = np.loadtxt(tmp_path / "d.evec", usecols=(1, 2))
    assert_allclose(read_eigenvec(tmp_path / "d.evec", open_filesets([prefix]).samples), expected)


def test_eigenvec_keeps_the_axes_alone_and_in_order(write, samples):
    text = "IID;age;PC2;PC1\nann;40;0,2;0,1\n007;41;NA;0,3\nNA;42;0,6;0,5\n"
    assert_array_equal(read_eigenvec(write(text), samples), [[0.1, 0.2], [nan, nan], [0.5, 0.6], [nan, nan]])
