"""Delimited text as rows of cells, before anything is known of their meaning."""

from __future__ import annotations

import re
from dataclasses import field
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from plink_adapter import limits
from plink_adapter.errors import InputError
from plink_adapter.frozen import frozen
from plink_adapter.matching import is_known
from plink_adapter.text import single_tabs, split_lines

WHITESPACE = " "
"""The separator that stands for any run of spaces and tabs."""
PADDING = " \t\xa0\u200b"

# In order of preference, when several fit equally well.
_SEPARATORS = ("\t", ";", ",", "|", WHITESPACE)
# What stands for a separator, and for a line end, inside quotes.
_SEPARATOR, _LINE_END = "\x1f", "\x1e"


@frozen
class Cells:
    """Rows of any length: each with its ``counts`` of cells, its count without the empty cells at the end
    (``filled``), and its line in the file. Cells lose their quotes and padding when they are asked for.
    """

    lists: pl.Series
    counts: NDArray[Any]
    filled: NDArray[Any]
    lines: NDArray[Any]
    separator: str
    is_bare: bool
    _columns: dict[int, pl.Series] = field(default_factory=dict, repr=False)

    def __len__(self) -> int:
        return len(self.lines)

    def rows(self, count: int | None = None) -> list[list[str]]:
        lists = self.lists[:count]
        return (lists if self.is_bare else lists.list.eval(self._cleaned(pl.element()))).to_list()

    def column(self, number: int) -> pl.Series:
        """One cell of each row; empty where the row is too short."""
        if number not in self._columns:
            cells = self.lists.list.get(number, null_on_oob=True)
            self._columns[number] = self._cleaned(cells.fill_null("") if cells.has_nulls() else cells)
        return self._columns[number]

    def take(self, rows: NDArray[np.bool_] | slice) -> Cells:
        if not isinstance(rows, slice) and rows.all():
            return self
        lists = self.lists[rows] if isinstance(rows, slice) else self.lists.filter(rows)
        counts, filled, lines = self.counts[rows], self.filled[rows], self.lines[rows]
        return Cells(lists, counts, filled, lines, self.separator, self.is_bare)

    def width(self) -> int:
        """The commonest length of a row (the longer in a tie), without columns that are empty throughout."""
        frequency = np.bincount(self.counts, minlength=1)
        return min(len(frequency) - 1 - int(frequency[::-1].argmax()), int(self.filled.max(initial=0)))

    def _cleaned(self, cells: Any) -> Any:
        if self.is_bare:
            return cells
        marks = {_SEPARATOR: self.separator.replace("\t", " "), _LINE_END: " ", '""': '"'}
        # Only the outermost quotes are not part of the value.
        unquoted = cells.str.strip_chars(PADDING).str.strip_prefix('"').str.strip_suffix('"')
        return unquoted.str.replace_many(marks).str.strip_chars(PADDING)


def split_cells(text: str, separator: str, name: str) -> Cells:
    """Rows that hold nothing are left out. Without a file's ``name``, as in a trial, nothing is refused."""
    text, mark = (single_tabs(text), "\t") if separator == WHITESPACE else (text, separator)
    if has_quotes := '"' in text:
        # A quote opens only at the start of a cell, so 5'11" opens none.
        opening = rf'"(?:(?<![^\n{mark}]")|(?<=[{mark}] "))'
        quoted = rf'{opening}[^"\n{mark}]*(?:""[^"\n{mark}]*)*[\n{mark}][^"]*(?:""[^"]*)*"'
        text = re.sub(quoted, lambda cell: cell[0].replace(mark, _SEPARATOR).replace("\n", _LINE_END), text)
    rows = split_lines(text)

    def count(character: str, within: pl.Series = rows) -> NDArray[np.int64]:
        return within.str.count_matches(character, literal=True).to_numpy().astype(np.int64)

    counts, lines = count(mark) + 1, np.arange(1, len(rows) + 1)
    if has_quotes and (breaks := count(_LINE_END)).any():
        lines += np.cumsum(breaks) - breaks
        # A note may run over several lines; a quote left open swallows a row's worth of separators.
        if name and (is_open := (breaks > 0) & (count(_SEPARATOR) >= counts - 1)).any():
            raise InputError(
                f"{name}, line {lines[is_open.argmax()]}: a quote is not closed. Close or remove it."
            )
    if name and (counts.sum() > limits.MAX_TABLE_CELLS or counts.max() > limits.MAX_COLUMNS):
        raise InputError(
            f"{name} has more than {limits.MAX_TABLE_CELLS:,} cells or more than {limits.MAX_COLUMNS:,} "
            "columns, which is the limit. Put one sample on a line, and keep only the columns that you need."
        )
    trimmed = rows.str.strip_chars_end(PADDING + mark + '"')
    filled = counts if trimmed.equals(rows) else count(mark, trimmed) + 1
    is_bare = not has_quotes and not any(each in text for each in PADDING if each != mark)
    cells = Cells(rows.str.split(mark), counts, filled, lines, separator, is_bare)
    return cells.take((trimmed != "").to_numpy())


def guess_separator(text: str, known: pl.Series) -> str:
    """The separator under which the first lines show the most ``known`` IDs, then the evenest rows."""
    lines = [line for line in text[:200_000].split("\n", 600)[:600] if line.strip() and line[:2] != "##"]
    head = "\n".join(lines[:60]) + "\n"

    def merit(separator: str) -> tuple[int, int, bool]:
        cells = split_cells(head, separator, "")
        values = cells.lists.explode().str.strip_chars(PADDING + '"')
        is_id = is_known(values, known)
        n_naming = len(set(np.repeat(cells.lines, cells.counts)[is_id])) if len(cells) else 0
        # Numbers that a space separates are two columns, as PLINK reads them.
        is_cut = separator != "\t" or not values.str.contains(r"^[-+]?\d[\d.eE-]* +([-+]?[\d.]|NA)").any()
        return n_naming, np.bincount(cells.counts)[2:].max(initial=0), is_cut

    return max((each for each in _SEPARATORS if each in head + "\t "), key=merit)
