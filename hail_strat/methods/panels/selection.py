"""Chooses a panel by any method."""

from functools import cached_property

import numpy as np

from hail_strat.genotypes.engine import Engine
from hail_strat.methods.axes import Axes
from hail_strat.methods.genome import GenomeMap
from hail_strat.methods.laplacian import Eigenfunctions, eigenfunctions
from hail_strat.methods.noise import MIN_SIGNAL, Noise, most_axes
from hail_strat.methods.panels.auto import Structure, auto_panel
from hail_strat.methods.panels.baselines import pca_panel, random_panel
from hail_strat.methods.panels.informativeness import STATISTICS, informativeness
from hail_strat.methods.panels.pool import Panel, Pool
from hail_strat.methods.panels.slap import Regression, lap_panel, slap_panel
from hail_strat.methods.shared_axes import count_significant
from hail_strat.methods.standardized import Standardized
from plink_adapter.frozen import frozen

LAPLACIAN_METHODS = ("slap", "lap")


@frozen
class SelectorSettings:
    """``k`` and ``epsilon`` are chosen from the data if None."""

    k: int | None = None
    epsilon: float | None = None
    t: float = 1.0
    n_landmarks: int | None = None
    call_rates: np.ndarray | None = None
    lambda1: float = 1.0
    lambda2: float = 1e-6
    weigh_by_variance: bool = False
    group_size: int | None = None
    seed: int = 0


@frozen
class PanelSelector:
    """``fit`` has the principal ``axes``, and ``pool`` the variants; both have the same fitted samples.

    ``genome`` places the variants of ``fit``. ``groups`` numbers every sample's label, with -1 for none. Only
    the methods in ``STATISTICS`` see it. ``threads`` are this machine's.
    """

    fit: Standardized
    axes: Axes
    genome: GenomeMap
    pool: Pool
    groups: np.ndarray | None
    settings: SelectorSettings
    threads: Engine

    def panel(self, method: str, size: int) -> Panel:
        pool, settings = self.pool, self.settings
        random = np.random.default_rng(settings.seed)
        match method:
            case "auto":
                vectors, variances = self._leading(self.n_significant)
                structure = Structure(vectors, variances, self.noise.shrinkage(variances))
                return auto_panel(pool, structure, size, random, self.threads)
            case "slap":
                return slap_panel(pool, self._regression(), size, settings.group_size, random)
            case "lap":
                return lap_panel(pool, self._regression(), size)
            case "pca":
                return pca_panel(pool, self.fit, self.n_significant, size, settings.seed, self.threads)
            case "random":
                return random_panel(pool, size, random)
        return pool.best(
            informativeness(pool.x.genotypes, self.fitted_groups)[:, STATISTICS.index(method)], size
        )

    def embedding(self, method: str) -> tuple[np.ndarray, np.ndarray]:
        """The axes that a panel by ``method`` stands in for (fitted samples, k), and their variances."""
        if method in LAPLACIAN_METHODS:
            return self.laplacian.vectors[self.fit.samples], self.laplacian.variances
        variances = self._leading(self.n_significant)[1]
        n_clear = int((self.noise.signal_share(variances) >= MIN_SIGNAL).sum())
        return self._leading(self.n_significant if self.settings.k else max(1, n_clear))

    @property
    def fitted_groups(self) -> np.ndarray:
        """``groups``, with -1 for the samples outside the fit too."""
        assert self.groups is not None
        groups = np.full(len(self.groups), -1)
        groups[self.fit.samples] = self.groups[self.fit.samples]
        return groups

    @cached_property
    def laplacian(self) -> Eigenfunctions:
        s = self.settings
        return eigenfunctions(
            self.fit,
            self.threads,
            k=s.k,
            epsilon=s.epsilon,
            t=s.t,
            n_landmarks=s.n_landmarks,
            call_rates=s.call_rates,
            seed=s.seed,
        )

    @cached_property
    def n_significant(self) -> int:
        """Or the ``k`` that was asked for; at least one."""
        wanted = self.settings.k or min(self.axes.spectrum.n_significant(), most_axes(self.fit.n_samples))
        k = max(1, min(wanted, self.axes.n_spanned))
        if self.settings.k or k == 1:
            return k
        loadings = self.fit.times(self._leading(k)[0])
        return max(1, count_significant(self.fit, self.axes, loadings, self.genome))

    @cached_property
    def noise(self) -> Noise:
        return Noise.of(self.axes.spectrum, self.fit.n_samples)

    def _leading(self, k: int) -> tuple[np.ndarray, np.ndarray]:
        return self.axes.vectors[:, :k], self.axes.spectrum.values[:k]

    def _regression(self) -> Regression:
        axes, variances = self.embedding("slap")
        weights = variances if self.settings.weigh_by_variance else np.ones(len(variances))
        return Regression(axes, weights / weights.sum(), self.settings.lambda1, self.settings.lambda2)
