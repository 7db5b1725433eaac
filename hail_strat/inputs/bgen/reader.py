"""Random access to the genotypes of a BGEN file, by byte range. Inflating them releases the GIL."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import field, replace
from typing import Any

import cramjam
import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

from hail_strat.inputs.bgen.layout import BLOCK, Places
from hail_strat.kernels.bgen import usual_dosages
from hail_strat.kernels.dosages import as_dosages, draw_calls
from plink_adapter import bed, storage
from plink_adapter.errors import InputError
from plink_adapter.frozen import frozen
from plink_adapter.packing import NO_DOSAGE
from plink_adapter.pools import in_order
from plink_adapter.spool import map_temporary
from plink_adapter.versions import FileVersion
from plink_adapter.zstandard import zstd

_INFLATERS = {"zlib": isal_zlib.decompressobj, "zstd": zstd.ZstdDecompressor}
_FAILURES: Any = (isal_zlib.error, zstd.ZstdError)
#: Genotypes that are decoded at a time, to stay in the cache; and such batches that are fetched at a time.
_BATCH_GENOTYPES, _BATCHES_PER_FETCH = 1 << 19, 16

Rows = NDArray[np.int64]


class _Fractions(Exception):
    """A file has turned out to hold more than hard calls."""


@frozen
class BgenReader:
    """A `CallReader`. A haploid genotype counts twice, and a multi-allelic variant is missing throughout.

    ``calls`` is a temporary copy of all the packed calls, which a pickle leaves behind.
    """

    version: FileVersion
    n_samples: int
    n_variants: int
    compression: str
    places: Places = field(repr=False)
    ref_first: bool
    has_dosages: bool = True
    calls: NDArray[np.uint8] | None = field(default=None, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "calls": None}

    @property
    def is_mapped(self) -> bool:
        return self.calls is not None

    def check_unchanged(self) -> None:
        self.version.check()

    def read(self, rows: Rows) -> tuple[NDArray[np.uint8], Rows]:
        if self.calls is not None:
            return self.calls, rows
        wanted, index = np.unique(rows, return_inverse=True)
        packed = np.empty((len(wanted), bed.row_bytes(self.n_samples)), np.uint8)
        for part, steps in self._batches(wanted):
            packed[part] = draw_calls(steps).packed
        return packed, index

    def read_dosages(self, rows: Rows) -> NDArray[np.float32]:
        wanted, index = np.unique(rows, return_inverse=True)
        result = np.empty((len(wanted), self.n_samples), np.float32)
        for part, steps in self._batches(wanted):
            as_dosages(steps, result[part])
        return result if np.array_equal(wanted, rows) else result[index]

    def with_hard_calls_copied(self, n_threads: int) -> "BgenReader":
        """Only decoding tells whether there are dosages. It stops at the first, or else its work is kept."""

        def pack(first: int) -> NDArray[np.uint8]:
            pieces = []
            for _, steps in self._batches(np.arange(first, min(first + length, self.n_variants))):
                if (calls := draw_calls(steps)).has_fractions:
                    raise _Fractions
                pieces.append(calls.packed)
            return np.concatenate(pieces)

        length = self._batch_length * _BATCHES_PER_FETCH
        with ThreadPoolExecutor(n_threads) as pool:
            pieces = in_order(pack, range(0, self.n_variants, length), pool, 2 * n_threads)
            try:
                calls = map_temporary(pieces)
            except _Fractions:
                return self
        return replace(self, has_dosages=False, calls=calls.reshape(self.n_variants, -1))

    @property
    def _batch_length(self) -> int:
        return max(1, _BATCH_GENOTYPES // self.n_samples)

    @property
    def _max_block_bytes(self) -> int:
        """What a biallelic variant can take, at 32 bits."""
        return 16 + 9 * self.n_samples

    def _batches(self, wanted: Rows) -> Iterator[tuple[slice, NDArray[np.uint16]]]:
        """A1 dosages of the ascending rows in a .pgen's steps, a few at a time."""
        self.version.check_quickly()
        length = self._batch_length
        for start in range(0, len(wanted), length * _BATCHES_PER_FETCH):
            stored = self._fetch(wanted[start : start + length * _BATCHES_PER_FETCH])
            for first in range(0, len(stored), length):
                part = slice(start + first, start + first + length)
                yield part, self._decode(wanted[part].tolist(), stored[first : first + length])

    def _fetch(self, rows: Rows) -> list[memoryview]:
        """Each variant's genotypes as the file holds them, without the length that comes first."""
        starts, ends = self.places.ranges(rows)
        content = bed.read_records(self.version.location, starts, ends)
        firsts = np.cumsum(ends - starts) - (ends - starts) + 4
        lasts = firsts + content[firsts[:, None] + np.arange(-4, 0)].view("<u4").ravel()
        return [*map(content.data.__getitem__, map(slice, firsts.tolist(), lasts.tolist()))]

    def _decode(self, rows: list[int], stored: list[memoryview]) -> NDArray[np.uint16]:
        if (steps := self._if_usual(self._inflate_together(stored))) is not None:
            return steps
        inflated = ((row, self._inflate(row, each)) for row, each in zip(rows, stored, strict=True))
        blocks = {row: block for row, block in inflated if block is not None}
        if len(blocks) == len(rows):
            return self._decode_biallelic(blocks)
        steps = np.full((len(rows), self.n_samples), NO_DOSAGE, np.uint16)
        if blocks:
            steps[np.isin(rows, list(blocks))] = self._decode_biallelic(blocks)
        return steps

    def _decode_biallelic(self, blocks: dict[int, bytes]) -> NDArray[np.uint16]:
        if (steps := self._if_usual(_stacked(list(blocks.values())))) is not None:
            return steps
        from hail_strat.inputs.bgen.library import library_dosages

        return library_dosages(blocks, self.n_samples, self.ref_first, self._damaged)

    def _if_usual(self, blocks: NDArray[np.uint8] | None) -> NDArray[np.uint16] | None:
        return None if blocks is None else usual_dosages(blocks, self.n_samples, self.ref_first)

    def _inflate_together(self, stored: list[memoryview]) -> NDArray[np.uint8] | None:
        """Zstandard's frames in one call, since threads that inflate short ones singly wait for the GIL.

        None for other files, and unless all the blocks have the length that the first states.
        """
        stated, length = stored[0][:4], int.from_bytes(stored[0][:4], "little")
        if (
            self.compression != "zstd"
            or length > self._max_block_bytes
            or any(each[:4] != stated for each in stored)
        ):
            return None
        blocks = np.empty((len(stored), length), np.uint8)
        try:
            n_bytes = cramjam.zstd.decompress_into(
                b"".join([each[4:] for each in stored]), blocks.ravel().data
            )
        except cramjam.DecompressionError:
            return None
        return blocks if n_bytes == blocks.size else None

    def _inflate(self, row: int, content: memoryview) -> bytes | None:
        """A variant's probabilities as an uncompressed file holds them; None unless it is biallelic."""
        if self.compression == "none":
            block, is_whole = bytes(content), True
        else:
            inflater = _INFLATERS[self.compression]()
            try:
                block = inflater.decompress(content[4:], self._max_block_bytes)
            except _FAILURES as error:
                raise self._damaged(row, str(error)) from None
            is_whole = inflater.eof and len(block) == int.from_bytes(content[:4], "little")
        n_samples, n_alleles, _, max_ploidy = BLOCK.unpack_from(block.ljust(BLOCK.size))
        if n_samples != self.n_samples:
            raise self._damaged(row, f"it counts {n_samples:,} samples, and the header {self.n_samples:,}")
        if n_alleles != 2:
            return None
        if max_ploidy > 2:
            raise InputError(
                f"{storage.redact(self.version.location)}, variant {row + 1:,}: the ploidy is {max_ploidy}. "
                "Give haploid or diploid genotypes."
            )
        if not is_whole:
            raise self._damaged(row, "its genotypes do not have the stated length")
        return block

    def _damaged(self, row: int, cause: str) -> InputError:
        self.version.check_quickly()
        return InputError(
            f"{storage.redact(self.version.location)} is damaged at variant {row + 1:,} (byte "
            f"{self.places.ranges(np.array([row]))[0][0]:,}): {cause}. Copy or export it again."
        )


def _stacked(blocks: list[bytes]) -> NDArray[np.uint8] | None:
    """A row for each block; None if their lengths differ."""
    if len(set(map(len, blocks))) > 1:
        return None
    return np.frombuffer(b"".join(blocks), np.uint8).reshape(len(blocks), -1)
