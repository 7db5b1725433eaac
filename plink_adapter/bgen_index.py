"""What a BGEN file says outside its genotypes: its header, its variants, and where their genotypes are.

The `bgen` library opens local files only, and holds every variant in memory to find one, so this is ours.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from plink_adapter import limits, storage
from plink_adapter.bgen_layout import CHUNK_VARIANTS, HEADER, LAYOUT_2, Places
from plink_adapter.errors import InputError
from plink_adapter.versions import FileVersion

_LAYOUT_BITS, _COMPRESSION_BITS, _HAS_IDS = 0b111100, 0b11, 1 << 31
_COMPRESSIONS = ("none", "zlib", "zstd")
_AGAIN = "Copy or export it again."


@dataclass(frozen=True)
class Header:
    n_samples: int
    n_variants: int
    compression: str
    first_variant: int
    ids: pl.Series | None


def read_header(location: str) -> Header:
    name = storage.redact(location)
    with storage.open_binary(location) as file:
        start = file.read(HEADER.size)
        offset, length, n_variants, n_samples, magic = HEADER.unpack(start.ljust(HEADER.size, b"?"))
        if magic not in (b"bgen", bytes(4)) or not HEADER.size <= length <= offset:
            raise InputError(f"{name} is empty or not a BGEN file. Check the path.")
        try:
            file.seek(length)
            flags = _number(file, 4)
            ids = None
            if flags & _HAS_IDS:
                _number(file, 4)
                ids = pl.Series([_text(file, 2) for _ in range(_number(file, 4))], dtype=pl.String)
        except (EOFError, UnicodeError):
            raise InputError(f"{name} is truncated or damaged in its header. {_AGAIN}") from None
    if flags & _LAYOUT_BITS != LAYOUT_2 or flags & _COMPRESSION_BITS >= len(_COMPRESSIONS):
        raise InputError(f"{name} is not BGEN 1.2 or 1.3. Convert it with plink2 --export bgen-1.2.")
    if not n_samples or not n_variants or (ids is not None and len(ids) != n_samples):
        listed = "" if ids is None else f", and lists {len(ids):,} IDs"
        raise InputError(f"{name} counts {n_samples:,} samples and {n_variants:,} variants{listed}. {_AGAIN}")
    return Header(n_samples, n_variants, _COMPRESSIONS[flags & _COMPRESSION_BITS], offset + 4, ids)


class VariantWalk:
    """One pass over the variants, which skips their genotypes. After it, `places` is known."""

    def __init__(self, version: FileVersion, header: Header, ref_first: bool) -> None:
        self._version, self._header, self._ref_first = version, header, ref_first
        self._firsts: list[int] = []
        self._gaps: list[NDArray[Any]] = []

    @property
    def places(self) -> Places:
        return Places(np.array(self._firsts, np.int64), np.concatenate(self._gaps))

    def frames(self) -> Iterator[pl.DataFrame]:
        """As a `VariantTable` takes them."""
        starts: list[int] = []
        rows: list[tuple[Any, ...]] = []
        for start, row in self._variants():
            if len(starts) == CHUNK_VARIANTS:
                self._note(starts, start)
                yield _frame(rows)
                starts, rows = [], []
            starts.append(start)
            rows.append(row)
        self._note(starts, self._version.state.size)
        yield _frame(rows)

    def _note(self, starts: list[int], end: int) -> None:
        gaps = np.diff([*starts, end])
        self._firsts.append(starts[0])
        self._gaps.append(gaps.astype(np.min_scalar_type(gaps.max())))

    def _variants(self) -> Iterator[tuple[int, tuple[Any, ...]]]:
        name, size = storage.redact(self._version.location), self._version.state.size
        offset, n_variants = self._header.first_variant, self._header.n_variants
        with storage.open_binary(self._version.location) as file:
            for number in range(1, n_variants + 1):
                try:
                    file.seek(offset)
                    row = self._describe(file)
                    start = file.tell()
                    if (end := start + 4 + _number(file, 4)) > size:
                        raise EOFError
                except (EOFError, UnicodeError):
                    raise InputError(
                        f"{name} is truncated or damaged at variant {number:,} of {n_variants:,} (byte "
                        f"{offset:,} of {size:,}). {_AGAIN}"
                    ) from None
                yield start, row
                offset = end
        if offset != size:
            raise InputError(
                f"{name} goes on at byte {offset:,}, after the {n_variants:,} variants that its header "
                "counts. Join BGEN files with cat-bgen, or name them all after --bgen."
            )

    def _describe(self, file: IO[bytes]) -> tuple[Any, ...]:
        own_id, rsid, chromosome, position = _text(file, 2), _text(file, 2), _text(file, 2), _number(file, 4)
        alleles = [_text(file, 4) for _ in range(_number(file, 2))] or [""]
        reference = alleles.pop(0 if self._ref_first else -1)
        name = own_id if rsid in ("", ".") else rsid
        return chromosome, name, position, ",".join(alleles), reference, len(alleles) == 1


def _frame(rows: list[tuple[Any, ...]]) -> pl.DataFrame:
    columns = zip(("CHR", "SNP", "BP", "A1", "A2", "BIALLELIC"), zip(*rows, strict=True), strict=True)
    # The format allows any text, which would break the columns of the results.
    words = pl.col(pl.String).str.replace_all(r"\s", "_").replace("", ".")
    chromosome = pl.col("CHR").replace([".", "NA"], "0")
    return pl.DataFrame(dict(columns)).with_columns(words).with_columns(chromosome)


def _number(file: IO[bytes], n_bytes: int) -> int:
    if len(content := file.read(n_bytes)) < n_bytes:
        raise EOFError
    return int.from_bytes(content, "little")


def _text(file: IO[bytes], length_bytes: int) -> str:
    length = _number(file, length_bytes)
    if len(content := file.read(min(length, limits.MAX_LINE_LENGTH))) < length:
        raise EOFError
    return content.decode()
