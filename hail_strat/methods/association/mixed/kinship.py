"""The genomic relationship matrix K, whole or without one chromosome."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from hail_strat.genotypes.engine import Engine
from hail_strat.genotypes.source import Genotypes
from hail_strat.methods.association.mixed.families import Families
from hail_strat.methods.association.random_effect import Relatives
from hail_strat.methods.kinship import RelatedPairs
from hail_strat.methods.standardized import Standardized
from plink_adapter.errors import InputError
from plink_adapter.frozen import frozen

#: Up to here V is inverted, for each chromosome and phenotype, in time that grows as the cube.
MAX_EXACT_SAMPLES = 3000


@frozen
class Kinship:
    """K = X'X / 2M over the tested samples, with M the variants that are not left out."""

    matrix: Standardized
    segment: np.ndarray
    #: Those of whom both are tested, numbered as the rows of K.
    relatives: RelatedPairs
    #: This machine's, for the work between passes.
    threads: Engine

    @classmethod
    def of(
        cls,
        genotypes: Genotypes,
        segment: np.ndarray,
        samples: np.ndarray,
        relatives: RelatedPairs | None,
        threads: Engine,
    ) -> "Kinship":
        """``segment`` numbers each variant's chromosome from 0, and ``samples`` flags all that are tested.

        ``relatives`` are numbered as the samples of ``genotypes``. Takes one pass, to count alleles.
        """
        if genotypes.n_variants:
            matrix = Standardized.of(genotypes, samples)
            if matrix.n_used:
                return cls(matrix, segment, _among(samples, relatives), threads)
        raise InputError(
            "the mixed model needs autosomal variants that vary among the tested samples, and there are "
            "none. Relax the variant filters, or pass --no-mixed."
        )

    @property
    def n_samples(self) -> int:
        return self.matrix.n_samples

    @property
    def is_exact(self) -> bool:
        return self.n_samples <= MAX_EXACT_SAMPLES

    @property
    def mean_diagonal(self) -> float:
        """1 without inbreeding, and 2 in inbred lines."""
        return self.matrix.gram_trace / self.n_samples

    @cached_property
    def families(self) -> Families:
        return Families.of(self.relatives.pairs, self.relatives.kinship, self.n_samples)

    @cached_property
    def has_separate_families(self) -> bool:
        """Whether there are relatives, and most are in `families` rather than in one large pedigree."""
        n_related = int(np.count_nonzero(np.bincount(self.relatives.pairs.ravel())))
        return 2 * len(self.families.members) > n_related

    @cached_property
    def relatives_in_families(self) -> Relatives | None:
        """The pairs that calibrate partly typed variants. In a colony, close pairs are too small a part."""
        kept = self.relatives[np.isin(self.relatives.pairs[:, 0], self.families.members)]
        return Relatives(self.matrix.samples[kept.pairs], 2 * kept.kinship) if len(kept.pairs) else None

    @cached_property
    def gram(self) -> np.ndarray:
        """The whole K, as float32: only for the exact test."""
        return self.matrix.gram().astype(np.float32)

    def variants_left_out(self, segment: int | None) -> np.ndarray:
        """Flags the variants of a segment; none if K would be left with no others."""
        return np.asarray(self.matrix.used & (self._weights(segment) == 0)[self.segment])

    def times(self, rows: np.ndarray, left_out: Sequence[int | None]) -> np.ndarray:
        """K times each row of (c, n_samples), each without its own segment, in one pass."""
        by_column = np.column_stack([self._weights(segment) for segment in left_out])
        return self.matrix.weighted_gram_times(rows.T, self.segment, by_column).T

    @cached_property
    def _segment_sizes(self) -> np.ndarray:
        return np.bincount(self.segment, self.matrix.used)

    def _weights(self, left_out: int | None) -> np.ndarray:
        """What a variant of each segment counts for."""
        sizes = self._segment_sizes
        is_kept = np.arange(len(sizes)) != left_out
        n_kept = sizes[is_kept].sum()
        return is_kept * (sizes.sum() / n_kept) if n_kept else np.ones(len(sizes))


def _among(samples: np.ndarray, relatives: RelatedPairs | None) -> RelatedPairs:
    """The pairs of flagged ``samples``, numbered among those."""
    if relatives is None:
        return RelatedPairs.of(np.empty((0, 2), np.int64), np.empty((0, 5)))
    kept = relatives[samples[relatives.pairs].all(axis=1)]
    return replace(kept, pairs=(np.cumsum(samples) - 1)[kept.pairs])
