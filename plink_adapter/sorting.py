"""Sorts a table that need not fit in memory."""

from __future__ import annotations

import io
import itertools
from array import array
from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl
from numpy.typing import NDArray

from plink_adapter.spool import Spool

ROWS_PER_BUCKET = 1 << 16
_SAMPLES_PER_BUCKET = 64


def bucket_bounds(keys: Iterable[NDArray[np.int64]]) -> NDArray[np.int64]:
    """The values that cut these chunks of keys into ranges of about ``ROWS_PER_BUCKET``."""
    step = ROWS_PER_BUCKET // _SAMPLES_PER_BUCKET
    sample = np.concatenate([chunk[::step].copy() for chunk in keys])
    return np.sort(sample)[_SAMPLES_PER_BUCKET::_SAMPLES_PER_BUCKET]


def sorted_chunks(
    chunks: Iterable[pl.DataFrame], key: str, bounds: NDArray[np.int64]
) -> Iterator[pl.DataFrame]:
    """The rows by the column ``key``, a range of `bucket_bounds` at a time. Ties keep their order.

    Each range's rows wait in a temporary file. A column that is text in one chunk becomes text in its range.
    """
    spool = Spool(in_memory=not len(bounds))
    # For each range, the start and the length of each piece in the spool.
    pieces = [(array("q"), array("q")) for _ in range(len(bounds) + 1)]
    for chunk in chunks:
        chunk = chunk.sort(key, maintain_order=True)
        cuts = [0, *np.searchsorted(chunk[key].to_numpy(), bounds).tolist(), chunk.height]
        for (starts, lengths), (first, end) in zip(pieces, itertools.pairwise(cuts), strict=True):
            if first < end:
                # The oldest layout stores only the text of these rows, and not all of their chunk's.
                chunk[first:end].write_ipc(
                    content := io.BytesIO(), compression="lz4", compat_level=pl.CompatLevel.oldest()
                )
                starts.append(spool.size)
                lengths.append(content.tell())
                spool.write(spool.size, content.getbuffer())
    for starts, lengths in pieces:
        if frames := [pl.read_ipc(spool.read(*place)) for place in zip(starts, lengths, strict=True)]:
            yield pl.concat(frames, how="vertical_relaxed").sort(key, maintain_order=True)
