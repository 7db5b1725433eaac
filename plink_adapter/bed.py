"""PLINK 1 .bed files: two bits a call, one variant a row."""

from __future__ import annotations

import mmap
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plink_adapter import storage
from plink_adapter.errors import InputError
from plink_adapter.frozen import frozen
from plink_adapter.versions import FileVersion, changed

MAGIC = b"\x6c\x1b\x01"

# A request costs about as much time as this many bytes, so smaller gaps are fetched too.
_GAP_BYTES = 1 << 18
# Ranges are cut at multiples of this, and so many are in flight: it bounds the memory spent on gaps.
_RANGE_BYTES = 1 << 23
_RANGES_AT_ONCE = 8
# The padding is checked in this much of a file. In fewer variants, a sample may be A1/A1 throughout.
_CHECKED_BYTES, _MIN_CHECKED = 1 << 20, 200


@frozen
class BedReader:
    """A `CallReader` over a .bed file: memory-mapped when local, by byte ranges at a URL.

    Without a ``version``, as for a temporary file of our own, only a change of length is noticed.
    """

    location: str
    n_samples: int
    n_variants: int
    version: FileVersion | None = None

    has_dosages = False

    def __repr__(self) -> str:
        return f"BedReader({storage.redact(self.location)!r}, {self.n_samples}, {self.n_variants})"

    def __reduce__(self) -> tuple[Any, ...]:
        return BedReader, (self.location, self.n_samples, self.n_variants, self.version)

    @property
    def is_mapped(self) -> bool:
        return not storage.is_url(self.location)

    @property
    def _size(self) -> int:
        return len(MAGIC) + self.n_variants * row_bytes(self.n_samples)

    def check_unchanged(self) -> None:
        if self.version is not None:
            self.version.check()
        elif storage.size(self.location) != self._size:
            raise changed(self.location)

    @cached_property
    def _mapped(self) -> NDArray[np.uint8]:
        width = row_bytes(self.n_samples)
        with storage.open_binary(self.location) as file:
            if file.seek(0, 2) != self._size:
                raise changed(self.location)
            memory = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        return np.frombuffer(memory, np.uint8, offset=len(MAGIC)).reshape(self.n_variants, width)

    def read(self, rows: NDArray[np.int64]) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
        if self.is_mapped:
            # Before each block, since touching the lost end of a mapped file kills the process.
            if self.version is None:
                self.check_unchanged()
            else:
                self.version.check_quickly()
            return self._mapped, rows
        wanted, index = np.unique(rows, return_inverse=True)
        width = row_bytes(self.n_samples)
        starts = len(MAGIC) + wanted * width
        return read_records(self.location, starts, starts + width).reshape(-1, width), index

    def read_dosages(self, rows: NDArray[np.int64]) -> NDArray[np.float32]:
        packed, index = self.read(rows)
        codes = np.arange(256)[:, None] >> np.arange(0, 8, 2) & 3
        by_byte = np.array([2, np.nan, 1, 0], np.float32)[codes]
        return by_byte[packed[index]].reshape(len(rows), 4 * packed.shape[1])[:, : self.n_samples].copy()


def open_bed(location: str, *, n_samples: int, n_variants: int) -> BedReader:
    """Check a .bed against the counts of its .fam and .bim."""
    name, version = storage.redact(location), FileVersion.of(location)
    size = version.state.size
    head = storage.read_ranges(location, [0], [min(size, _CHECKED_BYTES)])[0] if size >= 3 else b""
    start = head[: len(MAGIC)]
    if start == b"\x6c\x1b\x00":
        raise InputError(f"{name} is in the old sample-major order. Convert it with plink --make-bed.")
    if start != MAGIC:
        found = f"starts with the bytes {start.hex(' ')}, not 6c 1b 01" if start else "is empty"
        raise InputError(f"{name} is not a PLINK .bed file: it {found}. Make it with plink --make-bed.")
    expected = len(MAGIC) + n_variants * row_bytes(n_samples)
    if size != expected:
        cause = "The .bed is truncated, or the" if size < expected else "The"
        raise InputError(
            f"{name} has {size:,} bytes, but the {n_samples:,} samples of the .fam and the {n_variants:,} "
            f"variants of the .bim need {expected:,}. {cause} three files do not belong together: "
            "copy or export the fileset again."
        )
    _check_padding(np.frombuffer(head, np.uint8, offset=len(MAGIC)), n_samples, name)
    return BedReader(version.location, n_samples, n_variants, version)


