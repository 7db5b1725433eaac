"""A panel's accuracy on held-out samples, beside the baselines', with the whole run redone on each half."""

from dataclasses import replace

import numpy as np
import polars as pl

from hail_strat.methods.noise import most_axes
from hail_strat.methods.panels.selection import PanelSelector
from hail_strat.methods.standardized import Standardized
from hail_strat.pipeline.axes_with_outliers import fit_with_outliers
from hail_strat.pipeline.candidates import Candidates, PanelRecipe
from hail_strat.pipeline.screening import screen
from hail_strat.pipeline.study import Study
from hail_strat.support import progress
from plink_adapter.errors import InputError

BASELINES = ("pca", "random", "in")
#: Leading parts of the panel that are scored, beside the whole.
SIZES = (5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000)
#: At least two groups need this many samples, half of them to train on.
MIN_GROUP = 4


def evaluate(
    study: Study, recipe: PanelRecipe, candidates: Candidates, whole: PanelSelector
) -> tuple[pl.DataFrame | None, pl.DataFrame | None]:
    """``MarkerPanel.accuracy`` and ``errors``. Only fitted samples take part: relatives would flatter."""
    cohort, n_splits = study.cohort, recipe.panel.splits
    if cohort.labels is None or not n_splits:
        return None, None
    groups, is_fitted = whole.fitted_groups, np.isin(np.arange(cohort.n_samples), whole.fit.samples)
    if (np.bincount(groups[groups >= 0]) >= MIN_GROUP).sum() < 2:
        progress.warn(
            f"Accuracy was not measured: that needs two groups of {MIN_GROUP} or more fitted samples."
        )
        return None, None
    # Here, because scikit-learn takes as long to import as a panel to choose.
    from hail_strat.methods.panels.accuracy import held_out_accuracy

    methods = list(dict.fromkeys([recipe.panel.method, *BASELINES]))
    sizes = [*(size for size in SIZES if size < recipe.size), recipe.size]
    # Samples were screened on the whole; the variants and axes must come from the half alone.
    variants_only = replace(
        recipe.screening,
        kinship=False,
        related_pairs=None,
        fit_samples=None,
        fit_label=None,
        min_call_rate=0.0,
    )

    def train(held_out: np.ndarray) -> PanelSelector:
        progress.say("Evaluating on a held-out half.")
        samples = np.flatnonzero(is_fitted & ~held_out)
        k = recipe.axes.fixed_k or most_axes(len(samples))
        half = replace(
            study,
            cohort=replace(cohort, samples=cohort.samples[samples]),
            stored=study.genotypes.select(samples=samples),
            is_copied=False,
        )
        # In a journal of its own, which keeps ten repeats of each line out of the log.
        with (
            progress.journal(),
            fit_with_outliers(half, screen(half, variants_only), recipe.axes, k) as principal,
        ):
            fitted = np.isin(np.arange(cohort.n_samples), samples[principal.matrix.samples])
            matrix = Standardized.of(study.genotypes.select(variants=principal.screening.variants), fitted)
            pool, _ = candidates.pool(study.genotypes, recipe.screening, fitted)
            selector = recipe.selector(study, principal, pool, groups)
            return replace(
                selector,
                fit=matrix.without(~principal.matrix.used),
                settings=replace(selector.settings, call_rates=None),
            )

    try:
        result = held_out_accuracy(train, groups, methods, sizes, n_splits=n_splits, seed=study.seed)
    except InputError as error:
        progress.warn(f"Accuracy was not measured, because half of the samples are too few. {error}")
        return None, None
    shares = result.accuracy.reshape(n_splits, -1)
    spread = shares.std(axis=0, ddof=1) if n_splits > 1 else np.full(shares.shape[1], np.nan)
    cells = pl.DataFrame({"METHOD": np.repeat(methods, len(sizes)), "SIZE": np.tile(sizes, len(methods))})
    names = cohort.labels.drop_nulls().unique().sort().head(result.n_tested.shape[1])
    by_group = pl.DataFrame({"GROUP": names, "N_TESTED": result.n_tested.sum(axis=0)})
    return (
        cells.with_columns(ACCURACY=shares.mean(axis=0), SD=spread),
        cells.join(by_group, how="cross", maintain_order="left_right").with_columns(
            ERROR=result.error.ravel()
        ),
    )
