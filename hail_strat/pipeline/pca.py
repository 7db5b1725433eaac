"""Principal axes of a screened cohort: fit them, and project whoever was left out."""

import numpy as np

from hail_strat.data.cohort import Cohort
from hail_strat.data.fit import AxesFrom, Fit, PcaRecord, Status
from hail_strat.data.settings import AxisSettings
from hail_strat.methods.axes import Axes
from hail_strat.methods.call_rates import sample_call_rates
from hail_strat.methods.eigen import column_lengths
from hail_strat.methods.noise import MAX_AUTO_K, most_axes
from hail_strat.methods.projection import FEW_AXES
from hail_strat.methods.shared_axes import count_significant
from hail_strat.methods.standardized import Standardized
from hail_strat.pipeline.fitting import AxisFitter
from hail_strat.pipeline.grouping import with_groups
from hail_strat.pipeline.placement import place_unfitted, principal_model
from hail_strat.pipeline.screening import Screening
from hail_strat.pipeline.study import Study
from hail_strat.support import progress
from plink_adapter.errors import InputError

DEFAULT_K = 10
#: Price et al. needed this many to correct fully at an FST of 0.01.
FEW_VARIANTS = 5000


def check_k(cohort: Cohort, settings: AxisSettings) -> None:
    """Before any pass."""
    if (most := min(cohort.n_samples - 1, cohort.n_variants)) < (settings.fixed_k or 0):
        raise _too_many_axes(settings, cohort.n_samples, cohort.n_variants, most)


def fit_pca(
    study: Study,
    screening: Screening,
    settings: AxisSettings,
    shrinks: tuple[Status, ...],
    testable_axes: int = MAX_AUTO_K,
) -> Fit:
    """Samples with a status that ``shrinks`` are corrected for it.

    ``testable_axes`` lowers the default and the automatic K, for a test on few samples.
    """
    cohort, roles, asked, is_auto = study.cohort, screening.roles, settings.fixed_k, settings.k == "auto"
    cap = min(testable_axes, most_axes(int(roles.fitted.sum())) if is_auto else DEFAULT_K)
    with study.to_fit(screening.variants) as genotypes:
        fitter = AxisFitter(study, settings, screening, genotypes)
        # One axis past the cap shows whether more are significant than are kept.
        matrix, axes, loadings = fitter.fit_until_no_outliers(asked or cap + is_auto)
        call_rates = (
            None if cohort.labels is None else sample_call_rates(genotypes.select(variants=matrix.used))
        )
        if asked is not None and asked > axes.n_spanned:
            raise _too_many_axes(settings, matrix.n_samples, matrix.n_used, axes.n_spanned)
        n_significant = count_significant(matrix, axes, loadings, cohort.genome.map_of(screening.variants))
        k = asked or min(cap, axes.n_spanned, max(1, n_significant) if is_auto else cap)
        if k <= FEW_AXES:
            loadings = matrix.times(axes.vectors[:, :k], precise=True, dtype=np.float32)
    _warn(settings, matrix, axes, k, n_significant)

    model = principal_model(cohort, screening.variants, matrix, axes, loadings[:, :k])
    del loadings
    variants, unseen_share = (
        screening.variants[matrix.used],
        screening.unseen_share() * roles.having(*shrinks),
    )
    genotypes = study.genotypes.select(variants=variants)
    scores = place_unfitted(model, genotypes, roles, axes.vectors[:, :k], unseen_share)
    record = PcaRecord(
        n_significant=min(n_significant, k),
        is_k_capped=is_auto and n_significant > k,
        solver=axes.solver,
        converged=axes.converged,
        n_passes=fitter.n_passes,
        tracy_widom_errors=axes.spectrum.statistic_errors()[:k].tolist()
        if axes.solver == "iterative"
        else None,
        n_outlier_rounds=fitter.n_outlier_rounds,
        n_in_small_populations=fitter.n_in_small_populations,
        is_corrected_for_shrinkage=bool(roles.having(*shrinks)[~roles.fitted].all()),
    )
    fit = Fit(
        axes_from=AxesFrom.PCA,
        roles=roles,
        scores=scores,
        n_fitted=matrix.n_samples,
        eigenvalues=model.eigenvalues,
        variance_shares=model.variance_shares,
        tracy_widom=axes.spectrum.statistics()[:k],
        call_rate=screening.call_rate,
        variants=variants,
        loadings=model.loadings / column_lengths(model.loadings).astype(np.float32),
        model=model,
        screening=screening.record,
        fitted_variants=fitter.fitted_variants(matrix),
        pca=record,
    )
    if cohort.labels is None or call_rates is None:
        return fit
    # The fit takes a missing call for the mean, which draws a sample to the centre; a projection does not.
    seen = np.where(roles.fitted & (call_rates > 0), call_rates, 1)
    significant = scores[:, : max(1, record.n_significant)] / seen[:, None]
    return with_groups(
        study.threads, fit, cohort.labels, significant, call_rates * len(variants), unseen_share
    )


def _warn(settings: AxisSettings, matrix: Standardized, axes: Axes, k: int, n_significant: int) -> None:
    if not axes.converged:
        progress.warn(
            f"The solver had not converged after {axes.n_passes} passes. Lower --k, or use --solver exact."
        )
    if settings.k == "auto" and n_significant > k:
        progress.warn(f"More than {k} axes are significant; --k auto stops at {k}. Give --k for more.")
    if settings.k is None and k < DEFAULT_K:
        progress.warn(f"There are too few samples or variants for {DEFAULT_K} axes, so there are {k}.")
    if matrix.n_used < FEW_VARIANTS:
        progress.warn(
            f"The axes rest on only {matrix.n_used:,} variants. Subtle structure needs {FEW_VARIANTS:,} or "
            "more, so the correction may be incomplete."
        )


def _too_many_axes(settings: AxisSettings, n_samples: int, n_variants: int, most: int) -> InputError:
    return InputError(
        f"k={settings.k}, but {n_samples:,} samples and {n_variants:,} variants span at most {most} axes. "
        "Lower --k or relax the filters."
    )
