"""From the sites of a VCF's or BCF's records to a table with a variant for each ALT allele."""

from typing import NamedTuple

import numpy as np
import polars as pl

from hail_strat.inputs.vcf.header import Header
from hail_strat.kernels.vcf import text_key
from plink_adapter import chromosomes
from plink_adapter.builds import is_on_x_within
from plink_adapter.errors import InputError
from plink_adapter.text import shown
from plink_adapter.variant_files import QUALITY_KEYS, qualities

#: Minimac marks in FILTER the variants that were on the array.
_PASSING = r"^(\.|(PASS|GENOTYPED|GENOTYPED_ONLY|IMPUTED)(;(PASS|GENOTYPED|GENOTYPED_ONLY|IMPUTED))*)$"
#: A caller's stand-ins for "any other allele".
_PLACEHOLDERS = ["<NON_REF>", "<*>", "<X>"]
# Expressions that every batch may need are built once.
_IS_PLACEHOLDER = pl.col("ALT").is_in(_PLACEHOLDERS)
_ALTS = pl.col("ALT").str.split(",")
_SPLIT = [_ALTS, _ALTS.list.len().alias("N_ALT"), pl.int_ranges(_ALTS.list.len()).alias("NUMBER")]
_A1 = pl.when(_IS_PLACEHOLDER & (pl.col("N_ALT") == 1)).then(pl.lit(".")).otherwise("ALT")
_ID = (
    pl.when(pl.col("SNP") != ".").then("SNP").otherwise(pl.concat_str("CHR", "BP", "A2", _A1, separator=":"))
)
_NAN_BITS = str(0x7FC00000)
_MAY_BE_HAPLOID = (chromosomes.Chromosome.X, chromosomes.Chromosome.Y, chromosomes.Chromosome.MT)

FAILED_FILTER, UNKNOWN_PLOIDY = "a FILTER other than PASS", "a dosage without GT on X, Y or MT"
#: Why a variant is left out. The column LEFT_OUT counts these from 1, and is 0 for the others.
REASONS = ("an ALT that stands for any other allele", UNKNOWN_PLOIDY, FAILED_FILTER)


class Sites(NamedTuple):
    """Consecutive records from the ``first`` of a file on: a line of ``text`` each, and what they hold."""

    first: int
    text: bytes
    has_calls: np.ndarray
    has_dosages: np.ndarray

    @classmethod
    def joined(cls, parts: list["Sites"]) -> "Sites":
        firsts, texts, has_calls, has_dosages = zip(*parts, strict=True)
        return cls(firsts[0], b"".join(texts), np.concatenate(has_calls), np.concatenate(has_dosages))


def info_keys(header: Header) -> list[int]:
    """The numbers by which the loops know the INFO fields that are read: the r2, and in a VCF the END."""
    if header.is_bcf:
        return [header.fields[key] for key in QUALITY_KEYS if key in header.fields]
    return [text_key(key) for key in (*QUALITY_KEYS, "END")]


def read_sites(records: Sites, header: Header) -> pl.DataFrame:
    """The columns of a `VariantTable`; LEFT_OUT; and RECORD, which counts ``records`` from 0."""
    sites = _columns(records, header).with_columns(
        LACKS_PLOIDY=pl.Series(records.has_dosages & ~records.has_calls)
    )
    sites = _decoded(sites, header) if header.is_bcf else _with_info(sites)
    _check(sites, header, records.first)

    names = sites["CHR"].unique()
    kinds = chromosomes.kinds_of(chromosomes.recode(names, None))
    may_be_haploid = pl.col("CHR").is_in(names.filter(np.isin(kinds, _MAY_BE_HAPLOID)).implode())
    may_be_haploid &= ~is_on_x_within(names, header.pseudoautosomal)
    # One r2 may stand for all the alleles.
    place = pl.when(pl.col("INFO").list.len() > 1).then("NUMBER").otherwise(0)
    return _by_allele(sites).select(
        "RECORD",
        "CHR",
        SNP=_ID,
        BP="BP",
        A1=_A1,
        A2="A2",
        INFO=pl.col("INFO").list.get(place, null_on_oob=True).fill_nan(None),
        BIALLELIC=True,
        LEFT_OUT=pl.when(_IS_PLACEHOLDER & (pl.col("N_ALT") > 1))
        .then(1)
        .when(pl.col("LACKS_PLOIDY") & may_be_haploid)
        .then(2)
        .when(~pl.col("FILTER").str.contains(_PASSING))
        .then(3)
        .otherwise(0)
        .cast(pl.UInt8),
    )


