"""A standalone master with two workers, and an S3 server. One file, so that one process starts them."""

import itertools
import json
import os
import pickle
import shutil
import signal
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest

import folder_bucket
import hail_strat
from cluster_parts import HOST, SECRET, python_without, run
from hail_sessions import (
    SPARK_CONF,
    assert_assoc_is_that_of_the_files,
    assert_same_result,
    imported,
    temporary_files,
)
from hail_strat import InputError
from hail_strat.data import shared_statistics
from hail_strat.genotypes import spark
from hail_strat.genotypes.source import Genotypes
from hail_strat.methods import standardized
from hail_strat.methods.association.mixed import kinship
from hail_strat.pipeline import mixed_model
from plink_adapter import storage
from related_study import assert_is_mixed, write_related_study
from sequence_data import sequenced_fileset

ENGINES = ("threads", "spark")
QUICK = {"preset": "paper", "outlier_rounds": 0, "k": 3, "solver": "exact", "no_report": True}
FILES = ("eigenvec", "eigenval", "covar", "samples", "remove")


@pytest.fixture(autouse=True)
def solver_on_the_workers(monkeypatch):
    """The driver would fit these small cohorts itself."""
    monkeypatch.setattr("hail_strat.pipeline.study.MAX_DRIVER_FIT_BYTES", 0)


@pytest.fixture(scope="module")
def local(study):
    return hail_strat.eigenstrat(study.prefix, k=3, solver="iterative")


@pytest.fixture(scope="module")
def quick(study):
    hail_strat.eigenstrat(study.prefix, study.pheno, out=f"{study.prefix}.quick", **QUICK)
    return f"{study.prefix}.quick"


@pytest.fixture(scope="module")
def related(tmp_path_factory):
    return write_related_study(tmp_path_factory.mktemp("related"))


def completed_tasks(hl):
    executors = hl.spark_context()._jsc.sc().statusStore().executorList(False)
    summaries = [executors.apply(index) for index in range(executors.size())]
    return {each.id(): each.completedTasks() for each in summaries if each.id() != "driver"}


def before_pass(monkeypatch, number, action):
    """Do ``action`` just before the run's ``number``-th pass over the genotypes."""
    passes = itertools.count(1)

    def counted(method):
        def wrapper(*arguments):
            if next(passes) == number:
                action()
            return method(*arguments)

        return wrapper

    for name in ("map", "sum", "sum_and_list"):
        monkeypatch.setattr(Genotypes, name, counted(getattr(Genotypes, name)))


def assert_same_files(store, url, expected, *associations):
    for suffix in (*FILES, *associations):
        assert store.read(f"{url}.{suffix}") == Path(f"{expected}.{suffix}").read_bytes(), suffix


def test_workers_lack_the_package(worker_python, tmp_path):
    done = subprocess.run(
        [worker_python, "-c", "import numba, hail_strat"], cwd=tmp_path, env={}, capture_output=True
    )
    assert b"No module named 'hail_strat'" in done.stderr


def test_a_matrix_table_on_a_cluster_leaves_its_keys_and_statistics_there(hl, study, local, monkeypatch):
    monkeypatch.setattr(shared_statistics, "MAX_READ_BYTES", 0)
    mt, before = imported(hl, study.prefix, n_partitions=3), temporary_files(hl)
    with pytest.raises(InputError, match="No variant is left"):
        hail_strat.eigenstrat(mt.head(5), exclude=[f"snp{row}" for row in range(9)])
    assert temporary_files(hl) == before
    result = hail_strat.eigenstrat(mt, k=3, solver="iterative")
    assert result.engine == "spark"
    (folder,) = temporary_files(hl) - before
    assert {path.name.partition("-")[0] for path in folder.iterdir()} == {"keys", "statistics"}
    assert result.cohort.variants.held_bytes == 0
    assert_same_result(result, local)
    assert {"related", "outlier"} <= {status for status, n in result.fit.roles.counts().items() if n}
    assert_assoc_is_that_of_the_files(result)

    adjusted = result.residualize(mt.head(1)).adjusted_dosage.collect()
    expected = next(local.residualize()).genotypes[0]
    np.testing.assert_allclose(np.sort(np.array(adjusted, float)), np.sort(expected), atol=1e-4)

    pickled = pickle.dumps(result)
    shutil.rmtree(folder)
    assert pickle.loads(pickled).assoc.beta.collect() == result.assoc.beta.collect()


def test_filters_leads_and_the_grm_need_no_more_of_the_workers(hl, study, tmp_path):
    filters = {"mind": 0.5, "geno": 0.2, "hwe": 1e-3, "maf": 0.1, "clump_p1": 0.01, "grm": True}
    for engine in ENGINES:
        hail_strat.eigenstrat(study.prefix, out=tmp_path / engine, engine=engine, **QUICK, **filters)
    assert "--maf" in json.loads((tmp_path / "spark.summary.json").read_text())["variants"]["removed"]
    for suffix in ("assoc", "leads", "grm.N.bin"):
        assert (tmp_path / f"spark.{suffix}").read_bytes() == (tmp_path / f"threads.{suffix}").read_bytes()


