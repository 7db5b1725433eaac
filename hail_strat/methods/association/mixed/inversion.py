"""Inverses of positive definite matrices, in place. Only the lower triangle of the input is read.

Matrix products do the work. That is as quick as SciPy's LAPACK wrappers, which hold the GIL and so would keep
the chromosomes from running side by side.
"""

import numpy as np

#: Products go by strips this wide, to skip the half of a triangular or symmetric matrix that adds nothing.
STRIP_WIDTH = 128
#: Up to this size NumPy's own routines are quicker.
MAX_UNSPLIT = 64


def invert(matrix: np.ndarray) -> None:
    invert_cholesky_factor(matrix)
    for strip in _strips(len(matrix)):
        start, stop = strip.start, strip.stop
        matrix[strip, :stop] = matrix[start:, strip].T @ matrix[start:, :stop]
        matrix[:start, strip] = matrix[strip, :start].T


def invert_cholesky_factor(matrix: np.ndarray) -> None:
    """Overwrite ``matrix`` = L L' with the inverse of L, by halves."""
    if len(matrix) <= MAX_UNSPLIT:
        matrix[:] = np.linalg.inv(np.linalg.cholesky(matrix))
        return
    half = len(matrix) // 2
    first, below, second = matrix[:half, :half], matrix[half:, :half], matrix[half:, half:]
    invert_cholesky_factor(first)
    for strip in reversed(_strips(half)):
        below[:, strip] = below[:, : strip.stop] @ first[strip, : strip.stop].T
    subtract_outer_product(second, below)
    invert_cholesky_factor(second)
    # The inverse's corner is -second @ below @ first.
    for strip in _strips(half):
        below[:, strip] = below[:, strip.start :] @ first[strip.start :, strip]
    for strip in reversed(_strips(len(second))):
        below[strip] = -second[strip, : strip.stop] @ below[: strip.stop]
    matrix[:half, half:] = 0


def subtract_outer_product(matrix: np.ndarray, factor: np.ndarray) -> None:
    """Take ``factor @ factor.T`` from the lower triangle. The upper one then means nothing."""
    for strip in _strips(len(matrix)):
        matrix[strip, : strip.stop] -= factor[strip] @ factor[: strip.stop].T


def _strips(length: int) -> list[slice]:
    return [slice(start, min(start + STRIP_WIDTH, length)) for start in range(0, length, STRIP_WIDTH)]
