"""Axes that are neither fitted in this run nor a model's: a table of scores, or none."""

from dataclasses import replace

import numpy as np

from hail_strat.data.fit import AxesFrom, Fit, Roles, Status
from hail_strat.pipeline.screening import Screening
from plink_adapter.errors import InputError


def fit_from_eigenvec(scores: np.ndarray, given_roles: Roles | None, k: int | None) -> Fit:
    """Scores are centred and scaled over the samples that ``given_roles`` call fitted, or over all."""
    k, is_absent = axes_wanted(k, scores.shape[1], "--eigenvec"), np.isnan(scores[:, 0])
    roles = given_roles or all_projected(len(scores), "scores_from_eigenvec")
    roles.assign(is_absent & ~roles.having(Status.LOW_CALL_RATE), Status.OUTLIER, "no_scores_in_eigenvec")
    scaled = roles.fitted if roles.fitted.sum() > k else ~is_absent
    scores = scores[:, :k] - scores[scaled, :k].mean(axis=0)
    lengths = np.linalg.norm(scores[scaled], axis=0)
    if not lengths.all():
        raise InputError(
            f"Axis {lengths.argmin() + 1} of --eigenvec is constant. Lower --k, or check the file."
        )
    unknown = np.full(k, np.nan)
    return Fit(AxesFrom.EIGENVEC, roles, scores / lengths, int(scaled.sum()), unknown, unknown, unknown)


def fit_without_axes(n_samples: int) -> Fit:
    roles, none = all_projected(n_samples, "no_axes"), np.empty(0)
    return Fit(AxesFrom.NOWHERE, roles, np.empty((n_samples, 0)), n_samples, none, none, none)


def with_screening(fit: Fit, screening: Screening) -> Fit:
    """Existing axes, with the relatives and the samples with few calls marked as a fit would mark them."""
    if (found := screening.record.relatives) is not None:
        # Of two relatives one must stay, and the screening may choose the other.
        paired = np.intersect1d(found.pairs, np.flatnonzero(fit.roles.having(Status.RELATED)))
        fit.roles.assign(paired, Status.PROJECTED, "relative_kept_for_the_test")
    for status in (Status.RELATED, Status.LOW_CALL_RATE):
        samples = screening.roles.having(status) & fit.roles.having(Status.FITTED, Status.PROJECTED)
        fit.roles.assign(samples, status, screening.roles.reasons[samples].tolist())
    return replace(fit, call_rate=screening.call_rate, screening=screening.record)


def all_projected(n_samples: int, reason: str) -> Roles:
    roles = Roles.all_fitted(n_samples)
    roles.assign(roles.fitted, Status.PROJECTED, reason)
    return roles


def axes_wanted(k: int | None, available: int, flag: str) -> int:
    if k is not None and k > available:
        raise InputError(f"k={k}, but {flag} holds {available} axes. Lower --k, or leave it out.")
    return k or available
