"""A marker panel for a cohort: the full axes, the choice, the panel's own model, and its evaluation."""

from dataclasses import replace

import numpy as np
import polars as pl

from hail_strat.data.cohort import Cohort
from hail_strat.data.fit import Fit
from hail_strat.data.model import Model
from hail_strat.data.options import Options
from hail_strat.data.panel import KEPT_VARIANTS, MarkerPanel
from hail_strat.methods.groups import Groups
from hail_strat.methods.noise import most_axes
from hail_strat.methods.panels import evaluation
from hail_strat.methods.panels.informativeness import STATISTICS, informativeness
from hail_strat.methods.panels.pool import restrict
from hail_strat.methods.panels.selection import LAPLACIAN_METHODS, PanelSelector
from hail_strat.methods.projection import least_squares_scores, unshrink
from hail_strat.methods.standardized import Standardized
from hail_strat.pipeline.candidates import NAME, Candidates, chooser_for, require_enough
from hail_strat.pipeline.held_out import evaluate, number_groups
from hail_strat.pipeline.laplacian import Screened, laplacian_fit, screened
from hail_strat.support import progress
from plink_adapter.errors import InputError


def choose_panel(cohort: Cohort, options: Options) -> tuple[Fit, MarkerPanel]:
    """The fit holds the axes of all variants, and the model of the panel."""
    assert options.size is not None
    size, method = options.size, options.method
    candidates = Candidates.of(cohort, options, size)
    groups = None if cohort.labels is None else number_groups(cohort.labels)
    _check_labels(method, groups)
    asked = options.k if isinstance(options.k, int) else None
    # The eigenfunctions form the Gram matrix themselves, and once is enough.
    solver = "iterative" if method in LAPLACIAN_METHODS else options.solver
    with screened(cohort, replace(options, solver=solver), asked or most_axes(cohort.n_samples)) as data:
        pool, removed = candidates.pool(cohort, options, data.screening.roles.fitted)
        require_enough(size, pool.size, removed)
        if asked and asked > data.axes.n_spanned:
            raise InputError(
                f"k={asked}, but the samples and variants span {data.axes.n_spanned} axes. Lower --k."
            )
        chooser = chooser_for(cohort, options, data, pool, groups)
        _check_labels(method, None if groups is None else chooser.fitted_groups)
        progress.say(f"Choosing {size:,} of {pool.size:,} variants ({method}).")
        chosen = chooser.panel(method, size)
        fit = _full_fit(data, chooser, options)
    for note in chosen.notes:
        progress.warn(note)
    variants, x = candidates.variants[chosen.variants], restrict(pool.x, chosen.variants)
    model, scores = _model(cohort, variants, x, chooser, fit, method)
    scores = unshrink(scores, model.shrinkage, data.screening.novelty() * ~fit.roles.fitted)

    placed = x.samples[~np.isnan(scores[x.samples, 0])]
    ours, full = scores[placed], fit.scores[placed]
    lengths = np.sqrt(fit.variance_shares)
    mantel = evaluation.mantel_test(
        ours * lengths[: ours.shape[1]], full * lengths, np.random.default_rng(options.seed)
    )
    accuracy, errors = evaluate(cohort, options, candidates, chooser)
    rows = cohort.variants[variants]
    table = rows.select("CHR", "SNP", "BP", "A1", "A2", SCORE=chosen.scores).with_row_index("RANK", 1)
    if groups is not None and len(np.unique(groups[x.samples][groups[x.samples] >= 0])) > 1:
        statistics = informativeness(x.genotypes, chooser.fitted_groups)
        table = table.hstack(pl.DataFrame(statistics, [name.upper() for name in STATISTICS], orient="row"))
    if (rows["SNP"] == ".").any():
        progress.warn(
            "Variants without an ID are listed as CHR:BP. To extract them, add --set-missing-var-ids '@:#' "
            "to plink2's flags."
        )
    panel = MarkerPanel(
        method=method,
        variants=variants,
        table=table,
        names=rows.select(NAME)["SNP"],
        scores=scores,
        calls=cohort.genotypes.select(variants=variants[:KEPT_VARIANTS]).collect(),
        correlations=evaluation.axis_correlations(ours, full[:, : ours.shape[1]]),
        mantel_r=mantel[0],
        mantel_p=mantel[1],
        r2_counts=evaluation.r2_histogram(pool, chosen.variants),
        accuracy=accuracy,
        errors=errors,
        details={"candidates": pool.size, "not_candidates": removed, "included": len(pool.included)},
    )
    return replace(fit, model=model), panel


