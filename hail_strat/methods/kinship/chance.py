"""How high the kinship of strangers gets by chance, on the length of genome that was seen.

On a whole genome, what two samples share is their kinship, and the only error is that of sampling variants.
On a part of it, strangers may also happen to share long haplotypes just there. That error is measured.
Half the difference between a pair's estimates from the two halves of the genome is free of ancestry and of
pedigree, which both halves share. Yet it has the variance and the fourth cumulant of the estimate's error.
"""

import math
from enum import Enum, auto
from statistics import NormalDist

import numpy as np

from hail_strat.kernels.calls import Counts
from hail_strat.methods.kinship.king import DUPLICATE_KINSHIP, NOISE, RelatedPairs
from plink_adapter.frozen import frozen

#: The chance that error makes relatives of any pair of a cohort.
FALSE_PAIR_RATE = 0.05
MIN_ERRORS = 4.0
#: Below this share of the heterozygosity that the frequencies imply, calls are inbred or pseudo-haploid.
MIN_HETEROZYGOSITY = 0.3
#: The error is read from all the pairs of this many samples, if at least so many are strangers.
N_PROBE_SAMPLES, MIN_STRANGERS = 200, 50
#: Sharing one haplotype throughout gives 0.25. This takes both, nearly throughout.
SAME_GENOME = 0.45
#: Variants are linked if strangers reach this many times the kinship that independent ones would give them.
LINKED = 1.25


class Extent(Enum):
    """How much of the genome the variants cover."""

    WHOLE = auto()
    SOME_CHROMOSOMES = auto()
    ONE_CHROMOSOME = auto()


def normal_limit(n_samples: int) -> float:
    """The number of standard deviations that no pair of so many samples is likely to exceed."""
    return max(-NormalDist().inv_cdf(FALSE_PAIR_RATE / max(math.comb(n_samples, 2), 1)), MIN_ERRORS)


def why_meaningless(counts: Counts) -> str | None:
    """The reason not to search at all, from the counts of variants that are roughly independent."""
    n_heterozygous = float(counts.n_heterozygous.sum())
    if n_heterozygous <= MIN_HETEROZYGOSITY * float(counts.n_called @ (2 * counts.maf * (1 - counts.maf))):
        return "the calls are inbred or pseudo-haploid, and the kinship estimator rests on heterozygotes"
    shared = float(counts.n_heterozygous @ (counts.n_called / counts.n_samples)) / counts.n_samples
    if normal_limit(counts.n_samples) * NOISE / math.sqrt(shared) > DUPLICATE_KINSHIP:
        return "there are so few variants that strangers could pass even for duplicates"
    return None


def probe_pairs(samples: np.ndarray) -> np.ndarray:
    chosen = samples[np.linspace(0, len(samples) - 1, min(len(samples), N_PROBE_SAMPLES)).astype(int)]
    return chosen[np.transpose(np.triu_indices(len(chosen), 1))]


@frozen
class Chance:
    """Limits on a stranger's kinship, in units of `RelatedPairs.standard_error`.

    ``normal`` allows for the variance of the error, and ``skewed`` also for its long upper tail.
    """

    normal: float
    skewed: float
    typical_error: float

    @classmethod
    def of(
        cls, probes: np.ndarray, halves: list[np.ndarray], z: float, min_kinship: float, extent: Extent
    ) -> "Chance":
        """From the counts of the `probe_pairs` in each half of the variants. ``z`` is the `normal_limit`."""
        whole = RelatedPairs.of(probes, halves[0] + halves[1])
        known = whole.standard_error[np.isfinite(whole.standard_error)]
        typical = float(np.median(known)) if len(known) else 0.0
        first, second = (RelatedPairs.of(probes, counts).standard_error for counts in halves)
        errors = (_pooled_kinship(halves[0]) - _pooled_kinship(halves[1])) / np.hypot(first, second)
        # Relatives vary more along the genome, as do inbred samples and pairs of unlike ancestry.
        are_strangers = np.abs(whole.kinship) < np.maximum(min_kinship, z * whole.standard_error)
        errors = errors[are_strangers & np.isfinite(errors)]
        if len(errors) < MIN_STRANGERS or not errors.any():
            return cls(z, z, typical)
        variance = float(np.mean(errors**2))
        # Less two of its standard errors, so that a normal error is taken as one.
        kurtosis = float(np.mean(errors**4)) / variance**2 - 3 - 2 * math.sqrt(24 / len(errors))
        skewed = math.sqrt(variance) * _poisson_limit(z, kurtosis)
        if extent is Extent.ONE_CHROMOSOME and skewed > LINKED * z:
            # One haplotype may span both halves, and their difference does not show it.
            skewed = math.inf
        return cls(z * max(math.sqrt(variance), 1), max(skewed, z), typical)

    def limit(self, standard_error: np.ndarray | float) -> np.ndarray:
        """The kinship that chance does not reach."""
        skewed = np.minimum(self.skewed * standard_error, SAME_GENOME)
        return np.asarray(np.maximum(self.normal * standard_error, skewed))

    @property
    def typical_limit(self) -> float:
        return float(self.limit(self.typical_error))

    @property
    def duplicate_kinship(self) -> float:
        """The kinship that first-degree relatives do not reach."""
        return min(max(0.25 + self.typical_limit, DUPLICATE_KINSHIP), SAME_GENOME)


def _pooled_kinship(counts: np.ndarray) -> np.ndarray:
    """KING over the heterozygotes of both samples. It is never lower, and has no kink where they cross."""
    _, n_opposite, n_mixed, n_first, n_second = counts.T
    return np.asarray(0.5 - (4 * n_opposite + n_mixed) / np.maximum(2 * (n_first + n_second), 1))


def _poisson_limit(z: float, kurtosis: float) -> float:
    """The standard deviations at which a count of shared segments is as unlikely as ``z`` normal ones.

    A Poisson count with this excess kurtosis has the mean 1 / kurtosis. Newton's method finds the count
    whose deviance is z squared.
    """
    if kurtosis < 1e-6:
        return z
    mean = 1 / kurtosis
    count = mean + z * math.sqrt(mean)
    for _ in range(20):
        slope = math.log(count / mean)
        count -= (count * slope - (count - mean) - z * z / 2) / slope
    return (count - mean) / math.sqrt(mean)
