"""The content of a large file in pieces. The blocks of a bgzipped one are inflated in threads."""

from __future__ import annotations

import io
import lzma
import struct
from collections.abc import Generator, Iterator
from concurrent.futures import Executor
from functools import partial
from typing import IO, Any

from isal import igzip, isal_zlib

from plink_adapter import storage
from plink_adapter.errors import InputError
from plink_adapter.pools import in_order
from plink_adapter.text import decompressed
from plink_adapter.zstandard import zstd

PIECE_BYTES = 2 << 20
#: A BGZF block is a gzip member whose extra field BC holds its length, less one.
_BLOCK_HEAD = struct.Struct("<4s8x2s2xH")
_BLOCK_MARKS = (b"\x1f\x8b\x08\x04", b"BC")
_FAILURES: Any = (EOFError, igzip.BadGzipFile, isal_zlib.error, zstd.ZstdError)


def read_pieces(location: str, pool: Executor, n_ahead: int) -> Generator[bytes, None, None]:
    """Compressed or not, whatever the name says."""
    name = storage.redact(location)
    with storage.open_binary(location) as raw:
        file: Any = io.BufferedReader(raw)
        start = file.peek(_BLOCK_HEAD.size).ljust(_BLOCK_HEAD.size)
        if _BLOCK_HEAD.unpack_from(start)[:2] == _BLOCK_MARKS:
            yield from in_order(partial(_inflate, name), _runs_of_blocks(file, name), pool, n_ahead)
            return
        stream = decompressed(file)
        try:
            while piece := stream.read(PIECE_BYTES):
                yield piece
        except (*_FAILURES, lzma.LZMAError):
            raise _damaged(name, f"before byte {file.tell():,}") from None


def _runs_of_blocks(file: IO[bytes], name: str) -> Iterator[tuple[int, memoryview]]:
    """Whole blocks that inflate to about a piece, with their offset in the file."""
    content, offset, n_last = b"", 0, 0
    while more := file.read(PIECE_BYTES):
        content, start, end, n_inflated = content + more, 0, 0, 0
        while end + _BLOCK_HEAD.size <= len(content):
            *marks, length = _BLOCK_HEAD.unpack_from(content, end)
            if tuple(marks) != _BLOCK_MARKS:
                raise _damaged(name, f"at byte {offset + end:,}")
            if end + length >= len(content):
                break
            end += length + 1
            n_last = int.from_bytes(content[end - 4 : end], "little")
            n_inflated += n_last
            if n_inflated >= PIECE_BYTES:
                yield offset + start, memoryview(content)[start:end]
                start, n_inflated = end, 0
        yield offset + start, memoryview(content)[start:end]
        content, offset = content[end:], offset + end
    if content or n_last:
        raise InputError(
            f"{name} is truncated: it ends at byte {offset + len(content):,}, without the empty block that "
            "closes a bgzipped file. Copy it again, or wait until it is written."
        )


def _inflate(name: str, run: tuple[int, memoryview]) -> bytes:
    offset, blocks = run
    try:
        return bytes(igzip.decompress(blocks))
    except _FAILURES:
        raise _damaged(name, f"between bytes {offset:,} and {offset + len(blocks):,}") from None


def _damaged(name: str, place: str) -> InputError:
    return InputError(f"Cannot decompress {name}: it is truncated or damaged {place}. Copy it again.")
