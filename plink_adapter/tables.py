"""Tables with a row for each sample, however they were saved: the header, the IDs and the data."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from plink_adapter import storage
from plink_adapter.cells import Cells, guess_separator, split_cells
from plink_adapter.errors import InputError
from plink_adapter.frames import Frame, as_text, read_frame
from plink_adapter.id_columns import IID_TITLES, find_id_columns, is_known, n_known
from plink_adapter.text import read_text, shown, simplified
from plink_adapter.values import MISSING

Source = Any
"""A path, a URL, or a pandas or Polars DataFrame."""

_FRAME = "the DataFrame"
# A header is looked for this far down, past titles and comments.
_MAX_PREAMBLE = 100
# A letter, other than the e of an exponent.
_WORD = re.compile(r"(?<![\d.])[^\W\d_]|[^\W\d_eE]")


@dataclass(frozen=True)
class Table:
    """Rows of equal length, their titles (None without a header), and which columns hold the IDs."""

    origin: str
    cells: Cells | Frame
    titles: list[str] | None
    width: int
    fid: int | None
    iid: int

    def place(self, row: int) -> str:
        return f"line {self.cells.lines[row]}" if isinstance(self.cells, Cells) else f"row {row + 1}"

    def where(self, row: int) -> str:
        return f"{self.origin}, {self.place(row)}"

    def ids(self) -> tuple[pl.Series | None, pl.Series]:
        fids = None if self.fid is None else as_text(self.cells.column(self.fid))
        return fids, as_text(self.cells.column(self.iid))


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
    frame = read_frame(source)
    titles = [column.name.removeprefix("#") for column in frame.columns] if frame.has_header else None
    fid, iid = find_id_columns(frame, titles or [], len(frame.columns), samples, needs_data=True)
    if (
        titles
        and samples["IID"].is_in([titles[iid], titles[fid or 0]]).any()
        and simplified(titles[iid]) not in IID_TITLES
    ):
        raise InputError(
            f"The titles of {_FRAME} are a sample's row: {shown(' '.join(titles))}. Read its file again "
            "without a header, or title the columns."
        )
    return Table(_FRAME, frame, titles, len(frame.columns), fid, iid)


def read_cells(source: Source, known: pl.Series) -> tuple[Cells, str]:
    """The cells of a file or frame, and how messages name it. ``known`` IDs help find the separator."""
    if not is_location(source):
        return read_frame(source).as_cells(), _FRAME
    text, origin = read_text(source), storage.redact(source)
    # Excel's own note of the separator.
    if note := re.match(r'"?sep=."?(?=\n)', text):
        text = text[note.end() :]
    return split_cells(text, guess_separator(text, known), origin), origin


def find_header(cells: Cells, titles: Sequence[str], known: pl.Series) -> int | None:
    """The row, above the first sample, that has one of these (simplified) titles."""
    head = [cells.row(row) for row in range(min(len(cells), _MAX_PREAMBLE))][: _n_leading(cells, known)]
    rows = [row for row, values in enumerate(head) if any(simplified(value) in titles for value in values)]
    # A comment may mention "sample" too, so a row as wide as the data is preferred, then the first.
    widths, usual = cells.counts, cells.usual_width()
    return max(
        rows, key=lambda row: (abs(widths[row] - usual) <= 1, widths[row] == usual, -row), default=None
    )


def _n_leading(cells: Cells, known: pl.Series) -> int:
    """How many rows come before the first that starts with a known ID."""
    head = cells.take(np.arange(min(len(cells), _MAX_PREAMBLE)))
    is_data = [is_known(head.column(column), known) for column in (0, 1)]
    # A header may have numbers for titles, such as the field codes of a biobank, and IDs may be numbers.
    is_titled = np.array([simplified(value) in IID_TITLES for value in head.column(0)], dtype=bool)
    rows = np.flatnonzero(is_data[0] | (is_data[1] & ~is_titled))
    return int(rows[0]) if len(rows) else len(head)


def lay_out(cells: Cells, origin: str, samples: pl.DataFrame, *, needs_data: bool = True) -> Table:
    """Find the header and the ID columns of a table, and check the lengths of its rows."""
    known = samples["IID"]
    header = find_header(cells, IID_TITLES, known)
    if header is None:
        header = _find_plain_header(cells, known)
    titles = None if header is None else cells.row(header)
    body = without_comments(cells if header is None else cells.take(np.arange(header + 1, len(cells))), known)
    if titles is None:
        width = _data_width(body)
    else:
        titles = _fitted_titles(titles, body, known)
        width = len(titles)
    body = even_rows(body, width, origin, known)
    return Table(
        origin, body, titles, width, *find_id_columns(body, titles or [], width, samples, needs_data)
    )


def without_comments(cells: Cells, known: pl.Series) -> Cells:
    """Leave out the rows that start with ``#``, unless that is how a sample's FID or IID starts."""
    is_comment = cells.column(0).str.starts_with("#").to_numpy(writable=True)
    if is_comment.any():
        is_comment &= ~is_known(cells.column(0), known)
    return cells.take(~is_comment)


