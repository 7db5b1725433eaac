"""Carries the landmarks' eigenfunctions over to the other samples."""

import numpy as np

from hail_strat.genotypes.blocks import Block
from hail_strat.kernels.calls import SampleMask
from hail_strat.kernels.products import CenteredCalls, Columns, accumulator, ungroup
from hail_strat.methods.bands import map_bands
from hail_strat.methods.eigen import Eigenpairs
from hail_strat.methods.laplacian.graph import Graph, edge_weights, inverse_root
from hail_strat.methods.standardized import Standardized
from plink_adapter.frozen import frozen

#: Variants, and samples, that are decoded at a time.
STEP, WIDTH = 2048, 256


@frozen
class Extension:
    """Nystrom: a new sample's score is what the eigenvector equation gives from its edges to landmarks."""

    graph: Graph
    coefficients: np.ndarray

    @classmethod
    def of(cls, graph: Graph, pairs: Eigenpairs) -> "Extension":
        # W has no diagonal, so a landmark lacks an edge to its own place that a new sample there has. Put
        # a typical edge back, or weak axes would be divided by a value near or under 0.
        own_edge = inverse_root(graph.n_edges) ** 2
        values = pairs.values + own_edge @ pairs.vectors**2
        values = np.where(values > 1e-9, values, np.inf)
        return cls(graph, pairs.vectors * inverse_root(graph.degrees)[:, None] / values)

    def place(self, cross: np.ndarray, call_rates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Scores, and the component of the nearest landmark, or -1 with no edge.

        ``cross`` holds the samples' `similarities` to the landmarks, which missing calls draw towards 0.
        """
        graph = self.graph

        def task(rows: slice) -> tuple[np.ndarray, np.ndarray]:
            weights = cross[rows] / np.maximum(call_rates[rows, None], 1e-3)
            degrees = edge_weights(weights, graph.epsilon, graph.t, out=weights).sum(axis=1)
            scores = weights @ self.coefficients * inverse_root(degrees)[:, None]
            return scores, np.where(degrees > 0, graph.components[weights.argmax(axis=1)], -1)

        scores, components = map_bands(graph.threads, task, *cross.shape)
        return scores, components


def similarities(x: Standardized, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """X'X / 2M between two sets of the source's samples, fitted or not. Only the smaller is decoded."""
    if len(rows) < len(columns):
        return similarities(x, columns, rows).T
    mean, weight = x.scaling.mean, x.scaling.scale**2 / (2 * x.n_used)
    n_rows, n_columns = len(rows), len(columns)
    row_mask, column_mask = SampleMask.everyone(n_rows), SampleMask.everyone(n_columns)

    def task(block: Block) -> np.ndarray:
        out = accumulator(n_rows, n_columns)
        for start in range(0, len(block.calls), STEP):
            part = slice(start, min(start + STEP, len(block.calls)))
            calls, at = block.calls[part], block.place_of(part)
            left = calls.of_samples(np.arange(n_rows))
            missing = left.find_missing(row_mask, left.count(row_mask)[:, 0])
            centered = CenteredCalls(left, row_mask, mean[at], missing)
            right = calls.of_samples(n_rows + np.arange(n_columns)).decode(column_mask, mean[at], weight[at])
            for first in range(0, n_columns, WIDTH):
                groups = out[first // 16 : (first + WIDTH) // 16]
                centered.add_transposed_times(Columns.of(right[:, first : first + WIDTH]), groups)
        return ungroup(out, n_rows, n_columns)

    return x.genotypes.select(samples=np.concatenate([rows, columns])).sum(task, np.float32)
