"""PLINK 2 .pgen files, decoded by pgenlib.

pgenlib opens local files only. For a URL, the records that are needed are fetched by byte range and
handed to it as a small .pgen of their own; `pgen_layout` finds them.
"""

from __future__ import annotations

import os
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plink_adapter import bed, storage
from plink_adapter.calls import CallReader, FillMissing
from plink_adapter.errors import InputError
from plink_adapter.packing import MISSING
from plink_adapter.pgen_layout import (
    BLOCK_VARIANTS,
    FIXED_WIDTH,
    HEADER,
    INDEXED,
    MAGIC,
    WITH_EXTENSIONS,
    Layout,
    Rows,
)
from plink_adapter.versions import FileVersion

_MULTIALLELIC_BIT = 0x08
_DOSAGE_BITS = 0x60
# Calls are unpacked to bytes and packed again, so a step should stay in the L2 cache.
_STEP_BYTES = 1 << 19
# pgenlib is asked for REF counts, the one reading that needs no allele counts from the .pvar.
_REF = 0


class PgenReader:
    """A `CallReader` over a .pgen file. At a multi-allelic variant all ALT alleles count as A1.

    A dosage without a hard call is given one by ``fill_missing``, or else is a missing call.
    """

    is_mapped = False

    def __init__(
        self,
        layout: Layout,
        version: FileVersion,
        has_dosages: bool,
        has_multiallelic: bool,
        fill_missing: FillMissing | None = None,
    ) -> None:
        self.n_samples, self.n_variants = layout.n_samples, layout.n_variants
        self.has_dosages, self._fill_missing = has_dosages, fill_missing
        self._layout, self._version, self._has_multiallelic = layout, version, has_multiallelic
        # A pgenlib reader has one file position and one buffer.
        self._per_thread = threading.local()

    def __reduce__(self) -> tuple[Any, ...]:
        return PgenReader, (
            self._layout,
            self._version,
            self.has_dosages,
            self._has_multiallelic,
            self._fill_missing,
        )

    def filled_by(self, fill_missing: FillMissing) -> PgenReader:
        return PgenReader(self._layout, self._version, self.has_dosages, self._has_multiallelic, fill_missing)

    def check_unchanged(self) -> None:
        self._version.check()

    def read(self, rows: Rows) -> tuple[NDArray[np.uint8], Rows]:
        wanted, index = np.unique(rows, return_inverse=True)
        width = bed.row_bytes(self.n_samples)
        packed = np.empty((len(wanted), width), np.uint8)
        step = max(1, _STEP_BYTES // (4 * width))
        buffer = np.zeros((step, 4 * width), np.uint8)
        with self._explained():
            for reader, places, part in self._sources(wanted):
                for start in range(0, len(places), step):
                    out = packed[part][start : start + step]
                    counts = buffer[: len(out)]
                    reader.read_list(places[start : start + step], counts.view(np.int8), _REF)
                    # The missing code, -9, ends in the bits 11.
                    counts &= 3
                    if self.has_dosages:
                        self._call_dosages(reader, places[start : start + step], counts)
                    bed.squeeze(counts, out)
                    # REF counts 0, 1, 2, missing -> 00, 10, 11, 01
                    high = out & 0xAA
                    out[:] = (high ^ (out & 0x55) * 2) | high // 2
        return packed, index

    def read_dosages(self, rows: Rows) -> NDArray[np.float32]:
        wanted, index = np.unique(rows, return_inverse=True)
        dosages = np.empty((len(wanted), self.n_samples), np.float32)
        step = max(1, _STEP_BYTES // (4 * self.n_samples))
        with self._explained():
            for reader, places, part in self._sources(wanted):
                for start in range(0, len(places), step):
                    out = dosages[part][start : start + step]
                    reader.read_dosages_list(places[start : start + step], out, _REF)
                    np.subtract(2, out, out=out)
                    np.copyto(out, np.nan, where=out > 2)
        return dosages if np.array_equal(wanted, rows) else dosages[index]

    def _call_dosages(self, reader: Any, places: NDArray[np.uint32], counts: NDArray[np.uint8]) -> None:
        """Complete the REF ``counts`` of these variants. Dosages are read only where a call is missing."""
        if self._fill_missing and len(rows := np.flatnonzero(counts.max(axis=1) == MISSING)):
            incomplete, dosages = counts[rows], np.empty((len(rows), self.n_samples), np.float32)
            reader.read_dosages_list(places[rows], dosages, _REF)
            self._fill_missing(incomplete, dosages)
            counts[rows] = incomplete

    def _sources(self, wanted: Rows) -> Iterator[tuple[Any, NDArray[np.uint32], slice]]:
        """Open pgenlib readers, each with the places in it of one slice of the ascending rows."""
        self._version.check_quickly()
        if not storage.is_url(self._layout.location):
            if not hasattr(self._per_thread, "reader"):
                self._per_thread.reader = self._open(self._layout.location, self.n_variants)
            yield self._per_thread.reader, wanted.astype(np.uint32), slice(None)
            return
        blocks, rows = np.divmod(wanted, BLOCK_VARIANTS)
        for number in np.unique(blocks).tolist():
            part = slice(*np.searchsorted(blocks, [number, number + 1]))
            content, places = self._layout.excerpt(number, rows[part])
            # In a folder, since Windows lets no one else open a temporary file.
            with tempfile.TemporaryDirectory() as folder:
                path = os.path.join(folder, "excerpt.pgen")
                storage.write_bytes(path, content)
                with self._open(path, int(places[-1]) + 1) as reader:
                    yield reader, places.astype(np.uint32), part

    def _open(self, path: str, n_variants: int) -> Any:
        import pgenlib

        # pgenlib insists on allele counts for such a file, although REF counts do not depend on them.
        offsets = np.arange(0, 2 * n_variants + 1, 2, dtype=np.uintp) if self._has_multiallelic else None
        return pgenlib.PgenReader(os.fsencode(path), self.n_samples, n_variants, allele_idx_offsets=offsets)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (RuntimeError, OSError) as error:
            self._version.check_quickly()
            raise InputError(
                f"Cannot decode {storage.redact(self._layout.location)}: {str(error).strip()}. "
                "If the file is damaged, plink2 --validate says where; copy or export it again."
            ) from None


def open_pgen(location: str, *, n_samples: int, n_variants: int) -> CallReader:
    """Check a .pgen against its own index and the counts of its .psam and .pvar."""
    name, version = storage.redact(location), FileVersion.of(location)
    size = version.state.size
    start = storage.read_ranges(location, [0], [min(size, HEADER.size)])[0] if size else b""
    if start.startswith(bed.MAGIC):
        return bed.open_bed(location, n_samples=n_samples, n_variants=n_variants)
    if len(start) < HEADER.size or not start.startswith(MAGIC):
        raise InputError(f"{name} is empty or not a PLINK 2 .pgen file. Make it with plink2 --make-pgen.")
    layout = Layout(version.location, *HEADER.unpack(start)[1:])
    if layout.mode not in (*FIXED_WIDTH, INDEXED, WITH_EXTENSIONS) or layout.control & 8:
        raise InputError(
            f"{name} has a storage mode ({layout.mode:#04x}) or index that cannot be read. "
            "Write it again with plink2 --make-pgen."
        )
    if (layout.n_samples, layout.n_variants) != (n_samples, n_variants):
        raise InputError(
            f"{name} holds {layout.n_samples:,} samples and {layout.n_variants:,} variants, but the .psam "
            f"has {n_samples:,} and the .pvar {n_variants:,}. The three files do not belong together: "
            "copy or export the fileset again."
        )
    seen = 0
    for number in range(layout.n_blocks):
        types, offsets = layout.block(number)
        seen |= int(np.bitwise_or.reduce(types))
        if not 0 < offsets[0] <= offsets[-1] <= size:
            raise InputError(
                f"{name} is truncated: it has {size:,} bytes, but its index reaches to {offsets[-1]:,}. "
                "Copy or export it again."
            )
    return PgenReader(layout, version, bool(seen & _DOSAGE_BITS), bool(seen & _MULTIALLELIC_BIT))
