"""Reads what ``--model`` or ``--eigenvec`` names, and the fit that it came from where that is at hand."""

import os
from typing import Any

import numpy as np
import polars as pl

from hail_strat.data import fit_file
from hail_strat.data.analysis import Analysis
from hail_strat.data.fit import Roles, Status
from hail_strat.data.model import Model
from hail_strat.data.saved_fit import SavedFit, digest_of
from hail_strat.data.settings import ProjectionSettings
from hail_strat.support import progress
from plink_adapter import storage
from plink_adapter.columns import read_columns
from plink_adapter.eigenvectors import read_eigenvec
from plink_adapter.errors import InputError
from plink_adapter.frozen import frozen
from plink_adapter.matching import no_match
from plink_adapter.outputs import SUMMARY
from plink_adapter.records import read_record

#: P.eigenvec has the digits of a float32.
WRITTEN_PRECISION = 1e-6


@frozen
class GivenAxes:
    """A ``model``, the ``scores`` of the cohort's samples, or neither.

    ``saved`` is the fit that they came from. Without it, scores may still come with ``roles``.
    """

    model: Model | None = None
    scores: np.ndarray | None = None
    saved: SavedFit | None = None
    roles: Roles | None = None


def read_given_model(settings: ProjectionSettings) -> GivenAxes:
    """It needs nothing of the input, so a fault shows before that is exported or converted."""
    return GivenAxes() if settings.model is None else _read_model(settings.model)


def with_given_scores(given: GivenAxes, settings: ProjectionSettings, samples: pl.DataFrame) -> GivenAxes:
    return given if settings.eigenvec is None else _read_scores(settings.eigenvec, samples)


def _read_model(source: Any) -> GivenAxes:
    if isinstance(source, Model):
        return GivenAxes(model=source)
    if isinstance(source, Analysis):
        if source.fit.model is None:
            raise InputError(
                f"This result of {source.command} holds no model. Give one of pca, eigenstrat or aims."
            )
        return GivenAxes(model=source.fit.model, saved=SavedFit.of(source))
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            f"model= is a {type(source).__name__}. Give a P.model, a result of pca, or a Table of loadings."
        )
    model, saved = Model.load(source), _load(_beside(source, ".model", fit_file.SUFFIX))
    if saved is not None and saved.model_digest != digest_of(model):
        _warn_of_another_fit(source)
        saved = None
    return GivenAxes(model=model, saved=saved)


def _read_scores(source: Any, samples: pl.DataFrame) -> GivenAxes:
    if isinstance(source, Analysis):
        if (saved := SavedFit.of(source)) is None:
            return _read_scores(_as_table(source), samples)
        if np.isnan(scores := _saved_scores(saved, samples)).all():
            raise no_match("The result given as eigenvec=", "sample", saved.samples["IID"], samples["IID"])
        return GivenAxes(scores=scores, saved=saved)
    if not isinstance(source, str | os.PathLike):
        scores = read_eigenvec(source, samples)
        has_status = {"STATUS", "REASON"} <= set(getattr(source, "columns", ()))
        return GivenAxes(scores=scores, roles=_read_roles(source, samples) if has_status else None)
    if (location := _beside(source, ".eigenvec", fit_file.SUFFIX)) is None:
        return GivenAxes(scores=read_eigenvec(source, samples), roles=_outliers_beside(source, samples))
    saved = _load(location)
    if saved is not None and saved.has_samples(samples) and _were_written_together(source, location):
        # The text is these scores, rounded, and slow to parse.
        return GivenAxes(scores=saved.fit.scores, saved=saved)
    scores = read_eigenvec(source, samples)
    if saved is not None:
        exact = _saved_scores(saved, samples)
        if exact.shape == scores.shape and np.allclose(scores, exact, WRITTEN_PRECISION, 0, equal_nan=True):
            return GivenAxes(scores=exact, saved=saved)
        _warn_of_another_fit(source)
    return GivenAxes(scores=scores)


