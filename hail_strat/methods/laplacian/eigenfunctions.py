"""Eigenfunctions on the fitted samples or on landmarks among them, extended to every sample."""

import numpy as np

from hail_strat.genotypes.engine import Engine
from hail_strat.methods.eigen import fix_signs
from hail_strat.methods.laplacian.choice import CompleteGraphAxes
from hail_strat.methods.laplacian.extension import Extension, similarities
from hail_strat.methods.laplacian.graph import Graph
from hail_strat.methods.standardized import Standardized
from plink_adapter.errors import InputError
from plink_adapter.frozen import frozen

TOLERANCE = 1e-7
#: Pairs of a sample and a landmark in one tile of the extension.
TILE_ENTRIES = 8 << 20


@frozen
class Eigenfunctions:
    """The axes LAP1, LAP2, ... of every sample.

    Attributes
    ----------
    vectors : (n_samples, k) array
        Unit length over the fitted samples; 0 for a sample with no neighbour.
    eigenvalues : (k,) array
        Of the normalised Laplacian: the smallest that are not 0.
    variances : (k,) array
        The genotypes' variance along each axis, on the scale of a principal component's eigenvalue.
    components : (n_samples,) int array
        0 for the largest connected component, 1 for the next, and so on.
    edge_share : float
        The share of the pairs of landmarks that are joined.
    """

    vectors: np.ndarray
    eigenvalues: np.ndarray
    variances: np.ndarray
    components: np.ndarray
    epsilon: float
    edge_share: float
    n_landmarks: int
    converged: bool


def eigenfunctions(
    x: Standardized,
    threads: Engine,
    *,
    k: int | None = None,
    least_k: int = 1,
    epsilon: float | None = None,
    t: float = 1.0,
    n_landmarks: int | None = None,
    call_rates: np.ndarray | None = None,
    seed: int = 0,
) -> Eigenfunctions:
    """Eigenvectors of D^-1/2 (D - W) D^-1/2, with W = exp(-(1 - C)^2 / t) where 1 - C < ``epsilon``.

    Parameters
    ----------
    threads
        This machine's, for the work on the graph.
    k, epsilon
        Chosen from the data if None, with at least ``least_k`` axes. A graph in many pieces may have fewer.
    n_landmarks
        The graph is built on so many of the fitted samples, drawn at random; by default on all.
    call_rates : (n_samples,) array, optional
        Relative to a typical sample's. Keeps sparse samples outside the fit from drifting to the origin.
    """
    random = np.random.default_rng(seed)
    n = min(n_landmarks or x.n_samples, x.n_samples)
    chosen = np.sort(random.choice(x.n_samples, n, replace=False))
    gram = x.gram(chosen)
    start_seed, choice_seed = random.spawn(2)
    if k is None or epsilon is None:
        complete = CompleteGraphAxes.of(threads, gram, t, choice_seed)
        k = k or max(complete.k, least_k)
        if epsilon is None:
            epsilon = complete.epsilon()
        del complete
    graph = Graph.of(threads, gram, epsilon, t)
    if not graph.n_axes:
        np.fill_diagonal(gram, -np.inf)
        raise InputError(
            f"--epsilon {epsilon:g} and --t {t:g} join no two samples: the closest are at a distance of "
            f"{1 - gram.max():.4f}. Give larger values, or leave them out to have epsilon chosen."
        )
    del gram
    k = min(k, graph.n_axes)
    pairs = graph.eigenpairs(start_seed.standard_normal((n, min(k + 6, n))), k, TOLERANCE)

    landmarks, n_all = x.samples[chosen], x.genotypes.n_samples
    vectors, components = np.empty((n_all, k)), np.empty(n_all, int)
    vectors[landmarks], components[landmarks] = pairs.vectors, graph.components
    others = np.setdiff1d(np.arange(n_all), landmarks)
    step = max(1, TILE_ENTRIES // n)
    extension = Extension.of(graph, pairs)
    call_rates = np.ones(n_all) if call_rates is None else call_rates
    for first in range(0, len(others), step):
        tile = others[first : first + step]
        vectors[tile], components[tile] = extension.place(similarities(x, tile, landmarks), call_rates[tile])
    alone = np.flatnonzero(components < 0)
    components[alone] = graph.components.max() + 1 + np.arange(len(alone))

    other_fitted = np.setdiff1d(x.samples, landmarks)
    if len(other_fitted) >= n // 2:
        # Landmarks are a random draw, so the other fitted samples should spread as far as they do.
        spread = np.sqrt(n * (vectors[other_fitted] ** 2).mean(axis=0))
        vectors[others] /= np.where(spread > 0, spread, 1)
    vectors = fix_signs(vectors / np.linalg.norm(vectors[x.samples], axis=0))
    return Eigenfunctions(
        vectors=vectors,
        eigenvalues=1 - pairs.values,
        variances=np.einsum("ij,ij->j", vectors[x.samples], x.gram_times(vectors[x.samples])),
        components=components,
        epsilon=epsilon,
        edge_share=int(graph.n_edges.sum()) / (n * (n - 1)),
        n_landmarks=n,
        converged=pairs.converged,
    )
