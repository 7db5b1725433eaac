"""Polars tables as the pandas DataFrames that users get, whatever their source."""

from collections.abc import Callable, Iterable
from typing import Any

import polars as pl

from hail_strat.data.analysis import Analysis


def to_pandas(frame: pl.DataFrame) -> Any:
    """Column by column, since Polars' own conversion needs PyArrow."""
    import pandas as pd

    return pd.DataFrame({column.name: column.to_numpy() for column in frame})


def by_phenotype(analysis: Analysis, chunks_of: Callable[[int], Iterable[pl.DataFrame]]) -> Any:
    """One DataFrame of each phenotype's rows, which name it if there are several."""
    frames = []
    for number, phenotype in enumerate(analysis.cohort.phenotypes):
        named = [pl.lit(phenotype.name).alias("PHENOTYPE")] if analysis.cohort.has_several_phenotypes else []
        frames += [chunk.select(*named, pl.all()) for chunk in chunks_of(number)]
    return to_pandas(pl.concat(frames, how="diagonal").cast({pl.Float32: pl.Float64}))
