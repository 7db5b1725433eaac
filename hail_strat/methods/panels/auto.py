"""The default panel: the one least likely to confuse distant ancestries, chosen without labels.

Samples are clustered on the real axes, finely enough that clines become chains of clusters. A panel
mistakes cluster a for b with a chance of at most exp(-B), where the Bhattacharyya distance B is a sum over
its variants. The loss is the expected size of that mistake:

    sum over pairs of  share_a * share_b * distance_ab * exp(-B_ab)

A pair that is already told apart stops counting, so later variants go to small and to close populations.
"""

import warnings
from collections.abc import Sequence

import numpy as np
from scipy.cluster.vq import kmeans2

from hail_strat.genotypes.engine import Engine
from hail_strat.methods.bands import map_bands
from hail_strat.methods.panels.pool import Panel, Pool, unit_rows
from plink_adapter.frozen import frozen

MAX_CLUSTERS = 32
#: An allele that a cluster seems to lack may only have been missed.
MIN_FREQUENCY = 0.01
#: The length of a shortlist, and the most variants that are chosen from it before it is renewed.
SHORTLIST, CHOICES = 2048, 256
#: A correlation within clusters counts as LD beyond this many standard errors.
LD_ERRORS = 3.0
#: After the forward search, each variant is taken out and the best one put in, this many times over.
SWEEPS = 2


@frozen
class Structure:
    """The real principal axes: unit ``vectors``, their eigenvalues, and how far to trust each."""

    vectors: np.ndarray
    variances: np.ndarray
    shrinkage: np.ndarray


