"""Saved axes or a saved panel: all that projection needs, and nothing about any one sample.

The file is a NumPy ``.npz`` archive without pickles; ``docs/files.md`` lists its members.
"""

import io
import json
import re
import zipfile
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
import polars as pl

from hail_strat.data.limits import MAX_K
from hail_strat.methods.eigen import column_lengths
from hail_strat.methods.groups import Groups
from hail_strat.support.version import __version__
from plink_adapter import storage
from plink_adapter.errors import InputError

FORMAT, FORMAT_VERSION = "hail-strat model", 1
_TEXT_COLUMNS = ("CHR", "SNP", "A1", "A2")
_PER_VARIANT, _PER_AXIS = ("mean", "scale"), ("eigenvalues", "variance_shares", "shrinkage", "noise")
#: Far wider than any fit gives, and narrow enough that projection cannot overflow.
_RANGES = {
    "mean": (0, 2),
    "scale": (1e-3, 1e5),
    "loadings": (-1e9, 1e9),
    "eigenvalues": (0, 1e12),
    "variance_shares": (0, 2),
    "shrinkage": (1e-9, 1e3),
    "noise": (0, 1e24),
    "group_sizes": (1, 1e12),
    "group_means": (-1e12, 1e12),
    "group_covariances": (-1e24, 1e24),
}
_ZIP_MAGIC = b"PK"


