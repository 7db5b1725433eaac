"""The genotypes and sites of VCF and BCF files, against htslib, plink2 and bcftools."""

import gzip
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import peers
from hail_strat.inputs.vcf import batches
from hail_strat.inputs.vcf.opening import open_vcf
from hail_strat.inputs.vcf.scan import Scan
from plink_adapter import inflating
from plink_adapter.fileset import Request
from vcf_files import by_htslib, calls, converted, dosages, random_records, read, write

#: Half of a .pgen's step, and float32's rounding.
ROUNDING = 3.2e-5


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    """So that the header and the records straddle pieces."""
    monkeypatch.setattr(inflating, "PIECE_BYTES", 700)


@pytest.mark.parametrize("n_samples", [1, 67])
@pytest.mark.parametrize(
    "formats", [["GT"], ["GT:AD", "GT", "GT:AD:DS:GP", "GT:DS", "DS", "GT:GP:AD", "AD:GP"]]
)
def test_genotypes_are_those_of_htslib(tmp_path, formats, n_samples):
    records = random_records(1, 120, n_samples, formats, most_alts=3, half_calls=True)
    many_alleles = random_records(2, 6, n_samples, ["GT"], most_alts=90)
    plain = write(tmp_path / "a.vcf", [*records, *many_alleles])
    expected, bgzipped = by_htslib(plain), converted(plain, "z")
    copies = {
        "gzip.vcf.gz": gzip.compress(plain.read_bytes()),
        "a.vcf.zst": inflating.zstd.compress(plain.read_bytes()),
        "windows.vcf": b"\xef\xbb\xbf" + plain.read_bytes().replace(b"\n", b"\r\n") + b"\r\n\n",
        "misnamed.vcf": bgzipped.read_bytes(),
        "raw.bcf": gzip.decompress(converted(plain, "b").read_bytes()),
    }
    for name, content in copies.items():
        (tmp_path / name).write_bytes(content)
    for path in (
        plain,
        bgzipped,
        *(converted(plain, kind) for kind in "bu"),
        *map(tmp_path.joinpath, copies),
    ):
        assert_allclose(dosages(read(path)), expected, atol=ROUNDING, err_msg=path.name)
        assert read(path).variants.frame().equals(read(plain).variants.frame())


@pytest.mark.parametrize("formats", [["GT"], ["GT:AD"], ["GT", "GT:AD:DS", "GT:DS:GP"]])
def test_lines_of_any_width_and_ploidy_are_those_of_htslib(tmp_path, formats):
    """Cells are found 64 bytes at a time, and their calls are read in vectors."""
    for n_samples in (2, 15, 16, 17, 33, 300):
        plain = write(tmp_path / "a.vcf", random_records(n_samples, 30, n_samples, formats, most_alts=2))
        assert_allclose(dosages(read(plain)), by_htslib(plain), atol=ROUNDING)


def test_cells_that_average_four_bytes_are_not_taken_for_bare_calls(tmp_path):
    path = write(
        tmp_path / "a.vcf", ["1 1 a A C . . . GT:AD 1:1 0 0/1:7", "1 2 b A C . . . GT:AD 1:1 0:1 1:0"]
    )
    assert dosages(read(path)).tolist() == [[2, 0, 1], [2, 0, 2]]


def test_an_allele_whose_number_exceeds_a_byte_is_not_taken_for_another(tmp_path):
    alts = ",".join("C" * length for length in range(1, 301))
    found = dosages(read(write(tmp_path / "a.vcf", [f"1 1 a A {alts} . . . GT 0/1 0/0"])))
    assert found[0].tolist() == [1, 0] and not found[1:].any()


def test_only_whole_keys_are_taken_from_a_long_info(tmp_path):
    decoys = ["XMACH_R2=0.1", "DB", "R2", "ER2=0.2", "R2X=0.3", "BLEND=9", "CSQ=" + "a|R2=0.4," * 30]
    infos = [";".join([*decoys[:n], f"MACH_R2=0.{n + 1}", *decoys[n:]]) for n in range(len(decoys) + 1)]
    path = write(tmp_path / "a.vcf", [f"1 1 a A . . . {info} GT 0/0" for info in [*infos, ";".join(decoys)]])
    assert_allclose(read(path).variants.frame(["INFO"])["INFO"], [*np.arange(1, 9) / 10, np.nan], rtol=1e-6)


