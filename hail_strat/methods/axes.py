"""Principal axes of the normalised Gram matrix, by an exact or an iterative solver."""

from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np

from hail_strat.genotypes.engine import Engine
from hail_strat.kernels.calls import padded
from hail_strat.methods.eigen import Eigenpairs, Progress, dense_eigenpairs, fix_signs, leading_eigenpairs
from hail_strat.methods.gram_norm import Probes
from hail_strat.methods.long_rows import LongRows
from hail_strat.methods.standardized import Standardized
from hail_strat.methods.tracy_widom import Spectrum
from plink_adapter.frozen import frozen

Solver = Literal["exact", "iterative"]

#: The columns of one pass.
BLOCK = 16
#: Up to this many samples the Gram matrix costs less than the passes that would replace it.
ALWAYS_EXACT_SAMPLES = 700
#: Up to this many, so does its whole eigendecomposition.
DENSE_SAMPLES = 500
#: Rounding gives the null space eigenvalues of about this share of the first.
NEGLIGIBLE = 1e-6
#: So under this share the matrix has no more axes.
NULL_SHARE = 10 * NEGLIGIBLE
#: The passes round more: it has none once their eigenvalues add up to the trace within this share.
VALUE_ACCURACY = 1e-4
#: An eigenvalue is distinct if such a step comes after it, or if it stands so high above the block's last.
DISTINCT_STEP, DISTINCT_HEIGHT = 0.03, 0.1
#: The largest residual of a distinct eigenvalue, relative to it.
DISTINCT_TOLERANCE = 1e-3
#: The residual that leaves any other eigenvalue within 1%, and the one for choosing K.
NOISE_TOLERANCE, COUNTING_TOLERANCE = 0.018, 3e-3
#: Where variants far outnumber samples, noise is so narrow that any mixture of it has a small residual. So
#: an eigenvalue that the last pass raised by over this share is held to the second of those.
SETTLED_RISE = 2e-3
#: A first pass shows no rise. It is trusted for noise that reaches this multiple of the mean eigenvalue.
BROAD_NOISE = 1.5
COUNTING_PROBES = 96
#: Rough axes past the block, which take the place of those that go with their outliers.
N_RESERVE = 3 * BLOCK


@frozen
class Axes:
    """``vectors`` (fitted samples, at least k): unit length, summing to 0, largest entry positive.

    ``sketch.T @ sketch`` is the leading part of the Gram matrix, for the ``start`` of a similar fit. After
    such a start, the iterative solver leaves the rest of the ``spectrum`` to `with_norm`.
    """

    vectors: np.ndarray
    spectrum: Spectrum
    solver: Solver
    n_passes: int
    converged: bool
    sketch: np.ndarray

    @property
    def n_spanned(self) -> int:
        """How many of the vectors are axes of the data, and not of its null space."""
        values = self.spectrum.values
        is_left = self.spectrum.remaining()[1][:-1] > VALUE_ACCURACY * self.spectrum.trace
        is_left |= self.solver == "exact"
        return min(int((is_left & (values > NULL_SHARE * values[0])).sum()), self.spectrum.rank)

    def with_norm(self, matrix: Standardized, seed: int, n_probes: int | None = None) -> "Axes":
        """With the estimate that the Tracy-Widom test needs; given ``n_probes``, with so many more probes."""
        if n_probes is None and not np.isnan(self.spectrum.rest_squares):
            return self
        probes = Probes.of(
            matrix, n_probes or BLOCK, np.random.default_rng([seed, 1, len(self.spectrum.probed_squares)])
        )
        spectrum = probes.complete(self.spectrum, self.vectors)
        return replace(self, spectrum=spectrum, n_passes=self.n_passes + 1)


def cheapest_solver(matrix: Standardized) -> Solver:
    return "exact" if matrix.n_samples <= ALWAYS_EXACT_SAMPLES else "iterative"


