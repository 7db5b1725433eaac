"""What a model keeps of its labelled samples: each group's mean and covariance on the axes."""

import numpy as np

from plink_adapter.frozen import frozen

#: A smaller group says too little about its spread, and too much about its members.
MIN_GROUP = 3


@frozen
class Groups:
    """``means`` (groups, k) and ``covariances`` (groups, k, k) on the leading k axes.

    The model file fixes the form of ``covariances``: a group's scatter, plus `prior_size` samples' worth of
    the pooled variance of each axis, widened by the error of the mean.
    """

    names: list[str]
    sizes: np.ndarray
    means: np.ndarray
    covariances: np.ndarray

    @classmethod
    def of(cls, scores: np.ndarray, labels: np.ndarray) -> "Groups | None":
        """``labels`` holds a str for each sample. None if no group is large enough."""
        names, codes, sizes = np.unique(labels.astype(str), return_inverse=True, return_counts=True)
        large = np.flatnonzero(sizes >= MIN_GROUP)
        if not len(large):
            return None
        members = [scores[codes == group] for group in large]
        means, sizes, k = np.stack([rows.mean(axis=0) for rows in members]), sizes[large], scores.shape[1]
        scatter = np.stack(
            [(rows - mean).T @ (rows - mean) for rows, mean in zip(members, means, strict=True)]
        )
        pooled = np.diag(np.diag(scatter.sum(axis=0)) / (sizes - 1).sum() + 1e-9 * scores.var(axis=0) + 1e-30)
        return cls(
            names[large].tolist(), sizes, means, (scatter + prior_size(k) * pooled) / _divisors(sizes, k)
        )

    @property
    def k(self) -> int:
        return int(self.means.shape[1])

    @property
    def degrees_of_freedom(self) -> np.ndarray:
        """Of each group's `spreads`."""
        return self.sizes - 1 + prior_size(self.k)

    def spreads(self) -> np.ndarray:
        """The covariance of a new member about each group's mean: (groups, k, k).

        A group borrows from the whole pooled covariance. Its diagonal alone would turn the length of one
        group that is a cline into width, in every direction, of all.
        """
        weight, divisors = prior_size(self.k), _divisors(self.sizes, self.k)
        sums = self.covariances * divisors
        variances = np.diag(sums.sum(axis=0)) / self.degrees_of_freedom.sum()
        scatter = sums - weight * np.diag(variances)
        pooled = scatter.sum(axis=0) / max((self.sizes - 1).sum(), 1)
        spreads: np.ndarray = (scatter + weight * pooled) / divisors
        return spreads


def prior_size(k: int) -> int:
    """Enough samples to keep a small group's covariance from being flat in some direction."""
    return k + 2


def _divisors(sizes: np.ndarray, k: int) -> np.ndarray:
    divisors: np.ndarray = (sizes - 1 + prior_size(k)) / (1 + 1 / sizes)
    return divisors[:, None, None]
