"""Tells the samples of a fit from strangers, by how well their projection reproduces a saved score.

Projected on all the variants, with no correction for shrinkage, a sample that the fit has seen gets its own
score back. With a share f of the variants, the error has 1/f - 1 times the variance that genotype sampling
gives a score. A stranger misses by much more, above all on the later axes, which are each sample's own noise.
"""

from dataclasses import dataclass

import numpy as np

#: The variance that typing a genome again adds, in units of the sampling variance.
RETYPING = 0.1
#: Ancestry varies along a genome, by about this share of an axis's variance.
LOCAL_ANCESTRY = 0.01
#: A match may be this many standard errors out, with variances this many times the expected: an outlier's
#: genotypes stray further from the fit's frequencies than those of the others.
N_ERRORS, SLACK = 5.0, 2.0
#: Strangers are taken to be of the ancestries of up to this many saved samples.
N_ANCESTRIES = 200
#: Where this share of the IDs seems right, the rest may be chance, so each has the second as its log odds.
NEARLY_ALL, TRUSTED_LOG_ODDS = 0.95, 15.0
N_ITERATIONS = 50
#: One chromosome of an admixed genome can be far from its whole. With chromosomes that hold no more than this
#: share of the model's variants, the IDs stand or fall together, and nobody is recognised without one.
PART_OF_GENOME = 0.5
#: The chance that a stranger is as near to someone as a match without an ID must be.
FALSE_MATCH_RATE = 1e-5
#: The distance to this neighbour shows how crowded a place is. The nearer ones may be duplicates.
NEIGHBOUR = 4
#: Without IDs, every new sample is compared with every saved one, for up to this many pairs.
MAX_PAIRS, PAIRS_PER_BATCH = 200_000_000, 1 << 20


@dataclass(frozen=True)
class KnownScores:
    """The samples of a fit, in standard deviations of the genotype sampling on each axis.

    Attributes
    ----------
    own, as_stranger : (n_saved, k) array
        The projection of each sample, and that of a stranger with the same ancestry. NaN if it has no score.
    call_rate : (n_saved,) array
    axis_variance : (k,) array
    genome_share : float
        The share of the model's variants that is on the chromosomes of the new samples.
    """

    own: np.ndarray
    as_stranger: np.ndarray
    call_rate: np.ndarray
    axis_variance: np.ndarray
    genome_share: float

    @property
    def placed(self) -> np.ndarray:
        return np.flatnonzero(~np.isnan(self.own[:, 0]))

    def variances(self, rows: np.ndarray, called_share: np.ndarray) -> np.ndarray:
        """Of the projections of these samples, each from this share of the model's variants."""
        own, call_rate = self.own[rows], self.call_rate[rows, None]
        sampling = 1 / np.maximum(called_share[:, None] * call_rate, 1e-9) - 1
        sampling = sampling + (1 / self.genome_share - 1) * LOCAL_ANCESTRY * (self.axis_variance + own**2)
        # A fitted score is drawn towards 0 by its missing calls, and any score by its wrong ones.
        variances: np.ndarray = RETYPING + sampling + ((1 - call_rate + 0.02) * own) ** 2
        return variances


def recognise(
    known: KnownScores, projected: np.ndarray, called_share: np.ndarray, by_id: np.ndarray
) -> np.ndarray:
    """The saved row of each new sample, or -1 for a stranger.

    Parameters
    ----------
    projected : (n_samples, k) array
        Not corrected for shrinkage, and in the units of ``known``. NaN where the calls are too few to tell.
    by_id : (n_samples,) array
        The saved row that has the sample's ID, or -1.
    """
    rows = np.full(len(by_id), -1)
    named = np.flatnonzero(by_id >= 0)
    is_confirmed = _confirmed(known, projected[named], called_share[named], by_id[named])
    rows[named[is_confirmed]] = by_id[named[is_confirmed]]
    if known.genome_share > PART_OF_GENOME:
        others = np.flatnonzero((rows < 0) & ~np.isnan(projected[:, 0]))
        rows[others] = _nearest(known, projected[others], called_share[others])
    return rows