def principal_axes(
    matrix: Standardized,
    k: int,
    *,
    solver: Solver,
    seed: int = 0,
    start: np.ndarray | None = None,
    must_count: bool = False,
    threads: Engine | None = None,
) -> Axes:
    """The top ``k`` axes, and a few more that are less accurate.

    Parameters
    ----------
    start : (any, fitted samples) array
        The ``sketch`` of a similar matrix, which saves passes.
    must_count
        Work harder on the Tracy-Widom test, because it is going to choose K.
    threads
        Share the work between the passes.
    """
    n, random, rows = matrix.n_samples, np.random.default_rng(seed), LongRows(threads)
    width, probes = min(padded(k + 2, BLOCK), n), None
    spectrum = Spectrum(np.empty(0), min(n - 1, matrix.n_used), matrix.gram_trace, np.nan)
    if solver == "exact":
        gram = matrix.gram()
        if n <= DENSE_SAMPLES:
            pairs = dense_eigenpairs(gram, width)
        else:
            block = _first_block(random.standard_normal((n, width)), start, rows)
            pairs = leading_eigenpairs(lambda v: (v.T @ gram).T, block, partial(_is_exact, k))
        rest_squares = max(float(np.vdot(gram, gram) - pairs.values @ pairs.values), 0.0)
        spectrum, n_passes = replace(spectrum, rest_squares=rest_squares), 1
    else:
        if start is None or must_count:
            probes = Probes.of(matrix, max(width, COUNTING_PROBES * must_count), random)
        fresh = random.standard_normal((n, width), np.float32) if probes is None else probes.block(width)
        tolerance = COUNTING_TOLERANCE if must_count else NOISE_TOLERANCE
        pairs = leading_eigenpairs(
            matrix.gram_times,
            _first_block(fresh, start, rows),
            partial(_is_accurate, k, tolerance, matrix.gram_trace / n),
            n_further=N_RESERVE,
            threads=threads,
        )
        n_passes = pairs.n_passes + (probes is not None)
    vectors = pairs.vectors[:, :width] - pairs.vectors[:, :width].mean(axis=0, dtype=np.float64)
    vectors /= np.maximum(np.linalg.norm(vectors, axis=0), 1e-300)
    spectrum = replace(spectrum, values=np.maximum(pairs.values[:width], 0.0))
    if probes is not None:
        values = spectrum.values
        is_noise = (1 - DISTINCT_HEIGHT) * values < values[-1]
        is_rough = is_noise & (pairs.residuals[:width] > DISTINCT_TOLERANCE * values)
        spectrum = probes.complete(spectrum, vectors, is_rough)
    return Axes(fix_signs(vectors), spectrum, solver, n_passes, pairs.converged, _sketch(pairs, start, rows))


def _first_block(fresh: np.ndarray, start: np.ndarray | None, rows: LongRows) -> np.ndarray:
    """The leading directions of ``start``, as far as it has any, and then those of ``fresh``."""
    block = np.ascontiguousarray(fresh.T)
    if start is not None:
        values, rotation = _leading_directions(start, len(block), rows)
        block[: len(values)] = rows.mix((rotation / np.sqrt(values)).T, start)
    return np.asarray(block - block.mean(axis=1, keepdims=True)).T


def _leading_directions(sketch: np.ndarray, count: int, rows: LongRows) -> tuple[np.ndarray, np.ndarray]:
    pairs = dense_eigenpairs(rows.overlaps(sketch, sketch), count)
    is_spanned = pairs.values > 100 * NEGLIGIBLE * pairs.values[0]
    return pairs.values[is_spanned], pairs.vectors[:, is_spanned]


def _sketch(pairs: Eigenpairs, earlier: np.ndarray | None, rows: LongRows) -> np.ndarray:
    """A fit that starts well takes few passes and learns little past its block, so the earlier one adds."""
    vectors = pairs.vectors.T.astype(np.float32, copy=False)
    sketch = rows.mix(np.diag(np.sqrt(np.maximum(pairs.values, 0))), vectors)
    if earlier is None:
        return sketch
    both = np.vstack([sketch, rows.mix(-rows.overlaps(earlier, vectors), vectors, earlier)])
    return rows.mix(_leading_directions(both, len(earlier), rows)[1].T, both)


def _is_exact(k: int, found: Progress) -> bool:
    limits = 1e-5 * np.maximum(found.values[:k], NEGLIGIBLE * found.values[0])
    return bool((found.residuals[:k] <= limits).all())


def _is_accurate(k: int, noise_tolerance: float, mean_value: float, found: Progress) -> bool:
    """The stopping rule. An eigenvalue is off by at most residual^2 / gap, an axis by residual / gap.

    Near-ties that run past the block are noise, or families: any mixture of them serves as well as another.
    """
    values = np.maximum(found.values, NEGLIGIBLE * found.values[0])
    is_null = found.values + found.residuals < NULL_SHARE * found.values[0]
    steps, height = -np.diff(values, prepend=np.inf, append=values[-1]), 1 - values[-1] / values
    precedes_step = np.maximum.accumulate((steps[1:] / values)[::-1])[::-1] > DISTINCT_STEP
    is_settled = (
        found.rises < SETTLED_RISE * values if found.n_passes > 1 else values > BROAD_NOISE * mean_value
    )
    tolerance = np.where(
        precedes_step | (height > DISTINCT_HEIGHT),
        np.clip(np.sqrt(5e-5 * height), 1e-4, DISTINCT_TOLERANCE),
        np.where(is_settled, noise_tolerance, COUNTING_TOLERANCE),
    )
    gaps = np.minimum(steps[:-1], steps[1:]) / values
    tolerance = np.where(gaps > DISTINCT_STEP, np.minimum(tolerance, 3e-3 * gaps), tolerance)
    return bool((is_null | (found.residuals <= tolerance * values))[:k].all())
