"""A MatrixTable's keys, and the PLINK IDs that stand for them."""

import functools
from typing import Any

import hail as hl
import polars as pl

from hail_strat.inputs.hail.sex import sex_of
from plink_adapter import chromosomes
from plink_adapter.errors import InputError

_HUMAN_AUTOSOMES = 22


def has_variants(row_type: Any) -> bool:
    locus = row_type.get("locus")
    is_locus = isinstance(locus, hl.tlocus) or locus == hl.tstruct(contig=hl.tstr, position=hl.tint32)
    return bool(is_locus and row_type.get("alleles") == hl.tarray(hl.tstr))


def has_rsid(rows: Any) -> bool:
    """``rows`` is a MatrixTable or a Table."""
    return bool(rows.row.dtype.get("rsid") == hl.tstr)


def row_fields(table: Any) -> dict[str, Any]:
    """What `RowKeys` holds of each row."""
    return {
        "contig": table.locus.contig,
        "position": table.locus.position,
        "alleles": hl.delimit(table.alleles, ","),
        "rsid": table.rsid if has_rsid(table) else hl.missing(hl.tstr),
    }


def variant_id(mt: Any) -> Any:
    """The rsid, or else contig:position:ref:alt."""
    described = hl.delimit([mt.locus.contig, hl.str(mt.locus.position), hl.delimit(mt.alleles, ":")], ":")
    return hl.or_else(mt.rsid, described) if has_rsid(mt) else described


def check_keys(mt: Any) -> None:
    if not has_variants(mt.row.dtype):
        raise InputError(
            f"The MatrixTable needs the row fields locus and alleles, as hl.import_vcf makes them, and has "
            f"{mt.row.dtype!s:.200}. Add them with annotate_rows."
        )
    if not len(mt.col_key):
        raise InputError(
            "The MatrixTable has no column key to name its samples. Set one with mt.key_cols_by('s')."
        )


def key_ids(key: Any) -> dict[str, Any]:
    """The IID that a column key stands for, after the FID where ``fam_id`` is a part of it."""
    has_family = len(key) > 1 and "fam_id" in key
    parts = [hl.str(part) for name, part in key.items() if not (has_family and name == "fam_id")]
    iid = functools.reduce(lambda joined, part: joined + ":" + part, parts)
    return {"FID": hl.or_else(hl.str(key.fam_id), "0"), "IID": iid} if has_family else {"IID": iid}


def sample_expressions(mt: Any) -> dict[str, Any]:
    """The columns of a ``Fileset``'s samples, from the fields that ``hl.import_plink`` makes."""

    def field(name: str, dtype: Any) -> Any:
        return mt[name] if mt.col.dtype.get(name) == dtype else hl.missing(dtype)

    case_code = hl.if_else(field("is_case", hl.tbool), 2.0, 1.0)
    return {
        "FID": hl.or_else(field("fam_id", hl.tstr), "0"),
        "IID": key_ids(mt.col_key)["IID"],
        "SEX": sex_of(mt),
        "PHENOTYPE": hl.or_else(case_code, field("quant_pheno", hl.tfloat64)),
    }


def sample_frame(values: dict[str, list[Any]], keys: dict[str, list[Any]]) -> pl.DataFrame:
    """``values`` are the evaluated `sample_expressions`."""
    schema = {"FID": pl.String, "IID": pl.String, "SEX": pl.Int8, "PHENOTYPE": pl.Float64}
    samples = pl.DataFrame(values, schema).with_columns(
        # Our files are tab-separated.
        pl.col("FID", "IID").str.replace_all(r"[\t\r\n]", " "),
        pl.col("PHENOTYPE").cast(pl.String),
    )
    if samples["IID"].has_nulls():
        column = samples["IID"].is_null().arg_true()[0]
        raise InputError(
            f"Column {column} of the MatrixTable has a missing key. Fill it in, or filter it out."
        )
    ids = samples.select("FID", "IID") if "fam_id" in keys else samples.select("IID")
    if len(repeated := ids.is_duplicated().arg_true()):
        raise InputError(
            f"Several columns of the MatrixTable have the key {samples['IID'][repeated[0]]!r}, so results "
            "could not be joined to them. Make it unique, for instance with mt.key_cols_by('fam_id', 's')."
        )
    return samples


def count_autosomes(locus_type: Any) -> int | None:
    """The highest number of an autosome, in a reference genome where 23 does not stand for X."""
    if not isinstance(locus_type, hl.tlocus):
        return None
    genome = locus_type.reference_genome
    others = {*genome.x_contigs, *genome.y_contigs, *genome.mt_contigs}
    autosomes = pl.Series([contig for contig in genome.contigs if contig not in others], dtype=pl.String)
    numbers = chromosomes.recode(autosomes, None).cast(pl.Int64, strict=False).drop_nulls().to_list()
    return max(numbers) if others and max(numbers, default=0) > _HUMAN_AUTOSOMES else None
