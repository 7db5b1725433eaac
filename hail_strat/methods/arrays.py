"""Finds the variants that some samples were never typed at, as when arrays are merged.

Calls that many samples miss together are a property of the variants, and say nothing of anyone's DNA. The
arrays are found on a sketch of the variants, by the correlation between samples' patterns of missing calls.
"""

import numpy as np

from hail_strat.genotypes.blocks import Block
from hail_strat.genotypes.source import Genotypes
from hail_strat.kernels.calls import Calls, SampleMask
from plink_adapter.frozen import frozen

MIN_SAMPLES = 5
#: Samples of one array correlate above this unless they miss as many calls again at random.
MIN_CORRELATION = 0.5
#: With few variants, the correlation must also be this many standard errors.
MIN_ERRORS = 5.0
#: An array lacks a variant that this share of its samples miss; a sample of it misses this share of those.
NEARLY_ALL = 0.95
#: Samples tried as the type of an array. One that holds 1% of the sparse samples is found 99 times in 100.
MAX_TRIED = 500


@frozen
class Array:
    """Flags the ``samples`` that were typed alike, and the ``variants`` of the sketch that they have."""

    samples: np.ndarray
    variants: np.ndarray


def find_arrays(sketch: Calls, samples: np.ndarray, min_rate: float) -> list[Array]:
    """Divide ``samples`` among the arrays that leave them under ``min_rate``, and one with every variant."""
    rows, typed = np.flatnonzero(samples), [np.ones(len(sketch), bool)]
    by_sample, array_of = sketch.transposed()[rows], np.zeros(len(rows), int)
    rates = 1 - _n_missing(by_sample, typed[0]) / len(sketch)
    # Shuffled, since batches are stored in runs.
    untried = np.random.default_rng(0).permutation(len(rows))
    for _ in range(MAX_TRIED):
        untried = untried[rates[untried] < min_rate]
        if not len(untried):
            break
        # An array may be part of one that was found before.
        parent = array_of[untried[0]]
        members = _typed_alike(by_sample, int(untried[0]), typed[parent], array_of == parent)
        if members is not None:
            flags = np.isin(np.arange(len(samples)), rows[members])
            left = typed[parent] & ~_is_lacking(sketch, SampleMask.of(flags))
            if 0 < left.sum() < typed[parent].sum():
                array_of[members] = len(typed)
                rates[members] = 1 - _n_missing(by_sample[members], left) / left.sum()
                typed.append(left)
                continue
        untried = untried[1:]
    # An array does not excuse samples that have too few calls even on it.
    for number in np.unique(array_of):
        if np.median(rates[array_of == number]) < min_rate * np.median(rates):
            array_of[array_of == number] = 0
    return [
        Array(np.isin(np.arange(len(samples)), rows[array_of == number]), typed[number])
        for number in np.unique(array_of)
    ]


def call_rates_on_own_array(genotypes: Genotypes, arrays: list[Array]) -> np.ndarray:
    """Each sample's call rate at the variants that its array has; 0 for one on none of the ``arrays``."""
    everyone = SampleMask.everyone(genotypes.n_samples)
    masks = [(array.samples, SampleMask.of(array.samples)) for array in arrays]

    def task(block: Block) -> np.ndarray:
        missing_and_typed = np.zeros((2, block.calls.n_samples))
        for samples, mask in masks:
            if len(calls := block.calls[~_is_lacking(block.calls, mask)]):
                missing_and_typed[0, samples] = calls.count_by_sample(everyone)[samples]
                missing_and_typed[1, samples] = len(calls)
        return missing_and_typed

    n_missing, n_typed = genotypes.sum(task)
    return np.asarray((n_typed - n_missing) / np.maximum(n_typed, 1))


def on_every_array(genotypes: Genotypes, arrays: list[Array]) -> np.ndarray:
    """Flags the variants that none of the ``arrays`` lacks."""
    masks = [SampleMask.of(array.samples) for array in arrays]

    def task(block: Block) -> np.ndarray:
        return np.asarray(~np.any([_is_lacking(block.calls, mask) for mask in masks], axis=0))

    return genotypes.map(task)


def _is_lacking(calls: Calls, array: SampleMask) -> np.ndarray:
    return calls.count(array)[:, 0] >= NEARLY_ALL * array.n_included


def _n_missing(by_sample: Calls, variants: np.ndarray) -> np.ndarray:
    return by_sample.count(SampleMask.of(variants))[:, 0].astype(float)


def _typed_alike(by_sample: Calls, sample: int, shared: np.ndarray, among: np.ndarray) -> np.ndarray | None:
    """Flags those ``among`` who lack one set of the ``shared`` variants with ``sample``; None if few do."""
    n_shared, n_missing = int(shared.sum()), _n_missing(by_sample, shared)
    pattern = shared & np.isnan(by_sample[sample : sample + 1].dosages()[0])
    size = int(pattern.sum())
    covariance = n_shared * _n_missing(by_sample, pattern) - size * n_missing
    spread = np.sqrt(n_missing * (n_shared - n_missing) * size * (n_shared - size))
    alike = among & (covariance > max(MIN_CORRELATION, MIN_ERRORS / np.sqrt(n_shared)) * spread)
    if alike.sum() < MIN_SAMPLES:
        return None
    # The sample's own failures are not its array's.
    pattern &= 2 * by_sample[alike].count_by_sample(SampleMask.everyone(len(shared))) > alike.sum()
    members: np.ndarray = alike & (_n_missing(by_sample, pattern) >= NEARLY_ALL * pattern.sum())
    return members if members.sum() >= MIN_SAMPLES and 2 * pattern.sum() > size else None
