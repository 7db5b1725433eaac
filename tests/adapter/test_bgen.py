import logging
import pickle
import shutil
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from bgen import BgenReader, BgenWriter
from numpy.testing import assert_allclose, assert_array_equal

import peers
from hail_strat.inputs.bgen import index as bgen_index
from hail_strat.inputs.bgen import layout, library
from hail_strat.inputs.bgen import reader as bgen_reader
from hail_strat.inputs.bgen.opening import open_bgen
from hail_strat.inputs.files import open_fileset
from hail_strat.inputs.formats import GenotypeFiles
from plink_adapter import storage
from plink_adapter.errors import InputError
from plink_adapter.fileset import Request
from plink_adapter.oxford_samples import read_oxford_samples

N_SAMPLES, N_VARIANTS = 37, 90
IDS = [f"s{i}" for i in range(N_SAMPLES)]
ROWS = np.array([88, 3, 4, 3, 41, 0, 89])


@pytest.fixture(autouse=True)
def _small_steps(monkeypatch):
    monkeypatch.setattr(bgen_reader, "_BATCH_GENOTYPES", 3 * N_SAMPLES)
    monkeypatch.setattr(bgen_reader, "_BATCHES_PER_FETCH", 2)
    for module in (bgen_index, layout):
        monkeypatch.setattr(module, "CHUNK_VARIANTS", 30)


def probabilities(seed=0, certain=False):
    random = np.random.default_rng(seed)
    values = random.dirichlet([0.3] * 3, (N_VARIANTS, N_SAMPLES))
    values = np.eye(3)[values.argmax(axis=2)] if certain else values
    values[random.random(values.shape[:2]) < 0.05] = np.nan
    return values


def write_bgen(path, values, ids=IDS, compression="zlib", **options):
    with BgenWriter(str(path), len(values[0]), samples=ids, compression=compression) as writer:
        for number, each in enumerate(values):
            writer.add_variant(f"v{number}", f"rs{number}", "01", 100 + number, ["A", "GT"], each, **options)
    return str(path)


def write_sample(path, ids=IDS):
    lines = [f"f{name} {name} 0 {i % 3} {20 + i} {i % 2}\n" for i, name in enumerate(ids)]
    Path(path).write_text("ID_1 ID_2 missing sex age status\n0 0 0 D C B\n" + "".join(lines))
    return str(path)


def opened(*paths, **options):
    return open_bgen([*map(str, paths)], Request(**options))


def calls(reader, rows):
    packed, index = reader.read(rows)
    codes = packed[index][:, :, None] >> np.arange(0, 8, 2) & 3
    return np.array([2, np.nan, 1, 0])[codes.reshape(len(rows), -1)[:, : reader.n_samples]]


@pytest.mark.parametrize(("compression", "bits"), [("zlib", 8), ("zstd", 16), (None, 11), ("zstd", 32)])
def test_a1_is_the_allele_that_is_counted(tmp_path, compression, bits):
    values = probabilities()
    path = write_bgen(tmp_path / "x.bgen", values, compression=compression, bit_depth=bits)
    for ref_first, alleles, weights in ((False, ("A", "GT"), [2, 1, 0]), (True, ("GT", "A"), [0, 1, 2])):
        fileset = opened(path, ref_first=ref_first)
        assert fileset.variants.take(np.array([61])).row(0) == ("01", "rs61", 161, *alleles)
        assert_allclose(fileset.parts[0].read_dosages(ROWS), values[ROWS] @ weights, atol=3 / 2**bits + 4e-5)


