"""The container of P.model and P.fit: an uncompressed NumPy ``.npz`` archive with a JSON header."""

import io
import json
import zipfile
from collections.abc import Callable, Mapping
from typing import IO, Any, NamedTuple, TypeVar

import numpy as np
import polars as pl

from hail_strat.support.version import __version__
from plink_adapter import storage
from plink_adapter.errors import InputError
from plink_adapter.variant_table import COLUMNS

_ZIP_MAGIC = b"PK"

Content = TypeVar("Content")
Members = Mapping[str, np.ndarray]


class ArchiveFormat(NamedTuple):
    """``refusal`` follows the name of a file that cannot be read, and has a place for the cause."""

    noun: str
    version: int
    refusal: str

    def save(self, file: IO[bytes], header: Mapping[str, Any], members: Members) -> None:
        own = {"format": f"hail-strat {self.noun}", "format_version": self.version, "written_by": __version__}
        text = json.dumps({**own, **header}, default=np.generic.item)
        # `np.savez` would copy each array on its way.
        with zipfile.ZipFile(file, "w") as archive:
            for name, values in {"header": np.frombuffer(text.encode(), np.uint8), **members}.items():
                array = np.ascontiguousarray(values)
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.lib.format.write_array_header_1_0(
                        member, np.lib.format.header_data_from_array_1_0(array)
                    )
                    member.write(array.ravel().view(np.uint8).data)

    def load(
        self, location: storage.Location, build: Callable[[dict[str, Any], Members], Content]
    ) -> Content:
        """``build`` takes the header and the members, and may raise anything to refuse them."""
        with storage.open_binary(location) as file:
            is_on_disk = file.seekable() and not storage.is_url(storage.normalize(location))
            return self._load(file if is_on_disk else _in_memory(file), storage.redact(location), build)

    def _load(
        self, file: IO[bytes], name: str, build: Callable[[dict[str, Any], Members], Content]
    ) -> Content:
        try:
            n_bytes = sum(member.file_size for member in zipfile.ZipFile(file).infolist())
            require(n_bytes <= file.seek(0, io.SEEK_END), "it is compressed")
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                header = json.loads(archive["header"].tobytes())
                require(header["format"] == f"hail-strat {self.noun}", "it is of another format")
                if header["format_version"] <= self.version:
                    return build(header, archive)
        # Whatever the archive and array readers raise, the file is not one of ours.
        except Exception as error:
            is_broken = isinstance(error, zipfile.BadZipFile)
            cause = "it is no archive, or is cut short or damaged" if is_broken else error
            raise InputError(f"{name} {self.refusal.format(cause)}") from None
        raise InputError(
            f"{name} has {self.noun} format {header['format_version']}, and this release reads up to "
            f"{self.version}. Upgrade hail-strat."
        )


def _in_memory(file: IO[bytes]) -> IO[bytes]:
    # The wrong file may be a .bed larger than memory.
    start = file.read(len(_ZIP_MAGIC))
    return io.BytesIO(start + file.read() if start == _ZIP_MAGIC else start)


def require(condition: Any, cause: str) -> None:
    """Refuse an archive while it is being loaded."""
    if not condition:
        raise ValueError(cause)


def variant_members(variants: pl.DataFrame) -> dict[str, np.ndarray]:
    """BP as numbers, and each other column as text with a variant on each line."""
    text = variants.select(pl.col("CHR", "SNP", "A1", "A2").str.join("\n").cast(pl.Binary))
    lines = {column.name: np.frombuffer(column.item(), np.uint8) for column in text}
    return lines | {"BP": variants["BP"].to_numpy()}


def variants_of(members: Members) -> pl.DataFrame:
    """The reverse of `variant_members`."""
    positions = pl.Series("BP", members["BP"].astype(np.int64, casting="safe", copy=False))
    require(positions.dtype == pl.Int64, "its positions make no sense")
    text = pl.DataFrame({name: [members[name].tobytes().decode()] for name in COLUMNS if name != "BP"})
    lines = {column.name: column[0] for column in text.select(pl.all().str.split("\n"))}
    return pl.DataFrame({name: lines.get(name, positions) for name in COLUMNS})
