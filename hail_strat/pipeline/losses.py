"""Warns when the samples that were set aside are mostly one label, the cases, or one ancestry."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from hail_strat.data.cohort import Cohort
from hail_strat.data.fit import Fit, Status
from hail_strat.support import progress

#: The chance of a warning when samples are lost at random, over all the groups and causes tried.
FALSE_ALARM_RATE = 0.01
#: In a large cohort any difference is significant, so a group must also lose this many times its share.
MIN_RISK_RATIO = 2.0
#: An end of an axis begins this many standard deviations out: more than projection displaces anyone.
END_OF_AXIS = 0.5

#: Why samples of each status go, and the flag that keeps them.
_CAUSES = {
    Status.LOW_CALL_RATE: ("for a low call rate", "--min-call-rate 0"),
    Status.OUTLIER: ("as outliers", "--outlier-rounds 0"),
    Status.RELATED: ("as relatives", "--no-kinship"),
}


@dataclass(frozen=True)
class _Group:
    """``members`` are compared with the rest of those of whom it is ``known`` whether they belong."""

    name: str
    members: np.ndarray
    known: np.ndarray
    #: For an end of an axis, the other end.
    opposite: np.ndarray | None = None


def warn_of_uneven_losses(cohort: Cohort, fit: Fit, left_out: np.ndarray) -> None:
    """Lead the summary with the group that bears the losses, if one does. ``left_out`` flags the samples."""
    if not left_out.any() or left_out.all():
        return
    # By cause too, so that many relatives from everywhere do not hide one group's failed calls.
    losses = [left_out & fit.roles.having(Status(status)) for status in np.unique(fit.roles.status[left_out])]
    if len(losses) > 1:
        losses.append(left_out)
    n_groups, found = 0, []
    for group in _groups(cohort, fit, left_out):
        n_groups += 1
        if (log_p := min(_log_p(group, lost) for lost in losses)) < math.log(FALSE_ALARM_RATE):
            # A name says more than an end of an axis, so those sort last.
            found.append((group.opposite is not None, log_p, _describe(group, fit, left_out)))
    limit = math.log(FALSE_ALARM_RATE / max(1, n_groups * len(losses)))
    if uneven := [finding for finding in found if finding[1] < limit]:
        progress.warn(min(uneven)[2], lead=True)


def _groups(cohort: Cohort, fit: Fit, left_out: np.ndarray) -> Iterator[_Group]:
    if cohort.labels is not None:
        known = cohort.labels.is_not_null().to_numpy()
        for label in cohort.labels.drop_nulls().unique().sort():
            members = (cohort.labels == label).fill_null(False).to_numpy()
            yield _Group(f"samples labelled {label}", members, known)
    # Of two relatives the case stays, so it is no news that those who go are controls.
    is_by_chance = ~(left_out & fit.roles.having(Status.RELATED))
    for phenotype in cohort.phenotypes:
        if phenotype.is_binary:
            known = ~np.isnan(phenotype.values)
            yield _Group(f"cases of {phenotype.name}", phenotype.values == 1, known)
            yield _Group(f"controls of {phenotype.name}", phenotype.values == 0, known & is_by_chance)
    for axis in range(fit.k if fit.pca is None else fit.pca.n_significant):
        scores, name = fit.scores[:, axis], fit.axis_names[axis]
        known = ~np.isnan(scores)
        if len(staying := scores[known & ~left_out]):
            low = scores < staying.mean() - END_OF_AXIS * staying.std()
            high = scores > staying.mean() + END_OF_AXIS * staying.std()
            yield _Group(f"samples of the ancestry at the low end of {name}", low, known, high)
            yield _Group(f"samples of the ancestry at the high end of {name}", high, known, low)


def _log_p(group: _Group, lost: np.ndarray) -> float:
    """Of so many of the ``lost`` being in the group; 0 unless they are most of the lost, or of the group."""
    lost, members = lost & group.known, group.members & group.known
    n, n_lost, n_members, n_both = (np.count_nonzero(x) for x in (group.known, lost, members, lost & members))
    is_most = 2 * n_both > min(n_lost, n_members)
    if not is_most or n_both * (n - n_members) <= MIN_RISK_RATIO * (n_lost - n_both) * n_members:
        return 0.0
    log_p = log_hypergeometric_tail(n_both, n_lost, n_members, n)
    if group.opposite is None:
        return log_p
    # Outliers and samples with few calls lie far out by nature, so they must also favour one end.
    n_far = n_both + np.count_nonzero(lost & group.opposite)
    ways = [_log_choose(n_far, count) for count in range(n_both, n_far + 1)]
    return max(log_p, float(np.logaddexp.reduce(ways)) - n_far * math.log(2))


def log_hypergeometric_tail(n_both: int, n_drawn: int, n_marked: int, n: int) -> float:
    """The log of the chance that ``n_both`` or more of those drawn from ``n`` are marked (Fisher's test)."""
    ways = [
        _log_choose(n_marked, count) + _log_choose(n - n_marked, n_drawn - count)
        for count in range(n_both, min(n_drawn, n_marked) + 1)
    ]
    return float(np.logaddexp.reduce(ways)) - _log_choose(n, n_drawn)


def _log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)


def _describe(group: _Group, fit: Fit, left_out: np.ndarray) -> str:
    lost, others = left_out & group.members, group.known & ~group.members
    counts = {status: np.count_nonzero(lost & fit.roles.having(status)) for status in _CAUSES}
    causes = [(count, *_CAUSES[status]) for status, count in counts.items() if count]
    message = (
        f"Those set aside are not a random part of the cohort: {lost.sum():,} of the {group.members.sum():,} "
        f"{group.name} went, against {(left_out & others).sum():,} of the {others.sum():,} others."
    )
    remedies = [f"{count:,} went {why}, and {flag} keeps them." for count, why, flag in causes]
    return " ".join([message, *remedies])
