"""The packed readers against bed-reader and plink2."""

import os
import pickle
import platform
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import fsspec
import numpy as np
import pgenlib
import pytest
from bed_reader import open_bed, to_bed
from numpy.testing import assert_allclose, assert_array_equal

import peers
from hail_strat.kernels.dosages import fill_missing
from plink_adapter import bed, storage
from plink_adapter.errors import InputError
from plink_adapter.pgen import open_pgen
from plink_adapter.plink_filesets import open_filesets
from variant_tables import frame_of


def naive_unpack(packed, n_samples):
    codes = np.stack([packed >> shift & 3 for shift in (0, 2, 4, 6)], axis=-1)
    return np.array([2, -127, 1, 0], np.int8)[codes.reshape(len(packed), -1)[:, :n_samples]]


def calls(reader, rows):
    packed, index = reader.read(rows)
    assert packed.flags.c_contiguous and packed.dtype == np.uint8
    return naive_unpack(packed[index], reader.n_samples)


def oracle(prefix, rows):
    return open_bed(f"{prefix}.bed").read(np.s_[:, rows], dtype="int8", num_threads=1).T


def uploaded(prefix, bucket):
    for path in Path(prefix).parent.glob(Path(prefix).name + ".*"):
        storage.write_bytes(f"{bucket}/{path.name}", path.read_bytes())
    return f"{bucket}/{Path(prefix).name}"


def test_every_public_set_matches_bed_reader(data_dir):
    paths = sorted(data_dir.glob("*/*.bed"))
    assert paths
    for path in paths:
        fileset, expected = open_filesets([path]), open_bed(path)
        rows = np.random.default_rng(0).permutation(expected.sid_count)[:1500]
        assert_array_equal(calls(fileset.parts[0], rows), oracle(path.with_suffix(""), rows))
        if path.stem == "mouse_hs1940":
            # bed-reader takes no 11-column .fam.
            assert fileset.samples.row(0) == ("1_3", "A048005080", 2, "0.224991591484104", False)
            continue
        fields = {"FID": "fid", "IID": "iid", "SEX": "sex"}
        for column, field in fields.items():
            assert fileset.samples[column].to_list() == getattr(expected, field).tolist()
        fields = {"CHR": "chromosome", "SNP": "sid", "BP": "bp_position", "A1": "allele_1", "A2": "allele_2"}
        for column, field in fields.items():
            assert fileset.variants.frame()[column].to_list() == getattr(expected, field).tolist()


def test_a_local_bed_is_mapped_and_pickles_small(public):
    reader = open_filesets([public("kg_eur_chr2")]).parts[0]
    rows = np.array([5, 1])
    packed, index = reader.read(rows)
    assert type(packed) is np.ndarray and not packed.flags.writeable and index is rows
    assert len(packed) == reader.n_variants and reader.is_mapped
    assert len(pickle.dumps(reader)) < 500
    expected = oracle(public("kg_eur_chr2"), rows)
    assert_array_equal(
        pickle.loads(pickle.dumps(reader)).read_dosages(rows), np.where(expected < 0, np.nan, expected)
    )


