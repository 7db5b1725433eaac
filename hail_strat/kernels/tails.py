"""Tail probabilities of the test statistics."""

from dataclasses import dataclass

import numpy as np

from hail_strat.kernels.calls import aligned, padded
from hail_strat.kernels.native import Kernel

_chi_square_tail = Kernel("tails.chi_square_tail", chi_square="float64[:]", log_p="float64[:]")
_saddlepoint = Kernel(
    "tails.saddlepoint",
    dosages="float32[:, :]",
    mu="float64[:]",
    cumulants="float32[:, :]",
    score="float64[:]",
    variance="float64[:]",
    series="float64[:]",
    large="uint32[:]",
    out="float64[:, :]",
)


def log_p_of(chi_square: np.ndarray) -> np.ndarray:
    """The natural logarithm of the upper tail on one degree of freedom; NaN stays NaN."""
    statistics = np.ascontiguousarray(chi_square, np.float64)
    log_p = np.empty_like(statistics)
    _chi_square_tail(statistics.ravel(), log_p.ravel())
    return log_p


@dataclass(frozen=True)
class Bernoulli:
    """Independent outcomes with probabilities ``mu``, which is 0 for a sample left out."""

    mu: np.ndarray
    cumulants: np.ndarray

    @classmethod
    def of(cls, mu: np.ndarray) -> "Bernoulli":
        w, skew = mu * (1 - mu), 1 - 2 * mu
        cumulants = aligned((6, padded(len(mu), 16)), np.float32, zeroed=True)
        cumulants[:, : len(mu)] = (
            mu,
            w,
            w * skew,
            w * (1 - 6 * w),
            w * skew * (1 - 12 * w),
            w * (1 - 30 * w * (1 - 4 * w)),
        )
        return cls(mu, cumulants)

    def saddlepoint(self, dosages: np.ndarray, score: np.ndarray, variance: np.ndarray) -> np.ndarray:
        """The two-sided saddlepoint test of ``score = dosages @ (y - mu)`` (Dey et al. 2017).

        Parameters
        ----------
        dosages : float32 (n_variants, n_samples padded to 16)
            Adjusted for the covariates; 0 for a sample left out.

        Returns
        -------
        (n_variants, 2) array
            The saddlepoint, which is the likeliest log odds ratio given ``mu``, and the chi-square
            that has the same P.
        """
        out = np.empty((len(dosages), 2))
        scratch = np.empty(5), np.empty(dosages.shape[1] + 1, np.uint32)
        _saddlepoint(dosages, self.mu, self.cumulants, score, variance, *scratch, out)
        return out
