"""What every source of genotypes gives a run."""

from dataclasses import field
from typing import NamedTuple

import numpy as np
import polars as pl

from hail_strat.data.source import Readers, Source
from plink_adapter.builds import Region
from plink_adapter.frozen import frozen
from plink_adapter.variant_table import VariantTable


class OwnColumns(NamedTuple):
    """Values of every stored sample that the source itself holds. None leaves them to a table."""

    phenotypes: list[pl.Series] | None = None
    covariates: list[pl.Series] | None = None
    labels: list[pl.Series] | None = None


@frozen
class Input:
    """An open source. ``samples`` has FID, IID, SEX (1 male, 2 female, 0 unknown) and PHENOTYPE."""

    source: Source
    samples: pl.DataFrame
    variants: VariantTable
    readers: Readers
    columns: OwnColumns = OwnColumns()
    #: What ``--chr-set`` would say, where a reference genome does.
    n_autosomes: int | None = None
    #: Where on X males are diploid, if a build says so.
    pseudoautosomal: tuple[Region, ...] = ()
    #: Whether the source itself lists the variants of XY under X.
    xy_is_on_x: bool = False
    #: For each reason, flags of the variants that the source itself marks as unfit for use.
    left_out: dict[str, np.ndarray] = field(default_factory=dict)
    #: For each reason, how many were filtered out before the source was read.
    removed_samples: dict[str, int] = field(default_factory=dict)
    removed_variants: dict[str, int] = field(default_factory=dict)
