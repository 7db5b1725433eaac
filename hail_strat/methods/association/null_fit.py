"""Fits the null model of a quantitative or a case/control phenotype."""

import numpy as np

from hail_strat.methods.association.basis import Basis, residual_of
from hail_strat.methods.association.departures import is_skewed_or_heavy_tailed
from hail_strat.methods.association.logistic import fit_logistic, probabilities
from hail_strat.methods.association.null_model import NullModel
from hail_strat.methods.association.variances import variance_weights, with_wild_values_tamed
from hail_strat.methods.association.wild_values import find_wild_values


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
