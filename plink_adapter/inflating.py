"""The content of a large file in pieces. The blocks of a bgzipped one can be inflated by any thread."""

from __future__ import annotations

import contextlib
import io
import lzma
import struct
from collections.abc import Callable, Generator, Iterator
from functools import partial
from typing import IO, Any

from isal import igzip, isal_zlib

from plink_adapter import storage
from plink_adapter.errors import InputError
from plink_adapter.text import decompressed
from plink_adapter.zstandard import zstd

PIECE_BYTES = 2 << 20
_MAX_BLOCK_BYTES = 1 << 16
#: A BGZF block is a gzip member whose extra field BC holds its length, less one.
_BLOCK_HEAD = struct.Struct("<4s8x2s2xH")
_BLOCK_MARKS = (b"\x1f\x8b\x08\x04", b"BC")
_FAILURES: Any = (EOFError, igzip.BadGzipFile, isal_zlib.error, zstd.ZstdError)

#: Gives the bytes of a piece.
Piece = Callable[[], bytes]


def read_pieces(location: str) -> Generator[Piece, None, None]:
    """Compressed or not, whatever the name says."""
    name = storage.redact(location)
    with storage.open_binary(location) as raw:
        file: Any = io.BufferedReader(raw)
        start = file.peek(_BLOCK_HEAD.size).ljust(_BLOCK_HEAD.size)
        if _BLOCK_HEAD.unpack_from(start)[:2] == _BLOCK_MARKS:
            yield from _runs_of_blocks(file, name)
            return
        stream = decompressed(file)
        try:
            while content := stream.read(PIECE_BYTES):
                yield partial(bytes, content)
        except (*_FAILURES, lzma.LZMAError):
            raise _damaged(name, f"before byte {file.tell():,}") from None


def _runs_of_blocks(file: IO[bytes], name: str) -> Iterator[Piece]:
    """Whole blocks that inflate to about ``PIECE_BYTES``."""
    content, offset, n_last = b"", 0, 0
    while more := file.read(PIECE_BYTES):
        content, start, end, n_inflated = content + more, 0, 0, 0
        while end + _BLOCK_HEAD.size <= len(content):
            magic, field, length = _BLOCK_HEAD.unpack_from(content, end)
            if (magic, field) != _BLOCK_MARKS:
                raise _damaged(name, f"at byte {offset + end:,}")
            if end + length >= len(content):
                break
            end += length + 1
            n_last = min(int.from_bytes(content[end - 4 : end], "little"), _MAX_BLOCK_BYTES)
            n_inflated += n_last
            if n_inflated >= PIECE_BYTES:
                yield partial(_inflate, name, offset + start, memoryview(content)[start:end], n_inflated)
                start, n_inflated = end, 0
        yield partial(_inflate, name, offset + start, memoryview(content)[start:end], n_inflated)
        content, offset = content[end:], offset + end
    if content or n_last:
        raise InputError(
            f"{name} is truncated: it ends at byte {offset + len(content):,}, without the empty block that "
            "closes a bgzipped file. Copy it again, or wait until it is written."
        )


def _inflate(name: str, offset: int, blocks: memoryview, n_inflated: int) -> bytes:
    with contextlib.suppress(*_FAILURES), igzip.IGzipFile(fileobj=io.BytesIO(blocks)) as stream:
        # A known length is allocated once. Asking for a byte more makes it check the last block.
        if len(content := stream.read(n_inflated + 1)) == n_inflated:
            return bytes(content)
    raise _damaged(name, f"between bytes {offset:,} and {offset + len(blocks):,}")


def _damaged(name: str, place: str) -> InputError:
    return InputError(f"Cannot decompress {name}: it is truncated or damaged {place}. Copy it again.")
