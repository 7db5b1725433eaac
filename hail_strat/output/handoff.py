"""The covariates and phenotypes of a result, in the forms that other GWAS tools read."""

import io

import numpy as np
import polars as pl

from hail_strat.data.analysis import Analysis
from hail_strat.data.fit import Status
from hail_strat.output import tables
from plink_adapter.covariates import safe_names
from plink_adapter.outputs import Outputs
from plink_adapter.writers import write_table

SUFFIXES = _PLAIN, _HEADERLESS, _MERGED = ".covar", ".covar.noheader", ".covar.merged"


def _column_names(analysis: Analysis) -> tuple[list[str], list[str]]:
    """Of the phenotypes, and of the axes and covariates: all distinct, and safe in any tool's flags."""
    axes, cohort = analysis.fit.axis_names, analysis.cohort
    names = safe_names([*axes, *cohort.covariates.names, *(p.name for p in cohort.phenotypes)])
    n_predictors = len(axes) + len(cohort.covariates.names)
    return names[n_predictors:], names[:n_predictors]


def write_covariates(analysis: Analysis, outputs: Outputs) -> None:
    """P.covar, the same without a header, and the same after the phenotypes."""
    fit, cohort = analysis.fit, analysis.cohort
    phenotype_names, names = _column_names(analysis)
    usable = np.where(fit.roles.having(Status.OUTLIER, Status.LOW_CALL_RATE), np.nan, 1.0)
    # PLINK 2 refuses unit-length axes beside a covariate such as age.
    axes = tables.scores(fit, usable[:, None] * np.sqrt(fit.n_fitted))
    given = zip(names[fit.k :], cohort.covariates.values.T, strict=True)
    predictors = [*axes, *(_as_typed(name, values * usable) for name, values in given)]
    ids, exact = tables.sample_ids(analysis), [*names[fit.k :], *phenotype_names]
    write_table(text := io.BytesIO(), ids.hstack(predictors), exact=exact)
    text.seek(0)
    for suffix, start in ((_PLAIN, 0), (_HEADERLESS, len(text.readline()))):
        with outputs.open(suffix) as file:
            file.write(text.getbuffer()[start:])
    if cohort.phenotypes:
        phenotypes = [_as_typed(n, p.values) for n, p in zip(phenotype_names, cohort.phenotypes, strict=True)]
        with outputs.open(_MERGED) as file:
            write_table(file, ids.hstack([*phenotypes, *predictors]), exact=exact)


def _as_typed(name: str, values: np.ndarray) -> pl.Series:
    """Whole numbers without a decimal point: PLINK 1.9 takes 1.0 for a quantity, and only 1 for a case."""
    column = pl.Series(name, values, nan_to_null=True)
    is_whole = ((column == column.round()) & (column.abs() < 2**53)).all()
    return column.cast(pl.Int64) if is_whole else column