def test_a_url_fetches_only_the_ranges_needed(public, bucket, monkeypatch):
    prefix = public("kg2504")
    reader = open_filesets([uploaded(prefix, bucket)]).parts[0]
    fetched, read_ranges = [], storage.read_ranges

    def counting(location, starts, ends):
        fetched.extend(np.subtract(ends, starts) // 626)
        return read_ranges(location, starts, ends)

    monkeypatch.setattr(storage, "read_ranges", counting)
    rows = np.array([23769, 3, 0, 3, 9000, 1])
    assert_array_equal(calls(reader, rows), oracle(prefix, rows))
    assert fetched == [4, 1, 1] and not reader.is_mapped
    monkeypatch.setattr(bed, "_RANGE_BYTES", 50_000)
    rows = np.random.default_rng(0).choice(reader.n_variants, 2000)
    assert_array_equal(calls(reader, rows), oracle(prefix, rows))
    assert reader.read(rows[:0])[0].shape == (0, 626)


@pytest.mark.parametrize("n_samples", [1, 2, 3, 4, 5, 131])
def test_pack_matches_bed_reader(n_samples, tmp_path):
    dosages = np.random.default_rng(n_samples).choice(
        np.array([0, 1, 2, -1, -2, -127], np.int8), (9, n_samples)
    )
    to_bed(tmp_path / "d.bed", np.where(dosages < 0, np.int8(-127), dosages).T, num_threads=1)
    assert bed.pack(np.asfortranarray(dosages)).tobytes() == (tmp_path / "d.bed").read_bytes()[3:]


@pytest.fixture(scope="module")
def dense_ld(public, tmp_path_factory):
    """A .pgen that uses every compression, with a .pvar.zst."""
    prefix = tmp_path_factory.mktemp("pgen") / "ld"
    peers.run(
        "plink2", "--bfile", public("kg_eur_bolt"), "--make-pgen", "vzs", "--threads", 1, "--out", prefix
    )
    return prefix


@pytest.mark.parametrize("is_remote", [False, True])
def test_pgen_matches_the_bed_it_was_made_from(dense_ld, public, bucket, is_remote):
    original = open_filesets([public("kg_eur_bolt")])
    fileset = open_filesets([uploaded(dense_ld, bucket) if is_remote else dense_ld], "pgen")
    assert fileset.samples.equals(original.samples)
    assert frame_of(fileset.variants).equals(frame_of(original.variants))
    fileset.parts[0].read(np.arange(3))
    assert len(pickle.dumps(fileset.parts[0])) < 500
    reader = pickle.loads(pickle.dumps(fileset.parts[0]))
    assert not reader.has_dosages
    blocks = np.random.default_rng(1).choice(reader.n_variants, (6, 3000))
    with ThreadPoolExecutor(3) as pool:
        for rows, found in zip(blocks, pool.map(lambda rows: calls(reader, rows), blocks), strict=True):
            assert_array_equal(found, oracle(public("kg_eur_bolt"), rows))


@pytest.mark.parametrize("is_remote", [False, True])
def test_dosages_match_plink2_across_index_blocks(tmp_path, bucket, is_remote):
    prefix = tmp_path / "d"
    peers.run(
        "plink2",
        "--dummy",
        7,
        70_000,
        0.1,
        "dosage-freq=0.5",
        "acgt",
        "--seed",
        1,
        "--threads",
        1,
        "--out",
        prefix,
    )
    peers.run("plink2", "--pfile", prefix, "--export", "A-transpose", "--make-bed", "--out", tmp_path / "e")
    location = uploaded(prefix, bucket) if is_remote else prefix
    reader = pickle.loads(pickle.dumps(open_filesets([location]).parts[0].filled_by(fill_missing)))
    rows = np.array([69_999, 65_536, 65_535, 4, 0, *range(60_000, 70_000, 50)])
    lines = (tmp_path / "e.traw").read_text().replace("NA", "nan").splitlines()[1:]
    ref_counts = np.array([lines[row].split()[6:] for row in rows], float)
    assert reader.has_dosages and np.isnan(ref_counts).any()
    assert_allclose(reader.read_dosages(rows), 2 - ref_counts, atol=1e-3)
    ours, hard = calls(reader, rows), oracle(tmp_path / "e", rows)
    assert_array_equal(ours[hard >= 0], hard[hard >= 0])
    assert_array_equal(ours < 0, np.isnan(ref_counts))
    assert np.nanmax(np.abs(ours - (2 - ref_counts))) < 1


@pytest.mark.parametrize("is_remote", [False, True])
def test_multiallelic_rows_are_marked_and_leave_the_rest_intact(tmp_path, bucket, is_remote):
    (tmp_path / "in.vcf").write_text(
        "##fileformat=VCFv4.2\n#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT a b c\n"
        "1 10 x A C . . AF=1 GT 0|1 1|1 ./.\n1 20 y A C,G . . . GT 1|2 0|2 0|0\n"
        "1 30 z G T . . . GT 0|0 1|0 1|1\n".replace(" ", "\t")
    )
    peers.run("plink2", "--vcf", tmp_path / "in.vcf", "--make-pgen", "--out", tmp_path / "m")
    fileset = open_filesets([uploaded(tmp_path / "m", bucket) if is_remote else tmp_path / "m"])
    assert fileset.variants.is_biallelic.tolist() == [True, False, True]
    assert frame_of(fileset.variants).row(2) == ("1", "z", 30, "T", "G", True)
    assert fileset.samples.row(0) == ("0", "a", 0, None, True)
    assert calls(fileset.parts[0], np.arange(3)).tolist() == [[1, 2, -127], [2, 1, 0], [0, 1, 2]]
    assert_array_equal(fileset.parts[0].read_dosages(np.arange(3)), [[1, 2, np.nan], [2, 1, 0], [0, 1, 2]])


@pytest.mark.parametrize("is_remote", [False, True])
def test_fixed_width_pgen(tmp_path, bucket, is_remote):
    (tmp_path / "f.pgen").write_bytes(b"\x6c\x1b\x02\2\0\0\0\3\0\0\0\x40" + bytes([0b100100, 0b000111]))
    (tmp_path / "f.psam").write_text("#IID\na\nb\nc\n")
    (tmp_path / "f.pvar").write_text("1 x 0 1 A C\n1 y 0 2 A C\n")
    reader = open_filesets([uploaded(tmp_path / "f", bucket) if is_remote else tmp_path / "f"]).parts[0]
    expected = np.empty(3, np.int8)
    pgenlib.PgenReader(bytes(tmp_path / "f.pgen")).read(1, expected)
    assert expected.tolist() == [-9, 1, 0]
    assert calls(reader, np.array([1, 0])).tolist() == [[-127, 1, 0], [0, 1, 2]]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda content: content[:-1], "truncated"),
        (lambda content: content[:100], "truncated"),
        (lambda content: b"", "empty"),
        (lambda content: content[:3] + b"\1" + content[4:], "do not belong together"),
        (lambda content: content[:2] + b"\x20" + content[3:], "storage mode"),
    ],
)
def test_a_damaged_pgen_is_refused_on_opening(dense_ld, tmp_path, damage, message):
    shutil.copytree(dense_ld.parent, tmp_path, dirs_exist_ok=True)
    (tmp_path / "ld.pgen").write_bytes(damage((tmp_path / "ld.pgen").read_bytes()))
    with pytest.raises(InputError, match=message):
        open_filesets([tmp_path / "ld"])


