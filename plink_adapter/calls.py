"""What every reader of genotypes offers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

#: Replaces, among counts of an allele, each ``MISSING`` that has a dosage of that allele.
FillMissing = Callable[[NDArray[np.uint8], NDArray[np.float32]], None]


class CallReader(Protocol):
    """Random access to one genotype file. Small when pickled, and safe to share between threads."""

    @property
    def n_samples(self) -> int: ...

    @property
    def n_variants(self) -> int: ...

    @property
    def has_dosages(self) -> bool:
        """Whether the file holds imputed dosages beside its hard calls."""

    @property
    def is_mapped(self) -> bool:
        """Whether `read` costs nothing."""

    def read(self, rows: NDArray[np.int64]) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
        """Hard calls of the variants numbered ``rows``, in any order.

        Returns
        -------
        packed : (any, ceil(n_samples / 4)) array
            C-contiguous, in .bed coding: 00 two A1, 01 missing, 10 one, 11 none, first sample in the
            lowest bits. Padding bits are arbitrary.
        index : (len(rows),) array
            ``packed[index]`` are the rows asked for.
        """

    def read_dosages(self, rows: NDArray[np.int64]) -> NDArray[np.float32]:
        """A1 dosages of shape ``(len(rows), n_samples)``, NaN where missing."""

    def check_unchanged(self) -> None:
        """Raise `InputError` if the file is no longer the one that was opened.

        Mapped calls are used after `read` has returned, so call this once the last of them has been used.
        """
