"""Notices a .fam whose columns are not FID, IID, father, mother, sex and phenotype.

Nothing but its place says what a column is, so one that is added or left out shifts those after it. The
sexes show the shift, since no other column before the phenotype is made of their few codes.
"""

from __future__ import annotations

import polars as pl

from plink_adapter.cells import Cells
from plink_adapter.errors import InputError
from plink_adapter.sex import FEMALE, MALE, SEX_CODES, UNKNOWN_SEXES, sex_codes
from plink_adapter.text import shown

FAM_COLUMNS = ["FID", "IID", "PAT", "MAT", "SEX", "PHENOTYPE"]
#: pandas writes 0.0 once a column has had a gap.
NO_PARENT = ["0", "0.0", "-9", "-9.0", "NA", ".", ""]

_FID, _IID, _FATHER, _MOTHER, _SEX, _PHENOTYPE = range(6)
#: A column of sexes may have this share of other values, which PLINK reads as unknown.
_MAX_OTHER_VALUES = 0.05


class _Sexes:
    """What a column would hold if it were the sexes."""

    def __init__(self, cells: Cells, number: int) -> None:
        counts = cells.column(number).alias("value").value_counts()
        # So many values are IDs or measurements.
        listed = [] if counts.height > 20 else [(value.lower(), count) for value, count in counts.iter_rows()]
        n_known = sum(count for value, count in listed if value in SEX_CODES)
        n_unknown = sum(count for value, count in listed if value in UNKNOWN_SEXES)
        self.n_others = len(cells) - n_known - n_unknown
        others = {value for value, _ in listed} - {*SEX_CODES, *UNKNOWN_SEXES}
        # A study may have its own mark for unknown, such as 9. But 1, 2 and 3 are more likely batches.
        has_own_mark = len(others) == 1 and others != {"3"}
        self.are_codes = has_own_mark or self.n_others <= _MAX_OTHER_VALUES * len(cells)
        self.are_blank = n_unknown == len(cells)
        self.are_known = n_known > 0.9 * len(cells)
        self.has_both = self.are_codes and {SEX_CODES.get(value) for value, _ in listed} >= {MALE, FEMALE}
        self.are_evident = self.has_both or (self.are_codes and self.are_known)


def check_id_columns(cells: Cells, name: str) -> None:
    """Refuse a .fam whose first two columns may not be the IDs."""
    first = cells.column(_FID)
    if _lacks_fids(cells):
        raise InputError(
            f"{name} seems to have no column of FIDs: on line {cells.lines[0]}, {shown(first[0])} would be "
            f"the FID and {shown(cells.column(_IID)[0])} the IID. Add a first column of zeros, or convert "
            "the fileset with plink2 --no-fid --make-bed."
        )
    if _has_column_before_iids(cells):
        raise extra_column(cells, FAM_COLUMNS, name)


def extra_column(cells: Cells, columns: list[str], name: str) -> InputError:
    return InputError(
        f"{name} can be read in two ways: on line {cells.lines[0]}, {shown(cells.column(0)[0])} is a row "
        f"name, or the {columns[0]}; or another column was added. Leave row names out (in R, row.names = "
        f"FALSE), and keep only the columns {' '.join(columns[:6])}."
    )


def phenotype_doubt(cells: Cells, name: str) -> str | None:
    """Why the fifth and sixth columns may not be the sex and the phenotype, as a message."""
    if (cause := _why_shifted(cells)) is None:
        return None
    return (
        f"{name} may have a column too many or too few before its phenotype: {cause}. Line "
        f"{cells.lines[0]} is {shown(' '.join(cells.rows(1)[0]))}. Keep only the columns "
        f"{' '.join(FAM_COLUMNS)}, or put a line of titles above them; or give the phenotype with --pheno."
    )


def _lacks_fids(cells: Cells) -> bool:
    """The first column then names each sample, the second its father, and the fourth its sex."""
    sexes = _Sexes(cells, _MOTHER)
    has_founders = cells.column(_IID).is_in(NO_PARENT).sum() > 1
    is_shifted = (sexes.are_codes and has_founders) or (sexes.has_both and sexes.are_known)
    return is_shifted and not _Sexes(cells, _FATHER).has_both and _is_distinct(cells, _FID)


def _has_column_before_iids(cells: Cells) -> bool:
    """The IIDs then stand for the fathers, and the sexes are one column late."""
    if len(cells) < 2 or cells.column(_FATHER).is_in(NO_PARENT).sum() > 1:
        return False
    late, are_iids = _Sexes(cells, _PHENOTYPE), _is_distinct(cells, _FATHER)
    if cells.width() <= _PHENOTYPE or late.n_others or _Sexes(cells, _SEX).are_evident:
        return False
    # Without a phenotype, the shifted file has the usual width.
    has_row_names = _is_distinct(cells, _FID) and (are_iids or cells.width() > len(FAM_COLUMNS))
    return has_row_names or (are_iids and late.has_both)


def _why_shifted(cells: Cells) -> str | None:
    sexes = _Sexes(cells, _SEX)
    if not sexes.are_codes:
        return "the fifth column does not hold sexes"
    for number, ordinal in ((_FATHER, "third"), (_MOTHER, "fourth")):
        if (parents := _Sexes(cells, number)).has_both and parents.are_known:
            return f"the {ordinal} column looks like sexes, and not like parents"
    has_more = cells.width() > len(FAM_COLUMNS)
    if sexes.are_evident:
        are_sexes_twice = has_more and sexes.has_both and _agreement(cells, _SEX, _PHENOTYPE) > 0.95
        return "the sixth column repeats the sexes" if are_sexes_twice else None
    sixth = _Sexes(cells, _PHENOTYPE)
    if sexes.n_others or sixth.are_blank:
        later = range(_PHENOTYPE, min(cells.width(), 2 * len(FAM_COLUMNS)))
        is_late = any(_Sexes(cells, number).has_both for number in later)
    else:
        # Unknown sexes before cases and controls are usual, so something else must be amiss too.
        is_late = sixth.has_both and (has_more or _has_odd_parents(cells))
    return "the fifth column lacks the sexes, and a later one looks like them" if is_late else None


def _has_odd_parents(cells: Cells) -> bool:
    """Whether most samples have exactly one parent, who is not in the file."""
    fathers, mothers, iids = (cells.column(number) for number in (_FATHER, _MOTHER, _IID))
    has_one = fathers.is_in(NO_PARENT) != mothers.is_in(NO_PARENT)
    is_listed = fathers.is_in(iids.implode()) | mothers.is_in(iids.implode())
    return 2 * int((has_one & ~is_listed).sum()) > len(cells)


def _is_distinct(cells: Cells, number: int) -> bool:
    return cells.column(number).n_unique() == len(cells)


def _agreement(cells: Cells, first: int, second: int) -> float:
    """The share of the samples to which two columns give the same sex."""
    codes = pl.select(*(sex_codes(pl.lit(cells.column(n))).alias(str(n)) for n in (first, second)))
    return int((codes.to_series(0) == codes.to_series(1)).sum()) / len(cells)
