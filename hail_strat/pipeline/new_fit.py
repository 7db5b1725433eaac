"""From an open study to axes of its own: screen it, and fit principal or Laplacian ones."""

from dataclasses import replace

from hail_strat.data.fit import Fit, Status
from hail_strat.data.settings import Settings
from hail_strat.methods.noise import MAX_AUTO_K
from hail_strat.pipeline.kinship_variants import choose_kinship_variants
from hail_strat.pipeline.pca import DEFAULT_K, check_k, fit_pca
from hail_strat.pipeline.screening import screen
from hail_strat.pipeline.study import Study


def fit_axes(study: Study, settings: Settings, testable_axes: int | None = None) -> Fit:
    """``testable_axes`` is the most that a test of these samples allows; None if there is to be none."""
    if not settings.builds_graph:
        check_k(study.cohort, settings.axes)
    screening = screen(study, settings.screening)
    if settings.builds_graph:
        from hail_strat.pipeline.laplacian import fit_laplacian

        # An axis too weak to count as real can still confound.
        least_k = 1 if testable_axes is None or settings.axes.k else min(DEFAULT_K, testable_axes)
        shrinks: tuple[Status, ...] = ()
        fit = fit_laplacian(study, screening, settings.axes, settings.graph, least_k)
    else:
        shrinks = _shrinking(settings)
        fit = fit_pca(study, screening, settings.axes, shrinks, testable_axes or MAX_AUTO_K)
    return replace(
        fit,
        unseen_share=screening.unseen_share() * fit.roles.having(*shrinks),
        kinship_variants=choose_kinship_variants(study, screening),
    )


def _shrinking(settings: Settings) -> tuple[Status, ...]:
    """The samples whose projected scores are corrected. smartpca leaves its outliers as they are."""
    if settings.projection.shrinkage is False:
        return ()
    spares_outliers = settings.projection.shrinkage is None and settings.general.preset == "paper"
    return tuple(status for status in Status if not (spares_outliers and status == Status.OUTLIER))
