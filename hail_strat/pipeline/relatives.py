"""Finds relatives, and sets all but one of each family aside from the fit."""

from dataclasses import replace

import numpy as np

from hail_strat.data.cohort import Cohort
from hail_strat.data.fit import Roles, ScreeningRecord, Status
from hail_strat.genotypes.source import Genotypes
from hail_strat.kernels.calls import Counts
from hail_strat.methods import kinship
from hail_strat.pipeline.study import Study
from hail_strat.support import progress


def search(
    study: Study,
    variants: np.ndarray,
    counts: Counts,
    min_kinship: float,
    roles: Roles,
    record: ScreeningRecord,
) -> ScreeningRecord:
    """``variants``, with these ``counts``, are roughly independent. Updates ``roles``."""
    if reason := kinship.why_meaningless(counts, min_kinship):
        return replace(record, skipped=record.skipped | {"kinship": reason})
    progress.say("Searching for relatives.")
    sketch = study.genotypes.select(variants=variants[kinship.sketch_variants(counts.maf, study.seed)])
    samples = np.flatnonzero(~roles.having(Status.LOW_CALL_RATE))
    found = kinship.find_relatives(_autosomes(study), sketch, samples, min_kinship)
    if found is None:
        return _as_family_cohort(record, "there are too many related pairs to list")
    return _set_aside(study.cohort, roles, replace(record, relatives=found), found.pairs)


def set_listed_aside(
    study: Study, pairs: np.ndarray, roles: Roles, record: ScreeningRecord
) -> ScreeningRecord:
    """As `search`, for the user's own pairs."""
    measured = kinship.measure_kinship(_autosomes(study), pairs)
    return _set_aside(study.cohort, roles, replace(record, relatives=measured), pairs)


def choose_to_drop(cohort: Cohort, pairs: np.ndarray, is_preferred: np.ndarray) -> dict[int, int]:
    """Of two relatives the phenotyped one stays, then the case, then the preferred one."""
    priority = is_preferred.astype(float)
    for phenotype in cohort.phenotypes:
        priority += 2 * (phenotype.is_binary & (phenotype.values == 1))
        priority += 2 * (len(cohort.phenotypes) + 1) * ~np.isnan(phenotype.values)
    return kinship.choose_relatives_to_drop(pairs, priority)


def _autosomes(study: Study) -> Genotypes:
    return study.genotypes.select(variants=study.cohort.genome.autosomal())


def _set_aside(cohort: Cohort, roles: Roles, record: ScreeningRecord, pairs: np.ndarray) -> ScreeningRecord:
    pairs = pairs[~roles.having(Status.LOW_CALL_RATE)[pairs].any(axis=1)]
    dropped = choose_to_drop(cohort, pairs, roles.fitted)
    samples = np.fromiter(dropped, np.int64)
    if 2 * len(samples) > cohort.n_samples or 2 * roles.fitted[samples].sum() > roles.fitted.sum():
        return _as_family_cohort(
            record, f"{len(samples):,} of {cohort.n_samples:,} samples would go as relatives"
        )
    keepers = cohort.samples["IID"].gather(np.fromiter(dropped.values(), np.int64))
    roles.assign(samples, Status.RELATED, [f"related_to={keeper}" for keeper in keepers])
    return record


def _as_family_cohort(record: ScreeningRecord, reason: str) -> ScreeningRecord:
    return replace(record, skipped=record.skipped | {"kinship": reason}, is_family_cohort=True)
