"""The axes of a cohort, and the part that each sample had in them."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

import numpy as np
import polars as pl

from hail_strat.data.model import Model
from hail_strat.methods.kinship import RelatedPairs


class Status(IntEnum):
    """Its lower-case name is what users see."""

    FITTED = 0
    PROJECTED = 1
    RELATED = 2
    OUTLIER = 3
    LOW_CALL_RATE = 4


@dataclass
class Roles:
    """Each sample's ``Status``, and the reason for any but fitted."""

    status: np.ndarray
    reasons: np.ndarray

    @classmethod
    def all_fitted(cls, n_samples: int) -> "Roles":
        return cls(np.zeros(n_samples, np.int8), np.full(n_samples, ".", object))

    def assign(self, samples: np.ndarray, status: Status, reasons: str | list[str]) -> None:
        self.status[samples], self.reasons[samples] = status, reasons

    @property
    def fitted(self) -> np.ndarray:
        return self.having(Status.FITTED)

    def having(self, *statuses: Status) -> np.ndarray:
        return np.isin(self.status, statuses)

    def counts(self) -> dict[str, int]:
        return {status.name.lower(): int(self.having(status).sum()) for status in Status}

    def columns(self) -> list[pl.Series]:
        names = pl.Series("STATUS", [status.name.lower() for status in Status])
        return [names.gather(self.status), pl.Series("REASON", self.reasons.tolist(), pl.String)]


@dataclass(frozen=True)
class Region:
    """A stretch of long-range LD that was dropped from the fit, having carried ``share`` of ``axis``."""

    chromosome: str
    start: int
    end: int
    n_variants: int
    axis: int
    share: float


@dataclass(frozen=True)
class Fit:
    """Axes, wherever they came from. What their source does not give is NaN or None.

    Attributes
    ----------
    scores : (n_samples, k) array
        Unit length over the ``n_fitted`` samples that the axes were fitted on; NaN for a sample that
        cannot be placed.
    variants, loadings
        The cohort's variants that the axes rest on, and their unit-length loadings (len(variants), k).
    groups
        GROUP, PROBABILITY and DISTANCE of each sample, null for a fitted one.
    components
        For Laplacian axes, each sample's connected component; 0 is the largest.
    details
        Counts and choices, for the summary.
    """

    roles: Roles
    scores: np.ndarray
    n_fitted: int
    eigenvalues: np.ndarray
    variance_shares: np.ndarray
    tracy_widom: np.ndarray
    axis_prefix: str = "PC"
    call_rate: np.ndarray | None = None
    variants: np.ndarray | None = None
    loadings: np.ndarray | None = None
    regions: list[Region] = field(default_factory=list)
    relatives: RelatedPairs | None = None
    model: Model | None = None
    groups: pl.DataFrame | None = None
    components: np.ndarray | None = None
    details: dict[str, Any] = field(default_factory=dict)

    @property
    def k(self) -> int:
        return int(self.scores.shape[1])

    @property
    def axis_names(self) -> list[str]:
        return [f"{self.axis_prefix}{axis}" for axis in range(1, self.k + 1)]

    def left_out(self, keep_related: bool | None) -> np.ndarray:
        """Flags the samples that the test leaves out."""
        return self.roles.having(
            Status.OUTLIER, Status.LOW_CALL_RATE, *([] if keep_related else [Status.RELATED])
        )
