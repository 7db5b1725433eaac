"""P times a few vectors without P: conjugate gradients, with one pass over the genotypes an iteration."""

from collections.abc import Sequence

import numpy as np

from hail_strat.methods.association.mixed.design import MixedDesign
from hail_strat.methods.association.mixed.families import Families
from hail_strat.methods.association.mixed.kinship import Kinship
from hail_strat.methods.association.mixed.reml import FAMILY, GENETIC, RESIDUAL
from hail_strat.support import progress

MAX_ITERATIONS = 500
#: Rows x samples of one pass. The solver holds about a dozen float32 arrays of this size.
ENTRIES_PER_PASS = 2 << 20


class System:
    """The equations V ``solved`` = ``rows`` within the space that the predictors leave.

    The axes are among the predictors, so K's largest eigenvalues do not slow the solver. Each row is solved
    by itself, and so does not depend on which others share its passes.
    """

    def __init__(
        self,
        design: MixedDesign,
        components: np.ndarray,
        left_out: int | None,
        rows: np.ndarray,
        tolerance: float,
    ) -> None:
        """``rows`` (c, design's samples) are adjusted. ``tolerance`` is the relative residual to reach."""
        self.design, self.left_out, self.rows = design, left_out, rows
        self.solved, self.kinship_times_solved = np.zeros_like(rows), np.zeros_like(rows)
        self.components = components.astype(np.float32)
        self._residual, self._direction = rows.copy(), rows.copy()
        self._squares = row_products(rows, rows)
        self._target = tolerance**2 * self._squares

    @property
    def unsolved(self) -> np.ndarray:
        return np.flatnonzero(self._squares > self._target)

    def directions(self) -> np.ndarray:
        """The rows that K must multiply next, over all the kinship's samples."""
        return self.design.embedded(self._direction[self.unsolved])

    def advance(self, kinship_product: np.ndarray, families: Families) -> None:
        """One iteration, given K times ``directions()``."""
        live = self.unsolved
        direction = self._direction[live]
        kinship_product = self.design.own(kinship_product.astype(np.float32, order="C"))
        product = self.components[GENETIC] * kinship_product + self.components[RESIDUAL] * direction
        if self.components[FAMILY]:
            product += self.components[FAMILY] * self.design.family_times(families, direction)
        product = self.design.adjusted(product)
        length = (self._squares[live] / row_products(direction, product)).astype(np.float32)[:, None]
        self.solved[live] += length * direction
        self.kinship_times_solved[live] += length * kinship_product
        residual = self._residual[live] - length * product
        squares = row_products(residual, residual)
        self._direction[live] = (
            residual + (squares / self._squares[live]).astype(np.float32)[:, None] * direction
        )
        self._residual[live], self._squares[live] = residual, squares


def solve(kinship: Kinship, systems: Sequence[System]) -> None:
    """Advance all the systems together. A row leaves the passes as soon as it is solved."""
    for _ in range(MAX_ITERATIONS):
        systems = [system for system in systems if len(system.unsolved)]
        if not systems:
            return
        advance_all(kinship, systems, next_products(kinship, systems))
    progress.warn(
        f"the mixed model had not converged after {MAX_ITERATIONS} iterations, so its P-values are "
        "approximate. A larger --k takes out the strong structure that slows it."
    )


def next_products(kinship: Kinship, systems: Sequence[System]) -> list[np.ndarray]:
    """K times the ``directions()`` of each system, in one pass."""
    left_out = [system.left_out for system in systems for _ in system.unsolved]
    ends = np.cumsum([len(system.unsolved) for system in systems])
    products = kinship.times(np.vstack([system.directions() for system in systems]), left_out)
    return np.split(products, ends[:-1])


def advance_all(kinship: Kinship, systems: Sequence[System], products: Sequence[np.ndarray]) -> None:
    """One iteration of each system, given their `next_products`."""
    families, steps = kinship.families, list(zip(systems, products, strict=True))
    kinship.threads.scatter(steps).map(lambda step: step[0].advance(step[1], families))


def rows_per_pass(kinship: Kinship) -> int:
    """How many rows to solve together: whole groups of the kernels' 16 columns."""
    return 16 * int(np.clip(ENTRIES_PER_PASS // (16 * kinship.matrix.genotypes.n_samples), 1, 8))


def row_products(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    products: np.ndarray = np.einsum("ij,ij->i", first, second, dtype=np.float64)
    return products
