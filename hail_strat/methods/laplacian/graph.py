"""The weighted graph of samples, its components and its spectrum."""

from dataclasses import dataclass, replace

import numpy as np

from hail_strat.methods.eigen import Eigenpairs, Operator, leading_eigenpairs


def edge_weights(gram: np.ndarray, epsilon: float, t: float) -> np.ndarray:
    """exp(-d^2 / t) where d = 1 - gram is under ``epsilon``, else 0. An outlier's d is clipped at 0."""
    weights = np.subtract(1, gram)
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


@dataclass(frozen=True)
class Graph:
    """W, its row sums, and each sample's component: 0 for the largest, 1 for the next, and so on."""

    weights: np.ndarray
    degrees: np.ndarray
    components: np.ndarray

    @classmethod
    def of(cls, gram: np.ndarray, epsilon: float, t: float) -> "Graph":
        weights = edge_weights(gram, epsilon, t)
        np.fill_diagonal(weights, 0)
        return cls(weights, weights.sum(axis=1), _components(weights > 0))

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
            return scale * (self.weights @ (scale * vectors)) + shift * overlaps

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
