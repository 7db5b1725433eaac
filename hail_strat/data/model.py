"""Saved axes or a saved panel: all that projection needs, and nothing about any one sample.

The file is a NumPy ``.npz`` archive without pickles; ``docs/files.md`` lists its members.
"""

import re
from typing import IO, Any

import numpy as np
import polars as pl

from hail_strat.data.archive import ArchiveFormat, Members, require, variant_members, variants_of
from hail_strat.data.limits import MAX_K
from hail_strat.methods.eigen import column_lengths
from hail_strat.methods.groups import Groups
from plink_adapter import storage
from plink_adapter.frozen import frozen

_FORMAT = ArchiveFormat(
    "model", 1, "is not a readable model: {}. Give the P.model that pca, eigenstrat or aims wrote."
)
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
_MAY_BE_UNKNOWN = ("eigenvalues", "variance_shares")


@frozen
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
            "n_fitted": self.n_fitted,
            "axis_prefix": self.axis_prefix,
            "groups": None if self.groups is None else self.groups.names,
        }
        members = {name: np.asarray(getattr(self, name), np.float64) for name in (*_PER_VARIANT, *_PER_AXIS)}
        members |= {"loadings": np.asarray(self.loadings, np.float32), **variant_members(self.variants)}
        if self.groups is not None:
            members |= {
                f"group_{name}": getattr(self.groups, name) for name in ("sizes", "means", "covariances")
            }
        _FORMAT.save(file, header, members)

    @classmethod
    def load(cls, location: storage.Location) -> "Model":
        return _FORMAT.load(location, _checked_model)


def _checked_model(header: dict[str, Any], members: Members) -> Model:
    variants, k = variants_of(members), len(members["eigenvalues"])
    require(1 <= k <= MAX_K, "its axes make no sense")
    shapes = dict.fromkeys(_PER_VARIANT, variants.height) | dict.fromkeys(_PER_AXIS, k)
    arrays: dict[str, Any] = {name: _checked_array(members, name, length) for name, length in shapes.items()}
    loadings = _checked_array(members, "loadings", variants.height, k)
    n_fitted, prefix = int(header["n_fitted"]), header["axis_prefix"]
    is_sound = 1 < n_fitted < 10**12 and (column_lengths(loadings) > 1e-9).all()
    require(is_sound and re.fullmatch("[A-Z]{1,9}", prefix), "its axes make no sense")
    groups = None if header["groups"] is None else _checked_groups(header["groups"], members, k)
    return Model(variants, loadings=loadings, n_fitted=n_fitted, axis_prefix=prefix, groups=groups, **arrays)


def _checked_groups(listed: Any, members: Members, k: int) -> Groups:
    names = pl.Series(listed, dtype=pl.String).drop_nulls().to_list()
    n_groups, n_axes = len(names), members["group_means"].shape[1]
    require(1 <= n_axes <= k and n_groups > 0, "its groups are not on its axes")
    require(len(set(names)) == n_groups, "two of its groups have one name")
    groups = Groups(
        names,
        _checked_array(members, "group_sizes", n_groups),
        _checked_array(members, "group_means", n_groups, n_axes),
        _checked_array(members, "group_covariances", n_groups, n_axes, n_axes),
    )
    whitening = np.linalg.inv(np.linalg.cholesky(groups.covariances))
    require((np.abs(whitening) < 1e20).all(), "a group has no spread")
    return groups


def _checked_array(members: Members, name: str, *shape: int) -> np.ndarray:
    array, (low, high) = members[name], _RANGES[name]
    require(array.shape == shape and array.dtype.kind in "fiu", f"{name} has the wrong shape or type")
    known = array[~np.isnan(array)] if name in _MAY_BE_UNKNOWN else array
    is_in_range = not known.size or low <= float(known.min()) <= float(known.max()) <= high
    require(is_in_range, f"{name} is out of range")
    return array.astype(np.float32 if name == "loadings" else np.float64, copy=False)
