"""The variants of a fileset: .bim and .pvar. Streamed, since a .pvar can be mostly annotation."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from plink_adapter import storage
from plink_adapter.errors import InputError
from plink_adapter.fields import whole_number
from plink_adapter.text import read_chunks, shown, single_tabs
from plink_adapter.values import is_missing_number

_BIM_COLUMNS = {6: ["CHR", "SNP", "CM", "BP", "A1", "A2"], 5: ["CHR", "SNP", "BP", "A1", "A2"]}
_PVAR_NAMES = {"#CHROM": "CHR", "ID": "SNP", "POS": "BP", "ALT": "A1", "REF": "A2"}
# The format defines nine.
_MAX_PVAR_COLUMNS = 20
_FIRST_RECORD = re.compile(r"^[ \t]*(#CHROM|[^#\s]).*\n", re.MULTILINE | re.IGNORECASE)
_NUMBER = re.compile(r"[-+\d.,E]+|-?INF", re.IGNORECASE)
#: What Minimac, Beagle, MaCH and IMPUTE call the imputation r2, in an INFO column.
QUALITY_KEYS = ("R2", "DR2", "MACH_R2", "INFO")


def qualities(info: pl.Expr) -> pl.Expr:
    """The list of r2, one or one for each ALT allele, in an INFO column; null without one."""
    values = info.str.extract(rf"(?:^|;)(?:{'|'.join(QUALITY_KEYS)})=([^;]*)")
    return values.str.split(",").cast(pl.List(pl.Float32), strict=False)


class _Layout(NamedTuple):
    """The ``columns`` that a line must fill, and the ``further`` ones that are parsed.

    Those are a .pvar's up to its INFO, or the SURPLUS that no line of a .bim may have.
    """

    columns: list[str]
    further: list[str]
    is_pvar: bool
    by_tabs: bool


def read_variants(location: str) -> Iterator[pl.DataFrame]:
    """Successive variants of a .bim or .pvar file, as a `VariantTable` takes them. In a .pvar, A1 is ALT."""
    name = storage.redact(location)
    layout: _Layout | None = None
    n_variants, first_line, has_r2 = 0, 1, False
    for chunk in read_chunks(location):
        chunk = chunk.replace('"', "")
        if layout is None:
            found = _FIRST_RECORD.search(chunk)
            comments = chunk if found is None else chunk[: found.start()]
            has_r2 = has_r2 or any(f"##INFO=<ID={key}," in comments for key in QUALITY_KEYS)
            first_line += comments.count("\n")
            if found is None:
                continue
            layout = _layout(found, has_r2, f"{name}, line {first_line}")
            first_line += layout.is_pvar
            chunk = chunk[found.end() if layout.is_pvar else found.start() :]
        if (fields := _regular_lines(chunk, layout)) is not None:
            first_line += fields.height
        else:
            fields = _any_lines(chunk, layout, name, first_line)
            first_line += chunk.count("\n")
        quality = [qualities(pl.col("INFO")).list.first().fill_nan(None)] if "INFO" in layout.further else []
        biallelic = ~pl.col("A1").str.contains(",", literal=True) if layout.is_pvar else pl.lit(True)
        yield fields.select(
            "CHR", "SNP", pl.col("BP").cast(pl.Int64), "A1", "A2", *quality, BIALLELIC=biallelic
        )
        n_variants += fields.height
    if not n_variants:
        raise InputError(f"{name} lists no variant. Copy or export the fileset again.")


def _layout(first: re.Match[str], has_r2: bool, place: str) -> _Layout:
    """From the ``first`` line of a chunk that is no comment."""
    columns, titles = _columns(first[0], place), first[0].upper().split()[:_MAX_PVAR_COLUMNS]
    if titles[0] != "#CHROM":
        return _Layout(columns, ["SURPLUS"], is_pvar=False, by_tabs=False)
    # A .pvar has more columns than we read, so an empty field would shift the rest unnoticed.
    by_tabs = first.string.count("\t", first.end(), first.string.find("\n", first.end())) >= len(columns) - 1
    further = []
    if by_tabs and has_r2 and "INFO" in titles[len(columns) :]:
        further = [f"_{i}" for i in range(len(columns), titles.index("INFO"))] + ["INFO"]
    return _Layout(columns, further, is_pvar=True, by_tabs=by_tabs)


def _columns(line: str, place: str) -> list[str]:
    """Our names for the columns, from the header of a .pvar or the first line of a .bim."""
    fields = line.upper().split()
    if fields[:1] != ["#CHROM"]:
        if len(fields) not in _BIM_COLUMNS:
            raise InputError(
                f"{place}: found {len(fields)} columns in {shown(line.strip())}. Expected six, separated by "
                "tabs or spaces: chromosome, ID, centimorgans (optional), position, A1, A2."
            )
        _check_not_shifted(dict(zip(_BIM_COLUMNS[len(fields)], fields, strict=True)), line, place)
        return _BIM_COLUMNS[len(fields)]
    for needed in _PVAR_NAMES:
        if fields.count(needed) != 1:
            raise InputError(f"{place}: the header needs one {needed} column. Export the fileset again.")
    # Only the columns up to the last that we use are parsed: INFO may hold spaces.
    n_used = max(map(fields.index, _PVAR_NAMES)) + 1
    if n_used > _MAX_PVAR_COLUMNS:
        raise InputError(f"{place}: ID, POS, REF and ALT must follow #CHROM. Export the fileset again.")
    return [_PVAR_NAMES.get(field, f"_{i}") for i, field in enumerate(fields[:n_used])]


def _check_not_shifted(values: dict[str, str], line: str, place: str) -> None:
    """With or without centimorgans, a .bim has the length of the other form once a column comes or goes."""
    centimorgans = values.get("CM", "0")
    has_id_for_centimorgans = not (_NUMBER.fullmatch(centimorgans) or is_missing_number(centimorgans))
    has_position_for_allele = "CM" not in values and values["A1"].isdecimal() and len(values["A1"]) > 2
    if has_position_for_allele or (has_id_for_centimorgans and values["BP"].isdecimal()):
        raise InputError(
            f"{place}: {shown(line.strip())} seems to have a column too many or too few. Expected "
            "chromosome, ID, centimorgans (optional), position, A1, A2, and no row names."
        )


def _split(text: str, layout: _Layout, position_type: pl.DataType) -> pl.DataFrame:
    """A row for each line of tabs, with nulls where it is short, or its position is not of that type."""
    return pl.read_csv(
        ("\t".join(layout.columns + layout.further) + "\n" + text).encode(),
        separator="\t",
        quote_char=None,
        infer_schema=False,
        schema_overrides={"BP": position_type},
        ignore_errors=True,
        truncate_ragged_lines=True,
    )


def _regular_lines(chunk: str, layout: _Layout) -> pl.DataFrame | None:
    """Lines as programs write them: one separator between fields, and plain positions. None for others."""
    if chunk.startswith("#") or ("#" in chunk and "\n#" in chunk) or (layout.by_tabs and " " in chunk):
        return None
    fields = _split(chunk.replace(" ", "\t"), layout, pl.UInt32())
    has_surplus = "SURPLUS" in layout.further and fields["SURPLUS"].null_count() < fields.height
    return None if has_surplus or any(fields[column].has_nulls() for column in layout.columns) else fields


def _any_lines(chunk: str, layout: _Layout, name: str, first_line: int) -> pl.DataFrame:
    """The lines that are variants, or an error for the first that is damaged."""
    fields = _split(chunk if layout.by_tabs else single_tabs(chunk), layout, pl.String())
    fields = fields.select(pl.all().str.strip_chars().replace("", None)).with_row_index("ROW")
    records = fields.filter(~pl.col("CHR").str.starts_with("#").fill_null(pl.col("BP").is_null()))
    is_ragged = pl.any_horizontal(pl.col(layout.columns).is_null())
    if "SURPLUS" in layout.further:
        is_ragged |= pl.col("SURPLUS").is_not_null()
    position = whole_number(pl.col("BP"))
    if (damaged := records.with_columns(RAGGED=is_ragged).filter(is_ragged | position.is_null())).height:
        row = damaged["ROW"][0]
        cause = (
            f"it does not fill the {len(layout.columns)} columns exactly"
            if damaged["RAGGED"][0]
            else f"the position (column {layout.columns.index('BP') + 1}) is not a whole number"
        )
        line = chunk.split("\n")[row]
        raise InputError(
            f"{name}, line {first_line + row}: {cause}: {shown(line)}. Correct or remove the line, or "
            "export the fileset again."
        )
    return records.with_columns(BP=position)
