"""Values of a quantitative phenotype that stand apart from all the others, as typing errors do."""

import numpy as np

from hail_strat.methods.association.basis import residual_of

#: More values than this share are a part of the distribution.
MAX_SHARE = 0.01
#: A wild value is this many of the others' standard deviations out, which needs a fair estimate of those.
MIN_DEVIATIONS, MIN_DEGREES = 15.0, 10
#: It is also this many times as far out as any of them, or has more variance than all of them together.
MIN_GAP = 4.0


def find_wild_values(phenotype: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """The indices of the wild values, given an orthonormal ``basis`` of the predictors."""
    n_samples, rank = basis.shape
    n_suspects = int(np.ceil(MAX_SHARE * n_samples))
    if n_samples - rank - n_suspects < MIN_DEGREES:
        return np.empty(0, np.int64)
    deviations = residual_of(phenotype, basis)
    # A vast error drags the fit, and hides a lesser one until it is set aside.
    for _ in range(2):
        suspects = np.argpartition(-np.abs(deviations), n_suspects)[:n_suspects]
        deviations = _deviations_without(suspects, phenotype, basis)
    order = np.argsort(-np.abs(deviations))
    squares = deviations[order] ** 2
    counts = np.arange(1, n_suspects + 1)
    least, others = squares[counts - 1], np.cumsum(squares[::-1])[::-1][counts]
    is_far = least > MIN_DEVIATIONS**2 * others / (n_samples - rank - counts)
    is_apart = (least > MIN_GAP**2 * squares[counts]) | (least > others)
    n_wild = counts[is_far & is_apart].max(initial=0)
    # The few values that are not 0 in a rare count are the phenotype itself.
    return np.sort(order[: n_wild if np.ptp(phenotype[order[n_wild:]]) > 0 else 0])


def _deviations_without(suspects: np.ndarray, phenotype: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Residuals from the fit to all other samples. A suspect's is scaled for the error of that fit."""
    rows, others = basis[suspects], phenotype - np.median(phenotype)
    suspected = others[suspects]
    others[suspects] = 0
    # The ridge makes a suspect that no other sample predicts uncertain, rather than far out.
    covariance = np.linalg.inv((1 + 1e-10) * np.eye(basis.shape[1]) - rows.T @ rows)
    deviations: np.ndarray = others - basis @ (covariance @ (others @ basis))
    uncertainty = np.einsum("ij,ij->i", rows @ covariance, rows)
    deviations[suspects] = (deviations[suspects] + suspected) / np.sqrt(1 + uncertainty)
    return deviations
