"""Finding and checking the files of a fileset, and reading its text files."""

import gzip

import numpy as np
import pytest

from plink_adapter import limits
from plink_adapter.errors import InputError
from plink_adapter.plink_filesets import open_filesets
from plink_adapter.sample_files import read_samples
from variant_tables import frame_of, read_frame

BED = b"\x6c\x1b\x01\x0e\x0b"
BIM = "1\trs1\t0\t100000\tA\tG\nSca100\t.\t0.5\t-1\tC\tT\n"
FAM = "F1 007 0 0 1 2\n0 NA 0 0 2 -9\n"
VARIANTS = [("1", "rs1", 100000, "A", "G", True), ("Sca100", ".", -1, "C", "T", True)]
SAMPLES = [("F1", "007", 1, "2"), ("0", "NA", 2, "-9")]


@pytest.fixture
def make(write):
    def fileset(name="d", bed=BED, bim=BIM, fam=FAM):
        write(bim, f"{name}.bim"), write(fam, f"{name}.fam")
        return write(bed, f"{name}.bed").removesuffix(".bed")

    return fileset


RESAVED = {
    "clean": lambda text: text,
    "spaces": lambda text: text.replace("\t", " "),
    "tabs": lambda text: text.replace(" ", "\t"),
    "aligned": lambda text: "  " + text.replace(" ", "\t").replace("\t", " \t  ").replace("\n", " \n  "),
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "utf-16": lambda text: text.encode("utf-16"),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n\n"),
    "no last newline": lambda text: text.rstrip(),
    "comment": lambda text: "# made on Monday\n" + text,
    "gzip": lambda text: gzip.compress(text.encode()),
    "from R": lambda text: text.replace("100000", "1e+05").replace("rs1", '"rs1"').replace("007", '"007"'),
}


@pytest.mark.parametrize("resave", RESAVED.values(), ids=RESAVED)
def test_resaved_files_give_the_clean_result(make, resave):
    fileset = open_filesets([make(bim=resave(BIM), fam=resave(FAM))])
    assert frame_of(fileset.variants).rows() == VARIANTS and fileset.samples.drop("FOUNDER").rows() == SAMPLES


@pytest.mark.parametrize(
    "text",
    [
        "1 rs1 100000 A G\nSca100 . -1 C T\n",
        *(
            BIM.replace("\t0\t", f"\t{unknown}\t")
            for unknown in ("NA", "#N/A", "<NA>", "-nan", "None", "Inf")
        ),
        "##a=b c\n#CHROM\tPOS\tID\tREF\tALT\tINFO\n1\t100000\trs1\tG\tA\tx y\nSca100\t-1\t.\tT\tC\t.\n",
        "#CHROM ID ALT CM REF POS\n1 rs1 A 0 G 100000\nSca100 . C 0 T -1\n",
    ],
)
def test_other_layouts_of_variants(write, text):
    assert read_frame(write(text)).rows() == VARIANTS


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("#IID\tSEX\tBMI\tAGE\na\tF\t2.5\t3\n", [("0", "a", 2, "2.5")]),
        ("## note\n#FID IID SID PAT MAT\nf a 0 0 0\n", [("f", "a", 0, None)]),
        ("FID IID PAT MAT SEX PHENO\nf a 0 0 1 2\n", [("f", "a", 1, "2")]),
        ("1 a x y 1 2 0.5\n2 b z w 2 1 0.7\n", [("1", "a", 1, "2"), ("2", "b", 2, "1")]),
        ("f a 0 0 NA\n", [("f", "a", 0, None)]),
        ("#1 a 0 0 1 2\n", [("#1", "a", 1, "2")]),
        ("f\ta b\t0\t0\t1\tHan Chinese\n", [("f", "a b", 1, "Han Chinese")]),
        (f"f {'x' * 200} 0 0 1 2\n", [("f", "x" * 200, 1, "2")]),
    ],
)
def test_other_layouts_of_samples(write, text, expected):
    assert read_samples(write(text)).drop("FOUNDER").rows() == expected


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"bed": BED[:-1]}, r"d\.bed has 4 bytes.*need 5.*truncated"),
        ({"bed": BED + b"\0"}, "do not belong together"),
        ({"bed": b""}, r"d\.bed is not a PLINK \.bed file: it is empty"),
        ({"bed": b"chr1\t1"}, "starts with the bytes 63 68 72"),
        ({"bed": b"\x6c\x1b\x00\0\0"}, "sample-major"),
        ({"bim": ""}, r"d\.bim lists no variant"),
        ({"fam": "\n"}, r"d\.fam lists no sample"),
        ({"bim": "\n" + BIM.replace("-1", "1.5")}, r"d\.bim, line 3: the position"),
        ({"bim": BIM.replace("\t.\t", "\t\t")}, r"d\.bim, line 2: it does not fill"),
        ({"bim": BIM.replace("\t.\t", "\ta b\t")}, r"d\.bim, line 2: it does not fill"),
        ({"bim": "#CHROM\tPOS\tID\tREF\tALT\tINFO\n1\t1\ta\tA\tC\t.\n1\t2\t\tA\tC\t.\n"}, "line 3"),
        ({"bim": "1 rs1 0 100 A\n1 rs2 0 200 C\n"}, "line 1: .* a column too many or too few"),
        ({"bim": "1 7 rs1 100 A C\n2 7 rs2 200 A C\n"}, "line 1: .* a column too many or too few"),
        ({"bim": "1 rs1 0 100\n"}, "line 1: found 4 columns"),
        ({"fam": "a b 0 0 1 2\n\na b 0 0 1 2\n"}, "duplicate sample 'a b' on lines 1 and 3"),
        ({"fam": FAM + "c 0 0 1 2\n"}, "line 3: found 5 columns"),
        ({"fam": FAM + "c d e 0 0 1 2\n"}, "line 3: found 7 columns"),
        ({"fam": '"V1" "V2" "V3" "V4" "V5" "V6"\n"1" f a 0 0 1 2.5\n"2" f b 0 0 2 3\n'}, "'1' is a row name"),
        ({"fam": "FID IID PAT MAT SEX Y\n7 f a 0 0 1 2.5\n3 f b 0 0 2 3\n"}, "'7' is a row name"),
        ({"fam": "a f a 0 0 1 2.5\nb f b 0 0 2 3\n"}, "'a' is a row name"),
        ({"fam": "1 f a 0 0 1\n2 f b 0 0 2\n"}, "'1' is a row name"),
        ({"bim": gzip.compress(BIM.encode())[:-9]}, "truncated or damaged"),
    ],
)
def test_damage_is_named(make, files, message):
    with pytest.raises(InputError, match=message):
        open_filesets([make(**files)])


