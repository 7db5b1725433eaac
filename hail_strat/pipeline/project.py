"""Axes that exist already: a saved model to place the cohort on, or a file of scores."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from hail_strat.data.cohort import Cohort, genome_of
from hail_strat.data.fit import Fit, Roles, Status
from hail_strat.data.model import Model
from hail_strat.data.options import Options
from hail_strat.genotypes.source import Genotypes
from hail_strat.methods.alleles import Matches, match_variants
from hail_strat.methods.eigen import column_lengths
from hail_strat.methods.projection import least_squares_scores, unshrink
from hail_strat.methods.standardized import count_calls
from hail_strat.pipeline.screening import screen
from hail_strat.support import progress
from plink_adapter import storage
from plink_adapter.errors import InputError

#: Frequencies that differ from the model's by under this share of the sampling variance are its own samples'.
SAME_COHORT = 0.25


@dataclass(frozen=True)
class Placement:
    scores: np.ndarray
    n_called: np.ndarray
    groups: pl.DataFrame | None

    def groups_among(self, placed: np.ndarray) -> pl.DataFrame | None:
        """``groups`` with a null row for each sample that is not flagged as ``placed``."""
        rows = pl.Series(np.cumsum(placed) - 1).set(pl.Series(~placed), None)
        return None if self.groups is None else self.groups.select(pl.all().gather(rows))


def place(
    model: Model, genotypes: Genotypes, novelty: np.ndarray, matches: Matches | None = None
) -> Placement:
    """Project ``genotypes``, which hold the model's variants, or those of ``matches``.

    ``novelty`` is as for `unshrink`.
    """
    mean, scale, loadings = model.mean, model.scale, model.loadings
    if matches is not None:
        mean, scale, loadings = (part.take(matches.in_model, axis=0) for part in (mean, scale, loadings))
        mean, scale = (
            np.where(matches.is_swapped, 2 - mean, mean),
            np.where(matches.is_swapped, -scale, scale),
        )
    scores, n_called = least_squares_scores(genotypes, mean, scale, loadings)
    scores = unshrink(scores, model.shrinkage, novelty)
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


def fit_from_model(cohort: Cohort, options: Options) -> Fit:
    model = cohort.existing_axes
    assert isinstance(model, Model)
    k = _axes_wanted(options, len(model.eigenvalues), "--model")
    matches = _match(model, cohort, options)
    progress.say(
        f"Projecting {cohort.n_samples:,} samples by {len(matches.in_model):,} variants of the model."
    )
    genotypes = cohort.genotypes.select(variants=matches.in_cohort)
    is_corrected = (
        not _is_fitted_cohort(model, genotypes, matches) if options.shrinkage is None else options.shrinkage
    )
    placed = place(model, genotypes, np.full(cohort.n_samples, float(is_corrected)), matches)
    roles = Roles.all_fitted(cohort.n_samples)
    roles.assign(roles.fitted, Status.PROJECTED, "placed_on_model")
    roles.assign(np.isnan(placed.scores[:, 0]), Status.LOW_CALL_RATE, "too_few_calls_to_place")
    loadings = model.loadings.take(matches.in_model, axis=0)[:, :k] / column_lengths(model.loadings)[:k]
    loadings[matches.is_swapped] *= -1
    return Fit(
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
        details={"k": k, "matching": matches.counts, "corrected_for_shrinkage": bool(is_corrected)},
    )


def fit_from_eigenvec(cohort: Cohort, options: Options) -> Fit:
    scores = cohort.existing_axes
    assert isinstance(scores, np.ndarray)
    k = _axes_wanted(options, scores.shape[1], "--eigenvec")
    roles, is_absent = Roles.all_fitted(cohort.n_samples), np.isnan(scores[:, 0])
    roles.assign(~is_absent, Status.PROJECTED, "scores_from_eigenvec")
    roles.assign(is_absent, Status.OUTLIER, "no_scores_in_eigenvec")
    scores = scores[:, :k] - scores[~is_absent, :k].mean(axis=0)
    lengths = np.linalg.norm(scores[~is_absent], axis=0)
    if not lengths.all():
        raise InputError(
            f"Axis {lengths.argmin() + 1} of --eigenvec is constant. Lower --k, or check the file."
        )
    unknown = np.full(k, np.nan)
    return Fit(roles, scores / lengths, int((~is_absent).sum()), unknown, unknown, unknown, details={"k": k})


def screened_for_test(fit: Fit, cohort: Cohort, options: Options) -> Fit:
    """Existing axes, with the samples marked that the test should leave out all the same."""
    if not (options.kinship or options.min_call_rate or options.related_pairs is not None):
        return fit
    screening = screen(cohort, options)
    for status in (Status.RELATED, Status.LOW_CALL_RATE):
        samples = screening.roles.having(status) & fit.roles.having(Status.PROJECTED)
        fit.roles.assign(samples, status, screening.roles.reasons[samples].tolist())
    details: dict[str, Any] = {n: v for n, v in screening.details().items() if not n.startswith("variants_")}
    return replace(
        fit, call_rate=screening.call_rate, relatives=screening.relatives, details=fit.details | details
    )


def _axes_wanted(options: Options, available: int, flag: str) -> int:
    if isinstance(options.k, int) and options.k > available:
        raise InputError(f"k={options.k}, but {flag} holds {available} axes. Lower --k, or leave it out.")
    return options.k if isinstance(options.k, int) else available


def _match(model: Model, cohort: Cohort, options: Options) -> Matches:
    variants = cohort.variants.select(
        cohort.contigs.alias("CHR"),
        "SNP",
        "BP",
        pl.when("BIALLELIC").then("A1").otherwise(pl.lit("several")).alias("A1"),
        "A2",
    )
    maps = cohort.genome, genome_of(model.variants["CHR"], model.variants["BP"])
    matches = match_variants(
        model.variants, variants, trust_positions=not any(genome.is_dummy() for genome in maps)
    )
    counts = matches.counts
    needed = max(len(model.eigenvalues), int(np.ceil(options.min_overlap * counts["in_model"])))
    if counts["used"] < needed:
        name = "the model" if isinstance(options.model, Model) else storage.redact(options.model)
        raise InputError(
            f"Only {counts['used']:,} of the {counts['in_model']:,} variants of {name} can be used, and "
            f"{needed:,} are needed: {counts['not_found']:,} are not found by position or ID, "
            f"{counts['other_alleles']:,} have other alleles, and {counts['dropped_strand_in_doubt']:,} are "
            "A/T or C/G with the strand in doubt. Use the same genome build or variant IDs, fit the model "
            "on shared variants (--fit-variants), or lower --min-overlap."
        )
    return matches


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
