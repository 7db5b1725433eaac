"""One cohort from EIGENSOFT's P.geno, P.snp and P.ind, or from several such sets."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from plink_adapter import storage
from plink_adapter.errors import InputError
from plink_adapter.fields import field, read_fields, refuse_lines, whole_number
from plink_adapter.fileset import Fileset, Request, check_distinct, check_same_samples
from plink_adapter.geno import GenoReader, Listing, open_geno
from plink_adapter.sex import sex_codes
from plink_adapter.variant_table import VariantTable

#: What the AADR and convertf's examples call each file.
_EXTENSIONS = {
    "geno": (".geno", ".tgeno", ".eigenstratgeno", ".packedancestrymapgeno"),
    "snp": (".snp",),
    "ind": (".ind",),
}
_ENDING = re.compile("|".join(rf"\{ending}$" for group in _EXTENSIONS.values() for ending in group))
_CHROMOSOMES = {"90": "MT", "91": "XY"}
#: EIGENSOFT skips comments, and lines that start with these titles.
_IS_RECORD = ~field(0).str.contains("^(#.*|SNP_ID|Indiv_ID|Chr)$")


def open_eigensoft(prefixes: Sequence[str], request: Request) -> Fileset:
    """A1 is the first allele of the .snp file, the one counted. Samples marked Ignore are left out."""
    files = [_find(prefix) for prefix in prefixes]
    check_distinct([each["geno"] for each in files])
    listed = _read_ind(files[0]["ind"])
    for each in files[1:]:
        check_same_samples(listed, files[0]["ind"], _read_ind(each["ind"]), each["ind"])
    kept = (listed["GROUP"] != "Ignore").to_numpy()
    if not kept.any():
        raise InputError(f"{storage.redact(files[0]['ind'])} marks every sample Ignore. Give some a label.")
    parts: list[GenoReader] = []

    def read_in_turn() -> Iterator[pl.DataFrame]:
        for each in files:
            variants = Listing(each["snp"], 0, 0)
            for frame in _read_snp(each["snp"]):
                variants = _extended(variants, frame["SNP"])
                request.check_count(sum(part.n_variants for part in parts) + variants.n_ids)
                yield frame
            if not variants.n_ids:
                raise InputError(f"{storage.redact(each['snp'])} lists no variant. Copy or convert it again.")
            samples = _extended(Listing(each["ind"], 0, 0), listed["IID"])
            parts.append(open_geno(each["geno"], kept, samples, variants))

    table = VariantTable(read_in_turn())
    phenotype, labels = _meaning_of(listed["GROUP"].filter(kept))
    samples = listed.filter(kept).select("FID", "IID", "SEX", PHENOTYPE=pl.lit(phenotype, pl.String))
    return Fileset(samples, table, tuple(parts), files, labels)


def _find(prefix: str) -> dict[str, str]:
    path, query = storage.split_query(prefix)
    stem = path if storage.exists(path + ".snp" + query) else _ENDING.sub("", path)
    files = {}
    for kind, endings in _EXTENSIONS.items():
        # The one that was named comes first.
        named_first = sorted((stem + ending + query for ending in endings), key=lambda each: each != prefix)
        if (found := next(filter(storage.exists, named_first), None)) is None:
            raise InputError(
                f"Cannot find {storage.redact(stem)}.{kind}: it does not exist. Give the prefix that "
                "EIGENSOFT's .geno, .snp and .ind files share."
            )
        files[kind] = found
    return files


def _read_ind(location: str) -> pl.DataFrame:
    """FID, IID, SEX and GROUP, the third column."""
    chunks = [lines.filter(_IS_RECORD) for lines in read_fields(location)]
    if not any(chunk.height for chunk in chunks):
        raise InputError(f"{storage.redact(location)} lists no sample. Copy or convert it again.")
    lines = pl.concat(chunks)
    refuse_lines(lines, field(2).is_null(), location, "lacks one of three columns: ID, sex and population")
    refuse_lines(lines.filter(field(2) != "Ignore"), ~field(0).is_first_distinct(), location, "repeats an ID")
    return lines.select(FID=pl.lit("0"), IID=field(0), SEX=sex_codes(field(1)), GROUP=field(2))


def _meaning_of(groups: pl.Series) -> tuple[pl.Series | None, pl.Series | None]:
    """The third column of the .ind file as a phenotype, or else as labels."""
    # convertf writes ??? for an unknown status, and smarteigenstrat reads -100 as an unknown quantity.
    numbers = groups.cast(pl.Float64, strict=False)
    known = groups.set(groups.is_in(["???", "NA"]), None)
    if known.drop_nulls().is_in(["Case", "Control"]).all() and known.drop_nulls().n_unique() < 2:
        # convertf calls everyone a control when there is no phenotype.
        return None, None
    if known.drop_nulls().str.to_lowercase().is_in(["case", "control"]).all():
        return known, None
    if numbers.count() == known.count():
        return known.set((numbers == -100).fill_null(False), None), None
    return None, known.alias("population")


def _read_snp(location: str) -> Iterator[pl.DataFrame]:
    position = whole_number(field(3))
    for chunk in read_fields(location):
        lines = chunk.filter(_IS_RECORD)
        columns = "is not ID, chromosome, genetic position, position, and either two alleles or none"
        refuse_lines(lines, ~pl.col("FIELDS").list.len().is_in([4, 6]), location, columns)
        refuse_lines(lines, position.is_null(), location, "has no whole number as its position, in column 4")
        yield lines.select(
            CHR=field(1).replace(_CHROMOSOMES),
            SNP=field(0),
            BP=position,
            # X is an allele that was never seen, which PLINK calls 0.
            A1=field(4).replace("X", "0").fill_null("1"),
            A2=field(5).replace("X", "0").fill_null("2"),
            BIALLELIC=pl.lit(True),
        )


def _extended(listing: Listing, ids: pl.Series) -> Listing:
    """With more IDs. Each is a number in base 23, and is folded in by times 17 and exclusive or."""
    content = np.frombuffer(ids.str.join("").item().encode(), np.uint8)
    total = listing.hash
    # Versions of EIGENSOFT differ in the sign that they give to other bytes than ASCII.
    if total is None or (content > 127).any():
        return Listing(listing.location, listing.n_ids + len(ids), None)
    lengths = ids.str.len_bytes().to_numpy().astype(np.int64)
    ends = np.cumsum(lengths)
    powers = np.uint32(23) ** np.arange(lengths.max(initial=0), dtype=np.uint32)
    terms = content * powers[np.repeat(ends, lengths) - 1 - np.arange(len(content))]
    for each in np.add.reduceat(terms, ends - lengths).tolist():
        total = (total * 17 ^ each) & 0xFFFFFFFF
    return Listing(listing.location, listing.n_ids + len(ids), total)
