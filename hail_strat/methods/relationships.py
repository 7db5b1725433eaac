"""The genomic relationship matrix (GRM) of GCTA and plink2."""

from dataclasses import replace

import numpy as np

from hail_strat.genotypes.blocks import Block
from hail_strat.genotypes.source import Genotypes
from hail_strat.kernels.calls import SampleMask
from hail_strat.kernels.pairs import bit_planes, shared_calls
from hail_strat.methods.standardized import Standardized, count_calls
from plink_adapter.frozen import frozen

#: plink2 refuses to take frequencies from fewer.
MIN_FOUNDERS = 50


@frozen
class Relationships:
    """For samples j and k, the mean of (g_j - 2p)(g_k - 2p) / (2p(1 - p)) over the variants called in both.

    The Gram matrix instead divides every pair by all the variants, and takes p towards 1/2. Here p is the
    plain frequency, the diagonal has no formula of its own, and a monomorphic variant adds 0 but is counted.
    """

    matrix: Standardized

    @classmethod
    def of(cls, genotypes: Genotypes, samples: np.ndarray, founders: np.ndarray) -> "Relationships":
        """Among the flagged samples. p is from their founders, if those are enough and have both alleles."""
        matrix, founders = Standardized.of(genotypes, samples), founders & samples
        mean, scale = matrix.counts.mean, np.zeros(genotypes.n_variants)
        if MIN_FOUNDERS <= founders.sum() < samples.sum():
            counts = count_calls(genotypes, founders)
            mean = np.where(counts.maf > 0, counts.mean, mean)
        frequency = mean[matrix.used] / 2
        scale[matrix.used] = 1 / np.sqrt(frequency * (1 - frequency))
        return cls(replace(matrix, scaling=replace(matrix.scaling, mean=mean, scale=scale)))

    @property
    def samples(self) -> np.ndarray:
        return self.matrix.samples

    def tile(self, rows: np.ndarray, columns: np.ndarray | None = None) -> np.ndarray:
        """float32 (2, rows, columns): the relationships, and each pair's number of variants.

        The columns are by default the rows. A pair that shares no variant gets 0.
        """
        sums = self.matrix.gram(rows, columns) * self.matrix.n_used
        n_shared = self._count_shared(rows, rows if columns is None else columns)
        return np.stack([sums / np.maximum(n_shared, 1), n_shared], dtype=np.float32)

    def _count_shared(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        has_missing = self.matrix.counts.n_missing > 0
        n_shared = np.full((len(rows), len(columns)), float(np.count_nonzero(~has_missing)))
        if not has_missing.any():
            return n_shared
        wanted, n_rows = self.samples[np.concatenate([rows, columns])], len(rows)

        def task(block: Block) -> np.ndarray:
            planes = bit_planes(block.calls.transposed(), SampleMask.everyone(len(block.calls)))
            return shared_calls(planes[:n_rows], planes[n_rows:])

        return n_shared + self.matrix.genotypes.select(samples=wanted, variants=has_missing).sum(task)
