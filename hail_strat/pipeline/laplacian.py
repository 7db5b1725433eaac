"""Laplacian eigenfunctions of a screened cohort. They are for small populations, so outliers stay."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from hail_strat.data.cohort import Cohort
from hail_strat.data.fit import AxesFrom, Fit, FittedVariants, GraphRecord
from hail_strat.data.settings import AxisSettings, GraphSettings
from hail_strat.methods.axes import Axes
from hail_strat.methods.gram_norm import AFFORDABLE_GRAM_SAMPLES
from hail_strat.methods.laplacian import Eigenfunctions, eigenfunctions
from hail_strat.methods.standardized import Standardized
from hail_strat.pipeline.fitting import AxisFitter
from hail_strat.pipeline.placement import mark_unplaced
from hail_strat.pipeline.screening import Screening
from hail_strat.pipeline.study import Study
from hail_strat.support import progress
from plink_adapter.covariates import Covariates
from plink_adapter.errors import InputError

#: Up to this many samples the graph is whole. Beyond, the work is in proportion to samples x landmarks.
MAX_WHOLE_GRAPH, DEFAULT_LANDMARKS = 5000, 2000
#: One block of the solver holds these, and a few more that are less accurate.
FIRST_AXES = 10
#: The largest components are a covariate each; the others share one.
MAX_COMPONENT_COLUMNS = 20


@dataclass(frozen=True)
class AxesWithOutliers:
    """Principal ``axes`` from which no outlier was removed. ``matrix`` has the variants of ``screening``."""

    screening: Screening
    matrix: Standardized
    axes: Axes
    fitted_variants: FittedVariants

    @property
    def relative_call_rates(self) -> np.ndarray:
        rates = self.screening.call_rate
        relative: np.ndarray = rates / rates[self.matrix.samples].mean()
        return relative

    def as_fit(self, scores: np.ndarray, variances: np.ndarray) -> Fit:
        """For axes with these scores of every sample, and these genotype variances."""
        mark_unplaced(self.screening.roles, scores)
        return Fit(
            axes_from=AxesFrom.PCA,
            roles=self.screening.roles,
            scores=scores,
            n_fitted=self.matrix.n_samples,
            eigenvalues=variances,
            variance_shares=variances / self.matrix.gram_trace,
            tracy_widom=np.full(len(variances), np.nan),
            call_rate=self.screening.call_rate,
            screening=self.screening.record,
            fitted_variants=self.fitted_variants,
        )


@contextlib.contextmanager
def fit_with_outliers(
    study: Study, screening: Screening, settings: AxisSettings, n_axes: int
) -> Iterator[AxesWithOutliers]:
    """The matrix's genotypes stay cached until leaving."""
    with study.genotypes.select(variants=screening.variants).cached() as genotypes:
        fitter = AxisFitter(study, replace(settings, outlier_rounds=0, k=None), screening, genotypes)
        # Converging on axes of noise takes the most passes, so a large cohort first shows if it needs many.
        is_tentative = (
            genotypes.n_samples > AFFORDABLE_GRAM_SAMPLES and not settings.fixed_k and n_axes > FIRST_AXES
        )
        matrix, axes, _ = fitter.fit_until_no_outliers(FIRST_AXES if is_tentative else n_axes)
        if is_tentative and axes.spectrum.n_significant() >= axes.vectors.shape[1] - 2:
            matrix, axes, _ = fitter.fit_until_no_outliers(n_axes)
        yield AxesWithOutliers(screening, matrix, axes, fitter.fitted_variants(matrix))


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


def count_landmarks(n_samples: int, settings: GraphSettings) -> int:
    by_default = n_samples if n_samples <= MAX_WHOLE_GRAPH else DEFAULT_LANDMARKS
    return min(settings.landmarks or by_default, n_samples)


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


def with_components(cohort: Cohort, fit: Fit) -> Cohort:
    """Add 0/1 covariates for the components after the largest: no axis holds the differences between them."""
    if fit.graph is None or fit.graph.n_components == 1:
        return cohort
    components = fit.graph.components
    n_own = min(int((np.bincount(components)[1:] > 1).cumprod().sum()), MAX_COMPONENT_COLUMNS)
    columns = {f"COMPONENT{number + 1}": components == number for number in range(1, n_own + 1)}
    if (others := components > n_own).any():
        columns["COMPONENT_OTHER"] = others
    old = cohort.covariates
    names = [f"{name}_covar" if name in columns else name for name in old.names]
    return replace(
        cohort, covariates=Covariates([*names, *columns], np.column_stack([old.values, *columns.values()]))
    )
