"""Products of centred calls with thin matrices, without decoding a genotype to floating point.

The thin operand is rounded to 13 to 16 bits a column; from there the sums are exact integers. Missing
calls count as dosage 0 in the dense product, and a sparse correction moves them to the mean.
"""

import numpy as np

from hail_strat.kernels.calls import CALLS, Calls, MissingCalls, SampleMask, aligned, padded
from hail_strat.kernels.native import Kernel
from plink_adapter.frozen import frozen

Variants = np.ndarray | slice
_ALL = slice(None)
#: Vectors enough for either form of the dense products.
SCRATCH_SHAPE = 4096, 64

_COLUMNS = {"integers": "int32[:, :, :]", "limbs": "int8[:, :, :]", "n_columns": "int64"}
_quantize = Kernel(
    "products.quantize",
    values="float32[:, :, :]",
    unit="float32[:, :]",
    integers="int32[:, :, :]",
    limbs="int8[:, :, :]",
    sums="float64[:, :]",
)
_times = Kernel(
    "products.times",
    **CALLS,
    heterozygous_only="int64",
    **_COLUMNS,
    scratch="uint8[:, :]",
    out="float64[:, :]",
)
_center = Kernel(
    "products.center",
    mean="float64[:]",
    starts="int64[:]",
    samples="uint32[:]",
    integers="int32[:, :, :]",
    sums="float64[:, :]",
    unit="float64[:, :]",
    out="float64[:, :]",
)
_transposed_times = Kernel(
    "products.transposed_times",
    **CALLS,
    **_COLUMNS,
    unit="float32[:, :]",
    shift="float32[:, :]",
    scratch="uint8[:, :]",
    out="float32[:, :, :]",
)
_add_imputed = Kernel(
    "products.add_imputed",
    mean="float64[:]",
    starts="int64[:]",
    ends="int64[:]",
    samples="uint32[:]",
    integers="int32[:, :, :]",
    unit="float32[:, :]",
    shift="float32[:, :]",
    out="float32[:, :, :]",
)


def ungroup(grouped: np.ndarray, n_rows: int, n_columns: int) -> np.ndarray:
    """From the kernels' layout (groups, rows, 16) to (n_rows, n_columns)."""
    return grouped[:, :n_rows].transpose(1, 0, 2).reshape(n_rows, -1)[:, :n_columns]


@frozen
class Columns:
    """A thin matrix as ``integers * unit``, in groups of 16 columns.

    ``limbs`` holds the low and high bytes of the integers, and ``sums`` the sum of each column of them.
    """

    integers: np.ndarray
    limbs: np.ndarray
    unit: np.ndarray
    sums: np.ndarray
    n_columns: int
    is_precise: bool

    @classmethod
    def of(cls, matrix: np.ndarray, *, precise: bool = False) -> "Columns":
        """``precise`` carries the rounding error in further columns: twice the bits for twice the work."""
        return cls.among(len(matrix), slice(None), matrix, precise=precise)

    @classmethod
    def among(
        cls, n_rows: int, rows: np.ndarray | slice, matrix: np.ndarray, *, precise: bool = False
    ) -> "Columns":
        """Of ``n_rows``, which are 0 but for these ``rows``."""
        n_columns = matrix.shape[1]
        if precise:
            rounded = cls.among(n_rows, rows, matrix).rounded(n_rows)
            # Rounding the original again repeats the first integers exactly.
            matrix = np.hstack([matrix, matrix - rounded[rows]])
        shape = (padded(matrix.shape[1], 16) // 16, padded(n_rows, 256), 16)
        values = aligned(shape, np.float32, zeroed=True)
        for group, first in enumerate(range(0, matrix.shape[1], 16)):
            part = matrix[:, first : first + 16]
            values[group, :n_rows][rows, : part.shape[1]] = part
        unit, sums = np.empty((shape[0], 16), np.float32), np.zeros((shape[0], 16))
        integers, limbs = values.view(np.int32), aligned((shape[0], shape[1] // 4, 128), np.int8)
        _quantize(values, unit, integers, limbs, sums)
        return cls(integers, limbs, unit, sums, n_columns, precise)

    def rounded(self, n_rows: int) -> np.ndarray:
        """What the integers stand for, without the further columns of ``precise``."""
        return ungroup(self.integers * self.unit[:, None].astype(np.float64), n_rows, self.n_columns)

    def arguments(self) -> tuple[np.ndarray, np.ndarray, int]:
        """The values of a loop's ``_COLUMNS`` parameters."""
        return self.integers, self.limbs, self.n_columns * (1 + self.is_precise)


@frozen
class CenteredCalls:
    """``dosage - mean`` (n_variants, n_samples), with 0 for a missing call."""

    calls: Calls
    mask: SampleMask
    mean: np.ndarray
    missing: MissingCalls

    def times(self, columns: Columns, *, heterozygous_only: bool = False) -> np.ndarray:
        """This matrix times ``columns``, whose rows must be 0 for masked samples; float64.

        With ``heterozygous_only``, 1 for a heterozygote and else 0 takes the place of the dosage.
        """
        out = aligned((len(self.calls), 16 * len(columns.limbs)), np.float64, zeroed=True)
        scratch = aligned(SCRATCH_SHAPE, np.uint8)
        _times(*self.calls.arguments(self.mask), heterozygous_only, *columns.arguments(), scratch, out)
        quantized = columns.integers, columns.sums, columns.unit.astype(np.float64)
        _center(self.mean, self.missing.starts, self.missing.samples, *quantized, out)
        n = columns.n_columns
        return out[:, :n] + out[:, n : 2 * n] if columns.is_precise else out[:, :n]

    def add_transposed_times(self, columns: Columns, out: np.ndarray, variants: Variants = _ALL) -> None:
        """Add the transpose times ``columns`` to an ``accumulator``. Rows of masked samples mean nothing.

        ``columns`` has a row for each of these ``variants``.
        """
        shift = self._add_at_missing(self.mean[variants], columns, out, variants)
        operands = *self.calls[variants].arguments(self.mask), *columns.arguments(), columns.unit, shift
        _transposed_times(*operands, aligned(SCRATCH_SHAPE, np.uint8), out)

    def add_called_sums(self, columns: Columns, out: np.ndarray) -> None:
        """Add to an ``accumulator``, for each sample, the rows of ``columns`` at which it has a call."""
        out -= self._add_at_missing(np.full(len(self.mean), -1.0), columns, out, _ALL)[:, None]

    def _add_at_missing(
        self, weights: np.ndarray, columns: Columns, out: np.ndarray, variants: Variants
    ) -> np.ndarray:
        """Add each weighted row to the samples that miss its variant; return the sum of those rows."""
        total, starts = np.empty_like(columns.unit), self.missing.starts
        missing = starts[:-1][variants], starts[1:][variants], self.missing.samples
        _add_imputed(weights, *missing, columns.integers, columns.unit, total, out)
        return total


def accumulator(n_samples: int, n_columns: int) -> np.ndarray:
    """Zeros for ``add_transposed_times``; ``ungroup`` reads them."""
    return aligned((padded(n_columns, 16) // 16, padded(n_samples, 256), 16), np.float32, zeroed=True)
