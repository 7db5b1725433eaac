"""A block of variants, and the recipe from which a worker reads it."""

import numpy as np

from hail_strat.genotypes.rows import Rows
from hail_strat.kernels.calls import Calls
from plink_adapter.bed import row_bytes
from plink_adapter.calls import CallReader
from plink_adapter.frozen import frozen

MAX_BLOCK_BYTES = 32 << 20


@frozen
class ArrayReader:
    """Packed calls that are already in memory."""

    packed: np.ndarray
    n_samples: int
    has_dosages = False
    is_mapped = True

    @property
    def n_variants(self) -> int:
        return len(self.packed)

    def read(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.packed, rows

    def read_dosages(self, rows: np.ndarray) -> np.ndarray:
        raise TypeError("packed calls hold no dosages")

    def check_unchanged(self) -> None:
        """No file is behind these calls."""


@frozen
class Block:
    """Hard calls of the source's ``variants``."""

    variants: slice
    calls: Calls

    def __reduce__(self) -> tuple[type["Block"], tuple[slice, Calls]]:
        # ``calls`` may be a view of a whole mapped file.
        return Block, (self.variants, self.calls.compact())

    def place_of(self, tile: slice) -> slice:
        """The source's variants that ``calls[tile]`` holds."""
        return slice(self.variants.start + tile.start, self.variants.start + tile.stop)


@frozen
class DosageBlock:
    """Dosages (n_variants, n_samples) of the source's ``variants``; NaN where missing."""

    variants: slice
    dosages: np.ndarray


@frozen
class BlockRecipe:
    """The source's ``variants`` are these ``stored_rows``, numbered through these ``parts``."""

    variants: slice
    parts: tuple[CallReader, ...]
    stored_rows: Rows
    samples: np.ndarray | None

    @property
    def rows(self) -> np.ndarray:
        return np.asarray(self.stored_rows)

    @property
    def n_bytes(self) -> int:
        return len(self.stored_rows) * row_bytes(self.parts[0].n_samples)

    def read(self) -> Block:
        rows = self.rows
        if self.samples is None:
            return Block(self.variants, self._stored_calls(rows))
        # Whole stored rows are read, however few of their samples are kept.
        step = max(256, 4 * MAX_BLOCK_BYTES // self.parts[0].n_samples)
        pieces = [
            self._stored_calls(rows[start : start + step]).of_samples(self.samples).packed
            for start in range(0, len(rows), step)
        ]
        packed = pieces[0] if len(pieces) == 1 else np.concatenate(pieces)
        return Block(self.variants, Calls(packed, np.arange(len(packed)), len(self.samples)))

    def read_dosages(self) -> DosageBlock:
        pieces, order = self._by_part(self.rows)
        parts = [_dosages(reader, rows) for reader, rows in pieces]
        dosages = parts[0] if len(parts) == 1 else np.concatenate(parts)[order]
        return DosageBlock(self.variants, dosages if self.samples is None else dosages[:, self.samples])

    def _stored_calls(self, rows: np.ndarray) -> Calls:
        (pieces, order), n_stored = self._by_part(rows), self.parts[0].n_samples
        parts = [Calls(*reader.read(own_rows), n_stored) for reader, own_rows in pieces]
        if len(parts) == 1:
            return parts[0]
        return Calls(np.concatenate([part.compact().packed for part in parts]), order, n_stored)

    def _by_part(self, rows: np.ndarray) -> tuple[list[tuple[CallReader, np.ndarray]], np.ndarray]:
        """Each part that is used, with its own rows; and where ``rows`` are once those are joined."""
        rows = rows.astype(np.int64)
        if len(self.parts) == 1:
            return [(self.parts[0], rows)], np.arange(len(rows))
        firsts = np.cumsum([0] + [part.n_variants for part in self.parts])
        part_of = np.searchsorted(firsts, rows, side="right") - 1
        pieces = [(self.parts[part], rows[part_of == part] - firsts[part]) for part in np.unique(part_of)]
        return pieces, np.argsort(np.argsort(part_of, kind="stable"))


def _dosages(reader: CallReader, rows: np.ndarray) -> np.ndarray:
    if reader.has_dosages:
        return reader.read_dosages(rows)
    return Calls(*reader.read(rows), reader.n_samples).dosages()
