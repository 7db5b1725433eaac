"""The exact test of Hardy-Weinberg proportions (Wigginton 2005; on X, Graffelman and Weir 2016)."""

from functools import lru_cache

import numpy as np

from hail_strat.kernels.calls import Counts
from hail_strat.kernels.native import Kernel

_p_values = Kernel(
    "hardy_weinberg.p_values",
    counts="int64[:, :]",
    log_factorial="float64[:]",
    enough="float64",
    out="float64[:]",
)


def p_values(diploid: Counts, haploid: Counts, enough: float = 1.0) -> np.ndarray:
    """Each variant's P, or ``enough`` if it is more. A haploid's heterozygous call counts as missing."""
    n_haploid = haploid.n_called - haploid.n_heterozygous
    haploid_a1 = (haploid.n_a1 - haploid.n_heterozygous) / 2
    columns = diploid.n_called, diploid.n_a1, diploid.n_heterozygous, n_haploid, haploid_a1
    counts, out = np.column_stack(columns).astype(np.int64), np.empty(len(n_haploid))
    _p_values(counts, _log_factorials(2 * diploid.n_samples + haploid.n_samples), enough, out)
    return out


@lru_cache(maxsize=2)
def _log_factorials(most: int) -> np.ndarray:
    # A sum of millions of terms in float64 would blur which outcomes tie.
    return np.cumsum(np.log(np.maximum(np.arange(most + 1), 1)), dtype=np.longdouble).astype(np.float64)
