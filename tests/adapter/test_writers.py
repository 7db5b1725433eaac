import io

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import peers
from plink_adapter.errors import InputError
from plink_adapter.outputs import Outputs
from plink_adapter.plink_filesets import open_filesets
from plink_adapter.writers import p_value_column, write_fileset, write_grm, write_table
from variant_tables import frame_of


def text_of(frame, **options):
    file = io.BytesIO()
    write_table(file, frame, **options)
    return file.getvalue().decode()


def test_tables():
    frame = pl.DataFrame(
        {
            "#ID": ['a"b', "007", None],
            "x": [1 / 3, np.nan, None],
            "tiny": [1e-60, 0.0, 1e60],
            "n": [1, 2, None],
        }
    )
    rows = [line.split("\t") for line in text_of(frame).splitlines()]
    assert [row[:2] for row in rows] == [["#ID", "x"], ['a"b', "0.33333334"], ["007", "NA"], ["NA", "NA"]]
    assert [float(row[2]) for row in rows[1:]] == [1e-60, 0, 1e60]
    assert text_of(pl.DataFrame({"day": [20240131.0]}), header=False, exact=["day"]) == "20240131.0\n"
    with pytest.raises(InputError, match="holds a tab"):
        text_of(pl.DataFrame({"IID": ["a\tb"]}))


def test_p_values_below_the_float_range_reach_plink2(tmp_path):
    log10_p = np.array([0, -1.3, -36.9, -37.1, -320, np.log10(3.1) - 412, np.nan])
    table = pl.DataFrame(
        {"TEST": "ADD", "SNP": list("abcdefg"), "P": p_value_column("P", log10_p * np.log(10))}
    )
    (tmp_path / "p").write_text(text := text_of(table))
    assert text.endswith("3.1e-412\nADD\tg\tNA\n")
    peers.run(
        "plink2", "--adjust-file", tmp_path / "p", "test=ADD", "log10", "cols=unadj", "--out", tmp_path / "a"
    )
    assert_allclose(np.loadtxt(tmp_path / "a.adjusted", usecols=1)[::-1], -log10_p[:-1], rtol=1e-5)
    assert float(p_value_column("P", np.array([-np.inf]))[0].split("e")[0]) > 0


def test_a_written_fileset_is_the_one_read(public, tmp_path):
    original = open_filesets([public("hapmap2_trios")])
    packed = original.parts[0].read(np.arange(0))[0]
    with Outputs(tmp_path / "copy", command="copy", writes=[]) as outputs:
        write_fileset(outputs, original.samples, original.variants.frame(), np.array_split(packed, 3))
    peers.run("plink2", "--bfile", tmp_path / "copy", "--missing", "--threads", 1, "--out", tmp_path / "m")
    copy = open_filesets([tmp_path / "copy"])
    assert copy.samples.equals(original.samples.with_columns(FOUNDER=True)) and frame_of(
        copy.variants
    ).equals(frame_of(original.variants))
    assert_array_equal(copy.parts[0].read(np.arange(0))[0], packed)


def test_grm_equals_plinks(public, tmp_path):
    prefix = public("kg2504_aims_kidd")
    for flags in (["--make-grm-bin"], ["--make-rel", "square", "bin4"]):
        peers.run("plink2", "--bfile", prefix, *flags, "--threads", 1, "--out", tmp_path / "plink")
    square = np.fromfile(tmp_path / "plink.rel.bin", np.float32).reshape(2504, 2504)
    with Outputs(tmp_path / "ours", command="gram", writes=[]) as outputs:
        both = np.stack([square, np.full_like(square, 55)])
        bands = ((start, both[:, start : start + 700]) for start in range(0, 2504, 700))
        write_grm(outputs, open_filesets([prefix]).samples, bands)
    for suffix in ("bin", "N.bin", "id"):
        assert (tmp_path / f"ours.grm.{suffix}").read_bytes() == (
            tmp_path / f"plink.grm.{suffix}"
        ).read_bytes()
