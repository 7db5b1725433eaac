"""Regions where an axis's loadings pile up: inversions and long-range LD (after Prive et al. 2020).

An ancestry axis draws on the whole genome, so its squared loadings, scaled to mean 1, are spread evenly.
A region shows as a run over which their excess over ``BASELINE`` adds up.
"""

from dataclasses import dataclass

import numpy as np

#: A squared loading scores min(value, CAP) - BASELINE, and a run needs MIN_SCORE: five strong variants.
BASELINE, CAP, MIN_SCORE = 4.0, 25.0, 90.0
#: The share of its axis that a run must carry. Less is a selected locus on a real axis.
MIN_SHARE = 0.04
#: Weaker variants lie beyond the last strong one.
MARGIN_BP = 500_000
MAX_ROUNDS = 5
#: In bred lines and few-contig genomes every axis is regional; dropping them all would leave no fit.
MAX_DROPPED_SHARE = 0.2


@dataclass(frozen=True)
class Pileup:
    """Variants ``first`` to ``last`` (inclusive, in the order given) carry ``share`` of ``axis`` (from 1)."""

    first: int
    last: int
    axis: int
    share: float


def find_pileups(loadings: np.ndarray, contig: np.ndarray) -> list[Pileup]:
    """``loadings`` (variants in genome order, axes). Pile-ups come by axis, and may overlap."""
    n_variants = len(loadings)
    boundary = np.flatnonzero(np.diff(contig)) + 1
    pileups = []
    for axis, column in enumerate(loadings.T.astype(np.float64), start=1):
        squares = column**2 / max(np.mean(column**2), 1e-300)
        # A huge loss between contigs ends every run there.
        steps = np.insert(np.minimum(squares, CAP) - BASELINE, boundary, -CAP * n_variants)
        variant_of = np.insert(np.arange(n_variants), boundary, -1)
        walk = np.concatenate([[0.0], np.cumsum(steps)])
        height = walk - np.minimum.accumulate(walk)
        grounded = np.flatnonzero(height == 0)
        for start, end in _high_excursions(height, grounded):
            first, last = int(variant_of[start]), int(variant_of[start + height[start:end].argmax() - 1])
            share = float(squares[first : last + 1].sum() / n_variants)
            if share >= MIN_SHARE:
                pileups.append(Pileup(first, last, axis, share))
    return pileups


def _high_excursions(height: np.ndarray, grounded: np.ndarray) -> list[tuple[int, int]]:
    ends = np.append(grounded[1:], len(height))
    is_high = np.maximum.reduceat(height, grounded) >= MIN_SCORE
    return list(zip(grounded[is_high].tolist(), ends[is_high].tolist(), strict=True))
