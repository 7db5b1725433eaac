"""The table of a cohort's variants, which takes two bytes of memory a variant however long it is."""

from __future__ import annotations

import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from plink_adapter.spool import Spool

COLUMNS = ("CHR", "SNP", "BP", "A1", "A2")
#: The first variants stay in memory, which covers most arrays. Any more go to a temporary file.
MAX_HELD_VARIANTS = 1 << 19
MAX_CHUNK_VARIANTS = 1 << 17


class _Spooled(NamedTuple):
    offset: int
    n_bytes: int


class VariantTable:
    """``COLUMNS`` for each variant, read a chunk at a time.

    Attributes
    ----------
    chromosome_names : Series
        The distinct values of CHR, in the order of their first use.
    chromosome_index : (n_variants,) array
        Each variant's place in ``chromosome_names``.
    is_biallelic : (n_variants,) array
        False where A1 lists several alleles.
    """

    def __init__(self, frames: Iterable[pl.DataFrame]) -> None:
        """``frames`` have ``COLUMNS`` and BIALLELIC."""
        self._chunks: list[pl.DataFrame | _Spooled] = []
        self._starts = [0]
        self._spool: Spool | None = None
        names: dict[str, int] = {}
        indices, flags = [np.empty(0, np.uint8)], [np.empty(0, bool)]
        for chunk in (chunk for frame in frames for chunk in frame.iter_slices(MAX_CHUNK_VARIANTS)):
            runs = chunk["CHR"].rle().struct.unnest()
            of_runs = [names.setdefault(name, len(names)) for name in runs["value"]]
            indices.append(np.array(of_runs, np.min_scalar_type(len(names))).repeat(runs["len"].to_numpy()))
            flags.append(chunk["BIALLELIC"].to_numpy())
            self._append(chunk.select(COLUMNS))
        self.chromosome_names = pl.Series("CHR", list(names), pl.String)
        self.chromosome_index: NDArray[Any] = np.concatenate(indices)
        self.is_biallelic: NDArray[np.bool_] = np.concatenate(flags)

    def __len__(self) -> int:
        return self._starts[-1]

    @property
    def held_bytes(self) -> int:
        return sum(int(chunk.estimated_size()) for chunk in self._chunks if isinstance(chunk, pl.DataFrame))

    def chunks(self, columns: Sequence[str] = COLUMNS) -> Iterator[tuple[slice, pl.DataFrame]]:
        """Consecutive variants, with their place in the table."""
        for number in range(len(self._chunks)):
            yield slice(*self._starts[number : number + 2]), self._read(number, columns)

    def frame(self, columns: Sequence[str] = COLUMNS) -> pl.DataFrame:
        """The whole table in memory."""
        return pl.concat(chunk for _, chunk in self.chunks(columns))

    def take(self, rows: NDArray[Any], columns: Sequence[str] = COLUMNS) -> pl.DataFrame:
        """These rows, in the order given."""
        order = np.argsort(rows, kind="stable")
        ascending = rows[order]
        cuts = np.searchsorted(ascending, self._starts)
        taken = pl.concat(
            self._read(number, columns)[ascending[cuts[number] : cuts[number + 1]] - self._starts[number]]
            for number in np.flatnonzero(np.diff(cuts)).tolist() or [0]
        )
        return taken if np.array_equal(ascending, rows) else taken[np.argsort(order)]

    def flags(self, test: Callable[[pl.DataFrame], Any], columns: Sequence[str]) -> NDArray[np.bool_]:
        """What ``test`` says of each variant, given a chunk of these columns."""
        flags = np.empty(len(self), bool)
        for span, chunk in self.chunks(columns):
            flags[span] = test(chunk)
        return flags

    def filter(self, flags: NDArray[np.bool_]) -> VariantTable:
        if flags.all():
            return self
        return VariantTable(
            chunk.with_columns(BIALLELIC=self.is_biallelic[span]).filter(flags[span])
            for span, chunk in self.chunks()
        )

    def _append(self, chunk: pl.DataFrame) -> None:
        self._starts.append(len(self) + chunk.height)
        if len(self) <= MAX_HELD_VARIANTS:
            self._chunks.append(chunk)
            return
        self._spool = self._spool or Spool(in_memory=False)
        chunk.write_ipc(content := io.BytesIO(), compression="lz4")
        self._chunks.append(_Spooled(self._spool.size, content.tell()))
        self._spool.write(self._spool.size, content.getbuffer())

    def _read(self, number: int, columns: Sequence[str]) -> pl.DataFrame:
        chunk = self._chunks[number]
        if isinstance(chunk, _Spooled):
            assert self._spool is not None
            chunk = pl.read_ipc(self._spool.read(*chunk), columns=list(columns))
        return chunk.select(columns)
