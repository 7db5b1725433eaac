"""Phenotypes and covariates in the forms that users bring, on the command line and in Python."""

from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import hail_strat
from end_to_end.studies import (
    assert_tests_are_right,
    diseases,
    draw,
    heights,
    naive_linear,
    read,
    sample_ids,
    summary,
    write_columns,
    write_fileset,
)

N = 120
DOSAGES, IDS = draw(N, 80, missing=0.03), sample_ids(N)
HEIGHT, AGE = np.where(np.arange(N) == 9, np.nan, heights(N)), 20.0 + np.arange(N) * 7 % 53
SITE = np.array(["Lund", "Oslo", "Rome"])[np.arange(N) % 3]


@pytest.fixture(autouse=True)
def _study(_in_an_empty_folder):
    write_fileset("data", DOSAGES)
    write_columns("height", HEIGHT=HEIGHT)


def test_a_text_covariate_is_adjusted_for_as_categories(run, preset):
    write_columns("covariates", SITE=np.where(np.arange(N) == 4, "NA", SITE))
    run(f"eigenstrat --bfile data --pheno height --covar covariates --preset {preset} --out out")
    assert_tests_are_right(
        DOSAGES, np.where(np.arange(N) == 4, np.nan, HEIGHT), [SITE == "Lund", SITE == "Oslo"]
    )


def test_without_axes_only_the_covariates_are_adjusted_for(run, preset):
    write_columns("covariates", AGE=AGE)
    line = f"eigenstrat --bfile data --pheno height --covar covariates --k 0 --preset {preset}"
    run(f"{line} --no-mixed --out out")
    expected = naive_linear(DOSAGES, HEIGHT, AGE[:, None])
    assert_allclose(read("out.assoc")[expected.columns], expected, rtol=1e-3, atol=1e-4)
    assert list(read("out.covar")) == ["FID", "IID", "AGE"] and not Path("out.eigenvec").exists()


def test_the_summary_says_what_was_assumed_and_who_was_left_out(run):
    dosages = DOSAGES.copy()
    dosages[0], dosages[:, 2] = 0, np.nan
    write_fileset("sheep", dosages, chromosomes=np.repeat(["1", "26"], 40))
    write_columns("covariates", SITE=np.where(np.isin(np.arange(N), [4, 5, 9]), "NA", SITE))
    line = "eigenstrat --bfile sheep --pheno height --covar covariates --out out --no-report"
    printed = run(line)
    assert "as in humans. For another species, give --chr-set." in printed
    assert "Covariates SITE_Oslo, SITE_Rome" in printed
    assert "1 for no phenotype, 2 for a missing covariate, 1 for being set aside by the fit" in printed
    assert "on 116 samples" in printed and "variants left out: 1 for constant genotype" in printed
    assert "another species" not in run(f"{line} --chr-set 26")


@pytest.mark.parametrize("factor", [1e6, 1e15, 1e-15])
def test_the_unit_of_a_column_changes_no_statistic(run, preset, factor):
    for name, scale in (("plain", 1), ("scaled", factor)):
        write_columns("ages", AGE=AGE * scale)
        write_columns("traits", HEIGHT=HEIGHT * scale, ILL=diseases(N))
        run(f"eigenstrat --bfile data --pheno traits --covar ages --preset {preset} --out {name} --no-report")
    for trait, scale in (("HEIGHT", factor), ("ILL", 1)):
        plain, scaled = read(f"plain.{trait}.assoc"), read(f"scaled.{trait}.assoc")
        assert plain["CHISQ"].notna().all()
        assert_allclose(scaled["CHISQ"], plain["CHISQ"], rtol=1e-4, atol=1e-6)
        assert_allclose(scaled["SE"] / scale, plain["SE"], rtol=1e-4)


def test_every_coding_of_case_and_control_gives_one_result(run):
    ill = diseases(N)
    write_columns("traits", A=ill, B=ill + 1, C=ill == 1, D=np.array(["Control", "Case"])[ill])
    run("eigenstrat --bfile data --pheno traits --out out --no-report")
    assert {test["n_cases"] for test in summary()["phenotypes"].values()} == {ill.sum()}
    assert len({Path(f"out.{name}.assoc").read_text() for name in "ABCD"}) == 1


