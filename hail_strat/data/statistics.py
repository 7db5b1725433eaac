"""The statistics of every variant and phenotype. They are spooled as they come, and read back in chunks."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from hail_strat.genotypes.blocks import BlockRecipe
from hail_strat.genotypes.source import Genotypes
from hail_strat.methods.association.statistics import Field
from plink_adapter.spool import Extent, Spool

#: More than this goes to a temporary file.
MAX_HELD_BYTES = 32 << 20
CHUNK_VARIANTS = 1 << 17
ROW_BYTES = 4 * len(Field)
#: Gives a block's (n_variants, n_phenotypes, ``Field``).
BlockTask = Callable[[BlockRecipe], np.ndarray]


@dataclass(frozen=True)
class Piece:
    """Some phenotypes' statistics at the flagged variants of ``span``; at all of them, without flags."""

    #: Each phenotype's place.
    columns: dict[int, int]
    span: slice
    n_rows: int
    packed_flags: np.ndarray | None
    #: A file of one phenotype after the other; or what broadcasts to (n_rows, phenotypes, ``Field``).
    values: Spool | str | np.ndarray

    @classmethod
    def of(cls, columns: dict[int, int], rows: np.ndarray, values: str | np.ndarray) -> "Piece":
        flags = np.zeros(rows[-1] + 1 - rows[0], bool)
        flags[rows - rows[0]] = True
        span = slice(int(rows[0]), int(rows[-1]) + 1)
        return cls(columns, span, len(rows), None if flags.all() else np.packbits(flags), values)

    def within(self, span: slice) -> tuple[slice, slice | np.ndarray]:
        """Which of its own rows lie in ``span``, and where in that."""
        start, stop = max(span.start, self.span.start), min(span.stop, self.span.stop)
        own = slice(start - self.span.start, stop - self.span.start)
        if self.packed_flags is None:
            return own, slice(start - span.start, stop - span.start)
        flags = np.unpackbits(self.packed_flags, count=own.stop)
        first, places = int(np.count_nonzero(flags[: own.start])), np.flatnonzero(flags[own])
        return slice(first, first + len(places)), places + (start - span.start)

    def read(self, phenotype: int, rows: slice) -> np.ndarray:
        column = self.columns[phenotype]
        if isinstance(self.values, np.ndarray):
            return np.broadcast_to(self.values, (self.n_rows, len(self.columns), len(Field)))[rows, column]
        offset, n_bytes = (
            (column * self.n_rows + rows.start) * ROW_BYTES,
            (rows.stop - rows.start) * ROW_BYTES,
        )
        return np.frombuffer(Extent(self.values, offset, n_bytes).read(), "<f4").reshape(-1, len(Field))


def assembled(pieces: list[Piece], phenotypes: Sequence[int], span: slice) -> np.ndarray:
    """(len(phenotypes), the variants of ``span``, ``Field``)."""
    values = np.zeros((len(phenotypes), span.stop - span.start, len(Field)), np.float32)
    for piece in pieces:
        own, places = piece.within(span)
        for place, phenotype in enumerate(phenotypes):
            if phenotype in piece.columns and own.stop > own.start:
                values[place, places] = piece.read(phenotype, own)
    return values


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
        rows: np.ndarray,
        genotypes: Genotypes,
        task: BlockTask,
        spans: list[slice],
    ) -> None:
        """Have the engine run ``task`` on these ``spans`` of ``genotypes``, which are these ``rows``."""
        for span, block in zip(
            spans, genotypes.stream(task, spans, ROW_BYTES * len(phenotypes)), strict=True
        ):
            self.write(phenotypes, rows[span], block)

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

    def chunks(self, phenotype: int) -> Iterator[tuple[slice, np.ndarray]]:
        for start in range(0, self.n_variants, CHUNK_VARIANTS):
            span = slice(start, min(start + CHUNK_VARIANTS, self.n_variants))
            yield span, self.read(phenotype, span)

    def tested_values(self, phenotype: int, field: Field, flags: np.ndarray) -> np.ndarray:
        """One field of the flagged variants, without NaN: four bytes a variant, for ranks and medians."""
        values, count = np.empty(np.count_nonzero(flags), np.float32), 0
        for span, chunk in self.chunks(phenotype):
            found = chunk[flags[span] & ~np.isnan(chunk[:, field]), field]
            values[count : count + len(found)], count = found, count + len(found)
        return values[:count]

    def _offset(self, phenotype: int, row: int) -> int:
        return (phenotype * self.n_variants + row) * ROW_BYTES
