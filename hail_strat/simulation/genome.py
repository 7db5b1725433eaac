"""Where the variants lie, what their alleles are, and what kind each is."""

from enum import IntEnum

import numpy as np
import polars as pl

from hail_strat.simulation.options import SimulationOptions
from plink_adapter.errors import InputError
from plink_adapter.frozen import frozen

# The shorter of GRCh37 and GRCh38, so that Hail accepts the positions under either.
CHROMOSOME_MB = np.array(
    [248, 242, 198, 190, 180, 170, 159, 145, 138, 133, 135, 133, 114, 107, 101, 90, 81, 78, 58, 63, 46, 50]
)
# Two transitions to each transversion, as in human data.
ALLELE_PAIRS = pl.Series(["AG", "GA", "CT", "TC"] * 4 + ["AC", "CA", "GT", "TG", "AT", "TA", "CG", "GC"])
INVERSION_CHROMOSOME = 2


class Kind(IntEnum):
    RANDOM = 0
    DIFFERENTIATED = 1
    CAUSAL = 2
    INVERSION = 3
    PRIVATE = 4


@frozen
class SimulatedVariants:
    """The variants.

    Attributes
    ----------
    table : DataFrame
        CHR, SNP, BP, A1, A2 and KIND.
    kind : (n_variants,) array of `Kind`
    carrier : (n_variants,) int array
        For a private variant, which of the outliers has it.
    """

    table: pl.DataFrame
    kind: np.ndarray
    carrier: np.ndarray


def draw_genome(options: SimulationOptions, rng: np.random.Generator) -> SimulatedVariants:
    """Lay the variants out on 22 chromosomes, with the candidates scattered among them."""
    chromosome, position = _draw_map(options, rng)
    kind = np.full(options.n_variants, Kind.RANDOM, np.uint8)
    kind[_inversion_rows(options, chromosome)] = Kind.INVERSION

    n_private = _private_counts(options)
    free = np.flatnonzero(kind == Kind.RANDOM)
    counts = [options.differentiated, options.causal, n_private.sum()]
    chosen = rng.choice(free, sum(counts), replace=False)
    kind[chosen] = np.repeat([Kind.DIFFERENTIATED, Kind.CAUSAL, Kind.PRIVATE], counts)
    carrier = np.zeros(options.n_variants, np.int16)
    carrier[chosen[sum(counts[:2]) :]] = np.repeat(np.arange(n_private.size), n_private)

    pair = rng.integers(len(ALLELE_PAIRS), size=options.n_variants, dtype=np.uint32)
    table = pl.select(
        CHR=pl.Series(chromosome).cast(pl.String),
        SNP="snp" + pl.int_range(1, options.n_variants + 1).cast(pl.String),
        BP=pl.Series(position),
        A1=ALLELE_PAIRS.str.head(1).gather(pair),
        A2=ALLELE_PAIRS.str.tail(1).gather(pair),
        KIND=pl.Series([member.name.lower() for member in Kind]).gather(kind),
    )
    return SimulatedVariants(table, kind, carrier)


def _draw_map(options: SimulationOptions, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    # Chromosomes end between LD blocks, so that there is no LD across chromosomes.
    n_blocks = -(-options.n_variants // options.ld_block)
    ends = np.round(n_blocks * np.cumsum(CHROMOSOME_MB) / CHROMOSOME_MB.sum()).astype(int)
    ends = np.minimum(ends * options.ld_block, options.n_variants)
    counts = np.diff(ends, prepend=0)
    step = np.repeat(np.minimum(options.spacing, CHROMOSOME_MB * 10**6 // np.maximum(counts, 1)), counts)
    rank = np.arange(options.n_variants) - np.repeat(ends - counts, counts)
    position = rank * step + (rng.random(options.n_variants) * step).astype(int) + 1
    return np.repeat(np.arange(1, 23), counts), position


def _inversion_rows(options: SimulationOptions, chromosome: np.ndarray) -> np.ndarray:
    rows = np.flatnonzero(chromosome == INVERSION_CHROMOSOME)
    room = min(rows.size, options.variants)
    if options.inversion > room:
        raise InputError(
            f"--inversion is {options.inversion:,}, but chromosome {INVERSION_CHROMOSOME} has room for "
            f"{room:,} variants. Lower --inversion or raise --variants."
        )
    return rows[(rows.size - options.inversion) // 2 :][: options.inversion]


def _private_counts(options: SimulationOptions) -> np.ndarray:
    """How many private variants put each outlier's axis at 1.5 to 3 times the tenth eigenvalue."""
    if not options.graded_outliers:
        return np.zeros(0, int)
    n_samples, n_variants = options.samples, options.n_variants
    tenth = (1 + np.sqrt(n_samples * options.ld_block / n_variants)) ** 2
    if options.populations > 10:
        tenth += 2 * options.fst * n_samples / options.populations
    # One homozygous carrier has p = 3 / 2N, and so adds 4 / (2 p M) to its entry of the Gram matrix.
    gain = 4 * n_samples / (3 * n_variants)
    weakest = int(np.ceil((1.5 * tenth - 1) / gain))
    step = int(np.ceil(1.5 * tenth / gain / options.outliers))
    counts = weakest + step * np.arange(options.outliers)
    if counts.sum() > (options.variants - options.inversion) / 2:
        raise InputError(
            f"{options.outliers:,} graded outliers need {counts.sum():,} private variants, over half of "
            f"--variants {options.variants:,}. Raise --samples and --variants, or lower --outliers."
        )
    return counts
