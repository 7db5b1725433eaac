"""Places a cohort on a saved model. Samples of the model's own fit get the scores that they had in it."""

import os
from functools import cached_property

import numpy as np

from hail_strat.data.fit import AxesFrom, Fit, PlacementRecord, Status
from hail_strat.data.model import Model
from hail_strat.data.saved_fit import SavedFit
from hail_strat.data.settings import ProjectionSettings
from hail_strat.genotypes.source import Genotypes
from hail_strat.methods.alleles import Matches
from hail_strat.methods.eigen import column_lengths
from hail_strat.methods.projection import Projected, shrinkage_corrections
from hail_strat.methods.recognition import KnownScores, NewScores, recognise
from hail_strat.methods.reference_calls import NO_REFERENCE_CALLS
from hail_strat.methods.standardized import count_calls
from hail_strat.pipeline.existing_axes import all_projected, axes_wanted
from hail_strat.pipeline.grouping import group_tables
from hail_strat.pipeline.matching import match_to_genome
from hail_strat.pipeline.missing_calls import check_projected
from hail_strat.pipeline.placement import mark_unplaced, project_on
from hail_strat.pipeline.study import Study
from hail_strat.support import progress
from plink_adapter import storage
from plink_adapter.errors import InputError

#: Frequencies that differ from the model's by under this share of the sampling variance are its own samples'.
SAME_COHORT = 0.25
#: With fewer calls for each axis, a projection says nothing of who a sample is.
MIN_CALLS_PER_AXIS = 10


class Projection:
    """A cohort against a model.

    ``saved_rows`` is each sample's row in the ``saved`` fit, or -1; ``rows_by_id`` the row that has its ID.
    """

    def __init__(
        self, study: Study, model: Model, saved: SavedFit | None, settings: ProjectionSettings
    ) -> None:
        self._model, self._saved, self._settings = model, saved, settings
        self._matches = match_to_genome(model.variants, study.cohort.genome, by_locus=model.is_published)
        self._genotypes = study.genotypes.select(variants=self._matches.in_cohort)
        self._threads = study.threads
        self.saved_rows = self.rows_by_id = np.full(study.cohort.n_samples, -1)
        if saved is not None:
            self.rows_by_id = saved.rows_by_id(study.cohort.samples)
            self.saved_rows = self._recognise(saved, self.rows_by_id)

    @property
    def has_enough_variants(self) -> bool:
        return len(self._matches.in_model) >= self._n_needed

    @property
    def genome_share(self) -> float:
        """The share of the model's variants that is on the cohort's chromosomes."""
        contigs = self._model.variants["CHR"]
        return float(
            contigs.is_in(contigs.gather(self._matches.in_model).unique().implode()).sum() / len(contigs)
        )

    def fit(self, k: int | None) -> Fit:
        model, matches, rows = self._model, self._matches, self.saved_rows
        k, is_known = axes_wanted(k, len(model.eigenvalues), "--model"), rows >= 0
        self._check_overlap()
        if (is_corrected := False if model.is_published else self._settings.shrinkage) is not None:
            unseen_share, takes_saved_scores = np.full(len(rows), float(is_corrected)), False
        else:
            is_corrected = is_known.mean() > 0.5 or not _is_fitted_cohort(model, self._genotypes, matches)
            unseen_share, takes_saved_scores = self._unseen_share(float(is_corrected)), True
        scores, n_called, _ = self._projected
        scores = scores * shrinkage_corrections(model.shrinkage, unseen_share)
        scores[lack_reference_calls := check_projected(self._genotypes, n_called)] = np.nan
        groups, ancestry = group_tables(self._threads, model, scores, n_called, unseen_share)
        if takes_saved_scores:
            scores = self._with_saved_scores(scores)
        roles = all_projected(len(rows), "placed_on_model")
        roles.assign(is_known, Status.PROJECTED, "recognised_from_the_fit")
        mark_unplaced(roles, scores)
        roles.assign(lack_reference_calls, Status.LOW_CALL_RATE, NO_REFERENCE_CALLS)
        loadings = model.loadings.take(matches.in_model, axis=0)[:, :k] / column_lengths(model.loadings)[:k]
        loadings[matches.is_swapped] *= -1
        return Fit(
            axes_from=AxesFrom.MODEL,
            roles=roles,
            scores=scores[:, :k],
            n_fitted=model.n_fitted,
            eigenvalues=model.eigenvalues[:k],
            variance_shares=model.variance_shares[:k],
            tracy_widom=np.full(k, np.nan),
            axis_prefix=model.axis_prefix,
            call_rate=n_called / len(matches.in_model),
            variants=matches.in_cohort,
            loadings=loadings,
            groups=groups,
            ancestry=ancestry,
            placement=PlacementRecord(matches.counts, bool(is_corrected), model.groups),
        )

    def _recognise(self, saved: SavedFit, by_id: np.ndarray) -> np.ndarray:
        model, fit = self._model, saved.fit
        assert fit.unseen_share is not None
        assert fit.call_rate is not None
        min_calls = MIN_CALLS_PER_AXIS * len(model.eigenvalues)
        if len(self._matches.in_model) < min_calls:
            return by_id
        unit = np.sqrt(model.noise) * model.shrinkage

        def uncorrected(scores: np.ndarray, share: np.ndarray) -> np.ndarray:
            shrunk: np.ndarray = scores / shrinkage_corrections(model.shrinkage, share) / unit
            return shrunk

        known = KnownScores(
            own=uncorrected(fit.scores, fit.unseen_share),
            # Only a fitted sample left a mark of its own: a projected one lands where its sibs do.
            as_stranger=uncorrected(fit.scores, np.where(fit.roles.fitted, 1, fit.unseen_share)),
            call_rate=fit.call_rate,
            axis_variance=1 / (model.n_fitted * unit**2),
            genome_share=self.genome_share,
        )
        scores, n_called, imputed_scores = self._projected
        units = np.where(n_called[:, None] < min_calls, np.nan, unit)
        new = NewScores(scores / units, imputed_scores / units, n_called / len(model.mean))
        return recognise(self._threads, known, new, by_id)

    def _unseen_share(self, of_strangers: float) -> np.ndarray:
        rows = self.saved_rows
        if self._saved is None or self._saved.fit.unseen_share is None:
            return np.full(len(rows), of_strangers)
        return np.where(rows >= 0, self._saved.fit.unseen_share[rows], of_strangers)

    @cached_property
    def _projected(self) -> Projected:
        genotypes = self._genotypes
        progress.say(
            f"Projecting {genotypes.n_samples:,} samples by {genotypes.n_variants:,} variants of the model."
        )
        return project_on(self._model, genotypes, self._matches)

    def _with_saved_scores(self, scores: np.ndarray) -> np.ndarray:
        """A sample that lacks a score on either side keeps the new one."""
        if self._saved is None:
            return scores
        saved = self._saved.fit.scores[self.saved_rows]
        return np.where((self.saved_rows[:, None] >= 0) & ~np.isnan(saved + scores), saved, scores)

    @property
    def _n_needed(self) -> int:
        model = self._model
        return max(len(model.eigenvalues), int(np.ceil(self._settings.min_overlap * len(model.mean))))

    def _check_overlap(self) -> None:
        if self.has_enough_variants:
            return
        counts, source = self._matches.counts, self._settings.model
        name = storage.redact(source) if isinstance(source, str | os.PathLike) else "the model"
        raise InputError(
            f"Only {counts['used']:,} of the {counts['in_model']:,} variants of {name} can be used, and "
            f"{self._n_needed:,} are needed: {counts['not_found']:,} are not found by position or ID, "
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
