"""Results as Hail Tables."""

import io
from typing import Any

import hail as hl
import numpy as np
import polars as pl

from hail_strat.inputs.hail.export import has_rsid
from hail_strat.inputs.hail.session import for_hail, lasting_folder
from hail_strat.result import Result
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


def sample_table(result: Result) -> Any:
    """``scores``, ``status`` and ``reason`` by column key; after a projection on groups, the group too."""
    fit = result.fit
    # Hail's scale. Laplacian axes, whose eigenvalues may be 0, and axes without any stay at unit length.
    scale = np.sqrt(np.nan_to_num(fit.eigenvalues, nan=1.0)) if fit.axis_prefix == "PC" else 1.0
    described = [*fit.roles.columns(), *([] if fit.groups is None else fit.groups.get_columns())]
    frame = pl.DataFrame([column.alias(column.name.lower()) for column in described])
    frame = frame.with_columns(pl.col("reason").replace(".", None))
    table = by_column_key(result, frame.hstack(result.score_columns(scale)))
    scores = hl.array([table[name] for name in fit.axis_names])
    table = table.select(*frame.columns, scores=hl.or_missing(hl.is_defined(scores[0]), scores))
    return table.annotate_globals(eigenvalues=[float(value) for value in fit.eigenvalues])


def association_table(result: Result) -> Any:
    """The tests by locus and alleles. With several phenotypes each field is an array, as in Hail's own."""
    assert result.associations is not None
    names = [tested.name for tested in result.associations.phenotypes]
    frames = [
        result.associations.table(index)
        .with_columns(pl.col("NOTE").replace(".", None))
        .select(pl.col(column).alias(f"{field}_{index}") for field, column in ASSOCIATION_FIELDS.items())
        for index in range(len(names))
    ]
    table = by_row_key(result, pl.DataFrame([column for frame in frames for column in frame]))
    values = {
        field: [table[f"{field}_{index}"] for index in range(len(names))] for field in ASSOCIATION_FIELDS
    }
    return table.select(
        *(["rsid"] if "rsid" in table.row else []),
        **{field: each if len(names) > 1 else each[0] for field, each in values.items()},
    ).annotate_globals(phenotypes=names)


def panel_table(result: Result) -> Any:
    """The ``rank`` and ``score`` of every variant, missing outside the panel."""
    assert result.panel is not None
    empty = pl.DataFrame(schema={"RANK": pl.Int32, "SCORE": pl.Float64}).clear(result.cohort.n_variants)
    columns = [
        column.scatter(result.panel.variants, result.panel.table[column.name]).alias(column.name.lower())
        for column in empty
    ]
    return by_row_key(result, pl.DataFrame(columns))


def by_column_key(result: Result, frame: pl.DataFrame) -> Any:
    """A Table of ``frame``, which has a row for each sample of the cohort."""
    keys = result.cohort.input.hail_keys
    table = _table(frame.with_columns(_column=result.cohort.stored_samples.astype("int32")))
    key = {
        name: hl.literal(values, hl.tarray(keys.source[name].dtype))[table._column]
        for name, values in keys.columns.items()
    }
    return table.key_by(**key).drop("_column")


def by_row_key(result: Result, frame: pl.DataFrame, variants: Any = slice(None)) -> Any:
    """A Table of ``frame``, which has a row for each of these ``variants`` of the cohort."""
    keys = result.cohort.input.hail_keys
    rows = keys.rows[result.cohort.stored_variants[variants]].cast({"position": pl.Int32})
    table = _table((rows if has_rsid(keys.source) else rows.drop("rsid")).hstack(frame))
    locus_type = keys.source.locus.dtype
    if isinstance(locus_type, hl.tlocus):
        locus = hl.locus(table.contig, table.position, locus_type.reference_genome)
    else:
        locus = hl.struct(contig=table.contig, position=table.position)
    return table.key_by(locus=locus, alleles=table.alleles.split(",")).drop("contig", "position")


def _table(frame: pl.DataFrame) -> Any:
    """Through Avro, the one binary table that Hail imports on every backend. NaN becomes missing."""
    frame = frame.cast({pl.Float32: pl.Float64}).with_columns(pl.col(pl.Float64).fill_nan(None))
    folder, locations = lasting_folder(), []
    for index, rows in enumerate(frame.iter_slices(ROWS_PER_PARTITION)):
        rows.rechunk().write_avro(content := io.BytesIO(), name="result")
        locations.append(f"{folder}/{index}.avro")
        with storage.explained("write", folder):
            storage.write_bytes(locations[-1], content.getvalue())
    return hl.import_avro([for_hail(location) for location in locations])
