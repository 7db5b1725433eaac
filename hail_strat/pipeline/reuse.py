"""Axes from an earlier run. Where its fit is at hand, the samples keep what it found of them."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from hail_strat.data.fit import NOT_IN_THE_FIT, AxesFrom, Fit, ReuseRecord, Roles, Status
from hail_strat.data.keywords import OPTIONS, described
from hail_strat.data.saved_fit import SavedFit
from hail_strat.data.settings import Settings
from hail_strat.methods.kinship import RelatedPairs
from hail_strat.methods.recognition import PART_OF_GENOME
from hail_strat.pipeline.existing_axes import axes_wanted, fit_from_eigenvec, fit_without_axes
from hail_strat.pipeline.given_axes import GivenAxes
from hail_strat.pipeline.model_axes import Projection
from hail_strat.pipeline.relatives import choose_again
from hail_strat.pipeline.study import Study
from hail_strat.support import progress
from hail_strat.support.option_rules import flag_of


def project(study: Study, settings: Settings, given: GivenAxes) -> Fit:
    assert given.model is not None
    projection = Projection(study, given.model, given.saved, settings.projection)
    fit = projection.fit(settings.axes.fixed_k)
    if given.saved is None:
        return fit
    return replace(fit, reuse=_record(projection.saved_rows, projection.rows_by_id, keeps_screening=False))


def axes_for_test(
    study: Study, settings: Settings, given: GivenAxes, named: Collection[str], testable_axes: int
) -> tuple[Fit, np.ndarray | None]:
    """The axes; and each sample's row in the saved fit, or None if the samples are still to be screened."""
    cohort, saved, k = study.cohort, given.saved, settings.axes.fixed_k
    if saved is None:
        if given.model is not None:
            return project(study, settings, given), None
        if given.scores is not None:
            return fit_from_eigenvec(given.scores, given.roles, k), None
        return fit_without_axes(cohort.n_samples), None

    flag = "--eigenvec" if given.model is None else "--model"
    k = axes_wanted(k, saved.fit.k, flag) if k else min(saved.fit.k, testable_axes)
    if given.model is None:
        rows = by_id = saved.rows_by_id(cohort.samples)
    else:
        projection = Projection(study, given.model, saved, settings.projection)
        rows, by_id = projection.saved_rows, projection.rows_by_id
        if _must_place(projection, settings):
            fit = replace(projection.fit(k), reuse=_record(rows, by_id, keeps_screening=False))
            _mark_outliers(fit.roles, saved, rows)
            return fit, None
    if n_unknown := np.count_nonzero(rows < 0):
        progress.warn(f"{n_unknown:,} samples are not those of the fit, have no scores, and are not tested.")
    fit = _of_samples(saved.fit, rows, k, AxesFrom.EIGENVEC if given.model is None else AxesFrom.MODEL)
    if changed := _changed_screening_flags(saved, settings, named):
        progress.warn(
            f"The fit was made with another {', '.join(changed)}, so relatives, call rates and the kinship's "
            "variants are found again, from the variants of this run alone."
        )
        is_screened = fit.roles.having(Status.RELATED, Status.LOW_CALL_RATE) & ~np.isnan(fit.scores[:, 0])
        fit.roles.assign(is_screened, Status.PROJECTED, "recognised_from_the_fit")
        return replace(fit, screening=None, reuse=_record(rows, by_id, keeps_screening=False)), None
    choose_again(cohort, fit)
    return replace(fit, reuse=_record(rows, by_id, keeps_screening=True)), rows


def _must_place(projection: Projection, settings: Settings) -> bool:
    """A few new samples are not placed by one chromosome, since each job would place them elsewhere."""
    is_new = projection.saved_rows < 0
    can_place = projection.has_enough_variants and projection.genome_share > PART_OF_GENOME
    known = projection.saved_rows[~is_new]
    # The fit knows nothing of a duplicate that has been added since.
    has_additions = is_new.any() or len(np.unique(known)) < len(known)
    return bool(
        settings.projection.shrinkage is not None or is_new.mean() > 0.5 or (has_additions and can_place)
    )


def _of_samples(saved: Fit, rows: np.ndarray, k: int, axes_from: AxesFrom) -> Fit:
    """The fit, for the samples that are these ``rows`` of it; -1 is one that it lacks."""
    assert saved.screening is not None
    assert saved.call_rate is not None
    is_new, roles, graph = rows < 0, Roles(saved.roles.status[rows], saved.roles.reasons[rows]), saved.graph
    roles.assign(is_new, Status.OUTLIER, NOT_IN_THE_FIT)
    # As for any table of scores, no eigenvalues are written for one.
    is_model, unknown = axes_from == AxesFrom.MODEL, np.full(k, np.nan)
    return Fit(
        axes_from=axes_from,
        roles=roles,
        scores=np.where(is_new[:, None], np.nan, saved.scores[rows, :k]),
        n_fitted=saved.n_fitted,
        eigenvalues=saved.eigenvalues[:k] if is_model else unknown,
        variance_shares=saved.variance_shares[:k] if is_model else unknown,
        tracy_widom=saved.tracy_widom[:k] if is_model else unknown,
        axis_prefix=saved.axis_prefix,
        call_rate=np.where(is_new, np.nan, saved.call_rate[rows]),
        screening=replace(saved.screening, relatives=_pairs_among(saved, rows)),
        graph=None if graph is None else replace(graph, components=graph.components[rows] * ~is_new),
    )


def _pairs_among(saved: Fit, rows: np.ndarray) -> RelatedPairs | None:
    if (found := saved.relatives) is None:
        return None
    place = np.full(len(saved.scores), -1)
    place[rows[rows >= 0]] = np.flatnonzero(rows >= 0)
    renumbered = replace(found, pairs=place[found.pairs])
    return renumbered[renumbered.pairs.min(axis=1) >= 0]


def _mark_outliers(roles: Roles, saved: SavedFit, rows: np.ndarray) -> None:
    were_outliers = (rows >= 0) & saved.fit.roles.having(Status.OUTLIER)[rows]
    roles.assign(were_outliers, Status.OUTLIER, saved.fit.roles.reasons[rows[were_outliers]].tolist())


def _changed_screening_flags(saved: SavedFit, settings: Settings, named: Collection[str]) -> list[str]:
    """Those that were given, or that a preset implies, with another value than the fit had."""
    now, changed = described(settings), []
    for name, before in saved.screening_options.items():
        option = OPTIONS[name]
        is_asked = name in named or now[name] != option.default
        # Of a table in memory, only the type's name was saved.
        is_table = option.metadata["kind"] == "file" and str(before).startswith("<")
        if is_asked and (now[name] != before or is_table):
            changed.append(flag_of(name, option.metadata))
    return changed


def _record(rows: np.ndarray, by_id: np.ndarray, *, keeps_screening: bool) -> ReuseRecord:
    is_known = rows >= 0
    is_renamed = is_known & (rows != by_id)
    return ReuseRecord(int(is_known.sum()), int(is_renamed.sum()), keeps_screening)
