"""EIGENSOFT's .geno files, which count the first allele of the .snp file: text, packed, or transposed."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import field
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from plink_adapter import bed, spool, storage
from plink_adapter.errors import InputError
from plink_adapter.frozen import frozen
from plink_adapter.versions import FileVersion

_HEADER = re.compile(rb"(T?GENO) +(\d+) +(\d+) +([0-9a-f]+) +([0-9a-f]+)")
#: Also the least length of a variant's record in a packed file.
_HEADER_BYTES = 48
_MISSING = 3
_STEP_GENOTYPES, _DOWNLOAD_BYTES = 1 << 22, 1 << 25
#: The four counts in each packed byte, whose first is in the highest bits.
_UNPACKED = (np.arange(256)[:, None] >> np.arange(6, -1, -2) & 3).astype(np.uint8).view(np.uint32).ravel()

Rows = NDArray[np.int64]


class Listing(NamedTuple):
    """Of the .ind or the .snp file: its number of IDs, and EIGENSOFT's hash of them if that is known."""

    location: str
    n_ids: int
    hash: int | None


@frozen
class GenoReader:
    """A `CallReader` of the samples that are ``kept``. Records take ``width`` bytes each, from ``start``."""

    version: FileVersion
    layout: Literal["text", "GENO", "TGENO"]
    start: int
    width: int
    kept: NDArray[np.bool_] = field(repr=False)
    n_samples: int
    n_variants: int

    has_dosages = False
    is_mapped = False

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "by_sample"}

    def check_unchanged(self) -> None:
        self.version.check()

    def read(self, rows: Rows) -> tuple[NDArray[np.uint8], Rows]:
        wanted, index = np.unique(rows, return_inverse=True)
        packed = np.empty((len(wanted), bed.row_bytes(self.n_samples)), np.uint8)
        for part, counts in self._steps(wanted):
            packed[part] = bed.pack(counts.view(np.int8))
        return packed, index

    def read_dosages(self, rows: Rows) -> NDArray[np.float32]:
        wanted, index = np.unique(rows, return_inverse=True)
        dosages = np.empty((len(wanted), self.n_samples), np.float32)
        for part, counts in self._steps(wanted):
            dosages[part] = np.where(counts < _MISSING, counts, np.nan)
        return dosages[index]

    @cached_property
    def by_sample(self) -> NDArray[np.uint8]:
        """A transposed file, mapped. A variant is spread over all of it, so one at a URL is fetched whole."""
        location, size = self.version.location, self.version.state.size
        if storage.is_url(location):
            starts = range(0, size, _DOWNLOAD_BYTES)
            content = spool.map_temporary(
                storage.read_ranges(location, [start], [min(size, start + _DOWNLOAD_BYTES)])[0]
                for start in starts
            )
        else:
            with storage.open_binary(location) as file:
                content = np.asarray(np.memmap(file, np.uint8, "r"))
        return content[self.start :].reshape(len(self.kept), self.width)

    def _steps(self, wanted: Rows) -> Iterator[tuple[slice, NDArray[np.uint8]]]:
        """Counts of the ascending rows, a few at a time. Any above 2 is missing."""
        self.version.check_quickly()
        step = max(1, _STEP_GENOTYPES // len(self.kept))
        for first in range(0, len(wanted), step):
            part = slice(first, first + step)
            counts = self._counts(wanted[part])
            yield part, counts if self.n_samples == len(self.kept) else counts[:, self.kept]

    def _counts(self, rows: Rows) -> NDArray[np.uint8]:
        if self.layout == "TGENO":
            columns, place = np.unique(rows // 4, return_inverse=True)
            quartets = np.ascontiguousarray(self.by_sample[:, columns].T)
            shifts: NDArray[Any] = (6 - 2 * (rows % 4)).astype(np.uint8)
            return quartets[place] >> shifts[:, None] & 3
        starts = self.start + rows * self.width
        ends = np.minimum(starts + self.width, self.version.state.size)
        content = bed.read_records(self.version.location, starts, ends)
        if self.layout == "GENO":
            return _UNPACKED.take(content.reshape(len(rows), -1)).view(np.uint8)[:, : len(self.kept)]
        # The last line may lack its end.
        lines = np.pad(content, (0, -len(content) % self.width), constant_values=ord("\n"))
        lines = lines.reshape(len(rows), -1)
        counts = lines[:, : len(self.kept)] - np.uint8(ord("0"))
        is_bad = ((counts > 2) & (counts != 9)).any(axis=1) | (lines[:, -1] != ord("\n"))
        if is_bad.any():
            raise _text_fault(self.version.location, len(self.kept), self.n_variants)
        return counts


def open_geno(location: str, kept: NDArray[np.bool_], samples: Listing, variants: Listing) -> GenoReader:
    """Check a .geno file against its .ind and .snp files."""
    name, version = storage.redact(location), FileVersion.of(location)
    size, n_samples, n_variants = version.state.size, samples.n_ids, variants.n_ids
    head = storage.read_ranges(location, [0], [min(size, n_samples + _HEADER_BYTES)])[0] if size else b""
    shape = kept, int(kept.sum()), n_variants
    if (header := _HEADER.match(head)) is None:
        width = n_samples + 1 + (head[n_samples : n_samples + 1] == b"\r")
        # Blank lines may follow, or the last line's end be missing.
        tail = (n_variants - 1) * width + n_samples
        if not tail <= size <= tail + 64 or storage.read_ranges(location, [tail - 1], [size])[0][1:].strip():
            raise _text_fault(location, n_samples, n_variants)
        return GenoReader(version, "text", 0, width, *shape)

    _check_listing(name, samples, "samples", int(header[2]), int(header[4], 16))
    _check_listing(name, variants, "variants", int(header[3]), int(header[5], 16))
    if header[1] == b"TGENO":
        reader, n_records = (
            GenoReader(version, "TGENO", _HEADER_BYTES, -(-n_variants // 4), *shape),
            n_samples,
        )
    else:
        width = max(_HEADER_BYTES, bed.row_bytes(n_samples))
        reader, n_records = GenoReader(version, "GENO", width, width, *shape), n_variants
    if size != (expected := reader.start + n_records * reader.width):
        raise InputError(
            f"{name} is {'truncated' if size < expected else 'damaged'}: it has {size:,} bytes, but "
            f"{n_samples:,} samples and {n_variants:,} variants need {expected:,}. Copy or convert it again."
        )
    if reader.layout == "TGENO":
        # Before the threads start, or each would fetch it.
        _ = reader.by_sample
    return reader


def _check_listing(name: str, listing: Listing, noun: str, count: int, hashed: int) -> None:
    other = storage.redact(listing.location)
    if count != listing.n_ids:
        raise InputError(
            f"{name} holds {count:,} {noun}, but {other} lists {listing.n_ids:,}. The three files do not "
            "belong together: copy or convert them again."
        )
    # Programs other than EIGENSOFT write 0.
    if hashed and listing.hash not in (None, hashed):
        raise InputError(
            f"The IDs in {other} are not those that {name} was written with, by the hash in its header. If "
            f"the {noun} were renamed and not reordered, rewrite the files with convertf and hashcheck: NO."
        )


def _text_fault(location: str, n_samples: int, n_variants: int) -> InputError:
    """Finds the first line that is wrong."""
    name, number, first_width = storage.redact(location), 0, None
    with storage.open_binary(location) as file:
        while (line := file.readline(n_samples + 3)).strip():
            number, first_width = number + 1, first_width or len(line)
            calls = line.rstrip(b"\r\n")
            if stray := re.search(rb"[^0129]", calls):
                return InputError(
                    f"{name}, line {number:,}, column {stray.start() + 1:,}: found "
                    f"{stray[0].decode('latin-1')!a} where a genotype is 0, 1, 2 or 9. If the file is "
                    "compressed, unpack it; if it is in another format, convert it with convertf."
                )
            if len(calls) != n_samples or (line.endswith(b"\n") and len(line) != first_width):
                return InputError(
                    f"{name}, line {number:,}: it is not one digit for each of the {n_samples:,} samples of "
                    "the .ind file, and a line end. Copy or convert the three files again."
                )
    return InputError(
        f"{name} has {number:,} lines of genotypes before its end or a blank line, but the .snp file lists "
        f"{n_variants:,} variants. It is truncated, or the files do not belong together: copy them again."
    )
