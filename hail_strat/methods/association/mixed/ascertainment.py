"""Families that were chosen for their phenotype, as affected or discordant sib pairs are.

Affected sibs do not differ, whatever their genotypes. A mixed model takes that for a precise measurement of
no effect. So the plain score is kept, with the variance that the sharing of genotypes gives it (Bourgain et
al. 2003).
"""

from dataclasses import replace

import numpy as np

from hail_strat.methods.association.mixed.kinship import Kinship
from hail_strat.methods.association.null_model import NullModel
from hail_strat.methods.association.random_effect import RandomEffect

#: Correlations of relatives that random families do not reach. Genes alone give sibs at most 0.5.
MAX_CASE_CORRELATION, MAX_CORRELATION, MIN_CORRELATION = 0.6, 0.85, -0.1
#: In standard errors from 0. The first is where a shared environment would enter the mixed model.
CONCORDANT_SCORE, DISCORDANT_SCORE = 2.0, -3.0
#: What true effects may add to the mean chi-square. More is taken for distant relatives or structure.
POLYGENIC_ALLOWANCE = 1.1


def has_chosen_families(kinship: Kinship, model: NullModel) -> bool:
    if not kinship.has_separate_families:
        return False
    residuals, is_included = _residuals(kinship, model), model.included[kinship.matrix.samples]
    rows = np.array([residuals, is_included])
    of_relatives, n_relatives = (kinship.families.times(rows) - rows) * is_included
    covariance, variance = residuals @ of_relatives, residuals**2 @ n_relatives
    if variance <= 0:
        return False
    score = covariance / (np.mean(residuals[is_included] ** 2) * np.sqrt(2 * n_relatives.sum()))
    most = MAX_CASE_CORRELATION if model.is_logistic else MAX_CORRELATION
    is_concordant = covariance > most * variance and score > CONCORDANT_SCORE
    return bool(is_concordant or (covariance < MIN_CORRELATION * variance and score < DISCORDANT_SCORE))


def with_shared_genotypes(kinship: Kinship, model: NullModel) -> NullModel:
    residuals = _residuals(kinship, model)[None]
    # H holds four times the kinship, and genotypes correlate by twice it.
    of_families = (kinship.families.times(residuals) + residuals) / 2
    of_genome = kinship.times(residuals, [None]) / (kinship.mean_diagonal * POLYGENIC_ALLOWANCE)
    factor = max(np.sum(residuals * each) for each in (of_families, of_genome)) / np.sum(residuals**2)
    return replace(model, random_effect=RandomEffect.widened(model.residuals, model.included, float(factor)))


def _residuals(kinship: Kinship, model: NullModel) -> np.ndarray:
    """What the dosages themselves multiply, over the kinship's samples and of length 1."""
    residuals = (model.residuals * model.root_weights)[kinship.matrix.samples]
    return np.asarray(residuals / np.linalg.norm(residuals))
