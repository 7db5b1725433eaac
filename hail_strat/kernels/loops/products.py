"""Products of centred packed calls with quantised columns, in groups of 16 columns.

Shifting and masking 64 packed bytes gives every fourth of 256 samples. Instead of putting those back
in order, ``quantize`` lays the other operand out in the same order: see ``_first_of_step``.
"""

import numpy as np

from hail_strat.kernels.loops import codes
from hail_strat.kernels.loops.codes import FIRST_OF_BYTE, Array, load_codes
from hail_strat.kernels.loops.microkernel import ROWS, multiply
from hail_strat.kernels.loops.simd import (
    doubles,
    floats,
    ints,
    lane,
    larger_magnitude,
    load_doubles,
    load_floats,
    load_ints,
    loop,
    prefetch,
    store,
    widen,
)

#: The largest integer whose low and high bytes are both signed bytes.
LARGEST = 127 * 256 + 127
#: Samples whose limbs stay in the L2 cache while every variant passes.
SAMPLES_PER_SWEEP = 8192
#: Missing calls by which fetching their samples' sums runs ahead of adding to them.
CALLS_AHEAD = 24


@loop
def _first_of_step(step: int) -> int:
    """Step ``step`` multiplies this row and those 4, 8 and 12 after it."""
    return 256 * (step >> 6) + 16 * (step & 15) + (step >> 4 & 3)


@loop
def quantize(values: Array, unit: Array, integers: Array, limbs: Array, sums: Array) -> None:
    """Round ``values`` (groups, rows, 16) to multiples of a ``unit`` per column."""
    for group in range(values.shape[0]):
        largest = floats(1e-30)
        for row in range(values.shape[1]):
            largest = larger_magnitude(largest, load_floats(values, (group, row, 0)))
        store(unit, (group, 0), largest / LARGEST)
        inverse = floats(LARGEST) / largest
        for first_step in range(0, limbs.shape[1], 64):
            run_sum = ints(0)
            for step in range(first_step, first_step + 64):
                low = high = ints(0)
                for byte in range(4):
                    row = _first_of_step(step) + 4 * byte
                    rounded = ints(load_floats(values, (group, row, 0)) * inverse)
                    store(integers, (group, row, 0), rounded)
                    run_sum += rounded
                    low |= (rounded & 255) << 8 * byte
                    high |= (rounded + 128 >> 8 & 255) << 8 * byte
                store(limbs, (group, step, 0), low)
                store(limbs, (group, step, 64), high)
            for column in range(16):
                sums[group, column] += lane(run_sum, column)


@loop
def times(
    packed: Array,
    rows: Array,
    blank: Array,
    heterozygous_only: int,
    limbs: Array,
    decoded: Array,
    sums: Array,
    out: Array,
) -> None:
    """Add dosages times integers to ``out`` (variants, columns); a missing call counts 0."""
    chunk = decoded.shape[1] >> 8 << 6
    for sweep in range(0, len(blank), SAMPLES_PER_SWEEP >> 2):
        sweep_end = min(sweep + (SAMPLES_PER_SWEEP >> 2), len(blank))
        for first in range(0, len(rows), ROWS):
            n_rows = min(ROWS, len(rows) - first)
            for start in range(sweep, sweep_end, chunk):
                n_runs = min(chunk, sweep_end - start) >> 6
                for member in range(n_rows):
                    for run in range(n_runs):
                        calls = load_codes(packed, rows[first + member], start + 64 * run, blank)
                        prefetch(packed, (rows[min(first + member + ROWS, len(rows) - 1)], start + 64 * run))
                        values = codes.heterozygous(calls) if heterozygous_only else codes.dosages(calls)
                        for plane in range(4):
                            store(
                                decoded, (member, 256 * run + 64 * plane), values >> 2 * plane & FIRST_OF_BYTE
                            )
                for group in range(len(limbs)):
                    multiply(decoded, (0, 0), limbs, (group, start, 0), (decoded.shape[1], 4), n_runs, sums)
                    for member in range(n_rows):
                        _add_lanes(load_ints(sums, (member, 0)), out, first + member, 16 * group)


@loop
def _add_lanes(vector: Array, out: Array, row: int, column: int) -> None:
    low, high = widen(vector)
    store(out, (row, column), load_doubles(out, (row, column)) + low)
    store(out, (row, column + 8), load_doubles(out, (row, column + 8)) + high)