@pytest.mark.parametrize("phased", [False, True])
def test_a_haploid_genotype_counts_twice(tmp_path, phased):
    ploidy = np.resize(np.uint8([1, 2, 2]), N_SAMPLES)
    p, q = np.random.default_rng(1).random((2, N_VARIANTS, N_SAMPLES))
    gap = np.full_like(p, np.nan)
    diploid = [p, 1 - p, q, 1 - q] if phased else [p * q, p + q - 2 * p * q, (1 - p) * (1 - q)]
    values = np.where(ploidy == 1, [p, 1 - p, gap, gap][: len(diploid)], diploid).transpose(1, 2, 0)
    path = write_bgen(tmp_path / "x.bgen", values, ploidy=ploidy, phased=phased, bit_depth=16)
    expected = np.where(ploidy == 1, 2 * p, p + q)
    assert_allclose(opened(path).parts[0].read_dosages(ROWS), expected[ROWS], atol=1e-4)


@pytest.mark.parametrize("order", ["ref-first", "ref-last"])
@pytest.mark.parametrize(("certain", "bits"), [(False, 8), (False, 16), (False, 11), (True, 8), (True, 1)])
def test_the_same_as_plink2s_copy(tmp_path, order, certain, bits):
    path = write_bgen(tmp_path / "x.bgen", probabilities(certain=certain), bit_depth=bits)
    sample = write_sample(tmp_path / "x.sample")
    peers.run("plink2", "--bgen", path, order, "--sample", sample, "--make-pgen", "--out", tmp_path / "p")
    ours = opened(path, ref_first=order == "ref-first")
    theirs = open_fileset(GenotypeFiles.of(tmp_path / "p"), 1)
    assert ours.samples.drop("PHENOTYPE").equals(theirs.samples.select("FID", "IID", "SEX"))
    assert ours.samples["PHENOTYPE"][:2].to_list() == ["0", "1"]
    assert ours.variants.frame().drop("CHR").equals(theirs.variants.frame().drop("CHR"))
    everything = np.arange(N_VARIANTS)
    for reader in (ours.parts[0], pickle.loads(pickle.dumps(ours.parts[0]))):
        assert reader.has_dosages == theirs.parts[0].has_dosages == (not certain)
        assert_array_equal(reader.read_dosages(everything), theirs.parts[0].read_dosages(everything))
        assert_array_equal(calls(reader, everything), calls(theirs.parts[0], everything))


@pytest.mark.parametrize("bits", [8, 16])
def test_the_usual_layout_is_read_as_the_library_reads_it(tmp_path, monkeypatch, bits):
    path = write_bgen(tmp_path / "x.bgen", probabilities(), bit_depth=bits)
    with BgenReader(path) as twin:
        expected = [variant.alt_dosage for variant in twin]
    monkeypatch.delattr(library, "library_dosages")
    assert_allclose(opened(path, ref_first=True).parts[0].read_dosages(np.arange(90)), expected, atol=4e-5)


@pytest.mark.parametrize("bits", [8, 16])
def test_phased_variants_get_the_dosages_that_the_library_gives(tmp_path, monkeypatch, bits):
    p, q = np.random.default_rng(1).random((2, N_VARIANTS, N_SAMPLES))
    values = np.stack([p, 1 - p, q, 1 - q], axis=2)
    values[::3, 5] = np.nan
    (reader,) = opened(write_bgen(tmp_path / "x.bgen", values, phased=True, bit_depth=bits)).parts
    with monkeypatch.context() as patch:
        patch.setattr(bgen_reader, "usual_dosages", lambda *_: None)
        expected = reader.read_dosages(ROWS)
    monkeypatch.delattr(library, "library_dosages")
    assert_array_equal(reader.read_dosages(ROWS), expected)


def test_one_late_dosage_is_found(tmp_path):
    values = probabilities(certain=True)
    values[-1, -1] = [0.5, 0.5, 0]
    assert opened(write_bgen(tmp_path / "x.bgen", values), n_threads=2).parts[0].has_dosages


