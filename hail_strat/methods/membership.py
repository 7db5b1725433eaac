"""The group that a sample belongs to, if any, and its proportions of ancestry from all of them.

Under the spiked model a new sample's scores, once corrected for shrinkage, spread about its group's mean as
the fitted members' do. So the groups of a fit predict held-out samples, and a distance has an error rate.
"""

import math
from typing import NamedTuple

import numpy as np

from hail_strat.kernels.mixtures import nearest_mixtures
from hail_strat.methods.groups import Groups
from plink_adapter.frozen import frozen

#: The share of a group's new members that are put in no group.
ERROR_RATE = 1e-3
#: Real groups are clines and clusters of populations, so even a large one has heavier tails than a Gaussian.
#: With these degrees of freedom, held-out samples of 1000 Genomes are refused at about ``ERROR_RATE``.
MAX_DEGREES_OF_FREEDOM = 30
#: The prior odds that a sample given as new was in the fit, as when a callset holds the reference's samples.
ODDS_OF_FITTED = 0.01
#: Makes the solution unique where groups have the same mean.
RIDGE = 0.01


class Assignment(NamedTuple):
    """The likeliest group (-1 for none), its probability with equal priors, and the distance to it."""

    group: np.ndarray
    probability: np.ndarray
    distance: np.ndarray


@frozen
class Membership:
    """Each group as a multivariate t distribution, in coordinates in which genotype sampling has variance 1.

    Attributes
    ----------
    whitening : (k, k) array
        Takes scores to those coordinates.
    limits : (groups,) array
        The squared distance beyond which a sample is not of the group.
    directions, variances : (groups, k, k) and (groups, k) arrays
        The eigenvectors and eigenvalues of each group's spread there.
    """

    whitening: np.ndarray
    means: np.ndarray
    directions: np.ndarray
    variances: np.ndarray
    degrees: np.ndarray
    limits: np.ndarray

    @classmethod
    def of(cls, groups: Groups, noise: np.ndarray) -> "Membership":
        """``noise`` (k, k) is the covariance that genotype sampling gives a fully typed sample's scores."""
        # A panel with as many axes as markers leaves no residual to measure noise by.
        least = 1e-6 * np.diag(groups.covariances.mean(axis=0))
        whitening = np.linalg.inv(np.linalg.cholesky(noise + np.diag(least))).T
        variances, directions = np.linalg.eigh(whitening.T @ groups.spreads() @ whitening)
        degrees = np.minimum(groups.degrees_of_freedom, MAX_DEGREES_OF_FREEDOM)
        # A group that looks narrower than the noise does so by chance, or because a panel was chosen on it.
        variances = np.maximum(variances, 1)
        return cls(
            whitening, groups.means @ whitening, directions, variances, degrees, _limits(groups.k, degrees)
        )

    def proportions(self, scores: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """(samples, groups), each row summing to 1. ``groups`` is each sample's own, or -1.

        Scores are linear in dosages, so a genome's are its proportions times the groups' means (Privé 2022).
        A group may itself lie among others, so a vague prior, of variance 1, favours the sample's own.
        """
        unmixed, is_own = np.eye(len(self.means)), groups[:, None] == np.arange(len(self.means))
        return nearest_mixtures(
            np.hstack([self.means, unmixed]), np.hstack([scores @ self.whitening, is_own]), RIDGE
        )

    def assign(self, scores: np.ndarray, corrections: np.ndarray, sparsity: np.ndarray) -> Assignment:
        """Test each sample against its likeliest group.

        Parameters
        ----------
        scores, corrections : (samples, k) arrays
            The scores, and the factors by which they were enlarged for shrinkage. A sample that the fit has
            seen does not shrink, so it is judged without them where that explains it better.
        sparsity : (samples,) array
            The model's variants over those that a sample has: the factor on its noise.
        """
        squares, log_density = self._densities(scores, sparsity)
        if (corrections != 1).any():
            squares_if_fitted, if_fitted = self._densities(scores / corrections, sparsity)
            log_odds = math.log(ODDS_OF_FITTED) - np.log(corrections).sum(axis=1)
            was_fitted = if_fitted.max(axis=0) + log_odds > log_density.max(axis=0)
            squares = np.where(was_fitted, squares_if_fitted, squares)
            log_density = np.where(was_fitted, if_fitted, log_density)
        best = log_density.argmax(axis=0)
        probability = 1 / np.exp(log_density - log_density.max(axis=0)).sum(axis=0)
        square = squares[best, np.arange(len(scores))]
        is_far = square > self.limits[best]
        return Assignment(np.where(is_far, -1, best), np.where(is_far, np.nan, probability), np.sqrt(square))

    def _densities(self, scores: np.ndarray, sparsity: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Squared Mahalanobis distances, and log densities up to a constant: (groups, samples)."""
        k, degrees = scores.shape[1], self.degrees[:, None]
        offsets = self.directions.transpose(0, 2, 1) @ ((scores @ self.whitening).T - self.means[:, :, None])
        variances = self.variances[:, :, None] + (sparsity - 1)
        squares = np.einsum("gks,gks->gs", offsets, offsets / variances)
        constants = [
            [math.lgamma((d + k) / 2) - math.lgamma(d / 2) - k / 2 * math.log(d)] for d in self.degrees
        ]
        deviance = np.log(variances).sum(axis=1) + (degrees + k) * np.log1p(squares / degrees)
        return squares, np.array(constants) - deviance / 2


def _limits(k: int, degrees: np.ndarray) -> np.ndarray:
    """The squared distance that ``ERROR_RATE`` of each group exceed: k times a quantile of F."""
    logs, (distinct, which) = np.linspace(20, -20, 20_001), np.unique(degrees, return_inverse=True)
    # The density of log(distance^2 / degrees), summed from the far end, spares importing SciPy.
    log_density = k / 2 * logs - (distinct[:, None] + k) / 2 * np.logaddexp(0, logs)
    tails = np.exp(log_density - log_density.max(axis=1, keepdims=True)).cumsum(axis=1)
    limits: np.ndarray = distinct * np.exp(logs[(tails > ERROR_RATE * tails[:, -1:]).argmax(axis=1)])
    return limits[which]
