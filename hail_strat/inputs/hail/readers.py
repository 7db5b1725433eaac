"""The `CallReader`s of the files that an export leaves. They run on workers, without Hail."""

import numpy as np

from plink_adapter import storage
from plink_adapter.bed import BedReader, read_records, row_bytes
from plink_adapter.calls import CallReader
from plink_adapter.frozen import frozen

LISTED_BYTES = 3
#: In place of the length of a row's list.
NOT_LISTED = -1
#: What turns the .bed code of no ALT allele into those of 0, 1, 2 and a missing call.
_SUBTRACTED = np.array([0, 1, 3, 2], np.uint8)


@frozen
class ListReader:
    """Common variants in ``prefix``.bed, and rare ones as lists of their calls that are not 0/0.

    ``prefix``.lengths has the length of each row's list as an int32, and ``prefix``.lists their entries.
    """

    prefix: str
    n_samples: int
    n_variants: int

    has_dosages = False
    is_mapped = False

    def read(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        wanted, index = np.unique(rows, return_inverse=True)
        lengths = np.frombuffer(storage.read_bytes(f"{self.prefix}.lengths"), "<i4")
        in_bed = lengths == NOT_LISTED
        bed = BedReader(f"{self.prefix}.bed", self.n_samples, int(in_bed.sum()))
        is_common, bed_rows = in_bed[wanted], np.cumsum(in_bed)[wanted] - 1
        if is_common.all():
            return bed.read(bed_rows[index])
        common = np.empty((0, row_bytes(self.n_samples)), np.uint8)
        if is_common.any():
            packed, places = bed.read(bed_rows[is_common])
            common = packed[places]
        own = lengths[wanted]
        ends = LISTED_BYTES * np.cumsum(lengths.clip(0), dtype=np.int64)[wanted][own > 0]
        entries = read_records(f"{self.prefix}.lists", ends - LISTED_BYTES * own[own > 0], ends)
        return whole_rows(common, entries, own), index

    def read_dosages(self, rows: np.ndarray) -> np.ndarray:
        raise TypeError("lists of calls hold no dosages")

    def check_unchanged(self) -> None:
        """Each read checks the lengths of these files, which are our own."""


def whole_rows(common: np.ndarray, entries: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """In .bed coding, from the ``common`` rows and the bytes of the others' lists, of these ``lengths``.

    An entry is four times a sample plus its count.
    """
    packed = np.full((len(lengths), common.shape[1]), 0xFF, np.uint8)
    packed[lengths == NOT_LISTED] = common
    rows = np.repeat(np.arange(len(lengths)), lengths.clip(0))
    low, middle, high = entries.reshape(-1, LISTED_BYTES).T
    places = rows * packed.shape[1] + (high.astype(np.int64) << 12 | middle.astype(np.int64) << 4 | low >> 4)
    np.subtract.at(packed.reshape(-1), places, _SUBTRACTED[low & 3] << (low >> 1 & 6))
    return packed


@frozen
class DosageReader:
    """``calls``, and a file of float32 dosages of the same shape."""

    calls: CallReader
    location: str
    n_samples: int
    n_variants: int
    is_mapped: bool

    has_dosages = True

    def read(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.calls.read(rows)

    def check_unchanged(self) -> None:
        self.calls.check_unchanged()

    def read_dosages(self, rows: np.ndarray) -> np.ndarray:
        wanted, index = np.unique(rows, return_inverse=True)
        width = 4 * self.n_samples
        records = read_records(self.location, wanted * width, (wanted + 1) * width)
        return records.view("<f4").reshape(-1, self.n_samples)[index]
