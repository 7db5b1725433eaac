"""Chooses what the axes are fitted on, as far as that can be done before there are axes."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hail_strat.data.cohort import Cohort
from hail_strat.data.fit import Roles, Status
from hail_strat.data.options import Options
from hail_strat.kernels.calls import Counts
from hail_strat.methods import kinship, pruning
from hail_strat.methods.call_rates import lowest_usual_rate, sample_call_rates
from hail_strat.methods.standardized import count_calls
from hail_strat.pipeline.tally import Tally
from hail_strat.support import progress
from plink_adapter.chromosomes import Chromosome
from plink_adapter.errors import InputError
from plink_adapter.lists import (
    in_regions,
    read_regions,
    read_sample_list,
    read_sample_pairs,
    read_variant_list,
)

FAMILY_COHORT = (
    "Most samples have close relatives, so all were fitted, and our test does not model relatedness: its "
    "P-values are too small here. Use a mixed model with our covariates."
)


@dataclass
class Screening:
    """Samples that are still ``FITTED`` and variants that are still ``kept`` go on to the fit."""

    roles: Roles
    variants: Tally
    #: The reason for each step that was skipped.
    skipped: dict[str, str]
    call_rate: np.ndarray | None = None
    relatives: kinship.RelatedPairs | None = None
    is_family_cohort: bool = False

    def novelty(self) -> np.ndarray:
        """The share of each sample's genome that no fitted relative carries."""
        fitted = self.roles.fitted
        novelty = np.ones(len(fitted))
        if self.relatives is not None:
            # Without heterozygotes there is no estimate, and a listed pair is taken as first-degree.
            shared = 2 * np.nan_to_num(self.relatives.kinship, nan=0.25).clip(0)
            for sample, other in (self.relatives.pairs.T, self.relatives.pairs.T[::-1]):
                novelty -= np.bincount(sample, shared * fitted[other], len(fitted))
        return novelty.clip(0)

    def details(self) -> dict[str, Any]:
        return {
            "variants_fitted": int(self.variants.kept.sum()),
            "variants_not_fitted": self.variants.removed,
            "skipped": self.skipped,
            "related_pairs": None if self.relatives is None else len(self.relatives.pairs),
            "family_cohort": self.is_family_cohort,
        }


def screen(cohort: Cohort, options: Options) -> Screening:
    """Apply the user's lists, then the call-rate, variant, LD and kinship filters, in that order."""
    screening = _from_lists(cohort, options)
    given_pairs = None
    if options.related_pairs is not None:
        given_pairs = read_sample_pairs(
            options.related_pairs, cohort.samples, min_kinship=options.king_cutoff
        )

    counts = _filter_samples(cohort, options, screening)
    _filter_variants(counts, options, screening)
    if options.prune:
        _prune(cohort, counts, options, screening)
    if given_pairs is not None:
        autosomes = cohort.genotypes.select(variants=cohort.autosomal)
        screening.relatives = kinship.measure_kinship(autosomes, given_pairs)
        _set_relatives_aside(cohort, given_pairs, screening)
    elif options.kinship:
        _search_for_relatives(cohort, counts, options, screening)
    return screening


def _from_lists(cohort: Cohort, options: Options) -> Screening:
    roles, variants = Roles.all_fitted(cohort.n_samples), Tally(np.ones(cohort.n_variants, bool))
    if options.fit_samples is not None:
        listed = read_sample_list(options.fit_samples, cohort.input.fileset.samples)[cohort.stored_samples]
        roles.assign(~listed, Status.PROJECTED, "not_in_fit_samples")
    variants.keep(cohort.variants["BIALLELIC"].to_numpy(), "several ALT alleles")
    variants.keep(cohort.autosomal, "not being autosomal")
    if options.fit_variants is not None:
        variants.keep(read_variant_list(options.fit_variants, cohort.variants), "--fit-variants")
    if options.fit_exclude_regions is not None:
        regions = read_regions(options.fit_exclude_regions)
        is_inside = in_regions(cohort.variants, regions, options.chr_set)
        variants.keep(~is_inside, "--fit-exclude-regions")
        if not is_inside.any():
            progress.warn("No variant lies in --fit-exclude-regions. Check its chromosome names and units.")
    variants.require_some("No variant is left to fit the axes on")
    if (cohort.kinds[variants.kept] != Chromosome.AUTOSOME).any():
        progress.warn(
            "There is no autosomal variant, so the axes are fitted on the others, and may follow sex."
        )
    return Screening(roles, variants, {})


def _filter_samples(cohort: Cohort, options: Options, screening: Screening) -> Counts:
    """Set aside the samples with few calls, and count every variant's calls over those left to fit."""
    progress.say("Counting calls.")
    roles, rates = (
        screening.roles,
        sample_call_rates(cohort.genotypes.select(variants=screening.variants.kept)),
    )
    # A reference panel and the samples projected on it may differ in call rate throughout.
    for group in (roles.fitted, ~roles.fitted):
        if group.any():
            least = lowest_usual_rate(rates[group], options.min_call_rate)
            low = np.flatnonzero(group & ((rates < least) | (rates == 0)))
            roles.assign(low, Status.LOW_CALL_RATE, [f"call_rate={rate:.4g}" for rate in rates[low]])
    screening.call_rate = rates
    if roles.fitted.sum() < 2:
        raise InputError(
            f"{roles.fitted.sum()} of {cohort.n_samples:,} samples can be fitted, and axes need two. The "
            "others have too few calls or are not in --fit-samples."
        )
    return count_calls(cohort.genotypes, roles.fitted)