def _data_width(body: Cells) -> int:
    """The usual length of a row, without the empty columns that a spreadsheet leaves at the right."""
    return min(body.usual_width(), int(body.filled.max(initial=0)))


def _find_plain_header(cells: Cells, known: pl.Series) -> int | None:
    """A header with titles of the user's own: the row above the data that holds words found nowhere else.

    The row names no sample, so mistaking it changes the names of columns and nothing more.
    """
    n_leading, usual = _n_leading(cells, known), cells.usual_width()
    is_wide = (cells.filled >= _data_width(cells) - 1) & (cells.counts <= usual)
    headers = []
    for row in np.flatnonzero(is_wide[:n_leading])[:3].tolist():
        titles = cells.row(row)[: cells.filled[row]]
        has_words = all(_WORD.search(title) and title.lower() not in MISSING for title in titles if title)
        last = cells.column(len(titles) - 1 + usual - int(cells.counts[row]))
        if has_words and (last == titles[-1]).sum() <= 1:
            headers.append(row)
    # In a list of unknown IDs, the first is not a header.
    if n_leading == len(cells) and usual <= 2:
        return None
    return max(headers, key=lambda row: cells.filled[row], default=None)


def _fitted_titles(titles: list[str], body: Cells, known: pl.Series) -> list[str]:
    """Titles for every column of the data."""
    titles = [titles[0].removeprefix("#").strip(), *titles[1:]]
    if not titles[0] and len(titles) == body.usual_width() + 1:
        titles = titles[1:]  # "# FID IID"
    while len(titles) > max(1, int(body.filled.max(initial=0))) and not titles[-1]:
        titles.pop()
    if len(titles) == 1 and len(titles[0].split()) == body.usual_width():
        return titles[0].split()  # Typed with spaces above data that has tabs.
    if len(titles) == _data_width(body) - 1:
        # R writes row names without a title.
        keys = [simplified(title) for title in titles]
        iid = next((keys.index(title) for title in IID_TITLES if title in keys), None)
        if iid is None or n_known(body.column(iid + 1), known) >= max(1, n_known(body.column(iid), known)):
            return ["", *titles]
    return titles


def even_rows(body: Cells, width: int, origin: str, known: pl.Series) -> Cells:
    """The rows of this length. Another row is an error if it mentions a sample, else a title or footnote."""
    is_even = (body.counts >= width) & (body.filled <= width)
    if is_even.all():
        return body
    odd = body.take(~is_even)
    if len(odd) > max(len(body) / 2, _MAX_PREAMBLE):
        suspects = [0]
    else:
        suspects = _mentioning_samples(odd, width, known) or ([] if is_even.any() else [0])
    if suspects:
        row = suspects[0]
        raise InputError(
            f"{origin}, line {odd.lines[row]}: found {odd.counts[row]} columns where the table has {width}: "
            f"{shown(' | '.join(odd.row(row)))}. Use one separator throughout, write NA for a missing value, "
            "and put quotes around a title or value that holds the separator."
        )
    return body.take(is_even)


def _mentioning_samples(odd: Cells, width: int, known: pl.Series) -> list[int]:
    """The rows that name a sample among their first two words, or anywhere if they are nearly whole."""
    whole = odd.counts >= width - 1
    found = np.zeros(len(odd), bool)
    for column in range(min(int(odd.counts.max()), width + 1, _MAX_PREAMBLE)):
        found |= whole & is_known(odd.column(column), known)
    # Cut again, since such a row may have another separator. "n = 20" is a footnote even if 20 is an ID.
    words = (odd.column(0) + " " + odd.column(1).fill_null("")).str.extract_all(r"[^\s,;|]+")
    for place in (0, 1):
        found |= is_known(words.list.get(place, null_on_oob=True), known)
    return np.flatnonzero(found).tolist()
