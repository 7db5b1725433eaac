"""Random access to the genotypes of VCF or BCF files, through a packed copy."""

import threading
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from hail_strat.inputs.vcf.scan import Scan
from hail_strat.inputs.vcf.store import Store
from hail_strat.support import progress
from plink_adapter.versions import FileVersion


@dataclass(eq=False)
class VcfReader:
    """A `CallReader` over all the files of a cohort.

    A pickle or copy has no ``store``. The files are read again, whole, for a variant that the store lacks.
    """

    versions: list[FileVersion]
    scan: Scan
    n_samples: int
    n_variants: int
    has_dosages: bool
    store: Store | None = None
    _lock: threading.Lock = field(default_factory=threading.Lock)

    is_mapped = True

    def __reduce__(self) -> tuple[Any, ...]:
        scan = replace(self.scan, wanted=None)
        return VcfReader, (self.versions, scan, self.n_samples, self.n_variants, self.has_dosages)

    def read(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        store, places = self._find(rows)
        return store.calls, places

    def read_dosages(self, rows: np.ndarray) -> np.ndarray:
        store, places = self._find(rows)
        return store.dosages(places, self.n_samples)

    def check_unchanged(self) -> None:
        for version in self.versions:
            version.check()

    def _find(self, rows: np.ndarray) -> tuple[Store, np.ndarray]:
        with self._lock:
            if self.store is not None and (places := self.store.find(rows)) is not None:
                return self.store, places
            progress.say("Reading the genotypes again.")
            self.store = self._read_everything()
            return self.store, rows

    def _read_everything(self) -> Store:
        self.check_unchanged()
        store = Store()
        for version in self.versions:
            with replace(self.scan, wanted=None).open(version.location, store) as (_, batches):
                for _ in batches:
                    pass
        self.check_unchanged()
        return store
