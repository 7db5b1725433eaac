"""The model without the variant: a phenotype on an intercept, the axes and the covariates."""

from dataclasses import field, replace

import numpy as np

from hail_strat.methods.association.basis import Basis
from hail_strat.methods.association.random_effect import QuadraticForms, RandomEffect, Relatives
from plink_adapter.frozen import frozen


@frozen
class NullModel:
    """A weighted regression of one phenotype. Each vector has all N samples, and 0 for one not included."""

    included: np.ndarray
    #: (N, p), without the intercept. Phenotypes share it, and it may be NaN where not included.
    predictors: np.ndarray
    #: 1 in a plain linear model, in proportion to 1 / sd in a weighted one, and sqrt(mu (1 - mu)).
    root_weights: np.ndarray
    #: Pearson's, orthogonal to the weighted intercept and predictors.
    residuals: np.ndarray
    #: As given; flags for case/control.
    phenotype: np.ndarray
    basis: Basis
    #: Whether the test goes beyond the plain score test where that would be wrong.
    calibrate: bool
    #: The fit of a logistic model, and what its residuals were divided by.
    log_odds: np.ndarray | None = None
    spread: float = 1.0
    #: Whether a linear model's variance follows the predictors.
    has_unequal_variances: bool = False
    #: Whether a linear model's small P-values come from the residuals' own distribution.
    has_empirical_tail: bool = False
    #: Indices of the samples whose values stand apart from all others. They get next to no weight.
    wild_samples: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    random_effect: RandomEffect | None = None
    #: Flags the males, in a model for X.
    haploid: np.ndarray | None = None

    @property
    def is_logistic(self) -> bool:
        return self.log_odds is not None

    @property
    def is_weighted(self) -> bool:
        return self.is_logistic or self.has_unequal_variances or len(self.wild_samples) > 0

    @property
    def has_precision(self) -> bool:
        return self.random_effect is not None and self.random_effect.precision is not None

    @property
    def tested_residuals(self) -> np.ndarray:
        """What the weighted dosages multiply in the score."""
        return self.residuals if self.random_effect is None else self.random_effect.residuals

    def basis_rows(self) -> np.ndarray:
        """(N, rank): a basis of the intercept and predictors, orthonormal once times ``root_weights``."""
        rows = self.basis.at(self.predictors)
        rows[~self.included] = 0
        return rows

    def with_random_effect(
        self,
        residuals: np.ndarray,
        variance_ratio: float,
        precision: QuadraticForms | None = None,
        diagonal: np.ndarray | None = None,
    ) -> "NullModel":
        """The model in which Var(z) is in proportion to V, for z = ``self.residuals``.

        Parameters
        ----------
        residuals : (N,) array
            P z, where P is the inverse of V with the weighted intercept and predictors projected out.
        variance_ratio
            The typical x'Px / x'x, where x is ``root_weights`` times an adjusted dosage.
        precision
            P over the included samples. With it, variants get their own ratios.
        diagonal : (N,) array
            Of P. With it, the saddlepoint takes each outcome given those of the relatives.
        """
        residuals = np.asarray(residuals, np.float64)
        scale = float(self.residuals @ residuals / (residuals @ residuals)) if residuals.any() else 1.0
        effect = RandomEffect(
            residuals, scale, float(variance_ratio), 1 / scale, self.included, precision, diagonal
        )
        return replace(self, random_effect=effect)

    def with_relatives(self, relatives: Relatives | None) -> "NullModel":
        effect = self.random_effect
        return replace(self, random_effect=replace(effect, relatives=relatives)) if effect else self
