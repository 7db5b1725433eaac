"""Stretches of the genome, as files and people write them."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

import numpy as np
import polars as pl
from numpy.typing import NDArray

from plink_adapter import storage
from plink_adapter.chromosomes import recode
from plink_adapter.errors import InputError
from plink_adapter.matching import look_alike
from plink_adapter.tables import Source, is_frame, is_location, read_cells
from plink_adapter.text import shown, simplified
from plink_adapter.variant_table import VariantTable

_POSITION = r"\d[\d,_]{0,20}(?:\.\d{1,20})?(?:e\+?\d{1,2})?"
_SPAN = re.compile(
    rf"(\S+?)(?: ?: ?|\t| )({_POSITION}) ?([km]b?|bp)?(?: ?(?:-|\u2013|\.\.|:) ?|\t| )"
    rf"({_POSITION}) ?([km]b?|bp)?(?:\s|$)",
    re.IGNORECASE,
)
#: Of "90.000" or "2 000 000", `_SPAN` would take the first digits for the whole position.
_IN_THOUSANDS = re.compile(r"\d{1,3}[.\s]\d{3}(\s|$)")
_UNITS = {"k": 1e3, "m": 1e6, "b": 1.0}
_TITLES = (
    ("chr", "chrom", "chromosome", "contig", "seqnames"),
    ("start", "chromstart", "from", "begin", "bp1", "startbp"),
    ("end", "chromend", "to", "stop", "bp2", "endbp"),
)
_SCHEMA = pl.Schema({"CHR": pl.String, "START": pl.Int64, "END": pl.Int64})


def read_regions(source: Source) -> pl.DataFrame:
    """Read regions as CHR, START and END, both ends included.

    Parameters
    ----------
    source : path, URL, DataFrame, or one or several strings
        Each row is ``chromosome start end`` or ``chromosome:start-end``. A file named ``.bed`` is in
        UCSC's coordinates, which count starts from 0.
    """
    if isinstance(source, str) and _SPAN.fullmatch(source) and not os.path.exists(source):
        source = [source]
    if is_location(source) or is_frame(source):
        rows = _file_rows(source)
    else:
        rows = ((f"Region {number}", str(text).strip()) for number, text in enumerate(source, 1))
    is_ucsc = is_location(source) and storage.redact(source).lower().endswith((".bed", ".bed.gz"))
    regions = [_parsed(text, place, is_ucsc) for place, text in rows]
    return pl.DataFrame(regions, schema=_SCHEMA, orient="row")


def _file_rows(source: Source) -> Iterator[tuple[str, str]]:
    cells, origin = read_cells(source, pl.Series(dtype=pl.String))
    rows = cells.rows()
    order, first = None, 0
    for number, row in enumerate(rows[:100]):
        keys = [simplified(value) for value in row]
        found = [next((keys.index(key) for key in keys if key in titles), None) for titles in _TITLES]
        if None not in found:
            order, first = [column for column in found if column is not None], number + 1
            break
    # Commas in "6:25,000,000-35,000,000" separate nothing.
    is_grouped = cells.separator == "," and order is None
    n_regions = 0
    for line, row in zip(cells.lines[first:], rows[first:], strict=True):
        text = "\t".join(
            row if order is None or len(row) <= max(order) else [row[column] for column in order]
        )
        if is_grouped and ":" in row[0]:
            text = re.sub(r"(?<=\d)\t(?=\d{3}(?!\d))", ",", text)
        is_title = n_regions == 0 and not re.search(r"\d", text) and line != cells.lines[-1]
        if not (is_title or row[0].startswith(("#", "track", "browser"))):
            n_regions += 1
            yield f"{origin}, line {line}", text


def _parsed(text: str, place: str, is_ucsc: bool) -> tuple[str, int, int]:
    if span := _SPAN.match(text[:1000]):
        chromosome, start_text, start_unit, end_text, end_unit = span.groups()
        start = _position(start_text, start_unit or end_unit)
        end = _position(end_text, end_unit)
        is_in_thousands = not end_unit and _IN_THOUSANDS.match(text, span.start(4))
        if start is not None and end is not None and not is_in_thousands:
            if start > end:
                raise InputError(f"{place}: {shown(text)} ends before it starts. Swap the positions.")
            return chromosome, start + is_ucsc, end
    raise InputError(
        f"{place}: {shown(text)} is not a region. Write a chromosome, a start and an end in base pairs, "
        "as in '6 25000000 35000000', 'chr6:25000000-35000000' or '6:25-35Mb'."
    )


def _position(text: str, unit: str | None) -> int | None:
    if "," in text and not re.fullmatch(r"\d{1,3}(,\d{3})+(\.0+)?", text):
        return None
    value = float(re.sub("[,_]", "", text)) * _UNITS[(unit or "b")[0].lower()]
    return round(value) if abs(value - round(value)) < 1e-3 and value < 2**53 else None


def in_regions(variants: VariantTable, regions: pl.DataFrame, n_autosomes: int | None) -> NDArray[np.bool_]:
    """Which variants lie in a region. Chromosome names match however either side spells them."""
    spans = regions.with_columns(recode(regions["CHR"], n_autosomes)).sort("START")
    # With the furthest end so far, the last region that starts before a variant decides.
    spans = spans.with_columns(pl.col("END").cum_max().over("CHR"))
    names, wanted = recode(variants.chromosome_names, n_autosomes), spans["CHR"].implode()
    if spans.height and not names.is_in(wanted).any() and not _named_alike(spans["CHR"], names):
        raise InputError(
            f"The regions are on chromosomes such as {shown(regions['CHR'][0])}, but the genotypes name "
            f"theirs like {shown(variants.chromosome_names[0])}. Use the same names."
        )

    def is_inside(chunk: pl.DataFrame) -> NDArray[np.bool_]:
        places = chunk.with_columns(recode(chunk["CHR"], n_autosomes)).with_row_index("row")
        candidates = places.filter(pl.col("CHR").is_in(wanted)).sort("BP")
        nearest = candidates.join_asof(
            spans, left_on="BP", right_on="START", by="CHR", check_sortedness=False
        )
        inside = np.zeros(chunk.height, bool)
        inside[nearest.filter(pl.col("BP") <= pl.col("END"))["row"].to_numpy()] = True
        return inside

    return variants.flags(is_inside, ["CHR", "BP"])


def _named_alike(theirs: pl.Series, ours: pl.Series) -> bool:
    """Whether two sets of canonical names follow one scheme. X and the like belong with numbers."""
    theirs, ours = (names.unique().str.replace("^(X|Y|XY|MT|Z|W)$", "0") for names in (theirs, ours))
    return look_alike(theirs, ours)