def test_at_a_url_and_from_threads(tmp_path, bucket):
    path = write_bgen(tmp_path / "x.bgen", probabilities(), ids=None, bit_depth=16)
    storage.write_bytes(f"{bucket}/x.bgen", Path(path).read_bytes())
    storage.write_bytes(f"{bucket}/x.sample", Path(write_sample(tmp_path / "s")).read_bytes())
    (reader,) = opened(f"{bucket}/x.bgen").parts
    with ThreadPoolExecutor(4) as pool:
        found = np.concatenate([*pool.map(reader.read_dosages, np.arange(N_VARIANTS).reshape(-1, 5))])
    with BgenReader(path) as twin:
        assert_allclose(found, [2 - variant.alt_dosage for variant in twin], atol=4e-5)
    assert len(pickle.dumps(reader)) < 1000 + 2 * N_VARIANTS


@pytest.mark.parametrize("n_bytes", [70, 400, 1000])
def test_names_may_straddle_what_is_read_at_a_time(tmp_path, monkeypatch, n_bytes):
    monkeypatch.setattr(bgen_index, "_WINDOW_BYTES", n_bytes)
    path = write_bgen(tmp_path / "x.bgen", probabilities())
    assert opened(path).variants.frame().rows() == [("01", f"rs{n}", 100 + n, "A", "GT") for n in range(90)]


def test_multi_allelic_and_nameless_variants(tmp_path):
    with BgenWriter(str(tmp_path / "x.bgen"), N_SAMPLES, samples=IDS) as writer:
        writer.add_variant("a", "rs1", "1", 5, list("ACGT"), np.full((N_SAMPLES, 10), 0.1), bit_depth=32)
        writer.add_variant("b\tc", ".", "", 6, list("AC"), probabilities()[0], bit_depth=16)
    fileset = opened(tmp_path / "x.bgen", ref_first=True)
    assert np.isnan(fileset.parts[0].read_dosages(np.arange(1))).all()
    assert fileset.variants.frame().rows() == [("1", "rs1", 5, "C,G,T", "A"), ("0", "b_c", 6, "C", "A")]
    assert fileset.variants.is_biallelic.tolist() == [False, True]
    assert_allclose(fileset.parts[0].read_dosages(np.arange(2))[1], probabilities()[0] @ [0, 1, 2], atol=1e-4)


def test_chromosomes_share_one_sample_file(tmp_path):
    paths = [write_bgen(tmp_path / f"chr{n}.bgen", probabilities(n), ids=None) for n in (1, 2)]
    with pytest.raises(InputError, match=r"chr1\.bgen holds no sample IDs.*--sample"):
        opened(*paths)
    write_sample(tmp_path / "chr2.sample")
    assert len(opened(*paths).variants) == 2 * N_VARIANTS
    write_sample(tmp_path / "chr1.sample", IDS[::-1])
    with pytest.raises(InputError, match="differ: sample 1"):
        opened(*paths)


def test_a_sample_file_may_rename_but_not_reorder(tmp_path):
    path = write_bgen(tmp_path / "x.bgen", probabilities())
    renaming = write_sample(tmp_path / "s", [f"n{i}" for i in range(N_SAMPLES)])
    assert opened(path, sample_file=renaming).samples["IID"][3] == "n3"
    with pytest.raises(InputError, match="differ: sample 1"):
        opened(path, write_bgen(tmp_path / "y.bgen", probabilities(), IDS[::-1]), sample_file=renaming)
    with pytest.raises(InputError, match=r"Sample 3 is 's2'.*'s10'.*another order"):
        opened(path, sample_file=write_sample(tmp_path / "s", sorted(IDS)))


