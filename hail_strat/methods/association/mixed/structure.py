"""Whether a phenotype follows structure that its predictors leave, and so needs the mixed model.

Polygenicity raises the mean chi-square too, and is no reason to change the test. But it does not make one
half of the genome predict the same thing as the other half, as shared ancestry does (Yengo et al. 2018).
Effects are estimated in one half of the samples and tried in the other, so that nothing predicts itself.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hail_strat.methods.association.basis import orthonormal_basis, residual_of
from hail_strat.methods.association.mixed.design import random_signs
from hail_strat.methods.association.mixed.kinship import Kinship
from hail_strat.methods.association.null_model import NullModel
from hail_strat.support.batches import batches

#: The least excess of the mean chi-square, due to structure, that is worth a mixed model.
MATERIAL_INFLATION = 0.02
#: An excess so large that it needs no test. It takes a strong axis left in the genotypes, and then the test
#: has little power, because it rests on that one axis.
GROSS_INFLATION = 0.2
#: One-sided, at 1e-3 for the excess and 1e-4 for the agreement of the two halves of the genome.
EXCESS_SCORE, AGREEMENT_SCORE = 3.09, 3.72
#: Residuals are clipped at this many standard deviations, so that one wild value does not hide the rest.
CLIP = 4.0
#: Two columns each, which fill the kernels' 16.
PHENOTYPES_PER_PASS = 8


@dataclass(frozen=True)
class Half:
    """Half of a phenotype's samples, at these places among the kinship's, adjusted by themselves."""

    at: np.ndarray
    basis: np.ndarray
    values: np.ndarray


def is_inflated_by_structure(kinship: Kinship, models: Sequence[NullModel], seed: int = 0) -> list[bool]:
    """Takes half a pass for eight phenotypes, and up to one more if any has an excess of chi-square."""
    is_first = random_signs((kinship.n_samples,), seed) > 0
    verdicts: list[bool] = []
    for batch in batches(models, PHENOTYPES_PER_PASS):
        verdicts += _verdicts(kinship, [_halves(model, kinship.matrix.samples, is_first) for model in batch])
    return verdicts


def _halves(model: NullModel, samples: np.ndarray, is_first: np.ndarray) -> list[Half]:
    """None at all if a half has too few samples to adjust."""
    scores = model.residuals * model.root_weights
    spread = np.sqrt(np.mean(scores[model.included] ** 2))
    places = [np.flatnonzero(model.included[samples] & side) for side in (is_first, ~is_first)]
    if spread == 0 or min(map(len, places)) <= model.predictors.shape[1] + 1:
        return []
    halves = []
    for at in places:
        basis = orthonormal_basis(model.predictors[samples[at]])[0]
        values = np.clip(scores[samples[at]] / spread, -CLIP, CLIP)
        halves.append(Half(at, basis, residual_of(values, basis)))
    return halves


def _verdicts(kinship: Kinship, phenotypes: list[list[Half]]) -> list[bool]:
    matrix = kinship.matrix
    columns = np.zeros((kinship.n_samples, len(phenotypes), 2), np.float32)
    for index, halves in enumerate(phenotypes):
        for side, half in enumerate(halves):
            columns[half.at, index, side] = half.values
    effects = matrix.times(columns.reshape(len(columns), -1)).reshape(-1, len(phenotypes), 2)
    crossed = effects[..., 0] * effects[..., 1]
    # The mean chi-square less 1. Half of all the pairs of samples have one in each half.
    excess = 4 * crossed.sum(axis=0) / np.maximum((effects**2).sum(axis=(0, 2)), np.finfo(float).tiny)
    # Correlated variants make this test too lenient, so it only saves the next pass where it can.
    may_be_real = crossed.sum(axis=0) > EXCESS_SCORE * np.linalg.norm(crossed, axis=0)
    suspects = np.flatnonzero((excess > MATERIAL_INFLATION) & may_be_real).tolist()
    verdicts = [False] * len(phenotypes)
    if len(suspects):
        genome_halves = _genome_halves(kinship)
        weights = effects[:, suspects, :, None] * genome_halves[:, None, None, :]
        predictions = matrix.transposed_times(weights.reshape(len(weights), -1))
        for index, predicted in zip(suspects, np.split(predictions, len(suspects), axis=1), strict=True):
            verdicts[index] = _is_structure(phenotypes[index], predicted, excess[index])
    return verdicts


def _genome_halves(kinship: Kinship) -> np.ndarray:
    """(n_variants, 2) flags. One chromosome is cut in two, and the LD across that one cut is negligible."""
    order = np.argsort(kinship.segment, kind="stable")
    is_early = np.empty(len(order), bool)
    is_early[order] = np.cumsum(kinship.matrix.used[order]) <= kinship.matrix.n_used / 2
    return np.column_stack([is_early, ~is_early])


def _is_structure(halves: list[Half], predictions: np.ndarray, excess: float) -> bool:
    """``predictions`` has, for the effects from each half of the samples, both halves of the genome."""
    first, second = halves
    early, late = np.vstack(
        [
            residual_of(predictions[first.at, 2:], first.basis),
            residual_of(predictions[second.at, :2], second.basis),
        ]
    ).T
    accuracy, agreement = (early + late) * np.concatenate([first.values, second.values]), early * late
    shared = 4 * agreement.sum() / ((early + late) @ (early + late))
    # Sums are scaled by their own terms, which allows for unequal variances. Each pair of samples is in
    # ``accuracy`` twice, which doubles its variance.
    is_significant = accuracy.sum() > EXCESS_SCORE * np.sqrt(2) * np.linalg.norm(accuracy)
    return bool(
        agreement.sum() > AGREEMENT_SCORE * np.linalg.norm(agreement)
        and excess * shared > (MATERIAL_INFLATION if is_significant else GROSS_INFLATION)
    )
