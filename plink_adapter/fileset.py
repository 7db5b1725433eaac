"""A `Fileset` is what the files of every format open to. Here it is made from PLINK's."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import polars as pl

from plink_adapter import storage
from plink_adapter.bed import MAGIC, open_bed, row_bytes
from plink_adapter.calls import CallReader
from plink_adapter.errors import InputError
from plink_adapter.pgen import open_pgen
from plink_adapter.sample_files import read_samples
from plink_adapter.text import shown
from plink_adapter.variant_files import read_variants
from plink_adapter.variant_table import VariantTable
from plink_adapter.versions import FileVersion

Kind = Literal["bed", "pgen"]

# For the genotypes, the variants and the samples: the extensions that each may have.
_EXTENSIONS: dict[Kind, tuple[tuple[str, ...], ...]] = {
    "bed": ((".bed",), (".bim", ".bim.gz", ".bim.zst"), (".fam", ".fam.gz")),
    "pgen": ((".pgen",), (".pvar", ".pvar.zst", ".pvar.gz"), (".psam", ".psam.gz")),
}
_FLAGS = {"bed": "--bfile", "pgen": "--pfile"}


@dataclass(frozen=True)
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
    """

    samples: pl.DataFrame
    variants: VariantTable
    parts: tuple[CallReader, ...]
    files: list[dict[str, str]] = field(repr=False)
    labels: pl.Series | None = None
    left_out: dict[str, np.ndarray] = field(default_factory=dict)


@dataclass(frozen=True)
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
    wanted: Callable[[pl.DataFrame], np.ndarray] | None = None


def open_plink(prefixes: Sequence[str], request: Request) -> Fileset:
    return open_filesets(prefixes, None, request.check_count)


def open_bfiles(prefixes: Sequence[str], request: Request) -> Fileset:
    return open_filesets(prefixes, "bed", request.check_count)


def open_pfiles(prefixes: Sequence[str], request: Request) -> Fileset:
    return open_filesets(prefixes, "pgen", request.check_count)


def open_filesets(
    prefixes: Sequence[storage.Location],
    kind: Kind | None = None,
    check_count: Callable[[int], None] | None = None,
) -> Fileset:
    """Open and check filesets that hold the same samples, such as one for each chromosome.

    Parameters
    ----------
    prefixes : sequence of paths or URLs
        With or without an extension.
    kind : {"bed", "pgen"}, optional
        By default, the one that the extension names, else whichever exists, .bed first.
    check_count : callable, optional
        Gets the number of variants before their tables are read, and may refuse it.
    """
    found = [_find(storage.normalize(prefix), kind) for prefix in prefixes]
    check_distinct([paths[0] for _, paths in found])

    cohort = read_samples(found[0][1][2])
    if check_count is not None:
        check_count(sum(_count_variants(paths, cohort.height) for _, paths in found))
    parts: list[CallReader] = []

    def read_in_turn() -> Iterator[pl.DataFrame]:
        for part_kind, (calls_file, variant_file, sample_file) in found:
            if parts:
                check_same_samples(cohort, found[0][1][2], read_samples(sample_file), sample_file)
            # The tables take long to read, and belong to the genotypes as they are now.
            version, n_variants = FileVersion.of(calls_file), 0
            for frame in read_variants(variant_file):
                n_variants += frame.height
                yield frame
            open_calls = open_bed if part_kind == "bed" else open_pgen
            parts.append(open_calls(calls_file, n_samples=cohort.height, n_variants=n_variants))
            version.check()

    variants = VariantTable(read_in_turn())
    files = [
        {group[0][1:]: path for group, path in zip(_EXTENSIONS[part_kind], paths, strict=True)}
        for part_kind, paths in found
    ]
    return Fileset(cohort, variants, tuple(parts), files)


def _find(prefix: str, kind: Kind | None) -> tuple[Kind, list[str]]:
    """The kind of a fileset, and its files of genotypes, variants and samples."""
    prefix, query = storage.split_query(prefix)
    stems: list[tuple[Kind, str]] = [(each, prefix) for each in _EXTENSIONS]
    for each, groups in _EXTENSIONS.items():
        endings = [ending for group in (*groups, (".",)) for ending in group if prefix.endswith(ending)]
        stems += [(each, prefix.removesuffix(ending)) for ending in endings]
    # The kind asked for comes first; the other is looked for only to name it in the message.
    for each, stem in sorted(stems, key=lambda pair: kind not in (None, pair[0])):
        if storage.size(f"{stem}.{each}{query}") is None:
            continue
        if kind not in (None, each):
            raise InputError(
                f"{storage.redact(stem)}.{kind} does not exist, but {storage.redact(stem)}.{each} does. "
                f"Use {_FLAGS[each]}."
            )
        companions = [_first_existing(stem, group, query) for group in _EXTENSIONS[each][1:]]
        return each, [f"{stem}.{each}{query}", *companions]
    stem = storage.redact(stems[-1][1])
    expected = " or ".join(f"{stem}.{each}" for each in _EXTENSIONS if kind in (None, each))
    raise InputError(
        f"Cannot find {expected}: it does not exist. Give the prefix that the three files of a PLINK "
        "fileset share. Other formats have the flags --vcf, --bgen and --efile."
    )


def _count_variants(paths: list[str], n_samples: int) -> int:
    """As the genotype file states or implies it. Files that do not belong together are refused later."""
    calls_size, table_size = (storage.size(path) or 0 for path in paths[:2])
    count = (calls_size - len(MAGIC)) // row_bytes(n_samples)
    if calls_size > 7 and (start := storage.read_ranges(paths[0], [0], [7])[0])[: len(MAGIC)] != MAGIC:
        count = int.from_bytes(start[3:], "little")
    return count if 0 < count <= table_size else 0


def _first_existing(stem: str, extensions: tuple[str, ...], query: str) -> str:
    for extension in extensions:
        if storage.size(stem + extension + query) is not None:
            return stem + extension + query
    raise InputError(
        f"Cannot find {storage.redact(stem)}{extensions[0]}: it does not exist. "
        "A fileset is three files with one prefix; copy all of them."
    )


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
