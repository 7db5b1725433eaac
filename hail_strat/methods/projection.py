"""Places samples on fitted axes, by least squares over the variants that each one has."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from hail_strat.genotypes.blocks import Block
from hail_strat.genotypes.source import Genotypes
from hail_strat.kernels.calls import SampleMask
from hail_strat.kernels.products import CenteredCalls, Columns, accumulator, ungroup
from hail_strat.methods.eigen import column_lengths

#: Bounds the per-sample normal equations that are held at a time.
MAX_ENTRIES = 16 << 20
#: Bounds the products of pairs of loadings that a worker holds.
MAX_TILE_ENTRIES = 1 << 20
#: So many samples' normal equations stay in the cache while they are built and solved.
SOLVED_AT_ONCE = 512
#: On so few axes it takes precise loadings and scores to recognise a sample among its neighbours.
FEW_AXES = 3


class Projected(NamedTuple):
    """Samples on axes, with no correction for shrinkage.

    Attributes
    ----------
    scores : (n_samples, k) array
        NaN for a sample whose calls do not determine them.
    n_called : (n_samples,) array
        Its calls at variants whose ``scale`` is not 0.
    imputed_scores : (n_samples, k) array
        With each missing call at the mean, as in a fit. They hold for orthogonal loadings only.
    """

    scores: np.ndarray
    n_called: np.ndarray
    imputed_scores: np.ndarray


def least_squares_scores(
    genotypes: Genotypes, mean: np.ndarray, scale: np.ndarray, loadings: np.ndarray
) -> Projected:
    """For each sample the s that minimises ``|(g - mean) * scale - loadings @ s|`` over its calls."""
    k, n_samples = loadings.shape[1], genotypes.n_samples
    step = max(256, MAX_ENTRIES // (k * k))
    batches = [np.arange(start, min(start + step, n_samples)) for start in range(0, n_samples, step)]
    placed = [_place(genotypes.select(samples=batch), mean, scale, loadings) for batch in batches]
    return Projected(*map(np.concatenate, zip(*placed, strict=True)))


def _place(genotypes: Genotypes, mean: np.ndarray, scale: np.ndarray, loadings: np.ndarray) -> Projected:
    k, n_samples, used = loadings.shape[1], genotypes.n_samples, scale != 0
    lengths = np.maximum(column_lengths(loadings), 1e-300)
    rows, columns = np.triu_indices(k)
    # Products with these pick each pair of unit loadings, and then a 1 that counts the calls.
    picks = np.diag(np.append(1 / lengths, 1)).astype(np.float32)
    firsts, seconds = picks[:, np.append(rows, k)], picks[:, np.append(columns, k)]
    mask = SampleMask.everyone(n_samples)

    def task(block: Block) -> np.ndarray:
        right, left = accumulator(n_samples, k), accumulator(n_samples, len(rows) + 1)
        for tile in _cut(block.calls.tiles(), max(256, MAX_TILE_ENTRIES // len(rows))):
            calls, at = block.calls[tile], block.place_of(tile)
            centered = CenteredCalls(calls, mask, mean[at], calls.find_missing(mask, calls.count(mask)[:, 0]))
            part = np.ones((len(calls), k + 1), np.float32)
            part[:, :k], part[~used[at]] = loadings[at], 0
            scaled = part[:, :k] * scale[at, None].astype(np.float32)
            centered.add_transposed_times(coarse := Columns.of(scaled), right)
            if k <= FEW_AXES:
                centered.add_transposed_times(Columns.of(scaled - coarse.rounded(len(scaled))), right)
            centered.add_called_sums(Columns.of((part @ firsts) * (part @ seconds)), left)
        return np.concatenate([right, left])

    sums = genotypes.sum(task)
    n_right = -(-k // 16)
    right = ungroup(sums[:n_right], n_samples, k) / lengths
    n_called = np.rint(sums[-1, :n_samples, len(rows) % 16]).astype(np.int64)
    pair_at = np.empty((k, k), int)
    pair_at[rows, columns] = pair_at[columns, rows] = np.arange(len(rows))

    def solve(start: int) -> np.ndarray:
        own = right[start : start + SOLVED_AT_ONCE]
        normal = ungroup(sums[n_right:, start:], len(own), len(rows)).take(pair_at, axis=1)
        # A ridge far under any real sample's information, for axes that its calls say nothing about.
        normal += 1e-7 * np.eye(k)
        return np.linalg.solve(normal, own[:, :, None])[:, :, 0]

    starts, engine = range(0, n_samples, SOLVED_AT_ONCE), genotypes.engine
    # A cluster would take longer to be sent the sums than to solve.
    scores = np.concatenate(
        engine.scatter(starts).map(solve) if engine.shares_memory else [*map(solve, starts)]
    )
    scores[n_called < k] = np.nan
    return Projected(scores / lengths, n_called, right / lengths)


def _cut(tiles: Iterable[slice], length: int) -> list[slice]:
    return [slice(at, min(at + length, t.stop)) for t in tiles for at in range(t.start, t.stop, length)]


def shrinkage_corrections(held_out_scale: np.ndarray, unseen_share: np.ndarray) -> np.ndarray:
    """The factors (n_samples, k) that correct projected scores for shrinkage.

    Only the share of each sample's genome that the fit has not seen shrinks. ``held_out_scale`` is each
    axis's factor, from `noise.Noise`.
    """
    return 1 / (1 - np.outer(unseen_share, 1 - held_out_scale))
