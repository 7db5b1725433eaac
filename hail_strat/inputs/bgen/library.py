"""Dosages from the layouts of BGEN that the kernel leaves, by the library `bgen`.

It reads local files only, so it gets the variants in a small one. It never releases the GIL.
"""

import logging
import os
import struct
import tempfile
from collections.abc import Callable

import bgen.reader
import numpy as np
from numpy.typing import NDArray

from hail_strat.inputs.bgen.layout import BLOCK, HEADER, LAYOUT_2
from plink_adapter import storage
from plink_adapter.errors import InputError
from plink_adapter.packing import NO_DOSAGE, STEPS

# It calls `logging.debug`, which would give the user's root logger a handler that repeats all our messages.
bgen.reader.logging = logging.getLogger("bgen")  # type: ignore[attr-defined]

#: A variant without names or position, whose two alleles are empty; then the length of its genotypes.
_NAMELESS = struct.Struct("<10xH8xI")
#: By ploidy: what one copy of an allele counts.
_PER_COPY = np.array([np.nan, 2, 1], np.float32)


def library_dosages(
    blocks: dict[int, bytes], n_samples: int, ref_first: bool, damaged: Callable[[int, str], InputError]
) -> NDArray[np.uint16]:
    """A1 dosages in a .pgen's steps, from the inflated ``blocks`` of biallelic variants, by their rows.

    ``damaged`` makes the error for a row and a cause.
    """
    parts = [HEADER.pack(HEADER.size, HEADER.size, len(blocks), n_samples, b"bgen")]
    parts.append(struct.pack("<I", LAYOUT_2))
    for block in blocks.values():
        parts += (_NAMELESS.pack(2, len(block)), block)
    second = np.empty((len(blocks), n_samples), np.float32)
    # In a folder, since Windows lets no one else open a temporary file.
    with storage.explained_temporary(), tempfile.TemporaryDirectory() as folder:
        storage.write_bytes(path := os.path.join(folder, "excerpt.bgen"), b"".join(parts))
        with bgen.reader.BgenReader(path, delay_parsing=True) as variants:
            for out, (row, block), variant in zip(second, blocks.items(), variants, strict=True):
                try:
                    out[:] = variant.alt_dosage
                except ValueError as error:
                    raise damaged(row, str(error)) from None
                if BLOCK.unpack_from(block)[2] < 2:
                    out *= _PER_COPY[variant.ploidy]
    # Back to the stored integers, so that the library's float32 does not decide the rounding.
    certain = 2.0 ** np.array([block[BLOCK.size + n_samples + 1] for block in blocks.values()])[:, None] - 1
    # What plink2 adds before it divides by the integer that stands for certainty. One bit needs none.
    half = np.where(certain > 1, (certain + 1) / 2, 0)
    first = np.floor((np.rint((2 - second) * certain) * STEPS + half) / certain).clip(0, 2 * STEPS)
    steps: NDArray[np.uint16] = np.fmin(2 * STEPS - first if ref_first else first, NO_DOSAGE).astype(
        np.uint16
    )
    return steps
