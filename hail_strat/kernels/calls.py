"""Packed hard calls, and what is read straight from them."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from hail_strat.kernels.native import Kernel
from plink_adapter.frozen import frozen

#: A tile stays in cache between the several loops that read it.
TILE_BYTES = 3 << 20
#: The first parameters of each loop that reads calls; ``Calls.arguments`` gives their values.
CALLS = {"packed": "uint8[:, :]", "rows": "int64[:]", "blank": "uint8[:]"}

_count = Kernel("calls.count", **CALLS, counts="int32[:, :]")
_count_by_sample = Kernel(
    "calls.count_by_sample", **CALLS, heterozygous="int64", byte_counts="uint8[:, :]", counts="int32[:, :]"
)
_find_missing = Kernel(
    "calls.find_missing", **CALLS, starts="int64[:]", samples="uint32[:]", flags="int64[:]", marked="int64[:]"
)
_decode = Kernel(
    "calls.decode",
    **CALLS,
    mean="float64[:]",
    scale="float64[:]",
    shifts="int32[:]",
    row="int32[:, :]",
    out="float32[:, :]",
)
_transpose = Kernel("calls.transpose", **CALLS, square="uint8[:, :]", out="uint8[:, :]")


def padded(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def aligned(shape: tuple[int, ...], dtype: type, *, zeroed: bool = False) -> np.ndarray:
    """A new array that starts a cache line, so that no 64-byte vector straddles two."""
    n_bytes = np.dtype(dtype).itemsize
    for length in shape:
        n_bytes *= int(length)
    spare = (np.zeros if zeroed else np.empty)(n_bytes + 64, np.uint8)
    start = -spare.ctypes.data % 64
    return spare[start : start + n_bytes].view(dtype).reshape(shape)


@frozen
class SampleMask:
    """The samples that a kernel sees. ``blank`` overwrites the others, and the padding, with dosage 0."""

    blank: np.ndarray
    n_included: int

    @classmethod
    def of(cls, included: np.ndarray) -> "SampleMask":
        bits = np.ones(2 * padded(len(included), 256), bool)
        bits[: 2 * len(included)] = np.repeat(~included, 2)
        return cls(np.packbits(bits, bitorder="little"), int(included.sum()))

    @classmethod
    def everyone(cls, n_samples: int) -> "SampleMask":
        return cls.of(np.ones(n_samples, bool))


@frozen
class Counts:
    """Each variant's counts and frequencies, from the ``table`` of ``Calls.count`` over ``n_samples``."""

    table: np.ndarray
    n_samples: int

    @property
    def n_missing(self) -> np.ndarray:
        return self.table[:, 0]

    @property
    def n_heterozygous(self) -> np.ndarray:
        return self.table[:, 1]

    @property
    def n_called(self) -> np.ndarray:
        return self.n_samples - self.n_missing

    @property
    def n_a1(self) -> np.ndarray:
        return self.n_heterozygous + 2.0 * self.table[:, 2]

    @property
    def mean(self) -> np.ndarray:
        """The mean dosage; 0 for a variant with no call."""
        return self.n_a1 / np.maximum(self.n_called, 1)

    @property
    def maf(self) -> np.ndarray:
        return np.minimum(self.n_a1, 2 * self.n_called - self.n_a1) / np.maximum(2 * self.n_called, 1)

    @property
    def sum_of_squares(self) -> np.ndarray:
        """The sum of the called dosages' squared deviations from their mean."""
        return self.n_heterozygous + 4.0 * self.table[:, 2] - self.n_a1 * self.mean


@frozen
class MissingCalls:
    """Variant v has no call for ``samples[starts[v] : starts[v + 1]]``."""

    starts: np.ndarray
    samples: np.ndarray


