"""Principal axes from which no outlier is removed, on which the graph and marker panels build."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from hail_strat.data.fit import AxesFrom, Fit, FittedVariants
from hail_strat.data.settings import AxisSettings
from hail_strat.methods.axes import Axes
from hail_strat.methods.gram_norm import AFFORDABLE_GRAM_SAMPLES
from hail_strat.methods.standardized import Standardized
from hail_strat.pipeline.fitting import AxisFitter
from hail_strat.pipeline.placement import mark_unplaced
from hail_strat.pipeline.screening import Screening
from hail_strat.pipeline.study import Study
from plink_adapter.frozen import frozen

#: One block of the solver holds these, and a few more that are less accurate.
FIRST_AXES = 10


@frozen
class AxesWithOutliers:
    """The ``axes`` of ``matrix``, which has the variants of ``screening``."""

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
    with study.to_fit(screening.variants) as genotypes:
        fitter = AxisFitter(study, replace(settings, outlier_rounds=0, k=None), screening, genotypes)
        # Converging on axes of noise takes the most passes, so a large cohort first shows if it needs many.
        is_tentative = (
            genotypes.n_samples > AFFORDABLE_GRAM_SAMPLES and not settings.fixed_k and n_axes > FIRST_AXES
        )
        matrix, axes, _ = fitter.fit_until_no_outliers(FIRST_AXES if is_tentative else n_axes)
        if is_tentative and axes.spectrum.n_significant() >= axes.vectors.shape[1] - 2:
            matrix, axes, _ = fitter.fit_until_no_outliers(n_axes)
        yield AxesWithOutliers(screening, matrix, axes, fitter.fitted_variants(matrix))
