"""The header and the index of a .pgen file, which pgenlib does not show."""

from __future__ import annotations

import struct

import numpy as np
from numpy.typing import NDArray

from plink_adapter import bed, storage
from plink_adapter.frozen import frozen

HEADER = struct.Struct("<2sBIIB")
MAGIC = b"\x6c\x1b"
INDEXED = 0x10
WITH_EXTENSIONS = 0x11
# Storage mode: the type of every record, and its bytes per sample beyond the hard calls.
FIXED_WIDTH = {0x02: (0x00, 0), 0x03: (0x40, 2), 0x04: (0xC0, 4)}
BLOCK_VARIANTS = 1 << 16


Rows = NDArray[np.int64]


@frozen
class Layout:
    """Where the records of a .pgen are."""

    location: str
    mode: int
    n_variants: int
    n_samples: int
    control: int

    @property
    def n_blocks(self) -> int:
        return -(-self.n_variants // BLOCK_VARIANTS)

    def block(self, number: int) -> tuple[NDArray[np.uint8], Rows]:
        """The types of a block's records, and their offsets with the end of the last."""
        first = number * BLOCK_VARIANTS
        count = min(BLOCK_VARIANTS, self.n_variants - first)
        has_flags = self.control >> 6 == 3
        if self.mode in FIXED_WIDTH:
            record_type, extra = FIXED_WIDTH[self.mode]
            width = bed.row_bytes(self.n_samples) + extra * self.n_samples
            start = HEADER.size + has_flags * -(-self.n_variants // 8)
            return np.full(count, record_type, np.uint8), start + (first + np.arange(count + 1)) * width

        type_bits, length_bytes = 8 if self.control & 4 else 4, (self.control & 3) + 1
        bits_per_variant = type_bits + 8 * (length_bytes + (self.control >> 4 & 3)) + has_flags
        start = HEADER.size + 8 * self.n_blocks + first * bits_per_variant // 8
        type_bytes = -(-count * type_bits // 8)
        pointer = HEADER.size + 8 * number
        offset, index = storage.read_ranges(
            self.location, [pointer, start], [pointer + 8, start + type_bytes + count * length_bytes]
        )
        types = np.frombuffer(index, np.uint8, type_bytes)
        if type_bits == 4:
            types = np.column_stack([types & 15, types >> 4]).ravel()[:count]
        digits = np.frombuffer(index, np.uint8, offset=type_bytes).reshape(count, length_bytes)
        lengths = digits @ 256 ** np.arange(length_bytes)
        return types, np.cumsum(np.concatenate([np.frombuffer(offset, "<i8"), lengths]))

    def excerpt(self, number: int, rows: Rows) -> tuple[bytes, Rows]:
        """A .pgen that holds these rows of a block, and their places in it."""
        types, offsets = self.block(number)
        # Types 2 and 3 store differences from the last record of another type.
        bases = np.maximum.accumulate(np.where(types & 6 == 2, 0, np.arange(len(types))))
        kept = np.union1d(rows, bases[rows])
        starts, ends = offsets[kept], offsets[kept + 1]
        parts = (
            HEADER.pack(MAGIC, INDEXED, len(kept), self.n_samples, 0x47),
            struct.pack("<Q", HEADER.size + 8 + 5 * len(kept)),
            types[kept].tobytes(),
            (ends - starts).astype("<u4").tobytes(),
            bed.read_records(self.location, starts, ends).data,
        )
        return b"".join(parts), np.searchsorted(kept, rows)
