"""The Gram matrix's squared norm, which the Tracy-Widom test needs: estimated by probes, or worth forming."""

from dataclasses import replace

import numpy as np

from hail_strat.kernels.calls import padded
from hail_strat.methods.eigen import column_lengths
from hail_strat.methods.standardized import Standardized
from hail_strat.methods.tracy_widom import Spectrum
from plink_adapter.frozen import frozen

#: In samples^2 x variants: about a tenth of a second, and half a second. An exact Tracy-Widom test is always
#: worth the first, and worth the second unless probes bring the relative errors under ``SETTLED_ERROR``.
CHEAP_GRAM, AFFORDABLE_GRAM, SETTLED_ERROR = 3e10, 1.6e11, 0.01
AFFORDABLE_GRAM_SAMPLES = 3000
#: Ten times the first 16. More would cost as much as the Gram matrix.
MAX_PROBES = 160


@frozen
class Probes:
    """Random ``signs`` (samples, any), and their ``images`` under the Gram matrix less ``shift``."""

    signs: np.ndarray
    images: np.ndarray
    shift: float

    @classmethod
    def of(cls, matrix: Standardized, count: int, random: np.random.Generator) -> "Probes":
        signs = random.choice(np.array([-1, 1], np.float32), (matrix.n_samples, count))
        signs -= signs.mean(axis=0)
        # Less the mean eigenvalue, the images are both the better estimator and the better start.
        shift = matrix.gram_trace / (matrix.n_samples - 1)
        return cls(signs, matrix.gram_times(signs) - np.float32(shift) * signs, shift)

    def block(self, width: int) -> np.ndarray:
        """A start for the solver, which is one pass ahead of a random one."""
        images = self.images[:, :width] / max(np.linalg.norm(self.images[:, 0]), 1e-30)
        return np.asarray(images + np.float32(1e-6) * self.signs[:, :width])

    def complete(
        self, spectrum: Spectrum, vectors: np.ndarray, is_rough: np.ndarray | bool = False
    ) -> Spectrum:
        """Add these probes to Hutchinson's estimate of the squares that the leading eigenvalues leave.

        ``is_rough`` flags the ``vectors`` that still lean toward the probes from which they started. Taking
        those out of the images would take too much, so their squares come off the estimate instead.
        """
        rough = np.broadcast_to(is_rough, len(spectrum.values))
        values, vectors = spectrum.values[~rough], vectors[:, ~rough]
        n_rest, rest_trace = len(self.signs) - 1 - len(values), spectrum.trace - values.sum()
        mean = rest_trace / max(n_rest, 1)
        rest = self.images + np.float32(self.shift - mean) * self.signs
        rest = rest - vectors @ ((values - mean)[:, None] * (vectors.T @ self.signs))
        squares, traces = column_lengths(rest) ** 2, np.einsum("ij,ij->j", self.signs, rest)
        # The true trace is 0, and a probe that overstates it overstates the squares too. Any slope is
        # unbiased; this is the best for Marchenko-Pastur noise, and divides the variance by 1 + N/M.
        slope = min(squares.mean() / max(rest_trace, 1e-30), spectrum.values[-1])
        estimates = squares - slope * traces + n_rest * mean**2 - np.sum(spectrum.values[rough] ** 2)
        estimates = np.concatenate([spectrum.probed_squares, estimates])
        return replace(
            spectrum,
            rest_squares=max(float(estimates.mean()), 0.0),
            rest_squares_error=float(estimates.std(ddof=1) / np.sqrt(len(estimates))),
            probed_squares=tuple(estimates),
        )


def count_probes_to_settle(matrix: Standardized, estimate: Spectrum, k: int) -> int:
    """How many more should settle the first ``k`` statistics, where that spares the Gram matrix; else 0."""
    if not is_gram_worthwhile(matrix, estimate, k) or _gram_cost(matrix) <= CHEAP_GRAM:
        return 0
    n_made = len(estimate.probed_squares)
    needed = 1.1 * n_made * (_relative_error(estimate, k) / SETTLED_ERROR) ** 2
    return padded(int(needed), 16) - n_made if needed <= MAX_PROBES else 0


def is_gram_worthwhile(matrix: Standardized, estimate: Spectrum, k: int) -> bool:
    """Whether to replace an iterative solution, for the sake of the first ``k`` Tracy-Widom statistics."""
    budget = CHEAP_GRAM if _relative_error(estimate, k) < SETTLED_ERROR else AFFORDABLE_GRAM
    return matrix.n_samples <= AFFORDABLE_GRAM_SAMPLES and _gram_cost(matrix) <= budget


def _relative_error(estimate: Spectrum, k: int) -> float:
    """The largest among the first ``k`` statistics; infinite unless they are all positive."""
    statistics = estimate.statistics()[:k]
    return float((estimate.statistic_errors()[:k] / statistics).max()) if (statistics > 0).all() else np.inf


def _gram_cost(matrix: Standardized) -> int:
    return matrix.n_samples**2 * matrix.genotypes.n_variants
