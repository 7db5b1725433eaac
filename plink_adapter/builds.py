"""Genome builds, and where their X has a copy on Y, so that males are diploid."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import polars as pl

from plink_adapter.chromosomes import is_x

#: The first position of a region, and the one after its last.
Region = tuple[int, int]


class Build(NamedTuple):
    """The length of X tells the builds apart."""

    names: tuple[str, ...]
    x_length: int
    pseudoautosomal: tuple[Region, ...]


#: The regions are Hail's, and for CHM13 those of plink2's --split-par.
BUILDS = (
    Build(("GRCh37", "hg19", "b37", "hs37"), 155_270_560, ((60_001, 2_699_521), (154_931_044, 155_260_561))),
    Build(("GRCh38", "hg38", "b38", "hs38"), 156_040_895, ((10_001, 2_781_480), (155_701_383, 156_030_896))),
    Build(("CHM13", "T2T-CHM13", "hs1"), 154_259_566, ((1, 2_394_411), (153_925_835, 154_259_567))),
    Build(("GRCm38", "mm10"), 171_031_299, ((169_969_759, 170_931_299),)),
)


def build_named(name: str) -> Build | None:
    """In any case, and with any patch or version, as in GRCh38.p14 or T2T-CHM13v2.0."""
    return next((each for each in BUILDS if name.lower().startswith(tuple(map(str.lower, each.names)))), None)


def build_of(contig_lengths: Iterable[int]) -> Build | None:
    lengths = set(contig_lengths)
    return next((each for each in BUILDS if each.x_length in lengths), None)


def is_within(position: pl.Expr, regions: Iterable[Region]) -> pl.Expr:
    return pl.any_horizontal(False, *(position.is_between(*region, closed="left") for region in regions))


def is_on_x_within(names: pl.Series, regions: Iterable[Region]) -> pl.Expr:
    """Of variants with CHR and BP. ``names`` are the distinct values of CHR."""
    return pl.col("CHR").is_in([*filter(is_x, names)]) & is_within(pl.col("BP"), regions)
