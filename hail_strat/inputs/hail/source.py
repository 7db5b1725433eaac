"""A plain MatrixTable, exported for a run, and what a result keeps of it."""

import contextlib
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import hail as hl
import numpy as np
import polars as pl

from hail_strat.data.settings import ColumnSettings, EntrySettings, ResourceSettings
from hail_strat.data.source import Readers
from hail_strat.genotypes.engine import Engine
from hail_strat.genotypes.threads import ThreadEngine
from hail_strat.inputs.hail import keys
from hail_strat.inputs.hail.columns import as_series, expressions_of
from hail_strat.inputs.hail.export import Export
from hail_strat.inputs.hail.exported_rows import ExportedRows, spread
from hail_strat.inputs.hail.folders import temporary_folder
from hail_strat.inputs.hail.kept_export import kept_export
from hail_strat.inputs.hail.layout_check import layout_of_hail
from hail_strat.inputs.hail.row_keys import RowKeys
from hail_strat.inputs.hail.selection import with_rows
from hail_strat.inputs.hail.session import chosen_engine
from hail_strat.inputs.hail.variants import variant_table
from hail_strat.inputs.interface import Input, OwnColumns
from hail_strat.support import progress
from hail_strat.support.option_rules import words
from plink_adapter.errors import InputError


@dataclass(frozen=True, eq=False)
class MatrixTableSource:
    """The keys that turn results back into Tables. A pickle keeps them, but not the MatrixTable."""

    matrix_table: Any
    entries: EntrySettings
    #: The values of each field of the column key, and the rows' keys, of all that is stored.
    columns: dict[str, list[Any]]
    rows: RowKeys
    #: The type of the locus and of each field of the column key, as ``hl.dtype`` reads it.
    key_types: dict[str, str]
    has_rsid: bool
    #: Flags the rows that `reopen` must give; None for all.
    wanted: np.ndarray | None = None
    #: Identifies an earlier fit, on which later runs are likely to want the same rows.
    for_fit: Hashable = None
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
        with chosen_engine(resources) as cluster:
            export = partial(self._export_again, resources, cluster)
            if self.for_fit is not None:
                assert self.wanted is not None
                # A MatrixTable reads its files anew each time, so a new fit on it may have had other calls.
                wanted = np.packbits(self.wanted).tobytes()
                key = self.for_fit, self.entries, self.columns, wanted, self.rows.crc
                with kept_export(self.matrix_table, key, export) as parts:
                    yield Readers(parts, cluster)
            else:
                with temporary_folder() as folder:
                    yield Readers(export(folder), cluster)

    def only(self, variants: np.ndarray, *, for_fit: Hashable = None) -> "MatrixTableSource":
        return replace(self, wanted=variants, for_fit=for_fit)

    def _export_again(
        self, resources: ResourceSettings, cluster: Engine | None, folder: str
    ) -> tuple[ExportedRows, ...]:
        mt, is_exported = self.matrix_table, None
        if self.wanted is not None and not self.wanted.all():
            mt, is_exported = with_rows(mt, self.rows, self.wanted)
        export = _export(mt, folder, {name: mt[name] for name in self.columns}, self.entries)
        rows = RowKeys.of(export.write_keys(f"{folder}/keys"), export.n_rows, is_shared=True)
        if rows.crc != self.rows.checksum(is_exported) or export.columns() != self.columns:
            raise InputError(
                "The MatrixTable has other rows or columns than it had. Run the analysis again; if its "
                "pipeline differs from one evaluation to the next, on mt.checkpoint(...)."
            )
        parts = _readers(export, len(next(iter(self.columns.values()))), cluster, resources)
        return parts if is_exported is None else spread(parts, is_exported)

    def key_type(self, name: str) -> Any:
        return hl.dtype(self.key_types[name])

    def or_given(self, mt: Any) -> "MatrixTableSource":
        """After pickling, ``mt`` stands in for the MatrixTable that was analysed."""
        return replace(self, matrix_table=mt) if self.matrix_table is None else self


@contextlib.contextmanager
def exported(
    mt: Any,
    entries: EntrySettings,
    columns: ColumnSettings,
    resources: ResourceSettings,
    *,
    keys_alone: bool = False,
) -> Iterator[Input]:
    """Evaluate ``mt`` once, into temporary files that are removed on leaving.

    With ``keys_alone`` the readers have no parts: the source gives those, once it is told which rows.
    """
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
        export = _export(mt, folder, expressions, EntrySettings() if keys_alone else entries)
        shared = None if cluster is None else cluster.shared_folder
        files = export.write_keys(f"{shared or folder}/keys")
        values, rows = export.columns(), RowKeys.of(files, export.n_rows, is_shared=shared is not None)

        def evaluated(group: str) -> dict[str, list[Any]]:
            return {name: values[f"{group}.{name}"] for name in groups[group] or ()}

        def series(group: str) -> list[pl.Series] | None:
            if (named := groups[group]) is None:
                return None
            return [as_series(name, each, named[name].dtype) for name, each in evaluated(group).items()]

        samples = keys.sample_frame(evaluated("sample"), evaluated("key"))
        if not samples.height or not len(rows):
            raise InputError(
                f"The MatrixTable has {samples.height:,} columns and {len(rows):,} rows. Check its filters."
            )
        variants = variant_table(rows, mt.locus.dtype)
        _report_multiallelic(variants.is_biallelic)
        own = OwnColumns(series("phenotype"), series("covariate"), series("label"))
        readers = Readers(() if keys_alone else _readers(export, samples.height, cluster, resources), cluster)
        key_types = {name: str(mt[name].dtype) for name in ("locus", *mt.col_key)}
        source = MatrixTableSource(mt, entries, evaluated("key"), rows, key_types, keys.has_rsid(mt))
        n_autosomes, has_genome = keys.count_autosomes(mt.locus.dtype), isinstance(mt.locus.dtype, hl.tlocus)
        yield Input(
            source,
            samples,
            variants,
            readers,
            own,
            n_autosomes,
            xy_is_on_x=has_genome,
        )


def _export(mt: Any, folder: str, columns: dict[str, Any], entries: EntrySettings) -> Export:
    """``columns`` are column expressions of ``mt``."""
    progress.say(
        "Reading the MatrixTable's keys." if entries == EntrySettings() else "Reading the MatrixTable."
    )
    return Export.of(mt, folder, columns, entries, layout_of_hail())


def _readers(
    export: Export, n_samples: int, cluster: Engine | None, resources: ResourceSettings
) -> tuple[ExportedRows, ...]:
    with ThreadEngine(resources.n_threads) as threads:
        return export.readers(n_samples, cluster or threads)


def _covariate_names(columns: ColumnSettings) -> list[str] | None:
    """As in a table, ``cat_covar`` adds to the columns that ``covar_name`` chooses."""
    if columns.covar_name is None and columns.covar is not None:
        return None
    return (
        list(dict.fromkeys([*(words(columns.covar_name) or ()), *(words(columns.cat_covar) or ())])) or None
    )


def _report_multiallelic(is_biallelic: np.ndarray) -> None:
    if not is_biallelic.any():
        raise InputError(
            "Every row of the MatrixTable has several ALT alleles. Split them with hl.split_multi_hts."
        )
    if count := (~is_biallelic).sum():
        progress.warn(
            f"{count:,} rows have several ALT alleles and are left out. To use them, run hl.split_multi_hts."
        )
