"""Signals, full disks, closed pipes and earlier runs: a result is whole and its own, or it is not there."""

import contextlib
import fcntl
import os
import pty
import signal
import struct
import subprocess
import sys
import termios
from pathlib import Path

import pytest

import hail_strat
from end_to_end.studies import diseases, draw, heights, summary, write_columns, write_fileset

N = 60
LINE = "eigenstrat --bfile data --out results/out --no-report"
#: Code that stops the run at one of its steps, and says so.
STUCK = """
import hashlib, importlib, time
def stuck(*_, **__):
    print("stuck", flush=True)
    {how}
setattr(importlib.import_module("hail_strat.{module}"), "{function}", stuck)
"""
ASLEEP, IN_NATIVE_CODE = "time.sleep(600)", "hashlib.pbkdf2_hmac('sha1', b'', b'', 2**31 - 1)"


@pytest.fixture(autouse=True)
def _study(_in_an_empty_folder):
    write_fileset("data", draw(N, 400), phenotype=diseases(N) + 1)
    write_columns("traits", A=heights(N), B=heights(N, 5))


def results():
    return {path.name: path.is_file() and path.read_bytes() for path in Path("results").iterdir()}


@contextlib.contextmanager
def started(before="", line=LINE, **streams):
    code = f"{before}\nfrom hail_strat.cli import run\nrun()"
    with subprocess.Popen(
        [sys.executable, "-B", "-c", code, *line.split()],
        **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **streams},
        text=True,
        # The tests may themselves be a background job.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("sent", "module", "function", "how"),
    [
        (signal.SIGINT, "methods.association.scan", "variant_statistics", IN_NATIVE_CODE),
        (signal.SIGINT, "output.files", "describe", IN_NATIVE_CODE),
        (signal.SIGTERM, "output.files", "p_value_column", ASLEEP),
    ],
    ids=["in a worker", "in native code with files staged", "SIGTERM while writing"],
)
def test_a_signal_stops_the_run_and_leaves_the_earlier_results(run, sent, module, function, how):
    run(f"{LINE} --k 2")
    before = results()
    with started(STUCK.format(module=module, function=function, how=how)) as process:
        process.stdout.readline()
        process.send_signal(sent)
        printed = process.communicate(timeout=60)[1]
    assert process.returncode == 130
    assert printed.endswith("hail-strat: stopped.\n") and "Traceback" not in printed
    assert results() == before


def test_a_run_that_writes_to_a_store_is_woken_and_unwinds():
    stuck = STUCK.format(module="methods.association.scan", function="variant_statistics", how=ASLEEP)
    # Polars is imported by the command itself here, so that its handler comes on top of ours.
    late = "from hail_strat import cli; go = cli._dispatch\n"
    late += f"cli._dispatch = lambda *given: exec({stuck!r}, {{}}) or go(*given)"
    with started(late, "eigenstrat --bfile data --threads 1 --out memory://bucket/out") as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=60) == 130


def test_a_kill_leaves_the_earlier_results_and_the_next_run_clears_up(run):
    run(f"{LINE} --k 2")
    before = results()
    with started(STUCK.format(module="output.files", function="describe", how=ASLEEP)) as process:
        assert process.stdout.readline() == "stuck\n"
    assert results() == before | {".out.partial": False}
    run(LINE)
    assert results().keys() == before.keys()


@pytest.mark.parametrize("n_bytes", [100, 45_000], ids=["at once", "at the largest table"])
def test_a_full_disk_leaves_the_earlier_results(run, n_bytes):
    run(f"{LINE} --k 2")
    before = results()
    with started(f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({n_bytes},) * 2)") as process:
        printed = process.communicate()[1]
    assert process.returncode == 2
    assert "error: Cannot write results/out." in printed.splitlines()[-1]
    assert "File too large" in printed and "Traceback" not in printed
    assert results() == before


def test_a_closed_pipe_costs_nothing():
    reader, writer = os.pipe()
    os.close(reader)
    with started(stdout=writer, stderr=writer) as process:
        assert process.wait() == 0
    os.close(writer)
    assert "lambda" in Path("results/out.log").read_text()


def test_bars_are_for_a_terminal_alone():
    slow = """
import time
from hail_strat.kernels.calls import Calls
count = Calls.count
delays = [0.4] * 4
Calls.count = lambda *given: time.sleep(delays.pop() if delays else 0) or count(*given)
from hail_strat.genotypes.source import Genotypes
Genotypes.spans = property(lambda self: self.spans_of(64))
"""
    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    line = f"{LINE} --threads 1"
    with (
        started(slow, line, stderr=terminal) as drawing,
        started(slow, line.replace("/out", "/piped")) as piped,
    ):
        printed = piped.communicate()[1]
        assert drawing.wait() == piped.returncode == 0
    assert b"block" in os.read(screen, 1 << 16)
    assert "Counting calls.\n" in printed and "block" not in printed
    os.close(screen)
    os.close(terminal)


@pytest.mark.parametrize(("out", "cause"), [("traits/out", "Not a directory"), ("results/", "not a folder")])
def test_a_place_that_cannot_be_written_is_found_at_once(refused, out, cause):
    assert cause in refused(f"eigenstrat --bfile data --out {out}")


@pytest.mark.parametrize(
    ("flag", "name"),
    [("--covar", "covar"), ("--pheno", "covar.merged"), ("--labels", "groups"), ("--keep", "samples")],
)
def test_an_output_never_overwrites_an_input(refused, flag, name):
    Path(f"out.{name}").write_text(Path("traits").read_text())
    Path("link").symlink_to(f"out.{name}")
    for given in (f"./out.{name}", "link"):
        assert "is an input of this run" in refused(f"eigenstrat --bfile data {flag} {given} --out out")


def test_the_results_of_one_phenotype_are_safe_as_an_input_too(run, refused):
    run("eigenstrat --bfile data --pheno traits --out out --no-report")
    line = "eigenstrat --bfile data --pheno traits --extract out.B.assoc --out out --no-report"
    assert "out.B.assoc is an input" in refused(line)


def test_no_file_of_an_earlier_run_outlives_the_next(run):
    def assert_only_its_own():
        theirs = {Path(name).name for name in summary("results/out")["files"]}
        assert results().keys() == theirs | {"out.pheno", "out.v2.assoc"}

    Path("results").mkdir()
    for name in ("out.pheno", "out.v2.assoc"):
        Path("results", name).write_text("the user's own")
    for line, expected in [
        ("eigenstrat --pheno traits --grm", "out.B.assoc"),
        ("eigenstrat --no-report", "out.assoc"),
        ("aims --size 10 --no-report --overwrite", "out.snplist"),
        ("pca --preset paper --no-report --overwrite", "out.model"),
    ]:
        run(f"{line} --bfile data --out results/out")
        assert expected in results()
        assert_only_its_own()


def test_projecting_at_the_prefix_of_the_model_keeps_the_model(run):
    run("pca --bfile data --out results/out --no-report")
    model = results()["out.model"]
    run("project --bfile data --model results/out.model --out results/out --no-report --overwrite")
    assert results()["out.model"] == model


def test_a_result_written_twice_names_its_own_files():
    result = hail_strat.eigenstrat("data", out="first", no_report=True)
    assert sorted(result.write("results/second")) == sorted(summary("results/second")["files"])
    assert "first." not in Path("results/second.log").read_text()
    assert Path("results/second.assoc").read_bytes() == Path("first.assoc").read_bytes()
