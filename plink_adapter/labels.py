"""Each sample's group, such as its population."""

from __future__ import annotations

import polars as pl

from plink_adapter.columns import read_columns
from plink_adapter.errors import InputError
from plink_adapter.id_columns import PARENT_TITLES
from plink_adapter.sex import SEX_TITLES
from plink_adapter.tables import Source
from plink_adapter.text import simplified
from plink_adapter.values import as_categories

_PEDIGREE_TITLES = (*PARENT_TITLES, *SEX_TITLES, "pheno", "phenotype")


def read_labels(source: Source, samples: pl.DataFrame, *, name: str | None = None) -> pl.Series:
    """Each sample's group as text, or null, from the named column of a table or its first data column."""
    columns = read_columns(source, samples, names=None if name is None else [name], default_name="LABEL")
    column = first = next(columns)
    # In a pedigree, and in an .ind, the population follows the sex.
    if simplified(first.name) in PARENT_TITLES:
        column = next((each for each in columns if simplified(each.name) not in _PEDIGREE_TITLES), first)
    elif first.name == "LABEL1" and first.values.cast(pl.String).is_in(["M", "F", "U"]).all():
        column = next(columns, first)
    labels = as_categories(column)
    if not labels.count():
        raise InputError(f"{column.title} has no label for any sample. Choose another with --label-name.")
    return labels
