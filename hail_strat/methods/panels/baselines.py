"""Panels to compare with: by the loadings of principal components (Paschou et al. 2007), and at random."""

from dataclasses import replace

import numpy as np
from scipy.linalg import qr

from hail_strat.genotypes.engine import Engine
from hail_strat.methods.axes import cheapest_solver, principal_axes
from hail_strat.methods.panels.pool import Panel, Pool
from hail_strat.methods.standardized import Standardized

#: Pivoted QR thins this many of the best variants.
N_THINNED = 500


def pca_panel(pool: Pool, fit: Standardized, k: int, size: int, seed: int, threads: Engine) -> Panel:
    """Sum the squared loadings on ``k`` axes of the unscaled genotypes, then drop redundant variants."""
    fit, pool = _unscaled(fit), replace(pool, x=_unscaled(pool.x))
    vectors = principal_axes(fit, k, solver=cheapest_solver(fit), seed=seed, threads=threads).vectors[:, :k]
    squares = pool.x.times(vectors) ** 2
    scores = squares @ (1 / np.maximum(squares.sum(axis=0), 1e-300))
    n_included = len(pool.included)
    best = pool.best(scores, n_included + max(N_THINNED, size))
    rows = pool.decode(best.variants[: n_included + N_THINNED])
    basis = np.linalg.qr(rows[:n_included].T)[0]
    rows = rows[n_included:] - (rows[n_included:] @ basis) @ basis.T
    order = np.arange(len(best.variants))
    order[n_included : n_included + len(rows)] = n_included + qr(rows.T, mode="r", pivoting=True)[1]
    return Panel(best.variants[order[:size]], best.scores[order[:size]])


def random_panel(pool: Pool, size: int, random: np.random.Generator) -> Panel:
    """Variants drawn at random; their scores are NaN."""
    variants = pool.best(random.random(len(pool.free)), size).variants
    return Panel(variants, np.full(size, np.nan))


def _unscaled(x: Standardized) -> Standardized:
    return replace(x, scaling=replace(x.scaling, scale=x.used.astype(float)))
