"""What the test needs of a tile of variants, from hard calls or from imputed dosages."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np

from hail_strat.kernels.calls import Calls, Counts, MissingCalls, Tile
from hail_strat.kernels.products import CenteredCalls, Columns
from hail_strat.methods.association.design import Design

#: Decoded dosages that stay in the L2 cache.
DECODED_ENTRIES = 1 << 17


class CenteredVariants(Protocol):
    """Dosages less their mean over the design's samples that have a call; 0 for all other samples."""

    n_called: np.ndarray
    mean: np.ndarray
    sum_of_squares: np.ndarray
    missing: MissingCalls
    #: Times the design's columns.
    products: np.ndarray

    def weighted_squares(self, total_weight: np.ndarray) -> np.ndarray:
        """The sum of squares under the design's weights, given their total over the called samples."""

    def dense(self, variants: np.ndarray) -> np.ndarray:
        """These rows as float32."""


class HardCalls:
    def __init__(self, calls: Calls, design: Design) -> None:
        assert isinstance(design.columns, Columns)
        self._counts = counts = Counts(calls.count(design.mask), design.mask.n_included)
        self.n_called, self.mean, self.sum_of_squares = counts.n_called, counts.mean, counts.sum_of_squares
        self.missing = calls.find_missing(design.mask, counts.n_missing)
        self._centered = CenteredCalls(calls, design.mask, self.mean, self.missing)
        self._weights = design.weights
        self.products = self._centered.times(design.columns)

    def weighted_squares(self, total_weight: np.ndarray) -> np.ndarray:
        assert isinstance(self._weights, Columns)
        # With h = 1 for a heterozygote, (g - m)^2 = (2 - 2m)(g - m) + m(2 - m) - h.
        mean, share = self.mean, self._counts.n_heterozygous / np.maximum(self.n_called, 1)
        heterozygous = CenteredCalls(self._centered.calls, self._centered.mask, share, self.missing)
        excess = heterozygous.times(self._weights, heterozygous_only=True)[:, 0]
        squares: np.ndarray = (
            (2 - 2 * mean) * self.products[:, -1] + (mean * (2 - mean) - share) * total_weight - excess
        )
        return squares

    def dense(self, variants: np.ndarray) -> np.ndarray:
        return self._centered.calls[variants].decode(
            self._centered.mask, self.mean[variants], np.ones(len(variants))
        )


class Dosages:
    def __init__(self, dosages: np.ndarray, design: Design) -> None:
        assert isinstance(design.columns, np.ndarray)
        self._centered = centered = dosages.astype(np.float64, order="C")
        left_out = np.flatnonzero(~design.included)
        centered[:, left_out] = 0
        sums = centered.sum(axis=1)
        # Imputed variants are seldom incomplete, and their sums show which are.
        incomplete = np.flatnonzero(np.isnan(sums))
        rows, samples = np.divmod(np.flatnonzero(np.isnan(centered[incomplete])), centered.shape[1])
        missing = incomplete[rows], samples
        centered[missing] = 0
        sums[incomplete] = centered[incomplete].sum(axis=1)
        starts = np.searchsorted(missing[0], np.arange(len(centered) + 1))
        self.missing = MissingCalls(starts, samples.astype(np.uint32))
        self.n_called = design.mask.n_included - np.diff(starts)
        self.mean = sums / np.maximum(self.n_called, 1)
        centered -= self.mean[:, None]
        centered[:, left_out] = centered[missing] = 0
        self.sum_of_squares = np.einsum("ij,ij->i", centered, centered)
        self._weights = design.weights
        self.products = centered @ design.columns

    def weighted_squares(self, total_weight: np.ndarray) -> np.ndarray:
        assert isinstance(self._weights, np.ndarray)
        squares: np.ndarray = np.einsum("ij,ij,j->i", self._centered, self._centered, self._weights[:, 0])
        return squares

    def dense(self, variants: np.ndarray) -> np.ndarray:
        return self._centered[variants].astype(np.float32)


def centered(tile: Tile, design: Design) -> CenteredVariants:
    return HardCalls(tile, design) if isinstance(tile, Calls) else Dosages(tile, design)


def called_samples(variants: CenteredVariants, design: Design, chosen: np.ndarray) -> np.ndarray:
    """Flags (n_chosen, n_samples) of the design's samples that have a call."""
    is_called, starts = np.tile(design.included, (len(chosen), 1)), variants.missing.starts
    for row, variant in zip(is_called, chosen, strict=True):
        row[variants.missing.samples[starts[variant] : starts[variant + 1]]] = False
    return is_called


def adjusted_dosages(
    variants: CenteredVariants,
    design: Design,
    coefficients: np.ndarray,
    chosen: np.ndarray,
    at_least: int = 8,
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Batches of ``chosen``, each with its dosages less their fit: float32 (n, padded samples), or 0."""
    assert design.predictors is not None
    n_samples, starts = len(design.included), variants.missing.starts
    step = max(at_least, DECODED_ENTRIES // n_samples)
    for start in range(0, len(chosen), step):
        batch = chosen[start : start + step]
        dosages = -coefficients[batch].astype(np.float32) @ design.predictors
        dosages[:, :n_samples] += variants.dense(batch)
        lengths = starts[batch + 1] - starts[batch]
        entries = np.arange(lengths.sum()) + np.repeat(starts[batch + 1] - np.cumsum(lengths), lengths)
        dosages[np.repeat(np.arange(len(batch)), lengths), variants.missing.samples[entries]] = 0
        yield batch, dosages


def basis_coefficients(tile: Tile, design: Design) -> np.ndarray:
    """(n_variants, rank): each dosage's regression on ``basis_rows``, over the samples with a call."""
    variants = centered(tile, design)
    coefficients = design.table.adjust(variants.products, variants.missing).coefficients
    # The first column of the basis is the constant, and takes the mean back in.
    coefficients[:, 0] += variants.mean / design.models[0].basis.transform[0, 0]
    return coefficients
