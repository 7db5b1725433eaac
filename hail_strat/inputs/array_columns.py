"""Phenotypes, covariates and labels that Python callers give as arrays or Series rather than as tables."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from plink_adapter.errors import InputError
from plink_adapter.tables import is_frame, is_location


def as_table(given: Any, samples: pl.DataFrame, keyword: str, default_name: str) -> Any:
    """A file or DataFrame as it is; anything else as a DataFrame with IDs, to meet the same rules.

    A pandas Series is matched by its index (IID, or FID and IID) unless that is the default 0, 1, 2...
    Whatever has no such index needs one row for each sample of the fileset, before any filter.
    """
    if is_location(given) or is_frame(given):
        return given
    import pandas as pd

    def series(values: Any) -> Any:
        if not isinstance(values, pl.Series):
            return pd.Series(values)
        is_category = values.dtype in (pl.Categorical, pl.Enum)
        return pd.Series(values.to_list(), name=values.name, dtype="category" if is_category else None)

    if isinstance(given, Mapping) and all(np.ndim(values) == 1 for values in given.values()):
        columns = [series(values).rename(name) for name, values in given.items()]
    elif isinstance(given, list | tuple) and len(given) != samples.height and all(map(np.ndim, given)):
        columns = [series(values) for values in given]
    elif isinstance(given, Mapping) or np.ndim(given) == 1:
        columns = [series(given)]
    elif np.ndim(given) == 2:
        columns = [series(values) for values in np.asanyarray(given).T]
    else:
        columns = []
    is_positional = [_is_row_number(column.index, samples.height, keyword) for column in columns]
    if len(set(is_positional)) != 1 or any(c.index.nlevels > 2 or c.index.has_duplicates for c in columns):
        raise InputError(
            f"{keyword}= cannot be matched to the samples. Give a file, a DataFrame with IDs, Series "
            "indexed by distinct IIDs, or arrays in the order of the genotypes' samples."
        )
    for column in columns:
        if is_positional[0] and len(column) != samples.height:
            raise InputError(
                f"{keyword}= has {len(column):,} values and no sample IDs, and the genotypes have "
                f"{samples.height:,} samples (in an array, its rows). Give a value for each, in their order, "
                "or a file, or a Series indexed by IID."
            )
    names = [str(column.name or f"{default_name}{number}") for number, column in enumerate(columns, 1)]
    table = pd.concat(columns, axis=1).set_axis(names, axis=1)
    if is_positional[0]:
        table.index = pd.MultiIndex.from_arrays([samples["FID"].to_list(), samples["IID"].to_list()])
    return table.rename_axis(["FID", "IID"][-table.index.nlevels :])


def _is_row_number(index: Any, n_samples: int, keyword: str) -> bool:
    if index.name is not None or index.dtype.kind != "i":
        return False
    if np.array_equal(index, np.arange(len(index))):
        return True
    # What sorting or filtering leaves of row numbers would match IIDs such as 1, 2, 3, each off by one.
    if index.max() < n_samples:
        raise InputError(
            f"The index of {keyword}= may hold row numbers or IIDs. If they are IIDs, say so with "
            '.rename_axis("IID"); otherwise index it by IID.'
        )
    return False
