"""The public functions. Each takes a MatrixTable, a PLINK prefix or a list of prefixes."""

import contextlib
from dataclasses import replace
from typing import Any

import numpy as np

from hail_strat.data import limits
from hail_strat.data.options import Options
from hail_strat.output.files import check_association_files, open_outputs, write_result
from hail_strat.pipeline import gram as gram_workflow
from hail_strat.pipeline.commands import COMMANDS
from hail_strat.pipeline.opening import open_cohort
from hail_strat.result import Result
from hail_strat.support import progress
from hail_strat.support.version import __version__
from plink_adapter.errors import InputError
from plink_adapter.fileset import Kind
from plink_adapter.outputs import Outputs
from plink_adapter.writers import GRM_SUFFIXES, write_grm

#: Hail's names for two of PLINK's flags.
_ALIASES = {"phenotype": "pheno", "covariates": "covar"}


def pca(data: Any, **options: Any) -> Result:
    """Principal axes of ancestry, with outliers, Tracy-Widom statistics and a model for `project`.

    Parameters
    ----------
    data : MatrixTable, PLINK prefix, or list of prefixes
    **options
        The command's flags as keywords, such as ``k=10``, ``preset="paper"`` or ``out="study"``.
    """
    return run("pca", data, options)


def eigenstrat(data: Any, phenotype: Any = None, covariates: Any = None, **options: Any) -> Result:
    """`pca`, then a test of every variant with the axes regressed out (Price et al. 2006).

    Each variant is tested on exactly the samples that have a call, the phenotype and all covariates.

    Parameters
    ----------
    data : MatrixTable, PLINK prefix, or list of prefixes
    phenotype, covariates
        A file or DataFrame with sample IDs; for a MatrixTable also column expressions or field names; for a
        fileset also Series indexed by IID, or arrays in the order of the .fam.
        Without a phenotype: the .fam column, or what ``hl.import_plink`` made of it.
    **options
        As for `pca`.
    """
    return run("eigenstrat", data, {"phenotype": phenotype, "covariates": covariates, **options})


def project(data: Any, model: Any = None, **options: Any) -> Result:
    """Place samples on saved axes or a saved panel, by least squares corrected for shrinkage.

    Parameters
    ----------
    data : MatrixTable, PLINK prefix, or list of prefixes
    model : path of a P.model, or the result that it would be written from
    """
    return run("project", data, {"model": model, **options})


def laplacian(data: Any, **options: Any) -> Result:
    """Laplacian eigenfunctions of the graph of similar samples (Zhang 2010). Arguments as for `pca`."""
    return run("laplacian", data, options)


def aims(data: Any, size: int | None = None, **options: Any) -> Result:
    """A panel of ``size`` ancestry-informative markers, chosen without labels. Arguments as for `pca`."""
    return run("aims", data, {"size": size, **options})


def gram(data: Any, **options: Any) -> Any:
    """The normalised Gram matrix X'X / 2M, in input order: a BlockMatrix for a MatrixTable, else an array.

    By default it is of every polymorphic autosomal variant and every sample that has a call, as with
    ``preset="paper"``. With ``out="P"`` it is also written as GCTA's P.grm.bin, P.grm.N.bin and P.grm.id.
    """
    settings = Options.of("gram", _normalized(options))
    with contextlib.ExitStack() as stack:
        if settings.out is not None:
            outputs = stack.enter_context(
                Outputs(
                    settings.out,
                    command="gram",
                    writes=GRM_SUFFIXES,
                    inputs=settings.input_files,
                    overwrite=settings.overwrite,
                    record=".grm.json",
                )
            )
        cohort = stack.enter_context(open_cohort(data, "gram", settings))
        if cohort.input.hail_keys is None:
            limits.spare_bytes(8 * cohort.n_samples**2 + 512 * limits.MB, settings.memory)
        matrix = gram_workflow.screened_matrix(cohort, settings)
        if cohort.input.hail_keys is None:
            whole = matrix.gram()
        else:
            from hail_strat.output.hail.block_matrix import gram_block_matrix

            whole = gram_block_matrix(matrix)
        if settings.out is not None:
            bands = (
                gram_workflow.lower_bands(matrix) if cohort.input.hail_keys else gram_workflow.bands_of(whole)
            )
            write_grm(outputs, cohort.samples[matrix.samples], bands, matrix.n_used)
        for part in cohort.input.fileset.parts:
            part.check_unchanged()
        return whole


def run(command: str, data: Any, given: dict[str, Any], kind: Kind | None = None) -> Result:
    """What every function and command does. With ``out``, the place is checked before the work."""
    options = Options.of(command, _normalized(given))
    with contextlib.ExitStack() as stack:
        journal = stack.enter_context(progress.journal())
        progress.say(f"hail-strat {__version__} {command}")
        outputs = (
            None if options.out is None else stack.enter_context(open_outputs(options.out, command, options))
        )
        cohort = stack.enter_context(open_cohort(data, command, options, kind))
        if outputs is not None and command == "eigenstrat":
            check_association_files(outputs, cohort)
        result = replace(COMMANDS[command](cohort, options), journal=journal)
        if outputs is not None:
            result.summary.update(write_result(result, outputs, options.out, report=not options.no_report))
        for part in cohort.input.fileset.parts:
            part.check_unchanged()
        return result


def _normalized(given: dict[str, Any]) -> dict[str, Any]:
    given = {name: value.item() if isinstance(value, np.generic) else value for name, value in given.items()}
    for alias, name in _ALIASES.items():
        value = given.pop(alias, None)
        if value is not None and given.get(name) is not None:
            raise InputError(
                f"{alias}= and {name}= are the same option. Give one, and choose columns with {name}_name=."
            )
        if value is not None:
            given[name] = value
    if isinstance(fitted := given.get("model"), Result):
        if fitted.fit.model is None:
            raise InputError(
                f"This result of {fitted.command} holds no model. Give one of pca, eigenstrat or aims."
            )
        given["model"] = fitted.fit.model
    return given
