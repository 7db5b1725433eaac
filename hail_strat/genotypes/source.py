"""The genotypes of a cohort, as packed blocks that an engine maps over."""

import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from hail_strat.genotypes.blocks import MAX_BLOCK_BYTES, ArrayReader, Block, BlockRecipe, DosageBlock
from hail_strat.genotypes.engine import Dataset, Engine
from hail_strat.genotypes.rows import FlaggedRows, Rows
from hail_strat.kernels.calls import Calls, padded
from plink_adapter.bed import row_bytes
from plink_adapter.calls import CallReader
from plink_adapter.frozen import frozen

#: Blocks depend on the shape alone, so that every engine, thread count and copy rounds alike.
VARIANTS_PER_BLOCK = 2048
MIN_BLOCK_BYTES = 2 << 20
DOSAGE_BLOCK_BYTES = 16 << 20
#: Each run of blocks leaves a file, so they are long once there are enough of them.
MAX_RUN_BYTES, MIN_RUNS = 2 << 30, 256


def rows_of(flags: np.ndarray) -> np.ndarray:
    """``np.flatnonzero`` in half the memory, for flags of all a cohort's variants."""
    rows = np.arange(len(flags), dtype=np.int32)
    return rows if flags.all() else rows[flags]


class _Run(list[BlockRecipe]):
    @property
    def n_bytes(self) -> int:
        return sum(recipe.n_bytes for recipe in self)


