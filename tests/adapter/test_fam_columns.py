"""A .fam with a column too many or too few never gives a wrong phenotype."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from plink_adapter.errors import InputError
from plink_adapter.phenotypes import fam_phenotype
from plink_adapter.sample_files import read_samples

N = 60
RANDOM, PLACES = np.random.default_rng(0), np.arange(N)
IS_CHILD = PLACES % 3 == 2
PEDIGREES = {
    "unrelated": {"FID": [f"s{n}" for n in PLACES], "PAT": [0] * N, "MAT": [0] * N},
    "no FIDs": {"FID": [0] * N, "PAT": [0] * N, "MAT": [0] * N},
    "trios": {
        "FID": PLACES // 3,
        "PAT": [f"s{n - 2}" if IS_CHILD[n] else 0 for n in PLACES],
        "MAT": [f"s{n - 1}" if IS_CHILD[n] else 0 for n in PLACES],
    },
    "litters": {"FID": PLACES // 6, "PAT": 900 + PLACES // 6, "MAT": 800 + PLACES // 6},
}
OTHERS = {
    "IID": [f"s{n}" for n in PLACES],
    "SEX": RANDOM.integers(1, 3, N),
    "case": RANDOM.integers(1, 3, N),
    "height": RANDOM.normal(170, 9, N).round(1),
    "population": RANDOM.choice(["CEU", "YRI"], N),
    "age": RANDOM.integers(20, 70, N),
    "batch": RANDOM.integers(1, 6, N),
    "zeros": [0] * N,
}


@pytest.fixture(params=PEDIGREES)
def read(request, write):
    def samples_of(titles, header=""):
        columns = [(PEDIGREES[request.param] | OTHERS)[title] for title in titles]
        lines = (" ".join(map(str, row)) + "\n" for row in zip(*columns, strict=True))
        return read_samples(write(header + "".join(lines)))

    return samples_of


@pytest.mark.parametrize("phenotype", ["case", "height"])
@pytest.mark.parametrize(
    "added", [["population"], ["age"], ["batch"], ["zeros"], ["SEX"], ["age", "population"]]
)
def test_an_inserted_column_is_refused(read, phenotype, added):
    for place in range(5):
        titles = ["FID", "IID", "PAT", "MAT", "SEX", phenotype]
        titles[place:place] = added
        with pytest.raises(InputError, match=r"column|duplicate sample"):
            fam_phenotype(read(titles))


@pytest.mark.parametrize("rest", [["case"], ["height"], ["case", "height"], ["height", "age"]])
def test_a_fam_without_fids_is_refused(read, rest):
    with pytest.raises(InputError, match=r"no column of FIDs.*--no-fid"):
        read(["IID", "PAT", "MAT", "SEX", *rest])


@pytest.mark.parametrize("kept", [["PAT", "MAT", "height", "age"], ["SEX", "height", "case", "age"]])
def test_further_phenotypes_do_not_hide_a_column_that_is_left_out(read, kept):
    with pytest.raises(InputError, match="too many or too few"):
        fam_phenotype(read(["FID", "IID", *kept]))


def test_a_doubt_about_the_phenotype_leaves_the_ids(read):
    samples = read(["FID", "IID", "PAT", "MAT", "batch", "SEX", "height"])
    assert samples["IID"].to_list() == OTHERS["IID"] and (samples["SEX"] == 0).all()


@pytest.mark.parametrize(
    "rest",
    [["SEX", "case"], ["zeros", "case"], ["SEX", "case", "age"], ["zeros", "height", "case"]],
    ids=" ".join,
)
def test_sound_layouts_are_read(read, rest):
    values = fam_phenotype(read(["FID", "IID", "PAT", "MAT", *rest])).values
    assert_array_equal(values + (rest[1] == "case"), OTHERS[rest[1]])


@pytest.mark.parametrize("mark", ["9", "-1", "other"])
@pytest.mark.parametrize("phenotype", ["case", "height"])
def test_unknown_sexes_may_have_a_mark_of_their_own(write, mark, phenotype):
    sexes = np.where(PLACES % 5, OTHERS["SEX"], 0)
    lines = (f"f s{n} 0 0 {sexes[n] or mark} {OTHERS[phenotype][n]}\n" for n in PLACES)
    samples = read_samples(write("".join(lines)))
    assert_array_equal(samples["SEX"], sexes)
    assert_array_equal(fam_phenotype(samples).values + (phenotype == "case"), OTHERS[phenotype])


@pytest.mark.parametrize("added", [["EUR"] * N, PLACES % 3 + 1], ids=["one population", "three batches"])
def test_a_column_before_the_last_does_not_make_the_sexes_a_phenotype(write, added):
    lines = (f"f s{n} 0 0 {added[n]} {OTHERS['SEX'][n]}\n" for n in PLACES)
    with pytest.raises(InputError, match="too many or too few"):
        fam_phenotype(read_samples(write("".join(lines))))


def test_parents_may_be_written_as_pandas_does(write):
    assert read_samples(write("f a 0.0 0.0 1.0 2.5\nf b a 0.0 2.0 3.5\n"))["FOUNDER"].to_list() == [
        True,
        False,
    ]


def test_a_header_may_have_other_titles_for_the_pedigree(read):
    samples = read(["FID", "IID", "PAT", "MAT", "SEX", "height"], "FID IID Father MID Gender Height\n")
    assert_array_equal(fam_phenotype(samples).values, OTHERS["height"])
    assert_array_equal(samples["SEX"], OTHERS["SEX"])
