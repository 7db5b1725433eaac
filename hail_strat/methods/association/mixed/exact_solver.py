"""The variances and P of many phenotypes under one N x N kinship, with few inversions."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hail_strat.methods.association.mixed.conjugate_gradients import row_products
from hail_strat.methods.association.mixed.design import MixedDesign
from hail_strat.methods.association.mixed.families import Families
from hail_strat.methods.association.mixed.precision import FORM_RESIDUAL, Inverse, NearbyPrecision, Precision
from hail_strat.methods.association.mixed.reml import Moments, RemlSearch, best_sum

#: The solver's relative residual for P z.
SCORE_RESIDUAL = 1e-3
#: Of a variant that varies beyond the predictors. One carrier gives about 1.
MIN_SUM_OF_SQUARES = 1e-3
#: A design with a smaller share of the kinship's samples is quicker with an inverse of its own.
MIN_SHARE_OF_SAMPLES = 0.7
#: One x'Px / x'x serves a chromosome's unremarkable variants if their own differ by less than this.
UNIFORM_SPREAD = 0.015
#: So many of those variants are solved, to correct the solver's first estimate for all.
N_SOLVED_VARIANTS = 8
KEPT_INVERSES = 2


def inverted_samples(design: MixedDesign) -> np.ndarray:
    """The kinship's samples over which V is inverted for this design."""
    is_most = len(design.at) >= MIN_SHARE_OF_SAMPLES * design.n_kinship_samples
    return np.arange(design.n_kinship_samples) if is_most else design.at


def inverse_key(grid_point: np.ndarray, design: MixedDesign) -> bytes:
    """The same for all that share an inverse."""
    return grid_point.tobytes() + inverted_samples(design).tobytes()


class Solution(NamedTuple):
    """P z, the typical x'Px / x'x, P's diagonal, and P."""

    residuals: np.ndarray
    ratio: float
    diagonal: np.ndarray
    precision: Precision


class ExactSolver:
    """Inverts V only on a fixed grid (Runcie and Crawford 2019), so no result depends on other phenotypes."""

    def __init__(
        self, gram: np.ndarray, families: Families, variants: np.ndarray, n_probes: int, seed: int
    ) -> None:
        """``variants`` are a few dosages of the kind to be tested, over the kinship's samples.

        Only `first_step` reads the upper triangle of ``gram``.
        """
        self._gram, self._families, self._variants = gram, families, variants
        self._n_probes, self._seed = n_probes, seed
        self._inverses: dict[bytes, Inverse] = {}
        self._latest: _Probes | None = None

    def first_step(self, search: RemlSearch, design: MixedDesign) -> None:
        """From V = I, where P is the projection and there is nothing to invert."""
        rows = np.vstack([design.residuals, design.probes(self._n_probes, self._seed)])
        products, of_basis = (design.own(design.embedded(x) @ self._gram) for x in (rows, design.basis))
        trace = self._gram.diagonal()[design.at].sum(dtype=np.float64) - np.vdot(of_basis, design.basis)
        controls = np.array([rows[1:], design.adjusted(products[1:])])
        known = controls, np.array([design.degrees_of_freedom, trace])
        search.advance(Moments.of(design, self._families, rows, rows, products, known))

    def step(self, search: RemlSearch, design: MixedDesign) -> Solution:
        """Advances ``search``, and returns the solution from before the step."""
        probes = self._probes(search.grid_point, design)
        precision, n_rows = Precision(probes.nearby, search.components), 1 + self._n_probes
        rows = np.vstack([design.residuals, probes.noise, probes.variants[:: probes.stride]])
        tolerances = np.r_[SCORE_RESIDUAL, np.full(len(rows) - 1, FORM_RESIDUAL)]
        solved, kinship_times_solved = precision.solve(rows, tolerances)
        for_reml = rows[:n_rows], solved[:n_rows], kinship_times_solved[:n_rows]
        known = probes.controls, probes.nearby.diagonals.sum(axis=1)
        search.advance(Moments.of(design, self._families, *for_reml, known))
        return probes.solution(precision, design.adjusted(solved[0]), solved[1:n_rows], solved[n_rows:])

    def _probes(self, grid_point: np.ndarray, design: MixedDesign) -> "_Probes":
        key = inverse_key(grid_point, design)
        if key not in self._inverses:
            if len(self._inverses) == KEPT_INVERSES:
                del self._inverses[next(iter(self._inverses))]
            self._inverses[key] = Inverse.of(grid_point, self._gram, self._families, inverted_samples(design))
        inverse, latest = self._inverses[key], self._latest
        if not (latest and latest.nearby.inverse is inverse and latest.nearby.design.is_like(design)):
            noise, variants = (
                design.probes(self._n_probes, self._seed),
                design.adjusted_dosages(self._variants),
            )
            latest = self._latest = _Probes(NearbyPrecision(inverse, design), noise, variants)
        return latest


class _Probes:
    """What phenotypes with the same samples, predictors and grid point have in common."""

    def __init__(self, nearby: NearbyPrecision, noise: np.ndarray, variants: np.ndarray) -> None:
        self.nearby, self.noise = nearby, noise
        self.variants = variants[row_products(variants, variants) > MIN_SUM_OF_SQUARES]
        self.stride = max(1, -(-len(self.variants) // N_SOLVED_VARIANTS))
        solved = nearby.times(noise)
        #: The noise times each matrix whose diagonal ``nearby`` knows.
        self.controls = np.array([noise, solved, nearby.design.adjusted(nearby.family_times(solved))])
        self._shared: dict[object, np.ndarray] = {}

    def solution(
        self, precision: Precision, residuals: np.ndarray, of_noise: np.ndarray, of_variants: np.ndarray
    ) -> Solution:
        """From P times z, the noise and every ``stride``-th variant."""
        # P is nearly a sum of the matrices whose diagonals are known.
        diagonal = best_sum(self.controls, of_noise.ravel()) @ self.nearby.diagonals
        if not len(self.variants):
            return Solution(
                residuals, diagonal.sum() / self.nearby.design.degrees_of_freedom, diagonal, precision
            )
        estimates = precision.approximate_forms(self.variants, self._shared)
        forms = row_products(self.variants[:: self.stride], of_variants)
        shortfall = float(np.mean(forms / estimates[:: self.stride]))
        ratios = shortfall * estimates / row_products(self.variants, self.variants)
        is_uniform = len(ratios) > N_SOLVED_VARIANTS and ratios.std() < UNIFORM_SPREAD * ratios.mean()
        precision = replace(precision, shortfall=shortfall, is_uniform=bool(is_uniform))
        return Solution(residuals, float(ratios.mean()), diagonal, precision)
