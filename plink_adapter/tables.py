"""Tables with a row for each sample, however they were saved: the header, the IDs and the data."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection, Sequence
from typing import Any

import polars as pl

from plink_adapter import storage
from plink_adapter.cells import Cells, guess_separator, split_cells
from plink_adapter.errors import InputError
from plink_adapter.frames import as_text, frame_text, read_frame
from plink_adapter.frozen import frozen
from plink_adapter.id_columns import FID_TITLES, IID_TITLES, find_id_columns
from plink_adapter.matching import is_known
from plink_adapter.text import read_text, shown, simplified
from plink_adapter.values import MISSING

Source = Any
"""A path, a URL, or a pandas or Polars DataFrame."""

_FRAME = "the DataFrame"
# The most lines of titles, or of footnotes, that a table may have.
_MAX_NOTES = 100
# A letter, other than the e of an exponent.
_WORD = re.compile(r"(?<![\d.])[^\W\d_]|[^\W\d_eE]")


@frozen
class Table:
    """Columns by number, their titles (all empty without a header), and which hold the IDs.

    ``cells`` are the rows of a file, and None for a DataFrame. ``kinds`` are the columns' types in an
    Oxford .sample.
    """

    origin: str
    column: Callable[[int], pl.Series]
    titles: list[str]
    fid: int | None
    iid: int
    cells: Cells | None = None
    kinds: Sequence[str] = ()

    def place(self, row: int) -> str:
        return f"row {row + 1}" if self.cells is None else f"line {self.cells.lines[row]}"

    def where(self, row: int) -> str:
        return f"{self.origin}, {self.place(row)}"

    def ids(self) -> tuple[pl.Series | None, pl.Series]:
        return None if self.fid is None else as_text(self.column(self.fid)), as_text(self.column(self.iid))


def is_location(source: object) -> bool:
    """Whether a source names a file, rather than holding the data."""
    return isinstance(source, (str, os.PathLike))


def is_frame(source: object) -> bool:
    """Whether a source is a Polars or pandas table, without importing pandas to ask."""
    return isinstance(source, pl.DataFrame) or (hasattr(source, "to_csv") and hasattr(source, "columns"))


def read_table(source: Source, samples: pl.DataFrame) -> Table:
    """A file or frame of IDs and data. The columns of a frame keep their types."""
    if is_location(source):
        return lay_out(*read_cells(source, samples["IID"]), samples)
    titles, columns = read_frame(source)
    fid, iid = find_id_columns(lambda n: as_text(columns[n]), titles, samples, _FRAME, needs_data=True)
    if simplified(titles[iid]) not in IID_TITLES and titles[iid] in samples["IID"]:
        raise InputError(
            f"The titles of {_FRAME} are a sample's row: {shown(' '.join(titles))}. Read its file again "
            "without a header, or title the columns."
        )
    return Table(_FRAME, columns.__getitem__, titles, fid, iid)


def read_cells(source: Source, known: pl.Series) -> tuple[Cells, str]:
    """The cells of a file or frame, and how messages name it. ``known`` IDs help find the separator."""
    if not is_location(source):
        return split_cells(frame_text(source), "\t", _FRAME), _FRAME
    text, origin = read_text(source), storage.redact(source)
    return split_cells(text, guess_separator(text, known), origin), origin


def lay_out(cells: Cells, origin: str, samples: pl.DataFrame, *, needs_data: bool = True) -> Table:
    """Find the header and the ID columns of a table, and check the lengths of its rows."""
    titles, body = split_header(cells, (*IID_TITLES, *FID_TITLES), samples["IID"])
    body = even_rows(body, len(titles), origin, samples["IID"])
    # The second line of an Oxford .sample gives each column's type.
    kinds = next(iter(body.rows(1)), [])
    if titles[0] in ("ID", "ID_1") and re.fullmatch("(0 )+[DCPB]( [0DCPB])*", " ".join(kinds)):
        body = body.take(slice(1, None))
    else:
        kinds = []
    fid, iid = find_id_columns(body.column, titles, samples, origin, needs_data=needs_data)
    return Table(origin, body.column, titles, fid, iid, body, kinds)


def split_header(cells: Cells, id_titles: Collection[str], known: pl.Series) -> tuple[list[str], Cells]:
    """A title for each column (all empty without a header), and the rows below, without comments."""
    header = _find_header(cells, id_titles, known)
    body = cells.take(slice(header + 1, None))
    if (is_comment := body.column(0).str.starts_with("#").to_numpy()).any():
        body = body.take(~is_comment | is_known(body.column(0), known))
    if header < 0:
        return [""] * max(1, body.width()), body
    titles = cells.rows(header + 1)[header][: max(cells.filled[header], body.width())]
    titles[0] = titles[0].removeprefix("#").strip()
    if not titles[0] and len(titles) > max(1, body.counts.max(initial=0)):
        titles = titles[1:]  # "# FID IID"
    if len(titles) == body.width() - 1:
        # R gives its row names no title. But if the IDs are under their titles, another one is lacking.
        ids = [n for n, title in enumerate(titles) if simplified(title) in id_titles]
        under, beside = (sum(is_known(known, body.column(n + shift)).sum() for n in ids) for shift in (0, 1))
        titles = ["", *titles] if beside >= under else titles
    return titles, body


def _find_header(cells: Cells, id_titles: Collection[str], known: pl.Series) -> int:
    """The row above the data that has one of these simplified titles, or else only words; -1 if none does."""
    head, width, merits = cells.take(slice(_MAX_NOTES)), cells.width(), {}
    first, second = (is_known(head.column(column), known) for column in (0, 1))
    for number in range(len(head)):
        row = head.take(slice(number, None)).rows(1)[0][: head.filled[number]]
        is_titled, fits = [simplified(cell) in id_titles for cell in row], abs(len(row) - width) <= 1
        is_titled[0] |= row[:2] == ["", "0"]  # pandas, for columns without names.
        # Titles may be numbers, such as the field codes of a biobank, and so may IDs.
        if first[number] or (second[number] and not is_titled[0]):
            break
        # Among narrow rows that name no sample, the first is a stranger and not a header.
        could_be = fits and len(row) <= width and (width > 2 or first.any() or second.any())
        is_remark = row[0].split()[:1] == ["#"] and not any(is_titled[:2])
        if (any(is_titled) and (fits or not is_remark)) or (
            could_be and _are_titles(row, head.column(width - 1), known)
        ):
            merits[number] = (fits, not is_remark, any(is_titled), len(row) == width, -number)
    return max(merits, key=merits.__getitem__, default=-1)


def _are_titles(row: list[str], last_column: pl.Series, known: pl.Series) -> bool:
    """Whether a row has only words, of which none is an ID and the last is no value."""
    if not all(_WORD.search(cell) for cell in row if cell) or (last_column == row[-1]).sum() > 1:
        return False
    words = [cell.lower() for cell in row]
    return words[-1] not in MISSING and not known.str.to_lowercase().is_in(words).any()


def even_rows(body: Cells, width: int, origin: str, known: pl.Series) -> Cells:
    """The rows of this length. Another row is an error if it mentions a sample, else a title or footnote."""
    is_even = (body.counts >= width) & (body.filled <= width)
    if is_even.all():
        return body
    odd = body.take(~is_even)
    for line, row in zip(odd.lines, odd.rows(_MAX_NOTES), strict=False):
        # Cut again, since the row may have another separator. "n = 20" is a footnote even if 20 is an ID.
        words = re.split(r"[\s,;|]+", " ".join(row[:2]))[:2] + (row if len(row) >= width - 1 else row[:1])
        if len(odd) > _MAX_NOTES or not is_even.any() or known.is_in(words).any():
            raise InputError(
                f"{origin}, line {line}: found {len(row)} columns where the table has {width}: "
                f"{shown(' | '.join(row))}. Use one separator throughout, write NA for a missing value, "
                "and put quotes around a title or value that holds the separator."
            )
    return body.take(is_even)