def _were_written_together(eigenvec: storage.Location, fit: str) -> bool:
    """Whether the summary beside them vouches for both files. From a store, parsing is the smaller cost."""
    if storage.is_url(fit) or (summary := _beside(eigenvec, ".eigenvec", SUMMARY)) is None:
        return False
    files = {".eigenvec": storage.normalize(eigenvec), fit_file.SUFFIX: fit}
    try:
        written = read_record(summary).fingerprints
        return all(suffix in written and written[suffix].matches(file) for suffix, file in files.items())
    except InputError:
        # The summary may be private.
        return False


def _saved_scores(saved: SavedFit, samples: pl.DataFrame) -> np.ndarray:
    rows = saved.rows_by_id(samples)
    return np.where(rows[:, None] >= 0, saved.fit.scores[rows], np.nan)


def _as_table(analysis: Analysis) -> pl.DataFrame:
    fit = analysis.fit
    if not fit.k:
        raise InputError("The result given as eigenvec= has no axes. Give one of pca or laplacian.")
    scores = (pl.Series(name, axis) for name, axis in zip(fit.axis_names, fit.scores.T, strict=True))
    return analysis.cohort.samples.select("FID", "IID", *fit.roles.columns(), *scores)


def _read_roles(table: Any, samples: pl.DataFrame) -> Roles:
    """A sample that the table lacks, or whose status is none of ours, is projected."""
    columns = read_columns(table, samples, names=["STATUS", "REASON"], default_name="COLUMN")
    names, reasons = (column.values.cast(pl.String) for column in columns)
    codes = {status.name.lower(): status.value for status in Status}
    status = names.replace_strict(codes, default=Status.PROJECTED.value, return_dtype=pl.Int8)
    return Roles(status.to_numpy(writable=True), reasons.fill_null(".").to_numpy().astype(object))


def _outliers_beside(eigenvec: storage.Location, samples: pl.DataFrame) -> Roles | None:
    """Those of a P.samples, if it lists the samples of P.eigenvec under the titles that we write."""
    if (location := _beside(eigenvec, ".eigenvec", ".samples")) is None:
        return None
    statuses, scores = (storage.read_bytes(each).splitlines() for each in (location, eigenvec))
    status_ids, score_ids = ([line.split(b"\t", 2)[:2] for line in lines[1:]] for lines in (statuses, scores))
    if statuses[:1] != [b"FID\tIID\tSTATUS\tREASON"] or status_ids != score_ids:
        return None
    roles = _read_roles(location, samples)
    roles.assign(~roles.having(Status.OUTLIER), Status.PROJECTED, "scores_from_eigenvec")
    if n_outliers := roles.having(Status.OUTLIER).sum():
        progress.say(f"Leaving out the {n_outliers:,} outliers that {storage.redact(location)} lists.")
    return roles


def _beside(location: storage.Location, suffix: str, other_suffix: str) -> str | None:
    """The file with the same prefix and the other suffix, if there is one."""
    path, query = storage.split_query(storage.normalize(location))
    other = path.removesuffix(suffix) + other_suffix + query
    try:
        return other if path.endswith(suffix) and storage.size(other) is not None else None
    except InputError:
        # A link that is signed for one file refuses to say whether others exist.
        return None


def _load(location: str | None) -> SavedFit | None:
    if location is None:
        return None
    try:
        with storage.open_binary(location) as file:
            file.read(1)
    except InputError as error:
        # The owner of a shared model may keep its fit private.
        progress.warn(f"The axes are used without their fit, and so without its outliers. {error}")
        return None
    return fit_file.load_fit(location)


def _warn_of_another_fit(source: storage.Location) -> None:
    progress.warn(
        f"The .fit file beside {storage.redact(source)} is not used, nor are its outliers left out: it "
        "belongs to other axes, or these were edited. To choose samples or axes, use --keep and --k."
    )
