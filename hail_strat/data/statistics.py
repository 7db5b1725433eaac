"""The statistics of every variant and phenotype. They are spooled as they come, and read back in chunks."""

from collections.abc import Callable, Iterator, Sequence
from itertools import starmap
from typing import Any

import numpy as np

from hail_strat.data.pieces import ROW_BYTES, Piece
from hail_strat.genotypes.blocks import BlockRecipe
from hail_strat.genotypes.rows import Rows
from hail_strat.genotypes.source import Genotypes
from hail_strat.methods.association.statistics import Field
from plink_adapter.spool import Spool

#: More than this goes to a temporary file.
MAX_HELD_BYTES = 32 << 20
CHUNK_VARIANTS = 1 << 17
#: Gives a block's (n_variants, n_phenotypes, ``Field``).
BlockTask = Callable[[BlockRecipe], np.ndarray]
#: Takes a chunk's variants and its (n_variants, ``Field``), and gives a few bytes for each at most.
ChunkTask = Callable[[slice, np.ndarray], Any]


class Statistics:
    """A float32 array (n_phenotypes, n_variants, ``Field``) that need not fit in memory."""

    #: Whether a cluster's workers can read the `pieces`.
    is_shared = False

    def __init__(self, n_phenotypes: int, n_variants: int) -> None:
        self.n_phenotypes, self.n_variants = n_phenotypes, n_variants
        self._spool = Spool(in_memory=n_phenotypes * n_variants * ROW_BYTES <= MAX_HELD_BYTES)

    def write(self, phenotypes: Sequence[int], rows: np.ndarray, values: np.ndarray) -> None:
        """``values`` (len(rows), len(phenotypes), ``Field``), or what broadcasts to that. Rows ascend."""
        values, start = np.broadcast_to(values, (len(rows), len(phenotypes), len(Field))), 0
        while start < len(rows):
            first = int(rows[start])
            stop = start + int(np.searchsorted(rows[start : start + CHUNK_VARIANTS], first + CHUNK_VARIANTS))
            span = slice(first, int(rows[stop - 1]) + 1)
            for column, phenotype in enumerate(phenotypes):
                if span.stop - first == stop - start:
                    chunk = np.ascontiguousarray(values[start:stop, column], np.float32)
                else:
                    chunk = self.read(phenotype, span).copy()
                    chunk[rows[start:stop] - first] = values[start:stop, column]
                self._spool.write(self._offset(phenotype, first), chunk.data.cast("B"))
            start = stop

    def write_blocks(
        self,
        phenotypes: Sequence[int],
        rows: Rows,
        genotypes: Genotypes,
        task: BlockTask,
        spans: list[slice],
    ) -> None:
        """Have the engine run ``task`` on these ``spans`` of ``genotypes``, which are these ``rows``."""
        for span, block in zip(
            spans, genotypes.stream(task, spans, ROW_BYTES * len(phenotypes)), strict=True
        ):
            self.write(phenotypes, np.asarray(rows[span]), block)

    def pieces(self, span: slice) -> list[Piece]:
        """What `assembled` needs for these variants."""
        columns = {phenotype: phenotype for phenotype in range(self.n_phenotypes)}
        return [Piece(columns, slice(0, self.n_variants), self.n_variants, None, self._spool)]

    def read(self, phenotype: int, span: slice) -> np.ndarray:
        content = self._spool.read(self._offset(phenotype, span.start), (span.stop - span.start) * ROW_BYTES)
        return np.frombuffer(content, np.float32).reshape(-1, len(Field))

    def take(self, phenotype: int, rows: np.ndarray) -> np.ndarray:
        """These rows, in the order given."""
        values, chunk_of = np.empty((len(rows), len(Field)), np.float32), rows // CHUNK_VARIANTS
        for chunk in np.unique(chunk_of):
            own = rows[chunk_of == chunk]
            span = slice(int(own.min()), int(own.max()) + 1)
            values[chunk_of == chunk] = self.read(phenotype, span)[own - span.start]
        return values

    @property
    def spans(self) -> list[slice]:
        """The variants of each chunk."""
        starts = range(0, self.n_variants, CHUNK_VARIANTS)
        return [slice(start, min(start + CHUNK_VARIANTS, self.n_variants)) for start in starts]

    def chunks(self, phenotype: int) -> Iterator[tuple[slice, np.ndarray]]:
        return ((span, self.read(phenotype, span)) for span in self.spans)

    def map(self, phenotype: int, task: ChunkTask) -> Iterator[Any]:
        """The result of ``task`` for each of the `chunks` in turn. It may run in another process."""
        return starmap(task, self.chunks(phenotype))

    def tested_values(self, phenotype: int, field: Field, flags: np.ndarray) -> np.ndarray:
        """One field of the flagged variants, without NaN: four bytes a variant, for ranks and medians."""

        def tested(span: slice, chunk: np.ndarray) -> np.ndarray:
            values = np.ascontiguousarray(chunk[:, field])
            return np.asarray(values[flags[span] & ~np.isnan(values)])

        values, count = np.empty(np.count_nonzero(flags), np.float32), 0
        for found in self.map(phenotype, tested):
            values[count : count + len(found)], count = found, count + len(found)
        return values[:count]

    def _offset(self, phenotype: int, row: int) -> int:
        return (phenotype * self.n_variants + row) * ROW_BYTES
