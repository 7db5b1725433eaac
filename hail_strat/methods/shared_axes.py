"""Which axes are shared by the chromosomes, and so are structure rather than LD.

Tracy-Widom allows for LD by an effective number of variants. That gives the noise eigenvalues their variance
but not their upper edge, which strong LD pushes further out. Here each axis is measured against its own
noise: how much the chromosomes disagree about its product with the Gram matrix.
"""

import numpy as np

from hail_strat.methods.axes import Axes
from hail_strat.methods.genome import GenomeMap
from hail_strat.methods.noise import MIN_SIGNAL, Noise
from hail_strat.methods.standardized import Standardized

#: The genome is cut into about this many stretches, between chromosomes unless one has most of the variants.
N_STRETCHES = 12
#: An axis that is clear of noise needs no pass, unless a stretch has this much more than its share of it.
MAX_UNEVENNESS = 0.04


def count_significant(matrix: Standardized, axes: Axes, loadings: np.ndarray, genome: GenomeMap) -> int:
    """Of the leading axes that pass Tracy-Widom, those up to the last that LD cannot account for.

    ``loadings`` are X times the axes. Takes half a pass, unless that last one is beyond doubt.
    """
    n_axes, stretch = min(axes.spectrum.n_significant(), loadings.shape[1]), _stretches(genome, matrix.used)
    sizes = np.bincount(stretch, matrix.used) / matrix.n_used
    if not n_axes or sizes.max() == 1:
        return n_axes
    vectors, values = axes.vectors[:, :n_axes], axes.spectrum.values[:n_axes]
    noise, last = Noise.of(axes.spectrum, matrix.n_samples), loadings[:, n_axes - 1] ** 2
    is_even = (np.bincount(stretch, last) / last.sum() - sizes).max() < MAX_UNEVENNESS
    if is_even and noise.signal_share(values)[-1] >= MIN_SIGNAL:
        return n_axes

    squares, overlaps = np.zeros(n_axes), np.zeros((n_axes, n_axes))
    for number in np.flatnonzero(sizes):
        rows = np.flatnonzero((stretch == number) & matrix.used)
        product = matrix.of_variants(rows).transposed_times(loadings[rows, :n_axes]) / (2 * matrix.n_used)
        deviation = product - sizes[number] * values * vectors
        squares, overlaps = squares + np.sum(deviation**2, axis=0), overlaps + (vectors.T @ deviation) ** 2
    # Chance gives noise this share about as often as it passes Tracy-Widom without LD.
    least = 1 / np.cbrt(matrix.n_samples / max(1, noise.ratio))
    shared: list[int] = []
    for axis in range(n_axes):
        # What lies along earlier structure is no noise of this axis, as in the Tracy-Widom test.
        disagreement = (squares[axis] - overlaps[shared, axis].sum()) / (1 - sizes @ sizes)
        if _signal_share(axes, axis, disagreement) > least:
            shared.append(axis)
    return shared[-1] + 1 if shared else 0


def _signal_share(axes: Axes, axis: int, disagreement: float) -> float:
    """The squared correlation of an axis with the true one is 1 - g²Q, for a ``disagreement`` Q.

    g is the Stieltjes transform of the noise at the axis's eigenvalue. With m and v the mean and variance of
    the later eigenvalues, that eigenvalue is m + 1/g + g sqrt(vQ) without LD, and a little less with it.
    """
    spectrum, n_later = axes.spectrum, len(axes.vectors) - 2 - axis
    _, sums, squares = spectrum.remaining(2 * spectrum.rest_squares_error)
    mean = sums[axis + 1] / n_later
    spread = np.sqrt(max((squares[axis + 1] / n_later - mean**2) * disagreement, 0))
    excess = spectrum.values[axis] - mean
    g = 2 / (excess + np.sqrt(max(excess**2 - 4 * spread, 0)))
    return float(1 - g**2 * disagreement) if excess**2 > 4 * spread else 0.0


def _stretches(genome: GenomeMap, used: np.ndarray) -> np.ndarray:
    """A number for each variant. Without a map, variants that are near in the input may be in LD."""
    contig = genome.contig + 1
    sizes = np.bincount(contig, used)
    if 2 * sizes.max() <= sizes.sum():
        rank = (np.cumsum(sizes) - sizes / 2)[contig]
    else:
        order, rank = np.argsort(genome.coordinate, kind="stable"), np.empty(len(used))
        rank[order] = np.cumsum(used[order]) - 0.5
    return np.asarray(rank * N_STRETCHES / sizes.sum(), np.intp)
