"""What the scan needs to know of a mixed model."""

from typing import Protocol

import numpy as np

from plink_adapter.frozen import frozen


class QuadraticForms(Protocol):
    """x'Px for rows x of adjusted, weighted dosages, as float32 over the model's samples."""

    @property
    def is_uniform(self) -> bool:
        """Whether x'Px / x'x is much the same for all common variants."""

    def forms(self, rows: np.ndarray) -> np.ndarray: ...

    def approximate_forms(self, rows: np.ndarray, shared: dict[object, np.ndarray]) -> np.ndarray:
        """To about 1%. ``shared`` keeps work on these same rows for the next phenotype."""


@frozen
class Relatives:
    """Pairs of samples (n_pairs, 2), and the correlation of their genotypes: twice the kinship."""

    pairs: np.ndarray
    correlation: np.ndarray

    def pair_sums(self, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """x'Wx for each float32 row x, where W has the pairs' ``weights`` and is 0 elsewhere."""
        columns, (first, second) = np.ascontiguousarray(rows.T), self.pairs.T
        sums: np.ndarray = 2 * weights.astype(np.float32) @ (columns.take(first, 0) * columns.take(second, 0))
        return sums


@frozen
class RandomEffect:
    """What a covariance V of the residuals z does to the test. P is V's inverse, less the predictors."""

    #: P z, which takes the place of z in the score.
    residuals: np.ndarray
    #: z'Pz over the sum of squares of P z.
    scale: float
    #: x'Px / x'x for a typical adjusted, weighted dosage x.
    variance_ratio: float
    #: The same for a variant that no two relatives both have a call for.
    unrelated_ratio: float
    #: Flags the samples that P is over. A refit keeps them, though it has fewer.
    samples: np.ndarray
    #: P itself, for each variant's own ratio.
    precision: QuadraticForms | None = None
    #: (N,): P's diagonal, from which follows what the other samples predict of each.
    diagonal: np.ndarray | None = None
    #: Without them, calls are taken to be missing at random.
    relatives: Relatives | None = None

    @classmethod
    def widened(cls, residuals: np.ndarray, samples: np.ndarray, factor: float) -> "RandomEffect":
        """Keeps the plain score, and gives it ``factor`` times the variance."""
        return cls(residuals, factor, 1.0, 1.0, samples)

    @property
    def widening(self) -> float:
        """The factor of `widened`; 1 where the score is P's."""
        return self.scale * self.unrelated_ratio

    def typical_ratio(self, n_called: np.ndarray) -> np.ndarray:
        """As calls go missing, so do pairs of relatives."""
        called_share = n_called / np.count_nonzero(self.samples)
        return self.unrelated_ratio + called_share * (self.variance_ratio - self.unrelated_ratio)
