"""A null model in the form that the mixed model's solvers read."""

from collections.abc import Sequence

import numpy as np

from hail_strat.methods.association.mixed.families import Families
from hail_strat.methods.association.null_model import NullModel
from hail_strat.methods.association.random_effect import QuadraticForms
from plink_adapter.frozen import frozen


@frozen
class MixedDesign:
    """A null model over its own samples alone, in float32. Vectors over those samples are rows."""

    #: Where its samples are among those of the kinship.
    at: np.ndarray
    n_kinship_samples: int
    #: (rank, n_samples), orthonormal: the weighted intercept and predictors.
    basis: np.ndarray
    #: z / ``unit``, of variance 1, so that float32 holds a phenotype in any units.
    residuals: np.ndarray
    unit: float
    root_weights: np.ndarray

    @classmethod
    def of(cls, model: NullModel, kinship_samples: np.ndarray) -> "MixedDesign":
        included = model.included
        basis = (model.basis_rows() * model.root_weights[:, None])[included]
        residuals = model.residuals[included]
        unit = float(np.sqrt(np.mean(residuals**2))) or 1.0
        return cls(
            np.flatnonzero(included[kinship_samples]),
            len(kinship_samples),
            basis.T.astype(np.float32, order="C"),
            (residuals / unit).astype(np.float32),
            unit,
            model.root_weights[included].astype(np.float32),
        )

    @property
    def degrees_of_freedom(self) -> int:
        return len(self.at) - len(self.basis)

    def adjusted(self, rows: np.ndarray) -> np.ndarray:
        """What the predictors leave of each row."""
        return rows - rows @ self.basis.T @ self.basis

    def adjusted_dosages(self, dosages: np.ndarray) -> np.ndarray:
        """Rows over the kinship's samples, as the test sees them."""
        # Twice, since rounding may be all that is left of a variant that the predictors explain.
        return self.adjusted(self.adjusted(dosages[:, self.at] * self.root_weights))

    def is_like(self, other: "MixedDesign") -> bool:
        """Whether they differ in the phenotype alone."""
        return all(
            np.array_equal(getattr(self, name), getattr(other, name))
            for name in ("at", "root_weights", "basis")
        )

    def family_times(self, families: Families, rows: np.ndarray) -> np.ndarray:
        return self.own(families.times(self.embedded(rows)))

    def own(self, rows: np.ndarray) -> np.ndarray:
        """Undoes `embedded`."""
        return rows if len(self.at) == self.n_kinship_samples else rows.take(self.at, axis=1)

    def embedded(self, rows: np.ndarray) -> np.ndarray:
        """The rows over all the kinship's samples, with 0 for the others."""
        if len(self.at) == self.n_kinship_samples:
            return rows
        whole = np.zeros((len(rows), self.n_kinship_samples), np.float32)
        whole[:, self.at] = rows
        return whole

    def probes(self, count: int, seed: int | Sequence[int]) -> np.ndarray:
        """Adjusted rows of random signs, whose quadratic forms estimate traces (Hutchinson 1990)."""
        return self.adjusted(random_signs((count, len(self.at)), seed))

    def with_random_effect(
        self,
        model: NullModel,
        solution: np.ndarray,
        ratio: float,
        diagonal: np.ndarray,
        precision: QuadraticForms | None = None,
    ) -> NullModel:
        """``solution`` is P times ``residuals``, and ``diagonal`` that of P."""
        whole = np.zeros((2, len(model.included)))
        whole[0, model.included], whole[1, model.included] = solution, diagonal
        whole[0] *= self.unit
        return model.with_random_effect(whole[0], ratio, precision, whole[1])


def random_signs(shape: tuple[int, ...], seed: int | Sequence[int]) -> np.ndarray:
    # A stream of its own: a simulation may have drawn its phenotypes from this very seed.
    random = np.random.default_rng(seed).spawn(1)[0]
    return 2 * random.integers(0, 2, shape, np.int8).astype(np.float32) - 1