def read_names(records: Sites, header: Header) -> pl.DataFrame:
    """CHR, SNP and BP alone, and unchecked: the few steps that every batch can afford."""
    return _by_allele(_columns(records, header)).select(pl.col("CHR").fill_null(""), SNP=_ID, BP="BP")


def _columns(records: Sites, header: Header) -> pl.DataFrame:
    titles = ["CHR", "POS", "SNP", "A2", "ALT", "LENGTH" if header.is_bcf else "QUAL", "FILTER", "INFO"]
    sites = pl.read_csv(
        "\t".join(titles).encode() + b"\n" + records.text,
        separator="\t",
        quote_char=None,
        infer_schema=False,
        encoding="utf8-lossy",
        row_index_name="RECORD",
    )
    sites.insert_column(sites.width, sites["POS"].cast(pl.Int64, strict=False).alias("BP"))
    if not header.is_bcf:
        return sites
    names = {number: header.contigs.get(number) for number in sites["CHR"].unique()}
    return sites.with_columns(pl.col("CHR").replace_strict(names, return_dtype=pl.String))


def _by_allele(sites: pl.DataFrame) -> pl.DataFrame:
    """A row for each ALT, which has its NUMBER among N_ALT."""
    return sites.with_columns(_SPLIT).explode("ALT", "NUMBER")


def _with_info(sites: pl.DataFrame) -> pl.DataFrame:
    end = pl.col("INFO").str.extract(r"(?:^|;)END=(\d+)").cast(pl.Int64, strict=False)
    return sites.with_columns(LENGTH=end - pl.col("BP") + 1, INFO=qualities(pl.col("INFO")))


def _decoded(sites: pl.DataFrame, header: Header) -> pl.DataFrame:
    """A BCF's FILTER by the header's names, and its r2 from their bits."""
    fields = {str(number): name for name, number in header.fields.items()}
    filters = {
        numbers: ";".join(fields.get(number, number) for number in numbers.split(","))
        for numbers in sites["FILTER"].drop_nulls().unique()
    }
    bits = sites["INFO"].fill_null(_NAN_BITS).str.split(",").cast(pl.List(pl.UInt32))
    values = pl.DataFrame(
        {
            "row": np.arange(len(bits)).repeat(bits.list.len()),
            "r2": bits.explode().to_numpy().view(np.float32),
        }
    )
    return sites.with_columns(
        pl.col("FILTER").replace(filters),
        pl.col("LENGTH").cast(pl.Int64),
        INFO=values.group_by("row", maintain_order=True).agg("r2")["r2"],
    )


def _check(sites: pl.DataFrame, header: Header, first: int) -> None:
    is_block = pl.col("ALT").is_in([*_PLACEHOLDERS, "."]) & (pl.col("LENGTH") > pl.col("A2").str.len_bytes())
    faults = {
        "has no known CHROM, or an empty REF or ALT. Correct or remove it": pl.any_horizontal(
            pl.col("CHR", "A2", "ALT").is_null()
        ),
        "has a POS that is not a whole number. Correct or remove it": ~(pl.col("BP") >= 0).fill_null(False),
        "is a block of reference calls, so this is a gVCF, which does not list its variants. Genotype it "
        "first, with GATK GenotypeGVCFs, GLnexus or bcftools convert --gvcf2vcf": is_block,
    }
    for fault, is_faulty in faults.items():
        if len(rows := sites.select(is_faulty).to_series().arg_true()):
            site = shown(f"{sites['CHR'][rows[0]] or ''}:{sites['POS'][rows[0]] or ''}")
            raise InputError(f"{header.place(first + rows[0])}: the record at {site} {fault}.")