def test_compressed_files_may_be_joined_by_cat(tmp_path):
    plain = write(tmp_path / "a.vcf", random_records(9, 90, 40, ["GT"]))
    text, expected = plain.read_bytes(), dosages(read(plain))
    (part := tmp_path / "part").write_bytes(text[:5000])
    peers.run("bgzip", part)
    blocks = (tmp_path / "part.gz").read_bytes()
    for content in (
        blocks + gzip.compress(text[5000:]),
        gzip.compress(b"") + blocks + gzip.compress(text[5000:]),
    ):
        plain.write_bytes(content)
        assert_array_equal(dosages(read(plain)), expected)


def test_haplotype_dosages_are_summed(tmp_path):
    records = [
        "1 1 a A C . PASS . HDS 0.25,0.5 1,1 .",
        "1 2 b A C . PASS . GT:HDS 0|1:0.125,0.75 0|0:0,0 1|1:.",
        "1 3 c A C . PASS . GT:HDS:DS 0|1:0,1:1.5 0|0:0,0:0 1|1:1,1:2",
        "X 4 d A C . PASS . GT:HDS 1:0.75 0|1:0.25,1 0:0",
    ]
    expected = np.array([[0.75, 2, np.nan], [0.875, 0, 2], [1.5, 0, 2], [1.5, 1.25, 0]])
    plain = write(tmp_path / "a.vcf", records)
    for path in (plain, converted(plain, "b")):
        assert_array_equal(dosages(read(path)), expected)
        assert_array_equal(dosages(read(path, dosage_field="HDS"))[2], [1, 0, 2])


@pytest.mark.parametrize(
    ("options", "fields"), [({"call_field": "GT"}, ["GT"]), ({"dosage_field": "GP"}, ["GT", "GP"])]
)
def test_fields_can_be_chosen(tmp_path, options, fields):
    plain = write(tmp_path / "a.vcf", random_records(3, 40, 9, ["GT:DS:GP"], most_alts=2))
    for path in (plain, converted(plain, "b")):
        fileset = read(path, **options)
        assert_allclose(dosages(fileset), by_htslib(plain, fields), atol=ROUNDING)
        assert fileset.parts[0].has_dosages == ("GP" in fields)


@pytest.mark.parametrize(
    ("fields", "modifier"), [("GT:AD", []), ("GT:DS", ["dosage=DS"]), ("GT:GP", ["dosage=GP-force"])]
)
def test_calls_and_dosages_are_those_of_plink2s_pgen(tmp_path, fields, modifier):
    plain = write(tmp_path / "a.vcf", random_records(4, 150, 50, [fields], half_calls=True))
    peers.run(
        "plink2", "--vcf", plain, *modifier, "--vcf-half-call", "m", "--make-pgen", "--out", tmp_path / "p"
    )
    ours, theirs = read(plain), read(tmp_path / "p")
    assert_array_equal(dosages(ours), dosages(theirs))
    assert_array_equal(calls(ours), calls(theirs))
    assert ours.variants.frame().equals(theirs.variants.frame())
    assert ours.samples.equals(theirs.samples.select(ours.samples.columns))


def test_sites_are_split_as_by_bcftools(tmp_path):
    plain = write(tmp_path / "a.vcf", random_records(5, 60, 21, ["GT", "GT:DS"], most_alts=4))
    peers.run("bcftools", "norm", "-m-", "-o", tmp_path / "split.vcf", plain)
    ours, theirs = read(plain), read(tmp_path / "split.vcf")
    assert ours.variants.frame().equals(theirs.variants.frame())
    assert_array_equal(dosages(ours), dosages(theirs))


@pytest.mark.parametrize("kind", "zb")
def test_ids_filters_qualities_and_unusual_alleles(tmp_path, kind):
    records = [
        "1 1 . A C,G . PASS DR2=0.5,0.25 GT 0/1 2/2",
        "1 2 rs2 A C,G . GENOTYPED ER2=0.1;R2=0.75 GT 0/1 2/2",
        "1 3 rs3 A C . q10 R2=. GT 0/1 1/1",
        "1 4 rs4 A . . . . GT 0/0 ./.",
        "1 5 . A <*> . . . GT 0/0 0/0",
        "1 6 rs6 A *,<NON_REF> . . . GT 0/1 0/0",
        "1 7 sv A <DEL> . GENOTYPED;q10 END=900 GT 0/1 0/0",
        "X 8 rs8 A C . . . DS 0.5 1",
    ]
    path = converted(write(tmp_path / "a.vcf", records), kind)
    fileset = read(path)
    variants = fileset.variants.frame(["SNP", "A1", "INFO"]).to_dict(as_series=False)
    assert variants["SNP"] == [
        "1:1:A:C",
        "1:1:A:G",
        *["rs2", "rs2", "rs3", "rs4", "1:5:A:.", "rs6", "rs6", "sv", "rs8"],
    ]
    assert variants["A1"] == [*"CGCGC..*", "<NON_REF>", "<DEL>", "C"]
    assert variants["INFO"] == [0.5, 0.25, 0.75, 0.75, *[None] * 7]
    assert {reason: np.flatnonzero(flags).tolist() for reason, flags in fileset.left_out.items()} == {
        "a FILTER other than PASS": [4, 9],
        "an ALT that stands for any other allele": [8],
        "a dosage without GT on X, Y or MT": [10],
    }
    assert "a FILTER other than PASS" not in read(path, keep_filtered=True).left_out
    assert fileset.files == [{"bcf" if kind == "b" else "vcf": str(path)}]


