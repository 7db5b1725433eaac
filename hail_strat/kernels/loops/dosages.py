"""From A1 counts and dosages to packed calls. Dosages are whole ``STEPS`` of an allele, as in a .pgen."""

from typing import Any

import numpy as np

from hail_strat.kernels.loops.simd import loop
from plink_adapter.packing import CALL_STEPS, MISSING, NO_DOSAGE, STEP_BITS, STEPS

Array = Any


def pack_counts(counts: Array, row_counts: Array, packed: Array) -> None:
    """A negative count is missing. ``row_counts`` is scratch for a packed row's samples."""
    for variant in range(len(counts)):
        row = counts[variant]
        for sample in range(len(row)):
            row_counts[sample] = MISSING if row[sample] < 0 else 2 - row[sample]
        _pack_row(row_counts, packed[variant])


def pack_steps(
    steps: Array, draws: Array, row_steps: Array, row_counts: Array, packed: Array, fractions: Array
) -> None:
    """``fractions[0]`` stays 0 if every dosage is a whole number."""
    for variant in range(len(steps)):
        row, bits = steps[variant], np.uint16(0)
        for sample in range(len(row)):
            # It is A2 that a .pgen counts.
            a2, has_dosage = np.uint16(2 * STEPS - row[sample]), row[sample] != NO_DOSAGE
            is_call = has_dosage & _is_certain(a2)
            row_counts[sample] = np.uint16(a2 + STEPS // 2) >> STEP_BITS if is_call else MISSING
            row_steps[sample] = a2 if has_dosage and not is_call else NO_DOSAGE
            bits = np.uint16(bits | (a2 if has_dosage else 0))
        fractions[0] |= bits & (STEPS - 1)
        _draw(row_steps, draws, row_counts)
        _pack_row(row_counts, packed[variant])


def fill_missing(dosages: Array, draws: Array, row_steps: Array, counts: Array) -> None:
    for variant in range(len(dosages)):
        row, row_counts = dosages[variant], counts[variant]
        for sample in range(len(row)):
            # No dosage is NaN, or pgenlib's -9.
            is_open = (row_counts[sample] == MISSING) & (row[sample] > -1)
            dosage = min(max(row[sample], np.float32(0)), np.float32(2))
            row_steps[sample] = np.int32(np.rint(dosage * np.float32(STEPS))) if is_open else NO_DOSAGE
        _draw(row_steps, draws, row_counts)


def unpack_steps(steps: Array, dosages: Array) -> None:
    for place in range(len(steps)):
        dosage = np.float32(steps[place]) * np.float32(1 / STEPS)
        dosages[place] = np.float32(np.nan) if steps[place] == NO_DOSAGE else dosage


@loop
def _draw(steps: Array, draws: Array, counts: Array) -> None:
    """A count for each of one variant's ``steps`` that is a dosage.

    The variant reads the ``draws`` from its own start, which a checksum of those dosages chooses. So its
    calls are the same in every block, file and run.
    """
    checksum = np.uint32(0)
    for sample in range(len(steps)):
        checksum = np.uint32(checksum + (0 if steps[sample] == NO_DOSAGE else steps[sample]))
    own_draws = draws[checksum % (len(draws) - len(steps)) :]
    for sample in range(len(steps)):
        drawn = np.uint8(np.uint16(steps[sample] + own_draws[sample]) >> STEP_BITS)
        counts[sample] = counts[sample] if steps[sample] == NO_DOSAGE else drawn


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
