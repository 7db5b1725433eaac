"""Variance components by restricted maximum likelihood, with Fisher scoring.

Components are always in the order genetic (K), family (H), residual (I). The first step from V = I is
Haseman-Elston regression, which is unbiased, so that few more are needed.
"""

import itertools
from dataclasses import field

import numpy as np

from hail_strat.methods.association.mixed.design import MixedDesign
from hail_strat.methods.association.mixed.families import Families
from hail_strat.methods.association.null_model import NullModel
from plink_adapter.frozen import frozen

GENETIC, FAMILY, RESIDUAL = ALL = [0, 1, 2]
NO_RANDOM_EFFECT = np.array([0.0, 0.0, 1.0])
#: The least share of each component. The last keeps V well enough conditioned for float32.
LOWER_BOUNDS = np.array([0.0, 0.0, 0.01])
#: The family component enters when its score is this many standard errors above 0.
FAMILY_SCORE = 2.0
MAX_STEPS = 30
#: A heritability within one standard error of 0 is ignored if it adds less than this to the mean chi-square.
NEGLIGIBLE_INFLATION = 0.01
#: How far V may be from the nearest one that is inverted: the relative spread of their ratio's eigenvalues.
GRID_DISTANCE = 0.15


@frozen
class Variances:
    """A phenotype's fit. Shares are of what the predictors leave, on the observed scale for case/control."""

    #: The weights of K, H and I in V, which sum to 1.
    components: np.ndarray
    heritability: float
    standard_error: float
    family_share: float
    is_exact: bool
    #: In proportion to the information on the components.
    information: np.ndarray = field(default_factory=lambda: np.eye(3))
    #: Whether families were chosen for the phenotype, so that nothing was fitted.
    has_chosen_families: bool = False

    @property
    def grid_point(self) -> np.ndarray:
        return _grid_point(self.components, self.information)

    @property
    def has_random_effect(self) -> bool:
        return bool(self.components[GENETIC] or self.components[FAMILY])


#: Plain null models with their variances, by the number of their phenotype.
Fitted = dict[int, tuple[NullModel, Variances]]


@frozen
class Moments:
    """Twice the gradient of the log likelihood, with V's scale at its best, and twice the information."""

    gradient: np.ndarray
    information: np.ndarray

    @classmethod
    def of(
        cls,
        design: MixedDesign,
        families: Families,
        rows: np.ndarray,
        solved: np.ndarray,
        kinship_times_solved: np.ndarray,
        known: tuple[np.ndarray, np.ndarray] | None = None,
    ) -> "Moments":
        """From ``rows``, which are z and then probes, and ``solved``, which is P times them.

        The probes estimate the traces of PK, PH and P. ``known`` holds the probes times other matrices, and
        those matrices' traces. The probes then estimate only what a sum of these matrices leaves.
        """
        family_times_solved = design.family_times(families, solved)
        products = [design.adjusted(kinship_times_solved), design.adjusted(family_times_solved), solved]
        of_residuals = np.array([product[0] for product in products], np.float64)
        of_probes = np.array([product[1:].ravel() for product in products], np.float64)
        probes = rows[1:].ravel().astype(np.float64)
        per_probe = design.degrees_of_freedom / (probes @ probes)
        traces = of_probes @ probes * per_probe
        if known is not None:
            controls, exact_traces = known
            errors = exact_traces - controls.reshape(len(controls), -1) @ probes * per_probe
            traces += errors @ best_sum(controls, of_probes.T)
        scale = of_residuals[RESIDUAL] @ rows[0] / design.degrees_of_freedom
        # tr(P A B P) for tr(P A P B): equal without the family component, close with it, and free.
        information = of_probes @ of_probes.T * per_probe
        # The ridge is for components that these samples cannot tell apart.
        information += np.eye(3) * 1e-8 * np.trace(information)
        return cls(of_residuals @ solved[0] / scale - traces, information)

    def covariance(self, free: list[int]) -> np.ndarray:
        """Of the estimates of the ``free`` components; 0 for the others."""
        covariance, block = np.zeros((3, 3)), np.ix_(free, free)
        covariance[block] = 2 * np.linalg.inv(self.information[block])
        return covariance

    def best_step(self, components: np.ndarray, free: list[int]) -> np.ndarray:
        """The maximum of the quadratic approximation within the bounds: tries each set of active bounds."""
        steps = []
        for count in range(1, len(free) + 1):
            for inside in map(list, itertools.combinations(free, count)):
                step = LOWER_BOUNDS - components
                step[inside] = 0
                step += self.covariance(inside) @ (self.gradient - self.information @ step) / 2
                if (step >= LOWER_BOUNDS - components).all():
                    steps.append(step)
        return max(
            steps, key=lambda step: step @ (2 * self.gradient - self.information @ step), default=np.zeros(3)
        )

    def beyond_scale(self, step: np.ndarray, components: np.ndarray) -> np.ndarray:
        """Without the part that only rescales V. The solver's error leaves one even at the maximum."""
        along = self.information @ components
        return np.asarray(step - components * (along @ step) / (along @ components))

    def length(self, step: np.ndarray) -> float:
        """In standard errors."""
        return float(np.sqrt(step @ self.information @ step / 2))


