"""Random access to the genotypes of a BGEN file, by byte range. Inflating them releases the GIL."""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise
from typing import Any

import cramjam
import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

from plink_adapter import bed, packing, storage
from plink_adapter.bgen_blocks import BlockDecoder
from plink_adapter.bgen_layout import BLOCK, Places
from plink_adapter.errors import InputError
from plink_adapter.pools import in_order
from plink_adapter.versions import FileVersion
from plink_adapter.zstandard import zstd

_INFLATERS = {"zlib": isal_zlib.decompressobj, "zstd": zstd.ZstdDecompressor}
_FAILURES: Any = (isal_zlib.error, zstd.ZstdError)
#: Genotypes that are decoded at a time, to stay in the cache; and steps that are fetched at a time.
_STEP_GENOTYPES, _STEPS_PER_FETCH = 1 << 18, 32

Rows = NDArray[np.int64]


class _Fractions(Exception):
    """A file has turned out to hold more than hard calls."""


@dataclass(frozen=True)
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
        for part, dosages in self._steps(wanted):
            packed[part] = packing.pack_dosages(dosages)
        return packed, index

    def read_dosages(self, rows: Rows) -> NDArray[np.float32]:
        wanted, index = np.unique(rows, return_inverse=True)
        result = np.empty((len(wanted), self.n_samples), np.float32)
        for part, dosages in self._steps(wanted):
            result[part] = dosages
        return result if np.array_equal(wanted, rows) else result[index]

    def with_hard_calls_copied(self, n_threads: int) -> BgenReader:
        """Only decoding tells whether there are dosages. It stops at the first, or else its work is kept."""

        def pack(first: int) -> NDArray[np.uint8]:
            pieces = []
            for _, dosages in self._steps(np.arange(first, min(first + length, self.n_variants))):
                if (packed := packing.pack_whole(dosages)) is None:
                    raise _Fractions
                pieces.append(packed)
            return np.concatenate(pieces)

        length = self._step * _STEPS_PER_FETCH
        with ThreadPoolExecutor(n_threads) as pool:
            pieces = in_order(pack, range(0, self.n_variants, length), pool, 2 * n_threads)
            try:
                calls = packing.map_temporary(pieces)
            except _Fractions:
                return self
        return replace(self, has_dosages=False, calls=calls.reshape(self.n_variants, -1))

    @property
    def _step(self) -> int:
        return max(1, _STEP_GENOTYPES // self.n_samples)

    def _steps(self, wanted: Rows) -> Iterator[tuple[slice, NDArray[np.float32]]]:
        """A1 dosages of the ascending rows, a few at a time."""
        self.version.check_quickly()
        blocks = self._blocks(wanted)
        with BlockDecoder(self.n_samples, self._damaged) as decoder:
            for first in range(0, len(wanted), self._step):
                part = slice(first, first + self._step)
                yield part, self._decode(decoder, wanted[part], [next(blocks) for _ in wanted[part]])

    def _blocks(self, wanted: Rows) -> Iterator[bytes | None]:
        length = self._step * _STEPS_PER_FETCH
        for fetched in np.split(wanted, range(length, len(wanted), length)):
            starts, ends = self.places.ranges(fetched)
            content, offsets = (
                bed.read_records(self.version.location, starts, ends).data,
                np.cumsum(ends - starts),
            )
            records = [content[start:end] for start, end in pairwise([0, *offsets.tolist()])]
            for first in range(0, len(fetched), self._step):
                rows, own = fetched[first : first + self._step].tolist(), records[first : first + self._step]
                stored = [record[4 : 4 + int.from_bytes(record[:4], "little")] for record in own]
                inflated = self._inflate_together(stored) or map(self._inflate, rows, stored)
                for row, (block, is_whole) in zip(rows, inflated, strict=True):
                    yield self._checked(row, block, is_whole)

    def _inflate_together(self, stored: list[memoryview]) -> list[tuple[bytes, bool]] | None:
        """Zstandard's frames in one call, since threads that inflate short ones singly wait for the GIL.

        None for other files, and where one must be inflated by itself to be named or passed over.
        """
        lengths = [int.from_bytes(content[:4], "little") for content in stored]
        if self.compression != "zstd" or max(lengths) > self._max_block_bytes:
            return None
        out = np.empty(sum(lengths), np.uint8).data
        try:
            n_bytes = cramjam.zstd.decompress_into(b"".join(content[4:] for content in stored), out)
        except cramjam.DecompressionError:
            return None
        edges = pairwise(accumulate(lengths, initial=0))
        return [(out[start:end].tobytes(), True) for start, end in edges] if n_bytes == len(out) else None

    @property
    def _max_block_bytes(self) -> int:
        """What a biallelic variant can take, at 32 bits."""
        return 16 + 9 * self.n_samples

    def _decode(self, decoder: BlockDecoder, rows: Rows, blocks: list[bytes | None]) -> NDArray[np.float32]:
        is_biallelic = np.array([block is not None for block in blocks])
        dosages = decoder.dosages(rows[is_biallelic].tolist(), [*filter(None, blocks)])
        if self.ref_first:
            np.subtract(2, dosages, out=dosages)
        if is_biallelic.all():
            return dosages
        with_others = np.full((len(rows), self.n_samples), np.nan, np.float32)
        with_others[is_biallelic] = dosages
        return with_others

    def _inflate(self, row: int, content: memoryview) -> tuple[bytes, bool]:
        """A variant's probabilities as an uncompressed file holds them, and whether that is all of them."""
        if self.compression == "none":
            return bytes(content), True
        inflater = _INFLATERS[self.compression]()
        try:
            block = inflater.decompress(content[4:], self._max_block_bytes)
        except _FAILURES as error:
            raise self._damaged(row, str(error)) from None
        return block, inflater.eof and len(block) == int.from_bytes(content[:4], "little")

    def _checked(self, row: int, block: bytes, is_whole: bool) -> bytes | None:
        """None unless the variant is biallelic."""
        n_samples, n_alleles, _, max_ploidy = BLOCK.unpack_from(block[: BLOCK.size].ljust(BLOCK.size))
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
