"""Quality control of the whole run, with PLINK 2's meanings: who counts on each kind of chromosome."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from hail_strat.data.filter_counts import FilterCounts
from hail_strat.data.genome import Genome
from hail_strat.data.settings import QualitySettings
from hail_strat.genotypes.blocks import BlockRecipe
from hail_strat.genotypes.source import Genotypes
from hail_strat.kernels.calls import Tile
from hail_strat.methods.quality import Group, fails_hardy_weinberg, minor_alleles
from hail_strat.support import progress
from plink_adapter.chromosomes import Chromosome
from plink_adapter.errors import InputError
from plink_adapter.sex import FEMALE, MALE
from plink_adapter.variant_table import INFO

_REASONS = "--min-info", "--geno", "--hwe", "--maf", "--mac"
#: A share that equals its limit but for rounding passes.
_ROUNDING = 1e-12


@dataclass(frozen=True)
class _Ploidy:
    """Flags of the samples that have these ``kinds`` of chromosome, of those with one copy, and of those
    known to have two."""

    kinds: tuple[Chromosome, ...]
    present: np.ndarray
    haploid: np.ndarray
    diploid: np.ndarray


def _ploidies(sex: np.ndarray) -> list[_Ploidy]:
    everyone, nobody, males = np.ones(len(sex), bool), np.zeros(len(sex), bool), sex == MALE
    return [
        _Ploidy((Chromosome.AUTOSOME, Chromosome.PAR, Chromosome.ZW), everyone, nobody, everyone),
        _Ploidy((Chromosome.X,), everyone, males, sex == FEMALE),
        _Ploidy((Chromosome.Y,), males, males, nobody),
        _Ploidy((Chromosome.MT,), everyone, everyone, nobody),
    ]


@dataclass(frozen=True)
class QualityControl:
    """All that is stored, and what the filters have kept of it so far. Each step narrows those."""

    genotypes: Genotypes
    samples: pl.DataFrame
    genome: Genome
    sample_filters: FilterCounts
    variant_filters: FilterCounts
    settings: QualitySettings

    def filter_by_stated_info(self) -> None:
        variants, min_info = self.genome.variants, self.settings.min_info
        if min_info is None:
            return
        if not variants.has_info and not self.genotypes.has_dosages:
            raise InputError(
                "--min-info needs imputed data, and the genotypes have neither dosages nor an imputation r2. "
                "Leave it out."
            )
        passes = variants.flags(lambda chunk: (chunk[INFO] >= min_info).fill_null(True), [INFO])
        self._keep_variants(passes, "--min-info")

    def filter_samples(self) -> None:
        if self.settings.mind is None:
            return
        progress.say("Counting each sample's missing calls.")
        n_missing, n_expected = np.zeros((2, self.samples.height))
        for ploidy, flags in self._by_ploidy():
            task = partial(_missing_by_sample, ploidy.present & self.sample_filters.kept)
            n_missing += sum(self._stream(task, flags))
            n_expected += ploidy.present * np.count_nonzero(flags)
        self.sample_filters.keep(n_missing <= (self.settings.mind + _ROUNDING) * n_expected, "--mind")
        self.sample_filters.require_some("No sample is left")

    def filter_variants(self) -> None:
        settings, variants = self.settings, self.genome.variants
        min_dosage_r2 = None if variants.has_info else settings.min_info
        if not any((min_dosage_r2, settings.geno is not None, settings.hwe, settings.maf, settings.mac)):
            return
        progress.say("Counting each variant's calls for quality control.")
        failed, kept, founders = np.zeros(len(variants), np.uint8), self.sample_filters.kept, self._founders()
        for ploidy, flags in self._by_ploidy():
            task = partial(_first_failures, settings, min_dosage_r2, ploidy, kept, founders)
            failed[flags] = np.concatenate(list(self._stream(task, flags)))
        for number, reason in enumerate(_REASONS, 1):
            self._keep_variants(failed != number, reason)

    def _keep_variants(self, passes: np.ndarray, reason: str) -> None:
        self.variant_filters.keep(passes, reason)
        self.variant_filters.require_some("No variant is left")

    def _founders(self) -> np.ndarray:
        """Everyone, where nobody is a founder."""
        kept = self.sample_filters.kept
        if self.settings.nonfounders or "FOUNDER" not in self.samples.columns:
            return kept
        founders: np.ndarray = kept & self.samples["FOUNDER"].to_numpy()
        if 0 < founders.sum() < kept.sum() and any((self.settings.hwe, self.settings.maf, self.settings.mac)):
            progress.say(
                f"Alleles are counted in the {founders.sum():,} founders. --nonfounders counts everyone."
            )
        return founders if founders.any() else kept

    def _by_ploidy(self) -> Iterator[tuple[_Ploidy, np.ndarray]]:
        for ploidy in _ploidies(self.samples["SEX"].to_numpy()):
            if (flags := self.variant_filters.kept & self.genome.on(*ploidy.kinds)).any():
                yield ploidy, flags

    def _stream(self, task: Callable[[Tile], np.ndarray], flags: np.ndarray) -> Iterator[np.ndarray]:
        genotypes = self.genotypes.select(variants=flags)
        spans = genotypes.dosage_spans if genotypes.has_dosages else genotypes.spans
        bytes_per_variant = 1 + 4 * self.samples.height // spans[0].stop
        return genotypes.stream(partial(_on_tile, task, genotypes.has_dosages), spans, bytes_per_variant)


def _on_tile(task: Callable[[Tile], np.ndarray], has_dosages: bool, recipe: BlockRecipe) -> np.ndarray:
    return task(recipe.read_dosages().dosages if has_dosages else recipe.read().calls)


def _missing_by_sample(samples: np.ndarray, tile: Tile) -> np.ndarray:
    return Group(tile, samples).missing_by_sample()


def _first_failures(
    settings: QualitySettings,
    min_dosage_r2: float | None,
    ploidy: _Ploidy,
    kept: np.ndarray,
    founders: np.ndarray,
    tile: Tile,
) -> np.ndarray:
    """For each variant the number, from 1, of the first of ``_REASONS`` that it fails; or 0."""
    counted, haploid = Group(tile, ploidy.present & founders), Group(tile, ploidy.haploid & founders)

    def group(samples: np.ndarray) -> Group:
        return counted if np.array_equal(samples, counted.samples) else Group(tile, samples)

    fails = dict.fromkeys(_REASONS, np.zeros(len(tile), bool))
    if min_dosage_r2 and not ploidy.haploid.any():
        fails["--min-info"] = counted.dosage_r2() < min_dosage_r2
    if settings.geno is not None:
        calls = group(ploidy.present & kept).calls
        fails["--geno"] = calls.n_missing > (settings.geno + _ROUNDING) * calls.n_samples
    if settings.hwe and ploidy.diploid.any():
        fails["--hwe"] = fails_hardy_weinberg(group(ploidy.diploid & founders), haploid, settings.hwe)
    if settings.maf or settings.mac:
        n_minor, n_alleles = minor_alleles(counted.alleles, haploid.alleles)
        fails["--maf"] = n_minor < ((settings.maf or 0) - _ROUNDING) * n_alleles
        fails["--mac"] = n_minor < (settings.mac or 0)
    return np.select(list(fails.values()), range(1, len(_REASONS) + 1), 0).astype(np.uint8)
