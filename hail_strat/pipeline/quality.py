"""Quality control of the whole run, with PLINK 2's meanings: who counts on each kind of chromosome."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from hail_strat.data.filter_counts import FilterCounts
from hail_strat.data.genome import Genome
from hail_strat.data.settings import QualitySettings
from hail_strat.genotypes.source import Genotypes
from hail_strat.methods.variant_filters import (
    ROUNDING,
    Limits,
    Ploidy,
    count_missing_by_sample,
    first_failures,
)
from hail_strat.support import progress
from hail_strat.support.option_rules import flag_of
from plink_adapter.chromosomes import Chromosome
from plink_adapter.errors import InputError
from plink_adapter.frozen import frozen
from plink_adapter.sex import FEMALE, MALE
from plink_adapter.variant_table import INFO


def _ploidies(sex: np.ndarray) -> dict[tuple[Chromosome, ...], Ploidy]:
    everyone, nobody, males = np.ones(len(sex), bool), np.zeros(len(sex), bool), sex == MALE
    return {
        (Chromosome.AUTOSOME, Chromosome.PAR, Chromosome.ZW): Ploidy(everyone, nobody, everyone),
        (Chromosome.X,): Ploidy(everyone, males, sex == FEMALE),
        (Chromosome.Y,): Ploidy(males, males, nobody),
        (Chromosome.MT,): Ploidy(everyone, everyone, nobody),
    }


@frozen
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
            samples = ploidy.present & self.sample_filters.kept
            n_missing += count_missing_by_sample(self.genotypes.select(variants=flags), samples)
            n_expected += ploidy.present * np.count_nonzero(flags)
        self.sample_filters.keep(n_missing <= (self.settings.mind + ROUNDING) * n_expected, "--mind")
        self.sample_filters.require_some("No sample is left")

    def filter_variants(self) -> None:
        settings, variants = self.settings, self.genome.variants
        min_dosage_r2 = None if variants.has_info else settings.min_info
        limits = Limits(min_dosage_r2, settings.geno, settings.hwe, settings.maf, settings.mac)
        if all(limit is None for limit in limits):
            return
        progress.say("Counting each variant's calls for quality control.")
        failed, kept, founders = np.zeros(len(variants), np.uint8), self.sample_filters.kept, self._founders()
        for ploidy, flags in self._by_ploidy():
            failed[flags] = first_failures(
                self.genotypes.select(variants=flags), limits, ploidy, kept, founders
            )
        for number, name in enumerate(Limits._fields, 1):
            self._keep_variants(failed != number, flag_of(name))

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

    def _by_ploidy(self) -> Iterator[tuple[Ploidy, np.ndarray]]:
        for kinds, ploidy in _ploidies(self.samples["SEX"].to_numpy()).items():
            if (flags := self.variant_filters.kept & self.genome.on(*kinds)).any():
                yield ploidy, flags
