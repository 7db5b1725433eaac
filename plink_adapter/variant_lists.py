"""Lists of variant IDs."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import polars as pl
from numpy.typing import NDArray

from plink_adapter import limits, storage
from plink_adapter.cells import Cells, guess_separator, split_cells
from plink_adapter.matching import look_alike, no_match
from plink_adapter.tables import Source, find_header, is_frame, is_location, read_cells, simplified
from plink_adapter.text import read_chunks, split_lines
from plink_adapter.variant_table import VariantTable

_TITLES = ("snp", "rsid", "snpid", "variantid", "markername", "variant", "marker", "id")
#: The lines that show a list's separator and header.
_HEAD_LINES = 50


def read_variant_list(
    source: Source, variants: VariantTable, *, must_match: bool = True
) -> NDArray[np.bool_]:
    """Which variants a file, a frame or a sequence names by ID.

    As in PLINK every word of a file is an ID, unless a header marks their column. An ID names every
    variant that has it, except ``.``, which names none. Naming none is an error; without ``must_match``
    it is accepted if the list is empty, or holds IDs of the cohort's kind.
    """
    origin = storage.redact(source) if is_location(source) else "the list of variants"
    ids = read_variant_ids(source, variants, origin)
    ids = ids.filter(ids != ".")
    is_named = named_by(ids, variants)
    if not is_named.any():
        known = variants.take(np.arange(0, len(variants), len(variants) // 10_000 + 1), ["SNP"])["SNP"]
        if must_match or not look_alike(ids, known):
            raise no_match(origin, "variant", ids, known)
    return is_named


def read_variant_ids(source: Source, variants: VariantTable, origin: str) -> pl.Series:
    """The IDs of a list, whether or not the cohort has them."""
    if is_frame(source):
        no_ids = pl.Series(dtype=pl.String)
        cells = read_cells(source, no_ids)[0]
        ids = cells.column(_id_column(cells, no_ids)[1] or 0).slice(1)
    elif is_location(source):
        ids = pl.concat([pl.Series(dtype=pl.String), *_ids_in_file(source, variants, origin)])
    else:
        ids = pl.Series([str(item) for item in source], dtype=pl.String)
    return ids.filter(ids != "")


def named_by(ids: pl.Series, variants: VariantTable) -> NDArray[np.bool_]:
    """Flags the variants that have one of these IDs."""
    if not len(ids):
        return np.zeros(len(variants), bool)
    # Ordered by hash once, since `is_in` would index a long list again for every chunk.
    ids = ids.gather(ids.hash().arg_sort())
    hashes = ids.hash().to_numpy()

    def is_listed(chunk: pl.DataFrame) -> pl.Series:
        places = np.searchsorted(hashes, chunk["SNP"].hash().to_numpy()).clip(max=len(ids) - 1)
        return ids.gather(places) == chunk["SNP"]

    return variants.flags(is_listed, ["SNP"])


def _known_among(words: pl.Series, variants: VariantTable) -> pl.Series:
    return variants.take(np.flatnonzero(named_by(words, variants)), ["SNP"])["SNP"]


def _ids_in_file(source: Source, variants: VariantTable, origin: str) -> Iterator[pl.Series]:
    column, separator = None, ""
    for chunk in read_chunks(source):
        if not separator:
            head = "\n".join(chunk.split("\n", _HEAD_LINES)[:-1])[: limits.MAX_COLUMNS - 1].replace('"', "")
            words = {
                word.strip() for line in head.split("\n") for mark in "\t;,| " for word in line.split(mark)
            }
            known = _known_among(pl.Series(list(words), dtype=pl.String), variants)
            separator = guess_separator(chunk, known)
            line, column = _id_column(split_cells(head, separator, origin), known)
            chunk = chunk.split("\n", line)[-1]
        if column is None:
            yield from _every_word(split_lines(chunk), variants)
        else:
            yield split_cells(chunk, separator, origin).column(column).drop_nulls()


def _every_word(lines: pl.Series, variants: VariantTable) -> Iterator[pl.Series]:
    is_bare = ~lines.str.contains(r"""[\s,;|"'#]""")
    yield lines.filter(is_bare)
    lines = lines.filter(~is_bare & ~lines.str.starts_with("#"))
    words = lines.str.extract_all(r'[^\s"]+').explode().drop_nulls()
    # An ID may itself hold a comma or semicolon, so only the unknown words are cut at those.
    whole = _known_among(words.filter(words.str.contains("[,;|']")), variants)
    yield whole
    if len(words):
        yield words.filter(~words.is_in(whole.implode())).str.extract_all(r"[^,;|']+").explode().drop_nulls()


def _id_column(cells: Cells, known: pl.Series) -> tuple[int, int | None]:
    """The line of the header, and the column that it marks as IDs; 0 and None without one."""
    header = find_header(cells, _TITLES, known)
    if header is None:
        return 0, None
    keys = [simplified(title) for title in cells.row(header)]
    is_table = len(keys) > 1 and len(keys) == cells.usual_width()
    column = next(keys.index(title) for title in _TITLES if title in keys)
    return int(cells.lines[header]), column if is_table else None
