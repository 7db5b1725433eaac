import polars as pl
import pytest

from plink_adapter.chromosomes import Chromosome, count_autosomes, describe_reading, kinds_of, recode, select
from plink_adapter.errors import InputError


def series(names):
    return pl.Series(names.split())


@pytest.mark.parametrize(
    ("names", "chr_set", "kinds", "reading"),
    [
        ("1 23 1 24 25 26 0", None, "AUTOSOME X AUTOSOME Y PAR MT AUTOSOME", "as in humans"),
        ("23 26 34 x", None, "AUTOSOME AUTOSOME AUTOSOME X", "above 26"),
        ("23 30 31 33", 29, "AUTOSOME X Y MT", "--chr-set 29"),
        ("ChrX chry PAR1 par2 XY chrM Z W", None, "X Y PAR PAR PAR MT ZW ZW", "humans"),
        ("LT635612.1 Chr1 Sca100 23.0 2.4E+01", None, "AUTOSOME AUTOSOME AUTOSOME X Y", "humans"),
    ],
)
def test_kinds(names, chr_set, kinds, reading):
    n_autosomes = count_autosomes(series(names), chr_set)
    found = kinds_of(recode(series(names), n_autosomes))
    assert [Chromosome(kind).name for kind in found] == kinds.split()
    assert reading in describe_reading(n_autosomes, chr_set)


def test_comparable_names():
    def comparable(names):
        return recode(series(names), count_autosomes(series(names), None)).to_list()

    assert comparable("chr1 Chr1 1 01 23 chrX M 26") == ["1"] * 4 + ["X", "X", "MT", "MT"]
    assert comparable("23 30") == ["23", "30"]


NAMES = "chr1 2 4 5 22 X 24 HLA-A Sca100"


@pytest.mark.parametrize(
    ("wanted", "expected"),
    [
        ("1-4,22 X", "chr1 2 4 22 X"),
        ("chr5 - 23", "5 22 X"),
        ("22-y", "22 X 24"),
        ("HLA-A, sca100, 7", "HLA-A Sca100"),
    ],
)
def test_select(wanted, expected):
    assert series(NAMES).filter(select(series(NAMES), wanted)).to_list() == expected.split()


@pytest.mark.parametrize(
    ("wanted", "message"), [("7", "leaves no"), ("1,Sca10", "'Sca10'"), ("5-1", "rising")]
)
def test_select_names_what_is_wrong(wanted, message):
    with pytest.raises(InputError, match=message):
        select(series(NAMES), wanted)


@pytest.mark.parametrize(
    ("wanted", "expected"), [("X", ["XY"]), ("1-X", ["1", "XY"]), ("XY", ["XY"]), ("1,Y", ["1", "Y"])]
)
def test_x_takes_what_its_source_lists_under_x(wanted, expected):
    names = pl.Series(["1", "XY", "Y"])
    assert names.filter(select(names, wanted, xy_is_on_x=True)).to_list() == expected
