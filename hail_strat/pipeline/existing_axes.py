"""Axes that are not fitted in this run: a saved model to place the cohort on, a file of scores, or none."""

import os
from dataclasses import replace

import numpy as np
import polars as pl

from hail_strat.data.cohort import Cohort
from hail_strat.data.fit import AxesFrom, Fit, PlacementRecord, Roles, Status
from hail_strat.data.genome import number_contigs
from hail_strat.data.model import Model
from hail_strat.data.settings import ProjectionSettings
from hail_strat.genotypes.source import Genotypes
from hail_strat.methods.alleles import Matches, match_variants
from hail_strat.methods.eigen import column_lengths
from hail_strat.methods.genome import GenomeMap, is_dummy_map
from hail_strat.methods.standardized import count_calls
from hail_strat.pipeline.missing_calls import check_projected
from hail_strat.pipeline.placement import mark_unplaced, place
from hail_strat.pipeline.screening import Screening
from hail_strat.pipeline.study import Study
from hail_strat.support import progress
from plink_adapter import storage
from plink_adapter.covariates import read_eigenvec
from plink_adapter.errors import InputError
from plink_adapter.variant_lists import named_by
from plink_adapter.variant_table import MAX_HELD_VARIANTS

#: What ``--model`` or ``--eigenvec`` holds.
ExistingAxes = Model | np.ndarray | None

#: Frequencies that differ from the model's by under this share of the sampling variance are its own samples'.
SAME_COHORT = 0.25


def read_existing_axes(settings: ProjectionSettings, samples: pl.DataFrame) -> ExistingAxes:
    if settings.eigenvec is not None:
        return read_eigenvec(settings.eigenvec, samples)
    if settings.model is None or isinstance(settings.model, Model):
        return settings.model
    if not isinstance(settings.model, str | os.PathLike):
        raise InputError(f"model= is a {type(settings.model).__name__}. Give a P.model, or a result of pca.")
    return Model.load(settings.model)


def fit_from_model(study: Study, model: Model, k: int | None, settings: ProjectionSettings) -> Fit:
    cohort, k = study.cohort, _axes_wanted(k, len(model.eigenvalues), "--model")
    matches = _match(model, cohort)
    _check_overlap(model, matches.counts, settings)
    progress.say(
        f"Projecting {cohort.n_samples:,} samples by {len(matches.in_model):,} variants of the model."
    )
    genotypes = study.genotypes.select(variants=matches.in_cohort)
    is_corrected = (
        not _is_fitted_cohort(model, genotypes, matches) if settings.shrinkage is None else settings.shrinkage
    )
    placed = place(model, genotypes, np.full(cohort.n_samples, float(is_corrected)), matches)
    check_projected(genotypes, placed.n_called)
    roles = _all_projected(cohort.n_samples, "placed_on_model")
    mark_unplaced(roles, placed.scores)
    loadings = model.loadings.take(matches.in_model, axis=0)[:, :k] / column_lengths(model.loadings)[:k]
    loadings[matches.is_swapped] *= -1
    return Fit(
        axes_from=AxesFrom.MODEL,
        roles=roles,
        scores=placed.scores[:, :k],
        n_fitted=model.n_fitted,
        eigenvalues=model.eigenvalues[:k],
        variance_shares=model.variance_shares[:k],
        tracy_widom=np.full(k, np.nan),
        axis_prefix=model.axis_prefix,
        call_rate=placed.n_called / len(matches.in_model),
        variants=matches.in_cohort,
        loadings=loadings,
        groups=placed.groups,
        ancestry=placed.ancestry,
        placement=PlacementRecord(matches.counts, bool(is_corrected)),
    )


def fit_from_eigenvec(scores: np.ndarray, k: int | None) -> Fit:
    k, is_absent = _axes_wanted(k, scores.shape[1], "--eigenvec"), np.isnan(scores[:, 0])
    roles = _all_projected(len(scores), "scores_from_eigenvec")
    roles.assign(is_absent, Status.OUTLIER, "no_scores_in_eigenvec")
    scores = scores[:, :k] - scores[~is_absent, :k].mean(axis=0)
    lengths = np.linalg.norm(scores[~is_absent], axis=0)
    if not lengths.all():
        raise InputError(
            f"Axis {lengths.argmin() + 1} of --eigenvec is constant. Lower --k, or check the file."
        )
    unknown = np.full(k, np.nan)
    return Fit(AxesFrom.EIGENVEC, roles, scores / lengths, int((~is_absent).sum()), unknown, unknown, unknown)


