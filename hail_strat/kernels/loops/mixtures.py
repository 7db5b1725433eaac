"""The point of a polytope that is nearest to another, by Wolfe's active-set method.

With the corners as ``offsets`` from the point, the weights minimise q'Hq for H = offsets offsets' + ridge I.
Over the ``active`` corners, and ignoring signs, they are in proportion to the solution of H x = 1.
"""

import numpy as np

from hail_strat.kernels.loops.codes import Array
from hail_strat.kernels.loops.simd import loop

#: A corner must lower the objective at this relative rate to enter.
TOLERANCE = 1e-9
#: Rounding could make the method cycle; without it, a few steps for each corner are enough.
MAX_STEPS_PER_CORNER = 8


@loop
def _dot(first: Array, second: Array, length: int) -> float:
    total = 0.0
    for i in range(length):
        total += first[i] * second[i]
    return total


@loop
def _factor(offsets: Array, ridge: float, active: Array, first: int, size: int, root: Array) -> None:
    """Rows ``first`` onwards of the Cholesky factor of the active part of H."""
    k = offsets.shape[1]
    for i in range(first, size):
        row, corner = root[i], offsets[active[i]]
        for j in range(i):
            row[j] = (_dot(corner, offsets[active[j]], k) - _dot(row, root[j], j)) / root[j, j]
        row[i] = np.sqrt(ridge + max(_dot(corner, corner, k) - _dot(row, row, i), 0.0))


@loop
def _solve(root: Array, size: int, target: Array) -> None:
    """The best weights of the active corners that sum to 1."""
    for i in range(size):
        target[i] = (1 - _dot(root[i], target, i)) / root[i, i]
    total = _dot(target, target, size)
    for i in range(size - 1, -1, -1):
        value = target[i] / root[i, i]
        for j in range(i):
            target[j] -= root[i, j] * value
        target[i] = value / total


@loop
def _advance(weights: Array, target: Array, size: int) -> int:
    """Move towards ``target`` until a weight is 0. Returns its place, or -1 on arrival."""
    step, blocked = 1.0, -1
    for i in range(size):
        if target[i] < 0 and weights[i] <= step * (weights[i] - target[i]):
            step, blocked = weights[i] / (weights[i] - target[i]), i
    for i in range(size):
        weights[i] = max(weights[i] + step * (target[i] - weights[i]), 0.0)
    return blocked


@loop
def _entering(offsets: Array, ridge: float, active: Array, weights: Array, size: int, gap: Array) -> int:
    """The place in ``active``, past ``size``, of the corner that helps most; -1 if none helps."""
    k = offsets.shape[1]
    for axis in range(k):
        gap[axis] = 0.0
    for i in range(size):
        for axis in range(k):
            gap[axis] += weights[i] * offsets[active[i], axis]
    lowest, best = (1 - TOLERANCE) * (_dot(gap, gap, k) + ridge * _dot(weights, weights, size)), -1
    for i in range(size, len(active)):
        slope = _dot(offsets[active[i]], gap, k)
        if slope < lowest:
            lowest, best = slope, i
    return best


@loop
def _minimize(offsets: Array, ridge: float, root: Array, vectors: Array, active: Array) -> int:
    """Returns how many corners have weight. They lead ``active``, and their weights ``vectors[0]``."""
    weights, target, gap = vectors[0], vectors[1], vectors[2]
    size, n_factored, entering = 0, 0, 0
    for _ in range(MAX_STEPS_PER_CORNER * len(active)):
        if entering >= 0:
            active[size], active[entering] = active[entering], active[size]
            weights[size] = 0.0
            size += 1
        _factor(offsets, ridge, active, n_factored, size, root)
        _solve(root, size, target)
        blocked = _advance(weights, target, size)
        if blocked >= 0:
            size, n_factored, entering = size - 1, blocked, -1
            active[blocked], active[size] = active[size], active[blocked]
            weights[blocked] = weights[size]
        else:
            n_factored, entering = size, _entering(offsets, ridge, active, weights, size, gap)
            if entering < 0:
                break
    return size


@loop
def nearest(
    corners: Array,
    points: Array,
    ridge: float,
    offsets: Array,
    root: Array,
    vectors: Array,
    active: Array,
    out: Array,
) -> None:
    n_corners, k = corners.shape
    for point in range(len(points)):
        closest, least = 0, np.inf
        for corner in range(n_corners):
            for axis in range(k):
                offsets[corner, axis] = corners[corner, axis] - points[point, axis]
            active[corner], squares = corner, _dot(offsets[corner], offsets[corner], k)
            if squares < least:
                closest, least = corner, squares
        active[0], active[closest] = closest, 0
        for i in range(_minimize(offsets, ridge, root, vectors, active)):
            out[point, active[i]] = vectors[0, i]
