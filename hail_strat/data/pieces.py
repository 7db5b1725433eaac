"""Statistics as they lie in a file, which any machine can put together."""

from collections.abc import Sequence

import numpy as np

from hail_strat.methods.association.statistics import Field
from plink_adapter.frozen import frozen
from plink_adapter.spool import Extent, Spool

ROW_BYTES = 4 * len(Field)


@frozen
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
