"""The statistics of every variant and phenotype. They are spooled as they come, and read back in chunks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from hail_strat.methods.association.statistics import Field
from plink_adapter.spool import Spool

#: More than this goes to a temporary file.
MAX_HELD_BYTES = 32 << 20
CHUNK_VARIANTS = 1 << 17
_ROW_BYTES = 4 * len(Field)


class Statistics:
    """A float32 array (n_phenotypes, n_variants, ``Field``) that need not fit in memory."""

    def __init__(self, n_phenotypes: int, n_variants: int) -> None:
        self.n_variants = n_variants
        self._spool = Spool(in_memory=n_phenotypes * n_variants * _ROW_BYTES <= MAX_HELD_BYTES)

    def write(self, phenotypes: Sequence[int], rows: np.ndarray, values: np.ndarray) -> None:
        """``values`` (len(rows), len(phenotypes), ``Field``), or what broadcasts to that. Rows ascend."""
        values, start = np.broadcast_to(values, (len(rows), len(phenotypes), len(Field))), 0
        while start < len(rows):
            first = int(rows[start])
            stop = start + int(np.searchsorted(rows[start : start + CHUNK_VARIANTS], first + CHUNK_VARIANTS))
            span = slice(first, int(rows[stop - 1]) + 1)
            for column, phenotype in enumerate(phenotypes):
                if span.stop - first == stop - start:
                    chunk = np.ascontiguousarray(values[start:stop, column], np.float32)
                else:
                    chunk = self.read(phenotype, span).copy()
                    chunk[rows[start:stop] - first] = values[start:stop, column]
                self._spool.write(self._offset(phenotype, first), chunk.data.cast("B"))
            start = stop

    def read(self, phenotype: int, span: slice) -> np.ndarray:
        content = self._spool.read(self._offset(phenotype, span.start), (span.stop - span.start) * _ROW_BYTES)
        return np.frombuffer(content, np.float32).reshape(-1, len(Field))

    def chunks(self, phenotype: int) -> Iterator[tuple[slice, np.ndarray]]:
        for start in range(0, self.n_variants, CHUNK_VARIANTS):
            span = slice(start, min(start + CHUNK_VARIANTS, self.n_variants))
            yield span, self.read(phenotype, span)

    def tested_values(self, phenotype: int, field: Field, flags: np.ndarray) -> np.ndarray:
        """One field of the flagged variants, without NaN: four bytes a variant, for ranks and medians."""
        values, count = np.empty(np.count_nonzero(flags), np.float32), 0
        for span, chunk in self.chunks(phenotype):
            found = chunk[flags[span] & ~np.isnan(chunk[:, field]), field]
            values[count : count + len(found)], count = found, count + len(found)
        return values[:count]

    def _offset(self, phenotype: int, row: int) -> int:
        return (phenotype * self.n_variants + row) * _ROW_BYTES


@dataclass(frozen=True)
class MixedModel:
    """Why and how a phenotype was tested with a random effect.

    Attributes
    ----------
    heritability, heritability_error
        The kinship's share of the variance that the axes and covariates leave, on the observed scale. NaN
        where families were chosen for the phenotype.
    family_share
        What close relatives share beyond that; 0 where there was no sign of it.
    leaves_out
        Whether each chromosome was tested with the kinship of the others.
    """

    reason: str
    heritability: float
    heritability_error: float
    family_share: float
    is_exact: bool
    leaves_out: bool
    n_variants: int

    @property
    def has_chosen_families(self) -> bool:
        return bool(np.isnan(self.heritability))


@dataclass(frozen=True)
class Inflation:
    """Lambda and the variants that it is of, and the hits, of the unadjusted or of the adjusted test."""

    factor: float
    n_variants: int
    n_hits: int


@dataclass(frozen=True)
class ScanSummary:
    """What the statistics of one phenotype add up to."""

    n_tested: int
    not_tested: dict[str, int]
    bonferroni_p: float
    #: What a variant needed to count for lambda.
    min_allele_count: int
    raw: Inflation
    adjusted: Inflation

    @property
    def has_lambdas(self) -> bool:
        return bool(self.raw.n_variants and self.adjusted.n_variants)


@dataclass(frozen=True)
class TestedPhenotype:
    __test__ = False  # Not a test class, whatever pytest makes of the name.

    name: str
    is_logistic: bool
    n_samples: int
    #: None for a quantitative phenotype.
    n_cases: int | None
    samples_not_tested: dict[str, int]
    scan: ScanSummary
    mixed_model: MixedModel | None = None
    has_weights: bool = False
    has_heavy_tails: bool = False

    @property
    def test(self) -> str:
        kind = "logistic" if self.is_logistic else "linear"
        return kind if self.mixed_model is None else f"{kind} mixed"


@dataclass(frozen=True)
class Associations:
    """``statistics`` follow the order of the cohort's variants, and of ``phenotypes``."""

    statistics: Statistics
    phenotypes: list[TestedPhenotype]
