"""The dense products by 8-bit dot products.

Shifting and masking 64 packed bytes gives every fourth of 256 samples. Instead of putting those back
in order, ``split_into_limbs`` lays the other operand out in the same order: see ``_first_of_step``.
"""

from hail_strat.kernels.loops import codes
from hail_strat.kernels.loops.codes import FIRST_OF_BYTE, Array, load_codes
from hail_strat.kernels.loops.dot_microkernel import ROWS, multiply
from hail_strat.kernels.loops.simd import (
    add_as_doubles,
    floats,
    ints,
    load_floats,
    load_ints,
    loop,
    prefetch,
    store,
)

#: Samples whose limbs stay in the L2 cache while every variant passes.
SAMPLES_PER_SWEEP = 8192
#: Packed bytes of a variant, and steps of four variants, that are decoded at a time.
BYTES_PER_CHUNK, STEPS_PER_CHUNK = 256, 128
#: Vectors from one decoded variant or part to the next. A spare one keeps their cache sets apart.
_VARIANT, _PART = BYTES_PER_CHUNK // 16 + 1, STEPS_PER_CHUNK + 1


@loop
def _first_of_step(step: int) -> int:
    """Step ``step`` multiplies this row and those 4, 8 and 12 after it."""
    return 256 * (step >> 6) + 16 * (step & 15) + (step >> 4 & 3)


@loop
def split_into_limbs(integers: Array, limbs: Array) -> None:
    for step in range(len(limbs)):
        low = high = ints(0)
        for byte in range(4):
            row = load_ints(integers, (_first_of_step(step) + 4 * byte, 0))
            low |= (row & 255) << 8 * byte
            high |= (row + 128 >> 8 & 255) << 8 * byte
        store(limbs, (step, 0), low)
        store(limbs, (step, 64), high)


@loop
def times(
    packed: Array,
    rows: Array,
    blank: Array,
    heterozygous_only: int,
    integers: Array,
    limbs: Array,
    n_columns: int,
    scratch: Array,
    out: Array,
) -> None:
    sums, decoded = scratch[:ROWS], scratch[ROWS:]
    for sweep in range(0, len(blank), SAMPLES_PER_SWEEP >> 2):
        sweep_end = min(sweep + (SAMPLES_PER_SWEEP >> 2), len(blank))
        for first in range(0, len(rows), ROWS):
            n_rows = min(ROWS, len(rows) - first)
            for start in range(sweep, sweep_end, BYTES_PER_CHUNK):
                n_runs = min(BYTES_PER_CHUNK, sweep_end - start) >> 6
                for member in range(n_rows):
                    for run in range(n_runs):
                        calls = load_codes(packed, rows[first + member], start + 64 * run, blank)
                        prefetch(packed, (rows[min(first + member + ROWS, len(rows) - 1)], start + 64 * run))
                        values = codes.heterozygous(calls) if heterozygous_only else codes.dosages(calls)
                        for plane in range(4):
                            at = (_VARIANT * member + 4 * run + plane, 0)
                            store(decoded, at, values >> 2 * plane & FIRST_OF_BYTE)
                for group in range(len(limbs)):
                    multiply(decoded, (0, 0), limbs, (group, start, 0), (64 * _VARIANT, 4), n_runs, sums)
                    for member in range(n_rows):
                        add_as_doubles(load_ints(sums, (member, 0)), out, first + member, 16 * group)


@loop
def _exchange(first: Array, second: Array, shift: int, mask: int) -> tuple[Array, Array]:
    """Swap the fields of ``second`` under ``mask`` with the next higher ones of ``first``."""
    difference = ((first >> shift) ^ second) & mask
    return first ^ (difference << shift), second ^ difference


@loop
def _interleave(
    packed: Array, rows: Array, first: int, offset: int, blank: Array, decoded: Array, step: int
) -> None:
    """Put four variants' dosages side by side; lane l of part s is sample 16 l + s."""
    last = len(rows) - 1  # Later rows are multiplied by 0, so the last row stands in for them.
    for later in range(0, 16, 4):
        prefetch(packed, (rows[min(first + later, last)], offset + 128))
    a = codes.dosages(load_codes(packed, rows[min(first, last)], offset, blank))
    b = codes.dosages(load_codes(packed, rows[min(first + 4, last)], offset, blank))
    c = codes.dosages(load_codes(packed, rows[min(first + 8, last)], offset, blank))
    d = codes.dosages(load_codes(packed, rows[min(first + 12, last)], offset, blank))
    a, b = _exchange(a, b, 8, 0x00FF00FF00FF00FF)
    c, d = _exchange(c, d, 8, 0x00FF00FF00FF00FF)
    a, c = _exchange(a, c, 16, 0x0000FFFF0000FFFF)
    b, d = _exchange(b, d, 16, 0x0000FFFF0000FFFF)
    for plane in range(4):
        store(decoded, (_PART * (plane) + step, 0), a >> 2 * plane & FIRST_OF_BYTE)
        store(decoded, (_PART * (4 + plane) + step, 0), b >> 2 * plane & FIRST_OF_BYTE)
        store(decoded, (_PART * (8 + plane) + step, 0), c >> 2 * plane & FIRST_OF_BYTE)
        store(decoded, (_PART * (12 + plane) + step, 0), d >> 2 * plane & FIRST_OF_BYTE)


@loop
def transposed_times(
    packed: Array,
    rows: Array,
    blank: Array,
    integers: Array,
    limbs: Array,
    n_columns: int,
    unit: Array,
    shift: Array,
    scratch: Array,
    out: Array,
) -> None:
    sums, decoded = scratch[:ROWS], scratch[ROWS:]
    for offset in range(0, len(blank), 64):
        for start in range(0, limbs.shape[1], STEPS_PER_CHUNK):
            n_steps = min(STEPS_PER_CHUNK, limbs.shape[1] - start)
            for step in range(n_steps):
                _interleave(packed, rows, _first_of_step(start + step), offset, blank, decoded, step)
            for group in range(len(limbs)):
                scale = load_floats(unit, (group, 0))
                less = load_floats(shift, (group, 0)) if start == 0 else floats(0)
                for part in range(16):
                    for first in range(0, 16, ROWS):
                        at = (_PART * part, 4 * first)
                        multiply(decoded, at, limbs, (group, start, 0), (4, 64), n_steps >> 6, sums)
                        for member in range(ROWS):
                            cell = (group, 4 * offset + 16 * (first + member) + part, 0)
                            product = floats(load_ints(sums, (member, 0))) * scale - less
                            store(out, cell, load_floats(out, cell) + product)
