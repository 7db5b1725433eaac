"""Variants in genome order, for the steps that need a map."""

import numpy as np

from plink_adapter.frozen import frozen

#: Contigs lie this far apart on one line, so that no window spans two.
CONTIG_STRIDE = 1 << 40


@frozen
class GenomeMap:
    """``contig`` is a number, and -1 where the variant's place is unknown."""

    contig: np.ndarray
    position: np.ndarray

    def __getitem__(self, variants: np.ndarray) -> "GenomeMap":
        return GenomeMap(self.contig[variants], self.position[variants])

    @property
    def is_placed(self) -> np.ndarray:
        placed: np.ndarray = (self.contig >= 0) & (self.position > 0)
        return placed

    @property
    def coordinate(self) -> np.ndarray:
        line: np.ndarray = self.contig.astype(np.int64) * CONTIG_STRIDE + self.position
        return line

    def in_order(self, flags: np.ndarray) -> np.ndarray:
        """Indices of the flagged variants that have a place, in genome order."""
        variants = np.flatnonzero(flags & self.is_placed)
        return variants[np.argsort(self.coordinate[variants], kind="stable")]

    def count_gaps(self) -> np.ndarray:
        """How many pairs of variants are neighbours on a contig, and how many of those are within 1 bp."""
        gaps = np.diff(np.sort(self.coordinate[self.is_placed]))
        return np.array([np.count_nonzero(gaps < CONTIG_STRIDE // 2), np.count_nonzero(gaps <= 1)])


def is_dummy_map(gap_counts: np.ndarray) -> bool:
    """Whether the positions only number the variants (1, 2, 3 and so on), from `GenomeMap.count_gaps`."""
    return bool(10 * gap_counts[1] > 9 * gap_counts[0])
