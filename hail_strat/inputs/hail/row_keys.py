"""The keys of a MatrixTable's rows: the lines of text that Hail's tasks wrote, read a chunk at a time."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import polars as pl

from hail_strat.inputs.hail.layouts import whole_lines
from plink_adapter.errors import InputError
from plink_adapter.spool import Extent, Spool
from plink_adapter.variant_table import MAX_CHUNK_VARIANTS, MAX_HELD_VARIANTS

#: A line's fields. The alleles are joined by commas.
FIELDS = {"contig": pl.String, "position": pl.Int64, "alleles": pl.String, "rsid": pl.String}
NO_RSID = "NA"
_READ_BYTES = 2 << 20


@dataclass(frozen=True, eq=False)
class RowKeys:
    """Chunks of lines, and the rows that each holds. A pickle takes the text along."""

    extents: list[Extent]
    spans: list[slice]
    #: The `checksum` of all the rows.
    crc: int

    @classmethod
    def of(cls, files: list[str], n_rows: int, *, is_shared: bool) -> "RowKeys":
        """Files that are ``is_shared`` outlast the run, so their text stays where it is."""
        spool, extents, spans, start = Spool(in_memory=n_rows <= MAX_HELD_VARIANTS), [], [], 0
        n_tabs = crc = 0
        for location in files:
            offset = 0
            for text, count in _chunks(location):
                extents.append(Extent(location, offset, len(text)) if is_shared else spool.append(text))
                spans.append(slice(start, start + count))
                offset, start, n_tabs = offset + len(text), start + count, n_tabs + text.count(b"\t")
                crc = zlib.crc32(text, crc)
        if (start, n_tabs) != (n_rows, (len(FIELDS) - 1) * n_rows):
            raise InputError("An rsid or allele of the MatrixTable holds a tab or a line break. Remove it.")
        return cls(extents, spans, crc)

    def __len__(self) -> int:
        return self.spans[-1].stop if self.spans else 0

    def __reduce__(self) -> tuple[Any, ...]:
        if not self.is_shared:
            return RowKeys, (self.extents, self.spans, self.crc)
        spool = Spool(in_memory=len(self) <= MAX_HELD_VARIANTS)
        return RowKeys, ([spool.append(extent.read()) for extent in self.extents], self.spans, self.crc)

    @property
    def is_shared(self) -> bool:
        return any(isinstance(extent.file, str) for extent in self.extents)

    def chunk(self, number: int) -> pl.DataFrame:
        return pl.read_csv(
            self.extents[number].read(),
            has_header=False,
            separator="\t",
            quote_char=None,
            schema=pl.Schema(FIELDS),
            null_values=NO_RSID,
        )

    def chunks(self) -> Iterator[tuple[slice, pl.DataFrame]]:
        return zip(self.spans, map(self.chunk, range(len(self.spans))), strict=True)

    def take(self, rows: np.ndarray) -> pl.DataFrame:
        """These rows, in the order given."""
        wanted, index = np.unique(rows, return_inverse=True)
        taken = [pl.DataFrame(schema=FIELDS)]
        for number, span in enumerate(self.spans):
            if len(own := wanted[slice(*np.searchsorted(wanted, [span.start, span.stop]))]):
                # Strings that are only picked out would keep all the text of their chunk in memory.
                taken.append(self.chunk(number)[own - span.start].with_columns(pl.col(pl.String) + ""))
        return pl.concat(taken)[index]

    def checksum(self, flags: np.ndarray | None) -> int:
        """Of all the rows or the flagged ones, however they are cut into chunks."""
        if flags is None:
            return self.crc
        crc = 0
        for span, extent in zip(self.spans, self.extents, strict=True):
            if flags[span].all():
                crc = zlib.crc32(extent.read(), crc)
            elif flags[span].any():
                crc = zlib.crc32(b"\n".join([*compress(extent.read().split(b"\n"), flags[span]), b""]), crc)
        return crc

    @cached_property
    def repeated(self) -> pl.DataFrame:
        """The rows that share their locus and alleles with another."""
        key, hashes = ["contig", "position", "alleles"], np.empty(len(self), np.uint64)
        for span, chunk in self.chunks():
            hashes[span] = chunk.select(key).hash_rows()
        hashes.sort()
        if not len(shared := hashes[1:][hashes[1:] == hashes[:-1]]):
            return pl.DataFrame(schema=FIELDS)
        rows = pl.concat(
            chunk.filter(np.isin(chunk.select(key).hash_rows(), shared)) for _, chunk in self.chunks()
        )
        return rows.filter(rows.select(key).is_duplicated())


def _chunks(location: str) -> Iterator[tuple[bytes, int]]:
    """Text, and its number of lines."""
    for text in whole_lines(location, _READ_BYTES):
        ends = np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n")) + 1
        for first in range(0, len(ends), MAX_CHUNK_VARIANTS):
            own = ends[first : first + MAX_CHUNK_VARIANTS]
            yield text[ends[first - 1] if first else 0 : own[-1]], len(own)
