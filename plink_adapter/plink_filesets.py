"""One cohort from PLINK's filesets: .bed, .bim and .fam, or .pgen, .pvar and .psam."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Literal

import polars as pl

from plink_adapter import storage
from plink_adapter.bed import MAGIC, open_bed, row_bytes
from plink_adapter.calls import CallReader
from plink_adapter.errors import InputError
from plink_adapter.fileset import Fileset, Request, check_distinct, check_same_samples
from plink_adapter.pgen import open_pgen
from plink_adapter.sample_files import read_samples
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
