"""From the inflated probabilities of BGEN variants to the dosages of their first alleles.

The `bgen` library reads every layout, but from local files only, and it never releases the GIL. So the one
layout that imputed cohorts have is read by NumPy, and the others go to the library in a small file.
"""

from __future__ import annotations

import logging
import os
import struct
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property
from typing import Any

import bgen.reader
import numpy as np
from numpy.typing import NDArray

from plink_adapter import storage
from plink_adapter.bgen_layout import BLOCK, HEADER, LAYOUT_2
from plink_adapter.errors import InputError
from plink_adapter.packing import STEPS

# It calls `logging.debug`, which would give the user's root logger a handler that repeats all our messages.
bgen.reader.logging = logging.getLogger("bgen")  # type: ignore[attr-defined]

#: A variant without names or position, whose two alleles are empty; then the length of its genotypes.
_NAMELESS = struct.Struct("<10xH8xI")
#: By ploidy: what one copy of an allele counts.
_PER_COPY = np.array([np.nan, 2, 1], np.float32)
_IS_MISSING = 0x80


class BlockDecoder(ExitStack):
    """For one thread. ``damaged`` makes the error for a variant's row and a cause."""

    def __init__(self, n_samples: int, damaged: Callable[[int, str], InputError]) -> None:
        super().__init__()
        self._n_samples, self._damaged = n_samples, damaged

    def dosages(self, rows: list[int], blocks: list[bytes]) -> NDArray[np.float32]:
        """Of biallelic variants: (len(blocks), n_samples), NaN where missing, and rounded as in a .pgen."""
        dosages = self._usual(blocks) if len(set(map(len, blocks))) == 1 else None
        return self._by_library(rows, blocks) if dosages is None else dosages

    def _usual(self, blocks: list[bytes]) -> NDArray[np.float32] | None:
        """None unless all are diploid, unphased and sound, with 8 or 16 bits for each probability."""
        table = np.frombuffer(b"".join(blocks), np.uint8).reshape(len(blocks), -1)
        flags_at = BLOCK.size + self._n_samples
        bits = {2 * self._n_samples: 8, 4 * self._n_samples: 16}.get(table.shape[1] - flags_at - 2)
        if bits is None or (table[:, [6, 7, flags_at, flags_at + 1]] != [2, 2, 0, bits]).any():
            return None
        # A sample's word has the probability of two copies in its lower half, and of one in its upper.
        words, certain = table[:, flags_at + 2 :].view(f"<u{bits // 4}"), (1 << bits) - 1
        two_copies = words & certain
        any_copy = two_copies + (words >> bits)
        if any_copy.max() > certain:
            return None
        steps = (any_copy + two_copies).astype(np.uint32, copy=False)
        steps *= STEPS
        steps += _half(certain)
        steps //= certain
        dosages = steps.view(np.int32).astype(np.float32)
        dosages *= 1 / STEPS
        ploidies = table[:, BLOCK.size : flags_at]
        if ploidies.max() >= _IS_MISSING:
            np.putmask(dosages, ploidies >= _IS_MISSING, np.nan)
        return dosages

    def _by_library(self, rows: list[int], blocks: list[bytes]) -> NDArray[np.float32]:
        parts = [HEADER.pack(HEADER.size, HEADER.size, len(blocks), self._n_samples, b"bgen")]
        parts.append(struct.pack("<I", LAYOUT_2))
        for block in blocks:
            parts += (_NAMELESS.pack(2, len(block)), block)
        with storage.explained_temporary():
            storage.write_bytes(self._path, b"".join(parts))
        dosages = np.empty((len(blocks), self._n_samples), np.float32)
        with bgen.reader.BgenReader(self._path, delay_parsing=True) as variants:
            for out, row, block, variant in zip(dosages, rows, blocks, variants, strict=True):
                try:
                    out[:] = variant.alt_dosage
                except ValueError as error:
                    raise self._damaged(row, str(error)) from None
                if BLOCK.unpack_from(block)[2] < 2:
                    out *= _PER_COPY[variant.ploidy]
        # A file that is overwritten instead is forced to the disk.
        os.remove(self._path)
        # Back to the stored integers, so that the library's float32 does not decide the rounding.
        certain = 2.0 ** np.array([block[BLOCK.size + self._n_samples + 1] for block in blocks])[:, None] - 1
        stored = np.rint((2 - dosages) * certain)
        return (np.floor((stored * STEPS + _half(certain)) / certain) / STEPS).astype(np.float32)

    @cached_property
    def _path(self) -> str:
        # In a folder, since Windows lets no one else open a temporary file.
        return os.path.join(self.enter_context(tempfile.TemporaryDirectory()), "excerpt.bgen")


def _half(certain: Any) -> Any:
    """What plink2 adds before it divides by the integer that stands for certainty. One bit needs none."""
    return (certain + 1) // 2 * (certain > 1)
