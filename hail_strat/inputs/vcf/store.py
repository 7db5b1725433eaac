"""Genotypes that were read in order, in temporary files without a name, which go with the process."""

import tempfile
import weakref
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hail_strat.genotypes.source import rows_of
from hail_strat.kernels.calls import Calls
from hail_strat.kernels.loops.vcf_codes import NO_DOSAGE
from plink_adapter import bed, packing, storage
from plink_adapter.spool import Spool
from plink_adapter.zstandard import zstd

#: Genotypes that NumPy takes at a time, to stay in the cache. Dosages are compressed in such pieces.
_PIECE_GENOTYPES = 1 << 17
#: The dosages of rare variants are mostly zeros, which the quickest level removes. Others gain too little.
_ZSTD_LEVEL, _MAX_NONZERO_SHARE = -5, 0.25


class Packed(NamedTuple):
    """Consecutive variants' calls in .bed coding; and pieces of their dosages, as rows and content.

    A piece without content has the dosages of its calls.
    """

    calls: np.ndarray
    dosages: list[tuple[int, bytes]]


def pack_counts(counts: np.ndarray) -> Packed:
    return Packed(bed.pack(counts), [(len(counts), b"")])


def pack_steps(steps: np.ndarray) -> Packed:
    n_variants, n_samples = steps.shape
    packed = Packed(np.empty((n_variants, bed.row_bytes(n_samples)), np.uint8), [])
    length = max(1, _PIECE_GENOTYPES // n_samples)
    for start in range(0, n_variants, length):
        piece = steps[start : start + length]
        packed.calls[start : start + length] = packing.pack_dosages(_as_dosages(piece))
        packed.dosages.append((len(piece), _content(piece)))
    return packed


def _content(steps: np.ndarray) -> bytes:
    """Compressed, if it is shorter than the array."""
    if np.count_nonzero(steps) < _MAX_NONZERO_SHARE * steps.size:
        compressed: bytes = zstd.compress(steps.data, _ZSTD_LEVEL)
        if len(compressed) < steps.nbytes:
            return compressed
    return steps.tobytes()


def _as_dosages(steps: np.ndarray) -> np.ndarray:
    dosages = np.multiply(steps, np.float32(1 / packing.STEPS), dtype=np.float32)
    if steps.max(initial=0) == NO_DOSAGE:
        dosages[steps == NO_DOSAGE] = np.nan
    return dosages


class Store:
    """The genotypes of some variants. Nothing is appended once they have been read."""

    def __init__(self) -> None:
        #: Stored or not.
        self.n_variants = 0
        with storage.explained_temporary():
            self._call_file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._call_file.close)
        self._dosage_file, self._row_bytes = Spool(in_memory=False), 0
        self._is_stored: list[np.ndarray] = []
        self._piece_sizes = [np.zeros((1, 2), np.int64)]

    def append(self, is_stored: np.ndarray, packed: Packed) -> None:
        """The next variants, of which ``packed`` holds those that are flagged."""
        self.n_variants, self._row_bytes = self.n_variants + len(is_stored), packed.calls.shape[1]
        self._is_stored.append(is_stored)
        sizes = [(n_rows, len(content)) for n_rows, content in packed.dosages]
        self._piece_sizes.append(np.array(sizes, np.int64).reshape(-1, 2))
        self._dosage_file.write(self._dosage_file.size, b"".join(content for _, content in packed.dosages))
        with storage.explained_temporary():
            self._call_file.write(packed.calls.ravel().data)
            self._call_file.flush()

    def find(self, variants: np.ndarray) -> np.ndarray | None:
        """The rows that hold these variants, unless some are absent."""
        if self._stored is None:
            return variants
        rows = np.searchsorted(self._stored, variants.astype(np.int32))
        is_found = rows.max(initial=-1) < len(self._stored) and np.array_equal(self._stored[rows], variants)
        return rows if is_found else None

    @cached_property
    def calls(self) -> np.ndarray:
        return np.asarray(np.memmap(self._call_file, np.uint8, "r")).reshape(-1, self._row_bytes)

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
                dosages[among] = _as_dosages(steps.reshape(-1, n_samples)[rows[among] - first_rows[piece]])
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
