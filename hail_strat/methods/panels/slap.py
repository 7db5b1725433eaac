"""SLAP and LAP (Zhang 2010): variants ranked by their weight in regressions on the eigenfunctions."""

from dataclasses import replace

import numpy as np
from scipy.linalg import orth

from hail_strat.methods.panels.lasso import AXES_PER_PASS, elastic_net
from hail_strat.methods.panels.pool import Panel, Pool
from hail_strat.methods.standardized import Standardized
from plink_adapter.frozen import frozen

#: Above this many samples a fixed lambda1 is no longer sparse, so the path stops at the size asked for.
MAX_SAMPLES_AT_FIXED_PENALTY = 5000
#: LAP's normal equations are solved to this share of their right-hand side.
TOLERANCE, MAX_PASSES = 2e-5, 1000


@frozen
class Regression:
    """The axes (n_samples, k) to fit, their ``weights`` rho, and SLAP's penalties."""

    axes: np.ndarray
    weights: np.ndarray
    lambda1: float = 1.0
    lambda2: float = 1e-6


def slap_panel(
    pool: Pool, regression: Regression, size: int, group_size: int | None, random: np.random.Generator
) -> Panel:
    """Solve over all variants at once or, with ``group_size``, by the paper's scan of groups."""
    given = _span_of_included(pool)
    remaining = np.flatnonzero(pool.free)
    n_kept = max(size, (group_size or 0) // 10)
    while group_size and len(remaining) > max(group_size, 4 * n_kept):
        kept = []
        for group in scattered_groups(remaining, max(group_size, 4 * n_kept), random):
            scores, ties, _ = _sparse_scores(pool.x.of_variants(group), regression, given, n_kept)
            kept.append(group[np.lexsort((-ties, -scores))[:n_kept]])
        remaining = np.sort(np.concatenate(kept))
    scores, ties = np.zeros(len(pool.free)), np.full(len(pool.free), -1.0)
    scores[remaining], ties[remaining], notes = _sparse_scores(
        pool.x.of_variants(remaining), regression, given, size
    )
    panel = pool.best(scores, size, ties)
    if n_unweighted := int((panel.scores == 0).sum()):
        notes += (
            f"{n_unweighted:,} variants of the panel have no weight in SLAP's solution, and are ranked by "
            "how close they come to having one. A smaller --lambda1 gives more of them a weight.",
        )
    return replace(panel, notes=notes)


def scattered_groups(variants: np.ndarray, group_size: int, random: np.random.Generator) -> list[np.ndarray]:
    """Deal each run of neighbours out at random, one to a group, which parts variants in LD."""
    n_groups = -(-len(variants) // group_size)
    runs = np.tile(np.arange(n_groups), (-(-len(variants) // n_groups), 1))
    dealt = random.permuted(runs, axis=1).ravel()[: len(variants)]
    return [variants[dealt == group] for group in range(n_groups)]


def lap_panel(pool: Pool, regression: Regression, size: int) -> Panel:
    """SLAP with no penalty."""
    given, scores, converged = _span_of_included(pool), np.zeros(len(pool.free)), True
    # Axes are solved a few at a time, since the solver holds four arrays of variants x axes.
    for first in range(0, len(regression.weights), AXES_PER_PASS):
        batch = slice(first, first + AXES_PER_PASS)
        squares, is_solved = minimum_norm(pool.candidates, regression.axes[:, batch], given)
        np.square(squares, out=squares)
        scores += squares @ (regression.weights[batch] / np.maximum(squares.sum(axis=0), 1e-300))
        converged &= is_solved
    panel = pool.best(scores, size)
    note = f"LAP's regression had not converged after {MAX_PASSES:,} passes; its ranking is approximate."
    return panel if converged else replace(panel, notes=(note,))


def minimum_norm(x: Standardized, targets: np.ndarray, given: np.ndarray) -> tuple[np.ndarray, bool]:
    """The shortest b that minimises |targets - X'b| beside the orthonormal columns ``given``.

    Also returns whether the conjugate gradients converged.
    """
    residual = targets - given @ (given.T @ targets)
    direction = x.times(residual)
    solution, squares = np.zeros_like(direction), _squares(direction)
    small = TOLERANCE**2 * squares
    for _ in range(MAX_PASSES):
        if not (is_unsolved := squares > small).any():
            return solution, True
        image = x.transposed_times(direction)
        image -= given @ (given.T @ image)
        step = is_unsolved * squares / np.maximum(_squares(image), 1e-300)
        solution += step * direction
        residual -= step * image
        gradient, previous = x.times(residual), squares
        squares = _squares(gradient)
        direction *= squares / np.maximum(previous, 1e-300)
        direction += gradient
    return solution, False


def _squares(columns: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", columns, columns)


def _span_of_included(pool: Pool) -> np.ndarray:
    """Orthonormal columns (n_samples, rank). The free variants need only explain what these do not."""
    if not pool.included.size:
        return np.empty((pool.x.n_samples, 0), np.float32)
    return orth(pool.x.dense(pool.included).T, rcond=1e-5)


def _sparse_scores(
    x: Standardized, regression: Regression, given: np.ndarray, size: int
) -> tuple[np.ndarray, np.ndarray, tuple[str, ...]]:
    """Each variant's score, a second score that breaks ties, and notes for the user.

    The score is the sum over axes of rho b^2, with each b at unit length. The second has gradients for b.
    """
    enough = None
    if x.n_samples > MAX_SAMPLES_AT_FIXED_PENALTY:
        enough = min(size, -(-2 * size // len(regression.weights)))
    fits = elastic_net(x, regression.axes, regression.lambda1, regression.lambda2, enough=enough, given=given)
    scores = np.zeros(x.genotypes.n_variants)
    for fit, weight in zip(fits, regression.weights, strict=True):
        scores[fit.variants] += (
            weight * fit.coefficients**2 / max(fit.coefficients @ fit.coefficients, 1e-300)
        )
    gradients = x.times(np.column_stack([fit.residual / fit.penalty for fit in fits]))
    notes: tuple[str, ...] = ()
    if (highest := max(fit.penalty for fit in fits)) > regression.lambda1:
        notes += (
            f"With {x.n_samples:,} samples, SLAP's penalty was lowered only until each axis had {enough:,} "
            f"variants: lambda1 is {min(fit.penalty for fit in fits):.3g} to {highest:.3g}.",
        )
    if not all(fit.converged for fit in fits):
        notes += ("SLAP's regression did not converge; its ranking is approximate. Raise --lambda1.",)
    return scores, np.square(gradients, out=gradients) @ regression.weights, notes
