"""Tells whether calls are missing through the array, the sample or the whole input, and acts on each."""

import numpy as np

from hail_strat.data.filter_counts import FilterCounts
from hail_strat.data.fit import Roles, Status
from hail_strat.data.settings import ScreeningSettings
from hail_strat.genotypes.source import Genotypes
from hail_strat.kernels.calls import Calls, Counts
from hail_strat.methods.array_choice import choose_arrays
from hail_strat.methods.arrays import Array, call_rates_on_own_array, find_arrays, on_every_array
from hail_strat.methods.call_rates import lowest_usual_rate, sketch_calls
from hail_strat.methods.reference_calls import NO_REFERENCE_CALLS, lack_reference_calls
from hail_strat.methods.screening_counts import ScreeningCounts
from hail_strat.support import progress
from plink_adapter.errors import InputError

#: Under these typical call rates, samples to fit or to project must show that they have calls enough.
SPARSE_TO_FIT, SPARSE_TO_PROJECT = 0.15, 0.008
#: A correlation over fewer variants has a standard error above 0.1, more than continents differ by.
MIN_VARIANTS = 100
#: With fewer calls, a variant's mean is mostly that of the very samples that it is to compare.
MIN_CALLS_PER_VARIANT = 5

_CALL_AGAIN = (
    "Call the samples jointly from gVCFs, or at every site; if all sites were well covered, merge with "
    "bcftools merge --missing-to-ref."
)


def filter_by_call_rate(
    genotypes: Genotypes, variants: FilterCounts, roles: Roles, settings: ScreeningSettings
) -> tuple[np.ndarray, ScreeningCounts]:
    """Give up a smaller array's absent ``variants`` or project its samples, then set aside the poorly called.

    Returns each sample's call rate over the variants that it was judged on, and the counts of those that are
    left, in the samples that are still to be fitted.
    """
    listed, fitted = genotypes.select(variants=variants.kept), roles.fitted
    counted = ScreeningCounts.of(listed, fitted, settings.min_maf)
    rates = counted.call_rate.copy()
    # Clean data is not read again.
    sketch = sketch_calls(listed) if rates.min() < _rate_to_explain(settings) else None
    # A reference panel and the samples projected on it may differ in call rate throughout.
    for group in (fitted, ~fitted):
        if not group.any():
            continue
        if sketch is not None and settings.min_call_rate > 0:
            flags = _without_reference_calls(sketch, group, f"They are set aside. {_CALL_AGAIN}")
            roles.assign(flags, Status.LOW_CALL_RATE, NO_REFERENCE_CALLS)
        judged = group & ~roles.having(Status.LOW_CALL_RATE)
        if sketch is not None and settings.max_missing < 1:
            apart = find_arrays(sketch, judged, _rate_to_explain(settings))
            if group is fitted:
                together, apart = choose_arrays(sketch, apart, listed.n_variants)
                if smaller := _smaller(together):
                    _keep_shared(variants, on_every_array(listed, smaller), smaller)
                    counted = ScreeningCounts.of(
                        genotypes.select(variants=variants.kept), fitted, settings.min_maf
                    )
                    rates[group] = counted.call_rate[group]
                _project(roles, apart)
            if smaller := _smaller(apart):
                rates = np.where(_samples_of(smaller), call_rates_on_own_array(listed, smaller), rates)
        least = lowest_usual_rate(rates[judged], settings.min_call_rate)
        low = np.flatnonzero(judged & ((rates < least) | (rates == 0)))
        roles.assign(low, Status.LOW_CALL_RATE, [f"call_rate={rate:.4g}" for rate in rates[low]])
    if roles.fitted.sum() < 2:
        raise InputError(
            f"{roles.fitted.sum()} of {len(rates):,} samples can be fitted, and axes need two. The others "
            "have too few calls or are not in --fit-samples."
        )
    return rates, counted.among(roles.fitted)


