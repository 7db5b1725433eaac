"""The real clients of each store, against servers on the loopback interface."""

import json
import platform
import socket
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import fsspec
import pytest
from fsspec.implementations.arrow import ArrowFSWrapper
from fsspec.implementations.memory import MemoryFileSystem
from fsspec.registry import _registry
from gcp_storage_emulator.server import create_server
from moto.server import ThreadedMotoServer
from pyarrow.fs import LocalFileSystem

import hail_strat
from hail_strat.genotypes import spark, spark_tasks
from plink_adapter import storage
from plink_adapter.errors import InputError, TransientError
from plink_adapter.versions import FileVersion


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A fileset's prefix, and its results from the local disk."""
    folder = tmp_path_factory.mktemp("stores")
    hail_strat.simulate("populations", out=folder / "s", samples=90, variants=400, fst=0.1)
    hail_strat.eigenstrat(folder / "s", k=1, out=folder / "r", no_report=True)
    return folder / "s", (folder / "r.assoc").read_bytes()


def assert_runs_at(folder, study):
    for ending in ("bed", "bim", "fam"):
        storage.write_bytes(
            storage.normalize(f"{folder}/s.{ending}"), Path(f"{study[0]}.{ending}").read_bytes()
        )
    # The second run replaces the first's files.
    for k in (2, 1):
        hail_strat.eigenstrat(f"{folder}/s", k=k, out=f"{folder}/out/r", no_report=True)
    assert storage.read_bytes(f"{folder}/out/r.assoc") == study[1]
    filesystem, path = fsspec.core.url_to_fs(storage.normalize(folder))
    assert not [name for name in filesystem.find(path, withdirs=True) if ".partial" in name]


@pytest.fixture
def point_clients(monkeypatch):
    """Send s3:// and gs:// to a port of this machine, without credentials."""

    def to_port(port):
        address = f"http://127.0.0.1:{port}"
        monkeypatch.setitem(fsspec.config.conf, "gs", {"endpoint_url": address, "token": "anon"})
        monkeypatch.setitem(fsspec.config.conf, "s3", {"endpoint_url": address, "anon": True})
        return address

    return to_port


@pytest.fixture
def answering(point_clients):
    """Give every request one answer; without a status, hang up. Returns the server's address."""
    answer = {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if answer["status"]:
                body = json.dumps(
                    {"error": {"code": answer["status"], "message": answer["message"]}}
                ).encode()
                self.send_response(answer["status"])
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body if self.command == "GET" else b"")

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server, ThreadPoolExecutor(1) as pool:
        pool.submit(server.serve_forever, 0.01)

        def always(status, message=""):
            answer.update(status=status, message=message)
            return point_clients(server.server_port)

        yield always
        server.shutdown()


READS = [storage.state, storage.read_bytes, lambda location: storage.read_ranges(location, [0], [4])]


def in_a_task(read, location):
    return list(spark_tasks.map_items(lambda: read, [location]))


@pytest.mark.parametrize("read", READS)
@pytest.mark.parametrize("status", [503, 500, 429, None])
def test_a_task_raises_a_failure_so_that_spark_tries_again(answering, read, status):
    with pytest.raises(TransientError, match=r"Cannot read \S+/x\.bed: .*run again") as caught:
        in_a_task(read, answering(status) + "/x.bed?key=hunter2")
    assert "hunter2" not in str(caught.value)


def test_the_last_failure_of_a_task_reaches_the_user():
    class Failing:
        def collect(self):
            raise RuntimeError(
                "Job aborted\nplink_adapter.errors.TransientError: Cannot read x.\n\tat org.apache"
            )

    with pytest.raises(TransientError, match=r"Spark tries one\. Cannot read x\.$"):
        spark._collect(Failing())


