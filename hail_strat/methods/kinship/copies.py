"""Duplicates among imputed samples. Uncertain calls are drawn for each sample, so those of copies differ."""

from dataclasses import replace

import numpy as np

from hail_strat.genotypes.blocks import BlockRecipe
from hail_strat.genotypes.source import Genotypes
from hail_strat.methods.kinship.king import RelatedPairs

#: Enough variants to tell a copy from a sib.
DOSAGE_VARIANTS = 2048
#: The calls of copies have at least the kinship of first-degree relatives, and their dosages nearly 1/2.
FIRST_DEGREE, SAME_DOSAGES = 0.177, 0.475
PAIRS_AT_ONCE = 1024


def with_copies(measured: RelatedPairs, imputed: Genotypes) -> RelatedPairs:
    """Pairs with the same dosages at these common variants get the kinship of their dosages."""
    close = np.flatnonzero(measured.kinship > FIRST_DEGREE)
    if not len(close):
        return measured
    of_dosages = dosage_kinship(imputed, measured.pairs[close])
    kinship = measured.kinship.copy()
    kinship[close] = np.where(of_dosages > SAME_DOSAGES, of_dosages, kinship[close])
    return replace(measured, kinship=kinship)


def dosage_kinship(imputed: Genotypes, pairs: np.ndarray) -> np.ndarray:
    """Half the correlation of each pair's dosages, about the cohort's means."""
    batches = np.array_split(pairs, -(-len(pairs) // PAIRS_AT_ONCE))

    def task(recipe: BlockRecipe) -> np.ndarray:
        block = recipe.read_dosages()
        n_called = np.maximum((~np.isnan(block.dosages)).sum(axis=1, keepdims=True), 1)
        mean = np.nansum(block.dosages, axis=1, keepdims=True) / n_called
        sums = []
        for batch in batches:
            first, second = (block.dosages[:, side] - mean for side in batch.T)
            sums.append([np.nansum(first * second, axis=0), np.nansum(first**2 + second**2, axis=0)])
        return np.concatenate(sums, axis=1)

    spans = imputed.dosage_spans
    per_variant = -(-16 * len(pairs) // (spans[0].stop - spans[0].start))
    products, squares = sum(imputed.stream(task, spans, per_variant), np.zeros((2, len(pairs))))
    return np.asarray(products / np.maximum(squares, 1e-9))
