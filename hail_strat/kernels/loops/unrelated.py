"""The greedy choice of samples of whom no two are related."""

from hail_strat.kernels.loops.codes import Array
from hail_strat.kernels.loops.simd import loop

DECIDED = (1 << 63) - 1


@loop
def _set_key(tree: Array, sample: int, key: int) -> None:
    """The samples' keys are the second half of ``tree``, and node i holds the lesser of 2i and 2i + 1."""
    node = len(tree) // 2 + sample
    while node and tree[node] != key:
        tree[node] = key
        key, node = min(key, tree[node ^ 1]), node // 2


@loop
def choose(starts: Array, relatives: Array, keys: Array, tree: Array, keepers: Array) -> None:
    """The sample with the least key stays, and is written into ``keepers`` for its undecided relatives.

    A key ends in its sample, modulo their number, and falls by that number with each relative who goes.
    """
    n_samples = len(keys)
    tree[:] = DECIDED
    for sample in range(n_samples):
        _set_key(tree, sample, keys[sample])
    while tree[1] != DECIDED:
        keeper = tree[1] % n_samples
        _set_key(tree, keeper, DECIDED)
        for leaving in relatives[starts[keeper] : starts[keeper + 1]]:
            if tree[n_samples + leaving] != DECIDED:
                keepers[leaving] = keeper
                _set_key(tree, leaving, DECIDED)
                for other in relatives[starts[leaving] : starts[leaving + 1]]:
                    if tree[n_samples + other] != DECIDED:
                        _set_key(tree, other, tree[n_samples + other] - n_samples)