def test_an_object_that_vanishes_is_named(public, bucket):
    reader = open_filesets([uploaded(public("mallard"), bucket)]).parts[0]
    fsspec.filesystem("memory").rm(f"{bucket}/mallard.bed")
    with pytest.raises(InputError, match=r"mallard\.bed: it does not exist"):
        reader.read(np.arange(3))


def write_calls(path, seed):
    """A .bed, or a fixed-width .pgen, of 400 samples and 2,000 variants."""
    header = bed.MAGIC if path.endswith(".bed") else b"\x6c\x1b\x02\xd0\7\0\0\x90\1\0\0\x40"
    storage.write_bytes(path, header + np.random.default_rng(seed).bytes(200_000))


@pytest.fixture(params=["bed", "pgen"])
def opened(request, tmp_path):
    """The path of a file that is an hour old, and a reader that has been used and pickled."""
    write_calls(path := str(tmp_path / f"g.{request.param}"), 0)
    os.utime(path, (os.path.getmtime(path) - 3600,) * 2)
    reader = pickle.loads(pickle.dumps(open_pgen(path, n_samples=400, n_variants=2000)))
    reader.read(np.arange(3))
    return path, reader


@pytest.mark.parametrize("change", ["one byte", "replaced", "truncated"])
def test_a_changed_file_is_noticed_at_the_next_block_and_at_the_end(opened, change):
    path, reader = opened
    reader.check_unchanged()
    if change == "one byte":
        with open(path, "r+b") as file:
            file.seek(5000)
            file.write(b"\0")
    elif change == "replaced":
        write_calls(other := path.replace("/g.", "/other."), 1)
        os.replace(other, path)
    else:
        os.truncate(path, 100)
    for use in (reader.check_unchanged, lambda: reader.read(np.array([1999]))):
        with pytest.raises(InputError, match=r"g\.\w+ has changed"):
            use()


def test_another_file_of_the_same_length_and_time_is_noticed(opened):
    path, reader = opened
    time = os.stat(path).st_mtime_ns
    write_calls(path, 1)
    os.utime(path, ns=(time, time))
    with pytest.raises(InputError, match="has changed"):
        reader.check_unchanged()


