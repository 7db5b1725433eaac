"""A run's files appear together or not at all, and replace only their own, locally and at a URL."""

import errno
import itertools
import json
import os
import shutil
import subprocess
import sys
import zlib

import fsspec
import numpy as np
import polars as pl
import pytest
from fsspec.implementations.memory import MemoryFileSystem

from plink_adapter import storage
from plink_adapter.errors import InputError
from plink_adapter.fingerprints import LARGE_BYTES
from plink_adapter.outputs import Outputs, abandon_staged


@pytest.fixture(params=["local", "url"])
def folder(request, tmp_path, bucket):
    return str(tmp_path / "new" / "folder") if request.param == "local" else bucket


def run(prefix, suffixes, content=b"new", command="pca", meanwhile=lambda: None, **options):
    with Outputs(prefix, command=command, writes=suffixes, **options) as outputs:
        for suffix in suffixes:
            with outputs.open(suffix) as file:
                file.write(content)
        outputs.finish({"run": content[:10].decode()})
        meanwhile()


def refused(folder, message, *arguments, **options):
    """The run must stop before its work, and leave every file as it was."""
    before = contents(folder)
    with pytest.raises(InputError, match=f"{message}.*--overwrite"):
        run(f"{folder}/P", *arguments, meanwhile=lambda: pytest.fail("the work was done"), **options)
    assert contents(folder) == before