def _check_padding(head: NDArray[np.uint8], n_samples: int, name: str) -> None:
    """Refuse a .fam that is up to three lines off, which the size of the .bed does not show.

    Writers pad the last byte of a variant with any code, but with the same one throughout.
    """
    width, last = row_bytes(n_samples), (n_samples - 1) % 4
    slots = head[width - 1 :: width, None] >> np.arange(0, 8, 2, dtype=np.uint8) & 3
    if last < 3 and len(np.unique(slots[:, last + 1])) > 1:
        cause = "it holds calls for more. A line of the .fam may be lost"
    elif last and len(slots) >= _MIN_CHECKED and not slots[:, last].any() and (slots[:, 0] > 0).mean() > 0.6:
        cause = "the last has only the zeros that pad a variant. The .fam may have a line too many"
    else:
        return
    raise InputError(
        f"{name} does not fit the {n_samples:,} samples of the .fam: {cause}, which shifts the samples "
        "after it. Copy or export the fileset again; if it is right, convert it with plink2 --make-pgen."
    )


def row_bytes(n_samples: int) -> int:
    """The length of one packed variant."""
    return (n_samples + 3) // 4


def read_records(location: str, starts: NDArray[np.int64], ends: NDArray[np.int64]) -> NDArray[np.uint8]:
    """Ascending, disjoint byte ranges joined end to end, with neighbours fetched in one request."""
    offsets = np.concatenate([[0], np.cumsum(ends - starts)])
    joined = np.empty(offsets[-1], np.uint8)
    if not len(starts):
        return joined
    is_cut = (starts[1:] - ends[:-1] > _GAP_BYTES) | (np.diff(starts // _RANGE_BYTES) > 0)
    cuts = np.concatenate([[0], np.flatnonzero(is_cut) + 1, [len(starts)]])
    for batch in range(0, len(cuts) - 1, _RANGES_AT_ONCE):
        bounds = cuts[batch : batch + _RANGES_AT_ONCE + 1]
        firsts, stops = bounds[:-1], bounds[1:]
        pieces = storage.read_ranges(location, starts[firsts].tolist(), ends[stops - 1].tolist())
        for piece, first, stop in zip(pieces, firsts, stops, strict=True):
            fetched = np.frombuffer(piece, np.uint8)
            if len(fetched) > offsets[stop] - offsets[first]:
                edges = np.column_stack([starts[first:stop], ends[first:stop]]).ravel()
                fetched = fetched[np.repeat(np.arange(len(edges) - 1) % 2 == 0, np.diff(edges))]
            joined[offsets[first] : offsets[stop]] = fetched
    return joined


def squeeze(counts: NDArray[np.uint8], out: NDArray[np.uint8]) -> None:
    """Put each four bytes of 0 to 3 into one byte of ``out``, first byte lowest. Overwrites ``counts``."""
    words = counts.view("<u4")
    # The product gathers the four 2-bit fields in the top byte.
    words *= np.uint32(0x01041040)
    np.right_shift(words, 24, out=out, casting="unsafe")


def pack(dosages: NDArray[np.int8]) -> NDArray[np.uint8]:
    """A1 counts of shape ``(n_variants, n_samples)``, negative where missing, in .bed coding."""
    n_variants, n_samples = dosages.shape
    packed = np.empty((n_variants, row_bytes(n_samples)), np.uint8)
    # A count of 2 is coded 00, which is what PLINK pads with.
    counts = np.full((n_variants, 4 * packed.shape[1]), 2, np.uint8)
    np.minimum(dosages.astype(np.int8, copy=False).view(np.uint8), 3, out=counts[:, :n_samples])
    squeeze(counts, packed)
    # 0, 1, 2, missing -> 11, 10, 00, 01
    packed ^= packed >> 1 & 0x55
    return ~packed
