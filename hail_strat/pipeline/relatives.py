"""Finds relatives, and sets duplicates and all but one of each family aside from the fit."""

from dataclasses import dataclass, field, replace

import numpy as np

from hail_strat.data.cohort import Cohort
from hail_strat.data.fit import DUPLICATE_OF, RELATED_TO, Fit, Roles, ScreeningRecord, Status
from hail_strat.data.genome import Genome
from hail_strat.genotypes.source import Genotypes, rows_of
from hail_strat.kernels.calls import Counts
from hail_strat.methods import kinship
from hail_strat.pipeline.study import Study
from hail_strat.support import progress

#: As many chromosomes or scaffolds of equal weight are taken as a whole genome. The human ones count as 18.
WHOLE_GENOME_CONTIGS = 10


@dataclass
class Dropped:
    """Each sample that is to go, with the one for whose sake it does."""

    priority: np.ndarray
    duplicates: dict[int, int] = field(default_factory=dict)
    relatives: dict[int, int] = field(default_factory=dict)

    def add(self, found: kinship.RelatedPairs, duplicate_kinship: float) -> None:
        """Duplicates go first, so that one sample of each genome is left to the mixed model."""
        same = found.pairs[found.kinship > duplicate_kinship]
        self.duplicates |= kinship.choose_relatives_to_drop(same, self.priority)
        others = found.pairs[~np.isin(found.pairs, list(self.duplicates)).any(axis=1)]
        self.relatives |= kinship.choose_relatives_to_drop(others, self.priority)


def search(
    study: Study,
    variants: np.ndarray,
    counts: Counts,
    measured_at: np.ndarray | None,
    min_kinship: float,
    roles: Roles,
    record: ScreeningRecord,
) -> ScreeningRecord:
    """``variants``, with these ``counts``, are roughly independent. Updates ``roles``.

    Candidates are measured at the rows ``measured_at``; without those, at all the autosomal variants.
    """
    if reason := kinship.why_meaningless(counts):
        return _skipping(record, "kinship", reason)
    progress.say("Searching for relatives.")
    sketched = variants[kinship.sketch_variants(counts.maf, study.seed)]
    sketch, imputed = study.here(study.genotypes.select(variants=sketched)), None
    if study.stored.has_dosages:
        imputed = study.stored.select(variants=np.sort(sketched[: kinship.DOSAGE_VARIANTS]))
    samples = np.flatnonzero(~roles.having(Status.LOW_CALL_RATE))
    extent = _extent(study.cohort.genome, variants)
    measured = _autosomes(study, extent, measured_at)
    finder = kinship.RelativeSearch(measured, extent, sketch, samples, min_kinship, imputed)
    dropped = Dropped(_priority(study.cohort, roles.fitted))
    found, crowded = finder.among(samples)
    dropped.add(found, finder.chance.duplicate_kinship)
    if len(crowded):
        reason = f"{len(crowded):,} samples have so many relatives that only some of their pairs are listed"
        record = _skipping(record, "all_related_pairs", reason)
    # Each round leaves a fraction of a large family, until all the pairs of those left can be listed.
    while len(left := np.setdiff1d(crowded, [*dropped.duplicates, *dropped.relatives])) > 1:
        more, crowded = finder.among(left)
        dropped.add(more, finder.chance.duplicate_kinship)
        found = found.union(more)
    if finder.threshold > min_kinship:
        reason = (
            f"on so few variants or so short a genome, strangers reach a kinship of {finder.threshold:.3f} "
            "by chance, so only closer pairs were sought"
        )
        record = _skipping(record, "distant_relatives", reason)
    return _set_aside(study.cohort, roles, replace(record, relatives=found), dropped)


def set_listed_aside(
    study: Study, pairs: np.ndarray, measured_at: np.ndarray | None, roles: Roles, record: ScreeningRecord
) -> ScreeningRecord:
    """As `search`, for the user's own pairs."""
    measured = kinship.measure_kinship(_autosomes(study, kinship.Extent.WHOLE, measured_at), pairs)
    dropped = Dropped(_priority(study.cohort, roles.fitted))
    dropped.add(measured[~roles.having(Status.LOW_CALL_RATE)[pairs].any(axis=1)], kinship.DUPLICATE_KINSHIP)
    return _set_aside(study.cohort, roles, replace(record, relatives=measured), dropped)


