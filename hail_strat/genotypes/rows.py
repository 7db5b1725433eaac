"""Row numbers at a bit a row, since a cohort may have 100 million variants."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

_BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1)
#: For each byte, the number of its bits that are set, and their places.
_N_SET, _SET_PLACES = _BITS.sum(axis=1, dtype=np.uint8), np.argsort(1 - _BITS, axis=1, kind="stable")
_PLACES_AT_ONCE = 1 << 16


@dataclass(frozen=True, eq=False)
class FlaggedRows:
    """Ascending row numbers, which are indexed as an array is. ``np.asarray`` spells them out."""

    packed_flags: np.ndarray
    #: The row of the first flag.
    offset: int
    count: int

    @classmethod
    def of(cls, flags: np.ndarray, offset: int = 0) -> "FlaggedRows":
        return cls(np.packbits(flags), offset, int(np.count_nonzero(flags)))

    def __len__(self) -> int:
        return self.count

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.asarray(np.flatnonzero(self._flags()) + self.offset, dtype)

    def __sub__(self, shift: int) -> "FlaggedRows":
        return replace(self, offset=self.offset - shift)

    def __getitem__(self, key: Any) -> Any:
        """A mask or a slice without a step gives `FlaggedRows`; places from 0 on give their rows."""
        if isinstance(key, slice):
            return self._between(*key.indices(self.count)[:2])
        if (key := np.asarray(key)).dtype != bool:
            if 8 * len(key) > self.count:
                return np.asarray(self, np.int32).take(key)
            rows = key.astype(np.int32)
            for places in np.array_split(rows, 1 + len(rows) // _PLACES_AT_ONCE):
                places[:] = self._at(places) + self.offset
            return rows
        flags = self._flags()
        flags[flags.copy()] = key
        return FlaggedRows.of(flags, self.offset)

    def n_below(self, limits: np.ndarray) -> np.ndarray:
        """The number of rows under each of these ascending ``limits``."""
        pieces = np.split(self._flags(), (limits - self.offset).clip(0))[:-1]
        return np.cumsum([np.count_nonzero(piece) for piece in pieces])

    def _flags(self) -> np.ndarray:
        return np.unpackbits(self.packed_flags).view(bool)

    @cached_property
    def _n_up_to(self) -> np.ndarray:
        """The rows up to the end of each byte."""
        return np.cumsum(_N_SET[self.packed_flags], dtype=np.int32)

    def _at(self, places: np.ndarray) -> Any:
        """``places`` are int32: for another type NumPy would convert all that it searches."""
        byte = np.searchsorted(self._n_up_to, places, "right")
        bits = self.packed_flags[byte]
        return 8 * byte + _SET_PLACES[bits, places - self._n_up_to[byte] + _N_SET[bits]]

    def _between(self, start: int, stop: int) -> "FlaggedRows":
        if start >= stop:
            return FlaggedRows.of(np.empty(0, bool))
        first, last = self._at(np.array([start, stop - 1], np.int32)).tolist()
        packed = self.packed_flags[first // 8 : last // 8 + 1].copy()
        packed[0] &= 0xFF >> first % 8
        packed[-1] &= 0xFF << 7 - last % 8 & 0xFF
        return FlaggedRows(packed, self.offset + first // 8 * 8, stop - start)


#: An array holds rows that were chosen by their places, in any order.
Rows = np.ndarray | FlaggedRows
