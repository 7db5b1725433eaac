"""Hail's Tables of samples, pairs, variants, regions and scores, as the lists that files hold."""

from typing import Any

import hail as hl
import numpy as np
import polars as pl

from hail_strat.inputs.hail import keys
from hail_strat.inputs.hail.filters import intervals_in
from hail_strat.inputs.hail.variants import variant_frame
from plink_adapter.errors import InputError

#: The attribute of ``result.samples`` that holds the result.
RESULT = "_hail_strat_result"
#: Where hl.pc_relate, hl.king and hl.identity_by_descent put their estimates, and the kinship's share of it.
_KINSHIP_FIELDS = {"kin": 1.0, "phi": 1.0, "kinship": 1.0, "ibd.PI_HAT": 0.5, "PI_HAT": 0.5}


def frame_of(table: Any, **fields: Any) -> pl.DataFrame:
    """These expressions of ``table``, which are strings or numbers."""
    types = {hl.tstr: pl.String, hl.tint32: pl.Int64, hl.tfloat64: pl.Float64}
    schema = {name: types[field.dtype] for name, field in fields.items()}
    rows = table.aggregate(hl.agg.collect(hl.tuple(fields.values())))
    return pl.DataFrame(rows, schema, orient="row")


def sample_list(table: Any, option: str) -> pl.DataFrame:
    """The IDs of a Table that is keyed as the columns are."""
    samples = frame_of(table, **keys.key_ids(table.key))
    if not samples.height:
        raise InputError(f"{option}= chooses no sample. Check the expression, or the keys of the Table.")
    return samples


def variant_list(table: Any, **fields: Any) -> pl.DataFrame:
    """The variants of a Table with locus and alleles, as the rows of a MatrixTable are named."""
    rows = frame_of(table, **keys.row_fields(table), **fields)
    return variant_frame(rows, table.locus.dtype).hstack(rows.select(*fields))


def pair_list(given: Any, min_kinship: float) -> pl.DataFrame:
    """The pairs above ``min_kinship``; all of them, where there is no estimate."""
    if not isinstance(given, hl.Table | hl.MatrixTable):
        raise InputError("related_pairs= takes what hl.pc_relate, hl.king or hl.identity_by_descent returns.")
    # Keying the entries of hl.king by both samples would sort them.
    names = [*given.row_key, *given.col_key] if isinstance(given, hl.MatrixTable) else list(given.key)
    table = given.key_cols_by().entries() if isinstance(given, hl.MatrixTable) else given
    fields = table.row.flatten()
    if title := next((title for title in _KINSHIP_FIELDS if title in fields), None):
        table = table.filter(fields[title] * _KINSHIP_FIELDS[title] > min_kinship)
    ids = {
        f"{title}{number}": value
        for number, side in enumerate(_sides(table, names), 1)
        for title, value in keys.key_ids(side).items()
    }
    return frame_of(table, **ids)


def _sides(table: Any, key: list[str]) -> list[Any]:
    """The column key of each of the two samples."""
    if "i" in table.row and "j" in table.row:
        sides = table.i, table.j
        return [side if isinstance(side, hl.expr.StructExpression) else hl.struct(s=side) for side in sides]
    if not key or len(key) % 2:
        raise InputError(
            f"The Table of related_pairs= has the key {table.key.dtype}. Key it by the two samples, or name "
            "them i and j."
        )
    first, second = key[: len(key) // 2], key[len(key) // 2 :]
    return [
        hl.struct(**{name: table[field] for name, field in zip(second, side, strict=True)})
        for side in (first, second)
    ]


def region_list(given: Any) -> pl.DataFrame:
    """Intervals of loci, or a Table that is keyed by them, with both ends included."""
    if isinstance(given, hl.Table) and len(given.key) == 1:
        given = given.key[0].collect()
    intervals = given if isinstance(given, list) and not given else intervals_in(given)
    if intervals is None or not all(isinstance(each.start, hl.Locus) for each in intervals):
        raise InputError(
            "fit_exclude_regions= takes intervals of loci, or a Table that is keyed by them. To choose by "
            "an expression, use fit_variants=."
        )
    regions = []
    for interval in intervals:
        start, end, genome = interval.start, interval.end, interval.start.reference_genome
        for contig in genome.contigs[
            genome.contigs.index(start.contig) : genome.contigs.index(end.contig) + 1
        ]:
            first = start.position + (not interval.includes_start) if contig == start.contig else 1
            last = (
                end.position - (not interval.includes_end) if contig == end.contig else genome.lengths[contig]
            )
            if first <= last:
                regions.append((contig, first, last))
    return pl.DataFrame(regions, {"CHR": pl.String, "START": pl.Int64, "END": pl.Int64}, orient="row")


def given_scores(given: Any) -> Any:
    """A result's own samples stand for the result, which knows the relatives and the kinship too."""
    return vars(given)[RESULT] if isinstance(given, hl.Table) and RESULT in vars(given) else score_list(given)


def score_list(given: Any) -> pl.DataFrame:
    """The ``scores`` of a Table of samples, or a column expression; with any ``status`` and ``reason``."""
    if isinstance(given, hl.expr.Expression) and (source := given._indices.source) is not None:
        fields = given if isinstance(given, hl.expr.StructExpression) else {"scores": given}
        if isinstance(source, hl.Table):
            given = source.select(**fields)
        elif "row" not in given._indices.axes:
            given = source.select_cols(**fields).cols()
    scores = given.row.dtype.get("scores") if isinstance(given, hl.Table) and len(given.key) else None
    if not isinstance(scores, hl.tarray) or not hl.expr.types.is_numeric(scores.element_type):
        raise InputError(
            "eigenvec= takes a result, its samples, a Table with the columns' key and an array named scores, "
            "or a column expression of such arrays."
        )
    ids = keys.key_ids(given.key)
    if all(given.row.dtype.get(name) == hl.tstr for name in ("status", "reason")):
        ids |= {"STATUS": given.status, "REASON": given.reason}
    rows = given.aggregate(hl.agg.collect((hl.tuple(ids.values()), given.scores)))
    if len(lengths := {len(scores) for _, scores in rows if scores is not None}) != 1 or 0 in lengths:
        raise InputError(
            "The scores of eigenvec= are empty, or differ in length. Give each sample k of them."
        )
    k = lengths.pop()
    axes = np.array([scores or [None] * k for _, scores in rows], np.float64)
    named = pl.DataFrame([sample for sample, _ in rows], dict.fromkeys(ids, pl.String), orient="row")
    return named.hstack([pl.Series(f"PC{n}", axis, nan_to_null=True) for n, axis in enumerate(axes.T, 1)])
