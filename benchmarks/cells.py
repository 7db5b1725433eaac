"""What is measured. A cell is a feature on an input, named ``feature/input``.

Unless the feature says otherwise, it is the command with ``--preset paper``, ten axes, one quantitative
phenotype and no report.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from benchmarks import accuracy, ours, rivals
from benchmarks.bench import Bench
from benchmarks.inputs import Fileset, K
from benchmarks.ours import PAPER
from benchmarks.timing import Timing, in_sequence


@dataclass(frozen=True)
class Feature:
    """How to time us and what we are compared with, and how to check the files that we wrote."""

    ours: Callable[[Bench, str, Fileset], Timing]
    against: Callable[[Bench, Fileset], Timing] | None = None
    errors: Callable[[Fileset, Path], dict[str, float]] | None = None


def _command(*job: object) -> Callable[[Bench, str, Fileset], Timing]:
    return lambda *given: ours.command(*given, *job, "--no-report")


def _eigenstrat(
    *flags: object, through: Callable[..., Timing] = ours.command, n_phenotypes: int = 1, report: bool = False
) -> Callable[[Bench, str, Fileset], Timing]:
    def time(bench: Bench, name: str, fileset: Fileset) -> Timing:
        job = ["eigenstrat", *flags, "--pheno", fileset.phenotypes(n_phenotypes)]
        return through(bench, name, fileset, *job, *([] if report else ["--no-report"]))

    return time


def _project(bench: Bench, name: str, fileset: Fileset) -> Timing:
    model = ours.model(bench, "pca", fileset)
    return ours.command(bench, name, fileset, "project", "--model", model, "--no-report")


def _pca_and_glm(bench: Bench, fileset: Fileset, n_phenotypes: int = 1) -> Timing:
    return in_sequence(rivals.fastest_pca(bench, fileset), rivals.glm(bench, fileset, n_phenotypes))


def _chain_and_glm(bench: Bench, fileset: Fileset, n_phenotypes: int | None = 1) -> Timing:
    return in_sequence(rivals.default_chain(bench, fileset), rivals.glm(bench, fileset, n_phenotypes))


def _all_errors(fileset: Fileset, out: Path, n_phenotypes: int = 1) -> dict[str, float]:
    return accuracy.axis_errors(fileset, out) | accuracy.beta_errors(fileset, out, n_phenotypes)


def _in_hail(engine: str) -> Feature:
    return Feature(
        lambda bench, _, fileset: ours.in_hail(bench, fileset)[engine],
        lambda bench, fileset: ours.in_hail(bench, fileset)["hail"],
    )


def _executors(count: int) -> Callable[[Bench, str, Fileset], Timing]:
    return _eigenstrat(*PAPER, "--spark", f"local-cluster[{count},1,4096]")


def _scaling(tenth: str) -> Feature:
    """Against ourselves on a tenth of the input: a ratio of 0.1 or more is linear growth or better."""

    def on_a_tenth(bench: Bench, _: Fileset) -> Timing:
        return replace(_eigenstrat(*PAPER)(bench, "eigenstrat", bench.input(tenth)), name="ours on a tenth")

    return Feature(lambda bench, _, fileset: _eigenstrat(*PAPER)(bench, "eigenstrat", fileset), on_a_tenth)


FEATURES = {
    "axes": Feature(_command("pca", *PAPER, "--outlier-rounds", 0), rivals.fastest_pca, accuracy.axis_errors),
    "pca": Feature(_command("pca", *PAPER), rivals.fastest_pca, accuracy.axis_errors),
    "eigenstrat": Feature(_eigenstrat(*PAPER), _pca_and_glm, _all_errors),
    "default": Feature(_eigenstrat("--k", K), _chain_and_glm, partial(accuracy.beta_errors, n_phenotypes=1)),
    "default-avx2": Feature(_eigenstrat("--k", K, through=ours.with_avx2), _chain_and_glm),
    "default-case-control": Feature(
        _command("eigenstrat", "--k", K), partial(_chain_and_glm, n_phenotypes=None)
    ),
    "100-phenotypes": Feature(
        _eigenstrat(*PAPER, n_phenotypes=100),
        partial(_pca_and_glm, n_phenotypes=100),
        partial(_all_errors, n_phenotypes=100),
    ),
    "project": Feature(_project, rivals.score),
    "laplacian": Feature(_command("laplacian")),
    "aims": Feature(_command("aims", "--size", 100)),
    "aims-slap": Feature(_command("aims", "--size", 500, "--method", "slap")),
    "report": Feature(_eigenstrat(*PAPER, report=True), _pca_and_glm),
    "first-run": Feature(_eigenstrat(*PAPER, through=ours.first_run), _pca_and_glm),
    "python": Feature(ours.python, _pca_and_glm, _all_errors),
    # For these three the peers read the local .bed.
    "pfile": Feature(_eigenstrat(*PAPER, through=ours.from_pgen), _pca_and_glm, _all_errors),
    "s3": Feature(_eigenstrat(*PAPER, through=ours.on_object_store), _pca_and_glm),
    "spark": Feature(_eigenstrat(*PAPER, "--spark", "local[*]"), _pca_and_glm, _all_errors),
    "two-executors": Feature(
        _executors(2), lambda bench, fileset: _executors(1)(bench, "one executor", fileset), _all_errors
    ),
    "matrix-table": _in_hail("threads"),
    "matrix-table-spark": _in_hail("spark"),
    "ten-times-samples": _scaling("large-tenth"),
    "ten-times-variants": _scaling("wide-tenth"),
}

# Features, then inputs. The most telling come first, and the costliest last, so that a run may be cut short.
PLAN = [
    ("axes default", "realistic real array large-realistic"),
    ("default-avx2", "realistic"),
    ("pca eigenstrat", "small medium large"),
    ("default", "medium medium-ld"),
    ("matrix-table matrix-table-spark", "medium"),
    ("project 100-phenotypes default-case-control python pfile", "medium"),
    ("report first-run", "small medium"),
    ("pca eigenstrat", "tiny real"),
    ("default", "tiny real-ld small"),
    ("pca eigenstrat", "medium-complete medium-2axes small-complete small-2axes"),
    ("laplacian aims aims-slap", "real hgdp-size"),
    ("s3 spark", "medium"),
    ("pca eigenstrat", "medium-outliers medium-missing medium-20axes medium-ld"),
    ("ten-times-samples default project report", "large"),
    ("ten-times-variants", "wide"),
    ("laplacian aims aims-slap", "large"),
    ("pca eigenstrat", "wide tall"),
    ("default", "large-ld"),
    ("two-executors", "medium large"),
    ("matrix-table matrix-table-spark", "hail-large"),
    ("pca eigenstrat", "large-2axes large-complete"),
]
CELLS = [
    f"{feature}/{name}" for features, names in PLAN for name in names.split() for feature in features.split()
]
