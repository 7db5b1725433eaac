"""A marker panel for a cohort: the full axes, the choice, the panel's own model, and its evaluation."""

from dataclasses import replace

import numpy as np
import polars as pl

from hail_strat.data.cohort import Cohort
from hail_strat.data.fit import Fit
from hail_strat.data.model import Model
from hail_strat.data.panel import KEPT_VARIANTS, MarkerPanel
from hail_strat.methods.noise import most_axes
from hail_strat.methods.panels import evaluation
from hail_strat.methods.panels.informativeness import STATISTICS, informativeness
from hail_strat.methods.panels.pool import Pool
from hail_strat.methods.panels.selection import LAPLACIAN_METHODS, PanelSelector
from hail_strat.methods.panels.substitutes import find_substitutes
from hail_strat.methods.standardized import Standardized
from hail_strat.pipeline.axes_with_outliers import AxesWithOutliers, fit_with_outliers
from hail_strat.pipeline.candidates import NAME, Candidates, PanelRecipe, require_enough
from hail_strat.pipeline.grouping import with_groups
from hail_strat.pipeline.held_out import evaluate
from hail_strat.pipeline.labels import number_groups
from hail_strat.pipeline.laplacian import laplacian_fit
from hail_strat.pipeline.placement import place, place_unfitted, principal_model
from hail_strat.pipeline.screening import screen
from hail_strat.pipeline.study import Study
from hail_strat.support import progress
from plink_adapter.errors import InputError


def choose_panel(study: Study, recipe: PanelRecipe) -> tuple[Fit, MarkerPanel]:
    """The fit holds the axes of all variants, and the model of the panel."""
    cohort, size, method, asked = study.cohort, recipe.size, recipe.panel.method, recipe.axes.fixed_k
    candidates = Candidates.of(cohort, recipe.panel, size)
    groups = None if cohort.labels is None else number_groups(cohort.labels)
    _check_labels(method, groups)
    screening = screen(study, recipe.screening)
    # The eigenfunctions form the Gram matrix themselves, and once is enough.
    axes = replace(recipe.axes, solver="iterative") if method in LAPLACIAN_METHODS else recipe.axes
    with fit_with_outliers(study, screening, axes, asked or most_axes(cohort.n_samples)) as principal:
        pool, removed = candidates.pool(study.genotypes, recipe.screening, screening.roles.fitted)
        require_enough(size, pool.size, removed)
        if asked and asked > principal.axes.n_spanned:
            raise InputError(
                f"k={asked}, but the samples and variants span {principal.axes.n_spanned} axes. Lower --k."
            )
        selector = recipe.selector(study, principal, pool, groups)
        _check_labels(method, None if groups is None else selector.fitted_groups)
        progress.say(f"Choosing {size:,} of {pool.size:,} variants ({method}).")
        chosen = selector.panel(method, size)
        substitutes = (
            _substitutes(cohort, candidates, pool, chosen.variants) if recipe.panel.substitutes else []
        )
        fit = _full_fit(cohort, principal, selector, recipe)
    for note in chosen.notes:
        progress.warn(note)
    variants, x = candidates.variants[chosen.variants], pool.x.of_variants(chosen.variants)
    model, modelled = _model(cohort, variants, x, selector, fit, method)
    scores, n_called = place(model, modelled.genotypes, screening.unseen_share())
    fit = replace(fit, model=model)
    if cohort.labels is not None:
        fit = with_groups(study.threads, fit, cohort.labels, scores, n_called, screening.unseen_share())
    placed = x.samples[~np.isnan(scores[x.samples, 0])]

    ours, full, lengths = scores[placed], fit.scores[placed], np.sqrt(fit.variance_shares)
    mantel_r, mantel_p = evaluation.mantel_test(
        ours * lengths[: ours.shape[1]], full * lengths, np.random.default_rng(study.seed)
    )
    accuracy, errors = evaluate(study, recipe, candidates, selector)
    rows = cohort.variants.take(variants)
    table = rows.with_columns(SCORE=chosen.scores).with_row_index("RANK", 1)
    if groups is not None and len(np.unique(groups[x.samples][groups[x.samples] >= 0])) > 1:
        statistics = informativeness(x.genotypes, selector.fitted_groups)
        table = table.hstack(pl.DataFrame(statistics, [name.upper() for name in STATISTICS], orient="row"))
    if (rows["SNP"] == ".").any():
        progress.warn(
            "Variants without an ID are listed as CHR:BP. To extract them, add --set-missing-var-ids '@:#' "
            "to plink2's flags."
        )
    panel = MarkerPanel(
        method=method,
        variants=variants,
        table=table.hstack(substitutes),
        names=rows.select(NAME)["SNP"],
        scores=scores,
        calls=study.genotypes.select(variants=variants[:KEPT_VARIANTS]).collect(),
        correlations=evaluation.axis_correlations(ours, full[:, : ours.shape[1]]),
        mantel_r=mantel_r,
        mantel_p=mantel_p,
        r2_counts=evaluation.r2_histogram(pool, chosen.variants),
        accuracy=accuracy,
        errors=errors,
        n_candidates=pool.size,
        not_candidates=removed,
        n_included=len(pool.included),
    )
    return fit, panel