def test_phenotype_names_stay_inside_the_folder_and_apart(run):
    write_columns("traits", **{"../up": HEIGHT, "a/b": AGE, "a:b": HEIGHT + AGE, "A_B": HEIGHT - AGE})
    run("eigenstrat --bfile data --pheno traits --out results/out")
    assert len({path.read_text() for path in Path("results").glob("out.*.assoc")}) == 4


BY_IID = pd.Series(HEIGHT, IDS).sample(frac=1, random_state=0)


@pytest.mark.parametrize(
    ("phenotype", "covariates"),
    [
        (Path("height"), np.c_[AGE, SITE == "Lund", SITE == "Oslo"]),
        (HEIGHT, [AGE, SITE]),
        (np.ma.masked_array(heights(N), np.isnan(HEIGHT)), {"age": AGE, "site": list(SITE)}),
        ([None if np.isnan(value) else value for value in HEIGHT], [pl.Series(AGE), pl.Series(SITE)]),
        (pd.Series(HEIGHT), pd.DataFrame({"IID": IDS, "age": AGE, "site": SITE})),
        (BY_IID.dropna(), [pd.Series(AGE, IDS)[::-1], pd.Series(np.arange(N) % 3, IDS, "category")]),
        (dict(BY_IID), pd.DataFrame({"age": AGE, "site": SITE}, IDS)[::-1]),
        (pd.Series(HEIGHT, [IDS, IDS])[::-1], list(zip(AGE, SITE, strict=True))),
    ],
    ids=["path", "array", "masked", "list", "plain series", "series by IID", "dict", "series by FID and IID"],
)
def test_python_takes_arrays_in_file_order_and_series_by_id(phenotype, covariates):
    result = hail_strat.eigenstrat(Path("data"), phenotype, covariates, k=np.int64(3), keep=IDS[5:])
    predictors = np.c_[result.fit.scores, np.c_[AGE, SITE == "Lund", SITE == "Oslo"][5:]]
    expected = naive_linear(DOSAGES[:, 5:], HEIGHT[5:], predictors)
    assert_allclose(result.assoc[expected.columns], expected, rtol=1e-3, atol=1e-5)
    assert result.summary["settings"]["k"] == 3


def test_a_real_minus_nine_in_an_array_is_tested():
    change = np.r_[-9.0, np.random.default_rng(0).normal(0, 10, N - 1)]
    result = hail_strat.eigenstrat("data", change, k=3)
    expected = naive_linear(DOSAGES, change, result.fit.scores)
    assert_allclose(result.assoc[expected.columns], expected, rtol=1e-3, atol=1e-5)


def test_an_index_of_numbers_holds_ids_and_not_positions():
    write_fileset("numbered", DOSAGES, ids=[str(1000 - number) for number in range(N)])
    result = hail_strat.eigenstrat("numbered", pd.Series(HEIGHT, 1000 - np.arange(N)).sort_index())
    assert_allclose(result.cohort.phenotypes[0].values, HEIGHT)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"phenotype": HEIGHT[1:]}, "119 values and no sample IDs"),
        ({"phenotype": "height", "covariates": ["age"]}, "1 values and no sample IDs"),
        ({"phenotype": pd.Series(HEIGHT).sort_values()}, "may hold row numbers or IIDs"),
        ({"phenotype": pd.Series(HEIGHT, ["s1"] * N)}, "distinct IIDs"),
        ({"phenotype": HEIGHT, "covariates": [AGE, BY_IID]}, "cannot be matched"),
        ({"phenotype": np.zeros((N, 2, 2))}, "cannot be matched"),
        ({"keep": 3}, "--keep is 3"),
        ({"label_name": ["a", "b"]}, "not a list"),
        ({"model": ["a"]}, "model= is a list"),
        ({"k": 3.0}, "whole number"),
        ({"K": 3}, "Did you mean k?"),
    ],
)
def test_python_refuses_what_it_cannot_match(options, cause):
    with pytest.raises(hail_strat.InputError, match=cause):
        hail_strat.eigenstrat("data", **options)
