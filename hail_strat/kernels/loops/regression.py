"""One exact regression per variant, from the whole design's cross-products less its missing rows."""

import numpy as np

from hail_strat.kernels.loops.codes import Array
from hail_strat.kernels.loops.simd import doubles, load_doubles, loop, store

#: An orthonormal column with less squared length left than this is collinear among the called samples.
MIN_PIVOT = 1e-9
#: Missing rows that stay in the L1 cache while all their products are taken.
ROWS_PER_RUN = 96


@loop
def _subtract_rows(table: Array, rows: Array, n_basis: int, cross: Array, moments: Array) -> None:
    for column in range(0, table.shape[1], 8):
        sums = squares = doubles(0)
        for row in rows:
            values = load_doubles(table, (row, column))
            sums += values
            squares += values * values
        store(moments, (1, column), load_doubles(moments, (1, column)) - squares)
        store(moments, (2, column), load_doubles(moments, (2, column)) - sums)
    for column in range(0, cross.shape[1], 8):
        for first in range(0, min(n_basis, column + 8), 4):
            a, b = load_doubles(cross, (first, column)), load_doubles(cross, (first + 1, column))
            c, d = load_doubles(cross, (first + 2, column)), load_doubles(cross, (first + 3, column))
            for row in rows:
                values = load_doubles(table, (row, column))
                a -= values * table[row, np.uint64(first)]
                b -= values * table[row, np.uint64(first + 1)]
                c -= values * table[row, np.uint64(first + 2)]
                d -= values * table[row, np.uint64(first + 3)]
            store(cross, (first, column), a)
            store(cross, (first + 1, column), b)
            store(cross, (first + 2, column), c)
            store(cross, (first + 3, column), d)


@loop
def _eliminate(cross: Array, moments: Array, coefficients: Array) -> tuple[int, float]:
    """Project the basis out of ``moments``; return its rank, and the dosage's squares that it explains."""
    n_basis, rank, explained = len(coefficients), 0, 0.0
    for column in range(0, cross.shape[1], 8):
        store(moments, (3, column), load_doubles(moments, (1, column)))
    for k in range(n_basis):
        if cross[k, k] < MIN_PIVOT:
            continue
        inverse = 1 / cross[k, k]
        factor = coefficients[k] = moments[0, k] * inverse
        rank, explained = rank + 1, explained + factor * moments[0, k]
        for column in range(k >> 3 << 3, cross.shape[1], 8):
            pivot_row = load_doubles(cross, (k, column))
            store(moments, (0, column), load_doubles(moments, (0, column)) - pivot_row * factor)
            store(moments, (3, column), load_doubles(moments, (3, column)) - pivot_row * pivot_row * inverse)
            for row in range(k + 1, min(n_basis, column + 8)):
                store(
                    cross,
                    (row, column),
                    load_doubles(cross, (row, column)) - pivot_row * (cross[k, row] * inverse),
                )
    for k in range(n_basis - 2, -1, -1):
        if cross[k, k] >= MIN_PIVOT:
            later = 0.0
            for row in range(k + 1, n_basis):
                later += cross[k, row] * coefficients[row]
            coefficients[k] -= later / cross[k, k]
    return rank, explained


@loop
def adjust(
    table: Array,
    whole_cross: Array,
    starts: Array,
    samples: Array,
    cross: Array,
    moments: Array,
    coefficients: Array,
    rank: Array,
    explained: Array,
) -> None:
    for variant in range(len(moments)):
        for row in range(cross.shape[0]):
            for column in range(0, cross.shape[1], 8):
                store(cross, (row, column), load_doubles(whole_cross, (row, column)))
        for first in range(starts[variant], starts[variant + 1], ROWS_PER_RUN):
            rows = samples[first : min(first + ROWS_PER_RUN, starts[variant + 1])]
            _subtract_rows(table, rows, coefficients.shape[1], cross, moments[variant])
        rank[variant], explained[variant] = _eliminate(cross, moments[variant], coefficients[variant])
