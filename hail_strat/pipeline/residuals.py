"""Axis-adjusted genotypes and phenotypes, for users' own tests."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from hail_strat.data.cohort import Cohort
from hail_strat.data.fit import Fit
from hail_strat.data.options import Options
from hail_strat.genotypes.source import Genotypes
from hail_strat.genotypes.threads import ThreadEngine
from hail_strat.methods.association.design import Design
from hail_strat.methods.association.null_model import NullModel, fit_null_model
from hail_strat.methods.association.variants import basis_coefficients
from hail_strat.pipeline.association import Stratum, strata
from hail_strat.pipeline.opening import thread_count
from hail_strat.support.option_rules import did_you_mean
from plink_adapter.errors import InputError

BLOCK_ENTRIES = 8 << 20


@dataclass(frozen=True)
class ResidualBlock:
    """NaN marks what the test leaves out.

    Attributes
    ----------
    variants : (n,) array
        Rows of ``result.assoc``. X and Y, which have rules of their own, come after the other chromosomes.
    genotypes : (n, n_samples) array
    phenotype : (n_samples,) array
        Adjusted over all the tested samples; all NaN without a phenotype.
    """

    variants: np.ndarray
    genotypes: np.ndarray
    phenotype: np.ndarray


@dataclass(frozen=True)
class Adjustment:
    """The adjusted dosage of a stratum's variant is ``dosage - basis[sample] @ coefficients[variant]``."""

    stratum: Stratum
    model: NullModel
    phenotype: np.ndarray

    @property
    def basis(self) -> np.ndarray:
        """(n_samples, p), NaN for a sample that is not tested."""
        return np.where(self.model.included[:, None], self.model.basis_rows(), np.nan)

    def coefficients(self, genotypes: Genotypes) -> np.ndarray:
        """(n_variants, p) for genotypes of the stratum, each over the samples with a call."""
        design = Design.of([self.model], for_dosages=genotypes.has_dosages)
        if genotypes.has_dosages:
            return genotypes.map_dosages(lambda block: basis_coefficients(block.dosages, design))
        return genotypes.map(lambda block: basis_coefficients(block.calls, design))


def adjustments(cohort: Cohort, fit: Fit, options: Options, name: str | None) -> Iterator[Adjustment]:
    names = [phenotype.name for phenotype in cohort.phenotypes]
    if name not in names and (name is not None or len(names) > 1):
        raise InputError(f"Give phenotype= one of {names}.{did_you_mean(name or '', names)}")
    values = cohort.phenotypes[names.index(name or names[0])].values if names else np.zeros(cohort.n_samples)
    for stratum in strata(cohort, fit, options):
        if (included := stratum.samples & ~np.isnan(values)).any():
            model = fit_null_model(
                np.where(included, values, np.nan), stratum.predictors, is_logistic=False, calibrate=False
            )
            yield Adjustment(
                stratum,
                model,
                np.where(included & bool(names), model.residuals, np.nan),
            )


def residual_blocks(cohort: Cohort, fit: Fit, options: Options, name: str | None) -> Iterator[ResidualBlock]:
    # The run's own engine may have been shut down since.
    stored = replace(cohort.stored, engine=ThreadEngine(thread_count(options)))
    step = max(1, BLOCK_ENTRIES // cohort.n_samples)
    for adjustment in adjustments(cohort, fit, options, name):
        stratum, basis = adjustment.stratum, adjustment.basis
        for start in range(0, len(stratum.variants), step):
            variants = stratum.variants[start : start + step]
            genotypes = stored.select(variants=variants)
            dosages = genotypes.map_dosages(lambda block: block.dosages)
            yield ResidualBlock(
                variants, dosages - adjustment.coefficients(genotypes) @ basis.T, adjustment.phenotype
            )
