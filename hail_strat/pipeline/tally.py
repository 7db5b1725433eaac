"""Filters applied in turn, with a count for each."""

from dataclasses import dataclass, field

import numpy as np

from plink_adapter.errors import InputError


@dataclass
class Tally:
    kept: np.ndarray
    removed: dict[str, int] = field(default_factory=dict)

    def keep(self, passes: np.ndarray, reason: str) -> None:
        if n_removed := int((self.kept & ~passes).sum()):
            self.removed[reason] = self.removed.get(reason, 0) + n_removed
        self.kept = self.kept & passes

    def require_some(self, complaint: str) -> None:
        if not self.kept.any():
            raise InputError(
                f"{complaint}. All {len(self.kept):,} were removed: {listed(self.removed)}. "
                "Relax the filters, or check the data."
            )


def listed(removed: dict[str, int]) -> str:
    return ", ".join(f"{count:,} for {reason}" for reason, count in removed.items())
