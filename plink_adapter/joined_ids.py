"""A VCF, BGEN or .ind file has one name for each sample, which is often its FID and IID joined."""

from __future__ import annotations

import polars as pl

#: PLINK's, and convertf's.
_JOINERS = "_:"
_NO_FAMILY = ["0", "", "NA", "."]


def named_alike(first: pl.DataFrame, second: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Two tables of FID and IID, with those of one joined if only that makes them share a name."""
    if not _among(first["IID"], second["IID"]).any():
        if (names := _joined_as(first, second)) is not None:
            return _without_families(names), _without_families(second["IID"])
        if (names := _joined_as(second, first)) is not None and names.is_unique().all():
            return _without_families(first["IID"]), _without_families(names)
    return first, second


def have_no_family(fids: pl.Series, iids: pl.Series) -> bool:
    return bool((fids.is_in(_NO_FAMILY) | (fids == iids)).all())


def ending_in(names: pl.Series, iids: pl.Series) -> pl.Series:
    """Those of the names that are some FID joined to one of the IIDs."""
    return names.filter(_among(names.str.extract(f"[{_JOINERS}](.+)"), iids))


def _joined_as(ids: pl.DataFrame, named: pl.DataFrame) -> pl.Series | None:
    fids, iids, names = ids["FID"], ids["IID"], named["IID"]
    if not have_no_family(named["FID"], names):
        return None
    # Such FIDs may stand in for others, and then must not leave out the samples that had those.
    is_vague = have_no_family(fids, iids)
    for joiner in _JOINERS:
        for family in (fids, iids, "0") if is_vague else (fids,):
            joined = family + joiner + iids
            if _among(joined, names).any() and (not is_vague or _among(ending_in(names, iids), joined).all()):
                return joined
    return None


def _without_families(names: pl.Series) -> pl.DataFrame:
    return names.to_frame("IID").with_columns(FID=pl.lit("0"))


def _among(values: pl.Series, others: pl.Series) -> pl.Series:
    return values.is_in(others.implode())
