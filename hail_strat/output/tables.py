"""The tables of an analysis, which files, DataFrames and Hail Tables are all made from."""

from collections.abc import Callable, Iterator

import numpy as np
import polars as pl

from hail_strat.data.analysis import Analysis
from hail_strat.data.fit import Fit
from hail_strat.data.model import Model
from hail_strat.kernels.tails import log_p_of
from hail_strat.methods.association.statistics import Field, Note
from hail_strat.methods.eigen import column_lengths

ASSOCIATION_COLUMNS = (
    *("CHR", "SNP", "BP", "A1", "A2", "TEST", "NMISS", "A1_FREQ", "BETA", "SE"),
    *("CHISQ", "P", "P_GC", "CHISQ_RAW", "P_RAW", "P_RAW_GC", "NOTE"),
)
#: Makes a column of P-values from its name and their natural logarithms.
PColumn = Callable[[str, np.ndarray], pl.Series]


def as_floats(name: str, log_p: np.ndarray) -> pl.Series:
    return pl.Series(name, np.exp(log_p))


def statuses(analysis: Analysis) -> pl.DataFrame:
    return analysis.cohort.samples.select("FID", "IID", *analysis.fit.roles.columns())


def scores(fit: Fit, scale: np.ndarray | float = 1.0) -> list[pl.Series]:
    return [
        pl.Series(name, column) for name, column in zip(fit.axis_names, (fit.scores * scale).T, strict=True)
    ]


def axes(fit: Fit, p_column: PColumn = as_floats) -> pl.DataFrame:
    """The columns of P.axes."""
    columns = {"EIGENVALUE": fit.eigenvalues, "VARIANCE_SHARE": fit.variance_shares, "TW": fit.tracy_widom}
    return pl.DataFrame({"AXIS": fit.axis_names, **columns}).with_columns(
        p_column("P", fit.tracy_widom_log_p)
    )


def loadings(model: Model) -> pl.DataFrame:
    """The columns of P.loadings."""
    unit = model.loadings / column_lengths(model.loadings).astype(np.float32)
    by_axis = {f"{model.axis_prefix}{axis}": column for axis, column in enumerate(unit.T, 1)}
    return model.variants.with_columns(A1_FREQ=model.mean / 2, **by_axis)


def association_chunks(
    analysis: Analysis, phenotype: int, p_column: PColumn = as_floats
) -> Iterator[pl.DataFrame]:
    """The columns of P.assoc, for consecutive variants."""
    for span, variants in analysis.cohort.variants.chunks():
        columns = association_columns(analysis, phenotype, span, p_column)
        yield variants.hstack(columns).with_columns(TEST=pl.lit("ADD")).select(ASSOCIATION_COLUMNS)


def association_columns(
    analysis: Analysis, phenotype: int, span: slice, p_column: PColumn = as_floats
) -> list[pl.Series]:
    """Those that hold the statistics of these variants."""
    assert analysis.associations is not None
    scan = analysis.associations.phenotypes[phenotype].scan
    values = np.ascontiguousarray(analysis.associations.statistics.read(phenotype, span).T)
    notes = pl.Series("NOTE", [".", *(note.name.lower() for note in Note if note)])
    columns = [
        pl.Series("NMISS", values[Field.N].astype(np.int32)),
        pl.Series("A1_FREQ", values[Field.A1_FREQUENCY]),
        pl.Series("BETA", values[Field.BETA]),
        pl.Series("SE", values[Field.STANDARD_ERROR]),
        notes.gather(values[Field.NOTE].astype(np.uint32)),
    ]
    for suffix, field, inflation in (
        ("", Field.CHI_SQUARE, scan.adjusted),
        ("_RAW", Field.RAW_CHI_SQUARE, scan.raw),
    ):
        chi_square = values[field].astype(np.float64)
        log_p = log_p_of(chi_square)
        controlled = log_p_of(chi_square / inflation.factor) if inflation.factor > 1 else log_p
        columns += [
            pl.Series(f"CHISQ{suffix}", values[field]),
            p_column(f"P{suffix}", log_p),
            p_column(f"P{suffix}_GC", controlled),
        ]
    return columns
