"""The model without the variant: a phenotype on an intercept, the axes and the covariates."""

from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from hail_strat.methods.association.basis import Basis, residual_of
from hail_strat.methods.association.chance import is_skewed_or_heavy_tailed
from hail_strat.methods.association.logistic import fit_logistic, probabilities
from hail_strat.methods.association.variances import variance_weights, with_wild_values_tamed
from hail_strat.methods.association.wild_values import find_wild_values


class QuadraticForms(Protocol):
    """x'Px for rows x of adjusted, weighted dosages, as float32 over the model's samples."""

    @property
    def is_uniform(self) -> bool:
        """Whether x'Px / x'x is much the same for all common variants."""

    def forms(self, rows: np.ndarray) -> np.ndarray: ...

    def approximate_forms(self, rows: np.ndarray, shared: dict[object, np.ndarray]) -> np.ndarray:
        """To about 1%. ``shared`` keeps work on these same rows for the next phenotype."""


@dataclass(frozen=True)
class Relatives:
    """Pairs of samples (n_pairs, 2), and the correlation of their genotypes: twice the kinship."""

    pairs: np.ndarray
    correlation: np.ndarray

    def pair_sums(self, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """x'Wx for each float32 row x, where W has the pairs' ``weights`` and is 0 elsewhere."""
        columns, (first, second) = np.ascontiguousarray(rows.T), self.pairs.T
        sums: np.ndarray = 2 * weights.astype(np.float32) @ (columns.take(first, 0) * columns.take(second, 0))
        return sums


@dataclass(frozen=True)
class RandomEffect:
    """What a covariance V of the residuals z does to the test. P is V's inverse, less the predictors."""

    #: P z, which takes the place of z in the score.
    residuals: np.ndarray
    #: z'Pz over the sum of squares of P z.
    scale: float
    #: x'Px / x'x for a typical adjusted, weighted dosage x.
    variance_ratio: float
    #: P itself, for each variant's own ratio, and the samples of its rows.
    precision: QuadraticForms | None
    samples: np.ndarray
    #: (N,): P's diagonal, from which follows what the other samples predict of each.
    diagonal: np.ndarray | None = None
    #: Without them, calls are taken to be missing at random.
    relatives: Relatives | None = None
    #: Whether the score is the plain one, and ``scale`` just widens its variance.
    is_plain_score: bool = False

    def typical_ratio(self, n_called: np.ndarray) -> np.ndarray:
        """As calls go missing so do pairs of relatives, until only P's mean diagonal is left."""
        if self.is_plain_score:
            return np.ones(len(n_called))
        missing_share = 1 - n_called / np.count_nonzero(self.samples)
        ratio: np.ndarray = self.variance_ratio + missing_share * (1 / self.scale - self.variance_ratio)
        return ratio


@dataclass(frozen=True)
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
        effect = RandomEffect(residuals, scale, float(variance_ratio), precision, self.included, diagonal)
        return replace(self, random_effect=effect)

    def with_relatives(self, relatives: Relatives | None) -> "NullModel":
        effect = self.random_effect
        return replace(self, random_effect=replace(effect, relatives=relatives)) if effect else self


def fit_null_model(
    values: np.ndarray, predictors: np.ndarray, *, is_logistic: bool, calibrate: bool
) -> NullModel:
    """``values`` (N,) is NaN for a sample that is not tested, and 1 or 0 if ``is_logistic``.

    Without ``calibrate``, this is least squares or the logistic score test, whatever the data.
    """
    included = ~np.isnan(values)
    fit = _logistic_model if is_logistic else _linear_model
    return fit(values[included], predictors, included, calibrate)


def _linear_model(y: np.ndarray, predictors: np.ndarray, included: np.ndarray, calibrate: bool) -> NullModel:
    own_predictors, centred = predictors[included], y - np.median(y)
    basis = Basis.of(own_predictors)
    rows = basis.at(own_predictors)
    wild = find_wild_values(centred, rows) if calibrate else np.empty(0, np.int64)
    unequal = variance_weights(centred, rows, wild) if calibrate else None
    root = np.ones(len(y)) if unequal is None else unequal
    if len(wild):
        root = with_wild_values_tamed(centred, rows, root, wild)
    if len(wild) or unequal is not None:
        basis = basis.weighted(rows, root)
        rows = basis.at(own_predictors) * root[:, None]
    residuals = residual_of(centred * root, rows)
    return NullModel(
        included,
        predictors,
        _embed(root, included),
        _embed(residuals, included),
        _embed(y, included),
        basis,
        calibrate,
        has_unequal_variances=unequal is not None,
        has_empirical_tail=calibrate and is_skewed_or_heavy_tailed(np.delete(residuals, wild)),
        wild_samples=np.flatnonzero(included)[wild],
    )


def _logistic_model(
    y: np.ndarray, predictors: np.ndarray, included: np.ndarray, calibrate: bool
) -> NullModel:
    """The score test is the linear one on rows weighted by sqrt(mu (1 - mu))."""
    own_predictors, is_case = predictors[included], y == 1
    basis = Basis.of(own_predictors)
    rows = basis.at(own_predictors)
    log_odds = fit_logistic(rows, is_case).log_odds
    mu = probabilities(log_odds)
    root = np.sqrt(mu * (1 - mu))
    basis = basis.weighted(rows, root)
    rows = basis.at(own_predictors) * root[:, None]
    # A fit to few samples understates its own weights. This is the score's real variance over the model's,
    # about n / (n - predictors), as in the linear test.
    expected = root**2 @ (1 - np.einsum("ij,ij->i", rows, rows))
    spread = float(np.sqrt(max((y - mu) @ (y - mu) / max(expected, 1e-12), 1)))
    return NullModel(
        included,
        predictors,
        _embed(root, included),
        _embed(residual_of((y - mu) / (root * spread), rows), included),
        _embed(is_case, included),
        basis,
        calibrate,
        _embed(log_odds, included),
        spread,
    )


def _embed(part: np.ndarray, included: np.ndarray) -> np.ndarray:
    whole = np.zeros(len(included), part.dtype)
    whole[included] = part
    return whole
