"""Chooses what the axes are fitted on, as far as that can be done before there are axes."""

import numpy as np

from hail_strat.data.cohort import Cohort
from hail_strat.data.filter_counts import FilterCounts
from hail_strat.data.fit import NOT_IN_FIT_LABEL, Roles, ScreeningRecord, Status
from hail_strat.data.settings import ScreeningSettings
from hail_strat.data.variant_keys import named_variants
from hail_strat.genotypes.rows import FlaggedRows
from hail_strat.kernels.calls import Counts
from hail_strat.methods import pruning
from hail_strat.methods.call_rates import lowest_usual_rate
from hail_strat.methods.screening_counts import ScreeningCounts
from hail_strat.methods.variant_filters import ROUNDING
from hail_strat.pipeline import missing_calls, relatives
from hail_strat.pipeline.labels import having_labels
from hail_strat.pipeline.study import Study
from hail_strat.support import progress
from plink_adapter.chromosomes import Chromosome
from plink_adapter.errors import InputError
from plink_adapter.frozen import frozen
from plink_adapter.lists import read_sample_list, read_sample_pairs
from plink_adapter.regions import in_regions, read_regions

_NONE_LEFT = "No variant is left to fit the axes on"
_NOT_LISTED = "not_in_fit_samples"


@frozen
class Screening:
    """The samples that are still ``FITTED``, and the cohort's ``variants``, go on to the fit.

    ``common`` are those variants before LD pruning, and ``removed`` counts the others by reason.
    """

    roles: Roles
    call_rate: np.ndarray
    common: np.ndarray
    variants: np.ndarray
    removed: dict[str, int]
    record: ScreeningRecord
    #: Flags the samples that have no call, and that no filter or list was to set aside.
    uncalled: np.ndarray

    def gram_samples(self) -> np.ndarray:
        """The rows of a matrix without IDs. An uncalled sample's is all 0, and keeps the rest in place."""
        samples: np.ndarray = self.roles.fitted | self.uncalled
        if n_filtered := np.count_nonzero(~samples & (self.roles.reasons != _NOT_LISTED)):
            progress.warn(
                f"The filters leave {n_filtered:,} samples out of the matrix, so its rows are not the "
                "input's. Choose the samples with keep=, or take their IDs from the P.grm.id of out=."
            )
        return samples

    def unseen_share(self) -> np.ndarray:
        """The share of each sample's genome that the fit has not seen, in itself or in a relative."""
        fitted, found = self.roles.fitted, self.record.relatives
        share = (~fitted).astype(float)
        if found is not None:
            # Without heterozygotes there is no estimate, and a listed pair is taken as first-degree.
            shared = 2 * np.nan_to_num(found.kinship, nan=0.25).clip(0)
            for sample, other in (found.pairs.T, found.pairs.T[::-1]):
                share -= np.bincount(sample, shared * fitted[other], len(fitted))
        return share.clip(0)


def screen(study: Study, settings: ScreeningSettings) -> Screening:
    """Apply the user's lists, then the call-rate, variant, LD and kinship filters, in that order."""
    cohort, skipped = study.cohort, dict[str, str]()
    roles, listed = _listed_samples(cohort, settings), _listed_variants(cohort, settings)
    given_pairs = None
    if settings.related_pairs is not None:
        given_pairs = read_sample_pairs(
            settings.related_pairs, cohort.samples, min_kinship=settings.king_cutoff
        )

    progress.say("Counting calls.")
    uncalled = roles.fitted & (settings.min_call_rate == 0)
    call_rate, counted = missing_calls.filter_by_call_rate(study.genotypes, listed, roles, settings)
    uncalled &= call_rate == 0
    # From here on nothing is as long as the cohort's variants, most of which may be rare.
    rows, counts, filters = _common(counted, listed)
    # Sequence data is not read again for its rare variants, which add next to nothing to a kinship.
    for_kinship = rows if 2 * len(rows) < counted.genotypes.n_variants else None
    del counted, listed
    if settings.min_call_rate > 0:
        missing_calls.check_overlap(counts, call_rate[roles.fitted])
    if (max_missing := keep_well_called(filters, counts, settings.max_missing)) > settings.max_missing:
        skipped["max_missing"] = (
            f"most variants miss more than {settings.max_missing:g} of calls, so the limit was raised to "
            f"{max_missing:.3g}"
        )
    filters.require_some(_NONE_LEFT)
    if not counts.sum_of_squares[filters.kept].any():
        raise InputError(
            "All samples have the same genotypes at the variants left to fit on, so there are no axes."
        )
    common = rows[filters.kept]
    if settings.prune and (reason := _why_not_prune(cohort, counts, filters.kept)):
        skipped["prune"] = reason
    elif settings.prune:
        filters.keep(counts.sum_of_squares > 0, "being all heterozygous")
        filters.keep(_prune(study, rows, counts, filters.kept, roles.fitted, settings), "LD")

    variants, record = rows[filters.kept], ScreeningRecord(skipped, None, False)
    if given_pairs is not None:
        record = relatives.set_listed_aside(study, given_pairs, for_kinship, roles, record)
    elif settings.kinship:
        kept_counts = Counts(counts.table[filters.kept], counts.n_samples)
        record = relatives.search(
            study, variants, kept_counts, for_kinship, settings.king_cutoff, roles, record
        )
    return Screening(roles, call_rate, common, variants, filters.removed, record, uncalled)


