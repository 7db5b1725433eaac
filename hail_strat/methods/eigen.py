"""Leading eigenpairs of a symmetric operator, by block Lanczos with thick restarts."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hail_strat.genotypes.engine import Engine
from hail_strat.methods.long_rows import LongRows
from plink_adapter.frozen import frozen

Operator = Callable[[np.ndarray], np.ndarray]

#: The basis is restarted at this many blocks, or sooner if it would outgrow the bytes below.
MAX_BLOCKS = 24
MAX_BASIS_BYTES = 320 << 20
MAX_PASSES = 300
#: A block's direction is rounding error under this share of its longest; a unit row's, under this length.
LEAST_SHARE, LEAST_LENGTH = 1e-6, 1e-3
#: One is usual. A lost direction takes one to find, and two more for the random one that replaces it.
MAX_PROJECTIONS = 4


class Progress(NamedTuple):
    """The leading eigenvalues so far, the norms of ``A v - value v``, and what the last pass added."""

    values: np.ndarray
    residuals: np.ndarray
    rises: np.ndarray
    n_passes: int


@frozen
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
    threads: Engine | None = None,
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
    threads
        Share the work between the passes.
    """
    n, width = start.shape
    if n <= 4 * width:
        return dense_eigenpairs(operator(np.eye(n)), width + n_further)
    affordable = MAX_BASIS_BYTES // start.nbytes
    capacity = width * min(max(6, min(MAX_BLOCKS, affordable)), n // width - 1)
    # One vector a row, so that the part in use is contiguous.
    basis = np.empty((capacity, n), start.dtype)
    projected = np.zeros((capacity, capacity))
    random, rows = np.random.default_rng(0), LongRows(threads)
    first = np.ascontiguousarray(start.T)
    block = _next_block(first, rows.exact_squares(first), basis[:0], random, rows)
    size = coupled = n_passes = 0
    earlier = np.zeros(width)
    while True:
        basis[size : size + width] = block
        size, n_passes = size + width, n_passes + 1
        image = operator(block.T).T.astype(start.dtype, copy=False)
        # But for rounding, the image is orthogonal to the rows before ``coupled``.
        overlap = projected[size - width : size, coupled:size] = rows.overlaps(image, basis[coupled:size])
        remainder = rows.mix(-overlap, basis[coupled:size], image)
        squares, coupled = rows.exact_squares(remainder), size - width

        values, rotation = np.linalg.eigh(projected[:size, :size], UPLO="L")
        values, rotation = values[::-1], rotation[:, ::-1]
        newest = rotation[size - width :]
        residuals = np.sqrt(np.maximum(np.sum(newest * (squares @ newest), axis=0), 0))
        rises, earlier = values[:width] - earlier, values[:width]
        converged = is_accurate(Progress(values[:width], residuals[:width], rises, n_passes))
        if converged or n_passes >= max_passes:
            wanted = slice(width + n_further)
            vectors = rows.mix(rotation[:, wanted].T, basis[:size]).T
            return Eigenpairs(values[wanted], vectors, residuals[wanted], n_passes, converged)
        block = _next_block(remainder, squares, basis[:size], random, rows)
        if size == capacity:
            kept = width * max(1, capacity // width // 3)
            basis[:kept] = rows.mix(rotation[:, :kept].T, basis)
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
    remainder: np.ndarray, squares: np.ndarray, basis: np.ndarray, random: np.random.Generator, rows: LongRows
) -> np.ndarray:
    """Orthonormal rows that are orthogonal to ``basis``, and with it span ``remainder``."""
    block = _unit_rows(remainder, squares, LEAST_SHARE * np.sqrt(squares.diagonal().max()), random, rows)
    for _ in range(MAX_PROJECTIONS):
        shared = rows.overlaps(block, basis)
        block = rows.mix(-shared, basis, block)
        squares = rows.exact_squares(block)
        block = _unit_rows(block, squares, LEAST_LENGTH, random, rows)
        # What is left of a direction that lay mostly within the basis has the rounding error of the whole.
        if np.linalg.eigvalsh(squares)[0] > 0.25:
            break
    return block


def _unit_rows(
    block: np.ndarray, squares: np.ndarray, least: float, random: np.random.Generator, rows: LongRows
) -> np.ndarray:
    """The principal directions of ``block``, with a random one for each that is no longer than ``least``."""
    values, vectors = np.linalg.eigh(squares)
    is_lost = values <= least**2
    unit = rows.mix((vectors / np.sqrt(np.where(is_lost, np.inf, values))).T, block)
    unit[is_lost] = random.standard_normal((is_lost.sum(), block.shape[1])) / np.sqrt(block.shape[1])
    return unit
