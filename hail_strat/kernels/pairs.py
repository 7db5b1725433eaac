"""Statistics of pairs of rows, from bit planes: LD between variants, and kinship between samples."""

import numpy as np

from hail_strat.kernels.calls import CALLS, Calls, Counts, SampleMask, aligned
from hail_strat.kernels.native import Kernel
from plink_adapter.frozen import frozen

CALLS_PER_VECTOR = 512
#: The kinship screen always reads this many variants, so shorter rows must be padded.
MIN_SCREENED = 2560

_PLANES = "uint64[:, :, :]"
_split_planes = Kernel("pairs.split_planes", **CALLS, planes=_PLANES)
_prune = Kernel(
    "pairs.prune",
    planes=_PLANES,
    window_start="int64[:]",
    window_end="int64[:]",
    maf="float64[:]",
    max_r2="float64",
    kept="uint8[:]",
)
_r_squared = Kernel(
    "pairs.r_squared",
    planes=_PLANES,
    firsts="int64[:]",
    other_planes=_PLANES,
    seconds="int64[:]",
    out="float64[:]",
)
_king_counts = Kernel("pairs.king_counts", planes=_PLANES, pairs="int64[:, :]", out="int32[:, :]")
_shared_calls = Kernel("pairs.shared_calls", firsts=_PLANES, seconds=_PLANES, out="int32[:, :]")
_quick_limits = Kernel(
    "pairs.quick_limits", planes=_PLANES, min_kinship="float64", margin="float64", limits="int64[:]"
)
_screen = Kernel(
    "pairs.screen",
    planes=_PLANES,
    limits="int64[:]",
    bounds="int64[:]",
    min_kinship="float64",
    margin="float64",
    pairs="int32[:, :]",
    n_found="int64[:]",
)


def empty_planes(n_rows: int, n_calls: int) -> np.ndarray:
    """Three bits a call, as (rows, vectors, 24 words). All the calls are missing."""
    return aligned((n_rows, -(-n_calls // CALLS_PER_VECTOR), 24), np.uint64, zeroed=True)


def bit_planes(calls: Calls, mask: SampleMask) -> np.ndarray:
    planes = empty_planes(len(calls), calls.n_samples)
    _split_planes(*calls.arguments(mask), planes)
    return planes


def column_counts(planes: np.ndarray) -> Counts:
    """Of each column of calls, over the rows. The columns come in no useful order, and with the padding."""
    sums = np.unpackbits(planes.view(np.uint8), axis=2).sum(axis=0, dtype=np.int32)
    homozygous, two_copies, called = sums.reshape(-1, 3, CALLS_PER_VECTOR).swapaxes(0, 1).reshape(3, -1)
    return Counts(np.column_stack([len(planes) - called, called - homozygous, two_copies]), len(planes))


def prune(
    planes: np.ndarray, start: np.ndarray, end: np.ndarray, maf: np.ndarray, max_r2: float
) -> np.ndarray:
    """Flag variants to keep, so that no kept v is correlated with a kept one in ``start[v] : end[v]``.

    Of a correlated pair the higher MAF stays, and on a tie the earlier, as in PLINK.
    """
    kept = np.ones(len(planes), np.uint8)
    _prune(planes, start, end, maf, max_r2, kept)
    return kept.view(bool)


def r_squared(
    planes: np.ndarray, firsts: np.ndarray, other_planes: np.ndarray, seconds: np.ndarray
) -> np.ndarray:
    """Of ``planes[firsts]`` with ``other_planes[seconds]``, pair by pair; 0 where either is constant."""
    r2 = np.empty(len(firsts))
    _r_squared(planes, firsts, other_planes, seconds, r2)
    return r2


def king_counts(planes: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Per pair, over the variants that both have: how many, opposite homozygotes, a heterozygote beside a
    homozygote, and the heterozygotes of the first and of the second."""
    counts = np.empty((len(pairs), 5), np.int32)
    _king_counts(planes, np.ascontiguousarray(pairs, np.int64), counts)
    return counts


def shared_calls(firsts: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """(len(firsts), len(seconds)): the number of calls that both rows of bit planes have."""
    counts = np.empty((len(firsts), len(seconds)), np.int32)
    _shared_calls(firsts, seconds, counts)
    return counts


@frozen
class KinshipScreen:
    """Finds the pairs whose kinship is at most ``margin / sqrt(heterozygotes)`` under ``min_kinship``.

    Most pairs are dismissed on the first 2,560 variants; the rest are tested on twice as many, and so on.
    """

    planes: np.ndarray
    limits: np.ndarray
    min_kinship: float
    margin: float

    @classmethod
    def of(cls, planes: np.ndarray, min_kinship: float, margin: float) -> "KinshipScreen":
        """``planes`` has a row for each sample, of at least `MIN_SCREENED` variants in random order."""
        limits = np.empty(len(planes), np.int64)
        _quick_limits(planes, min_kinship, margin, limits)
        return cls(planes, limits, min_kinship, margin)

    def candidates(self, firsts: range, seconds: range) -> np.ndarray:
        """(n_pairs, 2) of a first and a later second."""
        pairs, n_found = np.empty((len(firsts) * len(seconds), 2), np.int32), np.zeros(1, np.int64)
        bounds = np.array([firsts.start, firsts.stop, seconds.start, seconds.stop])
        _screen(self.planes, self.limits, bounds, self.min_kinship, self.margin, pairs, n_found)
        return pairs[: n_found[0]].copy()
