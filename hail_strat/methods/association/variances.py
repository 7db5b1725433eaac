"""Weights for a quantitative phenotype whose variance follows the predictors, or that has wild values."""

import numpy as np

from hail_strat.methods.association.basis import residual_of
from hail_strat.methods.association.departures import Z_1_IN_1000, chi_square_quantile

#: The share of each tail that is drawn in, so that a few values do not decide the variance.
CLIPPED_SHARE = 0.025
#: Variances whose coefficient of variation is below this move no P-value enough to matter.
MATERIAL_SPREAD = 0.15
#: No fitted variance is further than this factor from the mean one.
MAX_RATIO = 30.0
#: A variance model needs this many samples for each coefficient.
SAMPLES_PER_COEFFICIENT = 10


def variance_weights(phenotype: np.ndarray, basis: np.ndarray, wild: np.ndarray) -> np.ndarray | None:
    """Root weights with a mean square of 1, or None if one variance serves. ``basis`` is orthonormal.

    The logarithm of the variance is linear in the predictors. The ``wild`` samples have no say in it.
    """
    n_samples, rank = basis.shape
    if rank == 1 or n_samples < SAMPLES_PER_COEFFICIENT * rank:
        return None
    if len(wild):
        phenotype = _with_wild_values_fitted(phenotype, basis, np.ones(n_samples), wild)
    # Ties, such as the zeros of a count, do not count towards a tail.
    share = CLIPPED_SHARE * np.mean(phenotype != np.median(phenotype))
    excess = _excess_squares(phenotype, basis, share)
    explained = np.sum((excess @ basis) ** 2)
    # Koenker's form of the Breusch-Pagan test, which assumes no shape of the residuals.
    is_significant = explained > excess.var() * chi_square_quantile(rank - 1, Z_1_IN_1000)
    if not is_significant or explained < MATERIAL_SPREAD**2 * n_samples:
        return None

    linear = np.zeros(n_samples)
    for _ in range(20):
        step = basis @ (excess @ basis)
        linear += step / max(1.0, np.abs(step).max() / 2)
        log_variance = _bounded(linear)
        root_weights = np.exp(-log_variance / 2)
        weighted = _weighted(basis, root_weights)
        if step.std() < 0.02:
            break
        excess = _excess_squares(phenotype * root_weights, weighted, share)
    squares = (residual_of(phenotype * root_weights, weighted) / root_weights) ** 2
    return _calibrated(log_variance, squares)


def with_wild_values_tamed(
    phenotype: np.ndarray, basis: np.ndarray, root_weights: np.ndarray, wild: np.ndarray
) -> np.ndarray:
    """Root weights under which each wild value is as far out as the largest of a normal sample.

    It then hardly counts for a common variant, while a rare one that several wild values share is found.
    """
    fitted = _with_wild_values_fitted(phenotype, basis, root_weights, wild)
    spread = residual_of(fitted * root_weights, _weighted(basis, root_weights)).std()
    largest = spread * np.sqrt(2 * np.log(len(phenotype)))
    tamed = root_weights.copy()
    tamed[wild] = np.minimum(tamed[wild], largest / np.abs(phenotype - fitted)[wild])
    return tamed


def _with_wild_values_fitted(
    phenotype: np.ndarray, basis: np.ndarray, root_weights: np.ndarray, wild: np.ndarray
) -> np.ndarray:
    weights, replaced = root_weights**2, phenotype.copy()
    weights[wild] = 0
    weighted = basis.T * weights
    replaced[wild] = basis[wild] @ np.linalg.lstsq(weighted @ basis, weighted @ phenotype, rcond=1e-10)[0]
    return replaced


def _weighted(basis: np.ndarray, root_weights: np.ndarray) -> np.ndarray:
    """The weights are bounded, so the normal equations are precise enough."""
    rows = basis.T * root_weights
    orthonormal: np.ndarray = np.linalg.inv(np.linalg.cholesky(rows @ rows.T)) @ rows
    return orthonormal.T


def _excess_squares(values: np.ndarray, basis: np.ndarray, share: float) -> np.ndarray:
    """Each clipped residual's square less its expectation, over the mean square."""
    residuals = residual_of(values, basis)
    # Without the second fit, a skewed phenotype's squares would follow the errors of the first.
    squares = residual_of(np.clip(residuals, *np.quantile(residuals, [share, 1 - share])), basis) ** 2
    expected = 1 - np.einsum("ij,ij->i", basis, basis)
    excess: np.ndarray = squares * (expected.sum() / max(squares.sum(), 1e-300)) - expected
    return excess


def _bounded(log_variance: np.ndarray) -> np.ndarray:
    limit = np.log(MAX_RATIO)
    # The top is bounded first, so that one extrapolated variance does not set the mean.
    capped = np.minimum(log_variance, np.median(log_variance) + 2 * limit)
    bounded: np.ndarray = np.clip(capped - np.log(np.exp(capped).mean()), -limit, limit)
    return bounded


def _calibrated(log_variance: np.ndarray, squares: np.ndarray) -> np.ndarray | None:
    """The power of the fitted weights that gives a typical variant's score its true variance.

    That is so when the weights do not correlate with the weighted squares, unclipped. No power does it if
    a group's phenotype is constant: its weight would then drown the rest.
    """

    def is_too_strong(power: float) -> bool:
        weights = np.exp(-power * log_variance)
        return bool((weights - weights.mean()) @ (weights * squares) > 0)

    low, high = 0.0, 2.0
    if not is_too_strong(high):
        return None
    for _ in range(10):
        middle = (low + high) / 2
        low, high = (low, middle) if is_too_strong(middle) else (middle, high)
    if low == 0:
        return None
    weights = np.exp(-low * log_variance)
    root_weights: np.ndarray = np.sqrt(weights / weights.mean())
    return root_weights
