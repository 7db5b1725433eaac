"""The log odds ratio of a hit from a full fit: the score test's falls short of a large one."""

import numpy as np

from hail_strat.methods.association.logistic import fit_logistic, probabilities
from hail_strat.methods.association.scores import Scores
from hail_strat.methods.association.variants import adjusted_dosages, called_samples

#: P = 1e-3.
HIT_CHI_SQUARE = 10.828
#: The relative error in beta that is worth a fit.
MATERIAL_ERROR = 0.01
#: A fit has run off if the log odds ratio between the extreme dosages has a standard error above this.
MAX_STANDARD_ERROR = 30.0
#: In deviance: beta is then within 1e-4 standard errors of the best.
TOLERANCE = 1e-8


def fit_large_effects(
    scores: Scores, is_chosen: np.ndarray, score_beta: np.ndarray, score_error: np.ndarray
) -> None:
    """Replace the saddlepoint's beta and standard error where they could be off. P stays as it is.

    ``score_beta`` and ``score_error`` are those from before the saddlepoint.
    """
    design, variants = scores.design, scores.variants
    (model,), beta = design.models, scores.beta[:, 0]
    assert model.log_odds is not None and design.predictors is not None
    hits = np.flatnonzero(is_chosen & (scores.chi_square[:, 0] > HIT_CHI_SQUARE))
    # The saddlepoint shows the error of the first order. That of the second grows with the variance of the
    # log odds that the variant explains.
    explained = beta[hits] ** 2 * scores.information[hits] / scores.adjusted.plain_sums[hits, -1]
    hits = hits[np.abs(beta[hits] / score_beta[hits] - 1) + explained / 2 > MATERIAL_ERROR]
    for batch, dosages in adjusted_dosages(variants, design, scores.adjusted.coefficients, hits):
        for variant, adjusted, dosage, is_called in zip(
            batch, dosages, variants.dense(batch), called_samples(variants, design, batch), strict=True
        ):
            samples, length = np.flatnonzero(is_called), np.sqrt(scores.information[variant])
            rows = np.empty((model.basis.rank + 1, len(samples)))
            rows[:-1], rows[-1] = design.predictors.take(samples, axis=1), adjusted[samples] / length
            is_case, log_odds = model.phenotype[samples], model.log_odds[samples]
            tilt, widening = 0.0, 1.0
            if model.random_effect is not None:
                # The likelihood is tilted until its score gives the mixed model's estimate.
                tilt = score_beta[variant] * length - rows[-1] @ (is_case - probabilities(log_odds))
                widening = score_error[variant] * length / model.spread
            start = beta[variant] * length
            fitted = _full_fit(rows.T, is_case, log_odds + start * rows[-1], dosage[samples] / length, tilt)
            if fitted is not None:
                beta[variant] = (start + fitted[0]) / length
                scores.standard_error[variant, 0] = widening * fitted[1] / length


def _full_fit(
    design: np.ndarray, is_case: np.ndarray, start: np.ndarray, dosage: np.ndarray, tilt: float
) -> tuple[float, float] | None:
    """The last coefficient's change and standard error; Firth's if the likelihood has no maximum."""
    cases, controls = dosage[is_case], dosage[~is_case]
    is_separated = cases.min() >= controls.max() or controls.min() >= cases.max()
    for firth in (True,) if is_separated else (False, True):
        fit = fit_logistic(design, is_case, start, firth=firth, tilt=tilt, tolerance=TOLERANCE)
        error = float(np.sqrt(fit.covariance[-1, -1]))
        if fit.has_converged and 0 < error * np.ptp(dosage) < MAX_STANDARD_ERROR:
            return float(fit.coefficients[-1]), error
    return None
