"""The samples of a fileset: .fam and .psam."""

from __future__ import annotations

import polars as pl

from plink_adapter import storage
from plink_adapter.cells import WHITESPACE, Cells, split_cells
from plink_adapter.errors import InputError
from plink_adapter.fam_columns import FAM_COLUMNS, NO_PARENT, check_id_columns, extra_column, phenotype_doubt
from plink_adapter.id_columns import FATHER_TITLES, MOTHER_TITLES
from plink_adapter.sex import SEX_TITLES, UNKNOWN_SEX, sex_codes
from plink_adapter.text import read_text, shown, simplified

_NOT_PHENOTYPES = {"FID", "IID", "SID", "PAT", "MAT", "SEX"}
#: By simplified title. Under any other, one of these columns would pass for the phenotype.
_SYNONYMS = {
    **dict.fromkeys((*FATHER_TITLES, "pid"), "PAT"),
    **dict.fromkeys((*MOTHER_TITLES, "mid"), "MAT"),
    **dict.fromkeys(SEX_TITLES, "SEX"),
}


def read_samples(location: str) -> pl.DataFrame:
    """Read a .fam or .psam file.

    Returns
    -------
    DataFrame
        FID (``0`` where the file has none), IID, SEX (1 male, 2 female, 0 unknown), PHENOTYPE (the
        first phenotype as written, or null) and FOUNDER (whether neither parent is named). If the later
        columns of a .fam may be shifted, no sex is known, and DOUBT has the message that refuses PHENOTYPE.
    """
    name = storage.redact(location)
    cells, titles = _records(_split(read_text(location), name))
    if not len(cells):
        raise InputError(f"{name} lists no sample. Copy or export the fileset again.")
    if titles is None:
        columns = FAM_COLUMNS[:5] if cells.counts.max() == 5 else FAM_COLUMNS
    else:
        columns = [_SYNONYMS.get(simplified(title), title) for title in titles]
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
    if titles is None:
        check_id_columns(cells, name)
    else:
        _check_no_row_numbers(cells, columns, name)
    sex = pl.select(sex_codes(pl.lit(column("SEX", "0")))).to_series()
    samples = pl.DataFrame(
        {
            "FID": column("FID", "0"),
            "IID": column("IID", None),
            "SEX": sex,
            "PHENOTYPE": column(phenotype, None),
            "FOUNDER": column("PAT", "0").is_in(NO_PARENT) & column("MAT", "0").is_in(NO_PARENT),
        }
    )
    _check_ids(samples, cells, name)
    if titles is None and (doubt := phenotype_doubt(cells, name)) is not None:
        return samples.with_columns(SEX=pl.lit(UNKNOWN_SEX, pl.Int8), DOUBT=pl.lit(doubt))
    return samples


def samples_named(iids: pl.Series) -> pl.DataFrame:
    """Samples of whom nothing is known but one name each."""
    return iids.to_frame("IID").select(
        FID=pl.lit("0"), IID="IID", SEX=pl.lit(UNKNOWN_SEX, pl.Int8), PHENOTYPE=pl.lit(None, pl.String)
    )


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


def _records(cells: Cells) -> tuple[Cells, list[str] | None]:
    """The rows that are samples, and the titles above them, if there are any."""
    first = cells.column(0).str.to_uppercase()
    is_header = first.is_in(["#FID", "#IID", "FID", "IID"]).to_numpy()
    is_comment = first.str.starts_with("#").to_numpy()
    if is_header.any():
        row = int(is_header.argmax())
        columns = [title.upper().removeprefix("#") for title in cells.rows(row + 1)[row]]
        if "IID" in columns and is_comment[:row].all():
            return cells.take(slice(row + 1, None)), columns[: cells.filled[row]]
    # A family ID may start with "#", so a comment is known by its lack of a sex code.
    if is_comment.any():
        cells = cells.take(~is_comment | cells.column(4).is_in(["0", "1", "2"]).to_numpy())
    if len(cells) and cells.rows(1)[0][:2] == ["V1", "V2"]:
        cells = cells.take(slice(1, None))  # R's titles.
    return cells, None


def _check_no_row_numbers(cells: Cells, columns: list[str], name: str) -> None:
    """R's write.table gives them no title."""
    first = cells.column(0)
    if cells.width() > len(columns) and first.is_unique().all() and first.str.contains(r"^\d+$").all():
        raise extra_column(cells, columns, name)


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
