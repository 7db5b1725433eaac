"""Which columns of a table hold the sample IDs. The cohort's IDs decide."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from plink_adapter.matching import find, is_known, joined, two_readings
from plink_adapter.text import simplified

FID_TITLES = ("fid", "famid", "familyid", "id1")
IID_TITLES = (
    *("iid", "id", "sampleid", "sample", "samplename", "s", "eid", "feid", "individualid", "individual"),
    *("indid", "ind", "subjectid", "subject", "participantid", "personid", "id2"),
)
PARENT_TITLES = ("pat", "mat", "dad", "mom", "father", "mother", "paternalid", "maternalid")
#: Further to the right, a column of IDs needs one of those titles.
_MAX_SEARCHED = 100
_Column = Callable[[int], pl.Series]


@dataclass(frozen=True, eq=False)
class _Reading:
    """One choice of ID columns. ``rows`` has the sample that each row of the table then names, or -1."""

    fid: int | None
    iid: int
    rows: NDArray[np.int64]
    n_named: int
    is_pair: bool
    counts_rows: bool

    @property
    def distinct_share(self) -> float:
        return self.n_named / max(1, np.count_nonzero(self.rows >= 0))


def find_id_columns(
    column: _Column, titles: list[str], samples: pl.DataFrame, origin: str, *, needs_data: bool
) -> tuple[int | None, int]:
    """The column of FIDs, if there is one, and that of IIDs.

    The title IID settles it. Otherwise each column that names many samples, each once, is a reading of
    the table. Those with the best evidence must agree.
    """
    keys, width = [simplified(title) for title in titles] if any(titles) else [], len(titles)
    if "iid" in keys:
        return _titled_fid(keys, keys.index("iid")), keys.index("iid")
    readings = [_reading(column, keys, n, samples) for n in _candidates(column, keys, width, samples["IID"])]
    titled = [each for each in readings if keys and keys[each.iid] in IID_TITLES]
    top = max(readings, key=lambda each: each.n_named)
    if not top.n_named:
        # PLINK's layout, so that the message for a file of strangers shows their IDs.
        usual = titled[0] if titled else readings[int(width > 1 + needs_data)]
        return usual.fid, usual.iid
    # Row numbers name the samples 1, 2, 3... in any table, so they put few rivals out of the running.
    enough = max(each.n_named / (10 if each.counts_rows else 2) for each in readings)
    readings = [
        each
        for each in readings
        if each.n_named >= (1 if each in titled else enough)
        and each.distinct_share >= 0.9 * top.distinct_share
    ]

    def evidence(reading: _Reading) -> tuple[bool, ...]:
        key = keys[reading.iid] if keys else None
        leaves_data = width > (reading.iid + 1 if key is None else 1 + (reading.fid is not None))
        is_row_name = key in ("", "unnamed0") and (reading.counts_rows or bool(titled))
        return (
            leaves_data or not needs_data,
            not is_row_name,
            key not in FID_TITLES + PARENT_TITLES,
            reading.is_pair,
        )

    best = max(readings, key=lambda each: (evidence(each), each.n_named))
    for other in readings:
        differs = (other.rows != best.rows) & (other.rows >= 0) & (best.rows >= 0)
        if differs.any() and evidence(other) == evidence(best):
            sides = [(n, titles[n], column(n)) for n in sorted((best.iid, other.iid))]
            raise two_readings(origin, "sample", sides, int(differs.argmax()), "Title the right one IID.")
    return best.fid, best.iid


def _candidates(column: _Column, keys: list[str], width: int, known: pl.Series) -> list[int]:
    """Without a header, the leading columns. With one, also any that has an ID's title or shows an ID."""
    if not keys:
        has_row_names = column(0).str.contains(r"^\d+$").all()
        return list(range(min(width, 3 if has_row_names else 2)))
    step = min(len(column(0)), len(known)) // 1000 + 1
    glance = [column(n).gather_every(step) for n in range(min(width, _MAX_SEARCHED))]
    shows_id = np.flatnonzero(
        is_known(pl.concat(glance), known).reshape(len(glance), len(glance[0])).any(axis=1)
    )
    return [n for n, key in enumerate(keys) if n < 2 or key in IID_TITLES or n in shows_id]


def _titled_fid(keys: list[str], iid: int) -> int | None:
    if keys[iid - 1 : iid] in (["family"], ["fam"]):
        return iid - 1
    return next((n for n, key in enumerate(keys) if key in FID_TITLES and n != iid), None)


def _reading(column: _Column, keys: list[str], iid: int, samples: pl.DataFrame) -> _Reading:
    """With the FIDs in the column of that title, or else in the one before the IIDs if it fits."""
    iids, fid = column(iid), _titled_fid(keys, iid)
    rows, is_pair = find(iids, samples["IID"]), False
    is_titled = fid is not None or (bool(keys) and keys[iid] in IID_TITLES)
    if (before := fid if is_titled else iid - 1) is not None and before >= 0:
        fids = column(before)
        exact = find(joined(fids, iids), joined(samples["FID"], samples["IID"]))
        n_fitting = np.count_nonzero((exact >= 0) | ((fids == iids).to_numpy() & (rows >= 0) & (not keys)))
        is_pair = bool(2 * n_fitting > np.count_nonzero(rows >= 0))
        rows = np.where(exact >= 0, exact, rows)
        if is_pair or (iid == 1 and keys[:1] != [""] and not counts_rows(fids)):
            fid = before
    return _Reading(
        fid, iid, rows, np.count_nonzero(np.bincount(rows[rows >= 0])), is_pair, counts_rows(iids)
    )


def counts_rows(values: pl.Series) -> bool:
    """Whether a column is 1, 2, 3... or 0, 1, 2..."""
    steps = values.cast(pl.Float64, strict=False).to_numpy() - np.arange(len(values))
    return len(values) > 1 and bool((steps == 0).all() or (steps == 1).all())
