"""Logistic null models for variants whose called samples differ from the cohort, as when arrays are merged.

The score test takes its weights from the null fit. If most controls lack a call, those are far too small.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from hail_strat.methods.association.basis import residual_of
from hail_strat.methods.association.departures import Z_1_IN_2000, Z_1_IN_4000, chi_square_quantile
from hail_strat.methods.association.null_fit import fit_null_model
from hail_strat.methods.association.null_model import NullModel
from hail_strat.methods.association.scores import Scores
from hail_strat.methods.association.statistics import Note
from hail_strat.methods.association.variants import called_samples

#: A shift in the log odds changes the weights, and so the chi-square, by at most its own size.
MATERIAL_SHIFT = 0.03
#: Variants share a fit only within runs of this many. Blocks are made of whole runs, so they do not matter.
VARIANTS_PER_RUN = 256
#: Two variants are of one array if their calls differ in under this share of the missing or called samples.
MAX_DIFFERENCE = 0.5
#: A root weight that a refit shrinks below this share is on its way to 0: its group is all cases or controls.
VANISHING = 0.25


def needs_refit(scores: Scores) -> np.ndarray:
    """Flags the variants whose called samples are no random draw, and would shift the fit materially.

    Each of two tests flags one variant in 2,000 if calls are missing at random.
    """
    adjusted, n_samples = scores.adjusted, scores.design.mask.n_included
    (model,), (all_squares,) = scores.design.models, scores.design.table.response_totals
    squares, weight = adjusted.unadjusted_squares[:, 0], adjusted.plain_sums[:, -1]
    # The score test of the null model's own coefficients among the called samples. It is the squared shift
    # of the fit in standard errors and, over the total weight, in log odds.
    total = model.residuals @ model.residuals
    chi_square = (squares - adjusted.squares[:, 0]) * total / max(all_squares, 1e-300)
    flags: np.ndarray = chi_square > np.maximum(1, MATERIAL_SHIFT**2 * weight)
    flags &= (scores.note[:, 0] == Note.NONE) & (scores.variants.n_called < n_samples)
    if flags.any():
        # Chance gives a chi-square times the missing share. Where cases are few, each is a large share of
        # the squares; that blunts this test, so their number has a test of its own.
        share = 1 - np.minimum(weight / (model.root_weights @ model.root_weights), squares / all_squares)
        is_shifted = chi_square > share * chi_square_quantile(adjusted.rank, Z_1_IN_2000)
        flags[flags] = is_shifted[flags] | (_case_deviance(scores, np.flatnonzero(flags)) > Z_1_IN_4000**2)
    return flags


def _case_deviance(scores: Scores, chosen: np.ndarray) -> np.ndarray:
    """The likelihood-ratio chi-square of having a call against being a case."""
    n_samples, n_cases = scores.design.mask.n_included, scores.design.models[0].phenotype.sum()
    n_called, prevalence = scores.variants.n_called[chosen], n_cases / n_samples
    expected = np.outer([prevalence, 1 - prevalence], [n_called, n_samples - n_called]).reshape(4, -1)
    observed = expected + np.outer([1, -1, -1, 1], scores.adjusted.plain_sums[chosen, 0])
    deviance: np.ndarray = 2 * (observed * np.log(np.maximum(observed, 1e-9) / expected)).sum(axis=0)
    return deviance


def arrays_of(scores: Scores, chosen: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Groups of the ``chosen`` variants that miss much the same samples, each with the samples it has.

    These are always fewer than the design's.
    """
    n_included = scores.design.mask.n_included
    for run in np.unique(chosen // VARIANTS_PER_RUN):
        variants = chosen[chosen // VARIANTS_PER_RUN == run]
        is_called = called_samples(scores.variants, scores.design, variants)
        pending = np.arange(len(variants))
        while len(pending):
            first, n_called = is_called[pending[0]], scores.variants.n_called[variants[pending[0]]]
            differences = np.array([np.count_nonzero(is_called[row] != first) for row in pending])
            is_alike = differences <= MAX_DIFFERENCE * min(n_called, n_included - n_called)
            samples = is_called[pending[is_alike]].any(axis=0)
            if samples.sum() == n_included:
                is_alike, samples = differences == 0, first
            yield variants[pending[is_alike]], samples
            pending = pending[~is_alike]


def refitted(model: NullModel, samples: np.ndarray) -> NullModel:
    """The logistic ``model`` fitted to these of its samples."""
    values = np.where(samples, model.phenotype, np.nan)
    refit = fit_null_model(values, model.predictors, is_logistic=True, calibrate=model.calibrate)
    refit, effect = replace(refit, haploid=model.haploid), model.random_effect
    if effect is None:
        return refit
    # P z is a multiple of z, which the new residuals replace, less what relatives predict. That part shrinks
    # neither in standard deviations nor in units of the phenotype, unless the sample loses its weight.
    own_part = (effect.residuals @ model.residuals) / (model.residuals @ model.residuals)
    growth = refit.root_weights[samples] / model.root_weights[samples]
    from_relatives = (effect.residuals - own_part * model.residuals)[samples]
    residuals = own_part * refit.residuals
    residuals[samples] += from_relatives * np.minimum(np.maximum(1, 1 / growth), growth / VANISHING**2)
    residuals = residual_of(residuals, refit.basis_rows() * refit.root_weights[:, None])
    return replace(refit, random_effect=replace(effect, residuals=residuals))
