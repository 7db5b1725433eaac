"""Where each variant's missing calls are: found in the first pass, and kept for later ones."""

from dataclasses import field
from functools import cached_property

import numpy as np

from hail_strat.genotypes.blocks import Block
from hail_strat.kernels.calls import MissingCalls, SampleMask
from plink_adapter.frozen import frozen

#: At four bytes a call. Lists past this are found again in every pass, which adds a tenth to its time.
MAX_KEPT_BYTES = 64 << 20


@frozen
class MissingLists:
    """Of the samples in ``mask``, of whom each variant lacks ``counts``. They serve fewer samples too."""

    mask: SampleMask
    counts: np.ndarray
    _kept: dict[tuple[int, int], MissingCalls] = field(default_factory=dict, init=False)

    def __getitem__(self, variants: np.ndarray) -> "MissingLists":
        return MissingLists(self.mask, self.counts[variants])

    def of(self, block: Block) -> MissingCalls:
        key = block.variants.start, block.variants.stop
        missing = self._kept.get(key) or block.calls.find_missing(self.mask, self.counts[block.variants])
        if block.variants.stop <= self._n_kept_variants:
            self._kept[key] = missing
        return missing

    @cached_property
    def _n_kept_variants(self) -> int:
        return int(np.searchsorted(np.cumsum(self.counts + 2, dtype=np.int64), MAX_KEPT_BYTES // 4))