@frozen
class Genotypes:
    """Some ``variants`` (numbered through all ``parts``) of some ``samples`` (None for all).

    A task is a function of one block. It may run in another process, so it must not refer to this
    object or its engine.
    """

    engine: Engine
    parts: tuple[CallReader, ...]
    variants: Rows
    samples: np.ndarray | None = None
    held: Dataset | None = None

    @classmethod
    def of(cls, parts: Sequence[CallReader], engine: Engine) -> "Genotypes":
        return cls(
            engine, tuple(parts), FlaggedRows.of(np.ones(sum(part.n_variants for part in parts), bool))
        )

    @property
    def n_samples(self) -> int:
        return self.parts[0].n_samples if self.samples is None else len(self.samples)

    @property
    def n_variants(self) -> int:
        return len(self.variants)

    @property
    def n_bytes(self) -> int:
        return self.n_variants * row_bytes(self.n_samples)

    @property
    def has_dosages(self) -> bool:
        return any(part.has_dosages for part in self.parts)

    @property
    def is_mapped(self) -> bool:
        """Whether reading a block costs nothing."""
        return self.samples is None and all(part.is_mapped for part in self.parts)

    def select(
        self, *, samples: np.ndarray | None = None, variants: np.ndarray | slice | None = None
    ) -> "Genotypes":
        """Keep these samples and variants: masks, indices in the order wanted, or a slice. Reads nothing."""
        n_stored = self.parts[0].n_samples
        chosen = self.samples
        if samples is not None:
            chosen = (np.arange(n_stored) if chosen is None else chosen)[samples]
            chosen = None if np.array_equal(chosen, np.arange(n_stored)) else chosen
        is_all = variants is None or (
            isinstance(variants, np.ndarray) and variants.dtype == bool and variants.all()
        )
        return Genotypes(
            self.engine, self.parts, self.variants if is_all else self.variants[variants], chosen
        )

    def check_unchanged(self) -> None:
        """Refuse files that have been rewritten since they were opened."""
        for part in self.parts:
            part.check_unchanged()

    @contextlib.contextmanager
    def cached(self) -> Iterator["Genotypes"]:
        """The same genotypes, read once for many passes. A selection from them reads the store again."""
        with contextlib.nullcontext(self._blocks) if self.is_mapped else self._blocks.cached() as held:
            yield replace(self, held=held)

    def sum(self, task: Callable[[Block], np.ndarray], dtype: type = np.float64) -> np.ndarray:
        """The sum of the new array that ``task`` gives for each block."""
        return self._blocks.sum_and_list(lambda block: (task(block), None))[0].astype(dtype, copy=False)

    def map(self, task: Callable[[Block], np.ndarray]) -> np.ndarray:
        """The rows that ``task`` gives for each block, joined in order."""
        return np.concatenate(self._blocks.map(task))

    def sum_and_list(
        self, task: Callable[[BlockRecipe], tuple[np.ndarray, Any]], spans: Sequence[slice]
    ) -> tuple[np.ndarray, list[Any]]:
        """The sum of the task's first results, and its second for each span. It reads the calls itself."""
        return self.engine.scatter(self._recipes(spans)).sum_and_list(task)

    def map_dosages(self, task: Callable[[DosageBlock], np.ndarray]) -> np.ndarray:
        """As ``map``, over imputed dosages."""
        recipes = self._recipes(self.dosage_spans)
        return np.concatenate(self.engine.scatter(recipes, BlockRecipe.read_dosages).map(task))

    def stream(
        self, task: Callable[[BlockRecipe], Any], spans: Sequence[slice], bytes_per_variant: int
    ) -> Iterator[Any]:
        """The result of ``task`` for each span in turn, of which few are held at a time.

        The task reads the calls or the dosages itself. Its result takes up to ``bytes_per_variant``.
        """
        longest = max((span.stop - span.start for span in spans), default=0)
        return self.engine.stream(task, self._recipes(spans), longest * bytes_per_variant)

    def map_spans(self, task: Callable[[Block], Any], spans: Sequence[slice]) -> list[Any]:
        """The result of ``task`` for blocks of the caller's choice, which may overlap."""
        return self.engine.scatter(self._recipes(spans), BlockRecipe.read).map(task)

    def map_runs(
        self, task: Callable[[list[BlockRecipe]], Any], spans: Sequence[slice], max_variants: int
    ) -> list[Any]:
        """The result of ``task`` for each run of consecutive ``spans``, in runs enough for a cluster."""
        recipes = self._recipes(spans)
        longest = max(recipes, key=lambda recipe: recipe.n_bytes)
        by_size = min(MAX_RUN_BYTES // longest.n_bytes, max_variants // len(longest.stored_rows))
        length = max(1, min(by_size, len(recipes) // MIN_RUNS))
        runs = [_Run(recipes[start : start + length]) for start in range(0, len(recipes), length)]
        return self.engine.scatter(runs).map(task)

    def collect(self) -> Calls:
        """All the calls here, copied unless they are already: for selections that are known to be small."""
        first, *others = self.parts
        is_held = isinstance(first, ArrayReader) and not others and self.samples is None
        if is_held and np.array_equal(self.variants, np.arange(first.n_variants)):
            return Calls(*first.read(np.arange(self.n_variants)), self.n_samples)
        if not self.engine.shares_memory:
            packed = self.map(lambda block: block.calls.compact().packed)
        else:
            packed = np.empty((self.n_variants, row_bytes(self.n_samples)), np.uint8)
            self._blocks.map(lambda block: block.calls.copy_to(packed[block.variants]))
        return Calls(packed, np.arange(self.n_variants), self.n_samples)

    def in_memory(self, threads: Engine | None = None) -> "Genotypes":
        """A copy on this machine, from which selections are free. Give ``threads`` if it is a cluster's."""
        return Genotypes.of([ArrayReader(self.collect().packed, self.n_samples)], threads or self.engine)

    @cached_property
    def spans(self) -> list[slice]:
        """The variants of each block."""
        width = row_bytes(self.n_samples)
        n_bytes = min(max(VARIANTS_PER_BLOCK * width, MIN_BLOCK_BYTES), MAX_BLOCK_BYTES)
        # No block is so long that its per-variant results are large.
        longest = padded(min(n_bytes // width, 4 * VARIANTS_PER_BLOCK), 256)
        # Cores finish together if the blocks are of like length, and two or a multiple of four.
        n_blocks, n_steps = -(-self.n_variants // longest), -(-self.n_variants // 256)
        n_blocks = min(padded(n_blocks, 4 if n_blocks > 2 else 2), n_steps)
        starts = [256 * (n_steps * block // n_blocks) for block in range(n_blocks)]
        return [slice(*ends) for ends in itertools.pairwise([*starts, self.n_variants])]

    @property
    def part_spans(self) -> list[slice]:
        """The variants of each part that has any. They must be in the stored order."""
        assert isinstance(self.variants, FlaggedRows)
        edges = self.variants.n_below(np.cumsum([0] + [part.n_variants for part in self.parts])).tolist()
        return [span for span in map(slice, edges, edges[1:]) if span.stop > span.start]

    @property
    def dosage_spans(self) -> list[slice]:
        return self.spans_of(max(1, DOSAGE_BLOCK_BYTES // (4 * self.parts[0].n_samples)))

    @cached_property
    def _blocks(self) -> Dataset:
        return self.held or self.engine.scatter(self._recipes(self.spans), BlockRecipe.read)

    def spans_of(self, length: int) -> list[slice]:
        return [
            slice(start, min(start + length, self.n_variants)) for start in range(0, self.n_variants, length)
        ]

    def _recipes(self, spans: Sequence[slice]) -> list[BlockRecipe]:
        if len(self.parts) == 1:
            return [BlockRecipe(span, self.parts, self.variants[span], self.samples) for span in spans]
        firsts = np.cumsum([0] + [part.n_variants for part in self.parts])
        return [self._recipe(span, firsts) for span in spans]

    def _recipe(self, span: slice, firsts: np.ndarray) -> BlockRecipe:
        """With only the parts that it reads: an exported MatrixTable may have as many as there are tasks."""
        rows = self.variants[span]
        if isinstance(rows, FlaggedRows) and len(rows):
            first, last = np.searchsorted(firsts, rows[[0, len(rows) - 1]], side="right") - 1
            return BlockRecipe(span, self.parts[first : last + 1], rows - int(firsts[first]), self.samples)
        rows = np.asarray(rows)
        used, part_of = np.unique(np.searchsorted(firsts, rows, side="right") - 1, return_inverse=True)
        lengths = firsts[used + 1] - firsts[used]
        skipped = firsts[used] - (np.cumsum(lengths) - lengths)
        parts = tuple(self.parts[part] for part in used) or self.parts[:1]
        return BlockRecipe(span, parts, rows - skipped[part_of], self.samples)
