"""One table in the forms that people save it in: each gives the clean result or names the cause."""

import bz2
import gzip
import lzma

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from phenotype_tables import read_phenotypes
from plink_adapter import limits, storage
from plink_adapter.covariates import read_covariates
from plink_adapter.errors import InputError
from plink_adapter.text import read_chunks, read_text

CLEAN = "FID\tIID\ty\nF1\tann\t1.5\nF1\t007\t-2.25\nF2\tNA\t3\nF3\tdee\tNA\n"
BODY = CLEAN.split("\n", 1)[1]
EXPECTED = [1.5, -2.25, 3, np.nan]

FORMS = {
    "clean": CLEAN,
    "spaces": CLEAN.replace("\t", " "),
    "aligned": CLEAN.replace("\t", "  \t\t").replace("\n", " \n "),
    "commas": CLEAN.replace("\t", ","),
    "comma and space": CLEAN.replace("\t", ", "),
    "semicolons, decimal commas": CLEAN.replace("\t", ";").replace(".", ","),
    "decimal commas, no header": BODY.replace("\t", " ").replace(".", ","),
    "spaced header, tabbed rows": "FID IID y\n" + BODY,
    "tabbed header, spaced rows": "FID\tIID\ty\n" + BODY.replace("\t", " "),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-le"),
    "big-endian utf-16": CLEAN.encode("utf-16-be"),
    "bzip2": bz2.compress(CLEAN.encode()),
    "bgzip's several members": gzip.compress(CLEAN[:20].encode()) + gzip.compress(CLEAN[20:].encode()),
    "a spreadsheet's error": CLEAN.replace("dee\tNA", "dee\t#REF!"),
    "gzip": gzip.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "quoted": '"' + CLEAN.replace("\t", '","').replace("\n", '"\n"')[:-1],
    "blank lines": "\n" + CLEAN.replace("\n", "\n \n\t\t\n"),
    "trailing separators": CLEAN.replace("\n", "\t\t\n").replace("\t", ","),
    "empty cell": CLEAN.replace("dee\tNA", "dee\t"),
    "sep line": "sep=;\n" + CLEAN.replace("\t", ";"),
    "title, comment and footer": "My study\n# one sample a row\n" + CLEAN + "Total\t\t2.25\nn = 4\n",
    "a remark as wide as the table": "# each sample\n" + CLEAN.replace("\t", " "),
    "#FID": "#" + CLEAN,
    "# FID": "# " + CLEAN.replace("\t", " "),
    "lower case": "fid\tiid\ty\n" + BODY,
    "own titles": "Clan\tPerson\ty\n" + BODY,
    "no header": BODY,
    "extra samples first": "F9\tzed\t8\n" + BODY,
    "IID alone": "IID y\nann 1.5\n007 -2.25\nNA 3\n",
    "Sample ID": "Sample ID,y\nann,1.5\n007,-2.25\nNA,3\n",
    "IID alone, no header": "ann 1.5\n007 -2.25\nNA 3\n",
    "FID 0": "0 ann 1.5\n0 007 -2.25\n0 NA 3\n",
    "FID as IID": "ann ann 1.5\n007 007 -2.25\nNA NA 3\n",
    "reordered": "y IID FID\n3 NA F2\n9 zed F9\n-2.25 007 F1\n1.5 ann F1\n",
    "joined twice": CLEAN + "\ufeff" + CLEAN,
    "R write.table": '"FID" "IID" "y"\n"1" "F1" "ann" 1.5\n"2" "F1" "007" -2.25\n"3" "F2" "NA" 3\n',
    "R row names as IDs": '"y"\n"ann" 1.5\n"007" -2.25\n"NA" 3\n',
    "pandas index": ",IID,y\n0,ann,1.5\n1,007,-2.25\n2,NA,3\n",
    "psam": "#FID IID PAT MAT y\nF1 ann 0 0 1.5\nF1 007 0 0 -2.25\nF2 NA 0 0 3\n",
    "typographic minus": CLEAN.replace("-", "\u2212"),
}


@pytest.mark.parametrize("content", FORMS.values(), ids=FORMS)
def test_every_form_gives_the_clean_result(write, samples, content):
    (phenotype,) = read_phenotypes(write(content), samples)
    assert_array_equal(phenotype.values, EXPECTED)
    assert phenotype.name in ("y", "PHENO1")


@pytest.mark.parametrize(
    "text", ["é\n", "a Malmö\n", "MZ1 Besançon \u20ac\n", "s1 x\n" * 500_000 + "ß\n"], ids=len
)
def test_encodings(write, text):
    for encoding in ("utf-8", "cp1252", "utf-16"):
        assert read_text(write(text.encode(encoding))) == text
    assert "".join(read_chunks(write(text))) == text


def test_the_content_shows_the_compression(write):
    assert read_text(write(CLEAN, "unpacked.gz")) == read_text(write(lzma.compress(CLEAN.encode()))) == CLEAN


