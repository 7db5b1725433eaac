"""Genotypes that were read in order, in temporary files without a name, which go with the process."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from hail_strat.genotypes.source import rows_of
from hail_strat.kernels.calls import Calls
from hail_strat.kernels.dosages import as_dosages, draw_calls, pack_counts
from plink_adapter.spool import Spool
from plink_adapter.zstandard import zstd

#: Dosages are stored in pieces of this many, each of which is read whole.
_PIECE_GENOTYPES = 1 << 17
#: The dosages of rare variants are mostly zeros, which the quickest level removes. Others gain too little.
_ZSTD_LEVEL, _MAX_NONZERO_SHARE = -5, 0.25


class Packed(NamedTuple):
    """Consecutive variants' calls in .bed coding; and pieces of their dosages, as rows and content.

    A piece without content has the dosages of its calls.
    """

    calls: np.ndarray
    dosages: list[tuple[int, bytes | memoryview]]


def packed_counts(counts: np.ndarray) -> Packed:
    return Packed(pack_counts(counts), [(len(counts), b"")])


def packed_dosages(steps: np.ndarray) -> Packed:
    length = max(1, _PIECE_GENOTYPES // steps.shape[1])
    pieces = (steps[start : start + length] for start in range(0, len(steps), length))
    return Packed(draw_calls(steps).packed, [(len(piece), _content(piece)) for piece in pieces])


def _content(steps: np.ndarray) -> bytes | memoryview:
    """Compressed, if it is shorter than the array."""
    if np.count_nonzero(steps) < _MAX_NONZERO_SHARE * steps.size:
        compressed: bytes = zstd.compress(steps.data, _ZSTD_LEVEL)
        if len(compressed) < steps.nbytes:
            return compressed
    return steps.data.cast("B")


class Store:
    """The genotypes of some variants. Nothing is appended once they have been read."""

    def __init__(self) -> None:
        #: Stored or not.
        self.n_variants = 0
        self._call_file, self._dosage_file = Spool(in_memory=False), Spool(in_memory=False)
        self._row_bytes = 0
        self._is_stored: list[np.ndarray] = []
        self._piece_sizes = [np.zeros((1, 2), np.int64)]

    def append(self, is_stored: np.ndarray, packed: Packed) -> None:
        """The next variants, of which ``packed`` holds those that are flagged."""
        self.n_variants, self._row_bytes = self.n_variants + len(is_stored), packed.calls.shape[1]
        self._is_stored.append(is_stored)
        sizes = [(n_rows, len(content)) for n_rows, content in packed.dosages]
        self._piece_sizes.append(np.array(sizes, np.int64).reshape(-1, 2))
        self._call_file.append(packed.calls.ravel().data)
        for _, content in packed.dosages:
            if content:
                self._dosage_file.append(content)

    def find(self, variants: np.ndarray) -> np.ndarray | None:
        """The rows that hold these variants, unless some are absent."""
        if self._stored is None:
            return variants
        rows = np.searchsorted(self._stored, variants.astype(np.int32))
        is_found = rows.max(initial=-1) < len(self._stored) and np.array_equal(self._stored[rows], variants)
        return rows if is_found else None

    @cached_property
    def calls(self) -> np.ndarray:
        return self._call_file.mapped().reshape(-1, self._row_bytes)

    def dosages(self, rows: np.ndarray, n_samples: int) -> np.ndarray:
        dosages = np.empty((len(rows), n_samples), np.float32)
        first_rows, offsets = self._piece_starts
        piece_of = np.searchsorted(first_rows, rows, side="right") - 1
        for piece in np.unique(piece_of).tolist():
            start, end = offsets[piece : piece + 2].tolist()
            among = np.flatnonzero(piece_of == piece)
            if start == end:
                dosages[among] = Calls(self.calls, rows[among], n_samples).dosages()
            else:
                content = self._dosage_file.read(start, end - start)
                is_compressed = len(content) < 2 * n_samples * (first_rows[piece + 1] - first_rows[piece])
                steps = np.frombuffer(zstd.decompress(content) if is_compressed else content, np.uint16)
                dosages[among] = as_dosages(steps.reshape(-1, n_samples)[rows[among] - first_rows[piece]])
        return dosages

    @cached_property
    def _stored(self) -> np.ndarray | None:
        """The variants that are stored; None for all."""
        flags = np.concatenate(self._is_stored)
        return None if flags.all() else rows_of(flags)

    @cached_property
    def _piece_starts(self) -> np.ndarray:
        """The first row of each piece of dosages, and its offset in their file."""
        return np.concatenate(self._piece_sizes).cumsum(axis=0).T.copy()
