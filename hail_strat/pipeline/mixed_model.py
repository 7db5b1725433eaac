"""When the test needs the mixed model, on whom, and with which kinship."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from hail_strat.data.cohort import Cohort
from hail_strat.data.fit import Fit, Status
from hail_strat.methods.association.mixed import Kinship
from hail_strat.pipeline.screening import Screening
from hail_strat.pipeline.study import Study
from plink_adapter.chromosomes import Chromosome

#: To set aside up to this share of the samples costs less power than is worth a slower test.
TRACE_OF_RELATIVES = 0.01
#: Kinship is of all the common variants up to this many, and beyond it of the pruned ones.
MAX_UNPRUNED_VARIANTS = 100_000
#: More contigs than the first are left out in as many groups as the second.
MAX_SEGMENTS, GROUPS_OF_CONTIGS = 40, 22
#: Without a chromosome that holds more of the variants than this, the rest says too little about kinship.
MAX_LEFT_OUT_SHARE = 0.75

BY_FLAG = "--mixed is given"
BY_STRUCTURE = "the phenotype follows relatedness or structure that the axes and covariates leave"


def why_relatives_need_it(cohort: Cohort, fit: Fit) -> str | None:
    """A reason that holds for every phenotype."""
    if fit.is_family_cohort:
        return "most samples have close relatives"
    n_relatives = np.count_nonzero(fit.roles.having(Status.RELATED) & ~fit.roles.duplicates)
    if n_relatives > TRACE_OF_RELATIVES * cohort.n_samples:
        return f"the plain test would set aside {n_relatives:,} relatives"
    return None


@dataclass(frozen=True)
class Segments:
    """The ``variants`` that give the kinship, and the parts of the genome that it leaves out in turn."""

    variants: np.ndarray
    #: For each of the cohort's chromosome names.
    of_name: np.ndarray

    @classmethod
    def of(cls, cohort: Cohort, variants: np.ndarray) -> "Segments":
        genome = cohort.genome
        # Unplaced variants have the contig -1.
        sizes = np.bincount(genome.contig_of(variants) + 1, minlength=genome.contig_numbers.max() + 2)
        segments: np.ndarray = np.cumsum(sizes > 0) - (sizes > 0)
        if np.count_nonzero(sizes) > MAX_SEGMENTS:
            segments = (np.cumsum(sizes) - sizes) * GROUPS_OF_CONTIGS // len(variants)
        used = np.unique(segments[sizes > 0])
        # A contig without such variants is in no kinship, so any segment will do for it.
        segments = np.searchsorted(used, segments).clip(max=len(used) - 1)
        if np.bincount(segments, sizes).max() > MAX_LEFT_OUT_SHARE * len(variants):
            segments[:] = 0
        return cls(variants, segments[genome.contig_numbers + 1])

    @classmethod
    def for_test(cls, cohort: Cohort, screening: Screening) -> "Segments":
        """Pruned variants tag less of each effect, which costs power, so they are the second choice."""
        is_few = len(screening.common) <= MAX_UNPRUNED_VARIANTS
        return cls.of(cohort, screening.common if is_few else screening.variants)

    @property
    def count(self) -> int:
        return int(self.of_name.max()) + 1

    @contextlib.contextmanager
    def kinship(self, study: Study, samples: np.ndarray, fit: Fit) -> Iterator[Kinship]:
        segment = self.of_name[study.cohort.variants.chromosome_index[self.variants]]
        with study.genotypes.select(variants=self.variants).cached() as genotypes:
            yield Kinship.of(genotypes, segment, samples, fit.relatives)

    def split(self, cohort: Cohort, variants: np.ndarray) -> Iterator[tuple[np.ndarray, int | None]]:
        """The flagged ``variants`` by segment. Those that are not autosomal keep the whole kinship."""
        is_autosome = cohort.genome.contig_kinds == Chromosome.AUTOSOME
        for segment in range(self.count):
            flags = (is_autosome & (self.of_name == segment))[cohort.variants.chromosome_index]
            yield variants & flags, segment if self.count > 1 else None
        yield variants & ~is_autosome[cohort.variants.chromosome_index], None
