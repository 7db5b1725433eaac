"""What other GWAS tools need of a result: its covariates and phenotypes, and the commands to run."""

import os
import shlex
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from hail_strat.data.cohort import Cohort
from hail_strat.data.fit import Status
from hail_strat.result import Result
from plink_adapter import storage
from plink_adapter.chromosomes import Chromosome, recode
from plink_adapter.covariates import safe_names

Command = list[str]
Files = tuple[str, ...]

MERGED, HEADERLESS = ".covar.merged", ".covar.noheader"
#: The chromosome names that PLINK knows without ``--allow-extra-chr``.
_STANDARD = r"(?i)^(chr)?(\d{1,2}|X|Y|XY|MT?|PAR[12])$"
_KINDS = {"bed": ("bed", "bim", "fam"), "pgen": ("pgen", "pvar", "psam")}
_TO_BE_EXPORTED = ("GENOTYPES.bed", "GENOTYPES.bim", "GENOTYPES.fam")


def column_names(result: Result) -> tuple[list[str], list[str]]:
    """Of the phenotypes, and of the axes and covariates: all distinct, and safe in any tool's flags."""
    axes, cohort = result.fit.axis_names, result.cohort
    names = safe_names([*axes, *cohort.covariates.names, *(p.name for p in cohort.phenotypes)])
    n_predictors = len(axes) + len(cohort.covariates.names)
    return names[n_predictors:], names[:n_predictors]


def covariate_tables(result: Result) -> Iterator[tuple[str, pl.DataFrame, dict[str, Any]]]:
    """P.covar, the same without a header, and the same after the phenotypes; each with its style."""
    fit, cohort = result.fit, result.cohort
    phenotype_names, names = column_names(result)
    usable = np.where(fit.roles.having(Status.OUTLIER, Status.LOW_CALL_RATE), np.nan, 1.0)
    # PLINK 2 refuses unit-length axes beside a covariate such as age.
    axes = result.score_columns(usable[:, None] * np.sqrt(fit.n_fitted))
    given = zip(names[fit.k :], cohort.covariates.values.T, strict=True)
    predictors = [*axes, *(_as_typed(name, values * usable) for name, values in given)]
    ids, exact = cohort.samples.select("FID", "IID"), [*names[fit.k :], *phenotype_names]
    yield ".covar", ids.hstack(predictors), {"exact": exact}
    yield HEADERLESS, ids.hstack(predictors), {"exact": exact, "header": False}
    if cohort.phenotypes:
        phenotypes = [_as_typed(n, p.values) for n, p in zip(phenotype_names, cohort.phenotypes, strict=True)]
        yield MERGED, ids.hstack([*phenotypes, *predictors]), {"exact": exact}


def _as_typed(name: str, values: np.ndarray) -> pl.Series:
    """Whole numbers without a decimal point: PLINK 1.9 takes 1.0 for a quantity, and only 1 for a case."""
    column = pl.Series(name, values, nan_to_null=True)
    is_whole = ((column == column.round()) & (column.abs() < 2**53)).all()
    return column.cast(pl.Int64) if is_whole else column


def next_commands(result: Result, prefix: str) -> list[str]:
    """What to run next, quoted for a shell. Words in capitals stand for what the user must supply."""
    if result.command == "aims":
        return [f"hail-strat project --bfile NEW --model {shlex.quote(f'{prefix}.model')} --out placed"]
    is_family = result.fit.details.get("family_cohort")
    chains = [_bolt(result, prefix)] if is_family else _plink2(result, prefix)
    return [" && ".join(map(shlex.join, chain)) for chain in chains]


def _plink2(result: Result, prefix: str) -> Iterator[list[Command]]:
    """A test of each fileset. Our copy of the phenotypes is used, since PLINK may misread the user's."""
    cohort, (names, _), flags = result.cohort, column_names(result), []
    if names:
        chosen = names if len(names) <= 3 else [f"{names[0]}-{names[-1]}"]
        flags += ["--pheno", prefix + MERGED, "--pheno-name", *chosen]
        flags += ["--1"] * any(p.is_binary or np.nanmax(p.values) == 2 for p in cohort.phenotypes)
    else:
        flags += ["--pheno", "PHENOTYPES"]
    flags += ["--covar", f"{prefix}.covar", *["--covar-variance-standardize"] * bool(cohort.covariates.names)]
    flags += ["--remove", f"{prefix}.remove"] * bool(result.fit.left_out(result.options.keep_related).any())
    flags += ["--glm", "hide-covar", *["no-x-sex"] * _adjusts_x_for_sex(cohort)]
    filesets = _filesets(cohort)
    for number, files in enumerate(filesets, 1):
        out = f"{prefix}.plink2" + f".{number}" * (len(filesets) > 1)
        steps: list[Command] = []
        if len(filesets) == 1 and _chromosomes(cohort).is_duplicated().any():
            # PLINK 2 refuses interleaved chromosomes.
            files = _convert(cohort, files, "pgen", f"{prefix}.sorted", steps)
        yield [*steps, [*_reading(cohort, files), *flags, "--out", out]]