def check_overlap(counts: Counts, rates: np.ndarray) -> None:
    """Refuse to fit samples, with these call ``rates``, that have next to no variant in common."""
    n_called = counts.n_called.astype(float)
    n_pairs = float(n_called @ (n_called - 1))
    n_shared = n_pairs / (counts.n_samples * (counts.n_samples - 1))
    per_variant = 1 + n_pairs / max(n_called.sum(), 1)
    if np.median(rates) < SPARSE_TO_FIT and (n_shared < MIN_VARIANTS or per_variant < MIN_CALLS_PER_VARIANT):
        raise InputError(
            f"The genotypes are nearly empty: {1 - np.median(rates):.1%} of a typical sample's calls are "
            f"missing, so two samples share {n_shared:.2g} variants and a variant has {per_variant:.2g} "
            "calls. Axes and relatives would be noise. Check the conversion or merge that made the files, or "
            "project sparse samples on a well-typed reference. --min-call-rate 0 fits them regardless."
        )


def check_projected(genotypes: Genotypes, n_called: np.ndarray) -> np.ndarray:
    """Refuse calls that no model can place, and flag the few samples that lack reference calls.

    Each sample has ``n_called`` of these variants.
    """
    rate = np.median(n_called) / genotypes.n_variants
    if rate < SPARSE_TO_PROJECT and n_called.max() < MIN_VARIANTS:
        raise InputError(
            f"The genotypes are nearly empty: {1 - rate:.1%} of a typical sample's calls at the model's "
            f"variants are missing, and no sample has more than {n_called.max()}. Their scores would be "
            "noise. Check the conversion or merge that made the files, or use a model with more variants."
        )
    everyone = np.ones(genotypes.n_samples, bool)
    return _without_reference_calls(sketch_calls(genotypes), everyone, "They get no scores.")


def _rate_to_explain(settings: ScreeningSettings) -> float:
    """Under it, a sample or a variant fails its filter."""
    return max(settings.min_call_rate, 1 - settings.max_missing)


def _smaller(arrays: list[Array]) -> list[Array]:
    return [array for array in arrays if not array.variants.all()]


def _samples_of(arrays: list[Array]) -> np.ndarray:
    return np.asarray(np.any([array.samples for array in arrays], axis=0))


def _project(roles: Roles, arrays: list[Array]) -> None:
    if arrays:
        samples = _samples_of(arrays)
        roles.assign(samples, Status.PROJECTED, "on_a_smaller_array")
        progress.say(
            f"{samples.sum():,} samples miss calls together, as on a smaller array. Fitting them would cost "
            "too many variants, so they are projected."
        )


def _keep_shared(variants: FilterCounts, is_shared: np.ndarray, arrays: list[Array]) -> None:
    """``is_shared`` flags those of the ``variants`` that are still kept."""
    progress.say(
        f"{_samples_of(arrays).sum():,} samples miss calls together, as on a smaller array. Call rates "
        f"and axes rest on the {is_shared.sum():,} of {len(is_shared):,} variants that the arrays share."
    )
    passes = variants.kept.copy()
    passes[variants.kept] = is_shared
    variants.keep(passes, "not being on every array")


def _without_reference_calls(sketch: Calls, samples: np.ndarray, outcome: str) -> np.ndarray:
    """Flags those of ``samples`` that lack them, and warns of the ``outcome``. Refuses half or more."""
    flags = lack_reference_calls(sketch, samples)
    finding = (
        f"{flags.sum():,} of {samples.sum():,} samples have no homozygous reference (0/0) calls, or far too "
        "few, as when VCFs that list only their own samples' variants are used or merged."
    )
    if 2 * flags.sum() >= samples.sum():
        raise InputError(f"{finding} Ancestry and kinship would be wrong. {_CALL_AGAIN}")
    if flags.any():
        progress.warn(f"{finding} {outcome}", lead=True)
    return flags