def keep_well_called(filters: FilterCounts, counts: Counts, max_missing: float) -> float:
    """Apply ``--max-missing``, and return it: raised, if most variants fail it."""
    rates = counts.n_called / counts.n_samples
    if filters.kept.any() and np.median(rates[filters.kept]) < 1 - max_missing - ROUNDING:
        max_missing = 1 - max(lowest_usual_rate(rates[filters.kept], 1 - max_missing), 0.0)
    filters.keep(rates >= 1 - max_missing - ROUNDING, f"over {max_missing:.3g} of calls missing")
    return max_missing


def _listed_samples(cohort: Cohort, settings: ScreeningSettings) -> Roles:
    roles = Roles.all_fitted(cohort.n_samples)
    if settings.fit_samples is not None:
        is_listed = read_sample_list(settings.fit_samples, cohort.stored_samples)[cohort.sample_filters.kept]
        roles.assign(~is_listed, Status.PROJECTED, _NOT_LISTED)
    if settings.fit_label is not None:
        is_labelled = having_labels(cohort.labels, settings.fit_label, "--fit-label")
        roles.assign(roles.fitted & ~is_labelled, Status.PROJECTED, NOT_IN_FIT_LABEL)
    return roles


def _listed_variants(cohort: Cohort, settings: ScreeningSettings) -> FilterCounts:
    filters = autosomal_variants(cohort)
    if settings.fit_variants is not None:
        filters.keep(named_variants(settings.fit_variants, cohort.variants), "--fit-variants")
    if settings.fit_exclude_regions is not None:
        regions = read_regions(settings.fit_exclude_regions)
        is_inside = in_regions(cohort.variants, regions, cohort.genome.n_autosomes)
        filters.keep(~is_inside, "--fit-exclude-regions")
        if not is_inside.any():
            progress.warn("No variant lies in --fit-exclude-regions. Check its chromosome names and units.")
    filters.require_some(_NONE_LEFT)
    if not (filters.kept & cohort.genome.on(Chromosome.AUTOSOME)).any():
        progress.warn(
            "There is no autosomal variant, so the axes are fitted on the others, and may follow sex."
        )
    return filters


def autosomal_variants(cohort: Cohort) -> FilterCounts:
    filters = FilterCounts.of(cohort.n_variants)
    filters.keep(cohort.variants.is_biallelic, "several ALT alleles")
    filters.keep(cohort.genome.autosomal(), "not being autosomal")
    return filters


def _common(counted: ScreeningCounts, listed: FilterCounts) -> tuple[np.ndarray, Counts, FilterCounts]:
    """The rows and counts of the ``listed`` variants that are common, and the others among those removed."""
    maf = counted.counts.maf
    is_common = (maf > 0) & (maf >= counted.min_maf)
    rows = FlaggedRows.of(listed.kept)[counted.places[is_common]]
    n_monomorphic = counted.n_monomorphic + int((maf == 0).sum())
    filters = FilterCounts.of(len(rows), listed.removed)
    filters.add("being monomorphic", n_monomorphic)
    filters.add(f"MAF under {counted.min_maf:g}", counted.genotypes.n_variants - n_monomorphic - len(rows))
    return rows, Counts(counted.counts.table[is_common], counted.counts.n_samples), filters


def _why_not_prune(cohort: Cohort, counts: Counts, kept: np.ndarray) -> str | None:
    n_shared = np.median(counts.n_called[kept]) ** 2 / counts.n_samples
    if cohort.genome.why_no_map is None and n_shared < pruning.MIN_SAMPLES:
        return f"with under {pruning.MIN_SAMPLES} samples called at both, unlinked variants look correlated"
    return cohort.genome.why_no_map


def _prune(
    study: Study,
    rows: np.ndarray,
    counts: Counts,
    kept: np.ndarray,
    fitted: np.ndarray,
    settings: ScreeningSettings,
) -> np.ndarray:
    """Flags the ``rows`` that pruning those still ``kept`` does not remove."""
    progress.say("Pruning for LD.")
    genome, passes = study.cohort.genome.map_of(rows), np.ones(len(rows), bool)
    if len(order := genome.in_order(kept)):
        passes[order] = pruning.prune(
            study.genotypes.select(variants=rows[order]),
            fitted,
            genome.coordinate[order],
            counts.maf[order],
            max_r2=settings.prune_r2,
            window_bp=round(settings.prune_kb * 1000),
        )
    return passes
