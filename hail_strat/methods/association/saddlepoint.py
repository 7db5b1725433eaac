"""Small P-values from the outcomes' own distribution, where the normal one would be wrong."""

import numpy as np

from hail_strat.methods.association.scores import Scores
from hail_strat.methods.association.variants import adjusted_dosages

#: The normal tail is good up to here.
SADDLEPOINT_CHI_SQUARE = 4.0


def use_saddlepoint(scores: Scores, index: int, is_chosen: np.ndarray) -> None:
    """Give model ``index`` the chi-square of the saddlepoint's P, and the standard error that matches it.

    A logistic model's beta becomes the saddlepoint itself: the likeliest, with the covariates held fixed.
    """
    model, outcomes = scores.design.models[index], scores.design.outcomes[index]
    if outcomes is None:
        return
    beta, chi_square = scores.beta[:, index], scores.chi_square[:, index]
    extreme = np.flatnonzero(is_chosen & (chi_square > SADDLEPOINT_CHI_SQUARE))
    for batch, dosages in adjusted_dosages(
        scores.variants, scores.design, scores.adjusted.coefficients, extreme
    ):
        if model.is_weighted and not model.is_logistic:
            dosages[:, : len(model.root_weights)] *= model.root_weights.astype(np.float32)
        information, sign = scores.information[batch], np.sign(beta[batch])
        z = np.sqrt(chi_square[batch])
        # Once scaled to a mixed model's variance, or the called samples', a rare allele's score may be more
        # than any outcomes could give, and its P would be 0. So the correction is taken no further out than
        # the score of the outcomes as they were seen.
        attained = np.minimum(z, sign * (dosages @ outcomes.observed) / np.sqrt(information) * (1 + 1e-5))
        is_far = attained > np.sqrt(SADDLEPOINT_CHI_SQUARE) / 2
        if not is_far.all():
            batch, dosages, information, sign, z, attained = (
                values[is_far] for values in (batch, dosages, information, sign, z, attained)
            )
        score = sign * attained * np.sqrt(information)
        saddlepoint, corrected = outcomes.saddlepoint(dosages, score, information).T
        chi_square[batch] = corrected * (z / attained) ** 2
        if model.is_logistic:
            beta[batch] *= saddlepoint * information / score
        scores.standard_error[batch, index] = np.abs(beta[batch]) / np.sqrt(chi_square[batch])