@loop
def center(
    mean: Array, starts: Array, samples: Array, integers: Array, sums: Array, unit: Array, out: Array
) -> None:
    """Finish ``times``: subtract the mean times the sum over called samples, and undo the quantisation."""
    for group in range(len(integers)):
        for variant in range(len(mean)):
            absent_low = absent_high = doubles(0)
            # The runs are short enough that the 32-bit sums cannot overflow.
            for first in range(starts[variant], starts[variant + 1], 65536):
                absent = ints(0)
                for index in range(first, min(first + 65536, starts[variant + 1])):
                    absent += load_ints(integers, (group, samples[np.uint64(index)], 0))
                low, high = widen(absent)
                absent_low, absent_high = absent_low + low, absent_high + high
            for half, absent_half in ((0, absent_low), (8, absent_high)):
                at = (variant, 16 * group + half)
                called = load_doubles(sums, (group, half)) - absent_half
                store(
                    out,
                    at,
                    (load_doubles(out, at) - called * mean[variant]) * load_doubles(unit, (group, half)),
                )


@loop
def _interleave(
    packed: Array, rows: Array, first: int, offset: int, blank: Array, decoded: Array, step: int
) -> None:
    """Put four variants' dosages side by side; lane l of ``decoded[s, step]`` is sample 16 l + s."""
    last = len(rows) - 1  # Later rows are multiplied by 0, so the last row stands in for them.
    for later in range(0, 16, 4):
        prefetch(packed, (rows[min(first + later, last)], offset + 128))
    a = codes.dosages(load_codes(packed, rows[min(first, last)], offset, blank))
    b = codes.dosages(load_codes(packed, rows[min(first + 4, last)], offset, blank))
    c = codes.dosages(load_codes(packed, rows[min(first + 8, last)], offset, blank))
    d = codes.dosages(load_codes(packed, rows[min(first + 12, last)], offset, blank))
    a, b = codes.exchange(a, b, 8, 0x00FF00FF00FF00FF)
    c, d = codes.exchange(c, d, 8, 0x00FF00FF00FF00FF)
    a, c = codes.exchange(a, c, 16, 0x0000FFFF0000FFFF)
    b, d = codes.exchange(b, d, 16, 0x0000FFFF0000FFFF)
    for plane in range(4):
        store(decoded, (plane, step, 0), a >> 2 * plane & FIRST_OF_BYTE)
        store(decoded, (4 + plane, step, 0), b >> 2 * plane & FIRST_OF_BYTE)
        store(decoded, (8 + plane, step, 0), c >> 2 * plane & FIRST_OF_BYTE)
        store(decoded, (12 + plane, step, 0), d >> 2 * plane & FIRST_OF_BYTE)


@loop
def transposed_times(
    packed: Array,
    rows: Array,
    blank: Array,
    limbs: Array,
    unit: Array,
    shift: Array,
    decoded: Array,
    sums: Array,
    out: Array,
) -> None:
    """Add transposed dosages times columns, less ``shift``, to ``out`` (groups, samples, 16)."""
    chunk = decoded.shape[1] >> 6 << 6
    for offset in range(0, len(blank), 64):
        for start in range(0, limbs.shape[1], chunk):
            n_steps = min(chunk, limbs.shape[1] - start)
            for step in range(n_steps):
                _interleave(packed, rows, _first_of_step(start + step), offset, blank, decoded, step)
            for group in range(len(limbs)):
                scale = load_floats(unit, (group, 0))
                less = load_floats(shift, (group, 0)) if start == 0 else floats(0)
                for part in range(16):
                    for first in range(0, 16, ROWS):
                        at = (part, 0, 4 * first)
                        multiply(decoded, at, limbs, (group, start, 0), (4, 64), n_steps >> 6, sums)
                        for member in range(ROWS):
                            cell = (group, 4 * offset + 16 * (first + member) + part, 0)
                            product = floats(load_ints(sums, (member, 0))) * scale - less
                            store(out, cell, load_floats(out, cell) + product)


@loop
def add_imputed(
    mean: Array, starts: Array, samples: Array, integers: Array, unit: Array, shift: Array, out: Array
) -> None:
    """Give ``out`` the share of missing calls imputed by the mean, and ``shift`` that of every sample."""
    for group in range(len(integers)):
        all_low = all_high = doubles(0)
        for variant in range(len(mean)):
            row = load_ints(integers, (group, variant, 0))
            low, high = widen(row)
            all_low, all_high = all_low + low * mean[variant], all_high + high * mean[variant]
            imputed = floats(row) * load_floats(unit, (group, 0)) * mean[variant]
            for index in range(starts[variant], starts[variant + 1]):
                prefetch(out, (group, samples[np.uint64(min(index + CALLS_AHEAD, len(samples) - 1))], 0))
                cell = (group, samples[np.uint64(index)], 0)
                store(out, cell, load_floats(out, cell) + imputed)
        for column in range(8):
            shift[group, column] = lane(all_low, column) * unit[group, column]
            shift[group, 8 + column] = lane(all_high, column) * unit[group, 8 + column]
