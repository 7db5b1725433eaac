"""The one pass of the screening that reads the rare variants: call rates, and which variants are common."""

from dataclasses import replace
from functools import partial

import numpy as np

from hail_strat.genotypes.blocks import BlockRecipe
from hail_strat.genotypes.counts import count_span, counting_spans
from hail_strat.genotypes.source import Genotypes
from hail_strat.kernels.calls import Counts, SampleMask
from hail_strat.methods.standardized import count_calls
from hail_strat.methods.variant_filters import ROUNDING
from plink_adapter.frozen import frozen

#: This share of the samples can be set aside before the rare variants must be read again.
MAX_LOSS = 0.25


@frozen
class ScreeningCounts:
    """Of ``genotypes``, with alleles counted in some of their samples.

    Attributes
    ----------
    call_rate : (n_samples,) array
        Every sample's, over all the variants.
    places
        Of the variants that reach ``min_maf``, or might after a loss of samples. They have these ``counts``.
    n_monomorphic
        Among the other variants.
    """

    genotypes: Genotypes
    min_maf: float
    call_rate: np.ndarray
    places: np.ndarray
    counts: Counts
    n_monomorphic: int

    @classmethod
    def of(cls, genotypes: Genotypes, samples: np.ndarray, min_maf: float) -> "ScreeningCounts":
        mask = SampleMask.of(samples)
        task = partial(_count, mask, genotypes.n_samples, min_maf)
        n_missing, found = genotypes.sum_and_list(task, counting_spans(genotypes, mask))
        places, tables, n_monomorphic = zip(*found, strict=True)
        return cls(
            genotypes,
            min_maf,
            1 - n_missing / genotypes.n_variants,
            np.concatenate(places),
            Counts(np.concatenate(tables), mask.n_included),
            sum(n_monomorphic),
        )

    def among(self, samples: np.ndarray) -> "ScreeningCounts":
        """With alleles counted in these of its samples. The rare variants are not counted again."""
        n_left = int(samples.sum())
        if n_left < (1 - MAX_LOSS) * self.counts.n_samples:
            return ScreeningCounts.of(self.genotypes, samples, self.min_maf)
        if n_left == self.counts.n_samples or not len(self.places):
            return self
        counts = count_calls(self.genotypes.select(variants=self.places), samples)
        return replace(self, counts=counts)


def _count(
    mask: SampleMask, n_samples: int, min_maf: float, recipe: BlockRecipe
) -> tuple[np.ndarray, tuple[np.ndarray, np.ndarray, int]]:
    table, n_missing = count_span(recipe, mask, n_samples)
    counts = Counts(table, mask.n_included)
    n_minor = 2 * counts.n_called * counts.maf
    # At most, all who leave are called and lack the minor allele.
    n_alleles = 2 * (counts.n_called - MAX_LOSS * counts.n_samples)
    places = np.flatnonzero((n_minor > 0) & (n_minor >= (min_maf - ROUNDING) * n_alleles)).astype(np.int32)
    return n_missing, (recipe.variants.start + places, table[places], int((n_minor == 0).sum()))