def test_a_new_link_or_mode_is_no_change(opened):
    path, reader = opened
    os.link(path, path + ".link")
    os.chmod(path, 0o400)
    reader.check_unchanged()


def test_a_worker_may_have_its_own_copy_but_not_another_file(opened, monkeypatch):
    path, reader = opened
    expected = calls(reader, np.arange(3))
    monkeypatch.setattr(platform, "node", lambda: "a worker")
    write_calls(path, 0)
    assert_array_equal(calls(reader, np.arange(3)), expected)
    write_calls(path, 1)
    with pytest.raises(InputError, match="has changed"):
        reader.read(np.arange(3))


@pytest.mark.parametrize("kind", ["bed", "pgen"])
def test_a_changed_object_is_noticed(bucket, kind):
    write_calls(location := f"{bucket}/g.{kind}", 0)
    reader = open_pgen(location, n_samples=400, n_variants=2000)
    reader.check_unchanged()
    content = storage.read_bytes(location)
    storage.write_bytes(location, content[:5000] + bytes([content[5000] ^ 1]) + content[5001:])
    with pytest.raises(InputError, match="has changed"):
        reader.check_unchanged()


def test_a_temporary_bed_is_checked_by_its_length(tmp_path):
    write_calls(path := str(tmp_path / "g.bed"), 0)
    reader = bed.BedReader(path, 400, 2000)
    reader.read(np.arange(3))
    os.truncate(path, 100)
    with pytest.raises(InputError, match="has changed"):
        reader.read(np.arange(3))


def test_a_web_server_with_a_signed_address(public):
    folder = Path(public("mallard")).parent

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            name, _, query = self.path[1:].partition("?")
            if query != "key=hunter2" or not (folder / name).exists():
                return self.send_error(404 if query == "key=hunter2" else 403)
            content = (folder / name).read_bytes()
            if span := self.headers["Range"]:
                first, last = map(int, span.removeprefix("bytes=").split("-"))
                content = content[first : last + 1]
            self.send_response(206 if span else 200)
            self.send_header("Content-Length", len(content))
            self.end_headers()
            self.wfile.write(content if self.command == "GET" else b"")

        do_HEAD = do_GET

    with HTTPServer(("127.0.0.1", 0), Handler) as server, ThreadPoolExecutor(1) as pool:
        pool.submit(server.serve_forever, 0.01)
        address = f"http://127.0.0.1:{server.server_port}/mallard"
        try:
            fileset, rows = open_filesets([address + "?key=hunter2"]), np.array([300, 2])
            assert_array_equal(calls(fileset.parts[0], rows), oracle(public("mallard"), rows))
            assert "hunter2" not in repr(fileset)
            with pytest.raises(InputError, match=r"Cannot read \S*mallard\.bed: permission denied"):
                open_filesets([address + "?key=wrong"])
        finally:
            server.shutdown()
    with pytest.raises(InputError, match="server is reachable"):
        open_filesets([address])


def test_any_byte_of_a_pgen_header_may_be_wrong(dense_ld, tmp_path):
    shutil.copytree(dense_ld.parent, tmp_path, dirs_exist_ok=True)
    original = (tmp_path / "ld.pgen").read_bytes()
    for place in range(20):
        (tmp_path / "ld.pgen").write_bytes(
            original[:place] + bytes([original[place] ^ 0x82]) + original[place + 1 :]
        )
        with pytest.raises(InputError, match=r"ld\.pgen"):
            open_pgen(str(tmp_path / "ld.pgen"), n_samples=379, n_variants=54_051).read(np.arange(54_051))


def test_workers_and_local_runs_import_little(public):
    script = f"""
import sys
from plink_adapter import bed, pgen, storage
assert "polars" not in sys.modules
from plink_adapter import chromosomes, columns, covariates, lists, outputs, phenotypes
from plink_adapter import plink_filesets, writers
samples = plink_filesets.open_filesets([{public("mouse_hs1940")!r}]).samples
table = {str(Path(public("mouse_hs1940")).with_name("pheno.tsv"))!r}
for column in columns.read_columns(table, samples, names=None, default_name="PHENO"):
    phenotypes.table_phenotype(column, False)
print(sorted({{"fsspec", "pandas", "pgenlib", "pyarrow", "scipy"}} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
