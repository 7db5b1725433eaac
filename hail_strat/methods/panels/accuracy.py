"""How often a panel gives held-out samples their own label."""

from collections.abc import Callable, Sequence

import numpy as np
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from hail_strat.methods.panels.pool import decode
from hail_strat.methods.panels.selection import PanelSelector
from plink_adapter.frozen import frozen

#: The SVM's time grows as the square of its samples.
MAX_SVM_SAMPLES = 4000
#: So many samples' kernel values are held at a time when predicting.
PREDICTED_AT_ONCE = 250


@frozen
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
    n_groups = groups.max() + 1
    n_right = np.zeros((n_splits, len(methods), len(sizes), n_groups), int)
    n_tested = np.zeros((n_splits, n_groups), int)
    for split, random in enumerate(np.random.default_rng(seed).spawn(n_splits)):
        trained, tested = halves(groups, random)
        selector = train(np.isin(np.arange(len(groups)), tested))
        trained, tested = trained[: MAX_SVM_SAMPLES // 2], tested[: MAX_SVM_SAMPLES // 2]
        n_tested[split] = np.bincount(groups[tested], minlength=n_groups)
        panels = []
        for method in methods:
            variants = selector.panel(method, min(max(sizes), selector.pool.size)).variants
            x = selector.pool.x.of_variants(variants)
            known, new = decode(x, trained).T, decode(x, tested).T
            panels += [(known[:, :size], groups[trained], new[:, :size]) for size in sizes]
        predictions = selector.threads.scatter(panels).map(lambda panel: svm_predictions(*panel))
        counts = [np.bincount(found[found == groups[tested]], minlength=n_groups) for found in predictions]
        n_right[split] = np.reshape(counts, n_right.shape[1:])
    return HeldOut(n_right, n_tested)


def svm_predictions(known: np.ndarray, groups: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Those of scikit-learn's default SVC, whose kernel is many times quicker as products of matrices."""
    known, new = known.astype(np.float64), new.astype(np.float64)
    gamma = 1 / (known.shape[1] * known.var() or 1)
    machine = SVC(kernel="precomputed").fit(rbf_kernel(known, gamma=gamma), groups)
    parts = np.array_split(new, -(-len(new) // PREDICTED_AT_ONCE))
    return np.concatenate([machine.predict(rbf_kernel(part, known, gamma)) for part in parts])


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
