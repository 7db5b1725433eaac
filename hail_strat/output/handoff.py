"""What other GWAS tools need of a result: its covariates and phenotypes, and the commands to run."""

import os
import shlex
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from hail_strat.data.analysis import Analysis
from hail_strat.data.cohort import Cohort
from hail_strat.data.fit import Status
from hail_strat.output import tables
from plink_adapter import storage
from plink_adapter.chromosomes import Chromosome, recode
from plink_adapter.covariates import safe_names

Command = list[str]
#: The path of each file of a fileset, by its format.
Files = dict[str, str]

MERGED, HEADERLESS = ".covar.merged", ".covar.noheader"
#: The chromosome names that PLINK knows without ``--allow-extra-chr``.
_STANDARD = r"(?i)^(chr)?(\d{1,2}|X|Y|XY|MT?|PAR[12])$"
_KINDS = {"bed": ("bed", "bim", "fam"), "pgen": ("pgen", "pvar", "psam")}
_TO_BE_EXPORTED = "GENOTYPES"


def column_names(analysis: Analysis) -> tuple[list[str], list[str]]:
    """Of the phenotypes, and of the axes and covariates: all distinct, and safe in any tool's flags."""
    axes, cohort = analysis.fit.axis_names, analysis.cohort
    names = safe_names([*axes, *cohort.covariates.names, *(p.name for p in cohort.phenotypes)])
    n_predictors = len(axes) + len(cohort.covariates.names)
    return names[n_predictors:], names[:n_predictors]


def covariate_tables(analysis: Analysis) -> Iterator[tuple[str, pl.DataFrame, dict[str, Any]]]:
    """P.covar, the same without a header, and the same after the phenotypes; each with its style."""
    fit, cohort = analysis.fit, analysis.cohort
    phenotype_names, names = column_names(analysis)
    usable = np.where(fit.roles.having(Status.OUTLIER, Status.LOW_CALL_RATE), np.nan, 1.0)
    # PLINK 2 refuses unit-length axes beside a covariate such as age.
    axes = tables.scores(fit, usable[:, None] * np.sqrt(fit.n_fitted))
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


def next_commands(analysis: Analysis, prefix: str) -> list[str]:
    """What to run next, quoted for a shell. Words in capitals stand for what the user must supply."""
    if analysis.command == "aims":
        return [f"hail-strat project --bfile NEW --model {shlex.quote(f'{prefix}.model')} --out placed"]
    chains = [_bolt(analysis, prefix)] if analysis.fit.is_family_cohort else _plink2(analysis, prefix)
    return [" && ".join(map(shlex.join, chain)) for chain in chains]


def _plink2(analysis: Analysis, prefix: str) -> Iterator[list[Command]]:
    """A test of each fileset. Our copy of the phenotypes is used, since PLINK may misread the user's."""
    cohort, flags = analysis.cohort, _plink2_test(analysis, prefix)
    filesets = _filesets(cohort)
    for number, files in enumerate(filesets, 1):
        out = f"{prefix}.plink2.{number}" if len(filesets) > 1 else f"{prefix}.plink2"
        steps: list[Command] = []
        if len(filesets) == 1 and _is_interleaved(cohort):
            # PLINK 2 refuses that.
            files = _convert(cohort, files, "pgen", f"{prefix}.sorted", steps)
        yield [*steps, [*_reading(cohort, files), *flags, "--out", out]]


def _plink2_test(analysis: Analysis, prefix: str) -> Command:
    cohort, (names, _) = analysis.cohort, column_names(analysis)
    flags = ["--pheno", "PHENOTYPES"]
    if names:
        chosen = names if len(names) <= 3 else [f"{names[0]}-{names[-1]}"]
        flags = ["--pheno", prefix + MERGED, "--pheno-name", *chosen]
    if any(phenotype.is_binary or np.nanmax(phenotype.values) == 2 for phenotype in cohort.phenotypes):
        flags.append("--1")
    has_predictors = analysis.fit.k or cohort.covariates.names
    if has_predictors:
        flags += ["--covar", f"{prefix}.covar"]
    if cohort.covariates.names:
        flags.append("--covar-variance-standardize")
    if analysis.fit.left_out(analysis.settings.association.keep_related).any():
        flags += ["--remove", f"{prefix}.remove"]
    flags += ["--glm", "hide-covar" if has_predictors else "allow-no-covars"]
    return [*flags, "no-x-sex"] if _adjusts_x_for_sex(cohort) else flags


