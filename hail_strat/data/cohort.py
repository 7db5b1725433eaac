"""The samples and variants of one run, after the filters that restrict all of it."""

import numpy as np
import polars as pl

from hail_strat.data.filter_counts import FilterCounts
from hail_strat.data.genome import Genome
from hail_strat.data.source import Source
from plink_adapter.covariates import Covariates
from plink_adapter.frozen import frozen
from plink_adapter.phenotypes import Phenotype
from plink_adapter.variant_table import VariantTable


@frozen
class Cohort:
    """Everything is in input order.

    Attributes
    ----------
    stored_samples, stored_variants
        All that the source holds. Samples have FID, IID, SEX (1 male, 2 female, 0 unknown) and PHENOTYPE.
    sample_filters, variant_filters
        Which of those the run keeps, and how many each filter removed.
    """

    source: Source
    stored_samples: pl.DataFrame
    stored_variants: VariantTable
    sample_filters: FilterCounts
    variant_filters: FilterCounts
    samples: pl.DataFrame
    genome: Genome
    phenotypes: list[Phenotype]
    covariates: Covariates
    labels: pl.Series | None
    #: The reason for each phenotype that was given but cannot be used, and so is not among ``phenotypes``.
    skipped_phenotypes: dict[str, str]
    #: Whether the source holds dosages, or states an imputation r2.
    is_imputed: bool = False

    @property
    def variants(self) -> VariantTable:
        return self.genome.variants

    @property
    def n_samples(self) -> int:
        return self.samples.height

    @property
    def n_variants(self) -> int:
        return len(self.variants)

    @property
    def has_several_phenotypes(self) -> bool:
        """As given, so that a skipped one does not change the form of the others' results."""
        return len(self.phenotypes) + len(self.skipped_phenotypes) > 1

    @property
    def has_covariates(self) -> np.ndarray:
        """Flags the samples that lack none."""
        return np.asarray(~np.isnan(self.covariates.values).any(axis=1))
