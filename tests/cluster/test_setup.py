"""Starting Spark, and what the workers are sent."""

import importlib.util
import subprocess
import sys
from types import SimpleNamespace

import pytest

import hail_strat
from cluster_parts import run
from hail_strat import InputError, cli
from hail_strat.genotypes.spark_context import _package_archive

OWN_CONTEXT = """
import sys, psutil
from hail_strat.cli import main
status = main(sys.argv[1:])
assert not psutil.Process().children(), "a JVM was left running"
sys.exit(status)
"""
FIRST_KERNEL = """
import numpy as np
from hail_strat.kernels.calls import Calls, SampleMask
print(Calls(np.uint8([[0b11_10_01_00]]), np.arange(1), 4).count(SampleMask.everyone(4)))
"""


def test_the_command_starts_and_stops_a_context_of_its_own(study, tmp_path):
    options = {"preset": "paper", "outlier_rounds": 0, "solver": "exact", "no_report": True}
    flags = ["--preset", "paper", "--outlier-rounds", 0, "--solver", "exact", "--no-report"]
    command = [sys.executable, "-c", OWN_CONTEXT, "pca", "--bfile", study.prefix, *flags]
    done = run(*command, "--spark", "local[2]", "--out", tmp_path / "spark")
    assert done.returncode == 0, done.stderr
    hail_strat.pca(study.prefix, out=tmp_path / "threads", **options)
    assert (tmp_path / "spark.eigenvec").read_text() == (tmp_path / "threads.eigenvec").read_text()

    done = run(*command, "--spark", "locale", "--out", tmp_path / "none")
    assert done.returncode == 2
    assert "Cannot start Spark on locale: Could not parse Master URL" in done.stderr
    assert "\tat " not in done.stderr


def test_kernels_compile_from_the_archive(worker_python, tmp_path):
    environment = {"PYTHONPATH": _package_archive(), "HAIL_STRAT_CACHE": str(tmp_path)}
    done = subprocess.run(
        [worker_python, "-c", FIRST_KERNEL], cwd=tmp_path, env=environment, capture_output=True
    )
    assert done.stdout.strip() == b"[[1 1 1]]", done.stderr
    assert list(tmp_path.glob("*/calls.count-*"))


def test_a_pyspark_that_is_too_old_for_this_python_is_named(study, monkeypatch):
    monkeypatch.setattr("pyspark.__version__", "3.3.4")
    monkeypatch.setattr("hail_strat.genotypes.spark_context.sys", SimpleNamespace(version_info=(3, 11)))
    with pytest.raises(InputError, match=r"PySpark 3\.3\.4 cannot run tasks.*engine='threads'"):
        hail_strat.pca(study.prefix, spark="local")


def test_what_is_not_installed_is_named(study, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    with pytest.raises(InputError, match="needs Java, and there is none in JAVA_HOME"):
        hail_strat.pca(study.prefix, spark="local")
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"needs pyspark.*hail-strat\[hail\]"):
        hail_strat.pca(study.prefix, spark="local")
    assert cli.main(["pca", "--mt", "study.mt", "--out", str(tmp_path / "out")]) == 2
    assert (
        "--mt needs hail, which is not installed. Run: pip install 'hail-strat[hail]'"
        in capsys.readouterr().err
    )
