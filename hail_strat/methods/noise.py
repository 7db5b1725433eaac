"""How much of an axis is structure, under the spiked covariance model.

Noise eigenvalues follow the Marchenko-Pastur law. Its two parameters are read from the spectrum itself, so
LD, which widens it, is allowed for.
"""

import numpy as np

from hail_strat.methods.tracy_widom import Spectrum
from plink_adapter.frozen import frozen

#: An axis is clear of noise if at least this share of it is structure.
MIN_SIGNAL = 0.8
#: Where no axis rises above noise, the leading one is still all there is to go by.
LEAST_FACTOR = 0.01
MAX_AUTO_K = 20


@frozen
class Noise:
    """``level`` is the mean noise eigenvalue; ``ratio`` is samples over effective variants."""

    level: float
    ratio: float

    @classmethod
    def of(cls, spectrum: Spectrum, n_samples: int) -> "Noise":
        """Match the mean and variance of the eigenvalues after the significant ones."""
        n_real = min(spectrum.n_significant(), spectrum.rank - 1)
        _, sums, squares = spectrum.remaining()
        n_noise = n_samples - 1 - n_real
        level = max(sums[n_real] / n_noise, 1e-12)
        return cls(level, max(squares[n_real] / n_noise / level**2 - 1, 1e-9))

    def signal_share(self, variances: np.ndarray) -> np.ndarray:
        """The expected squared correlation of an axis of this variance with the true one (Paul 2007)."""
        spike = self._spike(variances)
        return (1 - self.ratio / spike**2) / (1 + self.ratio / spike)

    def shrinkage(self, variances: np.ndarray) -> np.ndarray:
        """The factor on each axis that best predicts allele frequencies (Gavish and Donoho 2017)."""
        spike = self._spike(variances)
        return np.maximum(
            (spike - self.ratio / spike) / ((1 + spike) * (1 + self.ratio / spike)), LEAST_FACTOR
        )

    def held_out_scale(self, variances: np.ndarray) -> np.ndarray:
        """A new sample's score over that of a fitted one of the same ancestry (Lee, Zou and Wright 2010)."""
        spike = self._spike(variances)
        return spike / (1 + spike)

    def _spike(self, variances: np.ndarray) -> np.ndarray:
        """The true variance beyond noise, in units of ``level``; at the edge of detection for noise."""
        excess = np.maximum(variances / self.level - 1 - self.ratio, 2 * self.ratio**0.5)
        return (excess + np.sqrt(np.maximum(excess**2 - 4 * self.ratio, 0))) / 2


def most_axes(n_samples: int) -> int:
    """The cap on a number of axes that is chosen from the data."""
    return max(1, min(MAX_AUTO_K, n_samples // 10))
