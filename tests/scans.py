"""Runs the association scan on arrays."""

from dataclasses import dataclass

import numpy as np
import pytest
from scipy import stats

from cohorts import ENGINE, as_genotypes
from hail_strat.genotypes.source import Genotypes
from hail_strat.methods.association.null_fit import fit_null_model
from hail_strat.methods.association.scan import RESULT_BYTES, block_test

#: Through the packed kernels, and through the path for imputed dosages.
each_kind = pytest.mark.parametrize("kind", ["calls", "dosages"])


@dataclass(frozen=True)
class DosageReader:
    dosages: np.ndarray
    n_variants: int
    n_samples: int
    has_dosages = True

    def read_dosages(self, rows):
        return self.dosages[rows].astype(np.float32)


def genotypes_of(dosages, kind):
    if kind == "calls":
        return as_genotypes(dosages)
    return Genotypes.of([DosageReader(dosages, *dosages.shape)], ENGINE)


def scan(genotypes, models):
    """Each block's (n_variants, n_models, fields)."""
    task, spans = block_test(genotypes, models)
    return list(genotypes.stream(task, spans, RESULT_BYTES * len(models)))


def scanned(dosages, models, kind="calls"):
    """(n_variants, n_models, fields)."""
    return np.concatenate(scan(genotypes_of(dosages, kind), models)).astype(float)


def null_model(phenotype, predictors, *, logistic=False, calibrate=True):
    return fit_null_model(np.asarray(phenotype, float), predictors, is_logistic=logistic, calibrate=calibrate)


def statistics_of(dosages, phenotypes, predictors, kind="calls", **options):
    return scanned(dosages, [null_model(y, predictors, **options) for y in phenotypes], kind)


def inflation(chi_square):
    return np.nanmedian(chi_square) / stats.chi2.median(1)
