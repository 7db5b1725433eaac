"""Logistic regression by maximum likelihood, and with Firth's (1993) penalty."""

import numpy as np

from hail_strat.methods.association.basis import Basis
from plink_adapter.frozen import frozen

#: Fitted probabilities stop this far, in log odds, from 0 and 1: a population may have only cases.
MAX_LOG_ODDS = 20.0
#: Newton's steps are cut to this many log odds, since a weight near 0 asks for a vast one.
MAX_STEP = 10.0
#: A direction with less than this share of the largest information is collinear with the others.
MIN_INFORMATION = 1e-12
#: Predictors that leave less than this share of the information separate cases from controls.
TRACE_OF_INFORMATION = 0.02


def probabilities(log_odds: np.ndarray) -> np.ndarray:
    mu: np.ndarray = 1 / (1 + np.exp(-np.clip(log_odds, -MAX_LOG_ODDS, MAX_LOG_ODDS)))
    return mu


@frozen
class LogisticFit:
    """The coefficients count from the log odds at which the fit started."""

    coefficients: np.ndarray
    covariance: np.ndarray
    log_odds: np.ndarray
    has_converged: bool


def fit_logistic(
    design: np.ndarray,
    is_case: np.ndarray,
    start: np.ndarray | None = None,
    *,
    firth: bool = False,
    tilt: float = 0.0,
    tolerance: float = 1e-10,
) -> LogisticFit:
    """Newton's method with step halving, until a step would gain less than ``tolerance`` in deviance.

    Parameters
    ----------
    design : (n_samples, p) array
        Spans the intercept and ``start``, with columns of like scale.
    start : (n_samples,) array
        Log odds; by default the prevalence's.
    tilt
        Is added to the score of the last coefficient.
    """
    wrong_way = np.where(is_case, -1.0, 1.0)

    def loss_of(log_odds: np.ndarray, coefficients: np.ndarray) -> float:
        loss = np.log(1 + np.exp(-np.abs(log_odds))).sum() + np.maximum(wrong_way * log_odds, 0).sum()
        if firth:
            mu = probabilities(log_odds)
            loss -= np.log(_information(design, mu * (1 - mu))[0]).sum() / 2
        return float(loss - tilt * coefficients[-1])

    prevalence = is_case.mean()
    log_odds = np.full(len(is_case), np.log(prevalence / (1 - prevalence))) if start is None else start
    coefficients = np.zeros(design.shape[1])
    loss = loss_of(log_odds, coefficients)
    for _ in range(100):
        gradient, inverse, covariance = _slopes(design, is_case, probabilities(log_odds), firth)
        gradient[-1] += tilt
        direction = inverse @ gradient
        if gradient @ direction < tolerance:
            return LogisticFit(coefficients, covariance, log_odds, True)
        step, before = design @ direction, loss
        # A sample that is fitted beyond doubt may move as far as it likes.
        in_doubt = wrong_way * (log_odds + np.where(wrong_way * step > 0, step, 0)) > -MAX_STEP
        length = MAX_STEP / np.abs(step[in_doubt]).max(initial=MAX_STEP)
        while (loss := loss_of(log_odds + length * step, coefficients + length * direction)) > before:
            length /= 2
            if length < 1e-12:
                break
        log_odds, coefficients = log_odds + length * step, coefficients + length * direction
        if before - loss < tolerance / 100:
            return LogisticFit(coefficients, covariance, log_odds, True)
    return LogisticFit(coefficients, covariance, log_odds, False)


def _information(design: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Its eigenvalues and eigenvectors, without the collinear directions."""
    values, vectors = np.linalg.eigh((design.T * weights) @ design)
    is_kept = values > MIN_INFORMATION * values[-1]
    return values[is_kept], vectors[:, is_kept]


def _inverse(values: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    inverse: np.ndarray = (vectors / values) @ vectors.T
    return inverse


def _slopes(
    design: np.ndarray, is_case: np.ndarray, mu: np.ndarray, firth: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The gradient, the inverse of the curvature, and the inverse of Fisher's information."""
    weights, residuals = mu * (1 - mu), is_case - mu
    values, vectors = _information(design, weights)
    covariance = _inverse(values, vectors)
    if not firth:
        return residuals @ design, covariance, covariance
    # The penalty adds half a case and half a control, times its leverage, to each sample.
    leverage = weights * ((1 / values) @ (vectors.T @ design.T) ** 2)
    gradient = (residuals + leverage * (0.5 - mu)) @ design
    return gradient, _inverse(*_information(design, weights * (1 + leverage))), covariance


def separating_predictor(values: np.ndarray, predictors: np.ndarray) -> int | None:
    """The column most responsible if ``predictors`` tell all but a trace of the cases from the controls.

    ``values`` is 1, 0, or NaN for a sample that is not tested.
    """
    included = ~np.isnan(values)
    is_case, predictors = values[included] == 1, predictors[included]
    if is_case.all() or not is_case.any():
        return None
    basis = Basis.of(predictors)
    fit = fit_logistic(basis.at(predictors), is_case, tolerance=1e-4)
    mu = probabilities(fit.log_odds)
    if np.mean(mu * (1 - mu)) > TRACE_OF_INFORMATION * is_case.var():
        return None
    # Each column's part of the gap in log odds between cases and controls.
    gaps = predictors[is_case].mean(axis=0) - predictors[~is_case].mean(axis=0)
    return int(np.argmax(basis.transform[1:] @ fit.coefficients * gaps))
