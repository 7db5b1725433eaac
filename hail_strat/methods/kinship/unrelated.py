"""Chooses who stays, so that no two samples are related."""

import heapq

import numpy as np


def choose_relatives_to_drop(pairs: np.ndarray, priority: np.ndarray) -> dict[int, int]:
    """Leave a large set in which no pair is related; map each sample dropped to a relative that stays.

    Samples are kept greedily: higher ``priority`` first, then whoever has the fewest relatives left.
    """
    relatives = _relatives_of_each(pairs, len(priority))
    n_left = {sample: len(own) for sample, own in relatives.items()}
    urgency = (-priority).tolist()
    queue = sorted((urgency[sample], count, sample) for sample, count in n_left.items())
    dropped: dict[int, int] = {}
    # ``n_left`` holds only the samples that are still undecided.
    while n_left:
        keeper = heapq.heappop(queue)[2]
        if n_left.pop(keeper, None) is None:
            continue
        leaving = [relative for relative in relatives[keeper] if n_left.pop(relative, None) is not None]
        affected = set()
        for relative in leaving:
            dropped[relative] = keeper
            for other in relatives[relative]:
                if other in n_left:
                    n_left[other] -= 1
                    affected.add(other)
        for other in affected:
            heapq.heappush(queue, (urgency[other], n_left[other], other))
    return dropped


def _relatives_of_each(pairs: np.ndarray, n_samples: int) -> dict[int, list[int]]:
    pairs = pairs[pairs[:, 0] != pairs[:, 1]]
    links = np.sort(np.concatenate([pairs @ [n_samples, 1], pairs @ [1, n_samples]]))
    owners, others = np.divmod(links[np.diff(links, prepend=-1) > 0], n_samples)
    starts = np.flatnonzero(np.diff(owners, prepend=-1))
    listed, bounds = others.tolist(), [*starts.tolist(), len(others)]
    return {owner: listed[bounds[at] : bounds[at + 1]] for at, owner in enumerate(owners[starts].tolist())}
