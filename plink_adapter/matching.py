"""Which sample of the cohort each row of a file means."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from plink_adapter.errors import InputError
from plink_adapter.joined_ids import ending_in, have_no_family, named_alike
from plink_adapter.text import shown

#: Where a larger share of the FIDs differ, the same IIDs may be another study's.
_MAX_OTHER_FIDS = 0.1


def match_samples(
    fids: pl.Series | None, iids: pl.Series, samples: pl.DataFrame, where: Callable[[int], str]
) -> NDArray[np.int64]:
    """The cohort's row for each ID, or -1.

    IDs match by FID and IID. They match by IID alone when there are no FIDs, when those of either side say
    nothing, and for the few rows whose FID differs where IIDs are unique. An ID that is ambiguous, or that
    a spreadsheet seems to have rewritten, is an error, which ``where`` places. Where the two sides share
    no IID, one may have FID and IID joined into one name.
    """
    ours, theirs = samples["IID"], iids
    if iids.equals(ours) and (fids is None or fids.equals(samples["FID"])) and ours.n_unique() == len(ours):
        return np.arange(len(ours))
    rows = np.full(len(iids), -1) if fids is None else find(joined(fids, iids), joined(samples["FID"], ours))
    if (rows >= 0).all():
        return rows
    by_iid = find(iids, ours)
    if (by_iid < 0).all():
        given = pl.DataFrame({"FID": iids if fids is None else fids, "IID": iids})
        if (alike := named_alike(given, samples))[0] is not given:
            return match_samples(None, alike[0]["IID"], alike[1], where)
    is_open, is_shared = (rows < 0) & (by_iid >= 0), ours.is_duplicated().to_numpy()
    if fids is not None and not (have_no_family(fids, iids) or have_no_family(samples["FID"], ours)):
        if is_shared.any() or iids.n_unique() < joined(fids, iids).n_unique():
            # These IIDs tell samples apart only within a family.
            ours, theirs, is_open = joined(samples["FID"], ours), joined(fids, iids), np.zeros_like(is_open)
        elif is_open.sum() > _MAX_OTHER_FIDS * (by_iid >= 0).sum():
            row = int(is_open.argmax())
            raise InputError(
                f"{where(row)}: {shown(iids[row])} has the FID {shown(fids[row])}, but "
                f"{shown(samples['FID'][int(by_iid[row])])} in the genotypes. Correct the FID, or "
                "leave that column out to match by IID."
            )
    if (is_ambiguous := is_open & is_shared[by_iid]).any():
        row = int(is_ambiguous.argmax())
        raise InputError(
            f"{where(row)}: the IID {shown(iids[row])} is ambiguous, since several families of the "
            "genotypes have it. Give FID and IID."
        )
    # A row that names a sample exactly leaves no room for a namesake from another family.
    rows = np.where(is_open & ~np.isin(by_iid, rows), by_iid, rows)
    _check_near_misses(theirs, ours, rows, where)
    return rows


def joined(fids: pl.Series | None, iids: pl.Series) -> pl.Series:
    """One key for each pair of IDs."""
    return iids if fids is None else fids + "\t" + iids


def find(keys: pl.Series, among: pl.Series) -> NDArray[np.int64]:
    """The first place of each key among others, or -1."""
    if keys.equals(among) and among.n_unique() == len(among):
        return np.arange(len(keys))
    places = among.to_frame("key").with_row_index("place").unique("key", keep="first")
    found = keys.to_frame("key").join(places, on="key", how="left", maintain_order="left")
    return found["place"].cast(pl.Int64).fill_null(-1).to_numpy(writable=True)


def is_known(values: pl.Series, known: pl.Series) -> NDArray[np.bool_]:
    if len(values) < len(known):
        known = known.filter(known.is_in(values.implode()))
    return values.is_in(known.implode()).fill_null(False).to_numpy()


def _check_near_misses(
    theirs: pl.Series, ours: pl.Series, rows: NDArray[np.int64], where: Callable[[int], str]
) -> None:
    """Refuse 7 for 007: the IDs without zeros still match, so the rest would be lost unnoticed."""
    strays = np.flatnonzero(rows < 0)
    if not len(strays):
        return
    theirs, unclaimed = theirs.gather(strays), ours.gather(np.setdiff1d(np.arange(len(ours)), rows))
    if len(shortened := theirs.str.contains(r"(^|\t)\d(\.\d+)?[eE]\+\d+$").arg_true()):
        raise InputError(
            f"{where(int(strays[shortened[0]]))}: the ID {shown(theirs[shortened[0]].split()[-1])} is a "
            "number that R or a spreadsheet has shortened. Save the file again with the IDs as text."
        )
    # Without what spreadsheets and typing change: case, Unicode form, quotes and zeros.
    changes = r"""[='"\u2018-\u201d,]|\b0+\B|\.0+\b"""
    loose = (ids.str.normalize("NFKC").str.to_lowercase() for ids in (theirs, unclaimed))
    # An underscore starts a word, as in FID_IID.
    loose = (ids.str.replace_all("_", "_ ", literal=True) for ids in loose)
    near = find(*(ids.str.replace_all(changes, "") for ids in loose))
    if (near >= 0).any():
        place = int((near >= 0).argmax())
        raise InputError(
            f"{where(int(strays[place]))}: the ID {_shown_key(theirs[place])} is not in the genotypes, but "
            f"{_shown_key(unclaimed[int(near[place])])} is. Write IDs exactly as the genotypes do; in a "
            "spreadsheet, format their column as text."
        )


def _shown_key(key: str) -> str:
    return shown(key.replace("\t", " "))


def no_match(origin: str, noun: str, theirs: pl.Series, ours: pl.Series) -> InputError:
    """The error for a file that shares no ID with the genotypes, with examples from both sides."""
    here, there = (", ".join(map(_shown_key, keys.drop_nulls().head(3))) for keys in (theirs, ours))
    if not here:
        return InputError(f"{origin} is empty: it lists no {noun}. Check that it is the right file.")
    remedy = "Check that it is the right file, and write the IDs as the genotypes do."
    if noun == "sample" and len(ending_in(ours, theirs.str.replace(".*\t", ""))):
        remedy = (
            "Those seem to be FID and IID joined, as by PLINK's VCF or by convertf. Give the file the same "
            "FIDs in a column of their own, or export with plink2 --export vcf id-paste=iid."
        )
    return InputError(
        f"{origin} shares no {noun} ID with the genotypes. It has {here}; the genotypes have {there}. "
        + remedy
    )


def two_readings(
    origin: str, noun: str, columns: list[tuple[int, str, pl.Series]], row: int, remedy: str
) -> InputError:
    """The error for two columns (number, title, values) that name different IDs of the cohort in a row."""
    names = " and ".join(shown(title) if title else str(number + 1) for number, title, _ in columns)
    ids = " and ".join(shown(values[row]) for _, _, values in columns)
    return InputError(
        f"{origin} can be read in two ways: the columns {names} both hold {noun} IDs of the genotypes, "
        f"and they disagree (one row has {ids}). {remedy}"
    )


def look_alike(theirs: pl.Series, ours: pl.Series) -> bool:
    """Whether most IDs have the pattern of letters, digits and marks that some of ours have."""
    here, there = (
        ids.gather_every(len(ids) // 10_000 + 1).str.replace_all(r"\pL+", "a").str.replace_all(r"\d+", "0")
        for ids in (theirs, ours)
    )
    return 2 * here.is_in(there.implode()).sum() >= len(here)
