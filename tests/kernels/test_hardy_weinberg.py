"""The exact test, against the enumeration of every outcome in whole numbers."""

from math import comb

import numpy as np
import pytest
from numpy.testing import assert_allclose

from hail_strat.kernels.calls import Counts
from hail_strat.kernels.hardy_weinberg import p_values


def naive_p(n, n_het, n_two, n_haploid, haploid_a1):
    n_a1 = n_het + 2 * n_two + haploid_a1

    def ways(het, haploid):
        two, odd = divmod(n_a1 - haploid - het, 2)
        return 0 if odd or two < 0 else comb(n_haploid, haploid) * comb(n, het) * comb(n - het, two) * 2**het

    every = [ways(het, haploid) for het in range(n + 1) for haploid in range(n_haploid + 1)]
    return sum(each for each in every if each <= ways(n_het, haploid_a1)) / sum(every)


@pytest.mark.parametrize(("n", "n_haploid"), [(1, 0), (7, 0), (300, 0), (0, 5), (6, 3), (40, 25)])
def test_p_is_the_share_of_outcomes_no_likelier_than_the_observed(n, n_haploid):
    random = np.random.default_rng(n)
    diploid, haploid = (
        np.array([random.multinomial(size, shares) for shares in random.dirichlet([0.3, 1, 1, 1], 60)])
        for size in (n, n_haploid)
    )
    expected = [
        naive_p(n - d[0], d[1], d[2], h[2] + h[3], h[2])
        for d, h in zip(diploid.tolist(), haploid.tolist(), strict=True)
    ]
    counts = Counts(diploid[:, :3], n), Counts(haploid[:, :3], n_haploid)
    assert_allclose(p_values(*counts), expected, rtol=1e-6)
    assert_allclose(p_values(*counts, 0.05), np.minimum(expected, 0.05), rtol=1e-6)
