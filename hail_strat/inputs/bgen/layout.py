"""Where things are in a BGEN file. Apart from its index, since Spark's workers need not have Polars."""

import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plink_adapter.frozen import frozen

#: The offset of the first variant less four, the header's length, the variants, the samples, "bgen".
HEADER = struct.Struct("<IIII4s")
#: Of the header's flags. BGEN 1.2 and 1.3 both have layout 2.
LAYOUT_2 = 2 << 2
#: How a variant's genotypes begin: samples, alleles, and the least and greatest ploidy.
BLOCK = struct.Struct("<IHBB")
CHUNK_VARIANTS = 1 << 15


@frozen
class Places:
    """Where each variant's genotypes begin, in two to four bytes a variant.

    ``gaps`` lead from each to the next, or to the end of the file, and ``firsts`` has one offset a chunk.
    """

    firsts: NDArray[np.int64]
    gaps: NDArray[Any]

    def ranges(self, rows: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The starts and ends of bytes that begin with the genotypes of these ascending rows."""
        ends, chunks = np.empty(len(rows), np.int64), rows // CHUNK_VARIANTS
        for chunk in np.unique(chunks).tolist():
            first, is_inside = chunk * CHUNK_VARIANTS, chunks == chunk
            reach = np.cumsum(self.gaps[first : first + CHUNK_VARIANTS], dtype=np.int64)
            ends[is_inside] = self.firsts[chunk] + reach[rows[is_inside] - first]
        return ends - self.gaps[rows].astype(np.int64), ends