def fit_without_axes(n_samples: int) -> Fit:
    roles, none = _all_projected(n_samples, "no_axes"), np.empty(0)
    return Fit(AxesFrom.NOWHERE, roles, np.empty((n_samples, 0)), n_samples, none, none, none)


def with_screening(fit: Fit, screening: Screening) -> Fit:
    """Existing axes, with the relatives and the samples with few calls marked as a fit would mark them."""
    for status in (Status.RELATED, Status.LOW_CALL_RATE):
        samples = screening.roles.having(status) & fit.roles.having(Status.PROJECTED)
        fit.roles.assign(samples, status, screening.roles.reasons[samples].tolist())
    return replace(fit, call_rate=screening.call_rate, screening=screening.record)


def _all_projected(n_samples: int, reason: str) -> Roles:
    roles = Roles.all_fitted(n_samples)
    roles.assign(roles.fitted, Status.PROJECTED, reason)
    return roles


def _axes_wanted(k: int | None, available: int, flag: str) -> int:
    if k is not None and k > available:
        raise InputError(f"k={k}, but {flag} holds {available} axes. Lower --k, or leave it out.")
    return k or available


def _match(model: Model, cohort: Cohort) -> Matches:
    ours, variants = model.variants, cohort.variants
    if len(variants) > MAX_HELD_VARIANTS:
        # Only those that could match are brought into memory.
        is_near = variants.flags(lambda chunk: chunk["BP"].is_in(ours["BP"].implode()), ["BP"])
        rows = np.flatnonzero(is_near | named_by(ours["SNP"].filter(ours["SNP"] != "."), variants))
    else:
        rows = np.arange(len(variants))
    a1 = pl.when(pl.Series(variants.is_biallelic[rows])).then("A1").otherwise(pl.lit("several")).alias("A1")
    our_map = GenomeMap(number_contigs(ours["CHR"]), ours["BP"].to_numpy())
    has_dummy_map = cohort.genome.has_dummy_map or is_dummy_map(our_map.count_gaps())
    matches = match_variants(
        ours, cohort.genome.comparable(rows).with_columns(a1), trust_positions=not has_dummy_map
    )
    return replace(matches, in_cohort=rows[matches.in_cohort])


def _check_overlap(model: Model, counts: dict[str, int], settings: ProjectionSettings) -> None:
    needed = max(len(model.eigenvalues), int(np.ceil(settings.min_overlap * counts["in_model"])))
    if counts["used"] < needed:
        name = (
            storage.redact(settings.model) if isinstance(settings.model, str | os.PathLike) else "the model"
        )
        raise InputError(
            f"Only {counts['used']:,} of the {counts['in_model']:,} variants of {name} can be used, and "
            f"{needed:,} are needed: {counts['not_found']:,} are not found by position or ID, "
            f"{counts['other_alleles']:,} have other alleles, and {counts['dropped_strand_in_doubt']:,} are "
            "A/T or C/G with the strand in doubt. Use the same genome build or variant IDs, fit the model "
            "on shared variants (--fit-variants), or lower --min-overlap."
        )


def _is_fitted_cohort(model: Model, genotypes: Genotypes, matches: Matches) -> bool:
    """Whether these are, by and large, the model's own samples, whose scores do not shrink."""
    if not 0.5 < genotypes.n_samples / model.n_fitted < 2 or genotypes.n_variants < 100:
        return False
    counts = count_calls(genotypes)
    mean = np.where(matches.is_swapped, 2 - counts.mean, counts.mean)
    differences = (mean - model.mean[matches.in_model]) * model.scale[matches.in_model]
    within_groups = 2 * (1 - np.nansum(model.variance_shares))
    expected = within_groups * (1 / model.n_fitted + 1 / genotypes.n_samples)
    if np.mean(differences**2) >= SAME_COHORT * expected:
        return False
    progress.say(
        "These samples' frequencies are the model's own, so their scores are not corrected for shrinkage."
    )
    return True
