"""How good a panel is: against the full embedding, within itself and, with labels, on held-out samples."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from hail_strat.methods.panels.pool import Pool, decode, restrict, unit_rows
from hail_strat.methods.panels.selection import PanelSelector

MANTEL_SAMPLES, MANTEL_PERMUTATIONS = 300, 999
R2_EDGES = np.linspace(0, 1, 11)
#: The SVM's time grows as the square of its samples.
MAX_SVM_SAMPLES = 4000


def axis_correlations(panel_scores: np.ndarray, full_scores: np.ndarray) -> np.ndarray:
    """Pearson's r on each axis."""
    return np.einsum("ij,ij->i", unit_rows(panel_scores.T.copy()), unit_rows(full_scores.T.copy()))


def mantel_test(first: np.ndarray, second: np.ndarray, random: np.random.Generator) -> tuple[float, float]:
    """The correlation of the distances between samples in two embeddings, and its permutation P."""
    n = min(len(first), MANTEL_SAMPLES)
    chosen = random.permutation(len(first))[:n]
    fixed, moving = _centred_distances(first[chosen]), _centred_distances(second[chosen])
    orders = [np.arange(n), *(random.permutation(n) for _ in range(MANTEL_PERMUTATIONS))]
    r = np.array([np.vdot(fixed, moving.take(order, 0).take(order, 1)) for order in orders])
    return float(r[0]), float((r >= r[0]).mean())


def _centred_distances(points: np.ndarray) -> np.ndarray:
    """The distances between points, scaled to mean 0 and length 1 off the diagonal, with 0 on it."""
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    distances -= distances.sum() / (distances.size - len(points))
    np.fill_diagonal(distances, 0)
    return (distances / max(float(np.linalg.norm(distances)), 1e-300)).astype(np.float32)


def r2_histogram(pool: Pool, variants: np.ndarray) -> np.ndarray:
    """The number of pairs of these variants with r2 in each bin of ``R2_EDGES``."""
    rows, counts = unit_rows(pool.decode(variants)), np.zeros(len(R2_EDGES) - 1, int)
    for first in range(0, len(rows), 512):
        squares = np.minimum((rows[first : first + 512] @ rows[first:].T) ** 2, 1)
        counts += np.histogram(squares[np.triu(np.ones(squares.shape, bool), 1)], R2_EDGES)[0]
    return counts


@dataclass(frozen=True)
class HeldOut:
    """``n_right`` (splits, methods, sizes, groups) of the ``n_tested`` (splits, groups) samples."""

    n_right: np.ndarray
    n_tested: np.ndarray

    @property
    def accuracy(self) -> np.ndarray:
        """(splits, methods, sizes)."""
        return self.n_right.sum(axis=3) / self.n_tested.sum(axis=1)[:, None, None]

    @property
    def error(self) -> np.ndarray:
        """(methods, sizes, groups); NaN for a group too small to be tested."""
        n_tested = self.n_tested.sum(axis=0)
        return 1 - self.n_right.sum(axis=0) / np.where(n_tested > 0, n_tested, np.nan)


def held_out_accuracy(
    train: Callable[[np.ndarray], PanelSelector],
    groups: np.ndarray,
    methods: Sequence[str],
    sizes: Sequence[int],
    *,
    n_splits: int,
    seed: int,
) -> HeldOut:
    """Choose panels and train an RBF SVM on one half of each group, and predict the other half.

    Parameters
    ----------
    train
        Given the flags of the held-out samples, a selector that has not seen them.
    groups : (n_samples,) int array
        -1 for a sample that is neither trained nor tested on.
    sizes
        Each is scored as the leading part of the largest panel.
    """
    from sklearn.svm import SVC

    n_groups = groups.max() + 1
    n_right = np.zeros((n_splits, len(methods), len(sizes), n_groups), int)
    n_tested = np.zeros((n_splits, n_groups), int)
    for split, random in enumerate(np.random.default_rng(seed).spawn(n_splits)):
        trained, tested = halves(groups, random)
        selector = train(np.isin(np.arange(len(groups)), tested))
        trained, tested = trained[: MAX_SVM_SAMPLES // 2], tested[: MAX_SVM_SAMPLES // 2]
        n_tested[split] = np.bincount(groups[tested], minlength=n_groups)
        for m, method in enumerate(methods):
            panel = selector.panel(method, min(max(sizes), selector.pool.size))
            x = restrict(selector.pool.x, panel.variants)
            known, new = decode(x, trained).T, decode(x, tested).T
            for s, size in enumerate(sizes):
                predicted = SVC().fit(known[:, :size], groups[trained]).predict(new[:, :size])
                n_right[split, m, s] = np.bincount(predicted[predicted == groups[tested]], minlength=n_groups)
    return HeldOut(n_right, n_tested)


def halves(groups: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Samples to train and to test on. A group of odd size has one more to train on.

    Any leading part of either has the groups in proportion.
    """
    shuffled = random.permutation(np.flatnonzero(groups >= 0))
    by_group = shuffled[np.argsort(groups[shuffled], kind="stable")]
    firsts = np.searchsorted(groups[by_group], groups[by_group])
    rank = np.arange(len(by_group)) - firsts
    order = np.argsort(rank // 2 / np.bincount(groups[by_group])[groups[by_group]], kind="stable")
    return by_group[order][rank[order] % 2 == 0], by_group[order][rank[order] % 2 == 1]
