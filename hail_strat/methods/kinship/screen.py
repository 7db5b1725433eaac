"""Screens every pair on a sketch of the variants, and lists the candidates in bounded memory."""

import math
from collections.abc import Iterable
from dataclasses import field

import numpy as np

from hail_strat.genotypes.engine import Engine
from hail_strat.genotypes.source import Genotypes
from hail_strat.kernels import pairs as kernels
from hail_strat.methods.kinship.king import NOISE, kinship_in, pair_keys, sample_planes
from hail_strat.support.batches import batches
from plink_adapter.frozen import frozen

SKETCH_VARIANTS = 8192
#: The screen passes pairs up to this many standard errors under the threshold.
SCREEN_ERRORS = 4.0
TILE_SAMPLES = 2048
#: A tile is screened this many rows at a time, since all its pairs may be candidates.
STRIP_SAMPLES = 256
#: A list is thinned when it has more pairs than both of these allow.
MAX_PAIRS, MAX_PAIRS_PER_SAMPLE = 500_000, 20
#: In a thinned list each sample is the first of this many pairs, besides that with its closest relative.
N_NEIGHBOURS = 12


def sketch_variants(maf: np.ndarray, seed: int) -> np.ndarray:
    """Common variants, which say most about kinship, in random order."""
    commoner = np.argsort(-maf, kind="stable")[: max(SKETCH_VARIANTS, len(maf) // 2)]
    return np.random.default_rng(seed).permutation(commoner)[:SKETCH_VARIANTS]


@frozen
class Candidates:
    """``pairs`` with their ``kinship`` in the sketch. Any pair not listed is of two ``crowded`` samples."""

    pairs: np.ndarray = field(default_factory=lambda: np.empty((0, 2), np.int32))
    kinship: np.ndarray = field(default_factory=lambda: np.empty(0, np.float32))
    crowded: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))

    @classmethod
    def gathered(cls, lists: Iterable["Candidates"], max_pairs: int) -> "Candidates":
        """All in one, which is thinned whenever it grows past ``max_pairs``."""
        held, n_pairs = [cls()], 0
        for more in lists:
            if len(more.pairs):
                held.append(more)
                if (n_pairs := n_pairs + len(more.pairs)) > max_pairs:
                    held = [cls._joined(held).thinned()]
                    n_pairs = len(held[0].pairs)
        return cls._joined(held)

    @classmethod
    def _joined(cls, lists: list["Candidates"]) -> "Candidates":
        return cls(
            np.concatenate([each.pairs for each in lists]),
            np.concatenate([each.kinship for each in lists]),
            np.unique(np.concatenate([each.crowded for each in lists])),
        )

    def thinned(self) -> "Candidates":
        """The closest pairs show the duplicates. Chains of neighbours show most of a family as related."""
        order = np.argsort(pair_keys(self.pairs))
        pairs, kinship = self.pairs[order], self.kinship[order]
        kept = np.arange(len(pairs)) - np.searchsorted(pairs[:, 0], pairs[:, 0]) < N_NEIGHBOURS
        n_samples = pairs.max() + 1
        highest, closest = np.full(n_samples, -np.inf, np.float32), np.full(n_samples, -1)
        for side in pairs.T:
            np.maximum.at(highest, side, kinship)
        for side in pairs.T:
            rows = np.flatnonzero(kinship == highest[side])
            np.maximum.at(closest, side[rows], rows)
        kept[closest[closest >= 0]] = True
        crowded = np.flatnonzero(np.bincount(pairs[~kept].ravel()))
        return Candidates(pairs[kept], kinship[kept], np.union1d(self.crowded, crowded))


def screen_pairs(
    sketch: Genotypes, samples: np.ndarray, n_variants: int, min_kinship: float, engine: Engine
) -> Candidates:
    """The pairs of ``samples`` (sorted indices) that may be above ``min_kinship`` on all ``n_variants``.

    The ``sketch`` is on this machine, and the ``engine`` compares the pairs.
    """
    # The screen's estimate differs from the final one only through the variants that it has not read.
    unread = 1 - min(sketch.n_variants, kernels.MIN_SCREENED) / n_variants
    margin = SCREEN_ERRORS * NOISE * math.sqrt(unread)
    screen = kernels.KinshipScreen.of(sample_planes(sketch, samples), min_kinship, margin)

    max_pairs = MAX_PAIRS

    def listed(firsts: range, seconds: range) -> Candidates:
        pairs = screen.candidates(firsts, seconds)
        return Candidates(pairs, np.nan_to_num(kinship_in(screen.planes, pairs), nan=-1).astype(np.float32))

    def task(tile: tuple[range, range]) -> Candidates:
        strips = batches(tile[0], STRIP_SAMPLES)
        return Candidates.gathered((listed(strip, tile[1]) for strip in strips), max_pairs)

    bands = batches(range(len(samples)), TILE_SAMPLES)
    tiles = [(first, second) for index, first in enumerate(bands) for second in bands[index:]]
    lists = engine.stream(task, tiles, 12 * max_pairs)
    found = Candidates.gathered(lists, max(max_pairs, MAX_PAIRS_PER_SAMPLE * len(samples)))
    if len(found.crowded):
        found = found.thinned()
    order = np.argsort(pair_keys(found.pairs))
    return Candidates(samples[found.pairs[order]], found.kinship[order], samples[found.crowded])