def choose_again(cohort: Cohort, fit: Fit) -> None:
    """Among an earlier fit's relatives, now that the phenotypes are known, and who is present.

    Other things equal, its choice stands. Updates the roles.
    """
    assert fit.screening is not None
    # With some pairs unlisted, another choice could keep two relatives.
    if (found := fit.relatives) is None or "all_related_pairs" in fit.screening.skipped:
        return
    roles, was_aside = fit.roles, fit.roles.having(Status.RELATED)
    found = found[was_aside[found.pairs].any(axis=1)]
    found = found[~roles.having(Status.LOW_CALL_RATE)[found.pairs].any(axis=1)]
    dropped = Dropped(_priority(cohort, ~was_aside))
    dropped.add(found, _duplicate_kinship(roles, found))
    if fit.is_family_cohort:
        dropped.relatives.clear()
    leaving = np.fromiter(dropped.duplicates | dropped.relatives, np.int64)
    was_aside[leaving] = False
    roles.assign(was_aside, Status.PROJECTED, "relative_kept_for_the_test")
    is_outlier = roles.having(Status.OUTLIER)
    for keepers, relation in ((dropped.duplicates, DUPLICATE_OF), (dropped.relatives, RELATED_TO)):
        _assign(cohort, roles, {each: keepers[each] for each in keepers if not is_outlier[each]}, relation)


def _duplicate_kinship(roles: Roles, found: kinship.RelatedPairs) -> float:
    """The threshold that the fit must have had. On a short genome it is higher than the usual one."""
    of_others = found.kinship[~roles.duplicates[found.pairs].any(axis=1)]
    return float(np.nanmax(of_others, initial=kinship.DUPLICATE_KINSHIP))


def _priority(cohort: Cohort, is_preferred: np.ndarray) -> np.ndarray:
    """Of two relatives the phenotyped one stays, then the case, then the preferred one."""
    priority = is_preferred.astype(float)
    for phenotype in cohort.phenotypes:
        priority += 2 * (phenotype.is_binary & (phenotype.values == 1))
        priority += 2 * (len(cohort.phenotypes) + 1) * ~np.isnan(phenotype.values)
    return priority


def _extent(genome: Genome, variants: np.ndarray) -> kinship.Extent:
    """Without a map nothing says that the ``variants`` are of a part of the genome."""
    if genome.why_no_map:
        return kinship.Extent.WHOLE
    contigs = genome.contig_of(variants)
    shares = np.bincount(contigs[contigs >= 0]) / len(variants)
    is_complete = np.count_nonzero(shares) == genome.n_autosomes
    if is_complete or WHOLE_GENOME_CONTIGS * (shares @ shares) <= 1:
        return kinship.Extent.WHOLE
    return kinship.Extent.ONE_CHROMOSOME if shares.max() > 0.9 else kinship.Extent.SOME_CHROMOSOMES


def _autosomes(study: Study, extent: kinship.Extent, rows: np.ndarray | None) -> Genotypes:
    chosen = study.cohort.genome.autosomal() if rows is None else rows
    if extent is not kinship.Extent.WHOLE:
        # Some files mix their chromosomes.
        rows = rows_of(chosen) if rows is None else rows
        chosen = rows[np.argsort(study.cohort.variants.chromosome_index[rows], kind="stable")]
    return study.genotypes.select(variants=chosen)


def _set_aside(cohort: Cohort, roles: Roles, record: ScreeningRecord, dropped: Dropped) -> ScreeningRecord:
    _assign(cohort, roles, dropped.duplicates, DUPLICATE_OF)
    relatives, fitted = dropped.relatives, roles.fitted
    n_genomes, n_in_fit = cohort.n_samples - len(dropped.duplicates), fitted[list(relatives)].sum()
    if 2 * len(relatives) > n_genomes:
        reason = f"{len(relatives):,} of {n_genomes:,} samples would go as relatives"
        return replace(_skipping(record, "kinship", reason), is_family_cohort=True)
    if 2 * n_in_fit > fitted.sum():
        reason = f"{n_in_fit:,} of the {fitted.sum():,} samples to fit would go as relatives, so they stay"
        record = _skipping(record, "kinship", reason)
        relatives = {sample: keeper for sample, keeper in relatives.items() if not fitted[sample]}
    _assign(cohort, roles, relatives, RELATED_TO)
    return record


def _assign(cohort: Cohort, roles: Roles, dropped: dict[int, int], relation: str) -> None:
    keepers = cohort.samples["IID"].gather(np.fromiter(dropped.values(), np.int64))
    roles.assign(np.fromiter(dropped, np.int64), Status.RELATED, [relation + keeper for keeper in keepers])


def _skipping(record: ScreeningRecord, step: str, reason: str) -> ScreeningRecord:
    return replace(record, skipped=record.skipped | {step: reason})
