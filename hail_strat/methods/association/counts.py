"""What a reader needs to judge a variant's test: its minor alleles, and how well it is imputed."""

import numpy as np

from hail_strat.kernels.calls import Calls, Tile
from hail_strat.methods.association.design import Design
from hail_strat.methods.association.variants import CenteredVariants
from hail_strat.methods.quality import Group, imputation_r2, minor_alleles


def minor_allele_counts(tile: Tile, variants: CenteredVariants, design: Design) -> np.ndarray:
    haploid, none = design.models[0].haploid, np.zeros(len(tile))
    of_haploids = (none, none) if haploid is None else Group(tile, haploid & design.included).alleles
    counts, _ = minor_alleles((variants.n_called * variants.mean, 2.0 * variants.n_called), of_haploids)
    return counts.round(2)


def dosage_r2(tile: Tile, variants: CenteredVariants, design: Design) -> np.ndarray:
    """NaN for hard calls, and where some samples are haploid."""
    if isinstance(tile, Calls) or design.models[0].haploid is not None:
        return np.full(len(tile), np.nan)
    return imputation_r2(variants.mean, variants.sum_of_squares / np.maximum(variants.n_called, 1))
