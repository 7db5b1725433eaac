"""A sound file gives back what was written. Any other gives a result of the right shape, or an InputError."""

import os
from contextlib import suppress

import numpy as np
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from phenotype_tables import read_phenotypes
from plink_adapter import chromosomes, covariates, lists, phenotypes, regions
from plink_adapter.eigenvectors import read_eigenvec
from plink_adapter.errors import InputError
from plink_adapter.labels import read_labels
from plink_adapter.sample_files import read_samples
from plink_adapter.variant_lists import read_variant_list
from variant_tables import read_frame, table_of

N_EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", "200"))
fuzz = settings(
    max_examples=N_EXAMPLES,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=list(HealthCheck),
)

SAMPLES = pl.DataFrame({"FID": ["F1", "F1", "0", "2"], "IID": ["ann", "007", "NA", "1"]})
VARIANTS = pl.DataFrame({"CHR": ["1", "1", "23", "x_1"], "SNP": ["rs1", ".", "1", "a;b"], "BP": [1, 5, 9, 2]})
WORDS = [
    *("FID", "IID", "#FID", "#IID", "ID", "IID1", "IID2", "KINSHIP", "SNP", "PC1", "CHR", "START", "END"),
    *("SEX", "#CHROM", "POS", "REF", "ALT", "#eigvals:", "#", "F1", "ann", "007", "NA", "F1:ann", "rs1"),
    *("a;b", "case", "None", "0", "1", "2", "-9", "1.5", "1,5", "1,234", "1e999", "9" * 30, "nan", "1:1-5"),
    *("", " ", '"', '"a b"'),
]
SEEDS = [
    "FID IID a b/F1 ann 1 x/F1 007 2.5 y/0 NA 0 x",
    "F1 ann 0 0 1 2/F1 007 0 0 2 1",
    "1 rs1 0 5 A C/2 . 0 6 G T",
    "#CHROM POS ID REF ALT/1 5 rs1 A C",
    "IID1 IID2 KINSHIP/ann 007 0.3",
    "#eigvals: 2 1/F1:ann 0.1 0.2 Case/F1:007 0.3 0.4 Case",
    "CHR START END/1 1 5",
    "ann/007",
]
words = st.sampled_from(WORDS) | st.sampled_from(WORDS) | st.text(max_size=3)


@st.composite
def damaged_tables(draw):
    rows = [row.split() for row in draw(st.sampled_from(SEEDS)).split("/")]
    for _ in range(draw(st.integers(0, 4))):
        row = rows[draw(st.integers(0, len(rows) - 1))]
        start = draw(st.integers(0, len(row)))
        row[start : start + draw(st.integers(0, 2))] = draw(st.lists(words, max_size=2))
    return rows


@st.composite
def files(draw):
    rows = draw(damaged_tables() | st.lists(st.lists(words, max_size=6), max_size=5))
    separator, end = draw(st.sampled_from("\t ,;")), draw(st.sampled_from(["\n", "\r\n", "\n\n"]))
    return end.join(separator.join(row) for row in rows).encode()


def parse_everything(path):
    """The lengths of the results that should have one entry for each of the four samples or variants."""
    return [
        lambda: len(read_phenotypes(path, SAMPLES)[0].values),
        lambda: len(covariates.read_covariates(path, SAMPLES).values),
        lambda: len(read_eigenvec(path, SAMPLES)),
        lambda: len(read_labels(path, SAMPLES)),
        lambda: len(lists.read_sample_list(path, SAMPLES, must_match=False)),
        lambda: len(read_variant_list(path, table_of(VARIANTS), must_match=False)),
        lambda: len(regions.in_regions(table_of(VARIANTS), regions.read_regions(path), 22)),
    ]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz") / "input"


@st.composite
def styles(draw):
    """A way to save rows, among those that people use."""
    separator, end = draw(st.sampled_from("\t ,;")), draw(st.sampled_from(["\n", "\r\n", "\n\n"]))
    quote, encoding = (
        draw(st.sampled_from(["", '"'])),
        draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16"])),
    )

    def save(path, rows):
        lines = (separator.join(f"{quote}{cell}{quote}" for cell in row) for row in rows)
        path.write_bytes(end.join(lines).encode(encoding))
        return path

    return save


