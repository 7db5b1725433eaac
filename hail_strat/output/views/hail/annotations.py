"""Results joined to a MatrixTable, by key."""

from dataclasses import replace
from typing import Any

import hail as hl
import numpy as np
import polars as pl

from hail_strat.data.analysis import Analysis
from hail_strat.inputs.hail.entries import dosage_in, entry_field, with_plain_entries
from hail_strat.inputs.hail.keys import has_rsid
from hail_strat.inputs.hail.matrix_table import check_matrix_table
from hail_strat.inputs.hail.vectors import dosage_of
from hail_strat.output.views.hail.associations import assoc
from hail_strat.output.views.hail.tables import (
    by_column_key,
    by_row_key,
    panel_table,
    samples,
    source_of,
)
from hail_strat.pipeline.opening import reopened
from hail_strat.pipeline.residuals import Adjustment, adjustments
from hail_strat.support import progress
from plink_adapter.errors import InputError


def annotate(analysis: Analysis, mt: Any) -> Any:
    """``mt`` with the column field ``ancestry`` and, where they apply, ``eigenstrat`` and ``aim``."""
    if isinstance(mt, hl.vds.VariantDataset):
        return hl.vds.VariantDataset(mt.reference_data, annotate(analysis, mt.variant_data))
    _check_joinable(analysis, mt)
    mt = mt.annotate_cols(ancestry=_of_column(samples(analysis), mt))
    if analysis.associations is not None:
        mt = mt.annotate_rows(eigenstrat=_of_row(analysis, assoc(analysis), mt))
    if analysis.panel is not None:
        mt = mt.annotate_rows(aim=_of_row(analysis, panel_table(analysis), mt))
    return mt


def residualize(analysis: Analysis, mt: Any, phenotype: str | None) -> Any:
    """``mt`` with the entry field ``adjusted_dosage`` and the column field ``adjusted_phenotype``."""
    if mt is None:
        raise InputError("This result is of a MatrixTable: call result.residualize(mt).")
    _check_joinable(analysis, mt)
    keys = source_of(analysis).entries
    field = entry_field(
        mt, keys.dosage_field or keys.call_field, "dosage_field" if keys.dosage_field else "call_field"
    )
    strata = list(adjustments(analysis, phenotype))
    width = max(adjustment.basis.shape[1] for adjustment in strata)
    sample = _of_column(_basis_table(analysis, strata, width), mt)
    mt = mt.annotate_cols(_bases=sample.bases, adjusted_phenotype=sample.phenotype)
    mt = mt.annotate_rows(_variant=_of_row(analysis, _coefficient_table(analysis, mt, strata, width), mt))
    given = dosage_in(mt, field)
    dosage = dosage_of(given) if keys.dosage_field is None else hl.or_missing(~hl.is_nan(given), given)
    fitted = hl.sum(mt._bases[mt._variant.stratum] * mt._variant.coefficients, filter_missing=False)
    return mt.annotate_entries(adjusted_dosage=dosage - fitted).drop("_bases", "_variant")


def _basis_table(analysis: Analysis, strata: list[Adjustment], width: int) -> Any:
    frame = pl.DataFrame({"phenotype": strata[0].phenotype})
    for index, adjustment in enumerate(strata):
        frame = frame.hstack(_widened(adjustment.basis, width, f"basis_{index}"))
    table = by_column_key(analysis, frame)
    return table.select("phenotype", bases=[_array(table, width, f"basis_{n}") for n in range(len(strata))])


def _coefficient_table(analysis: Analysis, mt: Any, strata: list[Adjustment], width: int) -> Any:
    source = source_of(analysis)
    cohort = replace(analysis.cohort, source=source.or_given(with_plain_entries(mt, source.entries)))
    with reopened(cohort, analysis.settings.resources) as genotypes:
        frames = [
            _widened(
                adjustment.coefficients(genotypes.select(variants=adjustment.variants)),
                width,
                "coefficient",
            ).with_columns(stratum=pl.lit(index, pl.Int32))
            for index, adjustment in enumerate(strata)
        ]
    variants = np.concatenate([adjustment.variants for adjustment in strata])
    # In the order of the rows, Hail has nothing to sort.
    order = np.argsort(variants)
    table = by_row_key(analysis, [pl.concat(frames)[order]], variants[order])
    return table.transmute(coefficients=_array(table, width, "coefficient"))


def _widened(matrix: np.ndarray, width: int, stem: str) -> pl.DataFrame:
    padded = np.pad(matrix, ((0, 0), (0, width - matrix.shape[1])))
    return pl.DataFrame(padded, [f"{stem}_{column}" for column in range(width)], orient="row")


def _array(table: Any, width: int, stem: str) -> Any:
    return hl.array([table[f"{stem}_{column}"] for column in range(width)])


def _of_column(table: Any, mt: Any) -> Any:
    return table.index(*(mt[name] for name in table.key))


def _of_row(analysis: Analysis, table: Any, mt: Any) -> Any:
    """Rows that share their locus and alleles are told apart by rsid, and failing that get nothing."""
    repeated, ids = source_of(analysis).rows.repeated, ["rsid"] if "rsid" in table.row else []
    if not repeated.height:
        return table.index(mt.locus, mt.alleles).drop(*ids)
    if count := repeated.is_duplicated().sum():
        progress.warn(
            f"{count:,} rows share their locus, alleles and rsid with another, and get no annotation."
        )
    matches = table.index(mt.locus, mt.alleles, all_matches=True)
    if ids and not has_rsid(mt):
        raise InputError(
            "Some rows share their locus and alleles, and rsid told them apart. Keep that field."
        )
    if ids:
        matches = matches.filter(lambda match: hl.or_else(match.rsid, "") == hl.or_else(mt.rsid, ""))
    return hl.or_missing(hl.len(matches) == 1, matches[0].drop(*ids))


def _check_joinable(analysis: Analysis, mt: Any) -> None:
    check_matrix_table(mt)
    source = source_of(analysis)
    for name, fields in (("locus", mt.row), *((name, mt.col) for name in source.columns)):
        if fields.dtype.get(name) != source.key_type(name):
            raise InputError(
                f"The result is keyed by {name}, of type {source.key_types[name]}, and this MatrixTable has "
                "no such field. Give one with the keys of the MatrixTable that was analysed."
            )