def best_sum(controls: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The least-squares weights of the flattened ``controls``, which may be collinear, for each column."""
    flat = controls.reshape(len(controls), -1).astype(np.float64)
    return np.linalg.lstsq(flat @ flat.T, flat @ targets, rcond=1e-9)[0]


class RemlSearch:
    """One phenotype's way to the maximum. The caller gives ``advance`` the moments at ``components``."""

    def __init__(self, tolerance: float, start: Variances | None = None) -> None:
        """It ends with a step under ``tolerance`` standard errors. A ``start`` settles whether H is in V."""
        self.components = NO_RANDOM_EFFECT if start is None else start.components
        self.is_done = False
        self._tolerance, self._may_add_family = tolerance, start is None
        self._free = ALL if self.components[FAMILY] else [GENETIC, RESIDUAL]
        self._last_step, self._damping, self._n_steps = np.zeros(3), 1.0, 0
        self._covariance = np.zeros((3, 3))
        self._information = np.eye(3) if start is None else start.information

    @property
    def grid_point(self) -> np.ndarray:
        return _grid_point(self.components, self._information)

    def advance(self, moments: Moments) -> None:
        step = moments.best_step(self.components, self._free)
        if self._may_add_family:
            wider = moments.best_step(self.components, ALL)
            # Away from the maximum the standard errors are not yet right, so the score must be larger.
            if wider[FAMILY] > 0 and moments.length(wider - step) > FAMILY_SCORE + moments.length(step):
                self._free, self._may_add_family, step = ALL, False, wider
                self._last_step, self._damping = np.zeros(3), 1.0
        # Where the likelihood is much more curved than expected, full steps would swing to and fro.
        last = self._last_step
        if step @ moments.information @ last < -(moments.length(last) ** 2):
            self._damping /= 2
        self._last_step, self._n_steps = step, self._n_steps + 1
        change = moments.beyond_scale(step, self.components)
        self.is_done = moments.length(change) < self._tolerance or self._n_steps == MAX_STEPS
        moved = np.maximum(self.components + (1 if self.is_done else self._damping) * step, LOWER_BOUNDS)
        self.components, self._covariance = moved / moved.sum(), moments.covariance(self._free)
        self._information = moments.information

    def result(self, mean_diagonal: float, *, is_exact: bool) -> Variances:
        """``mean_diagonal`` is that of K."""
        diagonals = np.array([mean_diagonal, 1, 1])
        total = diagonals @ self.components
        shares = diagonals * self.components / total
        slope = diagonals * (np.eye(3)[GENETIC] - shares[GENETIC]) / total
        error = float(np.sqrt(slope @ self._covariance @ slope))
        # The mean chi-square gains K's weight times the variance of its eigenvalues.
        moments = self._information[GENETIC] / self._information[RESIDUAL, RESIDUAL]
        inflation = self.components[GENETIC] * (moments[GENETIC] - moments[RESIDUAL] ** 2)
        is_negligible = shares[GENETIC] < error and inflation < NEGLIGIBLE_INFLATION and not shares[FAMILY]
        components = NO_RANDOM_EFFECT if is_negligible else self.components
        return Variances(
            components, float(shares[GENETIC]), error, float(shares[FAMILY]), is_exact, self._information
        )


def _grid_point(components: np.ndarray, information: np.ndarray) -> np.ndarray:
    """The nearest point of the coarsest grid that has one close enough. Among strangers, one serves all."""
    for n_cells in 2 ** np.arange(6):
        genetic, family = (np.floor(components[[GENETIC, FAMILY]] * n_cells) + np.array([0.5, 0])) / n_cells
        point = np.array([genetic, family, 1 - genetic - family])
        both = np.array([point, components])
        products = both @ information @ both.T
        if products[0, 0] * products[1, 1] < (1 + GRID_DISTANCE**2) * products[0, 1] ** 2:
            break
    return point
