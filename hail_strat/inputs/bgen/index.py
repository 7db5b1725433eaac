"""What a BGEN file says outside its genotypes: its header, its variants, and where their genotypes are.

The `bgen` library opens local files only, and holds every variant in memory to find one, so this is ours.
"""

from collections.abc import Iterator
from typing import IO, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hail_strat.inputs.bgen.layout import CHUNK_VARIANTS, HEADER, LAYOUT_2, Places
from hail_strat.kernels.bgen import Described, describe_variants
from plink_adapter import storage
from plink_adapter.errors import InputError
from plink_adapter.frozen import frozen
from plink_adapter.versions import FileVersion

_LAYOUT_BITS, _COMPRESSION_BITS, _HAS_IDS = 0b111100, 0b11, 1 << 31
_COMPRESSIONS = ("none", "zlib", "zstd")
_AGAIN = "Copy or export it again."
#: The file is walked this much at a time, which also limits the length of a variant's alleles.
_WINDOW_BYTES = 1 << 23


@frozen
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
                ids = pl.Series([_sample_id(file) for _ in range(_number(file, 4))], dtype=pl.String)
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
        self._name = storage.redact(version.location)
        self._firsts: list[int] = []
        self._gaps: list[NDArray[Any]] = []

    @property
    def places(self) -> Places:
        return Places(np.array(self._firsts, np.int64), np.concatenate(self._gaps))

    def frames(self) -> Iterator[pl.DataFrame]:
        """As a `VariantTable` takes them."""
        header, offset = self._header, self._header.first_variant
        with storage.open_binary(self._version.location) as file:
            for first in range(0, header.n_variants, CHUNK_VARIANTS):
                number, end, parts = first, min(first + CHUNK_VARIANTS, header.n_variants), []
                while number < end:
                    parts.append(self._next(file, offset, number, end))
                    number, offset = number + len(parts[-1].table), int(parts[-1].table[-1, 1])
                starts, _, positions, n_alleles = np.concatenate([part.table for part in parts]).T
                self._note(starts, offset)
                yield self._frame(b"".join(part.text for part in parts), positions, n_alleles)
        if offset != self._version.state.size:
            raise InputError(
                f"{self._name} goes on at byte {offset:,}, after the {header.n_variants:,} variants that its "
                "header counts. Join BGEN files with cat-bgen, or name them all after --bgen."
            )

    def _next(self, file: IO[bytes], offset: int, number: int, end: int) -> Described:
        """Some of the variants from ``number``, which is at ``offset``, up to ``end``."""
        size = self._version.state.size
        table, text = describe_variants(self._window(file, offset), end - number, self._ref_first)
        table[:, :2] += offset
        if (n_sound := np.count_nonzero(table[:, 1] <= size)) < max(1, len(table)):
            place = table[n_sound - 1, 1] if n_sound else offset
            raise InputError(
                f"{self._name} is truncated or damaged at variant {number + n_sound + 1:,} of "
                f"{self._header.n_variants:,} (byte {place:,} of {size:,}). {_AGAIN}"
            )
        return Described(table, text)

    def _window(self, file: IO[bytes], offset: int) -> NDArray[np.uint8]:
        """A local file is mapped, so that long genotypes are skipped without being read."""
        length = min(_WINDOW_BYTES, self._version.state.size - offset)
        if length > 0 and not storage.is_url(self._version.location):
            self._version.check_quickly()
            return np.asarray(np.memmap(file, np.uint8, "r", offset, length))
        file.seek(offset)
        return np.frombuffer(file.read(_WINDOW_BYTES), np.uint8)

    def _note(self, starts: NDArray[np.int64], end: int) -> None:
        gaps = np.diff(starts, append=end)
        self._firsts.append(int(starts[0]))
        self._gaps.append(gaps.astype(np.min_scalar_type(gaps.max())))

    def _frame(self, text: bytes, positions: NDArray[np.int64], n_alleles: NDArray[np.int64]) -> pl.DataFrame:
        titles = b"ID\tRSID\tCHR\t" + (b"A2\tA1\n" if self._ref_first else b"A1\tA2\n")
        try:
            text.decode()
        except UnicodeDecodeError as error:
            number = (len(self._firsts) - 1) * CHUNK_VARIANTS + text.count(b"\n", 0, error.start) + 1
            raise InputError(
                f"{self._name} is damaged in the names of variant {number:,}. {_AGAIN}"
            ) from None
        names = pl.read_csv(titles + text, separator="\t", quote_char=None, infer_schema=False)
        # The format allows any text, which would break the columns of the results.
        return names.select(pl.all().str.replace_all(r"\s", "_").fill_null(".")).select(
            CHR=pl.col("CHR").replace([".", "NA"], "0"),
            SNP=pl.when(pl.col("RSID") == ".").then("ID").otherwise("RSID"),
            BP=positions,
            A1="A1",
            A2="A2",
            BIALLELIC=n_alleles == 2,
        )


def _number(file: IO[bytes], n_bytes: int) -> int:
    if len(content := file.read(n_bytes)) < n_bytes:
        raise EOFError
    return int.from_bytes(content, "little")


def _sample_id(file: IO[bytes]) -> str:
    length = _number(file, 2)
    if len(content := file.read(length)) < length:
        raise EOFError
    return content.decode()
