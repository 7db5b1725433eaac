"""A MatrixTable as the input of a run."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import hail as hl
import polars as pl

from hail_strat.data.keywords import values_of
from hail_strat.data.settings import ColumnSettings, EntrySettings, ResourceSettings, Settings
from hail_strat.data.source import Readers
from hail_strat.genotypes.threads import ThreadEngine
from hail_strat.inputs.hail import keys
from hail_strat.inputs.hail.columns import as_series, expressions_of
from hail_strat.inputs.hail.export import Export, has_rsid
from hail_strat.inputs.hail.session import chosen_engine, temporary_folder
from hail_strat.inputs.interface import Input, OwnColumns
from hail_strat.support import progress
from hail_strat.support.option_rules import did_you_mean, words
from plink_adapter.errors import InputError
from plink_adapter.variant_table import VariantTable

_TAKE_EXPRESSIONS = ("pheno", "covar", "labels", "call_field", "dosage_field")


@dataclass(frozen=True, eq=False)
class MatrixTableSource:
    """The keys that turn results back into Tables. A pickle keeps them, but not the MatrixTable."""

    matrix_table: Any
    entries: EntrySettings
    #: The values of each field of the column key, and `Export.variants`, of all that is stored.
    columns: dict[str, list[Any]]
    rows: pl.DataFrame
    #: The type of the locus and of each field of the column key, as ``hl.dtype`` reads it.
    key_types: dict[str, str]
    has_rsid: bool
    view = "hail"

    @property
    def names(self) -> list[str]:
        return ["a MatrixTable"]

    @property
    def files(self) -> list[dict[str, str]]:
        return []

    @property
    def reading(self) -> dict[str, Any]:
        return {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"matrix_table": None}

    @contextlib.contextmanager
    def reopen(self, resources: ResourceSettings) -> Iterator[Readers]:
        if self.matrix_table is None:
            raise InputError(
                "This result was pickled, and so has lost its MatrixTable. Run the analysis again."
            )
        with _exported(self.matrix_table, self.entries, ColumnSettings(), resources) as (source, opened):
            if not source.rows.equals(self.rows) or source.columns != self.columns:
                raise InputError(
                    "The MatrixTable of this result has other rows or columns than it had. Run the analysis "
                    "again."
                )
            yield opened.readers

    def key_type(self, name: str) -> Any:
        return hl.dtype(self.key_types[name])

    def or_given(self, mt: Any) -> "MatrixTableSource":
        """After pickling, ``mt`` stands in for the MatrixTable that was analysed."""
        return replace(self, matrix_table=mt) if self.matrix_table is None else self


@contextlib.contextmanager
def open_matrix_table(mt: Any, settings: Settings) -> Iterator[Input]:
    check_matrix_table(mt)
    for option, value in values_of(settings):
        is_hail_object = isinstance(value, hl.expr.Expression | hl.Table | hl.MatrixTable)
        if is_hail_object and option.name not in _TAKE_EXPRESSIONS:
            raise InputError(
                f"{option.name}= takes a file, a DataFrame or a list of IDs, not a Hail object. Collect the "
                "IDs, as in ht.s.collect()."
            )
    call_field, dosage_field = settings.entries.call_field, settings.entries.dosage_field
    entries = EntrySettings(
        entry_field(mt, "GT" if call_field is None else call_field, "call_field"),
        None if dosage_field is None else entry_field(mt, dosage_field, "dosage_field"),
    )
    with _exported(mt, entries, settings.columns, settings.resources) as (_, opened):
        yield opened


@contextlib.contextmanager
def _exported(
    mt: Any, entries: EntrySettings, columns: ColumnSettings, resources: ResourceSettings
) -> Iterator[tuple[MatrixTableSource, Input]]:
    """Evaluate ``mt`` once, into temporary files that are removed on leaving."""
    groups = {
        "key": dict(mt.col_key),
        "sample": keys.sample_expressions(mt),
        "phenotype": expressions_of(mt, columns.pheno, columns.pheno_name, "phenotype"),
        "covariate": expressions_of(mt, columns.covar, _covariate_names(columns), "covariate"),
        "label": expressions_of(mt, columns.labels, columns.label_name, "label"),
    }
    expressions = {
        f"{group}.{name}": e for group, named in groups.items() for name, e in (named or {}).items()
    }

    with chosen_engine(resources) as cluster, temporary_folder() as folder:
        progress.say("Reading the MatrixTable.")
        export = Export.of(mt, folder, expressions, entries.call_field or "GT", entries.dosage_field)
        values, rows = export.columns(), export.variants()

        def evaluated(group: str) -> dict[str, list[Any]]:
            return {name: values[f"{group}.{name}"] for name in groups[group] or ()}

        def series(group: str) -> list[pl.Series] | None:
            if (named := groups[group]) is None:
                return None
            return [as_series(name, each, named[name].dtype) for name, each in evaluated(group).items()]

        samples = keys.sample_frame(evaluated("sample"), evaluated("key"))
        if not samples.height or not rows.height:
            raise InputError(
                f"The MatrixTable has {samples.height:,} columns and {rows.height:,} rows. Check its filters."
            )
        variants = keys.variant_frame(rows, mt.locus.dtype)
        _report_multiallelic(variants["BIALLELIC"])
        own = OwnColumns(series("phenotype"), series("covariate"), series("label"))
        with ThreadEngine(resources.n_threads) as threads:
            readers = Readers(export.readers(samples.height, cluster or threads), cluster)
        key_types = {name: str(mt[name].dtype) for name in ("locus", *mt.col_key)}
        source = MatrixTableSource(mt, entries, evaluated("key"), rows, key_types, has_rsid(mt))
        n_autosomes = keys.count_autosomes(mt.locus.dtype)
        yield source, Input(source, samples, VariantTable([variants]), readers, own, n_autosomes)


def _covariate_names(columns: ColumnSettings) -> list[str] | None:
    """As in a table, ``cat_covar`` adds to the columns that ``covar_name`` chooses."""
    if columns.covar_name is None and columns.covar is not None:
        return None
    return (
        list(dict.fromkeys([*(words(columns.covar_name) or ()), *(words(columns.cat_covar) or ())])) or None
    )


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


def _report_multiallelic(is_biallelic: pl.Series) -> None:
    if not is_biallelic.any():
        raise InputError(
            "Every row of the MatrixTable has several ALT alleles. Split them with hl.split_multi_hts."
        )
    if count := (~is_biallelic).sum():
        progress.warn(
            f"{count:,} rows have several ALT alleles and are left out. To use them, run hl.split_multi_hts."
        )
