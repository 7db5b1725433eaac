"""Which sample of the cohort each row of a file means."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from plink_adapter.errors import InputError
from plink_adapter.text import shown

_NO_FAMILY = ["0", "", "NA", "."]


def match_samples(
    fids: pl.Series | None, iids: pl.Series, samples: pl.DataFrame, where: Callable[[int], str]
) -> NDArray[np.int64]:
    """The cohort's row for each ID, or -1.

    IDs match by FID and IID; by IID alone when there are no FIDs, or when those of either side say
    nothing. An ID that is ambiguous, or that a spreadsheet seems to have rewritten, is an error,
    which ``where`` places.
    """
    ours, theirs = samples["IID"], iids
    rows = np.full(len(iids), -1) if fids is None else find(joined(fids, iids), joined(samples["FID"], ours))
    if (rows >= 0).all():
        return rows
    by_iid = find(iids, ours)
    is_open = (rows < 0) & (by_iid >= 0)
    if fids is None or _say_nothing(fids, iids) or _say_nothing(samples["FID"], ours):
        if (is_ambiguous := is_open & ours.is_duplicated().to_numpy()[by_iid]).any():
            row = int(is_ambiguous.argmax())
            raise InputError(
                f"{where(row)}: the IID {shown(iids[row])} is ambiguous, since several families of the "
                "genotypes have it. Give FID and IID."
            )
        if fids is not None:
            # A row that names a sample exactly leaves no room for a namesake from another family.
            is_open &= ~np.isin(by_iid, rows)
        rows = np.where(is_open, by_iid, rows)
    else:
        if (
            is_open.any()
            and not ours.is_duplicated().any()
            and iids.n_unique() == joined(fids, iids).n_unique()
        ):
            row = int(is_open.argmax())
            raise InputError(
                f"{where(row)}: {shown(iids[row])} has the FID {shown(fids[row])}, but "
                f"{shown(samples['FID'][int(by_iid[row])])} in the genotypes. Correct the FID, or "
                "leave that column out to match by IID."
            )
        ours, theirs = joined(samples["FID"], ours), joined(fids, iids)
    _check_near_misses(theirs, ours, rows, where)
    return rows


def joined(fids: pl.Series, iids: pl.Series) -> pl.Series:
    """One key for each pair of IDs."""
    return fids + "\t" + iids


def find(keys: pl.Series, among: pl.Series) -> NDArray[np.int64]:
    """The first place of each key among others, or -1."""
    if len(keys) == len(among) and keys.equals(among) and among.n_unique() == len(among):
        return np.arange(len(keys))
    places = among.to_frame("key").with_row_index("place").unique("key", keep="first")
    found = keys.to_frame("key").join(places, on="key", how="left", maintain_order="left")
    return found["place"].cast(pl.Int64).fill_null(-1).to_numpy(writable=True)


def _say_nothing(fids: pl.Series, iids: pl.Series) -> bool:
    return bool((fids.is_in(_NO_FAMILY) | (fids == iids)).all())


def _check_near_misses(
    theirs: pl.Series, ours: pl.Series, rows: NDArray[np.int64], where: Callable[[int], str]
) -> None:
    """Refuse 7 for 007: the IDs without zeros still match, so the rest would be lost unnoticed."""
    strays = np.flatnonzero(rows < 0)
    if not len(strays):
        return
    if len(shortened := theirs.gather(strays).str.contains(r"(^|\t)\d(\.\d+)?[eE]\+\d+$").arg_true()):
        row = int(strays[shortened[0]])
        raise InputError(
            f"{where(row)}: the ID {shown(theirs[row].split()[-1])} is a "
            "number that R or a spreadsheet has shortened. Save the file again with the IDs as text."
        )
    unclaimed = ours.gather(np.setdiff1d(np.arange(len(ours)), rows))
    near = find(loosened(theirs.gather(strays)), loosened(unclaimed))
    if (near >= 0).any():
        place = int((near >= 0).argmax())
        row = int(strays[place])
        written, meant = (shown(key.replace("\t", " ")) for key in (theirs[row], unclaimed[int(near[place])]))
        raise InputError(
            f"{where(row)}: the ID {written} is not in the genotypes, but {meant} is. Write IDs exactly as "
            "the genotypes do; in a spreadsheet, format their column as text."
        )


def loosened(ids: pl.Series) -> pl.Series:
    """IDs without what spreadsheets and typing change: case, Unicode form, zeros, quotes."""
    return (
        ids.str.normalize("NFKC")
        .str.to_lowercase()
        .str.replace_all(r"""[='"\u2018-\u201d,]|\b0+\B|\.0+\b""", "")
    )


def no_match(origin: str, noun: str, theirs: pl.Series, ours: pl.Series) -> InputError:
    """The error for a file that shares no ID with the genotypes, with examples from both sides."""
    here, there = (
        ", ".join(shown(key.replace("\t", " ")) for key in keys.drop_nulls().head(3))
        for keys in (theirs, ours)
    )
    if not here:
        return InputError(f"{origin} is empty: it lists no {noun}. Check that it is the right file.")
    return InputError(
        f"{origin} shares no {noun} ID with the genotypes. It has {here}; the genotypes have {there}. "
        "Check that it is the right file, and write the IDs as the genotypes do."
    )


def look_alike(theirs: pl.Series, ours: pl.Series) -> bool:
    """Whether most IDs have the pattern of letters, digits and marks that some of ours have."""

    def patterns(ids: pl.Series) -> pl.Series:
        spread = ids.gather_every(len(ids) // 10_000 + 1)
        return spread.str.replace_all(r"\pL+", "a").str.replace_all(r"\d+", "0")

    return 2 * patterns(theirs).is_in(patterns(ours).implode()).sum() >= len(patterns(theirs))
