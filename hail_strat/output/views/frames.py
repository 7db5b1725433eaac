"""Results as pandas DataFrames and NumPy arrays."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NoReturn

import numpy as np

from hail_strat.data.analysis import Analysis
from hail_strat.data.limits import MB
from hail_strat.methods.standardized import Standardized
from hail_strat.output import tables
from hail_strat.output.views.pandas_tables import by_phenotype, to_pandas
from hail_strat.pipeline.residuals import ResidualBlock, residual_blocks
from plink_adapter.errors import InputError


def samples(analysis: Analysis) -> Any:
    groups = [] if analysis.fit.groups is None else analysis.fit.groups.get_columns()
    return to_pandas(tables.statuses(analysis).hstack([*tables.scores(analysis.fit), *groups]))


def ancestry(analysis: Analysis) -> Any:
    return to_pandas(tables.ancestry(analysis))


def assoc(analysis: Analysis) -> Any:
    return by_phenotype(analysis, partial(tables.association_chunks, analysis))


def loadings(analysis: Analysis) -> Any:
    assert analysis.fit.model is not None
    return to_pandas(tables.loadings(analysis.fit.model))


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


def _no_keys() -> InputError:
    return InputError(
        "This result is of a fileset, so it has no Hail keys to join by. Run the analysis on the MatrixTable."
    )
