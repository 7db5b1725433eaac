"""A MatrixTable's rows as the variants of a fileset."""

from typing import Any

import hail as hl
import polars as pl

from plink_adapter import chromosomes
from plink_adapter.errors import InputError


def variant_frame(rows: pl.DataFrame, locus_type: Any) -> pl.DataFrame:
    """The variants of a ``Fileset``. As in ``hl.import_plink``, A1 is ALT."""
    if n_unplaced := (rows["position"].is_null() | rows["alleles"].is_null()).sum():
        raise InputError(
            f"{n_unplaced:,} rows of the MatrixTable have no locus or no alleles. Leave them out with "
            "mt.filter_rows(hl.is_defined(mt.locus) & hl.is_defined(mt.alleles))."
        )
    alleles = pl.col("alleles").str.splitn(",", 2).struct
    described = pl.concat_str("contig", "position", pl.col("alleles").str.replace(",", ":"), separator=":")
    return rows.select(
        CHR=_chromosome(locus_type),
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
    for region in genome.par:
        if region.start.contig in genome.x_contigs:
            inside = pl.col("position").is_between(region.start.position, region.end.position, "left")
            name = (
                pl.when((pl.col("contig") == region.start.contig) & inside).then(pl.lit("XY")).otherwise(name)
            )
    return name
