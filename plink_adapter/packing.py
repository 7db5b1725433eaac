"""Hard calls, in the coding of a .bed file, for formats that do not hold them so."""

from __future__ import annotations

import tempfile
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plink_adapter import bed, storage, whole_dosages

#: A .pgen holds dosages in these steps of an allele.
STEPS = 1 << 14
#: plink2 makes a hard call of a dosage that is within 0.1 of a whole number, once rounded to those steps.
CALL_DISTANCE = (STEPS // 10 + 0.5) / STEPS


def pack_dosages(dosages: NDArray[np.float32]) -> NDArray[np.uint8]:
    """The calls that a .pgen of these A1 dosages (n_variants, n_samples) gives. NaN is missing."""
    # The draws of `whole_dosages` are of the other allele, as for a .pgen.
    others = 2 - dosages
    nearest = np.rint(others)
    is_certain = np.abs(others - nearest) < CALL_DISTANCE
    with np.errstate(invalid="ignore"):
        counts: NDArray[Any] = (nearest.astype(np.uint8) & 3) | (~is_certain).view(
            np.uint8
        ) * whole_dosages.MISSING
    whole_dosages.fill_missing(counts, others)
    return bed.pack(2 - counts.view(np.int8))


def pack_whole(dosages: NDArray[np.float32]) -> NDArray[np.uint8] | None:
    """As `pack_dosages`, but faster; None unless every dosage is a whole number or NaN."""
    present = np.fmax(dosages, -1)
    counts = present.astype(np.int8)
    return bed.pack(counts) if (counts == present).all() else None


def map_temporary(pieces: Iterable[Any]) -> NDArray[np.uint8]:
    """Bytes or contiguous arrays end to end, in a mapped file without a name, which goes with the array."""
    with storage.explained_temporary(), tempfile.TemporaryFile() as file:
        file.writelines(pieces)
        file.flush()
        return np.asarray(np.memmap(file, np.uint8, "r"))
