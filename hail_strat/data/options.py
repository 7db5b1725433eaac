"""Every option of the analysis commands: the flags, which are also the keywords in Python."""

import os
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any, Literal

from hail_strat.data.limits import MAX_EXACT_SAMPLES, MAX_K
from hail_strat.support.option_rules import check_names, check_values, flag_of, option
from plink_adapter import storage
from plink_adapter.errors import InputError

FITTING = ("pca", "eigenstrat", "laplacian", "aims")
SELECTING = (*FITTING, "gram")
COMMANDS = (*SELECTING, "project")
_WITH_PCA = ("pca", "eigenstrat")
_WITH_LAPLACIAN = ("eigenstrat", "laplacian", "aims")

_input = partial(option, None, group="input", kind="file", commands=COMMANDS)
_columns = partial(option, None, group="phenotypes, covariates and labels", commands=(*FITTING, "project"))
_axes = partial(option, group="axes", commands=FITTING)
_fit = partial(option, None, group="what the axes are fitted on", commands=SELECTING)
_panel = partial(option, group="panel", commands=("aims",))
_run = partial(option, group="the run", commands=COMMANDS)


@dataclass(frozen=True)
class Options:
    """In Python a file may also be a DataFrame, and a list of IDs a sequence.

    Make one with ``Options.of``, which fills in the options whose default depends on the preset.
    """

    keep: Any = _input("use only these samples")
    remove: Any = _input("leave these samples out")
    extract: Any = _input("use only these variants")
    exclude: Any = _input("leave these variants out")
    chr: Any = _input("use only these chromosomes, such as 1-22,X", kind="words")
    chr_set: int | None = _input("the species' number of autosomes", kind=int, range=(-10_000, 10_000))
    call_field: Any = _input("a MatrixTable's entry field of calls (default: GT)", kind=str)
    dosage_field: Any = _input(
        "a MatrixTable's entry field of dosages, for the test", kind=str, commands=("eigenstrat",)
    )

    pheno: Any = _columns("phenotype table (default: the .fam or .psam column)", kind="file")
    pheno_name: Any = _columns("its columns to use (default: all); with --mt, column fields", kind="words")
    zero_one: bool | None = _columns(
        "read a phenotype of 0, 1 and 2 as a quantity; 0/1 and 1/2 need no flag", kind=bool, flag="--1"
    )
    covar: Any = _columns("covariate table; a column of words is categorical", kind="file")
    covar_name: Any = _columns("its columns to use (default: all); with --mt, column fields", kind="words")
    labels: Any = _columns("table of groups: populations or batches", kind="file")
    label_name: str | None = _columns("its column to use (default: the first)", kind=str)
    test: str | None = _columns(
        "for case/control (default: logistic; linear with --preset paper)",
        choices=("linear", "logistic"),
        commands=("eigenstrat",),
    )
    keep_related: bool | None = _columns("test the projected relatives too", kind=bool, commands=FITTING)

    k: int | Literal["auto"] | None = _axes(
        None,
        "number of axes (default: 10, or auto for laplacian and aims); auto keeps the significant ones",
        kind=int,
        range=(1, MAX_K),
        choices=("auto",),
        commands=(*FITTING, "project"),
    )
    axes: str = _axes("pca", "the kind of axes", choices=("pca", "laplacian"), commands=("eigenstrat",))
    model: Any = _axes(
        None, "saved axes or panel to place the samples on", kind="file", commands=("eigenstrat", "project")
    )
    eigenvec: Any = _axes(
        None,
        "existing scores to adjust for, from PLINK, GCTA, smartpca or pca",
        kind="file",
        commands=("eigenstrat",),
    )
    min_overlap: float = _axes(
        0.1,
        "share of the model's variants that must be found",
        range=(0, 1),
        commands=("eigenstrat", "project"),
    )
    shrinkage: bool | None = _axes(
        None,
        "correct projected scores for shrinkage",
        kind=bool,
        commands=(*_WITH_PCA, "project"),
        negatable=True,
    )
    solver: str = _axes("auto", "exact forms the Gram matrix", choices=("auto", "exact", "iterative"))
    grm: bool = _axes(False, "also write the Gram matrix as GCTA's binary GRM", commands=_WITH_PCA)
    epsilon: float | None = _axes(
        None,
        "the graph's neighbourhood (default: from the data)",
        kind=float,
        range=(1e-6, 100),
        commands=_WITH_LAPLACIAN,
    )
    t: float = _axes(1.0, "the width of the graph's heat kernel", range=(0.05, 1e6), commands=_WITH_LAPLACIAN)
    landmarks: int | None = _axes(
        None,
        "samples in the graph, which is extended to the others (default: all, or 2,000 of over 5,000)",
        kind=int,
        range=(10, MAX_EXACT_SAMPLES),
        commands=_WITH_LAPLACIAN,
    )

    preset: str | None = _fit(
        "paper turns off the filters below, and so gives smartpca's result", choices=("default", "paper")
    )
    fit_samples: Any = _fit("fit on these samples, and project the others", kind="file")
    fit_variants: Any = _fit("fit on these variants", kind="file")
    fit_exclude_regions: Any = _fit("keep these regions out of the fit", kind="file")
    min_call_rate: float = _fit(
        "project samples under this share of the typical call rate (default: 0.9)", kind=float, range=(0, 1)
    )
    min_maf: float = _fit("least minor allele frequency (default: 0.01)", kind=float, range=(0, 0.5))
    max_missing: float = _fit(
        "largest share of calls that a variant may miss (default: 0.1)", kind=float, range=(0, 1)
    )
    prune: bool = _fit("prune for LD (default: on)", kind=bool, negatable=True)
    prune_r2: float = _fit("most r2 between variants that stay (default: 0.2)", kind=float, range=(0, 1))
    prune_kb: float = _fit("the window of pruning, in kb (default: 500)", kind=float, range=(0.001, 1e6))
    kinship: bool = _fit("search for relatives, and project them (default: on)", kind=bool, negatable=True)
    king_cutoff: float = _fit("kinship that makes relatives (default: 0.0884)", kind=float, range=(0.02, 0.5))
    related_pairs: Any = _fit("your own pairs of relatives, instead of the search", kind="file")
    long_range_ld: bool = _fit(
        "drop regions where loadings pile up (default: on)", kind=bool, negatable=True, commands=FITTING
    )
    outlier_rounds: int = _axes(5, "most rounds of outlier removal", range=(0, 100), commands=_WITH_PCA)
    outlier_sd: float = _axes(
        6.0, "standard deviations that make an outlier", range=(1, 1e6), commands=_WITH_PCA
    )
    small_populations: bool = _fit(
        "keep five or more outliers that cluster together (default: on)",
        kind=bool,
        negatable=True,
        commands=_WITH_PCA,
    )

    size: int | None = _panel(None, "number of variants in the panel", kind=int, range=(1, 10_000))
    method: str = _panel(
        "auto",
        "in, delta and fst need --labels",
        choices=("auto", "slap", "lap", "pca", "random", "in", "delta", "fst"),
    )
    candidates: Any = _panel(None, "variants that can be assayed", kind="file")
    include: Any = _panel(None, "variants that must be in the panel", kind="file")
    lambda1: float = _panel(1.0, "SLAP's penalty on the sum of the coefficients' sizes", range=(0.01, 1e6))
    lambda2: float = _panel(1e-6, "SLAP's penalty on the sum of their squares", range=(0, 1e3))
    weights: str = _panel("uniform", "of the axes, for slap and lap", choices=("uniform", "variance"))
    group_size: int | None = _panel(
        None,
        "scan groups of this many variants, as the paper does with 10,000 (default: solve all at once)",
        kind=int,
        range=(100, 10**9),
    )
    splits: int = _panel(10, "with --labels, half splits to measure accuracy on", range=(0, 100))

    out: Any = _run(None, "prefix of the files to write", kind=str)
    threads: int | None = _run(None, "cores to use (default: all)", kind=int, range=(1, 1024))
    memory: int | None = _run(
        None,
        "most memory to use, beside the mapped .bed (default: the machine's)",
        kind=int,
        range=(1, 10**9),
        metavar="MB",
    )
    seed: int = _run(0, "for the solver's start and every random choice", range=(0, 2**63 - 1))
    no_report: bool = _run(False, "write no P.html")
    overwrite: bool = _run(False, "replace files that are not this command's own earlier output")
    spark: str | None = _run(None, "run on this Spark master, such as yarn or spark://HOST:7077", kind=str)
    engine: str = _run(
        "auto", "auto takes Spark when Hail is on a cluster", choices=("auto", "threads", "spark")
    )

    @classmethod
    def of(cls, command: str, given: dict[str, Any]) -> "Options":
        """Check the keywords of ``command``, and fill in what its preset implies."""
        check_names(given, [f.name for f in fields(cls) if command in f.metadata["commands"]], command)
        options = cls(**{name: value for name, value in given.items() if value is not None})
        check_values(options)
        options._check_together(command)
        return options._with_preset(options.preset or ("paper" if command == "gram" else "default"), command)

    def _check_together(self, command: str) -> None:
        sources = {
            "--model": self.model,
            "--eigenvec": self.eigenvec,
            "--axes laplacian": self.axes == "laplacian" or None,
        }
        given = [flag for flag, value in sources.items() if value is not None]
        if len(given) > 1:
            raise InputError(f"{' and '.join(given)} each say where the axes come from. Give one of them.")
        if self.grm and given:
            raise InputError(
                f"--grm writes the matrix that PCA is fitted on, and with {given[0]} there is none."
            )
        if command == "aims" and self.size is None:
            raise InputError("aims needs --size: the number of variants in the panel.")
        self._check_used(command)
        for name in ("outlier_rounds", "outlier_sd"):
            if given and getattr(self, name) not in (0, getattr(Options, name)):
                raise InputError(f"{flag_of(name)} has no effect with {given[0]}. Leave it out.")
        if command == "project" and self.model is None:
            raise InputError("project needs --model: the P.model that pca, eigenstrat or aims wrote.")
        for name in ("fit_samples", "fit_variants", "fit_exclude_regions"):
            if getattr(self, name) is not None and (self.model is not None or self.eigenvec is not None):
                raise InputError(
                    f"{flag_of(name)} restricts a fit, but {given[0]} reuses axes. Leave one of them out."
                )

    def _check_used(self, command: str) -> None:
        """Refuse a setting of the graph or of SLAP in a run that has neither."""
        unused: tuple[str, ...]
        if command == "laplacian" or self.axes == "laplacian" or self.method in ("slap", "lap"):
            unused = ("lambda1", "lambda2", "group_size") if self.method == "lap" else ()
        else:
            unused = ("epsilon", "t", "landmarks", "weights", "lambda1", "lambda2", "group_size")
        for name in unused:
            if getattr(self, name) != getattr(Options, name):
                needed = "--method slap" if command == "aims" else "--axes laplacian"
                raise InputError(
                    f"{flag_of(name)} has no effect without {needed}. Add that, or leave it out."
                )

    def _with_preset(self, preset: str, command: str) -> "Options":
        is_default = preset == "default"
        # Zhang (2010) filters variants, and Price et al. (2006) do not.
        filters = is_default or command in ("laplacian", "aims") or self.axes == "laplacian"
        implied = {
            "preset": preset,
            "min_call_rate": 0.9 if is_default else 0.0,
            "min_maf": 0.01 if filters else 0.0,
            "max_missing": 0.1 if filters else 1.0,
            "prune": is_default or self.prune_r2 is not None or self.prune_kb is not None,
            "prune_r2": 0.2,
            "prune_kb": 500.0,
            "kinship": is_default or self.king_cutoff is not None,
            "king_cutoff": 0.0884,
            "long_range_ld": is_default,
            "small_populations": is_default,
        }
        unset: dict[str, Any] = {
            name: value for name, value in implied.items() if getattr(self, name) is None
        }
        return replace(self, **unset)

    @property
    def input_files(self) -> list[str]:
        values = (getattr(self, f.name) for f in fields(self) if f.metadata["kind"] == "file")
        return [os.fspath(value) for value in values if isinstance(value, str | os.PathLike)]

    def described(self, command: str) -> dict[str, Any]:
        """The settings of ``command``, for the summary: plain values, and no credentials."""
        return {
            f.name: _described(getattr(self, f.name))
            for f in fields(self)
            if command in f.metadata["commands"]
        }


def _described(value: Any) -> Any:
    if isinstance(value, str | os.PathLike):
        return storage.redact(value)
    if isinstance(value, list | tuple) and len(value) <= 100 and all(isinstance(item, str) for item in value):
        return [storage.redact(item) for item in value]
    return value if value is None or isinstance(value, bool | int | float) else f"<{type(value).__name__}>"


def words(value: Any) -> list[str] | None:
    """A list of names, from a sequence or from text with commas, as PLINK takes them."""
    if value is None:
        return None
    items = [value] if isinstance(value, str | int | float) else value
    return [word.strip() for item in items for word in str(item).split(",") if word.strip()]
