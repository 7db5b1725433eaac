"""The files of an analysis."""

import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from hail_strat.data import fit_file
from hail_strat.data.analysis import Analysis
from hail_strat.data.keywords import input_files
from hail_strat.data.limits import FILES_AT_ONCE
from hail_strat.data.model import Model
from hail_strat.data.saved_fit import SavedFit
from hail_strat.data.settings import Settings
from hail_strat.output import handoff, tables
from hail_strat.output.next_steps import next_commands
from hail_strat.output.text import describe
from plink_adapter import storage
from plink_adapter.outputs import SUMMARY, Outputs
from plink_adapter.writers import GRM_SUFFIXES, p_value_column, write_table

#: What P.summary.json is to the other commands, this is to ``gram``.
GRAM_RECORD = ".grm.json"
#: Other programs read these as bare lists.
_HEADERLESS = (".eigenval", ".snplist")


def open_outputs(settings: Settings, owner: str | None = None) -> Outputs:
    """Entering this checks that the place can be written, and that nothing there would be lost.

    The files are those of ``owner``; by default, of the command.
    """
    command, projection, output = settings.command, settings.projection, settings.output
    has_eigenvalues = settings.fits_axes or projection.model is not None
    has_labels = settings.columns.labels is not None or settings.columns.label_name is not None
    is_written = {
        (*handoff.SUFFIXES, ".samples", ".remove", ".log"): True,
        (".eigenvec",): settings.axes.k != 0,
        (".eigenval", ".axes"): has_eigenvalues,
        (".model",): settings.fits_axes and (command == "aims" or not settings.builds_graph),
        (".groups", ".ancestry"): has_labels or projection.model is not None,
        (fit_file.SUFFIX,): settings.fits_axes and command != "aims",
        (".kin0",): settings.screens
        and (settings.screening.kinship or settings.screening.related_pairs is not None),
        (".components",): settings.builds_graph,
        (".aims", ".snplist"): command == "aims",
        (".accuracy", ".errors"): command == "aims" and has_labels,
        (".html",): not output.no_report,
        (".fst",): has_labels,
        (".loadings",): output.loadings,
        GRM_SUFFIXES: output.grm,
    }
    writes = [suffix for suffixes, flag in is_written.items() if flag for suffix in suffixes]
    return Outputs(
        output.prefix,
        command=owner or command,
        writes=writes,
        inputs=input_files(settings),
        overwrite=output.overwrite,
        other_record=GRAM_RECORD,
    )


def write_files(analysis: Analysis, summary: dict[str, Any], outputs: Outputs) -> dict[str, Any]:
    """Stage every file but a GRM. Returns the ``summary``, with the files and the commands to run next."""
    settings = analysis.settings
    name = storage.redact(storage.normalize(settings.output.prefix))
    pool = ThreadPoolExecutor(min(settings.resources.n_threads, FILES_AT_ONCE))
    try:
        jobs = [pool.submit(job, outputs) for job in _jobs(analysis)]
        summary = summary | {"next": next_commands(analysis)}
        if not settings.output.no_report:
            from hail_strat.output.report.page import render

            with outputs.open(".html") as file:
                file.writelines(render(analysis, summary))
        for job in jobs:
            job.result()
    finally:
        # After Ctrl-C, a file that is being written is not worth waiting for.
        pool.shutdown(wait=sys.exc_info()[0] is not KeyboardInterrupt, cancel_futures=True)
    summary["files"] = [*sorted(outputs.written), f"{name}.log", name + SUMMARY]
    with outputs.open(".log") as file:
        log = "\n".join([*analysis.journal.lines, "", describe(analysis, summary), ""])
        # A file name need not be valid Unicode.
        file.write(log.encode(errors="backslashreplace"))
    outputs.finish(summary)
    return summary


def _jobs(analysis: Analysis) -> Iterator[Callable[[Outputs], None]]:
    """The longest come first."""
    if analysis.associations is not None:
        from hail_strat.output import association_files

        yield from association_files.jobs(analysis)
    if analysis.fit.model is not None:
        yield partial(_write_model, analysis.fit.model)
    yield partial(_write_fit, analysis)
    yield partial(handoff.write_covariates, analysis)
    yield from (partial(_write_table, suffix, table) for suffix, table in _small_tables(analysis))


def _write_model(model: Model, outputs: Outputs) -> None:
    with outputs.open(".model") as file:
        model.save(file)


def _write_fit(analysis: Analysis, outputs: Outputs) -> None:
    if (saved := SavedFit.of(analysis)) is not None:
        with outputs.open(fit_file.SUFFIX) as file:
            fit_file.save_fit(saved, file, storage.normalize(analysis.settings.output.prefix))


def _write_table(suffix: str, table: pl.DataFrame, outputs: Outputs) -> None:
    with outputs.open(suffix) as file:
        write_table(file, table, header=suffix not in _HEADERLESS)


def _small_tables(analysis: Analysis) -> Iterator[tuple[str, pl.DataFrame]]:
    fit, ids = analysis.fit, tables.sample_ids(analysis)
    yield ".samples", tables.statuses(analysis)
    yield ".remove", ids.filter(fit.left_out(analysis.settings.association.keep_related))
    if fit.k:
        yield ".eigenvec", ids.rename({"FID": "#FID"}).hstack(tables.scores(fit))
    if not np.isnan(fit.eigenvalues).all():
        yield ".eigenval", pl.DataFrame({"EIGENVALUE": fit.eigenvalues})
        yield ".axes", tables.axes(fit, p_value_column)
    if analysis.settings.output.loadings and fit.model is not None:
        yield ".loadings", tables.loadings(fit.model)
    if analysis.group_distances is not None:
        yield ".fst", analysis.group_distances
    if fit.graph is not None:
        yield ".components", ids.with_columns(COMPONENT=fit.graph.components + 1)
    if (panel := analysis.panel) is not None:
        yield from ((".aims", panel.table), (".snplist", panel.names.to_frame()))
        if panel.accuracy is not None and panel.errors is not None:
            yield from ((".accuracy", panel.accuracy), (".errors", panel.errors))
    if fit.groups is not None:
        is_listed = fit.groups["GROUP"].is_not_null().to_numpy() | ~fit.roles.fitted
        yield ".groups", ids.hstack(fit.groups).filter(is_listed)
    if fit.ancestry is not None:
        yield ".ancestry", tables.ancestry(analysis)
    if fit.relatives is not None:
        yield ".kin0", tables.related_pairs(analysis)