def test_both_workers_compute_a_gram_matrix_in_tiles(hl, study, monkeypatch):
    expected, before = hail_strat.gram(study.prefix), completed_tasks(hl)
    monkeypatch.setattr(standardized, "MAX_GRAM_TILE", 300)
    np.testing.assert_allclose(hail_strat.gram(study.prefix, engine="spark"), expected, atol=1e-6)
    after = completed_tasks(hl)
    assert len(after) == 2
    assert all(after[executor] > before[executor] for executor in after)


@pytest.mark.parametrize(
    ("function", "options"),
    [
        ("laplacian", {"landmarks": 300}),
        ("aims", {"size": 20, "solver": "exact"}),
        ("aims", {"size": 20, "method": "slap"}),
    ],
)
def test_laplacian_and_panels_match_the_local_engine(hl, study, function, options):
    options = {"k": 3, "preset": "paper", **options}
    results = (getattr(hail_strat, function)(study.prefix, engine=engine, **options) for engine in ENGINES)
    assert_same_result(*results)


# The iterative solver's many passes are slow here, and read the calls in either case.
@pytest.mark.parametrize(
    ("is_exact", "has_dosages"),
    [(True, False), (True, True), (False, True)],
    ids=[
        "exact on a fileset's calls",
        "exact on the driver, with dosages",
        "iterative on a MatrixTable",
    ],
)
def test_the_mixed_model_matches_the_local_engine(hl, related, monkeypatch, is_exact, has_dosages):
    if not (is_exact and has_dosages):
        monkeypatch.setattr(mixed_model, "MAX_DRIVER_BYTES", 0)
    if not is_exact:
        monkeypatch.setattr(kinship, "MAX_EXACT_SAMPLES", 100)
    options = {"phenotype": related.traits, "k": 2}
    if has_dosages:
        result = hail_strat.eigenstrat(related.matrix_table(hl), dosage_field="DS", **options)
    else:
        result = hail_strat.eigenstrat(related.calls, engine="spark", **options)
    assert result.engine == "spark"
    assert_is_mixed(result, is_exact)
    assert_same_result(
        result, hail_strat.eigenstrat(related.dosages if has_dosages else related.calls, **options)
    )


def test_a_sum_is_the_same_however_it_is_shared_out(hl, monkeypatch):
    values = np.random.default_rng(0).standard_cauchy((37, 5000))
    monkeypatch.setattr(
        hl.spark_context(), "broadcast", broadcast := Mock(wraps=hl.spark_context().broadcast)
    )
    with spark.spark_engine(None) as engine:
        in_two, _ = engine.scatter(range(37)).sum_and_list(lambda item: (values[item], None))
        monkeypatch.setattr(spark, "MAX_ITEMS_PER_TASK", 5)
        monkeypatch.setattr(spark, "FAN_IN", 2)
        dataset = engine.scatter([(values, item) for item in range(37)], lambda pair: pair[0][pair[1]])
        assert len(dataset.counts) == 8
        total, listed = dataset.sum_and_list(lambda row: (row, row[0]))
        assert (total.tolist(), listed) == (in_two.tolist(), values[:, 0].tolist())
        for _ in range(2):
            assert engine.scatter([0, 1]).map(lambda item: values[item, 0]) == values[:2, 0].tolist()
    # For the first function, for all eight shares, and for the last two passes.
    assert broadcast.call_count == 3
    np.testing.assert_allclose(in_two, values.sum(axis=0), atol=1e-6)


def test_workers_without_a_usable_python_are_named(hl, study, tmp_path, monkeypatch):
    for python, message in (
        (python_without(tmp_path, "numba"), "Spark's workers.*has no numba.*PYSPARK_PYTHON"),
        (str(tmp_path / "absent"), "workers cannot run .*absent.*PYSPARK_PYTHON"),
    ):
        monkeypatch.setattr(hl.spark_context(), "pythonExec", python)
        with pytest.raises(InputError, match=message):
            hail_strat.pca(study.prefix, engine="spark")


@pytest.mark.parametrize("engine", ENGINES)
def test_bucket_to_bucket(hl, store, quick, engine):
    out = f"s3://output/{engine}/study"
    hail_strat.eigenstrat("s3://input/study", "s3://input/study.pheno", engine=engine, out=out, **QUICK)
    assert_same_files(store, out, quick, "DISEASE.assoc", "HEIGHT.assoc")
    names = store.names(f"s3://output/{engine}")
    assert {f"s3://output/{name}" for name in names} == set(
        json.loads(store.read(f"{out}.summary.json"))["files"]
    )
    assert not any(SECRET.encode() in store.read(f"s3://output/{name}") for name in names)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_missing_object_and_a_denied_write(hl, store, engine, monkeypatch):
    options = {"engine": engine, **QUICK}
    with pytest.raises(InputError, match=r"Cannot find s3://input/absent\.bed"):
        hail_strat.pca("s3://input/absent", out="s3://output/failed/study", **options)
    with pytest.raises(InputError, match="Cannot write to s3://locked/study: permission denied"):
        hail_strat.pca("s3://input/study", out="s3://locked/study", **options)

    # Gone after it was checked, so that whoever reads the genotypes is the first to know.
    for suffix in ("bed", "bim", "fam"):
        store.client.copy_object(Bucket="input", Key=f"gone.{suffix}", CopySource=f"input/study.{suffix}")
    delete = lambda *_: store.client.delete_object(Bucket="input", Key="gone.bed")  # noqa: E731
    monkeypatch.setattr("hail_strat.data.limits.check_sizes", delete)
    with pytest.raises(InputError, match=r"Cannot read s3://input/gone\.bed: it does not exist"):
        hail_strat.pca("s3://input/gone", out="s3://output/failed/study", **options)
    assert store.names("s3://output/failed") == store.names("s3://locked") == []


