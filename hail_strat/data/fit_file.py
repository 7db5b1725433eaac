"""P.fit: a `SavedFit` as a NumPy ``.npz`` archive without pickles."""

import os
from dataclasses import fields
from functools import partial
from typing import IO, Any

import numpy as np
import polars as pl

from hail_strat.data.archive import ArchiveFormat, Members, variant_members, variants_of
from hail_strat.data.fit import AxesFrom, Fit, GraphRecord, KinshipVariants, Origin, Roles, ScreeningRecord
from hail_strat.data.saved_fit import SavedFit
from hail_strat.methods.kinship import RelatedPairs
from plink_adapter import storage

SUFFIX = ".fit"
_FORMAT = ArchiveFormat(
    "fit",
    1,
    "is damaged, or is not a fit of hail-strat: {}. Fit the axes again, or move it away to use the axes "
    "alone.",
)
_ARRAYS = ("scores", "call_rate", "unseen_share", "eigenvalues", "variance_shares", "tracy_widom")


def save_fit(saved: SavedFit, file: IO[bytes], prefix: str) -> None:
    """``prefix`` is where the file goes. Genotypes are also listed relative to it, since folders move."""
    fit, screening, kinship = saved.fit, saved.fit.screening, saved.fit.kinship_variants
    assert screening is not None
    assert kinship is not None
    graph = None if fit.graph is None else dict(vars(fit.graph))
    members: dict[str, Any] = {name: getattr(fit, name) for name in _ARRAYS}
    members |= {
        "status": fit.roles.status,
        "stored_rows": saved.stored_rows,
        "rows": kinship.rows,
        "is_pruned": kinship.is_pruned,
    }
    members |= variant_members(saved.variants)
    if graph is not None:
        members["components"] = graph.pop("components")
    if screening.relatives is not None:
        members |= {f"related_{name}": values for name, values in vars(screening.relatives).items()}
    header = {
        "samples": saved.samples.to_dict(as_series=False),
        "reasons": fit.roles.reasons.tolist(),
        "axes_from": fit.axes_from.name,
        "axis_prefix": fit.axis_prefix,
        "n_fitted": fit.n_fitted,
        "graph": graph,
        "skipped": screening.skipped,
        "is_family_cohort": screening.is_family_cohort,
        "screening_options": saved.screening_options,
        "model_digest": saved.model_digest,
        "origin": None if kinship.origin is None else vars(kinship.origin),
        "checksum": kinship.checksum,
        "files": [storage.redact(path) for path in kinship.files],
        "reading": {
            name: storage.redact(value) if isinstance(value, str) else value
            for name, value in kinship.reading.items()
        },
        "relative_files": [_relative(path, prefix) for path in kinship.files],
    }
    _FORMAT.save(file, header, members)


def load_fit(location: str) -> SavedFit:
    return _FORMAT.load(location, partial(_from_members, folder=os.path.dirname(storage.redact(location))))


def _from_members(header: dict[str, Any], archive: Members, folder: str) -> SavedFit:
    relatives = None
    if "related_pairs" in archive:
        relatives = RelatedPairs(*(archive[f"related_{field.name}"] for field in fields(RelatedPairs)))
    graph, files = header["graph"], header["files"]
    origin = Origin(**header["origin"]) if header.get("origin") else None
    arrays: dict[str, Any] = {name: archive[name] for name in _ARRAYS}
    fit = Fit(
        axes_from=AxesFrom[header["axes_from"]],
        roles=Roles(archive["status"], np.array(header["reasons"], object)),
        n_fitted=header["n_fitted"],
        axis_prefix=header["axis_prefix"],
        screening=ScreeningRecord(header["skipped"], relatives, header["is_family_cohort"]),
        graph=None if graph is None else GraphRecord(components=archive["components"], **graph),
        kinship_variants=KinshipVariants(
            archive["rows"],
            archive["is_pruned"],
            header["checksum"],
            files,
            header.get("reading", {}),
            origin,
        ),
        **arrays,
    )
    moved = [
        path if storage.is_url(path) else os.path.join(os.path.realpath(folder), path)
        for path in header["relative_files"]
    ]
    return SavedFit(
        samples=pl.DataFrame(header["samples"]),
        fit=fit,
        variants=variants_of(archive),
        stored_rows=archive["stored_rows"],
        screening_options=header["screening_options"],
        model_digest=header["model_digest"],
        places=[files, moved] if files else [],
    )


def _relative(path: str, prefix: str) -> str:
    if storage.is_url(path) or storage.is_url(prefix):
        return storage.redact(path)
    # The fileset itself may be links, whose names matter.
    folder, name = os.path.split(path)
    start = os.path.realpath(os.path.dirname(storage.absolute(prefix)))
    return os.path.relpath(os.path.join(os.path.realpath(folder), name), start)
