"""How good a panel is: against the full embedding, and within itself."""

import numpy as np

from hail_strat.methods.panels.pool import Pool, unit_rows

MANTEL_SAMPLES, MANTEL_PERMUTATIONS = 300, 999
R2_EDGES = np.linspace(0, 1, 11)


def axis_correlations(panel_scores: np.ndarray, full_scores: np.ndarray) -> np.ndarray:
    """Pearson's r on each axis."""
    return np.einsum("ij,ij->i", unit_rows(panel_scores.T.copy()), unit_rows(full_scores.T.copy()))


def mantel_test(first: np.ndarray, second: np.ndarray, random: np.random.Generator) -> tuple[float, float]:
    """The correlation of the distances between samples in two embeddings, and its permutation P."""
    n = min(len(first), MANTEL_SAMPLES)
    chosen = random.permutation(len(first))[:n]
    fixed, moving = _centred_distances(first[chosen]), _centred_distances(second[chosen])
    orders = [np.arange(n), *(random.permutation(n) for _ in range(MANTEL_PERMUTATIONS))]
    r = np.array([np.vdot(fixed, moving.take(order, 0).take(order, 1)) for order in orders])
    return float(r[0]), float((r >= r[0]).mean())


def _centred_distances(points: np.ndarray) -> np.ndarray:
    """The distances between points, scaled to mean 0 and length 1 off the diagonal, with 0 on it."""
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    distances -= distances.sum() / (distances.size - len(points))
    np.fill_diagonal(distances, 0)
    return (distances / max(float(np.linalg.norm(distances)), 1e-300)).astype(np.float32)


def r2_histogram(pool: Pool, variants: np.ndarray) -> np.ndarray:
    """The number of pairs of these variants with r2 in each bin of ``R2_EDGES``."""
    rows, counts = unit_rows(pool.decode(variants)), np.zeros(len(R2_EDGES) - 1, int)
    for first in range(0, len(rows), 512):
        squares = np.minimum((rows[first : first + 512] @ rows[first:].T) ** 2, 1)
        counts += np.histogram(squares[np.triu(np.ones(squares.shape, bool), 1)], R2_EDGES)[0]
    return counts
