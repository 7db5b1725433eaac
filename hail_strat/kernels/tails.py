"""Tail probabilities of the test statistics."""

from statistics import NormalDist
from typing import ClassVar

import numpy as np

from hail_strat.kernels.calls import aligned, padded
from hail_strat.kernels.native import Kernel
from plink_adapter.frozen import frozen

_chi_square_tail = Kernel("tails.chi_square_tail", chi_square="float64[:]", log_p="float64[:]")
_saddlepoint = Kernel(
    "tails.saddlepoint",
    dosages="float32[:, :]",
    parameters="float64[:]",
    tables="float64[:, :, :]",
    cumulants="float32[:, :]",
    series_radius="float64",
    score="float64[:]",
    variance="float64[:]",
    series="float64[:]",
    large="uint32[:]",
    out="float64[:, :]",
)

#: Where |t g| is below this, six cumulants give a Bernoulli outcome's generating function to 1e-5.
BERNOULLI_RADIUS = 0.5
#: The relative error allowed to the series of a tabulated generating function.
SERIES_ERROR = 1e-3
#: Residuals are pooled in this many bins of equal width, and their function tabulated at this many points.
N_BINS, N_NODES = 2048, 511


def chi_square_of(p: float) -> float:
    """The statistic, on one degree of freedom, that has this P-value."""
    return NormalDist().inv_cdf(p / 2) ** 2


def log_p_of(chi_square: np.ndarray) -> np.ndarray:
    """The natural logarithm of the upper tail on one degree of freedom; NaN stays NaN."""
    statistics = np.ascontiguousarray(chi_square, np.float64)
    log_p = np.empty_like(statistics)
    _chi_square_tail(statistics.ravel(), log_p.ravel())
    return log_p


@frozen
class Outcomes:
    """Independent random outcomes of mean 0, one a sample, and the values that they were seen to take."""

    BYTES_PER_SAMPLE: ClassVar[int] = 32

    #: float32, padded to 16 samples, as are the second to sixth cumulants.
    observed: np.ndarray
    cumulants: np.ndarray
    #: Each sample's probability of being a case or, if there are ``tables``, the number of its own.
    parameters: np.ndarray
    tables: np.ndarray
    #: How far from 0 the cumulants stand in for the generating function.
    series_radius: float
    #: What the outcomes must be multiplied by to have the variance that the score test assumes.
    scale: float = 1.0

    @classmethod
    def bernoulli(cls, mu: np.ndarray, observed: np.ndarray) -> "Outcomes":
        """Case status less its probability ``mu``, which is 0 for a sample left out."""
        w, skew = mu * (1 - mu), 1 - 2 * mu
        rows = _padded_rows(
            observed, w, w * skew, w * (1 - 6 * w), w * skew * (1 - 12 * w), w * (1 - 30 * w * (1 - 4 * w))
        )
        return cls(rows[0], rows[1:], mu, np.empty((0, N_NODES, 4)), BERNOULLI_RADIUS)

    @classmethod
    def empirical(cls, residuals: np.ndarray, strata: np.ndarray) -> "Outcomes":
        """Each is drawn from the residuals of its stratum, which is -1 for a sample left out.

        All are divided by their root mean square.
        """
        included = strata >= 0
        observed = residuals / (np.sqrt(np.mean(residuals[included] ** 2)) or 1.0)
        numbers = np.zeros(len(strata), np.int64)
        labels, numbers[included] = np.unique(strata[included], return_inverse=True)
        laws = [_binned(observed[strata == label]) for label in labels]
        tables = np.stack([_generating_table(*law) for law in laws])
        cumulants = np.stack([_cumulants(*law) for law in laws])
        rows = _padded_rows(observed, *cumulants[numbers].T)
        radius = min(map(_series_radius, tables, cumulants))
        return cls(rows[0], rows[1:], numbers.astype(np.float64), tables, radius)

    @property
    def is_bernoulli(self) -> bool:
        return len(self.tables) == 0

    def saddlepoint(self, dosages: np.ndarray, score: np.ndarray, variance: np.ndarray) -> np.ndarray:
        """The two-sided saddlepoint test of ``score = dosages @ outcomes`` (Dey et al. 2017).

        Parameters
        ----------
        dosages : float32 (n_variants, n_samples padded to 16)
            Adjusted for the covariates; 0 for a sample left out.

        Returns
        -------
        (n_variants, 2) array
            The saddlepoint, which for case status is the likeliest log odds ratio given ``mu``, and the
            chi-square that has the same P.
        """
        out = np.empty((len(dosages), 2))
        law = self.parameters, self.tables, self.cumulants, self.series_radius
        scratch = np.empty(5), np.empty(dosages.shape[1] + 1, np.uint32)
        _saddlepoint(dosages, *law, score, variance, *scratch, out)
        return out


def _padded_rows(*rows: np.ndarray) -> np.ndarray:
    out = aligned((len(rows), padded(len(rows[0]), 16)), np.float32, zeroed=True)
    for target, row in zip(out, rows, strict=True):
        target[: len(row)] = row
    return out


def _binned(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centred mean of each bin that holds values, and its share of them."""
    bins = ((values - values.min()) * (N_BINS / max(np.ptp(values), 1e-12))).astype(np.int64)
    counts, sums = np.bincount(bins), np.bincount(bins, values - values.mean())
    return sums[counts > 0] / counts[counts > 0], counts[counts > 0] / len(values)


def _generating_table(values: np.ndarray, shares: np.ndarray) -> np.ndarray:
    steps = np.linspace(-1, 1, N_NODES + 2)[1:-1]
    nodes = steps / (1 - np.abs(steps))
    edge = np.where(nodes > 0, values[-1], values[0])
    tilted = values - edge[:, None]
    tilted *= nodes[:, None]
    # The floor keeps clear of subnormal numbers, which are slow.
    np.exp(np.maximum(tilted, -200, out=tilted), out=tilted)
    total, first, second = np.stack([shares, shares * values, shares * values**2]) @ tilted.T
    mean = first / total
    return np.column_stack(
        [nodes, nodes * edge + np.log(total), mean, np.maximum(second / total - mean**2, 1e-12)]
    )


def _cumulants(values: np.ndarray, shares: np.ndarray) -> np.ndarray:
    m2, m3, m4, m5, m6 = (shares @ values**order for order in range(2, 7))
    return np.array([m2, m3, m4 - 3 * m2**2, m5 - 10 * m3 * m2, m6 - 15 * m4 * m2 - 10 * m3**2 + 30 * m2**3])


def _series_radius(table: np.ndarray, cumulants: np.ndarray) -> float:
    nodes, exact = table[:, 0], table[:, 1]
    series = nodes[:, None] ** np.arange(2, 7) @ (cumulants / [2, 6, 24, 120, 720])
    is_off = np.abs(series - exact) > SERIES_ERROR * exact + 1e-12
    return float(np.abs(nodes[is_off]).min(initial=1.0))
