"""P at any variances, from the inverse of V at nearby ones, which many phenotypes share."""

import numpy as np

from hail_strat.methods.association.mixed.conjugate_gradients import MAX_ITERATIONS, row_products
from hail_strat.methods.association.mixed.design import MixedDesign
from hail_strat.methods.association.mixed.families import Families
from hail_strat.methods.association.mixed.inversion import invert, invert_cholesky_factor
from hail_strat.methods.association.mixed.reml import FAMILY, GENETIC, RESIDUAL
from plink_adapter.frozen import frozen

#: The solver's relative residual. The error of a quadratic form is about its square.
FORM_RESIDUAL = 1e-2


@frozen
class Inverse:
    """The inverse of V0, which is V at these ``components``, over some ``samples`` of the kinship."""

    components: np.ndarray
    families: Families
    samples: np.ndarray
    matrix: np.ndarray
    #: The diagonal of H times ``matrix``.
    family_diagonal: np.ndarray

    @classmethod
    def of(
        cls, components: np.ndarray, gram: np.ndarray, families: Families, samples: np.ndarray
    ) -> "Inverse":
        """Reads the lower triangle of ``gram``."""
        weights = components.astype(np.float32)
        if len(samples) < len(gram):
            gram = gram.take(samples, 0).take(samples, 1)
        rows, columns, shared = families.entries(samples)
        matrix = weights[GENETIC] * gram
        matrix[rows, columns] += weights[FAMILY] * shared
        matrix[np.diag_indices_from(matrix)] += weights[FAMILY] + weights[RESIDUAL]
        invert(matrix)
        family_diagonal = matrix.diagonal() + np.bincount(rows, matrix[rows, columns] * shared, len(matrix))
        return cls(weights, families, samples, matrix, family_diagonal)


class NearbyPrecision:
    """P0: V0's inverse with a design's predictors projected out, and an indicator of each absent sample.

    The projection is kept as a correction of low rank, so that designs share one N x N matrix.
    """

    def __init__(self, inverse: Inverse, design: MixedDesign) -> None:
        self.inverse, self.design = inverse, design
        self._at = np.searchsorted(inverse.samples, design.at)
        self._absent = np.setdiff1d(np.arange(len(inverse.samples)), self._at)
        solved = np.vstack([inverse.matrix[self._absent], self._inverse_times(design.basis)])
        present = solved.take(self._at, axis=1)
        factor = np.hstack([solved[:, self._absent], present @ design.basis.T])
        invert_cholesky_factor(factor)
        self._correction = factor @ present
        #: Those of the projection itself, of P0 and of H P0.
        self.diagonals = self._diagonals()

    def times(self, rows: np.ndarray) -> np.ndarray:
        product: np.ndarray = self._inverse_times(rows).take(self._at, axis=1)
        product -= rows @ self._correction.T @ self._correction
        return product

    def family_times(self, rows: np.ndarray) -> np.ndarray:
        return self.design.family_times(self.inverse.families, rows)

    def forms(self, rows: np.ndarray) -> np.ndarray:
        """(n_rows, 3): u'V0u, u'Hu and u'u, where u is P0 times a row."""
        solved = self.times(rows)
        return np.column_stack([row_products(solved, x) for x in (rows, self.family_times(solved), solved)])

    def _inverse_times(self, rows: np.ndarray) -> np.ndarray:
        whole = np.zeros((len(rows), len(self.inverse.samples)), np.float32)
        whole[:, self._at] = rows
        product: np.ndarray = whole @ self.inverse.matrix
        return product

    def _diagonals(self) -> np.ndarray:
        inverse, design, correction = self.inverse, self.design, self._correction
        # Pairs with an absent sample are not in this design's H.
        weighted = np.zeros((len(self._absent), design.n_kinship_samples), np.float32)
        weighted[np.arange(len(weighted)), inverse.samples[self._absent]] = 1
        to_absent = inverse.families.times(weighted)[:, design.at] * inverse.matrix[self._absent][:, self._at]
        with_family = to_absent.sum(axis=0) + (self.family_times(correction) * correction).sum(axis=0)
        return np.array(
            [
                1 - (design.basis**2).sum(axis=0),
                inverse.matrix.diagonal()[self._at] - (correction**2).sum(axis=0),
                inverse.family_diagonal[self._at] - with_family,
            ],
            np.float64,
        )


@frozen
class Precision:
    """P at ``components``, by conjugate gradients that P0 preconditions."""

    nearby: NearbyPrecision
    components: np.ndarray
    #: The typical x'Px over the solver's first estimate of it, which always falls a little short.
    shortfall: float = 1.0
    is_uniform: bool = False

    def solve(self, rows: np.ndarray, tolerance: float | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """P times the rows, and K times that, up to a sum of the predictors."""
        nearby, (of_nearby, of_family, of_identity) = self.nearby, self._weights
        # Images are products with V0. They cost nothing, since V0 P0 r = r.
        solved, solved_image = np.zeros_like(rows), np.zeros_like(rows)
        residual, image, direction = rows, rows, nearby.times(rows)
        squares = row_products(residual, direction)
        target, live = tolerance**2 * np.abs(squares), np.arange(len(rows))
        for _ in range(MAX_ITERATIONS):
            keep = squares > target
            live, squares, target = live[keep], squares[keep], target[keep]
            if not len(live):
                break
            residual, image, direction = residual[keep], image[keep], direction[keep]
            product = of_nearby * image + of_identity * direction
            if of_family:
                product += of_family * nearby.family_times(direction)
            length = (squares / row_products(direction, product)).astype(np.float32)[:, None]
            solved[live] += length * direction
            solved_image[live] += length * image
            residual = residual - length * product
            preconditioned = nearby.times(residual)
            before, squares = squares, row_products(residual, preconditioned)
            carried = (squares / before).astype(np.float32)[:, None]
            direction, image = preconditioned + carried * direction, residual + carried * image
        genetic, family, own = nearby.inverse.components
        return solved, (solved_image - family * nearby.family_times(solved) - own * solved) / genetic

    def forms(self, rows: np.ndarray) -> np.ndarray:
        """x'Px for each row."""
        return row_products(rows, self.solve(rows, FORM_RESIDUAL)[0])

    def approximate_forms(self, rows: np.ndarray, shared: dict[object, np.ndarray]) -> np.ndarray:
        """The solver's first step, whose product with P0 is kept in ``shared`` for other phenotypes."""
        if self.nearby not in shared:
            shared[self.nearby] = self.nearby.forms(rows)
        forms = shared[self.nearby]
        estimates: np.ndarray = self.shortfall * forms[:, 0] ** 2 / (forms @ self._weights)
        return estimates

    @property
    def _weights(self) -> np.ndarray:
        """Of V0, H and I in V."""
        at_inverse = self.nearby.inverse.components
        ratio = self.components[GENETIC] / at_inverse[GENETIC]
        return np.array([ratio, *(self.components - ratio * at_inverse)[[FAMILY, RESIDUAL]]], np.float32)
