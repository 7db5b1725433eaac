"""Axis-adjusted genotypes and phenotypes, for users' own tests."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from hail_strat.data.analysis import Analysis
from hail_strat.genotypes.source import Genotypes, rows_of
from hail_strat.methods.association.design import Design
from hail_strat.methods.association.null_fit import fit_null_model
from hail_strat.methods.association.null_model import NullModel
from hail_strat.methods.association.variants import basis_coefficients
from hail_strat.pipeline.opening import reopened
from hail_strat.pipeline.strata import strata
from hail_strat.support.option_rules import did_you_mean
from plink_adapter.errors import InputError
from plink_adapter.frozen import frozen

BLOCK_ENTRIES = 8 << 20


@frozen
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


@frozen
class Adjustment:
    """The adjusted dosage of these ``variants`` is ``dosage - basis[sample] @ coefficients[variant]``."""

    variants: np.ndarray
    model: NullModel
    phenotype: np.ndarray

    @property
    def basis(self) -> np.ndarray:
        """(n_samples, p), NaN for a sample that is not tested."""
        return np.where(self.model.included[:, None], self.model.basis_rows(), np.nan)

    def coefficients(self, genotypes: Genotypes) -> np.ndarray:
        """(n_variants, p) for some of the variants, each over the samples with a call."""
        design = Design.of([self.model], for_dosages=genotypes.has_dosages)
        if genotypes.has_dosages:
            return genotypes.map_dosages(lambda block: basis_coefficients(block.dosages, design))
        return genotypes.map(lambda block: basis_coefficients(block.calls, design))


def adjustments(analysis: Analysis, name: str | None) -> Iterator[Adjustment]:
    """By least squares, over the samples that a test of independent samples takes."""
    cohort, fit = analysis.cohort, analysis.fit
    names = [phenotype.name for phenotype in cohort.phenotypes]
    if name not in names and (name is not None or len(names) > 1):
        raise InputError(f"Give phenotype= one of {names}.{did_you_mean(name or '', names)}")
    values = cohort.phenotypes[names.index(name or names[0])].values if names else np.zeros(cohort.n_samples)
    for stratum in strata(cohort, fit, fit.left_out(analysis.settings.association.keep_related)):
        variants, included = rows_of(stratum.variants(cohort)), stratum.samples & ~np.isnan(values)
        if len(variants) and included.any():
            tested = np.where(included, values, np.nan)
            model = fit_null_model(tested, stratum.predictors, is_logistic=False, calibrate=False)
            yield Adjustment(variants, model, np.where(included & bool(names), model.residuals, np.nan))


def residual_blocks(analysis: Analysis, name: str | None) -> Iterator[ResidualBlock]:
    cohort, step = analysis.cohort, max(1, BLOCK_ENTRIES // analysis.cohort.n_samples)
    here = replace(analysis.settings.resources, spark=None, engine="threads")
    for adjustment in adjustments(analysis, name):
        basis = adjustment.basis
        for start in range(0, len(adjustment.variants), step):
            variants = adjustment.variants[start : start + step]
            # For each block anew, so that BLAS has its threads back while the caller works.
            with reopened(cohort, here) as stored:
                genotypes = stored.select(variants=variants)
                adjusted = (
                    genotypes.map_dosages(lambda block: block.dosages)
                    - adjustment.coefficients(genotypes) @ basis.T
                )
            yield ResidualBlock(variants, adjusted, adjustment.phenotype)
