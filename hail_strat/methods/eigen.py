"""Leading eigenpairs of a symmetric operator, by block Lanczos with thick restarts."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

Operator = Callable[[np.ndarray], np.ndarray]

#: The basis is restarted at this many blocks, or sooner if it would outgrow the bytes below.
MAX_BLOCKS = 24
MAX_BASIS_BYTES = 320 << 20
MAX_PASSES = 300


class Progress(NamedTuple):
    """The estimates of the leading eigenvalues so far, and the norms of ``A v - value v``."""

    values: np.ndarray
    residuals: np.ndarray
    n_passes: int


@dataclass(frozen=True)
class Eigenpairs:
    """Largest first. ``residuals`` are the norms of ``A v - value v``."""

    values: np.ndarray
    vectors: np.ndarray
    residuals: np.ndarray
    n_passes: int = 0
    converged: bool = True


def dense_eigenpairs(matrix: np.ndarray, count: int) -> Eigenpairs:
    values, vectors = np.linalg.eigh(matrix)
    values, vectors = values[::-1][:count], vectors[:, ::-1][:, :count]
    return Eigenpairs(values, vectors, np.zeros_like(values))


def leading_eigenpairs(
    operator: Operator,
    start: np.ndarray,
    is_accurate: Callable[[Progress], bool],
    *,
    n_further: int = 0,
    max_passes: int = MAX_PASSES,
) -> Eigenpairs:
    """Iterate until ``is_accurate``, or report after ``max_passes`` that it never was.

    Parameters
    ----------
    operator
        Multiplies an (n, b) array.
    start : (n, b) array
        Random, or near the answer. The basis takes its dtype, and b pairs are returned.
    n_further
        Up to so many rougher pairs follow those.
    """
    n, width = start.shape
    if n <= 4 * width:
        return dense_eigenpairs(operator(np.eye(n)), width + n_further)
    affordable = MAX_BASIS_BYTES // start.nbytes
    capacity = width * min(max(6, min(MAX_BLOCKS, affordable)), n // width - 1)
    # One vector a row, so that the part in use is contiguous.
    basis = np.empty((capacity, n), start.dtype)
    projected = np.zeros((capacity, capacity))
    random = np.random.default_rng(0)
    block, size, coupled, n_passes = _orthonormal(_orthonormal(start.T)), 0, 0, 0
    while True:
        basis[size : size + width] = block
        size, n_passes = size + width, n_passes + 1
        image = np.ascontiguousarray(operator(block.T).T, start.dtype)
        # But for rounding, the image is orthogonal to the rows before ``coupled``.
        overlap = image @ basis[coupled:size].T
        projected[size - width : size, coupled:size] = overlap
        remainder = image - overlap @ basis[coupled:size]
        block = _next_block(remainder, basis[:size], float(np.abs(overlap).max()), random)
        coupled = size - width

        values, rotation = np.linalg.eigh(projected[:size, :size], UPLO="L")
        values, rotation = values[::-1], rotation[:, ::-1].astype(start.dtype)
        residuals = np.linalg.norm((block @ remainder.T) @ rotation[size - width :], axis=0)
        converged = is_accurate(Progress(values[:width], residuals[:width], n_passes))
        if converged or n_passes >= max_passes:
            wanted = slice(width + n_further)
            vectors = (rotation[:, wanted].T @ basis[:size]).T
            return Eigenpairs(values[wanted], vectors, residuals[wanted], n_passes, converged)
        if size == capacity:
            kept = width * max(1, capacity // width // 3)
            basis[:kept] = rotation[:, :kept].T @ basis
            projected[:] = 0
            projected[range(kept), range(kept)] = values[:kept]
            size, coupled = kept, 0


def column_lengths(matrix: np.ndarray) -> np.ndarray:
    """Five times quicker than ``np.linalg.norm`` on a tall matrix."""
    lengths: np.ndarray = np.sqrt(np.einsum("ij,ij->j", matrix, matrix, dtype=np.float64))
    return lengths


def fix_signs(vectors: np.ndarray) -> np.ndarray:
    """Make each column's entry of largest magnitude positive, so that runs and engines agree."""
    largest = vectors[np.abs(vectors).argmax(axis=0), np.arange(vectors.shape[1])]
    return vectors * np.where(largest < 0, -1, 1)


def _next_block(
    remainder: np.ndarray, basis: np.ndarray, norm: float, random: np.random.Generator
) -> np.ndarray:
    """Orthonormal rows that span ``remainder`` and are orthogonal to ``basis``."""
    block = remainder.astype(np.float64)
    spectrum = np.linalg.eigvalsh(block @ block.T)
    noise = 100 * np.finfo(basis.dtype).eps * max(norm, 1e-30)
    if spectrum[0] < max(noise**2, 1e-13 * spectrum[-1]):
        # The operator has no new direction to give, so random ones fill the block.
        block += (
            max(noise, 1e-6 * spectrum[-1] ** 0.5)
            * random.standard_normal(block.shape)
            / block.shape[1] ** 0.5
        )
        block -= (block @ basis.T) @ basis
    block = _orthonormal(block).astype(basis.dtype)
    return _orthonormal(block - (block @ basis.T) @ basis)


def _orthonormal(rows: np.ndarray) -> np.ndarray:
    exact = rows.astype(np.float64)
    values, vectors = np.linalg.eigh(exact @ exact.T)
    whitening = vectors / np.sqrt(np.maximum(values, 1e-15 * values[-1]))
    orthonormal: np.ndarray = (whitening.T @ exact).astype(rows.dtype)
    return orthonormal
