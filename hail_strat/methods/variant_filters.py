"""The passes of PLINK 2's quality filters, over variants that are inherited alike."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from hail_strat.genotypes.blocks import BlockRecipe
from hail_strat.genotypes.source import Genotypes
from hail_strat.kernels import hardy_weinberg
from hail_strat.kernels.calls import Tile
from hail_strat.methods.quality import Group, minor_alleles

#: A share that equals its limit but for rounding passes.
ROUNDING = 1e-12


class Ploidy(NamedTuple):
    """Flags of the samples that have a chromosome, of those with one copy, and of those known to have two."""

    present: np.ndarray
    haploid: np.ndarray
    diploid: np.ndarray


class Limits(NamedTuple):
    """By the names of their flags, in the order in which they apply."""

    min_info: float | None
    geno: float | None
    hwe: float | None
    maf: float | None
    mac: float | None


def count_missing_by_sample(genotypes: Genotypes, samples: np.ndarray) -> np.ndarray:
    return np.asarray(sum(_stream(genotypes, lambda tile: Group(tile, samples).missing_by_sample())))


def first_failures(
    genotypes: Genotypes, limits: Limits, ploidy: Ploidy, kept: np.ndarray, founders: np.ndarray
) -> np.ndarray:
    """For each variant the number, from 1, of the first of the ``limits`` that it fails; or 0."""
    return np.concatenate(list(_stream(genotypes, partial(_first_failures, limits, ploidy, kept, founders))))


def _stream(genotypes: Genotypes, task: Callable[[Tile], np.ndarray]) -> Iterator[np.ndarray]:
    has_dosages = genotypes.has_dosages
    spans = genotypes.dosage_spans if has_dosages else genotypes.spans

    def on_block(recipe: BlockRecipe) -> np.ndarray:
        return task(recipe.read_dosages().dosages if has_dosages else recipe.read().calls)

    return genotypes.stream(on_block, spans, 1 + 4 * genotypes.n_samples // spans[0].stop)


def _first_failures(
    limits: Limits, ploidy: Ploidy, kept: np.ndarray, founders: np.ndarray, tile: Tile
) -> np.ndarray:
    counted, haploid = Group(tile, ploidy.present & founders), Group(tile, ploidy.haploid & founders)

    def group(samples: np.ndarray) -> Group:
        return counted if np.array_equal(samples, counted.samples) else Group(tile, samples)

    fails = dict.fromkeys(Limits._fields, np.zeros(len(tile), bool))
    if limits.min_info and not ploidy.haploid.any():
        fails["min_info"] = counted.dosage_r2() < limits.min_info
    if limits.geno is not None:
        calls = group(ploidy.present & kept).calls
        fails["geno"] = calls.n_missing > (limits.geno + ROUNDING) * calls.n_samples
    if limits.hwe and ploidy.diploid.any():
        diploid = group(ploidy.diploid & founders)
        fails["hwe"] = hardy_weinberg.p_values(diploid.calls, haploid.calls, limits.hwe) < limits.hwe
    if limits.maf or limits.mac:
        n_minor, n_alleles = minor_alleles(counted.alleles, haploid.alleles)
        fails["maf"] = n_minor < ((limits.maf or 0) - ROUNDING) * n_alleles
        fails["mac"] = n_minor < (limits.mac or 0)
    return np.select(list(fails.values()), range(1, len(fails) + 1), 0).astype(np.uint8)
