"""Text files as strings: decompressed, decoded, with plain line ends, and within the limits."""

from __future__ import annotations

import io
import re
import string
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import polars as pl
from xopen import xopen

from plink_adapter import limits, storage
from plink_adapter.errors import InputError

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
# Parsing a chunk takes about twenty times its length in memory.
_CHUNK_LENGTH = 2_000_000


def read_text(location: storage.Location) -> str:
    """The whole of a text file, in lines that end in ``\\n``."""
    name = storage.redact(location)
    with _opened(location) as stream:
        content = stream.read(limits.MAX_TABLE_LENGTH + 1)
        if len(content) > limits.MAX_TABLE_LENGTH:
            raise InputError(
                f"{name} has more than {limits.MAX_TABLE_LENGTH:,} bytes, which is the limit for a table. "
                "Keep only the columns that the run needs."
            )
        return _plain(_decoded(io.BytesIO(content), content, name).read(), name)


def read_chunks(location: storage.Location) -> Iterator[str]:
    """Successive pieces of a text file, each of whole lines that end in ``\\n``."""
    name = storage.redact(location)
    with _opened(location) as stream:
        stream = io.BufferedReader(stream, _CHUNK_LENGTH)
        text = _decoded(stream, stream.peek(), name)
        while chunk := text.read(min(_CHUNK_LENGTH, limits.MAX_LINE_LENGTH)):
            chunk += text.readline(limits.MAX_LINE_LENGTH + 1)
            last_line = chunk[chunk.rfind("\n", 0, -1) + 1 :]
            if len(last_line.removesuffix("\n")) > limits.MAX_LINE_LENGTH:
                raise InputError(
                    f"{name} has a line of more than {limits.MAX_LINE_LENGTH:,} characters, which is the "
                    "limit. Check that it is the right file, with one record on each line."
                )
            yield _plain(chunk, name)


def decompressed(file: Any) -> Any:
    """By its content alone, since browsers unpack a download and leave its name as it was."""
    unnamed: Any = io.BufferedRWPair(file, io.BytesIO())
    return xopen(unnamed, "rb", threads=0)


@contextmanager
def _opened(location: storage.Location) -> Iterator[Any]:
    with storage.open_binary(location) as file:
        try:
            yield decompressed(file)
        except (InputError, MemoryError):
            raise
        except Exception as error:
            # Each decompressor has exception classes of its own.
            raise InputError(
                f"Cannot read {storage.redact(location)}: it is truncated or damaged "
                f"({type(error).__name__}). Copy it again, or save it as UTF-8."
            ) from None


def _decoded(stream: Any, start: bytes, name: str) -> io.TextIOWrapper:
    # Loading chardet would take a fifth of a small run. What starts as plain ASCII may go on as UTF-8.
    if not start.translate(None, string.printable.encode()):
        return io.TextIOWrapper(stream, "utf-8")
    import chardet

    encoding = chardet.detect(start, max_bytes=len(start) + 1, include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise InputError(f"{name} is not a text file. Save a workbook as CSV, and unzip an archive.")
    return io.TextIOWrapper(stream, encoding)


def _plain(text: str, name: str) -> str:
    if "\0" in text:
        raise InputError(f"{name} holds zero bytes, so it is not a text file. Check the path.")
    # Files that were joined end to end have a byte-order mark in the middle.
    text = text.replace("\ufeff", "")
    return text if text.endswith("\n") else text + "\n"


def split_lines(text: str) -> pl.Series:
    """The lines of a text, without their ends."""
    return pl.Series([text.removesuffix("\n")]).str.split("\n")[0]


def single_tabs(text: str) -> str:
    """Each run of spaces and tabs as one tab, and none at either end of a line."""
    text = text.replace(" ", "\t")
    while "\t\t" in text:
        text = text.replace("\t\t", "\t")
    return text.replace("\n\t", "\n").replace("\t\n", "\n").removeprefix("\t")


def shown(value: object) -> str:
    """A value from a file as a message quotes it: short, and with control characters escaped."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def simplified(title: str) -> str:
    """A title without case and punctuation: ``#FID`` and ``Sample ID`` give ``fid`` and ``sampleid``."""
    return re.sub(r"[\W_]", "", title.lower())
