"""The normalised genotype matrix of Price et al. (2006), never held in memory."""

import itertools
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from hail_strat.genotypes.blocks import Block
from hail_strat.genotypes.source import Genotypes
from hail_strat.kernels.calls import Counts, SampleMask, padded
from hail_strat.kernels.products import CenteredCalls, Columns, accumulator, ungroup
from hail_strat.methods.missing_lists import MissingLists
from plink_adapter.frozen import frozen

#: Decoded genotypes per BLAS call.
DECODED_ENTRIES = 4 << 20
#: Each worker holds a few copies of a tile of the Gram matrix, and Spark must send them to the driver.
MAX_GRAM_TILE = 3000
#: A rare variant's weight is large, and would leave the others too few digits. So the variants between these
#: scales (frequencies of 0.4%, 0.02% and 0.0015%) are rounded apart.
SCALE_BANDS = 16, 64, 256


def count_calls(genotypes: Genotypes, samples: np.ndarray | None = None) -> Counts:
    """Per-variant counts over the flagged samples, or over all."""
    mask = SampleMask.everyone(genotypes.n_samples) if samples is None else SampleMask.of(samples)
    return Counts(genotypes.map(lambda block: block.calls.count(mask)), mask.n_included)


@frozen
class Scaling:
    """All that a worker needs to turn a block into its rows of the matrix."""

    mask: SampleMask
    mean: np.ndarray
    scale: np.ndarray
    missing: MissingLists

    def centered(self, block: Block) -> CenteredCalls:
        """Not yet scaled."""
        return CenteredCalls(block.calls, self.mask, self.mean[block.variants], self.missing.of(block))

    def transposed_times(self, block: Block, centered: CenteredCalls, scaled: np.ndarray) -> np.ndarray:
        """An ``accumulator`` with the transpose of the block's ``centered`` calls times ``scaled``."""
        out = accumulator(block.calls.n_samples, scaled.shape[1])
        scale = self.scale[block.variants]
        band = np.where(scale > 0, np.searchsorted(SCALE_BANDS, scale), -1)
        for number in np.flatnonzero(np.bincount(band[band >= 0])):
            variants = np.flatnonzero(band == number)
            centered.add_transposed_times(Columns.of(scaled.take(variants, axis=0)), out, variants)
        return out