@pytest.mark.parametrize("engine", ENGINES)
def test_a_server_that_goes_away(hl, store, engine, monkeypatch):
    out = f"s3://output/cut-{engine}/study"
    before_pass(monkeypatch, 3, store.stop)
    try:
        with pytest.raises(
            InputError, match=r"Cannot (read|write)( to)? s3://.*server is reachable"
        ) as caught:
            hail_strat.pca("s3://input/study", engine=engine, out=out, **QUICK)
    finally:
        store.start()
    assert SECRET not in str(caught.value)
    assert store.names(out) == []
    assert hl.spark_context()._jsc.getPersistentRDDs().isEmpty()


def test_spark_runs_a_task_again_after_one_http_503(hl):
    statuses = [503, 206]

    class Flaky(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(statuses.pop(0))
            self.end_headers()
            self.wfile.write(b"calls")

    with ThreadingHTTPServer((HOST, 0), Flaky) as server, spark.spark_engine(None) as engine:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        files = engine.scatter([f"http://{HOST}:{server.server_port}/study.bed"])
        assert files.map(lambda url: storage.read_ranges(url, [0], [5])) == [[b"calls"]]
        server.shutdown()
    assert not statuses


def test_spark_submit_runs_the_example(cluster, store, study, tmp_path):
    example = Path(__file__).parents[2] / "examples" / "spark_job.py"
    submit = [cluster.home / "bin" / "spark-submit", "--master", cluster.master, "--total-executor-cores", 1]
    arguments = ["--bfile", "s3://input/study", "--k", 3, "--out", "s3://output/submitted/study"]
    conf = [word for pair in SPARK_CONF.items() for word in ("--conf", "=".join(pair))]
    done = run(*submit, *conf, example, *arguments, SPARK_HOME=str(cluster.home))
    assert done.returncode == 0, done.stdout + done.stderr
    hail_strat.eigenstrat(study.prefix, k=3, out=tmp_path / "study", no_report=True)
    assert_same_files(store, "s3://output/submitted/study", tmp_path / "study", "assoc")


def test_a_tmp_dir_on_a_bucket(cluster, store, tmp_path):
    """In a driver of its own, since a JVM keeps the settings that it started with."""
    prefix = sequenced_fileset(tmp_path)
    (bucket := tmp_path / folder_bucket.BUCKET).mkdir()
    with folder_bucket.served(bucket) as server:
        done = run(
            *(sys.executable, "-m", "bucket_driver", cluster.master, prefix, tmp_path),
            PYTHONPATH=os.pathsep.join(sys.path),
            AWS_ENDPOINT_URL=f"http://{HOST}:{server.server_port}",
        )
    assert done.returncode == 0, done.stderr
    assert server.methods >= {"GET", "PUT", "DELETE"}
    assert not [key for key in folder_bucket.objects(bucket) if "hail-strat-" in key]


def test_killing_a_worker_in_mid_pass_changes_nothing(hl, cluster, store, local, tmp_path, monkeypatch):
    """Last, since it leaves one worker. That worker's cached blocks go with it."""
    victim, mark = cluster.processes[-1], tmp_path / "killed"
    doomed, calls, summed = (
        [victim.pid, *(c.pid for c in victim.children())],
        itertools.count(1),
        Genotypes.sum,
    )

    def fatal(task):
        def wrapper(block):
            if f"{os.sep}worker1{os.sep}" in os.getcwd():
                mark.touch()
                for pid in [*doomed, os.getpid()]:
                    os.kill(pid, signal.SIGKILL)
            # The other worker must not get through both tasks first.
            for _ in range(600):
                time.sleep(0 if mark.exists() else 0.1)
            return task(block)

        return wrapper

    def with_a_fatal_fifth_pass(genotypes, task, *others):
        is_fatal = isinstance(genotypes.engine, spark.SparkEngine) and next(calls) == 5
        return summed(genotypes, fatal(task) if is_fatal else task, *others)

    monkeypatch.setattr(Genotypes, "sum", with_a_fatal_fifth_pass)
    result = hail_strat.eigenstrat("s3://input/study", k=3, solver="iterative", engine="spark")
    assert mark.exists()
    assert victim.wait(10) == -signal.SIGKILL
    assert_same_result(result, local, atol=1e-9)
