"""A fit's loadings as a Table in gnomAD's layout."""

from typing import Any

import hail as hl
import numpy as np
import polars as pl

from hail_strat.data.analysis import Analysis
from hail_strat.output.views.hail.tables import by_row_key, score_scale
from hail_strat.pipeline.matching import match_to_genome


def loadings(analysis: Analysis) -> Any:
    """``loadings`` and ``pca_af``, with which ``hl.experimental.pc_project`` gives the scores of `samples`.

    That divides by sqrt(2Mp(1 - p)), where the fit had a scale of its own; and it only sums, so a panel's
    loadings, which are not orthogonal, become the weights of least squares.
    """
    model = analysis.fit.model
    assert model is not None
    basis, frequency = model.loadings.astype(np.float64), model.mean / 2
    weights = basis @ np.linalg.pinv(basis.T @ basis) * score_scale(model.eigenvalues, model.axis_prefix)
    weights *= (model.scale * np.sqrt(2 * len(basis) * frequency * (1 - frequency)))[:, None]
    names = [f"axis_{axis}" for axis in range(weights.shape[1])]
    frame = pl.DataFrame(weights, names, orient="row").with_columns(pca_af=frequency)
    matches = match_to_genome(model.variants, analysis.cohort.genome)
    table = by_row_key(analysis, [frame[matches.in_model]], matches.in_cohort)
    return table.select(loadings=hl.array([table[name] for name in names]), pca_af=table.pca_af)
