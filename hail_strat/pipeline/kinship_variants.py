"""The genotypes that give the mixed model its kinship: those of the fit, whatever variants are tested."""

import zlib

import numpy as np
import polars as pl

from hail_strat.data.fit import KinshipVariants
from hail_strat.genotypes.source import Genotypes
from hail_strat.inputs.hail_objects import origin_of
from hail_strat.pipeline.screening import Screening
from hail_strat.pipeline.study import Study
from plink_adapter import storage
from plink_adapter.frozen import frozen

#: Pruned variants tag less of each effect, which costs power, so they serve only beyond this many.
MAX_UNPRUNED_VARIANTS = 100_000
#: The calls of this many variants, spread over the genome, show whether a fileset is still the same.
CHECKED_VARIANTS = 256


@frozen
class KinshipGenotypes:
    """Of the cohort's samples. ``contigs`` names each variant's chromosome."""

    genotypes: Genotypes
    contigs: pl.Series
    is_pruned: np.ndarray

    def pruned(self) -> "KinshipGenotypes":
        flags = self.is_pruned
        return KinshipGenotypes(
            self.genotypes.select(variants=flags), self.contigs.filter(flags), flags[flags]
        )


def choose_kinship_variants(study: Study, screening: Screening) -> KinshipVariants:
    rows = screening.common if len(screening.common) <= MAX_UNPRUNED_VARIANTS else screening.variants
    # Each part's first file holds its genotypes.
    files = [storage.absolute(next(iter(part.values()))) for part in study.cohort.source.files]
    checksum = checksum_of(study.genotypes.select(variants=rows))
    return KinshipVariants(
        rows,
        np.isin(rows, screening.variants),
        checksum,
        files,
        study.cohort.source.reading,
        origin_of(study.cohort.source),
    )


def own_genotypes(study: Study, variants: KinshipVariants) -> KinshipGenotypes:
    genome = study.cohort.genome
    contigs = genome.contig_names.gather(genome.variants.chromosome_index[variants.rows])
    return KinshipGenotypes(study.genotypes.select(variants=variants.rows), contigs, variants.is_pruned)


def checksum_of(genotypes: Genotypes, is_swapped: np.ndarray | None = None) -> int:
    """Of the calls as they would be with A1 and A2 exchanged at the flagged variants."""
    spread = np.unique(np.linspace(0, genotypes.n_variants - 1, CHECKED_VARIANTS).astype(np.int64))
    packed = genotypes.select(variants=spread).collect().packed
    if is_swapped is not None:
        # A homozygote's two bits are alike, and the other homozygote's are their opposite.
        homozygous = ~(packed ^ packed >> 1) & 0x55
        packed = np.where(is_swapped[spread, None], packed ^ 3 * homozygous, packed)
    # The last byte of a row may be part padding.
    return zlib.crc32(packed[:, : genotypes.n_samples // 4].tobytes())
