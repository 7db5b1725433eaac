"""The number of axes and epsilon, chosen from the data. The paper gives no rule for either."""

import numpy as np

from hail_strat.genotypes.engine import Engine
from hail_strat.methods.bands import times
from hail_strat.methods.laplacian.graph import Graph, solve
from hail_strat.methods.noise import MIN_SIGNAL, Noise, most_axes
from hail_strat.methods.tracy_widom import Spectrum
from plink_adapter.frozen import frozen

#: The local graphs tried, by the share of pairs joined. Cuts between these and the complete graph run
#: through the noise among distant pairs, and give worse axes than either.
EDGE_SHARES = (0.1, 0.15, 0.2, 0.3, 0.4)
#: A local graph must join this share of the samples, and keep this share of their structure.
MIN_JOINED, MIN_KEPT = 0.95, 0.995
TOLERANCE = 2e-3


@frozen
class CompleteGraphAxes:
    """The complete graph's axes that rise above noise, which outliers hardly move. They set the defaults."""

    threads: Engine
    gram: np.ndarray
    t: float
    noise: Noise
    axes: np.ndarray
    start: np.ndarray

    @classmethod
    def of(
        cls, threads: Engine, gram: np.ndarray, t: float, random: np.random.Generator
    ) -> "CompleteGraphAxes":
        n = len(gram)
        count = most_axes(n)
        trace, squared_norm = float(gram.trace()), float(np.vdot(gram, gram))
        gram = gram.astype(np.float32)
        start = random.standard_normal((n, min(count + 4, n)), np.float32)
        values = solve(lambda vectors: times(threads, gram, vectors), start, count, TOLERANCE).values
        noise = Noise.of(Spectrum(values, n - 1, trace, max(squared_norm - values @ values, 0.0)), n)
        axes = Graph.of(threads, gram, np.inf, t).eigenpairs(start, count, TOLERANCE).vectors
        is_real = noise.signal_share(_variances(threads, gram, axes)) >= MIN_SIGNAL
        return cls(threads, gram, t, noise, axes[:, : np.cumprod(is_real).sum()], start)

    @property
    def k(self) -> int:
        return max(1, self.axes.shape[1])

    def epsilon(self) -> float:
        """The smallest epsilon tried that keeps these axes' structure, or else one that joins every pair."""
        if self.axes.size:
            rows = self.gram[:: -(-len(self.gram) // 256)]
            for distance in np.quantile(1 - rows, EDGE_SHARES).tolist():
                # It is rounded so that giving the reported value back repeats the run.
                epsilon: float = round(distance, 4)
                if self._keeps_structure(Graph.of(self.threads, self.gram, epsilon, self.t)):
                    return epsilon
        return round(1.01 - float(self.gram.min()), 2)

    def _keeps_structure(self, graph: Graph) -> bool:
        joined = graph.components == 0
        if joined.mean() < MIN_JOINED or graph.n_axes < self.k:
            return False
        axes = graph.eigenpairs(self.start[:, : self.k + 4], self.k, TOLERANCE).vectors
        return self._structure(axes, joined) >= MIN_KEPT * self._structure(self.axes, joined)

    def _structure(self, axes: np.ndarray, among: np.ndarray) -> float:
        """The genotype variance beyond noise that ``axes`` span among the flagged samples."""
        centered = (axes - axes[among].mean(axis=0)) * among[:, None]
        basis, lengths, _ = np.linalg.svd(centered, full_matrices=False)
        return float((_variances(self.threads, self.gram, basis[:, lengths > 0.01]) - self.noise.level).sum())


def _variances(threads: Engine, gram: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """The genotype variance along each unit-length axis: for a principal component, its eigenvalue."""
    return np.einsum("ij,ij->j", axes, times(threads, gram, axes.astype(gram.dtype)))
