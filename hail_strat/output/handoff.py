"""The covariates and phenotypes of a result, in the forms that other GWAS tools read."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from hail_strat.data.analysis import Analysis
from hail_strat.data.fit import Status
from hail_strat.output import tables
from plink_adapter.covariates import safe_names

MERGED, HEADERLESS = ".covar.merged", ".covar.noheader"


def column_names(analysis: Analysis) -> tuple[list[str], list[str]]:
    """Of the phenotypes, and of the axes and covariates: all distinct, and safe in any tool's flags."""
    axes, cohort = analysis.fit.axis_names, analysis.cohort
    names = safe_names([*axes, *cohort.covariates.names, *(p.name for p in cohort.phenotypes)])
    n_predictors = len(axes) + len(cohort.covariates.names)
    return names[n_predictors:], names[:n_predictors]


def covariate_tables(analysis: Analysis) -> Iterator[tuple[str, pl.DataFrame, dict[str, Any]]]:
    """P.covar, the same without a header, and the same after the phenotypes; each with its style."""
    fit, cohort = analysis.fit, analysis.cohort
    phenotype_names, names = column_names(analysis)
    usable = np.where(fit.roles.having(Status.OUTLIER, Status.LOW_CALL_RATE), np.nan, 1.0)
    # PLINK 2 refuses unit-length axes beside a covariate such as age.
    axes = tables.scores(fit, usable[:, None] * np.sqrt(fit.n_fitted))
    given = zip(names[fit.k :], cohort.covariates.values.T, strict=True)
    predictors = [*axes, *(_as_typed(name, values * usable) for name, values in given)]
    ids, exact = cohort.samples.select("FID", "IID"), [*names[fit.k :], *phenotype_names]
    yield ".covar", ids.hstack(predictors), {"exact": exact}
    yield HEADERLESS, ids.hstack(predictors), {"exact": exact, "header": False}
    if cohort.phenotypes:
        phenotypes = [_as_typed(n, p.values) for n, p in zip(phenotype_names, cohort.phenotypes, strict=True)]
        yield MERGED, ids.hstack([*phenotypes, *predictors]), {"exact": exact}


def _as_typed(name: str, values: np.ndarray) -> pl.Series:
    """Whole numbers without a decimal point: PLINK 1.9 takes 1.0 for a quantity, and only 1 for a case."""
    column = pl.Series(name, values, nan_to_null=True)
    is_whole = ((column == column.round()) & (column.abs() < 2**53)).all()
    return column.cast(pl.Int64) if is_whole else column
