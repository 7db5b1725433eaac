"""KING-robust kinship (Manichaikul et al. 2010) of listed pairs."""

import numpy as np

from hail_strat.genotypes.blocks import Block
from hail_strat.genotypes.source import Genotypes
from hail_strat.kernels import pairs as kernels
from hail_strat.kernels.calls import SampleMask
from plink_adapter.frozen import frozen

#: The estimator's standard error is this over the root of a sample's number of heterozygous calls.
NOISE = 0.55
#: KING's own bound is 0.354, which some sibs exceed in a pedigree with few founders.
DUPLICATE_KINSHIP = 0.4


@frozen
class RelatedPairs:
    """``pairs`` (n_pairs, 2) of sample indices, with the columns of plink2's ``--make-king-table``.

    ``standard_error`` is what it would be if the variants were independent.
    """

    pairs: np.ndarray
    n_variants: np.ndarray
    ibs0: np.ndarray
    kinship: np.ndarray
    standard_error: np.ndarray

    @classmethod
    def of(cls, pairs: np.ndarray, counts: np.ndarray) -> "RelatedPairs":
        """From the pairs' `kernels.king_counts`. Kinship is NaN without a heterozygote."""
        n_shared, n_opposite, n_mixed, n_first, n_second = counts.T
        fewer = np.minimum(n_first, n_second).astype(float)
        fewer[fewer == 0] = np.nan
        kinship = 0.5 - (4 * n_opposite + n_mixed) / (4 * fewer)
        ibs0 = n_opposite / np.maximum(n_shared, 1)
        return cls(pairs, n_shared.astype(np.int64), ibs0, kinship, NOISE / np.sqrt(fewer))

    def __getitem__(self, rows: np.ndarray) -> "RelatedPairs":
        return RelatedPairs(*(column[rows] for column in vars(self).values()))

    def union(self, other: "RelatedPairs") -> "RelatedPairs":
        """Each pair once, in order."""
        columns = zip(vars(self).values(), vars(other).values(), strict=True)
        both = RelatedPairs(*map(np.concatenate, columns))
        return both[np.unique(pair_keys(both.pairs), return_index=True)[1]]


def pair_keys(pairs: np.ndarray) -> np.ndarray:
    """One number for each pair, which sorts by the first sample and then the second."""
    return np.asarray(pairs[:, 0].astype(np.int64) << 32 | pairs[:, 1])


def measure_kinship(genotypes: Genotypes, pairs: np.ndarray) -> RelatedPairs:
    """Kinship over all the variants that both samples of a pair have."""
    return RelatedPairs.of(pairs, count_sharing(genotypes, pairs))


def count_sharing(genotypes: Genotypes, pairs: np.ndarray) -> np.ndarray:
    """The `kernels.king_counts` of each pair, in one pass."""
    if not len(pairs):
        return np.empty((0, 5))
    is_involved = np.bincount(pairs.ravel()) > 0
    involved, local = np.flatnonzero(is_involved), (np.cumsum(is_involved) - 1)[pairs]
    return genotypes.sum(lambda block: kernels.king_counts(_planes_of(block, involved), local))


def sample_planes(sketch: Genotypes, samples: np.ndarray) -> np.ndarray:
    """A row of bit planes for each of the ``samples``. The sketch's engine must share our memory."""
    planes = kernels.empty_planes(len(samples), max(sketch.n_variants, kernels.MIN_SCREENED))

    def fill(block: Block) -> None:
        planes[:, block.variants.start // kernels.CALLS_PER_VECTOR] = _planes_of(block, samples)[:, 0]

    sketch.map_spans(fill, sketch.spans_of(kernels.CALLS_PER_VECTOR))
    return planes


def kinship_in(planes: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Of pairs of rows of `sample_planes`."""
    return RelatedPairs.of(pairs, kernels.king_counts(planes, pairs)).kinship


def _planes_of(block: Block, samples: np.ndarray) -> np.ndarray:
    return kernels.bit_planes(block.calls.transposed()[samples], SampleMask.everyone(len(block.calls)))