some_rows = st.lists(st.integers(0, 3), min_size=2, unique=True)
# Never a whole number, which could be a code.
measurements = st.lists(st.floats(-1e6, 1e6).filter(lambda value: value % 1), min_size=4, max_size=4)


@settings(fuzz, max_examples=N_EXAMPLES // 2)
@given(save=styles(), rows=some_rows, values=measurements, has_header=st.booleans())
def test_sound_tables_are_read_back(path, save, rows, values, has_header):
    header = [("FID", "IID", "y")] if has_header else []
    save(path, header + [(*SAMPLES.row(row), values[row]) for row in rows])
    is_listed = np.isin(range(4), rows)
    expected = np.where(is_listed, values, np.nan)
    assert_array_equal(read_phenotypes(path, SAMPLES)[0].values, expected)
    assert_array_equal(covariates.read_covariates(path, SAMPLES).values[:, 0], expected)
    assert_array_equal(read_eigenvec(path, SAMPLES)[:, 0], expected)
    assert_array_equal(read_labels(path, SAMPLES).cast(pl.Float64), expected)
    assert_array_equal(lists.read_sample_list(path, SAMPLES), is_listed)


@fuzz
@given(save=styles(), rows=some_rows, start=st.integers(0, 5), length=st.integers(0, 5))
def test_sound_lists_are_read_back(path, save, rows, start, length):
    save(path, [SAMPLES.row(rows[0]) + SAMPLES.row(row) for row in rows[1:]])
    assert lists.read_sample_pairs(path, SAMPLES).tolist() == sorted(
        sorted([rows[0], row]) for row in rows[1:]
    )
    save(path, [("CHR", "SNP"), *(VARIANTS.row(row)[:2] for row in rows if row != 3)])
    if named := sorted({0, 2} & set(rows)):
        assert np.flatnonzero(read_variant_list(path, table_of(VARIANTS))).tolist() == named
    save(path, [("CHR", "START", "END"), ("1", start, start + length)])
    assert regions.read_regions(path).rows() == [("1", start, start + length)]


@fuzz
@given(rows=some_rows, separator=st.sampled_from(["\t", " ", "  "]), end=st.sampled_from(["\n", "\r\n"]))
def test_sound_fileset_text_is_read_back(path, rows, separator, end):
    def save(records):
        path.write_bytes("".join(separator.join(map(str, record)) + end for record in records).encode())
        return str(path)

    samples = read_samples(save((*SAMPLES.row(row), 0, 0, 1, 1 + row % 2) for row in rows))
    assert samples.select("FID", "IID").equals(SAMPLES[rows])
    assert_array_equal(phenotypes.fam_phenotype(samples).values, np.mod(rows, 2))
    variants = read_frame(save((name, snp, 0, bp, "A", "C") for name, snp, bp in VARIANTS[rows].rows()))
    assert variants.select("CHR", "SNP", "BP").rows() == VARIANTS[rows].rows()
    name = variants["CHR"][0]
    assert_array_equal(chromosomes.select(variants["CHR"], name, None), variants["CHR"] == name)


@fuzz
@given(content=files() | files() | st.binary(max_size=40))
def test_tables_and_lists(path, content):
    path.write_bytes(content)
    for parse in parse_everything(path):
        with suppress(InputError):
            assert parse() == 4
    with suppress(InputError):
        assert np.isin(lists.read_sample_pairs(path, SAMPLES), range(4)).all()


@fuzz
@given(content=files() | files() | st.binary(max_size=40))
def test_fileset_text(path, content):
    path.write_bytes(content)
    with suppress(InputError):
        variants = read_frame(str(path))
        assert variants.height and not any(column.has_nulls() for column in variants)
        names = chromosomes.recode(variants["CHR"], chromosomes.count_autosomes(variants["CHR"], None))
        assert len(chromosomes.kinds_of(names)) == variants.height
    with suppress(InputError):
        samples = read_samples(str(path))
        assert samples.height and not samples["IID"].has_nulls()
        phenotypes.fam_phenotype(samples)


@fuzz
@given(wanted=st.text("0129-, Xxchr_\u0663", max_size=8), chr_set=st.none() | st.integers(-30, 95))
def test_chromosome_selection(wanted, chr_set):
    with suppress(InputError):
        assert chromosomes.select(VARIANTS["CHR"], wanted, chr_set).any()