def killed(folder, n_moves):
    script = f"""
import os, itertools
from plink_adapter import storage
from plink_adapter.outputs import Outputs
steps, move = itertools.count(), storage.move
storage.move = lambda *names: os._exit(9) if next(steps) == {n_moves} else move(*names)
with Outputs("P", command="pca", writes=[]) as outputs:
    for suffix in (".covar", ".z.assoc"):
        with outputs.open(suffix) as file:
            file.write(b"killed")
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=folder).returncode == 9


def contents(folder):
    """Every file, hidden ones too, with the run that wrote it."""
    filesystem, path = fsspec.core.url_to_fs(str(folder))
    found = {
        os.path.relpath(name, path): filesystem.cat_file(name).decode() for name in filesystem.find(path)
    }
    return {
        name: json.loads(text)["run"] if name.endswith("summary.json") and "/" not in name else text
        for name, text in found.items()
    }


def test_a_run_replaces_its_predecessor_and_nothing_else(folder):
    run(f"{folder}/P", [".covar", ".model", ".y[1].assoc"], b"old")
    run(f"{folder}/P.v2", [".y.assoc"], b"v2")
    storage.write_bytes(f"{folder}/P.mine.assoc", b"mine")
    run(f"{folder}/P", [".covar"], inputs=[f"{folder}/P.model"])
    assert contents(folder) == {
        "P.covar": "new",
        "P.summary.json": "new",
        "P.model": "old",
        "P.mine.assoc": "mine",
        "P.v2.y.assoc": "v2",
        "P.v2.summary.json": "v2",
    }


@pytest.mark.parametrize(
    ("failure", "raised"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(errno.ENOSPC, "No space left"), InputError)],
)
def test_a_failure_at_any_step_leaves_the_earlier_run(folder, monkeypatch, failure, raised):
    run(f"{folder}/P", [".covar", ".y.assoc"], b"old")
    before, move = contents(folder), storage.move
    with (
        pytest.raises(raised),
        Outputs(f"{folder}/P", command="pca", writes=[]) as outputs,
        outputs.open(".covar") as file,
    ):
        file.write(b"half")
        raise failure
    assert contents(folder) == before
    for failing_step in range(6):
        steps = itertools.count(-failing_step)

        def failing_move(source, target, steps=steps):
            if next(steps) == 0:
                raise failure
            move(source, target)

        monkeypatch.setattr(storage, "move", failing_move)
        with pytest.raises(raised):
            run(f"{folder}/P", [".covar", ".model"])
        assert contents(folder) == before


@pytest.mark.parametrize("n_moves", range(6))
def test_a_kill_never_mixes_runs_and_the_next_run_cleans_up(tmp_path, n_moves):
    run(tmp_path / "P", [".covar", ".y.assoc"], b"old")
    before = contents(tmp_path)
    killed(tmp_path, n_moves)
    visible = {name: text for name, text in contents(tmp_path).items() if not name.startswith(".")}
    assert len(set(visible.values())) <= 1
    assert ("P.summary.json" in visible) == (n_moves == 0)
    with pytest.raises(KeyboardInterrupt), Outputs(tmp_path / "P", command="pca", writes=[]):
        raise KeyboardInterrupt
    assert contents(tmp_path) == before


@pytest.mark.parametrize("n_moves", [3, 5], ids=["before the new files came", "after"])
def test_cleaning_up_after_a_kill_spares_what_was_put_there_since(tmp_path, n_moves):
    run(tmp_path / "P", [".covar", ".y.assoc"], b"old")
    killed(tmp_path, n_moves)
    mine = dict.fromkeys(["P.covar", "P.y.assoc", "P.z.assoc"], "my own")
    for name, text in mine.items():
        (tmp_path / name).write_text(text)
    run(tmp_path / "P", [".model"])
    assert contents(tmp_path) == mine | {"P.model": "new", "P.summary.json": "new"}


def test_undoing_keeps_an_old_file_that_equals_its_successor(tmp_path):
    run(tmp_path / "P", [".covar"], b"killed")
    killed(tmp_path, 1)
    with pytest.raises(KeyboardInterrupt), Outputs(tmp_path / "P", command="pca", writes=[]):
        raise KeyboardInterrupt
    assert contents(tmp_path) == {"P.covar": "killed", "P.summary.json": "killed"}


def test_a_foreign_file_is_replaced_only_with_overwrite(folder):
    storage.make_folder(folder)
    for suffix in (".covar", ".kin0", ".log"):
        storage.write_bytes(f"{folder}/P{suffix}", b"mine")
    refused(folder, r"replace \S*P\.covar\. ", [".covar", ".log", ".model"])
    run(f"{folder}/P", [".covar", ".log"], overwrite=True)
    assert contents(folder) == {"P.covar": "new", "P.kin0": "mine", "P.log": "new", "P.summary.json": "new"}


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_file_that_was_changed_is_no_longer_ours(folder, overwrite):
    run(f"{folder}/P", [".covar", ".kin0", ".log"], b"old")
    for suffix in (".kin0", ".log"):
        storage.write_bytes(f"{folder}/P{suffix}", b"odd")
    refused(folder, r"P\.kin0", [".covar", ".kin0", ".log"])
    run(f"{folder}/P", [".model", ".log"], overwrite=overwrite)
    assert contents(folder) == {"P.kin0": "odd", "P.log": "new", "P.model": "new", "P.summary.json": "new"}


def test_another_command_must_rewrite_everything(folder):
    run(f"{folder}/P", [".covar"], b"old")
    run(f"{folder}/P", [".covar", ".assoc"], command="eigenstrat")
    refused(folder, r"results of eigenstrat.* \S*P\.assoc again", [".covar"])
    run(f"{folder}/P", [".covar"], overwrite=True)
    assert contents(folder).keys() == {"P.covar", "P.summary.json"}


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda text: text.replace('"old"', '"my note"'),
        lambda text: json.dumps({"command": "pca", "files": ["P.summary.json"], "run": "0.1.0"}),
        lambda text: json.dumps({"command": "pca", "crc32": 0, "fingerprints": [3], "run": "other"}),
    ],
)
def test_the_record_itself_may_be_foreign(tmp_path, rewrite):
    run(tmp_path / "P", [], b"old")
    record = tmp_path / "P.summary.json"
    record.write_text(rewrite(record.read_text()))
    refused(tmp_path, r"replace \S*P\.summary\.json", [".covar"])


def test_overlapping_prefixes_do_not_own_each_others_files(folder):
    run(f"{folder}/P.v2", [".assoc"], b"v2")
    with (
        pytest.raises(InputError, match=r"replace \S*P\.v2\.assoc"),
        Outputs(f"{folder}/P", command="pca", writes=[]) as outputs,
    ):
        outputs.expect([".v1.assoc", ".v2.assoc"])
    assert set(contents(folder).values()) == {"v2"}


def test_a_copy_under_another_prefix_is_the_users(tmp_path):
    run(tmp_path / "P.v2", [".covar"], b"old")
    for suffix in (".covar", ".summary.json"):
        shutil.copy(tmp_path / f"P.v2{suffix}", tmp_path / f"P{suffix}")
    refused(tmp_path, r"P\.covar, \S*P\.summary\.json", [".covar"])
    run(tmp_path / "P", [".covar"], overwrite=True)
    assert contents(tmp_path)["P.v2.covar"] == "old"


@pytest.mark.parametrize("target", ["moved", "nowhere"])
def test_a_link_is_the_users_and_is_never_written_through(tmp_path, target):
    run(tmp_path / "P", [".covar"], b"old")
    (tmp_path / "P.covar").rename(tmp_path / "moved")
    (tmp_path / "P.covar").symlink_to(target)
    with pytest.raises(InputError, match=r"replace \S*P\.covar"):
        run(tmp_path / "P", [".covar"])
    run(tmp_path / "P", [".covar"], overwrite=True)
    assert contents(tmp_path) == {"moved": "old", "P.covar": "new", "P.summary.json": "new"}


class CaselessStore(MemoryFileSystem):
    protocol = "caseless"

    @classmethod
    def _strip_protocol(cls, path):
        return super()._strip_protocol(path.removeprefix("caseless://").lower())


def test_where_letter_case_is_ignored_a_file_has_several_names(bucket, monkeypatch):
    fsspec.register_implementation("caseless", CaselessStore, clobber=True)
    monkeypatch.setattr(storage, "is_same", lambda first, second: first.lower() == second.lower())
    folder = bucket.replace("memory", "caseless")
    run(f"{folder}/P", [".Height.assoc", ".covar"], b"old")
    run(f"{folder}/p", [".height.assoc"])
    assert contents(bucket) == {"p.height.assoc": "new", "p.summary.json": "new"}


@pytest.mark.parametrize("name", ["P.covar", "P.model"], ids=["changed", "new"])
def test_a_file_written_during_the_run_is_kept(folder, name):
    run(f"{folder}/P", [".covar"], b"old")
    expected = contents(folder) | {name: "own"}
    with pytest.raises(InputError, match=f"{name}.*--overwrite"):
        run(
            f"{folder}/P",
            [".covar", ".model"],
            meanwhile=lambda: storage.write_bytes(f"{folder}/{name}", b"own"),
        )
    assert contents(folder) == expected


def test_a_file_written_between_two_moves_is_kept(tmp_path, monkeypatch):
    move = storage.move
    monkeypatch.setattr(
        storage, "move", lambda *names: (move(*names), (tmp_path / "P.model").write_text("own"))
    )
    with pytest.raises(InputError, match=r"P\.model appeared"):
        run(tmp_path / "P", [".covar", ".model"])
    assert contents(tmp_path) == {"P.model": "own"}


def test_a_large_file_is_read_only_if_its_stamp_has_changed(folder, monkeypatch):
    large, reads, open_binary = b"x" * LARGE_BYTES, [], storage.open_binary
    monkeypatch.setattr(storage, "open_binary", lambda name: reads.append(name) or open_binary(name))
    for _ in range(2):
        run(f"{folder}/P", [".assoc"], large)
    assert f"{folder}/P.assoc" not in reads
    filesystem = fsspec.core.url_to_fs(folder)[0]
    filesystem.copy(folder, copy := folder + "-copy", recursive=True)
    run(f"{copy}/P", [".assoc"], large)
    assert reads.count(f"{copy}/P.assoc") == 1
    storage.write_bytes(f"{folder}/P.assoc", large[:-1] + b"y")
    refused(folder, r"P\.assoc", [".assoc"])


def test_fingerprints_are_right_whatever_wrote_the_file(tmp_path):
    with Outputs(tmp_path / "P", command="pca", writes=[]) as outputs:
        with outputs.open(".npz") as file:
            np.savez(file, a=np.arange(9), b=np.ones((3, 4)))
        with outputs.open(".tsv") as file:
            for _ in range(2):
                pl.DataFrame({"A": range(50_000)}).write_csv(file)
        with outputs.open(".bin") as file:
            file.write(np.ones((3, 5), np.float32).data)
    files = {name: (tmp_path / f"P{name}").read_bytes() for name in (".npz", ".tsv", ".bin")}
    expected = {name: {"size": len(each), "crc32": zlib.crc32(each)} for name, each in files.items()}
    assert json.loads((tmp_path / "P.summary.json").read_text())["fingerprints"] == expected


def test_abandoning_removes_the_staged_files_and_bars_publishing(folder):
    run(f"{folder}/P", [".covar"], b"old")
    before = contents(folder)
    with pytest.raises(InputError, match="wrote nothing"):
        run(f"{folder}/P", [".covar"], meanwhile=abandon_staged)
    assert contents(folder) == before


def test_of_two_runs_at_one_prefix_the_earlier_stops(folder):
    with (
        pytest.raises(InputError, match="Another run"),
        Outputs(f"{folder}/P", command="pca", writes=[]) as first,
    ):
        with first.open(".covar") as file:
            file.write(b"first")
        run(f"{folder}/P", [".model"])
    assert contents(folder) == {"P.model": "new", "P.summary.json": "new"}


@pytest.mark.parametrize("link", [os.symlink, os.link, None])
def test_an_input_is_never_overwritten(tmp_path, write, link):
    source = write("mine", "P.covar")
    if link:
        link(source, source := str(tmp_path / "other"))
    with pytest.raises(InputError, match="is an input"):
        Outputs(tmp_path / "P", command="pca", writes=[".covar"], inputs=[source], overwrite=True).__enter__()
    with pytest.raises(InputError, match="is an input"):
        run(f"file://{tmp_path}/P", [".model", ".covar"], inputs=[source])
    assert set(contents(tmp_path).values()) == {"mine"}


def test_bad_places_and_names(tmp_path, write):
    with pytest.raises(InputError, match=r"Cannot write to .*Not a directory"):
        Outputs(write("") + "/P", command="pca", writes=[]).__enter__()
    for prefix in (f"{tmp_path}/", "memory://bucket"):
        with pytest.raises(InputError, match="not a folder"):
            Outputs(prefix, command="pca", writes=[])
    with pytest.raises(InputError, match="cannot be a file name"):
        run(tmp_path / "P", [".a/../b.assoc"])
    with pytest.raises(InputError, match="Two results"):
        run(tmp_path / "P", [".covar", ".Covar"])


@pytest.mark.parametrize(
    ("location", "expected"),
    [
        ("s3://KEY:se/c@ret@bucket/a.bed", "s3://bucket/a.bed"),
        ("https://token@host/a.bed?X-Amz-Signature=abc", "https://host/a.bed"),
        ("abfs://container@account/a@b", "abfs://container@account/a@b"),
        ("/data/what?/a:b@c", "/data/what?/a:b@c"),
    ],
)
def test_redact(location, expected):
    assert storage.redact(location) == expected


class FailingStore(MemoryFileSystem):
    protocol = "failing"

    def _open(self, path, *_, **__):
        if "denied" in path:
            raise PermissionError(path)
        raise RuntimeError(f"cannot reach {path.split('//')[-1]}")


@pytest.mark.parametrize(
    ("location", "message"),
    [
        ("failing://me:hunter2@host/denied", "failing://host/denied: permission denied"),
        ("failing://me:hunter2@host/x?key=hunter2", "failing://host/x: RuntimeError"),
        ("failing://host/x", "RuntimeError: cannot reach host/x"),
        ("memory://nothing", "memory://nothing: it does not exist"),
        ("unheard://host/x", "Protocol not known"),
    ],
)
def test_storage_errors_name_the_place_without_credentials(location, message):
    fsspec.register_implementation("failing", FailingStore, clobber=True)
    with pytest.raises(InputError, match=message) as caught:
        storage.read_bytes(location)
    assert "hunter2" not in str(caught.value) and caught.value.__suppress_context__
