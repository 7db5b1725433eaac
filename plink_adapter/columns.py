"""The data columns of a table, chosen by name and aligned to the cohort."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import get_close_matches

import numpy as np
import polars as pl

from plink_adapter.errors import InputError
from plink_adapter.frames import as_text
from plink_adapter.id_columns import ROW_NAME_TITLES, counts_rows
from plink_adapter.matching import joined, match_samples, no_match
from plink_adapter.tables import Source, Table, read_table
from plink_adapter.text import shown, simplified
from plink_adapter.values import Column

# Columns of a .psam and of an Oxford .sample that are not data.
_NOT_DATA = ("SID", "PAT", "MAT", "missing")
# A .sample holds both: continuous and binary phenotypes, and continuous and discrete covariates.
_OXFORD_KINDS = {"PHENO": ("P", "B"), "COVAR": ("C", "D")}


def read_columns(
    source: Source | Table,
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
    table = source if isinstance(source, Table) else read_table(source, samples)
    (fids, iids), ours = table.ids(), samples["IID"]
    rows = match_samples(fids, iids, samples, table.where)
    matched = np.flatnonzero(rows >= 0)
    if not len(matched):
        raise no_match(table.origin, "sample", joined(fids, iids), joined(samples["FID"], ours))
    # Backwards, so that the first of repeated rows is the one that stays.
    source_rows = np.full(samples.height, -1)
    source_rows[rows[matched[::-1]]] = matched[::-1]
    repeats = matched[source_rows[rows[matched]] != matched]
    firsts, order = source_rows[rows[repeats]], pl.Series(source_rows).replace(-1, None)
    lines = None if table.cells is None else table.cells.lines[source_rows]
    has_semicolons = table.cells is not None and table.cells.separator == ";"

    for name, number, is_category in _chosen(table, names, default_name, categorical):
        values = table.column(number)
        if len(repeats) and len(conflicts := values[repeats].ne_missing(values[firsts]).arg_true()):
            row, first = int(repeats[conflicts[0]]), int(firsts[conflicts[0]])
            raise InputError(
                f"{table.where(row)}: duplicate sample {shown(iids[row])}, with {shown(values[row])} "
                f"here and {shown(values[first])} on {table.place(first)}. Keep one row for each sample."
            )
        yield Column(name, values.gather(order), table.origin, lines, has_semicolons, ours, is_category)


def _chosen(
    table: Table, names: Sequence[str] | None, default_name: str, categorical: Sequence[str] | None
) -> Iterator[tuple[str, int, bool]]:
    """The name and number of each column to read, and whether it holds categories."""

    def is_data(number: int, title: str) -> bool:
        if number > table.iid:
            return bool(title or (as_text(table.column(number)) != "").any())
        # Before the IDs there may be row names, as R and pandas write them, or row numbers.
        return simplified(title) not in ROW_NAME_TITLES and not counts_rows(as_text(table.column(number)))

    numbers = [
        n for n, title in enumerate(table.titles) if n not in (table.fid, table.iid) and is_data(n, title)
    ]
    titles = [table.titles[number] or f"{default_name}{place}" for place, number in enumerate(numbers, 1)]
    origin, uses = table.origin + ("" if any(table.titles) else ", which has no header,"), Counter(titles)
    usual = [place for place, title in enumerate(titles) if title not in _NOT_DATA]
    kinds = [table.kinds[number] if table.kinds else "" for number in numbers]
    usual = [place for place in usual if kinds[place] in _OXFORD_KINDS.get(default_name, ())] or usual
    categories = find_titles(categorical, titles, origin)
    places = (usual if names is None else find_titles(names, titles, origin)) + categories
    if not places:
        raise InputError(
            f"{table.origin} has sample IDs but no column of data. Put the values after the IDs, "
            "separated by tabs, spaces, commas or semicolons."
        )
    for place in dict.fromkeys(places):
        if (count := uses[titles[place]]) > 1:
            raise InputError(f"{table.origin} has {count} columns named {shown(titles[place])}. Rename one.")
        yield titles[place], numbers[place], place in categories or kinds[place] == "D"


def find_titles(names: Sequence[str] | None, titles: list[str], origin: str) -> list[int]:
    """The place of each name among the titles. Case and punctuation count only where they must."""

    def place(name: str) -> int:
        if name in titles:
            return titles.index(name)
        if len(loose := [n for n, title in enumerate(titles) if simplified(title) == simplified(name)]) == 1:
            return loose[0]
        spellings = {title.lower(): title for title in titles}
        near = get_close_matches(name.lower(), spellings, n=1)
        advice = f"Did you mean {shown(spellings[near[0]])}? " if near else ""
        listed = ", ".join(map(shown, titles[:10])) + (", ..." if len(titles) > 10 else "")
        raise InputError(f"{origin} has no column {shown(name)}. {advice}It has: {listed or 'IDs alone'}.")

    return [place(name) for name in ([names] if isinstance(names, str) else names or ())]
