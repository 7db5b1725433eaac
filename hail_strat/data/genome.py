"""What the chromosome names and positions of a cohort's variants mean."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import polars as pl

from hail_strat.methods.genome import GenomeMap, is_dummy_map
from plink_adapter import chromosomes
from plink_adapter.builds import Region, is_on_x_within
from plink_adapter.chromosomes import Chromosome
from plink_adapter.frozen import frozen
from plink_adapter.variant_table import VariantTable


@frozen
class Genome:
    """Arrays that are as long as ``variants`` are made when asked for, and not kept.

    Attributes
    ----------
    n_autosomes
        The number after which PLINK's codes for X, Y, XY and MT start; None if no number is one.
    reading
        A sentence that says so.
    is_assumed_human
        Whether neither ``--chr-set`` nor a reference genome gave that number.
    pseudoautosomal
        Regions of X that are inherited as XY is. Their variants keep their name and place on X.
    """

    variants: VariantTable
    n_autosomes: int | None
    reading: str
    is_assumed_human: bool
    pseudoautosomal: tuple[Region, ...] = ()

    @cached_property
    def contig_names(self) -> pl.Series:
        """For each of ``variants.chromosome_names``, a name that can be compared between files."""
        return chromosomes.recode(self.variants.chromosome_names, self.n_autosomes)

    @cached_property
    def contig_numbers(self) -> np.ndarray:
        """For each of those names, its ``GenomeMap.contig``."""
        return number_contigs(self.contig_names)

    @cached_property
    def contig_kinds(self) -> np.ndarray:
        """For each of those names, its `Chromosome`. Only `on` tells the pseudoautosomal part of X apart."""
        return chromosomes.kinds_of(self.contig_names)

    def on(self, *kinds: Chromosome) -> np.ndarray:
        """Flags the variants on these kinds of chromosome."""
        flags: np.ndarray = np.isin(self.contig_kinds, kinds)[self.variants.chromosome_index]
        flags[self._pseudoautosomal_rows] = Chromosome.PAR in kinds
        return flags

    @cached_property
    def _pseudoautosomal_rows(self) -> np.ndarray:
        x_names = self.variants.chromosome_names.filter(self.contig_kinds == Chromosome.X)
        if x_names.is_empty() or not self.pseudoautosomal:
            return np.empty(0, np.intp)
        is_inside = is_on_x_within(x_names, self.pseudoautosomal)
        return np.flatnonzero(
            self.variants.flags(lambda chunk: chunk.select(is_inside).to_series(), ["CHR", "BP"])
        )

    def autosomal(self) -> np.ndarray:
        """Flags the biallelic autosomal variants; every biallelic one where there is none."""
        flags: np.ndarray = self.variants.is_biallelic & self.on(Chromosome.AUTOSOME)
        return flags if flags.any() else self.variants.is_biallelic

    def contig_of(self, rows: np.ndarray | slice) -> np.ndarray:
        numbers: np.ndarray = self.contig_numbers[self.variants.chromosome_index[rows]]
        return numbers

    def map_of(self, rows: np.ndarray) -> GenomeMap:
        return GenomeMap(self.contig_of(rows), self.variants.take(rows, ["BP"])["BP"].to_numpy())

    def maps(self) -> Iterator[tuple[slice, GenomeMap]]:
        """Of all the variants, a chunk at a time."""
        for span, chunk in self.variants.chunks(["BP"]):
            yield span, GenomeMap(self.contig_of(span), chunk["BP"].to_numpy())

    def comparable(self, rows: np.ndarray) -> pl.DataFrame:
        """These variants as a model lists them."""
        names = self.contig_names.gather(self.variants.chromosome_index[rows])
        return self.variants.take(rows, ["SNP", "BP", "A1", "A2"]).insert_column(0, names)

    @property
    def has_dummy_map(self) -> bool:
        return is_dummy_map(self._gap_counts)

    @property
    def why_no_map(self) -> str | None:
        if not self._gap_counts[0]:
            return "there is no map: no two variants have positions on one chromosome"
        return "there is no map: the positions only number the variants" if self.has_dummy_map else None

    @cached_property
    def _gap_counts(self) -> np.ndarray:
        counts: np.ndarray = np.sum([chunk.count_gaps() for _, chunk in self.maps()], axis=0)
        return counts


def number_contigs(names: pl.Series) -> np.ndarray:
    """The ``GenomeMap.contig`` of comparable names."""
    distinct = names.unique().sort()
    return np.where(names == "0", -1, distinct.search_sorted(names).cast(pl.Int32) + 1)
