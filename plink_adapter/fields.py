"""The companions of genotype files, whose fields are parted by spaces, even within quotes."""

from __future__ import annotations

from collections.abc import Iterator

import polars as pl

from plink_adapter import storage
from plink_adapter.errors import InputError
from plink_adapter.text import read_chunks, shown, single_tabs, split_lines


def read_fields(location: str) -> Iterator[pl.DataFrame]:
    """Successive lines that are not blank: each one's number, LINE, and its list of FIELDS."""
    first_line = 1
    for chunk in read_chunks(location):
        # R quotes every word that it writes.
        text = single_tabs(chunk.replace('"', ""))
        lines = split_lines(text).to_frame("FIELDS").with_row_index("LINE", first_line)
        yield lines.filter(pl.col("FIELDS") != "").with_columns(pl.col("FIELDS").str.split("\t"))
        first_line += lines.height


def field(number: int) -> pl.Expr:
    """One field of each line; null where the line is too short."""
    return pl.col("FIELDS").list.get(number, null_on_oob=True)


def whole_number(text: pl.Expr) -> pl.Expr:
    """Null where it is none. Read as a float, because R writes position 100000 as 1e+05."""
    number = text.cast(pl.Float64, strict=False)
    return pl.when((number == number.floor()) & (number.abs() < 2.0**53)).then(number).cast(pl.Int64)


def refuse_lines(lines: pl.DataFrame, is_bad: pl.Expr, location: str, fault: str) -> None:
    """Raise `InputError` for the first line that ``is_bad``, if there is one."""
    if (bad := lines.filter(is_bad)).height:
        raise InputError(
            f"{storage.redact(location)}, line {bad['LINE'][0]}: {shown(' '.join(bad['FIELDS'][0]))} "
            f"{fault}. Correct the line."
        )
