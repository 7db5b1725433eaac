"""Draws the genotypes, a cache-sized block of variants at a time.

A haplotype carries allele A1 where a 16-bit random number falls below the sample's frequency on the
same scale. That is several times faster than a binomial draw, and LD is then just shared numbers.
"""

from collections.abc import Iterator

import numpy as np

from hail_strat.simulation.cohort import SimulatedSamples, inherit
from hail_strat.simulation.frequencies import draw_frequencies
from hail_strat.simulation.genome import Kind, SimulatedVariants
from hail_strat.simulation.options import SimulationOptions

MISSING = -1
GENOTYPES_PER_BLOCK = 2**17
SCALE = 2**16 - 1
# Range of the chance that a variant follows its LD block, or the inversion. Two variants correlate by
# the product of theirs, so much of the inversion survives pruning at r2 = 0.2, as real ones do.
LD_FIDELITY = (0.6, 1.0)
INVERSION_FIDELITY = (0.4, 0.8)


def draw_dosages(
    options: SimulationOptions, cohort: SimulatedSamples, genome: SimulatedVariants, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Yield (n_variants, n_samples) int8 blocks that count allele A1, with `MISSING` for no call."""
    n_rows = options.ld_block * max(GENOTYPES_PER_BLOCK // (options.samples * options.ld_block), 1)
    for start in range(0, options.n_variants, n_rows):
        kind = genome.kind[start : start + n_rows]
        numbers, thresholds = (
            _linked_numbers(options, kind.size, rng),
            _thresholds(options, cohort, kind, rng),
        )
        _favour_causal_alleles(numbers, thresholds, np.flatnonzero(kind == Kind.CAUSAL), options, cohort)
        haplotypes = numbers < thresholds
        if cohort.inverted is not None:
            _plant_inversion(haplotypes, cohort.inverted, kind, rng)
        if options.calls == "inbred":
            haplotypes[1] = haplotypes[0]
        if options.families:
            inherit(haplotypes, cohort.families, _segregate(options, cohort, kind, rng))
        dosages = _call(haplotypes, options.calls, rng)
        if options.graded_outliers:
            private = np.flatnonzero(kind == Kind.PRIVATE)
            dosages[private] = 0
            dosages[private, cohort.outliers[genome.carrier[start + private]]] = 2
        if options.missing_rate:
            # A Poisson number of hits, repeats and all, loses each call independently at the exact rate.
            n_hits = rng.poisson(-np.log1p(-options.missing_rate) * dosages.size)
            dosages.reshape(-1)[rng.integers(dosages.size, size=n_hits)] = MISSING
        yield dosages


def _numbers(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Uniform 16-bit numbers, straight from the generator's 64-bit words."""
    size = int(np.prod(shape))
    return rng.bit_generator.random_raw(-(-size // 4)).view(np.uint16)[:size].reshape(shape)


def _follows(shape: tuple[int, ...], fidelity: tuple[float, float], rng: np.random.Generator) -> np.ndarray:
    """For (2, ..., n_samples) haplotypes, whether each follows its anchor; the chance differs by variant."""
    chance = rng.uniform(*fidelity, (*shape[1:-1], 1))
    return _numbers(shape, rng) < (chance * SCALE).astype(np.uint16)


def _linked_numbers(options: SimulationOptions, n_rows: int, rng: np.random.Generator) -> np.ndarray:
    if options.ld_block == 1:
        return _numbers((2, n_rows, options.samples), rng)
    n_blocks = -(-n_rows // options.ld_block)
    shape = (2, n_blocks, options.ld_block, options.samples)
    own, anchor = _numbers(shape, rng), _numbers((2, n_blocks, 1, options.samples), rng)
    # Arithmetic that wraps round, since np.where is slow on an unpredictable mask.
    own += (anchor - own) * _follows(shape, LD_FIDELITY, rng)
    return own.reshape(2, -1, options.samples)[:, :n_rows]


def _thresholds(
    options: SimulationOptions, cohort: SimulatedSamples, kind: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Each sample's own frequency of each variant, times `SCALE`."""
    by_source = draw_frequencies(options, kind, rng) * SCALE
    if cohort.source is None:
        ancestry = cohort.truth["ANCESTRY"].to_numpy().astype(np.float32)
        first, second = by_source.T[:, :, None].astype(np.float32)
        return np.asarray((second + (first - second) * ancestry).astype(np.uint16))
    return np.take(by_source.round().astype(np.uint16), cohort.source, axis=1, mode="clip")


def _favour_causal_alleles(
    numbers: np.ndarray,
    thresholds: np.ndarray,
    causal: np.ndarray,
    options: SimulationOptions,
    cohort: SimulatedSamples,
) -> None:
    """Move the cases' ``numbers``, so that more fall below the thresholds of the ``causal`` rows.

    The variants of an LD block that share a number move with it, and so carry their part of the signal.
    """
    risk = np.where(cohort.is_case, np.float32(options.relative_risk), np.float32(1))
    for place in np.unique(causal % options.ld_block):
        rows = causal[causal % options.ld_block == place]
        usual = thresholds[rows].astype(np.float32)
        # Genotypes in proportion (1-p)^2, 2Rp(1-p), R^2 p^2 are Hardy-Weinberg with the odds times R.
        raised = np.rint(usual * risk / (SCALE - usual + usual * risk) * SCALE)
        if options.ld_block == 1:
            # This gives the same alleles, and is quicker.
            thresholds[rows] = raised
            return
        own = numbers[:, rows]
        moved = _stretched(own, raised, usual)
        blocks = np.minimum((rows - place)[:, None] + np.arange(options.ld_block), len(thresholds) - 1)
        linked = numbers[:, blocks]
        numbers[:, blocks] = np.where(linked == own[:, :, None], moved[:, :, None], linked)


def _stretched(numbers: np.ndarray, old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Those below ``old`` spread evenly below ``new``, and the others evenly from there up."""
    old, new = old.astype(np.uint32), new.astype(np.uint32)
    below = numbers * new // np.maximum(old, 1)
    above = new + (numbers - old) * (SCALE + 1 - new) // (SCALE + 1 - old)
    return np.where(numbers < old, below, above).astype(np.uint16)


def _plant_inversion(
    haplotypes: np.ndarray, inverted: np.ndarray, kind: np.ndarray, rng: np.random.Generator
) -> None:
    rows = kind == Kind.INVERSION
    inside = haplotypes[:, rows]
    haplotypes[:, rows] = np.where(_follows(inside.shape, INVERSION_FIDELITY, rng), inverted[:, None], inside)


def _segregate(
    options: SimulationOptions, cohort: SimulatedSamples, kind: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Which haplotype each parent passes on: LD blocks assort freely, and the inversion as one."""
    n_blocks = -(-kind.size // options.ld_block)
    from_second = _numbers((2, n_blocks, *cohort.families[:, 2:].shape), rng) > SCALE // 2
    from_second = np.repeat(from_second, options.ld_block, axis=1)[:, : kind.size]
    if cohort.inversion_from_second is not None:
        from_second[:, kind == Kind.INVERSION] = cohort.inversion_from_second[:, None]
    return from_second


def _call(haplotypes: np.ndarray, calls: str, rng: np.random.Generator) -> np.ndarray:
    first, second = haplotypes.view(np.int8)
    if calls == "diploid":
        return first + second
    # One allele, doubled. For the child of two inbred lines that makes a recombinant inbred line.
    return 2 * np.where(_numbers(first.shape, rng) > SCALE // 2, first, second)
