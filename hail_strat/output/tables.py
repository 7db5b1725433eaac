"""The tables of an analysis, which files, DataFrames and Hail Tables are all made from."""

from collections.abc import Callable, Collection, Iterator

import numpy as np
import polars as pl

from hail_strat.data.analysis import Analysis
from hail_strat.data.cohort import Cohort
from hail_strat.data.fit import Fit
from hail_strat.data.model import Model
from hail_strat.kernels.tails import log_p_of
from hail_strat.methods.association.statistics import Field, Note
from hail_strat.methods.eigen import column_lengths
from hail_strat.output.haploid import reported_count, reported_r2
from plink_adapter.chromosomes import Chromosome
from plink_adapter.variant_table import INFO

#: Those that every P.assoc starts with.
ASSOCIATION_COLUMNS = (
    *("CHR", "SNP", "BP", "A1", "A2", "TEST", "NMISS", "A1_FREQ", "BETA", "SE"),
    *("CHISQ", "P", "P_GC", "CHISQ_RAW", "P_RAW", "P_RAW_GC", "NOTE"),
)
#: Makes a column of P-values from its name and their natural logarithms.
PColumn = Callable[[str, np.ndarray], pl.Series]


def as_floats(name: str, log_p: np.ndarray) -> pl.Series:
    return pl.Series(name, np.exp(log_p))


def sample_ids(analysis: Analysis) -> pl.DataFrame:
    return analysis.cohort.samples[["FID", "IID"]]


def statuses(analysis: Analysis) -> pl.DataFrame:
    """The columns of P.samples."""
    return sample_ids(analysis).hstack(analysis.fit.roles.columns())


def related_pairs(analysis: Analysis) -> pl.DataFrame:
    """The columns of P.kin0."""
    found, ids = analysis.fit.relatives, sample_ids(analysis)
    assert found is not None
    first = ids[found.pairs[:, 0]].rename({"FID": "#FID1", "IID": "IID1"})
    second = ids[found.pairs[:, 1]].rename({"FID": "FID2", "IID": "IID2"})
    return first.hstack(second).with_columns(NSNP=found.n_variants, IBS0=found.ibs0, KINSHIP=found.kinship)


def scores(fit: Fit, scale: np.ndarray | float = 1.0) -> list[pl.Series]:
    return [
        pl.Series(name, column) for name, column in zip(fit.axis_names, (fit.scores * scale).T, strict=True)
    ]


def ancestry(analysis: Analysis) -> pl.DataFrame:
    """The columns of P.ancestry."""
    ids = sample_ids(analysis)
    return ids.hstack(proportions(analysis.fit, ids.columns))


def proportions(fit: Fit, keys: Collection[str]) -> list[pl.Series]:
    """A column for each group. One that has the name of one of the ``keys`` gets the suffix ``_group``."""
    assert fit.ancestry is not None
    columns = []
    for column in fit.ancestry:
        name = column.name
        while name in keys or (name != column.name and name in fit.ancestry):
            name += "_group"
        columns.append(column.cast(pl.Float64).alias(name))
    return columns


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
        yield _association_rows(variants, association_columns(analysis, phenotype, span, p_column))


def leads(analysis: Analysis, phenotype: int, p_column: PColumn = as_floats) -> pl.DataFrame:
    """The columns of P.leads."""
    assert analysis.associations is not None
    found = analysis.associations.phenotypes[phenotype].leads
    columns = association_columns(analysis, phenotype, found.rows, p_column)
    of_loci = {"LOCUS_START": found.starts, "LOCUS_END": found.ends, "N_HITS": found.n_hits}
    columns += [pl.Series(name, values) for name, values in of_loci.items()]
    return _association_rows(analysis.cohort.variants.take(found.rows), columns)


def _association_rows(variants: pl.DataFrame, columns: list[pl.Series]) -> pl.DataFrame:
    test = pl.Series("TEST", ["ADD"]).new_from_index(0, variants.height)
    by_name = {column.name: column for column in (*variants, test, *columns)}
    return pl.DataFrame([*map(by_name.pop, ASSOCIATION_COLUMNS), *by_name.values()])


def association_columns(
    analysis: Analysis, phenotype: int, rows: slice | np.ndarray, p_column: PColumn = as_floats
) -> list[pl.Series]:
    """Those that hold the statistics of these variants."""
    assert analysis.associations is not None
    tested, statistics = analysis.associations.phenotypes[phenotype], analysis.associations.statistics
    by_row = statistics.read(phenotype, rows) if isinstance(rows, slice) else statistics.take(phenotype, rows)
    scan, values = tested.scan, np.ascontiguousarray(by_row.T)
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
        p = controlled = p_column(f"P{suffix}", log_p_of(chi_square))
        if inflation.factor > 1:
            controlled = p_column(p.name, log_p_of(chi_square / inflation.factor))
        columns += [pl.Series(f"CHISQ{suffix}", values[field]), p, controlled.alias(f"P{suffix}_GC")]
    return [*columns, *_counts(analysis.cohort, rows, values, tested.n_cases is not None)]


def _counts(cohort: Cohort, rows: slice | np.ndarray, values: np.ndarray, has_cases: bool) -> list[pl.Series]:
    """MAC; INFO for imputed data; N_CASES and N_CONTROLS for a case/control phenotype."""
    variants = cohort.variants
    kinds = cohort.genome.contig_kinds[variants.chromosome_index[rows]]
    is_haploid = (kinds == Chromosome.Y) | (kinds == Chromosome.MT)
    columns = [pl.Series("MAC", reported_count(values[Field.MINOR_ALLELE_COUNT], is_haploid))]
    if cohort.is_imputed:
        info = pl.Series(INFO, reported_r2(values[Field.DOSAGE_R2], is_haploid))
        numbers = np.arange(rows.start, rows.stop) if isinstance(rows, slice) else rows
        columns.append(variants.take(numbers, [INFO])[INFO].fill_null(info) if variants.has_info else info)
    if has_cases:
        n_cases = np.rint(np.nan_to_num(values[Field.PHENOTYPE_SUM])).astype(np.int32)
        n_controls = values[Field.N].astype(np.int32) - n_cases
        columns += [pl.Series("N_CASES", n_cases), pl.Series("N_CONTROLS", n_controls)]
    return columns
