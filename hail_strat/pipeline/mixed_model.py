"""When the test needs the mixed model, on whom, and with which kinship."""

import contextlib
from collections.abc import Iterator

import numpy as np

from hail_strat.data.cohort import Cohort
from hail_strat.data.fit import Fit, Status
from hail_strat.genotypes.source import Genotypes
from hail_strat.methods.association.mixed import Kinship
from hail_strat.pipeline.kinship_variants import KinshipGenotypes
from hail_strat.pipeline.strata import Stratum
from hail_strat.pipeline.study import Study
from plink_adapter.chromosomes import Chromosome
from plink_adapter.frozen import frozen

#: To set aside up to this share of the samples costs less power than is worth a slower test.
TRACE_OF_RELATIVES = 0.01
#: More contigs than the first are left out in as many groups as the second.
MAX_SEGMENTS, GROUPS_OF_CONTIGS = 40, 22
#: Without a chromosome that holds more of the variants than this, the rest says too little about kinship.
MAX_LEFT_OUT_SHARE = 0.75
#: The driver makes a pass over this many bytes of calls in less time than a Spark job takes to start.
MAX_DRIVER_BYTES = 128 << 20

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


@frozen
class Segments:
    """The parts of the genome that the kinship leaves out in turn. They do not depend on what is tested."""

    genotypes: Genotypes
    #: For each variant of ``genotypes``, and for each of the cohort's chromosome names.
    of_variant: np.ndarray
    of_name: np.ndarray

    @classmethod
    def of(cls, study: Study, variants: KinshipGenotypes) -> "Segments":
        genotypes = study.here_if_small(variants.genotypes, MAX_DRIVER_BYTES)
        names = variants.contigs.unique().sort()
        contig = names.search_sorted(variants.contigs).to_numpy()
        sizes, segments = np.bincount(contig), np.arange(len(names))
        if len(names) > MAX_SEGMENTS:
            starts = np.cumsum(sizes) - sizes
            segments = np.unique(starts * GROUPS_OF_CONTIGS // len(contig), return_inverse=True)[1]
        if np.bincount(segments, sizes).max() > MAX_LEFT_OUT_SHARE * len(contig):
            segments[:] = 0
        # A contig without such variants is in no kinship, so any segment will do for it.
        tested = names.search_sorted(study.cohort.genome.contig_names).to_numpy().clip(max=len(names) - 1)
        return cls(genotypes, segments[contig], segments[tested])

    @property
    def count(self) -> int:
        return int(self.of_variant.max()) + 1

    @contextlib.contextmanager
    def kinship(self, study: Study, fit: Fit, stratum: Stratum) -> Iterator[Kinship]:
        """Over the stratum's samples that have any phenotype."""
        has_phenotype = np.any([~np.isnan(phenotype.values) for phenotype in study.cohort.phenotypes], axis=0)
        with self.genotypes.cached() as genotypes:
            samples = stratum.samples & has_phenotype
            yield Kinship.of(genotypes, self.of_variant, samples, fit.relatives, study.threads)

    def split(self, cohort: Cohort, variants: np.ndarray) -> Iterator[tuple[np.ndarray, int | None]]:
        """The flagged ``variants`` by segment. Those that are not autosomal keep the whole kinship."""
        is_autosome = cohort.genome.contig_kinds == Chromosome.AUTOSOME
        for segment in range(self.count):
            flags = (is_autosome & (self.of_name == segment))[cohort.variants.chromosome_index]
            yield variants & flags, segment if self.count > 1 else None
        yield variants & ~is_autosome[cohort.variants.chromosome_index], None
