"""--sex gives a sex to genotypes that hold none."""

from pathlib import Path

import numpy as np
import pytest

import hail_strat
from end_to_end.studies import draw, heights, summary, write_columns, write_fileset
from plink_adapter.errors import InputError

N = 120
IS_MALE = np.arange(N) % 3 == 0


@pytest.fixture(autouse=True)
def _study(_in_an_empty_folder):
    chromosomes, dosages = np.repeat(["1", "X", "Y"], [300, 20, 10]), draw(N, 330)
    write_fileset("sexed", dosages, chromosomes=chromosomes, sex=2 - IS_MALE)
    write_fileset("data", dosages, chromosomes=chromosomes)
    write_columns("y", Y=heights(N))


def results(prefix, **options):
    hail_strat.eigenstrat(prefix, "y", k=2, out="out", no_report=True, **options)
    return Path("out.assoc").read_text()


@pytest.mark.parametrize(
    "columns",
    [
        {"S": 2 - IS_MALE},
        {"AGE": np.arange(N), "Sex": np.where(IS_MALE, "Male", "female")},
        {"gender": np.where(IS_MALE, "M", "F"), "SITE": np.arange(N) % 2},
    ],
)
def test_a_table_of_sexes_gives_the_result_of_the_fam(columns):
    write_columns("sexes", **columns)
    assert results("data", sex="sexes") == results("sexed")
    assert results("data", sex="sexes", keep_males=True) == results("sexed", keep_males=True)


def test_samples_that_the_table_lacks_keep_their_sex_and_arrays_serve_too():
    write_columns("sexes", SEX=(2 - IS_MALE)[:10])
    assert results("sexed", sex="sexes") == results("data", sex=2 - IS_MALE) == results("sexed")


def test_a_test_of_x_or_y_without_any_sex_says_so():
    results("sexed")
    assert not any("sex" in warning for warning in summary()["warnings"])
    results("data")
    assert any("--sex" in warning for warning in summary()["warnings"])


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"SEX": IS_MALE * 1}, "line 3: '0' may be a sex"),
        ({"SEX": np.where(IS_MALE, "M", "W")}, "line 3: 'W' is no sex"),
        ({"A": 2 - IS_MALE, "B": 2 - IS_MALE}, "several columns"),
    ],
)
def test_what_is_not_clearly_a_sex_is_refused(columns, cause):
    write_columns("sexes", **columns)
    with pytest.raises(InputError, match=cause):
        results("data", sex="sexes")
