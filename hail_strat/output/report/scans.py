"""The few of one phenotype's tests that the figures and tables show, found a chunk at a time."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hail_strat.data.analysis import Analysis
from hail_strat.kernels.tails import chi_square_of
from hail_strat.methods.association.statistics import Field
from hail_strat.output.report import thinning


class Strongest(NamedTuple):
    """``variants`` in order of strength with their ``statistics``, and how many were eligible."""

    variants: np.ndarray
    statistics: np.ndarray
    n_eligible: int


class Scan:
    def __init__(self, analysis: Analysis, phenotype: int) -> None:
        assert analysis.associations is not None
        self.cohort, self.tested = analysis.cohort, analysis.associations.phenotypes[phenotype]
        self.statistics, self.phenotype = analysis.associations.statistics, phenotype

    def top(self, count: int) -> Strongest:
        """After the correction."""
        return self._strongest(Field.CHI_SQUARE, count, lambda chunk: ~np.isnan(chunk[:, Field.CHI_SQUARE]))

    def removed(self, count: int) -> Strongest:
        """Hits before the correction and not after, including those that the axes explain wholly."""
        critical = chi_square_of(self.tested.scan.bonferroni_p)

        def is_removed(chunk: np.ndarray) -> np.ndarray:
            flags: np.ndarray = chunk[:, Field.RAW_CHI_SQUARE] > critical
            return flags & ~(chunk[:, Field.CHI_SQUARE] > critical)

        return self._strongest(Field.RAW_CHI_SQUARE, count, is_removed)

    def _strongest(
        self, field: Field, count: int, is_eligible: Callable[[np.ndarray], np.ndarray]
    ) -> Strongest:
        def task(span: slice, chunk: np.ndarray) -> Strongest:
            rows = np.flatnonzero(is_eligible(chunk))
            best = rows[thinning.largest(chunk[rows, field], count)]
            return Strongest(span.start + best, chunk[best], len(rows))

        variants, statistics, n_eligible = np.empty(0, np.intp), np.empty((0, len(Field)), np.float32), 0
        for found in self.statistics.map(self.phenotype, task):
            variants, statistics = (
                np.append(variants, found.variants),
                np.vstack([statistics, found.statistics]),
            )
            best = thinning.largest(statistics[:, field], count)
            variants, statistics, n_eligible = variants[best], statistics[best], n_eligible + found.n_eligible
        return Strongest(variants, statistics, n_eligible)
