"""KING-robust kinship (Manichaikul et al. 2010) of listed pairs."""

from dataclasses import dataclass

import numpy as np

from hail_strat.genotypes.blocks import Block
from hail_strat.genotypes.source import Genotypes
from hail_strat.kernels import pairs as kernels
from hail_strat.kernels.calls import SampleMask

#: The estimator's standard error is this over the root of a sample's number of heterozygous calls.
NOISE = 0.55
#: KING's own bound is 0.354, which some sibs exceed in a pedigree with few founders.
DUPLICATE_KINSHIP = 0.4


@dataclass(frozen=True)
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
        return both[np.unique(both.pairs @ [1 << 32, 1], return_index=True)[1]]


def measure_kinship(genotypes: Genotypes, pairs: np.ndarray) -> RelatedPairs:
    """Kinship over all the variants that both samples of a pair have."""
    return RelatedPairs.of(pairs, count_sharing(genotypes, pairs))


def count_sharing(genotypes: Genotypes, pairs: np.ndarray) -> np.ndarray:
    """The `kernels.king_counts` of each pair, in one pass."""
    involved, local = np.unique(pairs, return_inverse=True)

    def task(block: Block) -> np.ndarray:
        by_sample = block.calls.transposed()[involved]
        planes = kernels.bit_planes(by_sample, SampleMask.everyone(len(block.calls)))
        return kernels.king_counts(planes, local.reshape(-1, 2))

    return genotypes.sum(task) if len(pairs) else np.empty((0, 5))
