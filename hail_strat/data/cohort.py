"""The samples, variants and genotypes of one run, after the filters that restrict all of it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from hail_strat.data.model import Model
from hail_strat.genotypes.engine import Engine
from hail_strat.genotypes.source import Genotypes
from hail_strat.methods.genome import GenomeMap
from plink_adapter import chromosomes
from plink_adapter.covariates import Covariates
from plink_adapter.fileset import Fileset
from plink_adapter.phenotypes import Phenotype


@dataclass(frozen=True)
class Input:
    """What a fileset or a MatrixTable gives. Columns are None unless it holds them itself."""

    fileset: Fileset
    #: Where the data is, for the summary, without credentials.
    names: list[str]
    #: None for this machine's threads.
    engine: Engine | None = None
    phenotypes: list[Phenotype] | None = None
    covariates: Covariates | None = None
    labels: pl.Series | None = None
    #: What ``hail_io`` needs to key the results; None for a fileset.
    hail_keys: Any = None
    #: What ``--chr-set`` would say, where a reference genome does.
    n_autosomes: int | None = None


@dataclass(frozen=True)
class Cohort:
    """Everything is in input order. ``samples`` and ``variants`` have the columns of a ``Fileset``."""

    input: Input
    samples: pl.DataFrame
    variants: pl.DataFrame
    #: Their rows in the input.
    stored_samples: np.ndarray
    stored_variants: np.ndarray
    #: Their genotypes where they are stored, and whether the passes read a copy in memory instead.
    stored: Genotypes
    is_copied: bool
    #: Each variant's ``Chromosome``, and how numbers above 22 were read.
    kinds: np.ndarray
    n_autosomes: int | None
    chromosome_reading: str
    phenotypes: list[Phenotype]
    covariates: Covariates
    labels: pl.Series | None
    #: What ``--model`` or ``--eigenvec`` holds.
    existing_axes: Model | np.ndarray | None
    #: Memory that the run may use beyond its estimate, and what a Gram matrix would take of it.
    spare_bytes: int
    gram_bytes: int
    #: How many samples and variants each filter removed.
    removed_samples: dict[str, int] = field(default_factory=dict)
    removed_variants: dict[str, int] = field(default_factory=dict)

    @property
    def n_samples(self) -> int:
        return self.samples.height

    @property
    def n_variants(self) -> int:
        return self.variants.height

    @cached_property
    def genotypes(self) -> Genotypes:
        """The hard calls. Any copy is made on first use, so that every check of the input comes before."""
        return self.stored.in_memory() if self.is_copied else self.stored

    @property
    def tested_genotypes(self) -> Genotypes:
        return self.stored if self.stored.has_dosages else self.genotypes

    @cached_property
    def contigs(self) -> pl.Series:
        """Chromosome names that can be compared between files."""
        return chromosomes.recode(self.variants["CHR"], self.n_autosomes)

    @cached_property
    def genome(self) -> GenomeMap:
        return genome_of(self.contigs, self.variants["BP"])

    @cached_property
    def autosomal(self) -> np.ndarray:
        """Flags the biallelic autosomal variants; every biallelic one where there is none."""
        biallelic: np.ndarray = self.variants["BIALLELIC"].to_numpy()
        flags: np.ndarray = biallelic & (self.kinds == chromosomes.Chromosome.AUTOSOME)
        return flags if flags.any() else biallelic


def genome_of(contigs: pl.Series, positions: pl.Series) -> GenomeMap:
    runs = contigs.rle().struct.unnest()
    numbers = np.where(runs["value"] == "0", -1, runs["value"].rank("dense").cast(pl.Int64))
    return GenomeMap(np.repeat(numbers, runs["len"].to_numpy()), positions.to_numpy())
