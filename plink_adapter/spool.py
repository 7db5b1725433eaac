"""Bytes that are put aside for later: in memory, in a temporary file without a name, or in a shared one."""

from __future__ import annotations

import contextlib
import io
import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from plink_adapter import storage


class Spool:
    """Random access for any thread. The file goes with this object or the process, and pickles whole."""

    def __init__(self, *, in_memory: bool, content: bytes = b"") -> None:
        self._in_memory, self._lock, self.size = in_memory, threading.Lock(), 0
        with storage.explained_temporary():
            self._file: IO[bytes] = io.BytesIO() if in_memory else tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self.write(0, content)

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (self._in_memory, self.read(0, self.size))

    def write(self, offset: int, content: bytes | memoryview) -> None:
        with self._lock, storage.explained_temporary():
            self._file.seek(offset)
            self.size = max(self.size, offset + self._file.write(content))
            self._file.flush()

    def append(self, content: bytes | memoryview) -> Extent:
        """For one thread at a time."""
        extent = Extent(self, self.size, len(content))
        self.write(extent.offset, content)
        return extent

    def read(self, offset: int, n_bytes: int) -> bytes:
        """What was never written reads as zeros."""
        with self._lock, storage.explained_temporary():
            self._file.seek(offset)
            return self._file.read(n_bytes).ljust(n_bytes, b"\0")

    def mapped(self) -> NDArray[np.uint8]:
        """All that is in the temporary file so far. The array keeps the file."""
        with self._lock, storage.explained_temporary():
            return np.asarray(np.memmap(self._file, np.uint8, "r"))


class Extent(NamedTuple):
    """Some bytes of a spool, or of the file at a location, which other machines can read too."""

    file: Spool | str
    offset: int
    n_bytes: int

    def read(self) -> bytes:
        if isinstance(self.file, Spool):
            return self.file.read(self.offset, self.n_bytes)
        return storage.read_ranges(self.file, [self.offset], [self.offset + self.n_bytes])[0]


def map_temporary(pieces: Iterable[bytes | NDArray[np.uint8]]) -> NDArray[np.uint8]:
    """Bytes or contiguous arrays end to end, in a mapped file without a name, which goes with the array."""
    spool = Spool(in_memory=False)
    for piece in pieces:
        spool.append(np.frombuffer(piece, np.uint8).data)
    return spool.mapped()


@contextlib.contextmanager
def created(location: str) -> Iterator[IO[bytes]]:
    """A new temporary file, at a path or URL."""
    with storage.explained("write", location), storage.open_to_write(location) as file:
        yield file


def _restored(in_memory: bool, content: bytes) -> Spool:
    return Spool(in_memory=in_memory, content=content)