def _substitutes(cohort: Cohort, candidates: Candidates, pool: Pool, panel: np.ndarray) -> list[pl.Series]:
    rows, r2 = find_substitutes(pool, panel)
    names = cohort.variants.take(candidates.variants[rows]).select(NAME)["SNP"]
    return [names.set(pl.Series(rows < 0), None).alias("SUBSTITUTE"), pl.Series("SUBSTITUTE_R2", r2)]


def _check_labels(method: str, groups: np.ndarray | None) -> None:
    n_groups = 0 if groups is None else len(np.unique(groups[groups >= 0]))
    if method in STATISTICS and n_groups < 2:
        found = "--labels is not given" if groups is None else f"the fitted samples are of {n_groups}"
        raise InputError(
            f"--method {method} compares two or more groups, but {found}. Give --labels with several groups, "
            "or use --method auto, which needs none."
        )


def _full_fit(
    cohort: Cohort, principal: AxesWithOutliers, selector: PanelSelector, recipe: PanelRecipe
) -> Fit:
    if recipe.panel.method in LAPLACIAN_METHODS:
        return laplacian_fit(principal, selector.laplacian, recipe.axes.fixed_k, recipe.graph.t)
    (vectors, variances), matrix, screening = (
        selector.embedding(recipe.panel.method),
        principal.matrix,
        principal.screening,
    )
    model = principal_model(cohort, screening.variants, matrix, principal.axes, matrix.times(vectors))
    genotypes = matrix.genotypes.select(variants=matrix.used)
    scores = place_unfitted(model, genotypes, screening.roles, vectors, screening.unseen_share())
    statistics = principal.axes.spectrum.statistics()[: len(variances)]
    return replace(principal.as_fit(scores, variances), tracy_widom=statistics)


def _model(
    cohort: Cohort, variants: np.ndarray, x: Standardized, selector: PanelSelector, fit: Fit, method: str
) -> tuple[Model, Standardized]:
    """The panel's loadings on the leading axes, and the rows of ``x`` that vary and so have them."""
    used = np.flatnonzero(x.counts.sum_of_squares > 0)
    if not len(used):
        raise InputError(
            "No variant of --include varies among the fitted samples. Raise --size, or include others."
        )
    x, (vectors, variances) = x.of_variants(used), selector.embedding(method)
    # Each further axis adds to the noise that least squares leaves on the others.
    most = len(used) // 2 if selector.settings.k else round(len(used) ** 0.5)
    k = min(len(variances), max(1, most))
    loadings, factors = x.times(vectors[:, :k]), selector.noise.held_out_scale(variances[:k])
    # What the axes leave of the genotypes is the noise that least squares passes on to the scores.
    unexplained = max(2 * x.n_used * x.gram_trace - float(np.vdot(loadings, loadings)), 0) / (
        x.n_used * x.n_samples
    )
    model = Model(
        variants=cohort.genome.comparable(variants[used]),
        mean=x.scaling.mean,
        scale=x.scaling.scale,
        loadings=loadings.astype(np.float32),
        eigenvalues=fit.eigenvalues[:k],
        variance_shares=fit.variance_shares[:k],
        shrinkage=factors,
        noise=unexplained * np.abs(np.linalg.pinv(loadings.T @ loadings).diagonal()) / factors**2,
        n_fitted=x.n_samples,
        axis_prefix=fit.axis_prefix,
    )
    return model, x
