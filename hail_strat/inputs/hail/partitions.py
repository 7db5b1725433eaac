"""Turns the partitions that Hail wrote into files for random access. Runs on workers, without Hail.

A vector of calls has 48 bits in each word. At its full length those are 24 counts of ALT alleles, of two
bits each. A shorter one is a rare variant's list: two entries a word, each 4 x sample + count.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hail_strat.genotypes.counts import CallCounts
from hail_strat.inputs.hail.exported_rows import ExportedRows
from hail_strat.inputs.hail.layouts import Batch, Layout, damaged
from hail_strat.inputs.hail.readers import LISTED_BYTES, NOT_LISTED, DosageReader, ListReader, whole_rows
from hail_strat.kernels.calls import Calls, SampleMask
from hail_strat.kernels.dosages import fill_missing
from plink_adapter import storage
from plink_adapter.bed import MAGIC, BedReader, row_bytes, squeeze
from plink_adapter.calls import CallReader
from plink_adapter.errors import InputError
from plink_adapter.frozen import frozen
from plink_adapter.spool import created

CALLS_PER_WORD = 24
LISTED_BITS = 8 * LISTED_BYTES
#: Imputation programs round, and so overshoot a little.
_DOSAGE_SLACK = 0.01
#: The calls that are unpacked at a time, and those that are drawn from dosages.
_CALLS_AT_ONCE, _FILLED_AT_ONCE = 1 << 24, 1 << 20


@frozen
class Part:
    """Consecutive partitions of calls, and any of dosages, that become the files at ``prefix``."""

    prefix: str
    layout: Layout
    call_files: list[str]
    dosage_files: list[str]
    n_samples: int
    #: About what the partitions take.
    n_bytes: int
    #: Whether a reader may keep its file open.
    may_map: bool

    def convert(self) -> ExportedRows:
        """The calls are counted as they pass, so that the screening need not read the rare variants."""
        calls, counts = self._with_dosages() if self.dosage_files else self._calls_alone()
        return ExportedRows.of(calls, counts, f"{self.prefix}.counts")

    def _calls_alone(self) -> tuple[CallReader, CallCounts]:
        lengths = [np.empty(0, "<i4")]

        def written() -> Iterator[np.ndarray]:
            with created(f"{self.prefix}.bed") as bed, created(f"{self.prefix}.lists") as lists:
                bed.write(MAGIC)
                for rows in self._rows():
                    bed.write(rows.common.tobytes())
                    lists.write(rows.entries.tobytes())
                    lengths.append(rows.lengths)
                    yield rows.whole()

        counts = self._count(written())
        return self._call_reader(np.concatenate(lengths)), counts

    def _with_dosages(self) -> tuple[CallReader, CallCounts]:
        """Every row goes to the .bed, with a call for each dosage that lacks one."""
        location, n_variants = f"{self.prefix}.f32", 0
        with created(location) as file:
            for batch in self._batches(self.dosage_files, "<f4"):
                if any(len(vector) != 4 * self.n_samples for vector in batch):
                    raise damaged(self.dosage_files[0])
                file.write(_checked(np.frombuffer(b"".join(batch), "<f4")).tobytes())
                n_variants += len(batch)
        calls = self._call_reader(np.full(n_variants, NOT_LISTED, "<i4"))
        reader = DosageReader(calls, location, self.n_samples, n_variants, calls.is_mapped)
        return reader, self._count(self._completed(reader))

    def _completed(self, reader: DosageReader) -> Iterator[np.ndarray]:
        """Writes the .bed that goes with the reader's dosages, and yields its rows."""
        with created(f"{self.prefix}.bed") as bed:
            bed.write(MAGIC)
            first = 0
            for rows in self._rows(_FILLED_AT_ONCE):
                _call_dosages(packed := rows.whole(), reader, first)
                bed.write(packed.tobytes())
                first += len(packed)
                yield packed

    def _count(self, pieces: Iterator[np.ndarray]) -> CallCounts:
        calls = (Calls(packed, np.arange(len(packed)), self.n_samples) for packed in pieces)
        return CallCounts.of(calls, SampleMask.everyone(self.n_samples), self.n_samples)

    def _call_reader(self, lengths: np.ndarray) -> CallReader:
        if self.may_map and (lengths == NOT_LISTED).all():
            return BedReader(f"{self.prefix}.bed", self.n_samples, len(lengths))
        with storage.explained("write", self.prefix):
            storage.write_bytes(f"{self.prefix}.lengths", lengths.tobytes())
        return ListReader(self.prefix, self.n_samples, len(lengths))

    def _batches(self, locations: list[str], dtype: str) -> Iterator[Batch]:
        for location in locations:
            yield from self.layout.batches(location, dtype)

    def _rows(self, max_calls: int = _CALLS_AT_ONCE) -> Iterator["_Rows"]:
        full, step = -(-self.n_samples // CALLS_PER_WORD), max(1, max_calls // self.n_samples)
        for batch in self._batches(self.call_files, "<f8"):
            if max(map(len, batch)) > 8 * full:
                raise damaged(self.call_files[0])
            for start in range(0, len(batch), step):
                yield _Rows.of(batch[start : start + step], full, row_bytes(self.n_samples))


class _Rows(NamedTuple):
    """The common variants in .bed coding, the entries of the rare ones, and the length of each row's list."""

    common: np.ndarray
    entries: np.ndarray
    lengths: np.ndarray

    @classmethod
    def of(cls, vectors: Batch, full: int, width: int) -> "_Rows":
        """A common variant's vector has ``full`` words, and its row in a .bed ``width`` bytes."""
        n_words = np.array([len(vector) // 8 for vector in vectors])
        counts = _bits([vector for vector in vectors if len(vector) == 8 * full]).reshape(-1, 6 * full)
        entries = _bits([vector for vector in vectors if len(vector) < 8 * full])
        lengths = np.where(n_words == full, NOT_LISTED, 2 * n_words).astype("<i4")
        return cls(_as_bed(counts[:, :width]), entries, lengths)

    def whole(self) -> np.ndarray:
        """All the rows in .bed coding."""
        if len(self.common) == len(self.lengths):
            return self.common
        return whole_rows(self.common, self.entries, self.lengths)


def _bits(vectors: Batch) -> np.ndarray:
    # Six bytes at a time: NumPy copies a whole item faster than its bytes.
    words = np.frombuffer(b"".join(vectors), [("bits", "V6"), ("exponent", "V2")])
    return words["bits"].copy().view(np.uint8)


def _as_bed(counts: np.ndarray) -> np.ndarray:
    """0, 1, 2, missing -> 11, 10, 00, 01"""
    codes: np.ndarray = ~(counts ^ (counts >> 1 & 0x55))
    return codes


def _call_dosages(packed: np.ndarray, reader: DosageReader, first: int) -> None:
    """Give a call to each dosage that lacks one in ``packed``, the reader's variants from ``first`` on."""
    if not len(rows := np.flatnonzero((packed & ~packed >> 1 & 0x55).any(axis=1))):
        return
    # The coding undoes itself, but for the inversion.
    completed = ~_as_bed(~packed[rows])
    counts = (completed[:, :, None] >> np.arange(0, 8, 2, dtype=np.uint8) & 3).reshape(len(rows), -1)
    fill_missing(counts, reader.read_dosages(first + rows))
    squeeze(counts, completed)
    packed[rows] = _as_bed(completed)


def _checked(dosages: np.ndarray) -> np.ndarray:
    if len(wrong := dosages[np.abs(dosages - 1) > 1 + _DOSAGE_SLACK]):
        raise InputError(
            f"The dosage field holds {wrong[0]:g}, but a dosage counts ALT alleles, from 0 to 2. Give "
            "another dosage_field, or make this value missing."
        )
    return dosages
