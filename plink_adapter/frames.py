"""pandas and Polars DataFrames as typed columns, without PyArrow."""

from __future__ import annotations

from typing import Any

import numpy as np
import polars as pl

from plink_adapter.cells import PADDING
from plink_adapter.errors import InputError
from plink_adapter.text import shown


def as_text(values: pl.Series) -> pl.Series:
    """Values of any type as a file would hold them."""
    return values.cast(pl.String).fill_null("")


def read_frame(source: Any) -> tuple[list[str], list[pl.Series]]:
    """The titles and columns of a DataFrame. A pandas index comes first, unless it only numbers the rows.

    Columns that pandas has only numbered, as after ``read_csv(header=None)``, have empty titles.
    """
    if isinstance(source, pl.DataFrame):
        titled: list[tuple[Any, pl.Series]] = [(values.name, values) for values in source]
    elif hasattr(source, "to_csv"):
        table = source if hasattr(source, "columns") else source.to_frame()
        index = table.index
        is_row_number = index.names == [None] and index.dtype.kind == "i"
        levels = [] if is_row_number else [index.get_level_values(n) for n in range(index.nlevels)]
        given = [*((level.name, level) for level in levels), *table.items()]
        titled = [(title, _from_pandas(values)) for title, values in given]
    else:
        raise InputError(f"Expected a file name or a DataFrame, not {type(source).__name__}.")
    if not titled:
        raise InputError("The DataFrame is empty: it has no column. Give sample IDs and their values.")
    has_header = any(isinstance(title, str) for title, _ in titled)
    titles = [str(t).strip().removeprefix("#") if has_header and t is not None else "" for t, _ in titled]
    return titles, [plain(values.alias(title)) for title, (_, values) in zip(titles, titled, strict=True)]


def frame_text(source: Any) -> str:
    """A DataFrame as a file of tabs, for lists, which hold IDs. Its first line is ``#`` and the titles."""
    titles, columns = read_frame(source)
    frame = pl.DataFrame({str(number): as_text(column) for number, column in enumerate(columns)})
    return "#" + "\t".join(titles) + "\n" + frame.write_csv(separator="\t", include_header=False)


def plain(values: pl.Series) -> pl.Series:
    """Numbers, booleans and categories as they are; anything else, such as a date, as unpadded text."""
    if values.dtype.is_numeric() or values.dtype in (pl.Boolean, pl.Categorical, pl.Enum):
        return values
    if values.dtype.is_nested() or values.dtype in (pl.Object, pl.Binary, pl.Duration):
        raise InputError(
            f"The column {shown(values.name)} has the type {values.dtype}. "
            "Give one number, boolean or word for each sample, or leave the column out."
        )
    return values.cast(pl.String).str.strip_chars(PADDING)


def _from_pandas(values: Any) -> pl.Series:
    """A Series or Index, with null for each of pandas' ways to say missing."""
    if values.dtype.name == "category":
        codes = pl.Series(values.array.codes).replace(-1, None)
        return plain(_from_pandas(values.array.categories)).cast(pl.String).gather(codes).cast(pl.Categorical)
    is_missing = np.asarray(values.isna())
    present = values[~is_missing].infer_objects() if is_missing.any() else values.infer_objects()
    if present.dtype.kind in "biuf":
        typed = pl.Series(present.to_numpy(np.float64 if present.dtype.kind == "f" else None))
    else:
        typed = pl.Series([str(value) for value in present.tolist()], dtype=pl.String)
    if not is_missing.any():
        return typed
    return typed.gather(pl.Series(np.cumsum(~is_missing) - 1).set(pl.Series(is_missing), None))
