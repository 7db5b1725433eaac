"""The Gram matrix's squared norm, which the Tracy-Widom test needs: estimated by probes, or worth forming."""

from dataclasses import dataclass, replace

import numpy as np

from hail_strat.methods.standardized import Standardized
from hail_strat.methods.tracy_widom import Spectrum

#: In samples^2 x variants: about a tenth of a second, and half a second. An exact Tracy-Widom test is always
#: worth the first, and worth the second unless probes bring the relative errors under ``SETTLED_ERROR``.
CHEAP_GRAM, AFFORDABLE_GRAM, SETTLED_ERROR = 3e10, 1.6e11, 0.01
AFFORDABLE_GRAM_SAMPLES = 3000
#: Nine times the first 16, for a third of their error.
MORE_PROBES = 144


@dataclass(frozen=True)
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
        return cls(signs, (matrix.gram_times(signs) - shift * signs).astype(np.float32), shift)

    def block(self, width: int) -> np.ndarray:
        """A start for the solver, which is one pass ahead of a random one."""
        images = self.images[:, :width] / max(np.linalg.norm(self.images[:, 0]), 1e-30)
        return np.asarray(images + np.float32(1e-6) * self.signs[:, :width])

    def complete(self, spectrum: Spectrum, vectors: np.ndarray) -> Spectrum:
        """With Hutchinson's estimate of the squares that the leading eigenvalues leave over."""
        values, shift = spectrum.values, self.shift
        rest = self.images - vectors @ ((values - shift)[:, None] * (vectors.T @ self.signs))
        samples = np.einsum("ij,ij->j", rest, rest, dtype=np.float64)
        n_rest, rest_trace = len(self.signs) - 1 - len(values), spectrum.trace - values.sum()
        squares = float(samples.mean() + 2 * shift * rest_trace - n_rest * shift**2)
        error = float(samples.std(ddof=1) / np.sqrt(len(samples)))
        return replace(spectrum, rest_squares=max(squares, 0.0), rest_squares_error=error)


def are_more_probes_worthwhile(matrix: Standardized, estimate: Spectrum, k: int) -> bool:
    """Whether ``MORE_PROBES`` would settle the first ``k`` statistics, and so spare the Gram matrix."""
    return is_gram_worthwhile(matrix, estimate, k) and not is_gram_worthwhile(
        matrix, replace(estimate, rest_squares_error=estimate.rest_squares_error / 3), k
    )


def is_gram_worthwhile(matrix: Standardized, estimate: Spectrum, k: int) -> bool:
    """Whether to replace an iterative solution, for the sake of the first ``k`` Tracy-Widom statistics."""
    is_settled = (estimate.statistic_errors() < SETTLED_ERROR * estimate.statistics())[:k].all()
    cost = matrix.n_samples**2 * matrix.genotypes.n_variants
    return matrix.n_samples <= AFFORDABLE_GRAM_SAMPLES and cost <= (
        CHEAP_GRAM if is_settled else AFFORDABLE_GRAM
    )
