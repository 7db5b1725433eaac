"""Cuts the content of a VCF or BCF, which comes in pieces of any length, into batches of whole records."""

import re
import threading
from typing import NamedTuple

import numpy as np

from hail_strat.inputs.vcf.header import Header
from hail_strat.kernels.loops.vcf_codes import PADDING
from hail_strat.kernels.vcf import Malformed, bcf_record_ends, line_ends
from plink_adapter.errors import InputError
from plink_adapter.inflating import Piece

#: Room before a piece for the start of its first record. What is not used costs nothing.
_ROOM_BYTES = 16 << 20
#: An empty line may have a carriage return.
_EMPTY_LINE_BYTES = 2


class Batch(NamedTuple):
    """``first`` is the number in the file of the first of the records. ``PADDING`` bytes follow the last."""

    first: int
    content: np.ndarray
    ends: np.ndarray

    def record(self, number: int) -> bytes:
        return self.content[self.ends[number - 1] if number else 0 : self.ends[number]].tobytes()


class Cutter:
    """Threads inflate their pieces at once, and take turns only to pass on the record that a piece cuts.

    So each thread parses what is already in its cache.
    """

    def __init__(self, header: Header) -> None:
        self._header, self._rest = header, np.empty(0, np.uint8)
        #: Of the empty lines in the rest. They wait there, since those that end a file are no records.
        self._rest_ends = np.empty(0, np.int64)
        self._n_pieces = self._n_records = 0
        self._per_thread = threading.local()
        self._turn, self._is_closed = threading.Condition(), False

    def batch(self, number: int, piece: Piece) -> Batch:
        """The records that end in this piece, until the thread's next. It waits for each lower ``number``."""
        inflated = None
        try:
            content = self._with_room(piece)
            # A line's end is plain without its start, and so is found before the turn.
            inflated = content, None if self._header.is_bcf else line_ends(content[_ROOM_BYTES:])
        finally:
            # A piece that fails takes its turn too. What follows it is never used.
            with self._turn:
                self._turn.wait_for(lambda: self._n_pieces == number or self._is_closed)
                self._n_pieces += 1
                self._turn.notify_all()
                if inflated is not None:
                    batch = self._cut(*inflated)
        return batch

    def last_batch(self) -> Batch | None:
        """A last line without its end, once all the pieces are cut."""
        rest, place = self._rest.tobytes(), self._header.place(self._n_records)
        if self._header.is_bcf and rest:
            raise InputError(f"{place}: the file is truncated within this record. Copy it again.")
        if not rest.strip():
            return None
        if not _seems_whole(rest):
            raise InputError(
                f"{place}: the file is truncated within this line. Copy it again; or, if the line is whole, "
                "add its line end."
            )
        content = np.frombuffer(rest + b"\n" + bytes(PADDING), np.uint8)
        return Batch(self._n_records, content, np.array([len(rest) + 1], np.int64))

    def close(self) -> None:
        """Release the threads that wait for a piece that was cancelled."""
        with self._turn:
            self._is_closed = True
            self._turn.notify_all()

    def _with_room(self, piece: Piece) -> np.ndarray:
        """In the thread's buffer, which is kept because fresh memory costs as much as inflating."""
        length, own = _ROOM_BYTES + piece.n_bytes + PADDING, self._per_thread
        if len(getattr(own, "buffer", ())) < length:
            own.buffer = np.empty(length + piece.n_bytes, np.uint8)
        content: np.ndarray = own.buffer[:length]
        piece.write(content[_ROOM_BYTES:-PADDING].data)
        return content

    def _cut(self, piece: np.ndarray, piece_ends: np.ndarray | None) -> Batch:
        first, rest = self._n_records, self._rest
        if len(rest) <= _ROOM_BYTES:
            content = piece[_ROOM_BYTES - len(rest) :]
            content[: len(rest)] = rest
        else:
            content = np.concatenate([rest, piece[_ROOM_BYTES:]])
        ends = self._record_ends(content) if piece_ends is None else self._line_ends(len(rest) + piece_ends)
        self._rest = content[ends[-1] if len(ends) else 0 : -PADDING].copy()
        self._n_records += len(ends)
        return Batch(first, content, ends)

    def _line_ends(self, new_ends: np.ndarray) -> np.ndarray:
        """Up to the last line that is not empty."""
        bounds = np.concatenate([[0], self._rest_ends, new_ends])
        n_lines = len(bounds) - 1
        while n_lines and bounds[n_lines] - bounds[n_lines - 1] <= _EMPTY_LINE_BYTES:
            n_lines -= 1
        self._rest_ends = bounds[n_lines + 1 :] - bounds[n_lines]
        return bounds[1 : n_lines + 1]

    def _record_ends(self, content: np.ndarray) -> np.ndarray:
        n_samples = len(self._header.sample_ids)
        try:
            return bcf_record_ends(content, n_samples)
        except Malformed as error:
            raise InputError(
                f"{self._header.place(self._n_records + error.args[0].record)}: the record is damaged, or "
                f"does not have the header's {n_samples:,} samples. Copy or export the file again."
            ) from None


def _seems_whole(line: bytes) -> bool:
    """Whether a last line without its end has as many values in its last cell as in the one before."""
    counts = [len(re.findall(rb"[^/|:,]+", cell)) for cell in line.rsplit(b"\t", 2)[1:]]
    return len(counts) == 2 and counts[1] >= counts[0]
