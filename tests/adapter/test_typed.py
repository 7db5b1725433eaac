"""Frames and arrays keep their types, and the same numbers mean the same from every source."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy import nan
from numpy.testing import assert_array_equal

from hail_strat.inputs.array_columns import as_table
from phenotype_tables import read_phenotypes
from plink_adapter.covariates import as_covariates, read_covariates
from plink_adapter.eigenvectors import read_eigenvec
from plink_adapter.errors import InputError
from plink_adapter.labels import read_labels
from plink_adapter.lists import read_sample_list, read_sample_pairs
from plink_adapter.phenotypes import as_phenotype

Z = np.random.default_rng(0).normal(size=400)
NUMBERED = pl.DataFrame({"FID": ["7", "7", "8"], "IID": ["0", "1", "2"]})


def readers(numbers, write):
    """Each way in which these numbers can arrive. Hail's values go to the two functions named as_."""
    cohort = pl.DataFrame({"FID": "0", "IID": [f"s{row}" for row in range(len(numbers))]})
    frame = cohort.with_columns(y=numbers)
    path = write(frame.write_csv())
    sources = (
        path,
        frame,
        pd.read_csv(path, float_precision="round_trip"),
        as_table(numbers, cohort, "y", "y"),
    )
    for source in sources:
        yield lambda source=source: read_phenotypes(source, cohort)[0].values
        yield lambda source=source: read_covariates(source, cohort).values[:, 0]
    yield lambda: as_phenotype("y", frame["y"]).values
    yield lambda: as_covariates(frame.select("y")).values[:, 0]


@pytest.mark.parametrize(
    ("others", "codes", "is_missing"),
    [
        pytest.param(170 + 9 * Z, [-9], True, id="heights"),
        pytest.param(Z, [-9], True, id="z-scores"),
        pytest.param(np.r_[Z, -5], [-9], True, id="z-scores with a long tail"),
        pytest.param(np.r_[Z, -9.5], [-9] * 3, True, id="z-scores with an outlier"),
        pytest.param(10 * Z, [-9] * 3, True, id="repeated in a continuous trait"),
        pytest.param(10 * Z, [-999], True, id="-999 far below"),
        pytest.param(5 * (2 * Z).round(), [-9] * 20, True, id="multiples of 5"),
        pytest.param(np.arange(400) % 40 - 6, [-9] * 10, True, id="below a run"),
        pytest.param(10 * Z, [-9], False, id="one in a continuous trait"),
        pytest.param((5 * Z).round(1), [-9] * 2, False, id="one decimal"),
        pytest.param(np.arange(-8, 50), [-9], False, id="the start of a run"),
        pytest.param((10 * Z).round(), [-9] * 12, False, id="whole numbers"),
        pytest.param(3 * (3 * Z).round(), [-9] * 30, False, id="multiples of 3"),
        pytest.param(100 * Z, [-99], False, id="-99 within the range"),
    ],
)
def test_one_rule_for_missing_codes(write, others, codes, is_missing):
    others = others[others != codes[0]]
    for read in readers(np.r_[others, codes].astype(float), write):
        assert_array_equal(read(), np.r_[others, np.full(len(codes), nan) if is_missing else codes])


@pytest.mark.parametrize("numbers", [np.r_[-9, -7, Z], np.r_[[-9] * 60, (10 * Z).round()]])
def test_an_ambiguous_code_is_named(write, numbers):
    for read in readers(numbers, write):
        with pytest.raises(InputError, match=r"(line 2|sample 's0'|sample 1): '-9.0' is ambiguous"):
            read()


