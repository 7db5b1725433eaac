"""A chosen panel of ancestry-informative markers, and how good it is."""

from typing import Any

import numpy as np
import polars as pl

from hail_strat.kernels.calls import Calls
from plink_adapter.frozen import frozen

KEPT_VARIANTS = 100


@frozen
class MarkerPanel:
    """What ``aims`` adds to the full axes.

    Attributes
    ----------
    variants : (size,) int array
        Rows of the cohort, best first.
    table : DataFrame
        P.aims: RANK, CHR, SNP, BP, A1, A2, SCORE and, with labels, IN, DELTA and FST.
    names : Series
        P.snplist: the IDs, with CHR:BP for a variant that has none.
    scores : (n_samples, k) array
        Each sample's place on the leading axes, from the panel alone.
    calls : Calls
        Of the first ``KEPT_VARIANTS``, for the report: the cohort's genotypes may not outlive the run.
    correlations : (k,) array
        Of those with the full scores, over the fitted samples.
    r2_counts : (10,) int array
        Pairs of the panel's variants with r2 in 0-0.1, 0.1-0.2, and so on.
    accuracy : DataFrame or None
        With labels: METHOD, SIZE, ACCURACY and its SD over the splits, on held-out samples.
    errors : DataFrame or None
        With labels: METHOD, SIZE, GROUP, N_TESTED (over all splits) and ERROR.
    n_candidates, not_candidates, n_included
        How many variants could be chosen, why the others could not, and how many ``--include`` named.
    """

    method: str
    variants: np.ndarray
    table: pl.DataFrame
    names: pl.Series
    scores: np.ndarray
    calls: Calls
    correlations: np.ndarray
    mantel_r: float
    mantel_p: float
    r2_counts: np.ndarray
    accuracy: pl.DataFrame | None
    errors: pl.DataFrame | None
    n_candidates: int
    not_candidates: dict[str, int]
    n_included: int

    def accuracy_by_method(self) -> dict[str, float]:
        """At the full size, the panel's own method first; empty if it was not measured."""
        if self.accuracy is None:
            return {}
        return dict(self.accuracy.filter(SIZE=len(self.variants)).select("METHOD", "ACCURACY").iter_rows())

    def summary(self) -> dict[str, Any]:
        return {
            "method": self.method,
            "size": len(self.variants),
            "candidates": self.n_candidates,
            "not_candidates": self.not_candidates,
            "included": self.n_included,
            "axis_correlations": self.correlations.tolist(),
            "mantel_r": self.mantel_r,
            "mantel_p": self.mantel_p,
            "r2_counts": self.r2_counts.tolist(),
            "accuracy": None if self.accuracy is None else self.accuracy.rename(str.lower).to_dicts(),
        }
