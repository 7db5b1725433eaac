"""The part of the methods paragraph on the axes: how they were fitted, or where they came from."""

from collections.abc import Iterator

import numpy as np

from hail_strat.data.fit import AxesFrom, Fit, FittedVariants, PcaRecord
from hail_strat.data.settings import ScreeningSettings, Settings
from hail_strat.output.report.style import counted

_SHRINKAGE = ", with a correction for shrinkage (Lee et al. 2010)"


def describe_axes(fit: Fit, settings: Settings) -> Iterator[str]:
    if fit.fitted_variants is None:
        return _reused(fit, settings)
    return _fitted(fit, fit.fitted_variants, settings)


def _fitted(fit: Fit, variants: FittedVariants, settings: Settings) -> Iterator[str]:
    counts, axes = fit.roles.counts(), f"{counted(fit.k, 'principal component')} (Price et al. 2006)"
    if (graph := fit.graph) is not None:
        axes = (
            f"{counted(fit.k, 'Laplacian eigenfunction')} (Zhang 2010; epsilon {graph.epsilon:g}, t "
            f"{graph.t:g})"
        )
    filters = _variant_filters({} if fit.screening is None else fit.screening.skipped, settings.screening)
    yield (
        f"We computed {axes} from {counted(counts['fitted'], 'sample')} and "
        f"{counted(variants.count, 'polymorphic variant')}{filters}."
    )
    if settings.screening.fit_variants is not None:
        yield "These variants came from a given list."
    if n_inside := variants.removed.get("--fit-exclude-regions"):
        yield f"The fit left out {counted(n_inside, 'variant')} in given regions."
    if variants.regions:
        yield (
            f"The fit left out {counted(len(variants.regions), 'region')} of long-range LD (Privé et al. "
            "2020)."
        )
    if (pca := fit.pca) is not None:
        yield from _outliers(counts["outlier"], pca, settings.axes.outlier_sd)
        yield _significance(fit, pca, is_chosen=settings.axes.k == "auto")
    if n_projected := int(np.count_nonzero(~fit.roles.fitted & ~np.isnan(fit.scores[:, 0]))):
        shrinkage = _SHRINKAGE if pca is not None and pca.is_corrected_for_shrinkage else ""
        yield f"We projected {counted(n_projected, 'other sample')} on the axes{shrinkage}."


def _outliers(count: int, pca: PcaRecord, max_sd: float) -> Iterator[str]:
    if count:
        yield (
            f"The fit left out {counted(count, 'outlier')} beyond {max_sd:g} standard deviations on a "
            f"leading axis, found in {counted(pca.n_outlier_rounds, 'round')} with a new fit after each."
        )
    if n_kept := pca.n_in_small_populations:
        yield f"We kept {counted(n_kept, 'outlying sample')} for belonging to a small population."


def _significance(fit: Fit, pca: PcaRecord, *, is_chosen: bool) -> str:
    """Only the axes that were computed were tested, and one more where the test chose their number."""
    if np.isnan(fit.tracy_widom[0]):
        return "There were too few samples or variants to test the axes' significance."
    test = (
        "By the Tracy-Widom test at P < 0.05 (Patterson et al. 2006), with a check across the genome for LD,"
    )
    if pca.is_k_capped:
        return f"{test} more axes were significant than the {fit.k} that we kept."
    if not pca.n_significant:
        return f"{test} no axis was significant."
    leading = "the first axis was" if pca.n_significant == 1 else f"the first {pca.n_significant} axes were"
    if is_chosen:
        return f"{test} {leading} significant, which set their number."
    if pca.n_significant < fit.k:
        return f"{test} {leading} significant, of the {fit.k} computed."
    computed = "the one computed axis was" if fit.k == 1 else f"all {fit.k} computed axes were"
    return f"{test} {computed} significant; later ones were not counted."


def _variant_filters(skipped: dict[str, str], settings: ScreeningSettings) -> str:
    filters = []
    if settings.min_maf:
        filters.append(f"a minor allele frequency of at least {settings.min_maf:g}")
    if settings.max_missing < 1 and "max_missing" not in skipped:
        filters.append(f"at most {100 * settings.max_missing:g}% of calls missing")
    text = f" with {' and '.join(filters)}" if filters else ""
    if settings.prune and "prune" not in skipped:
        text += f", pruned to r² ≤ {settings.prune_r2:g} within {settings.prune_kb:g} kb"
    return text


def _reused(fit: Fit, settings: Settings) -> Iterator[str]:
    axes = counted(fit.k, "axis", "axes")
    if fit.axes_from == AxesFrom.EIGENVEC:
        yield f"We took the scores on {axes} from an earlier analysis."
    if fit.axes_from == AxesFrom.MODEL and fit.placement is None:
        yield f"We took the scores on {axes} of a saved model from its own fit."
    if (placement := fit.placement) is not None:
        shrinkage = _SHRINKAGE if placement.is_corrected_for_shrinkage else ""
        yield (
            f"We projected the samples on {axes} of a saved model by least squares, using "
            f"{placement.counts['used']:,} of its {placement.counts['in_model']:,} variants{shrinkage}."
        )
        if fit.reuse is not None and fit.reuse.n_recognised and settings.projection.shrinkage is None:
            yield f"{counted(fit.reuse.n_recognised, 'sample')} of the model's own fit kept the saved scores."
