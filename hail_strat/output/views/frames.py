"""Results as pandas DataFrames and NumPy arrays."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NoReturn

import numpy as np
import polars as pl

from hail_strat.data.analysis import Analysis
from hail_strat.data.limits import MB
from hail_strat.methods.standardized import Standardized
from hail_strat.output import tables
from hail_strat.pipeline.residuals import ResidualBlock, residual_blocks
from plink_adapter.errors import InputError


def samples(analysis: Analysis) -> Any:
    groups = [] if analysis.fit.groups is None else analysis.fit.groups.get_columns()
    return to_pandas(tables.statuses(analysis).hstack([*tables.scores(analysis.fit), *groups]))


def ancestry(analysis: Analysis) -> Any:
    return to_pandas(tables.ancestry(analysis))


def assoc(analysis: Analysis) -> Any:
    return by_phenotype(analysis, partial(tables.association_chunks, analysis))


def by_phenotype(analysis: Analysis, chunks_of: Callable[[int], Iterable[pl.DataFrame]]) -> Any:
    """One DataFrame of each phenotype's rows, which name it if there are several."""
    frames = []
    for number, phenotype in enumerate(analysis.cohort.phenotypes):
        named = [pl.lit(phenotype.name).alias("PHENOTYPE")] if analysis.cohort.has_several_phenotypes else []
        frames += [chunk.select(*named, pl.all()) for chunk in chunks_of(number)]
    return to_pandas(pl.concat(frames, how="diagonal").cast({pl.Float32: pl.Float64}))


def annotate(analysis: Analysis, data: Any) -> NoReturn:
    raise _no_keys()


def residualize(analysis: Analysis, data: Any, phenotype: str | None) -> Iterator[ResidualBlock]:
    if hasattr(data, "annotate_entries"):
        raise _no_keys()
    return residual_blocks(analysis, phenotype)


def gram_bytes(n_samples: int) -> int:
    return 8 * n_samples**2 + 512 * MB


def gram(matrix: Standardized) -> np.ndarray:
    return matrix.gram()


def genome_build(source: Any) -> None:
    return None


def to_pandas(frame: pl.DataFrame) -> Any:
    """Column by column, since Polars' own conversion needs PyArrow."""
    import pandas as pd

    return pd.DataFrame({column.name: column.to_numpy() for column in frame})


def _no_keys() -> InputError:
    return InputError(
        "This result is of a fileset, so it has no Hail keys to join by. Run the analysis on the MatrixTable."
    )
