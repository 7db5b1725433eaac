"""Which columns of a table hold the sample IDs. The cohort's IDs decide."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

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
FATHER_TITLES = ("pat", "dad", "father", "fatherid", "paternalid", "sire")
MOTHER_TITLES = ("mat", "mom", "mother", "motherid", "maternalid", "dam")
PARENT_TITLES = FATHER_TITLES + MOTHER_TITLES
ROW_NAME_TITLES = ("", "unnamed0")
#: Further to the right, a column of IDs needs one of those titles.
_MAX_SEARCHED = 100
_Column = Callable[[int], pl.Series]


class _Reading(NamedTuple):
    """One choice of ID columns. ``rows`` has the sample that each row of the table then names, or -1."""

    fid: int | None
    iid: int
    rows: NDArray[np.int64]
    n_samples: int
    distinct_share: float
    fits_fids: bool
    counts_rows: bool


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
    titled = [n for n, key in enumerate(keys) if key in IID_TITLES]
    top = max(readings, key=lambda each: each.n_samples)
    if not top.n_samples:
        # PLINK's layout, so that the message for a file of strangers shows their IDs.
        return _reading(column, keys, titled[0] if titled else int(width > 1 + needs_data), samples)[:2]
    # Row numbers name the samples 1, 2, 3... in any table, so they put few rivals out of the running.
    enough = max(each.n_samples / (10 if each.counts_rows else 2) for each in readings)
    rivals = [each for each in readings if each.n_samples >= (1 if each.iid in titled else enough)]
    rivals = [each for each in rivals if each.distinct_share >= 0.9 * top.distinct_share]

    def evidence(reading: _Reading) -> tuple[bool, ...]:
        key, n_ids = (keys[reading.iid], 1 + (reading.fid is not None)) if keys else (None, reading.iid + 1)
        is_row_name = key in ROW_NAME_TITLES and (reading.counts_rows or bool(titled))
        is_relative = key in FID_TITLES + PARENT_TITLES
        return width > n_ids or not needs_data, not is_row_name, not is_relative, reading.fits_fids

    best = max(rivals, key=lambda each: (evidence(each), each.n_samples))
    for other in rivals:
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
    is_id = is_known(pl.concat(glance), known).reshape(len(glance), len(glance[0]))
    return [n for n, key in enumerate(keys) if n < 2 or key in IID_TITLES or is_id[n : n + 1].any()]


def _titled_fid(keys: list[str], iid: int) -> int | None:
    if keys[iid - 1 : iid] in (["family"], ["fam"]):
        return iid - 1
    return next((n for n, key in enumerate(keys) if key in FID_TITLES and n != iid), None)


def _reading(column: _Column, keys: list[str], iid: int, samples: pl.DataFrame) -> _Reading:
    """With the FIDs in the column of that title, or else in the one before the IIDs if it fits."""
    iids, fid = column(iid), _titled_fid(keys, iid)
    rows, fits_fids = find(iids, samples["IID"]), False
    before = fid if fid is not None or (keys and keys[iid] in IID_TITLES) else iid - 1
    if before is not None and before >= 0:
        fids = column(before)
        exact = find(joined(fids, iids), joined(samples["FID"], samples["IID"]))
        # Without a header, an ID that is written twice is PLINK's FID and IID, whatever the cohort's FIDs.
        fits = (exact >= 0) | ((fids == iids).to_numpy() & (rows >= 0) & (not keys))
        fits_fids, rows = 2 * fits.sum() > (rows >= 0).sum(), np.where(exact >= 0, exact, rows)
        if fits_fids or (iid == 1 and keys[:1] != [""] and not counts_rows(fids)):
            fid = before
    uses = np.bincount(rows[rows >= 0])
    n_samples = int(np.count_nonzero(uses))
    return _Reading(fid, iid, rows, n_samples, n_samples / (uses.sum() or 1), fits_fids, counts_rows(iids))


def counts_rows(values: pl.Series) -> bool:
    """Whether a column is 1, 2, 3... or 0, 1, 2..."""
    steps = values.cast(pl.Float64, strict=False).to_numpy() - np.arange(len(values))
    return len(values) > 1 and bool((steps == 0).all() or (steps == 1).all())
