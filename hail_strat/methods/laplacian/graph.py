"""The weighted graph of samples, its components and its spectrum."""

from dataclasses import replace

import numpy as np

from hail_strat.genotypes.engine import Engine
from hail_strat.methods.bands import map_bands, times
from hail_strat.methods.eigen import Eigenpairs, Operator, leading_eigenpairs
from plink_adapter.frozen import frozen


def edge_weights(gram: np.ndarray, epsilon: float, t: float, out: np.ndarray | None = None) -> np.ndarray:
    """exp(-d^2 / t) where d = 1 - gram is under ``epsilon``, else 0. An outlier's d is clipped at 0."""
    weights = np.subtract(1, gram, out=out)
    joined = weights < epsilon
    np.maximum(weights, 0, out=weights)
    weights *= weights
    weights *= -1 / t
    np.exp(weights, out=weights)
    weights *= joined
    return weights


def inverse_root(degrees: np.ndarray) -> np.ndarray:
    """0 for a sample with no neighbour, which puts it at the origin of every axis."""
    return np.where(degrees > 0, degrees, np.inf) ** -0.5


def solve(operator: Operator, start: np.ndarray, count: int, tolerance: float) -> Eigenpairs:
    """The ``count`` leading pairs, with residuals under ``tolerance`` times the largest eigenvalue."""
    pairs = leading_eigenpairs(
        operator,
        start,
        lambda pairs: pairs.residuals[:count].max() <= tolerance * np.abs(pairs.values).max(),
    )
    return replace(pairs, values=pairs.values[:count], vectors=pairs.vectors[:, :count])


@frozen
class Graph:
    """W, and each sample's sum of weights, edges and component: 0 for the largest, 1 for the next..."""

    threads: Engine
    epsilon: float
    t: float
    weights: np.ndarray
    degrees: np.ndarray
    n_edges: np.ndarray
    components: np.ndarray

    @classmethod
    def of(cls, threads: Engine, gram: np.ndarray, epsilon: float, t: float) -> "Graph":
        weights, joined = np.empty_like(gram), np.empty(gram.shape, bool)

        def fill(rows: slice) -> tuple[np.ndarray, np.ndarray]:
            band = edge_weights(gram[rows], epsilon, t, out=weights[rows])
            np.fill_diagonal(band[:, rows], 0)
            return band.sum(axis=1), np.count_nonzero(np.greater(band, 0, out=joined[rows]), axis=1)

        degrees, n_edges = map_bands(threads, fill, *gram.shape)
        return cls(threads, epsilon, t, weights, degrees, n_edges, _components(joined))

    @property
    def n_axes(self) -> int:
        """Each component takes one zero eigenvalue of the Laplacian."""
        return len(self.components) - int(self.components.max()) - 1

    def eigenpairs(self, start: np.ndarray, count: int, tolerance: float) -> Eigenpairs:
        """The leading eigenpairs of D^-1/2 W D^-1/2, without the components' own vectors.

        The Laplacian's eigenvalues are 1 minus these.
        """
        scale = inverse_root(self.degrees)[:, None]
        volumes = np.bincount(self.components, self.degrees)[self.components]
        null = np.where(volumes > 0, np.sqrt(self.degrees) * inverse_root(volumes), 1)[:, None]
        order = np.argsort(self.components, kind="stable")
        firsts = np.flatnonzero(np.diff(self.components[order], prepend=-1))
        # The components' eigenvalues are moved to just below the ``count`` that are wanted; a larger move
        # would slow the solver. The others sum to -1 for each component, which gives this lower bound.
        lowest = -min(1.0, (self.components.max() + count) / (self.n_axes - count + 1)) - 1e-3
        shift = (np.where(volumes > 0, lowest - 1, lowest)[:, None] * null).astype(start.dtype)

        def operator(vectors: np.ndarray) -> np.ndarray:
            overlaps = np.add.reduceat((null * vectors)[order], firsts)[self.components]
            return scale * times(self.threads, self.weights, scale * vectors) + shift * overlaps

        return solve(operator, start, count, tolerance)


def _components(joined: np.ndarray) -> np.ndarray:
    """Breadth-first, a whole frontier at a time: the graph is too dense to be worth making sparse."""
    first = np.arange(len(joined))
    unseen = np.asarray(joined.any(axis=1))
    while unseen.any():
        frontier = np.flatnonzero(unseen)[:1]
        root = frontier[0]
        while frontier.size:
            first[frontier], unseen[frontier] = root, False
            frontier = np.flatnonzero(joined[frontier].any(axis=0) & unseen)
    _, numbers, sizes = np.unique(first, return_inverse=True, return_counts=True)
    return np.argsort(np.argsort(-sizes, kind="stable"))[numbers]
