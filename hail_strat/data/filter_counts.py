"""Filters applied in turn, with a count for each."""

from dataclasses import dataclass, field

import numpy as np

from plink_adapter.errors import InputError


@dataclass
class FilterCounts:
    """Flags what is ``kept`` so far, and counts what was ``removed`` by the first reason that applied."""

    kept: np.ndarray
    removed: dict[str, int] = field(default_factory=dict)

    @classmethod
    def of(cls, count: int, removed: dict[str, int] | None = None) -> "FilterCounts":
        """``count`` things that are all kept, after those that earlier filters ``removed``."""
        return cls(np.ones(count, bool), dict(removed or {}))

    @property
    def n_given(self) -> int:
        """Before any filter, also one that the source applied before it was read."""
        return int(np.count_nonzero(self.kept)) + sum(self.removed.values())

    def keep(self, passes: np.ndarray, reason: str) -> None:
        n_before, self.kept = np.count_nonzero(self.kept), self.kept & passes
        self.add(reason, int(n_before - np.count_nonzero(self.kept)))

    def add(self, reason: str, n_removed: int) -> None:
        if n_removed:
            self.removed[reason] = self.removed.get(reason, 0) + n_removed

    def require_some(self, complaint: str) -> None:
        if not self.kept.any():
            raise InputError(
                f"{complaint}. All {sum(self.removed.values()):,} were removed: {listed(self.removed)}. "
                "Relax the filters, or check the data."
            )


def listed(removed: dict[str, int]) -> str:
    return ", ".join(f"{count:,} for {reason}" for reason, count in removed.items())
