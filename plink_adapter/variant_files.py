"""The variants of a fileset: .bim and .pvar. Streamed, since a .pvar can be mostly annotation."""

from __future__ import annotations

import re
from collections.abc import Iterator

import numpy as np
import polars as pl

from plink_adapter import storage
from plink_adapter.errors import InputError
from plink_adapter.text import read_chunks, shown, single_tabs

_BIM_COLUMNS = {6: ["CHR", "SNP", "CM", "BP", "A1", "A2"], 5: ["CHR", "SNP", "BP", "A1", "A2"]}
_PVAR_NAMES = {"#CHROM": "CHR", "ID": "SNP", "POS": "BP", "ALT": "A1", "REF": "A2"}
# The format defines nine.
_MAX_PVAR_COLUMNS = 20
_KEPT = _BIM_COLUMNS[5]
_FIRST_RECORD = re.compile(r"^[ \t]*(#CHROM|[^#\s]).*\n", re.MULTILINE | re.IGNORECASE)
#: What Minimac, Beagle, MaCH and IMPUTE call the imputation r2, in an INFO column.
QUALITY_KEYS = ("R2", "DR2", "MACH_R2", "INFO")


def qualities(info: pl.Expr) -> pl.Expr:
    """The list of r2, one or one for each ALT allele, in an INFO column; null without one."""
    values = info.str.extract(rf"(?:^|;)(?:{'|'.join(QUALITY_KEYS)})=([^;]*)")
    return values.str.split(",").cast(pl.List(pl.Float32), strict=False)


def read_variants(location: str) -> Iterator[pl.DataFrame]:
    """Successive variants of a .bim or .pvar file, as a `VariantTable` takes them. In a .pvar, A1 is ALT."""
    name = storage.redact(location)
    columns: list[str] = []
    # The columns of a .pvar from there to its INFO, where its header announces an r2.
    annotations: list[str] = []
    has_r2 = False
    n_variants, first_line, is_pvar, by_tabs = 0, 1, False, False
    for chunk in read_chunks(location):
        chunk = chunk.replace('"', "")
        if not columns:
            found = _FIRST_RECORD.search(chunk)
            has_r2 = has_r2 or any(f"##INFO=<ID={key}," in chunk for key in QUALITY_KEYS)
            if found is None:
                first_line += chunk.count("\n")
                continue
            first_line += chunk.count("\n", 0, found.start())
            columns = _columns(found[0], f"{name}, line {first_line}")
            is_pvar = found[1].startswith("#")
            first_line += is_pvar
            chunk = chunk[found.end() if is_pvar else found.start() :]
            # A .pvar has more columns than we read, so an empty field would shift the rest unnoticed.
            by_tabs = is_pvar and chunk[: chunk.find("\n")].count("\t") >= len(columns) - 1
            titles = found[0].upper().split()[:_MAX_PVAR_COLUMNS]
            if by_tabs and has_r2 and "INFO" in titles[len(columns) :]:
                annotations = [f"_{i}" for i in range(len(columns), titles.index("INFO"))] + ["INFO"]
        fields = _split(chunk, columns + annotations if is_pvar else [*columns, "SURPLUS"], by_tabs)
        variants = _checked(fields, chunk, columns, name, first_line)
        biallelic = ~pl.col("A1").str.contains(",", literal=True) if is_pvar else pl.lit(True)
        yield variants.with_columns(BIALLELIC=biallelic)
        n_variants, first_line = n_variants + variants.height, first_line + fields.height
    if not n_variants:
        raise InputError(f"{name} lists no variant. Copy or export the fileset again.")


def _columns(line: str, place: str) -> list[str]:
    """Our names for the columns, from the header of a .pvar or the first line of a .bim."""
    fields = line.upper().split()
    if fields[:1] != ["#CHROM"]:
        if len(fields) not in _BIM_COLUMNS:
            raise InputError(
                f"{place}: found {len(fields)} columns in {shown(line.strip())}. Expected six, separated by "
                "tabs or spaces: chromosome, ID, centimorgans (optional), position, A1, A2."
            )
        return _BIM_COLUMNS[len(fields)]
    for needed in _PVAR_NAMES:
        if fields.count(needed) != 1:
            raise InputError(f"{place}: the header needs one {needed} column. Export the fileset again.")
    # Only the columns up to the last that we use are parsed: INFO may hold spaces.
    n_used = max(map(fields.index, _PVAR_NAMES)) + 1
    if n_used > _MAX_PVAR_COLUMNS:
        raise InputError(f"{place}: ID, POS, REF and ALT must follow #CHROM. Export the fileset again.")
    return [_PVAR_NAMES.get(field, f"_{i}") for i, field in enumerate(fields[:n_used])]


def _split(chunk: str, columns: list[str], by_tabs: bool) -> pl.DataFrame:
    """A row for each line, with nulls where it is short."""

    def parse(text: str) -> pl.DataFrame:
        return pl.read_csv(
            ("\t".join(columns) + "\n" + text).encode(),
            separator="\t",
            quote_char=None,
            infer_schema=False,
            truncate_ragged_lines=True,
        )

    if by_tabs:
        fields = parse(chunk)
        return fields.select(pl.all().str.strip_chars().replace("", None)) if " " in chunk else fields
    # Nearly every file has one separator between fields, and squeezing runs costs more than parsing.
    fields = parse(chunk.replace(" ", "\t"))
    is_regular = not any(fields[column].has_nulls() for column in columns if column != "SURPLUS")
    return fields if is_regular else parse(single_tabs(chunk))


def _checked(
    fields: pl.DataFrame, chunk: str, columns: list[str], name: str, first_line: int
) -> pl.DataFrame:
    """The rows that are variants, or an error for the first that is damaged."""
    # Through floats, because R writes position 100000 as 1e+05.
    positions = fields["BP"].cast(pl.Float64, strict=False).to_numpy()
    is_whole = (positions == np.floor(positions)) & (np.abs(positions) < 2.0**53)
    is_record = ~fields["CHR"].str.starts_with("#").fill_null(fields["BP"].is_null()).to_numpy()
    is_ragged = (
        fields["SURPLUS"].is_not_null().to_numpy() if "SURPLUS" in fields.columns else np.zeros_like(is_whole)
    )
    for column in columns:
        if fields[column].has_nulls():
            is_ragged = is_ragged | fields[column].is_null().to_numpy()
    if (is_damaged := is_record & (is_ragged | ~is_whole)).any():
        row = int(is_damaged.argmax())
        cause = (
            f"it does not fill the {len(columns)} columns exactly"
            if is_ragged[row]
            else f"the position (column {columns.index('BP') + 1}) is not a whole number"
        )
        line = chunk.split("\n")[row]
        raise InputError(
            f"{name}, line {first_line + row}: {cause}: {shown(line)}. Correct or remove the line, or "
            "export the fileset again."
        )
    quality = [qualities(pl.col("INFO")).list.first().fill_nan(None)] if "INFO" in fields.columns else []
    variants = fields.select(*_KEPT, *quality)
    variants = variants if is_record.all() else variants.filter(is_record)
    return variants.with_columns(pl.Series("BP", positions[is_record].astype(np.int64)))
