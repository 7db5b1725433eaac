"""Tail probabilities, as logarithms so that none underflows."""

import math

import numpy as np

from hail_strat.kernels.loops.codes import Array
from hail_strat.kernels.loops.simd import (
    floats,
    lane,
    larger_magnitude,
    load_floats,
    loop,
    total,
    zero_unless_within,
)

LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)


@loop
def _log_normal_tail(z: float) -> float:
    if z < 35:
        return math.log(0.5 * math.erfc(z * math.sqrt(0.5)))
    inverse = 1 / (z * z)
    return -0.5 * z * z - math.log(z) - LOG_ROOT_TWO_PI + math.log(1 - inverse * (1 - 3 * inverse))


@loop
def chi_square_tail(chi_square: Array, log_p: Array) -> None:
    for index in range(len(chi_square)):
        log_p[index] = math.log(2) + _log_normal_tail(math.sqrt(chi_square[index]))


@loop
def _chi_square_of(log_p: float) -> float:
    z = math.sqrt(-2 * log_p)
    for _ in range(8):
        log_tail = _log_normal_tail(z)
        z += (math.log(2) + log_tail - log_p) * math.exp(log_tail + 0.5 * z * z + LOG_ROOT_TWO_PI)
    return z * z


@loop
def _split(dosage: Array, cumulants: Array, bound: float, series: Array, large: Array) -> int:
    """Sum the series of the samples within ``bound``, and list the others in ``large``."""
    second = third = fourth = fifth = sixth = largest = floats(0)
    for first in range(0, len(dosage), 16):
        value = load_floats(dosage, first)
        largest = larger_magnitude(largest, value)
        value = zero_unless_within(value, bound)
        square = value * value
        cube = square * value
        second += square * load_floats(cumulants, (0, first))
        third += cube * load_floats(cumulants, (1, first))
        fourth += square * square * load_floats(cumulants, (2, first))
        fifth += square * cube * load_floats(cumulants, (3, first))
        sixth += cube * cube * load_floats(cumulants, (4, first))
    series[0], series[1], series[2] = total(second) / 2, total(third) / 6, total(fourth) / 24
    series[3], series[4] = total(fifth) / 120, total(sixth) / 720
    n_large = 0
    for position in range(16):
        if lane(largest, position) > np.float32(bound):
            for sample in range(position, len(dosage), 16):
                large[np.uint64(n_large)] = sample
                n_large += abs(dosage[np.uint64(sample)]) > np.float32(bound)
    return n_large


@loop
def _series_terms(t: float, series: Array) -> tuple[float, float, float]:
    """Some samples' part of the score's cumulant generating function at ``t``, and of two derivatives."""
    value = slope = curvature = 0.0
    power = 1.0
    for order in range(2, 7):
        term = series[order - 2] * power
        value, slope, curvature = (
            value + term * t * t,
            slope + order * term * t,
            curvature + order * (order - 1) * term,
        )
        power *= t
    return value, slope, curvature


@loop
def _bernoulli_terms(t: float, dosage: Array, mu: Array, large: Array) -> tuple[float, float, float]:
    value = slope = curvature = 0.0
    product = 1.0
    for sample in large:
        g, p = np.float64(dosage[sample]), mu[sample]
        # The case and the control term, over the larger of their exponentials.
        damping = math.exp(-abs(t * g))
        case, control = (p, (1 - p) * damping) if t * g > 0 else (p * damping, 1 - p)
        tilted = case / (case + control)
        value += max(t * g, 0.0) - t * g * p
        slope += g * (tilted - p)
        curvature += g * g * tilted * (1 - tilted)
        product *= case + control
        if product < 1e-200:
            value, product = value + math.log(product), 1.0
    return value + math.log(product), slope, curvature


@loop
def _tabulated_terms(
    t: float, dosage: Array, strata: Array, tables: Array, large: Array
) -> tuple[float, float, float]:
    """A table's rows are u, K(u), K'(u) and K''(u), at even steps of u / (1 + |u|)."""
    value = slope = curvature = 0.0
    last = tables.shape[1] - 1
    for sample in large:
        g, table = np.float64(dosage[sample]), tables[np.uint64(strata[sample])]
        u = t * g
        node = min(max(int((u / (1 + abs(u)) + 1) * (last + 2) / 2) - 1, 0), last - 1)
        left, right = table[np.uint64(node)], table[np.uint64(node + 1)]
        width = right[0] - left[0]
        part = min(max((u - left[0]) / width, 0.0), 1.0)
        rise, own_slope = right[1] - left[1], left[2] + part * (right[2] - left[2])
        # Hermite's cubic between two nodes, and a straight line past the last.
        bend = (1 - part) * (width * left[2] - rise) + part * (rise - width * right[2])
        value += left[1] + part * (rise + (1 - part) * bend) + (u - left[0] - part * width) * own_slope
        slope += g * own_slope
        curvature += g * g * (left[3] + part * (right[3] - left[3]))
    return value, slope, curvature


@loop
def _generating(
    t: float, dosage: Array, parameters: Array, tables: Array, series: Array, large: Array
) -> tuple[float, float, float]:
    small = _series_terms(t, series)
    if len(tables):
        rest = _tabulated_terms(t, dosage, parameters, tables, large)
    else:
        rest = _bernoulli_terms(t, dosage, parameters, large)
    return small[0] + rest[0], small[1] + rest[1], small[2] + rest[2]


@loop
def saddlepoint(
    dosages: Array,
    parameters: Array,
    tables: Array,
    cumulants: Array,
    series_radius: float,
    score: Array,
    variance: Array,
    series: Array,
    large: Array,
    out: Array,
) -> None:
    for variant in range(len(dosages)):
        dosage, reach, n_large = dosages[variant], 0.0, 0
        own_tail = log_p = -np.inf
        for side in range(2):
            target = score[variant] * (1 - 2 * side)
            sign, spread = math.copysign(1.0, target), math.sqrt(variance[variant])
            t, low, high = target / variance[variant], 0.0, np.inf
            exponent = curvature = 0.0
            found = False
            for _ in range(60):
                if abs(t) > reach:
                    reach = 1.25 * abs(t) if reach == 0 else 2 * abs(t)
                    n_large = _split(dosage, cumulants, series_radius / reach, series, large)
                value, slope, curvature = _generating(t, dosage, parameters, tables, series, large[:n_large])
                exponent, shortfall = max(exponent, t * target - value), sign * (target - slope)
                found = abs(shortfall) < 1e-4 * min(spread, math.sqrt(curvature))
                # exp(-exponent) bounds this tail, so the far one is often seen early not to matter.
                if found or -exponent < own_tail - 12 or abs(t) > 1e5:
                    break
                low, high = (abs(t), high) if shortfall > 0 else (low, abs(t))
                step = min(abs(t) + shortfall / curvature, 4 * abs(t))
                t = sign * (step if low < step < high else 0.5 * (low + high))
            tail = -exponent
            if found:
                w = math.sqrt(2 * exponent)
                tail = min(tail, _log_normal_tail(w + math.log(abs(t) * math.sqrt(curvature) / w) / w))
            if side == 0:
                own_tail = tail
                out[variant, 0] = t if found else target / variance[variant]
            log_p = max(own_tail, tail) + side * math.log(1 + math.exp(-abs(own_tail - tail)))
        out[variant, 1] = _chi_square_of(min(log_p, -1e-6))
