"""Tells the samples of a fit from strangers, by how well their projection reproduces a saved score.

Projected on all the variants, with no correction for shrinkage, a sample that the fit has seen gets its own
score back. With a share f of the variants, the error has 1/f - 1 times the variance that genotype sampling
gives a score. A stranger misses by much more, above all on the later axes, which are each sample's own noise.
"""

from typing import NamedTuple

import numpy as np

from hail_strat.genotypes.engine import Engine
from hail_strat.methods.bands import map_bands
from plink_adapter.frozen import frozen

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
MAX_PAIRS = 200_000_000
#: The exponential of less than this counts for nothing beside 1, and is slow to compute.
MIN_EXPONENT = -50.0


@frozen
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


class NewScores(NamedTuple):
    """The samples to recognise, in the units of `KnownScores`; NaN where the calls are too few to tell.

    Attributes
    ----------
    projected, imputed : (n_samples, k) arrays
        By least squares, and with missing calls at the mean. Neither is corrected for shrinkage.
    called_share : (n_samples,) array
        Of the model's variants.
    """

    projected: np.ndarray
    imputed: np.ndarray
    called_share: np.ndarray


def recognise(threads: Engine, known: KnownScores, new: NewScores, by_id: np.ndarray) -> np.ndarray:
    """The saved row of each new sample, or -1 for a stranger. ``by_id`` is the row that has its ID, or -1."""
    rows, named = np.full(len(by_id), -1), np.flatnonzero(by_id >= 0)
    is_confirmed = _confirmed(threads, known, new.projected[named], new.called_share[named], by_id[named])
    rows[named[is_confirmed]] = by_id[named[is_confirmed]]
    if known.genome_share > PART_OF_GENOME:
        # A fit puts missing calls at the mean. On few axes that moves a score past its neighbours, so a
        # fitted sample's own calls find it only when they are scored in the same way.
        for scores, is_eligible in ((new.projected, True), (new.imputed, new.called_share < 1)):
            others = np.flatnonzero((rows < 0) & is_eligible & ~np.isnan(scores[:, 0]))
            rows[others] = _nearest(threads, known, scores[others], new.called_share[others])
    return rows


def _confirmed(
    threads: Engine, known: KnownScores, projected: np.ndarray, called_share: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """Whether each sample is more likely its namesake than a stranger, given how the other IDs fare."""
    is_checked = ~np.isnan(projected[:, 0] + known.own[rows, 0])
    if not is_checked.any():
        return ~is_checked
    log_ratio = _log_ratios(threads, known, projected[is_checked], called_share[is_checked], rows[is_checked])
    share, log_odds = _share_of_right_ids(log_ratio)
    confirmed = np.full(len(is_checked), share > 0.5)
    if known.genome_share > PART_OF_GENOME:
        confirmed[is_checked] = log_ratio + (TRUSTED_LOG_ODDS if share > NEARLY_ALL else log_odds) > 0
    return confirmed


def _log_ratios(
    threads: Engine, known: KnownScores, projected: np.ndarray, called_share: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """The log of each projection's density if it is that of its saved row, over that if of a stranger."""
    placed = known.placed
    centres = known.as_stranger[placed[:: -(-len(placed) // N_ANCESTRIES)]]
    terms = np.hstack([centres, -(centres**2) / 2]).T

    def task(band: slice) -> tuple[np.ndarray]:
        scores, weights = projected[band], 1 / known.variances(rows[band], called_share[band])
        misses = ((scores - known.own[rows[band]]) ** 2 * weights).sum(axis=1)
        exponents = np.hstack([scores * weights, weights]) @ terms
        exponents -= (highest := exponents.max(axis=1))[:, None]
        mean = np.exp(exponents.clip(MIN_EXPONENT, out=exponents), dtype=np.float32).mean(axis=1)
        as_stranger = np.log(mean) + highest - (scores**2 * weights).sum(axis=1) / 2
        return (np.where(misses <= _tolerance(scores.shape[1]), -misses / 2 - as_stranger, -np.inf),)

    return map_bands(threads, task, len(projected), len(centres))[0]


def _share_of_right_ids(log_ratio: np.ndarray) -> tuple[float, float]:
    """By expectation-maximisation; and the log odds of one more ID, by Laplace's rule of succession."""
    n_right = float(len(log_ratio))
    for _ in range(N_ITERATIONS):
        log_odds = float(np.log((n_right + 1) / (len(log_ratio) - n_right + 1)))
        n_right = float(np.sum(1 + np.tanh((log_ratio + log_odds) / 2)) / 2)
    return n_right / len(log_ratio), log_odds


def _nearest(
    threads: Engine, known: KnownScores, projected: np.ndarray, called_share: np.ndarray
) -> np.ndarray:
    """The saved sample that is within the tolerance, and nearer than chance would put one; or -1."""
    placed, k = known.placed, projected.shape[1]
    if len(placed) < NEIGHBOUR or not 0 < len(placed) * len(projected) <= MAX_PAIRS:
        return np.full(len(projected), -1)
    own = known.own[placed]
    terms = np.vstack([-2 * own.T, (own**2).sum(axis=1)])
    extended, lengths = np.column_stack([projected, np.ones(len(projected))]), (projected**2).sum(axis=1)
    # Of points scattered in k dimensions, the number within a distance grows as its k-th power. So a match
    # is no chance if a place this many times as wide, in squared distance, holds under NEIGHBOUR samples.
    widening = ((NEIGHBOUR - 1) / FALSE_MATCH_RATE) ** (2 / k)

    def task(band: slice) -> tuple[np.ndarray, ...]:
        # Squared, and less each new sample's own squared length.
        distances = extended[band] @ terms
        nearest = distances.argmin(axis=1)
        reach = widening * ((projected[band] - own[nearest]) ** 2).sum(axis=1)
        is_within = distances <= (reach - lengths[band])[:, None]
        return placed[nearest], reach, is_within.sum(axis=1, dtype=np.int32)

    nearest, reach, n_within = map_bands(threads, task, len(projected), len(placed))
    misses = (projected - known.own[nearest]) ** 2 / known.variances(nearest, called_share)
    # However empty a place is, a stranger of the same ancestry comes this near.
    alike = ((known.own[nearest] - known.as_stranger[nearest]) ** 2).sum(axis=1) + 2 * k
    is_match = (misses.sum(axis=1) <= _tolerance(k)) & (n_within < NEIGHBOUR) & (reach < alike)
    return np.where(is_match, nearest, -1)


def _tolerance(k: int) -> float:
    """For a chi-square on k degrees of freedom, by Wilson and Hilferty (1931)."""
    return float(SLACK * k * (1 - 2 / (9 * k) + N_ERRORS * np.sqrt(2 / (9 * k))) ** 3)
