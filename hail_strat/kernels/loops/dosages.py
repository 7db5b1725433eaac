"""From A1 counts and dosages to packed calls. Dosages are whole ``STEPS`` of an allele, as in a .pgen."""

from typing import Any

import numpy as np

from hail_strat.kernels.loops.simd import loop
from plink_adapter.packing import CALL_STEPS, NO_DOSAGE, STEP_BITS, STEPS
from plink_adapter.whole_dosages import MISSING, N_STARTS

Array = Any


def pack_counts(counts: Array, row_counts: Array, packed: Array) -> None:
    """A negative count is missing. ``row_counts`` is scratch for a packed row's samples."""
    for variant in range(len(counts)):
        row = counts[variant]
        for sample in range(len(row)):
            row_counts[sample] = MISSING if row[sample] < 0 else 2 - row[sample]
        _pack_row(row_counts, packed[variant])


def pack_steps(steps: Array, draws: Array, row_counts: Array, packed: Array, fractions: Array) -> None:
    """With the draws of `whole_dosages`. ``fractions[0]`` stays 0 if every dosage is a whole number."""
    for variant in range(len(steps)):
        row, checksum, bits = steps[variant], np.uint32(0), np.uint16(0)
        for sample in range(len(row)):
            a2 = np.uint16(0 if row[sample] == NO_DOSAGE else 2 * STEPS - row[sample])
            checksum = np.uint32(checksum + (0 if _is_certain(a2) else a2))
            bits = np.uint16(bits | a2)
        fractions[0] |= bits & (STEPS - 1)
        own_draws = draws[checksum % N_STARTS :]
        for sample in range(len(row)):
            a2, draw = np.uint16(2 * STEPS - row[sample]), own_draws[sample]
            count = np.uint16(a2 + (STEPS // 2 if _is_certain(a2) else draw)) >> STEP_BITS
            row_counts[sample] = MISSING if row[sample] == NO_DOSAGE else count
        _pack_row(row_counts, packed[variant])


def unpack_steps(steps: Array, dosages: Array) -> None:
    for place in range(len(steps)):
        dosage = np.float32(steps[place]) * np.float32(1 / STEPS)
        dosages[place] = np.float32(np.nan) if steps[place] == NO_DOSAGE else dosage


@loop
def _is_certain(steps: Any) -> bool:
    return bool(np.uint16((steps + CALL_STEPS) & (STEPS - 1)) <= 2 * CALL_STEPS)


@loop
def _pack_row(a2_counts: Array, packed: Array) -> None:
    quartets = a2_counts.view(np.uint32)
    for place in range(len(packed)):
        # The product gathers the four 2-bit fields in the top byte.
        counts = np.uint8(np.uint32(quartets[place] * 0x01041040) >> 24)
        # 0, 1, 2, missing -> 00, 10, 11, 01
        high = counts & 0xAA
        packed[place] = (high ^ (counts & 0x55) << 1) | high >> 1
