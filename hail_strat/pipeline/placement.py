"""Makes a model of fitted axes, and places samples on one. Every projection goes through `project_on`."""

import numpy as np

from hail_strat.data.cohort import Cohort
from hail_strat.data.fit import Roles, Status
from hail_strat.data.model import Model
from hail_strat.genotypes.source import Genotypes
from hail_strat.methods.alleles import Matches
from hail_strat.methods.axes import Axes
from hail_strat.methods.noise import Noise
from hail_strat.methods.projection import Projected, least_squares_scores, shrinkage_corrections
from hail_strat.methods.standardized import Standardized
from hail_strat.support import progress


def principal_model(
    cohort: Cohort, variants: np.ndarray, matrix: Standardized, axes: Axes, loadings: np.ndarray
) -> Model:
    """``matrix`` and ``loadings`` have a row for each of ``variants``. The model keeps the used ones."""
    spectrum = axes.spectrum
    eigenvalues = spectrum.values[: loadings.shape[1]]
    factors = Noise.of(spectrum, matrix.n_samples).held_out_scale(eigenvalues)
    return Model(
        variants=cohort.genome.comparable(variants[matrix.used]),
        mean=matrix.scaling.mean[matrix.used],
        scale=matrix.scaling.scale[matrix.used],
        loadings=loadings.astype(np.float32).compress(matrix.used, axis=0),
        eigenvalues=eigenvalues,
        variance_shares=eigenvalues / spectrum.trace,
        shrinkage=factors,
        noise=spectrum.trace / matrix.n_samples / (matrix.n_used * eigenvalues * factors**2),
        n_fitted=matrix.n_samples,
    )


def project_on(model: Model, genotypes: Genotypes, matches: Matches | None = None) -> Projected:
    """``genotypes`` hold the model's variants, or those of ``matches``."""
    mean, scale, loadings = model.mean, model.scale, model.loadings
    if matches is not None:
        mean, scale, loadings = (part.take(matches.in_model, axis=0) for part in (mean, scale, loadings))
        mean, scale = (
            np.where(matches.is_swapped, 2 - mean, mean),
            np.where(matches.is_swapped, -scale, scale),
        )
    return least_squares_scores(genotypes, mean, scale, loadings)


def place(model: Model, genotypes: Genotypes, unseen_share: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The scores, corrected as by `shrinkage_corrections`, and each sample's number of calls."""
    scores, n_called, _ = project_on(model, genotypes)
    return scores * shrinkage_corrections(model.shrinkage, unseen_share), n_called


def place_unfitted(
    model: Model, genotypes: Genotypes, roles: Roles, fitted_scores: np.ndarray, unseen_share: np.ndarray
) -> np.ndarray:
    """Every sample's scores. Updates ``roles``."""
    scores, others = np.empty((genotypes.n_samples, fitted_scores.shape[1])), ~roles.fitted
    scores[roles.fitted] = fitted_scores
    if others.any():
        progress.say(f"Projecting {others.sum():,} samples.")
        scores[others] = place(model, genotypes.select(samples=others), unseen_share[others])[0]
        mark_unplaced(roles, scores)
    return scores


def mark_unplaced(roles: Roles, scores: np.ndarray) -> None:
    roles.assign(np.isnan(scores[:, 0]), Status.LOW_CALL_RATE, "too_few_calls_to_place")
