"""What a sample's GT, DS, GP and HDS mean for one ALT allele. VCF and BCF share these rules."""

from collections.abc import Callable
from typing import Any

from hail_strat.kernels.loops.simd import loop
from hail_strat.kernels.loops.vcf_codes import BAD_DOSAGE, DS, GP, HDS, NO_CALL
from plink_adapter.packing import NO_DOSAGE, STEPS

Array = Any

#: Imputation programs round, and so overshoot a little.
_SLACK = 0.01
UNSTATED, INVALID = -1.0, -2.0


def for_each_variant(read_samples: Callable[..., tuple[int, int]]) -> Callable[..., None]:
    """A format's loop over variants, from its loop over one record's samples, which gives a fault or 0."""

    def genotypes(
        content: Array,
        records: Array,
        rows: Array,
        values: Array,
        cells: Array,
        counts: Array,
        steps: Array,
        fault: Array,
    ) -> None:
        """For each of ``rows`` (record, ALT allele), ``counts`` or ``steps``: the other has no columns.

        ``values`` is scratch for a sample's numbers, and ``cells`` for the places of a line's samples, then
        their first bytes.
        """
        for row in range(len(rows)):
            record, allele = records[rows[row, 0]], rows[row, 1]
            problem, sample = read_samples(content, record, allele, values, cells, counts[row], steps[row])
            if problem:
                fault[0], fault[1], fault[2] = problem, rows[row, 0], sample
                return

    return genotypes


@loop
def count_of(first: int, second: int, allele: int) -> int:
    """Copies of ``allele``. A haploid call gives its allele twice; a missing allele is negative."""
    return NO_CALL if first < 0 or second < 0 else (first == allele) + (second == allele)


@loop
def dosage_column(record: Array) -> int:
    """The first of DS, GP and HDS that the record has."""
    return DS if record[DS] >= 0 else GP if record[GP] >= 0 else HDS


@loop
def dosage_of(column: int, values: Array, n_values: int, n_alt: int, allele: int, ploidy: int) -> float:
    """From the ``values`` of the field in that ``column``."""
    if n_values <= 0:
        return INVALID if n_values else UNSTATED
    if column == DS:
        return _from_dosages(values, n_values, n_alt, allele, ploidy)
    if column == GP:
        return _from_probabilities(values, n_values, n_alt, allele)
    return _from_haplotypes(values, n_values, n_alt)


@loop
def _from_haplotypes(values: Array, n_values: int, n_alt: int) -> float:
    """HDS has the dosage of the one ALT allele on each haplotype."""
    first, last = values[0], values[n_values - 1]
    if n_alt > 1 or n_values > 2 or not (-_SLACK <= first <= 1 + _SLACK and -_SLACK <= last <= 1 + _SLACK):
        return INVALID
    return min(max(first + last, 0.0), 2.0)


@loop
def _from_dosages(values: Array, n_values: int, n_alt: int, allele: int, ploidy: int) -> float:
    """DS has a value for each ALT allele, from 0 to the ploidy."""
    if n_values != max(n_alt, 1) or not -_SLACK <= values[allele - 1] <= ploidy + _SLACK:
        return INVALID
    return min(max(values[allele - 1] * (3 - ploidy), 0.0), 2.0)


@loop
def _from_probabilities(values: Array, n_values: int, n_alt: int, allele: int) -> float:
    """GP has a value for each genotype: 0/0, 0/1, 1/1, 0/2...; or for each allele, if haploid."""
    n_alleles = max(n_alt, 1) + 1
    is_haploid = n_values == n_alleles
    if not is_haploid and 2 * n_values != n_alleles * (n_alleles + 1):
        return INVALID
    total, copies, first, second = 0.0, 0.0, 0, 0
    for place in range(n_values):
        if not 0 <= values[place] <= 1 + _SLACK:
            return INVALID
        total += values[place]
        copies += values[place] * count_of(first, second, allele)
        first += 1
        if first > second:
            second += 1
            first = second if is_haploid else 0
    # Zeros throughout are IMPUTE's missing genotype; the quotient is NaN.
    return copies / total


@loop
def store_dosage(steps: Array, sample: int, dosage: float, count: int) -> int:
    """The call stands in for a dosage that is not stated. Gives a fault, or 0."""
    if dosage == UNSTATED and count != NO_CALL:
        dosage = count
    steps[sample] = int(dosage * STEPS + 0.5) if dosage >= 0 else NO_DOSAGE
    return BAD_DOSAGE if dosage == INVALID else 0
