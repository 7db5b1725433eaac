"""Tests every variant against every phenotype, in one pass per kind of chromosome."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from hail_strat.data.limits import PHENOTYPES_PER_PASS
from hail_strat.genotypes.blocks import Block, DosageBlock
from hail_strat.genotypes.source import Genotypes
from hail_strat.methods.association.null_model import NullModel, linear_model, logistic_model
from hail_strat.methods.association.statistics import Note, untested, variant_statistics
from hail_strat.methods.association.variants import Dosages, HardCalls

#: The median of chi-square on one degree of freedom.
NULL_MEDIAN = 0.454936423119572
#: Each null model is a few arrays of samples x columns; this bounds those held for one pass.
MAX_MODEL_ENTRIES = 4 << 20


@dataclass(frozen=True)
class Outcome:
    """A phenotype, with NaN for every sample that is not to be tested."""

    values: np.ndarray
    is_logistic: bool


def scan(
    genotypes: Genotypes,
    outcomes: Sequence[Outcome],
    predictors: np.ndarray,
) -> Iterator[tuple[list[int], np.ndarray]]:
    """Yield the numbers of some outcomes with their ``variant_statistics``, until all have been."""
    # Linear phenotypes that miss the same samples share one design.
    groups: dict[object, list[int]] = {}
    for index, outcome in enumerate(outcomes):
        is_absent = np.isnan(outcome.values)
        if is_absent.all() or np.ptp(outcome.values[~is_absent]) == 0:
            note = Note.TOO_FEW_SAMPLES if is_absent.all() else Note.CONSTANT_PHENOTYPE
            yield [index], untested(genotypes.n_variants, 1, note)
        else:
            groups.setdefault(index if outcome.is_logistic else is_absent.tobytes(), []).append(index)
    for batch in _batches(groups.values(), *predictors.shape):
        models = [_null_model([outcomes[index] for index in group], predictors) for group in batch]
        yield [index for group in batch for index in group], _one_pass(genotypes, models)


def _batches(groups: Iterable[list[int]], n_samples: int, n_predictors: int) -> Iterator[list[list[int]]]:
    """The groups of each pass, cut so that its memory does not grow with the number of phenotypes."""
    most_groups = max(1, MAX_MODEL_ENTRIES // (n_samples * (n_predictors + 4)))
    batch: list[list[int]] = []
    for group in groups:
        for start in range(0, len(group), PHENOTYPES_PER_PASS):
            part = group[start : start + PHENOTYPES_PER_PASS]
            if len(batch) == most_groups or sum(map(len, batch)) + len(part) > PHENOTYPES_PER_PASS:
                yield batch
                batch = []
            batch.append(part)
    if batch:
        yield batch


def inflation(chi_square: np.ndarray) -> float:
    """Genomic control's lambda (Devlin and Roeder 1999); NaN when nothing was tested."""
    tested = chi_square[~np.isnan(chi_square)]
    return float(np.median(tested)) / NULL_MEDIAN if len(tested) else float("nan")


def _null_model(outcomes: Sequence[Outcome], predictors: np.ndarray) -> NullModel:
    included = ~np.isnan(outcomes[0].values)
    if outcomes[0].is_logistic:
        return logistic_model(outcomes[0].values, predictors, included)
    return linear_model(np.column_stack([outcome.values for outcome in outcomes]), predictors, included)


def _one_pass(genotypes: Genotypes, models: Sequence[NullModel]) -> np.ndarray:
    def of_calls(block: Block) -> np.ndarray:
        calls = block.calls
        return np.concatenate(
            [
                np.hstack([variant_statistics(HardCalls(calls[tile], m), m) for m in models])
                for tile in calls.tiles()
            ]
        )

    def of_dosages(block: DosageBlock) -> np.ndarray:
        return np.hstack([variant_statistics(Dosages(block.dosages, model), model) for model in models])

    return genotypes.map_dosages(of_dosages) if genotypes.has_dosages else genotypes.map(of_calls)
