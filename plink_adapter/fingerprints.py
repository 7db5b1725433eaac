"""Tells whether a file still holds what we wrote, wherever it has been copied or moved since."""

from __future__ import annotations

import io
from dataclasses import replace
from functools import lru_cache
from typing import IO, Any

from isal.isal_zlib import crc32

from plink_adapter import storage
from plink_adapter.frozen import frozen

#: A smaller file is read in a few milliseconds, so its time of modification need not be trusted.
LARGE_BYTES = 1 << 22


@frozen
class Fingerprint:
    """A file's length and checksum. A large one also has its stamp, which spares reading it again."""

    size: int
    crc32: int
    stamp: str | None = None

    def stamped(self, location: str) -> Fingerprint:
        """This fingerprint, for the file that has just been put at ``location``."""
        state = storage.state(location) if self.size >= LARGE_BYTES else None
        return self if state is None else replace(self, stamp=state.stamp)

    def matches(self, location: str) -> bool:
        """Whether the file is there, unchanged. We write no symbolic links, so one never matches."""
        state = storage.state(location)
        if state is None or state.size != self.size or storage.is_link(location):
            return False
        if state.size < LARGE_BYTES or state.stamp is None:
            return _checksum_at(location) == self.crc32
        return state.stamp == self.stamp or _checksum_once(storage.absolute(location), state) == self.crc32


def _checksum_at(location: str) -> int:
    checksum = 0
    with storage.open_binary(location) as file:
        while piece := file.read(1 << 20):
            checksum = crc32(piece, checksum)
    return checksum


@lru_cache(maxsize=4096)
def _checksum_once(location: str, state: storage.State) -> int:
    """A copied file has a new stamp, and is checked both before the work and after it."""
    return _checksum_at(location)


class FingerprintingWriter(io.BufferedIOBase):
    """Takes the checksum of what passes into a file.

    It has no descriptor and cannot seek, so no library can go around it or back over its own bytes.
    """

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._n_bytes = self._crc32 = 0

    def writable(self) -> bool:
        return True

    def write(self, content: Any) -> int:
        n_bytes = self._file.write(content)
        self._n_bytes += n_bytes
        self._crc32 = crc32(content, self._crc32)
        return n_bytes

    def fingerprint(self) -> Fingerprint:
        return Fingerprint(self._n_bytes, self._crc32)
