"""Lists of samples and of pairs of relatives, and sample labels."""

from __future__ import annotations

import numpy as np
import polars as pl
from numpy.typing import NDArray

from plink_adapter.cells import Cells, guess_separator, split_cells
from plink_adapter.columns import read_columns
from plink_adapter.errors import InputError
from plink_adapter.matching import joined, look_alike, match_samples, no_match
from plink_adapter.tables import (
    Source,
    even_rows,
    find_header,
    is_frame,
    is_location,
    lay_out,
    read_cells,
    simplified,
    without_comments,
)
from plink_adapter.values import Column, as_categories, as_numbers

_PAIR_TITLES = (("iid1", "iid2"), ("id1", "id2"), ("sample1", "sample2"), ("i", "j"), ("is", "js"))
# The kinship coefficient is this share of each column's value.
_KINSHIP_TITLES = {"kinship": 1.0, "kin": 1.0, "phi": 1.0, "pihat": 0.5}


def read_sample_list(source: Source, samples: pl.DataFrame, *, must_match: bool = True) -> NDArray[np.bool_]:
    """Which samples a file, a frame, or a sequence of IIDs or (FID, IID) pairs names.

    Naming none is an error. Without ``must_match`` it is accepted if the list is empty, or holds IDs of
    the cohort's kind.
    """
    known = samples["IID"]
    if is_location(source) or is_frame(source):
        cells, origin = read_cells(source, known)
        if _is_one_line_of_iids(cells, samples):
            cells = split_cells("\n".join(cells.row(0)), "\t", origin)
    else:
        origin = "the list of samples"
        cells = _sequence_cells(source, known, origin)
    table = lay_out(cells, origin, samples, needs_data=False)
    fids, iids = table.ids()
    rows = match_samples(fids, iids, samples, table.where)
    if not (rows >= 0).any():
        # With IDs of the cohort in another column, or its FIDs alone, the form was not understood.
        is_elsewhere = any(table.cells.column(n).is_in(known.implode()).any() for n in range(2, table.width))
        is_elsewhere |= bool(iids.is_in(samples["FID"].implode()).any()) and fids is None
        if must_match or is_elsewhere or not look_alike(iids, known):
            theirs = iids if fids is None else joined(fids, iids)
            raise no_match(origin, "sample", theirs, joined(samples["FID"], known))
    return np.isin(np.arange(samples.height), rows)


def _sequence_cells(items: Source, known: pl.Series, origin: str) -> Cells:
    rows = (
        "\t".join(map(str, item)) if isinstance(item, (tuple, list, np.ndarray)) else str(item)
        for item in items
    )
    text = "".join(row + "\n" for row in rows)
    return split_cells(text, guess_separator(text, known), origin)


def _is_one_line_of_iids(cells: Cells, samples: pl.DataFrame) -> bool:
    """Whether the file is ``a,b,c``, rather than one sample's FID, IID and more."""
    if len(cells) != 1 or len(row := cells.row(0)) < 2:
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
    origin = "the list of pairs"
    is_table = is_location(source) or is_frame(source)
    cells, origin = (
        read_cells(source, known) if is_table else (_sequence_cells(source, known, origin), origin)
    )
    header = find_header(cells, [first for first, _ in _PAIR_TITLES], known)
    keys = [] if header is None else [simplified(title) for title in cells.row(header)]
    body = without_comments(cells.take(np.arange(0 if header is None else header + 1, len(cells))), known)
    if not len(body):
        return np.empty((0, 2), np.int64)
    body = even_rows(body, len(keys) or body.usual_width(), origin, known)

    sides = []
    for fid, iid in _pair_columns(keys, body.usual_width(), origin):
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


def _pair_columns(keys: list[str], width: int, origin: str) -> list[tuple[int | None, int]]:
    """The FID and IID columns of each side."""
    for titles in _PAIR_TITLES:
        if set(titles) <= set(keys):
            # KING's .kin has one FID for both.
            fids = [
                next((keys.index(t) for t in (f"fid{side}", "fid") if t in keys), None) for side in (1, 2)
            ]
            return [(fid, keys.index(title)) for fid, title in zip(fids, titles, strict=True)]
    if keys or width not in (2, 4):
        raise InputError(
            f"{origin} is not a list of pairs. Expected the columns IID1 IID2, or FID1 IID1 FID2 IID2; "
            "with any more, a header must name those."
        )
    return [(None, 0), (None, 1)] if width == 2 else [(0, 1), (2, 3)]


def read_labels(source: Source, samples: pl.DataFrame, *, name: str | None = None) -> pl.Series:
    """Each sample's group as text, or null, from the named column of a table or its first data column."""
    column = next(read_columns(source, samples, names=None if name is None else [name], default_name="LABEL"))
    labels = as_categories(column)
    if not labels.count():
        raise InputError(f"{column.title} has no label for any sample. Choose another with --label-name.")
    return labels
