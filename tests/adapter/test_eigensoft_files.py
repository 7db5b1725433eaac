import pickle
import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import peers
from cohorts import random_dosages
from plink_adapter import bed, geno, storage
from plink_adapter.eigensoft import open_eigensoft
from plink_adapter.errors import InputError
from plink_adapter.fileset import Request

N_SAMPLES, N_VARIANTS = 201, 43
DOSAGES = random_dosages(np.random.default_rng(0), N_VARIANTS, N_SAMPLES)
ROWS = np.array([42, 3, 4, 3, 21, 0, 41])
LAYOUTS = ["text", "GENO", "TGENO"]


@pytest.fixture(autouse=True)
def _small_steps(monkeypatch):
    monkeypatch.setattr(geno, "_STEP_GENOTYPES", 4 * N_SAMPLES)
    monkeypatch.setattr(geno, "_DOWNLOAD_BYTES", 1000)


def write_set(folder, layout, dosages=DOSAGES):
    """GENO is convertf's. Its version has no TGENO, which is written as AdmixTools 8 describes it."""
    n_variants, n_samples = dosages.shape
    (folder / "t.ind").write_text("".join(f"  s{i} {'MFU'[i % 3]}  p{i % 2}\n" for i in range(n_samples)))
    chromosomes = [1] * (n_variants - 2) + [90, 91]
    (folder / "t.snp").write_text(
        "".join(f" rs{j}\t{c} 0.0 {j + 1} A G\n" for j, c in enumerate(chromosomes))
    )
    np.savetxt(folder / "t.geno", np.nan_to_num(dosages, nan=9), "%d", "")
    if layout == "text":
        return folder / "t"
    names = {"genotype": "geno", "snp": "snp", "indiv": "ind"}
    lines = [f"{key}name: t.{ending}\n{key}outname: p.{ending}\n" for key, ending in names.items()]
    (folder / "par").write_text("".join(lines) + "outputformat: PACKEDANCESTRYMAP\n")
    peers.run("convertf", "-p", "par", cwd=folder)
    if layout == "TGENO":
        counts = np.nan_to_num(dosages.T, nan=3).astype(np.uint8)
        bits = np.stack([counts >> 1, counts & 1], axis=2).reshape(n_samples, -1)
        header = b"T" + (folder / "p.geno").read_bytes()[:47]
        (folder / "p.geno").write_bytes(header + np.packbits(bits, axis=1).tobytes())
    return folder / "p"


def opened(*prefixes):
    return open_eigensoft([*map(str, prefixes)], Request())


def edit(prefix, ending, change):
    path = Path(f"{prefix}.{ending}")
    path.write_bytes(change(path.read_bytes()))


def assert_holds(reader, dosages):
    assert_array_equal(reader.read_dosages(ROWS), dosages[ROWS])
    packed, index = reader.read(ROWS)
    assert_array_equal(packed[index], bed.pack(np.nan_to_num(dosages[ROWS], nan=-1).astype(np.int8)))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("n_samples", [5, N_SAMPLES])
def test_each_layout_here_and_at_a_url(tmp_path, bucket, layout, n_samples):
    prefix = write_set(tmp_path, layout, DOSAGES[:, :n_samples])
    for ending in ("geno", "snp", "ind"):
        storage.write_bytes(f"{bucket}/x.{ending}", Path(f"{prefix}.{ending}").read_bytes())
    for location in (prefix, f"{bucket}/x.geno"):
        fileset = opened(location)
        assert fileset.samples[:3].rows() == [("0", f"s{i}", sex, None) for i, sex in enumerate([1, 2, 0])]
        assert fileset.labels[:2].to_list() == ["p0", "p1"]
        assert fileset.variants.frame()[-2:].rows() == [
            ("MT", "rs41", 42, "A", "G"),
            ("XY", "rs42", 43, "A", "G"),
        ]
        assert_holds(fileset.parts[0], DOSAGES[:, :n_samples])
        pickled = pickle.dumps(fileset.parts[0])
        assert len(pickled) < 1500
        assert_holds(pickle.loads(pickled), DOSAGES[:, :n_samples])


