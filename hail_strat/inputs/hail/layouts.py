"""The forms in which Hail writes a partition of vectors, and their readers. These run without Hail."""

import struct
from collections.abc import Callable, Iterator
from typing import IO

import numpy as np

from plink_adapter import storage
from plink_adapter.errors import InputError
from plink_adapter.frozen import frozen

_BATCH_BYTES = 1 << 20
#: Before a vector come the byte that announces a row, and the vector's length.
_PREFIX = struct.Struct("<Bq")
#: The bytes of each of some consecutive vectors.
Batch = list[memoryview]


@frozen
class BinaryLayout:
    """Hail's own Table, uncompressed: blocks that each follow their length. No release promises it."""

    #: Hail's name for it.
    block_spec: str
    #: Gives 0 at the end of the file.
    read_length: Callable[[IO[bytes]], int]

    def batches(self, location: str, dtype: str) -> Iterator[Batch]:
        pending, item_bytes = b"", np.dtype(dtype).itemsize
        for blocks in self._blocks(location):
            content, start, batch = memoryview(b"".join([pending, *blocks])), 0, []
            while (first := start + _PREFIX.size) <= len(content):
                mark, length = _PREFIX.unpack_from(content, start)
                if mark != 1 or length < 0:
                    raise damaged(location)
                if (end := first + length * item_bytes) > len(content):
                    break
                batch.append(content[first:end])
                start = end
            pending = content[start:].tobytes()
            if batch:
                yield batch
        if pending != b"\x00":
            raise damaged(location)

    def _blocks(self, location: str) -> Iterator[list[bytes]]:
        blocks: list[bytes] = []
        with storage.open_binary(location) as file:
            while length := self.read_length(file):
                blocks.append(file.read(length))
                if len(blocks) * length >= _BATCH_BYTES:
                    yield blocks
                    blocks = []
        yield blocks


class TextLayout:
    """What ``Table.export`` makes of ``hl.json``, a vector a line: slower, but of Hail's public API."""

    def batches(self, location: str, dtype: str) -> Iterator[Batch]:
        for lines in whole_lines(location):
            # NaN is in quotes.
            texts = lines.translate(None, b'[]"').decode().splitlines()
            yield [np.fromstring(text, dtype, sep=",").data.cast("B") for text in texts]


def whole_lines(location: str, n_bytes: int = _BATCH_BYTES) -> Iterator[bytes]:
    """A file in pieces of about ``n_bytes``, each of which ends with a line."""
    pending = b""
    with storage.open_binary(location) as file:
        while piece := file.read(n_bytes):
            lines, end, pending = (pending + piece).rpartition(b"\n")
            if end:
                yield lines + end
    if pending:
        raise damaged(location)


def damaged(location: str) -> InputError:
    return InputError(
        f"The temporary file {storage.redact(location)} is not as Hail should have written it. Check that "
        "tmp_dir has room, and that nothing cleans it during a run."
    )


def _read_varint(file: IO[bytes]) -> int:
    """Seven bits a byte, the lowest first."""
    byte = int.from_bytes(file.read(1), "little")
    return byte if byte < 128 else byte - 128 + 128 * _read_varint(file)


def _read_int32(file: IO[bytes]) -> int:
    return int.from_bytes(file.read(4), "little")


Layout = BinaryLayout | TextLayout
#: The newest first.
BINARY_LAYOUTS = (
    BinaryLayout("StreamBlockBufferSpec2", _read_varint),
    BinaryLayout("StreamBlockBufferSpec", _read_int32),
)