def auto_panel(
    pool: Pool, structure: Structure, size: int, random: np.random.Generator, threads: Engine
) -> Panel:
    """A variant's score is the share of the loss that it removes after those ranked above it."""
    search = _GreedySearch(pool, structure, random, threads)
    search.add(pool.included)
    while len(search.panel) < size:
        search.renew_shortlist()
        for _ in range(min(max(4, len(search.panel) // 2), CHOICES, size - len(search.panel))):
            search.add_best()
    n_included = len(pool.included)
    # In a larger panel no one choice matters enough to revisit.
    if 0 < size - n_included <= CHOICES:
        for _ in range(SWEEPS):
            search.renew_shortlist(also=search.panel[n_included:])
            for _ in range(size - n_included):
                search.drop(n_included)
                search.add_best()
    return search.ranked(n_included)


class _GreedySearch:
    """Builds a panel one variant at a time. Exact gains are computed only for a shortlist of variants."""

    def __init__(
        self, pool: Pool, structure: Structure, random: np.random.Generator, threads: Engine
    ) -> None:
        self.pool, self.threads = pool, threads
        lengths = np.sqrt(structure.variances)
        centres, shares = _clusters(structure.vectors * structure.shrinkage * lengths, random)
        self.angles = _angles(pool, structure.vectors, centres / lengths)
        self.left, self.right = np.triu_indices(len(shares), 1)
        distances = np.linalg.norm(centres[self.left] - centres[self.right], axis=1)
        self.costs = shares[self.left] * shares[self.right] * distances
        self.basis = np.linalg.qr(structure.vectors[pool.decoded_samples])[0].astype(np.float32)
        #: The share of each variant's information that was not in LD with the panel when last shortlisted.
        self.last_unshared = pool.free.astype(np.float32)
        self.panel: list[int] = []
        #: For each member: its distances B, its genotypes within clusters, and their LD with the shortlist.
        self.distances: list[np.ndarray] = []
        self.rows: list[np.ndarray] = []
        self.ld: list[np.ndarray] = []
        self.total = np.zeros(len(self.costs))

    def add(self, variants: np.ndarray) -> None:
        if variants.size:
            self._set_shortlist(variants)
            for place in range(len(variants)):
                self._add(place, self._unshared_information()[place])

    def add_best(self) -> None:
        unshared = self._unshared_information()
        gains = np.where(self.is_member, -1, unshared * (self.reductions @ self._weights(self.total)))
        self.last_unshared[self.shortlist] = unshared
        place = int(gains.argmax())
        self._add(place, unshared[place])

    def drop(self, member: int) -> None:
        self.is_member[self.shortlist == self.panel.pop(member)] = False
        self.total -= self.distances.pop(member)
        self.rows.pop(member)
        outdated = np.flatnonzero(self.ld.pop(member) >= self.most_ld.clip(self._ld_noise))
        self.most_ld[outdated] = np.max([ld[outdated] for ld in self.ld], axis=0, initial=0)

    def renew_shortlist(self, also: Sequence[int] = ()) -> None:
        """Shortlist by the gain's upper bound, sum of weight * B, which is a quadratic form in the angles."""
        form = np.zeros((self.angles.shape[1],) * 2, np.float32)
        form[self.left, self.right] = form[self.right, self.left] = -self._weights(self.total)
        np.fill_diagonal(form, -form.sum(axis=1))
        bounds = np.einsum("ij,ij->i", self.angles @ form, self.angles) * self.last_unshared
        free = np.setdiff1d(np.flatnonzero(self.pool.free), self.panel, assume_unique=True)
        if len(free) > SHORTLIST:
            free = free[np.argpartition(-bounds[free], SHORTLIST)[:SHORTLIST]]
        self._set_shortlist(np.union1d(free, np.array(also, int)))

    def ranked(self, n_included: int) -> Panel:
        """Order the members greedily, so that each leading part is a good panel too."""
        distances = np.array(self.distances)
        reductions, waiting = -np.expm1(-distances), np.ones(len(distances), bool)
        order, scores, total = (
            np.empty(len(distances), int),
            np.empty(len(distances)),
            np.zeros_like(self.total),
        )
        for rank in range(len(order)):
            gains = reductions @ self._weights(total)
            best = rank if rank < n_included else np.where(waiting, gains, -1).argmax()
            order[rank], waiting[best] = best, False
            scores[rank] = gains[best] * (self.costs @ np.exp(-total)) / self.costs.sum()
            total += distances[best]
        return Panel(np.array(self.panel)[order], scores)

    def _set_shortlist(self, variants: np.ndarray) -> None:
        self.shortlist, self.is_member = variants, np.isin(variants, self.panel)
        angles = self.angles[variants]
        self.short_distances = (angles[:, self.left] - angles[:, self.right]) ** 2
        self.reductions = -np.expm1(-self.short_distances)
        self.short_rows = self.pool.decode(variants)
        members = np.array(self.rows, np.float32).reshape(-1, len(self.basis))

        def residualize_and_correlate(band: slice) -> tuple[np.ndarray]:
            rows = self.short_rows[band]
            rows -= (rows @ self.basis) @ self.basis.T
            return (np.abs(unit_rows(rows) @ members.T),)

        self.ld = list(map_bands(self.threads, residualize_and_correlate, *self.short_rows.shape)[0].T.copy())
        # A sweep puts most members back, so their LD is kept for as long as the shortlist.
        self.known_ld = dict(zip(self.panel, self.ld, strict=True))
        self.most_ld = np.max(self.ld, axis=0) if self.ld else np.zeros(len(variants), np.float32)

    @property
    def _ld_noise(self) -> float:
        return min(0.5, LD_ERRORS / len(self.basis) ** 0.5)

    def _unshared_information(self) -> np.ndarray:
        """A second variant with the same contrast and a correlation r adds (1 - r) / (1 + r) as much."""
        r = np.clip((self.most_ld - self._ld_noise) / (1 - self._ld_noise), 0, 1)
        return (1 - r) / (1 + r)

    def _add(self, place: int, unshared: float) -> None:
        self.panel.append(variant := int(self.shortlist[place]))
        self.distances.append(unshared * self.short_distances[place])
        self.rows.append(self.short_rows[place].copy())
        if variant not in self.known_ld:
            self.known_ld[variant] = np.abs(self.short_rows @ self.rows[-1])
        self.ld.append(self.known_ld[variant])
        np.maximum(self.most_ld, self.ld[-1], out=self.most_ld)
        self.total += self.distances[-1]
        self.is_member[place] = True

    def _weights(self, total: np.ndarray) -> np.ndarray:
        """Each pair's share of the loss."""
        losses = self.costs * np.exp(total.min() - total)
        return (losses / losses.sum()).astype(np.float32)


def _clusters(scores: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The centres of k-means, and the share of the samples in each."""
    n_distinct = len(np.unique(scores.round(6), axis=0))
    n_clusters = max(2, min(MAX_CLUSTERS, len(scores) // 4, n_distinct))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "One of the clusters is empty")
        centres, members = kmeans2(scores, n_clusters, iter=20, minit="++", seed=random)
    shares = np.bincount(members, minlength=n_clusters) / len(scores)
    return centres[shares > 0], shares[shares > 0]


def _angles(pool: Pool, vectors: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """arcsin sqrt(p) of each variant in each cluster: B is the squared difference of two of these."""
    scaling = pool.x.scaling
    angles = pool.x.times(vectors).astype(np.float32) @ centres.T.astype(np.float32)
    angles /= np.where(scaling.scale > 0, 2 * scaling.scale, np.inf)[:, None]
    angles += scaling.mean[:, None] / 2
    np.arcsin(np.sqrt(angles.clip(MIN_FREQUENCY, 1 - MIN_FREQUENCY, out=angles), out=angles), out=angles)
    # Only differences matter, and centred ones lose less to rounding.
    angles -= angles.mean(axis=1, keepdims=True)
    return angles
