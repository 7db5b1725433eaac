"""Times hail-strat through each of its interfaces."""

import json
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from benchmarks import rivals
from benchmarks.bench import Bench
from benchmarks.inputs import Fileset, K
from benchmarks.timing import ProcessFailed, Timing

COMMAND = Path(sys.executable).with_name("hail-strat")
PAPER = ("--preset", "paper", "--k", K)
PYTHON_SCRIPT = """
import sys, hail_strat
bfile, pheno, out, k, threads = sys.argv[1:]
result = hail_strat.eigenstrat(bfile, pheno=pheno, preset="paper", k=int(k), threads=int(threads))
result.assoc.P.min()
result.write(out, report=False)
"""


def _warm(
    bench: Bench, name: str, fileset: Fileset, words: Sequence[object], env: Mapping[str, str] | None = None
) -> Timing:
    """Time a process that finds its kernels compiled: a run that had to compile one does not count."""

    def once() -> Timing:
        for _ in range(3):
            before = set(bench.kernel_cache.rglob("*"))
            timing = bench.run(name, fileset, words, env=env)
            if set(bench.kernel_cache.rglob("*")) == before:
                return timing
        raise ProcessFailed(f"{name} compiled kernels in three runs in a row")

    return bench.measure(name, fileset, once, peer=False)


def _words(bench: Bench, name: str, fileset: Fileset, job: Sequence[object]) -> list[object]:
    """The command line: the local fileset and the results folder, unless the job names others."""
    defaults = {"--bfile": fileset.prefix, "--out": bench.out(name, fileset), "--threads": bench.threads}
    if "--pfile" in job:
        del defaults["--bfile"]
    return [COMMAND, *job, *(word for pair in defaults.items() if pair[0] not in job for word in pair)]


def command(bench: Bench, name: str, fileset: Fileset, *job: object) -> Timing:
    """A subcommand with its flags. Its files go to ``bench.out(name, fileset)``."""
    return _warm(bench, name, fileset, _words(bench, name, fileset, job))


def with_avx2(bench: Bench, name: str, fileset: Fileset, *job: object) -> Timing:
    """The same, with kernels and BLAS kept to what a processor without AVX-512 has."""
    env = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "", "OPENBLAS_CORETYPE": "Haswell"}
    return _warm(bench, name, fileset, _words(bench, name, fileset, job), env)


def first_run(bench: Bench, name: str, fileset: Fileset, *job: object) -> Timing:
    """The same with an empty kernel cache, as after installing."""

    def once() -> Timing:
        with tempfile.TemporaryDirectory() as cache:
            return bench.run(
                name, fileset, _words(bench, name, fileset, job), env={"HAIL_STRAT_CACHE": cache}
            )

    return bench.measure(name, fileset, once, peer=False)


def python(bench: Bench, name: str, fileset: Fileset) -> Timing:
    arguments = [fileset.prefix, fileset.phenotypes(1), bench.out(name, fileset), K, bench.threads]
    return _warm(bench, name, fileset, [sys.executable, "-c", PYTHON_SCRIPT, *arguments])


def from_pgen(bench: Bench, name: str, fileset: Fileset, *job: object) -> Timing:
    convert = rivals.plink2(bench, fileset, fileset.path("-2"), "--make-pgen")
    fileset.derived("-2.pgen", lambda _: bench.prepare("convert", fileset, convert)).read_bytes()
    return command(bench, name, fileset, *job, "--pfile", fileset.path("-2"))


def on_object_store(bench: Bench, name: str, fileset: Fileset, *job: object) -> Timing:
    """From bucket to bucket. The server shares the cores."""
    from benchmarks.object_store import BUCKET, serve

    words = _words(
        bench, name, fileset, [*job, "--bfile", f"s3://{BUCKET}/in", "--out", f"s3://{BUCKET}/out"]
    )
    if bench.prepare_only:
        return _warm(bench, name, fileset, words)
    with serve(bench.program("weed"), fileset) as env:
        return _warm(bench, name, fileset, words, env)


def model(bench: Bench, name: str, fileset: Fileset) -> Path:
    """A saved model of the input. It is made anew in each run, since its format is the product's."""
    command(bench, name, fileset, "pca", *PAPER, "--no-report")
    return Path(f"{bench.out(name, fileset)}.model")


def in_hail(bench: Bench, fileset: Fileset) -> dict[str, Timing]:
    """Hail's two calls, and ours on ``threads`` and on ``spark``. Memory is that of the whole session."""
    script = [sys.executable, "-m", "benchmarks.hail_session", "--threads", bench.threads]
    suffix = f".{bench.threads}-threads.mt"
    store = [*script, "store", fileset.prefix, fileset.path(suffix)]
    stored = fileset.derived(suffix, lambda _: bench.prepare("store", fileset, store))
    name = "Hail session"
    report = bench.out(name, fileset).with_suffix(".json")

    def once() -> Timing:
        # The session holds a warm-up and three timings.
        return bench.run(name, fileset, [*script, "compare", stored, report], timeout=4 * bench.timeout)

    session = bench.measure(name, fileset, once, peer=False, repeat=False)
    if bench.prepare_only:
        return dict.fromkeys(("hail", "threads", "spark"), session)
    if session.at_least:
        raise ProcessFailed(f"the Hail session was stopped after {session.seconds:.0f} s")
    timings = json.loads(report.read_text()).items()
    return {key: replace(Timing(**t), peak_mb=session.peak_mb, blas=session.blas) for key, t in timings}
