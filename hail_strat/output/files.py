"""The files of a result."""

import re
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from hail_strat.data.cohort import Cohort
from hail_strat.data.limits import FILES_AT_ONCE
from hail_strat.data.options import Options
from hail_strat.output.handoff import HEADERLESS, MERGED, covariate_tables, next_commands
from hail_strat.output.text import describe
from hail_strat.pipeline.gram import fitted_matrix, lower_bands
from hail_strat.pipeline.opening import thread_count
from hail_strat.result import Result
from plink_adapter import storage
from plink_adapter.outputs import Outputs
from plink_adapter.writers import GRM_SUFFIXES, p_value_column, write_grm, write_table

_ALWAYS = (".eigenvec", ".covar", HEADERLESS, MERGED, ".samples", ".remove", ".log")


def open_outputs(prefix: storage.Location, command: str, options: Options) -> Outputs:
    """Entering this checks that the place can be written, and that no input would be overwritten."""
    is_fitting = options.model is None and options.eigenvec is None
    # Those that can be foreseen; any other is checked when it is written.
    is_written = dict.fromkeys(_ALWAYS, True) | {
        ".model": is_fitting and command != "laplacian",
        ".groups": options.labels is not None or options.model is not None,
        ".kin0": options.kinship and options.related_pairs is None and command != "project",
        ".html": not options.no_report,
        ".aims": command == "aims",
        ".snplist": command == "aims",
        ".accuracy": command == "aims",
        ".errors": command == "aims",
        ".eigenval": options.eigenvec is None,
        ".axes": options.eigenvec is None,
        ".components": command == "laplacian" or options.axes == "laplacian",
        **dict.fromkeys(GRM_SUFFIXES, options.grm),
    }
    writes = [suffix for suffix, flag in is_written.items() if flag]
    return Outputs(
        prefix, command=command, writes=writes, inputs=options.input_files, overwrite=options.overwrite
    )


def check_association_files(outputs: Outputs, cohort: Cohort) -> None:
    """Their names follow from the phenotypes, so they are known only once those are read."""
    outputs.expect(association_suffixes([phenotype.name for phenotype in cohort.phenotypes]))


def association_suffixes(names: list[str]) -> list[str]:
    if len(names) == 1:
        return [".assoc"]
    safe = [re.sub(r"[^\w.+-]", "_", name)[:100] for name in names]
    # Some file systems ignore letter case.
    folded = [name.casefold() for name in safe]
    return [
        f".{name}{f'_{i + 1}' if folded.count(folded[i]) > 1 else ''}.assoc" for i, name in enumerate(safe)
    ]


def write_result(
    result: Result, outputs: Outputs, prefix: storage.Location, *, report: bool
) -> dict[str, Any]:
    """Stage every file, and return the summary as written: with the files and the commands to run next."""

    def table(suffix: str, make: Callable[[], pl.DataFrame], **style: Any) -> None:
        with outputs.open(suffix) as file:
            write_table(file, make(), **style)

    def binary(suffix: str, write: Callable[[Any], Any]) -> None:
        with outputs.open(suffix) as file:
            write(file)

    def text(suffix: str, content: str) -> None:
        # A file name need not be valid Unicode.
        binary(suffix, lambda file: file.write(content.encode(errors="backslashreplace")))

    jobs: list[Callable[[], None]] = []
    if result.associations is not None:
        suffixes = association_suffixes([tested.name for tested in result.associations.phenotypes])
        jobs += [
            partial(table, s, partial(result.associations.table, i, p_value_column))
            for i, s in enumerate(suffixes)
        ]
    if result.fit.model is not None:
        jobs.append(partial(binary, ".model", result.fit.model.save))
    jobs += [partial(table, suffix, frame.clone, **style) for suffix, frame, style in _small_tables(result)]

    name = storage.redact(storage.normalize(prefix))
    summary = result.summary | {"next": next_commands(result, name), "files": []}
    pool = ThreadPoolExecutor(min(thread_count(result.options), FILES_AT_ONCE))
    try:
        done = [pool.submit(job) for job in jobs]
        if report:
            from hail_strat.output.report.page import render

            text(".html", render(result, summary))
        for job in done:
            job.result()
    finally:
        # After Ctrl-C, a file that is being written is not worth waiting for.
        pool.shutdown(wait=sys.exc_info()[0] is not KeyboardInterrupt, cancel_futures=True)
    if result.options.grm and result.fit.model is not None:
        matrix = fitted_matrix(result.cohort, result.fit)
        write_grm(outputs, result.cohort.samples[matrix.samples], lower_bands(matrix), matrix.n_used)

    summary["files"] = [*sorted(outputs.written), f"{name}.log", f"{name}.summary.json"]
    text(".log", "\n".join([*result.journal.lines, "", describe(summary), ""]))
    outputs.finish(summary)
    return summary


def _small_tables(result: Result) -> list[tuple[str, pl.DataFrame, dict[str, Any]]]:
    fit, ids = result.fit, result.cohort.samples.select("FID", "IID")
    tables: list[tuple[str, pl.DataFrame, dict[str, Any]]] = [
        (".eigenvec", ids.rename({"FID": "#FID"}).hstack(result.score_columns()), {}),
        *covariate_tables(result),
        (".samples", result.status_frame(), {}),
        (".remove", ids.filter(fit.left_out(result.options.keep_related)), {}),
    ]
    if not np.isnan(fit.eigenvalues).all():
        tables.append((".eigenval", pl.DataFrame({"EIGENVALUE": fit.eigenvalues}), {"header": False}))
        tables.append(
            (".axes", result.axis_frame().with_columns(p_value_column("P", result.tracy_widom_log_p)), {})
        )
    if fit.components is not None:
        tables.append((".components", ids.with_columns(COMPONENT=fit.components + 1), {}))
    if (panel := result.panel) is not None:
        tables += [(".aims", panel.table, {}), (".snplist", panel.names.to_frame(), {"header": False})]
        if panel.accuracy is not None and panel.errors is not None:
            tables += [(".accuracy", panel.accuracy, {}), (".errors", panel.errors, {})]
    if fit.groups is not None:
        tables.append((".groups", ids.hstack(fit.groups).filter(~fit.roles.fitted), {}))
    if (relatives := fit.relatives) is not None:
        first, second = (ids[relatives.pairs[:, side]] for side in (0, 1))
        pairs = first.rename({"FID": "#FID1", "IID": "IID1"}).hstack(
            second.rename({"FID": "FID2", "IID": "IID2"})
        )
        tables.append(
            (
                ".kin0",
                pairs.with_columns(NSNP=relatives.n_variants, IBS0=relatives.ibs0, KINSHIP=relatives.kinship),
                {},
            )
        )
    return tables
