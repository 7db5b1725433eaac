"""A MatrixTable as the input of a run."""

import contextlib
from collections.abc import Iterator
from dataclasses import fields
from typing import Any

import hail as hl
import polars as pl

from hail_strat.data.cohort import Input
from hail_strat.data.options import Options
from hail_strat.genotypes.threads import ThreadEngine
from hail_strat.inputs.hail import keys
from hail_strat.inputs.hail.columns import as_series, expressions_of
from hail_strat.inputs.hail.export import Export
from hail_strat.inputs.hail.session import chosen_engine, temporary_folder
from hail_strat.pipeline.opening import is_hail_object, thread_count
from hail_strat.support import progress
from hail_strat.support.option_rules import did_you_mean
from plink_adapter.covariates import as_covariates
from plink_adapter.errors import InputError
from plink_adapter.fileset import Fileset
from plink_adapter.phenotypes import as_phenotype
from plink_adapter.values import Column, as_categories

_TAKE_EXPRESSIONS = ("pheno", "covar", "labels", "call_field", "dosage_field")


@contextlib.contextmanager
def open_matrix_table(mt: Any, options: Options) -> Iterator[Input]:
    """Evaluate ``mt`` once, into temporary files that are removed on leaving."""
    check_matrix_table(mt)
    _check_plain_options(options)
    call_field = entry_field(mt, "GT" if options.call_field is None else options.call_field, "call_field")
    dosage_field = (
        None if options.dosage_field is None else entry_field(mt, options.dosage_field, "dosage_field")
    )
    groups = {
        "key": dict(mt.col_key),
        "sample": keys.sample_expressions(mt),
        "phenotype": expressions_of(mt, options.pheno, options.pheno_name, "phenotype"),
        "covariate": expressions_of(mt, options.covar, options.covar_name, "covariate"),
        "label": expressions_of(mt, options.labels, options.label_name, "label"),
    }
    columns = {f"{group}.{name}": e for group, named in groups.items() for name, e in (named or {}).items()}

    with chosen_engine(options) as engine, temporary_folder() as folder:
        progress.say("Reading the MatrixTable.")
        export = Export.of(mt, folder, columns, call_field, dosage_field)
        values, rows = export.columns(), export.variants()

        def evaluated(group: str) -> dict[str, list[Any]]:
            return {name: values[f"{group}.{name}"] for name in groups[group] or ()}

        def series(group: str) -> list[pl.Series]:
            return [
                as_series(name, v, columns[f"{group}.{name}"].dtype) for name, v in evaluated(group).items()
            ]

        samples = keys.sample_frame(evaluated("sample"), evaluated("key"))
        if not samples.height or not rows.height:
            raise InputError(
                f"The MatrixTable has {samples.height:,} columns and {rows.height:,} rows. Check its filters."
            )
        variants = keys.variant_frame(rows, mt.locus.dtype)
        _report_multiallelic(variants["BIALLELIC"])
        phenotypes = [_phenotype(column, options) for column in series("phenotype")]
        covariates = as_covariates(pl.DataFrame(series("covariate") or pl.DataFrame(height=samples.height)))
        labels = [_labels(column) for column in series("label")[:1]]
        parts = export.readers(samples.height, engine or ThreadEngine(thread_count(options)))
        yield Input(
            Fileset(samples, variants, parts, ()),
            ["a MatrixTable"],
            engine,
            phenotypes=None if groups["phenotype"] is None else phenotypes,
            covariates=None if groups["covariate"] is None else covariates,
            labels=next(iter(labels), None),
            hail_keys=keys.Keys(mt, call_field, dosage_field, evaluated("key"), rows),
            n_autosomes=keys.count_autosomes(mt.locus.dtype),
        )


@contextlib.contextmanager
def reopen_matrix_table(before: keys.Keys, given: Options) -> Iterator[Input]:
    """Evaluate the genotypes of an earlier run again."""
    options = Options(
        call_field=before.call_field,
        dosage_field=before.dosage_field,
        engine=given.engine,
        spark=given.spark,
        threads=given.threads,
    )
    with open_matrix_table(before.source, options) as source:
        if not source.hail_keys.rows.equals(before.rows) or source.hail_keys.columns != before.columns:
            raise InputError(
                "The MatrixTable of this result has changed on disk since. Run the analysis again."
            )
        yield source


def check_matrix_table(mt: Any) -> None:
    if not isinstance(mt, hl.MatrixTable):
        raise InputError(
            f"Expected a MatrixTable, not a {type(mt).__name__}. Give mt itself; call_field= chooses its "
            "calls."
        )
    keys.check_keys(mt)


def entry_field(mt: Any, given: Any, option: str) -> str:
    """The name of the field of calls or dosages, which may be given as the field itself."""
    types = (hl.tcall,) if option == "call_field" else (hl.tfloat64, hl.tfloat32, hl.tint32, hl.tint64)
    suitable = [name for name, dtype in mt.entry.dtype.items() if dtype in types]
    for name in suitable:
        if given is mt[name] or (isinstance(given, str) and given == name):
            return str(name)
    shown, hint = (repr(given), did_you_mean(given, suitable)) if isinstance(given, str) else ("that", "")
    raise InputError(
        f"The MatrixTable has no entry field {shown} of {option.partition('_')[0]}s.{hint} Give {option}= "
        + (f"one of {', '.join(suitable)}, or " if suitable else "")
        + "the name of one that you add with annotate_entries."
    )


def _check_plain_options(options: Options) -> None:
    for name in (declared.name for declared in fields(options)):
        if name not in _TAKE_EXPRESSIONS and is_hail_object(getattr(options, name)):
            raise InputError(
                f"{name}= takes a file, a DataFrame or a list of IDs, not a Hail object. Collect the IDs, "
                "as in ht.s.collect()."
            )


def _report_multiallelic(is_biallelic: pl.Series) -> None:
    if not is_biallelic.any():
        raise InputError(
            "Every row of the MatrixTable has several ALT alleles. Split them with hl.split_multi_hts."
        )
    if count := (~is_biallelic).sum():
        progress.warn(
            f"{count:,} rows have several ALT alleles and are left out. To use them, run hl.split_multi_hts."
        )


def _phenotype(values: pl.Series, options: Options) -> Any:
    if not values.count():
        raise InputError(
            f"The phenotype {values.name} is missing for every sample. Check the join that made it."
        )
    return as_phenotype(values.name, values, zero_one=bool(options.zero_one))


def _labels(values: pl.Series) -> pl.Series:
    labels = as_categories(Column(values.name, values))
    if not labels.count():
        raise InputError(f"The label {values.name} is missing for every sample. Check the join that made it.")
    return labels
