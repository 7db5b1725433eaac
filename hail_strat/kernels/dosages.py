"""Packed calls from A1 counts, and from dosages in a .pgen's steps (uint16, ``NO_DOSAGE`` if missing).

A dosage that is too uncertain for a call gets one of the two whole numbers beside it, drawn so that the mean
is the dosage. The nearer one would always err the same way at a variant, which makes poorly imputed strangers
look related. A saved fit checks its calls, so the draws must never change.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from hail_strat.kernels.native import Kernel
from plink_adapter import bed
from plink_adapter.packing import STEP_BITS

#: The places in the table of draws at which a variant may start.
_N_STARTS = 1 << 20

_pack_counts = Kernel("dosages.pack_counts", counts="int8[:, :]", row_counts="uint8[:]", packed="uint8[:, :]")
_pack_steps = Kernel(
    "dosages.pack_steps",
    steps="uint16[:, :]",
    draws="uint16[:]",
    row_steps="uint16[:]",
    row_counts="uint8[:]",
    packed="uint8[:, :]",
    fractions="int64[:]",
)
_fill_missing = Kernel(
    "dosages.fill_missing",
    dosages="float32[:, :]",
    draws="uint16[:]",
    row_steps="uint16[:]",
    counts="uint8[:, :]",
)
_unpack_steps = Kernel("dosages.unpack_steps", steps="uint16[:]", dosages="float32[:]")


class DrawnCalls(NamedTuple):
    packed: np.ndarray
    #: Whether any dosage was not a whole number.
    has_fractions: bool


def pack_counts(counts: np.ndarray) -> np.ndarray:
    """In .bed coding, from (n_variants, n_samples) int8 that are negative where missing."""
    row_counts, packed = _buffers(*counts.shape)
    _pack_counts(counts, row_counts, packed)
    return packed


def draw_calls(steps: np.ndarray) -> DrawnCalls:
    """The calls that a .pgen of these dosages (n_variants, n_samples) gives."""
    (row_counts, packed), fractions = _buffers(*steps.shape), np.zeros(1, np.int64)
    n_samples = steps.shape[1]
    _pack_steps(steps, _draws(n_samples), np.empty(n_samples, np.uint16), row_counts, packed, fractions)
    return DrawnCalls(packed, bool(fractions[0]))


def fill_missing(counts: np.ndarray, dosages: np.ndarray) -> None:
    """Draw each ``MISSING`` of the uint8 ``counts`` that has one of ``dosages``, which count the same allele.

    For formats that store calls beside their dosages. The rows of ``counts`` may be padded.
    """
    n_samples = dosages.shape[1]
    _fill_missing(dosages, _draws(n_samples), np.empty(n_samples, np.uint16), counts)


def as_dosages(steps: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """float32, NaN where missing. ``out`` must be contiguous."""
    dosages = np.empty(steps.shape, np.float32) if out is None else out
    _unpack_steps(steps.ravel(), dosages.reshape(steps.size))
    return dosages


@cache
def _draws(n_samples: int) -> np.ndarray:
    """Uniform fractions of an allele. A bit generator's raw stream is the same in every NumPy."""
    length = _N_STARTS + n_samples
    return np.random.PCG64(0).random_raw(length // 4 + 1).view("<u2")[:length] >> np.uint16(16 - STEP_BITS)


def _buffers(n_variants: int, n_samples: int) -> tuple[np.ndarray, np.ndarray]:
    width = bed.row_bytes(n_samples)
    return np.zeros(4 * width, np.uint8), np.empty((n_variants, width), np.uint8)
