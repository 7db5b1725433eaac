"""A MatrixTable's rows as the variants of a fileset."""

from functools import partial
from typing import Any

import hail as hl
import polars as pl

from hail_strat.inputs.hail.row_keys import RowKeys
from plink_adapter import chromosomes
from plink_adapter.builds import is_within
from plink_adapter.errors import InputError
from plink_adapter.variant_table import MAX_HELD_VARIANTS, VariantTable


def variant_table(keys: RowKeys, locus_type: Any) -> VariantTable:
    """A long or a shared table is no second copy of the ``keys``, but is made from them at each use."""
    chromosome = _chromosome(locus_type)
    chunks = [partial(_variants, keys, number, chromosome) for number in range(len(keys.spans))]
    is_held = len(keys) <= MAX_HELD_VARIANTS and not keys.is_shared
    return VariantTable(read() if is_held else read for read in chunks)


def variant_frame(rows: pl.DataFrame, locus_type: Any) -> pl.DataFrame:
    """``rows`` have the fields of `RowKeys`."""
    return _described(rows, _chromosome(locus_type))


def _variants(keys: RowKeys, number: int, chromosome: pl.Expr) -> pl.DataFrame:
    return _described(keys.chunk(number), chromosome)


def _described(rows: pl.DataFrame, chromosome: pl.Expr) -> pl.DataFrame:
    """As in ``hl.import_plink``, A1 is ALT."""
    if rows["position"].has_nulls() or rows["alleles"].has_nulls():
        raise InputError(
            "Some rows of the MatrixTable have no locus or no alleles. Leave them out with "
            "mt.filter_rows(hl.is_defined(mt.locus) & hl.is_defined(mt.alleles))."
        )
    alleles = pl.col("alleles").str.splitn(",", 2).struct
    described = pl.concat_str("contig", "position", pl.col("alleles").str.replace(",", ":"), separator=":")
    return rows.select(
        CHR=chromosome,
        SNP=pl.coalesce("rsid", described),
        BP="position",
        A1=alleles.field("field_1").fill_null("."),
        A2=alleles.field("field_0"),
    ).with_columns(BIALLELIC=~pl.col("A1").str.contains(",", literal=True))


def _chromosome(locus_type: Any) -> pl.Expr:
    """The contig, under PLINK's name where only the reference genome knows how it is inherited."""
    name = pl.col("contig")
    if not isinstance(locus_type, hl.tlocus):
        return name
    genome = locus_type.reference_genome
    for code, contigs in (("X", genome.x_contigs), ("Y", genome.y_contigs), ("MT", genome.mt_contigs)):
        for contig in contigs:
            if chromosomes.recode(pl.Series([contig]), None)[0] != code:
                name = name.replace(contig, code)
    for contig in genome.x_contigs:
        regions = [(par.start.position, par.end.position) for par in genome.par if par.start.contig == contig]
        is_inside = (pl.col("contig") == contig) & is_within(pl.col("position"), regions)
        name = pl.when(is_inside).then(pl.lit("XY")).otherwise(name)
    return name
