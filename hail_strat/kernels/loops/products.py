"""Products of centred packed calls with quantised columns, in groups of 16 columns.

The dense part has two forms, which give the same integer sums: ``times`` adds dosages times integers to
``out`` (variants, columns), and ``transposed_times`` adds transposed dosages times columns, less ``shift``,
to ``out`` (groups, samples, 16). A missing call counts 0 in both. Both forms take the same parameters:
``lookups`` reads the ``integers`` of ``n_columns``, and ``dot_products`` all their ``limbs``.
"""

import numpy as np

from hail_strat.kernels.loops import dot_products, lookups
from hail_strat.kernels.loops.codes import Array
from hail_strat.kernels.loops.dot_products import split_into_limbs
from hail_strat.kernels.loops.lookup_microkernel import TRIPLES_PER_STEP
from hail_strat.kernels.loops.processor import instruction_sets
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
from hail_strat.kernels.loops.squares import SIDE

#: The magnitudes of so many consecutive integers add up to ``LARGEST`` at most, for the sake of ``lookups``.
ROWS_PER_STEP = 3 * TRIPLES_PER_STEP
#: Both its bytes are signed bytes, and 1 to 6 divide it, so that a column of 0 and 1 is exact.
LARGEST = 32580
#: Missing calls by which fetching their samples' sums runs ahead of adding to them.
CALLS_AHEAD = 24

_dense = lookups if instruction_sets().quick_lookups else dot_products
times, transposed_times = _dense.times, _dense.transposed_times


@loop
def quantize(values: Array, unit: Array, integers: Array, limbs: Array, sums: Array) -> None:
    """Round ``values`` (groups, rows, 16) to multiples of a ``unit`` per column."""
    for group in range(values.shape[0]):
        largest = _largest_step(values[group])
        store(unit, (group, 0), largest / LARGEST)
        inverse = floats(LARGEST) / largest
        for first in range(0, values.shape[1], SIDE):
            run_sum = ints(0)
            for row in range(first, first + SIDE):
                rounded = ints(load_floats(values, (group, row, 0)) * inverse)
                store(integers, (group, row, 0), rounded)
                run_sum += rounded
            for column in range(16):
                sums[group, column] += lane(run_sum, column)
        split_into_limbs(integers[group], limbs[group])


@loop
def _largest_step(values: Array) -> Array:
    """The largest sum of the magnitudes in one step's rows. Steps start again with each square."""
    largest = floats(1e-30)
    for square in range(0, len(values), SIDE):
        for first in range(square, square + SIDE, ROWS_PER_STEP):
            magnitudes = floats(0)
            for row in range(first, min(first + ROWS_PER_STEP, square + SIDE)):
                magnitudes += larger_magnitude(floats(0), load_floats(values, (row, 0)))
            largest = larger_magnitude(largest, magnitudes)
    return largest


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
def add_imputed(
    mean: Array,
    starts: Array,
    ends: Array,
    samples: Array,
    integers: Array,
    unit: Array,
    shift: Array,
    out: Array,
) -> None:
    """Give ``out`` the share of missing calls imputed by the mean, and ``shift`` that of every sample."""
    for group in range(len(integers)):
        all_low = all_high = doubles(0)
        for variant in range(len(mean)):
            row = load_ints(integers, (group, variant, 0))
            low, high = widen(row)
            all_low, all_high = all_low + low * mean[variant], all_high + high * mean[variant]
            imputed = floats(row) * load_floats(unit, (group, 0)) * mean[variant]
            for index in range(starts[variant], ends[variant]):
                prefetch(out, (group, samples[np.uint64(min(index + CALLS_AHEAD, len(samples) - 1))], 0))
                cell = (group, samples[np.uint64(index)], 0)
                store(out, cell, load_floats(out, cell) + imputed)
        for column in range(8):
            shift[group, column] = lane(all_low, column) * unit[group, column]
            shift[group, 8 + column] = lane(all_high, column) * unit[group, 8 + column]
