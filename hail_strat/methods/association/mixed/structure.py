"""Whether a phenotype follows structure that its predictors leave, and so needs the mixed model.

Polygenicity raises the mean chi-square too, and is no reason to change the test. But it does not make the
`halves` of the genome agree.
"""

from collections.abc import Sequence

import numpy as np

from hail_strat.methods.association.mixed.halves import (
    Halves,
    effects_on,
    genome_halves,
    predictions_of,
    standard_scores,
)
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
#: Two columns each, which fill the kernels' 16.
PHENOTYPES_PER_PASS = 8


def is_inflated_by_structure(kinship: Kinship, models: Sequence[NullModel], seed: int = 0) -> list[bool]:
    """Takes half a pass for eight phenotypes, and up to one more if any has an excess of chi-square."""
    verdicts = [False] * len(models)
    for batch in batches(range(len(models)), PHENOTYPES_PER_PASS):
        if split := {index: own for index in batch if (own := Halves.of(kinship, models[index], seed))}:
            values = [own.adjusted(standard_scores(models[index])) for index, own in split.items()]
            for index, verdict in zip(split, _verdicts(kinship, list(split.values()), values), strict=True):
                verdicts[index] = verdict
    return verdicts


def _verdicts(kinship: Kinship, phenotypes: list[Halves], values: list[np.ndarray]) -> list[bool]:
    effects = effects_on(kinship, phenotypes, values)
    crossed = effects[..., 0] * effects[..., 1]
    # The mean chi-square less 1. Half of all the pairs of samples have one in each half.
    excess = 4 * crossed.sum(axis=0) / np.maximum((effects**2).sum(axis=(0, 2)), np.finfo(float).tiny)
    # Correlated variants make this test too lenient, so it only saves the next pass where it can.
    may_be_real = crossed.sum(axis=0) > EXCESS_SCORE * np.linalg.norm(crossed, axis=0)
    suspects = np.flatnonzero((excess > MATERIAL_INFLATION) & may_be_real).tolist()
    verdicts = [False] * len(phenotypes)
    if len(suspects):
        parts = genome_halves(kinship.segment, kinship.matrix.used)
        weights = effects[:, suspects, None, :] * parts[:, None, :, None]
        predictions = predictions_of(kinship, [phenotypes[index] for index in suspects], weights)
        for index, predicted in zip(suspects, predictions, strict=True):
            verdicts[index] = _is_structure(values[index], predicted, excess[index])
    return verdicts


def _is_structure(values: np.ndarray, predictions: np.ndarray, excess: float) -> bool:
    """``predictions`` has a column for each half of the genome."""
    early, late = predictions.T
    accuracy, agreement = (early + late) * values, early * late
    shared = 4 * agreement.sum() / ((early + late) @ (early + late))
    # Sums are scaled by their own terms, which allows for unequal variances. Each pair of samples is in
    # ``accuracy`` twice, which doubles its variance.
    is_significant = accuracy.sum() > EXCESS_SCORE * np.sqrt(2) * np.linalg.norm(accuracy)
    return bool(
        agreement.sum() > AGREEMENT_SCORE * np.linalg.norm(agreement)
        and excess * shared > (MATERIAL_INFLATION if is_significant else GROSS_INFLATION)
    )
