"""Hudson's FST of each pair of groups, as a ratio of sums over variants (Bhatia et al. 2013)."""

import numpy as np

from hail_strat.genotypes.blocks import BlockRecipe
from hail_strat.genotypes.source import Genotypes
from hail_strat.kernels.calls import Calls, Counts, SampleMask


def hudson_fst(genotypes: Genotypes, groups: np.ndarray, blocks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """FST and its block-jackknife standard error, each (n_groups, n_groups); NaN where there is none.

    Parameters
    ----------
    groups : (n_samples,) int array
        From 0; -1 leaves a sample out.
    blocks : (n_variants,) int array
        From 0: the stretch of the genome that each variant is left out with.
    """
    masks = [SampleMask.of(groups == group) for group in range(groups.max() + 1)]

    def task(recipe: BlockRecipe) -> list[tuple[int, np.ndarray]]:
        calls, own = recipe.read().calls, blocks[recipe.variants]
        return [
            (block, _sums(calls[np.flatnonzero(own == block)], masks)) for block in np.unique(own).tolist()
        ]

    sums = np.zeros((int(blocks.max()) + 1, 3, len(masks), len(masks)))
    for parts in genotypes.stream(task, genotypes.spans, sums.nbytes // genotypes.spans[0].stop):
        for block, part in parts:
            sums[block] += part
    with np.errstate(divide="ignore", invalid="ignore"):
        return _jackknife(*sums.swapaxes(0, 1))


def _sums(calls: Calls, masks: list[SampleMask]) -> np.ndarray:
    """For each pair of groups: the numerator, the denominator, and the variants at which both have a call."""
    counts = [Counts(calls.count(mask), mask.n_included) for mask in masks]
    n_alleles, p = (
        2.0 * np.array([each.n_called for each in counts]),
        np.array([each.mean for each in counts]) / 2,
    )
    is_called = (n_alleles > 0).astype(float)
    # The chances that two alleles differ, between two groups and within one.
    between = p @ (is_called - p).T
    within = (p * (1 - p) * n_alleles / np.maximum(n_alleles - 1, 1)) @ is_called.T
    return np.array([between + between.T - within - within.T, between + between.T, is_called @ is_called.T])


def _jackknife(
    numerators: np.ndarray, denominators: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Blocks, on the first axis, are weighted by their sizes (Busing et al. 1999)."""
    numerator, denominator, is_used = numerators.sum(axis=0), denominators.sum(axis=0), sizes > 0
    whole, shares = numerator / denominator, sizes / sizes.sum(axis=0)
    shifts = whole - (numerator - numerators) / (denominator - denominators)
    bias = ((1 - shares) * shifts).sum(axis=0, where=is_used)
    squares = ((1 / shares - 1) * shifts - bias) ** 2 / (1 / shares - 1)
    return whole, np.sqrt(squares.sum(axis=0, where=is_used) / is_used.sum(axis=0))
