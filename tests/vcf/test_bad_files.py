"""A truncated or malformed VCF or BCF gets an error with the place."""

import contextlib
import gzip

import numpy as np
import pytest

from hail_strat import InputError
from plink_adapter import inflating
from vcf_files import META, converted, dosages, random_records, read, write

GOOD = "1 1 rs1 A C . . . GT 0/0 0/1 1/1"
#: That of the record after 300 good ones.
LINE = len(META) + 302


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ("1 9 rs9 A C . . . GT 0/0 0/1", "'rs9' at '1:9': the line ends before sample 's2'"),
        ("1 9 rs9 A C . . . GT", "ends before sample 's0'"),
        ("1 9 rs9 A C . . . GT 0/0 0/1 1/1 0/0", "more than the header's 3 samples"),
        ("1 9 rs9 A C . . . GT 0/0 0\x001 1/1", "more than the header's 3 samples"),
        ("1 9 rs9 A C . . . GT 0/0 A/C 1/1", "sample 's1' is not a call"),
        ("1 9 rs9 A C . . . GT 0/0  1/1", "sample 's1' is not a call"),
        ("1 9 rs9 A C . . . GT 0/0 0/1 0/2", "sample 's2' names an allele"),
        ("1 9 rs9 A . . . . GT 0/0 0/1 0/0", "sample 's1' names an allele"),
        ("1 9 rs9 A C . . . GT 0/0/1 0/1 0/1", "sample 's0' has more than two alleles"),
        ("1 9 rs9 A C . . . GT:DS 0/0:0 0/1:2.5 1/1:2", "sample 's1' has no valid dosage"),
        ("1 9 rs9 A C . . . GT:DS 0/0:0 0/1:1 1:2", "sample 's2' has no valid dosage"),
        ("1 9 rs9 A C . . . GT:DS 0/0:0,1 0/1:1 1/1:2", "sample 's0' has no valid dosage"),
        ("1 9 rs9 A C . . . GT:DS 0/0:x 0/1:1 1/1:2", "sample 's0' has no valid dosage"),
        ("1 9 rs9 A C . . . GP 0,30,200 1,0,0 1,0,0", "Phred"),
        ("1 x rs9 A C . . . GT 0/0 0/1 1/1", "'1:x' has a POS that is not a whole number"),
        ("1 9 rs9 A C", "lacks some of the columns"),
        ("1 9 . A <NON_REF> . . END=50 GT 0/0 0/0 0/0", "gVCF"),
    ],
)
def test_a_bad_line_is_named(tmp_path, monkeypatch, record, message):
    monkeypatch.setattr(inflating, "PIECE_BYTES", 3000)
    with pytest.raises(InputError, match=rf"a\.vcf, line {LINE}\b.*{message}"):
        read(write(tmp_path / "a.vcf", [*[GOOD] * 300, record, GOOD]))


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ("1 9 rs9 A C . . . GT 0/0 0/1/1 0/1", "'rs9' at '1:9'.*'s1' has more than two alleles"),
        ("1 9 rs9 A C . . . GT 0/0 0/1 0/2", "'s2' names an allele"),
        ("1 9 rs9 A C . . . DS 0 1 3", "'s2' has no valid dosage"),
        ("1 9 . A <*> . . END=50 GT 0/0 0/0 0/0", "gVCF"),
    ],
)
def test_a_bad_record_is_named(tmp_path, record, message):
    with pytest.raises(InputError, match=f"record 2.*{message}"):
        read(converted(write(tmp_path / "a.vcf", [GOOD, record]), "b"))


@pytest.mark.parametrize("n_fed", [0, len(META), len(META) + 1, len(META) + 2])
@pytest.mark.parametrize("last_end", ["\r", "\n"])
def test_lines_that_end_with_a_carriage_return_alone_are_named(tmp_path, n_fed, last_end):
    """The first ``n_fed`` lines end with a line feed."""
    path = write(tmp_path / "a.vcf", [GOOD] * 4)
    path.write_bytes(
        (path.read_text().strip().replace("\n", "\r").replace("\r", "\n", n_fed) + last_end).encode()
    )
    with pytest.raises(InputError, match="carriage return alone"):
        read(path)


