"""Which columns of a table hold the sample IDs."""

from __future__ import annotations

import numpy as np
import polars as pl
from numpy.typing import NDArray

from plink_adapter.cells import Cells
from plink_adapter.frames import Frame, as_text
from plink_adapter.matching import joined
from plink_adapter.text import simplified

FID_TITLES = ("fid", "famid", "familyid")
IID_TITLES = (
    *("iid", "id", "sampleid", "sample", "samplename", "s", "eid", "feid", "individualid", "individual"),
    *("indid", "ind", "subjectid", "subject", "participantid", "personid"),
)


def is_known(values: pl.Series, known: pl.Series) -> NDArray[np.bool_]:
    if len(values) < len(known):
        known = known.filter(known.is_in(values.implode()))
    return values.is_in(known.implode()).fill_null(False).to_numpy()


def n_known(values: pl.Series, known: pl.Series) -> int:
    ids = as_text(values)
    return ids.filter(is_known(ids, known)).n_unique()


def find_id_columns(
    body: Cells | Frame, titles: list[str], width: int, samples: pl.DataFrame, needs_data: bool
) -> tuple[int | None, int]:
    """Which columns hold the FIDs, if any does, and the IIDs."""
    keys = [simplified(title) for title in titles]
    fid = next((column for column, key in enumerate(keys) if key in FID_TITLES), None)
    iid = keys.index("iid") if "iid" in keys else None
    if iid is None:
        # Other titles need proof: "ID" may be a row number, and IND a population.
        hits = {n: n_known(body.column(n), samples["IID"]) for n, key in enumerate(keys) if key in IID_TITLES}
        iid = max((n for n in hits if hits[n]), key=hits.__getitem__, default=None)
    if iid is None:
        return (0, 1) if fid == 0 and width > 1 else _leading_ids(body, width, samples, needs_data)
    if fid is None and iid == 1 and keys[0] in ("family", "fam"):
        fid = 0
    return fid, iid


def _leading_ids(
    body: Cells | Frame, width: int, samples: pl.DataFrame, needs_data: bool
) -> tuple[int | None, int]:
    """Whether rows start with FID and IID, or with IID alone, judged by which names more samples."""
    if width < 2:
        return None, 0
    first, second = as_text(body.column(0)), as_text(body.column(1))
    n_first, n_second = n_known(first, samples["IID"]), n_known(second, samples["IID"])
    n_pairs = n_known(joined(first, second), joined(samples["FID"], samples["IID"]))
    is_pair = (
        (n_pairs > 0 and 2 * n_pairs >= n_first)
        or n_second > n_first
        or (n_second == n_first and (width > 2 or not needs_data))
    )
    return (0, 1) if is_pair else (None, 0)
