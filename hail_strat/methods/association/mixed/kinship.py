"""The genomic relationship matrix K, whole or without one chromosome."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hail_strat.genotypes.source import Genotypes
from hail_strat.methods.association.mixed.families import Families
from hail_strat.methods.kinship import RelatedPairs
from hail_strat.methods.standardized import Standardized
from plink_adapter.errors import InputError

#: Up to here V is inverted, for each chromosome and phenotype, in time that grows as the cube.
MAX_EXACT_SAMPLES = 3000


@dataclass(frozen=True)
class Kinship:
    """K = X'X / 2M over the tested samples, with M the variants that are not left out."""

    matrix: Standardized
    segment: np.ndarray
    relatives: RelatedPairs | None

    @classmethod
    def of(
        cls, genotypes: Genotypes, segment: np.ndarray, samples: np.ndarray, relatives: RelatedPairs | None
    ) -> "Kinship":
        """``segment`` numbers each variant's chromosome from 0, and ``samples`` flags all that are tested.

        ``relatives`` are numbered as the samples of ``genotypes``. Takes one pass, to count alleles.
        """
        if genotypes.n_variants:
            matrix = Standardized.of(genotypes, samples)
            if matrix.n_used:
                return cls(matrix, segment, relatives)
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
        if self.relatives is None:
            return Families(())
        place = np.full(self.matrix.genotypes.n_samples, -1)
        place[self.matrix.samples] = np.arange(self.n_samples)
        pairs = place[self.relatives.pairs]
        are_tested = (pairs >= 0).all(axis=1)
        return Families.of(pairs[are_tested], self.relatives.kinship[are_tested], self.n_samples)

    @cached_property
    def has_separate_families(self) -> bool:
        """Whether there are relatives, and most are in `families` rather than in one large pedigree."""
        if self.relatives is None:
            return False
        pairs = self.relatives.pairs[np.isin(self.relatives.pairs, self.matrix.samples).all(axis=1)]
        return 2 * sum(members.size for members, _ in self.families.by_size) > len(np.unique(pairs))

    @cached_property
    def gram(self) -> np.ndarray:
        """The whole K, as float32: only for the exact test."""
        return self.matrix.gram().astype(np.float32)

    def variants_left_out(self, segment: int | None) -> np.ndarray:
        """Flags the variants of a segment; none if K would be left with no others."""
        flags = self.matrix.used & (self.segment == segment) if segment is not None else None
        if flags is None or flags.sum() == self.matrix.n_used:
            return np.zeros(len(self.segment), bool)
        return flags

    def times(self, rows: np.ndarray, left_out: Sequence[int | None]) -> np.ndarray:
        """K times each row of (c, n_samples), each without its own segment, in one pass."""
        weights = {segment: self._weights(segment) for segment in set(left_out)}
        by_column = np.column_stack([weights[segment] for segment in left_out])
        return self.matrix.weighted_gram_times(rows.T, self.segment, by_column).T.astype(
            np.float32, order="C"
        )

    def _weights(self, left_out: int | None) -> np.ndarray:
        """What a variant of each segment counts for."""
        dropped, n_used = self.variants_left_out(left_out), self.matrix.n_used
        weights = np.full(self.segment.max() + 1, n_used / (n_used - dropped.sum()))
        weights[self.segment[dropped]] = 0
        return weights
