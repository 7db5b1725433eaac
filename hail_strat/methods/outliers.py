"""Outliers on the leading axes (Price et al. 2006), and the small populations that only look like them."""

import numpy as np

from hail_strat.methods.call_rates import sample_call_rates
from hail_strat.methods.standardized import Standardized

#: The paper looks at this many axes, whatever K is.
N_AXES = 10
MIN_POPULATION = 5
#: Samples cluster when they are closer to each other than this share of their distance from the centre.
CLUSTER_RADIUS = 0.5
#: A larger share of the cohort sets the axes' standard deviations itself.
MAX_MINORITY = 1 / 3
#: So many samples show the spread of any population that is too large to be a tight cluster.
MAX_COMPARED = 20_000
#: The least diverse human populations have two thirds of the species' heterozygosity.
MIN_HETEROZYGOSITY = 0.2


def standard_scores(vectors: np.ndarray) -> np.ndarray:
    leading = vectors[:, :N_AXES]
    scores: np.ndarray = (leading - leading.mean(axis=0)) / leading.std(axis=0)
    return scores


def in_population(scores: np.ndarray, flagged: np.ndarray) -> np.ndarray:
    """Which of the ``flagged`` samples (indices) belong to a cluster of five or more.

    Neighbours count even if they fall just short of being flagged. Otherwise a population that
    straddles the threshold would lose a few members in every round.
    """
    squares = np.einsum("ij,ij->i", scores, scores)
    distant = np.flatnonzero(squares >= (1 - CLUSTER_RADIUS) ** 2 * squares[flagged].min(initial=np.inf))
    is_member = np.zeros(len(scores), bool)
    for sample in flagged:
        distances = squares[distant] + squares[sample] - 2 * scores[distant] @ scores[sample]
        neighbours = distant[distances < CLUSTER_RADIUS**2 * squares[sample]]
        is_member[neighbours] |= len(neighbours) >= MIN_POPULATION
    return is_member[flagged]


def usual_in_population(scores: np.ndarray, flagged: np.ndarray, max_sd: float) -> np.ndarray:
    """Which of the ``flagged`` samples are within ``max_sd`` by the spread of their own population.

    Alleles that are rare in the cohort weigh more, so the later axes may all be the noise of one minority.
    A population is a cluster on the axes before the first on which the sample stands out.
    """
    rows, is_usual = np.arange(0, len(scores), -(-len(scores) // MAX_COMPARED)), np.zeros(len(flagged), bool)
    for place, sample in enumerate(flagged):
        own, others = scores[sample], scores[rows[rows != sample]]
        is_out = np.abs(own) > max_sd
        earlier = slice(max(1, int(is_out.argmax())))
        distances = np.cumsum((others[:, earlier] - own[earlier]) ** 2, axis=1)
        for is_near in (distances < CLUSTER_RADIUS**2 * np.cumsum(own[earlier] ** 2)).T:
            if MIN_POPULATION <= is_near.sum() < MAX_MINORITY * len(others):
                spread = np.sqrt(np.mean(others[np.ix_(is_near, is_out)] ** 2, axis=0))
                is_usual[place] |= (np.abs(own[is_out]) <= max_sd * spread).all()
    return is_usual


def is_heterozygous_enough(matrix: Standardized, samples: np.ndarray) -> np.ndarray:
    """Whether these fitted samples could be a population of the cohort.

    Other species and reference genomes also cluster, but have next to no heterozygous call.
    """
    mask, chosen = matrix.scaling.mask, matrix.samples[samples]
    n_heterozygous = matrix.genotypes.sum(lambda block: block.calls.count_by_sample(mask, heterozygous=True))
    n_called = sample_call_rates(matrix.genotypes) * matrix.genotypes.n_variants
    usual = matrix.counts.n_heterozygous.sum() / matrix.counts.n_called.sum()
    enough: np.ndarray = n_heterozygous[chosen] >= np.floor(MIN_HETEROZYGOSITY * usual * n_called[chosen])
    return enough