@pytest.mark.parametrize("layout", LAYOUTS)
def test_ignored_samples_are_left_out(tmp_path, layout):
    edit(prefix := write_set(tmp_path, layout), "ind", lambda text: text.replace(b"p1", b"Ignore"))
    fileset = opened(prefix)
    assert fileset.samples["IID"][:2].to_list() == ["s0", "s2"]
    assert_holds(fileset.parts[0], DOSAGES[:, ::2])


@pytest.mark.parametrize(
    ("first", "second", "phenotype", "labels"),
    [
        (b"Case", b"Control", ["Case", "Control"], None),
        (b"1.5", b"-100.0", ["1.5", None], None),
        (b"Control", b"???", [None, None], None),
        (b"Han", b"???", [None, None], ["Han", None]),
    ],
)
def test_the_meaning_of_the_third_column(tmp_path, first, second, phenotype, labels):
    edit(
        prefix := write_set(tmp_path, "text"), "ind", lambda t: t.replace(b"p0", first).replace(b"p1", second)
    )
    fileset = opened(prefix)
    assert fileset.samples["PHENOTYPE"][:2].to_list() == phenotype
    assert (None if fileset.labels is None else fileset.labels[:2].to_list()) == labels


@pytest.mark.parametrize(
    "change",
    [bytes.strip, lambda text: text + b"\n\n", lambda text: text.replace(b"\n", b"\r\n").strip()],
)
def test_line_ends_comments_and_no_alleles(tmp_path, change):
    edit(prefix := write_set(tmp_path, "text"), "geno", change)
    edit(prefix, "snp", lambda text: b"# a comment\n" + change(text.replace(b" A G", b"")))
    fileset = opened(prefix)
    assert fileset.variants.frame().row(0) == ("1", "rs0", 1, "1", "2")
    assert_holds(fileset.parts[0], DOSAGES)


def test_the_quotes_of_r_are_no_part_of_a_name(tmp_path):
    clean = opened(prefix := write_set(tmp_path, "text"))
    for ending in ("ind", "snp"):
        edit(prefix, ending, lambda text: re.sub(rb"(\S+)", rb'"\1"', text))
    quoted = opened(prefix)
    assert quoted.samples.equals(clean.samples) and quoted.variants.frame().equals(clean.variants.frame())


@pytest.mark.parametrize(
    ("layout", "ending", "change", "message"),
    [
        ("text", "geno", lambda text: text[:-9], "line 43: it is not one digit for each of the 201"),
        ("text", "geno", lambda text: text[:-202], "has 42 lines .* lists 43 variants"),
        ("text", "geno", lambda text: text + text[:202], "has 44 lines"),
        ("text", "geno", lambda text: text[:610] + b"3" + text[611:], "line 4, column 5: found '3'"),
        ("text", "geno", lambda text: text[:610] + text[611:820] + b"0" + text[820:], "line 4: it is not"),
        ("text", "geno", lambda text: b"", "has 0 lines"),
        ("text", "ind", lambda text: text + b"x M p\n", "line 1: .* each of the 202"),
        ("text", "ind", lambda text: text.replace(b"s7 ", b"s2 "), "line 8: .* repeats an ID"),
        ("text", "ind", lambda text: text.replace(b"s7 F", b"s7"), "line 8: .* three columns"),
        ("text", "snp", lambda text: text.replace(b" 5 A", b" five A"), "line 5: .* no whole number"),
        ("text", "snp", lambda text: text.replace(b" 5 A G", b" 5 A"), "line 5: .* two alleles or none"),
        ("text", "snp", lambda text: b"#\n", "lists no variant"),
        ("GENO", "geno", lambda content: content[:-1], "truncated: it has 2,243 bytes"),
        ("TGENO", "geno", lambda content: content[:-1], "truncated"),
        ("GENO", "ind", lambda text: text + b"x M p\n", "holds 201 samples, but .* lists 202"),
        ("GENO", "ind", lambda text: b"".join(text.splitlines(True)[::-1]), r"IDs in .*\.ind are not those"),
        ("TGENO", "snp", lambda text: text.replace(b"rs7 ", b"rs77 "), r"IDs in .*\.snp are not those"),
    ],
)
def test_faults(tmp_path, layout, ending, change, message):
    edit(prefix := write_set(tmp_path, layout), ending, change)
    with pytest.raises(InputError, match=message):
        opened(prefix).parts[0].read(np.arange(N_VARIANTS))
