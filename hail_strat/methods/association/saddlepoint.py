"""Small P-values from the outcomes' own distribution, where the normal one would be wrong."""

import numpy as np

from hail_strat.kernels.tails import Outcomes
from hail_strat.methods.association.scores import Scores
from hail_strat.methods.association.variants import adjusted_dosages

#: The normal tail is good up to here.
SADDLEPOINT_CHI_SQUARE = 4.0
#: Outcomes whose own score is within this many standard deviations say nothing of the tail.
MIN_ATTAINED = 1.0


def use_saddlepoint(scores: Scores, index: int, is_chosen: np.ndarray) -> None:
    """Give model ``index`` the chi-square of the saddlepoint's P, and the standard error that matches it.

    A logistic model's beta becomes the saddlepoint itself: the likeliest, with the covariates held fixed.
    """
    is_left = is_chosen & (scores.chi_square[:, index] > SADDLEPOINT_CHI_SQUARE)
    for outcomes in scores.design.outcomes[index]:
        for batch, dosages in adjusted_dosages(
            scores.variants, scores.design, scores.adjusted.coefficients, np.flatnonzero(is_left)
        ):
            is_left[_correct(scores, index, outcomes, batch, dosages)] = False
        if not is_left.any():
            return


def _correct(
    scores: Scores, index: int, outcomes: Outcomes, batch: np.ndarray, dosages: np.ndarray
) -> np.ndarray:
    """Correct the variants of ``batch`` whose score these outcomes account for, and return them."""
    model, beta, chi_square = scores.design.models[index], scores.beta[:, index], scores.chi_square[:, index]
    if model.is_weighted and not outcomes.is_bernoulli:
        dosages[:, : len(model.root_weights)] *= model.root_weights.astype(np.float32)
    if outcomes.scale != 1:
        dosages *= outcomes.scale
    # Once scaled to a mixed model's variance, or the called samples', a rare allele's score may be more than
    # any outcomes could give, and its P would be 0. So the saddlepoint is taken no further out than the
    # score of the outcomes as they were seen, give or take rounding.
    unit = np.sign(beta[batch]) * np.sqrt(scores.information[batch])
    attained = dosages @ outcomes.observed / unit * (1 + 1e-5)
    if (is_near := attained < MIN_ATTAINED).any():
        batch, dosages, unit, attained = (values[~is_near] for values in (batch, dosages, unit, attained))
    z = np.sqrt(chi_square[batch])
    attained = np.minimum(attained, z)
    saddlepoint, corrected = outcomes.saddlepoint(dosages, attained * unit, unit**2).T
    # From there a normal chi-square grows as the square of the score, and a heavy tail's more slowly.
    chi_square[batch] = corrected * (z / attained) ** (2 * np.minimum(corrected / attained**2, 1))
    if outcomes.is_bernoulli:
        beta[batch] *= saddlepoint * unit / attained
    scores.standard_error[batch, index] = np.abs(beta[batch]) / np.sqrt(chi_square[batch])
    return batch