def _confirmed(
    known: KnownScores, projected: np.ndarray, called_share: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """Whether each sample is more likely its namesake than a stranger, given how the other IDs fare."""
    is_checked = ~np.isnan(projected[:, 0] + known.own[rows, 0])
    if not is_checked.any():
        return ~is_checked
    projected, rows = projected[is_checked], rows[is_checked]
    weights = 1 / known.variances(rows, called_share[is_checked])
    misses = ((projected - known.own[rows]) ** 2 * weights).sum(axis=1)
    is_near = misses <= _tolerance(projected.shape[1])
    log_ratio = np.where(is_near, -misses / 2 - _log_density_as_stranger(known, projected, weights), -np.inf)
    share, log_odds = _share_of_right_ids(log_ratio)
    confirmed = np.full(len(is_checked), share > 0.5)
    if known.genome_share > PART_OF_GENOME:
        confirmed[is_checked] = log_ratio + (TRUSTED_LOG_ODDS if share > NEARLY_ALL else log_odds) > 0
    return confirmed


def _log_density_as_stranger(known: KnownScores, projected: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Without the normal density's constant. ``weights`` are inverse variances."""
    centres = known.as_stranger[known.placed[:: -(-len(known.placed) // N_ANCESTRIES)]]
    densities, step = np.empty(len(projected)), PAIRS_PER_BATCH // len(centres)
    for start in range(0, len(projected), step):
        scores, weight = projected[start : start + step], weights[start : start + step]
        exponents = (scores * weight) @ centres.T - weight @ (centres**2).T / 2
        highest = exponents.max(axis=1)
        mean = np.exp(exponents - highest[:, None]).mean(axis=1)
        densities[start : start + step] = np.log(mean) + highest - (scores**2 * weight).sum(axis=1) / 2
    return densities


def _share_of_right_ids(log_ratio: np.ndarray) -> tuple[float, float]:
    """By expectation-maximisation; and the log odds of one more ID, by Laplace's rule of succession."""
    n_right = float(len(log_ratio))
    for _ in range(N_ITERATIONS):
        log_odds = float(np.log((n_right + 1) / (len(log_ratio) - n_right + 1)))
        n_right = float(np.sum(1 + np.tanh((log_ratio + log_odds) / 2)) / 2)
    return n_right / len(log_ratio), log_odds


def _nearest(known: KnownScores, projected: np.ndarray, called_share: np.ndarray) -> np.ndarray:
    """The saved sample that is within the tolerance, and nearer than chance would put one; or -1."""
    rows, k = np.full(len(projected), -1), projected.shape[1]
    placed = known.placed
    if len(placed) < NEIGHBOUR or len(placed) * len(projected) > MAX_PAIRS:
        return rows
    own, step = known.own[placed], max(1, PAIRS_PER_BATCH // len(placed))
    for start in range(0, len(projected), step):
        batch = slice(start, start + step)
        distances = (own**2).sum(axis=1) - 2 * projected[batch] @ own.T
        nearest = placed[distances.argmin(axis=1)]
        distances.partition(NEIGHBOUR - 1, axis=1)
        crowd = distances[:, NEIGHBOUR - 1] + (projected[batch] ** 2).sum(axis=1)
        # However empty a place is, a stranger of the same ancestry comes this near.
        alike = ((known.own[nearest] - known.as_stranger[nearest]) ** 2).sum(axis=1) + 2 * k
        crowd = np.minimum(crowd, alike)
        misses = (projected[batch] - known.own[nearest]) ** 2
        # Of points scattered in k dimensions, the number within a distance grows as its k-th power.
        chance = (NEIGHBOUR - 1) * (misses.sum(axis=1) / np.maximum(crowd, 1e-9)).clip(max=1) ** (k / 2)
        is_near = (misses / known.variances(nearest, called_share[batch])).sum(axis=1) <= _tolerance(k)
        rows[batch] = np.where(is_near & (chance < FALSE_MATCH_RATE), nearest, -1)
    return rows


def _tolerance(k: int) -> float:
    """For a chi-square on k degrees of freedom, by Wilson and Hilferty (1931)."""
    return float(SLACK * k * (1 - 2 / (9 * k) + N_ERRORS * np.sqrt(2 / (9 * k))) ** 3)
