"""What the statistics of one phenotype add up to."""

import numpy as np

from hail_strat.data.associations import Inflation, ScanSummary, TestedPhenotype
from hail_strat.data.cohort import Cohort
from hail_strat.data.filter_counts import FilterCounts
from hail_strat.data.settings import AssociationSettings
from hail_strat.data.statistics import Statistics
from hail_strat.kernels.tails import chi_square_of
from hail_strat.methods.association.null_model import NullModel
from hail_strat.methods.association.statistics import Field, Note
from hail_strat.pipeline.design import is_logistic

#: The median of chi-square on one degree of freedom.
NULL_MEDIAN = 0.454936423119572
#: The share of statistics above a median changes by this with its logarithm: the density there, times it.
MEDIAN_SLOPE = 0.2143
#: Lambda's error is measured between this many stretches of the genome.
N_STRETCHES = 64
#: A statistic has that median when this many minor alleles are expected in the cases and in the controls.
MIN_EXPECTED_ALLELES = 10
#: However few the cases, variants with this minor allele frequency count.
ALWAYS_COMMON = 0.2


def summarize(
    cohort: Cohort,
    number: int,
    statistics: Statistics,
    settings: AssociationSettings,
    left_out: dict[str, np.ndarray],
    model: NullModel | None,
) -> TestedPhenotype:
    """``left_out`` flags, by reason, the samples that the test did not take."""
    phenotype, samples = cohort.phenotypes[number], FilterCounts.of(cohort.n_samples)
    samples.keep(~np.isnan(phenotype.values), "no_phenotype")
    samples.keep(cohort.has_covariates, "a_missing_covariate")
    for reason, flags in left_out.items():
        samples.keep(~flags, reason)
    values = phenotype.values[samples.kept]
    n_cases = int(values.sum()) if phenotype.is_binary else None
    rarer_share = (
        0.5 if n_cases is None else max(min(n_cases, len(values) - n_cases), 1) / max(len(values), 1)
    )
    min_count = (
        min(MIN_EXPECTED_ALLELES / rarer_share, ALWAYS_COMMON * 2 * len(values)) if settings.calibrate else 0
    )
    return TestedPhenotype(
        name=phenotype.name,
        is_logistic=is_logistic(phenotype, settings),
        n_samples=len(values),
        n_cases=n_cases,
        samples_not_tested=samples.removed,
        scan=summarize_scan(statistics, number, cohort.genome.autosomal(), round(min_count)),
        has_weights=model is not None and model.has_unequal_variances,
        has_heavy_tails=model is not None and model.has_empirical_tail,
    )


def summarize_scan(
    statistics: Statistics, number: int, autosomal: np.ndarray, min_allele_count: int
) -> ScanSummary:
    """Lambda is of the ``autosomal`` variants with that many minor alleles; of all of them, if none has."""

    def counted(span: slice, chunk: np.ndarray) -> tuple[slice, np.ndarray, np.ndarray]:
        maf = 0.5 - np.abs(chunk[:, Field.A1_FREQUENCY] - 0.5)
        has_alleles = 2 * chunk[:, Field.N] * maf > min_allele_count - 0.5
        return span, np.bincount(chunk[:, Field.NOTE].astype(np.intp), minlength=len(Note)), has_alleles

    notes, is_common = np.zeros(len(Note), np.int64), autosomal.copy()
    for span, counts, has_alleles in statistics.map(number, counted):
        notes += counts
        if min_allele_count:
            is_common[span] &= has_alleles
    if not is_common.any():
        is_common, min_allele_count = autosomal, 0
    bonferroni_p = 0.05 / max(1, int(notes[Note.NONE]))
    critical = chi_square_of(bonferroni_p)

    def hits(_: slice, chunk: np.ndarray) -> np.ndarray:
        fields = Field.RAW_CHI_SQUARE, Field.CHI_SQUARE
        return np.array([np.count_nonzero(chunk[:, field] > critical) for field in fields])

    n_raw_hits, n_adjusted_hits = np.sum([*statistics.map(number, hits)], axis=0)

    def inflation(field: Field, n_hits: int) -> Inflation:
        values = statistics.tested_values(number, field, is_common)
        median = _median(values)
        factor = median / NULL_MEDIAN
        return Inflation(factor, len(values), int(n_hits), factor * _relative_error(values > median))

    return ScanSummary(
        n_tested=int(notes[Note.NONE]),
        not_tested={note.name.lower(): int(notes[note]) for note in Note if note and notes[note]},
        bonferroni_p=bonferroni_p,
        min_allele_count=min_allele_count,
        raw=inflation(Field.RAW_CHI_SQUARE, n_raw_hits),
        adjusted=inflation(Field.CHI_SQUARE, n_adjusted_hits),
    )


def _median(values: np.ndarray) -> float:
    """As ``np.median``, which is several times slower, since it also selects the largest to look for NaN."""
    if not len(values):
        return np.nan
    middle = len(values) // 2
    parted = np.partition(values, middle)
    return float(np.mean([parted[: len(values) - middle].max(), parted[middle]]))


def _relative_error(is_above: np.ndarray) -> float:
    """Of a median, from which statistics exceed it. LD makes stretches differ more than chance would."""
    if len(is_above) < 2:
        return np.nan
    stretches = np.array_split(is_above, min(N_STRETCHES, len(is_above)))
    shares = [np.count_nonzero(stretch) / len(stretch) for stretch in stretches]
    return float(np.sqrt(max(np.var(shares, ddof=1) / len(shares), 0.25 / len(is_above))) / MEDIAN_SLOPE)
