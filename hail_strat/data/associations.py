"""What the tests of a run found, and how each phenotype was tested."""

from dataclasses import field

import numpy as np

from hail_strat.data.leads import Leads
from hail_strat.data.statistics import Statistics
from plink_adapter.frozen import frozen

#: Lambda counts as 1 within this, however small its error.
TOLERANCE = 0.05


@frozen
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


@frozen
class Inflation:
    """Lambda and the variants that it is of, and the hits, of the unadjusted or of the adjusted test."""

    factor: float
    n_variants: int
    n_hits: int
    #: Lambda's standard error, which allows for LD.
    error: float = 0.0

    def exceeds_one(self, n_errors: float = 3) -> bool:
        """By its logarithm, since the error grows with lambda."""
        return self.factor > 1 + TOLERANCE and bool(np.log(self.factor) > n_errors * self.error / self.factor)


@frozen
class Intercept:
    """The lambda that ancestry and relatedness alone would give, as an LD-score intercept is."""

    value: float
    error: float


@frozen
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


@frozen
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
    #: Only where lambda exceeds 1 by two errors; and if it still could not be measured, why not.
    intercept: Intercept | None = None
    why_no_intercept: str | None = None
    leads: Leads = field(default_factory=Leads)

    @property
    def test(self) -> str:
        kind = "logistic" if self.is_logistic else "linear"
        return kind if self.mixed_model is None else f"{kind} mixed"


@frozen
class Associations:
    """``statistics`` follow the order of the cohort's variants, and of ``phenotypes``."""

    statistics: Statistics
    phenotypes: list[TestedPhenotype]
    #: Whether dosages were tested, where the axes rest on hard calls.
    has_dosages: bool = False
