"""What the opener of every format takes and gives, and the checks that they share."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import field

import numpy as np
import polars as pl

from plink_adapter import storage
from plink_adapter.builds import Region
from plink_adapter.calls import CallReader
from plink_adapter.errors import InputError
from plink_adapter.frozen import frozen
from plink_adapter.text import shown
from plink_adapter.variant_table import VariantTable


@frozen
class Fileset:
    """A cohort's samples and variants, and readers of its genotypes.

    Attributes
    ----------
    samples : DataFrame
        FID, IID, SEX (1 male, 2 female, 0 unknown) and PHENOTYPE (as written, or null).
    variants : VariantTable
        Every stored variant, part after part.
    parts : tuple of CallReader
        Readers of consecutive variants.
    files : list of dict
        Each prefix's files by their format, such as ``"bim"``. They keep any credentials:
        `storage.redact` them before they are shown.
    labels : Series, optional
        Each sample's population, where the format has one.
    left_out : dict
        For each reason, flags of the variants that the files themselves mark as unfit for use.
    pseudoautosomal : tuple of Region
        Where on X males are diploid, if the files' build is known.
    """

    samples: pl.DataFrame
    variants: VariantTable
    parts: tuple[CallReader, ...]
    files: list[dict[str, str]] = field(repr=False)
    labels: pl.Series | None = None
    left_out: dict[str, np.ndarray] = field(default_factory=dict)
    pseudoautosomal: tuple[Region, ...] = ()


@frozen
class Request:
    """What a run tells the opener of any format, beside the locations. Each takes what applies to it.

    Attributes
    ----------
    check_count : callable
        Gets the number of variants as soon as it is known, and may refuse it.
    sample_file : str, optional
        The .sample file of a BGEN file.
    ref_first : bool
        Whether the first allele of a BGEN variant is REF, so that A1 is the second.
    call_field, dosage_field : str, optional
        The FORMAT fields of a VCF to read, in place of the usual ones.
    keep_filtered : bool
        Whether to use the records of a VCF whatever their FILTER.
    genome_build : str, optional
        The name of a VCF's build, for a header that does not show it.
    is_tested : bool
        Whether the run tests these variants, and so depends on the ploidy of X.
    wanted : callable, optional
        Flags, in a frame of variants, those that the run expects to read. It may still read others.
    """

    check_count: Callable[[int], None] = lambda count: None
    sample_file: str | None = None
    n_threads: int = 1
    ref_first: bool = False
    call_field: str | None = None
    dosage_field: str | None = None
    keep_filtered: bool = False
    genome_build: str | None = None
    is_tested: bool = False
    wanted: Callable[[pl.DataFrame], np.ndarray] | None = None


def check_distinct(locations: Sequence[str]) -> None:
    for first, second in itertools.combinations(locations, 2):
        if storage.is_same(first, second):
            raise InputError(f"{storage.redact(second)} is given twice. Name each fileset once.")


def check_same_samples(first: pl.DataFrame, first_file: str, other: pl.DataFrame, other_file: str) -> None:
    if first.height != other.height:
        difference = f"{first.height:,} samples against {other.height:,}"
    elif len(rows := ((first["FID"] != other["FID"]) | (first["IID"] != other["IID"])).arg_true()):
        ours, theirs = (shown(" ".join(frame.row(rows[0])[:2])) for frame in (first, other))
        difference = f"sample {rows[0] + 1} is {ours} against {theirs}"
    else:
        return
    raise InputError(
        f"{storage.redact(first_file)} and {storage.redact(other_file)} differ: {difference}. Filesets of "
        "one cohort need the same samples in the same order; align them with plink2 --keep and --indiv-sort."
    )
