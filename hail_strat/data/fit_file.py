"""P.fit: a `SavedFit` as a NumPy ``.npz`` archive without pickles."""

import io
import json
import os
import zipfile
from dataclasses import fields
from typing import IO, Any

import numpy as np
import polars as pl

from hail_strat.data.fit import AxesFrom, Fit, GraphRecord, KinshipVariants, Roles, ScreeningRecord
from hail_strat.data.model import utf8
from hail_strat.data.saved_fit import SavedFit
from hail_strat.methods.kinship import RelatedPairs
from hail_strat.support.version import __version__
from plink_adapter import storage
from plink_adapter.errors import InputError

SUFFIX = ".fit"
FORMAT, FORMAT_VERSION = "hail-strat fit", 1
_ARRAYS = ("scores", "call_rate", "unseen_share", "eigenvalues", "variance_shares", "tracy_widom")
_VARIANT_TEXT = ("CHR", "SNP", "A1", "A2")
_ZIP_MAGIC = b"PK"


def save_fit(saved: SavedFit, file: IO[bytes], prefix: str) -> None:
    """``prefix`` is where the file goes. Genotypes are also listed relative to it, since folders move."""
    fit, screening, kinship = saved.fit, saved.fit.screening, saved.fit.kinship_variants
    assert screening is not None
    assert kinship is not None
    graph = None if fit.graph is None else dict(vars(fit.graph))
    members: dict[str, Any] = {name: getattr(fit, name) for name in _ARRAYS}
    members |= {
        "status": fit.roles.status,
        "BP": saved.variants["BP"].to_numpy(),
        "stored_rows": saved.stored_rows,
        "rows": kinship.rows,
        "is_pruned": kinship.is_pruned,
    }
    members |= {name: utf8(saved.variants[name].str.join("\n").item()) for name in _VARIANT_TEXT}
    if graph is not None:
        members["components"] = graph.pop("components")
    if screening.relatives is not None:
        members |= {f"related_{name}": values for name, values in vars(screening.relatives).items()}
    header = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "written_by": __version__,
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
        "checksum": kinship.checksum,
        "files": [storage.redact(path) for path in kinship.files],
        "reading": {
            name: storage.redact(value) if isinstance(value, str) else value
            for name, value in kinship.reading.items()
        },
        "relative_files": [_relative(path, prefix) for path in kinship.files],
    }
    np.savez(file, header=utf8(json.dumps(header, default=np.generic.item)), **members)


def load_fit(location: str) -> SavedFit:
    name = storage.redact(location)
    with storage.open_binary(location) as file:
        content = file.read(len(_ZIP_MAGIC))
        content += file.read() if content == _ZIP_MAGIC else b""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as listing:
            if sum(member.file_size for member in listing.infolist()) > len(content):
                raise ValueError("compressed")
        with np.lib.npyio.NpzFile(io.BytesIO(content), allow_pickle=False) as archive:
            header = json.loads(archive["header"].tobytes())
            if header["format"] != FORMAT:
                raise ValueError("another format")
            if header["format_version"] <= FORMAT_VERSION:
                return _from_members(header, archive, os.path.dirname(storage.redact(location)))
    # Whatever the archive and array readers raise, the file is not one of ours.
    except Exception:
        raise InputError(
            f"{name} is damaged, or is not a fit of hail-strat. Fit the axes again, or move it away to use "
            "the axes alone."
        ) from None
    raise InputError(f"{name} was written by a later release. Upgrade hail-strat.")


def _from_members(header: dict[str, Any], archive: Any, folder: str) -> SavedFit:
    relatives = None
    if "related_pairs" in archive:
        relatives = RelatedPairs(*(archive[f"related_{field.name}"] for field in fields(RelatedPairs)))
    graph, files = header["graph"], header["files"]
    fit = Fit(
        axes_from=AxesFrom[header["axes_from"]],
        roles=Roles(archive["status"], np.array(header["reasons"], object)),
        n_fitted=header["n_fitted"],
        axis_prefix=header["axis_prefix"],
        screening=ScreeningRecord(header["skipped"], relatives, header["is_family_cohort"]),
        graph=None if graph is None else GraphRecord(components=archive["components"], **graph),
        kinship_variants=KinshipVariants(
            archive["rows"], archive["is_pruned"], header["checksum"], files, header.get("reading", {})
        ),
        **{name: archive[name] for name in _ARRAYS},
    )
    text = {name: pl.Series([archive[name].tobytes().decode()]).str.split("\n")[0] for name in _VARIANT_TEXT}
    moved = [
        path if storage.is_url(path) else os.path.join(os.path.realpath(folder), path)
        for path in header["relative_files"]
    ]
    return SavedFit(
        samples=pl.DataFrame(header["samples"]),
        fit=fit,
        variants=pl.DataFrame({**text, "BP": archive["BP"]}).select("CHR", "SNP", "BP", "A1", "A2"),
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
