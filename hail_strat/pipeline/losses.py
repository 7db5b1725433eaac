"""Warns when the samples that were set aside are mostly one label, the cases, or one ancestry."""

import math
from collections.abc import Iterator
from itertools import chain

import numpy as np

from hail_strat.data.cohort import Cohort
from hail_strat.data.fit import NOT_IN_THE_FIT, Fit, Status
from hail_strat.methods.reference_calls import NO_REFERENCE_CALLS
from hail_strat.support import progress
from plink_adapter.frozen import frozen

#: The chance of a warning when samples are lost at random, over all the groups and causes tried.
FALSE_ALARM_RATE = 0.01
#: In a large cohort any difference is significant, so a group must also lose this many times its share.
MIN_RISK_RATIO = 2.0
#: An end of an axis begins this many standard deviations out: more than projection displaces anyone.
END_OF_AXIS = 0.5
#: On an axis that shrinks projected scores to less than this, the projected cluster for that reason alone.
MIN_HELD_OUT_SCALE = 0.8
#: A cluster reaches this many times as far as its median member.
CLUSTER_REACH = 2.0

#: Why samples of each status go, and the flag that keeps them.
_CAUSES = {
    Status.LOW_CALL_RATE: ("for a low call rate", "--min-call-rate 0"),
    Status.OUTLIER: ("as outliers", "--outlier-rounds 0"),
    Status.RELATED: ("as relatives", "--no-kinship"),
}


@frozen
class _Group:
    """``members`` are compared with the rest of those of whom it is ``known`` whether they belong."""

    name: str
    members: np.ndarray
    known: np.ndarray
    #: For an end of an axis, the other end.
    opposite: np.ndarray | None = None
    #: Flags those who must not count as evidence, since the method put them in the group.
    is_biased: np.ndarray | bool = False
    #: For a cluster, each sample's distance from its centre.
    distance: np.ndarray | None = None


def warn_of_uneven_losses(cohort: Cohort, fit: Fit, left_out: np.ndarray) -> None:
    """Lead the summary with the group that bears the losses, if one does. ``left_out`` flags the samples."""
    # A reused fit set nobody aside that it never saw.
    left_out = left_out & (fit.roles.reasons != NOT_IN_THE_FIT)
    if not left_out.any() or left_out.all():
        return
    # By cause too, so that many relatives from everywhere do not hide one group's failed calls.
    losses = [left_out & fit.roles.having(Status(status)) for status in np.unique(fit.roles.status[left_out])]
    if len(losses) > 1:
        losses.append(left_out)
    # A name says more than a place on the axes, so names come first.
    kinds = (_named_groups(cohort, fit), chain(_ends_of_axes(fit, left_out), _clusters(fit, losses)))
    n_groups, found = 0, []
    for rank, groups in enumerate(kinds):
        for group in groups:
            n_groups += 1
            for lost in losses:
                if (log_p := _log_p(group, lost)) < math.log(FALSE_ALARM_RATE):
                    found.append((rank, log_p, _describe(group, fit, lost)))
    limit = math.log(FALSE_ALARM_RATE / max(1, n_groups * len(losses)))
    if uneven := [finding for finding in found if finding[1] < limit]:
        progress.warn(min(uneven)[2], lead=True)


def _named_groups(cohort: Cohort, fit: Fit) -> Iterator[_Group]:
    if cohort.labels is not None:
        known = cohort.labels.is_not_null().to_numpy()
        for label in cohort.labels.drop_nulls().unique().sort():
            members = (cohort.labels == label).fill_null(False).to_numpy()
            yield _Group(f"samples labelled {label}", members, known)
    # Of two relatives the case stays, so it is no news that those who go are controls.
    is_related = fit.roles.having(Status.RELATED)
    for phenotype in cohort.phenotypes:
        if phenotype.is_binary:
            known = ~np.isnan(phenotype.values)
            yield _Group(f"cases of {phenotype.name}", phenotype.values == 1, known)
            yield _Group(f"controls of {phenotype.name}", phenotype.values == 0, known, is_biased=is_related)


