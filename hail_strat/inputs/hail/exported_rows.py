"""The `CallReader` of each part of an exported MatrixTable. It runs on workers, without Hail."""

import zlib
from dataclasses import replace

import numpy as np

from hail_strat.genotypes.blocks import MAX_BLOCK_BYTES
from hail_strat.genotypes.counts import CallCounts
from hail_strat.kernels.calls import Calls, SampleMask
from plink_adapter import storage
from plink_adapter.bed import row_bytes
from plink_adapter.calls import CallReader
from plink_adapter.frozen import frozen
from plink_adapter.spool import created


@frozen
class ExportedRows:
    """``n_variants`` consecutive rows of a MatrixTable, of which ``calls`` holds these ``rows``, or all."""

    calls: CallReader
    #: Of the `CallCounts` of all that ``calls`` holds.
    counts_location: str
    n_variants: int
    rows: np.ndarray | None = None

    @classmethod
    def of(cls, calls: CallReader, counts: CallCounts, counts_location: str) -> "ExportedRows":
        with created(counts_location) as file:
            file.write(zlib.compress(np.append(*counts).astype("<i4").tobytes(), 1))
        return cls(calls, counts_location, calls.n_variants)

    @property
    def n_samples(self) -> int:
        return self.calls.n_samples

    @property
    def has_dosages(self) -> bool:
        return self.calls.has_dosages

    @property
    def is_mapped(self) -> bool:
        return self.calls.is_mapped

    def read(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.calls.read(self._places(rows))

    def read_dosages(self, rows: np.ndarray) -> np.ndarray:
        return self.calls.read_dosages(self._places(rows))

    def check_unchanged(self) -> None:
        self.calls.check_unchanged()

    def counts(self, rows: np.ndarray) -> CallCounts:
        """Any other rows, such as X's, are read to subtract their missing calls, unless they are more."""
        places = self._places(rows)
        others = np.setdiff1d(np.arange(self.calls.n_variants), places, assume_unique=True)
        if len(others) > len(places):
            return self._count(places)
        stored = np.frombuffer(zlib.decompress(storage.read_bytes(self.counts_location)), "<i4")
        table, n_missing = np.split(stored, [-self.n_samples])
        return CallCounts(table.reshape(-1, 3)[places], n_missing - self._count(others).n_missing)

    def _count(self, places: np.ndarray) -> CallCounts:
        n_samples, step = self.n_samples, max(1, MAX_BLOCK_BYTES // row_bytes(self.n_samples))
        pieces = (
            Calls(*self.calls.read(places[start : start + step]), n_samples)
            for start in range(0, len(places), step)
        )
        return CallCounts.of(pieces, SampleMask.everyone(n_samples), n_samples)

    def _places(self, rows: np.ndarray) -> np.ndarray:
        if self.rows is None:
            return rows
        places = np.searchsorted(self.rows, rows.astype(self.rows.dtype))
        if not np.array_equal(self.rows.take(places, mode="clip"), rows):
            raise LookupError("a variant is read that the run did not ask the MatrixTable for")
        return places


def spread(parts: tuple[ExportedRows, ...], is_exported: np.ndarray) -> tuple[ExportedRows, ...]:
    """Parts that hold the flagged rows, as parts that number all the rows."""
    spread_parts, rows, start = [], np.flatnonzero(is_exported), 0
    for part in parts:
        own, rows = rows[: part.n_variants], rows[part.n_variants :]
        stop = int(rows[0]) if len(rows) else len(is_exported)
        spread_parts.append(replace(part, n_variants=stop - start, rows=(own - start).astype(np.int32)))
        start = stop
    return tuple(spread_parts)