def _reading(cohort: Cohort, files: Files) -> Command:
    """The start of a plink2 command that reads these files."""
    command = ["plink2", *(word for kind, path in files.items() for word in (f"--{kind}", path))]
    stem = os.path.splitext(command[2])[0]
    for kind, flag in (("bed", "--bfile"), ("pgen", "--pfile")):
        if files == _fileset_at(stem, kind):
            command = ["plink2", flag, stem]
    if not cohort.stored_variants.chromosome_names.str.contains(_STANDARD).all():
        command.append("--allow-extra-chr")
    n_autosomes = _n_autosomes(cohort)
    return command if n_autosomes is None else [*command, "--chr-set", str(n_autosomes)]


def _fileset_at(stem: str, kind: str) -> Files:
    return {extension: f"{stem}.{extension}" for extension in _KINDS[kind]}


def _convert(cohort: Cohort, files: Files, kind: str, stem: str, steps: list[Command]) -> Files:
    """Add the step that copies a fileset to ``stem``. PLINK 2 can sort only what it writes as a .pgen."""
    making = ["--make-pgen", "--sort-vars"] if kind == "pgen" else ["--make-bed"]
    steps.append([*_reading(cohort, files), *making, "--out", stem])
    return _fileset_at(stem, kind)


def _bolt(analysis: Analysis, prefix: str) -> list[Command]:
    """BOLT-LMM takes only a .bed in genome order."""
    cohort, fit, (names, predictors) = analysis.cohort, analysis.fit, column_names(analysis)
    filesets, n_autosomes = _filesets(cohort), _n_autosomes(cohort)
    steps: list[Command] = []
    if len(filesets) == 1 and not ("bed" in filesets[0] and _is_in_genome_order(cohort)):
        in_order = _convert(cohort, filesets[0], "pgen", f"{prefix}.sorted", steps)
        filesets = [_convert(cohort, in_order, "bed", f"{prefix}.sorted", steps)]
    elif not all("bed" in files for files in filesets):
        filesets = [_fileset_at(_TO_BE_EXPORTED, "bed")]
    axes = [f"{fit.axis_prefix}{{1:{fit.k}}}"] if fit.k else []
    mixed_model = [
        "bolt",
        *(f"--{kind}={files[kind]}" for files in filesets for kind in ("bed", "bim")),
        f"--fam={filesets[0]['fam']}",
        *([] if n_autosomes is None else [f"--Nautosomes={abs(n_autosomes)}"]),
        f"--phenoFile={prefix + MERGED if names else 'PHENOTYPES'}",
        f"--phenoCol={names[0] if names else 'NAME'}",
        *([f"--covarFile={prefix}.covar"] if predictors else []),
        *(f"--qCovarCol={name}" for name in [*axes, *predictors[fit.k :]]),
        "--lmmInfOnly",
        f"--statsFile={prefix}.bolt",
    ]
    return [*steps, mixed_model]


def _filesets(cohort: Cohort) -> list[Files]:
    """The next tool reads them whole, whatever we filtered; and only if they are local."""
    filesets = cohort.source.files
    is_local = bool(filesets) and not any(
        storage.is_url(path) for files in filesets for path in files.values()
    )
    return filesets if is_local else [_fileset_at(_TO_BE_EXPORTED, "bed")]


def _is_interleaved(cohort: Cohort) -> bool:
    """Names are numbered in the order of their first use, so a step back returns to one."""
    index = cohort.stored_variants.chromosome_index
    return bool((index[1:] < index[:-1]).any())


def _is_in_genome_order(cohort: Cohort) -> bool:
    last = (-1, 0)
    for span, chunk in cohort.stored_variants.chunks(["BP"]):
        index = np.append(last[0], cohort.stored_variants.chromosome_index[span])
        position = np.append(last[1], chunk["BP"])
        if ((np.diff(index) == 0) & (np.diff(position) < 0)).any():
            return False
        last = int(index[-1]), int(position[-1])
    return not _is_interleaved(cohort)


def _n_autosomes(cohort: Cohort) -> int | None:
    """None for the human number, which the tools assume."""
    if cohort.genome.n_autosomes is None:
        numbers = recode(cohort.stored_variants.chromosome_names, None).cast(pl.Int64, strict=False)
        return int(numbers.fill_null(0).to_numpy().max())
    return None if cohort.genome.n_autosomes == 22 else cohort.genome.n_autosomes


def _adjusts_x_for_sex(cohort: Cohort) -> bool:
    """Whether a covariate is sex. PLINK 2 would add it again on X, and then skip X as collinear."""
    if Chromosome.X not in cohort.genome.contig_kinds:
        return False
    sex = cohort.samples["SEX"].to_numpy()
    for values in cohort.covariates.values.T:
        males, females = (np.unique(values[(sex == code) & ~np.isnan(values)]) for code in (1, 2))
        if len(males) == len(females) == 1:
            return True
    return False