@frozen
class Calls:
    """The variants ``packed[rows]``, in PLINK's coding. Choosing variants copies no genotype."""

    packed: np.ndarray
    rows: np.ndarray
    n_samples: int

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, variants: slice | np.ndarray) -> "Calls":
        return replace(self, rows=self.rows[variants])

    def arguments(self, mask: SampleMask) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The values of a loop's ``CALLS`` parameters."""
        return self.packed, np.ascontiguousarray(self.rows, np.int64), mask.blank

    def compact(self) -> "Calls":
        """A copy that holds only its own rows."""
        return Calls(self.packed[self.rows], np.arange(len(self)), self.n_samples)

    def copy_to(self, packed: np.ndarray) -> None:
        # With "raise", NumPy would copy twice.
        self.packed.take(self.rows, axis=0, out=packed, mode="clip")

    def tiles(self) -> Iterator[slice]:
        step = 256 * max(1, TILE_BYTES // (256 * self.packed.shape[1]))
        return (slice(start, min(start + step, len(self))) for start in range(0, len(self), step))

    def count(self, mask: SampleMask) -> np.ndarray:
        """(n_variants, 3): missing calls, heterozygotes and A1 homozygotes. ``Counts`` reads them."""
        counts = np.empty((len(self), 3), np.int32)
        _count(*self.arguments(mask), counts)
        return counts

    def count_by_sample(self, mask: SampleMask, *, heterozygous: bool = False) -> np.ndarray:
        """Each sample's missing calls, or its heterozygous ones."""
        shape = 4, len(mask.blank)
        byte_counts, counts = aligned(shape, np.uint8, zeroed=True), np.zeros(shape, np.int32)
        _count_by_sample(*self.arguments(mask), heterozygous, byte_counts, counts)
        return counts.T.ravel()[: self.n_samples]

    def find_missing(self, mask: SampleMask, n_missing: np.ndarray) -> MissingCalls:
        """``n_missing`` must come from ``count`` with the same mask: it sizes the result."""
        starts = np.zeros(len(self) + 1, np.int64)
        np.cumsum(n_missing, out=starts[1:])
        samples = np.empty(starts[-1] + 4, np.uint32)
        scratch = np.empty(len(mask.blank) // 8, np.int64), np.empty(len(mask.blank) + 4, np.int64)
        _find_missing(*self.arguments(mask), starts, samples, *scratch)
        return MissingCalls(starts, samples[:-4])

    def decode(self, mask: SampleMask, mean: np.ndarray, scale: np.ndarray) -> np.ndarray:
        """``(dosage - mean) * scale`` as float32 (n_variants, n_samples); 0 where missing or masked."""
        out = aligned((len(self), padded(self.n_samples, 16)), np.float32)
        scratch = np.arange(0, 32, 2, dtype=np.int32), np.empty((2, len(mask.blank) // 4), np.int32)
        _decode(*self.arguments(mask), mean, scale, *scratch, out)
        return out[:, : self.n_samples]

    def dosages(self) -> np.ndarray:
        """float32 (n_variants, n_samples), with NaN for a missing call."""
        # Centring on -1 leaves 0 to the missing calls alone.
        ones = np.ones(len(self))
        shifted = self.decode(SampleMask.everyone(self.n_samples), -ones, ones)
        return np.where(shifted == 0, np.float32(np.nan), shifted - 1)

    def transposed(self) -> "Calls":
        """One row per sample, padded with missing calls to a multiple of 64 bytes."""
        mask = SampleMask.everyone(self.n_samples)
        out = aligned((4 * len(mask.blank), padded(len(self), 256) // 4), np.uint8)
        _transpose(*self.arguments(mask), aligned((256, 64), np.uint8), out)
        return Calls(out, np.arange(self.n_samples), len(self))

    def of_samples(self, samples: np.ndarray) -> "Calls":
        """A repacked copy with these samples, in this order."""
        packed = np.empty((len(self), padded(len(samples), 4) // 4), np.uint8)
        for tile in self.tiles():
            repacked = self[tile].transposed()[samples].transposed()
            packed[tile] = repacked.packed[: len(repacked), : packed.shape[1]]
        return Calls(packed, np.arange(len(self)), len(samples))


#: Hard calls, or dosages (n_variants, n_samples) with NaN where missing.
Tile = Calls | np.ndarray