def keep_common_and_called(variants: Tally, counts: Counts, options: Options) -> float:
    """Apply ``--min-maf`` and ``--max-missing``; return the latter, raised if most variants fail it."""
    variants.keep(counts.maf >= options.min_maf, f"MAF under {options.min_maf:g}")
    rates, max_missing = counts.n_called / counts.n_samples, options.max_missing
    if variants.kept.any() and np.median(rates[variants.kept]) < 1 - max_missing - 1e-12:
        max_missing = 1 - max(lowest_usual_rate(rates[variants.kept], 1 - max_missing), 0.0)
    variants.keep(rates >= 1 - max_missing - 1e-12, f"over {max_missing:.3g} of calls missing")
    return max_missing


def _filter_variants(counts: Counts, options: Options, screening: Screening) -> None:
    variants = screening.variants
    variants.keep(counts.maf > 0, "being monomorphic")
    if (max_missing := keep_common_and_called(variants, counts, options)) > options.max_missing:
        screening.skipped["max_missing"] = (
            f"most variants miss more than {options.max_missing:g} of calls, so the limit was raised to "
            f"{max_missing:.3g}"
        )
    variants.require_some("No variant is left to fit the axes on")
    if not counts.sum_of_squares[variants.kept].any():
        raise InputError(
            "All samples have the same genotypes at the variants left to fit on, so there are no axes."
        )


def _prune(cohort: Cohort, counts: Counts, options: Options, screening: Screening) -> None:
    reason = cohort.genome.why_unusable()
    n_shared = np.median(counts.n_called[screening.variants.kept]) ** 2 / counts.n_samples
    if reason is None and n_shared < pruning.MIN_SAMPLES:
        reason = f"with under {pruning.MIN_SAMPLES} samples called at both, unlinked variants look correlated"
    if reason is not None:
        screening.skipped["prune"] = reason
        return
    progress.say("Pruning for LD.")
    screening.variants.keep(counts.sum_of_squares > 0, "being all heterozygous")
    order, passes = cohort.genome.in_order(screening.variants.kept), np.ones(cohort.n_variants, bool)
    if len(order):
        passes[order] = pruning.prune(
            cohort.genotypes.select(variants=order),
            screening.roles.fitted,
            cohort.genome.coordinate[order],
            counts.maf[order],
            max_r2=options.prune_r2,
            window_bp=round(options.prune_kb * 1000),
        )
    screening.variants.keep(passes, "LD")


def _search_for_relatives(cohort: Cohort, counts: Counts, options: Options, screening: Screening) -> None:
    kept = screening.variants.kept
    if reason := kinship.why_meaningless(Counts(counts.table[kept], counts.n_samples), options.king_cutoff):
        screening.skipped["kinship"] = reason
        return
    progress.say("Searching for relatives.")
    place_among_autosomal = np.cumsum(cohort.autosomal) - 1
    sketch = place_among_autosomal[kept][kinship.sketch_variants(counts.maf[kept], options.seed)]
    samples = np.flatnonzero(~screening.roles.having(Status.LOW_CALL_RATE))
    autosomes = cohort.genotypes.select(variants=cohort.autosomal)
    screening.relatives = kinship.find_relatives(autosomes, sketch, samples, options.king_cutoff)
    if screening.relatives is None:
        _fit_whole_family(screening, "there are too many related pairs to list")
    else:
        _set_relatives_aside(cohort, screening.relatives.pairs, screening)


def _set_relatives_aside(cohort: Cohort, pairs: np.ndarray, screening: Screening) -> None:
    roles = screening.roles
    pairs = pairs[~roles.having(Status.LOW_CALL_RATE)[pairs].any(axis=1)]
    # Between two relatives keep the phenotyped one, then the case, then the one to be fitted.
    priority = roles.fitted.astype(float)
    for phenotype in cohort.phenotypes:
        priority += 2 * (phenotype.is_binary & (phenotype.values == 1))
        priority += 2 * (len(cohort.phenotypes) + 1) * ~np.isnan(phenotype.values)
    dropped = kinship.choose_relatives_to_drop(pairs, priority)
    samples = np.fromiter(dropped, np.int64)
    if 2 * len(samples) > cohort.n_samples or 2 * roles.fitted[samples].sum() > roles.fitted.sum():
        _fit_whole_family(
            screening, f"{len(samples):,} of {cohort.n_samples:,} samples would go as relatives"
        )
        return
    keepers = cohort.samples["IID"].gather(np.fromiter(dropped.values(), np.int64))
    roles.assign(samples, Status.RELATED, [f"related_to={keeper}" for keeper in keepers])


def _fit_whole_family(screening: Screening, reason: str) -> None:
    screening.skipped["kinship"], screening.is_family_cohort = reason, True
    progress.warn(FAMILY_COHORT, lead=True)
