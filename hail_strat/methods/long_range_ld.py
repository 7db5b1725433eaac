"""Regions where an axis's loadings pile up: inversions and long-range LD (after Prive et al. 2020).

An ancestry axis draws on the whole genome, so its squared loadings, scaled to mean 1, are spread evenly.
A region shows as a run over which their excess over ``BASELINE`` adds up.
"""

import numpy as np

from plink_adapter.frozen import frozen

#: A squared loading scores min(value, CAP) - BASELINE, and a run needs MIN_SCORE: five strong variants.
BASELINE, CAP, MIN_SCORE = 4.0, 25.0, 90.0
#: The share of its axis that a run must carry. Less is a selected locus on a real axis.
MIN_SHARE = 0.04
#: Weaker variants lie beyond the last strong one.
MARGIN_BP = 500_000
MAX_ROUNDS = 5
#: In bred lines and few-contig genomes every axis is regional; dropping them all would leave no fit.
MAX_DROPPED_SHARE = 0.2


@frozen
class Pileup:
    """Variants ``first`` to ``last`` (inclusive, in the order given) carry ``share`` of ``axis`` (from 1)."""

    first: int
    last: int
    axis: int
    share: float


def find_pileups(loadings: np.ndarray, contig: np.ndarray) -> list[Pileup]:
    """``loadings`` (variants in genome order, axes). Pile-ups come by axis, and may overlap."""
    n_variants, pileups = len(loadings), []
    # A huge loss between contigs ends every run there.
    losses = CAP * n_variants * np.cumsum(np.diff(contig, prepend=contig[:1]) != 0)
    for axis, column in enumerate(loadings.T, start=1):
        squares = np.square(column, dtype=np.float64)
        squares /= max(squares.mean(), 1e-300)
        # A run begins and peaks at strong variants, so the walk is needed only there.
        strong, capped = np.flatnonzero(squares > BASELINE), np.minimum(squares, CAP)
        walk = np.cumsum(capped)[strong] - BASELINE * (strong + 1) - losses[strong]
        for start, peak in _high_runs(walk - (capped[strong] - BASELINE), walk):
            first, last = int(strong[start]), int(strong[peak])
            share = float(squares[first : last + 1].sum() / n_variants)
            if share >= MIN_SHARE:
                pileups.append(Pileup(first, last, axis, share))
    return pileups


def _high_runs(before: np.ndarray, after: np.ndarray) -> list[tuple[int, int]]:
    """Given the walk around each step up: the steps that leave a new low, and peak ``MIN_SCORE`` above it."""
    lowest = np.minimum.accumulate(before)
    starts, height = np.flatnonzero(before == lowest), after - lowest
    ends = np.append(starts[1:], len(height))
    high = np.flatnonzero(np.maximum.reduceat(height, starts) >= MIN_SCORE)
    return [(starts[run], starts[run] + height[starts[run] : ends[run]].argmax()) for run in high]
