"""Regression of each variant over exactly the samples that have a call, without refitting."""

import numpy as np

from hail_strat.kernels.calls import MissingCalls, aligned, padded
from hail_strat.kernels.native import Kernel
from plink_adapter.frozen import frozen

_adjust = Kernel(
    "regression.adjust",
    table="float64[:, :]",
    whole_cross="float64[:, :]",
    starts="int64[:]",
    samples="uint32[:]",
    cross="float64[:, :]",
    moments="float64[:, :, :]",
    coefficients="float64[:, :]",
    rank="int64[:]",
    explained="float64[:]",
)


@frozen
class Adjusted:
    """Sums over each variant's called samples. One row per variant."""

    #: Rank of the basis, the dosage's coefficients on it, and the sum of squares that they explain.
    rank: np.ndarray
    coefficients: np.ndarray
    explained: np.ndarray
    #: Dosage times response, and response squared, with the basis projected out of both.
    products: np.ndarray
    squares: np.ndarray
    #: Response squared, with the basis left in.
    unadjusted_squares: np.ndarray
    #: Sums and sums of squares of the plain columns, not adjusted.
    plain_sums: np.ndarray
    plain_squares: np.ndarray


@frozen
class RegressionTable:
    """One row per sample, 0 for a sample left out: an orthonormal basis, responses and plain columns."""

    table: np.ndarray
    cross: np.ndarray
    totals: np.ndarray
    n_basis: int
    n_responses: int
    n_plain: int

    @classmethod
    def of(cls, columns: np.ndarray, n_basis: int, n_responses: int) -> "RegressionTable":
        table = aligned((len(columns), padded(columns.shape[1], 8)), np.float64, zeroed=True)
        table[:, : columns.shape[1]] = columns
        cross = table[:, : padded(n_basis, 4)].T @ table[:, : padded(n_basis + n_responses, 8)]
        totals = np.zeros((2, table.shape[1]))
        totals[:, : columns.shape[1]] = np.einsum("ij,ij->j", columns, columns), columns.sum(axis=0)
        return cls(table, cross, totals, n_basis, n_responses, columns.shape[1] - n_basis - n_responses)

    @property
    def response_totals(self) -> np.ndarray:
        """The responses' sums of squares over all samples."""
        return self.totals[0, self.n_basis :][: self.n_responses]

    @property
    def plain_totals(self) -> np.ndarray:
        """The plain columns' sums of squares over all samples."""
        return self.totals[0, self.n_basis + self.n_responses :][: self.n_plain]

    def adjust(self, products: np.ndarray, missing: MissingCalls) -> Adjusted:
        """``products`` holds each variant's dosages times the basis, then times the responses."""
        n_variants, n_adjusted = len(products), self.n_basis + self.n_responses
        # For each column: its product with the dosage, its squares, its sum, and its adjusted squares.
        moments = aligned((n_variants, 4, self.table.shape[1]), np.float64, zeroed=True)
        moments[:, 0, :n_adjusted] = products[:, :n_adjusted]
        moments[:, 1:3] = self.totals
        coefficients, rank = np.zeros((n_variants, self.n_basis)), np.empty(n_variants, np.int64)
        explained, scratch = np.empty(n_variants), aligned(self.cross.shape, np.float64)
        inputs = self.table, self.cross, missing.starts, missing.samples
        _adjust(*inputs, scratch, moments, coefficients, rank, explained)
        responses = moments[:, :, self.n_basis : n_adjusted]
        plain = moments[:, :, n_adjusted : n_adjusted + self.n_plain]
        of_responses = responses[:, 0], responses[:, 3], responses[:, 1]
        return Adjusted(rank, coefficients, explained, *of_responses, plain[:, 2], plain[:, 1])
