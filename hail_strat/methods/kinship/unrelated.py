"""Chooses who stays, so that no two samples are related."""

import numpy as np

from hail_strat.kernels.unrelated import keepers_of


def choose_relatives_to_drop(pairs: np.ndarray, priority: np.ndarray) -> dict[int, int]:
    """Leave a large set in which no pair is related; map each sample dropped to a relative that stays.

    Samples are kept greedily: higher ``priority`` first, then whoever has the fewest relatives left.
    """
    if not len(pairs):
        return {}
    keepers = keepers_of(pairs, np.unique(-priority, return_inverse=True)[1])
    dropped = np.flatnonzero(keepers >= 0)
    return dict(zip(dropped.tolist(), keepers[dropped].tolist(), strict=True))
