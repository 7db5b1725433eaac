"""The data columns of a table, chosen by name and aligned to the cohort."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from plink_adapter.cells import Cells
from plink_adapter.errors import InputError
from plink_adapter.matching import joined, match_samples, no_match
from plink_adapter.tables import Source, Table, read_table
from plink_adapter.text import shown, simplified
from plink_adapter.values import Column

# The pedigree columns of a .psam are IDs, not data.
_PEDIGREE = ("SID", "PAT", "MAT")


def read_columns(
    source: Source,
    samples: pl.DataFrame,
    *,
    names: Sequence[str] | None,
    default_name: str,
    categorical: Sequence[str] | None = None,
) -> Iterator[Column]:
    """The named columns of a table, or all its data columns, with a value or null for each sample.

    Without a header the columns are ``default_name`` plus 1, 2... The ``categorical`` ones are marked as
    such, and are read whether or not ``names`` has them.
    """
    return aligned_columns(read_table(source, samples), samples, names, default_name, categorical)


def aligned_columns(
    table: Table,
    samples: pl.DataFrame,
    names: Sequence[str] | None,
    default_name: str,
    categorical: Sequence[str] | None = None,
) -> Iterator[Column]:
    """`read_columns` for a table that is already read."""
    fids, iids = table.ids()
    rows = match_samples(fids, iids, samples, table.where)
    matched = np.flatnonzero(rows >= 0)
    if not len(matched):
        theirs = iids if fids is None else joined(fids, iids)
        raise no_match(table.origin, "sample", theirs, joined(samples["FID"], samples["IID"]))
    # Backwards, so that the first of repeated rows is the one that stays.
    source_rows = np.full(samples.height, -1)
    source_rows[rows[matched[::-1]]] = matched[::-1]
    repeats = matched[source_rows[rows[matched]] != matched]
    order = pl.Series(source_rows).replace(-1, None)
    lines = table.cells.lines[source_rows] if isinstance(table.cells, Cells) else None
    has_semicolons = isinstance(table.cells, Cells) and table.cells.separator == ";"

    columns = _data_columns(table, default_name)
    categories = _named(categorical, columns, table)
    for name, number in _chosen(table, columns, names, categories):
        if len(repeats):
            _check_repeats(table, number, repeats, source_rows[rows[repeats]])
        yield Column(
            name,
            table.cells.column(number).gather(order),
            table.origin,
            lines,
            prefers_decimal_comma=has_semicolons,
            ids=samples["IID"],
            is_category=(name, number) in categories,
        )


def _check_repeats(table: Table, number: int, repeats: NDArray[np.intp], firsts: NDArray[np.int64]) -> None:
    values = table.cells.column(number)
    if len(conflicts := values.gather(repeats).ne_missing(values.gather(firsts)).arg_true()):
        row, first = int(repeats[conflicts[0]]), int(firsts[conflicts[0]])
        raise InputError(
            f"{table.where(row)}: duplicate sample {shown(table.ids()[1][row])}, with {shown(values[row])} "
            f"here and {shown(values[first])} on {table.place(first)}. Keep one row for each sample."
        )


def _data_columns(table: Table, default_name: str) -> list[tuple[str, int]]:
    """The name and number of each column that holds data."""
    numbers = [number for number in range(table.width) if number not in (table.fid, table.iid)]
    titles = table.titles or [""] * table.width
    if table.titles:
        # An untitled column before the IDs holds the row numbers of R or pandas.
        numbers = [n for n in numbers if n > table.iid or simplified(titles[n]) not in ("", "unnamed0")]
    numbers = [n for n in numbers if titles[n] or not _is_empty(table.cells.column(n))]
    return [(titles[n] or f"{default_name}{place}", n) for place, n in enumerate(numbers, 1)]


def _is_empty(values: pl.Series) -> bool:
    return not ((values != "").any() if values.dtype == pl.String else values.count())


def _chosen(
    table: Table,
    columns: list[tuple[str, int]],
    names: Sequence[str] | None,
    categories: list[tuple[str, int]],
) -> list[tuple[str, int]]:
    if names is None:
        wanted = [(title, number) for title, number in columns if title not in _PEDIGREE]
    else:
        wanted = _named(names, columns, table)
    chosen = list(dict.fromkeys(wanted + categories))
    if not chosen:
        raise InputError(
            f"{table.origin} has sample IDs but no column of data. Put the values after the IDs, "
            "separated by tabs, spaces, commas or semicolons."
        )
    uses = Counter(title for title, _ in columns)
    for title, _ in chosen:
        if uses[title] > 1:
            raise InputError(f"{table.origin} has {uses[title]} columns named {shown(title)}. Rename one.")
    return chosen


def _named(
    names: Sequence[str] | None, columns: list[tuple[str, int]], table: Table
) -> list[tuple[str, int]]:
    titles = [title for title, _ in columns]
    return [columns[n] for n in find_titles(names, titles, table.origin, has_header=bool(table.titles))]


def find_titles(
    names: Sequence[str] | None, titles: list[str], origin: str, *, has_header: bool = True
) -> list[int]:
    """The place of each name among the titles. Case and punctuation count only where they must."""
    places = []
    for name in [names] if isinstance(names, str) else names or ():
        if name in titles:
            places.append(titles.index(name))
        elif (
            len(loose := [n for n, title in enumerate(titles) if simplified(title) == simplified(name)]) == 1
        ):
            places += loose
        else:
            raise _no_column(name, titles, origin, has_header)
    return places


def _no_column(name: str, titles: list[str], origin: str, has_header: bool) -> InputError:
    import difflib

    spellings = {title.lower(): title for title in titles}
    near = difflib.get_close_matches(name.lower(), spellings, n=1)
    listed = ", ".join(shown(title) for title in titles[:10]) + (", ..." if len(titles) > 10 else "")
    advice = f"Did you mean {shown(spellings[near[0]])}? " if near else ""
    has = "It has" if has_header else "It has no header, so its columns are"
    return InputError(f"{origin} has no column {shown(name)}. {advice}{has}: {listed or 'IDs alone'}.")
