"""Lists of samples and of pairs of relatives."""

from __future__ import annotations

import numpy as np
import polars as pl
from numpy.typing import NDArray

from plink_adapter.cells import Cells, guess_separator, split_cells
from plink_adapter.errors import InputError
from plink_adapter.matching import joined, look_alike, match_samples, no_match
from plink_adapter.tables import Source, even_rows, is_frame, is_location, lay_out, read_cells, split_header
from plink_adapter.text import simplified
from plink_adapter.values import Column, as_numbers

_PAIR_TITLES = (("iid1", "iid2"), ("id1", "id2"), ("sample1", "sample2"), ("i", "j"), ("is", "js"))
# The kinship coefficient is this share of each column's value.
_KINSHIP_TITLES = {"kinship": 1.0, "kin": 1.0, "phi": 1.0, "pihat": 0.5}


def read_sample_list(source: Source, samples: pl.DataFrame, *, must_match: bool = True) -> NDArray[np.bool_]:
    """Which samples a file, a frame, or a sequence of IIDs or (FID, IID) pairs names.

    Naming none is an error. Without ``must_match`` it is accepted if the list is empty, or holds IDs of
    the cohort's kind.
    """
    known = samples["IID"]
    cells, origin = _list_cells(source, known, "the list of samples")
    if _is_one_line_of_iids(cells, samples):
        cells = split_cells("\n".join(cells.rows(1)[0]), "\t", origin)
    table = lay_out(cells, origin, samples, needs_data=False)
    fids, iids = table.ids()
    rows = match_samples(fids, iids, samples, table.where)
    if not (rows >= 0).any():
        # With IDs of the cohort in another column, or its FIDs alone, the form was not understood.
        is_elsewhere = any(table.column(n).is_in(known.implode()).any() for n in range(2, len(table.titles)))
        is_elsewhere |= bool(iids.is_in(samples["FID"].implode()).any()) and fids is None
        if must_match or is_elsewhere or not look_alike(iids, known):
            raise no_match(origin, "sample", joined(fids, iids), joined(samples["FID"], known))
    return np.isin(np.arange(samples.height), rows)


def _list_cells(source: Source, known: pl.Series, origin: str) -> tuple[Cells, str]:
    """As `read_cells`, which also takes a sequence with an item for each row."""
    if is_location(source) or is_frame(source):
        return read_cells(source, known)
    rows = (item if isinstance(item, (tuple, list, np.ndarray)) else [item] for item in source)
    text = "".join("\t".join(map(str, row)) + "\n" for row in rows)
    return split_cells(text, guess_separator(text, known), origin), origin


def _is_one_line_of_iids(cells: Cells, samples: pl.DataFrame) -> bool:
    """Whether the file is ``a,b,c``, rather than one sample's FID, IID and more."""
    if len(cells) != 1 or len(row := cells.rows(1)[0]) < 2:
        return False
    is_pair = (joined(samples["FID"], samples["IID"]) == "\t".join(row[:2])).any()
    return not is_pair and samples["IID"].is_in(row).sum() > 1


def read_sample_pairs(
    source: Source, samples: pl.DataFrame, *, min_kinship: float = 0.0884
) -> NDArray[np.int64]:
    """Read pairs of relatives from PLINK 2, KING, PLINK 1.9's .genome, or two or four columns of IDs.

    Those programs also list unrelated pairs, so where the table gives a kinship (or PI_HAT, twice
    that), only pairs above ``min_kinship`` count.

    Returns
    -------
    (n_pairs, 2) array
        Rows of ``samples``, the lower first, each pair once. Pairs with an absent sample are left out.
    """
    known = samples["IID"]
    cells, origin = _list_cells(source, known, "the list of pairs")
    titles, body = split_header(cells, [first for first, _ in _PAIR_TITLES], known)
    keys = [simplified(title) for title in titles]
    if not len(body):
        return np.empty((0, 2), np.int64)
    body = even_rows(body, len(keys), origin, known)

    sides = []
    for fid, iid in _pair_columns(keys, origin):
        fids = None if fid is None else body.column(fid)
        sides.append(
            match_samples(fids, body.column(iid), samples, lambda n: f"{origin}, line {body.lines[n]}")
        )
        if (sides[-1] < 0).all() and not look_alike(body.column(iid), known):
            raise no_match(origin, "sample", body.column(iid), known)
    pairs = np.column_stack(sides)
    is_kept = (pairs >= 0).all(axis=1) & (pairs[:, 0] != pairs[:, 1])
    if title := next((title for title in _KINSHIP_TITLES if title in keys), None):
        kinship = as_numbers(Column(title, body.column(keys.index(title)), origin, body.lines, True))
        if kinship is not None:
            is_kept &= kinship * _KINSHIP_TITLES[title] > min_kinship
    return np.unique(np.sort(pairs[is_kept], axis=1), axis=0)


def _pair_columns(keys: list[str], origin: str) -> list[tuple[int | None, int]]:
    """The FID and IID columns of each side."""
    for titles in _PAIR_TITLES:
        if set(titles) <= set(keys):
            # KING's .kin has one FID for both.
            fids = [
                next((keys.index(t) for t in (f"fid{side}", "fid") if t in keys), None) for side in (1, 2)
            ]
            return [(fid, keys.index(title)) for fid, title in zip(fids, titles, strict=True)]
    first = int(any(keys) and not keys[0])  # After the row names of R or pandas.
    if len(keys) - first not in (2, 4):
        raise InputError(
            f"{origin} is not a list of pairs. Expected the columns IID1 IID2, or FID1 IID1 FID2 IID2; "
            "with any more, a header must name those."
        )
    return (
        [(None, first), (None, first + 1)] if len(keys) < 4 else [(first, first + 1), (first + 2, first + 3)]
    )