@dataclass(frozen=True)
class Model:
    """A sample's ``(dosage - mean) * scale`` is about ``loadings @ (scores * shrinkage)``.

    Attributes
    ----------
    variants : DataFrame
        CHR (canonical), SNP, BP, A1 and A2; dosages count A1.
    noise : (k,) array
        The variance that genotype sampling gives the corrected score of a fully typed sample.
    is_published
        Whether it is another program's loadings, of whose samples and shrinkage nothing is known. Such a
        model keeps that program's scale of scores, and is never saved.
    """

    variants: pl.DataFrame
    mean: np.ndarray
    scale: np.ndarray
    loadings: np.ndarray
    eigenvalues: np.ndarray
    variance_shares: np.ndarray
    shrinkage: np.ndarray
    noise: np.ndarray
    n_fitted: int
    axis_prefix: str = "PC"
    groups: Groups | None = None
    is_published: bool = False

    def noise_covariance(self) -> np.ndarray:
        """``noise`` as a matrix. A panel's loadings are not orthogonal, so its scores' errors correlate."""
        loadings = self.loadings / column_lengths(self.loadings).astype(np.float64)
        inverse = np.linalg.inv(loadings.T @ loadings + 1e-7 * np.eye(len(self.noise)))
        factors = np.sqrt(self.noise / inverse.diagonal())
        covariance: np.ndarray = inverse * np.outer(factors, factors)
        return covariance

    def save(self, file: IO[bytes]) -> None:
        header = {
            "format": FORMAT,
            "format_version": FORMAT_VERSION,
            "written_by": __version__,
            "n_fitted": self.n_fitted,
            "axis_prefix": self.axis_prefix,
            "groups": None if self.groups is None else self.groups.names,
        }
        members: dict[str, Any] = {
            name: getattr(self, name).astype(np.float64) for name in (*_PER_VARIANT, *_PER_AXIS)
        }
        members |= {
            "header": utf8(json.dumps(header)),
            "loadings": self.loadings.astype(np.float32, copy=False),
        }
        members |= {name: utf8(self.variants[name].str.join("\n").item()) for name in _TEXT_COLUMNS}
        members["BP"] = self.variants["BP"].to_numpy()
        if self.groups is not None:
            members |= {
                f"group_{name}": getattr(self.groups, name) for name in ("sizes", "means", "covariances")
            }
        np.savez(file, **members)

    @classmethod
    def load(cls, location: storage.Location) -> "Model":
        name = storage.redact(location)
        with storage.open_binary(location) as file:
            # The wrong file may be a .bed larger than memory.
            content = file.read(len(_ZIP_MAGIC))
            content += file.read() if content == _ZIP_MAGIC else b""
        try:
            with np.lib.npyio.NpzFile(io.BytesIO(content), allow_pickle=False) as archive:
                sizes = [member.file_size for member in zipfile.ZipFile(io.BytesIO(content)).infolist()]
                _require(sum(sizes) <= len(content), "it is compressed")
                header = json.loads(archive["header"].tobytes())
                _require(header["format"] == FORMAT, "it is of another format")
                if header["format_version"] > FORMAT_VERSION:
                    raise InputError(
                        f"{name} has model format {header['format_version']}, and this release reads up to "
                        f"{FORMAT_VERSION}. Upgrade hail-strat."
                    )
                return cls._from_members(header, archive)
        except InputError:
            raise
        # Whatever the archive and array readers raise, the file is not one of ours.
        except Exception as error:
            cause = (
                "it is no archive, or is cut short or damaged"
                if isinstance(error, zipfile.BadZipFile)
                else error
            )
            raise InputError(
                f"{name} is not a readable model: {cause}. "
                "Give the P.model that pca, eigenstrat or aims wrote."
            ) from None

    @classmethod
    def _from_members(cls, header: dict[str, Any], archive: Any) -> "Model":
        def numbers(name: str, *shape: int) -> np.ndarray:
            array: np.ndarray = archive[name]
            _require(
                array.shape == shape and array.dtype.kind in "fiu", f"{name} has the wrong shape or type"
            )
            array, (low, high) = array.astype(np.float64), _RANGES[name]
            is_unknown = np.isnan(array) & (name in ("eigenvalues", "variance_shares"))
            _require((is_unknown | ((low <= array) & (array <= high))).all(), f"{name} is out of range")
            return array

        text = {
            name: pl.Series([archive[name].tobytes().decode()]).str.split("\n")[0] for name in _TEXT_COLUMNS
        }
        variants = pl.DataFrame({**text, "BP": archive["BP"].astype(np.int64, casting="safe")}).select(
            "CHR", "SNP", "BP", "A1", "A2"
        )
        k, groups = len(archive["eigenvalues"]), None
        _require(variants.dtypes[2] == pl.Int64 and 1 <= k <= MAX_K, "its variants or axes make no sense")
        if header["groups"] is not None:
            names, width = (
                pl.Series(header["groups"], dtype=pl.String).drop_nulls().to_list(),
                archive["group_means"].shape[1],
            )
            _require(1 <= width <= k and len(names) > 0, "its groups are not on its axes")
            _require(len(set(names)) == len(names), "two of its groups have one name")
            shape = len(names), width
            sizes = numbers("group_sizes", len(names))
            groups = Groups(
                names, sizes, numbers("group_means", *shape), numbers("group_covariances", *shape, width)
            )
            whitening = np.linalg.inv(np.linalg.cholesky(groups.covariances))
            _require((np.abs(whitening) < 1e20).all(), "a group has no spread")
        arrays: dict[str, Any] = {name: numbers(name, variants.height) for name in _PER_VARIANT} | {
            n: numbers(n, k) for n in _PER_AXIS
        }
        n_fitted, prefix = int(header["n_fitted"]), header["axis_prefix"]
        loadings = numbers("loadings", variants.height, k)
        is_sound = 1 < n_fitted < 10**12 and (column_lengths(loadings) > 1e-9).all()
        _require(is_sound and re.fullmatch("[A-Z]{1,9}", prefix), "its axes make no sense")
        return cls(
            variants, loadings=loadings, n_fitted=n_fitted, axis_prefix=prefix, groups=groups, **arrays
        )


def _require(condition: Any, cause: str) -> None:
    if not condition:
        raise ValueError(cause)


def utf8(text: str) -> np.ndarray:
    return np.frombuffer(text.encode(), np.uint8)
