"""For each marker of a panel, the candidate that could best take its place."""

import numpy as np

from hail_strat.methods.panels.pool import Pool, decode

#: The kernels' width, twice.
MARKERS_PER_PASS = 32


def find_substitutes(pool: Pool, panel: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A distinct row of the pool outside ``panel`` for each of its rows, and their r2; -1 and NaN for none.

    It is the one whose dosages are most like the marker's: a neighbour in LD, or else a variant that follows
    the same ancestries. Better markers choose first.
    """
    x, is_free = pool.x, pool.free.copy()
    is_free[panel] = False
    squares = np.maximum(x.counts.sum_of_squares * x.scaling.scale**2, 1e-30)
    rows, r2 = np.full(len(panel), -1), np.full(len(panel), np.nan)
    for start in range(0, len(panel), MARKERS_PER_PASS):
        markers = panel[start : start + MARKERS_PER_PASS]
        products = x.times(decode(x.of_variants(markers), x.samples).T)
        for place, (marker, column) in enumerate(zip(markers, products.T, strict=True), start):
            shares = np.where(is_free, column**2 / (squares * squares[marker]), 0)
            if shares[best := shares.argmax()] > 0:
                rows[place], r2[place], is_free[best] = best, min(shares[best], 1), False
    return rows, r2
