"""Turns the partitions that Hail wrote into plain .bed and float32 files. Runs on workers, without Hail.

Hail has no binary export by partition, and writes integers at varying lengths. So it writes each variant
as one uncompressed vector of floats, whose length is fixed: dosages as they are, and hard calls 24 to a
float64, as 2**52 plus two bits a call. The six low bytes of such a number are those bits.
"""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

import numpy as np

from plink_adapter import storage
from plink_adapter.bed import MAGIC, BedReader, read_records, row_bytes, squeeze
from plink_adapter.errors import InputError
from plink_adapter.whole_dosages import fill_missing

CALLS_PER_WORD = 24
#: Before a vector come the byte that announces a row, and the vector's length as an int64.
_PREFIX_BYTES = 9
_BATCH_BYTES = 1 << 20
#: Imputation programs round, and so overshoot a little.
_DOSAGE_SLACK = 0.01


@dataclass(frozen=True)
class DosageReader:
    """A `CallReader` over a .bed file, and a file of float32 dosages of the same shape."""

    calls: BedReader
    location: str
    n_samples: int
    n_variants: int
    is_mapped: bool

    has_dosages = True

    def read(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.calls.read(rows)

    def check_unchanged(self) -> None:
        self.calls.check_unchanged()

    def read_dosages(self, rows: np.ndarray) -> np.ndarray:
        wanted, index = np.unique(rows, return_inverse=True)
        width = 4 * self.n_samples
        records = read_records(self.location, wanted * width, (wanted + 1) * width)
        return records.view("<f4").reshape(-1, self.n_samples)[index]


@dataclass(frozen=True)
class Part:
    """Consecutive partitions of calls, and any of dosages, that become the files at ``prefix``."""

    prefix: str
    call_files: list[str]
    dosage_files: list[str]
    n_samples: int
    n_variants: int

    def convert(self) -> BedReader | DosageReader:
        calls = BedReader(f"{self.prefix}.bed", self.n_samples, self.n_variants)
        with_dosages = self._convert_dosages(calls) if self.dosage_files else None
        with _created(calls.location) as file:
            file.write(MAGIC)
            first = 0
            for words in self._vectors(self.call_files, -(-self.n_samples // CALLS_PER_WORD), 8):
                codes = _codes(words, self.n_samples)
                if with_dosages is not None:
                    _call_dosages(codes, with_dosages, first)
                # 0, 1, 2, missing -> 11, 10, 00, 01
                file.write((~(codes ^ (codes >> 1 & 0x55))).tobytes())
                first += len(codes)
        return with_dosages or calls

    def _convert_dosages(self, calls: BedReader) -> DosageReader:
        with _created(f"{self.prefix}.f32") as file:
            for vectors in self._vectors(self.dosage_files, self.n_samples, 4):
                file.write(_checked(np.ascontiguousarray(vectors).view("<f4")).tobytes())
        return DosageReader(calls, f"{self.prefix}.f32", self.n_samples, self.n_variants, calls.is_mapped)

    def _vectors(self, locations: list[str], length: int, item_bytes: int) -> Iterator[np.ndarray]:
        """Batches of vectors, as a row of bytes each."""
        stride, n_read = _PREFIX_BYTES + length * item_bytes, 0
        prefix = np.frombuffer(b"\x01" + length.to_bytes(8, "little"), np.uint8)
        for location in locations:
            pending = b""
            for batch in _batches(location):
                pending += batch
                count = len(pending) // stride
                records = np.frombuffer(pending, np.uint8, count * stride).reshape(count, stride)
                if (records[:, :_PREFIX_BYTES] != prefix).any():
                    raise _unknown_layout(location)
                yield records[:, _PREFIX_BYTES:]
                pending, n_read = pending[count * stride :], n_read + count
            if pending != b"\x00":
                raise _unknown_layout(location)
        if n_read != self.n_variants:
            raise _unknown_layout(locations[0])


def _batches(location: str) -> Iterator[bytes]:
    """The content of a partition, which is stored in blocks that each follow their length."""
    blocks: list[bytes] = []
    with storage.open_binary(location) as file:
        while length := _read_varint(file):
            blocks.append(file.read(length))
            if len(blocks) * length >= _BATCH_BYTES:
                yield b"".join(blocks)
                blocks = []
    yield b"".join(blocks)


def _read_varint(file: IO[bytes]) -> int:
    """Seven bits a byte, the lowest first; 0 at the end of the file."""
    byte = int.from_bytes(file.read(1), "little")
    return byte if byte < 128 else byte - 128 + 128 * _read_varint(file)


def _codes(words: np.ndarray, n_samples: int) -> np.ndarray:
    n_words = words.shape[1] // 8
    # Six bytes at a time: NumPy copies a whole item faster than its bytes.
    used = words.view([("codes", "V6"), ("exponent", "V2")])["codes"]
    codes = used.copy().view(np.uint8).reshape(len(words), 6 * n_words)
    return codes[:, : row_bytes(n_samples)]


def _call_dosages(codes: np.ndarray, reader: DosageReader, first: int) -> None:
    """Give a call to each dosage that lacks one in ``codes``, the reader's variants from ``first`` on."""
    # Both bits of a missing call are set.
    if not len(rows := np.flatnonzero((codes & codes >> 1 & 0x55).any(axis=1))):
        return
    counts = (codes[rows, :, None] >> np.arange(0, 8, 2, dtype=np.uint8) & 3).reshape(len(rows), -1)
    fill_missing(counts[:, : reader.n_samples], reader.read_dosages(first + rows))
    completed = codes[rows]
    squeeze(counts, completed)
    codes[rows] = completed


def _checked(dosages: np.ndarray) -> np.ndarray:
    if len(wrong := dosages[np.abs(dosages - 1) > 1 + _DOSAGE_SLACK]):
        raise InputError(
            f"The dosage field holds {wrong[0]:g}, but a dosage counts ALT alleles, from 0 to 2. Give "
            "another dosage_field, or make this value missing."
        )
    return dosages


@contextlib.contextmanager
def _created(location: str) -> Iterator[IO[bytes]]:
    with storage.explained("write", location):
        if storage.is_url(location):
            import fsspec

            with fsspec.open(location, "wb") as file:
                yield file
        else:
            with open(location, "wb") as file:
                yield file


def _unknown_layout(location: str) -> InputError:
    return InputError(
        f"Hail wrote {storage.redact(location)} in a layout that is not that of Hail 0.2.139. Install that "
        "version, or run on the fileset that hl.export_plink writes."
    )
