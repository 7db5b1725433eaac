"""Makes a model of fitted axes, and places samples on one. Every projection goes through `place`."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from hail_strat.data.cohort import Cohort
from hail_strat.data.fit import Roles, Status
from hail_strat.data.model import Model
from hail_strat.genotypes.source import Genotypes
from hail_strat.methods.alleles import Matches
from hail_strat.methods.axes import Axes
from hail_strat.methods.groups import Groups
from hail_strat.methods.noise import Noise
from hail_strat.methods.projection import least_squares_scores, unshrink
from hail_strat.methods.standardized import Standardized
from hail_strat.support import progress


@dataclass(frozen=True)
class Placement:
    """``scores`` are NaN, and ``groups`` null, for a sample with too few calls."""

    scores: np.ndarray
    n_called: np.ndarray
    groups: pl.DataFrame | None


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


def with_groups(model: Model, cohort: Cohort, samples: np.ndarray, scores: np.ndarray) -> Model:
    """Add the groups that the labels of these fitted ``samples`` form at these ``scores``."""
    if cohort.labels is None:
        return model
    return replace(model, groups=Groups.of(scores, cohort.labels.gather(samples).to_numpy()))


def place(
    model: Model, genotypes: Genotypes, unseen_share: np.ndarray, matches: Matches | None = None
) -> Placement:
    """Project ``genotypes``, which hold the model's variants, or those of ``matches``.

    ``unseen_share`` is as for `unshrink`.
    """
    mean, scale, loadings = model.mean, model.scale, model.loadings
    if matches is not None:
        mean, scale, loadings = (part.take(matches.in_model, axis=0) for part in (mean, scale, loadings))
        mean, scale = (
            np.where(matches.is_swapped, 2 - mean, mean),
            np.where(matches.is_swapped, -scale, scale),
        )
    scores, n_called = least_squares_scores(genotypes, mean, scale, loadings)
    scores = unshrink(scores, model.shrinkage, unseen_share)
    if model.groups is None:
        return Placement(scores, n_called, None)
    # The groups' spread is that of fitted samples with every variant.
    is_placed = ~np.isnan(scores[:, 0])
    extra_noise = (
        model.variants.height / np.maximum(n_called, 1)
        - model.shrinkage[: model.groups.means.shape[1]].min() ** 2
    )
    best, probability, distance = model.groups.assign(
        np.nan_to_num(scores), model.noise, np.maximum(extra_noise, 0)
    )
    names = pl.Series([*model.groups.names, "none"]).gather(best)
    groups = pl.DataFrame({"GROUP": names, "PROBABILITY": probability, "DISTANCE": distance})
    return Placement(
        scores, n_called, groups.select(pl.when(pl.Series(is_placed)).then(pl.all()).name.keep())
    )


def place_unfitted(
    model: Model, genotypes: Genotypes, roles: Roles, fitted_scores: np.ndarray, unseen_share: np.ndarray
) -> tuple[np.ndarray, pl.DataFrame | None]:
    """Every sample's scores, and the groups of those that were not fitted. Updates ``roles``."""
    scores, others = np.empty((genotypes.n_samples, fitted_scores.shape[1])), ~roles.fitted
    scores[roles.fitted] = fitted_scores
    if not others.any():
        return scores, None
    progress.say(f"Projecting {others.sum():,} samples.")
    placed = place(model, genotypes.select(samples=others), unseen_share[others])
    scores[others] = placed.scores
    mark_unplaced(roles, scores)
    rows = pl.Series(np.cumsum(others) - 1).set(pl.Series(~others), None)
    return scores, None if placed.groups is None else placed.groups.select(pl.all().gather(rows))


def mark_unplaced(roles: Roles, scores: np.ndarray) -> None:
    roles.assign(np.isnan(scores[:, 0]), Status.LOW_CALL_RATE, "too_few_calls_to_place")
