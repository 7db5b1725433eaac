"""Packed calls from A1 counts, and from dosages in a .pgen's steps (uint16, ``NO_DOSAGE`` if missing)."""

from typing import NamedTuple

import numpy as np

from hail_strat.kernels.native import Kernel
from plink_adapter import bed, whole_dosages

_pack_counts = Kernel("dosages.pack_counts", counts="int8[:, :]", row_counts="uint8[:]", packed="uint8[:, :]")
_pack_steps = Kernel(
    "dosages.pack_steps",
    steps="uint16[:, :]",
    draws="uint16[:]",
    row_counts="uint8[:]",
    packed="uint8[:, :]",
    fractions="int64[:]",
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
    _pack_steps(steps, whole_dosages.draws(steps.shape[1]), row_counts, packed, fractions)
    return DrawnCalls(packed, bool(fractions[0]))


def as_dosages(steps: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """float32, NaN where missing. ``out`` must be contiguous."""
    dosages = np.empty(steps.shape, np.float32) if out is None else out
    _unpack_steps(steps.ravel(), dosages.reshape(steps.size))
    return dosages


def _buffers(n_variants: int, n_samples: int) -> tuple[np.ndarray, np.ndarray]:
    width = bed.row_bytes(n_samples)
    return np.zeros(4 * width, np.uint8), np.empty((n_variants, width), np.uint8)
