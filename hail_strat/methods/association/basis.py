"""Orthonormal bases of an intercept and some predictors."""

from dataclasses import replace

import numpy as np

from plink_adapter.frozen import frozen

#: A unit column with less length than this left by the earlier ones adds nothing to them.
COLLINEAR = 1e-6


@frozen
class Basis:
    """The map from a sample's predictors to its row of the basis, whose first column is constant."""

    centre: np.ndarray
    #: (1 + n_predictors, rank). The first row is the intercept's.
    transform: np.ndarray
    #: The predictors that the earlier ones already span.
    redundant: list[int]

    @classmethod
    def of(cls, predictors: np.ndarray) -> "Basis":
        n_samples, n_predictors = predictors.shape
        centre = predictors.mean(axis=0)
        design = np.ones((n_samples, 1 + n_predictors), order="F")
        design[:, 1:] = predictors - centre
        is_constant = np.ptp(design[:, 1:], axis=0) == 0
        # The triangle has the design's lengths and angles in a few rows.
        triangle = np.asarray(np.linalg.qr(design, mode="r"))
        units = np.eye(1 + n_predictors)
        transform, redundant = units[:, :1] / np.sqrt(n_samples), []
        for index in range(n_predictors):
            rest, earlier = units[index + 1], triangle @ transform
            for _ in range(2):
                rest = rest - transform @ (earlier.T @ (triangle @ rest))
            length = np.linalg.norm(triangle @ rest)
            if is_constant[index] or length <= COLLINEAR * np.linalg.norm(triangle[:, index + 1]):
                redundant.append(index)
            else:
                transform = np.column_stack([transform, rest / length])
        return cls(centre, transform, redundant)

    @property
    def rank(self) -> int:
        return self.transform.shape[1]

    def at(self, predictors: np.ndarray) -> np.ndarray:
        """(n_samples, rank), each column contiguous."""
        columns: np.ndarray = self.transform[1:].T @ (predictors - self.centre).T
        columns += self.transform[0][:, None]
        return columns.T

    def weighted(self, rows: np.ndarray, root_weights: np.ndarray) -> "Basis":
        """The basis that is orthonormal once multiplied by ``root_weights``; ``rows`` are this one's."""
        triangle = np.linalg.qr(rows * root_weights[:, None], mode="r")
        return replace(self, transform=self.transform @ np.linalg.inv(triangle))


def orthonormal_basis(predictors: np.ndarray) -> tuple[np.ndarray, list[int]]:
    """A basis of the intercept and ``predictors``, and those of them that the earlier ones already span."""
    basis = Basis.of(predictors)
    return basis.at(predictors), basis.redundant


def residual_of(values: np.ndarray, orthonormal: np.ndarray) -> np.ndarray:
    """Projecting twice removes what rounding leaves of a large fitted part."""
    for _ in range(2):
        values = values - orthonormal @ (orthonormal.T @ values)
    return values
