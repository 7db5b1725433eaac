"""Laplacian eigenfunctions of a screened cohort. They are for small populations, so outliers stay."""

from dataclasses import replace

import numpy as np

from hail_strat.data.fit import AxesFrom, Fit, GraphRecord
from hail_strat.data.settings import AxisSettings, GraphSettings
from hail_strat.methods.laplacian import Eigenfunctions, eigenfunctions
from hail_strat.pipeline.axes_with_outliers import AxesWithOutliers, fit_with_outliers
from hail_strat.pipeline.graph import count_landmarks
from hail_strat.pipeline.screening import Screening
from hail_strat.pipeline.study import Study
from hail_strat.support import progress
from plink_adapter.errors import InputError


def fit_laplacian(
    study: Study, screening: Screening, axes: AxisSettings, graph: GraphSettings, least_k: int = 1
) -> Fit:
    """``least_k`` bounds a K that is chosen from the data."""
    # The principal axes serve only to find long-range LD, which needs no Gram matrix.
    with fit_with_outliers(study, screening, replace(axes, solver="iterative"), 1) as principal:
        progress.say("Building the graph of samples.")
        found = eigenfunctions(
            principal.matrix,
            study.threads,
            k=axes.fixed_k,
            least_k=least_k,
            epsilon=graph.epsilon,
            t=graph.t,
            n_landmarks=count_landmarks(study.cohort.n_samples, graph),
            call_rates=principal.relative_call_rates,
            seed=study.seed,
        )
    return laplacian_fit(principal, found, axes.fixed_k, graph.t)


def laplacian_fit(principal: AxesWithOutliers, found: Eigenfunctions, asked_k: int | None, t: float) -> Fit:
    k, sizes = len(found.eigenvalues), np.bincount(found.components)
    if asked_k is not None and asked_k > k:
        raise InputError(
            f"k={asked_k}, but the graph of {found.n_landmarks:,} samples has only {k} axes, since each of "
            "its components takes one. Lower --k, or raise --epsilon."
        )
    if not found.converged:
        progress.warn("The eigenfunctions had not converged. Lower --k, or raise --epsilon.")
    if len(sizes) > 1:
        progress.warn(
            f"At epsilon {found.epsilon:g} the graph has {len(sizes):,} components; the largest holds "
            f"{sizes[0]:,} of {sizes.sum():,} samples. The axes show structure within components, not "
            "between them, so the components are covariates too."
        )
    scores = np.where(principal.relative_call_rates[:, None] > 0, found.vectors, np.nan)
    return replace(
        principal.as_fit(scores, found.variances),
        axes_from=AxesFrom.LAPLACIAN,
        eigenvalues=found.eigenvalues,
        axis_prefix="LAP",
        graph=GraphRecord(
            found.epsilon, t, found.edge_share, found.n_landmarks, found.components, found.converged
        ),
    )