def _check_labels(method: str, groups: np.ndarray | None) -> None:
    n_groups = 0 if groups is None else len(np.unique(groups[groups >= 0]))
    if method in STATISTICS and n_groups < 2:
        found = "--labels is not given" if groups is None else f"the fitted samples are of {n_groups}"
        raise InputError(
            f"--method {method} compares two or more groups, but {found}. Give --labels with several groups, "
            "or use --method auto, which needs none."
        )


def _full_fit(data: Screened, chooser: PanelSelector, options: Options) -> Fit:
    if options.method in LAPLACIAN_METHODS:
        return laplacian_fit(data, chooser.laplacian, options)
    (vectors, variances), matrix = chooser.embedding(options.method), data.matrix
    scores, others = np.empty((matrix.genotypes.n_samples, len(variances))), ~data.screening.roles.fitted
    scores[matrix.samples] = vectors
    if others.any():
        genotypes, scaling = matrix.genotypes.select(samples=others), matrix.scaling
        placed, _ = least_squares_scores(genotypes, scaling.mean, scaling.scale, matrix.times(vectors))
        scores[others] = unshrink(
            placed, chooser.noise.held_out_scale(variances), data.screening.novelty()[others]
        )
    return replace(data.fit(scores, variances), tracy_widom=data.axes.spectrum.statistics()[: len(variances)])


def _model(
    cohort: Cohort, variants: np.ndarray, x: Standardized, chooser: PanelSelector, fit: Fit, method: str
) -> tuple[Model, np.ndarray]:
    """The panel's loadings on the leading axes, and the uncorrected scores that they give every sample."""
    used = np.flatnonzero(x.counts.sum_of_squares > 0)
    if not len(used):
        raise InputError(
            "No variant of --include varies among the fitted samples. Raise --size, or include others."
        )
    x, variants = restrict(x, used), variants[used]
    vectors, variances = chooser.embedding(method)
    # Each further axis adds to the noise that least squares leaves on the others.
    most = len(used) // 2 if chooser.settings.k else round(len(used) ** 0.5)
    k = min(len(variances), max(1, most))
    loadings, factors = x.times(vectors[:, :k]), chooser.noise.held_out_scale(variances[:k])
    scores, _ = least_squares_scores(x.genotypes, x.scaling.mean, x.scaling.scale, loadings)
    placed = x.samples[~np.isnan(scores[x.samples, 0])]
    groups = (
        None if cohort.labels is None else Groups.of(scores[placed], cohort.labels.gather(placed).to_numpy())
    )
    # What the axes leave of the genotypes is the noise that least squares passes on to the scores.
    unexplained = max(2 * x.n_used * x.gram_trace - float(np.vdot(loadings, loadings)), 0) / (
        x.n_used * x.n_samples
    )
    model = Model(
        variants=cohort.variants.select(cohort.contigs.alias("CHR"), "SNP", "BP", "A1", "A2")[variants],
        mean=x.scaling.mean,
        scale=x.scaling.scale,
        loadings=loadings.astype(np.float32),
        eigenvalues=fit.eigenvalues[:k],
        variance_shares=fit.variance_shares[:k],
        shrinkage=factors,
        noise=unexplained * np.abs(np.linalg.pinv(loadings.T @ loadings).diagonal()) / factors**2,
        n_fitted=x.n_samples,
        axis_prefix=fit.axis_prefix,
        groups=groups,
    )
    return model, scores
