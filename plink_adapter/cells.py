"""Delimited text as rows of cells, before anything is known of their meaning."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from plink_adapter import limits
from plink_adapter.errors import InputError
from plink_adapter.text import single_tabs, split_lines

WHITESPACE = " "
"""The separator that stands for any run of spaces and tabs."""

# In order of preference, when several fit equally well.
_SEPARATORS = ("\t", ";", ",", "|", WHITESPACE)
_HEAD_LINES = 60
_HEAD_LENGTH = 200_000
# Python strings take several times the memory of a column.
_BATCH_CELLS = 1 << 20
_TWO_NUMBERS = re.compile(r"[-+]?[\d.]+(e[-+]?\d+)? +([-+]?[\d.]+|NA)", re.IGNORECASE)
PADDING = " \t\xa0\u200b"


@dataclass(frozen=True)
class Cells:
    """Rows of any length. Columns are gathered on demand, so a wide table costs what is used of it.

    Each row has its start in ``values``, its count of cells, that count without the empty cells at the
    end (``filled``), and its line in the file.
    """

    values: pl.Series
    starts: NDArray[np.int64]
    counts: NDArray[np.int64]
    filled: NDArray[np.int64]
    lines: NDArray[np.int64]
    separator: str

    def __len__(self) -> int:
        return len(self.starts)

    def row(self, number: int | np.integer) -> list[str]:
        return self.values.slice(int(self.starts[number]), int(self.counts[number])).to_list()

    def column(self, number: int) -> pl.Series:
        """One cell of each row; null where the row is too short."""
        is_short = self.counts <= number
        column = self.values.gather(np.where(is_short, 0, self.starts + number))
        return column.scatter(np.flatnonzero(is_short), None) if is_short.any() else column

    def take(self, rows: NDArray[Any]) -> Cells:
        by_row = (self.starts, self.counts, self.filled, self.lines)
        starts, counts, filled, lines = (array[rows] for array in by_row)
        return Cells(self.values, starts, counts, filled, lines, self.separator)

    def usual_width(self) -> int:
        """The commonest length of a row; the longer one in a tie."""
        frequency = np.bincount(self.counts, minlength=1)
        return len(frequency) - 1 - int(frequency[::-1].argmax())


def split_cells(text: str, separator: str, name: str) -> Cells:
    """Split text into cells without quotes and padding. Rows that hold nothing are left out."""
    text = text if text.endswith("\n") else text + "\n"
    if separator == WHITESPACE:
        text = single_tabs(text)
    delimiter = "\t" if separator == WHITESPACE else separator
    if (
        len(text) > limits.MAX_TABLE_CELLS
        and text.count(delimiter) + text.count("\n") > limits.MAX_TABLE_CELLS
    ):
        raise InputError(
            f"{name} has more than {limits.MAX_TABLE_CELLS:,} cells, which is the limit for a table. "
            "Keep only the columns that the run needs."
        )
    if '"' in text:
        values, counts, lines = _split_quoted(text, delimiter, name)
    else:
        counts = split_lines(text).str.count_matches(delimiter, literal=True).to_numpy().astype(np.int64) + 1
        values = split_lines(text.replace(delimiter, "\n"))
        lines = np.arange(1, len(counts) + 1)
    if counts.max(initial=0) > limits.MAX_COLUMNS:
        raise InputError(
            f"{name}, line {lines[counts.argmax()]}: more than {limits.MAX_COLUMNS:,} columns, which is "
            "the limit. Put one sample on each line, and keep only the columns that the run needs."
        )
    if any(character in text for character in PADDING if character != delimiter):
        values = values.str.strip_chars(PADDING)
    return cells_of(values, counts, lines, separator)


def cells_of(values: pl.Series, counts: NDArray[Any], lines: NDArray[Any], separator: str) -> Cells:
    """Successive cells as rows of these lengths, without the rows that hold nothing."""
    ends = np.cumsum(counts)
    filled_ends = np.flatnonzero(np.concatenate([[True], (values != "").to_numpy()]))
    filled = filled_ends[np.searchsorted(filled_ends, ends, side="right") - 1] - (ends - counts)
    return Cells(values, ends - counts, counts, filled, lines, separator).take(filled > 0)


def _split_quoted(text: str, delimiter: str, name: str) -> tuple[pl.Series, NDArray[Any], NDArray[Any]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    batches = []
    values: list[str] = []
    counts, lines = [], [1]
    try:
        for row in reader:
            # A note may run over several lines; a quote left open swallows a row's worth of separators.
            is_multiline = reader.line_num > lines[-1]
            if is_multiline and sum(cell.count(delimiter) for cell in row if "\n" in cell) >= len(row) - 1:
                raise csv.Error
            values += row
            counts.append(len(row))
            lines.append(reader.line_num + 1)
            if len(values) > _BATCH_CELLS:
                batches.append(pl.Series(values, dtype=pl.String))
                values = []
    except csv.Error:
        raise InputError(
            f"{name}, line {lines[-1]}: a quote is not closed, or a cell has more than "
            f"{csv.field_size_limit():,} characters. Close or remove the quote."
        ) from None
    series = pl.concat([*batches, pl.Series(values, dtype=pl.String)], rechunk=True)
    series = series.str.replace_many(["\t", "\n"], [" ", " "])
    return series, np.array(counts, np.int64), np.array(lines[:-1], np.int64)


def guess_separator(text: str, known: pl.Series) -> str:
    """The separator under which the first lines show the most ``known`` IDs, then the evenest rows."""
    lines = [line for line in text[:_HEAD_LENGTH].split("\n", 10 * _HEAD_LINES)[:-1] if line.strip()]
    lines = [line for line in lines if not line.startswith("##")][:_HEAD_LINES] or [text[:_HEAD_LENGTH]]
    splits = {separator: [_split_line(line, separator) for line in lines] for separator in _SEPARATORS}
    seen = pl.Series(
        list({cell for rows in splits.values() for row in rows for cell in row}), dtype=pl.String
    )
    ids = set(known.filter(known.is_in(seen.implode())))

    def merit(separator: str) -> tuple[int, int, bool]:
        rows = splits[separator]
        widths = Counter(len(row) for row in rows if len(row) > 1)
        # Numbers that a space separates are two columns, as PLINK reads them.
        is_cut = separator != "\t" or not any(_TWO_NUMBERS.match(cell) for row in rows for cell in row)
        return sum(not ids.isdisjoint(row) for row in rows), max(widths.values(), default=0), is_cut

    return max(_SEPARATORS, key=merit)


def _split_line(line: str, separator: str) -> list[str]:
    pattern = r'"[^"]*"|\S+' if separator == WHITESPACE else rf'(?:^|\{separator})( *"[^"]*"|[^{separator}]*)'
    return [cell.strip(PADDING + '"') for cell in re.findall(pattern, line)]
