"""The axes of a cohort, and the part that each sample had in them."""

from dataclasses import dataclass, field
from enum import Enum, IntEnum, auto
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from hail_strat.data.model import Model
from hail_strat.methods.groups import Groups
from hail_strat.methods.kinship import RelatedPairs
from hail_strat.methods.tracy_widom import log_tail
from plink_adapter.frozen import frozen

#: The reasons of a ``RELATED`` sample. The other sample's IID follows.
RELATED_TO, DUPLICATE_OF = "related_to=", "duplicate_of="
#: The reason of a sample that ``--fit-label`` leaves to be projected.
NOT_IN_FIT_LABEL = "not_in_fit_label"
#: The reason of a sample that a reused fit never saw.
NOT_IN_THE_FIT = "not_in_the_fit"
#: The GROUP of a sample that is unlike every group.
NO_GROUP = "none"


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
        return np.logical_or.reduce([self.status == status.value for status in statuses])

    @property
    def duplicates(self) -> np.ndarray:
        """Flags those of the ``RELATED`` samples that repeat another's genome."""
        flags = self.having(Status.RELATED)
        flags[flags] = [reason.startswith(DUPLICATE_OF) for reason in self.reasons[flags]]
        return flags

    @property
    def n_duplicates(self) -> int:
        return int(self.duplicates.sum())

    def counts(self) -> dict[str, int]:
        return {status.name.lower(): int(self.having(status).sum()) for status in Status}

    def columns(self) -> list[pl.Series]:
        names = pl.Series("STATUS", [status.name.lower() for status in Status])
        return [names.gather(self.status), pl.Series("REASON", self.reasons.tolist(), pl.String)]


@frozen
class Region:
    """A stretch of long-range LD that was dropped from the fit, having carried ``share`` of ``axis``."""

    chromosome: str
    start: int
    end: int
    n_variants: int
    axis: int
    share: float


class AxesFrom(Enum):
    PCA = auto()
    LAPLACIAN = auto()
    MODEL = auto()
    EIGENVEC = auto()
    #: With ``--k 0``.
    NOWHERE = auto()


@frozen
class ScreeningRecord:
    """What the screening found, and the reason for each step that it ``skipped``."""

    skipped: dict[str, str]
    relatives: RelatedPairs | None
    #: Whether so many samples are related that only duplicates were set aside.
    is_family_cohort: bool


@frozen
class FittedVariants:
    """How many variants the axes were fitted on, and why the others were not."""

    count: int
    removed: dict[str, int]
    regions: list[Region]


@frozen
class PcaRecord:
    """How principal axes were found. Only the iterative solver has ``tracy_widom_errors``."""

    n_significant: int
    #: Whether ``--k auto`` found more significant axes than it keeps.
    is_k_capped: bool
    solver: str
    converged: bool
    n_passes: int
    tracy_widom_errors: list[float] | None
    n_outlier_rounds: int
    n_in_small_populations: int
    #: Whether all the projected samples were.
    is_corrected_for_shrinkage: bool


@frozen
class GraphRecord:
    """The graph of Laplacian axes. ``components`` is each sample's connected component; 0 is the largest."""

    epsilon: float
    t: float
    edge_share: float
    n_landmarks: int
    components: np.ndarray
    converged: bool

    @property
    def n_components(self) -> int:
        return int(self.components.max()) + 1


@frozen
class PlacementRecord:
    """How the variants of a saved model were matched, and the ``groups`` of its reference."""

    counts: dict[str, int]
    is_corrected_for_shrinkage: bool
    groups: Groups | None = None


@frozen
class Origin:
    """What a MatrixTable was made from: the arguments of each of Hail's ``reads``, and its entry fields."""

    reads: list[dict[str, Any]]
    call_field: str | None
    dosage_field: str | None

    @property
    def name(self) -> str:
        return str(next(iter(self.reads[0].values())))


@frozen
class KinshipVariants:
    """The cohort's variants that give the mixed model its kinship, and how to find their calls again."""

    rows: np.ndarray
    is_pruned: np.ndarray
    checksum: int
    #: Absolute, and with any credentials.
    files: list[str] = field(repr=False)
    #: The source's own `reading`.
    reading: dict[str, Any] = field(default_factory=dict, repr=False)
    origin: Origin | None = None


@frozen
class ReuseRecord:
    """How many samples were recognised as those of an earlier fit, and whether its screening was taken."""

    n_recognised: int
    n_under_new_id: int
    keeps_screening: bool


@frozen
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
        GROUP, PROBABILITY and DISTANCE of each sample, null for one that was fitted with a label.
    ancestry
        Each sample's proportions, in a column for each group; null for a sample that cannot be placed.
    unseen_share, kinship_variants
        The share of each score that was corrected for shrinkage, and what a mixed model rests on. Only
        axes that were fitted in this run, and not for a panel, have them.
    screening, fitted_variants, pca, graph, placement, reuse
        A record of each step that ran.
    """

    axes_from: AxesFrom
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
    model: Model | None = None
    groups: pl.DataFrame | None = None
    ancestry: pl.DataFrame | None = None
    screening: ScreeningRecord | None = None
    fitted_variants: FittedVariants | None = None
    pca: PcaRecord | None = None
    graph: GraphRecord | None = None
    placement: PlacementRecord | None = None
    unseen_share: np.ndarray | None = None
    kinship_variants: KinshipVariants | None = None
    reuse: ReuseRecord | None = None

    @property
    def regions(self) -> list[Region]:
        return [] if self.fitted_variants is None else self.fitted_variants.regions

    @property
    def relatives(self) -> RelatedPairs | None:
        return None if self.screening is None else self.screening.relatives

    @property
    def is_family_cohort(self) -> bool:
        return self.screening is not None and self.screening.is_family_cohort

    def group_sizes(self) -> dict[str, int]:
        """How many samples were assigned to each group, and to ``NO_GROUP``."""
        if self.groups is None:
            return {}
        return dict(self.groups["GROUP"].drop_nulls().value_counts().sort("GROUP").iter_rows())

    @cached_property
    def tracy_widom_log_p(self) -> np.ndarray:
        return np.array([log_tail(statistic) for statistic in self.tracy_widom])

    @property
    def k(self) -> int:
        return int(self.scores.shape[1])

    @property
    def axis_names(self) -> list[str]:
        return [f"{self.axis_prefix}{axis}" for axis in range(1, self.k + 1)]

    def left_out(self, keep_related: bool) -> np.ndarray:
        """Flags the samples that a test of independent samples leaves out."""
        return self.roles.having(
            Status.OUTLIER, Status.LOW_CALL_RATE, *([] if keep_related else [Status.RELATED])
        )
