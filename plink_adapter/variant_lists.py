"""Lists of variant IDs."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Iterable, Iterator

import numpy as np
import polars as pl
from numpy.typing import NDArray

from plink_adapter import limits, storage
from plink_adapter.cells import Cells, guess_separator, split_cells
from plink_adapter.matching import is_known, look_alike, no_match, two_readings
from plink_adapter.tables import Source, is_frame, is_location, read_cells, split_header
from plink_adapter.text import read_chunks, simplified, split_lines
from plink_adapter.variant_table import VariantTable

_TITLES = ("snp", "rsid", "snpid", "variantid", "markername", "variant", "marker", "id")
#: The lines that show a list's separator and header.
_HEAD_LINES = 50


def read_variant_list(
    source: Source, variants: VariantTable, *, must_match: bool = True
) -> NDArray[np.bool_]:
    """Which variants a file, a frame or a sequence names by ID.

    As in PLINK every word of a file is an ID, unless a header marks a table. An ID names every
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
        cells = read_cells(source, pl.Series(dtype=pl.String))[0]
        ids = _ids_in_table(cells.rows(1)[0], [cells.take(slice(1, None))], variants, origin)
    elif is_location(source):
        ids = _ids_in_file(source, variants, origin)
    else:
        ids = pl.Series([str(item) for item in source], dtype=pl.String)
    return ids.filter(ids != "")


def named_by(ids: pl.Series, variants: VariantTable) -> NDArray[np.bool_]:
    """Flags the variants that have one of these IDs."""
    return variants.flags(with_ids(ids), ["SNP"]) if len(ids) else np.zeros(len(variants), bool)


def with_ids(ids: pl.Series) -> Callable[[pl.DataFrame], NDArray[np.bool_]]:
    """A test that flags, in a frame of variants, those with one of these IDs."""
    # Ordered by hash once, since `is_in` would index a long list again for every frame.
    ordered = ids.gather(ids.hash().arg_sort())
    hashes, padded = ordered.hash().to_numpy(), ordered.extend_constant(None, 1)

    def is_listed(frame: pl.DataFrame) -> NDArray[np.bool_]:
        places = np.searchsorted(hashes, frame["SNP"].hash().to_numpy())
        return padded.gather(places).eq_missing(frame["SNP"]).to_numpy()

    return is_listed


def _known_among(words: pl.Series, variants: VariantTable) -> pl.Series:
    return variants.take(np.flatnonzero(named_by(words.filter(words != "."), variants)), ["SNP"])["SNP"]


def _ids_in_file(source: Source, variants: VariantTable, origin: str) -> pl.Series:
    chunks = read_chunks(source)
    first = next(chunks, "\n")
    head = "\n".join(first.split("\n", _HEAD_LINES)[:-1])[: limits.MAX_COLUMNS - 1]
    known = _known_among(pl.Series(re.findall(r'[^\s"]+', head) + re.split(r'[\s,;|"]+', head)), variants)
    separator = guess_separator(first, known)
    titles, body = split_header(split_cells(head, separator, ""), _TITLES, known)
    id_titles = [title for title in titles if simplified(title) in _TITLES]
    if id_titles and sum(map(bool, titles)) > 1 and (not len(body) or abs(len(titles) - body.width()) <= 1):
        n_above = body.lines[0] - 1 if len(body) else _HEAD_LINES
        texts = itertools.chain([first.split("\n", n_above)[-1]], chunks)
        return _ids_in_table(
            titles, (split_cells(text, separator, origin) for text in texts), variants, origin
        )
    lines = map(split_lines, itertools.chain([first], chunks))
    ids = pl.concat([words for each in lines for words in _every_word(each, variants)])
    return ids.filter(~ids.is_in(id_titles))


def _ids_in_table(
    titles: list[str], pieces: Iterable[Cells], variants: VariantTable, origin: str
) -> pl.Series:
    """Each row's ID, from whichever column has one of the cohort's. Two that differ are an error."""
    first = next(pieces := iter(pieces))
    numbers = [n for n, title in enumerate(titles) if simplified(title) in _TITLES]
    glance = [first.column(n).gather_every(len(first) // 1000 + 1) for n in range(len(titles))]
    known = _known_among(pl.concat(glance), variants)
    if not any(is_known(glance[n], known).any() for n in numbers):
        # A number may as well be a position.
        names = known.filter(known.cast(pl.Float64, strict=False).is_null())
        numbers = numbers + [n for n, ids in enumerate(glance) if is_known(ids, names).any()] or [0]
    table = pl.concat(
        pl.DataFrame({str(n): each.column(n) for n in numbers}) for each in itertools.chain([first], pieces)
    )
    if table.width == 1:
        return table.to_series()
    known = _known_among(pl.concat(table.get_columns()), variants)
    found = table.select(pl.when(pl.all().is_in(known.implode())).then(pl.all()))
    for one, other in itertools.combinations(found, 2):
        if len(rows := (one != other).arg_true()):
            sides = [(int(ids.name), titles[int(ids.name)], ids) for ids in (one, other)]
            raise two_readings(origin, "variant", sides, rows[0], "Leave one of them out.")
    return found.select(pl.coalesce(pl.all())).to_series().fill_null(table.to_series())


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
