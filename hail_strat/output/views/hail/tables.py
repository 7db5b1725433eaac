"""Results as Hail Tables."""

import io
from collections.abc import Iterable, Iterator
from typing import Any

import hail as hl
import numpy as np
import polars as pl

from hail_strat.data.analysis import Analysis
from hail_strat.genotypes.source import rows_of
from hail_strat.inputs.hail.collected import RESULT
from hail_strat.inputs.hail.session import for_hail, lasting_folder
from hail_strat.inputs.hail.source import MatrixTableSource
from hail_strat.output import tables
from plink_adapter import storage

ROWS_PER_PARTITION = 1 << 16
#: Hail's name for each column of P.assoc that it gets.
ASSOCIATION_FIELDS = {
    "n": "NMISS",
    "alt_frequency": "A1_FREQ",
    "beta": "BETA",
    "standard_error": "SE",
    "chi_sq_stat": "CHISQ",
    "p_value": "P",
    "p_value_gc": "P_GC",
    "chi_sq_stat_raw": "CHISQ_RAW",
    "p_value_raw": "P_RAW",
    "p_value_raw_gc": "P_RAW_GC",
    "note": "NOTE",
}


def samples(analysis: Analysis) -> Any:
    """``scores``, ``status`` and ``reason`` by column key; after a projection on groups, the group too."""
    fit = analysis.fit
    scale = score_scale(fit.eigenvalues, fit.axis_prefix)
    described = [*fit.roles.columns(), *([] if fit.groups is None else fit.groups.get_columns())]
    frame = pl.DataFrame([column.alias(column.name.lower()) for column in described])
    frame = frame.with_columns(pl.col("reason").replace(".", None))
    table = by_column_key(analysis, frame.hstack(tables.scores(fit, scale)))
    scores = hl.array([table[name] for name in fit.axis_names]) if fit.k else hl.empty_array(hl.tfloat64)
    table = table.select(*frame.columns, scores=hl.or_missing(scores.all(hl.is_defined), scores))
    table = table.annotate_globals(eigenvalues=hl.literal(fit.eigenvalues.tolist(), hl.tarray(hl.tfloat64)))
    vars(table)[RESULT] = analysis
    return table


def score_scale(eigenvalues: np.ndarray, axis_prefix: str) -> np.ndarray | float:
    """Hail's scale. Laplacian axes, whose eigenvalues may be 0, and axes without any stay as they are."""
    return np.sqrt(np.nan_to_num(eigenvalues, nan=1.0)) if axis_prefix == "PC" else 1.0


def ancestry(analysis: Analysis) -> Any:
    """A field for each group, by column key."""
    columns = tables.proportions(analysis.fit, source_of(analysis).columns)
    # Avro allows only letters, digits and underscores in a name.
    plain = {f"_group_{number}": column for number, column in enumerate(columns)}
    table = by_column_key(analysis, pl.DataFrame(plain))
    return table.rename({name: column.name for name, column in plain.items()})


def assoc(analysis: Analysis) -> Any:
    """The tests by locus and alleles. With several phenotypes each field is an array, as in Hail's own."""
    names = [phenotype.name for phenotype in analysis.cohort.phenotypes]

    def columns(span: slice) -> pl.DataFrame:
        frames = (
            pl.DataFrame(tables.association_columns(analysis, index, span))
            .with_columns(pl.col("NOTE").replace(".", None))
            .select(pl.col(column).alias(f"{field}_{index}") for field, column in ASSOCIATION_FIELDS.items())
            for index in range(len(names))
        )
        return pl.DataFrame([column for frame in frames for column in frame])

    table = by_row_key(analysis, map(columns, _partitions(analysis.cohort.n_variants)))
    values = {
        field: [table[f"{field}_{index}"] for index in range(len(names))] for field in ASSOCIATION_FIELDS
    }
    return table.select(
        *(["rsid"] if "rsid" in table.row else []),
        **{
            field: each if analysis.cohort.has_several_phenotypes else each[0]
            for field, each in values.items()
        },
    ).annotate_globals(phenotypes=names)


def panel_table(analysis: Analysis) -> Any:
    """The ``rank`` and ``score`` of every variant, missing outside the panel."""
    assert analysis.panel is not None
    empty = pl.DataFrame(schema={"RANK": pl.Int32, "SCORE": pl.Float64}).clear(analysis.cohort.n_variants)
    columns = [
        column.scatter(analysis.panel.variants, analysis.panel.table[column.name]).alias(column.name.lower())
        for column in empty
    ]
    return by_row_key(analysis, [pl.DataFrame(columns)])


def source_of(analysis: Analysis) -> MatrixTableSource:
    assert isinstance(analysis.cohort.source, MatrixTableSource)
    return analysis.cohort.source


def by_column_key(analysis: Analysis, frame: pl.DataFrame) -> Any:
    """A Table of ``frame``, which has a row for each sample of the cohort."""
    source = source_of(analysis)
    table = _table([frame.with_columns(_column=rows_of(analysis.cohort.sample_filters.kept))])
    key = {
        name: hl.literal(values, hl.tarray(source.key_type(name)))[table._column]
        for name, values in source.columns.items()
    }
    return table.key_by(**key).drop("_column")


def by_row_key(analysis: Analysis, frames: Iterable[pl.DataFrame], variants: Any = slice(None)) -> Any:
    """A Table of ``frames``, which together have a row for each of these ``variants`` of the cohort."""
    source, stored = source_of(analysis), rows_of(analysis.cohort.variant_filters.kept)[variants]
    keys = (source.rows if source.has_rsid else source.rows.drop("rsid")).cast({"position": pl.Int32})

    def keyed() -> Iterator[pl.DataFrame]:
        start = 0
        for frame in frames:
            yield keys[stored[start : start + frame.height]].hstack(frame)
            start += frame.height

    table, locus_type = _table(keyed()), source.key_type("locus")
    if isinstance(locus_type, hl.tlocus):
        locus = hl.locus(table.contig, table.position, locus_type.reference_genome)
    else:
        locus = hl.struct(contig=table.contig, position=table.position)
    return table.key_by(locus=locus, alleles=table.alleles.split(",")).drop("contig", "position")


def _partitions(n_rows: int) -> Iterator[slice]:
    return (
        slice(start, min(start + ROWS_PER_PARTITION, n_rows))
        for start in range(0, n_rows, ROWS_PER_PARTITION)
    )


def _table(frames: Iterable[pl.DataFrame]) -> Any:
    """Through Avro, the one binary table that Hail imports on every backend. NaN becomes missing."""
    folder, locations = lasting_folder(), []
    for index, rows in enumerate(rows for frame in frames for rows in frame.iter_slices(ROWS_PER_PARTITION)):
        rows = rows.cast({pl.Float32: pl.Float64}).with_columns(pl.col(pl.Float64).fill_nan(None))
        rows.rechunk().write_avro(content := io.BytesIO(), name="result")
        locations.append(f"{folder}/{index}.avro")
        with storage.explained("write", folder):
            storage.write_bytes(locations[-1], content.getvalue())
    return hl.import_avro([for_hail(location) for location in locations])
