"""From what the user gave to a ``Cohort``. Everything that can be checked without a pass is checked here."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from hail_strat.data import limits
from hail_strat.data.cohort import Cohort, Input
from hail_strat.data.model import Model
from hail_strat.data.options import Options, words
from hail_strat.genotypes.source import Genotypes
from hail_strat.genotypes.threads import ThreadEngine
from hail_strat.inputs.array_columns import as_table
from hail_strat.pipeline.planning import plan
from hail_strat.pipeline.tally import Tally
from hail_strat.support import machine, progress
from plink_adapter import chromosomes, storage
from plink_adapter.covariates import Covariates, read_covariates, read_eigenvec
from plink_adapter.errors import InputError
from plink_adapter.fileset import Fileset, Kind, open_filesets
from plink_adapter.lists import read_labels, read_sample_list, read_variant_list
from plink_adapter.phenotypes import Phenotype, fam_phenotype, read_phenotypes


def thread_count(options: Options) -> int:
    return options.threads or machine.n_cores()


def is_hail_object(value: Any) -> bool:
    """Without importing Hail."""
    return type(value).__module__.split(".")[0] == "hail"


@contextlib.contextmanager
def open_cohort(data: Any, command: str, options: Options, kind: Kind | None = None) -> Iterator[Cohort]:
    """``data`` is a MatrixTable, or one or several PLINK prefixes. Temporary data goes on leaving."""
    with ThreadEngine(thread_count(options)) as threads, _open_input(data, options, kind) as source:
        yield _cohort(
            source, threads, command, replace(options, chr_set=options.chr_set or source.n_autosomes)
        )


@contextlib.contextmanager
def reopened(cohort: Cohort, options: Options) -> Iterator[Cohort]:
    """The cohort of a run that has ended, and with it its Spark engine and its copy of a MatrixTable."""
    threads, source = ThreadEngine(thread_count(options)), cohort.input
    with threads, contextlib.ExitStack() as stack:
        if source.hail_keys is not None:
            from hail_strat.inputs.hail.matrix_table import reopen_matrix_table

            source = stack.enter_context(reopen_matrix_table(source.hail_keys, options))
        elif source.engine is not None:
            from hail_strat.genotypes.spark import spark_engine

            source = replace(source, engine=stack.enter_context(spark_engine(options.spark)))
        stored = replace(cohort.stored, engine=source.engine or threads, parts=source.fileset.parts)
        yield replace(cohort, stored=stored)


@contextlib.contextmanager
def _open_input(data: Any, options: Options, kind: Kind | None) -> Iterator[Input]:
    if is_hail_object(data):
        from hail_strat.inputs.hail.matrix_table import open_matrix_table

        with open_matrix_table(data, options) as source:
            yield source
        return
    prefixes = list(data) if isinstance(data, list | tuple) else [data]
    if not all(isinstance(prefix, str | os.PathLike) for prefix in prefixes):
        raise InputError(
            f"The data is a {type(data).__name__}. Give a MatrixTable, a PLINK prefix or a list of prefixes."
        )
    if options.call_field is not None or options.dosage_field is not None:
        raise InputError(
            "--call-field and --dosage-field name entry fields of a MatrixTable. Leave them out for a "
            "fileset."
        )
    fileset = open_filesets(prefixes, kind, lambda count: limits.check_stored_variants(count, options.memory))
    names = [storage.redact(prefix) for prefix in prefixes]
    if options.spark is None and options.engine != "spark":
        yield Input(fileset, names)
        return
    from hail_strat.genotypes.spark import spark_engine

    with spark_engine(options.spark) as engine:
        yield Input(fileset, names, engine)


def _cohort(source: Input, threads: ThreadEngine, command: str, options: Options) -> Cohort:
    fileset = source.fileset
    progress.say(f"Read {fileset.samples.height:,} samples and {fileset.variants.height:,} variants.")
    samples, removed_samples = _apply(_sample_filters(fileset, options), fileset.samples.height, "sample")
    variants, removed_variants = _apply(
        _variant_filters(fileset, options), fileset.variants.height, "variant"
    )
    if len(samples) < 2 and command != "project":
        raise InputError(
            "There is one sample, and axes need at least two. To place it on saved axes, use project."
        )
    phenotypes = [
        Phenotype(p.name, p.values[samples], p.is_binary, p.coding)
        for p in _phenotypes(source, command, options)
    ]
    covariates, labels = _covariates(source, options), _labels(source, options)
    chosen = _rows(fileset.samples, samples)
    existing_axes = _existing_axes(options, chosen)
    stored = Genotypes.of(fileset.parts, threads).select(samples=samples, variants=variants)
    job = plan(
        command,
        options,
        fileset,
        stored,
        existing_axes,
        n_phenotypes=len(phenotypes),
        n_covariates=len(covariates.names),
        n_threads=threads.n_threads,
    )
    spare = limits.spare_bytes(job.needed_bytes(), options.memory)
    stored = replace(stored, engine=source.engine or ThreadEngine(job.n_threads))
    # One reading serves every pass; `project` makes too few to gain from it.
    is_copied = (
        source.engine is None and not stored.is_mapped and stored.n_bytes <= spare and command != "project"
    )
    kinds, reading = chromosomes.classify(fileset.variants["CHR"], options.chr_set)
    return Cohort(
        input=source,
        samples=chosen,
        variants=_rows(fileset.variants, variants),
        stored_samples=samples,
        stored_variants=variants,
        stored=stored,
        is_copied=is_copied,
        kinds=kinds[variants],
        n_autosomes=chromosomes.count_autosomes(fileset.variants["CHR"], options.chr_set),
        chromosome_reading=reading,
        phenotypes=phenotypes,
        covariates=Covariates(covariates.names, covariates.values[samples]),
        labels=None if labels is None else labels.gather(samples),
        existing_axes=existing_axes,
        spare_bytes=spare - stored.n_bytes * is_copied,
        gram_bytes=job.gram_bytes(),
        removed_samples=removed_samples,
        removed_variants=removed_variants,
    )


def _rows(frame: pl.DataFrame, rows: np.ndarray) -> pl.DataFrame:
    return frame if len(rows) == frame.height else frame[rows]


def _existing_axes(options: Options, samples: pl.DataFrame) -> Model | np.ndarray | None:
    if options.eigenvec is not None:
        return read_eigenvec(options.eigenvec, samples)
    if options.model is None or isinstance(options.model, Model):
        return options.model
    if not isinstance(options.model, str | os.PathLike):
        raise InputError(f"model= is a {type(options.model).__name__}. Give a P.model, or a result of pca.")
    return Model.load(options.model)


def _sample_filters(fileset: Fileset, options: Options) -> Iterator[tuple[str, np.ndarray]]:
    if options.keep is not None:
        yield "--keep", read_sample_list(options.keep, fileset.samples)
    if options.remove is not None:
        yield "--remove", ~read_sample_list(options.remove, fileset.samples, must_match=False)


def _variant_filters(fileset: Fileset, options: Options) -> Iterator[tuple[str, np.ndarray]]:
    variants = fileset.variants
    # A negative position is PLINK's mark for a variant to leave out.
    yield "a negative position", variants["BP"].to_numpy() >= 0
    if (wanted := words(options.chr)) is not None:
        yield "--chr", chromosomes.select(variants["CHR"], ",".join(wanted), options.chr_set)
    if options.extract is not None:
        yield "--extract", read_variant_list(options.extract, variants)
    if options.exclude is not None:
        yield "--exclude", ~read_variant_list(options.exclude, variants, must_match=False)


def _apply(
    filters: Iterator[tuple[str, np.ndarray]], count: int, noun: str
) -> tuple[np.ndarray, dict[str, int]]:
    tally = Tally(np.ones(count, bool))
    for reason, passes in filters:
        tally.keep(passes, reason)
    tally.require_some(f"No {noun} is left")
    return np.flatnonzero(tally.kept), tally.removed


def _phenotypes(source: Input, command: str, options: Options) -> list[Phenotype]:
    samples, zero_one = source.fileset.samples, bool(options.zero_one)
    if source.phenotypes is not None:
        return source.phenotypes
    if options.pheno is not None:
        table = as_table(options.pheno, samples, "phenotype", "PHENO")
        return read_phenotypes(table, samples, names=words(options.pheno_name), zero_one=zero_one)
    if options.pheno_name is not None:
        raise InputError("--pheno-name chooses columns of --pheno, which is not given. Add --pheno FILE.")
    try:
        phenotype = fam_phenotype(samples, zero_one=zero_one)
    except InputError:
        # Only the test needs the column; elsewhere it may as well hold population names.
        if command == "eigenstrat":
            raise
        return []
    return [] if phenotype is None else [phenotype]


def _covariates(source: Input, options: Options) -> Covariates:
    samples = source.fileset.samples
    if source.covariates is not None:
        return source.covariates
    if options.covar is not None:
        table = as_table(options.covar, samples, "covariates", "COVAR")
        return read_covariates(table, samples, names=words(options.covar_name))
    if options.covar_name is not None:
        raise InputError("--covar-name chooses columns of --covar, which is not given. Add --covar FILE.")
    return Covariates([], np.empty((samples.height, 0)))


def _labels(source: Input, options: Options) -> pl.Series | None:
    if source.labels is not None:
        return source.labels
    if options.labels is not None:
        table = as_table(options.labels, source.fileset.samples, "labels", "LABEL")
        return read_labels(table, source.fileset.samples, name=options.label_name)
    if options.label_name is not None:
        raise InputError("--label-name chooses a column of --labels, which is not given. Add --labels FILE.")
    return None
