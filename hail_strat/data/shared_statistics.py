"""Statistics that stay where a cluster's tasks wrote them. The driver holds a bit a variant for each pass."""

import uuid
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from hail_strat.data.pieces import ROW_BYTES, Piece, assembled
from hail_strat.data.statistics import CHUNK_VARIANTS, BlockTask, ChunkTask, Statistics
from hail_strat.genotypes.blocks import BlockRecipe
from hail_strat.genotypes.engine import Engine
from hail_strat.genotypes.rows import Rows
from hail_strat.genotypes.source import Genotypes
from hail_strat.methods.association.statistics import Field
from plink_adapter.spool import created

#: A task holds its file in memory.
MAX_FILE_BYTES = 64 << 20
#: The driver reads this much of a phenotype sooner than a job would.
MAX_READ_BYTES = 32 << 20


def statistics_on(engine: Engine, n_phenotypes: int, n_variants: int) -> Statistics:
    if engine.shared_folder is None:
        return Statistics(n_phenotypes, n_variants)
    return SharedStatistics(n_phenotypes, n_variants, engine)


class SharedStatistics(Statistics):
    """A file for each task of each pass, in the engine's folder. A pickle takes their content along."""

    is_shared = True

    def __init__(self, n_phenotypes: int, n_variants: int, engine: Engine) -> None:
        self.n_phenotypes, self.n_variants, self._engine = n_phenotypes, n_variants, engine
        self._pieces: list[Piece] = []
        #: Where each of them starts and stops.
        self._bounds = np.empty((0, 2), np.int64)

    def __reduce__(self) -> tuple[Any, ...]:
        whole = Statistics(self.n_phenotypes, self.n_variants)
        for phenotype in range(self.n_phenotypes):
            for span, chunk in self.chunks(phenotype):
                whole.write([phenotype], np.arange(span.start, span.stop), chunk[:, None])
        return Statistics, (0, 0), vars(whole)

    def write(self, phenotypes: Sequence[int], rows: np.ndarray, values: np.ndarray) -> None:
        """The ``values`` are held as they are given, which for a note is one row."""
        values = np.broadcast_to(values, (len(rows), len(phenotypes), len(Field)))
        columns = {phenotype: column for column, phenotype in enumerate(phenotypes)}
        edges = [0, *np.flatnonzero(np.diff(rows // CHUNK_VARIANTS)) + 1, len(rows)]
        spans = [span for span in map(slice, edges, edges[1:]) if span.stop > span.start]
        self._add([Piece.of(columns, rows[span], _compact(values[span])) for span in spans])

    def write_blocks(
        self,
        phenotypes: Sequence[int],
        rows: Rows,
        genotypes: Genotypes,
        task: BlockTask,
        spans: list[slice],
    ) -> None:
        stem = f"{self._engine.shared_folder}/statistics-{uuid.uuid4().hex}"
        most = MAX_FILE_BYTES // (ROW_BYTES * len(phenotypes))
        columns = {phenotype: column for column, phenotype in enumerate(phenotypes)}
        files = genotypes.map_runs(partial(_write_file, task, stem), spans, min(most, CHUNK_VARIANTS))
        self._add([Piece.of(columns, np.asarray(rows[span]), location) for span, location in files])

    def read(self, phenotype: int, span: slice) -> np.ndarray:
        values: np.ndarray = assembled(self.pieces(span), [phenotype], span)[0]
        return values

    def map(self, phenotype: int, task: ChunkTask) -> Iterator[Any]:
        """On the cluster, for as long as the run has it."""
        if self._engine.shared_folder is None or self.n_variants * ROW_BYTES <= MAX_READ_BYTES:
            return super().map(phenotype, task)
        chunks = [
            _Chunk(phenotype, span, [p for p in self.pieces(span) if phenotype in p.columns])
            for span in self.spans
        ]
        return self._engine.stream(partial(_Chunk.given_to, task=task), chunks, 4 * CHUNK_VARIANTS)

    def pieces(self, span: slice) -> list[Piece]:
        starts, stops = self._bounds.T
        return [
            self._pieces[number] for number in np.flatnonzero((starts < span.stop) & (stops > span.start))
        ]

    def _add(self, pieces: list[Piece]) -> None:
        self._pieces += pieces
        self._bounds = np.vstack([self._bounds, *([piece.span.start, piece.span.stop] for piece in pieces)])


class _Chunk(NamedTuple):
    phenotype: int
    span: slice
    pieces: list[Piece]

    @property
    def n_bytes(self) -> int:
        return int(self.span.stop - self.span.start) * ROW_BYTES

    def given_to(self, task: ChunkTask) -> Any:
        return task(self.span, assembled(self.pieces, [self.phenotype], self.span)[0])


def _compact(values: np.ndarray) -> np.ndarray:
    """Without what broadcasting repeats, which a pickle would spell out."""
    return values[tuple(slice(None if stride else 1) for stride in values.strides)]


def _write_file(task: BlockTask, stem: str, recipes: list[BlockRecipe]) -> tuple[slice, str]:
    """A task that Spark runs again writes the same bytes to a file of its own."""
    values = np.concatenate([task(recipe).swapaxes(0, 1) for recipe in recipes], axis=1)
    location = f"{stem}-{uuid.uuid4().hex}"
    with created(location) as file:
        file.write(values.astype("<f4", copy=False).tobytes())
    return slice(recipes[0].variants.start, recipes[-1].variants.stop), location
