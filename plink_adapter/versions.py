"""Notices a genotype file that changes while it is in use, which would mix two files in one result."""

from __future__ import annotations

import platform
import zlib
from dataclasses import field

from plink_adapter import storage
from plink_adapter.errors import InputError
from plink_adapter.frozen import frozen

_N_PIECES, _PIECE_BYTES = 16, 4096
_TAGGING_STORES = ("s3://", "s3a://", "gs://", "gcs://")


@frozen
class FileVersion:
    """A file as it was when it was opened.

    Inode and change time are left out: they differ between machines, and a new hard link or ``chmod``
    alters the latter. A checksum of evenly spaced pieces tells apart two files of one length and stamp.
    An object in S3 or Google Cloud Storage needs none, since each version has a stamp of its own.
    """

    location: str = field(repr=False)
    state: storage.State
    pieces_crc32: int | None
    host: str

    @classmethod
    def of(cls, location: str) -> FileVersion:
        state = storage.state(location) or storage.State(0, None)
        is_tagged = state.stamp is not None and location.startswith(_TAGGING_STORES)
        pieces_crc32 = None if is_tagged else _pieces_crc32(location, state.size)
        return cls(storage.absolute(location), state, pieces_crc32, platform.node())

    def check(self) -> None:
        """Raise `InputError` if the file has changed."""
        has_same_state = storage.state(self.location) == self.state
        if not (has_same_state and (self.pieces_crc32 is None or self._has_same_pieces())):
            raise changed(self.location)

    def check_quickly(self) -> None:
        """The same for each block, at the cost of one ``stat``."""
        state = storage.state(self.location)
        if state == self.state:
            return
        # A worker on another machine may have its own copy, or a mount that rounds times.
        is_elsewhere = platform.node() != self.host
        if not (is_elsewhere and state and state.size == self.state.size and self._has_same_pieces()):
            raise changed(self.location)

    def _has_same_pieces(self) -> bool:
        known = self.pieces_crc32
        return known is not None and _pieces_crc32(self.location, self.state.size) == known


def changed(location: str) -> InputError:
    """The error for a file that is no longer the one that was opened."""
    name = storage.redact(location)
    if storage.state(location) is None:
        return InputError(f"Cannot read {name}: it does not exist any more. Put it back, and run again.")
    return InputError(
        f"{name} has changed since it was opened, so the results would mix two versions of it. "
        "Run again once nothing is writing to it."
    )


def _pieces_crc32(location: str, size: int) -> int:
    if not size:
        return 0
    length = min(size, _PIECE_BYTES)
    starts = sorted({(size - length) * piece // (_N_PIECES - 1) for piece in range(_N_PIECES)})
    return zlib.crc32(b"".join(storage.read_ranges(location, starts, [start + length for start in starts])))
