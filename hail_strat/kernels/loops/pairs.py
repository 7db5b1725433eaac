"""Popcount statistics of pairs of rows: r-squared of variants, and KING kinship of samples."""

import math
from typing import Any

import numpy as np

from hail_strat.kernels.loops import codes
from hail_strat.kernels.loops.codes import LOW_BITS, Array, load_codes
from hail_strat.kernels.loops.simd import load_words, loop, lowest_bit, popcount, store, total, words

#: Vectors of 512 variants that the first, cheapest kinship screen reads.
QUICK_VECTORS = 5
#: Samples whose quick vectors stay in the L1 cache.
SAMPLES_PER_RUN = 32
#: The share of the variance of a pair's kinship that comes from counting the samples' heterozygotes.
HETEROZYGOSITY_VARIANCE = 0.45


@loop
def split_planes(packed: Array, rows: Array, blank: Array, planes: Array) -> None:
    """``planes[row, vector]`` gets three bits for each of 512 calls: homozygous, two copies, called."""
    for row in range(len(rows)):
        for vector in range(planes.shape[1]):
            homozygous = two_copies = called = words(0)
            for half in range(2):
                offset = 128 * vector + 64 * half
                if offset < len(blank):
                    calls = load_codes(packed, rows[row], offset, blank)
                    present = ((codes.missing(calls) | load_words(blank, offset)) ^ -1) & LOW_BITS
                    homozygous |= (codes.homozygous(calls) & present) << half
                    two_copies |= codes.two_copies(calls) << half
                    called |= present << half
            store(planes, (row, vector, 0), homozygous)
            store(planes, (row, vector, 8), two_copies)
            store(planes, (row, vector, 16), called)


@loop
def _load(planes: Array, row: int, vector: int) -> tuple[Array, Array, Array]:
    return (
        load_words(planes, (row, vector, 0)),
        load_words(planes, (row, vector, 8)),
        load_words(planes, (row, vector, 16)),
    )


@loop
def _halves(counts: Array) -> tuple[Any, Any]:
    """Two counts share each word, to halve the sums across lanes."""
    both = np.int64(total(counts))
    return both & 0xFFFFFFFF, both >> 32


@loop
def _r_squared(planes: Array, first: int, other_planes: Array, second: int) -> tuple[float, float]:
    """Its numerator and denominator, over the samples called at both; calls count -1, 0 or 1."""
    shared = both = opposed = first_homozygous = first_high = second_homozygous = second_high = words(0)
    for vector in range(planes.shape[1]):
        homozygous_a, high_a, called_a = _load(planes, first, vector)
        homozygous_b, high_b, called_b = _load(other_planes, second, vector)
        shared += popcount(called_a & called_b)
        both += popcount(homozygous_a & homozygous_b)
        opposed += popcount(homozygous_a & homozygous_b & (high_a ^ high_b))
        first_homozygous += popcount(homozygous_a & called_b)
        first_high += popcount(high_a & called_b)
        second_homozygous += popcount(homozygous_b & called_a)
        second_high += popcount(high_b & called_a)
    n = float(total(shared))
    n_both, n_opposed = _halves(both | opposed << 32)
    squares_a, n_high_a = _halves(first_homozygous | first_high << 32)
    squares_b, n_high_b = _halves(second_homozygous | second_high << 32)
    sum_a, sum_b = 2 * n_high_a - squares_a, 2 * n_high_b - squares_b
    covariance = n * (n_both - 2 * n_opposed) - sum_a * sum_b
    return covariance * covariance, (n * squares_a - sum_a * sum_a) * (n * squares_b - sum_b * sum_b)


@loop
def r_squared(planes: Array, firsts: Array, other_planes: Array, seconds: Array, out: Array) -> None:
    for pair in range(len(out)):
        explained, whole = _r_squared(planes, firsts[pair], other_planes, seconds[pair])
        out[pair] = explained / max(whole, 1.0)


@loop
def _is_correlated(planes: Array, first: int, second: int, max_r2: float) -> bool:
    explained, whole = _r_squared(planes, first, planes, second)
    return explained > max_r2 * whole


@loop
def prune(
    planes: Array, window_start: Array, window_end: Array, maf: Array, max_r2: float, kept: Array
) -> None:
    for later in range(len(kept)):
        for earlier in range(window_end[later] - 1, window_start[later] - 1, -1):
            if kept[earlier] and _is_correlated(planes, earlier, later, max_r2):
                if maf[later] <= maf[earlier]:
                    kept[later] = 0
                    break
                kept[earlier] = 0


@loop
def _differences(planes: Array, first: int, second: int, vector: int) -> tuple[Array, Array]:
    """Counts of opposite homozygotes, and of a heterozygote beside a homozygote."""
    homozygous_a, high_a, called_a = _load(planes, first, vector)
    homozygous_b, high_b, called_b = _load(planes, second, vector)
    opposite = popcount(homozygous_a & homozygous_b & (high_a ^ high_b))
    return opposite, popcount(called_a & called_b & (homozygous_a ^ homozygous_b))


