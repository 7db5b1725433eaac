"""The content of a large file in pieces. The blocks of a bgzipped one can be inflated by any thread."""

from __future__ import annotations

import contextlib
import io
import lzma
import struct
from collections.abc import Callable, Generator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from isal import igzip, isal_zlib

from plink_adapter import storage
from plink_adapter.errors import InputError
from plink_adapter.text import decompressed
from plink_adapter.zstandard import zstd

PIECE_BYTES = 4 << 20
_MAX_BLOCK_BYTES = 1 << 16
#: A BGZF block is a gzip member whose extra field BC holds its length, less one. It ends with the length of
#: its content.
_BLOCK_HEAD, _BLOCK_TAIL = struct.Struct("<4s8x2s2xH"), struct.Struct("<I")
_GZIP_WITH_FIELD, _BLOCK_FIELD = b"\x1f\x8b\x08\x04", b"BC"
_FAILURES: Any = (EOFError, igzip.BadGzipFile, isal_zlib.error, zstd.ZstdError)


class Piece(NamedTuple):
    """Some of a file's content, which ``write`` puts into a buffer of ``n_bytes``."""

    n_bytes: int
    write: Callable[[memoryview], None]

    @classmethod
    def of(cls, content: bytes) -> Piece:
        return cls(len(content), lambda out: np.copyto(np.asarray(out), np.frombuffer(content, np.uint8)))

    def read(self) -> bytes:
        self.write(out := memoryview(bytearray(self.n_bytes)))
        return bytes(out)


def read_pieces(location: str) -> Generator[Piece, None, None]:
    """Compressed or not, whatever the name says."""
    name = storage.redact(location)
    with storage.open_binary(location) as raw:
        file: Any = io.BufferedReader(raw)
        file.seek((yield from _runs_of_blocks(file, name)))
        stream = decompressed(file)
        try:
            while content := stream.read(PIECE_BYTES):
                yield Piece.of(content)
        except (*_FAILURES, lzma.LZMAError):
            raise _damaged(name, f"before byte {file.tell():,}") from None


def _runs_of_blocks(file: io.BufferedReader, name: str) -> Generator[Piece, None, int]:
    """The BGZF blocks that start the file, if any, about ``PIECE_BYTES`` at a time. Gives their end."""
    # The first pieces are short, since one thread takes the header from them.
    content, offset, n_last, n_enough = memoryview(b""), 0, 0, 1
    while len(longer := _extended(content, file)) > len(content):
        content, start, end, n_inflated, is_block = longer, 0, 0, 0, True
        while end + _BLOCK_HEAD.size <= len(content):
            magic, field, length = _BLOCK_HEAD.unpack_from(content, end)
            is_block = magic == _GZIP_WITH_FIELD and field == _BLOCK_FIELD and length >= _BLOCK_HEAD.size
            if not is_block or end + length >= len(content):
                break
            end += length + 1
            (n_last,) = _BLOCK_TAIL.unpack_from(content, end - _BLOCK_TAIL.size)
            if n_last > _MAX_BLOCK_BYTES:
                raise _damaged(name, f"before byte {offset + end:,}")
            n_inflated += n_last
            if n_inflated >= n_enough:
                yield Piece(n_inflated, partial(_inflate, name, offset + start, content[start:end]))
                start, n_inflated, n_enough = end, 0, min(2 * n_inflated, PIECE_BYTES)
        if start < end:
            yield Piece(n_inflated, partial(_inflate, name, offset + start, content[start:end]))
        content, offset = content[end:], offset + end
        if not is_block:
            if n_last:
                raise _damaged(name, f"at byte {offset:,}")
            break
    if n_last:
        raise InputError(
            f"{name} is truncated: it ends at byte {offset + len(content):,}, without the empty block that "
            "closes a bgzipped file. Copy it again, or wait until it is written."
        )
    return offset


def _extended(content: memoryview, file: io.BufferedReader) -> memoryview:
    """With the file's next bytes, which are not copied again."""
    longer = np.empty(len(content) + PIECE_BYTES // 2, np.uint8).data
    longer[: len(content)] = content
    return longer[: len(content) + file.readinto(longer[len(content) :])]


def _inflate(name: str, offset: int, blocks: memoryview, out: memoryview) -> None:
    # The reader behind `igzip.open`, which alone inflates many blocks in place, and without the GIL.
    reader = isal_zlib._GzipReader(blocks)  # type: ignore[arg-type]
    with contextlib.suppress(*_FAILURES):
        # Asking for a byte more makes it check the last block.
        if reader.readinto(out) == len(out) and not reader.read(1):
            return
    raise _damaged(name, f"between bytes {offset:,} and {offset + len(blocks):,}")


def _damaged(name: str, place: str) -> InputError:
    return InputError(f"Cannot decompress {name}: it is truncated or damaged {place}. Copy it again.")
