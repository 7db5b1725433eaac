"""Axes that another run or program computed."""

from __future__ import annotations

import re

import numpy as np
import polars as pl
from numpy.typing import NDArray

from plink_adapter.columns import read_columns
from plink_adapter.errors import InputError
from plink_adapter.tables import Source, Table, even_rows, is_location, lay_out, read_cells, read_table
from plink_adapter.values import as_numbers

_AXIS_TITLE = re.compile(r"(?:PC|LAP|EV)_?([0-9]{1,6})(?:_AVG)?", re.IGNORECASE)


def read_eigenvec(source: Source, samples: pl.DataFrame) -> NDArray[np.float64]:
    """Read the scores of PLINK 1.9, PLINK 2, GCTA, smartpca or this package.

    Returns
    -------
    (n_samples, k) array
        NaN for a sample that is absent or lacks a score.
    """
    table, samples = (
        _scores_file(source, samples) if is_location(source) else (read_table(source, samples), samples)
    )
    columns = list(read_columns(table, samples, names=None, default_name="PC"))
    # Where axes are titled as such, other columns (a count of alleles, covariates) are not axes.
    titled = {int(title[1]): column for column in columns if (title := _AXIS_TITLE.fullmatch(column.name))}
    columns = [titled[number] for number in sorted(titled)] or columns
    axes = []
    for column in columns:
        numbers = as_numbers(column)
        if numbers is None:
            row = column.words().is_not_null().arg_true()[0]
            raise column.fault(row, "is not a score. Expected sample IDs, then one number for each axis.")
        axes.append(numbers)
    scores = np.column_stack(axes)
    scores[np.isnan(scores).any(axis=1)] = np.nan
    if np.isnan(scores).all():
        raise InputError(f"{table.origin} gives no sample a score on every axis. Check the file.")
    return scores


def _scores_file(source: Source, samples: pl.DataFrame) -> tuple[Table, pl.DataFrame]:
    """The table of a file, and the samples with their IDs as it writes them."""
    fused = samples.with_columns(IID=pl.col("FID") + ":" + pl.col("IID"))
    cells, origin = read_cells(source, pl.concat([samples["IID"], fused["IID"]]))
    if len(cells) < 2 or cells.rows(1)[0][0] != "#eigvals:":
        return lay_out(cells, origin, samples), samples
    # smartpca: eigenvalues on top, a population last, and by default one ID of the form FID:IID.
    n_axes = int(cells.filled[0]) - 1
    cells = cells.take(slice(1, None))
    if cells.column(0).is_in(fused["IID"].implode()).any():
        samples = fused
    body = even_rows(cells, n_axes + 2, origin, samples["IID"])
    return Table(origin, body.column, [""] * (n_axes + 1), None, 0, body), samples
