"""The table of a cohort's variants, which takes two bytes of memory a variant however long it is."""

from __future__ import annotations

import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from plink_adapter.spool import Extent, Spool

COLUMNS = ("CHR", "SNP", "BP", "A1", "A2")
#: The imputation r2 that the source states; null where it states none.
INFO = "INFO"
_STORED = (*COLUMNS, INFO)
#: A longer table, such as a sequenced or imputed cohort has, goes to a temporary file.
MAX_HELD_VARIANTS = 1 << 19
MAX_CHUNK_VARIANTS = 1 << 16


#: Reads a frame of up to ``MAX_CHUNK_VARIANTS`` from where it is kept already. It must pickle.
ChunkReader = Callable[[], pl.DataFrame]


class VariantTable:
    """``COLUMNS`` and ``INFO`` for each variant, read a chunk at a time.

    Attributes
    ----------
    chromosome_names : Series
        The distinct values of CHR, in the order of their first use.
    chromosome_index : (n_variants,) array
        Each variant's place in ``chromosome_names``.
    is_biallelic : (n_variants,) array
        False where A1 lists several alleles.
    has_info : bool
        Whether any variant has an ``INFO``.
    """

    def __init__(self, frames: Iterable[pl.DataFrame | ChunkReader]) -> None:
        """``frames`` have ``COLUMNS`` and BIALLELIC, and may have ``INFO``. A reader's is not copied."""
        self.has_info = False
        self._chunks: list[pl.DataFrame | Extent | ChunkReader] = []
        #: The BP of a reader's chunk, which most uses need alone, and which is slow to read there.
        self._positions: dict[int, Extent | ChunkReader] = {}
        self._starts = [0]
        self._spool: Spool | None = None
        names: dict[str, int] = {}
        indices, flags = [np.empty(0, np.uint8)], [np.empty(0, bool)]
        for chunk, reader in _in_chunks(frames):
            runs = chunk["CHR"].rle().struct.unnest()
            of_runs = [names.setdefault(name, len(names)) for name in runs["value"]]
            indices.append(np.array(of_runs, np.min_scalar_type(len(names))).repeat(runs["len"].to_numpy()))
            flags.append(chunk["BIALLELIC"].to_numpy())
            info = chunk.get_column(INFO, default=None)
            self.has_info |= info is not None and info.null_count() < len(info)
            self._starts.append(len(self) + chunk.height)
            if reader:
                self._positions[len(self._chunks)] = self._spooled(chunk.select("BP"))
            self._append(reader or _stored(chunk))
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
        if (rows[1:] < rows[:-1]).any():
            order = np.argsort(rows, kind="stable")
            return self.take(rows[order], columns)[np.argsort(order)]
        cuts = np.searchsorted(rows, np.array(self._starts, np.promote_types(rows.dtype, np.int32)))
        return pl.concat(
            self._take(number, rows[cuts[number] : cuts[number + 1]], columns)
            for number in np.flatnonzero(np.diff(cuts)).tolist() or [0]
        )

    def flags(self, test: Callable[[pl.DataFrame], Any], columns: Sequence[str]) -> NDArray[np.bool_]:
        """What ``test`` says of each variant, given a chunk of these columns."""
        flags = np.empty(len(self), bool)
        for span, chunk in self.chunks(columns):
            flags[span] = test(chunk)
        return flags

    def filter(self, flags: NDArray[np.bool_]) -> VariantTable:
        if flags.all():
            return self
        return VariantTable(self._filtered(number, flags) for number in range(len(self._chunks)))

    def _filtered(self, number: int, flags: NDArray[np.bool_]) -> pl.DataFrame | ChunkReader:
        span, chunk = slice(*self._starts[number : number + 2]), self._chunks[number]
        if not flags[span].any():
            return pl.DataFrame()
        if callable(chunk):
            return partial(_read_flagged, chunk, np.packbits(flags[span]))
        return self._read(number, _STORED).with_columns(BIALLELIC=self.is_biallelic[span]).filter(flags[span])

    def _append(self, chunk: pl.DataFrame | ChunkReader) -> None:
        self._chunks.append(chunk)
        if len(self) > MAX_HELD_VARIANTS:
            first_held = 0 if self._spool is None else len(self._chunks) - 1
            self._chunks[first_held:] = map(self._spooled, self._chunks[first_held:])

    def _spooled(self, chunk: pl.DataFrame | Extent | ChunkReader) -> Extent | ChunkReader:
        self._spool = self._spool or Spool(in_memory=False)
        if not isinstance(chunk, pl.DataFrame):
            return chunk
        chunk.write_ipc(content := io.BytesIO(), compression="lz4")
        return self._spool.append(content.getbuffer())

    def _take(self, number: int, rows: NDArray[Any], columns: Sequence[str]) -> pl.DataFrame:
        chunk = self._read(number, columns)
        if len(rows) == chunk.height and np.diff(rows).all():
            return chunk
        taken = chunk[pl.Series((rows - self._starts[number]).astype(np.uint32))]
        # Strings that are only picked out would keep all the text of their chunk in memory.
        is_held = isinstance(self._chunks[number], pl.DataFrame)
        return taken if is_held else taken.with_columns(pl.col(pl.String) + "")

    def _read(self, number: int, columns: Sequence[str]) -> pl.DataFrame:
        chunk = self._chunks[number]
        if list(columns) == ["BP"]:
            chunk = self._positions.get(number, chunk)
        if isinstance(chunk, Extent):
            chunk = pl.read_ipc(chunk.read(), columns=list(columns))
        return _picked(_stored(chunk()) if callable(chunk) else chunk, columns)


def _in_chunks(
    frames: Iterable[pl.DataFrame | ChunkReader],
) -> Iterator[tuple[pl.DataFrame, ChunkReader | None]]:
    for frame in frames:
        if callable(frame):
            yield frame(), frame
        else:
            yield from ((chunk, None) for chunk in frame.iter_slices(MAX_CHUNK_VARIANTS))


def _picked(chunk: pl.DataFrame, columns: Sequence[str]) -> pl.DataFrame:
    """As ``select``, without the cost of planning a query."""
    return pl.DataFrame([chunk.get_column(name) for name in columns])


def _stored(chunk: pl.DataFrame) -> pl.DataFrame:
    info = chunk.get_column(INFO, default=pl.Series(INFO, dtype=pl.Float32).clear(chunk.height))
    return _picked(chunk, COLUMNS).hstack([info.cast(pl.Float32)])


def _read_flagged(read: ChunkReader, packed_flags: NDArray[np.uint8]) -> pl.DataFrame:
    chunk = read()
    return chunk.filter(np.unpackbits(packed_flags, count=chunk.height).view(bool))
