"""Relatives by KING-robust kinship (Manichaikul et al. 2010), without an N x N matrix.

Every pair is screened on a sketch of common variants, and the few candidates are measured on all.
"""

import heapq
import math
from collections import defaultdict
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from hail_strat.genotypes.blocks import Block
from hail_strat.genotypes.source import Genotypes
from hail_strat.kernels import pairs as kernels
from hail_strat.kernels.calls import Counts, SampleMask

SKETCH_VARIANTS = 8192
#: The estimator's standard error is this over the root of a sample's number of heterozygous calls.
NOISE = 0.55
#: The screen passes pairs up to this many standard errors under the threshold.
SCREEN_ERRORS = 4.0
#: The chance that sampling error makes relatives of any pair of a cohort.
FALSE_PAIR_RATE = 0.05
#: Below this share of the heterozygosity that the frequencies imply, calls are inbred or pseudo-haploid.
MIN_HETEROZYGOSITY = 0.3
#: More candidates than this per sample is one big family, and would take memory that grows as N x N.
MAX_CANDIDATES_PER_SAMPLE = 500
TILE_SAMPLES = 2048
#: Halfway, on a log scale, between first-degree relatives and one genome typed twice.
DUPLICATE_KINSHIP = 0.354


@dataclass(frozen=True)
class RelatedPairs:
    """``pairs`` (n_pairs, 2) of sample indices, with the columns of plink2's ``--make-king-table``."""

    pairs: np.ndarray
    n_variants: np.ndarray
    ibs0: np.ndarray
    kinship: np.ndarray
    standard_error: np.ndarray


def why_meaningless(counts: Counts, min_kinship: float) -> str | None:
    """The reason not to trust kinship, from the counts of variants that are roughly independent."""
    n_heterozygous = float(counts.n_heterozygous.sum())
    if n_heterozygous <= MIN_HETEROZYGOSITY * float(counts.n_called @ (2 * counts.maf * (1 - counts.maf))):
        return "the calls are inbred or pseudo-haploid, and the kinship estimator rests on heterozygotes"
    shared = float(counts.n_heterozygous @ (counts.n_called / counts.n_samples)) / counts.n_samples
    false_rate = math.erfc(min_kinship * math.sqrt(shared / 2) / NOISE) / 2
    if false_rate * counts.n_samples > 0.01:
        return "there are so few variants that unrelated pairs would pass the kinship threshold"
    return None


def sketch_variants(maf: np.ndarray, seed: int) -> np.ndarray:
    """Common variants, which say most about kinship, in random order."""
    commoner = np.argsort(-maf, kind="stable")[: max(SKETCH_VARIANTS, len(maf) // 2)]
    return np.random.default_rng(seed).permutation(commoner)[:SKETCH_VARIANTS]


def find_relatives(
    genotypes: Genotypes, sketch: Genotypes, samples: np.ndarray, min_kinship: float
) -> RelatedPairs | None:
    """The pairs among ``samples`` (indices) above ``min_kinship``; None when there are too many to list."""
    by_sample = sketch.collect().transposed()[samples]
    # The screen's estimate differs from the final one only through the variants that it has not read.
    unread = 1 - min(sketch.n_variants, kernels.MIN_SCREENED) / genotypes.n_variants
    screen = kernels.KinshipScreen.of(by_sample, min_kinship, SCREEN_ERRORS * NOISE * math.sqrt(unread))
    del by_sample
    bands = [
        range(start, min(start + TILE_SAMPLES, len(samples)))
        for start in range(0, len(samples), TILE_SAMPLES)
    ]
    tiles = [(first, second) for index, first in enumerate(bands) for second in bands[index:]]
    found: list[np.ndarray] = []
    # A batch at a time, to give up on one big family before its pairs fill the memory.
    batch = max(64, len(tiles) // 8)
    for start in range(0, len(tiles), batch):
        found += genotypes.engine.scatter(tiles[start : start + batch]).map(
            lambda tile: screen.candidates(*tile)
        )
        if sum(map(len, found)) > max(MAX_CANDIDATES_PER_SAMPLE * len(samples), 1_000_000):
            return None
    candidates = samples[np.concatenate(found)]
    measured = measure_kinship(genotypes, candidates[np.lexsort(candidates.T[::-1])])
    # Among so many pairs, some that share few variants would pass the threshold by chance.
    n_errors = -NormalDist().inv_cdf(FALSE_PAIR_RATE / math.comb(len(samples), 2))
    above = measured.kinship > np.maximum(min_kinship, max(n_errors, SCREEN_ERRORS) * measured.standard_error)
    return RelatedPairs(*(column[above] for column in vars(measured).values()))


def measure_kinship(genotypes: Genotypes, pairs: np.ndarray) -> RelatedPairs:
    """Kinship over all the variants that both samples of a pair have; NaN without a heterozygote."""
    involved, local = np.unique(pairs, return_inverse=True)

    def task(block: Block) -> np.ndarray:
        by_sample = block.calls.transposed()[involved]
        planes = kernels.bit_planes(by_sample, SampleMask.everyone(len(block.calls)))
        return kernels.king_counts(planes, local.reshape(-1, 2))

    n_shared, n_opposite, n_mixed, n_first, n_second = (
        genotypes.sum(task) if len(pairs) else np.empty((0, 5))
    ).T
    fewer = np.minimum(n_first, n_second)
    fewer[fewer == 0] = np.nan
    kinship = 0.5 - (4 * n_opposite + n_mixed) / (4 * fewer)
    return RelatedPairs(
        pairs,
        n_shared.astype(np.int64),
        n_opposite / np.maximum(n_shared, 1),
        kinship,
        NOISE / np.sqrt(fewer),
    )


def choose_relatives_to_drop(pairs: np.ndarray, priority: np.ndarray) -> dict[int, int]:
    """Leave a large set in which no pair is related; map each sample dropped to a relative that stays.

    Samples are kept greedily: higher ``priority`` first, then whoever has the fewest relatives left.
    """
    relatives: dict[int, set[int]] = defaultdict(set)
    for first, second in pairs.tolist():
        if first != second:
            relatives[first].add(second)
            relatives[second].add(first)

    def rank(sample: int) -> tuple[float, int, int]:
        return -float(priority[sample]), len(relatives[sample]), sample

    queue = sorted(map(rank, relatives))
    dropped: dict[int, int] = {}
    while queue:
        keeper = heapq.heappop(queue)[2]
        if keeper in dropped:
            continue
        leaving, affected = sorted(relatives[keeper]), set()
        for relative in leaving:
            dropped[relative] = keeper
            for other in relatives[relative]:
                relatives[other].discard(relative)
            affected |= relatives[relative]
        for other in affected - dropped.keys():
            heapq.heappush(queue, rank(other))
    return dropped