@loop
def _king_counts(planes: Array, first: int, second: int, n_vectors: int) -> tuple[Any, ...]:
    opposite = mixed = shared = first_heterozygous = second_heterozygous = words(0)
    for vector in range(n_vectors):
        more_opposite, more_mixed = _differences(planes, first, second, vector)
        opposite, mixed = opposite + more_opposite, mixed + more_mixed
        homozygous_a, _, called_a = _load(planes, first, vector)
        homozygous_b, _, called_b = _load(planes, second, vector)
        shared += popcount(called_a & called_b)
        first_heterozygous += popcount(called_a & called_b & (homozygous_a ^ -1))
        second_heterozygous += popcount(called_a & called_b & (homozygous_b ^ -1))
    n_opposite, n_mixed = _halves(opposite | mixed << 32)
    n_first, n_second = _halves(first_heterozygous | second_heterozygous << 32)
    return np.int64(total(shared)), n_opposite, n_mixed, n_first, n_second


@loop
def king_counts(planes: Array, pairs: Array, out: Array) -> None:
    for pair in range(len(pairs)):
        counts = _king_counts(planes, pairs[pair, 0], pairs[pair, 1], planes.shape[1])
        for column in range(5):
            out[pair, column] = counts[column]


@loop
def shared_calls(firsts: Array, seconds: Array, out: Array) -> None:
    for run in range(0, len(firsts), SAMPLES_PER_RUN):
        for second in range(len(seconds)):
            for first in range(run, min(run + SAMPLES_PER_RUN, len(firsts))):
                shared = words(0)
                for vector in range(firsts.shape[1]):
                    shared += popcount(_load(firsts, first, vector)[2] & _load(seconds, second, vector)[2])
                out[first, second] = total(shared)


@loop
def _largest_distance(n_heterozygous: float, min_kinship: float, margin: float) -> float:
    """The squared distance at which kinship is ``margin / sqrt(n_heterozygous)`` under ``min_kinship``."""
    return 4 * (n_heterozygous * (0.5 - min_kinship) + margin * math.sqrt(n_heterozygous))


@loop
def quick_limits(planes: Array, min_kinship: float, margin: float, limits: Array) -> None:
    """Each sample's largest distance on the quick vectors.

    Its heterozygosity is taken from all the vectors, which costs nothing a pair and leaves less error.
    """
    for sample in range(len(planes)):
        n_called, _, _, n_heterozygous, _ = _king_counts(planes, sample, sample, planes.shape[1])
        share = _king_counts(planes, sample, sample, QUICK_VECTORS)[0] / max(n_called, 1)
        narrowed = margin * math.sqrt(1 - HETEROZYGOSITY_VARIANCE * (1 - share))
        limits[sample] = int(_largest_distance(share * n_heterozygous, min_kinship, narrowed))


@loop
def _stays_close(planes: Array, first: int, second: int, min_kinship: float, margin: float) -> bool:
    n_vectors = QUICK_VECTORS
    while True:
        n_vectors = min(2 * n_vectors, planes.shape[1])
        _, n_opposite, n_mixed, n_first, n_second = _king_counts(planes, first, second, n_vectors)
        if 4 * n_opposite + n_mixed > _largest_distance(min(n_first, n_second), min_kinship, margin):
            return False
        if n_vectors == planes.shape[1]:
            return True


@loop
def screen(
    planes: Array,
    limits: Array,
    bounds: Array,
    min_kinship: float,
    margin: float,
    pairs: Array,
    n_found: Array,
) -> None:
    """Pairs (first, second > first) within ``bounds``: the start and stop of each."""
    for run in range(bounds[0], bounds[1], SAMPLES_PER_RUN):
        for second in range(max(run + 1, bounds[2]), bounds[3]):
            # Without a store or a branch in this loop, the second sample stays in registers.
            near = 0
            for first in range(run, min(run + SAMPLES_PER_RUN, bounds[1], second)):
                opposite = mixed = words(0)
                for vector in range(QUICK_VECTORS):
                    more_opposite, more_mixed = _differences(planes, first, second, vector)
                    opposite, mixed = opposite + more_opposite, mixed + more_mixed
                limit = min(limits[np.uint64(first)], limits[np.uint64(second)])
                near |= (np.int64(total((opposite << 2) + mixed)) <= limit) << (first - run)
            while near:
                first, near = run + lowest_bit(near), near & near - 1
                if _stays_close(planes, first, second, min_kinship, margin):
                    pairs[n_found[0], 0], pairs[n_found[0], 1] = first, second
                    n_found[0] += 1