def _significant_scores(fit: Fit) -> np.ndarray:
    return fit.scores if fit.pca is None else fit.scores[:, : fit.pca.n_significant]


def _ends_of_axes(fit: Fit, left_out: np.ndarray) -> Iterator[_Group]:
    for scores, name in zip(_significant_scores(fit).T, fit.axis_names, strict=False):
        known = ~np.isnan(scores)
        if len(staying := scores[known & ~left_out]):
            low = scores < staying.mean() - END_OF_AXIS * staying.std()
            high = scores > staying.mean() + END_OF_AXIS * staying.std()
            yield _Group(f"samples of the ancestry at the low end of {name}", low, known, high)
            yield _Group(f"samples of the ancestry at the high end of {name}", high, known, low)


def _clusters(fit: Fit, losses: list[np.ndarray]) -> Iterator[_Group]:
    """An ancestry that is lost whole has no axis of its own, and may lie in the middle of the others."""
    scores = _significant_scores(fit)
    if fit.pca is not None and fit.model is not None:
        scores = scores[:, fit.model.shrinkage[: scores.shape[1]] >= MIN_HELD_OUT_SCALE]
    known = ~np.isnan(scores).any(axis=1)
    for lost in losses:
        # Half of the lost show where the cluster is, and the other half whether it is one.
        guides = lost & known & (np.cumsum(lost & known) % 2 == 0)
        if scores.size and guides.any():
            distance = np.linalg.norm(scores - np.median(scores[guides], axis=0), axis=1)
            members = distance < CLUSTER_REACH * np.median(distance[guides])
            yield _Group(
                "samples in one cluster of ancestry", members, known, is_biased=guides, distance=distance
            )


def _log_p(group: _Group, lost: np.ndarray) -> float:
    """Of so many of the ``lost`` being in the group; 0 unless they are most of the lost, or of the group."""
    counted = group.known & ~np.asarray(group.is_biased)
    lost, members = lost & counted, group.members & counted
    n, n_lost, n_members, n_both = (int(x.sum()) for x in (counted, lost, members, lost & members))
    is_most = 2 * n_both > min(n_lost, n_members)
    if not is_most or n_both * (n - n_members) <= MIN_RISK_RATIO * (n_lost - n_both) * n_members:
        return 0.0
    log_p = log_hypergeometric_tail(n_both, n_lost, n_members, n)
    if group.opposite is None:
        return log_p
    # Outliers and samples with few calls lie far out by nature, so they must also favour one end.
    n_far = n_both + int((lost & group.opposite).sum())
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


def _whole(group: _Group, lost: np.ndarray) -> np.ndarray:
    """The members. A cluster is tested on its core, and reaches on while most samples are ``lost``."""
    if group.distance is None:
        return group.members
    outside = np.flatnonzero(group.known & ~group.members)
    outside = outside[np.argsort(group.distance[outside])]
    lead = np.cumsum(np.append(0, np.where(lost[outside], 1, -1)))
    members = group.members.copy()
    members[outside[: lead.argmax()]] = True
    return members


def _describe(group: _Group, fit: Fit, lost: np.ndarray) -> str:
    members = _whole(group, lost)
    ours, others = lost & members, group.known & ~members
    sentences = [
        f"Those set aside are not a random part of the cohort: {ours.sum():,} of the {members.sum():,} "
        f"{group.name} went, against {(lost & others).sum():,} of the {others.sum():,} "
        f"{'others' if group.distance is None else 'further from its centre'}."
    ]
    # No flag makes these usable.
    lack_calls = ours & (fit.roles.reasons == NO_REFERENCE_CALLS)
    if lack_calls.any():
        sentences.append(f"{lack_calls.sum():,} went for lack of homozygous reference (0/0) calls.")
    for status, (why, flag) in _CAUSES.items():
        if count := np.count_nonzero(ours & ~lack_calls & fit.roles.having(status)):
            sentences.append(f"{count:,} went {why}, and {flag} keeps them.")
    return " ".join(sentences)