def test_spreadsheet_errors_are_no_category_and_plates_no_unit(write):
    cohort = pl.DataFrame({"FID": "0", "IID": [f"s{n}" for n in range(35)]})
    plates = ["#REF!", "#NAME?", "#BEZUG!", *(f"{n % 8 + 1}A" for n in range(32))]
    covariates = read_covariates(write(cohort.with_columns(plate=pl.Series(plates)).write_csv()), cohort)
    assert covariates.names == [f"plate_{n}A" for n in range(2, 9)]
    assert np.isnan(covariates.values[:, 0]).tolist() == [True] * 3 + [False] * 32


def test_frames_and_urls(samples, bucket):
    frame = pd.DataFrame({"y": [3, 1.5, -2.25, None], "s": ["NA", "ann", "007", "dee"]})
    storage.write_bytes(f"{bucket}/p.gz", gzip.compress(CLEAN.encode()))
    for source in (frame, frame.set_index("s"), pl.DataFrame(frame.to_dict("list")), f"{bucket}/p.gz"):
        (phenotype,) = read_phenotypes(source, samples)
        assert_array_equal(phenotype.values, EXPECTED)


def test_a_note_may_span_lines(write, samples):
    text = 'IID,note,y\nann,"tall,\nsays ""she""",1.5\n007,5\'11",-2.25\nNA,,3\n'
    assert_array_equal(read_phenotypes(write(text), samples, names=["y"])[0].values, EXPECTED)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("FID IID y\n", "is empty"),
        ("FID IID\nF1 ann\n", "no column of data"),
        ("F1 ann\nF1 007\n", "no column of data"),
        ("IID y\nx1 1\nx2 2\n", "shares no sample ID.*'x1', 'x2'.*'F1 ann'"),
        (CLEAN.replace("007", "7"), "line 3: the ID '7' is not in the genotypes, but '007' is"),
        (CLEAN.replace("ann", "Ann"), "line 2: the ID 'Ann'"),
        (CLEAN + "F4\t1e+05\t2\n", "line 6: the ID '1e.05' is a number that R"),
        (CLEAN.replace("F2", "2-Feb"), "line 4: 'NA' has the FID '2-Feb', but 'F2'"),
        (CLEAN + "F1\tann\t9\n", "line 6: duplicate sample 'ann', with '9' here and '1.5' on line 2"),
        (CLEAN.replace("\t-2.25", ""), "line 3: found 2 columns"),
        (CLEAN.replace("\t", ",").replace("1.5", "1,5"), "line 2: found 4 columns"),
        (CLEAN.replace("F2\tNA\t3", "F2,NA,3"), "line 4: found 1 column"),
        (CLEAN.replace("1.5", '"1.5').replace("\t3", '\t3"'), "line 2: a quote is not closed"),
        (CLEAN.replace("1.5", "1.5x"), "column 'y', line 2: '1.5x' is not a number"),
        (CLEAN.replace("1.5", "inf"), "line 2: 'inf' is not a finite"),
        ("IID y y\nann 1 2\n", "2 columns named 'y'"),
        (b"PK\x03\x04....", "workbook"),
        (b"\x6c\x1b\x01\x02\x03\x00", "not a text file"),
    ],
)
def test_what_cannot_be_read_is_named(write, samples, content, message):
    with pytest.raises(InputError, match=message):
        read_phenotypes(write(content), samples)


def test_an_unknown_column_suggests_the_near_one(write, samples):
    path = write("IID Height weight\nann 1.5 3\n")
    assert [p.name for p in read_phenotypes(path, samples, names=["weight", "height"])] == [
        "weight",
        "Height",
    ]
    with pytest.raises(InputError, match=r"no column 'heigth'\. Did you mean 'Height'"):
        read_phenotypes(path, samples, names=["heigth"])


def test_numeric_ids_are_not_confused_with_values(write):
    ids = [str(number) for number in range(1, 41)]
    cohort = pl.DataFrame({"FID": ids, "IID": ids})
    status, ranks = np.arange(40) % 2, np.arange(40)[::-1] + 1
    for row, expected in (
        ("{0} {1} 5", status),
        ("{0} {0} {1}", status),
        ("0 {0} {1}", status),
        ("{0} {2}", ranks),
    ):
        text = "\n".join(row.format(*values) for values in zip(ids, status + 1, ranks, strict=True))
        assert_array_equal(read_phenotypes(write(text), cohort)[0].values, expected)


def test_families_that_share_iids(write):
    cohort = pl.DataFrame({"FID": ["1", "1", "2", "2"], "IID": ["1", "2", "1", "2"]})
    (phenotype,) = read_phenotypes(write("2 2 4.5\n3 1 9\n1 2 2.5\n2 1 3.5\n"), cohort)
    assert_array_equal(phenotype.values, [np.nan, 2.5, 3.5, 4.5])
    with pytest.raises(InputError, match="line 2: the IID '1' is ambiguous"):
        read_phenotypes(write("IID y\n1 2.5\n"), cohort)


@pytest.mark.parametrize(
    ("limit", "value"),
    [("MAX_TABLE_LENGTH", 30), ("MAX_TABLE_CELLS", 10), ("MAX_COLUMNS", 2)],
)
def test_limits(write, samples, monkeypatch, limit, value):
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(InputError, match=f"more than {value} .* the limit"):
        read_phenotypes(write(CLEAN), samples)