@pytest.mark.parametrize(
    ("head", "line", "first"),
    [
        ("ID\n0", "{}", ("0", "s0", 0, None)),
        ("ID_1 missing SEX\n0 0 D", "{} 0 F", ("0", "s0", 2, None)),
        ("ID_1\tID_2\tmissing\tbmi\r\n0\t0\t0\tP\r", "f\t{}\t0\t2.5\r", ("f", "s0", 0, "2.5")),
    ],
)
def test_dialects_of_the_sample_file(tmp_path, write, head, line, first):
    write("\n".join([head, *map(line.format, IDS), "", ""]), "x.sample")
    assert opened(write_bgen(tmp_path / "x.bgen", probabilities())).samples.row(0) == first


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda lines: lines[:-1], "holds 37 samples, but .* lists 36"),
        (lambda lines: lines[:1] + lines[2:], "line 2: .* is not the line of column types"),
        (lambda lines: [*lines[:-1], "a b\n"], "line 39: 'a b' does not have the 6 columns"),
        (lambda lines: [*lines[:-1], lines[2]], "line 39: .* repeats"),
        (lambda lines: [], "lists no sample"),
    ],
)
def test_faults_of_the_sample_file(tmp_path, edit, message):
    sample = Path(write_sample(tmp_path / "x.sample"))
    sample.write_text("".join(edit(sample.read_text().splitlines(keepends=True))))
    with pytest.raises(InputError, match=message):
        opened(write_bgen(tmp_path / "x.bgen", probabilities()))


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda content: b"", "not a BGEN file"),
        (lambda content: b"##fileformat=VCFv4.2\n" * 9, "not a BGEN file"),
        (lambda content: content[:60], "damaged in its header"),
        (lambda content: content[:-1], "truncated or damaged at variant 90 of 90"),
        (lambda content: content * 2, "goes on at byte .* after the 90 variants"),
        (lambda content: content[:8] + struct.pack("<I", 91) + content[12:], "at variant 91 of 91"),
        (lambda content: content[:20] + b"\x05" + content[21:], "not BGEN 1.2 or 1.3"),
        (lambda content: content[:-20] + bytes(20), r"damaged at variant 90 \(byte"),
    ],
)
def test_faults_of_the_file(tmp_path, write, edit, message):
    content = Path(write_bgen(tmp_path / "x.bgen", probabilities())).read_bytes()
    with pytest.raises(InputError, match=message):
        opened(write(edit(content), "y.bgen")).parts[0].read(ROWS)


@pytest.mark.parametrize("compression", [None, "zstd"])
def test_any_damage_is_read_or_refused(tmp_path, write, compression, caplog):
    caplog.set_level(logging.ERROR, "bgen")
    content = Path(
        write_bgen(tmp_path / "x.bgen", probabilities()[:2, :4], IDS[:4], compression)
    ).read_bytes()
    n_refused = 0
    for place in range(len(content)):
        damaged = write(content[:place] + bytes([content[place] ^ 0x83]) + content[place + 1 :], "y.bgen")
        try:
            dosages = opened(damaged).parts[0].read_dosages(np.arange(2))
        except InputError:
            n_refused += 1
        else:
            assert not ((dosages < 0) | (dosages > 2)).any()
    assert n_refused > len(content) // 2


def test_a_file_that_changes_is_refused(tmp_path):
    (reader,) = opened(write_bgen(tmp_path / "x.bgen", probabilities())).parts
    shutil.copy(write_bgen(tmp_path / "y.bgen", probabilities(1)), tmp_path / "x.bgen")
    with pytest.raises(InputError, match="has changed"):
        reader.read(ROWS)


def test_a_worker_needs_no_polars_and_keeps_its_logging(tmp_path):
    reader = opened(write_bgen(tmp_path / "x.bgen", probabilities(), bit_depth=11)).parts[0]
    code = (
        "import logging, pickle, sys, numpy; pickle.load(sys.stdin.buffer).read(numpy.arange(3));"
        "assert not logging.root.handlers and 'polars' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], input=pickle.dumps(reader), check=True)


def test_sex_may_be_written_as_pandas_does(write):
    path = write("ID_1 ID_2 missing sex\n0 0 0 D\na a 0 1.0\nb b 0 2.0\nc c 0 NA\n")
    assert read_oxford_samples(path)["SEX"].to_list() == [1, 2, 0]
