"""What PLINK 2's filters measure of a block of variants: its calls, alleles and imputation r2."""

from functools import cached_property

import numpy as np

from hail_strat.kernels.calls import Calls, Counts, SampleMask, Tile
from plink_adapter.frozen import frozen
from plink_adapter.packing import CALL_DISTANCE


@frozen
class Group:
    """A tile's variants in the flagged ``samples``. A dosage that is too uncertain for a call is missing
    from ``calls``, and still counts for ``alleles``."""

    tile: Tile
    samples: np.ndarray

    @cached_property
    def calls(self) -> Counts:
        n_samples = int(self.samples.sum())
        if isinstance(self.tile, Calls):
            return Counts(self.tile.count(SampleMask.of(self.samples)), n_samples)
        nearest = self._nearest
        kinds = np.isnan(nearest), nearest == 1, nearest == 2
        return Counts(np.column_stack([np.count_nonzero(flags, axis=1) for flags in kinds]), n_samples)

    @cached_property
    def alleles(self) -> tuple[np.ndarray, np.ndarray]:
        """The copies of A1, and of both alleles, were the samples diploid."""
        if isinstance(self.tile, Calls):
            return self.calls.n_a1, 2.0 * self.calls.n_called
        n_called = np.count_nonzero(~np.isnan(self._dosages), axis=1)
        return np.asarray(np.nansum(self._dosages, axis=1, dtype=np.float64)), 2.0 * n_called

    def missing_by_sample(self) -> np.ndarray:
        """For every sample; 0 for one outside the group."""
        if isinstance(self.tile, Calls):
            return self.tile.count_by_sample(SampleMask.of(self.samples))
        counts = np.zeros(len(self.samples), np.int32)
        counts[self.samples] = np.count_nonzero(np.isnan(self._nearest), axis=0)
        return counts

    def dosage_r2(self) -> np.ndarray:
        n_a1, n_alleles = self.alleles
        n_called = np.maximum(n_alleles / 2, 1)
        mean, squares = n_a1 / n_called, np.nansum(self._dosages**2, axis=1, dtype=np.float64)
        return imputation_r2(mean, squares / n_called - mean**2)

    @cached_property
    def _dosages(self) -> np.ndarray:
        assert isinstance(self.tile, np.ndarray)
        return self.tile.compress(self.samples, axis=1)

    @property
    def _nearest(self) -> np.ndarray:
        nearest = np.rint(self._dosages)
        return np.where(np.abs(self._dosages - nearest) < CALL_DISTANCE, nearest, np.float32("nan"))


def imputation_r2(mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """MaCH's: the dosages' variance over that of true genotypes. NaN for a variant with one allele."""
    expected = mean * (1 - mean / 2)
    return np.asarray(variance / np.where(expected > 0, expected, np.nan))


def minor_alleles(
    as_diploid: tuple[np.ndarray, np.ndarray], of_haploids: tuple[np.ndarray, np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """The copies of the minor allele, and of both, from `Group.alleles` of everyone and of the haploids.

    A haploid call is stored as a homozygote, and is one allele.
    """
    n_a1, n_alleles = (whole - part / 2 for whole, part in zip(as_diploid, of_haploids, strict=True))
    return np.minimum(n_a1, n_alleles - n_a1), n_alleles
