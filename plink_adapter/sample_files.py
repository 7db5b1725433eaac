"""The samples of a fileset: .fam and .psam."""

from __future__ import annotations

import polars as pl

from plink_adapter import storage
from plink_adapter.cells import WHITESPACE, Cells, split_cells
from plink_adapter.errors import InputError
from plink_adapter.sex import SEX_CODES, sex_codes
from plink_adapter.text import read_text, shown

_FAM_COLUMNS = ["FID", "IID", "PAT", "MAT", "SEX", "PHENOTYPE"]
_NOT_PHENOTYPES = {"FID", "IID", "SID", "PAT", "MAT", "SEX"}
_NO_PARENT = ["0", "-9", "NA", ".", ""]


def read_samples(location: str) -> pl.DataFrame:
    """Read a .fam or .psam file.

    Returns
    -------
    DataFrame
        FID (``0`` where the file has none), IID, SEX (1 male, 2 female, 0 unknown), PHENOTYPE (the
        first phenotype as written, or null) and FOUNDER (whether neither parent is named).
    """
    name = storage.redact(location)
    cells, columns = _records(_split(read_text(location), name))
    if not len(cells):
        raise InputError(f"{name} lists no sample. Copy or export the fileset again.")
    _check_no_row_names(cells, columns, name)
    phenotype = next((column for column in columns if column not in _NOT_PHENOTYPES), None)

    def column(title: str | None, default: str | None) -> pl.Series:
        if title in columns:
            return cells.column(columns.index(title))
        return pl.repeat(default, len(cells), dtype=pl.String, eager=True)

    # A longer row is harmless if it is a population's name that has a space, but not if it is an ID.
    is_number = column(phenotype, "0").cast(pl.Float64, strict=False).is_not_null().to_numpy()
    expected = max(len(columns), cells.width())
    if (is_uneven := (cells.counts < len(columns)) | ((cells.filled > expected) & is_number)).any():
        row = is_uneven.argmax()
        raise InputError(
            f"{name}, line {cells.lines[row]}: found {cells.counts[row]} columns where {expected} are "
            f"expected ({' '.join(columns[:6])}, separated by tabs or spaces). Correct the line."
        )
    sex = pl.select(sex_codes(pl.lit(column("SEX", "0")))).to_series()
    samples = pl.DataFrame(
        {
            "FID": column("FID", "0"),
            "IID": column("IID", None),
            "SEX": sex,
            "PHENOTYPE": column(phenotype, None),
            "FOUNDER": column("PAT", "0").is_in(_NO_PARENT) & column("MAT", "0").is_in(_NO_PARENT),
        }
    )
    _check_ids(samples, cells, name)
    return samples


def _split(text: str, name: str) -> Cells:
    # PLINK splits at spaces too, but a whole table of tabs leaves no doubt that a space is in a value.
    if "\t" in text:
        cells = split_cells(text, "\t", name)
        if len(cells) and cells.counts.min() == cells.counts.max():
            first = cells.rows(1)[0]
            is_header = first[0].startswith("#") and not any(" " in title for title in first)
            if all(first[:5]) and (len(first) >= 6 or is_header or " " not in text):
                return cells
    return split_cells(text, WHITESPACE, name)


def _records(cells: Cells) -> tuple[Cells, list[str]]:
    """The rows that are samples, and the names of their columns."""
    first = cells.column(0).str.to_uppercase()
    is_header = first.is_in(["#FID", "#IID", "FID", "IID"]).to_numpy()
    is_comment = first.str.starts_with("#").to_numpy()
    if is_header.any():
        row = int(is_header.argmax())
        columns = [title.upper().removeprefix("#") for title in cells.rows(row + 1)[row]]
        if "IID" in columns and is_comment[:row].all():
            return cells.take(slice(row + 1, None)), columns[: cells.filled[row]]
    # A family ID may start with "#", so a comment is known by its lack of a sex code.
    has_sex = cells.column(4).is_in(["0", "1", "2"]).to_numpy()
    cells = cells.take(~is_comment | has_sex)
    if len(cells) and cells.rows(1)[0][:2] == ["V1", "V2"]:
        cells = cells.take(slice(1, None))  # R's titles.
    return cells, _FAM_COLUMNS[:5] if len(cells) and cells.counts.max() == 5 else _FAM_COLUMNS


def _check_no_row_names(cells: Cells, columns: list[str], name: str) -> None:
    """Refuse a file that makes as much sense without its first column, as after R's write.table."""
    first = cells.column(0)
    # Without its phenotype a shifted .fam has the usual width, and shows by a new father in each row.
    may_have_one_more = cells.width() > len(columns) or (
        columns is _FAM_COLUMNS and cells.column(2).is_unique().all()
    )
    if not may_have_one_more or not first.is_unique().all():
        return
    if columns is _FAM_COLUMNS:
        # It may have further phenotypes. Shifted, it has IIDs for fathers, and its sexes one column late.
        fathers, sexes, late = (cells.column(n).str.to_lowercase() for n in (2, 4, 5))
        is_late = late.is_in([*SEX_CODES, "0", "-9", "na"]).all() and not sexes.is_in([*SEX_CODES]).all()
        is_shifted = is_late and (fathers == "0").sum() <= 1 < len(cells)
    else:
        is_shifted = first.str.contains(r"^\d+$").all()
    if is_shifted:
        raise InputError(
            f"{name} can be read in two ways: on line {cells.lines[0]}, {shown(first[0])} is a row name, or "
            f"the {columns[0]}. Leave row names out (in R, row.names = FALSE), or keep only "
            f"{len(columns)} columns."
        )


def _check_ids(samples: pl.DataFrame, cells: Cells, name: str) -> None:
    if len(empty := ((samples["FID"] == "") | (samples["IID"] == "")).arg_true()):
        raise InputError(f"{name}, line {cells.lines[empty[0]]}: an ID is empty. Fill it in.")
    if len(repeated := samples.select("FID", "IID").is_duplicated().arg_true()):
        fid, iid = samples.row(repeated[0])[:2]
        first, second = cells.lines[((samples["FID"] == fid) & (samples["IID"] == iid)).to_numpy()][:2]
        raise InputError(
            f"{name}: duplicate sample {shown(f'{fid} {iid}')} on lines {first} and {second}. "
            "Give each sample its own pair of FID and IID."
        )