def test_files_without_genotypes(tmp_path):
    path = tmp_path / "a.vcf"
    whole = write(path, [GOOD]).read_text()
    for content, message in [
        ("", "is empty"),
        ("IID\tAGE\n", "not a VCF or BCF"),
        (whole[:100], "ends within its header"),
        (whole.replace("\t", " "), f"line {len(META) + 1}: expected the titles"),
        (whole.replace("\tFORMAT\ts0\ts1\ts2", ""), "only sites"),
        (whole.replace("\ts2", "\ts0"), "sample 3, 's0', is empty or repeated"),
        (whole[: whole.index("1\t1\trs1")], "lists no variant"),
        (whole.replace("\tGT\t", "\tAD\t"), "has GT or DS or GP or HDS in its FORMAT"),
    ]:
        path.write_text(content)
        with pytest.raises(InputError, match=message):
            read(path)
    with pytest.raises(InputError, match="has DS in its FORMAT"):
        read(write(path, [GOOD]), dosage_field="DS")
    with pytest.raises(InputError, match=r"absent\.vcf: it does not exist"):
        read(tmp_path / "absent.vcf")


def test_truncated_and_damaged_files(tmp_path):
    plain = write(tmp_path / "a.vcf", random_records(1, 50, 20, ["GT"]))
    text, blocks, bcf = (path.read_bytes() for path in (plain, *(converted(plain, kind) for kind in "zb")))
    for content, message in [
        (text[:-30], f"line {len(META) + 51}: the .* (truncated|ends before)|line {len(META) + 51}, .*ends"),
        (write(plain, [GOOD]).read_bytes()[:-3], f"line {len(META) + 2}: the file is truncated"),
        (blocks[:-28], f"truncated: it ends at byte {len(blocks) - 28:,}"),
        (blocks[:-100], "truncated"),
        (blocks[:-28] + gzip.compress(b"\n"), f"damaged at byte {len(blocks) - 28:,}"),
        (blocks + gzip.compress(text)[:-20], "truncated or damaged before byte"),
        (blocks + blocks[:40], "truncated or damaged before byte"),
        (blocks[:-32] + bytes(4) + blocks[-28:], "damaged between bytes"),
        (bcf[:-28], "truncated"),
        (blocks[:-90] + bytes(4) + blocks[-86:], "damaged between bytes"),
        (gzip.compress(text)[:-20], "truncated or damaged before byte"),
        (gzip.decompress(bcf)[:-5], "record 50: the file is truncated"),
    ]:
        plain.write_bytes(content)
        with pytest.raises(InputError, match=message):
            read(plain)


def test_empty_lines_may_only_end_a_file_wherever_the_pieces_are_cut(tmp_path, monkeypatch):
    ending = write(tmp_path / "a.vcf", [GOOD, GOOD, "", "\r", ""])
    within = write(tmp_path / "b.vcf", [GOOD, "", "\r", GOOD])
    for n_bytes in (1, 2, 3, 7, 50):
        monkeypatch.setattr(inflating, "PIECE_BYTES", 2 * n_bytes)
        assert len(read(ending).variants) == 2
        with pytest.raises(InputError, match=f"line {len(META) + 3}: the record lacks"):
            read(within)


def test_cohorts_that_differ_are_refused(tmp_path):
    first, second = write(tmp_path / "a.vcf", [GOOD]), write(tmp_path / "b.vcf", [GOOD + " 0/0"])
    with pytest.raises(InputError, match="3 samples against 4"):
        read(first, second)
    with pytest.raises(InputError, match="given twice"):
        read(first, first)
    with pytest.raises(InputError, match="differ in format"):
        read(first, tmp_path / "prefix")


@pytest.mark.parametrize("is_bcf", [False, True])
def test_any_damage_gives_an_input_error_or_valid_dosages(tmp_path, is_bcf):
    path = write(tmp_path / "a.vcf", random_records(2, 8, 3, ["GT", "GT:AD:DS", "GP"], most_alts=3))
    content = gzip.decompress(converted(path, "b").read_bytes()) if is_bcf else path.read_bytes()
    rng, n_read = np.random.default_rng(0), 0
    for _ in range(300):
        damaged = np.frombuffer(content, np.uint8).copy()
        places = rng.integers(content.index(b"#CHROM"), len(content), 2)
        damaged[places] = rng.integers(0, 256, 2) if is_bcf else rng.choice([*b"\t\n\r\0:,./|-e09\xff"], 2)
        path.write_bytes(damaged.data)
        with contextlib.suppress(InputError):
            assert not (np.abs(dosages(read(path)) - 1) > 1).any()
            n_read += 1
    assert 0 < n_read < 300
