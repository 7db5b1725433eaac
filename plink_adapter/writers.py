"""Tables, filesets and relationship matrices, in the forms that PLINK and GCTA read."""

from __future__ import annotations

import hashlib
import io
import shutil
from collections.abc import Collection, Iterable
from typing import IO, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from plink_adapter import bed
from plink_adapter.errors import InputError
from plink_adapter.outputs import Outputs
from plink_adapter.text import shown

GRM_SUFFIXES = (".grm.bin", ".grm.N.bin", ".grm.id")

# Within these bounds a float32 keeps all of its seven digits.
_SMALLEST, _LARGEST = 1e-37, 1e38
# PLINK reads an exponent as a 32-bit integer.
_MIN_LOG10_P = -1e9
_BGZF_BLOCK_BYTES = 1 << 16


def write_table(
    file: IO[bytes],
    frame: pl.DataFrame,
    *,
    header: bool = True,
    exact: Collection[str] = (),
    checks_text: bool = True,
) -> None:
    """Write tab-separated text without quotes, with ``NA`` for null and NaN.

    Floats get the digits of a float32, about seven, except in the columns named in ``exact``. A cell with
    a tab or a line break is refused, unless the caller knows that there is none and clears ``checks_text``.
    """
    columns = []
    for column in frame:
        if column.dtype.is_float():
            column = _printable(column, is_exact=column.name in exact)
        elif checks_text and column.dtype == pl.String:
            _check_text(column)
        columns.append(column)
    pl.DataFrame(columns).write_csv(
        file, separator="\t", include_header=header, null_value="NA", quote_style="never"
    )


def write_chunks(file: IO[bytes], chunks: Iterable[pl.DataFrame], *, checks_text: bool = True) -> None:
    """Write consecutive rows as one table, under the header of the first chunk."""
    for number, chunk in enumerate(chunks):
        write_table(file, chunk, header=number == 0, checks_text=checks_text)


def write_bgzipped(file: IO[bytes], chunks: Iterable[pl.DataFrame], *, checks_text: bool = True) -> None:
    """As `write_chunks`, in BGZF: gzip in blocks, which any gzip reader takes and tabix can index."""
    from Bio.bgzf import BgzfWriter

    # On tables of numbers the usual level takes five times as long, and saves a tenth of the size.
    with BgzfWriter(fileobj=file, compresslevel=1) as compressed:
        for number, chunk in enumerate(chunks):
            write_table(text := io.BytesIO(), chunk, header=number == 0, checks_text=checks_text)
            text.seek(0)
            # For each block that the library cuts from one write, it copies all the rest.
            shutil.copyfileobj(text, compressed, _BGZF_BLOCK_BYTES)


class Md5Writer(io.BufferedIOBase):
    """Takes the ``digest`` of what passes into a file."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self.digest = file, hashlib.md5(usedforsecurity=False)

    def write(self, content: Any) -> int:
        self.digest.update(content)
        return self._file.write(content)


def _check_text(column: pl.Series) -> None:
    if (is_broken := column.str.contains_any(["\t", "\n"])).any():
        raise InputError(
            f"The {column.name} {shown(column.filter(is_broken)[0])} holds a tab or a line break, so it "
            "cannot be written to a table. Rename it."
        )


def _printable(column: pl.Series, *, is_exact: bool) -> pl.Series:
    values = column.to_numpy()
    if column.dtype == pl.Float32:
        if np.count_nonzero(np.isnan(values)) == column.null_count():
            return column
    elif not is_exact:
        size = np.abs(values)
        if not ((size > _LARGEST) | ((size < _SMALLEST) & (size > 0))).any():
            values = values.astype(np.float32)
    return pl.Series(column.name, values, nan_to_null=True)


def p_value_column(name: str, log_p: NDArray[np.float64]) -> pl.Series:
    """P-values for `write_table` from their natural logarithms: ``3.1e-412`` rather than 0."""
    column = pl.Series(name, np.exp(log_p).astype(np.float32), nan_to_null=True)
    tiny = np.flatnonzero(log_p < np.log(_SMALLEST))
    if not len(tiny):
        return column
    log10_p = np.maximum(log_p[tiny] / np.log(10), _MIN_LOG10_P)
    exponent = np.floor(log10_p).astype(np.int64)
    mantissa = np.minimum(np.round(10 ** (log10_p - exponent), 5), 9.99999)
    return column.cast(pl.String).scatter(
        tiny, pl.Series(mantissa).cast(pl.String) + "e" + pl.Series(exponent).cast(pl.String)
    )


def write_fileset(
    outputs: Outputs, samples: pl.DataFrame, variants: pl.DataFrame, blocks: Iterable[NDArray[np.uint8]]
) -> None:
    """Write .bed, .bim and .fam from tables like those of a `Fileset` and packed blocks in order."""
    with outputs.open(".bed") as file:
        file.write(bed.MAGIC)
        n_bytes = sum(file.write(np.ascontiguousarray(block).data) for block in blocks)
        if n_bytes != variants.height * bed.row_bytes(samples.height):
            raise ValueError(f"{n_bytes} bytes are not {variants.height} x {samples.height} packed calls")
    with outputs.open(".bim") as file:
        write_table(
            file, variants.select("CHR", "SNP", pl.lit(0).alias("CM"), "BP", "A1", "A2"), header=False
        )
    with outputs.open(".fam") as file:
        parents = pl.lit(0).alias("PAT"), pl.lit(0).alias("MAT")
        phenotype = pl.col("PHENOTYPE").cast(pl.String).fill_null("-9")
        write_table(file, samples.select("FID", "IID", *parents, "SEX", phenotype), header=False)


def write_grm(
    outputs: Outputs, samples: pl.DataFrame, row_bands: Iterable[tuple[int, NDArray[np.floating]]]
) -> None:
    """Write a relationship matrix as GCTA's .grm.bin, .grm.N.bin and .grm.id.

    Parameters
    ----------
    row_bands : iterable of (start_row, (2, n_rows, n_columns) array)
        Consecutive bands of rows, each reaching at least to its diagonal: the relationships, and each pair's
        number of variants.
    """
    with outputs.open(".grm.bin") as matrix, outputs.open(".grm.N.bin") as counts:
        n_rows = 0
        for start, band in row_bands:
            if start != n_rows:
                raise ValueError(f"a band starts at row {start}, but row {n_rows} is next")
            n_rows += band.shape[1]
            is_lower = np.tri(band.shape[1], band.shape[2], start, dtype=bool)
            for file, values in zip((matrix, counts), band, strict=True):
                file.write(values[is_lower].astype("<f4", copy=False).data)
        if n_rows != samples.height:
            raise ValueError(f"the bands hold {n_rows} rows for {samples.height} samples")
    with outputs.open(".grm.id") as file:
        write_table(file, samples.select("FID", "IID"), header=False)
