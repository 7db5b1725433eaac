"""Which axes are real: the Tracy-Widom test of Patterson, Price and Reich (2006), as in smartpca."""

import functools

import numpy as np
from numpy.polynomial import legendre

from plink_adapter.frozen import frozen

#: The statistic at which P is 0.05.
CRITICAL = 0.9793
#: smartpca gives no statistic with fewer eigenvalues left.
MIN_REMAINING = 10
#: Between these the tail is a Fredholm determinant; below it is 1, and above its asymptote is good to 0.1%.
LOWEST, HIGHEST = -8.0, 10.0
AIRY_STEP = 0.05


@frozen
class Spectrum:
    """The leading eigenvalues of a Gram matrix of ``rank``, and what is known of all the others."""

    values: np.ndarray
    rank: int
    trace: float
    #: The sum of squares of the eigenvalues after ``values``, and its standard error (0 when exact).
    rest_squares: float
    rest_squares_error: float = 0.0
    #: Where that sum is an estimate, each random probe's own.
    probed_squares: tuple[float, ...] = ()

    def remaining(self, extra_squares: float = 0.0) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The number, sum and sum of squares of the eigenvalues from each leading one on, then the rest."""
        leading = np.append(self.values, 0.0)
        squares = np.cumsum(leading[::-1] ** 2)[::-1] + self.rest_squares + extra_squares
        return self.rank - np.arange(len(leading)), self.trace - np.cumsum(leading) + leading, squares

    def statistics(self, extra_squares: float = 0.0) -> np.ndarray:
        """One per leading eigenvalue; NaN where too few remain."""
        m, first, second = (part[:-1].astype(float) for part in self.remaining(extra_squares))
        with np.errstate(all="ignore"):
            effective_variants = m * (m + 2) / (m * m * second / first**2 - m)
            a, b = np.sqrt(np.maximum(effective_variants, m) - 1), np.sqrt(np.minimum(effective_variants, m))
            centred = effective_variants * m * self.values / first - (a + b) ** 2
            return np.where(m >= MIN_REMAINING, centred / ((a + b) * np.cbrt(1 / a + 1 / b)), np.nan)

    def statistic_errors(self) -> np.ndarray:
        """The standard error that an estimated sum of squares gives each statistic."""
        return np.abs(self.statistics(self.rest_squares_error) - self.statistics())

    def n_significant(self, margin: float = 2) -> int:
        """How many leading axes have P < 0.05, by ``margin`` standard errors where there are any."""
        passes = self.statistics() - margin * self.statistic_errors() > CRITICAL
        return int(np.append(passes, False).argmin())


def log_tail(statistic: float) -> float:
    """The natural logarithm of the Tracy-Widom (beta = 1) upper tail."""
    if np.isnan(statistic):
        return np.nan
    if statistic <= LOWEST:
        return 0.0
    if statistic > HIGHEST:
        zeta = 2 / 3 * statistic**1.5
        return float(
            -zeta
            - np.log(4 * np.sqrt(np.pi) * statistic**0.75)
            + np.log1p(-41 / (72 * zeta) * (1 - 1.5 / zeta))
        )
    eigenvalues = np.minimum(np.linalg.eigvalsh(_airy_kernel(statistic)), 1 - 1e-16)
    return float(np.log(-np.expm1(np.log1p(-eigenvalues).sum())))


def _airy_kernel(statistic: float) -> np.ndarray:
    """Ai(statistic + x + y) at each pair of nodes, weighted. Importing SciPy's Ai would slow a small run.

    Airy's integral of exp(i (t^3 / 3 + x t)) factors over the two nodes. It is taken along a line above the
    real axis, where it decays like a Gaussian.
    """
    nodes, root_weights, steps, waves = _quadrature()
    height = max(statistic, 0.25) ** 0.5
    t = steps + 1j * height
    by_node = (root_weights * np.exp(-height * nodes))[:, None] * waves
    integral = (by_node * np.exp(1j * (t**3 / 3 + statistic * t))) @ by_node.T
    return np.asarray(integral.real * AIRY_STEP / np.pi)


@functools.cache
def _quadrature() -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Gauss-Legendre nodes x on (0, 16), the roots of their weights, the steps t, and exp(i x t)."""
    nodes, weights = legendre.leggauss(40)
    nodes, steps = 8 * (nodes + 1), np.arange(AIRY_STEP / 2, 10, AIRY_STEP)
    return nodes, np.sqrt(8 * weights), steps, np.exp(1j * np.outer(nodes, steps))
