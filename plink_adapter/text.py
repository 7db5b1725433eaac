"""Text files as strings: decompressed, decoded, with plain line ends, and within the limits."""

from __future__ import annotations

import importlib
import io
import json
import re
import sys
from collections.abc import Iterator
from typing import Any

import polars as pl

from plink_adapter import limits, storage
from plink_adapter.errors import InputError

_DECOMPRESSORS = {
    b"\x1f\x8b": "gzip",
    b"\xfd7zX": "lzma",
    b"\x28\xb5\x2f\xfd": "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd",
}
# Parsing a chunk takes about twenty times its length in memory.
_CHUNK_LENGTH = 2_000_000
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_chunks(location: storage.Location) -> Iterator[str]:
    """Successive pieces of a text file, each of whole lines that end in ``\\n``."""
    name = storage.redact(location)
    with storage.open_binary(location) as file:
        stream: Any = io.BufferedReader(file)
        start = stream.peek(4)
        if start.startswith(_WORKBOOKS):
            raise InputError(f"{name} is a workbook or zip archive, not text. Save it as CSV or unzip it.")
        module = next((module for magic, module in _DECOMPRESSORS.items() if start.startswith(magic)), None)
        try:
            if module:
                stream = importlib.import_module(module).open(stream)
            # The standard library's reader of byte-order marks: UTF-8, UTF-16 or UTF-32.
            with io.TextIOWrapper(stream, json.detect_encoding(stream.peek(4)[:4])) as text:
                while chunk := text.read(min(_CHUNK_LENGTH, limits.MAX_LINE_LENGTH)):
                    yield _completed(chunk, text, name)
        except UnicodeError as error:
            near = getattr(error, "object", b"")[max(0, getattr(error, "start", 0) - 20) :][:30]
            raise InputError(f"{name} is not UTF-8 text, near {near!r}. Save it as UTF-8.") from None
        except Exception as error:
            # Each decompressor has exception classes of its own.
            if module is None or isinstance(error, (InputError, MemoryError)):
                raise
            raise InputError(
                f"Cannot decompress {name}: it is truncated or damaged. Copy it again."
            ) from None


def _completed(chunk: str, text: io.TextIOWrapper, name: str) -> str:
    """A chunk with the rest of its last line, the only one that can be too long."""
    room = limits.MAX_LINE_LENGTH - (len(chunk) - 1 - chunk.rfind("\n"))
    rest = text.readline(room + 1)
    if "\0" in chunk:
        raise InputError(f"{name} holds zero bytes, so it is not a text file. Check the path.")
    if len(rest.rstrip("\n")) > room:
        raise InputError(
            f"{name} has a line of more than {limits.MAX_LINE_LENGTH:,} characters, which is the limit. "
            "Check that it is the right file, with one record on each line."
        )
    chunk += rest
    # Files that were joined end to end have a byte-order mark in the middle.
    chunk = chunk.replace("\ufeff", "")
    return chunk if chunk.endswith("\n") else chunk + "\n"


def read_text(location: storage.Location) -> str:
    """The whole of a text file."""
    chunks, length = [], 0
    for chunk in read_chunks(location):
        chunks.append(chunk)
        length += len(chunk)
        if length > limits.MAX_TABLE_LENGTH:
            raise InputError(
                f"{storage.redact(location)} has more than {limits.MAX_TABLE_LENGTH:,} characters, which is "
                "the limit for a table. Keep only the columns that the run needs."
            )
    return "".join(chunks)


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
