"""The exact test of Hardy-Weinberg proportions, in which some samples may be haploid."""

import math

from hail_strat.kernels.loops.codes import Array
from hail_strat.kernels.loops.simd import loop

#: Outcomes this close in probability are tied, and those this much rarer than the observed one add nothing.
TIE, NEGLIGIBLE = 1 + 1e-7, 1e-10


@loop
def _log_choose(log_factorial: Array, n: int, k: int) -> float:
    return log_factorial[n] - log_factorial[k] - log_factorial[n - k]


@loop
def _chance(log_factorial: Array, n: int, n_a1: int, n_het: int) -> float:
    """That ``n`` diploids with ``n_a1`` copies of A1 include ``n_het`` heterozygotes."""
    n_two = (n_a1 - n_het) // 2
    ways = _log_choose(log_factorial, n, n_het) + _log_choose(log_factorial, n - n_het, n_two)
    return math.exp(ways + n_het * math.log(2.0) - _log_choose(log_factorial, 2 * n, n_a1))


@loop
def _diploid_tail(log_factorial: Array, n: int, n_a1: int, share: float, observed: float) -> float:
    """The sum of the chances, each times ``share``, that are no more than ``observed``."""
    n_a2 = 2 * n - n_a1
    middle = n_a1 * n_a2 // max(2 * n, 1)
    middle += (middle + n_a1) & 1
    highest, tail = share * _chance(log_factorial, n, n_a1, middle), 0.0
    n_het, chance = middle, highest
    while chance > NEGLIGIBLE * observed:
        tail += chance if chance <= observed else 0.0
        chance *= float(n_a1 - n_het) * (n_a2 - n_het) / (float(n_het + 2) * (n_het + 1))
        n_het += 2
    n_het, chance = middle, highest
    while chance > NEGLIGIBLE * observed:
        chance *= float(n_het) * (n_het - 1) / (float(n_a1 - n_het + 2) * (n_a2 - n_het + 2))
        n_het -= 2
        tail += chance if chance <= observed else 0.0
    return tail


@loop
def _split_chance(log_factorial: Array, n: int, n_haploid: int, n_a1: int, haploid_a1: int) -> float:
    """That ``haploid_a1`` of all ``n_a1`` copies are the haploids'."""
    ways = _log_choose(log_factorial, n_haploid, haploid_a1)
    ways += _log_choose(log_factorial, 2 * n, n_a1 - haploid_a1)
    return math.exp(ways - _log_choose(log_factorial, 2 * n + n_haploid, n_a1))


@loop
def p_values(counts: Array, log_factorial: Array, enough: float, out: Array) -> None:
    for variant in range(len(out)):
        n, diploid_a1, n_het = counts[variant, 0], counts[variant, 1], counts[variant, 2]
        n_haploid, n_a1 = counts[variant, 3], diploid_a1 + counts[variant, 4]
        observed = TIE * _chance(log_factorial, n, diploid_a1, n_het)
        observed *= _split_chance(log_factorial, n, n_haploid, n_a1, counts[variant, 4])
        p = 0.0
        if 0 < observed < enough:
            for haploid_a1 in range(max(0, n_a1 - 2 * n), min(n_haploid, n_a1) + 1):
                share = _split_chance(log_factorial, n, n_haploid, n_a1, haploid_a1)
                if share <= observed:
                    p += share
                else:
                    p += _diploid_tail(log_factorial, n, n_a1 - haploid_a1, share, observed)
                if p >= enough:
                    break
        out[variant] = min(max(p, observed), enough)
