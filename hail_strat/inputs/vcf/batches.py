"""Cuts the content of a VCF or BCF, which comes in pieces of any length, into batches of whole records."""

import re
import struct
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from hail_strat.inputs.vcf.header import Header
from hail_strat.kernels.loops.vcf_codes import PADDING
from plink_adapter.errors import InputError

#: The lengths of a BCF record's two parts, and its number of samples below that of its FORMAT fields.
_RECORD_HEAD = struct.Struct("<II20xI")


class Batch(NamedTuple):
    """``first`` is the number in the file of the first of the records."""

    first: int
    content: bytes
    ends: np.ndarray


def batches(pieces: Iterable[bytes], header: Header) -> Iterator[Batch]:
    rest, first = b"", 0
    for piece in pieces:
        content = b"".join((rest, piece, bytes(PADDING)))
        ends = _record_ends(content, header, first) if header.is_bcf else _line_ends(content)
        rest = content[ends[-1] if ends else 0 : -PADDING]
        if ends:
            yield Batch(first, content, np.array(ends, np.int64))
        first += len(ends)
    if header.is_bcf and rest:
        raise InputError(f"{header.place(first)}: the file is truncated within this record. Copy it again.")
    if rest.strip():
        if not _seems_whole(rest):
            raise InputError(
                f"{header.place(first)}: the file is truncated within this line. Copy it again; or, if the "
                "line is whole, add its line end."
            )
        yield Batch(first, rest + b"\n" + bytes(PADDING), np.array([len(rest) + 1], np.int64))


def _line_ends(content: bytes) -> list[int]:
    """Empty lines are left for the next batch, so that those which end a file are no records."""
    ends, end = [], 0
    while end := content.find(b"\n", end) + 1:
        ends.append(end)
    while ends and ends[-1] - (ends[-2] if len(ends) > 1 else 0) <= len(b"\r\n"):
        ends.pop()
    return ends


def _record_ends(content: bytes, header: Header, first: int) -> list[int]:
    ends: list[int] = []
    end, length = 0, len(content) - PADDING
    while end + _RECORD_HEAD.size <= length:
        n_shared, n_own, counts = _RECORD_HEAD.unpack_from(content, end)
        if n_shared < _RECORD_HEAD.size - 8 or counts & 0xFFFFFF != len(header.sample_ids):
            raise InputError(
                f"{header.place(first + len(ends))}: the record is damaged, or does not have the header's "
                f"{len(header.sample_ids):,} samples. Copy or export the file again."
            )
        end += 8 + n_shared + n_own
        if end <= length:
            ends.append(end)
    return ends


def _seems_whole(line: bytes) -> bool:
    """Whether a last line without its end has as many values in its last cell as in the one before."""
    counts = [len(re.findall(rb"[^/|:,]+", cell)) for cell in line.rsplit(b"\t", 2)[1:]]
    return len(counts) == 2 and counts[1] >= counts[0]