def test_a_pvar_keeps_the_imputation_r2(tmp_path):
    plain = write(
        tmp_path / "a.vcf", ["1 1 a A C . . ER2=0.1;R2=0.75 GT 0/1 1/1", "1 2 b A C . . . GT 0/1 1/1"]
    )
    peers.run("plink2", "--vcf", plain, "--make-pgen", "--out", tmp_path / "p")
    assert read(tmp_path / "p").variants.frame(["INFO"])["INFO"].to_list() == [0.75, None]


def test_numbers_and_calls_in_any_spelling(tmp_path):
    path = write(
        tmp_path / "a.vcf", ["1 1 a A C . . . GT:DS |0|1 0/1:5e-1 0/1:.25 1:1.001 0/0:-0 0/1:1.E+0 ./.:2"]
    )
    path.write_bytes(path.read_bytes().rstrip())
    assert dosages(read(path)).tolist() == [[1, 0.5, 0.25, 2, 0, 1, 2]]


def test_only_wanted_variants_are_packed_until_another_is_read(tmp_path, monkeypatch):
    path = write(tmp_path / "a.vcf", random_records(6, 80, 30, ["GT", "GT:DS"], most_alts=2))
    whole = read(path)
    expected, rows = dosages(whole), np.flatnonzero(whole.variants.frame()["BP"].to_numpy() % 7 == 0)[::-1]
    fileset = read(path, wanted=lambda frame: frame["BP"].to_numpy() % 7 == 0)
    (reader,) = fileset.parts
    with monkeypatch.context() as patch:
        patch.delattr(Scan, "open")
        assert_array_equal(reader.read_dosages(rows), expected[rows])
        assert len(reader.read(rows)[0]) == len(rows)
    assert_array_equal(pickle.loads(pickle.dumps(reader)).read_dosages(rows), expected[rows])
    assert_array_equal(dosages(fileset), expected)
    assert_array_equal(calls(fileset), calls(whole))


def test_the_dosages_of_rare_variants_are_stored_compressed(tmp_path, monkeypatch):
    monkeypatch.undo()
    rng = np.random.default_rng(7)
    expected = (2 * rng.random((40, 500)) * (rng.random((40, 500)) < 0.02)).round(7)
    path = write(tmp_path / "a.vcf", [f"1 1 . A C . . . DS {' '.join(map(str, row))}" for row in expected])
    fileset = read(path)
    assert_allclose(dosages(fileset), expected, atol=ROUNDING)
    assert fileset.parts[0].store._dosage_file.size < expected.size / 2


def test_a_gp_of_phred_scores_is_not_read(tmp_path):
    path = write(tmp_path / "a.vcf", ["1 1 a A C . . . GT:GP 0/1:40,0,50 1/1:1,1,0"])
    path.write_text(path.read_text().replace("Probabilities", "Phred-scaled posterior probabilities"))
    for each in (path, converted(path, "b")):
        assert dosages(read(each)).tolist() == [[1, 2]]


@pytest.mark.parametrize("kind", ["z", "b"])
def test_many_threads_cut_records_that_are_longer_than_the_room_for_them(tmp_path, monkeypatch, kind):
    path = write(tmp_path / "a.vcf", random_records(8, 400, 150, ["GT", "GT:DS"], most_alts=2))
    expected = dosages(read(path))
    monkeypatch.setattr(batches, "_ROOM_BYTES", 100)
    (reader,) = open_vcf([str(converted(path, kind))], Request(n_threads=8)).parts
    assert_array_equal(reader.read_dosages(np.arange(len(expected))), expected)