@pytest.mark.parametrize("read", READS[1:])
@pytest.mark.parametrize(
    ("store", "status", "message", "expected"),
    [
        (None, 404, "", "does not exist"),
        (None, 403, "", "permission denied"),
        ("s3://b", 403, "", "permission denied.*FSSPEC_S3_REQUESTER_PAYS"),
        ("gs://b", 403, "no storage.objects.get access", "permission denied"),
        ("gs://b", 401, "Anonymous caller", "permission denied"),
        ("gs://b", 400, "Bucket is a requester pays bucket", "FSSPEC_GS_REQUESTER_PAYS"),
    ],
)
def test_a_task_returns_a_refusal(answering, read, store, status, message, expected):
    address = answering(status, message)
    (outcome,) = in_a_task(read, f"{store or address}/x.bed")
    with pytest.raises(InputError, match=expected):
        spark_tasks.accepted(outcome)


@pytest.mark.parametrize(("hinted", "scheme"), [("S3", "s3"), ("S3", "s3a"), ("GS", "gs"), ("GS", "gcs")])
def test_the_hinted_variable_reaches_the_client(answering, hinted, scheme):
    answering(404)
    fsspec.config.set_conf_env(fsspec.config.conf, {f"FSSPEC_{hinted}_REQUESTER_PAYS": "mine"})
    assert fsspec.filesystem(scheme, skip_instance_cache=True).requester_pays == "mine"


def test_google_cloud_storage(point_clients, study, monkeypatch):
    # Ranges are fetched together, and a connection that finds the queue full waits a second.
    monkeypatch.setattr(HTTPServer, "request_queue_size", 128)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with create_server("127.0.0.1", port, in_memory=True, default_bucket="cohorts"):
        point_clients(port)
        assert_runs_at("gs://cohorts/a", study)


def test_an_object_in_s3_is_told_from_its_successor_by_its_tag_alone(point_clients, monkeypatch):
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    try:
        point_clients(server.get_host_and_port()[1])
        fsspec.config.conf["s3"] |= {"anon": False, "key": "dummy", "secret": "dummy"}
        fsspec.filesystem("s3").mkdir("versions")
        storage.write_bytes(location := "s3://versions/g.bed", bytes(1000))
        monkeypatch.setattr(storage, "read_ranges", None)
        (version := FileVersion.of(location)).check()
        storage.write_bytes(location, bytes(999) + b"1")
        with pytest.raises(InputError, match="has changed"):
            version.check()
        monkeypatch.setattr(platform, "node", lambda: "a worker")
        with pytest.raises(InputError, match="has changed"):
            version.check_quickly()
    finally:
        server.stop()


@pytest.mark.parametrize("folder", ["hdfs://namenode:8020/data", "hdfs:/data"])
def test_hdfs_through_arrows_wrapper(tmp_path, monkeypatch, study, folder):
    class Hadoop(ArrowFSWrapper):
        protocol, cachable = "hdfs", False

        def __init__(self):
            super().__init__(LocalFileSystem())

    monkeypatch.setitem(_registry, "hdfs", Hadoop)
    assert_runs_at(folder.replace("/data", str(tmp_path)), study)


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ("file:/x/y", "/x/y"),
        ("file:///x", "/x"),
        ("file://localhost/x", "/x"),
        ("hdfs:/x", "hdfs:///x"),
        ("hdfs://host/x", "hdfs://host/x"),
        ("dbfs:/x", "dbfs:///x"),
        (Path("gs://bucket/x"), "gs://bucket/x"),
        ("run1:/x", "run1:/x"),
    ],
)
def test_spellings_of_a_location(given, meant):
    assert storage.normalize(given) == meant


def test_dbfs_without_a_token_names_the_mount(monkeypatch):
    monkeypatch.setitem(fsspec.config.conf, "dbfs", {})
    with pytest.raises(InputError, match="write /dbfs/"):
        hail_strat.pca("dbfs:/cohort")


def test_a_bucket_that_forbids_deletes_is_found_before_the_work(monkeypatch, bucket):
    def forbid(self, path):
        raise OSError(f"Forbidden: {path}")

    monkeypatch.setattr(MemoryFileSystem, "rm_file", forbid)
    for _ in range(2):
        with pytest.raises(InputError, match=r"Cannot delete files.*permission denied"):
            hail_strat.pca("never opened", out=f"{bucket}/r")