def test_pandas_types(samples):
    frame = pd.DataFrame(
        {
            "digits": [0.1 + 0.2, 1e-300, nan, 1 / 3],
            "thousands": [950, 1.234, None, 1.5],
            "whole": pd.array([5, 6, None, 7], "Int64"),
            "real": pd.array([0.5, 6, None, 7], "Float32"),
            "flag": pd.array([True, False, None, True], "boolean"),
            "object": [True, False, None, True],
            "mixed": [1.5, "2.5", "NA", 3],
            "word": pd.array([" b", "a", None, "b"], "string"),
            "batch": pd.Categorical([10, 2, None, 10]),
            "day": pd.to_datetime(["2020-01-02", "2020-01-01", None, "2020-01-02"]),
        },
        pd.MultiIndex.from_tuples(samples.rows()),
    )
    covariates = read_covariates(frame[::-1], samples)
    assert covariates.names[:9] == [*frame.columns[:7], "word_b", "batch_10"]
    assert_array_equal(
        covariates.values,
        [
            [0.1 + 0.2, 950, 5, 0.5, 1, 1, 1.5, 1, 1, 1],
            [1e-300, 1.234, 6, 6, 0, 0, 2.5, 0, 0, 0],
            [nan] * 10,
            [1 / 3, 1.5, 7, 7, 1, 1, 3, 1, 1, 1],
        ],
    )
    assert read_labels(frame, samples, name="batch").to_list() == ["10", "2", None, "10"]


def test_polars_types(samples):
    days = [datetime.date(2020, 1, day) for day in (1, 2, 1, 2)]
    frame = samples.with_columns(
        pl.col("IID").cast(pl.Categorical),
        flag=pl.Series([True, None, False, True]),
        batch=pl.Series(["2", "1", None, "1"], dtype=pl.Enum(["2", "1"])),
        day=pl.Series(days),
    )
    covariates = read_covariates(frame[:3], samples)
    assert covariates.names == ["flag", "batch_2", "day_2020_01_02"]
    assert_array_equal(covariates.values, [[1, 1, 0], [nan, 0, 1], [0, nan, 0], [nan] * 3])
    assert read_covariates(as_table(frame["batch"], samples, "x", "x"), samples).names == ["batch_2"]


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({"IID": [2, 1], "y": [2.5, 1.5]}, index=[1, 0]),
        pd.DataFrame({"y": [2.5, 1.5]}, pd.Index([2, 1], name="eid")),
        pd.DataFrame({"#FID": [8, 7], "IID": [2, 1], "y": [2.5, 1.5]}).set_index(["#FID", "IID"]),
        pd.DataFrame([[8, 2, 2.5], [7, 1, 1.5]]),
        pd.DataFrame([[2, 2.5], [1, 1.5], [2, 2.5]]),
        pl.DataFrame({"y": [2.5, 1.5, 4], "IID": [2, 1, None]}),
    ],
)
def test_ids_may_be_numbers(frame):
    assert_array_equal(read_phenotypes(frame, NUMBERED)[0].values, [nan, 1.5, 2.5])
    assert_array_equal(read_eigenvec(frame, NUMBERED), [[nan], [1.5], [2.5]])
    assert read_sample_list(frame, NUMBERED).tolist() == [False, True, True]


def test_frames_of_pairs():
    kinship = pl.DataFrame({"IID1": [2, 0], "IID2": [1, 1], "KINSHIP": [0.25, 0.01]})
    for frame in (kinship, pd.DataFrame([[2, 1]])):
        assert read_sample_pairs(frame, NUMBERED).tolist() == [[1, 2]]


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (pd.DataFrame({"IID": ["ann", "ann"], "y": [1.5, None]}), "row 2: duplicate sample 'ann'.*row 1"),
        (pd.DataFrame({"IID": ["dee", "ann"], "y": [np.inf, 1]}), "sample 'dee': 'inf' is not a finite"),
        (pd.DataFrame({"ann": ["dee"], "1.5": [2.5]}), "titles of the DataFrame are a sample's row"),
        (pl.DataFrame({"IID": ["ann"], "y": [[1, 2]]}), "'y' has the type List"),
        (pd.DataFrame({"IID": [], "y": []}), "is empty"),
        (pd.DataFrame(), "is empty"),
    ],
)
def test_what_a_frame_gets_wrong_is_named(samples, frame, message):
    with pytest.raises(InputError, match=message):
        read_phenotypes(frame, samples)