@pytest.mark.parametrize("padding", range(4))
def test_a_fam_that_is_a_line_off_shows_in_the_padding(make, padding):
    calls = np.random.default_rng(0).choice([0, 2, 2, 3], (300, 3))
    bed = BED[:3] + (calls @ [1, 4, 16] + 64 * padding).astype(np.uint8).tobytes()

    def opened(n_samples):
        fam = "".join(f"f s{n} 0 0 1 2\n" for n in range(n_samples))
        return open_filesets([make(bed=bed, bim="1 v 0 1 A C\n" * 300, fam=fam)])

    assert opened(3).samples.height == 3
    with pytest.raises(InputError, match=r"A line of the \.fam may be lost"):
        opened(2)
    if not padding:
        with pytest.raises(InputError, match="a line too many"):
            opened(4)


def test_line_numbers_and_the_line_limit_hold_across_chunks(write, monkeypatch):
    monkeypatch.setattr(limits, "MAX_LINE_LENGTH", 40)
    head = "##" + "x" * 38 + "\n"
    assert read_frame(write(head * 3 + BIM * 50)).rows() == VARIANTS * 50
    with pytest.raises(InputError, match="line 154:"):
        read_frame(write(head * 3 + (BIM + "\n") * 50 + "1 x\n"))
    with pytest.raises(InputError, match="more than 40 characters"):
        read_frame(write(BIM + "#" + head + BIM))


@pytest.mark.parametrize("ending", ["", ".", ".bed", ".bim", ".fam"])
def test_a_prefix_may_have_its_extension(make, ending):
    prefix = make("study.v1")
    for scheme in ("", "file://"):
        assert open_filesets([scheme + prefix + ending]).files == [
            {kind: f"{prefix}.{kind}" for kind in ("bed", "bim", "fam")}
        ]


def test_missing_files_are_named(make, tmp_path):
    with pytest.raises(InputError, match=r"Cannot find .*none\.bed or .*none\.pgen"):
        open_filesets([tmp_path / "none"])
    with pytest.raises(InputError, match="Use --bfile"):
        open_filesets([make()], "pgen")
    (tmp_path / "d.bim").unlink()
    with pytest.raises(InputError, match=r"Cannot find .*d\.bim"):
        open_filesets([tmp_path / "d"])


def test_several_filesets_are_one_cohort(make):
    first, second = make("a"), make("b", bed=BED[:-1], bim="2 rs9 0 5 A C\n")
    fileset = open_filesets([first, second])
    assert fileset.variants.frame()["SNP"].to_list() == ["rs1", ".", "rs9"]
    assert [part.n_variants for part in fileset.parts] == [2, 1]
    assert [files["bim"] for files in fileset.files] == [f"{first}.bim", f"{second}.bim"]
    with pytest.raises(InputError, match="given twice"):
        open_filesets([first, second, first + ".bed"])
    with pytest.raises(InputError, match="sample 1 is 'F1 007' against '0 NA'"):
        open_filesets([first, make("c", fam="".join(reversed(FAM.splitlines(True))))])
    with pytest.raises(InputError, match="2 samples against 3"):
        open_filesets([first, make("c", fam=FAM + "x y 0 0 0 0\n")])