@frozen
class Standardized:
    """X = (g - mean) / sqrt(p (1 - p)), with p = (1 + sum g) / (2 + 2 n), as variants x fitted samples.

    A missing call is 0. A monomorphic or dropped variant keeps its row, with a ``scale`` of 0, and is not
    counted in M. Products are good to about 1e-4 of their size, and take one pass for 16 columns.
    """

    genotypes: Genotypes
    #: Indices of the fitted samples: the columns of X.
    samples: np.ndarray
    counts: Counts
    scaling: Scaling

    @classmethod
    def of(cls, genotypes: Genotypes, fitted: np.ndarray | None = None) -> "Standardized":
        """Take the frequencies from the samples flagged as ``fitted``, or from all."""
        fitted = np.ones(genotypes.n_samples, bool) if fitted is None else fitted
        counts = count_calls(genotypes, fitted)
        frequency = (1 + counts.n_a1) / (2 + 2 * counts.n_called)
        scale = np.where(counts.maf > 0, 1 / np.sqrt(frequency * (1 - frequency)), 0.0)
        mask = SampleMask.of(fitted)
        scaling = Scaling(mask, counts.mean, scale, MissingLists(mask, counts.n_missing))
        return cls(genotypes, np.flatnonzero(fitted), counts, scaling)

    def of_fewer(self, fitted: np.ndarray) -> "Standardized":
        """`of` for some of these samples, which need not find their missing calls again."""
        fewer = Standardized.of(self.genotypes, fitted)
        return replace(fewer, scaling=replace(fewer.scaling, missing=self.scaling.missing))

    def without(self, dropped: np.ndarray) -> "Standardized":
        """The same matrix with the rows of the flagged variants set to 0."""
        return replace(self, scaling=replace(self.scaling, scale=np.where(dropped, 0.0, self.scaling.scale)))

    def of_variants(self, rows: np.ndarray) -> "Standardized":
        """These rows of the matrix. Reads nothing."""
        old = self.scaling
        scaling = Scaling(old.mask, old.mean[rows], old.scale[rows], old.missing[rows])
        counts = Counts(self.counts.table[rows], self.counts.n_samples)
        return Standardized(self.genotypes.select(variants=rows), self.samples, counts, scaling)

    @property
    def n_samples(self) -> int:
        return len(self.samples)

    @cached_property
    def used(self) -> np.ndarray:
        """Flags the M variants that count."""
        return self.scaling.scale > 0

    @property
    def n_used(self) -> int:
        return int(np.count_nonzero(self.used))

    @cached_property
    def gram_trace(self) -> float:
        return float(self.counts.sum_of_squares @ self.scaling.scale**2) / (2 * self.n_used)

    def times(self, matrix: np.ndarray, *, precise: bool = False, dtype: type = np.float64) -> np.ndarray:
        """X times (n_samples, c): (n_variants, c). ``precise`` gives 1e-8 for twice the columns."""
        scaling, columns = self.scaling, self._columns(matrix, precise)

        def task(block: Block) -> np.ndarray:
            product = scaling.centered(block).times(columns) * scaling.scale[block.variants, None]
            return product.astype(dtype, copy=False)

        return self.genotypes.map(task)

    def transposed_times(self, matrix: np.ndarray) -> np.ndarray:
        """X' times (n_variants, c): (n_samples, c)."""
        scaling, n_columns = self.scaling, matrix.shape[1]

        def task(block: Block) -> np.ndarray:
            scaled = matrix[block.variants] * scaling.scale[block.variants, None]
            return scaling.transposed_times(block, scaling.centered(block), scaled)

        return self._sum_for_samples(task, n_columns, np.float64)

    def gram_times(self, matrix: np.ndarray) -> np.ndarray:
        """X'X / 2M times (n_samples, c), in one pass. float32 gives float32."""
        return self.weighted_gram_times(matrix, np.zeros(len(self.used), np.int8), np.ones((1, 1)))

    def weighted_gram_times(self, matrix: np.ndarray, segment: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """As ``gram_times``, but in column c each variant counts ``weights[segment[variant], c]`` times."""
        scaling, columns, weights = self.scaling, self._columns(matrix), weights / (2 * self.n_used)

        def task(block: Block) -> np.ndarray:
            centered = scaling.centered(block)
            product = centered.times(columns)
            product *= weights[segment[block.variants]] * scaling.scale[block.variants, None] ** 2
            return scaling.transposed_times(block, centered, product)

        return self._sum_for_samples(task, columns.n_columns, np.result_type(matrix, np.float32).type)

    def gram(self, rows: np.ndarray | None = None, columns: np.ndarray | None = None) -> np.ndarray:
        """X'X / 2M in float64, or its tile at these ``rows`` and ``columns`` (by default the same)."""
        rows = np.arange(self.n_samples) if rows is None else rows
        if columns is not None or len(rows) <= MAX_GRAM_TILE:
            return self._gram_tile(rows, columns)
        gram, step = np.empty((len(rows), len(rows))), -(-len(rows) // -(-len(rows) // MAX_GRAM_TILE))
        tiles = [slice(start, start + step) for start in range(0, len(rows), step)]
        for first, second in itertools.combinations_with_replacement(tiles, 2):
            tile = self._gram_tile(rows[first], None if first == second else rows[second])
            gram[first, second], gram[second, first] = tile, tile.T
        return gram

    def _gram_tile(self, rows: np.ndarray, columns: np.ndarray | None) -> np.ndarray:
        left = self.samples[rows]
        right = None if columns is None else self.samples[columns]
        wanted = left if right is None else np.concatenate([left, right])
        genotypes, n_left = self.genotypes.select(samples=wanted), len(left)
        mask, mean, scale = SampleMask.everyone(len(wanted)), self.scaling.mean, self.scaling.scale
        # Variants enough to keep BLAS busy, and for a small cohort few enough to stay in the cache.
        step = min(max(512, DECODED_ENTRIES // len(wanted)), max(2048, len(wanted)))

        def task(block: Block) -> np.ndarray:
            # BLAS is quicker on whole vectors, and the padding decodes to 0.
            calls = replace(block.calls, n_samples=padded(len(wanted), 16))
            n_rows = calls.n_samples if right is None else n_left
            out = np.zeros((n_rows, calls.n_samples - n_rows or n_rows), np.float32)
            for start in range(0, len(calls), step):
                part = slice(start, start + step)
                x = calls[part].decode(mask, mean[block.variants][part], scale[block.variants][part])
                out += x.T @ x if right is None else x[:, :n_left].T @ x[:, n_left:]
            return out

        gram = genotypes.sum(task, np.float32)[:n_left, : len(wanted) - n_left or n_left]
        return np.divide(gram, 2 * self.n_used, dtype=np.float64)

    def dense(self, variants: np.ndarray) -> np.ndarray:
        """These rows of X as float32 (len(variants), n_samples): for a shortlist."""
        calls = self.genotypes.select(variants=variants).collect()
        x = calls.decode(self.scaling.mask, self.scaling.mean[variants], self.scaling.scale[variants])
        return x if self._has_everyone else x[:, self.samples]

    @property
    def _has_everyone(self) -> bool:
        return self.n_samples == self.genotypes.n_samples

    def _sum_for_samples(
        self, task: Callable[[Block], np.ndarray], n_columns: int, dtype: type
    ) -> np.ndarray:
        """The fitted samples' rows of the sum of each block's ``accumulator``."""
        product = ungroup(self.genotypes.sum(task, dtype), self.genotypes.n_samples, n_columns)
        return product if self._has_everyone else product.take(self.samples, axis=0)

    def _columns(self, matrix: np.ndarray, precise: bool = False) -> Columns:
        rows = slice(None) if self._has_everyone else self.samples
        return Columns.among(self.genotypes.n_samples, rows, matrix, precise=precise)
