"""How the statistics of Y and MT are reported. The scan counts each of their calls as a homozygote."""

import numpy as np


def reported_count(n_alleles: np.ndarray, is_haploid: np.ndarray) -> np.ndarray:
    return np.where(is_haploid, n_alleles / 2, n_alleles)


def reported_r2(dosage_r2: np.ndarray, is_haploid: np.ndarray) -> np.ndarray:
    """The measure rests on diploid genotypes."""
    return np.where(is_haploid, np.float32("nan"), dosage_r2)