def _reading(cohort: Cohort, files: Files) -> Command:
    """The start of a plink2 command that reads this fileset."""
    stem, extension = os.path.splitext(files[0])
    whole, kinds = ("--pfile", _KINDS["pgen"]) if extension == ".pgen" else ("--bfile", _KINDS["bed"])
    data = [whole, stem]
    if files != tuple(f"{stem}.{kind}" for kind in kinds):
        data = [word for kind, file in zip(kinds, files, strict=True) for word in (f"--{kind}", file)]
    n_autosomes = _n_autosomes(cohort)
    chr_set = [] if n_autosomes is None else ["--chr-set", str(n_autosomes)]
    return ["plink2", *data, *["--allow-extra-chr"] * _has_other_contigs(cohort), *chr_set]


def _convert(cohort: Cohort, files: Files, kind: str, stem: str, steps: list[Command]) -> Files:
    """Add the step that copies a fileset to ``stem``. PLINK 2 can sort only what it writes as a .pgen."""
    steps.append(
        [*_reading(cohort, files), f"--make-{kind}", *["--sort-vars"] * (kind == "pgen"), "--out", stem]
    )
    return tuple(f"{stem}.{extension}" for extension in _KINDS[kind])


def _bolt(result: Result, prefix: str) -> list[Command]:
    cohort, fit, (names, predictors) = result.cohort, result.fit, column_names(result)
    filesets, n_autosomes = _filesets(cohort), _n_autosomes(cohort)
    steps: list[Command] = []
    if len(filesets) == 1 and not _suits_bolt(cohort):
        in_order = _convert(cohort, filesets[0], "pgen", f"{prefix}.sorted", steps)
        filesets = [_convert(cohort, in_order, "bed", f"{prefix}.sorted", steps)]
    elif any(calls.endswith(".pgen") for calls, _, _ in filesets):
        filesets = [_TO_BE_EXPORTED]
    mixed_model = [
        "bolt",
        *(flag for bed, bim, _ in filesets for flag in (f"--bed={bed}", f"--bim={bim}")),
        f"--fam={filesets[0][2]}",
        *([] if n_autosomes is None else [f"--Nautosomes={abs(n_autosomes)}"]),
        f"--phenoFile={prefix + MERGED if names else 'PHENOTYPES'}",
        f"--phenoCol={names[0] if names else 'NAME'}",
        f"--covarFile={prefix}.covar",
        *(f"--qCovarCol={name}" for name in [f"{fit.axis_prefix}{{1:{fit.k}}}", *predictors[fit.k :]]),
        "--lmmInfOnly",
        f"--statsFile={prefix}.bolt",
    ]
    return [*steps, mixed_model]


def _suits_bolt(cohort: Cohort) -> bool:
    """BOLT-LMM takes only a .bed in genome order."""
    fileset = cohort.input.fileset
    steps_back = fileset.variants.select((pl.col("BP").diff() < 0) & (pl.col("CHR") == pl.col("CHR").shift()))
    is_in_order = not (steps_back.to_series().any() or _chromosomes(cohort).is_duplicated().any())
    return is_in_order and not fileset.paths[0].endswith(".pgen")


def _filesets(cohort: Cohort) -> list[Files]:
    paths = cohort.input.fileset.paths
    if cohort.input.hail_keys is not None or any(map(storage.is_url, paths)):
        return [_TO_BE_EXPORTED]
    return [paths[start : start + 3] for start in range(0, len(paths), 3)]


def _chromosomes(cohort: Cohort) -> pl.Series:
    """The names in the files, which the next tool reads whole whatever we filtered."""
    return cohort.input.fileset.variants["CHR"].rle().struct.field("value")


def _has_other_contigs(cohort: Cohort) -> bool:
    return not _chromosomes(cohort).str.contains(_STANDARD).all()


def _n_autosomes(cohort: Cohort) -> int | None:
    """None for the human number, which the tools assume."""
    if cohort.n_autosomes is None:
        numbers = recode(_chromosomes(cohort), None).cast(pl.Int64, strict=False)
        return int(numbers.fill_null(0).to_numpy().max())
    return None if cohort.n_autosomes == 22 else cohort.n_autosomes


def _adjusts_x_for_sex(cohort: Cohort) -> bool:
    """Whether a covariate is sex. PLINK 2 would add it again on X, and then skip X as collinear."""
    if not (cohort.kinds == Chromosome.X).any():
        return False
    sex = cohort.samples["SEX"].to_numpy()
    for values in cohort.covariates.values.T:
        males, females = (np.unique(values[(sex == code) & ~np.isnan(values)]) for code in (1, 2))
        if len(males) == len(females) == 1:
            return True
    return False
