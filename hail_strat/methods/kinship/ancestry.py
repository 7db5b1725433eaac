"""The part of KING's kinship that is ancestry, after PC-Relate (Conomos et al. 2016).

KING takes a sample's heterozygosity for the variance of its dosages. The child of two populations has more
of the first and less of the second, so two such children look related. Here the variance is measured, around
each sample's own allele frequencies as the axes of unrelated samples predict them. PC-Relate divides by the
variance under Hardy-Weinberg instead, which would understate the kinship of true sibs among such children.
"""

from dataclasses import replace

import numpy as np

from hail_strat.genotypes.blocks import Block
from hail_strat.genotypes.source import Genotypes
from hail_strat.kernels.calls import SampleMask
from hail_strat.kernels.products import CenteredCalls, Columns, accumulator, ungroup
from hail_strat.methods.eigen import column_lengths, leading_eigenpairs
from hail_strat.methods.kinship.king import RelatedPairs, count_sharing
from hail_strat.methods.projection import least_squares_scores
from hail_strat.methods.standardized import Standardized
from plink_adapter.frozen import frozen

#: Fewer unrelated samples say too little about frequencies, and more add little.
MIN_REFERENCE, MAX_REFERENCE = 20, 4096
#: Only populations that are far apart bias KING, and their axes are the first and converge at once.
MAX_AXES, N_PASSES = 8, 3
#: An axis must have this many times the variance of the next after those. In a colony none stands out so.
MIN_PROMINENCE = 2.0
#: An axis of which one sample carries more than this is that sample's genome, which its relatives share.
MAX_SAMPLE_SHARE = 0.25
#: A bias counts from this share of the threshold, and this many standard errors.
MIN_BIAS, MIN_BIAS_ERRORS = 1 / 3, 3.0


@frozen
class Ancestry:
    """Each sample's ``scores``, and the ``variance`` of its dosages that they leave. Both are per variant."""

    sketch: Genotypes
    scores: np.ndarray
    variance: np.ndarray

    @classmethod
    def of(cls, sketch: Genotypes, unrelated: np.ndarray) -> "Ancestry":
        """With axes of the ``unrelated`` samples (indices), of whom there are at least `MIN_REFERENCE`."""
        reference = sketch.select(samples=unrelated[:: -(-len(unrelated) // MAX_REFERENCE)]).in_memory()
        # Unscaled, as KING's distances are.
        matrix, ones = Standardized.of(reference), np.ones(sketch.n_variants)
        matrix = replace(matrix, scaling=replace(matrix.scaling, scale=ones))
        mean, loadings = matrix.scaling.mean, _loadings(matrix)
        scores = np.empty((sketch.n_samples, 0))
        if loadings.shape[1]:
            scores = least_squares_scores(sketch, mean, ones, loadings)[0] / np.sqrt(sketch.n_variants)
        return cls(sketch, scores, _mean_squares(sketch, mean) - (scores**2).sum(axis=1))

    def kinship(self, pairs: np.ndarray) -> RelatedPairs:
        """In the sketch, with the kinship that is left once ancestry is allowed for."""
        counts = count_sharing(self.sketch, pairs)
        king, (first, second) = RelatedPairs.of(pairs, counts), pairs.T
        distance = (4 * counts[:, 1] + counts[:, 2]) / np.maximum(king.n_variants, 1)
        distance -= ((self.scores[first] - self.scores[second]) ** 2).sum(axis=1)
        variance = np.maximum(self.variance[first] + self.variance[second], 1e-9)
        return replace(king, kinship=0.5 - distance / (2 * variance))

    def explains(self, measured: RelatedPairs, limit: np.ndarray) -> np.ndarray:
        """Flags the pairs that exceed the ``limit`` only for their ancestry.

        KING on all variants is the more precise, so it stands unless the sketch clearly contradicts it.
        """
        adjusted = self.kinship(measured.pairs)
        error = np.sqrt(np.maximum(adjusted.standard_error**2 - measured.standard_error**2, 0))
        is_biased = measured.kinship - adjusted.kinship > np.maximum(
            MIN_BIAS * limit, MIN_BIAS_ERRORS * error
        )
        return np.asarray(is_biased & (adjusted.kinship <= limit))


def _loadings(matrix: Standardized) -> np.ndarray:
    """Of the leading axes that stand clear of noise, and that many samples share."""
    start = np.random.default_rng(0).standard_normal((matrix.n_samples, 2 * MAX_AXES), np.float32)
    axes = leading_eigenpairs(matrix.gram_times, start, lambda found: found.n_passes == N_PASSES)
    values, vectors = axes.values[:MAX_AXES], axes.vectors[:, :MAX_AXES]
    is_clear = values > MIN_PROMINENCE * axes.values[MAX_AXES]
    is_shared = (vectors**2).max(axis=0) < MAX_SAMPLE_SHARE
    loadings = matrix.times(vectors)[:, is_clear & is_shared]
    return np.asarray(loadings / column_lengths(loadings))


def _mean_squares(genotypes: Genotypes, mean: np.ndarray) -> np.ndarray:
    """Each sample's mean of (g - mean)^2, which is (2 - 2 mean)(g - mean) + mean (2 - mean) - [g = 1]."""
    n_samples = genotypes.n_samples
    mask = SampleMask.everyone(n_samples)

    def task(block: Block) -> np.ndarray:
        calls, own, sums = block.calls, mean[block.variants], accumulator(n_samples, 2)
        centered = CenteredCalls(calls, mask, own, calls.find_missing(mask, calls.count(mask)[:, 0]))
        centered.add_transposed_times(Columns.of((2 - 2 * own)[:, None]), sums)
        centered.add_called_sums(Columns.of(np.column_stack([own * (2 - own), np.ones(len(own))])), sums)
        squares, n_called = ungroup(sums, n_samples, 2).T
        return np.array([squares - calls.count_by_sample(mask, heterozygous=True), n_called])

    squares, n_called = genotypes.sum(task)
    return np.asarray(squares / np.maximum(n_called, 1))
