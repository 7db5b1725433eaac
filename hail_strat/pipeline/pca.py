"""Principal axes of a cohort: screen, fit, and project whoever was left out."""

from dataclasses import asdict

import numpy as np

from hail_strat.data.cohort import Cohort
from hail_strat.data.fit import Fit, Status
from hail_strat.data.model import Model
from hail_strat.data.options import Options
from hail_strat.methods.axes import Axes
from hail_strat.methods.eigen import column_lengths
from hail_strat.methods.groups import Groups
from hail_strat.methods.noise import MAX_AUTO_K, Noise, most_axes
from hail_strat.methods.standardized import Standardized
from hail_strat.pipeline.project import place
from hail_strat.pipeline.rounds import Rounds
from hail_strat.pipeline.screening import screen
from hail_strat.support import progress
from plink_adapter.errors import InputError

DEFAULT_K = 10
#: Price et al. needed this many to correct fully at an FST of 0.01.
FEW_VARIANTS = 5000


def fit_pca(cohort: Cohort, options: Options, testable_axes: int = MAX_AUTO_K) -> Fit:
    """``testable_axes`` lowers the default and the automatic K, for a test on few samples."""
    asked = options.k if isinstance(options.k, int) else None
    if asked is not None and asked >= min(cohort.n_samples, cohort.n_variants + 1):
        raise _too_many_axes(
            asked, cohort.n_samples, cohort.n_variants, min(cohort.n_samples - 1, cohort.n_variants)
        )
    screening = screen(cohort, options)
    roles, variants = screening.roles, np.flatnonzero(screening.variants.kept)
    cap = min(
        testable_axes,
        most_axes(int(roles.fitted.sum())) if options.k == "auto" else DEFAULT_K,
    )
    with cohort.genotypes.select(variants=variants).cached() as genotypes:
        rounds = Rounds(cohort, options, screening, genotypes, variants)
        # One axis past the cap shows whether the cap bites.
        matrix, axes, loadings = rounds.settle(asked or cap + (options.k == "auto"))
    if asked is not None and asked > axes.n_spanned:
        raise _too_many_axes(asked, matrix.n_samples, matrix.n_used, axes.n_spanned)
    n_significant = min(axes.spectrum.n_significant(), loadings.shape[1])
    k = asked or min(cap, axes.n_spanned, max(1, n_significant) if options.k == "auto" else cap)
    _warn(options, matrix, axes, k, n_significant)
    varies = np.ones(cohort.n_variants, bool)
    varies[variants] = matrix.used
    screening.variants.keep(varies, "being monomorphic")

    variants, loadings = (
        variants[matrix.used],
        loadings[:, :k].astype(np.float32).compress(matrix.used, axis=0),
    )
    model = _model(cohort, matrix, axes, variants, loadings)
    scores, others, groups = np.empty((cohort.n_samples, k)), ~roles.fitted, None
    scores[roles.fitted] = axes.vectors[:, :k]
    if others.any():
        progress.say(f"Projecting {others.sum():,} samples.")
        novelty = screening.novelty() * (options.shrinkage is not False)
        if options.shrinkage is None and options.preset == "paper":
            novelty[roles.having(Status.OUTLIER)] = 0  # As smartpca leaves them.
        placed = place(model, cohort.genotypes.select(samples=others, variants=variants), novelty[others])
        scores[others], groups = placed.scores, placed.groups_among(others)
        if len(unplaced := np.flatnonzero(others)[np.isnan(placed.scores[:, 0])]):
            roles.assign(unplaced, Status.LOW_CALL_RATE, "too_few_calls_to_place")

    errors = axes.spectrum.statistic_errors()[:k]
    details = screening.details() | {
        "k": k,
        "significant_axes": min(n_significant, k),
        "k_capped": options.k == "auto" and n_significant > k,
        "solver": axes.solver,
        "converged": axes.converged,
        "passes": rounds.n_passes,
        "tracy_widom_standard_errors": errors.tolist() if axes.solver == "iterative" else None,
        "long_range_ld_regions": [asdict(region) for region in rounds.regions],
        "outlier_rounds": rounds.n_outlier_rounds,
        "kept_as_small_populations": rounds.n_spared,
        "shrinkage": model.shrinkage.tolist(),
    }
    return Fit(
        roles=roles,
        scores=scores,
        n_fitted=matrix.n_samples,
        eigenvalues=model.eigenvalues,
        variance_shares=model.variance_shares,
        tracy_widom=axes.spectrum.statistics()[:k],
        call_rate=screening.call_rate,
        variants=variants,
        loadings=model.loadings / column_lengths(loadings).astype(np.float32),
        regions=rounds.regions,
        relatives=screening.relatives,
        model=model,
        groups=groups,
        details=details,
    )


def _model(
    cohort: Cohort, matrix: Standardized, axes: Axes, variants: np.ndarray, loadings: np.ndarray
) -> Model:
    k, spectrum = loadings.shape[1], axes.spectrum
    eigenvalues = spectrum.values[:k]
    factors = Noise.of(spectrum, matrix.n_samples).held_out_scale(eigenvalues)
    groups = None
    if cohort.labels is not None:
        real_axes = axes.vectors[:, : max(1, min(k, spectrum.n_significant()))]
        groups = Groups.of(real_axes, cohort.labels.gather(matrix.samples).to_numpy())
    return Model(
        variants=cohort.variants.select(cohort.contigs.alias("CHR"), "SNP", "BP", "A1", "A2")[variants],
        mean=matrix.scaling.mean[matrix.used],
        scale=matrix.scaling.scale[matrix.used],
        loadings=loadings,
        eigenvalues=eigenvalues,
        variance_shares=eigenvalues / spectrum.trace,
        shrinkage=factors,
        noise=spectrum.trace / matrix.n_samples / (matrix.n_used * eigenvalues * factors**2),
        n_fitted=matrix.n_samples,
        groups=groups,
    )


def _warn(options: Options, matrix: Standardized, axes: Axes, k: int, n_significant: int) -> None:
    if not axes.converged:
        progress.warn(
            f"The solver had not converged after {axes.n_passes} passes. Lower --k, or use --solver exact."
        )
    if options.k == "auto" and n_significant > k:
        progress.warn(f"More than {k} axes are significant; --k auto stops at {k}. Give --k for more.")
    if options.k is None and k < DEFAULT_K:
        progress.warn(f"There are too few samples or variants for {DEFAULT_K} axes, so there are {k}.")
    if matrix.n_used < FEW_VARIANTS:
        progress.warn(
            f"The axes rest on only {matrix.n_used:,} variants. Subtle structure needs {FEW_VARIANTS:,} or "
            "more, so the correction may be incomplete."
        )


def _too_many_axes(k: int, n_samples: int, n_variants: int, most: int) -> InputError:
    return InputError(
        f"k={k}, but {n_samples:,} samples and {n_variants:,} variants span at most {most} axes. "
        "Lower --k or relax the filters."
    )
