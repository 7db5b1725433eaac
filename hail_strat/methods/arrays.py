"""Finds the variants that some samples were never typed at, as when arrays are merged.

Calls that many samples miss together are a property of the variants, and say nothing of anyone's DNA. The
arrays are found on a sketch of the variants, by the correlation between samples' patterns of missing calls.
"""

import numpy as np

from hail_strat.genotypes.blocks import Block
from hail_strat.genotypes.source import Genotypes
from hail_strat.kernels.calls import Calls, SampleMask

MIN_SAMPLES = 5
#: Samples of one array correlate above this unless they miss as many calls again at random.
MIN_CORRELATION = 0.5
#: With few variants, the correlation must also be this many standard errors.
MIN_ERRORS = 5.0
#: An array lacks a variant that this share of its samples miss; a sample of it misses this share of those.
NEARLY_ALL = 0.95
#: Samples tried as the type of an array. One that holds 1% of the sparse samples is found 99 times in 100.
MAX_TRIED = 500
#: Arrays must share this part of a typical sample's variants, or else a number that is ample for any axes.
MIN_SHARED_PART, AMPLE_VARIANTS = 0.1, 50_000


def find_arrays(sketch: Calls, samples: np.ndarray, min_rate: float, n_variants: int) -> list[np.ndarray]:
    """Flags, for each array that leaves its samples under ``min_rate``, those of ``samples`` typed on it.

    ``sketch`` is a random choice of ``n_variants``. An array that would leave too few of them is not listed:
    its samples cannot be compared with the others.
    """
    rows, shared, arrays = np.flatnonzero(samples), np.ones(len(sketch), bool), []
    by_sample = sketch.transposed()[rows]
    n_missing = _n_missing(by_sample, shared)
    typical = len(sketch) - np.median(n_missing)
    fewest = max(1, min(MIN_SHARED_PART * typical, AMPLE_VARIANTS * len(sketch) / n_variants))
    # Shuffled, since batches are stored in runs.
    untried = np.random.default_rng(0).permutation(len(rows))
    for _ in range(MAX_TRIED):
        untried = untried[n_missing[untried] > (1 - min_rate) * shared.sum()]
        if not len(untried):
            break
        members = _typed_alike(by_sample, int(untried[0]), shared, n_missing)
        if members is None:
            untried = untried[1:]
            continue
        flags = np.zeros(len(samples), bool)
        flags[rows[members]] = True
        left = shared & ~_is_lacking(sketch, SampleMask.of(flags))
        if fewest <= left.sum() < shared.sum():
            arrays.append(flags)
            shared, n_missing = left, _n_missing(by_sample, left)
        else:
            untried = untried[1:]
    # No variant is given up for samples that have too few calls even so.
    n_called = shared.sum() - n_missing
    return [flags for flags in arrays if np.median(n_called[flags[rows]]) >= min_rate * np.median(n_called)]


def on_every_array(genotypes: Genotypes, arrays: list[np.ndarray]) -> np.ndarray:
    """Flags the variants that none of the ``arrays`` lacks."""
    masks = [SampleMask.of(samples) for samples in arrays]

    def task(block: Block) -> np.ndarray:
        return np.asarray(~np.any([_is_lacking(block.calls, mask) for mask in masks], axis=0))

    return genotypes.map(task)


def _is_lacking(calls: Calls, array: SampleMask) -> np.ndarray:
    return calls.count(array)[:, 0] >= NEARLY_ALL * array.n_included


def _n_missing(by_sample: Calls, variants: np.ndarray) -> np.ndarray:
    return by_sample.count(SampleMask.of(variants))[:, 0].astype(float)


def _typed_alike(
    by_sample: Calls, sample: int, shared: np.ndarray, n_missing: np.ndarray
) -> np.ndarray | None:
    """Flags the samples that lack one set of the ``shared`` variants with ``sample``; None if too few do."""
    n_shared = int(shared.sum())
    pattern = shared & np.isnan(by_sample[sample : sample + 1].dosages()[0])
    size = int(pattern.sum())
    covariance = n_shared * _n_missing(by_sample, pattern) - size * n_missing
    spread = np.sqrt(n_missing * (n_shared - n_missing) * size * (n_shared - size))
    alike = covariance > max(MIN_CORRELATION, MIN_ERRORS / np.sqrt(n_shared)) * spread
    if alike.sum() < MIN_SAMPLES:
        return None
    # The sample's own failures are not its array's.
    pattern &= 2 * by_sample[alike].count_by_sample(SampleMask.everyone(len(shared))) > alike.sum()
    members: np.ndarray = alike & (_n_missing(by_sample, pattern) >= NEARLY_ALL * pattern.sum())
    return members if members.sum() >= MIN_SAMPLES and 2 * pattern.sum() > size else None
